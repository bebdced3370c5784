// SPDX-License-Identifier: MIT
/* Operations that only move elements. Most cost nothing: they edit a value's views. */
#include "compiler/lower/internal.h"

static void set_dims(struct hod_view *view, const struct hod_view *shape)
{
	view->rank = shape->rank;
	memcpy(view->dims, shape->dims, sizeof(view->dims));
}

static struct value *try_reshape(struct lowering *lw, const struct value *value,
				 const struct hod_view *shape)
{
	struct value *result = value_copy(lw, value);

	set_dims(&result->shape, shape);
	hod_vec_for_each(view, &result->formula.views)
		if (!hod_view_reshape(view, shape->rank, shape->dims))
			return NULL;
	return result;
}

struct value *value_reshape(struct lowering *lw, struct value *value, const struct hod_view *shape)
{
	struct value *result = try_reshape(lw, value, shape);
	struct hod_view stored;
	int before = lw->sequence->count;
	bool copies = value_source(value);

	if (result)
		return result;
	stored = in_layout(lw, value, NULL);
	result = try_reshape(lw, value_of_view(lw, &stored), shape);
	if (copies && lw->sequence->count > before)
		result->reshaped_from = &lw->sequence->items[before]->operands[1];
	return result;
}

struct value *value_broadcast(struct lowering *lw, struct value *value,
			      const struct hod_view *shape, const int64_t *dimensions)
{
	bool repeats = hod_view_elements(shape) > hod_view_elements(&value->shape);
	struct value *result;

	/* Compute once what would be computed for each repeat. */
	if (repeats && (value->formula.nodes.count > 1 || value->formula.views.count > 1))
		in_memory(lw, value);
	result = value_copy(lw, value);
	set_dims(&result->shape, shape);
	result->affine.known &= !repeats;
	hod_vec_for_each(view, &result->formula.views) {
		struct hod_view old = *view;

		set_dims(view, shape);
		memset(view->strides, 0, sizeof(view->strides));
		for (int dim = 0; dim < old.rank; dim++)
			if (old.dims[dim] > 1)
				view->strides[dimensions[dim]] = old.strides[dim];
	}
	return result;
}

struct value *value_slice_dim(struct lowering *lw, const struct value *value, int dim,
			      int64_t start, int64_t count, int64_t step)
{
	struct value *result = value_copy(lw, value);

	result->shape.dims[dim] = count;
	hod_vec_for_each(view, &result->formula.views)
		hod_view_slice_dim(view, dim, start, count, step);
	return result;
}

struct value *lower_transpose(struct lowering *lw)
{
	struct value *result = value_copy(lw, operand_of(lw, 0));
	int order[HOD_MAX_RANK];

	for (int dim = 0; dim < result->shape.rank; dim++)
		order[dim] = (int)lw->instr->dimensions.items[dim];
	hod_view_permute(&result->shape, order);
	hod_vec_for_each(view, &result->formula.views)
		hod_view_permute(view, order);
	return result;
}

/*
 * The operand of a slice or, if it lies in one piece of a concatenation, that; @starts moves too.
 */
static const struct value *sliced_value(const struct lowering *lw, int64_t *starts)
{
	const struct hlo_instr *instr = lw->instr, *whole = hlo_operand(instr, 0);
	int64_t dim, first, last;

	if (whole->opcode != HLO_CONCATENATE)
		return operand_of(lw, 0);
	dim = whole->dimensions.items[0];
	first = starts[dim];
	last = first + (instr->shape.dims[dim] - 1) * instr->slice[dim].stride;
	for (int i = 0; i < whole->operands.count && first >= 0; i++) {
		const struct value *piece = lw->facts[hlo_operand(whole, i)->id].leaves.items[0];

		if (last < piece->shape.dims[dim] && value_plain(piece) &&
		    !value_plain(piece)->fetch) {
			starts[dim] = first;
			return piece;
		}
		first -= piece->shape.dims[dim];
		last -= piece->shape.dims[dim];
	}
	return operand_of(lw, 0);
}

struct value *lower_slice(struct lowering *lw)
{
	const struct hlo_instr *instr = lw->instr;
	int64_t starts[HOD_MAX_RANK];
	struct value *value;

	for (int dim = 0; dim < instr->shape.rank; dim++)
		starts[dim] = instr->slice[dim].start;
	value = value_copy(lw, sliced_value(lw, starts));
	for (int dim = 0; dim < instr->shape.rank; dim++)
		value = value_slice_dim(lw, value, dim, starts[dim], instr->shape.dims[dim],
					instr->slice[dim].stride);
	return value;
}

struct value *lower_reverse(struct lowering *lw)
{
	const struct hlo_instr *instr = lw->instr;
	struct value *value = value_copy(lw, operand_of(lw, 0));

	for (int dim = 0; dim < instr->shape.rank; dim++)
		if (hlo_ints_contain(&instr->dimensions, dim))
			value = value_slice_dim(lw, value, dim, instr->shape.dims[dim] - 1,
						instr->shape.dims[dim], -1);
	return value;
}

struct value *lower_concatenate(struct lowering *lw)
{
	struct hod_view shape = shape_of(&lw->instr->shape);
	struct hod_view whole = new_tensor(lw, &shape, lw->facts[lw->instr->id].order);
	int dim = (int)lw->instr->dimensions.items[0];
	int64_t start = 0;

	if (interleave_in_call(lw, &whole))
		return value_of_view(lw, &whole);
	start_tensor(lw, &whole);
	for (int i = 0; i < lw->instr->operands.count; i++) {
		const struct value *piece = operand_of(lw, i);
		struct hod_view place = whole;

		hod_view_slice_dim(&place, dim, start, piece->shape.dims[dim], 1);
		store(lw, piece, &place);
		start += piece->shape.dims[dim];
	}
	return value_of_view(lw, &whole);
}

struct value *lower_pad(struct lowering *lw)
{
	struct hod_view shape = shape_of(&lw->instr->shape);
	struct value *padding = value_broadcast(lw, operand_of(lw, 1), &shape, NULL);
	struct value *kept = operand_of(lw, 0);
	struct hod_view whole = new_tensor(lw, &shape, lw->facts[lw->instr->id].order);
	struct hod_view place = whole;

	for (int dim = 0; dim < shape.rank; dim++) {
		const struct hlo_pad_dim *pad = &lw->instr->padding[dim];
		int64_t step = pad->interior + 1;
		/* Negative padding cuts elements off. */
		int64_t first = hod_div_up(hod_max(-pad->low, 0), step);
		int64_t end = hod_min(kept->shape.dims[dim],
				      hod_div_up(hod_max(shape.dims[dim] - pad->low, 0), step));

		if (end <= first)
			return padding;
		kept = value_slice_dim(lw, kept, dim, first, end - first, 1);
		hod_view_slice_dim(&place, dim, pad->low + first * step, end - first, step);
	}
	if (hod_view_elements(&place) == hod_view_elements(&whole))
		return value_copy(lw, kept);
	store(lw, padding, &whole);
	store(lw, kept, &place);
	return value_of_view(lw, &whole);
}

/* A bitcast-convert between types of different widths reads the same bytes another way. */
struct value *lower_width_change(struct lowering *lw)
{
	struct hod_view stored = store_new(lw, operand_of(lw, 0), NULL);
	struct hod_view view = shape_of(&lw->instr->shape);

	view.buffer = stored.buffer;
	view.origin = lw->origin;
	return value_of_view(lw, &view);
}
