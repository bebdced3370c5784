// SPDX-License-Identifier: MIT
/*
 * Proves that some columns of a tile add nothing to its results, by running it on intervals.
 *
 * Each value has an interval for all columns, one for those in question, and one for each of a few
 * single columns, the witnesses. A mask from indices is decided in the latter two. A witness that
 * it lets through bounds the row's maximum from below, and then exp(masked - maximum) is zero.
 */
#include "compiler/passes/tile/trim.h"
#include "compiler/passes/tile/witness.h"

#define WITNESSES 9

enum {
	ALL,
	IDLE,
	FIRST_WITNESS,
	REGIONS = FIRST_WITNESS + WITNESSES
};

/**
 * struct value - What is known of a node or a buffer.
 * @in: By region.
 * @same: The earliest node that it is known to equal.
 * @maximum_of: The node whose row's maximum it is, or HOD_NONE.
 * @peak: It is at most this, and exactly this somewhere in each row; or NaN.
 */
struct value {
	struct hod_interval in[REGIONS];
	int same;
	int maximum_of;
	double peak;
};

struct store {
	const struct hod_view *view;
	struct value value;
};

struct prover {
	const struct hod_columns *columns;
	struct hod_arena *arena;
	int64_t first[REGIONS];
	int64_t last[REGIONS];
	HOD_VEC(struct store) stores;
	bool refuted;
};

static struct value everywhere(struct hod_interval x)
{
	struct value value = { .same = HOD_NONE, .maximum_of = HOD_NONE, .peak = NAN };

	for (int region = 0; region < REGIONS; region++)
		value.in[region] = x;
	return value;
}

/* @view with each of its elements once, in the order of their addresses. */
static struct hod_view flattened(struct hod_view view)
{
	int order[HOD_MAX_RANK];

	for (int dim = 0; dim < view.rank; dim++)
		view.dims[dim] = view.strides[dim] ? view.dims[dim] : 1;
	hod_view_order(&view, order);
	hod_view_permute(&view, order);
	hod_views_coalesce(&view, 1, NULL);
	return view;
}

static bool is_written(const struct hod_columns *columns, int buffer)
{
	hod_vec_for_each(op, &columns->tile)
		for (int i = 0; i < hod_op_outputs(*op); i++)
			if ((*op)->operands[i].buffer == buffer)
				return true;
	return false;
}

static struct value load_indices(const struct prover *p, const struct hod_view *view, int columns)
{
	struct value value = everywhere(hod_interval_any(view->type));

	for (int region = 0; region < REGIONS; region++)
		value.in[region] = hod_interval_of_indices(
			p->columns->c, *view, HOD_WHOLE_SPAN,
			(struct hod_span){ columns, p->first[region], p->last[region] });
	return value;
}

/* A buffer of the tile's own holds only what the tile stored. Another may hold anything else. */
static struct value load_stored(const struct prover *p, const struct hod_view *view)
{
	struct value any = everywhere(hod_interval_any(view->type)), value = any;
	bool own = view->buffer >= p->columns->c->first_own, found = false;
	struct hod_view read = flattened(*view);

	hod_vec_for_each(store, &p->stores) {
		struct hod_view written;

		if (store->view->buffer != view->buffer)
			continue;
		written = flattened(*store->view);
		if (written.type != view->type)
			return any;
		if (!own) {
			bool same = !hod_view_is_indexed(view) && hod_view_equal(&read, &written);

			value = same ? everywhere(store->value.in[ALL]) : any;
			continue;
		}
		for (int region = 0; region < REGIONS; region++)
			value.in[region] = found ? hod_interval_union(value.in[region],
								      store->value.in[region]) :
						   store->value.in[region];
		found = true;
	}
	return value;
}

static struct value load(const struct prover *p, const struct hod_view *view, int columns)
{
	double bound = p->columns->bound;
	struct value value;

	if (hod_is_from_indices(p->columns->c, view))
		return load_indices(p, view, columns);
	if (!is_written(p->columns, view->buffer))
		return everywhere(hod_type_is_float(view->type) && !hod_view_is_indexed(view) ?
					  (struct hod_interval){ -bound, bound, false } :
					  hod_interval_any(view->type));
	value = load_stored(p, view);
	return columns != HOD_NONE && view->strides[columns] ? value : everywhere(value.in[ALL]);
}

/* A lower bound of each row's maximum of node @root, from the columns that are not idle. */
static double witnessed(const struct prover *p, const struct hod_op *map, int root,
			const struct value *values, int columns)
{
	struct hod_interval overall[HOD_MAX_NODES];
	const struct value *x = &values[root];
	double low = x->in[ALL].low, hidden = x->in[IDLE].high;

	for (int region = FIRST_WITNESS; region < REGIONS; region++)
		if (p->first[region] < p->first[IDLE] || p->first[region] > p->last[IDLE])
			low = fmax(low, x->in[region].low);
	if (low > hidden || hidden >= x->in[ALL].high)
		return low;
	for (int i = 0; i <= root; i++)
		overall[i] = values[i].in[ALL];
	return fmax(low, hod_witness_rows(p->columns->c, map, root, columns, hidden, overall));
}

/* @low bounds the maximum of @x from below. */
static struct value fold_maximum(struct prover *p, const struct value *x, double low,
				 struct hod_interval first, bool over_columns)
{
	struct value value = everywhere((struct hod_interval){ fmax(low, first.low),
							       fmax(x->in[ALL].high, first.high),
							       x->in[ALL].nan || first.nan });

	if (!value.in[ALL].nan && first.high <= low)
		value.maximum_of = x->same;
	p->refuted |= over_columns && (value.in[ALL].nan || x->in[IDLE].high > low);
	return value;
}

static struct value fold(struct prover *p, const struct hod_op *map, const struct hod_node *node,
			 const struct value *values, int columns)
{
	const struct value *x = &values[node->args[0]];
	struct hod_interval first = values[node->args[1]].in[ALL], sum;
	bool over_columns = columns != HOD_NONE && map->reduced >> columns & 1;
	int64_t count = 1;

	if (node->op == HOD_MAXIMUM)
		return fold_maximum(p, x,
				    over_columns ?
					    witnessed(p, map, node->args[0], values, columns) :
					    x->in[ALL].low,
				    first, over_columns);
	p->refuted |= over_columns && (node->op != HOD_ADD || !hod_interval_is(x->in[IDLE], 0));
	if (node->op != HOD_ADD)
		return everywhere(hod_interval_any(node->type));
	for (int dim = 0; dim < map->operands->rank; dim++)
		count *= map->reduced >> dim & 1 ? map->operands->dims[dim] : 1;
	sum = hod_interval_sum(hod_interval_union(x->in[ALL], first), count + 1, node->type);
	if (!sum.nan && sum.low == 0 && x->peak > 0)
		sum.low = x->peak / 2;
	return everywhere(sum);
}

/* The argument that @node is sure to pass on unchanged, or HOD_NONE. */
static int passed_argument(const struct hod_node *node, const struct value *values)
{
	struct hod_interval a = values[node->args[0]].in[ALL], b;

	if (node->op == HOD_SELECT && a.low == a.high)
		return node->args[a.low > 0 ? 1 : 2];
	if (node->op != HOD_MAXIMUM)
		return HOD_NONE;
	b = values[node->args[1]].in[ALL];
	if (a.nan || b.nan)
		return HOD_NONE;
	return a.high <= b.low ? node->args[1] : b.high <= a.low ? node->args[0] : HOD_NONE;
}

/* Whether the arguments of @node are in @region what they are in the one before. */
static bool repeats_region(const struct hod_node *node, const struct value *values, int region)
{
	for (int i = 0; region && i < hod_node_arity(node); i++) {
		const struct hod_interval *x = &values[node->args[i]].in[region];

		if (x[0].low != x[-1].low || x[0].high != x[-1].high || x[0].nan != x[-1].nan)
			return false;
	}
	return region;
}

static struct value apply(const struct hod_node *node, const struct value *values)
{
	struct value value = { .same = HOD_NONE, .maximum_of = HOD_NONE, .peak = NAN };
	const struct value *a = &values[node->args[0]];
	int passed = node->kind == HOD_NODE_APPLY ? passed_argument(node, values) : HOD_NONE;
	bool centred = false;

	if (passed != HOD_NONE)
		return values[passed];
	/* Intervals alone cannot see that x - max(x) is at most 0, and that exp() reaches 1. */
	if (node->kind == HOD_NODE_APPLY && node->op == HOD_SUBTRACT)
		centred = values[node->args[1]].maximum_of == a->same &&
			  hod_interval_is_finite(values[node->args[1]].in[ALL]);
	if (centred || (node->kind == HOD_NODE_APPLY && node->op == HOD_EXP && a->peak == 0))
		value.peak = !centred;
	for (int region = 0; region < REGIONS; region++) {
		struct hod_interval args[3] = { 0 };

		if (repeats_region(node, values, region)) {
			value.in[region] = value.in[region - 1];
			continue;
		}
		for (int i = 0; i < hod_node_arity(node); i++)
			args[i] = values[node->args[i]].in[region];
		value.in[region] = hod_interval_of_node(node, args);
		if (centred)
			value.in[region].high = fmin(value.in[region].high, 0);
	}
	return value;
}

static void note_store(struct prover *p, const struct hod_view *view, struct value value)
{
	hod_vec_push(p->arena, &p->stores, { view, value });
}

static void run_map(struct prover *p, const struct hod_op *map, int columns)
{
	struct value *values = hod_new(p->arena, struct value, map->expr.count);
	const struct hod_node *nodes = map->expr.nodes;

	for (int i = 0; i < map->expr.count; i++) {
		if (nodes[i].kind == HOD_NODE_INPUT)
			values[i] = load(p, &map->operands[nodes[i].detail], columns);
		else if (nodes[i].kind == HOD_NODE_REDUCE)
			values[i] = fold(p, map, &nodes[i], values, columns);
		else if (nodes[i].kind != HOD_NODE_OUTPUT)
			values[i] = apply(&nodes[i], values);
		if (values[i].same == HOD_NONE)
			values[i].same = i;
	}
	/* Every load of a point precedes its stores. */
	for (int i = 0; i < map->expr.count; i++)
		if (nodes[i].kind == HOD_NODE_OUTPUT)
			note_store(p, &map->operands[nodes[i].detail], values[nodes[i].args[0]]);
}

static void run_dot(struct prover *p, const struct hod_op *dot, int columns)
{
	const struct hod_view *out = dot->operands;
	struct value left = load(p, &out[1], columns), right = load(p, &out[2], columns);
	struct hod_interval terms = hod_interval_product(left.in[ALL], right.in[ALL]);
	bool adds = dot->n_operands > 3;

	/* Only a result that is the tile's own may simply lose its idle columns. */
	if (columns != HOD_NONE &&
	    (!out->strides[columns] || out->buffer < p->columns->c->first_own))
		p->refuted |= !hod_interval_is(hod_interval_product(left.in[IDLE], right.in[IDLE]),
					       0);
	note_store(p, out,
		   everywhere(adds ? hod_interval_any(out->type) :
				     hod_interval_sum(terms, out->dims[out->rank - 1], out->type)));
}

bool hod_columns_are_idle(const struct hod_columns *columns, int64_t first, int64_t end)
{
	struct prover p = { .columns = columns,
			    .arena = hod_arena_child(columns->c->arena),
			    .first = { [IDLE] = first },
			    .last = { [ALL] = columns->count - 1, [IDLE] = end - 1 } };

	for (int i = 0; i < WITNESSES; i++) {
		p.first[FIRST_WITNESS + i] = hod_min(columns->count * i / (WITNESSES - 1),
						     columns->count - 1);
		p.last[FIRST_WITNESS + i] = p.first[FIRST_WITNESS + i];
	}
	for (int i = 0; i < columns->tile.count && !p.refuted; i++) {
		const struct hod_op *op = columns->tile.items[i];

		if (op->kind == HOD_OP_MAP)
			run_map(&p, op, columns->dims[i]);
		else if (op->kind == HOD_OP_DOT)
			run_dot(&p, op, columns->dims[i]);
		else
			for (int out = 0; out < hod_op_outputs(op); out++)
				note_store(&p, &op->operands[out],
					   everywhere(hod_interval_any(op->operands[out].type)));
	}
	hod_arena_destroy(p.arena);
	return !p.refuted;
}
