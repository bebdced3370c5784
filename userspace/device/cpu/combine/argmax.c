// SPDX-License-Identifier: MIT
/*
 * Where all rows have the same rising indices, the lowest index is the first position. So a search
 * reads the values alone, and the combiner sees only the initial values and each row's winner.
 */
#include "userspace/device/cpu/combine/argmax.h"

#include <math.h>

#include "compiler/program/combiner.h"
#include "compiler/program/view.h"
#include "userspace/device/cpu/combine/blocks.h"

/* The elements that are copied or widened at once. */
#define PIECE 2048
/* A long row is searched by itself, in so many lanes; shorter ones lie side by side. */
#define ROW_LANES 64
#define LONG_ROW (4 * ROW_LANES)

enum {
	VALUES = 2,
	INDICES,
	INITIAL
};

/**
 * struct hod_argmax - A prepared kernel.
 * @combiner: The general form.
 * @blocks: Of results.
 * @loops: For the type that the values are searched in.
 * @widen: Gives that type, or is NULL if they have it.
 * @flip: As in struct hod_search.
 * @last_zero: Of -0 and +0 the combiner keeps the later.
 * @alone: Each row is searched by itself.
 * @dim: The one that is reduced.
 * @length: Its size.
 * @step: The bytes from one value to the next along it.
 * @size: Of a value.
 */
struct hod_argmax {
	const struct hod_combiner *combiner;
	struct hod_grid blocks;
	struct hod_search_loops loops;
	hod_lanes_fn *widen;
	uint64_t flip;
	bool last_zero;
	bool alone;
	int dim;
	int64_t length;
	ptrdiff_t step;
	int size;
};

struct workspace {
	uint64_t copied[PIECE];
	uint32_t widened[PIECE];
	uint64_t winners[2][HOD_SEARCH_LANES];
	int64_t positions[HOD_SEARCH_LANES];
	struct hod_search search;
};

_Static_assert(sizeof(struct workspace) <= HOD_CPU_WORKSPACE_BYTES, "it lies in the workspace");

/* Makes the search's order that of @type, or its reverse. */
static uint64_t flip_for(enum hod_type type, bool smallest)
{
	uint64_t sign = UINT64_C(1) << (hod_type_size(type) == 8 ? 63 : 31);

	if (hod_type_is_float(type))
		return smallest ? sign : 0;
	return (hod_type_is_signed(type) ? 0 : sign) ^ (smallest ? UINT64_MAX : 0);
}

static enum hod_type searched_type(enum hod_type type)
{
	return hod_type_of(hod_type_is_float(type) ? HOD_CLASS_FLOAT : HOD_CLASS_SIGNED,
			   hod_type_size(type) == 8 ? 64 : 32);
}

struct hod_argmax *hod_argmax_prepare(struct hod_cpu *cpu, const struct hod_op *op,
				      const struct hod_combiner *combiner)
{
	struct hod_extreme extreme = hod_reduce_extreme(op);
	const struct hod_view *values = &op->operands[VALUES];
	struct hod_argmax *argmax;
	bool transposes;

	if (extreme.dim == HOD_NONE)
		return NULL;
	argmax = hod_new(cpu->arena, struct hod_argmax, 1);
	*argmax = (struct hod_argmax){
		.combiner = combiner,
		.blocks = hod_blocks_make(values, ~op->reduced, UINT32_MAX, HOD_SEARCH_LANES),
		.loops = cpu->lanes.search[searched_type(values->type)],
		.widen = cpu->lanes.apply[HOD_LANES_WIDEN][values->type],
		.flip = flip_for(values->type, extreme.smallest),
		.last_zero = extreme.keeps_last && hod_type_is_float(values->type),
		.dim = extreme.dim,
		.length = values->dims[extreme.dim],
		.step = values->strides[extreme.dim] * hod_type_size(values->type),
		.size = hod_type_size(values->type),
	};
	transposes = argmax->step == argmax->size;
	argmax->alone = argmax->length >= LONG_ROW &&
			(transposes || argmax->blocks.cols < HOD_CHUNK);
	/* A piece should take a cache line of each row, and long rows should go round the threads. */
	if (argmax->alone || (transposes && argmax->length > PIECE / HOD_SEARCH_LANES))
		argmax->blocks = hod_blocks_make(values, ~op->reduced, UINT32_MAX,
						 argmax->alone ? hod_div_up(HOD_CHUNK * PIECE,
									    argmax->length) :
								 PIECE / HOD_CHUNK);
	return argmax;
}

/* The same elements in whole, adjacent chunks of the searched type. */
static struct hod_plane fetch(const struct hod_argmax *argmax, struct workspace *space,
			      struct hod_plane from, int rows)
{
	int cols = space->search.lanes, size = argmax->size;
	ptrdiff_t line = hod_whole_chunks(cols);
	struct hod_plane copied = { (char *)space->copied, line * size, size };
	struct hod_strip narrow,
		wide = { (char *)space->widened, line * 4, (ptrdiff_t)HOD_CHUNK * 4 };

	if (from.col != size || cols != line) {
		hod_lanes_copy(&argmax->combiner->cpu->lanes, size)(&copied, &from, rows, cols);
		from = copied;
	}
	if (!argmax->widen)
		return from;
	narrow = (struct hod_strip){ from.at, from.row, (ptrdiff_t)HOD_CHUNK * size };
	argmax->widen(&(struct hod_destination){ wide, wide.at, 0 }, &narrow, &narrow, &narrow,
		      rows, cols);
	return (struct hod_plane){ wide.at, wide.row_step, 4 };
}

/* Row r of @from has the position @first + r * @step. */
static void search_rows(const struct hod_argmax *argmax, struct workspace *space,
			struct hod_plane from, int64_t rows, int64_t first, int64_t step)
{
	int most = PIECE / hod_whole_chunks(space->search.lanes);

	for (int64_t row = 0; row < rows; row += most, from.at += most * from.row) {
		int count = (int)hod_min(most, rows - row);

		argmax->loops.advance(&space->search, fetch(argmax, space, from, count), count,
				      first + row * step, step);
	}
}

static int64_t search_alone(const struct hod_argmax *argmax, struct workspace *space, char *row)
{
	struct hod_plane folded = { row, ROW_LANES * argmax->step, argmax->step };
	int64_t last = argmax->length - ROW_LANES;

	space->search.lanes = ROW_LANES;
	search_rows(argmax, space, folded, argmax->length / ROW_LANES, 0, ROW_LANES);
	/* An element that is seen twice cannot win twice. */
	folded.at += last * argmax->step;
	search_rows(argmax, space, folded, last % ROW_LANES != 0, last, 0);
	return argmax->loops.settle(&space->search);
}

/* For @cols rows, which start at the columns of @starts. Short ones have been searched already. */
static void list_positions(const struct hod_argmax *argmax, struct workspace *space,
			   struct hod_plane starts, int cols)
{
	const int32_t *narrow = (const int32_t *)space->search.where;

	for (int col = 0; col < cols; col++) {
		if (argmax->alone)
			space->positions[col] = search_alone(argmax, space,
							     starts.at + col * starts.col);
		else
			space->positions[col] = argmax->size == 8 ?
							(int64_t)space->search.where[col] :
							narrow[col];
	}
}

static inline __attribute__((always_inline)) void pick_sized(char *to, struct hod_plane from,
							     const int64_t *positions, int count,
							     size_t size)
{
	for (int i = 0; i < count; i++)
		memcpy(to + i * size, from.at + positions[i] * from.row + i * from.col, size);
}

/* Copies the element at row @positions[i] of each column i. */
static void pick(char *to, struct hod_plane from, const int64_t *positions, int count, int size)
{
	if (size == 4)
		pick_sized(to, from, positions, count, 4);
	else if (size == 8)
		pick_sized(to, from, positions, count, 8);
	else
		pick_sized(to, from, positions, count, size);
}

static inline bool is_zero(const char *at, int size)
{
	if (size == 2)
		return !(*(const uint16_t *)at & 0x7fff);
	return size == 4 ? *(const float *)at == 0 : *(const double *)at == 0;
}

static void keep_last_zeros(const struct hod_argmax *argmax, char *winners, struct hod_plane values,
			    int cols)
{
	for (int col = 0; col < cols; col++, winners += argmax->size) {
		const char *at = values.at + col * values.col + (argmax->length - 1) * values.row;

		if (!is_zero(winners, argmax->size))
			continue;
		while (!is_zero(at, argmax->size))
			at -= values.row;
		memcpy(winners, at, argmax->size);
	}
}

/* @counts says that the indices are 0, 1, 2 and so on, and @neutral that the initial values lose. */
struct job {
	const struct hod_argmax *argmax;
	const struct hod_launch *launch;
	bool counts;
	bool neutral;
};

/* Sets @winners to the values and the indices that win in @cols rows of @inputs. */
static void find_winners(const struct job *job, struct workspace *space, struct hod_plane *inputs,
			 int cols, struct hod_plane *winners)
{
	const struct hod_argmax *argmax = job->argmax;
	const uint8_t *sizes = argmax->combiner->sizes;
	bool has_zeros = true;

	if (!argmax->alone) {
		space->search.lanes = cols;
		search_rows(argmax, space, inputs[0], argmax->length, 0, 1);
	}
	if (!argmax->alone && job->counts && sizes[0] == 4 && sizes[1] == 4) {
		has_zeros = argmax->combiner->cpu->lanes.restore(&space->search);
		winners[0] = (struct hod_plane){ (char *)space->search.best, 0, 4 };
		winners[1] = (struct hod_plane){ (char *)space->search.where, 0, 4 };
	} else {
		list_positions(argmax, space, inputs[0], cols);
		for (int i = 0; i < 2; i++) {
			winners[i] = (struct hod_plane){ (char *)space->winners[i], 0, sizes[i] };
			pick(winners[i].at, inputs[i], space->positions, cols, sizes[i]);
		}
	}
	if (argmax->last_zero && has_zeros)
		keep_last_zeros(argmax, winners[0].at, inputs[0], cols);
}

/* Does the results of one row of a block, which starts at @index. */
static void reduce_line(const struct job *job, int part, const int64_t *index, int cols)
{
	const struct hod_argmax *argmax = job->argmax;
	const struct hod_combiner *combiner = argmax->combiner;
	const struct hod_view *views = job->launch->op->operands;
	struct workspace *space = hod_cpu_workspace(combiner->cpu, part);
	struct hod_plane inputs[2], planes[6];

	hod_blocks_planes(&argmax->blocks, job->launch, 0, 2, index, planes);
	hod_blocks_planes(&argmax->blocks, job->launch, INITIAL, 2, index, planes + 2);
	hod_blocks_planes(&argmax->blocks, job->launch, VALUES, 2, index, inputs);
	for (int i = 0; i < 2; i++)
		inputs[i].row = views[VALUES + i].strides[argmax->dim] * combiner->sizes[i];
	space->search.flip = argmax->flip;
	find_winners(job, space, inputs, cols, planes + 4);
	if (!job->neutral)
		hod_combine(combiner, part, planes, 1, cols);
	for (int i = 0; job->neutral && i < 2; i++)
		hod_plane_copy(combiner->cpu, views[i].type, planes[i], planes[4 + i], 1, cols);
}

static void reduce_blocks(void *data, int64_t begin, int64_t end, int part)
{
	const struct job *job = data;
	const struct hod_grid *blocks = &job->argmax->blocks;
	struct hod_combine_block block = { 0 };

	for (int64_t number = begin; number < end; number++) {
		hod_blocks_seek(blocks, blocks->mask, number, &block);
		reduce_line(job, part, block.first, (int)block.cols);
		for (int64_t row = 1; row < block.rows; row++) {
			block.first[blocks->row_dim]++;
			reduce_line(job, part, block.first, (int)block.cols);
		}
	}
}

/* The last index if they all rise from 0 or more, else -1. Unsigned ones are read as signed. */
static int64_t last_rising_index(const struct hod_argmax *argmax, const struct hod_launch *launch)
{
	const struct hod_view *view = &launch->op->operands[INDICES];
	int64_t stride = view->strides[argmax->dim], previous = -1;
	bool wide = hod_type_size(view->type) == 8, rise = true;
	const void *indices = launch->operands[INDICES];

	for (int64_t i = 0; i < argmax->length; i++) {
		int64_t index = wide ? ((const int64_t *)indices)[i * stride] :
				       ((const int32_t *)indices)[i * stride];

		rise &= index > previous;
		previous = index;
	}
	return rise ? previous : -1;
}

/* Whether all rows start from an infinity that cannot win and index 0, as those of JAX do. */
static bool starts_last(const struct hod_argmax *argmax, const struct hod_launch *launch)
{
	const struct hod_view *initial = &launch->op->operands[INITIAL];
	uint64_t last = hod_float_bits(HOD_F32, -INFINITY) ^ argmax->flip;

	return initial->type == HOD_F32 && hod_view_distinct(&initial[0]) == 1 &&
	       hod_view_distinct(&initial[1]) == 1 &&
	       hod_bits_load(HOD_F32, launch->operands[INITIAL]) == last &&
	       !hod_bits_load(initial[1].type, launch->operands[INITIAL + 1]);
}

bool hod_argmax_run(const struct hod_argmax *argmax, const struct hod_launch *launch)
{
	int64_t last = last_rising_index(argmax, launch);
	bool counts = last == argmax->length - 1;
	struct job job = { argmax, launch, counts, counts && starts_last(argmax, launch) };

	if (last < 0)
		return false;
	hod_cpu_parallel(
		hod_cpu_parts(argmax->combiner->cpu, hod_view_elements(launch->op->operands)),
		hod_blocks_count(&argmax->blocks, argmax->blocks.mask), reduce_blocks, &job);
	return true;
}
