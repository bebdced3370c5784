/* SPDX-License-Identifier: MIT */
/* Steps that have their stages, but no registers yet. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_DRAFT_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_DRAFT_H

#include "userspace/device/cpu/map/graph.h"

/* A step whose arguments are still other drafts. @place and @last_use count ordered steps. */
struct hod_map_draft {
	struct hod_map_step step;
	int args[3];
	int stage;
	int place;
	int last_use;
	int spread;
};

/*
 * @length consecutive drafts as @fn, whose @operands are the values that it reads and leaves.
 * For @bypassing, see struct hod_map_loop.
 */
struct hod_run {
	hod_jit_fn *fn;
	hod_jit_fn *bypassing;
	int length;
	int n_operands;
	struct hod_map_draft *operands[HOD_JIT_MAX_OPERANDS];
};

/* Compiles as many of the @count drafts in @order as make one loop. Returns false if none do. */
bool hod_compile_run(const struct hod_graph *graph, struct hod_map_draft *drafts,
		     struct hod_map_draft *const *order, int count, struct hod_run *run);

/* Makes the steps of @code, whose sweeps are counted. */
void hod_assign_registers(const struct hod_graph *graph, bool whole, struct hod_map_draft *drafts,
			  int count, struct hod_code *code);

#endif
