// SPDX-License-Identifier: MIT
/*
 * ragged-dot, as mixtures of experts use it, becomes a dot with one masked copy of the left operand
 * for each group. That is how JAX runs it on a CPU, and takes as many times the arithmetic. Where
 * they can, the experts pass makes a routed dot of it, and lowering a grouped dot of the form that
 * gives the weights' gradient.
 */
#include "compiler/hlo/passes/expand_ragged.h"

#include "compiler/hlo/passes/expand.h"
#include "compiler/hlo/text/scanner.h"

/* A list of dimensions that the parser kept as text; a malformed one is {-1}. */
static struct hlo_ints read_dims(struct hlo_builder *builder, const struct hlo_instr *instr,
				 const char *key)
{
	struct hod_diag ignored = {};
	struct hlo_scanner in = hlo_scanner_of(builder->module->arena,
					       hlo_attribute(instr, key) ?: "{}", &ignored);
	struct hlo_ints dims = hlo_scan_ints(&in, "{", "}");
	int64_t invalid = -1;

	return in.failed ? hlo_ints_of(builder->module->arena, 1, &invalid) : dims;
}

struct hlo_instr *hlo_build_groups(struct hlo_builder *b, struct hlo_instr *sizes, int64_t length)
{
	int batched = sizes->shape.rank - 1, rank = 2 + batched;
	int64_t count = sizes->shape.dims[batched], all[] = { *sizes->shape.dims, count, count };
	int64_t *dims = all + !batched, placed[] = { !batched, 2 };
	struct hlo_shape shape = hlo_array_shape(HOD_S32, rank, dims);
	struct hlo_instr *other = hlo_build_iota(b, shape, rank - 1);
	struct hlo_instr *own = hlo_build_iota(b, shape, batched);
	struct hlo_instr *counts = hlo_compare(b, HOD_LE, other, own), *ends;

	sizes = hlo_build_broadcast(b, hlo_build_convert(b, sizes, HOD_S32), rank, dims, placed);
	ends = hlo_reduce(b, HOD_ADD, hlo_select(b, counts, sizes, hlo_splat(b, sizes, 0)),
			  2U << batched);
	dims[batched] = length;
	own = hlo_build_iota(b, hlo_array_shape(HOD_S32, rank, dims), batched);
	counts = hlo_compare(b, HOD_LE, hlo_build_broadcast(b, ends, rank, dims, placed), own);
	return hlo_reduce(b, HOD_ADD, hlo_build_convert(b, counts, HOD_S32), 2U << batched);
}

/* @lhs with a new first dimension of @count groups, and zeros where @ragged lies outside that one. */
static struct hlo_instr *mask(struct hlo_builder *builder, struct hlo_instr *lhs,
			      struct hlo_instr *groups, int64_t count, int ragged)
{
	int64_t dims[HOD_MAX_RANK] = { count }, placed[HOD_MAX_RANK];
	enum hod_type type = lhs->shape.type;
	int rank = lhs->shape.rank + 1;
	struct hlo_instr *choices[3];

	/* Not every narrow type has a zero to mask with. */
	if (hod_type_bits(type) <= 8 && type >= HOD_TYPE_COUNT)
		lhs = hlo_build_convert(builder, lhs, hod_type_is_float(type) ? HOD_F32 : HOD_S32);
	memcpy(dims + 1, lhs->shape.dims, lhs->shape.rank * sizeof(*dims));
	for (int d = 0; d < HOD_MAX_RANK; d++)
		placed[d] = d + 1;
	groups = hlo_build_broadcast(builder, groups, rank, dims, placed + ragged);
	choices[0] = hlo_compare(builder, HOD_EQ, groups,
				 hlo_build_iota(builder, groups->shape, 0));
	choices[1] = hlo_build_broadcast(builder, lhs, rank, dims, placed);
	choices[2] = hlo_build_zeros(builder, &choices[1]->shape);
	return hlo_build_elementwise(builder, HOD_SELECT, lhs->shape.type, choices);
}

/* The dot's dimension numbers. Where the right operand has a group dimension, it is summed over. */
static struct hlo_dot_dims *dot_numbers(struct hlo_builder *builder,
					const struct hlo_ragged_dims *given)
{
	struct hlo_dot_dims *dot = hod_new(builder->module->arena, struct hlo_dot_dims, 1);

	for (int side = 0; side < 2; side++) {
		struct hlo_ints *dims = &dot->contracting[side];

		dims->items = hod_new(builder->module->arena, int64_t,
				      given->contracting[side].count + 1);
		if (given->group.count)
			dims->items[dims->count++] = side ? *given->group.items : 0;
		hod_vec_for_each(dim, &given->contracting[side])
			dims->items[dims->count++] = *dim < 0 ? -1 : *dim + !side;
	}
	dot->ragged = true;
	return dot;
}

struct hlo_instr *hlo_build_masked_dot(struct hlo_builder *builder, struct hlo_shape shape,
				       const struct hlo_ragged_dims *dims,
				       struct hlo_instr *const *operands, int64_t count)
{
	struct hlo_instr *masked = mask(builder, operands[0], operands[2], count,
					(int)*dims->ragged.items);
	struct hlo_instr *dot = hlo_build(builder, HLO_DOT, shape, 2,
					  (struct hlo_instr *[]){ masked, operands[1] });

	dot->dot = dot_numbers(builder, dims);
	if (!hlo_allows_tf32(builder->origin))
		hlo_set_attribute(builder->module->arena, dot, "operand_precision",
				  "{highest,highest}");
	/* Take it off again: it may be unsound, or need its operands converted first. */
	builder->computation->instrs.count--;
	if (!hlo_is_sound(builder, dot, &shape))
		return NULL;
	return hlo_build_clone(builder, hlo_unify_types(builder, dot), dot->name);
}

static bool is_expandable(const struct hlo_instr *instr, const struct hlo_ints *ragged)
{
	const struct hlo_shape *lhs, *sizes;

	if (instr->operands.count != 3)
		return false;
	lhs = &hlo_operand(instr, 0)->shape;
	sizes = &hlo_operand(instr, 2)->shape;
	return lhs->type < HOD_ELEMENT_TYPE_COUNT && lhs->rank < HOD_MAX_RANK && sizes->rank &&
	       hod_type_is_integer(sizes->type) && sizes->dims[sizes->rank - 1] <= INT16_MAX &&
	       ragged->count == 1 && *ragged->items >= 0 && *ragged->items < lhs->rank &&
	       hlo_shape_elements(lhs) < HLO_MAX_BYTES >> 18;
}

struct hlo_instr *hlo_expand_ragged_dot(struct hlo_builder *b, struct hlo_instr *instr)
{
	struct hlo_ragged_dims dims = {
		.batch = { read_dims(b, instr, "lhs_batch_dims"),
			   read_dims(b, instr, "rhs_batch_dims") },
		.contracting = { read_dims(b, instr, "lhs_contracting_dims"),
				 read_dims(b, instr, "rhs_contracting_dims") },
		.ragged = read_dims(b, instr, "lhs_ragged_dims"),
		.group = read_dims(b, instr, "rhs_group_dims"),
	};
	struct hlo_instr *operands[3], *sizes;

	if (!is_expandable(instr, &dims.ragged))
		return instr;
	if (dims.batch[0].count)
		return hlo_merge_ragged_batch(b, instr, &dims) ?: instr;
	sizes = hlo_operand(instr, 2);
	if (sizes->shape.rank > 1)
		return instr;
	operands[0] = hlo_operand(instr, 0);
	operands[1] = hlo_operand(instr, 1);
	operands[2] = hlo_build_groups(b, sizes, operands[0]->shape.dims[*dims.ragged.items]);
	return hlo_build_masked_dot(b, instr->shape, &dims, operands, *sizes->shape.dims) ?: instr;
}
