// SPDX-License-Identifier: MIT
/* Dots and convolutions. Their strides absorb transposes and slices wherever they can. */
#include "compiler/lower/internal.h"

/* A dot is done in parts only if each sums so many terms, and its operand is so much larger. */
#define LEAST_PART_TERMS 256
#define SMALLER 8
/* A matrix with fewer rows or columns keeps no kernel busy, and takes an axis this long instead. */
#define SLIVER 32
#define LONG_AXIS 128

enum dim_class {
	BATCH,
	M,
	N,
	K
};
enum {
	OUT,
	LHS,
	RHS,
	OPERANDS
};

/* One dimension of a dot's iteration space, and the dimension of each operand that it is. */
struct axis {
	enum dim_class class;
	int64_t size;
	int dims[OPERANDS];
	int64_t strides[OPERANDS];
};

struct space {
	struct axis axes[3 * HOD_MAX_RANK];
	int count;
};

static void add_axis(struct space *space, enum dim_class class, int64_t size, int out, int lhs,
		     int rhs)
{
	if (size > 1)
		space->axes[space->count++] =
			(struct axis){ .class = class, .size = size, .dims = { out, lhs, rhs } };
}

static struct space space_of(const struct hlo_instr *dot)
{
	const struct hlo_dot_dims *numbers = dot->dot;
	const struct hlo_shape *lhs = &hlo_operand(dot, 0)->shape;
	struct space space = { 0 };
	int out = 0;

	for (; out < numbers->batch[0].count; out++)
		add_axis(&space, BATCH, dot->shape.dims[out], out,
			 (int)numbers->batch[0].items[out], (int)numbers->batch[1].items[out]);
	for (int side = 0; side < 2; side++) {
		for (int dim = 0; dim < hlo_operand(dot, side)->shape.rank; dim++) {
			if (hlo_ints_contain(&numbers->batch[side], dim) ||
			    hlo_ints_contain(&numbers->contracting[side], dim))
				continue;
			add_axis(&space, side ? N : M, dot->shape.dims[out], out,
				 side ? HOD_NONE : dim, side ? dim : HOD_NONE);
			out++;
		}
	}
	for (int i = 0; i < numbers->contracting[0].count; i++) {
		int dim = (int)numbers->contracting[0].items[i];

		add_axis(&space, K, lhs->dims[dim], HOD_NONE, dim,
			 (int)numbers->contracting[1].items[i]);
	}
	return space;
}

/* Gives the axes their strides, and joins those that are contiguous in all operands. */
static struct space joined(struct space space, const struct hod_view *views)
{
	for (int i = 0; i < space.count; i++)
		for (int v = 0; v < OPERANDS; v++)
			if (space.axes[i].dims[v] != HOD_NONE)
				space.axes[i].strides[v] = views[v].strides[space.axes[i].dims[v]];
	for (int pair = 0; pair < space.count * space.count; pair++) {
		struct axis *outer = &space.axes[pair / space.count];
		struct axis *inner = &space.axes[pair % space.count];
		bool joins = outer != inner && outer->class == inner->class;

		for (int v = 0; v < OPERANDS; v++)
			joins &= outer->strides[v] == inner->strides[v] * inner->size;
		if (!joins)
			continue;
		inner->size *= outer->size;
		space.count--;
		memmove(outer, outer + 1, (&space.axes[space.count] - outer) * sizeof(*outer));
		pair = -1;
	}
	return space;
}

/* Removes the axis of @class with the smallest stride in operand @by. */
static struct axis take_axis(struct space *space, enum dim_class class, int by)
{
	struct axis *best = NULL, taken;

	for (struct axis *axis = space->axes; axis < space->axes + space->count; axis++)
		if (axis->class == class && (!best || axis->strides[by] < best->strides[by]))
			best = axis;
	if (!best)
		return (struct axis){ .class = class, .size = 1 };
	taken = *best;
	space->count--;
	memmove(best, best + 1, (&space->axes[space->count] - best) * sizeof(*best));
	return taken;
}

static bool is_matrix(const struct axis *rows, const struct axis *columns, int operand)
{
	if ((rows->size > 1 && rows->strides[operand] <= 0) ||
	    (columns->size > 1 && columns->strides[operand] <= 0))
		return false;
	return rows->size == 1 || columns->size == 1 || rows->strides[operand] == 1 ||
	       columns->strides[operand] == 1;
}

/* A bit for each operand that is no matrix along @axes, which are m, n and k by class. */
static int misfits_of(const struct axis *axes)
{
	return !is_matrix(&axes[M], &axes[N], OUT) << OUT |
	       !is_matrix(&axes[M], &axes[K], LHS) << LHS |
	       !is_matrix(&axes[K], &axes[N], RHS) << RHS;
}

/* Swaps a short m or n of @axes, such as the heads of a group, for a longer one from the batch. */
static void avoid_slivers(struct space *batch, struct axis *axes)
{
	for (struct axis *axis = batch->axes; axis < batch->axes + batch->count; axis++) {
		struct axis old = axes[axis->class];

		if ((axis->class != M && axis->class != N) || old.size >= SLIVER ||
		    axis->size < LONG_AXIS)
			continue;
		axes[axis->class] = *axis;
		if (misfits_of(axes))
			axes[axis->class] = old;
		else
			*axis = old;
	}
}

/*
 * Fills @kernel with @views over (batch..., m, n, k); free dimensions that do not join become
 * batch dimensions. Returns a bit for each operand whose layout rules that out.
 */
static int as_matrices(const struct space *all, const struct hod_view *views,
		       struct hod_view *kernel)
{
	struct space space = joined(*all, views);
	struct axis axes[K + 1] = { 0 };
	int misfits;

	for (int i = M; i <= K; i++)
		axes[i] = take_axis(&space, i, i == K ? LHS : OUT);
	avoid_slivers(&space, axes);
	misfits = misfits_of(axes);
	for (int i = 0; i < space.count; i++) {
		const struct axis *axis = &space.axes[i];

		if (axis->class == K || axis->strides[LHS] < 0 || axis->strides[RHS] < 0)
			misfits |= 1 << LHS | 1 << RHS;
	}
	if (space.count > HOD_MAX_RANK - 3)
		return (1 << OPERANDS) - 1;
	for (int i = M; i <= K; i++)
		space.axes[space.count++] = axes[i];
	for (int v = 0; v < OPERANDS; v++) {
		kernel[v] = views[v];
		kernel[v].rank = 0;
		for (int i = 0; i < space.count; i++)
			hod_view_insert_dim(&kernel[v], i, space.axes[i].size,
					    space.axes[i].strides[v]);
	}
	return misfits;
}

/* The layout of an operand in the order of the axes, in which all of a class join. */
static void natural_order(const struct space *space, int operand, const struct hod_view *shape,
			  int *order)
{
	int count = 0;

	for (int dim = 0; dim < shape->rank; dim++)
		if (shape->dims[dim] == 1)
			order[count++] = dim;
	for (int i = 0; i < space->count; i++)
		if (space->axes[i].dims[operand] != HOD_NONE)
			order[count++] = space->axes[i].dims[operand];
}

/*
 * Orders the contracted axes as operand @by has them, so that it need not be copied to join them.
 */
static void order_sums(struct space *space, const struct hod_view *views, int by)
{
	const int64_t *strides = views[by].strides;

	for (int i = 1; i < space->count; i++) {
		struct axis *axis = &space->axes[i], moved = *axis;

		for (; axis > space->axes && axis[-1].class == K &&
		       strides[axis[-1].dims[by]] < strides[moved.dims[by]];
		     axis--)
			axis[0] = axis[-1];
		*axis = moved;
	}
}

/* The type that both operands are read in. */
static enum hod_type input_type(const struct hlo_instr *instr)
{
	enum hod_type lhs = hlo_operand(instr, 0)->shape.type, out = instr->shape.type;

	if (lhs != hlo_operand(instr, 1)->shape.type ||
	    hod_type_is_float(lhs) != hod_type_is_float(out))
		return hod_type_accumulator(out);
	return lhs;
}

static enum hod_dot_precision precision_of(const struct hlo_instr *instr)
{
	return input_type(instr) == HOD_F32 && hlo_allows_tf32(instr) ? HOD_DOT_TF32 :
									HOD_DOT_HIGHEST;
}

static struct value *input_of(struct lowering *lw, int side)
{
	return value_convert(lw, operand_of(lw, side), input_type(lw->instr));
}

static bool has_empty_input(const struct lowering *lw)
{
	return value_is_empty(operand_of(lw, 0)) || value_is_empty(operand_of(lw, 1));
}

static int64_t matrix_area(const struct hod_view *kernel)
{
	return kernel->dims[kernel->rank - 3] * kernel->dims[kernel->rank - 2];
}

/* Writes the layout that the users want, unless that breaks the product into thin slivers. */
static void choose_result_layout(struct lowering *lw, const struct space *space,
				 struct hod_view *views, struct hod_view *kernel)
{
	struct hod_view natural = views[OUT], other[OPERANDS];
	struct hod_view wanted = hod_view_dense(natural.type, natural.rank, natural.dims,
						lw->facts[lw->instr->id].order);

	memcpy(views[OUT].strides, wanted.strides, sizeof(wanted.strides));
	if (!as_matrices(space, views, other) && matrix_area(other) * 8 >= matrix_area(kernel))
		memcpy(kernel, other, sizeof(other));
	else
		views[OUT] = natural;
}

static int count_sums(const struct space *space)
{
	int count = 0;

	for (int i = 0; i < space->count; i++)
		count += space->axes[i].class == K;
	return count;
}

/* Makes contracted axis @index the first of the batch, and the first dimension of the @result. */
static void stop_summing(struct space *space, int index, struct hod_view *result)
{
	struct axis moved = space->axes[index];

	for (int i = 0; i < space->count; i++)
		space->axes[i].dims[OUT] += space->axes[i].dims[OUT] != HOD_NONE;
	memmove(space->axes + 1, space->axes, index * sizeof(moved));
	moved.class = BATCH;
	moved.dims[OUT] = 0;
	space->axes[0] = moved;
	hod_view_insert_dim(result, 0, moved.size, 0);
}

/*
 * The gradient of grouped attention sums its scores over a group's heads and over the queries. To
 * join those axes, the scores would have to be copied, and could then not be cut by rows. So only
 * the longest is summed, and the others become the first dimensions of @views[OUT], for a map to add
 * up. Returns how many there are.
 */
static int leave_partial_sums(struct space *space, struct hod_view *views, int larger)
{
	struct space together = joined(*space, views);
	int64_t terms = 1, longest = 1;
	int added = count_sums(space) - 1;
	bool kept = false;

	for (int i = 0; i < space->count; i++) {
		terms *= space->axes[i].class == K ? space->axes[i].size : 1;
		longest = hod_max(longest, space->axes[i].class == K ? space->axes[i].size : 1);
	}
	if (count_sums(&together) < 2 || longest < LEAST_PART_TERMS ||
	    views[OUT].rank + added > HOD_MAX_RANK || !hod_type_is_float(views[OUT].type) ||
	    hod_type_accumulator(views[OUT].type) != hod_type_accumulator(views[LHS].type) ||
	    hod_view_elements(&views[OUT]) >
		    hod_view_distinct(&views[larger]) / SMALLER / (terms / longest))
		return 0;
	for (int i = 0; i < space->count; i++) {
		if (space->axes[i].class != K)
			continue;
		if (kept || space->axes[i].size < longest)
			stop_summing(space, i, &views[OUT]);
		else
			kept = true;
	}
	views[OUT].type = hod_type_accumulator(views[OUT].type);
	return added;
}

struct value *lower_dot(struct lowering *lw)
{
	struct hod_view shape = shape_of(&lw->instr->shape), views[OPERANDS], kernel[OPERANDS];
	struct space space = space_of(lw->instr);
	struct value *inputs[OPERANDS];
	int order[HOD_MAX_RANK], larger, partial;

	if (has_empty_input(lw))
		return value_splat(lw, &shape, 0);
	if (lw->instr->dot->ragged && !lw->masked_groups) {
		struct value *grouped = lower_grouped_dot(lw, input_type(lw->instr),
							  precision_of(lw->instr));

		if (grouped)
			return grouped;
	}
	for (int v = LHS; v <= RHS; v++) {
		inputs[v] = input_of(lw, v - LHS);
		views[v] = in_memory(lw, inputs[v]);
	}
	larger = hod_view_distinct(&views[RHS]) > hod_view_distinct(&views[LHS]) ? RHS : LHS;
	views[OUT] = shape;
	partial = leave_partial_sums(&space, views, larger);
	views[OUT] = new_tensor(lw, &views[OUT], NULL);
	if (as_matrices(&space, views, kernel))
		order_sums(&space, views, larger);
	/* Copy what is to blame, the smaller operand first; if that is not enough, both. */
	for (int round = 0, misfits; (misfits = as_matrices(&space, views, kernel)); round++) {
		for (int v = LHS; v <= RHS; v++) {
			natural_order(&space, v, &views[v], order);
			if (round > 1 || (misfits >> v & 1 && (round || v != larger)))
				views[v] = in_layout(lw, inputs[v], order);
		}
	}
	if (!partial)
		choose_result_layout(lw, &space, views, kernel);
	emit(lw, HOD_OP_DOT, lw->origin, kernel, OPERANDS)->precision = precision_of(lw->instr);
	if (!partial)
		return value_of_view(lw, &views[OUT]);
	shape.rank = 0;
	return value_reduce(lw, HOD_ADD, value_of_view(lw, &views[OUT]), value_splat(lw, &shape, 0),
			    (1U << partial) - 1);
}

struct value *lower_convolution(struct lowering *lw)
{
	const struct hlo_instr *instr = lw->instr;
	struct hod_view shape = shape_of(&instr->shape), views[OPERANDS], result;
	struct hod_window_dim *window;
	struct value *weights;
	struct hod_op *op;

	if (has_empty_input(lw))
		return value_splat(lw, &shape, 0);
	window = hod_dup(lw->program->arena, instr->window, instr->n_window);
	weights = input_of(lw, 1);
	for (int i = 0; i < instr->n_window; i++) {
		if (window[i].reversed)
			weights = value_slice_dim(lw, weights, instr->conv->kernel[2 + i],
						  window[i].size - 1, window[i].size, -1);
		window[i].reversed = false;
	}
	views[LHS] = in_any_dense_layout(lw, input_of(lw, 0));
	views[RHS] = in_any_dense_layout(lw, weights);
	result = new_tensor(lw, &shape, NULL);
	views[OUT] = result;
	hod_view_permute(&views[OUT], instr->conv->output);
	hod_view_permute(&views[LHS], instr->conv->input);
	hod_view_permute(&views[RHS], instr->conv->kernel);

	op = emit(lw, HOD_OP_CONVOLUTION, lw->origin, views, OPERANDS);
	op->n_window = instr->n_window;
	op->window = window;
	op->precision = precision_of(instr);
	op->feature_groups = instr->conv->feature_groups;
	op->batch_groups = instr->conv->batch_groups;
	return value_of_view(lw, &result);
}
