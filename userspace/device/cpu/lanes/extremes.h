/* SPDX-License-Identifier: MIT */
/* Where the first largest element lies. A NaN is larger than any number. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_EXTREMES_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_EXTREMES_H

#include "userspace/device/cpu/lanes/vector.h"

/* A loop that finds the least value of the variable first. */
#define SIMD_LEAST _Pragma("omp simd reduction(min : first)")
#define for_each_least(i, count) SIMD_LEAST for (int i = 0; i < (count); i++)

/* So many rows are searched while the best so far stay in registers. */
#define SEARCHED_ROWS 4
#define FLOAT_EXPONENT 0x7f800000

#define DEFINE_SEARCH(T, type, bits)                                                               \
	INLINE void advance_rows_##T(struct hod_search *search, struct hod_plane from, int rows,   \
				     int64_t first, int64_t step)                                  \
	{                                                                                          \
		const size_t bytes = hod_whole_chunks(search->lanes) * sizeof(type);               \
		const bits flip = (bits)search->flip;                                              \
		char *best = (char *)search->best, *where = (char *)search->where;                 \
                                                                                                   \
		for (size_t at = 0; at < bytes; at += VECTOR_BYTES) {                              \
			WIDEST(type)                                                               \
			top = (WIDEST(type))(LOAD(WIDEST(bits), from.at + at) ^ flip);             \
			WIDEST(bits) place = {};                                                   \
                                                                                                   \
			if (first) {                                                               \
				top = LOAD(WIDEST(type), best + at);                               \
				place = LOAD(WIDEST(bits), where + at);                            \
			}                                                                          \
			for_each_unrolled(row, rows) {                                             \
				WIDEST(type)                                                       \
				x = (WIDEST(type))(                                                \
					LOAD(WIDEST(bits), from.at + row * from.row + at) ^ flip); \
				WIDEST(bits) stays = (WIDEST(bits))((x <= top) | IS_NAN_##T(top)); \
				WIDEST(bits) here = (WIDEST(bits)){} + (bits)(first + row * step); \
                                                                                                   \
				top = (WIDEST(type))by_sign((floats)stays, (floats)top,            \
							    (floats)x);                            \
				place = (WIDEST(bits))by_sign((floats)stays, (floats)place,        \
							      (floats)here);                       \
			}                                                                          \
			STORE(best + at, top);                                                     \
			STORE(where + at, place);                                                  \
		}                                                                                  \
	}                                                                                          \
	static void advance_##T(struct hod_search *search, struct hod_plane from, int64_t rows,    \
				int64_t first, int64_t step)                                       \
	{                                                                                          \
		for (; rows >= SEARCHED_ROWS; rows -= SEARCHED_ROWS) {                             \
			advance_rows_##T(search, from, SEARCHED_ROWS, first, step);                \
			from.at += SEARCHED_ROWS * from.row;                                       \
			first += SEARCHED_ROWS * step;                                             \
		}                                                                                  \
		for (; rows--; from.at += from.row, first += step)                                 \
			advance_rows_##T(search, from, 1, first, step);                            \
	}                                                                                          \
	static int64_t settle_##T(const struct hod_search *search)                                 \
	{                                                                                          \
		const type *best = (const type *)search->best;                                     \
		const bits *where = (const bits *)search->where;                                   \
		bits first = (bits)(UINT64_MAX >> (65 - 8 * sizeof(bits)));                        \
		type top = best[0];                                                                \
                                                                                                   \
		for (int i = 1; i < search->lanes; i++)                                            \
			top = best[i] > top ? best[i] : top;                                       \
		for (int i = 0; i < search->lanes; i++)                                            \
			if (IS_NAN_##T(best[i]))                                                   \
				top = best[i];                                                     \
		for_each_least(i, search->lanes) {                                                 \
			bits place = where[i] + i;                                                 \
			bool wins = (best[i] == top) | IS_NAN_##T(best[i]);                        \
                                                                                                   \
			first = wins && place < first ? place : first;                             \
		}                                                                                  \
		return first;                                                                      \
	}

#define IS_NAN_f32(x) ((x) != (x))
#define IS_NAN_f64 IS_NAN_f32
#define IS_NAN_s32(x) 0
#define IS_NAN_s64 IS_NAN_s32

DEFINE_SEARCH(f32, F32, S32)
DEFINE_SEARCH(f64, F64, S64)
DEFINE_SEARCH(s32, S32, S32)
DEFINE_SEARCH(s64, S64, S64)

static bool restore_best(struct hod_search *search)
{
	char *at = (char *)search->best, *end = at + search->lanes * sizeof(uint32_t);
	uint32_t flip = (uint32_t)search->flip;
	bool any = false;
	ints zeros = {};

	for (; at < end; at += VECTOR_BYTES) {
		words best = LOAD(words, at) ^ flip;

		STORE(at, best);
		zeros |= (best & FLOAT_EXPONENT) == 0;
	}
	for_each_unrolled(i, VECTOR_LANES)
		any |= zeros[i] != 0;
	return any;
}

static void enter_extremes(struct hod_lanes *table)
{
	table->restore = restore_best;
	table->search[HOD_F32] = (struct hod_search_loops){ advance_f32, settle_f32 };
	table->search[HOD_F64] = (struct hod_search_loops){ advance_f64, settle_f64 };
	table->search[HOD_S32] = (struct hod_search_loops){ advance_s32, settle_s32 };
	table->search[HOD_S64] = (struct hod_search_loops){ advance_s64, settle_s64 };
}

#endif
