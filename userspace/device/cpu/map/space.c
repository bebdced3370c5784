// SPDX-License-Identifier: MIT
/*
 * Sorts a map's dimensions into the kept and the swept. With a reduction, the swept dimensions and
 * which group makes the lanes follow from the sizes alone, as they fix the order of its sums.
 */
#include "userspace/device/cpu/map/map.h"

/* Fewer lanes than this waste most of a chunk. */
#define FEW_LANES 8
/* Rows below this length that end in part of a chunk are joined. */
#define SHORT_ROW 64

/* Dimensions of more than one element, the fastest first. */
struct dims {
	int count;
	int items[HOD_MAX_RANK];
};

static struct dims dims_in(const struct hod_op *op, uint32_t mask)
{
	const struct hod_view *view = op->operands;
	struct dims dims = { 0 };

	for (int d = view->rank - 1; d >= 0; d--)
		if ((mask >> d & 1) && view->dims[d] > 1)
			dims.items[dims.count++] = d;
	return dims;
}

static int64_t points(const struct hod_op *op, const struct dims *dims, int count)
{
	int64_t product = 1;

	for (int i = 0; i < count; i++)
		product *= op->operands->dims[dims->items[i]];
	return product;
}

static bool continues(const struct hod_view *view, int inner, int outer)
{
	return view->strides[outer] == view->strides[inner] * view->dims[inner];
}

/* How many of the fastest of @dims are as one dimension in every operand. */
static int joined(const struct hod_op *op, const struct dims *dims)
{
	for (int i = 1; i < dims->count; i++)
		hod_for_each_operand(view, op)
			if (!continues(view, dims->items[i - 1], dims->items[i]))
				return i;
	return dims->count;
}

/* The place in @rows of a dimension where an operand that is scattered along @cols is contiguous. */
static int transposed_dim(const struct hod_op *op, const struct dims *rows, const struct dims *cols)
{
	hod_for_each_operand(view, op) {
		if (!cols->count || view->buffer == HOD_NONE ||
		    hod_abs(view->strides[cols->items[0]]) <= 1)
			continue;
		for (int i = 0; i < rows->count; i++)
			if (view->strides[rows->items[i]] == 1)
				return i;
	}
	return HOD_NONE;
}

/* Such a map needs an offset for each row, and would need one for each element of joined rows. */
static bool only_gathers_rows(const struct hod_op *op, const struct dims *dims)
{
	if (op->expr.count != 2 || op->n_operands < 3 || !dims->count)
		return false;
	hod_for_each_operand(view, op)
		if (view->strides[dims->items[0]] != (view->role != HOD_INDEX))
			return false;
	return true;
}

static uint32_t swept_without_reduction(const struct hod_op *op)
{
	struct dims all = dims_in(op, UINT32_MAX);
	int count = joined(op, &all);
	int64_t row = points(op, &all, count);
	uint32_t mask = 0;

	if (row < SHORT_ROW && row % HOD_CHUNK && !only_gathers_rows(op, &all) &&
	    (row < FEW_LANES || transposed_dim(op, &all, &all) == HOD_NONE))
		return UINT32_MAX;
	for (int i = 0; i < count; i++)
		mask |= 1U << all.items[i];
	return mask;
}

static bool kept_makes_lanes(const struct hod_op *op, const struct dims *kept,
			     const struct dims *swept)
{
	int64_t n_kept = points(op, kept, kept->count), n_swept = points(op, swept, swept->count);

	if (!op->reduced || !kept->count)
		return false;
	if (!swept->count || kept->items[0] > swept->items[0])
		return n_kept >= FEW_LANES || n_kept >= n_swept;
	/* Transposing a short row costs less than folding its lanes into one. */
	return n_swept < (n_kept < SHORT_ROW ? FEW_LANES : SHORT_ROW) && n_kept > n_swept;
}

static struct hod_map_walk make_walk(struct hod_arena *arena, const struct hod_view *view,
				     const struct dims *dims)
{
	static const struct hod_map_axis still = { INT64_MAX, 0 }, dense = { INT64_MAX, 1 };
	struct hod_map_axis axes[HOD_MAX_RANK];
	int count = 0;

	for (int i = 0; i < dims->count; i++) {
		int d = dims->items[i];

		if (i && continues(view, dims->items[i - 1], d))
			axes[count - 1].size *= view->dims[d];
		else
			axes[count++] = (struct hod_map_axis){ view->dims[d], view->strides[d] };
	}
	if (!count || (count == 1 && !axes[0].stride))
		return (struct hod_map_walk){ &still, 1 };
	if (count == 1 && axes[0].stride == 1)
		return (struct hod_map_walk){ &dense, 1 };
	return (struct hod_map_walk){ hod_dup(arena, axes, count), count };
}

static struct hod_map_group make_group(const struct hod_op *op, const struct dims *dims)
{
	return (struct hod_map_group){ .size = points(op, dims, dims->count),
				       .run = points(op, dims, joined(op, dims)) };
}

void hod_space_init(struct hod_map_space *space, struct hod_arena *arena, const struct hod_op *op)
{
	bool reduces = op->reduced;
	uint32_t mask;

	/* A reduce node over no dimensions folds one element. */
	for (int i = 0; i < op->expr.count; i++)
		reduces |= op->expr.nodes[i].kind == HOD_NODE_REDUCE;
	mask = reduces ? op->reduced : swept_without_reduction(op);

	struct dims kept = dims_in(op, ~mask), swept = dims_in(op, mask);
	bool by_col = kept_makes_lanes(op, &kept, &swept);
	struct dims *rows = by_col ? &swept : &kept, *cols = by_col ? &kept : &swept;
	int place = transposed_dim(op, rows, cols);

	if (place > 0 && rows == &kept) {
		int d = kept.items[place];

		memmove(kept.items + 1, kept.items, place * sizeof(d));
		kept.items[0] = d;
		place = 0;
	}
	space->transposes = place == 0;
	space->kept_shape = by_col ? HOD_SHAPE_BY_COL : HOD_SHAPE_BY_ROW;
	space->kept = make_group(op, &kept);
	space->swept = make_group(op, &swept);
	space->accesses = hod_new(arena, struct hod_map_access, op->n_operands);
	for (int i = 0; i < op->n_operands; i++) {
		space->accesses[i].rows = make_walk(arena, &op->operands[i], rows);
		space->accesses[i].cols = make_walk(arena, &op->operands[i], cols);
	}
}

static bool moves(const struct hod_map_walk *walk)
{
	return walk->count > 1 || walk->axes[0].stride;
}

enum hod_shape hod_access_shape(const struct hod_map_access *access)
{
	return (moves(&access->rows) ? HOD_SHAPE_BY_ROW : 0) |
	       (moves(&access->cols) ? HOD_SHAPE_BY_COL : 0);
}
