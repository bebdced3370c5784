// SPDX-License-Identifier: MIT
#include "tests/random/forced.h"

#include "compiler/compile.h"
#include "compiler/passes/tile/accumulate.h"
#include "compiler/passes/tile/chain.h"
#include "compiler/passes/tile/rows.h"
#include "compiler/passes/unroll.h"
#include "scheduler/planner/planner.h"
#include "tests/random/generate.h"

/* Bounds the tiles of one kernel: those written out, and all that run. */
#define MOST_UNROLLED 12
#define MOST_TILES 400

struct forcer {
	struct hod_program *program;
	uint64_t random;
	int split_percent;
};

static int64_t between(struct forcer *f, int64_t low, int64_t high)
{
	return random_between(&f->random, low, high);
}

static double launch_seconds(const void *data, const struct hod_op *kernel)
{
	(void)kernel;
	return *(const double *)data;
}

/* The search seldom takes a small scan unrolled, so its rewrites would go unchecked. */
static void force_unrolling(struct forcer *f)
{
	struct hod_program *trial = hod_program_clone(f->program->arena, f->program);
	const int64_t *paces = hod_pass_unroll(trial->arena, trial, MOST_TILES);

	if (!paces)
		return;
	hod_pass_slice(trial, paces, true);
	if (hod_pass_unslice(trial, false))
		f->program = trial;
}

/* With cheap launches the tiles are as small as can be; with dear ones, as large. */
static int force_chains(struct forcer *f)
{
	double launch = (double)between(f, 0, 2) / 16;
	struct hod_chain_terms terms = { .stair_rows = between(f, 1, 8),
					 .most_stairs = 8,
					 .byte_seconds = 1,
					 .kernel_seconds = launch_seconds,
					 .data = &launch };

	hod_vec_for_each(buffer, &f->program->buffers)
		terms.budget = hod_max(terms.budget, 4 * buffer->size);
	/* No target's launches are so cheap that a large buffer is cut into single elements. */
	if (terms.budget > 128 * HOD_KIB)
		launch += 4;
	terms.budget = terms.budget / between(f, 2, 1 << between(f, 1, 5)) + 1;
	return hod_pass_chain(f->program, &terms);
}

static struct hod_tiling random_tiling(struct forcer *f, const struct hod_op *op, bool loops)
{
	struct hod_tiling tiling = hod_tiling_of(op), whole = tiling;
	bool rows = hod_running_dim(op) != HOD_NONE;
	int64_t unrolled = 1;

	for (int i = 0; i < tiling.count; i++) {
		int64_t units = tiling.tiles[i];

		if (rows && i + 1 < tiling.count)
			tiling.tiles[i] = 1;
		else if (rows || between(f, 0, 1))
			tiling.tiles[i] = hod_div_up(units, between(f, 2, 6));
		if (!loops || !tiling.axes[i].loops)
			unrolled *= hod_tiles_along(&tiling, i);
	}
	return unrolled <= MOST_UNROLLED && hod_tiling_count(&tiling) <= MOST_TILES &&
			       hod_tiling_is_valid(op, &tiling) ?
		       tiling :
		       whole;
}

static void split_kernel(struct forcer *f, const struct hod_op *op, int depth,
			 struct hod_sequence *result)
{
	bool loops = between(f, 0, 2);
	struct hod_tiling tiling;

	hod_for_each_operand(view, op)
		loops &= !view->fetch;
	if (loops && between(f, 0, 1) && hod_tiling_by_rows(op, &tiling) &&
	    hod_tiling_count(&tiling) <= MOST_TILES) {
		hod_scatter_by_rows(f->program, op, &tiling, 1, depth, result);
		return;
	}
	if (loops && op->kind == HOD_OP_SCATTER && between(f, 0, 2) &&
	    hod_tiling_by_batches(op, between(f, 1, 12), &tiling) &&
	    hod_tiling_count(&tiling) <= MOST_TILES) {
		hod_scatter_by_batches(f->program, op, &tiling, 1, depth, result);
		return;
	}
	tiling = random_tiling(f, op, loops);
	hod_split(f->program, op, &tiling, loops ? 1 : MOST_UNROLLED, depth, result);
}

static void force_splits(struct forcer *f, struct hod_sequence *sequence, int depth)
{
	struct hod_sequence result = { 0 };

	hod_vec_for_each(entry, sequence) {
		struct hod_sequence passes = { 0 };
		struct hod_op *op = *entry;
		/* Windows and scatters are rare, and have the most ways to go wrong. */
		bool splits = hod_op_is_kernel(op) &&
			      between(f, 0, 99) < (op->n_window || op->kind == HOD_OP_SCATTER ?
							   80 :
							   f->split_percent);

		for (int body = 0; body < op->n_bodies; body++)
			force_splits(f, &op->bodies[body], depth + (op->kind == HOD_OP_LOOP));
		if (op->kind == HOD_OP_SORT && between(f, 0, 1) &&
		    hod_sort_in_blocks(f->program, op, 2 * (int)between(f, 2, 4), &result))
			continue;
		if (!splits)
			hod_vec_push(f->program->arena, &result, op);
		else if (op->kind != HOD_OP_MAP || !hod_unfuse_rows(f->program, op, &passes))
			split_kernel(f, op, depth, &result);
		hod_vec_for_each(pass, &passes)
			split_kernel(f, *pass, depth, &result);
	}
	*sequence = result;
}

struct search {
	const struct hod_program *program;
	struct forced_plan *plan;
};

static void note_skipping(void *data, struct hod_sequence *sequence)
{
	struct search *search = data;

	hod_vec_for_each(op, sequence)
		search->plan->skips |=
			strstr(hod_origin_name(search->program, (*op)->origin), ".skip") ||
			strstr(hod_origin_name(search->program, (*op)->origin), ".blocks");
}

int force_tiles(const struct problem *problem, uint64_t seed, int threads, bool on_cpu,
		struct forced_plan *plan, struct hod_diag *diag)
{
	struct hod_plan_request request = { .host_bytes = HOD_NO_LIMIT,
					    .fingerprint = "0",
					    .quick = true };
	struct hod_fusion_policy fusion = hod_default_fusion;
	struct hod_compile_options options = { .fusion = &fusion };
	struct forcer f = { .random = seed };
	struct hod_schedule *schedule;
	size_t size = strlen(problem->text);
	struct hlo_module *module;
	int64_t blocks;
	int ret;

	fusion.lacks_fft = !on_cpu;
	ret = hlo_parse(problem->arena, "module", problem->text, size, &module, diag) ?:
		      hod_compile_module(module, &options, &f.program, diag);
	if (ret)
		return ret;
	hod_target_generic_cpu(&request.costs.target, threads);
	hod_program_forbid_tf32(f.program);
	if (between(&f, 0, 1))
		force_unrolling(&f);
	blocks = strstr(problem->text, UNFILLED) ? between(&f, 1, 64) : 0;
	if (blocks && between(&f, 0, 2))
		hod_pass_skip_unfilled(f.program, blocks, false);
	plan->chained = force_chains(&f);
	if (blocks)
		hod_pass_skip_unfilled(f.program, blocks, true);
	hod_sequence_walk(&f.program->main, note_skipping, &(struct search){ f.program, plan });
	f.split_percent = (int)between(&f, 0, plan->chained ? 10 : 60);
	force_splits(&f, &f.program->main, 0);
	ret = hod_program_verify(f.program, diag) ?:
		      hod_plan_program(problem->arena, f.program, &request, &schedule, diag);
	if (!ret && between(&f, 0, 3)) {
		request.budget = HOD_BUDGET_BYTES;
		request.device_bytes = between(&f, schedule->minimum_bytes,
					       schedule->resident_bytes);
		ret = hod_plan_program(problem->arena, f.program, &request, &schedule, diag);
	}
	if (ret)
		return ret;
	/* Its bits need not be those of the other plans. */
	schedule->split_operations++;
	plan->bytes = hod_schedule_encode(problem->arena, schedule, &plan->size);
	return 0;
}
