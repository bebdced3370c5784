// SPDX-License-Identifier: MIT
/*
 * Expressions whose types all take one byte, which are not worth widening: a vector has four times
 * as many lanes without. Until it is stored or counted, a pred is any byte but 0 if it is true.
 */
#include "userspace/device/cpu/map/spell.h"

static int call(struct hod_graph *graph, int op, enum hod_type type, int a, int b, int c)
{
	return hod_graph_call(graph, graph->lanes->apply[op][type], 1, a, b, c);
}

static int call_with(struct hod_graph *graph, int op, int a, uint8_t b)
{
	return call(graph, op, HOD_U8, a, hod_graph_constant(graph, 1, b), HOD_NONE);
}

/* Whether the bytes of @raw are 0 or 1, as far as @depth operations back can tell. */
static bool is_truth(const struct hod_graph *graph, int raw, int depth)
{
	const struct hod_value *value = &graph->values.items[raw];

	if (value->kind != HOD_MAP_STEP_APPLY || !depth)
		return value->kind == HOD_MAP_STEP_FILL && value->bits <= 1;
	for (int op = HOD_LANES_EQ; op <= HOD_LANES_LE; op++)
		if (value->fn == graph->lanes->apply[op][HOD_U8] ||
		    value->fn == graph->lanes->apply[op][HOD_S8])
			return true;
	if (value->fn == graph->lanes->apply[HOD_MINIMUM][HOD_U8])
		return is_truth(graph, value->args[0], depth - 1) ||
		       is_truth(graph, value->args[1], depth - 1);
	return (value->fn == graph->lanes->apply[HOD_MAXIMUM][HOD_U8] ||
		value->fn == graph->lanes->apply[HOD_XOR][HOD_U8]) &&
	       is_truth(graph, value->args[0], depth - 1) &&
	       is_truth(graph, value->args[1], depth - 1);
}

int hod_bytes_truth(struct hod_graph *graph, int raw)
{
	return is_truth(graph, raw, 4) ? raw : call_with(graph, HOD_MINIMUM, raw, 1);
}

static int raw_bytes(struct hod_graph *graph, enum hod_type type, int wide)
{
	const struct hod_value *value = &graph->values.items[wide];

	if (value->fn == graph->lanes->apply[HOD_LANES_WIDEN][type])
		return value->args[0];
	return hod_graph_narrow(graph, type, wide);
}

int hod_bytes_operand(struct hod_graph *graph, int *op, enum hod_type *type, int wide)
{
	if (*type != HOD_PRED)
		return raw_bytes(graph, *type, wide);
	*type = HOD_U8;
	if (*op == HOD_AND || *op == HOD_MULTIPLY)
		*op = HOD_MINIMUM;
	if (*op == HOD_OR)
		*op = HOD_MAXIMUM;
	if (*op == HOD_MINIMUM || *op == HOD_MAXIMUM)
		return raw_bytes(graph, HOD_PRED, wide);
	return hod_graph_narrow(graph, HOD_PRED, wide);
}

/* No CPU shifts single bytes. So a constant shifts four at once, and a mask parts them again. */
static int shift(struct hod_graph *graph, int op, int raw, int amount)
{
	const struct hod_value *by = &graph->values.items[amount];
	int bits = (int)by->bits, shifted;
	bool left = op == HOD_SHIFT_LEFT;

	if (by->kind != HOD_MAP_STEP_FILL || by->bits > 7)
		return HOD_NONE;
	shifted = call(graph, left ? op : HOD_SHIFT_RIGHT_LOGICAL, HOD_U8, raw, amount,
		       hod_graph_constant(graph, 1, (left ? 0xff << bits : 0xff >> bits) & 0xff));
	if (op != HOD_SHIFT_RIGHT_ARITHMETIC)
		return shifted;
	return call_with(graph, HOD_SUBTRACT, call_with(graph, HOD_XOR, shifted, 0x80 >> bits),
			 0x80 >> bits);
}

/* @a & @b, where @b is a constant that can join the mask of the shift @a; else HOD_NONE. */
static int mask_shift(struct hod_graph *graph, int a, int b)
{
	struct hod_value shifted = graph->values.items[a];
	const struct hod_value *values = graph->values.items;

	if (values[b].kind != HOD_MAP_STEP_FILL ||
	    (shifted.fn != graph->lanes->apply[HOD_SHIFT_LEFT][HOD_U8] &&
	     shifted.fn != graph->lanes->apply[HOD_SHIFT_RIGHT_LOGICAL][HOD_U8]))
		return HOD_NONE;
	shifted.args[2] = hod_graph_constant(graph, 1,
					     values[shifted.args[2]].bits & values[b].bits);
	return hod_graph_add(graph, shifted);
}

static int apply(struct hod_graph *graph, int op, enum hod_type type, int a, int b)
{
	enum hod_type loop_type = type, other_type = type;
	int other_op = op, masked;

	if (type == HOD_PRED && op == HOD_NOT)
		return call_with(graph, HOD_LANES_EQ, raw_bytes(graph, type, a), 0);
	if (type == HOD_PRED && (op == HOD_SUBTRACT || op == HOD_NEGATE))
		return HOD_NONE;
	a = hod_bytes_operand(graph, &op, &loop_type, a);
	if (b != HOD_NONE)
		b = hod_bytes_operand(graph, &other_op, &other_type, b);
	if (op >= HOD_SHIFT_LEFT && op <= HOD_SHIFT_RIGHT_LOGICAL)
		return shift(graph, op, a, b);
	masked = op == HOD_AND ? mask_shift(graph, a, b) : HOD_NONE;
	if (masked != HOD_NONE)
		return masked;
	return graph->lanes->apply[op][loop_type] ? call(graph, op, loop_type, a, b, HOD_NONE) :
						    HOD_NONE;
}

int hod_bytes_apply(struct hod_graph *graph, int op, enum hod_type type, int a, int b)
{
	bool tests = op >= HOD_LANES_EQ && op <= HOD_LANES_LE;
	int raw = apply(graph, op, type, a, b);

	return raw == HOD_NONE ? raw : hod_graph_widen(graph, tests ? HOD_PRED : type, raw);
}

int hod_bytes_select(struct hod_graph *graph, enum hod_type type, const int *args)
{
	int condition = raw_bytes(graph, HOD_PRED, args[0]), a = raw_bytes(graph, type, args[1]);
	int b = raw_bytes(graph, type, args[2]);

	return hod_graph_widen(graph, type, call(graph, HOD_SELECT, HOD_U8, condition, a, b));
}
