// SPDX-License-Identifier: MIT
/* Where the walk over rows ends: in gathers, and in the selects that jnp.take puts around them. */
#include "compiler/hlo/passes/experts/walk.h"

#include <math.h>

/* Where @gather starts along @dim, or NULL. A vmap joins that with zeros for the whole dimensions. */
static struct hlo_instr *starts_along(const struct hlo_instr *gather, int dim)
{
	const struct hlo_index_dims *numbers = gather->indexing;
	struct hlo_instr *starts = hlo_operand(gather, 1);
	int64_t at = 0;

	if (numbers->start_index_map.count == 1)
		return *numbers->start_index_map.items == dim ? starts : NULL;
	if (starts->opcode != HLO_CONCATENATE ||
	    *starts->dimensions.items != numbers->index_vector_dim)
		return NULL;
	hod_vec_for_each(piece, &starts->operands) {
		int64_t size = (*piece)->shape.dims[numbers->index_vector_dim];

		if (size == 1 && numbers->start_index_map.items[at] == dim)
			return *piece;
		at += size;
	}
	return NULL;
}

/* The scalar at which @gather starts along @dim in all its slices, as in w[layer, chosen]; or NULL. */
static struct hlo_instr *common_start(const struct hlo_instr *gather, int dim)
{
	const struct hlo_instr *starts = starts_along(gather, dim);

	if (!starts || gather->indexing->start_index_map.count == 1 ||
	    starts->opcode != HLO_BROADCAST || hlo_operand(starts, 0)->shape.rank)
		return NULL;
	return hlo_operand(starts, 0);
}

/* The part of @gather's table that all its slices, which differ along @dim, come from. */
static struct hlo_instr *table_of(struct hlo_walk *w, const struct hlo_instr *gather, int dim)
{
	struct hlo_instr *operands[1 + HOD_MAX_RANK] = { hlo_operand(gather, 0) }, *part;
	struct hlo_shape shape = hlo_array_shape(gather->shape.type, gather->slice_sizes.count,
						 gather->slice_sizes.items);

	shape.dims[dim] = operands[0]->shape.dims[dim];
	if (hlo_shape_same_dims(&shape, &operands[0]->shape))
		return operands[0];
	w->b->computation = w->caller;
	for (int d = 0; d < shape.rank; d++)
		operands[1 + d] = (d == dim ? NULL : common_start(gather, d)) ?:
					  hlo_build_scalar(w->b, hlo_operand(gather, 1)->shape.type,
							   0);
	part = hlo_build(w->b, HLO_DYNAMIC_SLICE, shape, 1 + shape.rank, operands);
	part->slice_sizes = hlo_ints_of(w->b->module->arena, shape.rank, shape.dims);
	w->b->computation = w->expert.computation;
	return part;
}

/* The one dimension of which @value takes one slice, while it takes all of the others; or HOD_NONE. */
static int chosen_dim(const struct hlo_instr *value)
{
	int dim = HOD_NONE;

	if (value->opcode != HLO_GATHER && value->opcode != HLO_DYNAMIC_SLICE)
		return HOD_NONE;
	for (int d = 0; d < value->slice_sizes.count; d++) {
		if (value->slice_sizes.items[d] == hlo_operand(value, 0)->shape.dims[d] ||
		    (value->indexing && common_start(value, d)))
			continue;
		if (dim != HOD_NONE || value->slice_sizes.items[d] != 1)
			return HOD_NONE;
		dim = d;
	}
	return dim;
}

/* The indices by which @value takes a whole slice of a table for each row of @cut, or NULL. */
static struct hlo_instr *indices_of(const struct hlo_instr *value, struct hlo_cut cut)
{
	const struct hlo_index_dims *numbers = value->indexing;
	int dim = chosen_dim(value);
	struct hlo_instr *starts;

	if (dim == HOD_NONE || !hlo_shape_elements(&value->shape))
		return NULL;
	if (value->opcode == HLO_DYNAMIC_SLICE)
		return cut.parts == 1 ? hlo_operand(value, 1 + dim) : NULL;
	starts = starts_along(value, dim);
	if (!starts || numbers->operand_batching_dims.count ||
	    hlo_shape_elements(&starts->shape) != cut.parts)
		return NULL;
	for (int i = 0; i < numbers->offset_dims.count; i++)
		if (cut.dims >> numbers->offset_dims.items[i] & 1)
			return NULL;
	return starts;
}

bool hlo_has_choice(const struct hlo_instr *value, int *visits)
{
	if (indices_of(value, (struct hlo_cut){ 0, 1, true }))
		return true;
	if (++*visits > HLO_WALK_STEPS / 4 || !hlo_has_parts(value))
		return false;
	hod_vec_for_each(operand, &value->operands)
		if (hlo_shape_elements(&(*operand)->shape) > 1 && hlo_has_choice(*operand, visits))
			return true;
	return false;
}

static struct hlo_instr *cut_gather(struct hlo_walk *w, struct hlo_instr *gather,
				    struct hlo_cut cut)
{
	struct hlo_instr *table = hlo_operand(gather, 0), *slice;
	struct hlo_shape shape = hlo_cut_shape(gather, cut);
	struct hlo_expert *expert = &w->expert;
	int dim = chosen_dim(gather), before = w->computed;

	if (!expert->indices) {
		expert->indices = indices_of(gather, cut);
		expert->count = table->shape.dims[dim];
	}
	if (expert->indices != indices_of(gather, cut) || expert->count != table->shape.dims[dim] ||
	    expert->count > INT16_MAX)
		return NULL;
	slice = hlo_walk_cut(w, table_of(w, gather, dim),
			     (struct hlo_cut){ 1U << dim, expert->count, false });
	w->has_made_stack |= w->computed > before;
	return hlo_build_reshape(w->b, slice, shape.rank, shape.dims);
}

/* The pred for each row of @cut by which @value, a select, keeps its second operand; or NULL. */
static struct hlo_instr *find_range_test(const struct hlo_instr *value, struct hlo_cut cut)
{
	const struct hlo_instr *test, *filler;
	struct hlo_cut source;

	if (value->opcode != HLO_ELEMENTWISE || value->scalar_op != HOD_SELECT)
		return NULL;
	test = hlo_operand(value, 0);
	filler = hlo_operand(value, 2);
	if (test->opcode != HLO_BROADCAST || filler->opcode != HLO_BROADCAST ||
	    hlo_operand(filler, 0)->opcode != HLO_CONSTANT || hlo_operand(filler, 0)->shape.rank ||
	    !hlo_cut_source(test, 0, cut, &source) || !source.dims)
		return NULL;
	return hlo_shape_elements(&hlo_operand(test, 0)->shape) == cut.parts ?
		       hlo_operand(test, 0) :
		       NULL;
}

static void cut_range_test(struct hlo_walk *w, struct hlo_walk_step *step, struct hlo_instr *test)
{
	const struct hlo_instr *select = *step->values;
	const struct hlo_instr *filler = hlo_operand(hlo_operand(select, 2), 0);
	enum hod_type type = filler->shape.type;

	w->expert.in_range = w->expert.in_range ?: test;
	if (w->expert.in_range != test || !filler->literal)
		return;
	step->made = hlo_walk_cut(w, hlo_operand(select, w->expert.filled ? 2 : 1), step->cut);
	step->fills_nan = hod_type_is_float(type) &&
			  isnan(hod_float_value(type, hod_bits_load(type, filler->literal)));
}

bool hlo_walk_rows(struct hlo_walk *w, struct hlo_walk_step *step)
{
	struct hlo_instr *test = find_range_test(*step->values, step->cut);

	if (test)
		cut_range_test(w, step, test);
	else if (indices_of(*step->values, step->cut))
		step->made = cut_gather(w, *step->values, step->cut);
	else
		return false;
	return true;
}
