// SPDX-License-Identifier: MIT
#include "compiler/passes/tile/trim.h"

#include "compiler/passes/tile/indices.h"
#include "compiler/program/align.h"

/* @slabs are by buffer, from the first that is the tile's own; 0 where one has no columns. */
struct trimmer {
	struct hod_columns columns;
	int64_t *slabs;
	int n_own;
};

static int64_t *slab_for(const struct trimmer *t, int buffer)
{
	int own = buffer - t->columns.c->first_own;

	return buffer == HOD_NONE || own < 0 ? NULL : &t->slabs[own];
}

static struct hod_tile_member member_of(const struct trimmer *t, int index)
{
	return (struct hod_tile_member){
		.op = t->columns.tile.items[index],
		.axis = { HOD_AXIS_DIM, t->columns.dims[index], t->columns.count, .grain = 1 },
	};
}

/* The dimension of @op along which it passes the columns of an operand, or HOD_NONE. */
static int find_dim(const struct trimmer *t, struct hod_op *op)
{
	hod_for_each_operand(view, op) {
		const int64_t *slab = slab_for(t, view->buffer);

		for (int dim = 0; slab && *slab && dim < view->rank; dim++) {
			if (view->strides[dim] * hod_type_size(view->type) != *slab ||
			    view->dims[dim] < t->columns.count)
				continue;
			if (view->dims[dim] == t->columns.count)
				return dim;
			if (op->kind == HOD_OP_MAP && hod_op_split_dim(op, dim, t->columns.count))
				return dim + 1;
		}
	}
	return HOD_NONE;
}

/* Notes the slabs of kernel @index. False if it would leave a part of a result unwritten. */
static bool note_slabs(struct trimmer *t, int index)
{
	struct hod_tile_member member = member_of(t, index);
	const struct hod_op *op = member.op;
	bool adds = op->kind == HOD_OP_DOT && op->n_operands > 3 &&
		    hod_view_equal(&op->operands[0], &op->operands[3]);

	if (op->kind != HOD_OP_MAP && op->kind != HOD_OP_DOT)
		return false;
	for (int i = 0; i < op->n_operands; i++) {
		const struct hod_view *view = &op->operands[i];
		int64_t *slab = slab_for(t, view->buffer);
		bool varies = view->strides[member.axis.index] || hod_view_is_indexed(view);

		if (varies && !slab && hod_view_writes(view) && !adds)
			return false;
		if (slab && !*slab && view->strides[member.axis.index])
			*slab = hod_chain_slab(t->columns.c, &member, i);
	}
	return true;
}

/* Whether all that reach a buffer with columns do so along their own, and only those do. */
static bool slabs_agree(const struct trimmer *t, int index)
{
	struct hod_tile_member member = member_of(t, index);
	int dim = member.axis.index;

	for (int i = 0; i < member.op->n_operands; i++) {
		const struct hod_view *view = &member.op->operands[i];
		const int64_t *slab = slab_for(t, view->buffer);

		if (!slab)
			continue;
		if (dim == HOD_NONE || !view->strides[dim] ?
			    *slab || (dim != HOD_NONE && hod_view_is_indexed(view)) :
			    !*slab || *slab != hod_chain_slab(t->columns.c, &member, i))
			return false;
	}
	return true;
}

/* Spreads dimension @dim of kernel @mask to all that share a buffer of the tile along it. */
static bool find_columns(struct trimmer *t, int mask, int dim)
{
	struct hod_columns *columns = &t->columns;
	bool agree = true;

	memset(t->slabs, 0, t->n_own * sizeof(*t->slabs));
	for (int i = 0; i < columns->tile.count; i++)
		columns->dims[i] = i == mask ? dim : HOD_NONE;
	columns->count = columns->tile.items[mask]->operands->dims[dim];
	if (!note_slabs(t, mask))
		return false;
	for (int i = 0; i < columns->tile.count; i++) {
		if (columns->dims[i] != HOD_NONE)
			continue;
		columns->dims[i] = find_dim(t, columns->tile.items[i]);
		if (columns->dims[i] == HOD_NONE)
			continue;
		if (!note_slabs(t, i))
			return false;
		i = -1;
	}
	for (int i = 0; i < columns->tile.count; i++)
		agree &= slabs_agree(t, i);
	return agree;
}

/* The most columns at the start or at the end that are idle, short of all. */
static int64_t count_idle(const struct hod_columns *columns, bool at_start)
{
	int64_t block = hod_column_block(columns->count), idle = 0;
	int64_t blocks = hod_div_up(columns->count, block);

	for (int64_t low = 0, high = blocks - 1; low < high;) {
		/* Most often not even one block is. */
		int64_t middle = low ? (low + high + 1) / 2 : 1;
		int64_t first = at_start ? 0 : (blocks - middle) * block;
		int64_t end = at_start ? middle * block : columns->count;

		if (hod_columns_are_idle(columns, first, end)) {
			low = middle;
			idle = end - first;
		} else {
			high = middle - 1;
		}
	}
	return idle;
}

static void keep_columns(struct trimmer *t, struct hod_tile_range range)
{
	struct hod_columns *columns = &t->columns;
	struct hod_program *program = columns->c->program;

	for (int i = 0; i < columns->tile.count; i++) {
		struct hod_tile_member member = member_of(t, i);

		if (member.axis.index != HOD_NONE)
			hod_axis_cut(program->arena, columns->tile.items[i], &member.axis, &range);
	}
	for (int own = 0; own < t->n_own; own++) {
		int buffer = columns->c->first_own + own;
		int64_t *size = &program->buffers.items[buffer].size;

		if (!t->slabs[own])
			continue;
		*size = *size / columns->count * range.count;
		hod_localise(program->arena, &columns->tile,
			     &(struct hod_tile_local){ .buffer = buffer, .slab = t->slabs[own] },
			     columns->count, &range, buffer);
	}
	columns->count = range.count;
}

static double trim_along(struct trimmer *t, int mask, int dim)
{
	double left = 1;

	for (int at_start = 0; at_start < 2 && find_columns(t, mask, dim); at_start++) {
		int64_t count = t->columns.count, idle = count_idle(&t->columns, at_start);

		if (!idle)
			continue;
		keep_columns(t, (struct hod_tile_range){ at_start ? idle : 0, count - idle,
							 .depth = HOD_NONE });
		left *= (double)(count - idle) / (double)count;
	}
	return left;
}

double hod_trim_tile(struct hod_chainer *c, struct hod_sequence *tile, int mask, double bound)
{
	struct trimmer t = { .columns = { c, *tile, .bound = bound },
			     .n_own = c->program->buffers.count - c->first_own };
	const struct hod_op *map = tile->items[mask];
	double left = 1;

	t.slabs = hod_new(c->trial, int64_t, t.n_own);
	for (int dim = map->operands->rank - 1; dim >= 0 && left == 1; dim--)
		if (hod_indices_vary(c, map, dim))
			left = trim_along(&t, mask, dim);
	return left;
}
