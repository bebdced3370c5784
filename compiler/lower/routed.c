// SPDX-License-Identifier: MIT
/*
 * A routed dot becomes two sparse loops, of which the inner one goes if there is only one block:
 *
 *	out = 0
 *	for each expert that has a row:
 *		for each block that has one of its rows:
 *			out[those rows] = rows[those rows] @ weights(expert)
 *
 * An expert's weights are thus windows that move with a counter, which the planner loads ahead in
 * rotating slots as it does a scan's. They are read once, and never for an expert with no row.
 */
#include "compiler/lower/internal.h"

/**
 * struct routing - One routed dot.
 * @views: Its operands before the arguments.
 * @out: Its result.
 * @experts: Their number.
 * @blocks: Of the rows.
 * @depth: Of the loop over the experts.
 * @sharers: The experts that a block is expected to have rows of.
 * @plain: Ordinary dots multiply whole blocks, and the expert's rows are picked from the result.
 */
struct routing {
	struct hod_view views[HLO_ROUTED_ARGUMENTS];
	struct hod_view out;
	int64_t experts, blocks;
	int depth;
	int64_t sharers;
	bool plain;
};

/* The one of @count equal parts of dimension @dim that the counter at @depth names. */
static struct hod_view part_at(struct lowering *lw, struct hod_view view, int dim, int64_t count,
			       int depth)
{
	int64_t size = view.dims[dim] / count;
	struct hod_term term = { HOD_NONE, depth, .max = count - 1,
				 .stride = size * view.strides[dim] };

	hod_view_slice_dim(&view, dim, 0, size, 1);
	if (count > 1 && term.stride)
		hod_view_add_term(lw->arena, &view, term);
	return view;
}

static struct hod_view block_of(struct lowering *lw, const struct routing *routing,
				const struct hod_view *view)
{
	return part_at(lw, *view, 0, routing->blocks, routing->depth + 1);
}

static void enter_loop(struct lowering *lw, const struct hod_view *mask, int64_t usual_trips)
{
	struct hod_op *loop = emit(lw, HOD_OP_LOOP, lw->origin, mask, 1);

	loop->trip_count = *mask->dims;
	loop->usual_trips = usual_trips;
	loop->n_bodies = 1;
	loop->bodies = hod_new(lw->program->arena, struct hod_sequence, 1);
	lw->sequence = loop->bodies;
	lw->trips[lw->depth++] = loop->trip_count;
	lw->nesting++;
}

/* Whether @value is a view that needs no copy, or one that a dynamic-slice has moved as a whole. */
static bool moves_as_one(const struct value *value, int dim)
{
	const struct hod_view *source = value_source(value);

	hod_vec_for_each(view, &value->formula.views)
		if (view != source && view->strides[dim])
			return false;
	return source;
}

static struct value *slice_of_expert(struct lowering *lw, const struct routing *routing,
				     struct value *stack, int dim)
{
	struct value *slice;

	if (!moves_as_one(stack, dim))
		in_memory(lw, stack);
	slice = value_slice_dim(lw, stack, dim, 0, stack->shape.dims[dim] / routing->experts, 1);
	*value_source(slice) = part_at(lw, *value_source(stack), dim, routing->experts,
				       routing->depth);
	return slice;
}

/* A body must not store a value of the enclosing sequence, so that happens here. */
static struct leaves *slice_arguments(struct lowering *lw, const struct routing *routing)
{
	const struct hlo_ints *dims = &lw->instr->dimensions;
	struct leaves *arguments = hod_new(lw->arena, struct leaves, dims->count);

	for (int i = 0; i < dims->count; i++) {
		struct value *value = operand_of(lw, HLO_ROUTED_ARGUMENTS + i);

		if (dims->items[i] != HOD_NONE)
			value = slice_of_expert(lw, routing, value, (int)dims->items[i]);
		else if (!value_is_empty(value) && !value_is_cheap(value))
			in_memory(lw, value);
		arguments[i] = leaves_new(lw, 1);
		arguments[i].items[0] = value_copy(lw, value);
	}
	return arguments;
}

/* Makes the present expert's weights, as views of matrices. */
static int make_weights(struct lowering *lw, const struct leaves *arguments,
			struct hod_view *matrices)
{
	struct leaves weights;
	int ret = lower_computation(lw, lw->instr->callees.items[0], arguments, &weights);

	for (int i = 0; !ret && i < weights.count; i++)
		matrices[i] = as_matrix(lw, weights.items[i]);
	return ret;
}

/* @node of each row's expert and the present one, over @shape, whose first dimension is a block. */
static struct value *relate_rows(struct lowering *lw, const struct routing *routing,
				 struct hod_node node, const struct hod_view *shape)
{
	struct hod_view views[] = { block_of(lw, routing, &routing->views[HLO_ROUTED_GROUPS]),
				    part_at(lw, routing->views[HLO_ROUTED_EXPERTS], 0,
					    routing->experts, routing->depth) };
	struct value *args[2];

	for (int i = 0; i < 2; i++)
		args[i] = value_broadcast(lw, value_of_view(lw, &views[i]), shape, &(int64_t){ 0 });
	return value_apply(lw, node, args);
}

/* Fills in the first three operands of a grouped dot. */
static void place_factors(struct lowering *lw, const struct routing *routing,
			  const struct hod_view *out, const struct hod_view *weights,
			  struct hod_view *views)
{
	struct hod_view rows = block_of(lw, routing, &routing->views[HLO_ROUTED_ROWS]);
	int64_t dims[] = { 1, rows.dims[0], weights->dims[1], rows.dims[1] };

	views[0] = in_grouped_space(*out, dims, (int[]){ DIM_M, DIM_N });
	views[1] = in_grouped_space(rows, dims, (int[]){ DIM_M, DIM_K });
	views[2] = in_grouped_space(*weights, dims, (int[]){ DIM_K, DIM_N });
}

static struct hod_op *emit_product(struct lowering *lw, enum hod_op_kind kind,
				   const struct hod_view *views, int count)
{
	struct hod_op *op = emit(lw, kind, lw->origin, views, count);

	if (views[1].type == HOD_F32 && hlo_allows_tf32(lw->instr))
		op->precision = HOD_DOT_TF32;
	return op;
}

static void multiply_plainly(struct lowering *lw, const struct routing *routing,
			     const struct hod_view *out, const struct hod_view *weights)
{
	struct hod_node is_own = { .op = HOD_COMPARE, .type = HOD_PRED, .detail = HOD_EQ };
	struct hod_view product = new_tensor(lw, out, NULL), views[3];
	struct value *choices[] = { relate_rows(lw, routing, is_own, out),
				    value_of_view(lw, &product), value_of_view(lw, out) };

	place_factors(lw, routing, &product, weights, views);
	for (int i = 0; i < 3; i++)
		hod_view_remove_dim(&views[i], DIM_G);
	emit_product(lw, HOD_OP_DOT, views, 3);
	store(lw,
	      value_apply(lw, (struct hod_node){ .op = HOD_SELECT, .type = out->type }, choices),
	      out);
}

/* The expert is group 0 of a grouped dot that has no other, and that adds to its rows alone. */
static void multiply_in_place(struct lowering *lw, const struct routing *routing,
			      const struct hod_view *out, const struct hod_view *weights)
{
	struct hod_node offset = { .op = HOD_SUBTRACT, .type = HOD_S32 };
	struct hod_view rows = hod_view_dense(HOD_S32, 1, out->dims, NULL), views[HOD_GROUPS + 2];
	struct hod_op *op;

	place_factors(lw, routing, out, weights, views);
	rows = in_memory(lw, relate_rows(lw, routing, offset, &rows));
	views[HOD_GROUPS] = in_grouped_space(rows, views->dims, (int[]){ DIM_M });
	views[HOD_GROUPS + 1] = views[0];
	views[HOD_GROUPS + 1].role = HOD_READ;
	op = emit_product(lw, HOD_OP_GROUPED_DOT, views, HOD_GROUPS + 2);
	op->reduced = 1U << DIM_G | 1U << DIM_K;
	op->all_groups = routing->sharers;
}

static void multiply(struct lowering *lw, const struct routing *routing,
		     const struct hod_view *matrices, int count)
{
	int64_t column = 0;

	for (const struct hod_view *weights = matrices; weights < matrices + count; weights++) {
		struct hod_view out = block_of(lw, routing, &routing->out);

		hod_view_slice_dim(&out, 1, column, weights->dims[1], 1);
		column += weights->dims[1];
		(routing->plain ? multiply_plainly : multiply_in_place)(lw, routing, &out, weights);
	}
}

static int lower_loops(struct lowering *lw, struct routing *routing)
{
	int count = lw->instr->callees.items[0]->root->shape.n_elements, ret;
	struct hod_view *matrices = hod_new(lw->arena, struct hod_view, count), hits;
	bool remakes = lw->instr->detail & HLO_ROUTED_FEW_ROWS;
	struct leaves *arguments = slice_arguments(lw, routing);
	/* The cost model takes as many experts to be used as can be, and to share the rows evenly. */
	int64_t used = hod_min(routing->experts, *routing->out.dims);
	int64_t pairs = hod_min(routing->blocks + used - 1, *routing->out.dims);

	routing->sharers = hod_div_up(pairs, routing->blocks);
	enter_loop(lw, &routing->views[HLO_ROUTED_USED],
		   lw->instr->detail & HLO_ROUTED_SELDOM ? 1 : used);
	ret = remakes ? 0 : make_weights(lw, arguments, matrices);
	if (routing->blocks > 1) {
		hits = part_at(lw, routing->views[HLO_ROUTED_HITS], 0, routing->experts,
			       routing->depth);
		hod_view_remove_dim(&hits, 0);
		enter_loop(lw, &hits, (pairs + used / 2) / used);
	}
	ret = remakes ? make_weights(lw, arguments, matrices) : ret;
	if (!ret)
		multiply(lw, routing, matrices, count);
	return ret;
}

int lower_routed_dot(struct lowering *lw, struct leaves *result)
{
	const int64_t *hits = hlo_operand(lw->instr, HLO_ROUTED_HITS)->shape.dims;
	struct hod_view shape = shape_of(&lw->instr->shape);
	struct routing routing = { .out = new_tensor(lw, &shape, NULL),
				   .experts = hits[0],
				   .blocks = hits[1],
				   .depth = lw->depth,
				   .plain = lw->masked_groups ||
					    (lw->instr->detail & HLO_ROUTED_FEW_ROWS) };
	struct hod_sequence *outer = lw->sequence;
	int nesting = lw->nesting, ret;

	if (lw->depth + 2 > HOD_MAX_LOOP_DEPTH)
		return lower_fail(lw, "loops are nested more than 30 deep around its experts",
				  "flatten some of them");
	for (int i = 0; i < HLO_ROUTED_ARGUMENTS; i++)
		routing.views[i] = in_layout(lw, operand_of(lw, i), NULL);
	store(lw, value_splat(lw, &shape, 0), &routing.out);
	ret = lower_loops(lw, &routing);
	lw->sequence = outer;
	lw->depth = routing.depth;
	lw->nesting = nesting;
	result->items[0] = value_of_view(lw, &routing.out);
	return ret;
}
