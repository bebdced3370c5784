// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/matmul/narrow/digits.h"

#include <math.h>

/* Four products of such a byte and a digit fit in 16 bits, and a word's sum in 32. */
#define LARGEST_BYTE 63
#define FINEST_UNIT 0x1p-6F

bool hod_whole_table_of(const float *values, struct hod_whole_table *table)
{
	float least = 0, most = 0;

	table->unit = 1;
	for (int code = 0; code < HOD_NIBBLE_CODES; code++) {
		if (fmodf(values[code], FINEST_UNIT) != 0)
			return false;
		while (fmodf(values[code], table->unit) != 0)
			table->unit /= 2;
		least = fminf(least, values[code]);
		most = fmaxf(most, values[code]);
	}
	if (most - least > LARGEST_BYTE * table->unit)
		return false;
	table->least = (int32_t)(least / table->unit);
	for (int code = 0; code < HOD_NIBBLE_CODES; code++)
		table->bytes[code] = (uint8_t)((values[code] - least) / table->unit);
	return true;
}

#ifdef __x86_64__
#include "userspace/device/cpu/matmul/narrow/avx2.inc"

/* The highest digit has a sign besides. */
#define DIGIT_BITS 7
#define MANTISSA_BITS 23
#define EXPONENT_MASK 0x7f800000
/* As its bits. From this exponent on, no unit is subnormal. */
#define LEAST_EXPONENT (32 << MANTISSA_BITS)
#define STEP_BYTES (HOD_STEP_WEIGHTS / 2)
#define SCALES_AHEAD 1024

/*
 * A step of x, in the place of its floats. A digit has a vector for the low nibbles and one for the
 * high. By word, @offsets is what the table's least adds to the sum, and @units what 1 is worth.
 */
struct digit_step {
	ints digits[HOD_DIGITS][2];
	ints offsets;
	floats units;
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct digit_step) == HOD_STEP_WEIGHTS * sizeof(float), "it replaces one");

INLINE bool any_bit(ints bits)
{
	return !_mm256_testz_si256((__m256i)bits, (__m256i)bits);
}

/* By word: the power of two of which its largest activation is under 2^21 times. */
INLINE ints unit_bits(const float *x)
{
	__m256i most = _mm256_set1_epi32(LEAST_EXPONENT);

#pragma GCC unroll 8
	for (int64_t v = 0; v < HOD_STEP_VECTORS; v++)
		most = _mm256_max_epi32(most, (__m256i)((ints)load(x + v * HOD_STEP_LANES) &
							EXPONENT_MASK));
	return (ints)most - ((HOD_DIGITS * DIGIT_BITS - 1) << MANTISSA_BITS);
}

/* Returns whether there is a rest. What is not finite always leaves one that is not either. */
INLINE bool split_step(const struct hod_whole_table *table, const float *x, struct digit_step *to,
		       float *rest)
{
	floats units = (floats)unit_bits(x), inverse = (floats)(0x7f000000 - (ints)units);
	words digits[HOD_DIGITS][2] = {}, total = {};
	ints inexact = {};

#pragma GCC unroll 8
	for (int64_t v = 0; v < HOD_STEP_VECTORS; v++) {
		floats value = load(x + v * HOD_STEP_LANES);
		words whole = (words)_mm256_cvttps_epi32(value * inverse);

		value -= _mm256_cvtepi32_ps((__m256i)whole) * units;
		store(rest + v * HOD_STEP_LANES, value);
		inexact |= value != 0;
		total += whole;
#pragma GCC unroll 8
		for (int d = 0; d < HOD_DIGITS; d++)
			digits[d][v / HOD_QUAD] |=
				(whole >> (HOD_DIGITS - 1 - d) * DIGIT_BITS & (d ? 0x7f : 0xff))
				<< (int)(v % HOD_QUAD * 8);
	}
	memcpy(to, digits, sizeof(digits));
	to->offsets = (ints)(total * (uint32_t)table->least);
	to->units = units * table->unit;
	return any_bit(inexact);
}

static TARGET void split(const struct hod_whole_table *table, float *x, int64_t steps, float *spare,
			 struct hod_split_row *row)
{
	struct digit_step *made = (struct digit_step *)spare;
	float rest[HOD_STEP_WEIGHTS];
	int digits = 1;

	row->digits = row->n_rests = 0;
	for (int64_t step = 0; step < steps; step++) {
		if (split_step(table, x + step * HOD_STEP_WEIGHTS, &made[step], rest)) {
			if (row->n_rests == steps / HOD_STEPS_PER_REST) {
				row->n_rests = 0;
				return;
			}
			memcpy(row->rests + row->n_rests * HOD_STEP_WEIGHTS, rest, sizeof(rest));
			row->rest_steps[row->n_rests++] = (uint8_t)step;
		}
		for (int d = digits; d < HOD_DIGITS; d++)
			if (any_bit(made[step].digits[d][0] | made[step].digits[d][1]))
				digits = d + 1;
	}
	memcpy(x, made, steps * sizeof(*made));
	row->digits = digits;
}

/**
 * struct constants - What the loops are compiled for, and what stays in registers.
 * @digits: Of x.
 * @looks_up: The codes are not their own @bytes.
 * @paired: The scales are.
 * @nibbles: The mask of the low ones.
 * @bytes: By code.
 * @places: Each digit's worth, twice in a word.
 * @spreader: Picks each word's scale: from four floats, or from the bytes of a pair.
 */
struct constants {
	int digits;
	bool looks_up;
	bool paired;
	__m256i nibbles;
	__m256i bytes;
	__m256i places[HOD_DIGITS];
	__m256i spreader;
};

/* By word, the sum for a step of one line. */
INLINE floats sum_step(const struct constants *c, const char *codes, const struct digit_step *x)
{
	__m256i both = (__m256i)load(codes), sum = (__m256i)x->offsets;
	__m256i low = both & c->nibbles, high = _mm256_srli_epi16(both, 4) & c->nibbles;

	if (c->looks_up) {
		low = _mm256_shuffle_epi8(c->bytes, low);
		high = _mm256_shuffle_epi8(c->bytes, high);
	}
#pragma GCC unroll 8
	for (int d = 0; d < c->digits; d++) {
		__m256i halves =
			_mm256_add_epi16(_mm256_maddubs_epi16(low, (__m256i)x->digits[d][0]),
					 _mm256_maddubs_epi16(high, (__m256i)x->digits[d][1]));

		sum = _mm256_add_epi32(sum, _mm256_madd_epi16(halves, c->places[d]));
	}
	return _mm256_cvtepi32_ps(sum) * x->units;
}

/* @at counts the bytes of the line's codes. */
INLINE floats scales_at(const struct constants *c, const char *line, int64_t at, int block)
{
	int32_t pair;

	if (!c->paired)
		return spread((const float *)line + block, (ints)c->spreader);
	memcpy(&pair, line + (at >> 3), sizeof(pair));
	return (floats)_mm256_shuffle_epi8(_mm256_set1_epi32(pair), c->spreader);
}

/*
 * Two addresses to prefetch in each step. Lines that follow each other are fetched as one.
 * Otherwise a cache line is two steps, so two pairs of lines take turns.
 */
struct scout {
	const char *at;
	int64_t second;
	int64_t hops[2];
};

INLINE struct scout scout_for(const struct hod_code_strip *strip, const char *codes)
{
	int64_t line = 2 * STEP_BYTES, stride = strip->stride;

	if (stride == strip->steps * STEP_BYTES)
		return (struct scout){ codes + strip->ahead, line, { 2 * line, 2 * line } };
	return (struct scout){ codes + strip->ahead, 2 * stride, { stride, line - stride } };
}

INLINE struct scout scout_step(struct scout s)
{
	__builtin_prefetch(s.at);
	__builtin_prefetch(s.at + s.second);
	return (struct scout){ s.at + s.hops[0], s.second, { s.hops[1], s.hops[0] } };
}

INLINE void sum_lines(const struct hod_code_strip *strip, const struct constants *c, int64_t first)
{
	const float *staged = strip->factors[HOD_FACTOR_SCALE].lanes.values;
	const struct digit_step *x = (const struct digit_step *)strip->x;
	const char *codes[HOD_LINES_AT_ONCE], *scales[HOD_LINES_AT_ONCE];
	struct scout scout = scout_for(strip, strip->codes + first * strip->stride);
	const uint16_t *block = strip->block_at;
	int64_t end = strip->steps * STEP_BYTES;
	floats sums[HOD_LINES_AT_ONCE] = {};

#pragma GCC unroll 8
	for (int i = 0; i < HOD_LINES_AT_ONCE; i++) {
		int64_t line = hod_min(first + i, strip->lines - 1);

		codes[i] = strip->codes + line * strip->stride;
		scales[i] = c->paired ? strip->paired_scales + line * (end >> 3) :
					(const char *)(staged + line * strip->blocks);
		FORGET(scales[i]);
	}
	for (int64_t at = 0; at < end; block += 2, at += STEP_BYTES, x++) {
		scout = scout_step(scout);
		FORGET(at);
		if (c->paired)
			__builtin_prefetch(scales[0] + (at >> 1) + SCALES_AHEAD);
#pragma GCC unroll 8
		for (int i = 0; i < HOD_LINES_AT_ONCE; i++) {
			sums[i] = multiply_add(sum_step(c, codes[i] + at, x),
					       scales_at(c, scales[i], at, *block), sums[i]);
			KEEP(sums[i]);
		}
	}
	add_up(sums, strip->sums.values + first);
}

INLINE void sum_strip(const struct hod_code_strip *strip, const struct hod_whole_table *table,
		      struct constants c)
{
	c.nibbles = (__m256i)opaque(0x0f0f0f0f);
	c.bytes = _mm256_broadcastsi128_si256(load_16(table->bytes));
	c.spreader = c.paired ? _mm256_set_m128i(_mm_set1_epi32(0x03028080),
						 _mm_set1_epi32(0x01008080)) :
				(__m256i)load(strip->table->lane_blocks);
#pragma GCC unroll 8
	for (int d = 0; d < c.digits; d++)
		c.places[d] = (__m256i)opaque(0x10001 << (HOD_DIGITS - 1 - d) * DIGIT_BITS);
	for (int64_t first = 0; first < strip->lines; first += HOD_LINES_AT_ONCE)
		sum_lines(strip, &c, first);
}

INLINE void choose_loops(const struct hod_code_strip *strip, const struct hod_whole_table *table,
			 int digits, bool paired)
{
	static const uint8_t counting[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

	if (memcmp(table->bytes, counting, sizeof(counting)) != 0)
		sum_strip(strip, table, (struct constants){ HOD_DIGITS, true, .paired = paired });
	else if (digits == 1)
		sum_strip(strip, table, (struct constants){ 1, .paired = paired });
	else
		sum_strip(strip, table, (struct constants){ HOD_DIGITS, .paired = paired });
}

static TARGET void multiply(const struct hod_code_strip *strip, const struct hod_whole_table *table,
			    int digits)
{
	if (strip->paired_scales)
		choose_loops(strip, table, digits, true);
	else
		choose_loops(strip, table, digits, false);
}

const struct hod_digit_kernels hod_digits_avx2 = { split, multiply };
#endif
