/* SPDX-License-Identifier: MIT */
/*
 * One struct hod_narrow_isa, named ISA. The includer defines these, for vector.inc's types:
 *
 *	decoder_of()	a struct decoder, which keeps what the next one needs in registers
 *	decode()	the values of one quad of the step at an address
 *	decode_vector()	those of one vector, which costs no more if DECODES_SINGLY()
 *	KEEP()		pins a vector to a register, and its making to that place in the code
 *	multiply_add()	a * b + c, with one rounding or two
 *	round_to_f16()
 *	spread()	a float for each lane, by its index, from the four at an address
 *	widen_bytes()	eight of them
 *	add_up()	adds the totals of four vectors to four floats
 *	IS_TUNED()	whether a format is worth kernels for the usual recipes
 *
 * The format and the recipe reach the inlined loops as constants. So do the orientation and the
 * kinds of factors, in the loops' arguments.
 */

#include "userspace/device/cpu/matmul/narrow/weigh.inc"
#include "userspace/device/cpu/matmul/narrow/along.inc"
#include "userspace/device/cpu/matmul/narrow/across.inc"
#include "userspace/device/cpu/matmul/narrow/together.inc"

#define DEFINE_KERNELS(name, recipe)                                                          \
	static TARGET void along_##name##_##recipe(const struct hod_code_strip *strip)        \
	{                                                                                     \
		along(strip, HOD_CODES_##name, HOD_RECIPE_##recipe);                          \
	}                                                                                     \
	static TARGET void across_##name##_##recipe(const struct hod_code_strip *strip)       \
	{                                                                                     \
		across(strip, HOD_CODES_##name, HOD_RECIPE_##recipe, false);                  \
	}                                                                                     \
	static TARGET void widen_along_##name##_##recipe(const struct hod_code_strip *strip)  \
	{                                                                                     \
		widen_along(strip, HOD_CODES_##name, HOD_RECIPE_##recipe);                    \
	}                                                                                     \
	static TARGET void widen_across_##name##_##recipe(const struct hod_code_strip *strip) \
	{                                                                                     \
		across(strip, HOD_CODES_##name, HOD_RECIPE_##recipe, true);                   \
	}

#define X(name, planes, bits)      \
	DEFINE_KERNELS(name, ANY)  \
	DEFINE_KERNELS(name, BARE) \
	DEFINE_KERNELS(name, BF16) \
	DEFINE_KERNELS(name, ZERO)
HOD_CODE_FORMATS(X)
#undef X

static TARGET void along_counting(const struct hod_code_strip *strip)
{
	along(strip, HOD_CODES_SHORT_NIBBLES, HOD_RECIPE_COUNTING);
}

static TARGET void across_counting(const struct hod_code_strip *strip)
{
	count_across(strip);
}

/* Reads up to the next multiple of a vector. */
static TARGET bool are_whole(const float *values, int64_t count, const float *range)
{
	ints all = ~(ints){};
	int32_t result = -1;

	for (int64_t i = 0; i < count; i += HOD_STEP_LANES) {
		floats value = load(values + i);

		all &= (value >= range[0]) & (value <= range[1]) &
		       (value + 0x1.8p23F - 0x1.8p23F == value);
	}
	UNROLL for (int i = 0; i < HOD_STEP_LANES; i++)
		result &= all[i];
	return result;
}

static TARGET void powers(float *to, const uint8_t *from, int64_t count)
{
	int64_t i = 0;

	for (; i + HOD_STEP_LANES <= count; i += HOD_STEP_LANES)
		store(to + i, (floats)(widen_bytes(from + i) << 23));
	for (; i < count; i++)
		memcpy(&to[i], &(uint32_t){ (uint32_t)from[i] << 23 }, sizeof(*to));
}

/* A kernel that no entry names is not compiled. */
#define KERNEL(kind, name, recipe)                                                    \
	(IS_TUNED(HOD_CODES_##name, HOD_RECIPE_##recipe) ? kind##_##name##_##recipe : \
							   kind##_##name##_ANY)
#define KERNELS(name, recipe)                                                              \
	[HOD_RECIPE_##recipe] = {                                                          \
		{ KERNEL(across, name, recipe), KERNEL(along, name, recipe) },             \
		{ KERNEL(widen_across, name, recipe), KERNEL(widen_along, name, recipe) }, \
	}
#define X(name, planes, bits)                                                                \
	[HOD_CODES_##name] = { KERNELS(name, ANY), KERNELS(name, BARE), KERNELS(name, BF16), \
			       KERNELS(name, ZERO) },
const struct hod_narrow_isa ISA = {
	{ HOD_CODE_FORMATS(X) },
	{ across_counting, along_counting },
	DECODES_SINGLY(HOD_CODES_F16) ? multiply_together : NULL,
	are_whole,
	powers,
};
#undef X
