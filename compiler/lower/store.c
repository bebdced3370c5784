// SPDX-License-Identifier: MIT
/* Putting lazy values into memory. */
#include "compiler/lower/internal.h"

static struct naming *naming_of(struct lowering *lw, int origin)
{
	while (lw->namings.count <= origin)
		hod_vec_push(lw->arena, &lw->namings, { 0 });
	return &lw->namings.items[origin];
}

static int next_part(struct lowering *lw, int origin)
{
	return hod_derive_origin(lw->program, origin, "part", ++naming_of(lw, origin)->parts);
}

/* Profiles name operations, so no two may share an origin. */
static int unused_origin(struct lowering *lw, int origin)
{
	if (naming_of(lw, origin)->taken)
		origin = next_part(lw, origin);
	naming_of(lw, origin)->taken = true;
	return origin;
}

struct hod_op *emit(struct lowering *lw, enum hod_op_kind kind, int origin,
		    const struct hod_view *operands, int n_operands)
{
	struct hod_arena *arena = lw->program->arena;
	struct hod_op *op = hod_op_new(arena, kind, unused_origin(lw, origin), operands,
				       n_operands);

	hod_for_each_operand(view, op)
		if (view->n_terms)
			view->terms = hod_dup(arena, view->terms, view->n_terms);
	hod_vec_push(arena, lw->sequence, op);
	return op;
}

struct hod_op *emit_map(struct lowering *lw, const struct hod_formula *formula, int origin)
{
	struct hod_op *op = emit(lw, HOD_OP_MAP, origin, NULL, 0);

	hod_formula_install(lw->program->arena, formula, op);
	return op;
}

/* A new buffer, and the view that writes all of it. */
struct hod_view new_tensor(struct lowering *lw, const struct hod_view *shape, const int *order)
{
	struct hod_view view = hod_view_dense(shape->type, shape->rank, shape->dims, order);
	int64_t size = hod_view_bytes(&view);

	view.role = HOD_WRITE;
	view.origin = shape->origin == HOD_NONE ? lw->origin : shape->origin;
	view.buffer = hod_add_buffer(lw->program, size, view.origin);
	return view;
}

/* Precedes the pieces that a new tensor is put together from. */
void start_tensor(struct lowering *lw, const struct hod_view *tensor)
{
	hod_vec_push(lw->program->arena, lw->sequence,
		     hod_op_new_start(lw->program, tensor->buffer));
}

static struct hod_op *store_to(struct lowering *lw, const struct value *value,
			       const struct hod_view *views, int target)
{
	struct hod_formula formula = { 0 };
	int order[HOD_MAX_RANK];
	struct hod_op *op;

	hod_formula_output(lw->arena, &formula, value_import(lw, &formula, value), views, target);
	/* A copy serves the current instruction, but leaves its name to its own kernel. */
	op = emit_map(lw, &formula,
		      value_source(value) ? next_part(lw, lw->origin) : value->shape.origin);
	hod_view_order(&op->operands[0], order);
	hod_op_permute(op, order);
	hod_op_coalesce(op);
	return op;
}

void store(struct lowering *lw, const struct value *value, const struct hod_view *to)
{
	if (!value_is_empty(value))
		store_to(lw, value, to, 0);
}

/* Stores to the place that @to would load from. */
void store_indexed(struct lowering *lw, const struct value *value, const struct value *to)
{
	struct value *target = value_copy(lw, to);

	value_source(target)->role = HOD_WRITE;
	store_to(lw, value, target->formula.views.items, target->formula.nodes.items[0].detail);
}

void hand_over(struct lowering *lw, const struct value *value, const struct hod_view *to)
{
	if (!value_is_empty(value))
		store_to(lw, value, to, 0)->handover = value_source(value);
}

struct hod_view store_new(struct lowering *lw, const struct value *value, const int *order)
{
	struct hod_view view = new_tensor(lw, &value->shape, order);

	store(lw, value, &view);
	view.role = HOD_READ;
	return view;
}

/* The layout that the users want; failing that, the one that needs no transposing. */
static const int *best_order(const struct value *value, int *order)
{
	const struct hod_view *largest = value_largest_view(value);

	if (value->order)
		return value->order;
	if (!largest || hod_view_distinct(largest) != hod_view_elements(largest))
		return NULL;
	hod_view_order(largest, order);
	return order;
}

/* Later users of @value load the stored copy. */
static struct hod_view materialise(struct lowering *lw, struct value *value, const int *order)
{
	struct hod_view view = store_new(lw, value, order);

	if (!value_plain(value))
		value->formula = value_of_view(lw, &view)->formula;
	return view;
}

/* A view of @value with no index operands. */
struct hod_view in_memory(struct lowering *lw, struct value *value)
{
	int order[HOD_MAX_RANK];

	if (value_plain(value))
		return *value_plain(value);
	return materialise(lw, value, best_order(value, order));
}

/* The same, dense in @order. */
struct hod_view in_layout(struct lowering *lw, struct value *value, const int *order)
{
	const struct hod_view *view = value_plain(value);
	struct hod_view wanted = hod_view_dense(value->shape.type, value->shape.rank,
						value->shape.dims, order);

	for (int dim = 0; view && dim < wanted.rank; dim++)
		if (wanted.dims[dim] > 1 && wanted.strides[dim] != view->strides[dim])
			view = NULL;
	return view ? *view : materialise(lw, value, order);
}

struct hod_view in_any_dense_layout(struct lowering *lw, struct value *value)
{
	const struct hod_view *view = value_plain(value);
	int order[HOD_MAX_RANK];

	if (view && hod_view_is_dense(view) && hod_view_distinct(view) == hod_view_elements(view))
		return *view;
	return materialise(lw, value, best_order(value, order));
}
