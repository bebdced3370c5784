/* SPDX-License-Identifier: MIT */
/* Scatters that need only their rows of the target. A row is what one set of indices reaches. */
#ifndef HOD_COMPILER_PASSES_TILE_ROWS_H
#define HOD_COMPILER_PASSES_TILE_ROWS_H

#include "compiler/passes/tile/split.h"
#include "compiler/program/formula.h"

/* If @op is a scatter that can be done one index at a time, the tiling that does so. */
bool hod_tiling_by_rows(const struct hod_op *op, struct hod_tiling *tiling);

/*
 * Like hod_split() with that tiling, but each tile is a map that needs only its row of the target.
 */
void hod_scatter_by_rows(struct hod_program *program, const struct hod_op *op,
			 const struct hod_tiling *tiling, int64_t unrolled, int depth,
			 struct hod_sequence *sequence);

/*
 * The same two for up to @rows at a time, which must not overlap in part. No kernel then has more
 * than two copies of those rows, and 8 bytes a row for each operand of @op.
 */
bool hod_tiling_by_batches(const struct hod_op *op, int64_t rows, struct hod_tiling *tiling);
void hod_scatter_by_batches(struct hod_program *program, const struct hod_op *op,
			    const struct hod_tiling *tiling, int64_t unrolled, int depth,
			    struct hod_sequence *sequence);

/* Whether @dim of @scatter runs from row to row, and not within one. */
bool hod_dim_counts_rows(const struct hod_op *scatter, int dim);

/* Adds a node that says whether @index is from 0 to @max. */
int hod_index_is_in_range(struct hod_arena *arena, struct hod_formula *formula,
			  const struct hod_view *index, int64_t max);

#endif
