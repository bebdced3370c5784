/* SPDX-License-Identifier: MIT */
/* The widest vectors of a level, for loops that a compiler would not vectorise well by itself. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_VECTOR_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_VECTOR_H

#include "userspace/device/cpu/lanes/loop.h"

/* NATIVE() names an intrinsic that AVX2 and AVX-512 both have. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define NATIVE(name) _mm512_##name
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define NATIVE(name) _mm256_##name
#else
#define VECTOR_BYTES 16
#endif

#define LINE_BYTES 64
#define VECTOR_LANES (VECTOR_BYTES / 4)
#define CHUNK_VECTORS (HOD_CHUNK / VECTOR_LANES)
#define VECTOR_OF(type, bytes) __typeof__(type __attribute__((vector_size(bytes))))
#define for_each_in_vectors(i, count) _Pragma("omp simd") for (int64_t i = 0; i < (count); i++)
#define for_each_unrolled(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

#define WIDEST(type) VECTOR_OF(type, VECTOR_BYTES)
#define floats WIDEST(float)
#define doubles WIDEST(double)
#define ints WIDEST(int32_t)
#define words WIDEST(uint32_t)
#define native_ints WIDEST(long long)

#ifdef __clang__
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define SHUFFLE(x, y, ...) __builtin_shuffle(x, y, (__typeof__(x)){ __VA_ARGS__ })
#endif

/* At any alignment. */
#define LOAD(type, address)                                 \
	({                                                  \
		type loaded_;                               \
                                                            \
		memcpy(&loaded_, address, sizeof(loaded_)); \
		loaded_;                                    \
	})

#define STORE(address, value)                               \
	({                                                  \
		__auto_type stored_ = (value);              \
                                                            \
		memcpy(address, &stored_, sizeof(stored_)); \
	})

/* @x in the lanes where @mask, a comparison's result, is set, and @y in the others. */
#define BLEND(mask, x, y) \
	((__typeof__(x))(((mask) & (__typeof__(mask))(x)) | (~(mask) & (__typeof__(mask))(y))))

/* The prefetches of so many chunks. */
INLINE void fetch_ahead(struct hod_destination *out, int chunks)
{
	for_each_unrolled(i, chunks) {
		hod_prefetch(out->ahead);
		out->ahead += out->ahead_step;
	}
}

INLINE floats splat(float value)
{
	return value - (floats){};
}

/* above() and below() give @y where the two are equal or unordered. */
#ifdef NATIVE
#define ON_INTS(name, x, y) ((__typeof__(x))NATIVE(name)((native_ints)(x), (native_ints)(y)))
#define above NATIVE(max_ps)
#define below NATIVE(min_ps)
#define multiply_add NATIVE(fmadd_ps)
#define larger_ints(x, y) ON_INTS(max_epi32, x, y)
#define smaller_ints(x, y) ON_INTS(min_epi32, x, y)
#define larger_words(x, y) ON_INTS(max_epu32, x, y)
#else
#define above(x, y) BLEND((x) > (y), x, y)
#define below(x, y) BLEND((x) < (y), x, y)
#define multiply_add(x, y, z) ((x) * (y) + (z))
#define larger_ints above
#define smaller_ints below
#define larger_words above
#endif

/* @negative in the lanes where @sign has its top bit, and @positive in the others. */
INLINE floats by_sign(floats sign, floats negative, floats positive)
{
#if VECTOR_BYTES == 32
	return _mm256_blendv_ps(positive, negative, sign);
#else
	return BLEND((ints)sign < 0, negative, positive);
#endif
}

INLINE ints unordered(floats x, floats y)
{
#if VECTOR_BYTES == 32
	return (ints)_mm256_cmp_ps(x, y, _CMP_UNORD_Q);
#else
	return (x != x) | (y != y); /* NOLINT(misc-redundant-expression): finds NaNs. */
#endif
}

#if VECTOR_BYTES == 64
#define all_set(mask) (_mm512_movepi32_mask((native_ints)(mask)) == 0xffff)
#elif VECTOR_BYTES == 32
#define all_set(mask) (_mm256_movemask_ps((floats)(mask)) == 0xff)
#endif

/* The lower or, if @half is 1, the upper lanes of @x. */
INLINE doubles widened_half(floats x, int half)
{
#if VECTOR_BYTES == 64
	return _mm512_cvtps_pd(half ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
#elif VECTOR_BYTES == 32
	return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#else
	return (doubles){ x[2 * half], x[2 * half + 1] };
#endif
}

#endif
