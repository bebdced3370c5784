/* SPDX-License-Identifier: MIT */
/*
 * The weights are followed back through whatever can be computed in parts, so a transpose, a cast
 * or a dequantisation is done for one expert at a time. The walk is in one of three states:
 *
 * - Rows: some dimensions run over the rows. It must end in gathers that have the same indices.
 *   A single row has no such dimension, and a dynamic-slice may choose its expert.
 * - Stack: one dimension runs over the experts, or several do with nothing left over. Where it ends,
 *   the value is an argument.
 * - Apart: each expert has an instruction of its own, as below a concatenation. While those are
 *   alike one stands for all, and where they are not, their stack is an argument.
 */
#ifndef HOD_COMPILER_HLO_PASSES_EXPERTS_WALK_H
#define HOD_COMPILER_HLO_PASSES_EXPERTS_WALK_H

#include "compiler/hlo/passes/experts/expert.h"

#define HLO_WALK_STEPS 256

/* The dimensions in @dims, taken as one, are cut into @parts. With no bit, nothing is cut. */
struct hlo_cut {
	uint32_t dims;
	int64_t parts;
	bool by_rows;
};

/* @made is one part of @values[0] or, if @apart, stands for all of @values. */
struct hlo_walk_step {
	struct hlo_instr *const *values;
	struct hlo_cut cut;
	bool apart;
	struct hlo_instr *made;
	bool fills_nan; /* It is all NaN for a row that is out of range. */
};

struct hlo_walk {
	struct hlo_builder *b;
	struct hlo_computation *caller;
	struct hlo_expert expert;
	HOD_VEC(struct hlo_walk_step) steps;
	int begun;
	int computed; /* Instructions of the callee that do more than move elements. */
	bool has_made_stack; /* A table that was gathered from would have to be made first. */
};

/* expert.c */
struct hlo_shape hlo_cut_shape(const struct hlo_instr *value, struct hlo_cut cut);
/* How operand @index is cut if @value is; false if it cannot be. */
bool hlo_cut_source(const struct hlo_instr *value, int index, struct hlo_cut cut,
		    struct hlo_cut *source);
/* One part of @value, in the callee. Only a cut into several rows can fail. */
struct hlo_instr *hlo_walk_cut(struct hlo_walk *w, struct hlo_instr *value, struct hlo_cut cut);
/* The same as a parameter of the callee, or as a copy of @value's instruction on @operands. */
struct hlo_instr *hlo_walk_add_argument(struct hlo_walk *w, struct hlo_instr *value,
					struct hlo_cut cut);
struct hlo_instr *hlo_walk_add_part(struct hlo_walk *w, const struct hlo_instr *value,
				    struct hlo_cut cut, struct hlo_instr *const *operands);

/* apart.c: one part of a concatenation, or NULL unless it has a piece for each expert. */
struct hlo_instr *hlo_walk_apart(struct hlo_walk *w, struct hlo_instr *stack, struct hlo_cut cut);

/* rows.c */
/* Takes @step, and says so, if its value is a gather of the rows or a test of its indices. */
bool hlo_walk_rows(struct hlo_walk *w, struct hlo_walk_step *step);
/* Whether @value follows from one slice of a table, and not by a long way. */
bool hlo_has_choice(const struct hlo_instr *value, int *visits);

#endif
