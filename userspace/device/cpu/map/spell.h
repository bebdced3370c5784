/* SPDX-License-Identifier: MIT */
/*
 * What a node is spelt with. A value of a type under 32 bits passes from node to node widened; a
 * widening that only a narrowing uses is never computed.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_SPELL_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_SPELL_H

#include "userspace/device/cpu/map/graph.h"

static inline enum hod_type hod_wide_type(enum hod_type type)
{
	if (hod_type_size(type) >= 4)
		return type;
	return hod_type_is_float(type) ? HOD_F32 : hod_type_is_signed(type) ? HOD_S32 : HOD_U32;
}

static inline int hod_wide_size(enum hod_type type)
{
	return hod_type_size(hod_wide_type(type));
}

struct hod_value hod_graph_blank(enum hod_map_step_kind kind, int size);

/* These return the number of a value, which is an earlier one's if that is the same. */
int hod_graph_add(struct hod_graph *graph, struct hod_value value);
int hod_graph_constant(struct hod_graph *graph, int size, uint64_t bits);
int hod_graph_call(struct hod_graph *graph, hod_lanes_fn *fn, int size, int a, int b, int c);
int hod_graph_unary(struct hod_graph *graph, int op, enum hod_type type, int a);
int hod_graph_binary(struct hod_graph *graph, int op, enum hod_type type, int a, int b);
int hod_graph_with(struct hod_graph *graph, int op, enum hod_type type, int a, int64_t b);
/* Gives @value the cost of @op. */
int hod_graph_costing(struct hod_graph *graph, int op, int value);
/* From the bytes in memory to the form that arithmetic takes, and back. */
int hod_graph_widen(struct hod_graph *graph, enum hod_type type, int raw);
int hod_graph_narrow(struct hod_graph *graph, enum hod_type type, int wide);

/* The quotient or the remainder of @a by @b without a division, or HOD_NONE. */
int hod_graph_divide(struct hod_graph *graph, int op, enum hod_type type, int a, int b);

/* For a graph that is @in_bytes. They give HOD_NONE where only a wide loop will do. */
int hod_bytes_apply(struct hod_graph *graph, int op, enum hod_type type, int a, int b);
int hod_bytes_select(struct hod_graph *graph, enum hod_type type, const int *args);
/* The bytes of @wide as @op needs them. Changes @op and @type to those of its loop. */
int hod_bytes_operand(struct hod_graph *graph, int *op, enum hod_type *type, int wide);
/* 1 in the bytes where @raw is not 0. */
int hod_bytes_truth(struct hod_graph *graph, int raw);

#endif
