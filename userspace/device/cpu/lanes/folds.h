/* SPDX-License-Identifier: MIT */
/* Reductions along the lanes of a row, and down the rows. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_FOLDS_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_FOLDS_H

#include "userspace/device/cpu/lanes/vector.h"

#define FOLDED_ROWS (HOD_FOLD_UNIT / HOD_CHUNK)

#define PLUS(x, y) ((x) + (y))
#define TIMES(x, y) ((x) * (y))
#define BOTH(x, y) ((x) & (y))
#define EITHER(x, y) ((x) | (y))
#define DIFFERENT(x, y) ((x) ^ (y))

typedef void fold_row_fn(void *out, const char *at, ptrdiff_t step, int lanes,
			 struct hod_destination *fetcher);
/* Folds the chunks of @rows rows, @step apart, into the one at @out. */
typedef void fold_column_fn(void *out, const char *at, ptrdiff_t step, int rows);

/* Like fetch_ahead(), for chunks of @bytes, which may be two lines of the cache. */
INLINE void fetch_lines(struct hod_destination *out, int chunks, size_t bytes)
{
	for_each_unrolled(i, chunks) {
		if (bytes > LINE_BYTES)
			hod_prefetch(out->ahead + LINE_BYTES);
		fetch_ahead(out, 1);
	}
}

INLINE void fold_along(fold_row_fn *fn, struct hod_destination out, struct hod_strip in, int rows,
		       int lanes)
{
	for (int row = 0; row < rows; row++)
		fn(out.strip.at + row * out.strip.row_step, in.at + row * in.row_step,
		   in.chunk_step, lanes, &out);
}

INLINE void fold_band(fold_column_fn *fn, struct hod_destination *out, struct hod_strip *in,
		      int rows, int lanes)
{
	const char *from = in->at;

	for (char *to = out->strip.at; lanes > 0; lanes -= HOD_CHUNK) {
		fn(to, from, in->row_step, rows);
		fetch_ahead(out, rows);
		to += out->strip.chunk_step;
		from += in->chunk_step;
	}
	in->at += rows * in->row_step;
}

INLINE void fold_down(fold_column_fn *fn, struct hod_destination out, struct hod_strip in, int rows,
		      int lanes)
{
	for (; rows >= FOLDED_ROWS; rows -= FOLDED_ROWS)
		fold_band(fn, &out, &in, FOLDED_ROWS, lanes);
	for (; rows > 0; rows--)
		fold_band(fn, &out, &in, 1, lanes);
}

/* Of the functions fold_row_@name() and fold_column_@name(). */
#define DEFINE_FOLD_LOOPS(name)                                       \
	LANES_FN(fold_##name)                                         \
	{                                                             \
		fold_along(fold_row_##name, *out, *b, rows, lanes);   \
	}                                                             \
	LANES_FN(fold_down_##name)                                    \
	{                                                             \
		fold_down(fold_column_##name, *out, *b, rows, lanes); \
	}

/* Four chunks are combined first, so that the accumulator's latency does not set the pace. */
#define DEFINE_FOLD(op, T, type, combine)                                                       \
	INLINE void fold_column_##op##_##T(void *out, const char *at, ptrdiff_t step, int rows) \
	{                                                                                       \
		for_each_lane(i, HOD_CHUNK) {                                                   \
			type w = ((const type *)at)[i];                                         \
                                                                                                \
			if (rows > 1) {                                                         \
				type x = ((const type *)(at + step))[i];                        \
				type y = ((const type *)(at + 2 * step))[i];                    \
				type z = ((const type *)(at + 3 * step))[i];                    \
                                                                                                \
				w = combine(w, x);                                              \
				y = combine(y, z);                                              \
				w = combine(w, y);                                              \
			}                                                                       \
			((type *)out)[i] = combine(((type *)out)[i], w);                        \
		}                                                                               \
	}                                                                                       \
	INLINE void fold_row_##op##_##T(void *out, const char *at, ptrdiff_t step, int left,    \
					struct hod_destination *fetcher)                        \
	{                                                                                       \
		type total[HOD_CHUNK];                                                          \
                                                                                                \
		memcpy(total, out, sizeof(total));                                              \
		for (; left >= HOD_FOLD_UNIT; left -= HOD_FOLD_UNIT, at += 4 * step) {          \
			fetch_lines(fetcher, 4, sizeof(total));                                 \
			fold_column_##op##_##T(total, at, step, 4);                             \
		}                                                                               \
		for (; left > 0; left -= HOD_CHUNK, at += step) {                               \
			for_each_lane(i, HOD_CHUNK) {                                           \
				type next = combine(total[i], ((const type *)at)[i]);           \
                                                                                                \
				total[i] = i < left ? next : total[i];                          \
			}                                                                       \
		}                                                                               \
		memcpy(out, total, sizeof(total));                                              \
	}                                                                                       \
	DEFINE_FOLD_LOOPS(op##_##T)                                                             \
	DEFINE_FINISH(op, T, type, combine)

#define DEFINE_FINISH(op, T, total_type, combine)                                          \
	LANES_FN(finish_##op##_##T)                                                        \
	{                                                                                  \
		for (int row = 0; row < rows; row++) {                                     \
			const total_type *all = (total_type *)(a->at + row * a->row_step); \
			total_type half[8], quarter[4], x, y;                              \
                                                                                           \
			for_each_lane(i, 8)                                                \
				half[i] = combine(all[i], all[i + 8]);                     \
			for_each_lane(i, 4)                                                \
				quarter[i] = combine(half[i], half[i + 4]);                \
			x = combine(quarter[0], quarter[2]);                               \
			y = combine(quarter[1], quarter[3]);                               \
			((total_type *)out->strip.at)[row] = combine(x, y);                \
		}                                                                          \
	}

#define ENTER_FOLD(op, T, ...)                                \
	table->fold[HOD_##op][T] = fold_##op##_##T;           \
	table->fold_down[HOD_##op][T] = fold_down_##op##_##T; \
	table->finish[HOD_##op][T] = finish_##op##_##T;

#define ORDERED_FOLDS(X, T, type)   \
	X(MAXIMUM, T, type, LARGER) \
	X(MINIMUM, T, type, SMALLER)

#define NUMBER_FOLDS(X, T, type)  \
	ORDERED_FOLDS(X, T, type) \
	X(ADD, T, type, PLUS)     \
	X(MULTIPLY, T, type, TIMES)

#define BIT_FOLDS(X, T, type)    \
	NUMBER_FOLDS(X, T, type) \
	X(AND, T, type, BOTH)    \
	X(OR, T, type, EITHER)   \
	X(XOR, T, type, DIFFERENT)

/* float_folds.h has the rest of f32's. */
#define FOLDS(X)                         \
	BIT_FOLDS(X, HOD_U8, U8)         \
	BIT_FOLDS(X, HOD_U32, U32)       \
	BIT_FOLDS(X, HOD_U64, U64)       \
	ORDERED_FOLDS(X, HOD_S8, S8)     \
	ORDERED_FOLDS(X, HOD_S32, S32)   \
	ORDERED_FOLDS(X, HOD_S64, S64)   \
	X(MULTIPLY, HOD_F32, F32, TIMES) \
	NUMBER_FOLDS(X, HOD_F64, F64)

FOLDS(DEFINE_FOLD)

static void enter_folds(struct hod_lanes *table)
{
	static const enum hod_type signs[][2] = { { HOD_S8, HOD_U8 },
						  { HOD_S32, HOD_U32 },
						  { HOD_S64, HOD_U64 } };

	FOLDS(ENTER_FOLD)
	for (int op = 0; op < HOD_SCALAR_OP_COUNT; op++) {
		for (size_t i = 0; i < HOD_ARRAY_SIZE(signs); i++) {
			enum hod_type with = signs[i][0], without = signs[i][1];

			if (table->fold[op][with])
				continue;
			table->fold[op][with] = table->fold[op][without];
			table->fold_down[op][with] = table->fold_down[op][without];
			table->finish[op][with] = table->finish[op][without];
		}
	}
}

#endif
