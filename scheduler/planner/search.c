// SPDX-License-Identifier: MIT
/*
 * A beam search over the knobs of setting.h. Every draft is a complete plan, and is judged by its
 * predicted step. Tuning the rewrites fills the beam with variants. Then, in rounds, each member gets
 * an equal share of the work for its policy, the rewrites are tuned again, and the worse half of the
 * members is dropped.
 */
#include "scheduler/planner/search.h"

#include <math.h>

#include "scheduler/planner/descent.h"

static int64_t draft_work(const struct hod_beam *beam)
{
	return beam->best->variant->model->uses.count + hod_tuning.draft_work;
}

static int64_t allowance(const struct hod_beam *beam)
{
	int64_t each = draft_work(beam);

	return hod_min(hod_min(hod_tuning.base_work + hod_tuning.least_drafts * each,
			       hod_tuning.most_drafts * each),
		       hod_tuning.most_work);
}

/* When a phase ends that has one in @parts of the work that is left. */
static int64_t phase_end(const struct hod_beam *beam, int parts)
{
	return beam->work + (allowance(beam) - beam->work) / parts;
}

/* As many as can each have their policy tuned. */
static int width_for(const struct hod_beam *beam)
{
	int64_t width = allowance(beam) / draft_work(beam) / hod_tuning.member_drafts;

	return beam->problem->request->quick ? 1 :
					       (int)hod_max(hod_min(width, HOD_MAX_BEAM - 1), 1);
}

static int compare_descents(const void *a, const void *b)
{
	const struct hod_descent *left = a, *right = b;

	return hod_compare(left->score, right->score) ?:
		       memcmp(&left->setting, &right->setting, sizeof(left->setting));
}

/* From the best member and then, as some rewrites help only together, from each of the others. */
static void tune_rewrites(struct hod_beam *beam, int64_t until)
{
	struct hod_descent best = { beam, beam->best->setting, beam->best->score, until };
	struct hod_descent others[HOD_MAX_BEAM];
	int count;

	hod_descend(&best, 0, HOD_REWRITE_KNOBS);
	hod_descent_try_rewrites(&best, 0);
	for (count = 0; count < beam->count; count++)
		others[count] = (struct hod_descent){ beam, beam->members[count].setting,
						      beam->members[count].score, until };
	hod_sort(others, count, sizeof(*others), compare_descents);
	for (int i = 0; i < count; i++)
		hod_descend(&others[i], 0, HOD_REWRITE_KNOBS);
}

/* Work that turning the knobs leaves over, as it does for a small program, goes to random changes. */
static void tune_policy(struct hod_beam *beam, struct hod_candidate *member, int64_t until)
{
	struct hod_descent descent = { beam, member->setting, member->score, until };

	if (hod_beam_is_done_with(beam, member))
		return;
	hod_descent_try_policies(&descent, SIZE_MAX);
	hod_descend(&descent, HOD_REWRITE_KNOBS, HOD_KNOB_COUNT);
	while (!hod_descent_is_over(&descent) && !hod_beam_is_done_with(beam, member))
		hod_mutate(beam, member);
}

/* The beam is empty only if the budget is below the minimum. */
static struct hod_beam *explore(struct hod_arena *arena, const struct hod_problem *problem)
{
	struct hod_setting safe = hod_safe_setting();
	struct hod_beam *beam = hod_beam_new(arena, problem);
	struct hod_descent descent;

	/* The largest tiles may leave no room for a collective that is in flight. */
	for (int i = 0; !beam->best && i < hod_tuning.least_starts; i++) {
		struct hod_setting first = hod_first_setting(problem);

		hod_setting_take_rewrites(&first, i);
		hod_beam_try(beam, &first);
	}
	if (!beam->best)
		hod_beam_try(beam, &safe);
	if (!beam->best)
		return beam;
	hod_beam_set_width(beam, width_for(beam));
	descent = (struct hod_descent){ beam, beam->best->setting, beam->best->score,
					phase_end(beam, 2) };
	hod_descent_try_rewrites(&descent, hod_tuning.least_starts);
	/* Variants are compared under the best one's policy, so that is worth choosing early. */
	if (beam->width > 1)
		hod_descent_try_policies(&descent, 0);
	tune_rewrites(beam, descent.until);
	return beam;
}

static void refine(struct hod_beam *beam)
{
	int width = width_for(beam);

	for (int rounds_left = 3; rounds_left > 1; rounds_left--, width = (width + 1) / 2) {
		hod_beam_set_width(beam, width);
		for (int i = 0; i < beam->count; i++)
			tune_policy(beam, &beam->members[i],
				    phase_end(beam, rounds_left * beam->count - i));
		tune_rewrites(beam, phase_end(beam, 4));
	}
	hod_beam_set_width(beam, 1);
	tune_policy(beam, beam->best, phase_end(beam, 1));
}

/* Among equally fast plans, one that suffers less from a wrong model, or takes less memory. */
static void break_ties(struct hod_beam *beam)
{
	struct hod_candidate *best = beam->best;
	const struct hod_model *model = best->variant->model;
	struct hod_policy policy = best->draft->policy;

	policy.cautious = true;
	hod_beam_redraft(beam, best, &best->setting, &policy, hod_tuning.caution_allowance);
	policy = best->draft->policy;
	policy.compact = true;
	if (beam->problem->excess <= 0 ||
	    best->score <=
		    model->exposure[model->liveness->positions.count] * hod_tuning.good_enough)
		hod_beam_redraft(beam, best, &best->setting, &policy, hod_tuning.caution_allowance);
}

static double bound_of(const struct hod_draft *draft)
{
	const struct hod_model *model = draft->model;
	enum hod_tier *homes = hod_new(draft->arena, enum hod_tier, model->program->buffers.count);

	for (int i = 0; i < model->program->buffers.count; i++)
		homes[i] = draft->homes[i].tier;
	return hod_prices_new(model, &draft->limits, homes, hod_tuning.bound_rounds)->bound_seconds;
}

static struct hod_schedule *finish(struct hod_arena *arena, const struct hod_variant *variant,
				   struct hod_draft *draft)
{
	struct hod_schedule *plan;

	if (!draft || !hod_draft_place_homes(draft))
		return NULL;
	plan = hod_new(arena, struct hod_schedule, 1);
	plan->program = hod_draft_write(draft, arena);
	plan->staging_bytes = draft->staging_bytes;
	memcpy(plan->tier_bytes, draft->tier_bytes, sizeof(plan->tier_bytes));
	plan->split_operations = variant->splits;
	plan->recomputed_operations = variant->recomputed;
	plan->prediction = hod_predict(draft->model->costs, plan->program);
	plan->bound_seconds = plan->prediction.compute_seconds;
	if (plan->prediction.to_device_bytes || plan->prediction.from_device_bytes)
		plan->bound_seconds = fmax(plan->bound_seconds, bound_of(draft));
	hod_arena_destroy(variant->model->arena);
	return plan;
}

static double score_of(const struct hod_beam *beam)
{
	return beam && beam->best ? beam->best->score : INFINITY;
}

/* A scan and its unrolled form want different settings, so each has a beam of its own. */
struct hod_schedule *hod_search(struct hod_arena *arena, const struct hod_problem *problem)
{
	struct hod_beam *looped = explore(arena, problem), *unrolled = NULL, *beam;
	struct hod_problem straight = *problem;

	if (looped->best)
		refine(looped);
	/* XLA compiles a loop far sooner than its iterations, and needs it to place its stacks. */
	if (!problem->request->costs.target.for_xla && !hod_beam_is_good_enough(looped)) {
		straight.ordered = hod_unroll_scans(arena, problem);
		straight.unrolled = true;
		unrolled = straight.ordered ? explore(arena, &straight) : NULL;
	}
	if (isfinite(score_of(unrolled)) &&
	    hod_candidate_promise(unrolled->best) <= score_of(looped) * hod_tuning.out_of_reach)
		refine(unrolled);
	beam = score_of(unrolled) < score_of(looped) ? unrolled : looped;
	if (!beam->best)
		return NULL;
	if (!problem->request->quick)
		break_ties(beam);
	return finish(arena, beam->best->variant, beam->best->draft);
}

struct hod_schedule *hod_plan_unlimited(struct hod_arena *arena, const struct hod_problem *problem,
					bool prefetch)
{
	const struct hod_rewrites rewrites = { .distance = 1,
					       .threshold = HOD_UNLIMITED,
					       .tile = HOD_UNLIMITED };
	const struct hod_policy policy = { .blend = 1,
					   .margin = prefetch ? 2 : 0,
					   .pipelining = prefetch ? 2 : 0,
					   .overtaking = -1,
					   .order = HOD_BY_PACKER,
					   .compact = true };
	struct hod_chain_cache cache = { 0 };
	struct hod_variant *variant = hod_variant_new(arena, problem, &rewrites, &cache);

	if (!variant)
		return NULL;
	hod_variant_model(variant, problem, true);
	return finish(arena, variant,
		      hod_draft_new(variant->model, NULL, &problem->limits, &policy));
}
