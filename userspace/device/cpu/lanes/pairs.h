/* SPDX-License-Identifier: MIT */
/* Two common operations in one loop, with the same roundings: it saves a store and a load. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_PAIRS_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_PAIRS_H

#include "userspace/device/cpu/lanes/convert.h"
#include "userspace/device/cpu/lanes/exponential.h"
#include "userspace/device/cpu/lanes/float_folds.h"
#include "userspace/device/cpu/lanes/recode.h"

/* Arithmetic on bf16 values makes no NaN with low bits, so a NaN needs no care here. */
INLINE uint32_t rounded_result(float x)
{
	uint32_t bits = BITS_AS(uint32_t, x);

	return (bits + (bits & 0x10000 ? 0x8000 : 0x7fff)) & 0xffff0000;
}

/* X(first operation, second operation, the first's place in the second, expression) */
#define SECONDS(X, first, inner)               \
	X(first, ADD, EITHER, (inner) + z)     \
	X(first, SUBTRACT, LEFT, (inner)-z)    \
	X(first, SUBTRACT, RIGHT, z - (inner)) \
	X(first, MULTIPLY, EITHER, (inner)*z)

#define PAIRS(X)                        \
	SECONDS(X, ADD, x + y)          \
	SECONDS(X, SUBTRACT, x - y)     \
	SECONDS(X, MULTIPLY, (x) * (y)) \
	SECONDS(X, DIVIDE, x / y)

#define BF16_OPS(X)            \
	X(ADD, x + y)          \
	X(SUBTRACT, x - y)     \
	X(MULTIPLY, (x) * (y)) \
	X(DIVIDE, x / y)

#define DEFINE_PAIR(first, second, side, expression) \
	TERNARY(pair_##first##_##second##_##side, F32, F32, F32, expression)
#define ENTER_PAIR(first, second, side, expression)                                                \
	enter_pair(table, table->apply[HOD_##first][HOD_F32], table->apply[HOD_##second][HOD_F32], \
		   HOD_PAIR_##side, pair_##first##_##second##_##side);

#define DEFINE_NARROWED(name, first)                \
	CHUNK_LOOP(name)                            \
	{                                           \
		uint32_t wide[HOD_CHUNK];           \
                                                    \
		first##_chunk(wide, a, b, c);       \
		narrow_bf16_chunk(out, wide, b, c); \
	}

#define DEFINE_BF16_OP(op, expression) BINARY(bf16_##op, U32, F32, rounded_result(expression))
#define ENTER_BF16_OP(op, expression) table->apply[HOD_##op][HOD_BF16] = bf16_##op;
#define DEFINE_NARROWED_OP(op, expression) DEFINE_NARROWED(narrowed_##op, bf16_##op)
#define ENTER_NARROWED_OP(op, expression) \
	enter_pair(table, bf16_##op, narrow_bf16, HOD_PAIR_LEFT, narrowed_##op);

#define WIDENING_FOLDS_OF(X, T) X(ADD, T) X(MAXIMUM, T) X(MINIMUM, T)
#define ENTER_WIDENING_FOLD(op, T)                                                              \
	enter_pair(table, table->apply[HOD_LANES_WIDEN][T], fold_##op##_HOD_F32, HOD_PAIR_LEFT, \
		   fold_##op##_##T);                                                            \
	enter_pair(table, table->apply[HOD_LANES_WIDEN][T], fold_down_##op##_HOD_F32,           \
		   HOD_PAIR_LEFT, fold_down_##op##_##T);

#define DEFINE_BYTE_DECODING(type, ...)                                                      \
	CHUNK_LOOP(decode_byte_##type)                                                       \
	{                                                                                    \
		decode_##type##_chunk(out, widened_bytes(a, (ints[CHUNK_VECTORS]){}), b, c); \
	}
#define ENTER_BYTE_DECODING(type, ...)                                                         \
	enter_pair(table, table->apply[HOD_LANES_WIDEN][HOD_U8], decode_##type, HOD_PAIR_LEFT, \
		   decode_byte_##type);

BF16_OPS(DEFINE_BF16_OP)
#ifdef __AVX2__
INLINE const ints *widened_bytes(const char *bytes, ints *wide)
{
	for_each_unrolled(i, CHUNK_VECTORS) {
		const void *at = bytes + (ptrdiff_t)i * VECTOR_LANES;

		wide[i] = (ints)NATIVE(cvtepu8_epi32)(VECTOR_LANES == 8 ? _mm_loadl_epi64(at) :
									  _mm_loadu_si128(at));
	}
	return wide;
}

HOD_SMALL_FLOATS(DEFINE_BYTE_DECODING)
#else
/* Where there is AVX2, jit/ joins these operations and any more. */
PAIRS(DEFINE_PAIR)
BF16_OPS(DEFINE_NARROWED_OP)
DEFINE_NARROWED(narrowed_round, apply_LANES_ROUND_HOD_BF16)
#endif

static void enter_pair(struct hod_lanes *table, hod_lanes_fn *first, hod_lanes_fn *second,
		       int sides, hod_lanes_fn *both)
{
	table->pairs[table->n_pairs++] = (struct hod_lanes_pair){ first, second, sides, both };
}

static void enter_pairs(struct hod_lanes *table)
{
	BF16_OPS(ENTER_BF16_OP)
	enter_pair(table, table->apply[HOD_SUBTRACT][HOD_F32], exp_f32, HOD_PAIR_LEFT,
		   exp_of_difference);
#ifdef __AVX2__
	WIDENING_FOLDS_OF(ENTER_WIDENING_FOLD, HOD_BF16)
	WIDENING_FOLDS_OF(ENTER_WIDENING_FOLD, HOD_F16)
	HOD_SMALL_FLOATS(ENTER_BYTE_DECODING)
#else
	PAIRS(ENTER_PAIR)
	BF16_OPS(ENTER_NARROWED_OP)
	enter_pair(table, apply_LANES_ROUND_HOD_BF16, narrow_bf16, HOD_PAIR_LEFT, narrowed_round);
#endif
}

#endif
