/* SPDX-License-Identifier: MIT */
/*
 * Sums of lines of nibbles in integers, with nothing rounded that floats would keep.
 *
 * The eight activations that meet a word of nibbles are taken as multiples of one power of two, in
 * three digits of a byte each. That holds a bf16 down to 2^-13 of the largest of the eight. Bytes
 * are multiplied 32 at a time, and the sum for a word is exact. What the digits leave of a step is
 * its rest, which is multiplied as floats. So is a whole row with many rests, such as one of f32.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_DIGITS_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_DIGITS_H

#include "userspace/device/cpu/matmul/narrow/kernels.h"

#define HOD_DIGITS 3
/* With a rest in more than one of so many steps, floats alone are faster. */
#define HOD_STEPS_PER_REST 4

/**
 * struct hod_whole_table - Values of nibbles that are (@bytes[code] + @least) * @unit.
 * @bytes: From 0 to 63.
 * @least: From -63 to 0.
 * @unit: A power of two.
 */
struct hod_whole_table {
	uint8_t bytes[HOD_NIBBLE_CODES];
	int32_t least;
	float unit;
};

/**
 * struct hod_split_row - What has become of a row of x.
 * @digits: How many it needs, from the highest; 0 if it is still floats.
 * @n_rests: Steps that have one.
 * @rest_steps: Their numbers.
 * @rests: Their floats, one step after another.
 */
struct hod_split_row {
	int digits;
	int n_rests;
	uint8_t rest_steps[HOD_SEGMENT_STEPS / HOD_STEPS_PER_REST];
	float *rests;
};

/**
 * struct hod_digit_kernels - For one instruction set.
 * @split: Replaces so many steps of @x with their digits, if that is worth it. It uses as many
 *         floats of @spare. @row's rests must point to room.
 * @multiply: Like the second of struct hod_code_kernels, for HOD_RECIPE_BARE and such an x.
 */
struct hod_digit_kernels {
	void (*split)(const struct hod_whole_table *table, float *x, int64_t steps, float *spare,
		      struct hod_split_row *row);
	void (*multiply)(const struct hod_code_strip *strip, const struct hod_whole_table *table,
			 int digits);
};

/* False unless the 16 @values have that form. */
bool hod_whole_table_of(const float *values, struct hod_whole_table *table);

extern const struct hod_digit_kernels hod_digits_avx2;

#endif
