// SPDX-License-Identifier: MIT
/* Steps of several kernels with a large value between them, from which tile chains are made. */
#include "tests/random/builder.h"

/* A product of two (batch, rows, columns), which contracts dimensions @left and @right. */
static struct value *product(struct scope *s, struct value *a, int left, struct value *b, int right)
{
	struct shape shape = { a->shape.type,
			       3,
			       { a->shape.dims[0], a->shape.dims[3 - left],
				 b->shape.dims[3 - right] } };

	return put(s, shape,
		   "dot(%s, %s), lhs_batch_dims={0}, lhs_contracting_dims={%d}, "
		   "rhs_batch_dims={0}, rhs_contracting_dims={%d}",
		   a->name, b->name, left, right);
}

/* The indices along @dim of @shape, or a table that is made of them: their blocks, say. */
static struct value *positions(struct scope *s, struct shape shape, int64_t dim)
{
	static const char *const ops[] = { "divide", "divide", "remainder", "add", "subtract" };
	struct shape line = { shape.type, 1, { shape.dims[dim] } };
	struct value *table;

	if (shape.type != HOD_S32 || chance(s, 70))
		return put(s, shape, "iota(), iota_dimension=%d", (int)dim);
	table = put(s, line, "iota(), iota_dimension=0");
	for (int64_t left = between(s, 1, 2); left; left--) {
		const char *op = one_of(s, ops);

		table = binary(s, op, table, splat(s, line, between(s, 1, 4)));
	}
	return broadcast(s, table, shape, &dim);
}

/* A triangle or a band, the same for each batch, from indices that may run backwards. */
static struct value *mask_scores(struct scope *s, struct value *scores)
{
	static const char *const directions[] = { "GE", "GE", "LE", "GT", "NE" };
	static const char *const fills[] = { "-inf", "-inf", "-1e30", "-1e9", "-200", "0" };
	static const int64_t matrix[] = { 1, 2 };
	struct shape shape = { chance(s, 75) ? HOD_S32 : HOD_F32,
			       2,
			       { scores->shape.dims[1], scores->shape.dims[2] } };
	struct value *rows = positions(s, shape, 0), *columns = positions(s, shape, 1), *mask;

	if (chance(s, 15))
		rows = put(s, shape, "reverse(%s), dimensions={0}", rows->name);
	mask = compare(s, one_of(s, directions), rows, columns);
	if (chance(s, 40)) {
		struct value *distance = unary(s, "abs", binary(s, "subtract", rows, columns));
		int64_t window = between(s, 1, chance(s, 50) ? 4 : shape.dims[0]);

		mask = binary(s, "and", mask, compare(s, "LT", distance, splat(s, shape, window)));
	}
	mask = broadcast(s, mask, retyped(scores->shape, HOD_PRED), matrix);
	return put(s, scores->shape, "select(%s, %s, %s)", mask->name, scores->name,
		   constant(s, scores->shape,
			    scores->shape.type == HOD_F16 ? "-inf" : one_of(s, fills))
			   ->name);
}

static struct value *fold_rows(struct scope *s, const char *op, const char *first, struct value *x)
{
	static const int64_t rows[] = { 0, 1 };
	struct shape shape = x->shape;

	shape.rank = 2;
	return broadcast(s,
			 put(s, shape, "reduce(%s, %s), dimensions={2}, to_apply=%s", x->name,
			     constant(s, scalar(shape.type), first)->name,
			     combiner(s, op, shape.type)),
			 x->shape, rows);
}

static struct value *softmax(struct scope *s, struct value *x)
{
	x = unary(s, "exponential", binary(s, "subtract", x, fold_rows(s, "maximum", "-inf", x)));
	return binary(s, "divide", x, fold_rows(s, "add", "0", x));
}

/* For the @rank dimensions of a value, of which only the rows, the second, are padded. */
static const char *row_padding(struct scope *s, int rank, int64_t low, int64_t high)
{
	const char *text = "0_0";

	for (int dim = 1; dim < rank; dim++)
		text = compose(s, "%sx%d_%d", text, dim == 1 ? (int)low : 0,
			       dim == 1 ? (int)high : 0);
	return text;
}

/* Applies a softmax to all but the first or the last rows of @x, as a loss on shifted labels does. */
static struct value *shifted_softmax(struct scope *s, struct value *x)
{
	struct shape shape = x->shape;
	int low = chance(s, 30), high = !low || chance(s, 20);
	struct value *rows;

	shape.dims[1] -= low + high;
	rows = put(s, shape, "slice(%s), slice={[0:%d], [%d:%d], [0:%d]}", x->name,
		   (int)shape.dims[0], low, low + (int)shape.dims[1], (int)shape.dims[2]);
	rows = softmax(s, rows);
	if (chance(s, 40))
		keep(s, reduce(s, "add", unary(s, "tanh", rows), 7));
	return put(s, x->shape, "pad(%s, %s), padding=%s", rows->name,
		   splat(s, scalar(shape.type), 0)->name, row_padding(s, 3, low, high));
}

/* Numbers from -4 to 4. What a cache hides need not be read, so a NaN there might not spread. */
static struct value *need_finite(struct scope *s, struct shape shape)
{
	struct value *x = need(s, shape), *four = splat(s, shape, 4);

	return put(s, shape, "select(%s, %s, %s)", compare(s, "LE", unary(s, "abs", x), four)->name,
		   x->name, four->name);
}

/* Keys or values, at times with one position replaced, or converted from another type. */
static struct value *need_cache(struct scope *s, struct shape shape)
{
	struct value *cache = need_finite(s, chance(s, 25) ? retyped(shape, HOD_F16) : shape);
	struct value *zero = splat(s, scalar(HOD_S32), 0);
	struct shape row = cache->shape;

	row.dims[1] = 1;
	if (chance(s, 60))
		cache = put(s, cache->shape, "dynamic-update-slice(%s, %s, %s, %s, %s)",
			    cache->name, need_finite(s, row)->name, zero->name,
			    need_index(s, scalar(HOD_S32), shape.dims[1])->name, zero->name);
	return convert(s, cache, shape.type);
}

/* Shows the positions up to, or around, a number for all rows, for each batch or for each row. */
static struct value *mask_unfilled(struct scope *s, struct value *scores)
{
	static const char *const fills[] = { "-inf", "-inf", "-1e30", "-60000", "0" };
	struct shape shape = retyped(scores->shape, HOD_S32), ends = scalar(HOD_S32);
	struct value *columns = put(s, shape, "iota(), iota_dimension=2"), *end, *mask, *fill;
	int64_t dim = between(s, 0, 1);
	bool adds = chance(s, 40), flips = chance(s, 25);
	struct value *shown = adds ? splat(s, scores->shape, 0) : scores;

	if (chance(s, 50))
		append_dim(&ends, shape.dims[dim]);
	end = broadcast(s, need_index(s, ends, shape.dims[2]), shape, &dim);
	mask = compare(s, "LT", columns, end);
	if (chance(s, 30))
		mask = binary(s, "and", mask,
			      compare(s, "LT", binary(s, "subtract", end, columns),
				      splat(s, shape, between(s, 2, shape.dims[2]))));
	fill = constant(s, scores->shape,
			scores->shape.type == HOD_F16 ? "-inf" : one_of(s, fills));
	mask = put(s, scores->shape, "select(%s, %s, %s), metadata={op_name=\"" UNFILLED "\"}",
		   (flips ? unary(s, "not", mask) : mask)->name, (flips ? fill : shown)->name,
		   (flips ? shown : fill)->name);
	return adds ? binary(s, "add", scores, mask) : mask;
}

/* A few queries on a cache that is filled up to a run-time position. */
static void attend_to_cache(struct scope *s, enum hod_type type)
{
	struct shape keys = { type, 3, { between(s, 1, 3), between(s, 8, 40), between(s, 2, 6) } };
	struct shape queries = keys;
	struct value *scores;

	queries.dims[1] = between(s, 1, keys.dims[2] + 1);
	if (!fits(s, keys))
		return;
	scores = product(s, need_finite(s, queries), 2, need_cache(s, keys), 2);
	if (chance(s, 30))
		scores = unary(s, "tanh", scores);
	scores = softmax(s, mask_unfilled(s, scores));
	keep(s, product(s, scores, 2, need_cache(s, keys), 1));
	if (chance(s, 15))
		keep(s, scores);
}

/* Attention, and products and sums along each side of its weights, as its gradient has. */
void step_attention(struct scope *s)
{
	enum hod_type type = hod_type_is_float(s->g->usual_type) ? s->g->usual_type : HOD_F32;
	int64_t heads = between(s, 1, 3), width = between(s, 1, 6);
	struct shape queries = { type, 3, { heads, random_dim(s), width } };
	struct shape keys = { type,
			      3,
			      { heads, chance(s, 70) ? queries.dims[1] : random_dim(s), width } };
	struct value *weights, *mixed;

	if (chance(s, 30)) {
		attend_to_cache(s, type);
		return;
	}
	if (!elements(queries) || !elements(keys) ||
	    !fits(s, (struct shape){ type, 3, { heads, queries.dims[1], keys.dims[1] } }))
		return;
	weights = product(s, need(s, queries), 2, need(s, keys), 2);
	if (chance(s, 80))
		weights = mask_scores(s, weights);
	if (queries.dims[1] > 5 && chance(s, 35))
		weights = shifted_softmax(s, weights);
	else
		weights = chance(s, 80) ? softmax(s, weights) : unary(s, "tanh", weights);
	mixed = keep(s, product(s, weights, 2, need(s, keys), 1));
	/* A sum over all rows comes between the two, so that they cannot be one chain. */
	if (chance(s, 40))
		mixed = binary(s, "add", mixed,
			       broadcast(s, reduce(s, "add", mixed, 7), queries, NULL));
	if (chance(s, 60))
		keep(s, product(s, weights, 1, mixed, 1));
	if (chance(s, 30))
		keep(s,
		     unary(s, "tanh", reduce(s, "add", weights, (unsigned int)between(s, 1, 7))));
}

/* A window over the rows and columns of @x that keeps, or halves, their number. */
static struct value *slide(struct scope *s, struct value *x)
{
	struct shape shape = x->shape, kernel = { shape.type, 4, { 0 } };
	int64_t size = between(s, 1, 4), dilation = between(s, 1, 2), low;
	int64_t stride = size > 1 && shape.dims[1] % 2 == 0 && chance(s, 20) ? 2 : 1;
	int64_t padding = (size - 1) * dilation + 1 - stride;

	low = between(s, 0, padding);
	shape.dims[1] /= stride;
	if (chance(s, 30))
		return put(s, shape,
			   "reduce-window(%s, %s), window={size=1x%dx1x1 stride=1x%dx1x1 "
			   "pad=%s rhs_dilate=1x%dx1x1}, to_apply=%s",
			   x->name, splat(s, scalar(shape.type), 0)->name, (int)size, (int)stride,
			   row_padding(s, 4, low, padding - low), (int)dilation,
			   combiner(s, "add", shape.type));
	kernel.dims[0] = size;
	kernel.dims[1] = 2;
	kernel.dims[2] = shape.dims[3];
	kernel.dims[3] = shape.dims[3];
	return put(s, shape,
		   "convolution(%s, %s), window={size=%dx2 stride=%dx1 pad=%d_%dx1_0 "
		   "rhs_dilate=%dx1}, dim_labels=b01f_01io->b01f",
		   x->name, need(s, kernel)->name, (int)size, (int)stride, (int)low,
		   (int)(padding - low), (int)dilation);
}

/* The gradient of a filter that takes @x to @y, which has as many rows, or half as many. */
static struct value *filter_gradient(struct scope *s, struct value *x, struct value *y)
{
	int64_t size = between(s, 2, 4), stride = between(s, 1, 2), features = x->shape.dims[3];
	int64_t dilation = x->shape.dims[1] / y->shape.dims[1];
	int64_t padding = (size - 1) * stride + 1 - dilation, low = between(s, 0, padding);

	return put(s, (struct shape){ x->shape.type, 4, { size, 2, features, features } },
		   "convolution(%s, %s), window={size=%dx%d stride=%dx1 pad=%d_%dx1_0 "
		   "rhs_dilate=%dx1}, dim_labels=f01b_i01o->01bf",
		   x->name, y->name, (int)y->shape.dims[1], (int)y->shape.dims[2], (int)stride,
		   (int)low, (int)(padding - low), (int)dilation);
}

/* Convolutions and poolings of one image in a row, whose halos add up. */
void step_stencils(struct scope *s)
{
	enum hod_type type = hod_type_is_float(s->g->usual_type) ? s->g->usual_type : HOD_F32;
	struct shape image = { type,
			       4,
			       { chance(s, 80) ? 1 : 2, between(s, 8, 60), between(s, 2, 6),
				 between(s, 1, 3) } };
	struct value *x, *inner = NULL;

	if (!fits(s, image))
		return;
	x = need(s, image);
	for (int64_t left = between(s, 2, 3); left; left--) {
		struct value *y = unary(s, "tanh", slide(s, x));

		if (chance(s, 30))
			keep(s, filter_gradient(s, x, y));
		if (chance(s, 20))
			keep(s, reduce(s, "add", y, chance(s, 50) ? 7 : 15));
		inner = x;
		x = same_shape(x->shape, y->shape) && chance(s, 30) ? binary(s, "add", x, y) : y;
		if (chance(s, 15))
			keep(s, x);
	}
	/* Behind a global pool the inner image, which has a halo, is needed again. */
	if (chance(s, 30))
		x = filter_gradient(s, inner,
				    binary(s, "add", x,
					   broadcast(s, reduce(s, "add", x, 15), x->shape, NULL)));
	keep(s, x);
}

/*
 * The index of each of @count rows: its number, shifted or reversed at times, and wrapped as JAX
 * does.
 */
static struct value *row_numbers(struct scope *s, int64_t count, int64_t length)
{
	struct shape shape = { HOD_S32, 2, { count, 1 } },
		     longer = { HOD_S32, 2, { count + 1, 1 } };
	struct value *rows = put(s, longer, "iota(), iota_dimension=0");
	int first = chance(s, 20);

	rows = put(s, shape, "slice(%s), slice={[%d:%d], [0:1]}", rows->name, first,
		   first + (int)count);
	if (chance(s, 10))
		rows = put(s, shape, "reverse(%s), dimensions={0}", rows->name);
	if (chance(s, 50))
		return rows;
	return put(s, shape, "select(%s, %s, %s)", compare(s, "LT", rows, splat(s, shape, 0))->name,
		   binary(s, "add", rows, splat(s, shape, length))->name, rows->name);
}

/* x[arange(n), labels] or the diagonal, and the scatter that is its gradient. */
void step_pick_labels(struct scope *s)
{
	struct value *x = pick_number(s), *rows, *labels, *indices, *picked;
	struct shape shape = x->shape, column = { HOD_S32, 2, { 0, 1 } };
	const char *windows = shape.rank == 3 ? "1" : "";

	if (shape.rank < 2 || shape.rank > 3 || !elements(shape))
		return;
	column.dims[0] = chance(s, 70) ? shape.dims[0] : between(s, 1, shape.dims[0] + 1);
	rows = row_numbers(s, column.dims[0], shape.dims[0]);
	labels = chance(s, 15) ? rows : need_index(s, column, shape.dims[1]);
	column.dims[1] = 2;
	indices = put(s, column, "concatenate(%s, %s), dimensions={1}", rows->name, labels->name);
	shape.rank--;
	shape.dims[0] = column.dims[0];
	shape.dims[1] = shape.dims[2];
	picked = put(s, shape,
		     "gather(%s, %s), offset_dims={%s}, collapsed_slice_dims={0,1}, "
		     "start_index_map={0,1}, index_vector_dim=1, slice_sizes={1,1%s}",
		     x->name, indices->name, windows,
		     *windows ? compose(s, ",%d", (int)shape.dims[1]) : "");
	keep(s, picked);
	if (chance(s, 60))
		keep(s, put(s, x->shape,
			    "scatter(%s, %s, %s), update_window_dims={%s}, "
			    "inserted_window_dims={0,1}, "
			    "scatter_dims_to_operand_dims={0,1}, index_vector_dim=1, to_apply=%s",
			    x->name, indices->name, need(s, shape)->name, windows,
			    combiner(s, chance(s, 25) ? NULL : "add", shape.type)));
}
