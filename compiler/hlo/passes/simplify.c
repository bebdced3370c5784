// SPDX-License-Identifier: MIT
#include "compiler/hlo/arith.h"
#include "compiler/hlo/passes/passes.h"
#include "compiler/hlo/passes/fold.h"
#include "compiler/hlo/passes/unpool.h"

/* A shorter list of positions makes no mask that is worth skipping. */
#define LEAST_POSITIONS 256

static struct hlo_instr *spread(struct hlo_builder *builder, struct hlo_instr *scalar,
				const struct hlo_shape *shape)
{
	return hlo_build_broadcast(builder, scalar, shape->rank, shape->dims, NULL);
}

static struct hlo_instr *simplify_elementwise(struct hlo_builder *builder, struct hlo_instr *instr)
{
	uint64_t bits;

	if (hlo_fold(instr, &bits))
		return spread(builder, hlo_build_scalar(builder, instr->shape.type, bits),
			      &instr->shape);
	return hlo_unchanged_operand(instr) ?: instr;
}

/* Whether the @count integers at @data rise by one from each to the next. */
static bool counts_up(enum hod_type type, const char *data, int64_t count)
{
	uint64_t next = hod_bits_to_index(type, hod_bits_load(type, data));

	for (int64_t i = 0; i < count; i++, data += hod_type_size(type))
		if ((uint64_t)hod_bits_to_index(type, hod_bits_load(type, data)) != next++)
			return false;
	return true;
}

/* JAX spells the ends of local windows as lists. As iotas they tell what the mask hides. */
static struct hlo_instr *simplify_constant(struct hlo_builder *builder, struct hlo_instr *instr)
{
	const struct hlo_shape *shape = &instr->shape;
	struct hlo_instr *iota;
	uint64_t first;
	int dim = 0;

	if (!instr->literal || !hod_type_is_integer(shape->type) || hod_type_bits(shape->type) < 32)
		return instr;
	while (dim < shape->rank && shape->dims[dim] < LEAST_POSITIONS)
		dim++;
	if (dim == shape->rank || shape->dims[dim] != hlo_shape_elements(shape) ||
	    !counts_up(shape->type, instr->literal, shape->dims[dim]))
		return instr;
	iota = hlo_build_iota(builder, *shape, dim);
	first = hod_bits_load(shape->type, instr->literal);
	return first ? hlo_add(builder, iota, hlo_splat_bits(builder, iota, first)) : iota;
}

static bool is_identity_list(const struct hlo_ints *list, int rank)
{
	for (int d = 0; d < list->count; d++)
		if (list->items[d] != d)
			return false;
	return list->count == rank;
}

static struct hlo_instr *simplify_reshape(struct hlo_builder *builder, struct hlo_instr *instr)
{
	struct hlo_instr *input = hlo_operand(instr, 0);

	if (input->opcode == HLO_RESHAPE)
		return hlo_build_reshape(builder, hlo_operand(input, 0), instr->shape.rank,
					 instr->shape.dims);
	return hlo_shape_same_dims(&input->shape, &instr->shape) ? input : instr;
}

static struct hlo_instr *simplify_broadcast(struct hlo_builder *builder, struct hlo_instr *instr)
{
	struct hlo_instr *input = hlo_operand(instr, 0);
	int64_t placed[HOD_MAX_RANK];

	if (is_identity_list(&instr->dimensions, instr->shape.rank))
		return input;
	if (input->opcode != HLO_BROADCAST)
		return instr;
	for (int d = 0; d < input->dimensions.count; d++)
		placed[d] = instr->dimensions.items[input->dimensions.items[d]];
	return hlo_build_broadcast(builder, hlo_operand(input, 0), instr->shape.rank,
				   instr->shape.dims, placed);
}

static struct hlo_instr *simplify_transpose(struct hlo_builder *builder, struct hlo_instr *instr)
{
	struct hlo_instr *input = hlo_operand(instr, 0);
	int64_t order[HOD_MAX_RANK];

	if (is_identity_list(&instr->dimensions, instr->shape.rank))
		return input;
	if (input->opcode != HLO_TRANSPOSE)
		return instr;
	for (int d = 0; d < instr->shape.rank; d++)
		order[d] = input->dimensions.items[instr->dimensions.items[d]];
	return hlo_build_transpose(builder, hlo_operand(input, 0), order);
}

static struct hlo_instr *simplify_movement(struct hlo_builder *builder, struct hlo_instr *instr)
{
	struct hlo_instr *input = hlo_operand(instr, 0);

	if (input->opcode == HLO_BROADCAST && !hlo_operand(input, 0)->shape.rank)
		return spread(builder, hlo_operand(input, 0), &instr->shape);
	switch (instr->opcode) {
	case HLO_BROADCAST:
		return simplify_broadcast(builder, instr);
	case HLO_RESHAPE:
		return simplify_reshape(builder, instr);
	case HLO_TRANSPOSE:
		return simplify_transpose(builder, instr);
	case HLO_REVERSE:
		return instr->dimensions.count ? instr : input;
	default: /* A slice of everything. */
		return hlo_shape_same_dims(&input->shape, &instr->shape) ? input : instr;
	}
}

static struct hlo_instr *simplify_pad(struct hlo_instr *instr)
{
	for (int d = 0; d < instr->shape.rank; d++)
		if (instr->padding[d].low || instr->padding[d].high || instr->padding[d].interior)
			return instr;
	return hlo_operand(instr, 0);
}

/* A few rows of an embedding table are converted, and not the table. */
static struct hlo_instr *simplify_gather(struct hlo_builder *builder, struct hlo_instr *instr)
{
	struct hlo_instr *table = hlo_operand(instr, 0), *rows;

	if (table->opcode != HLO_ELEMENTWISE || table->scalar_op != HOD_CONVERT ||
	    hod_product(instr->shape.dims, instr->shape.rank) >=
		    hod_product(table->shape.dims, table->shape.rank))
		return instr;
	rows = hlo_build_clone(builder, instr, hlo_unique_name(builder, instr->name, NULL));
	rows->operands.items[0] = hlo_operand(table, 0);
	rows->shape.type = hlo_operand(table, 0)->shape.type;
	return hlo_build_convert(builder, rows, instr->shape.type);
}

/* An operand from @first on that is all of the result, or else @instr. */
static struct hlo_instr *find_whole(struct hlo_instr *instr, int first, int last)
{
	for (int i = first; i <= last; i++)
		if (hlo_shape_same_dims(&hlo_operand(instr, i)->shape, &instr->shape))
			return hlo_operand(instr, i);
	return instr;
}

/* A tuple of all the elements of another, in order, is that tuple. */
static struct hlo_instr *simplify_tuple(struct hlo_instr *instr)
{
	struct hlo_instr *whole = NULL;

	for (int i = 0; i < instr->operands.count; i++) {
		const struct hlo_instr *element = hlo_operand(instr, i);

		if (element->opcode != HLO_GET_TUPLE_ELEMENT || element->index != i ||
		    (whole && whole != hlo_operand(element, 0)))
			return instr;
		whole = hlo_operand(element, 0);
	}
	return whole && whole->shape.n_elements == instr->operands.count ? whole : instr;
}

static struct hlo_instr *simplify(struct hlo_builder *builder, struct hlo_instr *instr, void *data)
{
	(void)data;
	switch (instr->opcode) {
	case HLO_CONSTANT:
		return simplify_constant(builder, instr);
	case HLO_ELEMENTWISE:
		return simplify_elementwise(builder, instr);
	case HLO_BROADCAST:
	case HLO_DYNAMIC_SLICE:
	case HLO_RESHAPE:
	case HLO_REVERSE:
	case HLO_SLICE:
	case HLO_TRANSPOSE:
		return simplify_movement(builder, instr);
	case HLO_CONCATENATE:
		return find_whole(instr, 0, instr->operands.count - 1);
	case HLO_DYNAMIC_UPDATE_SLICE:
		return find_whole(instr, 1, 1);
	case HLO_GATHER:
		return simplify_gather(builder, instr);
	case HLO_PAD:
		return simplify_pad(instr);
	case HLO_REDUCE_WINDOW:
		return hlo_unpool(builder, instr);
	case HLO_GET_TUPLE_ELEMENT:
		if (hlo_operand(instr, 0)->opcode != HLO_TUPLE)
			return instr;
		return hlo_operand(hlo_operand(instr, 0), (int)instr->index);
	case HLO_TUPLE:
		return simplify_tuple(instr);
	default:
		return instr;
	}
}

int hlo_pass_simplify(struct hlo_module *module, struct hod_diag *diag)
{
	return hlo_rewrite(module, simplify, NULL, diag);
}
