/* SPDX-License-Identifier: MIT */
/*
 * Exact element-wise operations, with XLA's results where C has none.
 *
 * Each list calls X(operation, column, shape, types..., expression), once to define the loops and
 * once to enter them in the table.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_ARITHMETIC_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_ARITHMETIC_H

#include "compiler/base/exact.h"
#include "userspace/device/cpu/lanes/loop.h"

/* Unlike integer division that of doubles has vector instructions, and for 32 bits it is exact. */
#define QUOTIENT(T, x, y) (sizeof(T) == 4 ? (T)((double)(x) / (y)) : (x) / (y))

#define ORDERED_OPS(X, T, type)                          \
	X(MAXIMUM, T, BINARY, type, type, LARGER(x, y))  \
	X(MINIMUM, T, BINARY, type, type, SMALLER(x, y)) \
	X(LANES_EQ, T, BINARY, U32, type, x == y)        \
	X(LANES_NE, T, BINARY, U32, type, x != y)        \
	X(LANES_LT, T, BINARY, U32, type, x < y)         \
	X(LANES_LE, T, BINARY, U32, type, x <= y)

/* These are the same for either sign. */
#define BIT_OPS(X, T, type, signed_type)                                                          \
	X(ADD, T, BINARY, type, type, x + y)                                                      \
	X(SUBTRACT, T, BINARY, type, type, x - y)                                                 \
	X(MULTIPLY, T, BINARY, type, type, (x) * (y))                                             \
	X(AND, T, BINARY, type, type, (x) & (y))                                                  \
	X(OR, T, BINARY, type, type, x | y)                                                       \
	X(XOR, T, BINARY, type, type, x ^ y)                                                      \
	X(NOT, T, UNARY, type, type, ~x)                                                          \
	X(NEGATE, T, UNARY, type, type, -x)                                                       \
	X(POPCNT, T, UNARY, type, type, __builtin_popcountll(x))                                  \
	X(CLZ, T, UNARY, type, type, x ? __builtin_clzll(x) - (64 - HOD_WIDTH(x)) : HOD_WIDTH(x)) \
	X(SHIFT_LEFT, T, BINARY, type, type, HOD_SHIFT_IN_ZEROS(type, type, x, <<, y))            \
	X(SHIFT_RIGHT_LOGICAL, T, BINARY, type, type, HOD_SHIFT_IN_ZEROS(type, type, x, >>, y))   \
	X(SHIFT_RIGHT_ARITHMETIC, T, BINARY, type, type,                                          \
	  HOD_SHIFT_IN_SIGN(type, type, (signed_type)x, y))                                       \
	X(SELECT, T, TERNARY, type, U32, type, x ? y : z)

#define INTEGER_OPS(X, T, type, unsigned_type, double_type)                                       \
	ORDERED_OPS(X, T, type)                                                                   \
	X(ABS, T, UNARY, type, type, HOD_INTEGER_ABS(type, unsigned_type, x))                     \
	X(SIGN, T, UNARY, type, type, HOD_INTEGER_SIGN(x))                                        \
	X(MULHI, T, BINARY, type, type, ((double_type)x * y) >> HOD_WIDTH(x))                     \
	X(POWER, T, BINARY, type, type, hod_integer_power(x, y, y < 1 && y))                      \
	X(DIVIDE, T, BINARY, type, type,                                                          \
	  HOD_INTEGER_DIVIDE(type, unsigned_type, x, y, QUOTIENT(type, x, HOD_DIVISOR(type, y)))) \
	X(REMAINDER, T, BINARY, type, type,                                                       \
	  HOD_INTEGER_REMAINDER(                                                                  \
		  x, y, x - QUOTIENT(type, x, HOD_DIVISOR(type, y)) * HOD_DIVISOR(type, y)))

#define FLOAT_OPS(X, T, type, signed_type, unsigned_type, f)                                   \
	ORDERED_OPS(X, T, type)                                                                \
	X(ADD, T, BINARY, type, type, x + y)                                                   \
	X(SUBTRACT, T, BINARY, type, type, x - y)                                              \
	X(MULTIPLY, T, BINARY, type, type, (x) * (y))                                          \
	X(DIVIDE, T, BINARY, type, type, x / y)                                                \
	X(FMA, T, TERNARY, type, type, type, fma##f(x, y, z))                                  \
	X(NEGATE, T, UNARY, type, type, -x)                                                    \
	X(ABS, T, UNARY, type, type, fabs##f(x))                                               \
	X(SIGN, T, UNARY, type, type, x != x ? x : copysign##f(x == 0 ? (type)0 : (type)1, x)) \
	X(SQRT, T, UNARY, type, type, sqrt##f(x))                                              \
	X(RSQRT, T, UNARY, type, type, 1 / sqrt##f(x))                                         \
	X(CEIL, T, UNARY, type, type, ceil##f(x))                                              \
	X(FLOOR, T, UNARY, type, type, floor##f(x))                                            \
	X(ROUND_AFZ, T, UNARY, type, type, round##f(x))                                        \
	X(ROUND_EVEN, T, UNARY, type, type, nearbyint##f(x))                                   \
	X(IS_FINITE, T, UNARY, U32, type, fabs##f(x) < (type)INFINITY)                         \
	X(LANES_ORDER_KEY, T, UNARY, signed_type, signed_type,                                 \
	  x ^ (signed_type)((unsigned_type)(x >> (HOD_WIDTH(x) - 1)) >> 1))

#define ARITHMETIC_OPS(X)                              \
	BIT_OPS(X, HOD_U32, U32, S32)                  \
	BIT_OPS(X, HOD_U64, U64, S64)                  \
	INTEGER_OPS(X, HOD_S32, S32, U32, S64)         \
	INTEGER_OPS(X, HOD_U32, U32, U32, U64)         \
	INTEGER_OPS(X, HOD_S64, S64, U64, __int128_t)  \
	INTEGER_OPS(X, HOD_U64, U64, U64, __uint128_t) \
	FLOAT_OPS(X, HOD_F32, F32, S32, U32, f)        \
	FLOAT_OPS(X, HOD_F64, F64, S64, U64, )         \
	X(REMAINDER, HOD_F64, BINARY, F64, F64, fmod(x, y))

#define DEFINE_LOOP(op, T, shape, ...) shape(apply_##op##_##T, __VA_ARGS__)
#define ENTER_LOOP(op, T, ...) table->apply[HOD_##op][T] = apply_##op##_##T;

ARITHMETIC_OPS(DEFINE_LOOP)

static void enter_arithmetic(struct hod_lanes *table)
{
	ARITHMETIC_OPS(ENTER_LOOP)
	for (int op = 0; op < HOD_SCALAR_OP_COUNT; op++) {
		hod_lanes_fn **by_type = table->apply[op];

		if (!by_type[HOD_S32]) {
			by_type[HOD_S32] = by_type[HOD_U32];
			by_type[HOD_S64] = by_type[HOD_U64];
		}
	}
	table->apply[HOD_SELECT][HOD_F32] = table->apply[HOD_SELECT][HOD_U32];
	table->apply[HOD_SELECT][HOD_F64] = table->apply[HOD_SELECT][HOD_U64];
}

#endif
