/* SPDX-License-Identifier: MIT */
/*
 * erf, atan2 and the remainder of f32, for which libmvec is slow or has nothing. The polynomials
 * are minimax fits, with their highest terms first.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_POLYNOMIALS_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_POLYNOMIALS_H

#include "userspace/device/cpu/lanes/exponential.h"

/* erf rounds to 1 before this. */
#define ERF_HIGHEST 4.0f

INLINE void take_polynomial(floats *sum, const float *terms, int n_terms, const floats *x,
			    int count)
{
	for_each_unrolled(i, count)
		sum[i] = splat(terms[0]);
	for_each_unrolled(k, n_terms - 1)
		for_each_unrolled(i, count)
			sum[i] = multiply_add(sum[i], x[i], splat(terms[k + 1]));
}

INLINE floats magnitude(floats x)
{
	return (floats)((words)x & ~FLOAT_SIGN);
}

INLINE floats with_sign_of(floats size, floats x)
{
	return (floats)((words)size | ((words)x & FLOAT_SIGN));
}

INLINE void take_erf(floats *x, UNUSED const floats *y, int count)
{
	/* erf(x) / x - 1 by x^2 up to 1; beyond, the fourth root of 1 - erf(x) by x - 1. */
	static const float near_terms[] = { -0x1.274004p-11f, 0x1.4246f4p-8f,  -0x1.b5a366p-6f,
					    0x1.ce0944p-4f,   -0x1.812674p-2f, 0x1.06eba2p-3f };
	static const float far_terms[] = { -0x1.65fff2p-16f, -0x1.b4de92p-18f, 0x1.72d6b6p-10f,
					   -0x1.70b72cp-8f,  -0x1.da0334p-9f,  0x1.9fd2c8p-5f,
					   0x1.1c1db8p-8f,   -0x1.a97544p-2f,  0x1.427126p-1f };
	floats size[MOST_IN_STEP], t[MOST_IN_STEP], near[MOST_IN_STEP], far[MOST_IN_STEP];

	for_each_unrolled(i, count) {
		size[i] = magnitude(x[i]);
		size[i] = below(splat(ERF_HIGHEST), size[i]);
		t[i] = size[i] * size[i];
	}
	take_polynomial(near, near_terms, HOD_ARRAY_SIZE(near_terms), t, count);
	for_each_unrolled(i, count) {
		near[i] = (near[i] + 1) * size[i];
		t[i] = size[i] - 1;
	}
	take_polynomial(far, far_terms, HOD_ARRAY_SIZE(far_terms), t, count);
	for_each_unrolled(i, count)
		far[i] *= far[i];
	for_each_unrolled(i, count)
		x[i] = with_sign_of(by_sign(t[i], near[i], multiply_add(-far[i], far[i], splat(1))),
				    x[i]);
}

/* The arc tangents of @ratio, which lie from 0 to 1. */
INLINE void take_small_angles(floats *sum, const floats *ratio, int count)
{
	/* (atan(t) / t - 1) / t^2 by t^2. */
	static const float terms[] = { 0x1.7ed15ap-9f,	-0x1.0c2bb0p-6f, 0x1.61fd90p-5f,
				       -0x1.35569ap-4f, 0x1.b4e11ep-4f,	 -0x1.230adap-3f,
				       0x1.9978f4p-3f,	-0x1.5554dcp-2f };
	floats square[MOST_IN_STEP];

	for_each_unrolled(i, count)
		square[i] = ratio[i] * ratio[i];
	take_polynomial(sum, terms, HOD_ARRAY_SIZE(terms), square, count);
	for_each_unrolled(i, count)
		sum[i] = multiply_add(sum[i] * square[i], ratio[i], ratio[i]);
}

/* Replaces @y by the angle of (@x, @y). */
INLINE void take_atan2(floats *y, const floats *x, int count)
{
	floats ratio[MOST_IN_STEP], sum[MOST_IN_STEP];

	for_each_unrolled(i, count) {
		floats across = magnitude(x[i]), up = magnitude(y[i]), longer = above(across, up);

		/* Two infinities make half a right angle, and two zeros none. */
		ratio[i] = below(across, up) / longer;
		ratio[i] = (floats)((ints)below(ratio[i], splat(1)) & (longer != 0));
	}
	take_small_angles(sum, ratio, count);
	for_each_unrolled(i, count)
		sum[i] = by_sign((floats)(magnitude(y[i]) > magnitude(x[i])),
				 (float)M_PI_2 - sum[i], sum[i]);
	for_each_unrolled(i, count)
		sum[i] = by_sign(x[i], (float)M_PI - sum[i], sum[i]);
	for_each_unrolled(i, count)
		y[i] = (floats)((ints)with_sign_of(sum[i], y[i]) | unordered(x[i], y[i]));
}

/* The same bits as take_atan2() where x is 1. */
INLINE void take_atan(floats *y, UNUSED const floats *x, int count)
{
	floats ratio[MOST_IN_STEP], sum[MOST_IN_STEP];

	for_each_unrolled(i, count)
		ratio[i] = below(splat(1), magnitude(y[i])) / above(splat(1), magnitude(y[i]));
	take_small_angles(sum, ratio, count);
	for_each_unrolled(i, count) {
		sum[i] = by_sign(1 - magnitude(y[i]), (float)M_PI_2 - sum[i], sum[i]);
		y[i] = (floats)((ints)with_sign_of(sum[i], y[i]) | unordered(y[i], y[i]));
	}
}

DEFINE_IN_STEP(erf_f32, take_erf)
DEFINE_IN_STEP(angle_f32, take_atan2)
DEFINE_IN_STEP(atan_f32, take_atan)

/* HLO has no other way to write atan. */
LANES_FN(atan2_f32)
{
	bool is_one = !b->row_step && !b->chunk_step && *(const float *)b->at == 1;

	(is_one ? atan_f32 : angle_f32)(out, a, b, c, rows, lanes);
}

#ifdef NATIVE
/*
 * The whole part of a small quotient is right or one too large, and a fused product with it leaves the
 * exact rest. Libm gets the lanes where it is not small, or where that rest might be flushed.
 */
INLINE void take_remainder(floats *x, const floats *y, int count)
{
	for_each_unrolled(i, count) {
		floats size = magnitude(x[i]), period = magnitude(y[i]), quotient = size / period;
		floats whole = NATIVE(cvtepi32_ps)(NATIVE(cvttps_epi32)(quotient));
		floats rest = multiply_add(-whole, period, size), given = x[i];
		ints easy = (quotient < 0x1p23f) & (period > 0x1p-100f) & (period < INFINITY);

		x[i] = with_sign_of(by_sign(rest, rest + period, rest), given);
		if (all_set(easy))
			continue;
		for (int lane = 0; lane < VECTOR_LANES; lane++)
			if (!easy[lane])
				x[i][lane] = fmodf(given[lane], y[i][lane]);
	}
}

DEFINE_IN_STEP(remainder_f32, take_remainder)
#else
BINARY(remainder_f32, F32, F32, fmodf(x, y))
#endif

#endif
