// SPDX-License-Identifier: MIT
/* Dynamic slices, gathers and scatters: all are views whose offset has run-time terms. */
#include "compiler/lower/internal.h"

/* A view and the index operands that its terms name. */
struct indexed {
	struct hod_view views[HOD_MAX_RANK + 1];
	int count;
};

static void add_index(struct lowering *lw, struct indexed *indexed, struct hod_view index,
		      int64_t max, int64_t stride)
{
	struct hod_term term = { .operand = indexed->count, .max = max, .stride = stride };

	index.role = HOD_INDEX;
	indexed->views[indexed->count++] = index;
	hod_view_add_term(lw->arena, &indexed->views[0], term);
}

static struct value *value_of_indexed(struct lowering *lw, const struct indexed *indexed)
{
	struct value *value = value_new(lw, &indexed->views[0]);

	hod_formula_input(lw->arena, &value->formula, indexed->views, 0);
	return value;
}

/* Moves the view by @start steps of @stride, clamped to @max, at compile time if it can. */
static void add_start(struct lowering *lw, struct indexed *indexed, struct value *start,
		      int64_t max, int64_t stride)
{
	const struct affine *affine = &start->affine;
	struct hod_view *view = &indexed->views[0];
	int64_t least = -1, most = -1;

	if (!max || !stride)
		return;
	if (affine->known)
		affine_range(lw, affine, &least, &most);
	if (affine->known && least == most) {
		view->offset += hod_min(hod_max(least, 0), max) * stride;
	} else if (least >= 0 && most <= max) {
		view->offset += affine->base * stride;
		hod_view_add_term(lw->arena, view,
				  (struct hod_term){ .operand = HOD_NONE,
						     .depth = affine->depth,
						     .max = lw->trips[affine->depth] - 1,
						     .stride = affine->scale * stride });
	} else {
		struct hod_view index = in_memory(lw, start);

		index.rank = 0;
		for (int dim = 0; dim < view->rank; dim++)
			hod_view_insert_dim(&index, dim, view->dims[dim], 0);
		add_index(lw, indexed, index, max, stride);
	}
}

/* The part of @whole with the dimensions @sizes that the operands from @first on point at. */
static struct value *window_at(struct lowering *lw, const struct hod_view *whole,
			       const int64_t *sizes, int first)
{
	struct indexed indexed = { .views = { *whole }, .count = 1 };

	indexed.views[0].role = HOD_READ;
	memcpy(indexed.views[0].dims, sizes, whole->rank * sizeof(*sizes));
	for (int dim = 0; dim < whole->rank; dim++)
		add_start(lw, &indexed, operand_of(lw, first + dim), whole->dims[dim] - sizes[dim],
			  whole->strides[dim]);
	return value_of_indexed(lw, &indexed);
}

struct value *lower_dynamic_slice(struct lowering *lw)
{
	struct hod_view whole = in_memory(lw, operand_of(lw, 0));

	return window_at(lw, &whole, lw->instr->shape.dims, 1);
}

/* A tensor that starts as @value and may be changed in place. */
static struct hod_view editable_copy(struct lowering *lw, const struct value *value)
{
	struct hod_view shape = value->shape, tensor;

	shape.origin = lw->origin;
	tensor = new_tensor(lw, &shape, NULL);
	hand_over(lw, value, &tensor);
	return tensor;
}

static bool reads_from(const struct value *value, const struct hod_view *tensor)
{
	hod_vec_for_each(view, &value->formula.views)
		if (tensor && view->buffer == tensor->buffer)
			return true;
	return false;
}

struct value *lower_dynamic_update_slice(struct lowering *lw)
{
	struct value *update = operand_of(lw, 1);
	struct hod_view tensor;

	if (value_is_empty(update))
		return value_copy(lw, operand_of(lw, 0));
	/* A kernel that reads one part of a tensor cannot update another in place. */
	if (reads_from(update, value_source(operand_of(lw, 0)))) {
		tensor = store_new(lw, update, NULL);
		update = value_of_view(lw, &tensor);
	}
	tensor = editable_copy(lw, operand_of(lw, 0));
	hod_buffer_of(lw->program, &tensor)->on_host = update_goes_to_host(lw);
	store_indexed(lw, update, window_at(lw, &tensor, update->shape.dims, 2));
	return value_of_view(lw, &tensor);
}

/*
 * Whether node @index of @formula is its only view, an iota, even if negative indices are wrapped.
 */
static bool is_iota(const struct hod_formula *formula, int index)
{
	const struct hod_node *nodes = formula->nodes.items, *node = &nodes[index], *test;

	if (node->kind == HOD_NODE_INPUT)
		return formula->views.items[node->detail].buffer == HOD_NONE;
	if (node->kind != HOD_NODE_APPLY || node->op != HOD_SELECT)
		return false;
	test = &nodes[node->args[0]];
	return test->kind == HOD_NODE_APPLY && test->op == HOD_COMPARE && test->detail == HOD_LT &&
	       test->args[0] == node->args[2] && nodes[test->args[1]].kind == HOD_NODE_CONSTANT &&
	       !nodes[test->args[1]].bits && is_iota(formula, node->args[2]);
}

/*
 * The iota that component @number of the indices is, as in x[arange(n), labels], or NULL. It counts
 * up along one dimension and stays within @max, so it is a stride and needs no look-up.
 */
static const struct hod_view *counting_component(const struct lowering *lw, int number, int64_t max)
{
	const struct hlo_instr *indices = hlo_operand(lw->instr, lw->instr->operands.count / 2);
	const struct hlo_index_dims *numbers = lw->instr->indexing;
	const struct hod_formula *formula;
	const struct hod_view *iota;
	int64_t last;

	if (indices->opcode != HLO_CONCATENATE ||
	    indices->dimensions.items[0] != numbers->index_vector_dim ||
	    indices->operands.count != numbers->start_index_map.count)
		return NULL;
	for (int i = 0; i < indices->operands.count; i++)
		if (hlo_operand(indices, i)->shape.dims[numbers->index_vector_dim] != 1)
			return NULL;
	formula = &lw->facts[hlo_operand(indices, number)->id].leaves.items[0]->formula;
	if (formula->views.count != 1 || !is_iota(formula, formula->nodes.count - 1))
		return NULL;
	iota = formula->views.items;
	last = iota->offset + hod_view_distinct(iota) - 1;
	return hod_view_is_dense(iota) && last <= max && affine_fits(iota->type, last) ? iota :
											 NULL;
}

/*
 * Views @operand over @space, which is a gather's result or a scatter's updates. The two read
 * their dimension numbers alike. A term with only one valid index is kept if @keeps_all.
 */
static struct indexed index_space(struct lowering *lw, const struct hod_view *operand,
				  const struct hod_view *indices, const struct hod_view *space,
				  bool keeps_all)
{
	const struct hlo_index_dims *numbers = lw->instr->indexing;
	struct indexed indexed = { .views = { *operand }, .count = 1 };
	struct hod_view *view = &indexed.views[0], index = *indices;
	int operand_dim = 0, index_dim = 0, index_dims[HOD_MAX_RANK];
	int64_t extents[HOD_MAX_RANK];

	view->rank = 0;
	index.rank = 0;
	for (int dim = 0; dim < operand->rank; dim++)
		extents[dim] = 1;
	for (int dim = 0; dim < space->rank; dim++) {
		int64_t stride = 0, index_stride = 0, batch;

		index_dims[dim] = HOD_NONE;
		if (hlo_ints_contain(&numbers->offset_dims, dim)) {
			while (hlo_ints_contain(&numbers->collapsed_dims, operand_dim) ||
			       hlo_ints_contain(&numbers->operand_batching_dims, operand_dim))
				operand_dim++;
			extents[operand_dim] = space->dims[dim];
			stride = operand->strides[operand_dim++];
		} else {
			index_dim += index_dim == numbers->index_vector_dim;
			batch = hlo_ints_find(&numbers->indices_batching_dims, index_dim);
			if (batch != HOD_NONE)
				stride = operand->strides[numbers->operand_batching_dims
								  .items[batch]];
			index_dims[dim] = index_dim;
			index_stride = indices->strides[index_dim++];
		}
		hod_view_insert_dim(view, dim, space->dims[dim], stride);
		hod_view_insert_dim(&index, dim, space->dims[dim], index_stride);
	}
	for (int i = 0; i < numbers->start_index_map.count; i++) {
		int64_t dim = numbers->start_index_map.items[i];
		int64_t max = operand->dims[dim] - extents[dim];
		/* A scatter keeps a term, and windows that may overlap keep theirs. */
		bool may_count = extents[dim] == 1 &&
				 (indexed.count > 1 || i + 1 < numbers->start_index_map.count);
		const struct hod_view *iota = may_count ? counting_component(lw, i, max) : NULL;

		for (int d = 0; iota && d < space->rank; d++)
			if (index_dims[d] != HOD_NONE)
				view->strides[d] += iota->strides[index_dims[d]] *
						    operand->strides[dim];
		if (iota)
			view->offset += iota->offset * operand->strides[dim];
		else if (keeps_all || (max && operand->strides[dim]))
			add_index(lw, &indexed, index, max, operand->strides[dim]);
		if (numbers->index_vector_dim < indices->rank)
			index.offset += indices->strides[numbers->index_vector_dim];
	}
	return indexed;
}

/* Indices without components have no elements, but still give the batch dimensions. */
static struct hod_view indices_in_memory(struct lowering *lw, struct value *indices)
{
	return value_is_empty(indices) ? indices->shape : in_memory(lw, indices);
}

struct value *lower_gather(struct lowering *lw)
{
	struct hod_view space = shape_of(&lw->instr->shape), operand, indices;
	struct indexed indexed;

	if (value_is_empty(operand_of(lw, 0)))
		return value_splat(lw, &space, 0);
	operand = in_memory(lw, operand_of(lw, 0));
	indices = indices_in_memory(lw, operand_of(lw, 1));
	indexed = index_space(lw, &operand, &indices, &space, false);
	return value_of_indexed(lw, &indexed);
}

int lower_scatter(struct lowering *lw, struct leaves *result)
{
	int count = result->count, n_indices = lw->instr->indexing->start_index_map.count;
	struct hod_view *views = hod_new(lw->arena, struct hod_view, 2 * count + n_indices);
	const struct hod_view *space = &operand_of(lw, count + 1)->shape;
	struct hod_view indices;
	struct hod_op *op;

	for (int i = 0; i < count; i++)
		result->items[i] = value_copy(lw, operand_of(lw, i));
	if (!hod_view_elements(space))
		return 0;

	indices = indices_in_memory(lw, operand_of(lw, count));
	for (int i = 0; i < count; i++) {
		struct hod_view tensor;
		struct indexed indexed;
		struct hod_term *terms;

		views[count + i] = in_memory(lw, operand_of(lw, count + 1 + i));
		tensor = editable_copy(lw, operand_of(lw, i));
		indexed = index_space(lw, &tensor, &indices, space, true);
		n_indices = indexed.count - 1;
		terms = hod_dup(lw->arena, indexed.views[0].terms, n_indices);
		for (int term = 0; term < n_indices; term++) {
			terms[term].operand = 2 * count + term;
			views[2 * count + term] = indexed.views[1 + term];
		}
		views[i] = indexed.views[0];
		views[i].terms = terms;
		views[i].role = HOD_UPDATE;
		result->items[i] = value_of_view(lw, &tensor);
	}
	op = emit(lw, HOD_OP_SCATTER, lw->origin, views, 2 * count + n_indices);
	op->unique = !strcmp(hlo_attribute(lw->instr, "unique_indices") ?: "", "true");
	hod_op_coalesce(op);
	return lower_fold(lw, lw->instr->callees.items[0], op, count);
}
