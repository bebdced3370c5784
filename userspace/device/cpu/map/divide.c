// SPDX-License-Identifier: MIT
/*
 * Division by a constant, as a multiplication. For integers this is Granlund and Montgomery's
 * "Division by invariant integers using multiplication".
 */
#include "userspace/device/cpu/map/spell.h"

#define FLOAT_ONE 0x3f800000
#define FLOAT_EXPONENT 0x7f800000

/* Only the reciprocal of a power of two is exact. */
static int divide_floats(struct hod_graph *graph, int a, uint32_t divisor)
{
	if (!divisor || divisor & ~FLOAT_EXPONENT || divisor >= 2 * FLOAT_ONE)
		return HOD_NONE;
	return hod_graph_with(graph, HOD_MULTIPLY, HOD_F32, a, 2 * FLOAT_ONE - divisor);
}

static int divide_integers(struct hod_graph *graph, enum hod_type type, int a, uint32_t divisor)
{
	int bits = 32 - __builtin_clz(divisor - 1), high, sum;
	/* It has one bit too many, which an addition stands for. */
	uint64_t factor = (((__uint128_t)1 << (32 - (type == HOD_S32) + bits)) / divisor) + 1;

	high = hod_graph_with(graph, HOD_MULHI, type, a, (uint32_t)factor);
	if (type == HOD_S32) {
		sum = hod_graph_binary(graph, HOD_ADD, type, high, a);
		sum = hod_graph_with(graph, HOD_SHIFT_RIGHT_ARITHMETIC, type, sum, bits - 1);
		return hod_graph_binary(graph, HOD_SUBTRACT, type, sum,
					hod_graph_with(graph, HOD_SHIFT_RIGHT_ARITHMETIC, type, a,
						       31));
	}
	sum = hod_graph_binary(graph, HOD_SUBTRACT, type, a, high);
	sum = hod_graph_with(graph, HOD_SHIFT_RIGHT_LOGICAL, type, sum, 1);
	sum = hod_graph_binary(graph, HOD_ADD, type, sum, high);
	return hod_graph_with(graph, HOD_SHIFT_RIGHT_LOGICAL, type, sum, bits - 1);
}

int hod_graph_divide(struct hod_graph *graph, int op, enum hod_type type, int a, int b)
{
	uint32_t divisor = (uint32_t)graph->values.items[b].bits;
	int quotient;

	if (graph->values.items[b].kind != HOD_MAP_STEP_FILL)
		return HOD_NONE;
	if (type == HOD_F32 && op == HOD_DIVIDE)
		return divide_floats(graph, a, divisor);
	if ((type != HOD_U32 && type != HOD_S32) || divisor < 2 ||
	    (type == HOD_S32 && divisor > INT32_MAX))
		return HOD_NONE;
	quotient = divide_integers(graph, type, a, divisor);
	if (op == HOD_DIVIDE)
		return quotient;
	return hod_graph_binary(graph, HOD_SUBTRACT, type, a,
				hod_graph_binary(graph, HOD_MULTIPLY, type, quotient, b));
}
