/* SPDX-License-Identifier: MIT */
/* An expression on its way to steps: first as values that the inner loops can make, then in order. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_GRAPH_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_GRAPH_H

#include "userspace/device/cpu/map/map.h"

/**
 * struct hod_value - What one step will compute.
 * @kind: A HOD_MAP_STEP_FOLD stands for the whole reduction of @args[0].
 * @shape: Along which directions it varies.
 * @size: Of its elements.
 * @cost: As in struct hod_map_step.
 * @phase: How many sweeps must end before it is known.
 * @operand: Of a load, an iota or a store.
 * @args: Earlier values, or HOD_NONE.
 * @bits: Of a fill or an iota; a fold's identity.
 * @fn: Its loop.
 * @finish: Of a fold along the lanes.
 * @merge: Of a fold.
 */
struct hod_value {
	enum hod_map_step_kind kind;
	enum hod_shape shape;
	int size;
	int cost;
	int phase;
	int operand;
	int args[3];
	uint64_t bits;
	hod_lanes_fn *fn;
	hod_lanes_fn *finish;
	hod_lanes_fn *merge;
};

/*
 * @bypasses is as in struct hod_map. @in_bytes says that each node takes one byte, and @unsupported
 * that some node has no loop for its type.
 */
struct hod_graph {
	struct hod_arena *arena;
	struct hod_cpu *cpu;
	const struct hod_lanes *lanes;
	const struct hod_map_space *space;
	HOD_VEC(struct hod_value) values;
	bool bypasses;
	bool in_bytes;
	bool unsupported;
};

/* Adds the values of @op's expression. Returns NULL, or the first node that has no loop. */
const struct hod_node *hod_graph_lower(struct hod_graph *graph, const struct hod_op *op);

/* Lets a value take over the work of an argument that nothing else uses, where one loop does both. */
void hod_graph_pair(struct hod_graph *graph);

/**
 * struct hod_code - Steps in their order, with registers but not yet with homes.
 * @n_sweeps: As in struct hod_map.
 * @stages: Likewise.
 * @steps: Likewise.
 * @registers: From 1: the shape and the element size that each can hold.
 * @lane_bytes: By shape: the sum of those sizes.
 */
struct hod_code {
	int n_sweeps;
	int *stages;
	HOD_VEC(struct hod_map_step) steps;
	HOD_VEC(struct hod_register {
		enum hod_shape shape;
		int size;
	})
	registers;
	int64_t lane_bytes[HOD_SHAPE_COUNT];
};

/*
 * Orders the values that the stores need. If @whole, one tile spans the swept index, and a value
 * stays in its register from sweep to sweep; otherwise each sweep computes what it needs afresh.
 */
void hod_graph_schedule(const struct hod_graph *graph, bool whole, struct hod_code *code);

#endif
