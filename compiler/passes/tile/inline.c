// SPDX-License-Identifier: MIT
/*
 * Two kinds of reader cannot run in step with the map that made their operand: one that repeats it,
 * as each head repeats a mask, and one that picks a little of it, as a gather picks rows of a cast
 * table. If they are maps, they take the producer's expression instead.
 */
#include "compiler/passes/tile/indices.h"
#include "compiler/program/align.h"

#define MAX_PRODUCER_NODES 24
#define MAX_OPERANDS 20
#define MAX_NODES 192
/* What is read instead must be this many times smaller than the value. */
#define SMALLER 8

struct inliner {
	struct hod_chainer *c;
	struct hod_op **producers; /* By buffer. */
};

/* Whether @buffer has one value from its only write, or from the start, to the end of its scope. */
static bool is_stable(const struct hod_chainer *c, int buffer)
{
	return c->buffers.items[buffer].writes + c->buffers.items[buffer].given <= 1;
}

/* A mask from indices alone need not be large: its readers may be able to skip what it hides. */
static bool is_large_enough(const struct hod_chainer *c, const struct hod_op *map)
{
	int64_t rows = 2 * c->terms->stair_rows;

	if (hod_buffer_of(c->program, map->operands)->size > c->large)
		return true;
	for (int i = 1; i < map->n_operands; i++)
		if (!hod_is_from_indices(c, &map->operands[i]))
			return false;
	return rows && hod_view_elements(map->operands) >= rows * rows;
}

static bool is_producer(const struct hod_chainer *c, const struct hod_op *map)
{
	if (map->reduced || map->handover || hod_op_outputs(map) != 1 ||
	    map->expr.count > MAX_PRODUCER_NODES || !hod_view_is_whole(c->program, map->operands) ||
	    !is_large_enough(c, map))
		return false;
	hod_for_each_operand(view, map)
		if (view->n_terms || (view->buffer != HOD_NONE && !is_stable(c, view->buffer)))
			return false;
	return true;
}

static bool is_worth_inlining(const struct hod_op *producer, const struct hod_view *read)
{
	int64_t elements = hod_view_elements(producer->operands);

	if (hod_view_elements(read) * SMALLER <= elements)
		return true;
	for (const struct hod_view *view = producer->operands + 1;
	     view < producer->operands + producer->n_operands; view++)
		if (view->buffer != HOD_NONE && hod_view_distinct(view) * SMALLER > elements)
			return false;
	return true;
}

/* The dimension of @written that a move by @stride is along, or HOD_NONE. */
static int dim_along(const struct hod_view *written, int64_t stride)
{
	for (int dim = 0; dim < written->rank; dim++)
		if (written->strides[dim] <= stride &&
		    stride < written->strides[dim] * written->dims[dim])
			return stride % written->strides[dim] ? HOD_NONE : dim;
	return HOD_NONE;
}

/* Splits the dimensions of @reader where its operand @read crosses those of @written. */
static void split_like(struct hod_op *reader, const struct hod_view *read,
		       const struct hod_view *written)
{
	for (int dim = 0; dim < read->rank; dim++) {
		int along = dim_along(written, read->strides[dim]);
		int64_t end = along == HOD_NONE ? 0 :
						  written->strides[along] * written->dims[along];

		if (end && end % read->strides[dim] == 0 &&
		    read->dims[dim] > end / read->strides[dim] &&
		    hod_op_split_dim(reader, dim, end / read->strides[dim]))
			dim--;
	}
}

/* Notes @steps moves by @stride in @written, and turns that into a stride of @source. */
static bool follow(const struct hod_view *written, const struct hod_view *source, int64_t *reached,
		   int64_t steps, int64_t *stride)
{
	int dim = dim_along(written, *stride);
	int64_t pace;

	if (!steps || !*stride) {
		*stride = 0;
		return true;
	}
	if (dim == HOD_NONE)
		return false;
	pace = *stride / written->strides[dim];
	reached[dim] += steps * pace;
	*stride = pace * source->strides[dim];
	return reached[dim] < written->dims[dim];
}

/* Makes @view, which reads what was @written, read instead what the producer had in @source. */
static bool compose(struct hod_arena *arena, struct hod_view *view, const struct hod_view *written,
		    const struct hod_view *source)
{
	struct hod_view read = *view;
	int64_t reached[HOD_MAX_RANK];

	*view = *source;
	view->rank = read.rank;
	memcpy(view->dims, read.dims, sizeof(view->dims));
	memcpy(view->strides, read.strides, sizeof(view->strides));
	for (int dim = 0; dim < written->rank; dim++) {
		reached[dim] = read.offset / hod_max(written->strides[dim], 1) % written->dims[dim];
		view->offset += reached[dim] * source->strides[dim];
	}
	for (int dim = 0; dim < read.rank; dim++)
		if (!follow(written, source, reached, read.dims[dim] - 1, &view->strides[dim]))
			return false;
	for (int i = 0; i < read.n_terms; i++) {
		struct hod_term term = read.terms[i];

		if (!follow(written, source, reached, term.max, &term.stride) ||
		    (term.stride && view->buffer == HOD_NONE))
			return false;
		if (term.stride)
			hod_view_add_term(arena, view, term);
	}
	return true;
}

/* Adds what operand @link of @reader holds to @formula. Returns its node, or HOD_NONE. */
static int import_producer(struct hod_arena *arena, struct hod_formula *formula,
			   const struct hod_op *producer, const struct hod_op *reader, int link)
{
	struct hod_view *views = hod_dup(arena, reader->operands, reader->n_operands);
	int *added = hod_formula_table(arena, producer->expr.count);
	const struct hod_node *nodes = producer->expr.nodes;

	for (int i = 0; i < producer->expr.count; i++) {
		if (nodes[i].kind != HOD_NODE_INPUT)
			continue;
		views[link] = reader->operands[link];
		if (!compose(arena, &views[link], producer->operands,
			     &producer->operands[nodes[i].detail]))
			return HOD_NONE;
		added[i] = hod_formula_input(arena, formula, views, link);
	}
	return hod_formula_import(arena, formula, nodes, producer->operands,
				  hod_store_of(producer, producer->operands->buffer)->args[0],
				  added);
}

static bool inline_operand(struct hod_chainer *c, const struct hod_op *producer, struct hod_op *map,
			   int link)
{
	struct hod_op *reader = hod_op_clone(c->arena, map);
	int *added = hod_formula_table(c->arena, map->expr.count), value;
	const struct hod_node *nodes = map->expr.nodes;
	struct hod_formula formula = { 0 };

	split_like(reader, &reader->operands[link], producer->operands);
	value = import_producer(c->arena, &formula, producer, reader, link);
	for (int i = 0; value != HOD_NONE && i < map->expr.count; i++) {
		if (nodes[i].kind == HOD_NODE_INPUT && nodes[i].detail == link)
			added[i] = value;
		if (nodes[i].kind == HOD_NODE_OUTPUT)
			hod_formula_import(c->arena, &formula, nodes, reader->operands, i, added);
	}
	if (value == HOD_NONE || formula.views.count > MAX_OPERANDS ||
	    formula.nodes.count > MAX_NODES)
		return false;
	hod_formula_install(c->arena, &formula, reader);
	hod_op_coalesce(reader);
	hod_chainer_count(c, map, -1);
	hod_map_assign(c->program->arena, map, reader);
	hod_chainer_count(c, map, 1);
	map->handover = false;
	return true;
}

static void inline_operands(struct inliner *inliner, struct hod_op *map)
{
	for (int link = hod_op_outputs(map); link < map->n_operands; link++) {
		const struct hod_view *read = &map->operands[link];
		const struct hod_op *producer = read->buffer == HOD_NONE ?
							NULL :
							inliner->producers[read->buffer];

		if (producer && read->role == HOD_READ && read->type == producer->operands->type &&
		    is_worth_inlining(producer, read) &&
		    inline_operand(inliner->c, producer, map, link))
			link = hod_op_outputs(map) - 1;
	}
}

/* A value is known from its producer to the end of that one's sequence, and in the bodies there. */
static void inline_in(struct inliner *inliner, struct hod_sequence *sequence)
{
	hod_vec_for_each(entry, sequence) {
		struct hod_op *op = *entry;

		for (int body = 0; body < op->n_bodies; body++)
			inline_in(inliner, &op->bodies[body]);
		if (op->kind != HOD_OP_MAP || !hod_can_chain(inliner->c, op))
			continue;
		inline_operands(inliner, op);
		if (is_producer(inliner->c, op))
			inliner->producers[op->operands->buffer] = op;
	}
	hod_vec_for_each(op, sequence)
		if ((*op)->kind == HOD_OP_MAP)
			inliner->producers[(*op)->operands->buffer] = NULL;
}

void hod_inline_large_maps(struct hod_chainer *c)
{
	struct inliner inliner = { c,
				   hod_new(c->arena, struct hod_op *, c->program->buffers.count) };

	inline_in(&inliner, &c->program->main);
}
