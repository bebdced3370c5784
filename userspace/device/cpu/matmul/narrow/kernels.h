/* SPDX-License-Identifier: MIT */
/*
 * The loops that turn codes into weights in registers. compiler/program/dequant/dequant.h has the
 * terms.
 *
 * They go along a line in steps of 64 weights, which are two quads of four vectors. Where codes are
 * packed, a line is read as words of 32 bits, and a vector holds one field of eight words: so the
 * weights of a line fall into planes, one for each field of a word. Otherwise there is one plane,
 * and a word is one code. The driver brings all other operands into that order.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_KERNELS_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_KERNELS_H

#include "compiler/program/dequant/dequant.h"
#include "userspace/device/cpu/matmul/kernels.h"

#define HOD_STEP_WEIGHTS INT64_C(64)
#define HOD_STEP_VECTORS 8
#define HOD_STEP_LANES INT64_C(8)
#define HOD_QUAD 4
/* The most steps of a strip. */
#define HOD_SEGMENT_STEPS 64
/* The kernels that sum along lines take this many at once. */
#define HOD_LINES_AT_ONCE 4
#define HOD_ROWS_TOGETHER 3

/* X(NAME, planes, bits) */
#define HOD_CODE_FORMATS(X)                                           \
	X(BF16, 1, 16)                                                \
	X(F16, 1, 16)                                                 \
	X(S8, 1, 8)                                                   \
	X(U8, 1, 8)                                                   \
	X(E4M3, 1, 8)                                                 \
	X(E5M2, 1, 8)                                                 \
	X(BYTES, 1, 8) /* Any values. */                              \
	X(PACKED_BYTES, 4, 8) /* Unsigned. */                         \
	X(SHORT_NIBBLES, 8, 4) /* Any values that a bf16 can hold. */ \
	X(NIBBLES, 8, 4)

enum hod_code_format {
#define X(name, planes, bits) HOD_CODES_##name,
	HOD_CODE_FORMATS(X)
#undef X
	HOD_CODE_FORMAT_COUNT
};

/* The plane of vector @v of a step, and its first word there. */
static inline int hod_vector_plane(int planes, int v)
{
	return planes == HOD_STEP_VECTORS ? v % HOD_QUAD * 2 + v / HOD_QUAD : v % planes;
}

static inline int64_t hod_vector_word(int planes, int v)
{
	return v / planes * HOD_STEP_LANES;
}

/**
 * struct hod_code_table - What the codes stand for.
 * @values: By code.
 * @bytes: Those of the nibbles' values, from the lowest.
 * @masks: For nibbles that count: their values are small whole numbers in a row. By nibble of half
 *         a word, its bits and the exponent of a float in which they count in ones.
 * @offsets: What that float exceeds the nibble's value by.
 * @upper: The bits of the other half.
 * @lane_blocks: By lane: its block, counted from that of the first; less than 4.
 */
struct hod_code_table {
	float values[HOD_BYTE_CODES];
	uint8_t bytes[sizeof(float)][HOD_NIBBLE_CODES];
	uint32_t masks[HOD_QUAD][HOD_STEP_LANES];
	float offsets[HOD_QUAD][HOD_STEP_LANES];
	uint32_t upper[HOD_STEP_LANES];
	int32_t lane_blocks[HOD_STEP_LANES];
};

/*
 * What is done to the values. In all but the first, factors are by block where lines are summed and
 * else by lane, there is no bias, and all quads count.
 */
enum hod_recipe {
	HOD_RECIPE_ANY,
	HOD_RECIPE_BARE, /* Only a scale, which can be applied to sums of them. */
	HOD_RECIPE_ZERO, /* The same after a zero point. */
	HOD_RECIPE_BF16, /* Values and a scale that are bf16, and a rounding to that. */
	HOD_RECIPE_COUNT,
	HOD_RECIPE_COUNTING, /* Bare nibbles that count; across lines, whole zero points too. */
};

/* A float for each weight of a line: vector v of step s is at @offsets[v] + s * a step's words. */
struct hod_by_lane {
	float *values;
	int offsets[HOD_STEP_VECTORS];
};

/**
 * struct hod_strip_factor - A zero point, a scale or a bias, as floats.
 * @lanes: Its values are NULL if there is none. If @by_block, they are by line and block instead.
 * @by_block: See @lanes.
 * @rounding: As in struct hod_factor.
 * @is_awkward: It is a zero point that the kernels for nibbles that count cannot take.
 */
struct hod_strip_factor {
	struct hod_by_lane lanes;
	bool by_block;
	unsigned int rounding;
	bool is_awkward;
};

/**
 * struct hod_code_strip - Some steps of some lines.
 * @table: What the codes stand for.
 * @codes: The first.
 * @stride: Bytes from line to line.
 * @ahead: The codes so many bytes further on are needed soon.
 * @lines: Their number.
 * @steps: In each.
 * @quads: Bits for the quads of each step that count. The others may be skipped.
 * @factors: By kind. There is always a scale.
 * @blocks: In each line, for a factor that is by block.
 * @block_at: By step and quad: the block of its first lane.
 * @paired_scales: Only for digits.h: if not NULL, two bf16 for each step, line after line, which
 *                 stand for the scale.
 * @x: Activations, as each kernel says.
 * @sums: Likewise.
 */
struct hod_code_strip {
	const struct hod_code_table *table;
	const char *codes;
	int64_t stride;
	int64_t ahead;
	int64_t lines;
	int64_t steps;
	unsigned int quads;
	struct hod_strip_factor factors[HOD_FACTOR_OVERALL];
	int64_t blocks;
	const uint16_t *block_at;
	const char *paired_scales;
	const float *x;
	struct hod_by_lane sums;
};

/* From 2 to HOD_ROWS_TOGETHER rows, whose x and whose sums are so many floats apart. */
struct hod_code_rows {
	bool along;
	int64_t count;
	int64_t x_pace;
	int64_t sums_pace;
};

typedef void hod_code_kernel(const struct hod_code_strip *strip);

/**
 * struct hod_code_kernels - For one format and recipe. The second of a pair is for summed lines.
 * @multiply: The first adds to the sums, by lane, each line times its own eight floats of x, one
 *            for each vector. The second adds each line's product with x, which is in the order of
 *            the steps and their vectors, to a float of the sums; it overwrites those up to a
 *            multiple of HOD_LINES_AT_ONCE.
 * @widen: Stores the weights to the sums' values, line after line: the first plane after plane,
 *         and the second in the order of x.
 */
struct hod_code_kernels {
	hod_code_kernel *multiply[2];
	hod_code_kernel *widen[2];
};

/**
 * struct hod_narrow_isa - All that depends on the instruction set.
 * @formats: By enum hod_code_format and enum hod_recipe.
 * @counting: The pair that multiplies for HOD_RECIPE_COUNTING.
 * @together: Multiplies for several rows, if the codes have 16 bits and no factor. May be NULL.
 * @are_whole: Whether all of @count floats are whole numbers within @range.
 * @powers: Converts f8e8m0fnu. The least may come out as 0, and NaN as infinity.
 */
struct hod_narrow_isa {
	struct hod_code_kernels formats[HOD_CODE_FORMAT_COUNT][HOD_RECIPE_COUNT];
	hod_code_kernel *counting[2];
	void (*together)(const struct hod_code_strip *strip, const struct hod_code_rows *rows,
			 enum hod_code_format format);
	bool (*are_whole)(const float *values, int64_t count, const float *range);
	void (*powers)(float *to, const uint8_t *from, int64_t count);
};

extern const struct hod_narrow_isa hod_narrow_portable;
extern const struct hod_narrow_isa hod_narrow_avx2;

#endif
