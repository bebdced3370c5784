/* SPDX-License-Identifier: MIT */
/* Bounds the maxima of rows from below, where a mask shows no column to all of them. */
#ifndef HOD_COMPILER_PASSES_TILE_WITNESS_H
#define HOD_COMPILER_PASSES_TILE_WITNESS_H

#include "compiler/passes/tile/indices.h"

/*
 * A number above @hidden that node @root of @map reaches in every row, somewhere along dimension
 * @columns; or minus infinity if none is found. @values are as for hod_interval_in_map().
 */
double hod_witness_rows(const struct hod_chainer *c, const struct hod_op *map, int root,
			int columns, double hidden, struct hod_interval *values);

#endif
