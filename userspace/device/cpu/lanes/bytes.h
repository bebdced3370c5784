/* SPDX-License-Identifier: MIT */
/* Arithmetic on single bytes. A chunk of them is less than a vector, so a loop takes four at once. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_BYTES_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_BYTES_H

#include "userspace/device/cpu/lanes/arithmetic.h"
#include "userspace/device/cpu/lanes/vector.h"

#define BYTE_CHUNKS 4

typedef uint32_t four_bytes __attribute__((aligned(1)));
typedef void bytes_fn(void *out, const void *a, const void *b, const void *c, int count);

/* Where the chunks of a row of @strip lie side by side: in @spare, if it repeats one. */
INLINE const char *row_of_bytes(const struct hod_strip *strip, int row, char *spare)
{
	const char *at = strip->at + row * strip->row_step;

	if (strip->chunk_step)
		return at;
	for_each_unrolled(i, BYTE_CHUNKS)
		memcpy(spare + (ptrdiff_t)i * HOD_CHUNK, at, HOD_CHUNK);
	return spare;
}

INLINE void for_each_byte(bytes_fn *fn, struct hod_destination out, struct hod_strip a,
			  struct hod_strip b, struct hod_strip c, int rows, int lanes)
{
	char spare[3][BYTE_CHUNKS * HOD_CHUNK];

	/* Two prefetches do for four chunks. */
	out.ahead_step *= BYTE_CHUNKS / 2;
	for (int row = 0; row < rows; row++) {
		const char *x = row_of_bytes(&a, row, spare[0]),
			   *y = row_of_bytes(&b, row, spare[1]);
		const char *z = row_of_bytes(&c, row, spare[2]);
		char *to = out.strip.at + row * out.strip.row_step;
		ptrdiff_t chunks = hod_whole_chunks(lanes) / HOD_CHUNK, i = 0;

		for (; i + BYTE_CHUNKS <= chunks; i += BYTE_CHUNKS) {
			fn(to + i * HOD_CHUNK, x + i * a.chunk_step, y + i * b.chunk_step,
			   z + i * c.chunk_step, BYTE_CHUNKS * HOD_CHUNK);
			fetch_ahead(&out, 2);
		}
		for (; i < chunks; i++)
			fn(to + i * HOD_CHUNK, x + i * a.chunk_step, y + i * b.chunk_step,
			   z + i * c.chunk_step, HOD_CHUNK);
	}
}

/* Defines the loop @name from an expression of x, y and z, which may each be several bytes. */
#define BYTES(name, type, expression)                                                    \
	INLINE void name##_bytes(void *out, const void *a, const void *b, const void *c, \
				 int count)                                              \
	{                                                                                \
		for_each_lane(i, count / (int)sizeof(type)) {                            \
			UNUSED type x = ((const type *)a)[i], y = ((const type *)b)[i],  \
				    z = ((const type *)c)[i];                            \
                                                                                         \
			((type *)out)[i] = (expression);                                 \
		}                                                                        \
	}                                                                                \
	LANES_FN(name)                                                                   \
	{                                                                                \
		for_each_byte(name##_bytes, *out, *a, *b, *c, rows, lanes);              \
	}

#define ORDERED_BYTE_OPS(X, T, type)              \
	X(MAXIMUM, T, BYTES, type, x > y ? x : y) \
	X(MINIMUM, T, BYTES, type, x < y ? x : y) \
	X(LANES_LT, T, BYTES, type, x < y)        \
	X(LANES_LE, T, BYTES, type, x <= y)

/* The operations of u8 serve s8 too, where it has none of its own. */
#define BYTE_OPS(X)                                                \
	ORDERED_BYTE_OPS(X, HOD_S8, S8)                            \
	ORDERED_BYTE_OPS(X, HOD_U8, U8)                            \
	X(ABS, HOD_S8, BYTES, S8, x < 0 ? -x : x)                  \
	X(LANES_EQ, HOD_U8, BYTES, U8, x == y)                     \
	X(LANES_NE, HOD_U8, BYTES, U8, x != y)                     \
	X(ADD, HOD_U8, BYTES, U8, x + y)                           \
	X(SUBTRACT, HOD_U8, BYTES, U8, x - y)                      \
	X(MULTIPLY, HOD_U8, BYTES, U8, (x) * (y))                  \
	X(NEGATE, HOD_U8, BYTES, U8, -x)                           \
	X(AND, HOD_U8, BYTES, U8, (x) & (y))                       \
	X(OR, HOD_U8, BYTES, U8, x | y)                            \
	X(XOR, HOD_U8, BYTES, U8, x ^ y)                           \
	X(NOT, HOD_U8, BYTES, U8, ~x)                              \
	X(SELECT, HOD_U8, BYTES, U8, x ? y : z)                    \
	X(SHIFT_LEFT, HOD_U8, BYTES, four_bytes, x << (y & 7) & z) \
	X(SHIFT_RIGHT_LOGICAL, HOD_U8, BYTES, four_bytes, x >> (y & 7) & z)

BYTE_OPS(DEFINE_LOOP)

static void enter_bytes(struct hod_lanes *table)
{
	BYTE_OPS(ENTER_LOOP)
	for (int op = 0; op <= HOD_LANES_LE; op++)
		if (!table->apply[op][HOD_S8])
			table->apply[op][HOD_S8] = table->apply[op][HOD_U8];
}

#endif
