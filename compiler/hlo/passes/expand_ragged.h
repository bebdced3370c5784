/* SPDX-License-Identifier: MIT */
/* What the plain and the batched forms of ragged-dot share. */
#ifndef HOD_COMPILER_HLO_PASSES_EXPAND_RAGGED_H
#define HOD_COMPILER_HLO_PASSES_EXPAND_RAGGED_H

#include "compiler/hlo/arith.h"

/* A ragged-dot's attributes, by operand where there are two. Nothing has verified them. */
struct hlo_ragged_dims {
	struct hlo_ints batch[2], contracting[2], ragged, group;
};

/*
 * The group of each of @length positions: how many groups have ended before it. It never falls.
 * @sizes is a vector, or has one for each member of a batch; so has the result.
 */
struct hlo_instr *hlo_build_groups(struct hlo_builder *b, struct hlo_instr *sizes, int64_t length);

/* @operands are the factors, and each position's group of @count. NULL if the dot is unsound. */
struct hlo_instr *hlo_build_masked_dot(struct hlo_builder *builder, struct hlo_shape shape,
				       const struct hlo_ragged_dims *dims,
				       struct hlo_instr *const *operands, int64_t count);

/* What stands for the batched ragged-dot @instr, or NULL unless it is a batch of matrices. */
struct hlo_instr *hlo_merge_ragged_batch(struct hlo_builder *b, const struct hlo_instr *instr,
					 const struct hlo_ragged_dims *dims);

#endif
