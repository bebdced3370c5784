// SPDX-License-Identifier: MIT
#include "compiler/passes/tile/indices.h"

#include "compiler/program/align.h"

/* A table is worked out anew for each question, so it may be made of only a few others. */
#define MOST_MAPS 3
#define MOST_OPERANDS 6

/* The map that makes the table of @view, element i at its point i; or NULL. */
static const struct hod_op *table_maker(const struct hod_chainer *c, const struct hod_view *view)
{
	const struct hod_view *table;
	const struct hod_op *map;

	/* The buffers of a stair that is only being tried are not counted. */
	if (view->buffer >= c->buffers.count || hod_type_is_float(view->type))
		return NULL;
	map = hod_chainer_sole_map(c, view->buffer);
	if (!map || map->reduced || map->operands->rank > 1 || map->n_operands > MOST_OPERANDS)
		return NULL;
	table = &map->operands[hod_store_of(map, view->buffer)->detail];
	return table->type == view->type && hod_view_is_whole(c->program, table) ? map : NULL;
}

static bool is_from_indices(const struct hod_chainer *c, const struct hod_view *view, int depth)
{
	const struct hod_op *map;

	if (hod_view_is_indexed(view) || hod_view_writes(view))
		return false;
	if (view->buffer == HOD_NONE)
		return true;
	map = depth < MOST_MAPS ? table_maker(c, view) : NULL;
	for (int i = map ? hod_op_outputs(map) : 0; map && i < map->n_operands; i++)
		if (!is_from_indices(c, &map->operands[i], depth + 1))
			return false;
	return map;
}

bool hod_is_from_indices(const struct hod_chainer *c, const struct hod_view *view)
{
	return is_from_indices(c, view, 0);
}

bool hod_indices_vary(const struct hod_chainer *c, const struct hod_op *map, int dim)
{
	hod_for_each_operand(view, map)
		if (view->strides[dim] && view->dims[dim] > 1 && hod_is_from_indices(c, view))
			return true;
	return false;
}

static void keep_span(struct hod_view *view, struct hod_span span)
{
	if (span.dim != HOD_NONE)
		hod_view_slice_dim(view, span.dim, span.first, span.last - span.first + 1, 1);
}

struct hod_interval hod_interval_of_indices(const struct hod_chainer *c, struct hod_view view,
					    struct hod_span rows, struct hod_span columns)
{
	struct hod_interval values[HOD_MAX_NODES];
	const struct hod_op *map;
	struct hod_reach reach;

	keep_span(&view, rows);
	keep_span(&view, columns);
	reach = hod_view_reach(&view, 0);
	if (view.buffer == HOD_NONE)
		return hod_interval_round((struct hod_interval){ (double)reach.low,
								 (double)reach.high, false },
					  view.type);
	map = table_maker(c, &view);
	rows = (struct hod_span){ map->operands->rank ? 0 : HOD_NONE, reach.low, reach.high };
	return hod_interval_in_map(c, map, hod_store_of(map, view.buffer)->args[0], rows,
				   HOD_WHOLE_SPAN, values);
}

struct hod_interval hod_interval_in_map(const struct hod_chainer *c, const struct hod_op *map,
					int root, struct hod_span rows, struct hod_span columns,
					struct hod_interval *values)
{
	for (int i = 0; i <= root; i++) {
		const struct hod_node *node = &map->expr.nodes[i];
		struct hod_interval args[3] = { 0 };

		if (node->kind == HOD_NODE_INPUT &&
		    hod_is_from_indices(c, &map->operands[node->detail]))
			values[i] = hod_interval_of_indices(c, map->operands[node->detail], rows,
							    columns);
		if (node->kind != HOD_NODE_APPLY && node->kind != HOD_NODE_CONSTANT)
			continue;
		for (int arg = 0; arg < hod_node_arity(node); arg++)
			args[arg] = values[node->args[arg]];
		values[i] = hod_interval_of_node(node, args);
	}
	return values[root];
}
