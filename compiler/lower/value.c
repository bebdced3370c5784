// SPDX-License-Identifier: MIT
/* Lazy values, and element-wise operations on them. */
#include "compiler/lower/internal.h"

/* A lazy value stays this small, so that a kernel has room to merge a few of them. */
#define MAX_LAZY_NODES 64
#define MAX_LAZY_VIEWS 12
#define MAX_CHEAP_NODES 4

struct value *value_new(struct lowering *lw, const struct hod_view *shape)
{
	struct value *value = hod_new(lw->arena, struct value, 1);

	value->shape = hod_view_dense(shape->type, shape->rank, shape->dims, NULL);
	value->shape.origin = lw->origin;
	return value;
}

struct value *value_copy(struct lowering *lw, const struct value *value)
{
	struct value *copy = hod_dup(lw->arena, value, 1);
	struct hod_formula *formula = &copy->formula;

	formula->views.items = hod_dup(lw->arena, formula->views.items, formula->views.count);
	formula->views.capacity = formula->views.count;
	formula->nodes.capacity = formula->nodes.count;
	copy->order = NULL;
	return copy;
}

struct value *value_of_view(struct lowering *lw, const struct hod_view *view)
{
	struct value *value = value_new(lw, view);
	struct hod_view read = *view;

	read.role = HOD_READ;
	value->shape.origin = view->origin;
	if (!value_is_empty(value))
		hod_formula_input(lw->arena, &value->formula, &read, 0);
	return value;
}

struct value *value_splat(struct lowering *lw, const struct hod_view *shape, uint64_t bits)
{
	struct hod_node node = { .kind = HOD_NODE_CONSTANT, .type = shape->type, .bits = bits };
	struct value *value = value_new(lw, shape);

	if (!value_is_empty(value))
		hod_formula_node(lw->arena, &value->formula, node);
	if (hod_view_elements(shape) == 1)
		value->affine = affine_constant(shape->type, bits);
	return value;
}

int value_import(struct lowering *lw, struct hod_formula *formula, const struct value *value)
{
	const struct hod_formula *own = &value->formula;

	return hod_formula_import(lw->arena, formula, own->nodes.items, own->views.items,
				  own->nodes.count - 1,
				  hod_formula_table(lw->arena, own->nodes.count));
}

/* The view that @value merely loads, or NULL. */
struct hod_view *value_source(const struct value *value)
{
	const struct hod_formula *formula = &value->formula;
	struct hod_view *view;

	if (formula->nodes.count != 1 || formula->nodes.items[0].kind != HOD_NODE_INPUT)
		return NULL;
	view = &formula->views.items[formula->nodes.items[0].detail];
	return view->buffer == HOD_NONE ? NULL : view;
}

/* The same, if any kind of kernel could take it as an operand. */
const struct hod_view *value_plain(const struct value *value)
{
	return value->formula.views.count == 1 ? value_source(value) : NULL;
}

static int64_t bytes_read(const struct hod_view *view)
{
	if (view->buffer == HOD_NONE || view->role == HOD_INDEX)
		return 0;
	return hod_view_distinct_bytes(view);
}

/* The view whose layout matters most to a kernel that computes @value, or NULL. */
const struct hod_view *value_largest_view(const struct value *value)
{
	const struct hod_view *largest = NULL;

	hod_vec_for_each(view, &value->formula.views)
		if (bytes_read(view) > (largest ? bytes_read(largest) : 0))
			largest = view;
	return largest;
}

/* Whether each user had better compute @value again than load it. */
bool value_is_cheap(const struct value *value)
{
	const struct hod_formula *formula = &value->formula;

	if (value_plain(value) || formula->nodes.count <= 1)
		return formula->views.count <= 1;
	if (!value_largest_view(value))
		return formula->nodes.count <= MAX_CHEAP_NODES &&
		       !hod_type_is_float(value->shape.type);
	return formula->nodes.count == 2 && formula->views.count == 1 &&
	       (formula->nodes.items[1].op == HOD_CONVERT ||
		formula->nodes.items[1].op == HOD_DECODE);
}

static void keep_small(struct lowering *lw, struct value *const *args, int count)
{
	for (;;) {
		struct value *largest = args[0];
		int nodes = 0, views = 0;

		for (int i = 0; i < count; i++) {
			const struct hod_formula *formula = &args[i]->formula;

			nodes += formula->nodes.count;
			views += formula->views.count;
			if (formula->nodes.count + formula->views.count >
			    largest->formula.nodes.count + largest->formula.views.count)
				largest = args[i];
		}
		if (nodes < MAX_LAZY_NODES && views <= MAX_LAZY_VIEWS)
			return;
		in_memory(lw, largest);
	}
}

struct value *value_apply(struct lowering *lw, struct hod_node node, struct value *const *args)
{
	int arity = hod_scalar_op_arity(node.op);
	struct hod_view shape = args[0]->shape;
	struct affine affine;
	struct value *value;

	shape.type = node.type;
	node.kind = HOD_NODE_APPLY;
	if (value_is_empty(args[0]))
		return value_new(lw, &shape);
	if (node.op == HOD_SELECT && args[0]->affine.known)
		return value_copy(lw, args[args[0]->affine.base ? 1 : 2]);

	affine = affine_apply(lw, &node, args);
	if (affine.known && !affine.scale) {
		int unused = 64 - 8 * hod_type_size(node.type);

		return value_splat(lw, &shape, (uint64_t)affine.base << unused >> unused);
	}
	keep_small(lw, args, arity);
	value = value_new(lw, &shape);
	value->affine = affine;
	for (int i = 0; i < arity; i++)
		node.args[i] = value_import(lw, &value->formula, args[i]);
	/* Not hod_formula_node(): the value must be the last node. */
	hod_vec_push(lw->arena, &value->formula.nodes, node);
	return value;
}

struct value *value_convert(struct lowering *lw, struct value *value, enum hod_type type)
{
	if (value->shape.type == type)
		return value;
	return value_apply(lw, (struct hod_node){ .op = HOD_CONVERT, .type = type }, &value);
}
