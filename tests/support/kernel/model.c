// SPDX-License-Identifier: MIT
/* Each kind of kernel as program.h words it, one element at a time. Reads see the old memory. */
#include <stdlib.h>

#include "tests/support/kernel/rig.h"

#define OUT_OF_RANGE INT64_MIN

struct model {
	const struct kernel *kernel;
	const struct hod_op *op;
	char *const *memory;
};

static bool next(int64_t *index, const int64_t *dims, int rank, uint32_t mask)
{
	while (rank--) {
		if (mask >> rank & 1)
			index[rank] = (index[rank] + 1) % dims[rank];
		if ((mask >> rank & 1) && index[rank])
			return true;
	}
	return false;
}

static uint64_t load(const struct model *model, int operand, const int64_t *index);

static int64_t position(const struct model *model, int operand, const int64_t *index)
{
	const struct hod_view *view = &model->op->operands[operand];
	int64_t sum = view->offset;

	for (int d = 0; d < view->rank; d++)
		sum += index[d] * view->strides[d];
	for (const struct hod_term *term = view->terms; term && term < view->terms + view->n_terms;
	     term++) {
		long double wanted = model_decode(model->op->operands[term->operand].type,
						  load(model, term->operand, index)) -
				     term->bias;
		int64_t taken = wanted < 0 ? 0 : wanted > term->max ? term->max : (int64_t)wanted;

		if (taken != wanted && model->op->kind == HOD_OP_SCATTER)
			return OUT_OF_RANGE;
		sum += taken * term->stride;
	}
	return sum;
}

static uint64_t load(const struct model *model, int operand, const int64_t *index)
{
	const struct hod_view *view = &model->op->operands[operand];
	char *const *memory = view->role & HOD_WRITE ? model->memory : model->kernel->memory;
	int64_t at = position(model, operand, index);
	uint64_t bits;

	if (view->buffer == HOD_NONE)
		return model_encode(view->type, at);
	bits = hod_bits_load(view->type, memory[view->buffer] + at * hod_type_size(view->type));
	return view->type == HOD_PRED ? !!bits : bits;
}

static void store(const struct model *model, int operand, const int64_t *index, uint64_t bits)
{
	const struct hod_view *view = &model->op->operands[operand];
	int size = hod_type_size(view->type);

	memcpy(model->memory[view->buffer] + position(model, operand, index) * size, &bits, size);
}

static uint64_t compute(const struct hod_expr *expr, int number, const uint64_t *values)
{
	const struct hod_node *node = &expr->nodes[number];
	uint64_t args[3] = { 0 };

	if (node->kind == HOD_NODE_CONSTANT)
		return node->bits;
	for (int k = 0; k < hod_node_arity(node); k++)
		args[k] = values[node->args[k]];
	return model_apply(node, expr->nodes[node->args[0]].type, args);
}

/* Replaces the first of @args by the results. */
static void combine(const struct hod_expr *expr, uint64_t *args)
{
	uint64_t values[HOD_MAX_NODES];

	for (int i = 0; i < expr->count; i++) {
		if (expr->nodes[i].kind == HOD_NODE_INPUT)
			values[i] = args[expr->nodes[i].detail];
		else if (expr->nodes[i].kind != HOD_NODE_OUTPUT)
			values[i] = compute(expr, i, values);
	}
	for (int i = 0; i < expr->count; i++)
		if (expr->nodes[i].kind == HOD_NODE_OUTPUT)
			args[expr->nodes[i].detail] = values[expr->nodes[i].args[0]];
}

/* Evaluates the first @count nodes at a point, where @values already has the reductions. */
static void evaluate(const struct model *model, int count, const int64_t *index, uint64_t *values)
{
	const struct hod_expr *expr = &model->op->expr;

	for (int i = 0; i < count; i++) {
		const struct hod_node *node = &expr->nodes[i];

		if (node->kind == HOD_NODE_INPUT)
			values[i] = load(model, node->detail, index);
		else if (node->kind == HOD_NODE_OUTPUT)
			store(model, node->detail, index, values[node->args[0]]);
		else if (node->kind != HOD_NODE_REDUCE)
			values[i] = compute(expr, i, values);
	}
}

static void map_point(const struct model *model, int64_t *index)
{
	const struct hod_op *op = model->op;
	const struct hod_view *view = op->operands;
	uint64_t values[HOD_MAX_NODES] = { 0 };

	for (int i = 0; i < op->expr.count; i++) {
		const struct hod_node *node = &op->expr.nodes[i];

		if (node->kind != HOD_NODE_REDUCE)
			continue;
		evaluate(model, i, index, values);
		values[i] = values[node->args[1]];
		do {
			evaluate(model, i, index, values);
			values[i] =
				model_apply(node, node->type,
					    (uint64_t[]){ values[i], values[node->args[0]], 0 });
		} while (next(index, view->dims, view->rank, op->reduced));
	}
	do
		evaluate(model, op->expr.count, index, values);
	while (next(index, view->dims, view->rank, op->reduced));
}

static void load_all(const struct model *model, int first, int count, const int64_t *index,
		     uint64_t *values)
{
	for (int i = 0; i < count; i++)
		values[i] = load(model, first + i, index);
}

static void store_all(const struct model *model, int count, const int64_t *index,
		      const uint64_t *values)
{
	for (int i = 0; i < count; i++)
		store(model, i, index, values[i]);
}

static void reduce_point(const struct model *model, int64_t *index)
{
	const struct hod_view *view = model->op->operands;
	int count = model->op->n_operands / 3;
	uint64_t args[KERNEL_MAX_OPERANDS] = { 0 };

	load_all(model, 2 * count, count, index, args);
	do {
		load_all(model, count, count, index, args + count);
		combine(&model->op->expr, args);
	} while (next(index, view->dims, view->rank, model->op->reduced));
	store_all(model, count, index, args);
}

/* Finds the index in @input of the element at @within of window @index; false if it is padding. */
static bool window_element(const struct hod_op *op, const struct hod_view *input,
			   const int64_t *index, const int64_t *within, int64_t *element)
{
	for (int d = 0; d < op->n_window; d++) {
		const struct hod_window_dim *dim = &op->window[d];
		int64_t at = index[d] * dim->stride + within[d] * dim->window_dilation -
			     dim->pad_low;

		element[d] = at / dim->base_dilation;
		if (at < 0 || at % dim->base_dilation || element[d] >= input->dims[d])
			return false;
	}
	return true;
}

static bool next_in_window(const struct hod_op *op, int64_t *within)
{
	int64_t sizes[HOD_MAX_RANK];

	for (int d = 0; d < op->n_window; d++)
		sizes[d] = op->window[d].size;
	return next(within, sizes, op->n_window, UINT32_MAX);
}

static void reduce_window_point(const struct model *model, int64_t *index)
{
	int64_t within[HOD_MAX_RANK] = { 0 }, element[HOD_MAX_RANK] = { 0 };
	int count = model->op->n_operands / 3;
	uint64_t args[KERNEL_MAX_OPERANDS] = { 0 };

	load_all(model, 2 * count, count, index, args);
	do {
		if (!window_element(model->op, &model->op->operands[count], index, within, element))
			continue;
		load_all(model, count, count, element, args + count);
		combine(&model->op->expr, args);
	} while (next_in_window(model->op, within));
	store_all(model, count, index, args);
}

static void select_and_scatter_point(const struct model *model, int64_t *index)
{
	int64_t within[HOD_MAX_RANK] = { 0 }, element[HOD_MAX_RANK] = { 0 },
		best[HOD_MAX_RANK] = { 0 };
	bool found = false;
	uint64_t args[2];

	do {
		if (!window_element(model->op, model->op->operands, index, within, element))
			continue;
		args[0] = load(model, 1, best);
		args[1] = load(model, 1, element);
		combine(&model->op->select, args);
		if (!found || !args[0])
			memcpy(best, element, sizeof(best));
		found = true;
	} while (next_in_window(model->op, within));
	if (!found)
		return;
	args[0] = load(model, 0, best);
	args[1] = load(model, 2, index);
	combine(&model->op->expr, args);
	store(model, 0, best, args[0]);
}

static void scatter_point(const struct model *model, int64_t *index)
{
	uint64_t args[KERNEL_MAX_OPERANDS] = { 0 };
	int count = 0;

	for (; model->op->operands[count].role == HOD_UPDATE; count++)
		if (position(model, count, index) == OUT_OF_RANGE)
			return;
	load_all(model, 0, 2 * count, index, args);
	combine(&model->op->expr, args);
	store_all(model, count, index, args);
}

struct row {
	const struct model *model;
	int64_t *index;
	int count;
};

static bool precedes(const struct row *row, int64_t a, int64_t b)
{
	const struct hod_op *op = row->model->op;
	uint64_t args[KERNEL_MAX_OPERANDS] = { 0 };
	int first = op->n_operands - row->count;
	struct hod_node order = { HOD_NODE_APPLY, HOD_COMPARE,
				  .detail = HOD_TOTAL_ORDER + (op->largest ? HOD_GT : HOD_LT) };

	for (int i = 0; i < 2 * row->count; i++) {
		row->index[op->operands->rank - 1] = i % 2 ? b : a;
		args[i] = load(row->model, first + i / 2, row->index);
	}
	if (op->kind == HOD_OP_TOPK)
		return model_apply(&order, op->operands->type, args);
	combine(&op->expr, args);
	return args[0];
}

static int compare_places(const void *left, const void *right, void *row)
{
	int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

	return precedes(row, a, b) ? -1 : precedes(row, b, a) ? 1 : hod_compare(a, b);
}

/* Sort and top-k. */
static void order_point(const struct model *model, int64_t *index)
{
	const struct hod_op *op = model->op;
	struct row row = { model, index, op->n_operands / 2 };
	int last = op->operands->rank - 1, first = op->n_operands - row.count;
	int64_t length = op->operands[first].dims[last], *places = calloc(length, sizeof(*places));
	uint64_t values[KERNEL_MAX_OPERANDS] = { 0 };

	assert_non_null(places);
	for (int64_t i = 0; i < length; i++)
		places[i] = i;
	qsort_r(places, length, sizeof(*places), compare_places, &row);
	for (int64_t i = 0; i < op->operands->dims[last]; i++) {
		index[last] = places[i];
		load_all(model, first, row.count, index, values);
		values[row.count] = places[i];
		index[last] = i;
		store_all(model, first, index, values);
	}
	index[last] = 0;
	free(places);
}

void model_run(const struct kernel *kernel, char *const *memory)
{
	static void (*const points[])(const struct model *, int64_t *) = {
		[HOD_OP_MAP] = map_point,
		[HOD_OP_REDUCE] = reduce_point,
		[HOD_OP_REDUCE_WINDOW] = reduce_window_point,
		[HOD_OP_SELECT_AND_SCATTER] = select_and_scatter_point,
		[HOD_OP_SCATTER] = scatter_point,
		[HOD_OP_SORT] = order_point,
		[HOD_OP_TOPK] = order_point,
	};
	const struct hod_op *op = &kernel->op;
	struct model model = { kernel, op, memory };
	const struct hod_view *view = op->operands;
	int64_t index[HOD_MAX_RANK] = { 0 };
	uint32_t mask = ~op->reduced;

	if (points[op->kind] == order_point)
		mask = ~(1U << (view->rank - 1));
	if (op->kind == HOD_OP_SELECT_AND_SCATTER) {
		do
			store(&model, 0, index, load(&model, 3, index));
		while (next(index, view->dims, view->rank, mask));
		view += 2;
	}
	do
		points[op->kind](&model, index);
	while (next(index, view->dims, view->rank, mask));
}
