// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/map/spell.h"

static bool same_value(const struct hod_value *a, const struct hod_value *b)
{
	return a->fn == b->fn && a->kind == b->kind && a->size == b->size && a->bits == b->bits &&
	       a->operand == b->operand && !memcmp(a->args, b->args, sizeof(a->args));
}

int hod_graph_add(struct hod_graph *graph, struct hod_value value)
{
	for (int i = 0; i < graph->values.count; i++)
		if (same_value(&graph->values.items[i], &value))
			return i;
	for (int i = 0; i < 3; i++) {
		if (value.args[i] == HOD_NONE)
			continue;
		value.shape |= graph->values.items[value.args[i]].shape;
		value.phase = (int)hod_max(value.phase, graph->values.items[value.args[i]].phase);
	}
	if (value.kind == HOD_MAP_STEP_FOLD) {
		value.shape = graph->space->kept_shape;
		value.phase++;
	}
	hod_vec_push(graph->arena, &graph->values, value);
	return graph->values.count - 1;
}

struct hod_value hod_graph_blank(enum hod_map_step_kind kind, int size)
{
	return (struct hod_value){ .kind = kind,
				   .size = size,
				   .operand = HOD_NONE,
				   .args = { HOD_NONE, HOD_NONE, HOD_NONE } };
}

int hod_graph_constant(struct hod_graph *graph, int size, uint64_t bits)
{
	struct hod_value value = hod_graph_blank(HOD_MAP_STEP_FILL, size);

	value.bits = size < 8 ? (uint32_t)bits : bits;
	return hod_graph_add(graph, value);
}

int hod_graph_call(struct hod_graph *graph, hod_lanes_fn *fn, int size, int a, int b, int c)
{
	struct hod_value value = hod_graph_blank(HOD_MAP_STEP_APPLY, size);

	graph->unsupported |= !fn;
	value.fn = fn;
	value.cost = 1;
	value.args[0] = a;
	value.args[1] = b;
	value.args[2] = c;
	return hod_graph_add(graph, value);
}

static int cost_of(int op)
{
	switch (op) {
	case HOD_ACOS ... HOD_CBRT:
	case HOD_COS ... HOD_EXPM1:
	case HOD_LOG ... HOD_LOGISTIC:
	case HOD_EXP2:
	case HOD_LOG2:
	case HOD_RSQRT:
	case HOD_SIN ... HOD_TANH:
	case HOD_ATAN2:
	case HOD_DIVIDE:
	case HOD_POWER:
	case HOD_REMAINDER:
		return 5;
	default:
		return 1;
	}
}

int hod_graph_costing(struct hod_graph *graph, int op, int value)
{
	graph->values.items[value].cost = cost_of(op);
	return value;
}

int hod_graph_binary(struct hod_graph *graph, int op, enum hod_type type, int a, int b)
{
	bool tests = op == HOD_IS_FINITE || (op >= HOD_LANES_EQ && op <= HOD_LANES_LE);

	return hod_graph_costing(graph, op,
				 hod_graph_call(graph, graph->lanes->apply[op][hod_wide_type(type)],
						tests ? 4 : hod_wide_size(type), a, b, HOD_NONE));
}

int hod_graph_unary(struct hod_graph *graph, int op, enum hod_type type, int a)
{
	return hod_graph_binary(graph, op, type, a, HOD_NONE);
}

int hod_graph_with(struct hod_graph *graph, int op, enum hod_type type, int a, int64_t b)
{
	return hod_graph_binary(graph, op, type, a,
				hod_graph_constant(graph, hod_wide_size(type), b));
}

int hod_graph_widen(struct hod_graph *graph, enum hod_type type, int raw)
{
	if (hod_wide_type(type) == type)
		return raw;
	return hod_graph_call(graph, graph->lanes->apply[HOD_LANES_WIDEN][type], 4, raw, HOD_NONE,
			      HOD_NONE);
}

int hod_graph_narrow(struct hod_graph *graph, enum hod_type type, int wide)
{
	const struct hod_value *value = &graph->values.items[wide];

	if (hod_wide_type(type) == type)
		return wide;
	if (value->fn == graph->lanes->apply[HOD_LANES_WIDEN][type]) {
		if (type != HOD_PRED)
			return value->args[0];
		/* A true byte in memory need not be 1. */
		if (graph->in_bytes)
			return hod_bytes_truth(graph, value->args[0]);
	}
	return hod_graph_call(graph, graph->lanes->apply[HOD_LANES_NARROW][type],
			      hod_type_size(type), wide, HOD_NONE, HOD_NONE);
}
