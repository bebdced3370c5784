/* SPDX-License-Identifier: MIT */
/* Sums and extremes of f32, and of the 16-bit floats that a loop can widen as it reads them. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_FLOAT_FOLDS_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_FLOAT_FOLDS_H

#include "userspace/device/cpu/lanes/folds.h"

#define halves VECTOR_OF(long long, VECTOR_BYTES / 2)

/* Vector @i of the chunk at @at, whose elements have @type. */
INLINE floats read_floats(UNUSED enum hod_type type, const char *at, int i)
{
#ifdef NATIVE
	if (type == HOD_BF16)
		return (floats)((words)NATIVE(cvtepu16_epi32)(LOAD(halves, at + i * sizeof(halves)))
				<< 16);
	if (type == HOD_F16)
		return NATIVE(cvtph_ps)(LOAD(halves, at + i * sizeof(halves)));
#endif
	return LOAD(floats, at + i * sizeof(floats));
}

INLINE void add_widened(doubles *total, floats x)
{
	for_each_unrolled(i, 2)
		total[i] += widened_half(x, i);
}

/* @x in the first @count lanes, and @rest in the others. */
INLINE floats first_lanes(floats x, int count, floats rest)
{
	ints lanes = {};

	for_each_unrolled(i, VECTOR_LANES)
		lanes[i] = i;
	return BLEND(lanes < count, x, rest);
}

/* Of vector @i of one row or of four. */
INLINE floats sum_group(enum hod_type type, const char *at, ptrdiff_t step, int rows, int i)
{
	floats x = read_floats(type, at, i);

	if (rows == 1)
		return x;
	return (x + read_floats(type, at + step, i)) +
	       (read_floats(type, at + 2 * step, i) + read_floats(type, at + 3 * step, i));
}

INLINE void sum_column(enum hod_type type, doubles *total, const char *at, ptrdiff_t step, int rows)
{
	for_each_unrolled(i, CHUNK_VECTORS)
		add_widened(&total[(ptrdiff_t)2 * i], sum_group(type, at, step, rows, i));
}

INLINE void sum_row(enum hod_type type, doubles *out, const char *at, ptrdiff_t step, int left,
		    struct hod_destination *fetcher)
{
	doubles total[2 * CHUNK_VECTORS];

	for_each_unrolled(i, 2 * CHUNK_VECTORS)
		total[i] = out[i];
	for (; left >= HOD_FOLD_UNIT; left -= HOD_FOLD_UNIT, at += 4 * step) {
		fetch_ahead(fetcher, 4);
		sum_column(type, total, at, step, 4);
	}
	for (; left > 0; left -= HOD_CHUNK, at += step) {
		fetch_ahead(fetcher, 1);
		for_each_unrolled(i, CHUNK_VECTORS)
			add_widened(&total[(ptrdiff_t)2 * i],
				    first_lanes(read_floats(type, at, i), left - i * VECTOR_LANES,
						splat(-0.0f)));
	}
	for_each_unrolled(i, 2 * CHUNK_VECTORS)
		out[i] = total[i];
}

/*
 * Comparing floats with care for NaN and -0 is dear. But the largest and the smallest of a set, and
 * its NaNs of either sign, are among three of it: read as integers, the largest and the smallest
 * with a sign, and the largest without.
 */
struct candidates {
	ints high;
	ints low;
	words top;
};

INLINE struct candidates sole_candidate(floats x)
{
	return (struct candidates){ (ints)x, (ints)x, (words)x };
}

INLINE void add_candidate(struct candidates *set, floats x)
{
	set->high = larger_ints(set->high, (ints)x);
	set->low = smaller_ints(set->low, (ints)x);
	set->top = larger_words(set->top, (words)x);
}

/* A positive NaN is the highest, and a negative one the top. Only negative numbers run backwards. */
INLINE floats winner_of(struct candidates set, bool largest)
{
	floats high = (floats)set.high, low = (floats)set.low, top = (floats)set.top;

	if (largest)
		return by_sign((floats)unordered(top, top), top, by_sign(high, low, high));
	return by_sign((floats)unordered(high, high), high, by_sign(top, top, low));
}

INLINE void extreme_of_column(enum hod_type type, floats *total, const char *at, ptrdiff_t step,
			      int rows, bool largest)
{
	for_each_unrolled(i, CHUNK_VECTORS) {
		struct candidates set = sole_candidate(total[i]);

		for_each_unrolled(row, rows)
			add_candidate(&set, read_floats(type, at + row * step, i));
		total[i] = winner_of(set, largest);
	}
}

INLINE void extreme_of_row(enum hod_type type, floats *total, const char *at, ptrdiff_t step,
			   int left, bool largest, struct hod_destination *fetcher)
{
	struct candidates sets[CHUNK_VECTORS];

	for_each_unrolled(i, CHUNK_VECTORS)
		sets[i] = sole_candidate(total[i]);
#pragma GCC unroll 2
	for (; left >= HOD_CHUNK; left -= HOD_CHUNK, at += step) {
		fetch_ahead(fetcher, 1);
		for_each_unrolled(i, CHUNK_VECTORS)
			add_candidate(&sets[i], read_floats(type, at, i));
	}
	for_each_unrolled(i, CHUNK_VECTORS) {
		if (left)
			add_candidate(&sets[i], first_lanes(read_floats(type, at, i),
							    left - i * VECTOR_LANES, total[i]));
		total[i] = winner_of(sets[i], largest);
	}
}

#define DEFINE_EXTREME(op, T, largest)                                                          \
	INLINE void fold_row_##op##_##T(void *out, const char *at, ptrdiff_t step, int lanes,   \
					struct hod_destination *fetcher)                        \
	{                                                                                       \
		extreme_of_row(T, out, at, step, lanes, largest, fetcher);                      \
	}                                                                                       \
	INLINE void fold_column_##op##_##T(void *out, const char *at, ptrdiff_t step, int rows) \
	{                                                                                       \
		extreme_of_column(T, out, at, step, rows, largest);                             \
	}                                                                                       \
	DEFINE_FOLD_LOOPS(op##_##T)

/* Totals lie in a thread's registers, which are aligned. */
#define DEFINE_FLOAT_FOLDS(T)                                                                \
	INLINE void fold_row_ADD_##T(void *out, const char *at, ptrdiff_t step, int lanes,   \
				     struct hod_destination *fetcher)                        \
	{                                                                                    \
		sum_row(T, out, at, step, lanes, fetcher);                                   \
	}                                                                                    \
	INLINE void fold_column_ADD_##T(void *out, const char *at, ptrdiff_t step, int rows) \
	{                                                                                    \
		sum_column(T, out, at, step, rows);                                          \
	}                                                                                    \
	DEFINE_FOLD_LOOPS(ADD_##T)                                                           \
	DEFINE_EXTREME(MAXIMUM, T, true)                                                     \
	DEFINE_EXTREME(MINIMUM, T, false)

DEFINE_FLOAT_FOLDS(HOD_F32)
DEFINE_FINISH(ADD, HOD_F32, F64, PLUS)
DEFINE_FINISH(MAXIMUM, HOD_F32, F32, LARGER)
DEFINE_FINISH(MINIMUM, HOD_F32, F32, SMALLER)

INLINE void sum_short_column(void *out, const char *at, ptrdiff_t step, int rows)
{
	for_each_unrolled(i, CHUNK_VECTORS)
		((floats *)out)[i] += sum_group(HOD_F32, at, step, rows, i);
}

LANES_FN(short_sum)
{
	fold_down(sum_short_column, *out, *b, rows, lanes);
}

#ifdef NATIVE
DEFINE_FLOAT_FOLDS(HOD_BF16)
DEFINE_FLOAT_FOLDS(HOD_F16)
#endif

static void enter_float_folds(struct hod_lanes *table)
{
	ENTER_FOLD(ADD, HOD_F32, )
	ENTER_FOLD(MAXIMUM, HOD_F32, )
	ENTER_FOLD(MINIMUM, HOD_F32, )
	table->short_sum = short_sum;
}

#endif
