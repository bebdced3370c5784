// SPDX-License-Identifier: MIT
/*
 * A window that is narrower than a stair shows each column to only some of its rows. So the rows
 * are taken in runs, and each run gets a witness of its own: the last column that its first row sees.
 */
#include "compiler/passes/tile/witness.h"

/* Evaluations of the map after which the search gives up. */
#define MOST_WORK 400

struct search {
	const struct hod_chainer *c;
	const struct hod_op *map;
	int root;
	int rows;
	int columns;
	double hidden;
	struct hod_interval *values;
	int work;
};

/* Of @count rows from @row, in the columns from @first to @last. */
static struct hod_interval evaluate(struct search *s, int64_t row, int64_t count, int64_t first,
				    int64_t last)
{
	s->work++;
	return hod_interval_in_map(s->c, s->map, s->root,
				   (struct hod_span){ s->rows, row, row + count - 1 },
				   (struct hod_span){ s->columns, first, last }, s->values);
}

/* The last column from @first to @last that @row is sure to see, or HOD_NONE. */
static int64_t last_shown(struct search *s, int64_t row, int64_t first, int64_t last)
{
	struct hod_interval x = evaluate(s, row, 1, first, last);
	int64_t middle = (first + last) / 2, column;

	if (x.low > s->hidden)
		return last;
	if (x.high <= s->hidden || first == last || s->work > MOST_WORK)
		return HOD_NONE;
	column = last_shown(s, row, middle + 1, last);
	return column == HOD_NONE ? last_shown(s, row, first, middle) : column;
}

/* How many rows from @row on see @column, given that the first does. */
static int64_t run_length(struct search *s, int64_t row, int64_t column)
{
	int64_t low = 1, high = s->map->operands->dims[s->rows] - row;

	while (low < high) {
		int64_t middle = (low + high + 1) / 2;

		if (evaluate(s, row, middle, column, column).low > s->hidden)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* The longest dimension but @columns along which indices vary, or HOD_NONE. */
static int find_rows(const struct hod_chainer *c, const struct hod_op *map, int columns)
{
	const int64_t *dims = map->operands->dims;
	int rows = HOD_NONE;

	for (int dim = 0; dim < map->operands->rank; dim++)
		if (dim != columns && hod_indices_vary(c, map, dim) &&
		    (rows == HOD_NONE || dims[dim] > dims[rows]))
			rows = dim;
	return rows;
}

double hod_witness_rows(const struct hod_chainer *c, const struct hod_op *map, int root,
			int columns, double hidden, struct hod_interval *values)
{
	struct search s = { c, map, root, find_rows(c, map, columns), columns, hidden, values, 0 };
	int64_t end = map->operands->dims[columns], column = 0, count = 1;
	double least = INFINITY;

	if (s.rows == HOD_NONE)
		return -INFINITY;
	for (int64_t row = 0; row < map->operands->dims[s.rows]; row += count) {
		double low;

		/* Under a band each run is like the one before, moved along the diagonal. */
		column = hod_min(column + count, end - 1);
		count = hod_min(count, map->operands->dims[s.rows] - row);
		low = row ? evaluate(&s, row, count, column, column).low : hidden;
		if (low <= hidden) {
			column = last_shown(&s, row, 0, end - 1);
			if (column == HOD_NONE)
				return -INFINITY;
			count = run_length(&s, row, column);
			low = evaluate(&s, row, count, column, column).low;
		}
		if (low <= hidden || s.work > MOST_WORK)
			return -INFINITY;
		least = fmin(least, low);
	}
	return least;
}
