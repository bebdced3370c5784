/* SPDX-License-Identifier: MIT */
/* The temporaries and the small kernels that tiles need around them. */
#ifndef HOD_COMPILER_PASSES_TILE_HELPER_H
#define HOD_COMPILER_PASSES_TILE_HELPER_H

#include "compiler/program/formula.h"

static inline struct hod_view hod_view_in_role(struct hod_view view, enum hod_role role)
{
	view.role = role;
	return view;
}

/* The write of a new buffer of @type that has @like's distinct elements, in the same order. */
struct hod_view hod_new_temporary(struct hod_program *program, const struct hod_view *like,
				  enum hod_type type);

/* A new origin, named after that of @op and the job @suffix. */
int hod_helper_origin(struct hod_program *program, const struct hod_op *op, const char *suffix);

/* A map of @formula that serves @op, without the dimensions in @dropped. */
struct hod_op *hod_new_helper(struct hod_program *program, const struct hod_op *op,
			      const char *suffix, const struct hod_formula *formula,
			      uint32_t dropped);

/* One that converts @from, or zero if that is NULL, to the distinct elements of @to. */
struct hod_op *hod_new_assignment(struct hod_program *program, const struct hod_op *op,
				  const char *suffix, const struct hod_view *to,
				  const struct hod_view *from);

/* Leaves @map only the results whose bits are set in @kept, and what those need. */
void hod_map_keep_results(struct hod_arena *arena, struct hod_op *map, uint32_t kept);

/* Whether an operand of @op reads @buffer. */
bool hod_op_reads(const struct hod_op *op, int buffer);

/* How many arguments in @expr are @node. */
int hod_node_uses(const struct hod_expr *expr, int node);

#endif
