// SPDX-License-Identifier: MIT
#include "compiler/passes/tile/helper.h"

struct hod_view hod_new_temporary(struct hod_program *program, const struct hod_view *like,
				  enum hod_type type)
{
	struct hod_view view = hod_view_dense(type, like->rank, like->dims, NULL);
	int order[HOD_MAX_RANK];
	int64_t elements = 1;

	hod_view_order(like, order);
	for (int i = like->rank - 1; i >= 0; i--) {
		int dim = order[i];

		view.strides[dim] = like->strides[dim] ? elements : 0;
		elements *= like->strides[dim] ? like->dims[dim] : 1;
	}
	view.role = HOD_WRITE;
	view.origin = like->origin;
	view.buffer = hod_add_buffer(program, elements * hod_type_size(type), like->origin);
	return view;
}

int hod_helper_origin(struct hod_program *program, const struct hod_op *op, const char *suffix)
{
	return hod_derive_origin(program, op->origin, suffix, program->origins.count);
}

struct hod_op *hod_new_helper(struct hod_program *program, const struct hod_op *op,
			      const char *suffix, const struct hod_formula *formula,
			      uint32_t dropped)
{
	struct hod_op *map = hod_op_new(program->arena, HOD_OP_MAP,
					hod_helper_origin(program, op, suffix), NULL, 0);
	int order[HOD_MAX_RANK];

	hod_formula_install(program->arena, formula, map);
	hod_for_each_operand(view, map)
		for (int dim = 0; dim < view->rank; dim++)
			view->dims[dim] = dropped >> dim & 1 ? 1 : view->dims[dim];
	hod_view_order(map->operands, order);
	hod_op_permute(map, order);
	hod_op_coalesce(map);
	map->distance = op->distance;
	return map;
}

struct hod_op *hod_new_assignment(struct hod_program *program, const struct hod_op *op,
				  const char *suffix, const struct hod_view *to,
				  const struct hod_view *from)
{
	struct hod_view views[] = { hod_view_in_role(*to, HOD_WRITE),
				    hod_view_in_role(from ? *from : *to, HOD_READ) };
	struct hod_node zero = { .kind = HOD_NODE_CONSTANT, .type = to->type };
	struct hod_node convert = { .kind = HOD_NODE_APPLY, .op = HOD_CONVERT, .type = to->type };
	struct hod_arena *arena = program->arena;
	struct hod_formula formula = { 0 };
	uint32_t repeated = 0;
	int value = from ? hod_formula_input(arena, &formula, views, 1) :
			   hod_formula_node(arena, &formula, zero);

	convert.args[0] = value;
	if (views[1].type != to->type)
		value = hod_formula_node(arena, &formula, convert);
	hod_formula_output(arena, &formula, value, views, 0);
	for (int dim = 0; dim < to->rank; dim++)
		repeated |= (uint32_t)!to->strides[dim] << dim;
	return hod_new_helper(program, op, suffix, &formula, repeated);
}

static bool still_reduces(const struct hod_op *map)
{
	for (int i = 0; i < map->expr.count; i++)
		if (map->expr.nodes[i].kind == HOD_NODE_REDUCE)
			return true;
	for (int i = 0; i < hod_op_outputs(map); i++)
		if (hod_view_distinct(&map->operands[i]) < hod_view_elements(&map->operands[i]))
			return true;
	return false;
}

void hod_map_keep_results(struct hod_arena *arena, struct hod_op *map, uint32_t kept)
{
	int *added = hod_formula_table(arena, map->expr.count);
	const struct hod_node *nodes = map->expr.nodes;
	struct hod_formula formula = { 0 };

	for (int i = 0; i < map->expr.count; i++)
		if (nodes[i].kind == HOD_NODE_OUTPUT && kept >> nodes[i].detail & 1)
			hod_formula_import(arena, &formula, nodes, map->operands, i, added);
	hod_formula_install(arena, &formula, map);
	if (!still_reduces(map))
		map->reduced = 0;
}

bool hod_op_reads(const struct hod_op *op, int buffer)
{
	hod_for_each_operand(view, op)
		if (view->buffer == buffer && view->role & HOD_READ)
			return true;
	return false;
}

int hod_node_uses(const struct hod_expr *expr, int node)
{
	int uses = 0;

	for (int i = node + 1; i < expr->count; i++)
		for (int arg = 0; arg < hod_node_arity(&expr->nodes[i]); arg++)
			uses += expr->nodes[i].args[arg] == node;
	return uses;
}
