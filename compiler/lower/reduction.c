// SPDX-License-Identifier: MIT
/* Operations that combine or compare the elements along some dimensions. */
#include "compiler/lower/internal.h"
#include "compiler/program/combiner.h"

static struct hod_view result_shape(const struct lowering *lw, int leaf)
{
	return shape_of(hlo_shape_leaf(&lw->instr->shape, leaf));
}

static struct hod_view new_result(struct lowering *lw, struct leaves *result, int leaf,
				  const int *order)
{
	struct hod_view shape = result_shape(lw, leaf), tensor = new_tensor(lw, &shape, order);

	result->items[leaf] = value_of_view(lw, &tensor);
	return tensor;
}

int lower_fold(struct lowering *lw, struct hlo_computation *combiner, struct hod_op *op, int count)
{
	int ret = lower_combiner(lw, combiner, &op->expr);

	if (!ret)
		op->order = hod_combiner_order(&op->expr, count);
	return ret;
}

/* With nothing to combine, each result is its initial value. */
static int initial_values(struct lowering *lw, struct leaves *result, int first)
{
	for (int i = 0; i < result->count; i++) {
		struct hod_view shape = result_shape(lw, i);

		result->items[i] = value_broadcast(lw, operand_of(lw, first + i), &shape, NULL);
	}
	return 0;
}

/* Views a result of a reduce over the space of its @input. */
static struct hod_view spread(struct hod_view result, const struct hod_view *input,
			      uint32_t reduced)
{
	for (int dim = 0; dim < input->rank; dim++)
		if (reduced >> dim & 1)
			hod_view_insert_dim(&result, dim, input->dims[dim], 0);
	return result;
}

/* The result is stored in the accumulator's type, so that tiles can carry on from it. */
struct value *value_reduce(struct lowering *lw, enum hod_scalar_op how, struct value *input,
			   struct value *initial, uint32_t reduced)
{
	struct hod_view shape = result_shape(lw, 0), tensor, target;
	enum hod_type type = shape.type;
	struct hod_node node = { .kind = HOD_NODE_REDUCE, .op = how };
	struct hod_formula formula = { 0 };
	const struct hod_view *largest;
	int order[HOD_MAX_RANK];
	struct hod_op *op;

	shape.type = hod_type_accumulator(type);
	node.type = shape.type;
	input = value_convert(lw, input, shape.type);
	initial = value_broadcast(lw, initial, &input->shape, NULL);
	initial = value_convert(lw, initial, shape.type);
	tensor = new_tensor(lw, &shape, NULL);
	target = spread(tensor, &input->shape, reduced);
	node.args[0] = value_import(lw, &formula, input);
	node.args[1] = value_import(lw, &formula, initial);
	hod_formula_output(lw->arena, &formula, hod_formula_node(lw->arena, &formula, node),
			   &target, 0);

	op = emit_map(lw, &formula, lw->origin);
	op->reduced = reduced;
	largest = value_largest_view(input);
	if (largest && hod_view_distinct(largest) == hod_view_elements(largest)) {
		hod_view_order(largest, order);
		hod_op_permute(op, order);
	}
	hod_op_coalesce(op);
	return value_convert(lw, value_of_view(lw, &tensor), type);
}

/* A reduce over single elements still combines each with the initial value. */
static struct value *trivial_reduce(struct lowering *lw, enum hod_scalar_op how)
{
	struct hod_view shape = result_shape(lw, 0);
	struct value *args[] = { value_broadcast(lw, operand_of(lw, 1), &shape, NULL),
				 value_reshape(lw, operand_of(lw, 0), &shape) };

	return value_apply(lw, (struct hod_node){ .op = how, .type = shape.type }, args);
}

/* An argmax's indices are an iota, of which one row serves all. */
static struct hod_view input_in_memory(struct lowering *lw, struct value *value)
{
	const struct hod_formula *formula = &value->formula;
	const struct hod_view *iota = formula->views.items;
	struct value *row = value;
	struct hod_view view;

	if (formula->nodes.count != 1 || formula->views.count != 1 || iota->buffer != HOD_NONE)
		return in_memory(lw, value);
	for (int dim = 0; dim < iota->rank; dim++)
		row = value_slice_dim(lw, row, dim, 0, iota->strides[dim] ? iota->dims[dim] : 1, 1);
	view = in_memory(lw, row);
	for (int dim = 0; dim < view.rank; dim++) {
		view.strides[dim] *= view.dims[dim] > 1;
		view.dims[dim] = value->shape.dims[dim];
	}
	return view;
}

int lower_reduce(struct lowering *lw, struct leaves *result)
{
	struct hlo_computation *combiner = lw->instr->callees.items[0];
	const struct hod_view *space = &operand_of(lw, 0)->shape;
	struct hod_view shape = result_shape(lw, 0), *views;
	int count = result->count;
	enum hod_scalar_op how;
	uint32_t reduced = 0;
	struct hod_op *op;

	if (!hod_view_elements(space))
		return initial_values(lw, result, count);
	for (int i = 0; i < lw->instr->dimensions.count; i++)
		reduced |= 1U << lw->instr->dimensions.items[i];
	if (count == 1 && combiner_is_simple(combiner, &how)) {
		result->items[0] = hod_view_elements(space) == hod_view_elements(&shape) ?
					   trivial_reduce(lw, how) :
					   value_reduce(lw, how, operand_of(lw, 0),
							operand_of(lw, 1), reduced);
		return 0;
	}
	views = hod_new(lw->arena, struct hod_view, 3 * (size_t)count);
	for (int i = 0; i < count; i++) {
		views[count + i] = input_in_memory(lw, operand_of(lw, i));
		views[2 * count + i] = spread(in_memory(lw, operand_of(lw, count + i)), space, ~0U);
		views[i] = spread(new_result(lw, result, i, NULL), space, reduced);
	}
	op = emit(lw, HOD_OP_REDUCE, lw->origin, views, 3 * count);
	op->reduced = reduced;
	hod_op_coalesce(op);
	return lower_fold(lw, combiner, op, count);
}

static struct hod_op *emit_windowed(struct lowering *lw, enum hod_op_kind kind,
				    const struct hod_view *views, int count)
{
	struct hod_op *op = emit(lw, kind, lw->origin, views, count);

	op->n_window = lw->instr->n_window;
	op->window = hod_dup(lw->program->arena, lw->instr->window, op->n_window);
	return op;
}

int lower_reduce_window(struct lowering *lw, struct leaves *result)
{
	int count = result->count;
	struct hod_view *views = hod_new(lw->arena, struct hod_view, 3 * (size_t)count);
	struct hod_op *op;

	if (value_is_empty(operand_of(lw, 0)))
		return initial_values(lw, result, count);
	for (int i = 0; i < 2 * count; i++)
		views[count + i] = in_memory(lw, operand_of(lw, i));
	for (int i = 0; i < count; i++)
		views[i] = new_result(lw, result, i, NULL);
	op = emit_windowed(lw, HOD_OP_REDUCE_WINDOW, views, 3 * count);
	return lower_fold(lw, lw->instr->callees.items[0], op, count);
}

int lower_select_and_scatter(struct lowering *lw, struct leaves *result)
{
	struct hod_view views[4];
	struct hod_op *op;

	if (value_is_empty(operand_of(lw, 1)))
		return initial_values(lw, result, 2);
	for (int i = 0; i < 3; i++)
		views[1 + i] = in_memory(lw, operand_of(lw, i));
	views[0] = new_result(lw, result, 0, NULL);
	op = emit_windowed(lw, HOD_OP_SELECT_AND_SCATTER, views, 4);
	return lower_combiner(lw, lw->instr->callees.items[0], &op->select) ?:
		       lower_combiner(lw, lw->instr->callees.items[1], &op->expr);
}

int lower_sort(struct lowering *lw, struct leaves *result)
{
	int count = result->count, rank = operand_of(lw, 0)->shape.rank;
	struct hod_view *views = hod_new(lw->arena, struct hod_view, 2 * (size_t)count);
	int sorted = (int)lw->instr->dimensions.items[0], order[HOD_MAX_RANK];
	struct hod_op *op;

	for (int dim = 0; dim < rank; dim++)
		order[dim] = dim == rank - 1 ? sorted : dim + (dim >= sorted);
	for (int i = 0; i < count; i++) {
		views[count + i] = in_memory(lw, operand_of(lw, i));
		views[i] = new_result(lw, result, i, order);
	}
	op = emit(lw, HOD_OP_SORT, lw->origin, views, 2 * count);
	hod_op_permute(op, order);
	return lower_combiner(lw, lw->instr->callees.items[0], &op->expr);
}

int lower_topk(struct lowering *lw, struct leaves *result)
{
	struct hod_view views[3];

	views[2] = in_memory(lw, operand_of(lw, 0));
	views[0] = new_result(lw, result, 0, NULL);
	views[1] = new_result(lw, result, 1, NULL);
	emit(lw, HOD_OP_TOPK, lw->origin, views, 3)->largest = lw->instr->detail;
	return 0;
}
