// SPDX-License-Identifier: MIT
#include "scheduler/planner/beam.h"

#include <math.h>

struct hod_beam *hod_beam_new(struct hod_arena *parent, const struct hod_problem *problem)
{
	struct hod_arena *arena = hod_arena_child(parent);
	struct hod_beam *beam = hod_new(arena, struct hod_beam, 1);

	*beam = (struct hod_beam){
		.arena = arena, .problem = problem, .width = 1, .chained_bytes = INFINITY, .seed = 1
	};
	return beam;
}

static double bytes_moved(const struct hod_draft *draft)
{
	double bytes = 0;

	hod_for_each_stay(stay, draft)
		bytes += (stay->loads + stay->stores) * (double)stay->bytes *
			 hod_model_frequency(draft->model, stay->from);
	return bytes;
}

static double predicted_seconds(struct hod_draft *draft)
{
	struct hod_arena *arena = hod_arena_child(draft->arena);
	double seconds = hod_predict(draft->model->costs, hod_draft_write(draft, arena)).seconds;

	hod_arena_destroy(arena);
	return seconds;
}

/*
 * The cost model knows no caches, and would spill any amount that hides to save a little compute. On
 * a CPU the copies also empty the kernels' caches, so far more of them meet the hurdle twice.
 */
static double handicap_of(struct hod_beam *beam, const struct hod_candidate *candidate)
{
	bool on_gpu = hod_target_runs_gpu_kernels(&beam->problem->request->costs.target);
	double handicap = candidate->variant->handicap;
	double many = hod_tuning.chain_saving * beam->chained_bytes;

	if (candidate->variant->chained) {
		beam->chained_bytes = fmin(beam->chained_bytes, candidate->bytes);
		return handicap;
	}
	if (candidate->bytes > many)
		handicap *= hod_tuning.chain_hurdle;
	if (candidate->bytes > hod_tuning.chain_saving * many && !on_gpu)
		handicap *= hod_tuning.chain_hurdle;
	return handicap;
}

/* Makes @candidate's draft. Its score is exact unless it is above @rival. */
static void judge(struct hod_beam *beam, struct hod_candidate *candidate,
		  const struct hod_policy *policy, double rival)
{
	const struct hod_model *model = candidate->variant->model;
	int64_t work = model->uses.count + hod_tuning.draft_work;
	bool has_loops = model->liveness->scopes.count > 1;
	double handicap;

	candidate->draft = hod_draft_new(model, candidate->variant->prices, &beam->problem->limits,
					 policy);
	candidate->score = INFINITY;
	beam->drafts++;
	beam->work += policy->order == HOD_BY_PACKER ? hod_tuning.packer_drafts * work : work;
	if (!candidate->draft)
		return;
	candidate->bytes = bytes_moved(candidate->draft);
	handicap = handicap_of(beam, candidate);
	candidate->score = candidate->draft->seconds * handicap;
	/* The sweep runs a loop's body once, which may take twice as long as later iterations. */
	beam->work += has_loops ? work / 2 : 0;
	if (has_loops || candidate->score <= rival)
		candidate->score = predicted_seconds(candidate->draft) * handicap;
}

static bool never_stalls(const struct hod_candidate *candidate)
{
	const struct hod_model *model = candidate->variant->model;

	return fmax(candidate->score / candidate->variant->handicap, candidate->draft->seconds) <=
	       model->exposure[model->liveness->positions.count] * hod_tuning.good_enough;
}

/* No draft of @variant scores lower. Under a host limit its bound has only guessed the homes. */
static double floor_of(const struct hod_beam *beam, const struct hod_variant *variant)
{
	if (beam->problem->limits.host != HOD_UNLIMITED)
		return 0;
	return variant->prices->bound_seconds * variant->handicap;
}

bool hod_beam_is_good_enough(const struct hod_beam *beam)
{
	return beam->best &&
	       beam->best->score <= beam->problem->free_seconds * hod_tuning.good_enough;
}

bool hod_beam_is_done_with(const struct hod_beam *beam, const struct hod_candidate *member)
{
	return never_stalls(member) ||
	       beam->best->score <= floor_of(beam, member->variant) * hod_tuning.good_enough;
}

double hod_candidate_promise(const struct hod_candidate *candidate)
{
	double bound = candidate->variant->prices->bound_seconds * candidate->variant->handicap;

	return candidate->score - hod_tuning.optimism * fmax(candidate->score - bound, 0);
}

static void note_best(struct hod_beam *beam, struct hod_candidate *member)
{
	if (!beam->best || member->score < beam->best->score)
		beam->best = member;
}

static void drop(struct hod_beam *beam, struct hod_candidate *member)
{
	struct hod_candidate *last = &beam->members[--beam->count];

	hod_arena_destroy(member->variant->arena);
	*member = *last;
	beam->best = beam->best == last ? member : beam->best;
}

void hod_beam_set_width(struct hod_beam *beam, int width)
{
	beam->width = width;
	while (beam->count > width) {
		struct hod_candidate *worst = NULL;

		for (struct hod_candidate *member = beam->members;
		     member < beam->members + beam->count; member++)
			if (member != beam->best &&
			    (!worst ||
			     hod_candidate_promise(member) >= hod_candidate_promise(worst)))
				worst = member;
		drop(beam, worst);
	}
}

/* Variants that differ in nothing that matters, as most orders of a step do, need only one place. */
static void drop_twin(struct hod_beam *beam, struct hod_candidate *newcomer)
{
	for (struct hod_candidate *member = beam->members; member < newcomer; member++) {
		if (member->variant->model->uses.count == newcomer->variant->model->uses.count &&
		    member->variant->handicap == newcomer->variant->handicap &&
		    fmax(member->score, newcomer->score) <=
			    fmin(member->score, newcomer->score) * hod_tuning.twin_spread) {
			drop(beam, newcomer->score < member->score ? member : newcomer);
			return;
		}
	}
}

double hod_beam_redraft(struct hod_beam *beam, struct hod_candidate *member,
			const struct hod_setting *setting, const struct hod_policy *policy,
			double allowance)
{
	struct hod_candidate candidate = { *setting, .variant = member->variant };
	struct hod_draft *loser;

	judge(beam, &candidate, policy, member->score * allowance);
	loser = candidate.draft;
	if (candidate.score <= member->score * allowance) {
		loser = member->draft;
		*member = candidate;
		note_best(beam, member);
	}
	if (loser)
		hod_arena_destroy(loser->arena);
	return candidate.score;
}

static double reach_of(const struct hod_beam *beam)
{
	return beam->best ? beam->best->score * hod_tuning.out_of_reach : INFINITY;
}

/* Takes over @variant, which has no model yet. Returns its score. */
static double admit(struct hod_beam *beam, struct hod_variant *variant,
		    const struct hod_setting *setting)
{
	struct hod_candidate *member = &beam->members[beam->count];
	struct hod_setting opposite = hod_setting_opposite(setting);
	struct hod_policy policy = hod_setting_policy(setting);
	double reach = reach_of(beam), score;

	hod_variant_model(variant, beam->problem, setting->at[HOD_KNOB_TIGHT]);
	variant->prices = hod_prices_new(variant->model, &beam->problem->limits, NULL,
					 hod_tuning.price_rounds);
	beam->work += variant->model->uses.count + 4 * hod_tuning.draft_work;
	*member = (struct hod_candidate){ *setting, .variant = variant, .score = INFINITY };
	if (!beam->best || floor_of(beam, variant) < beam->best->score)
		judge(beam, member, &policy, reach);
	if (!(member->score < reach)) {
		hod_arena_destroy(variant->arena);
		return member->score;
	}
	beam->count++;
	note_best(beam, member);
	policy = hod_setting_policy(&opposite);
	if (!beam->problem->request->quick && !hod_beam_is_done_with(beam, member)) {
		score = hod_beam_redraft(beam, member, &opposite, &policy, HOD_STRICTLY);
		hod_vec_push(beam->arena, &beam->trials, { opposite, variant->signature, score });
	}
	score = member->score;
	drop_twin(beam, member);
	hod_beam_set_width(beam, beam->width);
	return score;
}

static struct hod_variant *make_variant(struct hod_beam *beam, const struct hod_setting *setting)
{
	struct hod_rewrites rewrites = hod_setting_rewrites(setting, beam->problem);
	int known = beam->chains.entries.count;
	struct hod_variant *variant = hod_variant_new(beam->arena, beam->problem, &rewrites,
						      &beam->chains);

	/* The first chains are needed whatever the allowance. */
	if (known && rewrites.chain && beam->chains.entries.count > known && !rewrites.shuffle)
		beam->work += (int64_t)hod_tuning.chain_work *
			      beam->problem->ordered->buffers.count;
	beam->work += hod_tuning.draft_work + (variant ? variant->program->buffers.count / 2 : 0);
	return variant;
}

static struct hod_candidate *member_with(struct hod_beam *beam, uint64_t signature)
{
	for (int i = 0; i < beam->count; i++)
		if (beam->members[i].variant->signature == signature)
			return &beam->members[i];
	return NULL;
}

static const struct hod_trial *trial_of_rewrites(const struct hod_beam *beam,
						 const struct hod_setting *setting)
{
	hod_vec_for_each(trial, &beam->trials)
		if (!memcmp(trial->setting.at, setting->at, HOD_REWRITE_KNOBS))
			return trial;
	return NULL;
}

/* The lowest score of @trial's program, or NAN if it has had none. Says if it has had the policy. */
static double record_of(const struct hod_beam *beam, const struct hod_trial *trial, bool *repeats)
{
	double score = NAN;

	*repeats = false;
	hod_vec_for_each(other, &beam->trials) {
		if (other->signature != trial->signature || isnan(other->score))
			continue;
		score = fmin(score, other->score);
		*repeats |= !memcmp(other->setting.at + HOD_REWRITE_KNOBS,
				    trial->setting.at + HOD_REWRITE_KNOBS,
				    HOD_KNOB_COUNT - HOD_REWRITE_KNOBS);
	}
	return score;
}

/* Once tiles are smaller than the best ones and out of reach, still smaller ones are no better. */
static bool is_too_fine(const struct hod_beam *beam, const struct hod_setting *setting)
{
	hod_vec_for_each(trial, &beam->trials) {
		bool repeats;

		if (trial->score > reach_of(beam) &&
		    hod_setting_cuts_finer(setting, &trial->setting) &&
		    hod_setting_cuts_finer(&trial->setting, &beam->best->setting) &&
		    record_of(beam, trial, &repeats) > reach_of(beam))
			return true;
	}
	return false;
}

double hod_beam_try(struct hod_beam *beam, const struct hod_setting *setting)
{
	const struct hod_trial *known = trial_of_rewrites(beam, setting);
	struct hod_trial trial = { *setting, known ? known->signature : 0, NAN };
	struct hod_policy policy = hod_setting_policy(setting);
	struct hod_variant *variant = NULL;
	struct hod_candidate *member;
	bool repeats, hopeless;

	beam->work++;
	if (!known && is_too_fine(beam, setting))
		return INFINITY;
	if (!known) {
		variant = make_variant(beam, setting);
		trial.signature = variant ? variant->signature : 0;
	}
	member = member_with(beam, trial.signature);
	hopeless = record_of(beam, &trial, &repeats) > reach_of(beam) && !member;
	if (trial.signature && !member && !repeats && !hopeless) {
		trial.score = admit(beam, variant ?: make_variant(beam, setting), setting);
	} else {
		if (variant)
			hod_arena_destroy(variant->arena);
		if (member && !repeats)
			trial.score = hod_beam_redraft(beam, member, setting, &policy,
						       HOD_STRICTLY);
	}
	if (!known || !isnan(trial.score))
		hod_vec_push(beam->arena, &beam->trials, trial);
	return hopeless ? INFINITY : trial.score;
}
