// SPDX-License-Identifier: MIT
#include "scheduler/planner/variant.h"

#include "compiler/passes/passes.h"
#include "compiler/passes/unroll.h"
#include "scheduler/planner/order.h"
#include "scheduler/planner/recompute.h"
#include "scheduler/planner/tile.h"

/* Whether the host limit is expected to bite. */
static bool spills(const struct hod_problem *problem)
{
	return problem->limits.host < problem->excess / 2;
}

struct hod_program *hod_unroll_scans(struct hod_arena *parent, const struct hod_problem *problem)
{
	struct hod_arena *arena = hod_arena_child(parent);
	struct hod_program *program = hod_program_clone(arena, problem->ordered);
	int64_t *paces = hod_pass_unroll(arena, program, hod_tuning.most_unrolled);
	bool unrolled = paces;

	paces = paces ?: hod_new(arena, int64_t, program->buffers.count);
	if (!hod_pass_divide(program, hod_device_room(&problem->limits), paces) && !unrolled) {
		hod_arena_destroy(arena);
		return NULL;
	}
	hod_pass_slice(program, paces, !problem->request->never_split);
	hod_order_program(program);
	return program;
}

static void sign_operand(void *data, struct hod_op *op, struct hod_view *view)
{
	uint64_t *signature = data;

	*signature = (*signature ^ *signature >> 29) * UINT64_C(0x9e3779b97f4a7c15) +
		     (uint64_t)hod_view_elements(view) * 1021 + (uint64_t)view->offset * 31 +
		     (uint64_t)view->buffer * 7 + (uint64_t)op->distance;
}

static bool rewrite(struct hod_variant *variant, const struct hod_problem *problem,
		    const struct hod_rewrites *rewrites)
{
	const struct hod_costs *costs = &problem->request->costs;
	struct hod_program *program = variant->program;
	struct hod_recompute_terms terms = { rewrites->relief, hod_device_room(&problem->limits),
					     spills(problem) ? HOD_TIER_SPILL : HOD_TIER_HOST,
					     rewrites->recompute };
	int splits;

	if (rewrites->recompute > 0 && rewrites->relief > 0)
		variant->recomputed = hod_recompute(program, costs, &terms);
	if (problem->unrolled && !hod_pass_unslice(program, rewrites->preload))
		return false;
	if (rewrites->distance > 0 && program->n_tokens)
		hod_pass_pipeline(program, rewrites->distance);
	hod_pass_async(program, rewrites->distance != HOD_NONE);
	/* The minimum counts on every reuse, so the setting that must always fit makes them all. */
	hod_pass_reuse(program, costs->target.for_xla && problem->limits.device != HOD_UNLIMITED &&
					!rewrites->tight);
	splits = hod_tile_program(program, &costs->target, hod_device_room(&problem->limits),
				  rewrites->threshold, rewrites->tile);
	if (variant->chained || problem->unrolled ||
	    (splits && rewrites->threshold < hod_device_room(&problem->limits)))
		variant->handicap = hod_tuning.tile_hurdle;
	/* A stack takes host memory for its preloaded slices too. */
	if (rewrites->preload)
		variant->handicap *= hod_tuning.tile_hurdle;
	variant->splits += splits;
	return true;
}

static void chain(struct hod_chained *chained, struct hod_program *program,
		  const struct hod_problem *problem)
{
	const struct hod_costs *costs = &problem->request->costs;
	bool resident = problem->excess <= 0;

	if (chained->shuffle)
		hod_order_at_random(program, (uint64_t)chained->shuffle << 32);
	if (chained->skips)
		chained->blocked += hod_skip_unfilled(program, &costs->target, resident, false);
	if (problem->for_cache)
		chained->count = hod_chain_for_cache(
			program, costs, problem->free_seconds * (hod_tuning.tile_hurdle - 1));
	else if (chained->budget)
		chained->count = hod_chain_program(program, costs, chained->budget);
	if (chained->skips)
		chained->blocked += hod_skip_unfilled(program, &costs->target, resident, true);
}

static struct hod_chained chained_for(struct hod_arena *arena, const struct hod_problem *problem,
				      const struct hod_rewrites *rewrites,
				      struct hod_chain_cache *cache)
{
	struct hod_chained chained = { .shuffle = rewrites->shuffle,
				       .budget = rewrites->chain,
				       .skips = !problem->request->never_split && !rewrites->tight,
				       .program = problem->ordered };
	struct hod_program *program;

	hod_vec_for_each(entry, &cache->entries)
		if (entry->shuffle == chained.shuffle && entry->budget == chained.budget &&
		    entry->skips == chained.skips)
			return *entry;
	program = hod_program_clone(hod_arena_child(arena), problem->ordered);
	chain(&chained, program, problem);
	if (chained.shuffle || chained.count || chained.blocked)
		chained.program = program;
	else
		hod_arena_destroy(program->arena);
	hod_vec_push(arena, &cache->entries, chained);
	return chained;
}

struct hod_variant *hod_variant_new(struct hod_arena *parent, const struct hod_problem *problem,
				    const struct hod_rewrites *rewrites,
				    struct hod_chain_cache *cache)
{
	struct hod_chained start = chained_for(parent, problem, rewrites, cache);
	struct hod_arena *arena = hod_arena_child(parent);
	struct hod_variant *variant = hod_new(arena, struct hod_variant, 1);

	*variant = (struct hod_variant){ .arena = arena,
					 .program = hod_program_clone(arena, start.program),
					 .splits = start.count + start.blocked,
					 .chained = start.count,
					 .handicap = 1 };
	if ((problem->for_cache && !start.count) || !rewrite(variant, problem, rewrites)) {
		hod_arena_destroy(arena);
		return NULL;
	}
	variant->signature = 2 * rewrites->tight + 4 * (variant->handicap > 1);
	hod_sequence_visit(&variant->program->main, sign_operand, &variant->signature);
	variant->signature |= 1;
	return variant;
}

void hod_variant_model(struct hod_variant *variant, const struct hod_problem *problem, bool tight)
{
	const struct hod_costs *costs = &problem->request->costs;
	int64_t budget = problem->limits.device, grain = costs->target.alignment;

	if (!tight && budget >= hod_tuning.sector_budget)
		grain = hod_max(grain, hod_tuning.sector);
	variant->model = hod_new(variant->arena, struct hod_model, 1);
	*variant->model = (struct hod_model){
		.arena = hod_arena_child(variant->arena),
		.program = variant->program,
		.costs = costs,
		.grain = grain,
		.spills = spills(problem),
		.for_xla = costs->target.for_xla && budget != HOD_UNLIMITED,
		.tight = tight,
		.placements = problem->request->placements,
	};
	hod_model_build(variant->model, hod_device_room(&problem->limits));
}
