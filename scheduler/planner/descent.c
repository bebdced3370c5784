// SPDX-License-Identifier: MIT
#include "scheduler/planner/descent.h"

#include <math.h>

#include "scheduler/planner/bias.h"

/* Without them the step would move far more, and they leave little time to gain. */
static bool needs_chains(const struct hod_beam *beam)
{
	return beam->best->variant->chained &&
	       beam->best->score <= beam->problem->free_seconds * hod_tuning.chain_hurdle &&
	       beam->problem->excess > hod_tuning.chain_saving * beam->best->bytes;
}

static int rechainings(const struct hod_problem *problem)
{
	return hod_tuning.rechained_buffers / (problem->ordered->buffers.count + 1);
}

/* How many of @knob's values are worth their work, to judge by the best variant so far. */
static int range_of(const struct hod_beam *beam, enum hod_knob knob)
{
	const struct hod_variant *variant = beam->best->variant;
	const struct hod_problem *problem = beam->problem;
	int range = hod_knob_range(problem, knob);

	if ((knob == HOD_KNOB_PIPELINING && variant->model->liveness->scopes.count == 1) ||
	    (knob == HOD_KNOB_EXTENT && !variant->recomputed) ||
	    (knob == HOD_KNOB_CHAIN && needs_chains(beam)))
		return 1;
	/* The packer takes as long as several drafts, and so do chains for a smaller budget. */
	if (knob == HOD_KNOB_ORDER && variant->model->uses.count > hod_tuning.exact_pack_uses)
		return range - 1;
	if (knob == HOD_KNOB_CHAIN)
		return (int)hod_min(range, problem->request->quick ? 2 : 2 + rechainings(problem));
	return range;
}

bool hod_descent_is_over(const struct hod_descent *descent)
{
	const struct hod_beam *beam = descent->beam;

	if (hod_beam_is_good_enough(beam))
		return true;
	if (beam->problem->request->quick)
		return beam->drafts >= hod_tuning.quick_drafts;
	return beam->work >= descent->until;
}

/* Moves to @setting if it is better. Returns by how much it is worse; NAN if it is nothing new. */
static double try_setting(struct hod_descent *descent, const struct hod_setting *setting)
{
	double before = descent->score;
	double score = hod_descent_is_over(descent) ? INFINITY :
						      hod_beam_try(descent->beam, setting);

	if (score <= before * HOD_STRICTLY) {
		descent->setting = *setting;
		descent->score = score;
	}
	return score - before;
}

static double try_value(struct hod_descent *descent, enum hod_knob knob, int at)
{
	struct hod_setting setting = descent->setting;

	setting.at[knob] = (int8_t)at;
	return try_setting(descent, &setting);
}

/* A list of settings gets half of the work that is left, so that some remains for the knobs. */
static int64_t halfway(const struct hod_descent *descent)
{
	return (descent->beam->work + descent->until) / 2;
}

static void try_starts(struct hod_descent *descent, bool (*take)(struct hod_setting *, size_t),
		       size_t least)
{
	int64_t until = halfway(descent);

	for (size_t i = 0; i < least || descent->beam->work < until; i++) {
		struct hod_setting setting = descent->setting;

		if (!take(&setting, i))
			return;
		for (int knob = 0; knob < HOD_REWRITE_KNOBS; knob++)
			if (range_of(descent->beam, knob) == 1)
				setting.at[knob] = descent->setting.at[knob];
		try_setting(descent, &setting);
	}
}

void hod_descent_try_rewrites(struct hod_descent *descent, size_t least)
{
	try_starts(descent, hod_setting_take_rewrites, least);
}

void hod_descent_try_policies(struct hod_descent *descent, size_t least)
{
	try_starts(descent, hod_setting_take_policy, least);
}

/*
 * Says if a value in @direction helped. A policy's knob goes on until one does harm. Rewrites change
 * a program in steps, so theirs gets a second chance, and strides past values that change nothing.
 */
static bool turn_knob(struct hod_descent *descent, enum hod_knob knob, int direction)
{
	bool rewrites = knob < HOD_REWRITE_KNOBS, helped = false;
	int at = descent->setting.at[knob], idle = 0, chances = 1 + rewrites;
	int room = direction > 0 ? range_of(descent->beam, knob) - 1 - at : at;

	for (int turned = 0; turned < room && chances;) {
		double rise;

		turned = (int)hod_min(turned + 1 + (rewrites ? idle / 2 : idle), room);
		rise = try_value(descent, knob, at + direction * turned);
		idle = isnan(rise) || (!rewrites && rise == 0) ? idle + 1 : 0;
		chances -= rewrites ? rise >= 0 : rise > 0;
		helped |= rise < 0;
	}
	return helped;
}

/* For a knob whose values have no order. */
static void try_all_values(struct hod_descent *descent, enum hod_knob knob)
{
	int64_t until = halfway(descent);

	for (int at = 0; at < range_of(descent->beam, knob) && descent->beam->work <= until; at++)
		try_value(descent, knob, at);
}

static void try_knob(struct hod_descent *descent, enum hod_knob knob)
{
	/* Less of a rewrite gives a smaller program, which is quicker to try. */
	int direction = knob < HOD_REWRITE_KNOBS ? -1 : 1;

	if (range_of(descent->beam, knob) == 1 || knob == HOD_KNOB_SHAKE)
		return;
	if (knob == HOD_KNOB_CHAIN || knob == HOD_KNOB_SHUFFLE)
		try_all_values(descent, knob);
	else if (!turn_knob(descent, knob, direction))
		turn_knob(descent, knob, -direction);
}

void hod_descend(struct hod_descent *descent, int first, int end)
{
	double before;

	do {
		before = descent->score;
		for (int knob = first; knob < end; knob++)
			try_knob(descent, knob);
	} while (descent->score * hod_tuning.good_enough < before);
}

static struct hod_setting with_random_policy(struct hod_beam *beam, struct hod_setting setting)
{
	int knobs = HOD_KNOB_COUNT - HOD_REWRITE_KNOBS;

	for (int changes = 2 + hod_random_below(&beam->seed, knobs - 2); changes; changes--) {
		int knob = HOD_REWRITE_KNOBS + hod_random_below(&beam->seed, knobs);

		if (range_of(beam, knob) > 1)
			setting.at[knob] = (int8_t)hod_random_below(&beam->seed,
								    range_of(beam, knob));
	}
	return setting;
}

/* A new bias wins a tie, to leave plateaus. Knobs that drifted so would spoil other variants. */
void hod_mutate(struct hod_beam *beam, struct hod_candidate *member)
{
	bool turns = !hod_random_below(&beam->seed, 3);
	struct hod_setting setting = turns ? with_random_policy(beam, member->setting) :
					     member->setting;
	struct hod_policy policy = hod_setting_policy(&setting);

	if (!turns)
		policy.bias = hod_bias_mutated(member->draft, &beam->seed);
	else if (hod_random_below(&beam->seed, 2))
		policy.bias = member->draft->policy.bias;
	hod_beam_redraft(beam, member, &setting, &policy, turns ? HOD_STRICTLY : 1);
}
