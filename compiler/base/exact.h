/* SPDX-License-Identifier: MIT */
/*
 * Operations on single elements whose every bit is fixed, written once for the CPU's loops, the
 * collectives and the GPU. Generated GPU code embeds this file, so it includes nothing and is both
 * C and C++. The CPU's loops must vectorise, so choices are made with masks where ?: would branch.
 */
#ifndef HOD_COMPILER_BASE_EXACT_H
#define HOD_COMPILER_BASE_EXACT_H

#ifdef __CUDACC__
#define HOD_EXACT static __device__ __forceinline__
#define HOD_COPY_BITS(to, from) memcpy(&(to), &(from), sizeof(to))
#else
#define HOD_EXACT static inline __attribute__((always_inline))
#define HOD_COPY_BITS(to, from) __builtin_memcpy(&(to), &(from), sizeof(to))
#endif

/*
 * XLA's results for integers, where C has none. T is the operands' type, and U an unsigned type
 * that is at least as wide and is not promoted to int, so that arithmetic in it wraps.
 */
#define HOD_IS_SIGNED(T) ((T)-1 < (T)1)
#define HOD_WIDTH(T) (8 * sizeof(T))
#define HOD_INTEGER_ABS(T, U, x) ((x) > 0 ? (U)(x) : HOD_IS_SIGNED(T) ? -(U)(x) : 0)
#define HOD_INTEGER_SIGN(x) ((x) > 0 ? 1 : -((x) != 0))
/* 1 where dividing by @y could trap. The next two are given C's result for this divisor. */
#define HOD_DIVISOR(T, y) ((((y) == 0) | (HOD_IS_SIGNED(T) & ((y) == (T)-1))) ? 1 : (y))
#define HOD_INTEGER_DIVIDE(T, U, x, y, quotient) \
	((y) == 0 ? (T)-1 : HOD_IS_SIGNED(T) && (y) == (T)-1 ? (T)(0 - (U)(x)) : (T)(quotient))
#define HOD_INTEGER_REMAINDER(x, y, remainder) ((y) == 0 ? (x) : (remainder))
/* @amount is unsigned, so a negative one is too large. For HOD_SHIFT_IN_SIGN(), @x is signed. */
#define HOD_SHIFT_IN_ZEROS(T, U, x, shift, amount) \
	(((U)(x)shift((amount) % (U)HOD_WIDTH(T))) & -(U)((amount) < (U)HOD_WIDTH(T)))
#define HOD_SHIFT_IN_SIGN(T, U, x, amount) \
	((x) >> ((amount) < (U)(HOD_WIDTH(T) - 1) ? (amount) : (U)(HOD_WIDTH(T) - 1)))
/* A float of type F as a T, whose range is @low to @high. */
#define HOD_SATURATE(T, F, x, low, high) \
	((x) != (x) ? 0 : (x) <= (F)(low) ? (low) : (x) >= (F)(high) ? (high) : (T)(x))

/*
 * Leaves the maximum or the minimum in @x. A NaN on either side wins. Joining the signs of equal
 * numbers makes +0 larger than -0; other bits are not joined, as a flushed subnormal equals both.
 * With a union, GCC would not use MAXPS.
 */
#define HOD_KEEP_EXTREME(real, word, x, y, beats, join)                            \
	do {                                                                       \
		word tie = -(word)(x == y), is_nan = -(word)(x != x), first, bits; \
		real winner = x beats y ? x : y;                                   \
                                                                                   \
		HOD_COPY_BITS(first, x);                                           \
		HOD_COPY_BITS(bits, winner);                                       \
		bits ^= tie & ~(~(word)0 >> 1) & (bits ^ (bits join first));       \
		bits = (bits & ~is_nan) | (first & is_nan);                        \
		HOD_COPY_BITS(x, bits);                                            \
	} while (0)

HOD_EXACT float hod_larger_f32(float x, float y)
{
	HOD_KEEP_EXTREME(float, unsigned int, x, y, >, &);
	return x;
}

HOD_EXACT double hod_larger_f64(double x, double y)
{
	HOD_KEEP_EXTREME(double, unsigned long long, x, y, >, &);
	return x;
}

HOD_EXACT float hod_smaller_f32(float x, float y)
{
	HOD_KEEP_EXTREME(float, unsigned int, x, y, <, |);
	return x;
}

HOD_EXACT double hod_smaller_f64(double x, double y)
{
	HOD_KEEP_EXTREME(double, unsigned long long, x, y, <, |);
	return x;
}

/* @negative says that the exponent is; only 1 and -1 then have a power other than 0. */
HOD_EXACT unsigned long long hod_integer_power(unsigned long long base, unsigned long long exponent,
					       int negative)
{
	unsigned long long power = 1;

	if (negative && base != 1 && base != ~0ULL)
		return 0;
	for (; exponent; exponent >>= 1, base *= base)
		if (exponent & 1)
			power *= base;
	return power;
}

/* Rounds the bits of a float with fields of @exponent and @mantissa bits to HOD_PRECISION(). */
HOD_EXACT unsigned long long hod_reduce_precision(unsigned long long bits, unsigned int precision,
						  int exponent, int mantissa)
{
	int kept_exponent = (int)(precision >> 16), dropped = mantissa - (int)(precision & 0xffff);
	unsigned long long sign = bits & 1ULL << (exponent + mantissa), size = bits ^ sign;
	unsigned long long infinity = ((1ULL << exponent) - 1) << mantissa;

	if (size > infinity)
		return bits;
	if (dropped > 0) {
		size += (1ULL << (dropped - 1)) - 1 + (size >> dropped & 1);
		size &= ~0ULL << dropped;
	}
	if (kept_exponent > 0 && kept_exponent < exponent) {
		int power = (int)(size >> mantissa) - ((1 << (exponent - 1)) - 1);
		int limit = (1 << (kept_exponent - 1)) - 1;

		size = power > limit ? infinity : power <= -limit ? 0 : size;
	}
	return sign | size;
}

union hod_f32_word {
	float value;
	int bits;
};

HOD_EXACT int hod_f32_bits(float value)
{
	union hod_f32_word word = { value };

	return word.bits;
}

HOD_EXACT float hod_f32_of(int bits)
{
	union hod_f32_word word;

	word.bits = bits;
	return word.value;
}

HOD_EXACT float hod_bf16_to_float(unsigned short bits)
{
	return hod_f32_of((int)((unsigned int)bits << 16));
}

/* The upper half of the result is the nearest bf16. */
HOD_EXACT unsigned int hod_round_to_bf16(float value)
{
	unsigned int bits = hod_f32_bits(value);

	return value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
}

HOD_EXACT unsigned short hod_float_to_bf16(float value)
{
	return hod_round_to_bf16(value) >> 16;
}

/* An f64 as an f32, such that narrowing it further rounds only once. */
HOD_EXACT float hod_round_to_odd(double x)
{
	float nearest = (float)x;

	if (nearest == x || x != x)
		return nearest;
	return hod_f32_of((hod_f32_bits(nearest) - (x < 0 ? nearest < x : nearest > x)) | 1);
}

/*
 * Floats of at most 8 bits, to and from the bits of an f32. These are hod_float_value() and
 * hod_float_bits() without branches, and with no subnormal f32 that matters in any arithmetic, as
 * kernels flush those to zero. The specials are numbered as in enum hod_specials.
 */
enum {
	HOD_EXACT_NONE,
	HOD_EXACT_IEEE,
	HOD_EXACT_NAN_ONES,
	HOD_EXACT_NAN_SIGN
};

#define HOD_F32_INFINITY 0x7f800000
#define HOD_F32_NAN 0x7fc00000
#define HOD_CHOOSE(condition, a, b) (((a) & -(int)(condition)) | ((b) & ((int)(condition)-1)))

HOD_EXACT int hod_largest_code(int exponent, int mantissa, int specials)
{
	return (1 << (exponent + mantissa)) - 1 -
	       (specials == HOD_EXACT_IEEE ? 1 << mantissa : specials == HOD_EXACT_NAN_ONES);
}

HOD_EXACT unsigned int hod_decode_float(int code, int exponent, int mantissa, int bias,
					int specials)
{
	int sign = code & 1 << (exponent + mantissa),
	    size = code & ((1 << (exponent + mantissa)) - 1);
	int largest = hod_largest_code(exponent, mantissa, specials);
	int bits = (size << (23 - mantissa)) + ((127 - bias) << 23);

	if (mantissa)
		bits = HOD_CHOOSE(size < 1 << mantissa,
				  hod_f32_bits((float)size *
					       hod_f32_of((128 - bias - mantissa) << 23)),
				  bits);
	else
		bits = HOD_CHOOSE(!size, 1 << 22, bits);
	if (specials == HOD_EXACT_NAN_SIGN)
		bits = HOD_CHOOSE(!size & !!sign, HOD_F32_NAN, bits);
	else if (specials != HOD_EXACT_NONE)
		bits = HOD_CHOOSE(size > largest, HOD_F32_NAN, bits);
	if (specials == HOD_EXACT_IEEE)
		bits = HOD_CHOOSE(size == largest + 1, HOD_F32_INFINITY, bits);
	return bits | (unsigned int)sign << (31 - exponent - mantissa);
}

/* With no mantissa there is no sign and no zero, and ties round up. */
HOD_EXACT int hod_encode_power(int bits)
{
	int code = (int)(((unsigned int)bits + (1 << 22)) >> 23);

	return HOD_CHOOSE((bits <= 0) | (code > 0xff), 0xff, HOD_CHOOSE(bits < 3 << 21, 0, code));
}

HOD_EXACT int hod_encode_float(int bits, int exponent, int mantissa, int bias, int specials)
{
	int size = bits & 0x7fffffff, sign = HOD_CHOOSE(bits < 0, 1 << (exponent + mantissa), 0);
	int largest = hod_largest_code(exponent, mantissa, specials), dropped = 23 - mantissa;
	int code =
		(size - ((127 - bias) << 23) + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >>
		dropped;
	/* Floats near this one are as far apart as the subnormals, so a sum with it rounds. */
	float shifter = hod_f32_of((151 - bias - mantissa) << 23);
	int subnormal = hod_f32_bits(hod_f32_of(size) + shifter) - hod_f32_bits(shifter);

	code = HOD_CHOOSE(size < (128 - bias) << 23, subnormal, code);
	largest += specials != HOD_EXACT_NONE;
	code = code < largest ? code : largest;
	if (specials == HOD_EXACT_IEEE)
		return sign | code | HOD_CHOOSE(size > HOD_F32_INFINITY, 1 << (mantissa - 1), 0);
	if (specials == HOD_EXACT_NONE)
		return HOD_CHOOSE(size > HOD_F32_INFINITY, sign ^ 1 << (exponent + mantissa),
				  sign | code);
	return HOD_CHOOSE(specials == HOD_EXACT_NAN_SIGN && !code, 0, sign | code);
}

#endif
