// SPDX-License-Identifier: MIT
/*
 * A kernel is halved again and again along whichever axis saves the most memory for the least
 * extra traffic. The steps do not depend on the budget, which only says where to stop: so the last
 * step's size is a minimum that every larger budget can meet.
 */
#include "scheduler/planner/tile.h"

#include <math.h>

#include "compiler/passes/tile/accumulate.h"
#include "compiler/passes/tile/chain.h"
#include "compiler/passes/tile/rows.h"
#include "scheduler/planner/window.h"

/* Moving one more contiguous piece costs about as much as this many bytes. */
#define BYTES_PER_RUN 2048
/* And a transfer that nothing can overlap, as much as this many. */
#define BYTES_PER_ROUND_TRIP (128 * HOD_KIB)
/* And one row of a batch, which may be a write to a file, as this many at least. */
#define BYTES_PER_BATCHED_ROW (8 * HOD_KIB)
/* So few rows of a scatter are not worth the kernels of a batch. */
#define FEW_ROWS 16
/* A long row is sorted in at most so many blocks, and passes. */
#define MOST_SORT_BLOCKS 64
/* A host buffer is filled or copied through the device in this many pieces. */
#define HOST_PIECES 8
/* A kernel with more tiles than the first becomes loops, whose bodies have at most the second. */
#define MOST_UNROLLED 512
#define MOST_IN_LOOP 4
/*
 * What a CPU's thread can count on in the last cache, and the part of an access that a hit saves.
 */
#define CACHE_PER_THREAD (4 * HOD_MIB)
#define CACHE_SAVING 0.2
/* With memory to spare, a value is chained only if it would fill the cache so many times. */
#define CACHES_TO_CHAIN 4
/* And only if that saves this part of its kernels' time, of which a causal mask saves the second. */
#define LEAST_CACHE_GAIN 0.02
#define TWO_STAIRS_SAVING 0.25
/* Fewer rows than these are not worth a loop of their own to skip what a mask hides. */
#define CPU_STAIR_ROWS 512
#define GPU_STAIR_ROWS 1024
/* Past this many rows the stairs grow taller, and not more. */
#define STAIRCASE_ROWS 8192
/* The least of a cache that a GPU loads or leaves out. */
#define GPU_BLOCK_BYTES (8 * HOD_MIB)

/* @spare is by how much the budget exceeds the threshold. */
struct tiler {
	struct hod_arena *arena;
	struct hod_program *program;
	const struct hod_target *target;
	int64_t spare;
};

struct demand {
	int64_t bytes;
	double traffic;
};

static struct demand demand_of(const struct tiler *tiler, const struct hod_op *op)
{
	struct hod_need *needs = hod_needs_of(tiler->arena, tiler->program, op);
	int64_t alignment = tiler->target->alignment;
	struct demand demand = { 0 };

	for (int i = 0; i < op->n_operands; i++) {
		if (needs[i].first != i)
			continue;
		demand.bytes += hod_round_up(needs[i].bytes, alignment);
		demand.traffic += (double)needs[i].bytes + (double)needs[i].runs * BYTES_PER_RUN;
	}
	if (hod_op_is_kernel(op))
		demand.bytes += hod_round_up(hod_scratch_bytes(tiler->target, op), alignment);
	return demand;
}

static struct demand tile_demand(const struct tiler *tiler, const struct hod_op *op,
				 const struct hod_tiling *tiling)
{
	int64_t temporaries;
	struct demand demand = demand_of(tiler,
					 hod_largest_tile(tiler->arena, op, tiling,
							  tiler->target->alignment, &temporaries));

	demand.bytes += temporaries;
	demand.traffic *= (double)hod_tiling_count(tiling);
	return demand;
}

/* A loop cannot act for another iteration, nor lie between an annotation and its value. */
static bool may_loop(const struct tiler *tiler, const struct hod_op *op)
{
	hod_for_each_operand(view, op)
		if (view->fetch)
			return false;
	return !op->distance && !tiler->target->for_xla;
}

/* Whether the step from a tile of @bytes to @tiling, whose tiles need @fewer, may be taken. */
static bool is_allowed(const struct tiler *tiler, const struct hod_op *op,
		       const struct hod_tiling *tiling, int64_t bytes, int64_t fewer)
{
	int64_t unrolled = 1;

	if (!hod_tiling_is_valid(op, tiling))
		return false;
	if (hod_tiling_count(tiling) <= HOD_MOST_TILES)
		return true;
	for (int i = 0; i < tiling->count; i++)
		unrolled *= tiling->axes[i].loops ? 1 : hod_tiles_along(tiling, i);
	return bytes > HOD_SMALL_TILE && fewer < bytes - bytes / 16 && may_loop(tiler, op) &&
	       unrolled <= HOD_MOST_TILES;
}

/* Whole vectors and cache lines, where the extent is large enough to afford them. */
static int64_t halved(int64_t extent)
{
	int64_t half = hod_div_up(extent, 2);

	return hod_round_up(half, half >= 1024 ? 128 : half >= 64 ? 16 : 1);
}

static bool halve(const struct tiler *tiler, const struct hod_op *op, struct hod_tiling *tiling,
		  struct demand *demand)
{
	struct demand best_demand = *demand;
	double best_merit = 0;
	int64_t best_tile = 0;
	int best = HOD_NONE;

	for (int i = 0; i < tiling->count; i++) {
		struct hod_tiling trial = *tiling;
		struct demand smaller;
		double merit;

		if (tiling->tiles[i] == 1)
			continue;
		trial.tiles[i] = halved(trial.tiles[i]);
		smaller = tile_demand(tiler, op, &trial);
		/*
		 * A tile that is not dense needs a copy, which takes back what one halving saves.
		 */
		if (op->kind == HOD_OP_CONVOLUTION && smaller.bytes >= demand->bytes) {
			trial.tiles[i] = halved(trial.tiles[i]);
			smaller = tile_demand(tiler, op, &trial);
		}
		merit = log((double)demand->bytes / (double)smaller.bytes) /
			(0.02 + fmax(log(smaller.traffic / demand->traffic), 0));
		if (merit > best_merit &&
		    is_allowed(tiler, op, &trial, demand->bytes, smaller.bytes)) {
			best_merit = merit;
			best_demand = smaller;
			best_tile = trial.tiles[i];
			best = i;
		}
	}
	if (best != HOD_NONE)
		tiling->tiles[best] = best_tile;
	*demand = best_demand;
	return best != HOD_NONE;
}

/* Returns the bytes that a tile needs. */
static int64_t choose_tiling(const struct tiler *outer, const struct hod_op *op, int64_t wanted,
			     struct hod_tiling *tiling)
{
	struct tiler tiler = { hod_arena_child(outer->arena), outer->program, outer->target, 0 };
	struct demand demand = demand_of(&tiler, op);

	*tiling = hod_tiling_of(op);
	while (demand.bytes > hod_max(wanted, HOD_SMALLEST_TILE) &&
	       halve(&tiler, op, tiling, &demand))
		;
	hod_arena_destroy(tiler.arena);
	return demand.bytes;
}

/* The passes over its rows that @op becomes, if @tiling leaves one row and that needs too much. */
static struct hod_sequence unfuse(const struct tiler *tiler, const struct hod_op *op,
				  const struct hod_tiling *tiling, int64_t bytes, int64_t limit)
{
	struct hod_sequence passes = { 0 };
	int blocks = 4;

	if (bytes <= hod_max(limit, HOD_SMALLEST_TILE))
		return passes;
	for (int i = 0; i < tiling->count; i++)
		if (tiling->tiles[i] > 1)
			return passes;
	/* A pair of blocks should take half the limit. What is already a pass is not cut again. */
	while (blocks < MOST_SORT_BLOCKS && bytes / blocks > limit / 4)
		blocks *= 2;
	if (op->kind == HOD_OP_MAP)
		hod_unfuse_rows(tiler->program, op, &passes);
	else if (op->kind == HOD_OP_SORT && op->share == 1 && bytes > HOD_SMALL_TILE &&
		 may_loop(tiler, op))
		hod_sort_in_blocks(tiler->program, op, blocks, &passes);
	return passes;
}

static void find_in(const struct tiler *tiler, const struct hod_sequence *sequence, int64_t held,
		    bool may_split, struct hod_bottleneck *worst);

/* What @op needs if it is cut until it needs at most @wanted, or as far as it can be. */
static int64_t least_bytes(const struct tiler *tiler, const struct hod_op *op, int64_t wanted)
{
	struct hod_tiling tiling;
	int64_t bytes = choose_tiling(tiler, op, wanted, &tiling);
	struct hod_sequence passes = unfuse(tiler, op, &tiling, bytes, wanted);
	struct hod_bottleneck worst = { .bytes = wanted };

	find_in(tiler, &passes, 0, true, &worst);
	return passes.count ? hod_min(bytes, worst.bytes) : bytes;
}

/* @held is what the loops and branches around @sequence keep on the device: their selectors. */
static void find_in(const struct tiler *tiler, const struct hod_sequence *sequence, int64_t held,
		    bool may_split, struct hod_bottleneck *worst)
{
	hod_vec_for_each(entry, sequence) {
		const struct hod_op *op = *entry;
		int64_t bytes = op->kind == HOD_OP_BARRIER ? 0 : demand_of(tiler, op).bytes;

		if (may_split && held + bytes > worst->bytes)
			bytes = least_bytes(tiler, op, worst->bytes - held);
		if (op->kind != HOD_OP_BARRIER && held + bytes > worst->bytes)
			*worst = (struct hod_bottleneck){ op, held + bytes };
		for (int body = 0; body < op->n_bodies; body++)
			find_in(tiler, &op->bodies[body], held + bytes, may_split, worst);
	}
}

struct hod_bottleneck hod_find_bottleneck(const struct hod_program *program,
					  const struct hod_target *target, bool may_split)
{
	struct hod_program sketch = *program;
	struct tiler tiler = { hod_arena_child(program->arena), &sketch, target, 0 };
	struct hod_bottleneck worst = { 0 };

	/* Trial rewrites add buffers and origins; a full vector moves before it grows. */
	sketch.arena = tiler.arena;
	sketch.buffers.capacity = sketch.buffers.count;
	sketch.origins.capacity = sketch.origins.count;
	find_in(&tiler, &program->main, 0, may_split, &worst);
	hod_arena_destroy(tiler.arena);
	return worst;
}

/* Tiles of these cannot change a bit of the result. */
static bool only_moves(const struct hod_op *op)
{
	return hod_op_is_copy(op) || (hod_op_is_fill(op) && op->expr.count == 2);
}

/* What was put on the host to save memory should not pass through the device in one piece. */
static bool is_host_housekeeping(const struct hod_program *program, const struct hod_op *op)
{
	if (!only_moves(op) || !hod_view_is_whole(program, op->operands))
		return false;
	hod_for_each_operand(view, op)
		if (view->buffer != HOD_NONE &&
		    (view->fetch || !hod_buffer_of(program, view)->on_host))
			return false;
	return true;
}

/* Kernels that need more than @threshold get tiles of @tile bytes. @depth loops enclose them. */
struct limits {
	int64_t threshold;
	int64_t tile;
	int depth;
};

/* Does a scatter of @bytes in batches of its @rows, if those are far less to move than its target. */
static bool scatter_batches(const struct tiler *tiler, const struct hod_op *op, int64_t bytes,
			    int64_t rows, struct limits limits, struct hod_sequence *result)
{
	const struct hod_link *link = &tiler->target->links[HOD_LINK_DEVICE_TO_HOST];
	int64_t row_bytes = hod_view_bytes(op->operands) / rows;
	int64_t room = hod_min(limits.tile, limits.threshold) / 2 -
		       op->n_operands * tiler->target->alignment;
	int64_t most = room / (row_bytes + op->n_operands * (int64_t)sizeof(uint64_t));
	double run = fmax(link->run_seconds * link->bandwidth, BYTES_PER_BATCHED_ROW);
	struct hod_tiling tiling;
	int64_t moved;

	if (rows <= FEW_ROWS || most < 2 || !hod_tiling_by_batches(op, most, &tiling))
		return false;
	moved = rows * row_bytes + hod_tiling_count(&tiling) * BYTES_PER_ROUND_TRIP;
	if ((double)moved + (double)rows * run > (double)bytes / 2)
		return false;
	hod_scatter_by_batches(tiler->program, op, &tiling, MOST_IN_LOOP, limits.depth, result);
	return true;
}

/* The same, or else row by row. */
static bool scatter_rows(const struct tiler *tiler, const struct hod_op *op, int64_t bytes,
			 struct limits limits, struct hod_sequence *result)
{
	struct hod_tiling tiling;
	int64_t rows, row_bytes;

	if (!may_loop(tiler, op) || !hod_tiling_by_rows(op, &tiling))
		return false;
	rows = hod_tiling_count(&tiling);
	if (scatter_batches(tiler, op, bytes, rows, limits, result))
		return true;
	row_bytes = hod_view_elements(op->operands) / rows * hod_type_size(op->operands->type);
	if (2 * (row_bytes + op->n_operands * tiler->target->alignment) > limits.threshold ||
	    rows * (row_bytes + BYTES_PER_ROUND_TRIP) > bytes / 2)
		return false;
	hod_scatter_by_rows(tiler->program, op, &tiling, MOST_IN_LOOP, limits.depth, result);
	return true;
}

static int tile_sequence(const struct tiler *tiler, struct hod_sequence *sequence,
			 struct limits limits);

/* Appends @op or its tiles to @result, and returns whether that may change a bit. */
static bool tile_kernel(const struct tiler *tiler, struct hod_op *op, int64_t bytes,
			struct limits limits, struct hod_sequence *result)
{
	int64_t wanted = bytes > limits.threshold ? hod_min(limits.tile, limits.threshold) : bytes;
	struct hod_sequence passes = { 0 };
	struct hod_tiling tiling = { 0 };
	int64_t count;

	if (wanted < bytes && scatter_rows(tiler, op, bytes, limits, result))
		return true;
	if (is_host_housekeeping(tiler->program, op))
		wanted = hod_min(wanted, bytes / HOST_PIECES);
	if (wanted < bytes) {
		bytes = choose_tiling(tiler, op, wanted, &tiling);
		passes = unfuse(tiler, op, &tiling, bytes, limits.threshold);
	}
	tile_sequence(tiler, &passes, limits);
	hod_vec_for_each(pass, &passes)
		hod_vec_push(tiler->program->arena, result, *pass);
	if (passes.count)
		return true;
	count = hod_tiling_count(&tiling);
	if (count == 1) {
		hod_vec_push(tiler->program->arena, result, op);
		return false;
	}
	hod_split(tiler->program, op, &tiling,
		  count > MOST_UNROLLED && may_loop(tiler, op) ? MOST_IN_LOOP : count, limits.depth,
		  result);
	return !only_moves(op);
}

static int tile_sequence(const struct tiler *tiler, struct hod_sequence *sequence,
			 struct limits limits)
{
	struct hod_sequence result = { 0 };
	int count = 0;

	hod_vec_for_each(entry, sequence) {
		struct hod_op *op = *entry;
		int64_t bytes = op->kind == HOD_OP_BARRIER ? 0 : demand_of(tiler, op).bytes;
		struct limits inside = { limits.threshold - bytes, limits.tile,
					 limits.depth + (op->kind == HOD_OP_LOOP) };

		/* XLA carries a value that is made in pieces through the whole of its loop. */
		if (tiler->target->for_xla && !limits.depth && op->kind == HOD_OP_LOOP)
			inside.threshold += tiler->spare;
		for (int body = 0; body < op->n_bodies; body++)
			count += tile_sequence(tiler, &op->bodies[body], inside);
		count += tile_kernel(tiler, op, bytes, limits, &result);
	}
	*sequence = result;
	return count;
}

int hod_tile_program(struct hod_program *program, const struct hod_target *target, int64_t budget,
		     int64_t threshold, int64_t tile)
{
	struct tiler tiler = { hod_arena_child(program->arena), program, target,
			       hod_max(budget - threshold, 0) };
	int count = tile_sequence(&tiler, &program->main, (struct limits){ threshold, tile, 0 });

	hod_arena_destroy(tiler.arena);
	return count;
}

static double kernel_seconds(const void *costs, const struct hod_op *kernel)
{
	return hod_cost_kernel(costs, kernel);
}

static struct hod_chain_terms terms_for(const struct hod_costs *costs, int64_t budget)
{
	const struct hod_target *target = &costs->target;
	bool on_gpu = hod_target_runs_gpu_kernels(target);
	const struct hod_link *link = &target->links[HOD_LINK_HOST_TO_DEVICE];
	/* A CPU reads its parameters from their files, where bytes and runs cost far more. */
	const struct hod_link *input = on_gpu ? link : &target->links[HOD_LINK_FILE_READ];
	int64_t stair_rows = on_gpu ? GPU_STAIR_ROWS : CPU_STAIR_ROWS;

	return (struct hod_chain_terms){
		.budget = budget,
		.stair_rows = stair_rows,
		.most_stairs = STAIRCASE_ROWS / stair_rows,
		.cache_bytes = on_gpu ? 0 : CACHE_PER_THREAD * target->threads,
		.cache_saving = CACHE_SAVING / target->memory_bandwidth,
		.byte_seconds = 1 / input->bandwidth,
		.run_seconds = { link->run_seconds, input->run_seconds },
		.transfer_seconds = input->latency,
		.kernel_seconds = kernel_seconds,
		.data = costs,
	};
}

int hod_chain_program(struct hod_program *program, const struct hod_costs *costs, int64_t budget)
{
	struct hod_chain_terms terms = terms_for(costs, budget);

	/* XLA fuses and places what lies inside a loop by rules of its own. */
	return costs->target.for_xla ? 0 : hod_pass_chain(program, &terms);
}

/* The cache takes the place of the device, and memory that of the host. */
int hod_chain_for_cache(struct hod_program *program, const struct hod_costs *costs,
			double least_seconds)
{
	struct hod_chain_terms terms = terms_for(costs, 0);

	terms.budget = 2 * terms.cache_bytes;
	terms.large = CACHES_TO_CHAIN * terms.cache_bytes;
	terms.byte_seconds = terms.cache_saving / HOD_OVERSIZE_WORTH;
	terms.cache_saving = 0;
	terms.run_seconds[0] = 0;
	terms.run_seconds[1] = 0;
	terms.transfer_seconds = 0;
	terms.mask_saving = TWO_STAIRS_SAVING;
	terms.least_gain = LEAST_CACHE_GAIN;
	terms.least_seconds = least_seconds;
	return hod_pass_chain(program, &terms);
}

int hod_skip_unfilled(struct hod_program *program, const struct hod_target *target,
		      bool is_resident, bool after_chains)
{
	bool on_gpu = hod_target_runs_gpu_kernels(target);

	/* A GPU would wait longer for the host to see the flags than it takes to read its own memory. */
	if (target->for_xla || (on_gpu && is_resident))
		return 0;
	return hod_pass_skip_unfilled(program, on_gpu ? GPU_BLOCK_BYTES : HOD_LEAST_BLOCK_BYTES,
				      after_chains);
}
