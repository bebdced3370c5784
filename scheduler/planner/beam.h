/* SPDX-License-Identifier: MIT */
/*
 * The beam: the few most promising variants, each with the best draft that has been made of it.
 *
 * One draft says little about a variant, as another policy may gain a fifth. So a variant is not
 * dropped for being second, and one with a low bound has the benefit of the doubt.
 */
#ifndef HOD_SCHEDULER_PLANNER_BEAM_H
#define HOD_SCHEDULER_PLANNER_BEAM_H

#include "scheduler/planner/setting.h"

#define HOD_MAX_BEAM 8
/* An allowance that a tie does not meet. */
#define HOD_STRICTLY (1 - 1e-9)

/**
 * struct hod_candidate - A setting with its draft.
 * @setting: What it was made by.
 * @variant: What the setting's rewrites gave.
 * @draft: Its policy has the bias too.
 * @score: The predicted step, times the variant's handicaps.
 * @bytes: That a step moves.
 */
struct hod_candidate {
	struct hod_setting setting;
	struct hod_variant *variant;
	struct hod_draft *draft;
	double score;
	double bytes;
};

/* A setting that has been tried. Its rewrites count only by the program that they gave, if any. */
struct hod_trial {
	struct hod_setting setting;
	uint64_t signature;
	double score;
};

/**
 * struct hod_beam - The state of one search.
 * @arena: Owns all that it makes.
 * @problem: What to plan.
 * @chains: What its variants share.
 * @members: No two have the same variant. One place is for a newcomer.
 * @count: Their number.
 * @width: The most that there may be.
 * @best: The member with the lowest score, or NULL.
 * @trials: What need not be tried again.
 * @drafts: How many have been made.
 * @work: What they took; see struct hod_tuning.
 * @chained_bytes: The least that a draft with tile chains has moved.
 * @seed: For random changes.
 */
struct hod_beam {
	struct hod_arena *arena;
	const struct hod_problem *problem;
	struct hod_chain_cache chains;
	struct hod_candidate members[HOD_MAX_BEAM];
	int count;
	int width;
	struct hod_candidate *best;
	HOD_VEC(struct hod_trial) trials;
	int drafts;
	int64_t work;
	double chained_bytes;
	uint64_t seed;
};

/* What further drafts may bring its score to: a part of the way to its bound. */
double hod_candidate_promise(const struct hod_candidate *candidate);

/* In a child of @arena, which is the beam's own. Its width is 1. */
struct hod_beam *hod_beam_new(struct hod_arena *arena, const struct hod_problem *problem);
/*
 * Makes a draft for @setting, and keeps it if it improves the beam. Returns its score, which is
 * infinite if it is hopeless; or NAN if it is nothing new.
 */
double hod_beam_try(struct hod_beam *beam, const struct hod_setting *setting);
/* Drafts @member anew, and keeps that up to @allowance times the old score. Returns the new one. */
double hod_beam_redraft(struct hod_beam *beam, struct hod_candidate *member,
			const struct hod_setting *setting, const struct hod_policy *policy,
			double allowance);
/* Whether the best is about as fast as the resident step. */
bool hod_beam_is_good_enough(const struct hod_beam *beam);
/* Whether no other policy can make @member much faster, or faster than the best. */
bool hod_beam_is_done_with(const struct hod_beam *beam, const struct hod_candidate *member);
/* Drops the least promising members, but never the best. */
void hod_beam_set_width(struct hod_beam *beam, int width);

#endif
