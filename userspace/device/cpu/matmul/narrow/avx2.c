// SPDX-License-Identifier: MIT
/* Narrow weights on AVX2. AVX-512 uses these too, as memory bounds most of them. */
#include "userspace/device/cpu/matmul/narrow/kernels.h"

#ifdef __x86_64__
#define ISA hod_narrow_avx2
#define DECODES_SINGLY(format) ((format) <= HOD_CODES_U8)
#define IS_TUNED(format, recipe)                                                   \
	((recipe) == HOD_RECIPE_BARE || (format) == HOD_CODES_SHORT_NIBBLES ||     \
	 ((recipe) == HOD_RECIPE_ZERO ?                                            \
		  (format) == HOD_CODES_U8 || (format) == HOD_CODES_PACKED_BYTES : \
		  (format) == HOD_CODES_S8 || (format) == HOD_CODES_E4M3))
#include "userspace/device/cpu/matmul/narrow/avx2.inc"

struct decoder {
	const float *values;
	__m256i tables[sizeof(float)];
	__m256i order;
	__m256i nibbles;
	words upper;
};

INLINE struct decoder decoder_of(enum hod_code_format format, const struct hod_code_table *table)
{
	struct decoder decoder = {
		.values = table->values,
		.order = _mm256_broadcastsi128_si256(
			_mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15)),
		.nibbles = (__m256i)opaque(format == HOD_CODES_E4M3 ? 0x00800080 : 0x0f0f0f0f),
		.upper = opaque(format == HOD_CODES_E4M3 ? 0x40004000 : 0xffff0000),
	};

#pragma GCC unroll 4
	for (size_t i = 0; i < HOD_ARRAY_SIZE(decoder.tables); i++)
		decoder.tables[i] = _mm256_broadcastsi128_si256(load_16(table->bytes[i]));
	return decoder;
}

/*
 * Two vectors of fp8, by way of f16, which has the same subnormals. An f8e5m2 is the upper half of
 * one. An f8e4m3fn goes a bit lower, and is then 2^8 too small; only its NaN carries into the gap.
 */
INLINE void decode_fp8(enum hod_code_format format, const struct decoder *decoder,
		       const char *codes, floats *pair)
{
	__m256i bits = _mm256_cvtepi8_epi16(load_16(codes));
	bool e4m3 = format == HOD_CODES_E4M3;

	bits = _mm256_slli_epi16(bits, e4m3 ? 7 : 8);
	if (e4m3)
		bits ^= _mm256_add_epi16(bits, decoder->nibbles) & (__m256i)decoder->upper;
	pair[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(bits));
	pair[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(bits, 1));
	if (e4m3) {
		pair[0] *= 256;
		pair[1] *= 256;
	}
}

/* Looks up two of the bytes of each nibble's value, and makes halves of words of them. */
INLINE void look_up_halves(const __m256i *tables, __m256i nibbles, words *halves)
{
	__m256i low = _mm256_shuffle_epi8(tables[0], nibbles);
	__m256i high = _mm256_shuffle_epi8(tables[1], nibbles);

	halves[0] = (words)_mm256_unpacklo_epi8(low, high);
	halves[1] = (words)_mm256_unpackhi_epi8(low, high);
}

/* The bytes are first put in the order that the unpacking undoes, so each word keeps its lane. */
INLINE void look_up_nibbles(bool is_short, const struct decoder *decoder, const char *codes,
			    int high, floats *quad)
{
	__m256i nibbles = _mm256_shuffle_epi8((__m256i)load(codes), decoder->order);
	words upper[2], lower[2] = {};

	nibbles = (high ? _mm256_srli_epi16(nibbles, 4) : nibbles) & decoder->nibbles;
	look_up_halves(decoder->tables + 2, nibbles, upper);
	if (!is_short)
		look_up_halves(decoder->tables, nibbles, lower);
	UNROLL for (int64_t i = 0; i < 2; i++)
	{
		quad[2 * i] = (floats)(upper[i] << 16 | (lower[i] & ~decoder->upper));
		quad[2 * i + 1] = (floats)((upper[i] & decoder->upper) | lower[i] >> 16);
	}
}

INLINE floats decode_vector(enum hod_code_format format, const struct decoder *decoder,
			    const char *codes, int64_t v)
{
	const char *bytes = codes + v * HOD_STEP_LANES, *halves = bytes + v * HOD_STEP_LANES;
	words packed;

	switch (format) {
	case HOD_CODES_BF16:
		return (floats)((words)_mm256_cvtepu16_epi32(load_16(halves)) << 16);
	case HOD_CODES_F16:
		return _mm256_cvtph_ps(load_16(halves));
	case HOD_CODES_S8:
		return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(load_8(bytes)));
	case HOD_CODES_U8:
		return _mm256_cvtepi32_ps((__m256i)widen_bytes(bytes));
	case HOD_CODES_PACKED_BYTES:
		packed = (words)load(codes + v / HOD_QUAD * sizeof(packed));
		return _mm256_cvtepi32_ps((__m256i)(packed >> (int)(v % HOD_QUAD * 8) & 0xff));
	default:
		return _mm256_i32gather_ps(decoder->values, (__m256i)widen_bytes(bytes), 4);
	}
}

INLINE void decode(enum hod_code_format format, const struct decoder *decoder, const char *codes,
		   int64_t which, floats *quad)
{
	const char *bytes = codes + which * HOD_QUAD * HOD_STEP_LANES;

	if (format == HOD_CODES_NIBBLES || format == HOD_CODES_SHORT_NIBBLES) {
		look_up_nibbles(format == HOD_CODES_SHORT_NIBBLES, decoder, codes, (int)which,
				quad);
	} else if (format == HOD_CODES_E4M3 || format == HOD_CODES_E5M2) {
		decode_fp8(format, decoder, bytes, quad);
		decode_fp8(format, decoder, bytes + 2 * HOD_STEP_LANES, quad + 2);
	} else {
#pragma GCC unroll 4
		for (int v = 0; v < HOD_QUAD; v++)
			quad[v] = decode_vector(format, decoder, codes, which * HOD_QUAD + v);
	}
}

#include "userspace/device/cpu/matmul/narrow/kernels.inc"
#endif
