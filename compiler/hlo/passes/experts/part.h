/* SPDX-License-Identifier: MIT */
/* Computing a part of an instruction's result from parts of its operands. */
#ifndef HOD_COMPILER_HLO_PASSES_EXPERTS_PART_H
#define HOD_COMPILER_HLO_PASSES_EXPERTS_PART_H

#include "compiler/hlo/arith.h"

#define HLO_BLOCKED (-2)

/* Whether @instr moves or combines a few elements at a time, and may so be computed in parts. */
bool hlo_has_parts(const struct hlo_instr *instr);

/*
 * The dimension of operand @index that runs along with @dim of such an instruction, which is longer
 * than 1; only a reshape's may differ in size. HOD_NONE if each part needs all of that operand, and
 * HLO_BLOCKED if the instruction cannot be cut there.
 */
int hlo_source_dim(const struct hlo_instr *instr, int index, int dim);

/* Appends a copy of @instr that has the dimensions @dims, on those parts of its operands. */
struct hlo_instr *hlo_build_part(struct hlo_builder *b, const struct hlo_instr *instr,
				 const int64_t *dims, struct hlo_instr *const *operands);

/*
 * The first position after @at along @dim where another piece of a concatenation of parameters
 * begins to make @value, or else the size of @dim.
 */
int64_t hlo_next_seam(const struct hlo_instr *value, int dim, int64_t at);

/* Elements @start to @end along @dim of @value, made from only the pieces that they need. */
struct hlo_instr *hlo_build_range(struct hlo_builder *b, struct hlo_instr *value, int dim,
				  int64_t start, int64_t end);

#endif
