// SPDX-License-Identifier: MIT
/* Spells each node of an expression in the operations that have loops. */
#include "userspace/device/cpu/map/spell.h"

#include <math.h>

static bool is_narrow(enum hod_type type)
{
	return hod_wide_type(type) != type;
}

/* Rounds or wraps a wide result to a value of @type. */
static int round_to_type(struct hod_graph *graph, enum hod_type type, int wide)
{
	hod_lanes_fn *round = graph->lanes->apply[HOD_LANES_ROUND][type];

	if (round)
		return hod_graph_call(graph, round, 4, wide, HOD_NONE, HOD_NONE);
	return hod_graph_widen(graph, type, hod_graph_narrow(graph, type, wide));
}

static int clamp(struct hod_graph *graph, enum hod_type type, int value, int64_t low, int64_t high)
{
	if (hod_type_is_signed(type))
		value = hod_graph_with(graph, HOD_MAXIMUM, type, value, low);
	return hod_graph_with(graph, HOD_MINIMUM, type, value, high);
}

static int convert(struct hod_graph *graph, enum hod_type from, enum hod_type to, int value)
{
	hod_lanes_fn *fn = graph->lanes->convert[hod_wide_type(from)][hod_wide_type(to)];

	if (from == to)
		return value;
	if (graph->in_bytes && hod_type_size(from) == 1 && hod_type_size(to) == 1)
		return hod_graph_widen(graph, to, hod_graph_narrow(graph, from, value));
	if (to == HOD_PRED)
		return hod_graph_with(graph, HOD_LANES_NE, from, value, 0);
	if (from == HOD_F64 && to == HOD_F16)
		fn = graph->lanes->apply[HOD_LANES_ROUND_TO_ODD][from];
	if (fn)
		value = hod_graph_call(graph, fn, hod_wide_size(to), value, HOD_NONE, HOD_NONE);
	if (hod_type_is_float(from) && hod_type_is_integer(to) && is_narrow(to)) {
		int64_t high = (1 << (8 * hod_type_size(to) - hod_type_is_signed(to))) - 1;

		return clamp(graph, to, value, -high - 1, high);
	}
	/* Both kinds of 16-bit float have room for every byte. */
	if (hod_type_size(from) == 1 && hod_type_is_float(to))
		return value;
	return round_to_type(graph, to, value);
}

static int compare(struct hod_graph *graph, enum hod_type type, int detail, int a, int b)
{
	static const int ops[] = {
		[HOD_EQ] = HOD_LANES_EQ, [HOD_NE] = HOD_LANES_NE, [HOD_LT] = HOD_LANES_LT,
		[HOD_LE] = HOD_LANES_LE, [HOD_GT] = HOD_LANES_LT, [HOD_GE] = HOD_LANES_LE,
	};
	int direction = detail & ~HOD_TOTAL_ORDER;

	if ((detail & HOD_TOTAL_ORDER) && hod_type_is_float(type)) {
		a = hod_graph_unary(graph, HOD_LANES_ORDER_KEY, type, a);
		b = hod_graph_unary(graph, HOD_LANES_ORDER_KEY, type, b);
		type = type == HOD_F64 ? HOD_S64 : HOD_S32;
	}
	return (graph->in_bytes ? hod_bytes_apply : hod_graph_binary)(graph, ops[direction], type,
								      direction >= HOD_GT ? b : a,
								      direction >= HOD_GT ? a : b);
}

/* The same narrow bits, extended as if their type were signed, or were not. */
static int extend(struct hod_graph *graph, enum hod_type type, bool as_signed, int value)
{
	enum hod_type_class class = as_signed ? HOD_CLASS_SIGNED : HOD_CLASS_UNSIGNED;

	if (as_signed == hod_type_is_signed(type))
		return value;
	return hod_graph_widen(graph, hod_type_of(class, hod_type_bits(type)),
			       hod_graph_narrow(graph, type, value));
}

/* The operations of 8-bit and 16-bit integers that depend on the width. */
static int narrow_integer_op(struct hod_graph *graph, int op, enum hod_type type, int a, int b)
{
	int bits = 8 * hod_type_size(type);

	switch (op) {
	case HOD_CLZ:
		a = hod_graph_unary(graph, op, type, extend(graph, type, false, a));
		return hod_graph_with(graph, HOD_SUBTRACT, type, a, 32 - bits);
	case HOD_POPCNT:
	case HOD_SHIFT_RIGHT_LOGICAL:
		return hod_graph_binary(graph, op, type, extend(graph, type, false, a), b);
	case HOD_SHIFT_RIGHT_ARITHMETIC:
		return hod_graph_binary(graph, op, type, extend(graph, type, true, a), b);
	case HOD_MULHI:
		a = hod_graph_binary(graph, HOD_MULTIPLY, type, a, b);
		return hod_graph_with(graph, HOD_SHIFT_RIGHT_LOGICAL, type, a, bits);
	default:
		return hod_graph_binary(graph, op, type, a, b);
	}
}

/* Whether the wide result is always a value of the operands' narrow type. */
static bool stays_in_type(int op, enum hod_type type)
{
	if (op == HOD_NEGATE || op == HOD_ABS)
		return hod_type_is_float(type);
	return op == HOD_MAXIMUM || op == HOD_MINIMUM || op == HOD_AND || op == HOD_OR ||
	       op == HOD_XOR || op == HOD_SIGN || op == HOD_IS_FINITE ||
	       (op == HOD_NOT && hod_type_is_signed(type)) ||
	       op == (hod_type_is_signed(type) ? HOD_SHIFT_RIGHT_ARITHMETIC :
						 HOD_SHIFT_RIGHT_LOGICAL);
}

static int logical_op(int op, enum hod_type type)
{
	return type == HOD_PRED && op == HOD_ADD ? HOD_OR : op;
}

static int arithmetic(struct hod_graph *graph, int op, enum hod_type type, int a, int b)
{
	int result = HOD_NONE;

	op = logical_op(op, type);
	if (graph->in_bytes)
		result = hod_bytes_apply(graph, op, type, a, b);
	else if (op == HOD_DIVIDE || op == HOD_REMAINDER)
		result = hod_graph_divide(graph, op, type, a, b);
	if (result != HOD_NONE)
		return result;
	if (type == HOD_BF16 && graph->lanes->apply[op][type])
		return hod_graph_costing(graph, op,
					 hod_graph_call(graph, graph->lanes->apply[op][type], 4, a,
							b, HOD_NONE));
	if (type == HOD_PRED && op == HOD_NOT)
		return hod_graph_with(graph, HOD_XOR, type, a, 1);
	if (hod_type_is_integer(type) && is_narrow(type))
		result = narrow_integer_op(graph, op, type, a, b);
	else
		result = hod_graph_binary(graph, op, type, a, b);
	if (stays_in_type(op, type))
		return result;
	if (type == HOD_PRED)
		return hod_graph_with(graph, HOD_AND, type, result, 1);
	return round_to_type(graph, type, result);
}

static int multiply_add(struct hod_graph *graph, enum hod_type type, const int *args)
{
	hod_lanes_fn *fn = graph->lanes->apply[HOD_FMA][hod_wide_type(type)];

	return round_to_type(graph, type,
			     hod_graph_call(graph, fn, hod_wide_size(type), args[0], args[1],
					    args[2]));
}

/* @from is the type of the node's first argument. */
static int lower_apply(struct hod_graph *graph, const struct hod_node *node, enum hod_type from,
		       const int *args)
{
	enum hod_type type = node->type;
	int value;

	switch (node->op) {
	case HOD_CONVERT:
		return convert(graph, from, type, args[0]);
	case HOD_BITCAST_CONVERT:
		return hod_graph_widen(graph, type, hod_graph_narrow(graph, from, args[0]));
	case HOD_COMPARE:
		return compare(graph, from, node->detail, args[0], args[1]);
	case HOD_REDUCE_PRECISION:
		value = hod_graph_narrow(graph, type, args[0]);
		value = hod_graph_call(graph, graph->lanes->apply[node->op][type],
				       hod_type_size(type), value,
				       hod_graph_constant(graph, 4, node->detail), HOD_NONE);
		return hod_graph_widen(graph, type, value);
	case HOD_FMA:
		return multiply_add(graph, type, args);
	case HOD_DECODE:
		return hod_graph_call(graph, graph->lanes->decode[node->detail], 4, args[0],
				      HOD_NONE, HOD_NONE);
	case HOD_ENCODE:
		value = args[0];
		if (from == HOD_F64)
			value = hod_graph_call(graph,
					       graph->lanes->apply[HOD_LANES_ROUND_TO_ODD][from], 4,
					       value, HOD_NONE, HOD_NONE);
		return hod_graph_call(graph, graph->lanes->encode[node->detail], 4, value, HOD_NONE,
				      HOD_NONE);
	case HOD_SELECT:
		if (graph->in_bytes)
			return hod_bytes_select(graph, type, args);
		return hod_graph_call(graph, graph->lanes->apply[HOD_SELECT][hod_wide_type(type)],
				      hod_wide_size(type), args[0], args[1], args[2]);
	case HOD_CLAMP:
		value = arithmetic(graph, HOD_MAXIMUM, type, args[1], args[0]);
		return arithmetic(graph, HOD_MINIMUM, type, value, args[2]);
	default:
		return arithmetic(graph, node->op, from, args[0], args[1]);
	}
}

uint64_t hod_fold_identity(int op, enum hod_type type)
{
	uint64_t sign = UINT64_C(1) << (8 * hod_type_size(type) - 1);
	bool real = hod_type_is_float(type);

	switch (op) {
	case HOD_MULTIPLY:
		return real ? hod_float_bits(type, 1) : 1;
	case HOD_MAXIMUM:
		return real ? hod_float_bits(type, -INFINITY) : hod_type_is_signed(type) ? sign : 0;
	case HOD_MINIMUM:
		return real			? hod_float_bits(type, INFINITY) :
		       hod_type_is_signed(type) ? sign - 1 :
						  UINT64_MAX;
	case HOD_AND:
		return UINT64_MAX;
	default:
		return real ? sign : 0;
	}
}

/* Whether a sum down the rows has one group, or two elements. An f64 total would round the same. */
static bool is_short(const struct hod_map_space *space)
{
	return space->kept_shape == HOD_SHAPE_BY_COL &&
	       (space->swept.size == 2 || space->swept.size == HOD_FOLD_UNIT / HOD_CHUNK);
}

static int fold(struct hod_graph *graph, int op, enum hod_type type, int element)
{
	const struct hod_lanes *lanes = graph->lanes;
	bool sums = op == HOD_ADD && type == HOD_F32;
	enum hod_type total = sums && !is_short(graph->space) ? HOD_F64 : type;
	struct hod_value value = hod_graph_blank(HOD_MAP_STEP_FOLD, hod_type_size(total));

	graph->unsupported |= !lanes->fold[op][type];
	value.args[0] = element;
	value.cost = 1;
	value.bits = hod_fold_identity(op, total);
	value.merge = lanes->apply[op][total];
	if (graph->space->kept_shape == HOD_SHAPE_BY_ROW) {
		value.fn = lanes->fold[op][type];
		value.finish = lanes->finish[op][type];
	} else {
		value.fn = sums && total == type ? lanes->short_sum : lanes->fold_down[op][type];
	}
	return convert(graph, total, type, hod_graph_add(graph, value));
}

static int lower_reduce(struct hod_graph *graph, const struct hod_node *node, const int *args)
{
	int op = logical_op(node->op, node->type), total;
	enum hod_type type = node->type;

	if (graph->in_bytes) {
		int bytes = hod_bytes_operand(graph, &op, &type, args[0]);

		total = hod_graph_widen(graph, node->type, fold(graph, op, type, bytes));
	} else {
		total = fold(graph, op, hod_wide_type(type), args[0]);
	}
	return arithmetic(graph, node->op, node->type, args[1], total);
}

static struct hod_value operand_value(const struct hod_graph *graph, enum hod_map_step_kind kind,
				      int size, int operand)
{
	struct hod_value value = hod_graph_blank(kind, size);

	value.operand = operand;
	value.shape = hod_access_shape(&graph->space->accesses[operand]);
	/* So that what is swept can be written in place even if nothing is kept. */
	if (value.shape && graph->space->kept.size == 1)
		value.shape = HOD_SHAPE_FULL;
	return value;
}

static int lower_iota(struct hod_graph *graph, const struct hod_view *view, int operand)
{
	int64_t reach = hod_abs(view->offset);

	for (int d = 0; d < view->rank; d++)
		reach += (view->dims[d] - 1) * hod_abs(view->strides[d]);

	enum hod_type type = reach <= INT32_MAX ? HOD_S32 : HOD_S64;
	struct hod_value value = operand_value(graph, HOD_MAP_STEP_IOTA, hod_type_size(type),
					       operand);

	value.bits = view->offset;
	return convert(graph, type, view->type, hod_graph_add(graph, value));
}

/* Reads an operand; @offsets are what its terms add, or HOD_NONE. */
static int lower_read(struct hod_graph *graph, const struct hod_op *op, int operand, int offsets)
{
	const struct hod_view *view = &op->operands[operand];
	struct hod_value value;

	if (view->buffer == HOD_NONE)
		return lower_iota(graph, view, operand);
	value = operand_value(graph, HOD_MAP_STEP_LOAD, hod_type_size(view->type), operand);
	value.args[0] = offsets;
	return hod_graph_widen(graph, view->type, hod_graph_add(graph, value));
}

/* Arithmetic on 32 bits is far cheaper. */
static bool terms_fit_32_bits(const struct hod_op *op, const struct hod_view *view)
{
	int64_t reach = 0;

	for (const struct hod_term *term = view->terms; term < view->terms + view->n_terms;
	     term++) {
		if (term->operand == HOD_NONE)
			continue;
		if (hod_type_size(op->operands[term->operand].type) == 8 || term->max > INT32_MAX)
			return false;
		reach += term->max * hod_abs(term->stride);
	}
	return reach <= INT32_MAX;
}

static int lower_terms(struct hod_graph *graph, const struct hod_op *op, int operand)
{
	const struct hod_view *view = &op->operands[operand];
	int bits = view->n_terms && terms_fit_32_bits(op, view) ? 32 : 64, sum = HOD_NONE;

	for (int i = 0; i < view->n_terms; i++) {
		const struct hod_term *term = &view->terms[i];

		if (term->operand == HOD_NONE)
			continue;

		enum hod_type from = op->operands[term->operand].type;
		enum hod_type type = hod_type_of(hod_type_is_signed(from) ? HOD_CLASS_SIGNED :
									    HOD_CLASS_UNSIGNED,
						 bits);
		int index = lower_read(graph, op, term->operand, HOD_NONE);

		index = clamp(graph, type, convert(graph, from, type, index), 0, term->max);
		if (term->stride != 1)
			index = hod_graph_with(graph, HOD_MULTIPLY, type, index, term->stride);
		sum = sum == HOD_NONE ? index : hod_graph_binary(graph, HOD_ADD, type, sum, index);
	}
	/* Only offsets that differ from lane to lane are many enough to be worth keeping short. */
	if (sum == HOD_NONE || bits == 64 || graph->values.items[sum].shape & HOD_SHAPE_BY_COL)
		return sum;
	return convert(graph, HOD_S32, HOD_S64, sum);
}

static int lower_store(struct hod_graph *graph, const struct hod_op *op, int operand, int wide)
{
	enum hod_type type = op->operands[operand].type;
	struct hod_value store = operand_value(graph, HOD_MAP_STEP_STORE, hod_type_size(type),
					       operand);

	store.args[0] = lower_terms(graph, op, operand);
	store.args[1] = hod_graph_narrow(graph, type, wide);
	return hod_graph_add(graph, store);
}

static int lower_node(struct hod_graph *graph, const struct hod_op *op, const struct hod_node *node,
		      const int *args)
{
	switch (node->kind) {
	case HOD_NODE_INPUT:
		return lower_read(graph, op, node->detail, lower_terms(graph, op, node->detail));
	case HOD_NODE_CONSTANT:
		return hod_graph_widen(graph, node->type,
				       hod_graph_constant(graph, hod_type_size(node->type),
							  node->bits));
	case HOD_NODE_APPLY:
		return lower_apply(graph, node, op->expr.nodes[node->args[0]].type, args);
	case HOD_NODE_REDUCE:
		return lower_reduce(graph, node, args);
	default:
		return lower_store(graph, op, node->detail, args[0]);
	}
}

const struct hod_node *hod_graph_lower(struct hod_graph *graph, const struct hod_op *op)
{
	int *values = hod_new(graph->arena, int, op->expr.count);

	graph->in_bytes = true;
	for (int i = 0; i < op->expr.count; i++)
		graph->in_bytes &= hod_type_size(op->expr.nodes[i].type) == 1;
	for (int i = 0; i < op->expr.count; i++) {
		const struct hod_node *node = &op->expr.nodes[i];
		int args[3] = { HOD_NONE, HOD_NONE, HOD_NONE };

		for (int k = 0; k < hod_node_arity(node); k++)
			args[k] = values[node->args[k]];
		values[i] = lower_node(graph, op, node, args);
		if (graph->unsupported)
			return node;
	}
	return NULL;
}
