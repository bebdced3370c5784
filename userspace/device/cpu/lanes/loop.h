/* SPDX-License-Identifier: MIT */
/* The shape of an inner loop. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_LOOP_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_LOOP_H

#include <math.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "compiler/base/exact.h"
#include "userspace/device/cpu/lanes/lanes.h"

/* Named as in enum hod_type, so that one macro argument gives the C type and the table's column. */
#define S8 int8_t
#define S16 int16_t
#define U8 uint8_t
#define U16 uint16_t
#define S32 int32_t
#define U32 uint32_t
#define F32 float
#define S64 int64_t
#define U64 uint64_t
#define F64 double

#define INLINE static inline __attribute__((always_inline))
#define UNUSED __attribute__((unused))
#define for_each_lane(i, count) _Pragma("omp simd") for (int i = 0; i < (count); i++)

/* The bits of @value, read as @type. */
#define BITS_AS(type, value)                       \
	({                                         \
		__auto_type from_ = (value);       \
		type to_;                          \
                                                   \
		memcpy(&to_, &from_, sizeof(to_)); \
		to_;                               \
	})

#define LANES_FN(name)                                                                        \
	static void name(const struct hod_destination *out, UNUSED const struct hod_strip *a, \
			 UNUSED const struct hod_strip *b, UNUSED const struct hod_strip *c,  \
			 int rows, UNUSED int lanes)

typedef void chunk_fn(void *out, const void *a, const void *b, const void *c);

INLINE void for_each_chunk(chunk_fn *fn, struct hod_destination destination, struct hod_strip a,
			   struct hod_strip b, struct hod_strip c, int rows, int lanes)
{
	struct hod_strip out = destination.strip;

	do {
		char *to = out.at, *x = a.at, *y = b.at, *z = c.at;
		int left = lanes;

		do {
			fn(to, x, y, z);
			hod_prefetch(destination.ahead);
			destination.ahead += destination.ahead_step;
			to += out.chunk_step;
			x += a.chunk_step;
			y += b.chunk_step;
			z += c.chunk_step;
			left -= HOD_CHUNK;
		} while (left > 0);
		out.at += out.row_step;
		a.at += a.row_step;
		b.at += b.row_step;
		c.at += c.row_step;
	} while (--rows);
}

/* Defines the loop @name; the block that follows is its work on one chunk. */
#define CHUNK_LOOP(name)                                                         \
	INLINE chunk_fn name##_chunk;                                            \
	LANES_FN(name)                                                           \
	{                                                                        \
		for_each_chunk(name##_chunk, *out, *a, *b, *c, rows, lanes);     \
	}                                                                        \
	INLINE void name##_chunk(void *out, const void *a, UNUSED const void *b, \
				 UNUSED const void *c)

/* These define the loop @name from an expression of one element's x, y and z. */
#define UNARY(name, result, type, expression)              \
	CHUNK_LOOP(name)                                   \
	{                                                  \
		for_each_lane(i, HOD_CHUNK) {              \
			type x = ((const type *)a)[i];     \
                                                           \
			((result *)out)[i] = (expression); \
		}                                          \
	}

#define TERNARY(name, result, first, rest, expression)                           \
	CHUNK_LOOP(name)                                                         \
	{                                                                        \
		for_each_lane(i, HOD_CHUNK) {                                    \
			first x = ((const first *)a)[i];                         \
			rest y = ((const rest *)b)[i], z = ((const rest *)c)[i]; \
                                                                                 \
			((result *)out)[i] = (expression);                       \
		}                                                                \
	}

#define MIXED(name, result, first, second, expression)     \
	CHUNK_LOOP(name)                                   \
	{                                                  \
		for_each_lane(i, HOD_CHUNK) {              \
			first x = ((const first *)a)[i];   \
			second y = ((const second *)b)[i]; \
                                                           \
			((result *)out)[i] = (expression); \
		}                                          \
	}

#define BINARY(name, result, type, expression) MIXED(name, result, type, type, expression)

#define BY_TYPE(x, f32, f64, integer) _Generic(x, F32 : f32, F64 : f64, default : integer)
#define LARGER(x, y) BY_TYPE(x, hod_larger_f32(x, y), hod_larger_f64(x, y), (x) > (y) ? (x) : (y))
#define SMALLER(x, y) \
	BY_TYPE(x, hod_smaller_f32(x, y), hod_smaller_f64(x, y), (x) < (y) ? (x) : (y))

#endif
