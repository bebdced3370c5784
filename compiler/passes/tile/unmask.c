// SPDX-License-Identifier: MIT
/*
 * In a stair, a causal mask hides something only near the diagonal, yet testing each score takes a
 * seventh of the time. So a small map sets the hidden scores there to minus infinity, and the
 * softmax runs without a mask.
 */
#include "compiler/passes/tile/helper.h"
#include "compiler/passes/tile/indices.h"
#include "compiler/passes/tile/trim.h"

/**
 * struct softmax - A map that takes exp(x - max(x)) of x = select(mask, scale * score, low).
 * @c: The pass.
 * @map: The kernel; its last dimension is the columns.
 * @select: That node.
 * @shown: Which of its arguments is the scaled score.
 * @load: The node that reads the score.
 */
struct softmax {
	const struct hod_chainer *c;
	struct hod_op *map;
	int select;
	int shown;
	int load;
};

/* The first node that applies or folds with @op, and whose first argument is @arg; or HOD_NONE. */
static int find_user(const struct hod_expr *expr, enum hod_node_kind kind, enum hod_scalar_op op,
		     int arg)
{
	for (int i = arg + 1; arg != HOD_NONE && i < expr->count; i++)
		if (expr->nodes[i].kind == kind && expr->nodes[i].op == op &&
		    expr->nodes[i].args[0] == arg)
			return i;
	return HOD_NONE;
}

static bool only_feeds_softmax(const struct hod_expr *expr, int x)
{
	int maximum = find_user(expr, HOD_NODE_REDUCE, HOD_MAXIMUM, x);
	int centred = find_user(expr, HOD_NODE_APPLY, HOD_SUBTRACT, x);

	return find_user(expr, HOD_NODE_APPLY, HOD_EXP, centred) != HOD_NONE &&
	       expr->nodes[centred].args[1] == maximum && hod_node_uses(expr, x) == 2 &&
	       hod_node_uses(expr, centred) == 1;
}

static double constant_of(const struct hod_node *node)
{
	return node->kind == HOD_NODE_CONSTANT ? hod_float_value(node->type, node->bits) : NAN;
}

/* The load that @at is a positive multiple of, and that nothing else uses; or HOD_NONE. */
static int find_load(const struct hod_expr *expr, int at)
{
	const struct hod_node *node = &expr->nodes[at];
	double factor;

	if (!hod_type_is_float(node->type) || hod_node_uses(expr, at) != 1)
		return HOD_NONE;
	if (node->kind != HOD_NODE_APPLY)
		return node->kind == HOD_NODE_INPUT ? at : HOD_NONE;
	if (node->op == HOD_CONVERT)
		return find_load(expr, node->args[0]);
	if (node->op != HOD_MULTIPLY && node->op != HOD_DIVIDE)
		return HOD_NONE;
	factor = constant_of(&expr->nodes[node->args[1]]);
	return factor > 0x1p-64 && factor < 0x1p64 ? find_load(expr, node->args[0]) : HOD_NONE;
}

static bool find_softmax(struct softmax *s)
{
	const struct hod_expr *expr = &s->map->expr;

	for (s->select = 0; s->select < expr->count; s->select++) {
		const struct hod_node *node = &expr->nodes[s->select];

		if (node->kind != HOD_NODE_APPLY || node->op != HOD_SELECT ||
		    !only_feeds_softmax(expr, s->select))
			continue;
		s->shown = expr->nodes[node->args[2]].kind == HOD_NODE_CONSTANT ? 1 : 2;
		s->load = find_load(expr, node->args[s->shown]);
		return s->load != HOD_NONE && s->map->reduced == 1U << (s->map->operands->rank - 1);
	}
	return false;
}

/* Node @root for the columns from @first to @last, if the scores lie in @scores. */
static struct hod_interval evaluate(const struct softmax *s, int root, struct hod_interval scores,
				    int64_t first, int64_t last)
{
	struct hod_interval values[HOD_MAX_NODES];

	for (int i = 0; i <= root; i++)
		values[i] = i == s->load ? scores : hod_interval_any(s->map->expr.nodes[i].type);
	return hod_interval_in_map(s->c, s->map, root, HOD_WHOLE_SPAN,
				   (struct hod_span){ s->map->operands->rank - 1, first, last },
				   values);
}

static bool is_from_indices(const struct hod_chainer *c, const struct hod_op *map, int root)
{
	bool pure[HOD_MAX_NODES];

	for (int i = 0; i <= root; i++) {
		const struct hod_node *node = &map->expr.nodes[i];

		pure[i] = node->kind == HOD_NODE_INPUT ?
				  hod_is_from_indices(c, &map->operands[node->detail]) :
				  node->kind != HOD_NODE_REDUCE;
		for (int arg = 0; arg < hod_node_arity(node); arg++)
			pure[i] &= pure[node->args[arg]];
	}
	return pure[root];
}

static int accesses_in(const struct hod_sequence *tile, int buffer, enum hod_role role)
{
	int count = 0;

	hod_vec_for_each(op, tile)
		hod_for_each_operand(view, *op)
			count += view->buffer == buffer && view->role & role;
	return count;
}

/* What the product that makes @scores may give, if no input of @tile is beyond @bound. */
static struct hod_interval range_of(const struct hod_sequence *tile, const struct hod_view *scores,
				    double bound)
{
	struct hod_interval input = { -bound, bound, false };

	hod_vec_for_each(op, tile) {
		const struct hod_view *views = (*op)->operands;

		if ((*op)->kind == HOD_OP_DOT && (*op)->n_operands == 3 &&
		    views->buffer == scores->buffer && views->type == scores->type &&
		    hod_type_is_float(views[1].type) &&
		    !accesses_in(tile, views[1].buffer, HOD_WRITE) &&
		    !accesses_in(tile, views[2].buffer, HOD_WRITE))
			return hod_interval_sum(hod_interval_product(input, input),
						views->dims[views->rank - 1], views->type);
	}
	return hod_interval_any(scores->type);
}

/* Whether, in a row that shows any of @scores, the mask's own value acts as minus infinity does. */
static bool is_low_enough(const struct softmax *s, struct hod_interval scores)
{
	const struct hod_node *nodes = s->map->expr.nodes, *select = &nodes[s->select];
	struct hod_node subtract = { HOD_NODE_APPLY, HOD_SUBTRACT, .type = select->type };
	struct hod_node exponential = { HOD_NODE_APPLY, HOD_EXP, .type = select->type };
	double low = constant_of(&nodes[select->args[3 - s->shown]]);
	struct hod_interval args[] = { { low, low, isnan(low) },
				       evaluate(s, select->args[s->shown], scores, 0, 0) };

	args[0] = hod_interval_of_node(&subtract, args);
	return low == -INFINITY || hod_interval_is(hod_interval_of_node(&exponential, args), 0);
}

/* The first run of blocks of columns that the mask shows to every row. */
static struct hod_tile_range shown_columns(const struct softmax *s)
{
	const struct hod_view *space = s->map->operands;
	int64_t columns = space->dims[space->rank - 1], block = hod_column_block(columns);
	struct hod_tile_range range = { 0 };

	for (int64_t first = 0; first < columns; first += block) {
		int64_t end = hod_min(first + block, columns);
		struct hod_interval mask = evaluate(s, s->map->expr.nodes[s->select].args[0],
						    hod_interval_any(HOD_F32), first, end - 1);

		if (hod_interval_is(mask, s->shown == 1))
			range.count = end - range.start;
		else if (range.count)
			break;
		else
			range.start = end;
	}
	return range;
}

/* Appends what masks, in place, the scores of the columns from @first up to @end. */
static void mask_edge(struct hod_program *program, const struct softmax *s, int64_t first,
		      int64_t end, struct hod_sequence *result)
{
	const struct hod_node *nodes = s->map->expr.nodes, *load = &nodes[s->load];
	struct hod_node low = { HOD_NODE_CONSTANT, .type = load->type,
				.bits = hod_float_bits(load->type, -INFINITY) };
	struct hod_node select = { HOD_NODE_APPLY, HOD_SELECT, .type = load->type };
	struct hod_arena *arena = program->arena;
	struct hod_view *views = hod_dup(arena, s->map->operands, s->map->n_operands);
	struct hod_formula formula = { 0 };

	if (first == end)
		return;
	for (int i = 0; i < s->map->n_operands; i++)
		hod_view_slice_dim(&views[i], views->rank - 1, first, end - first, 1);
	select.args[0] = hod_formula_import(arena, &formula, nodes, views, nodes[s->select].args[0],
					    hod_formula_table(arena, s->map->expr.count));
	select.args[s->shown] = hod_formula_input(arena, &formula, views, load->detail);
	select.args[3 - s->shown] = hod_formula_node(arena, &formula, low);
	views[load->detail].role = HOD_WRITE;
	hod_formula_output(arena, &formula, hod_formula_node(arena, &formula, select), views,
			   load->detail);
	hod_vec_push(arena, result, hod_new_helper(program, s->map, "mask", &formula, 0));
}

static void drop_select(struct hod_arena *arena, const struct softmax *s)
{
	int *added = hod_formula_table(arena, s->map->expr.count);
	const struct hod_node *nodes = s->map->expr.nodes;
	struct hod_formula formula = { 0 };

	added[s->select] = hod_formula_import(arena, &formula, nodes, s->map->operands,
					      nodes[s->select].args[s->shown], added);
	for (int i = 0; i < s->map->expr.count; i++)
		if (nodes[i].kind == HOD_NODE_OUTPUT)
			hod_formula_import(arena, &formula, nodes, s->map->operands, i, added);
	hod_formula_install(arena, &formula, s->map);
}

/* Whether @scores are written once in @tile, and read by one load, each of them once. */
static bool are_private(const struct hod_chainer *c, const struct hod_sequence *tile,
			const struct hod_view *scores)
{
	return scores->buffer >= c->first_own && hod_view_is_whole(c->program, scores) &&
	       hod_view_distinct(scores) == hod_view_elements(scores) &&
	       accesses_in(tile, scores->buffer, HOD_READ) == 1 &&
	       accesses_in(tile, scores->buffer, HOD_WRITE) == 1;
}

void hod_unmask_tile(struct hod_chainer *c, struct hod_sequence *tile, int mask, double bound)
{
	struct softmax s = { c, .map = tile->items[mask] };
	struct hod_sequence result = { 0 };
	const struct hod_view *scores;
	struct hod_tile_range shown;
	int64_t columns;

	if (!s.map->reduced || !find_softmax(&s))
		return;
	scores = &s.map->operands[s.map->expr.nodes[s.load].detail];
	columns = scores->dims[scores->rank - 1];
	if (!are_private(c, tile, scores) ||
	    !is_from_indices(c, s.map, s.map->expr.nodes[s.select].args[0]) ||
	    !is_low_enough(&s, range_of(tile, scores, bound)))
		return;
	shown = shown_columns(&s);
	if (2 * shown.count < columns)
		return;
	hod_vec_for_each(op, tile) {
		if (*op == s.map) {
			mask_edge(c->program, &s, 0, shown.start, &result);
			mask_edge(c->program, &s, shown.start + shown.count, columns, &result);
		}
		hod_vec_push(c->program->arena, &result, *op);
	}
	drop_select(c->program->arena, &s);
	*tile = result;
}
