/* SPDX-License-Identifier: MIT */
/* What the kernels for AVX2 have in common. kernels.inc says what most of these do. */

#include <immintrin.h>

#define TARGET HOD_CPU_TARGET_AVX2
#define KEEP(vector) __asm__ volatile("" : "+x"(vector))
#include "userspace/device/cpu/matmul/narrow/vector.inc"

INLINE floats multiply_add(floats a, floats b, floats c)
{
	return _mm256_fmadd_ps(a, b, c);
}

INLINE floats round_to_f16(floats value)
{
	return _mm256_cvtph_ps(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

INLINE floats spread(const float *four, ints index)
{
	return _mm256_permutevar_ps(_mm256_broadcast_ps((const __m128 *)four), (__m256i)index);
}

INLINE __m128i load_8(const void *from)
{
	return _mm_loadu_si64(from);
}

INLINE __m128i load_16(const void *from)
{
	return _mm_loadu_si128(from);
}

INLINE words widen_bytes(const void *from)
{
	return (words)_mm256_cvtepu8_epi32(load_8(from));
}

INLINE void add_up(const floats *sums, float *totals)
{
	__m256 all = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]),
				    _mm256_hadd_ps(sums[2], sums[3]));

	_mm_storeu_ps(totals, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1) +
				      _mm_loadu_ps(totals));
}

/* Where it knows a constant, GCC builds it again at each use. */
INLINE words opaque(uint32_t word)
{
	words all = word - (words){};

	__asm__("" : "+x"(all));
	return all;
}
