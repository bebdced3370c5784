/* SPDX-License-Identifier: MIT */
/* The space that the search moves in: a few knobs, each with a short list of values. */
#ifndef HOD_SCHEDULER_PLANNER_SETTING_H
#define HOD_SCHEDULER_PLANNER_SETTING_H

#include "scheduler/planner/draft.h"
#include "scheduler/planner/variant.h"

/* Those of struct hod_rewrites, then those of struct hod_policy; in each, the weightiest first. */
enum hod_knob {
	HOD_KNOB_PRELOAD,
	HOD_KNOB_CHAIN,
	HOD_KNOB_DISTANCE,
	HOD_KNOB_RECOMPUTE,
	HOD_KNOB_EXTENT,
	HOD_KNOB_THRESHOLD,
	HOD_KNOB_TILE,
	HOD_KNOB_TIGHT,
	HOD_KNOB_SHUFFLE,
	HOD_KNOB_MARGIN,
	HOD_KNOB_URGENCY,
	HOD_KNOB_BLEND,
	HOD_KNOB_HEADROOM,
	HOD_KNOB_JITTER,
	HOD_KNOB_PIPELINING,
	HOD_KNOB_HURDLE,
	HOD_KNOB_ORDER,
	HOD_KNOB_OVERTAKING,
	HOD_KNOB_PREFETCH,
	HOD_KNOB_SHAKE,
	HOD_KNOB_COUNT,
	HOD_REWRITE_KNOBS = HOD_KNOB_MARGIN,
};

/* By knob, an index into its values. */
struct hod_setting {
	int8_t at[HOD_KNOB_COUNT];
};

struct hod_setting hod_first_setting(const struct hod_problem *problem);
/* The one that the minimum budget was worked out for. */
struct hod_setting hod_safe_setting(void);
/* How many values @knob has; 1 where it cannot matter. */
int hod_knob_range(const struct hod_problem *problem, enum hod_knob knob);
/* Gives @setting one of a few rewrites to start from. False if @index is past the last. */
bool hod_setting_take_rewrites(struct hod_setting *setting, size_t index);
/* The same for policies. */
bool hod_setting_take_policy(struct hod_setting *setting, size_t index);
/* @setting with a policy that sets room aside for transfers if its own hardly does, and the reverse. */
struct hod_setting hod_setting_opposite(const struct hod_setting *setting);
/* Whether @a has the rewrites of @b, but that it cuts at least the same kernels at least as small. */
bool hod_setting_cuts_finer(const struct hod_setting *a, const struct hod_setting *b);
struct hod_rewrites hod_setting_rewrites(const struct hod_setting *setting,
					 const struct hod_problem *problem);
struct hod_policy hod_setting_policy(const struct hod_setting *setting);

#endif
