// SPDX-License-Identifier: MIT
/*
 * A scatter of many rows into a large target, a batch of rows at a time:
 *
 *	copies = target[indices]
 *	first[i] = the first j whose row is that of i
 *	scatter the updates into the copies, at first[i]
 *	target[indices] = copies[first]
 *
 * So each batch is one load and one store, of its rows alone. Indices may repeat: the updates of a
 * row meet in one copy, in their order, and all that name the row store that copy.
 */
#include "compiler/passes/tile/helper.h"
#include "compiler/passes/tile/rows.h"

/* Every row of a batch is compared with every other. */
#define MOST_ROWS 1024

/**
 * struct batch - One tile of the scatter.
 * @program: What is rewritten.
 * @sequence: Receives the kernels.
 * @op: The tile.
 * @within: The dimensions that run within a row. The others count the rows.
 * @rows: Their number.
 * @row_elements: Of one.
 */
struct batch {
	struct hod_program *program;
	struct hod_sequence *sequence;
	const struct hod_op *op;
	uint32_t within;
	int64_t rows, row_elements;
};

/* @count positions, @stride apart. */
struct steps {
	int64_t count, stride;
};

static int compare_strides(const void *a, const void *b)
{
	return hod_compare(((const struct steps *)a)->stride, ((const struct steps *)b)->stride);
}

/* Whether two rows of @target are either the same or share no element. */
static bool rows_are_apart(const struct hod_view *target)
{
	struct steps steps[HOD_MAX_RANK + HOD_MAX_TERMS];
	int64_t span = 1;
	int count = 0;

	for (int dim = 0; dim < target->rank; dim++)
		steps[count++] = (struct steps){ target->dims[dim], target->strides[dim] };
	for (const struct hod_term *term = target->terms; term < target->terms + target->n_terms;
	     term++)
		if (term->operand != HOD_NONE)
			steps[count++] = (struct steps){ term->max + 1, term->stride };
	hod_sort(steps, count, sizeof(*steps), compare_strides);
	for (int i = 0; i < count; i++) {
		if (steps[i].count == 1 || !steps[i].stride)
			continue;
		if (steps[i].stride < span)
			return false;
		span += (steps[i].count - 1) * steps[i].stride;
	}
	return true;
}

bool hod_tiling_by_batches(const struct hod_op *op, int64_t rows, struct hod_tiling *tiling)
{
	if (!hod_tiling_by_rows(op, tiling) || hod_view_is_indexed(&op->operands[1]) ||
	    !rows_are_apart(op->operands))
		return false;
	rows = hod_min(rows, MOST_ROWS);
	for (int i = tiling->count - 1; i >= 0 && rows > 1; i--) {
		int64_t units = hod_axis_units(&tiling->axes[i]);

		tiling->tiles[i] = hod_div_up(units, hod_div_up(units, rows));
		rows = tiling->tiles[i] == units ? rows / units : 1;
	}
	return true;
}

/* The write of a new buffer that has, row after row, one element for each or else @all of them. */
static struct hod_view new_rows(const struct batch *batch, enum hod_type type, bool all)
{
	struct hod_view view = *batch->op->operands;
	int64_t inner = 1, outer = all ? batch->row_elements : 1;

	for (int dim = view.rank - 1; dim >= 0; dim--) {
		int64_t *stride = batch->within >> dim & 1 ? &inner : &outer;

		view.strides[dim] = stride == &inner && !all ? 0 : *stride;
		*stride *= view.dims[dim];
	}
	view.buffer = hod_add_buffer(batch->program, outer * hod_type_size(type), view.origin);
	view.type = type;
	view.offset = 0;
	view.n_terms = 0;
	return hod_view_in_role(view, HOD_WRITE);
}

static int apply(struct hod_arena *arena, struct hod_formula *formula, enum hod_scalar_op op, int x,
		 int y)
{
	return hod_formula_node(arena, formula,
				(struct hod_node){ HOD_NODE_APPLY, op, formula->nodes.items[x].type,
						   .args = { x, y } });
}

static int number(struct hod_arena *arena, struct hod_formula *formula, enum hod_type type,
		  int64_t value)
{
	return hod_formula_node(arena, formula,
				(struct hod_node){ HOD_NODE_CONSTANT, .type = type,
						   .bits = (uint64_t)value });
}

static int load(struct hod_arena *arena, struct hod_formula *formula, struct hod_view view)
{
	view.role = HOD_READ;
	return hod_formula_input(arena, formula, &view, 0);
}

/* @value where @condition holds, and else the number of rows. */
static int or_none(const struct batch *batch, struct hod_formula *formula, int condition, int value)
{
	struct hod_arena *arena = batch->program->arena;
	int none = number(arena, formula, HOD_S32, batch->rows);

	return hod_formula_node(arena, formula,
				(struct hod_node){ HOD_NODE_APPLY, HOD_SELECT, HOD_S32,
						   .args = { condition, value, none } });
}

/* Appends a map that stores @value to @views[0], which has an element for each row or @all. */
static void append(const struct batch *batch, const char *job, struct hod_formula *formula,
		   int value, const struct hod_view *views, bool all)
{
	struct hod_program *program = batch->program;

	hod_formula_output(program->arena, formula, value, views, 0);
	hod_vec_push(program->arena, batch->sequence,
		     hod_new_helper(program, batch->op, job, formula, all ? 0 : batch->within));
}

/* What @term adds to a position. */
static int offset_of(struct hod_arena *arena, struct hod_formula *formula,
		     const struct hod_view *index, const struct hod_term *term)
{
	int value = load(arena, formula, *index);

	if (hod_type_is_signed(index->type))
		value = apply(arena, formula, HOD_MAXIMUM, value,
			      number(arena, formula, index->type, 0));
	value = hod_formula_node(arena, formula,
				 (struct hod_node){ HOD_NODE_APPLY, HOD_CONVERT, HOD_U64,
						    .args = { value } });
	value = apply(arena, formula, HOD_MINIMUM, value,
		      number(arena, formula, HOD_U64, term->max));
	return apply(arena, formula, HOD_MULTIPLY, value,
		     number(arena, formula, HOD_U64, term->stride));
}

/* Where each row begins in the target. An index that is out of range is clamped, as maps do. */
static struct hod_view locate_rows(const struct batch *batch)
{
	const struct hod_view *target = batch->op->operands;
	struct hod_view places = new_rows(batch, HOD_U64, false);
	struct hod_view iota = hod_view_dense(HOD_U64, target->rank, target->dims, NULL);
	struct hod_arena *arena = batch->program->arena;
	struct hod_formula formula = { 0 };
	int sum;

	iota.origin = target->origin;
	for (int dim = 0; dim < target->rank; dim++)
		iota.strides[dim] = batch->within >> dim & 1 ? 0 : target->strides[dim];
	sum = load(arena, &formula, iota);
	for (const struct hod_term *term = target->terms; term < target->terms + target->n_terms;
	     term++)
		if (term->operand != HOD_NONE)
			sum = apply(arena, &formula, HOD_ADD, sum,
				    offset_of(arena, &formula, &target[term->operand], term));
	append(batch, "places", &formula, sum, &places, false);
	return places;
}

/* @line, which has an element for each row, along @dim of the square of all pairs of rows. */
static struct hod_view in_square(const struct batch *batch, struct hod_view line, int dim)
{
	line.rank = 0;
	for (int d = 0; d < 2; d++)
		hod_view_insert_dim(&line, d, batch->rows, d == dim);
	return line;
}

static struct hod_view find_first(const struct batch *batch, struct hod_view places)
{
	struct hod_view first = new_rows(batch, HOD_S32, false), iota = first;
	struct hod_view out = in_square(batch, first, 0);
	struct hod_node same = { HOD_NODE_APPLY, HOD_COMPARE, HOD_PRED, .detail = HOD_EQ };
	struct hod_node least = { HOD_NODE_REDUCE, HOD_MINIMUM, .type = HOD_S32 };
	struct hod_arena *arena = batch->program->arena;
	struct hod_op *map = hod_op_new(arena, HOD_OP_MAP,
					hod_helper_origin(batch->program, batch->op, "first"), NULL,
					0);
	struct hod_formula formula = { 0 };
	int other;

	iota.buffer = HOD_NONE;
	other = load(arena, &formula, in_square(batch, iota, 1));
	for (int dim = 0; dim < 2; dim++)
		same.args[dim] = load(arena, &formula, in_square(batch, places, dim));
	least.args[0] = or_none(batch, &formula, hod_formula_node(arena, &formula, same), other);
	least.args[1] = number(arena, &formula, HOD_S32, batch->rows);
	hod_formula_output(arena, &formula, hod_formula_node(arena, &formula, least), &out, 0);
	hod_formula_install(arena, &formula, map);
	map->reduced = 1U << 1;
	hod_vec_push(arena, batch->sequence, map);
	return first;
}

/* The copy that each update goes to. One whose index is out of range has none. */
static struct hod_view aim_updates(const struct batch *batch, struct hod_view first)
{
	const struct hod_view *target = batch->op->operands;
	struct hod_view aims = new_rows(batch, HOD_S32, false);
	struct hod_arena *arena = batch->program->arena;
	struct hod_formula formula = { 0 };
	int aim = load(arena, &formula, first);

	for (const struct hod_term *term = target->terms; term < target->terms + target->n_terms;
	     term++)
		if (term->operand != HOD_NONE)
			aim = or_none(batch, &formula,
				      hod_index_is_in_range(arena, &formula, &target[term->operand],
							    term->max),
				      aim);
	append(batch, "aims", &formula, aim, &aims, false);
	return aims;
}

/* @copies in @role, with the row that operand @index names at each point. */
static struct hod_view picked(const struct batch *batch, struct hod_view copies, enum hod_role role,
			      int index)
{
	for (int dim = 0; dim < copies.rank; dim++)
		copies.strides[dim] *= batch->within >> dim & 1;
	hod_view_add_term(batch->program->arena, &copies,
			  (struct hod_term){ index, .max = batch->rows - 1,
					     .stride = batch->row_elements });
	return hod_view_in_role(copies, role);
}

static void scatter_batch(const struct batch *batch)
{
	struct hod_arena *arena = batch->program->arena;
	struct hod_op *scatter = hod_op_clone(arena, batch->op);
	struct hod_view *target = hod_dup(arena, batch->op->operands, batch->op->n_operands);
	struct hod_view copies = new_rows(batch, target->type, true);
	struct hod_view first = find_first(batch, locate_rows(batch));
	struct hod_view chosen[] = { picked(batch, copies, HOD_READ, 1),
				     hod_view_in_role(first, HOD_INDEX) };
	struct hod_view operands[] = { picked(batch, copies, HOD_UPDATE, 2), target[1],
				       hod_view_in_role(aim_updates(batch, first), HOD_INDEX) };
	struct hod_formula gather = { 0 }, store = { 0 };

	target->role = HOD_READ;
	append(batch, "rows", &gather, hod_formula_input(arena, &gather, target, 0), &copies, true);
	scatter->n_operands = HOD_ARRAY_SIZE(operands);
	scatter->operands = hod_dup(arena, operands, HOD_ARRAY_SIZE(operands));
	hod_vec_push(arena, batch->sequence, scatter);
	target->role = HOD_WRITE;
	append(batch, "store", &store, hod_formula_input(arena, &store, chosen, 0), target, true);
}

static void scatter_batches(void *data, struct hod_sequence *sequence)
{
	struct hod_program *program = data;
	struct hod_sequence result = { 0 };

	hod_vec_for_each(entry, sequence) {
		struct batch batch = { program, &result, *entry, .rows = 1, .row_elements = 1 };

		if (batch.op->kind != HOD_OP_SCATTER) {
			hod_vec_push(program->arena, &result, *entry);
			continue;
		}
		for (int dim = 0; dim < batch.op->operands->rank; dim++) {
			bool within = !hod_dim_counts_rows(batch.op, dim);

			batch.within |= (uint32_t)within << dim;
			*(within ? &batch.row_elements :
				   &batch.rows) *= batch.op->operands->dims[dim];
		}
		scatter_batch(&batch);
	}
	*sequence = result;
}

void hod_scatter_by_batches(struct hod_program *program, const struct hod_op *op,
			    const struct hod_tiling *tiling, int64_t unrolled, int depth,
			    struct hod_sequence *sequence)
{
	struct hod_sequence batches = { 0 };

	hod_split(program, op, tiling, unrolled, depth, &batches);
	hod_sequence_walk(&batches, scatter_batches, program);
	hod_vec_for_each(batch, &batches)
		hod_vec_push(program->arena, sequence, *batch);
}
