// SPDX-License-Identifier: MIT
/*
 * einsum("td,tkfd->tkf", x, w[chosen]) copies an expert for each of its rows. As a routed dot, the
 * rows are sorted by their experts instead, multiplied, and put back in their places.
 *
 * The dimensions of the dot fall in four classes. A "choice" is one index of the gather; it may be
 * a batch, a free or a summed dimension of the dot. "Depth" is whatever else is summed over. "Rows"
 * and "columns" are the other free dimensions of the activations and of the weights.
 */
#include "compiler/hlo/passes/experts/route.h"

#include "compiler/hlo/permute.h"

/* Smaller matrices are multiplied faster than a loop goes round. */
#define LEAST_ELEMENTS 1024
#define MOST_EXPERTS 1024

enum dim_class {
	CHOICE,
	ROW,
	DEPTH,
	COLUMN,
	CLASSES
};

/* One dimension of the dot, and which it is of the weights, the activations and the result. */
struct axis {
	enum dim_class class;
	int64_t size;
	int weights, activations, result;
};

struct space {
	struct axis axes[2 * HOD_MAX_RANK];
	int count;
	int64_t sizes[CLASSES];
};

static void add_axis(struct space *space, struct axis axis)
{
	int at = space->count++;

	for (; at && (space->axes[at - 1].class > axis.class ||
		      (space->axes[at - 1].class == axis.class &&
		       space->axes[at - 1].weights > axis.weights));
	     at--)
		space->axes[at] = space->axes[at - 1];
	space->axes[at] = axis;
	space->sizes[axis.class] *= axis.size;
}

/*
 * Lists the axes by class and then as the weights, operand @side, have them. False if the two
 * factors share a batch that is no choice.
 */
static bool list_axes(const struct hlo_instr *dot, int side, uint32_t choices, struct space *space)
{
	const struct hlo_dot_dims *numbers = dot->dot;
	int batches = numbers->batch[0].count, result = batches;

	*space = (struct space){ .sizes = { 1, 1, 1, 1 } };
	for (int i = 0; i < batches + numbers->contracting[0].count; i++) {
		const struct hlo_ints *lists = i < batches ? numbers->batch : numbers->contracting;
		int at = i < batches ? i : i - batches, dim = (int)lists[side].items[at];
		struct axis axis = { i < batches || (choices >> dim & 1) ? CHOICE : DEPTH,
				     hlo_operand(dot, side)->shape.dims[dim], dim,
				     (int)lists[!side].items[at], i < batches ? i : HOD_NONE };

		if (i < batches && axis.size > 1 && !(choices >> dim & 1))
			return false;
		add_axis(space, axis);
	}
	for (int i = 0; i < 2; i++) {
		const struct hlo_shape *shape = &hlo_operand(dot, i)->shape;

		for (int dim = 0; dim < shape->rank; dim++) {
			struct axis axis = { ROW, shape->dims[dim], HOD_NONE, dim, result };

			if (hlo_ints_contain(&numbers->batch[i], dim) ||
			    hlo_ints_contain(&numbers->contracting[i], dim))
				continue;
			if (i == side)
				axis = (struct axis){ choices >> dim & 1 ? CHOICE : COLUMN,
						      axis.size, dim, HOD_NONE, result };
			add_axis(space, axis);
			result++;
		}
	}
	return space->count <= HOD_MAX_RANK;
}

/* The expert of each choice, clamped as a gather does it. */
static struct hlo_instr *chosen_experts(struct hlo_builder *b, const struct hlo_expert *expert)
{
	int64_t count = hlo_shape_elements(&expert->indices->shape);
	struct hlo_instr *chosen = hlo_build_reshape(b, expert->indices, 1, &count);

	chosen = hlo_build_convert(b, chosen,
				   hod_type_is_signed(chosen->shape.type) ? HOD_S64 : HOD_U64);
	chosen = hlo_with(b, HOD_MINIMUM, hlo_with(b, HOD_MAXIMUM, chosen, 0),
			  (double)(expert->count - 1));
	return hlo_build_convert(b, chosen, HOD_S32);
}

/* The activations over (choices, rows, depth). */
static struct hlo_instr *spread_rows(struct hlo_builder *b, const struct space *space,
				     struct hlo_instr *activations)
{
	int64_t dims[HOD_MAX_RANK], order[HOD_MAX_RANK], placed[HOD_MAX_RANK];
	int rank = 0, own = 0;

	for (; rank < space->count && space->axes[rank].class != COLUMN; rank++) {
		dims[rank] = space->axes[rank].size;
		if (space->axes[rank].activations == HOD_NONE)
			continue;
		order[own] = space->axes[rank].activations;
		placed[own++] = rank;
	}
	return hlo_build_broadcast(b, hlo_build_transpose(b, activations, order), rank, dims,
				   placed);
}

/* From @products over (choices, rows, columns) to the result of the dot. */
static struct hlo_instr *arrange_result(struct hlo_builder *b, const struct space *space,
					struct hlo_instr *products)
{
	int64_t dims[HOD_MAX_RANK], order[HOD_MAX_RANK];
	int rank = 0, kept = 0;
	uint32_t summed = 0;

	for (const struct axis *axis = space->axes; axis < space->axes + space->count; axis++) {
		if (axis->class == DEPTH)
			continue;
		if (axis->result == HOD_NONE)
			summed |= 1U << rank;
		else
			order[axis->result] = kept++;
		dims[rank++] = axis->size;
	}
	products = hlo_build_reshape(b, products, rank, dims);
	if (summed)
		products = hlo_reduce(b, HOD_ADD, products, summed);
	return hlo_build_transpose(b, hlo_build_convert(b, products, b->origin->shape.type), order);
}

/* The products over (choices, rows, columns). A choice whose key names no expert gives zeros. */
static struct hlo_instr *route_sorted(struct hlo_builder *b, const struct space *space,
				      struct hlo_expert *expert, struct hlo_instr *spread,
				      struct hlo_instr *keys)
{
	int64_t sizes[] = { space->sizes[CHOICE], space->sizes[ROW] }, order[HOD_MAX_RANK];
	int64_t dims[] = { sizes[0] * sizes[1], space->sizes[DEPTH] };
	struct hlo_sorting sorting = hlo_sort_keys(b, keys);
	enum hod_type type = b->origin->shape.type;
	struct hlo_instr *rows, *groups;
	int rank = 0;

	for (const struct axis *axis = space->axes; axis < space->axes + space->count; axis++) {
		if (axis->weights != HOD_NONE)
			order[rank++] = axis->weights;
		/* Nothing may be rounded before the sum is complete. */
		if (axis->class == CHOICE && axis->result == HOD_NONE)
			type = hod_type_accumulator(type);
	}
	rows = hlo_build_reshape(b, hlo_permute_rows(b, spread, sorting.forth), 2, dims);
	groups = hlo_build_broadcast(b, sorting.keys, 2, sizes, &(int64_t){ 0 });
	groups = hlo_build_reshape(b, groups, 1, dims);
	return hlo_permute_rows(b, hlo_build_routed_dot(b, expert, order, rows, groups, type),
				sorting.back);
}

/*
 * jnp.take fills a matrix whose index is out of range. Unless that makes its products NaN, those
 * choices get a routed dot of their own, with the weights of @filled. Its loop seldom has a turn.
 */
static struct hlo_instr *route_choices(struct hlo_builder *b, const struct space *space,
				       struct hlo_expert *expert, struct hlo_expert *filled,
				       struct hlo_instr *activations)
{
	struct hlo_instr *keys = chosen_experts(b, expert), *products, *others, *kept, *none;
	struct hlo_instr *spread = spread_rows(b, space, activations);

	if (!expert->in_range)
		return route_sorted(b, space, expert, spread, keys);
	kept = hlo_build_reshape(b, expert->in_range, 1, keys->shape.dims);
	none = hlo_splat(b, keys, (double)expert->count);
	products = route_sorted(b, space, expert, spread, hlo_select(b, kept, keys, none));
	if (filled->weights)
		others = route_sorted(b, space, filled, spread, hlo_select(b, kept, none, keys));
	else
		others = hlo_splat(b, products, __builtin_nan(""));
	kept = hlo_build_broadcast(b, kept, 2, products->shape.dims, &(int64_t){ 0 });
	return hlo_select(b, kept, products, others);
}

/* The activations are copied for each choice, so they must be much smaller than its weights. */
static bool is_worth_routing(const struct space *space)
{
	const int64_t *sizes = space->sizes;

	return sizes[DEPTH] > 1 && sizes[DEPTH] * sizes[COLUMN] >= LEAST_ELEMENTS &&
	       sizes[COLUMN] >= 4 * sizes[ROW] && sizes[CHOICE] * sizes[ROW] <= INT32_MAX;
}

static struct hlo_instr *try_choices(struct hlo_builder *b, struct hlo_instr *dot, int side,
				     uint32_t choices)
{
	struct hlo_expert expert, filled = { 0 };
	struct space space;

	if (!list_axes(dot, side, choices, &space) || !is_worth_routing(&space))
		return NULL;
	expert = hlo_expert_of_gather(b, hlo_operand(dot, side), choices);
	if (!expert.weights || expert.count > MOST_EXPERTS)
		return NULL;
	if (expert.in_range && !(expert.fills_nan && hod_type_is_float(dot->shape.type))) {
		filled = hlo_expert_of_filler(b, hlo_operand(dot, side), choices, &expert);
		if (!filled.weights)
			return NULL;
	}
	return arrange_result(b, &space,
			      route_choices(b, &space, &expert, &filled, hlo_operand(dot, !side)));
}

/* A batch can only be choices. The others are neighbouring dimensions, so each run is tried. */
static struct hlo_instr *try_runs(struct hlo_builder *b, struct hlo_instr *dot, int side)
{
	const struct hlo_shape *shape = &hlo_operand(dot, side)->shape;
	struct hlo_instr *routed = NULL;
	uint32_t batch = 0;

	hod_vec_for_each(dim, &dot->dot->batch[side])
		batch |= (uint32_t)(shape->dims[*dim] > 1) << *dim;
	for (int first = 0; first < shape->rank; first++) {
		uint32_t choices = batch;

		for (int d = first; !routed && d < shape->rank && shape->dims[first] > 1; d++) {
			if (shape->dims[d] == 1)
				continue;
			choices |= 1U << d;
			routed = try_choices(b, dot, side, choices);
		}
	}
	return routed;
}

/* Where each dimension of @merged begins in its operand. False unless it only joins dimensions. */
static bool find_runs(const struct hlo_instr *merged, int *starts)
{
	const struct hlo_shape *from = &hlo_operand(merged, 0)->shape;
	int at = starts[0] = 0;

	for (int d = 0; d < merged->shape.rank; starts[++d] = at) {
		int64_t size = 1;

		while (size < merged->shape.dims[d])
			size *= from->dims[at++];
		if (size != merged->shape.dims[d])
			return false;
	}
	return true;
}

/* The dimensions of a dot's activations in a new @order, and then their sizes once they are split. */
struct splitting {
	int64_t order[HOD_MAX_RANK], dims[2 * HOD_MAX_RANK];
	int placed, rank;
};

/* Makes @pairs of the @old ones, with each of operand @side split into its run in @source. */
static void split_pairs(struct hlo_builder *b, const struct hlo_ints *old, int side,
			const struct hlo_shape *source, const int *starts, struct hlo_ints *pairs,
			struct splitting *other)
{
	for (int i = 0; i < 2; i++)
		pairs[i].items = hod_new(b->scratch, int64_t, source->rank);
	for (int i = 0; i < old->count; i++) {
		const int *run = &starts[old[side].items[i]];

		other->order[other->placed++] = old[!side].items[i];
		for (int d = run[0]; d < run[1]; d++) {
			pairs[side].items[pairs[side].count++] = d;
			pairs[!side].items[pairs[!side].count++] = other->rank;
			other->dims[other->rank++] = source->dims[d];
		}
	}
}

/* torch.einsum joins choices with columns to make a bmm. This tries the weights before that. */
static struct hlo_instr *try_unmerged(struct hlo_builder *b, const struct hlo_instr *dot, int side)
{
	struct hlo_instr *merged = hlo_operand(dot, side), *other = hlo_operand(dot, !side);
	struct hlo_instr plain = *dot, *operands[2], *routed;
	const struct hlo_dot_dims *old = dot->dot;
	struct hlo_dot_dims numbers = { 0 };
	struct splitting split = { 0 };
	int starts[HOD_MAX_RANK + 1];

	if (merged->opcode != HLO_RESHAPE || !find_runs(merged, starts))
		return NULL;
	operands[side] = hlo_operand(merged, 0);
	split_pairs(b, old->batch, side, &operands[side]->shape, starts, numbers.batch, &split);
	split_pairs(b, old->contracting, side, &operands[side]->shape, starts, numbers.contracting,
		    &split);
	for (int d = 0; d < other->shape.rank; d++) {
		if (hlo_ints_contain(&old->batch[!side], d) ||
		    hlo_ints_contain(&old->contracting[!side], d))
			continue;
		split.order[split.placed++] = d;
		split.dims[split.rank++] = other->shape.dims[d];
	}
	if (split.rank > HOD_MAX_RANK)
		return NULL;
	other = hlo_build_transpose(b, other, split.order);
	operands[!side] = hlo_build_reshape(b, other, split.rank, split.dims);
	plain.operands.items = operands;
	plain.dot = &numbers;
	routed = try_runs(b, &plain, side);
	return routed ? hlo_build_reshape(b, routed, dot->shape.rank, dot->shape.dims) : NULL;
}

/* A single row has no dimension of choices, so that is tried last. */
struct hlo_instr *hlo_route_gathered(struct hlo_builder *b, struct hlo_instr *dot)
{
	struct hlo_instr *routed = NULL;

	for (int side = 1; side >= 0 && !routed; side--)
		routed = try_runs(b, dot, side) ?: try_unmerged(b, dot, side);
	return routed ?: try_choices(b, dot, 1, 0) ?: try_choices(b, dot, 0, 0) ?: dot;
}
