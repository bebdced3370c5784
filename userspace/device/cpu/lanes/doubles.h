/* SPDX-License-Identifier: MIT */
/* exp, logistic and tanh of f64, by the methods of exponential.h. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_DOUBLES_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_DOUBLES_H

#include "userspace/device/cpu/lanes/vector.h"

#define longs WIDEST(uint64_t)
#define DOUBLES_IN_STEP 4
#define DOUBLE_SHIFTER 0x1.8p52
#define DOUBLE_BIAS 1023
#define DOUBLE_SIGN (UINT64_C(1) << 63)

#ifdef NATIVE
#define multiply_add_doubles NATIVE(fmadd_pd)
#define above_doubles NATIVE(max_pd)
#define below_doubles NATIVE(min_pd)
#else
#define multiply_add_doubles multiply_add
#define above_doubles above
#define below_doubles below
#endif

INLINE doubles splat_double(double value)
{
	return value - (doubles){};
}

/* Writes @x as n ln(2) + r. Replaces it by e^r - 1, and gives n + @bias in the low bits of @biased. */
INLINE void split_double_exponent(doubles *x, longs *biased, int bias)
{
	static const double terms[] = { 1.0 / 479001600,
					1.0 / 39916800,
					1.0 / 3628800,
					1.0 / 362880,
					1.0 / 40320,
					1.0 / 5040,
					1.0 / 720,
					1.0 / 120,
					1.0 / 24,
					1.0 / 6,
					0.5 };
	doubles tail[DOUBLES_IN_STEP];

	for_each_unrolled(i, DOUBLES_IN_STEP) {
		doubles n = multiply_add_doubles(x[i], splat_double(M_LOG2E),
						 splat_double(DOUBLE_SHIFTER + bias));

		biased[i] = (longs)n;
		n -= DOUBLE_SHIFTER + bias;
		x[i] = multiply_add_doubles(n, splat_double(-0x1.62e42feep-1), x[i]);
		x[i] = multiply_add_doubles(n, splat_double(-0x1.a39ef35793c76p-33), x[i]);
		tail[i] = splat_double(1.0 / 6227020800);
	}
	for_each_unrolled(k, (int)HOD_ARRAY_SIZE(terms))
		for_each_unrolled(i, DOUBLES_IN_STEP)
			tail[i] = multiply_add_doubles(tail[i], x[i], splat_double(terms[k]));
	for_each_unrolled(i, DOUBLES_IN_STEP)
		x[i] = multiply_add_doubles(tail[i] * x[i], x[i], x[i]);
}

INLINE void take_double_exp(doubles *x)
{
	longs biased[DOUBLES_IN_STEP];

	for_each_unrolled(i, DOUBLES_IN_STEP) {
		x[i] = above_doubles(splat_double(-746), x[i]);
		x[i] = below_doubles(splat_double(710), x[i]);
	}
	split_double_exponent(x, biased, 2 * DOUBLE_BIAS);
	for_each_unrolled(i, DOUBLES_IN_STEP) {
		longs half = biased[i] >> 1;

		x[i] = (x[i] + 1) * (doubles)(half << 52) * (doubles)((biased[i] - half) << 52);
	}
}

INLINE void take_double_logistic(doubles *x)
{
	for_each_unrolled(i, DOUBLES_IN_STEP)
		x[i] = -x[i];
	take_double_exp(x);
	for_each_unrolled(i, DOUBLES_IN_STEP)
		x[i] = 1 / (1 + x[i]);
}

INLINE void take_double_tanh(doubles *x)
{
	longs biased[DOUBLES_IN_STEP];
	doubles m[DOUBLES_IN_STEP];

	for_each_unrolled(i, DOUBLES_IN_STEP) {
		m[i] = (doubles)((longs)x[i] & ~DOUBLE_SIGN);
		m[i] = below_doubles(splat_double(20), m[i]);
		m[i] += m[i];
	}
	split_double_exponent(m, biased, DOUBLE_BIAS);
	for_each_unrolled(i, DOUBLES_IN_STEP) {
		doubles power = (doubles)(biased[i] << 52);

		m[i] = multiply_add_doubles(m[i], power, power - 1);
		x[i] = (doubles)((longs)(m[i] / (m[i] + 2)) | ((longs)x[i] & DOUBLE_SIGN));
	}
}

/* With AVX-512 a chunk is only two vectors, and what is computed for the other two is dropped. */
#define DEFINE_DOUBLE_EXPONENTIAL(name, fn)                                                   \
	CHUNK_LOOP(name)                                                                      \
	{                                                                                     \
		const int count = 2 * CHUNK_VECTORS < DOUBLES_IN_STEP ? 2 * CHUNK_VECTORS :   \
									DOUBLES_IN_STEP;      \
		doubles x[DOUBLES_IN_STEP] = {};                                              \
                                                                                              \
		for (int first = 0; first < 2 * CHUNK_VECTORS; first += count) {              \
			for_each_unrolled(i, count)                                           \
				x[i] = LOAD(doubles,                                          \
					    (const char *)a + (first + i) * sizeof(doubles)); \
			fn(x);                                                                \
			for_each_unrolled(i, count)                                           \
				STORE((char *)out + (first + i) * sizeof(doubles), x[i]);     \
		}                                                                             \
	}

DEFINE_DOUBLE_EXPONENTIAL(exp_f64, take_double_exp)
DEFINE_DOUBLE_EXPONENTIAL(logistic_f64, take_double_logistic)
DEFINE_DOUBLE_EXPONENTIAL(tanh_f64, take_double_tanh)

#endif
