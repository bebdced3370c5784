// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/matmul/shorts.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET HOD_CPU_TARGET_AVX2
#define ROWS 6
#define LANES 8
#define COLUMNS (2 * LANES)
#define UNROLL _Pragma("GCC unroll 12")
#define for_each_unrolled(i, count) UNROLL for (int i = 0; i < (count); i++)

static TARGET void pair_rows(void *to, int64_t to_line, const void *from, int64_t from_line,
			     int64_t rows, int64_t columns)
{
	for (int64_t r = 0; r < rows; r += 2) {
		const int16_t *even = (const int16_t *)from + r * from_line,
			      *odd = even + from_line;
		int16_t *pairs = (int16_t *)to + r * to_line;
		int64_t j = 0;

		for (; r + 1 < rows && j + LANES <= columns; j += LANES) {
			__m128i x = _mm_loadu_si128((const void *)(even + j)),
				y = _mm_loadu_si128((const void *)(odd + j));

			_mm256_storeu_si256((void *)(pairs + 2 * j),
					    _mm256_set_m128i(_mm_unpackhi_epi16(x, y),
							     _mm_unpacklo_epi16(x, y)));
		}
		for (; j < columns; j++) {
			pairs[2 * j] = even[j];
			pairs[2 * j + 1] = (int16_t)(r + 1 < rows ? odd[j] : 0);
		}
	}
}

static TARGET void store(const struct hod_tile *tile, const __m256i *sums)
{
	const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);

	for (int64_t r = 0; r < tile->rows; r++) {
		for (int j = 0; j < tile->columns; j += LANES) {
			__m256i used = _mm256_cmpgt_epi32(_mm256_set1_epi32(tile->columns - j),
							  lanes);
			__m256i sum = sums[2 * r + j / LANES];
			int *to = (int *)tile->c + r * tile->c_line + j;

			if (tile->addend)
				sum = _mm256_add_epi32(
					sum,
					_mm256_maskload_epi32((const int *)tile->addend +
								      r * tile->addend_line + j,
							      used));
			if (j + LANES <= tile->columns)
				_mm256_storeu_si256((void *)to, sum);
			else
				_mm256_maskstore_epi32(to, used, sum);
		}
	}
}

/* The copy of a has room for a whole tile, whose spare rows give sums that are dropped. */
static TARGET void outer(struct hod_tile *tile)
{
	const __m256i_u *b = tile->b;
	const int16_t *a = tile->a;
	__m256i sums[2 * ROWS], kept[2 * ROWS];
	int64_t line = tile->a_line;

	for_each_unrolled(r, ROWS)
		sums[2 * r] = sums[2 * r + 1] = _mm256_setzero_si256();
	for (int64_t left = tile->depth; left > 0; left -= HOD_PAIRED_DEPTH) {
		hod_ahead_step(&tile->ahead[0]);
		hod_ahead_step(&tile->ahead[1]);
		for (int k = 0; k < HOD_PAIRED_DEPTH; k += 2, a += 2, b += 2) {
			__m256i row[] = { b[0], b[1] };

			for_each_unrolled(r, ROWS) {
				int32_t pair;

				memcpy(&pair, a + r * line, sizeof(pair));
				for_each_unrolled(v, 2) {
					sums[2 * r + v] = _mm256_add_epi32(
						sums[2 * r + v],
						_mm256_madd_epi16(_mm256_set1_epi32(pair), row[v]));
					/* Or compilers reorder the tile until its sums spill. */
					__asm__ volatile("" : "+x"(sums[2 * r + v]));
				}
			}
		}
	}
	for_each_unrolled(i, 2 * ROWS)
		kept[i] = sums[i];
	store(tile, kept);
}

const struct hod_arithmetic *hod_matmul_shorts(const struct hod_cpu *cpu)
{
	static const struct hod_arithmetic shorts = {
		.type = HOD_S16,
		.sum_type = HOD_U32,
		.tile_rows = ROWS,
		.tile_columns = COLUMNS,
		.column_unit = COLUMNS,
		.outer = outer,
		.pair_rows = pair_rows,
	};

	return cpu->level >= HOD_CPU_AVX2 ? &shorts : NULL;
}
#else
const struct hod_arithmetic *hod_matmul_shorts(const struct hod_cpu *cpu)
{
	(void)cpu;
	return NULL;
}
#endif
