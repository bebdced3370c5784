/* SPDX-License-Identifier: MIT */
/* Cutting one kernel along several axes at once. The scheduler chooses the sizes. */
#ifndef HOD_COMPILER_PASSES_TILE_SPLIT_H
#define HOD_COMPILER_PASSES_TILE_SPLIT_H

#include "compiler/passes/tile/axis.h"

#define HOD_MAX_AXES (2 * HOD_MAX_RANK)

/* @tiles are in units. The first axis changes slowest; those with a flow come last. */
struct hod_tiling {
	int count;
	struct hod_tile_axis axes[HOD_MAX_AXES];
	int64_t tiles[HOD_MAX_AXES];
};

/* Every axis that @op can be cut along, with one tile. */
struct hod_tiling hod_tiling_of(const struct hod_op *op);

static inline int64_t hod_tiles_along(const struct hod_tiling *tiling, int axis)
{
	return hod_div_up(hod_axis_units(&tiling->axes[axis]), tiling->tiles[axis]);
}

int64_t hod_tiling_count(const struct hod_tiling *tiling);

/* False if it cuts a running total into tiles of more than one row. */
bool hod_tiling_is_valid(const struct hod_op *op, const struct hod_tiling *tiling);

/*
 * A kernel with the dimensions of the largest tile. No kernel that the tile becomes has operands
 * larger than its own and the @temporaries together; those are in bytes, each @aligned.
 */
struct hod_op *hod_largest_tile(struct hod_arena *arena, const struct hod_op *op,
				const struct hod_tiling *tiling, int64_t aligned,
				int64_t *temporaries);

/*
 * Appends the tiles of @op to @sequence, which @depth loops enclose. Outer axes become loops, where
 * they can, until at most @unrolled tiles are left to write out.
 */
void hod_split(struct hod_program *program, const struct hod_op *op,
	       const struct hod_tiling *tiling, int64_t unrolled, int depth,
	       struct hod_sequence *sequence);

/*
 * If @op is a sort, appends sorts of two of its row's @blocks at a time that do the same; they pass
 * over the row that many times. @blocks is even and at least 4.
 */
bool hod_sort_in_blocks(struct hod_program *program, const struct hod_op *op, int blocks,
			struct hod_sequence *sequence);

#endif
