// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/matmul/depthwise.h"

#ifdef __x86_64__
#include <immintrin.h>

#define LANES 8
/* The sums, the weights and one element fill the registers. */
#define MOST_ROWS 8
#define MOST_TAPS 7
#define INLINE static inline __attribute__((always_inline)) HOD_CPU_TARGET_AVX2
#define UNROLL _Pragma("GCC unroll 16")
#define for_each_unrolled(i, count) UNROLL for (int i = 0; i < (count); i++)

/* Adds the @count taps that lie above one another from @in on. Their @weights are @apart. */
INLINE void add_taps(__m256 *sums, int rows, const float *in, int64_t pitch, const float *weights,
		     int64_t apart, int count)
{
	__m256 factors[MOST_TAPS];

	for_each_unrolled(k, count)
		factors[k] = _mm256_set1_ps(weights[k * apart]);
	for_each_unrolled(i, rows + count - 1) {
		__m256 x = _mm256_loadu_ps(in);

		in += pitch;
		/* Or the compiler would load it again for each product. */
		__asm__("" : "+x"(x), "+r"(in));
		for_each_unrolled(k, count)
			if (i - k >= 0 && i - k < rows)
				sums[i - k] = _mm256_fmadd_ps(factors[k], x, sums[i - k]);
	}
}

INLINE void add_phase(__m256 *sums, int rows, const struct hod_stencil *s, const float *in,
		      int64_t first, int count)
{
	for (int64_t tap = first; tap < first + s->width; tap++)
		add_taps(sums, rows, in + s->taps->offsets[tap], s->pitch, s->taps->weights + tap,
			 s->period * s->width, count);
}

INLINE void sum_tile(const struct hod_stencil *s, int64_t height, int64_t row, int64_t column,
		     int rows)
{
	const float *in = s->taps->input + row * s->pitch + column;
	__m256 sums[MOST_ROWS];

	for_each_unrolled(i, rows)
		sums[i] = _mm256_setzero_ps();
	for (int64_t phase = 0; phase < s->period; phase++) {
		int64_t count = s->period == 1 ? height : hod_div_up(height - phase, s->period);

		for_each_unrolled(k, MOST_TAPS)
			if (count == k + 1)
				add_phase(sums, rows, s, in, phase * s->width, k + 1);
	}
	for_each_unrolled(i, rows)
		_mm256_storeu_ps(s->out + (row + i) * s->out_line + column, sums[i]);
}

/* The last tiles overlap those before them. */
INLINE void sum_tiles(const struct hod_stencil *s, int64_t height, int rows)
{
	for (int64_t row = 0; row < s->rows; row += rows)
		for (int64_t column = 0; column < s->columns; column += LANES)
			sum_tile(s, height, hod_min(row, s->rows - rows),
				 hod_min(column, s->columns - LANES), rows);
}

static HOD_CPU_TARGET_AVX2 void sum_plane(struct hod_stencil s, int64_t height)
{
	if (s.rows < MOST_ROWS ||
	    hod_round_up(s.rows, MOST_ROWS - 1) < hod_round_up(s.rows, MOST_ROWS))
		sum_tiles(&s, height, MOST_ROWS - 1);
	else
		sum_tiles(&s, height, MOST_ROWS);
}

bool hod_sum_stencil(const struct hod_cpu *cpu, const struct hod_stencil *stencil)
{
	int64_t height = stencil->taps->depth / stencil->width;

	if (cpu->level < HOD_CPU_AVX2 || stencil->rows < MOST_ROWS - 1 ||
	    stencil->columns < LANES || height <= stencil->period ||
	    height > MOST_TAPS * stencil->period)
		return false;
	sum_plane(*stencil, height);
	return true;
}
#else
bool hod_sum_stencil(const struct hod_cpu *cpu, const struct hod_stencil *stencil)
{
	(void)cpu;
	(void)stencil;
	return false;
}
#endif
