// SPDX-License-Identifier: MIT
/*
 * A batch of ragged-dots, as vmap makes, becomes a single one. The rows of all members are sorted by
 * their groups. Each member has groups of its own, unless all have the same weights: then an expert
 * is read once for the whole batch.
 */
#include "compiler/hlo/passes/expand_ragged.h"
#include "compiler/hlo/permute.h"

/**
 * struct batch - A batched ragged-dot.
 * @rank: Its batch dimensions, which come first in both factors and in the sizes.
 * @members: Their product.
 * @groups: Of one member.
 * @rows: Of one member: its positions along the ragged dimension.
 * @ragged: That dimension of the left factor.
 * @other: The right factor's groups or, if the rows are summed over, its rows.
 */
struct batch {
	int rank;
	int64_t members, groups, rows;
	int ragged, other;
};

static bool comes_first(const struct hlo_ints *dims, const struct hlo_shape *shape,
			const struct hlo_shape *sizes)
{
	for (int d = 0; d < dims->count; d++)
		if (dims->items[d] != d || shape->dims[d] != sizes->dims[d])
			return false;
	return dims->count == sizes->rank - 1;
}

/* Whether @dims is one dimension of @shape, after the batch. */
static bool names_one(const struct hlo_ints *dims, const struct hlo_shape *shape, int batch)
{
	return dims->count == 1 && *dims->items >= batch && *dims->items < shape->rank;
}

static bool find_batch(const struct hlo_instr *instr, const struct hlo_ragged_dims *dims,
		       struct batch *batch)
{
	const struct hlo_shape *lhs = &hlo_operand(instr, 0)->shape;
	const struct hlo_shape *rhs = &hlo_operand(instr, 1)->shape;
	const struct hlo_shape *sizes = &hlo_operand(instr, 2)->shape;
	const struct hlo_ints *summed = dims->contracting;
	const struct hlo_ints *other = dims->group.count ? &dims->group : &summed[1];
	int rank = dims->batch[0].count;

	if (lhs->rank != rank + 2 || rhs->rank != rank + 2 + dims->group.count ||
	    dims->batch[1].count != rank || !comes_first(&dims->batch[0], lhs, sizes) ||
	    !comes_first(&dims->batch[1], rhs, sizes) || !names_one(&dims->ragged, lhs, rank) ||
	    !names_one(&summed[0], lhs, rank) || !names_one(&summed[1], rhs, rank) ||
	    !names_one(other, rhs, rank))
		return false;
	*batch = (struct batch){ .rank = rank,
				 .members = hod_product(sizes->dims, rank),
				 .groups = sizes->dims[rank],
				 .rows = lhs->dims[*dims->ragged.items],
				 .ragged = (int)*dims->ragged.items,
				 .other = (int)*other->items };
	if (dims->group.count)
		return *summed[0].items != batch->ragged && *summed[1].items != batch->other &&
		       rhs->dims[batch->other] == batch->groups;
	return *summed[0].items == batch->ragged && rhs->dims[batch->other] == batch->rows;
}

/* Whether @value is seen to be the same all along @dim. */
static bool is_repeated(const struct hlo_instr *value, int64_t dim)
{
	while (value->opcode == HLO_TRANSPOSE ||
	       (value->opcode == HLO_ELEMENTWISE && value->scalar_op == HOD_CONVERT)) {
		dim = value->opcode == HLO_TRANSPOSE ? value->dimensions.items[dim] : dim;
		value = hlo_operand(value, 0);
	}
	return value->shape.dims[dim] == 1 ||
	       (value->opcode == HLO_BROADCAST && !hlo_ints_contain(&value->dimensions, dim));
}

/* The weights of the first member if all have the same; else @weights. */
static struct hlo_instr *distinct_weights(struct hlo_builder *b, const struct batch *batch,
					  struct hlo_instr *weights)
{
	for (int d = 0; d < batch->rank; d++)
		if (!is_repeated(weights, d))
			return weights;
	for (int d = 0; d < batch->rank; d++)
		weights = hlo_take(b, weights, d, 0, 1, 1);
	return weights;
}

/* @value with the batch and @dim joined in its first dimension. The others keep their order. */
static struct hlo_instr *join_with_batch(struct hlo_builder *b, const struct batch *batch,
					 struct hlo_instr *value, int dim)
{
	int64_t order[HOD_MAX_RANK], dims[HOD_MAX_RANK];

	for (int d = 0; d < value->shape.rank; d++)
		order[d] = d == batch->rank ? dim : d - (d > batch->rank && d <= dim);
	value = hlo_build_transpose(b, value, order);
	memcpy(dims, value->shape.dims, sizeof(dims));
	dims[batch->rank] = hod_product(dims, batch->rank + 1);
	return hlo_build_reshape(b, value, value->shape.rank - batch->rank, dims + batch->rank);
}

/* Sorts all rows by their groups, of which there are @count in all. Rows with none come last. */
static struct hlo_sorting sort_by_group(struct hlo_builder *b, const struct batch *batch,
					struct hlo_instr *sizes, int64_t count)
{
	struct hlo_instr *groups, *first, *has_one;

	sizes = hlo_build_reshape(b, sizes, 2, (int64_t[]){ batch->members, batch->groups });
	groups = hlo_build_groups(b, sizes, batch->rows);
	if (count > batch->groups) {
		has_one = hlo_compare_with(b, HOD_LT, groups, (double)batch->groups);
		first = hlo_build_iota(b, groups->shape, 0);
		first = hlo_with(b, HOD_MULTIPLY, first, (double)batch->groups);
		groups = hlo_select(b, has_one, hlo_add(b, groups, first),
				    hlo_splat(b, groups, (double)count));
	}
	return hlo_sort_keys(b, hlo_build_reshape(b, groups, 1,
						  &(int64_t){ batch->members * batch->rows }));
}

/* The plain dot of @instr's rows, sorted, and @rhs, whose dimension @depth is summed over. */
static struct hlo_instr *multiply(struct hlo_builder *b, const struct hlo_instr *instr,
				  const struct batch *batch, const struct hlo_sorting *sorting,
				  struct hlo_instr *rhs, int64_t depth)
{
	struct hlo_instr *rows = join_with_batch(b, batch, hlo_operand(instr, 0), batch->ragged);
	struct hlo_instr *operands[] = { hlo_permute_rows(b, rows, sorting->forth), rhs,
					 sorting->keys };
	int64_t zero = 0, has_stack = rhs->shape.rank == 3;
	int64_t count = has_stack ? *rhs->shape.dims : batch->members * batch->groups;
	int64_t dims[] = { count, rows->shape.dims[!has_stack],
			   rhs->shape.dims[has_stack ? 3 - depth : 1] };
	struct hlo_ragged_dims plain = { .contracting = { { 1, &has_stack }, { 1, &depth } },
					 .ragged = { 1, &zero },
					 .group = { (int)has_stack, &zero } };

	return hlo_build_masked_dot(
		b, hlo_array_shape(instr->shape.type, 3 - (int)has_stack, dims + has_stack), &plain,
		operands, count);
}

/* The result of @instr, from the rows of all members or from a matrix for each of their groups. */
static struct hlo_instr *split_batch(struct hlo_builder *b, const struct hlo_instr *instr,
				     const struct batch *batch, struct hlo_instr *matrices)
{
	int by_group = matrices->shape.rank - 2, rank = batch->rank + matrices->shape.rank;
	int64_t dims[HOD_MAX_RANK], order[HOD_MAX_RANK];

	memcpy(dims, hlo_operand(instr, 2)->shape.dims, batch->rank * sizeof(*dims));
	memcpy(dims + batch->rank, matrices->shape.dims, matrices->shape.rank * sizeof(*dims));
	dims[batch->rank] /= batch->members;
	/* The groups of a result come before its batch. */
	for (int d = 0; d < rank; d++)
		order[d] = !by_group || d > batch->rank ? d : d ? d - 1 : batch->rank;
	matrices = hlo_build_transpose(b, hlo_build_reshape(b, matrices, rank, dims), order);
	return hlo_shape_compatible(&matrices->shape, &instr->shape) ? matrices : NULL;
}

struct hlo_instr *hlo_merge_ragged_batch(struct hlo_builder *b, const struct hlo_instr *instr,
					 const struct hlo_ragged_dims *dims)
{
	struct hlo_instr *rhs = hlo_operand(instr, 1), *sizes = hlo_operand(instr, 2), *product;
	struct hlo_sorting sorting;
	int64_t count, depth = 0;
	struct batch batch;

	if (!hlo_shape_is_array(&instr->shape) || !find_batch(instr, dims, &batch))
		return NULL;
	if (!hlo_shape_elements(&hlo_operand(instr, 0)->shape) ||
	    !hlo_shape_elements(&rhs->shape) || !batch.groups)
		return hlo_build_zeros(b, &instr->shape);
	rhs = join_with_batch(b, &batch, dims->group.count ? distinct_weights(b, &batch, rhs) : rhs,
			      batch.other);
	count = dims->group.count ? *rhs->shape.dims : batch.members * batch.groups;
	if (count > INT16_MAX || batch.members * batch.rows > INT32_MAX)
		return NULL;
	sorting = sort_by_group(b, &batch, sizes, count);
	if (dims->group.count)
		depth = *dims->contracting[1].items - batch.rank +
			(*dims->contracting[1].items < batch.other);
	else
		rhs = hlo_permute_rows(b, rhs, sorting.forth);
	product = multiply(b, instr, &batch, &sorting, rhs, depth);
	if (product && dims->group.count)
		product = hlo_permute_rows(b, product, sorting.back);
	return product ? split_batch(b, instr, &batch, product) : NULL;
}
