/* SPDX-License-Identifier: MIT */
/* Coordinate descent: turns one knob at a time, and offers each setting that it meets to the beam. */
#ifndef HOD_SCHEDULER_PLANNER_DESCENT_H
#define HOD_SCHEDULER_PLANNER_DESCENT_H

#include "scheduler/planner/beam.h"

/**
 * struct hod_descent - One walk downhill.
 * @beam: Judges and keeps what it finds.
 * @setting: Where it stands.
 * @score: Of that.
 * @until: The beam's work at which it ends.
 */
struct hod_descent {
	struct hod_beam *beam;
	struct hod_setting setting;
	double score;
	int64_t until;
};

bool hod_descent_is_over(const struct hod_descent *descent);
/*
 * Tries a few rewrites that are far apart, and moves to the best. After the first @least, they get
 * only half of the work that is left.
 */
void hod_descent_try_rewrites(struct hod_descent *descent, size_t least);
/* The same for policies. */
void hod_descent_try_policies(struct hod_descent *descent, size_t least);
/* Turns the knobs from @first up to @end for as long as that makes the step faster by a good part. */
void hod_descend(struct hod_descent *descent, int first, int end);
/* Drafts @member with a few knobs of its policy, or the priority of a segment, changed at random. */
void hod_mutate(struct hod_beam *beam, struct hod_candidate *member);

#endif
