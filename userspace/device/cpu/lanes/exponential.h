/* SPDX-License-Identifier: MIT */
/*
 * exp, exp2, expm1, logistic and tanh of f32. libmvec's expf() falls back to scalar code for results that
 * underflow, as half of those of a masked softmax do.
 *
 * Each function is a long chain of dependent steps, so it takes several vectors in step.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_EXPONENTIAL_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_EXPONENTIAL_H

#include "userspace/device/cpu/lanes/vector.h"

#define MOST_IN_STEP 4
#define EXP_LOWEST (-104.0f)
#define EXP_HIGHEST 89.0f
#define EXP2_LOWEST (-151.0f)
#define EXP2_HIGHEST 129.0f
/* expm1 rounds to -1 above this. */
#define EXPM1_LOWEST (-20.0f)
/* tanh rounds to 1 before this. */
#define TANH_HIGHEST 10.0f
/* A sum with it is a whole number, which is then in its low bits. */
#define SHIFTER 0x1.8p23f
#define FLOAT_BIAS 127
#define FLOAT_SIGN 0x80000000

/*
 * Writes @x as n ln(2) + r with |r| <= ln(2) / 2. Replaces it by r, and gives n + @bias in the low
 * bits of @biased and (e^r - 1 - r) / r^2 in @tail.
 */
INLINE void split_exponent(floats *x, words *biased, floats *tail, int bias, int count)
{
	static const float terms[] = { 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f };
	floats n[MOST_IN_STEP];

	for_each_unrolled(i, count) {
		n[i] = multiply_add(x[i], splat(M_LOG2E), splat(SHIFTER + (float)bias));
		biased[i] = (words)n[i];
		n[i] -= SHIFTER + (float)bias;
	}
	/* ln(2) in two parts, the first so short that its multiples are exact. */
	for_each_unrolled(i, count)
		x[i] = multiply_add(n[i], splat(-0x1.62e4p-1f), x[i]);
	for_each_unrolled(i, count) {
		x[i] = multiply_add(n[i], splat(-0x1.7f7d1cp-20f), x[i]);
		tail[i] = splat(1.0f / 5040);
	}
	for_each_unrolled(k, (int)HOD_ARRAY_SIZE(terms))
		for_each_unrolled(i, count)
			tail[i] = multiply_add(tail[i], x[i], splat(terms[k]));
}

/* @x times 2^n, given n plus twice the bias. In two factors, as 2^n itself may be out of range. */
INLINE floats scaled(floats x, words biased)
{
	words half = biased >> 1;

	return x * (floats)(half << 23) * (floats)((biased - half) << 23);
}

/* Within one unit in the last place. */
INLINE void take_exp(floats *x, UNUSED const floats *y, int count)
{
	words biased[MOST_IN_STEP];
	floats sum[MOST_IN_STEP];

	for_each_unrolled(i, count)
		x[i] = above(splat(EXP_LOWEST), x[i]);
	for_each_unrolled(i, count)
		x[i] = below(splat(EXP_HIGHEST), x[i]);
	split_exponent(x, biased, sum, 2 * FLOAT_BIAS, count);
	for_each_unrolled(k, 2)
		for_each_unrolled(i, count)
			sum[i] = multiply_add(sum[i], x[i], splat(1));
	for_each_unrolled(i, count)
		x[i] = scaled(sum[i], biased[i]);
}

/* Exact at whole numbers. */
INLINE void take_exp2(floats *x, UNUSED const floats *y, int count)
{
	/* ln(2)^k / k! */
	static const float terms[] = { 1.540353039e-4f,
				       1.333355815e-3f,
				       9.618129108e-3f,
				       5.550410866e-2f,
				       2.402265070e-1f,
				       M_LN2,
				       1 };
	words biased[MOST_IN_STEP];
	floats sum[MOST_IN_STEP];

	for_each_unrolled(i, count)
		x[i] = above(splat(EXP2_LOWEST), x[i]);
	for_each_unrolled(i, count)
		x[i] = below(splat(EXP2_HIGHEST), x[i]);
	for_each_unrolled(i, count) {
		floats n = x[i] + (SHIFTER + 2 * FLOAT_BIAS);

		biased[i] = (words)n;
		x[i] -= n - (SHIFTER + 2 * FLOAT_BIAS);
		sum[i] = splat(1.525273380e-5f);
	}
	for_each_unrolled(k, (int)HOD_ARRAY_SIZE(terms))
		for_each_unrolled(i, count)
			sum[i] = multiply_add(sum[i], x[i], splat(terms[k]));
	for_each_unrolled(i, count)
		x[i] = scaled(sum[i], biased[i]);
}

INLINE void take_logistic(floats *x, const floats *y, int count)
{
	for_each_unrolled(i, count)
		x[i] = -x[i];
	take_exp(x, y, count);
	for_each_unrolled(i, count)
		x[i] = 1 / (1 + x[i]);
}

/* m / (m + 2), where m = e^2|x| - 1 is formed without cancellation. */
INLINE void take_tanh(floats *x, UNUSED const floats *y, int count)
{
	words biased[MOST_IN_STEP];
	floats r[MOST_IN_STEP], m[MOST_IN_STEP];

	for_each_unrolled(i, count) {
		r[i] = (floats)((words)x[i] & ~FLOAT_SIGN);
		r[i] = below(splat(TANH_HIGHEST), r[i]);
		r[i] += r[i];
	}
	split_exponent(r, biased, m, FLOAT_BIAS, count);
	for_each_unrolled(i, count)
		m[i] = multiply_add(m[i] * r[i], r[i], r[i]);
	for_each_unrolled(i, count) {
		floats power = (floats)(biased[i] << 23);

		m[i] = multiply_add(m[i], power, power - 1);
	}
	for_each_unrolled(i, count)
		x[i] = (floats)((words)(m[i] / (m[i] + 2)) | ((words)x[i] & FLOAT_SIGN));
}

/* By half of 2^n, as 2^n itself may be out of range. */
INLINE void take_expm1(floats *x, UNUSED const floats *y, int count)
{
	words biased[MOST_IN_STEP];
	floats r[MOST_IN_STEP], m[MOST_IN_STEP];

	for_each_unrolled(i, count) {
		r[i] = above(splat(EXPM1_LOWEST), x[i]);
		r[i] = below(splat(EXP_HIGHEST), r[i]);
	}
	split_exponent(r, biased, m, FLOAT_BIAS - 1, count);
	for_each_unrolled(i, count)
		m[i] = multiply_add(m[i] * r[i], r[i], r[i]);
	for_each_unrolled(i, count) {
		floats power = (floats)(biased[i] << 23);

		m[i] = multiply_add(m[i], power, power - 0.5f);
		x[i] = (floats)((words)(m[i] + m[i]) | ((words)x[i] & FLOAT_SIGN));
	}
}

INLINE void take_exp_of_difference(floats *x, const floats *y, int count)
{
	for_each_unrolled(i, count)
		x[i] -= y[i];
	take_exp(x, y, count);
}

/* Replaces @count vectors of @x. A function of one argument is given a @y all the same. */
typedef void function_fn(floats *x, const floats *y, int count);

/* Moves the strips on by @chunks. */
INLINE void take_chunks(function_fn *fn, struct hod_destination *out, struct hod_strip *a,
			struct hod_strip *b, int chunks)
{
	floats x[MOST_IN_STEP], y[MOST_IN_STEP];

	for_each_unrolled(c, chunks) {
		for_each_unrolled(i, CHUNK_VECTORS) {
			x[c * CHUNK_VECTORS + i] = LOAD(floats, a->at + i * sizeof(floats));
			y[c * CHUNK_VECTORS + i] = LOAD(floats, b->at + i * sizeof(floats));
		}
		a->at += a->chunk_step;
		b->at += b->chunk_step;
	}
	fn(x, y, chunks * CHUNK_VECTORS);
	for_each_unrolled(c, chunks) {
		for_each_unrolled(i, CHUNK_VECTORS)
			STORE(out->strip.at + i * sizeof(floats), x[c * CHUNK_VECTORS + i]);
		out->strip.at += out->strip.chunk_step;
	}
	fetch_ahead(out, chunks);
}

#define DEFINE_IN_STEP(name, fn)                                                              \
	LANES_FN(name)                                                                        \
	{                                                                                     \
		const int group = MOST_IN_STEP / CHUNK_VECTORS;                               \
		struct hod_destination to = *out;                                             \
                                                                                              \
		for (int row = 0; row < rows; row++) {                                        \
			struct hod_strip x = { a->at + row * a->row_step, 0, a->chunk_step }; \
			struct hod_strip y = { b->at + row * b->row_step, 0, b->chunk_step }; \
			int left = hod_whole_chunks(lanes) / HOD_CHUNK;                       \
                                                                                              \
			to.strip.at = out->strip.at + row * out->strip.row_step;              \
			for (; left >= group; left -= group)                                  \
				take_chunks(fn, &to, &x, &y, MOST_IN_STEP / CHUNK_VECTORS);   \
			for (; left > 0; left--)                                              \
				take_chunks(fn, &to, &x, &y, 1);                              \
		}                                                                             \
	}

DEFINE_IN_STEP(exp_f32, take_exp)
DEFINE_IN_STEP(exp_of_difference, take_exp_of_difference)
DEFINE_IN_STEP(exp2_f32, take_exp2)
DEFINE_IN_STEP(expm1_f32, take_expm1)
DEFINE_IN_STEP(logistic_f32, take_logistic)
DEFINE_IN_STEP(tanh_f32, take_tanh)

#endif
