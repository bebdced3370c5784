/* SPDX-License-Identifier: MIT */
/*
 * The routed dot, an instruction of hod's own that no text can spell. Each row of a matrix is
 * multiplied by the weights of its expert, and a row that has none gives zeros.
 *
 * The weights never exist as a stack. The callee makes those of one expert from its slice of each
 * argument: @dimensions says along which dimension the experts share that argument evenly, or
 * HOD_NONE if each takes all of it. It returns a tuple of matrices, which lie side by side.
 */
#ifndef HOD_COMPILER_HLO_ROUTED_H
#define HOD_COMPILER_HLO_ROUTED_H

#include "compiler/hlo/hlo.h"

enum hlo_routed_operand {
	HLO_ROUTED_ROWS, /* [rows, depth], in the type of the weights. */
	HLO_ROUTED_GROUPS, /* s32[rows]: each row's expert. It never falls. */
	HLO_ROUTED_EXPERTS, /* s32[experts]: an iota. */
	HLO_ROUTED_USED, /* pred[experts]: whether it has a row. */
	HLO_ROUTED_HITS, /* pred[experts, blocks]: whether it has one in that block of the rows. */
	HLO_ROUTED_ARGUMENTS,
};

/*
 * In @detail: the weights take work to make, and an expert has so few rows that they are better
 * made again for each block, inside an ordinary dot, than stored.
 */
#define HLO_ROUTED_FEW_ROWS 1
/* In @detail: as a rule, no row has an expert. */
#define HLO_ROUTED_SELDOM 2

static inline bool hlo_is_routed_dot(const struct hlo_instr *instr)
{
	return instr->opcode == HLO_OTHER && instr->dot;
}

/* The left operand of a ragged dot is select(broadcast(@groups) == iota, @copies, 0). */
struct hlo_masking {
	struct hlo_instr *copies; /* Of the rows, along dimension 0. */
	struct hlo_instr *groups;
	int ragged; /* The dimension that @groups lies along. */
};

/* False if @masked, of three dimensions, is not known to have that form. */
bool hlo_find_masking(const struct hlo_instr *masked, struct hlo_masking *masking);

#endif
