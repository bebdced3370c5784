/* SPDX-License-Identifier: MIT */
/* From what makes the weights of all experts, or of all rows, to a computation for one expert. */
#ifndef HOD_COMPILER_HLO_PASSES_EXPERTS_EXPERT_H
#define HOD_COMPILER_HLO_PASSES_EXPERTS_EXPERT_H

#include "compiler/hlo/passes/experts/part.h"

/**
 * struct hlo_expert - The callee of a routed dot, under construction.
 * @computation: It is not yet in the module.
 * @weights: In @computation. The dimensions that were cut are still there.
 * @arguments: In the caller.
 * @dims: For each, as the routed dot's dimensions.
 * @count: Of the experts.
 * @computes: It does more than move elements.
 * @indices: Of gathered weights: each row's expert, which the gathers clamp.
 * @in_range: Or NULL. Where this is false a row has a constant for its slice, as in jnp.take.
 * @fills_nan: That makes all of its weights NaN.
 * @filled: These are the weights of such rows, and not of the others.
 */
struct hlo_expert {
	struct hlo_computation *computation;
	struct hlo_instr *weights;
	HOD_VEC(struct hlo_instr *) arguments;
	HOD_VEC(int64_t) dims;
	int64_t count;
	bool computes;
	struct hlo_instr *indices;
	struct hlo_instr *in_range;
	bool fills_nan;
	bool filled;
};

/* Dimension @dim of @stack runs over at least two experts. */
struct hlo_expert hlo_expert_of_stack(struct hlo_builder *b, struct hlo_instr *stack, int dim);

/*
 * The dimensions of @gathered that have a bit in @rows, each longer than 1, run over the rows;
 * with no bit there is one row. There are no weights in the result unless a row's depend only on the expert that it gathers.
 */
struct hlo_expert hlo_expert_of_gather(struct hlo_builder *b, struct hlo_instr *gathered,
				       uint32_t rows);
/* The same for the rows that are not in the range of @gather, which the former gave. */
struct hlo_expert hlo_expert_of_filler(struct hlo_builder *b, struct hlo_instr *gathered,
				       uint32_t rows, const struct hlo_expert *gather);

#endif
