/* SPDX-License-Identifier: MIT */
/*
 * Operands that follow from indices alone: iotas, and the tables of integers or preds that maps make
 * of them, such as each position's block or the end of its window.
 */
#ifndef HOD_COMPILER_PASSES_TILE_INDICES_H
#define HOD_COMPILER_PASSES_TILE_INDICES_H

#include "compiler/passes/tile/chainer.h"
#include "compiler/passes/tile/interval.h"

/* The points from @first to @last along @dim; or all, if that is HOD_NONE. */
struct hod_span {
	int dim;
	int64_t first;
	int64_t last;
};

#define HOD_WHOLE_SPAN ((struct hod_span){ .dim = HOD_NONE })

bool hod_is_from_indices(const struct hod_chainer *c, const struct hod_view *view);
/* Whether such an operand of @map varies along @dim. */
bool hod_indices_vary(const struct hod_chainer *c, const struct hod_op *map, int dim);

/* Of such an operand, at the points in both spans. */
struct hod_interval hod_interval_of_indices(const struct hod_chainer *c, struct hod_view view,
					    struct hod_span rows, struct hod_span columns);

/*
 * Of node @root of @map, likewise. The caller has set @values for the reductions and for the loads
 * of other operands; those of all other nodes up to @root are overwritten.
 */
struct hod_interval hod_interval_in_map(const struct hod_chainer *c, const struct hod_op *map,
					int root, struct hod_span rows, struct hod_span columns,
					struct hod_interval *values);

#endif
