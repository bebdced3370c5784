// SPDX-License-Identifier: MIT
#include "compiler/hlo/passes/experts/part.h"

bool hlo_has_parts(const struct hlo_instr *instr)
{
	hod_vec_for_each(operand, &instr->operands)
		if (!hlo_shape_elements(&(*operand)->shape))
			return false;
	switch (instr->opcode) {
	case HLO_BROADCAST:
	case HLO_CONCATENATE:
	case HLO_ELEMENTWISE:
	case HLO_GATHER:
	case HLO_PAD:
	case HLO_REDUCE:
	case HLO_RESHAPE:
	case HLO_REVERSE:
	case HLO_SLICE:
	case HLO_TRANSPOSE:
		return hlo_shape_is_array(&instr->shape) && !instr->control_predecessors.count;
	default:
		return false;
	}
}

/* Number @count, from 0, of the dimensions that are in neither list. */
static int nth_other(const struct hlo_ints *a, const struct hlo_ints *b, int count)
{
	for (int dim = 0;; dim++)
		if (!hlo_ints_contain(a, dim) && !hlo_ints_contain(b, dim) && !count--)
			return dim;
}

static int reshape_source(const struct hlo_shape *to, const struct hlo_shape *from, int dim)
{
	int64_t outer = hod_product(to->dims, dim);

	for (int d = 0; d < from->rank; d++)
		if (from->dims[d] > 1 && hod_product(from->dims, d) == outer)
			return d;
	return HLO_BLOCKED;
}

static int gather_source(const struct hlo_instr *gather, int index, int dim)
{
	const struct hlo_index_dims *numbers = gather->indexing;
	int at = hlo_ints_find(&numbers->offset_dims, dim), batch = dim;

	if (at != HOD_NONE) {
		at = nth_other(&numbers->collapsed_dims, &numbers->operand_batching_dims, at);
		if (gather->slice_sizes.items[at] != hlo_operand(gather, 0)->shape.dims[at])
			return HLO_BLOCKED;
		return index ? HOD_NONE : at;
	}
	for (int i = 0; i < numbers->offset_dims.count; i++)
		batch -= numbers->offset_dims.items[i] < dim;
	batch += batch >= numbers->index_vector_dim;
	at = hlo_ints_find(&numbers->indices_batching_dims, batch);
	if (index)
		return batch;
	return at == HOD_NONE ? HOD_NONE : (int)numbers->operand_batching_dims.items[at];
}

int hlo_source_dim(const struct hlo_instr *instr, int index, int dim)
{
	const struct hlo_shape *from = &hlo_operand(instr, index)->shape;
	const struct hlo_ints *named = &instr->dimensions;
	int at;

	switch (instr->opcode) {
	case HLO_BROADCAST:
		at = hlo_ints_find(named, dim);
		return at == HOD_NONE || from->dims[at] == 1 ? HOD_NONE : at;
	case HLO_GATHER:
		return gather_source(instr, index, dim);
	case HLO_PAD:
		if (instr->padding[dim].low || instr->padding[dim].high ||
		    instr->padding[dim].interior)
			return HLO_BLOCKED;
		return index ? HOD_NONE : dim;
	case HLO_REDUCE:
		return index ? HOD_NONE : nth_other(named, named, dim);
	case HLO_RESHAPE:
		return reshape_source(&instr->shape, from, dim);
	case HLO_TRANSPOSE:
		return (int)named->items[dim];
	default:
		if (hlo_ints_contain(named, dim) || dim >= from->rank)
			return HLO_BLOCKED;
		return from->dims[dim] == instr->shape.dims[dim] ? dim : HLO_BLOCKED;
	}
}

struct hlo_instr *hlo_build_part(struct hlo_builder *b, const struct hlo_instr *instr,
				 const int64_t *dims, struct hlo_instr *const *operands)
{
	struct hlo_instr *part = hlo_build_clone(b, instr, hlo_unique_name(b, instr->name, NULL));
	struct hod_arena *arena = b->module->arena;
	int rank = instr->shape.rank;

	part->shape = hlo_array_shape(instr->shape.type, rank, dims);
	for (int i = 0; i < part->operands.count; i++)
		part->operands.items[i] = operands[i];
	if (instr->opcode == HLO_SLICE) {
		part->slice = hod_dup(arena, instr->slice, rank);
		for (int d = 0; d < rank; d++)
			if (dims[d] != instr->shape.dims[d])
				part->slice[d] = (struct hlo_slice_dim){ 0, dims[d], 1 };
	}
	if (instr->opcode == HLO_GATHER) {
		struct hlo_ints *sizes = &part->slice_sizes;

		*sizes = hlo_ints_of(arena, sizes->count, sizes->items);
		for (int d = 0; d < sizes->count; d++)
			sizes->items[d] = hod_min(sizes->items[d], operands[0]->shape.dims[d]);
	}
	return part;
}
