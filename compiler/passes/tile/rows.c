// SPDX-License-Identifier: MIT
/*
 * A scatter reaches its target at random, so all of the target must be at hand. One that has a
 * single index is a map on a dynamic slice, and that needs only the slice.
 */
#include "compiler/passes/tile/helper.h"
#include "compiler/passes/tile/rows.h"

bool hod_dim_counts_rows(const struct hod_op *scatter, int dim)
{
	if (scatter->operands->dims[dim] == 1)
		return false;
	hod_for_each_operand(view, scatter)
		if (view->role == HOD_INDEX && view->strides[dim])
			return true;
	return !scatter->operands->strides[dim];
}

bool hod_tiling_by_rows(const struct hod_op *op, struct hod_tiling *tiling)
{
	const struct hod_view *target = op->operands;

	/* Each index takes an operand more, and eight nodes to test its range. */
	if (op->kind != HOD_OP_SCATTER || hod_op_outputs(op) != 1 ||
	    2 * op->n_operands > HOD_MAX_MAP_OPERANDS ||
	    op->expr.count + 8 * op->n_operands > HOD_MAX_NODES)
		return false;
	*tiling = (struct hod_tiling){ 0 };
	for (int dim = 0; dim < target->rank; dim++) {
		if (!hod_dim_counts_rows(op, dim))
			continue;
		if (!hod_axis_of(op, HOD_AXIS_DIM, dim, &tiling->axes[tiling->count]))
			return false;
		tiling->tiles[tiling->count++] = 1;
	}
	for (int i = 0; i < target->n_terms; i++)
		if (target->terms[i].bias)
			return false;
	return true;
}

static int add_node(struct hod_arena *arena, struct hod_formula *formula, struct hod_node node)
{
	node.kind = HOD_NODE_APPLY;
	return hod_formula_node(arena, formula, node);
}

/* A negative index is a very large one as a u64. */
int hod_index_is_in_range(struct hod_arena *arena, struct hod_formula *formula,
			  const struct hod_view *index, int64_t max)
{
	struct hod_node limit = { HOD_NODE_CONSTANT, .type = HOD_U64, .bits = (uint64_t)max };
	struct hod_node test = { .op = HOD_COMPARE, .type = HOD_PRED, .detail = HOD_LE };
	struct hod_node widen = { .op = HOD_CONVERT, .type = HOD_U64 };
	struct hod_view read = hod_view_in_role(*index, HOD_READ);

	widen.args[0] = hod_formula_input(arena, formula, &read, 0);
	test.args[0] = add_node(arena, formula, widen);
	test.args[1] = hod_formula_node(arena, formula, limit);
	return add_node(arena, formula, test);
}

/* Where a scatter skips an index that is out of range, the map clamps it and changes nothing. */
static void make_map(struct hod_arena *arena, struct hod_op *op)
{
	struct hod_view *views = hod_dup(arena, op->operands, op->n_operands);
	int *added = hod_formula_table(arena, op->expr.count), value = HOD_NONE, old;
	struct hod_node choice = { .op = HOD_SELECT, .type = views->type };
	const struct hod_node *nodes = op->expr.nodes;
	struct hod_formula formula = { 0 };

	views->role = HOD_READ;
	old = hod_formula_input(arena, &formula, views, 0);
	for (int i = 0; i < op->expr.count; i++)
		if (nodes[i].kind == HOD_NODE_OUTPUT)
			value = hod_formula_import(arena, &formula, nodes, views, nodes[i].args[0],
						   added);
	for (const struct hod_term *term = views->terms; term < views->terms + views->n_terms;
	     term++) {
		if (term->operand == HOD_NONE)
			continue;
		choice.args[0] = hod_index_is_in_range(arena, &formula, &views[term->operand],
						       term->max);
		choice.args[1] = value;
		choice.args[2] = old;
		value = add_node(arena, &formula, choice);
	}
	views->role = HOD_WRITE;
	hod_formula_output(arena, &formula, value, views, 0);
	hod_formula_install(arena, &formula, op);
	hod_op_coalesce(op);
	op->kind = HOD_OP_MAP;
	op->order = HOD_FOLD_IN_TURN;
	op->unique = false;
}

static void make_maps(void *arena, struct hod_sequence *sequence)
{
	hod_vec_for_each(op, sequence)
		if ((*op)->kind == HOD_OP_SCATTER)
			make_map(arena, *op);
}

void hod_scatter_by_rows(struct hod_program *program, const struct hod_op *op,
			 const struct hod_tiling *tiling, int64_t unrolled, int depth,
			 struct hod_sequence *sequence)
{
	struct hod_sequence rows = { 0 };

	hod_split(program, op, tiling, unrolled, depth, &rows);
	hod_sequence_walk(&rows, make_maps, program->arena);
	hod_vec_for_each(row, &rows)
		hod_vec_push(program->arena, sequence, *row);
}
