// SPDX-License-Identifier: MIT
#include "compiler/passes/tile/mask.h"

#include <math.h>

#include "compiler/passes/tile/helper.h"
#include "compiler/program/align.h"

/* A term that may be this low is taken for a mask. */
#define LOW_ENOUGH (-1e4)
/* A mask is followed back through at most so many maps. */
#define MOST_MAPS 4

/**
 * struct source - What a node is made from.
 * @lowest: Of its constants; minus infinity too if it takes a logarithm.
 * @highest: Likewise.
 * @dims: Those of the map along which it varies.
 * @indices: Integers or preds that are known only at run time.
 * @floats: Likewise.
 * @reduces: A reduction of the map itself.
 */
struct source {
	double lowest;
	double highest;
	uint32_t dims;
	bool indices;
	bool floats;
	bool reduces;
};

static void trace_node(const struct hod_chainer *c, const struct hod_op *map, int root, int depth,
		       struct source *source);

static uint32_t strided_dims(const struct hod_view *view)
{
	uint32_t dims = 0;

	for (int dim = 0; dim < view->rank; dim++)
		dims |= (uint32_t)(view->strides[dim] && view->dims[dim] > 1) << dim;
	return dims;
}

static void trace_load(const struct hod_chainer *c, const struct hod_op *map,
		       const struct hod_view *view, int depth, struct source *source)
{
	const struct hod_op *writer;

	source->dims |= depth ? 0 : strided_dims(view);
	for (int i = 0; i < view->n_terms; i++) {
		if (view->terms[i].operand == HOD_NONE)
			continue;
		source->indices = true;
		source->dims |= depth ? 0 : strided_dims(&map->operands[view->terms[i].operand]);
	}
	if (view->buffer == HOD_NONE)
		return;
	writer = hod_chainer_sole_map(c, view->buffer);
	if (writer && depth < MOST_MAPS)
		trace_node(c, writer, hod_store_of(writer, view->buffer)->args[0], depth + 1,
			   source);
	else
		*(hod_type_is_float(view->type) ? &source->floats : &source->indices) = true;
}

static void trace_node(const struct hod_chainer *c, const struct hod_op *map, int root, int depth,
		       struct source *source)
{
	bool used[HOD_MAX_NODES] = { 0 };

	used[root] = true;
	for (int i = root; i >= 0; i--) {
		const struct hod_node *node = &map->expr.nodes[i];

		if (!used[i])
			continue;
		for (int arg = 0; arg < hod_node_arity(node); arg++)
			used[node->args[arg]] = true;
		source->reduces |= node->kind == HOD_NODE_REDUCE && !depth;
		if (node->kind == HOD_NODE_INPUT)
			trace_load(c, map, &map->operands[node->detail], depth, source);
		if (node->kind == HOD_NODE_APPLY && node->op == HOD_LOG)
			source->lowest = -INFINITY;
		if (node->kind != HOD_NODE_CONSTANT || !hod_type_is_float(node->type))
			continue;
		source->lowest = fmin(source->lowest, hod_float_value(node->type, node->bits));
		source->highest = fmax(source->highest, hod_float_value(node->type, node->bits));
	}
}

/* The node that makes the only use of @node, as its argument @arg; or HOD_NONE. */
static int only_user(const struct hod_expr *expr, int node, int *arg)
{
	int user = HOD_NONE;

	for (int i = node + 1; i < expr->count; i++) {
		for (int at = 0; at < hod_node_arity(&expr->nodes[i]); at++) {
			if (expr->nodes[i].args[at] != node)
				continue;
			if (user != HOD_NONE)
				return HOD_NONE;
			user = i;
			*arg = at;
		}
	}
	return user;
}

/* The only load of operand @link, or HOD_NONE. */
static int only_load(const struct hod_expr *expr, int link)
{
	int load = HOD_NONE;

	for (int i = 0; i < expr->count; i++) {
		if (expr->nodes[i].kind != HOD_NODE_INPUT || expr->nodes[i].detail != link)
			continue;
		if (load != HOD_NONE)
			return HOD_NONE;
		load = i;
	}
	return load;
}

/* What is known of a node if the score is 0, given that it is finite for some other score. */
enum at_zero {
	UNKNOWN,
	FINITE,
	BOUNDED, /* Its exponential is finite too. */
};

/* Of @node, whose argument @arg is the one that depends on the score and is @before. */
static enum at_zero at_zero_after(const struct hod_node *node, int arg, enum at_zero before)
{
	if (!before || !hod_type_is_float(node->type))
		return UNKNOWN;
	switch (node->op) {
	case HOD_CONVERT:
	case HOD_MULTIPLY:
	case HOD_NEGATE:
	case HOD_SELECT:
	case HOD_TANH:
		return before;
	case HOD_DIVIDE:
		return arg ? UNKNOWN : before;
	case HOD_ADD:
	case HOD_SUBTRACT:
		return FINITE;
	case HOD_EXP:
		return before == BOUNDED ? FINITE : UNKNOWN;
	default:
		return UNKNOWN;
	}
}

static int add_pred(struct hod_arena *arena, struct hod_formula *formula, enum hod_scalar_op op,
		    int a, int b)
{
	return hod_formula_node(arena, formula,
				(struct hod_node){ HOD_NODE_APPLY,
						   op,
						   HOD_PRED,
						   { a, b },
						   .detail = op == HOD_COMPARE ? HOD_NE : 0 });
}

static int differs_from(struct hod_arena *arena, struct hod_formula *formula, int node,
			double value)
{
	enum hod_type type = formula->nodes.items[node].type;
	struct hod_node constant = { HOD_NODE_CONSTANT, .type = type,
				     .bits = hod_float_bits(type, value) };

	return add_pred(arena, formula, HOD_COMPARE, node,
			hod_formula_node(arena, formula, constant));
}

static void note_source(const struct source *source, bool is_given, struct hod_mask *mask)
{
	mask->is_dynamic |= source->indices || is_given;
	mask->dims |= source->dims;
}

/* Adds node @at of @map to the formula of @mask. */
static int import_node(struct hod_chainer *c, const struct hod_op *map, int at,
		       struct hod_mask *mask)
{
	return hod_formula_import(c->trial, &mask->matters.formula, map->expr.nodes, map->operands,
				  at, hod_formula_table(c->trial, map->expr.count));
}

/* The score matters only where node @shows of that formula is true. */
static void narrow_mask(struct hod_chainer *c, int shows, struct hod_mask *mask)
{
	struct hod_condition *matters = &mask->matters;

	if (matters->node != HOD_NONE)
		shows = add_pred(c->trial, &matters->formula, HOD_AND, matters->node, shows);
	matters->node = shows;
}

/* Likewise, where node @at of @map is not @hides. */
static void hide_where(struct hod_chainer *c, const struct hod_op *map, int at, double hides,
		       struct hod_mask *mask)
{
	int node = import_node(c, map, at, mask);

	narrow_mask(c, differs_from(c->trial, &mask->matters.formula, node, hides), mask);
}

/* A select hides its argument @arg, whatever that is. */
static void note_select(struct hod_chainer *c, const struct hod_op *map,
			const struct hod_node *select, int arg, bool on_cache,
			struct hod_mask *mask)
{
	struct source source = { 0 };
	int shows;

	trace_node(c, map, select->args[0], 0, &source);
	if (source.reduces)
		return;
	note_source(&source, on_cache && source.floats, mask);
	shows = import_node(c, map, select->args[0], mask);
	if (arg == 2)
		shows = add_pred(c->trial, &mask->matters.formula, HOD_NOT, shows, 0);
	narrow_mask(c, shows, mask);
}

/*
 * Adding minus infinity hides a finite score. Adding a finite number does not, as a score may be
 * large enough to outweigh it. What is subtracted is taken to be finite.
 */
static void note_term(struct hod_chainer *c, const struct hod_op *map, const struct hod_node *sum,
		      int arg, bool on_cache, struct hod_mask *mask)
{
	struct source source = { 0 };
	bool is_given;

	trace_node(c, map, sum->args[!arg], 0, &source);
	is_given = on_cache && source.floats && sum->op == HOD_ADD;
	if (sum->op == HOD_SUBTRACT)
		source.lowest = fmax(-source.highest, LOW_ENOUGH);
	if (source.reduces || !(is_given || source.lowest <= LOW_ENOUGH))
		return;
	note_source(&source, is_given, mask);
	if (is_given || source.lowest == -INFINITY)
		hide_where(c, map, sum->args[!arg], -INFINITY, mask);
}

/* Whether the factor @at is taken for a mask: it is made of run-time integers or preds alone. */
static bool note_factor(struct hod_chainer *c, const struct hod_op *map, int at,
			struct hod_mask *mask)
{
	struct source source = { 0 };

	trace_node(c, map, at, 0, &source);
	if (source.reduces || source.floats || !source.indices)
		return false;
	note_source(&source, false, mask);
	return true;
}

/* In exp(s - max(s)) * mask every score counts, for the maximum, but the weights are still zero. */
static void note_masked_weights(struct hod_chainer *c, const struct hod_op *map,
				struct hod_mask *mask)
{
	const struct hod_node *nodes = map->expr.nodes;

	for (const struct hod_node *node = nodes; node < nodes + map->expr.count; node++) {
		if (node->kind != HOD_NODE_APPLY || node->op != HOD_MULTIPLY)
			continue;
		for (int arg = 0; arg < 2; arg++)
			if (nodes[node->args[arg]].kind == HOD_NODE_APPLY &&
			    nodes[node->args[arg]].op == HOD_EXP)
				note_factor(c, map, node->args[!arg], mask);
	}
}

struct hod_mask hod_mask_of(struct hod_chainer *c, const struct hod_op *map, int link,
			    bool on_cache)
{
	struct hod_mask mask = { .matters.node = HOD_NONE };
	int at = only_load(&map->expr, link), arg = 0;
	enum at_zero known = BOUNDED;

	/* As each node on the way has one use, no other argument can depend on the operand. */
	while (at != HOD_NONE) {
		const struct hod_node *node;

		at = only_user(&map->expr, at, &arg);
		node = at == HOD_NONE ? NULL : &map->expr.nodes[at];
		if (!node || node->kind != HOD_NODE_APPLY)
			break;
		known = at_zero_after(node, arg, known);
		if (node->op == HOD_SELECT && arg)
			note_select(c, map, node, arg, on_cache, &mask);
		else if (known && (node->op == HOD_ADD || (node->op == HOD_SUBTRACT && !arg)))
			note_term(c, map, node, arg, on_cache, &mask);
		else if (known && node->op == HOD_MULTIPLY &&
			 note_factor(c, map, node->args[!arg], &mask))
			hide_where(c, map, node->args[!arg], 0, &mask);
	}
	note_masked_weights(c, map, &mask);
	return mask;
}

struct hod_condition hod_where_nonzero(struct hod_arena *arena, const struct hod_view *view)
{
	struct hod_condition condition = { 0 };

	condition.node = differs_from(arena, &condition.formula,
				      hod_formula_input(arena, &condition.formula, view, 0), 0);
	return condition;
}

/* Makes @dim of @map its first, and folds all others, in the order of its largest operand. */
static void fold_all_but(struct hod_op *map, int dim)
{
	const struct hod_view *largest = map->operands;
	int order[HOD_MAX_RANK], at = 0;
	uint32_t varying = 0;

	hod_for_each_operand(view, map) {
		varying |= strided_dims(view);
		if (hod_view_distinct(view) > hod_view_distinct(largest))
			largest = view;
	}
	hod_for_each_operand(view, map)
		for (int other = 0; other < view->rank; other++)
			view->dims[other] = varying >> other & 1 ? view->dims[other] : 1;
	hod_view_order(largest, order);
	while (order[at] != dim)
		at++;
	memmove(order + 1, order, at * sizeof(*order));
	order[0] = dim;
	hod_op_permute(map, order);
	map->reduced = (1U << largest->rank) - 2;
	hod_op_coalesce(map);
}

struct hod_op *hod_new_block_flags(struct hod_program *program, const struct hod_op *op,
				   struct hod_condition condition, int dim, int64_t block,
				   struct hod_view *flags)
{
	struct hod_node any = { HOD_NODE_REDUCE, HOD_OR, HOD_PRED, .args = { condition.node } };
	struct hod_formula *formula = &condition.formula;
	const struct hod_view *space = formula->views.items;
	struct hod_view out = hod_view_dense(HOD_PRED, space->rank, space->dims, NULL);
	int64_t blocks = space->dims[dim] / block;
	struct hod_arena *arena = program->arena;
	struct hod_op *map = hod_op_new(arena, HOD_OP_MAP, hod_helper_origin(program, op, "blocks"),
					NULL, 0);

	*flags = hod_view_dense(HOD_PRED, 1, &blocks, NULL);
	flags->origin = map->origin;
	flags->buffer = hod_add_buffer(program, blocks, map->origin);
	memset(out.strides, 0, sizeof(out.strides));
	out.buffer = flags->buffer;
	out.origin = flags->origin;
	out.role = HOD_WRITE;
	any.args[1] = hod_formula_node(arena, formula,
				       (struct hod_node){ HOD_NODE_CONSTANT, .type = HOD_PRED });
	hod_formula_output(arena, formula, hod_formula_node(arena, formula, any), &out, 0);
	hod_formula_install(arena, formula, map);
	hod_for_each_operand(view, map) {
		hod_view_slice_dim(view, dim, 0, blocks * block, 1);
		hod_view_split_dim(view, dim, block);
	}
	map->operands->strides[dim] = 1;
	fold_all_but(map, dim);
	return map;
}
