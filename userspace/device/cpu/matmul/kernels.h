/* SPDX-License-Identifier: MIT */
/* The innermost loops of dots and convolutions, one set for each instruction set. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_KERNELS_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_KERNELS_H

#include "userspace/device/cpu/cpu.h"

#define HOD_CACHE_LINE 64
#define HOD_AHEAD_LINES INT64_C(4)
/* The most rows, and the most columns, that hod_arithmetic.inner takes at once. */
#define HOD_INNER_SIDE 4
/* A copy of a takes this many rows at once, which is a whole number of tiles and of lines. */
#define HOD_COPIED_ROWS 48
#define HOD_PAIRED_DEPTH 32
#define HOD_SHALLOW_DEPTH 8

/* Memory that will be needed soon: @rows ranges of @width bytes, fetched a few lines at a time. */
struct hod_ahead {
	const char *row;
	int64_t stride;
	int64_t width;
	int64_t rows;
	int64_t done; /* Bytes of the current row. */
};

static inline void hod_ahead_step(struct hod_ahead *ahead)
{
	if (!ahead->rows)
		return;
#pragma GCC unroll 4
	for (int64_t i = 0; i < HOD_AHEAD_LINES; i++)
		__builtin_prefetch(ahead->row + ahead->done + i * HOD_CACHE_LINE, 0, 2);
	ahead->done += HOD_AHEAD_LINES * HOD_CACHE_LINE;
	if (ahead->done >= ahead->width) {
		ahead->done = 0;
		ahead->row += ahead->stride;
		ahead->rows--;
	}
}

/**
 * struct hod_tile - A product small enough for the registers. Strides are in elements.
 * @a: Element (i, k) lies at i * @a_line + k * @a_step.
 * @a_line: See @a.
 * @a_step: See @a.
 * @b: Element (k, j) lies at k * @b_stride + j for an outer kernel, which reads whole vectors, and
 *     at j * @b_stride + k for an inner kernel, whose @a_step is 1.
 * @b_stride: See @b.
 * @c: Element (i, j) of the result lies at i * @c_line + j.
 * @c_line: See @c.
 * @addend: Added to the result, or NULL. May be @c.
 * @addend_line: Like @c_line; 0 repeats one row.
 * @rows: Of the result.
 * @columns: Of the result.
 * @depth: Terms in each sum; may be 0.
 * @ahead: An outer kernel fetches some of these into the cache as it goes.
 */
struct hod_tile {
	const void *a;
	int64_t a_line;
	int64_t a_step;
	const void *b;
	int64_t b_stride;
	void *c;
	int64_t c_line;
	const void *addend;
	int64_t addend_line;
	int rows;
	int columns;
	int64_t depth;
	struct hod_ahead ahead[2];
};

/* Moves @rows rows of @columns adjacent elements; rows start the given number of elements apart. */
typedef void hod_move_fn(void *to, int64_t to_line, const void *from, int64_t from_line,
			 int64_t rows, int64_t columns);

/**
 * struct hod_arithmetic - Kernels that multiply and add in one type.
 * @type: Of their inputs.
 * @sum_type: Of their results.
 * @tile_rows: The most that @outer takes.
 * @tile_columns: Likewise.
 * @column_unit: It reads the columns of b in multiples of this.
 * @outer: Adds up outer products; a row of B fills vectors.
 * @shallow: The same sums, of 1 to HOD_SHALLOW_DEPTH terms, for any number of rows and columns.
 * @inner: Forms inner products; the depth fills vectors.
 * @inner_widening: The same, by the narrower type in which it reads b, where there is one.
 * @lanes: sums[i] += a[t][i] * b[t][i] for @terms values of t and @count values of i.
 * @pair_rows: If set, @outer is the only kernel, and takes only copies of a and b that are padded
 *             with zeros to a multiple of HOD_PAIRED_DEPTH. This moves up to a tile's columns into
 *             b's copy, where each element of an even row is followed by the one below it.
 * @begin: If set, a thread calls it before the kernels.
 * @end: And this after them.
 */
struct hod_arithmetic {
	enum hod_type type;
	enum hod_type sum_type;
	int tile_rows;
	int tile_columns;
	int column_unit;
	void (*outer)(struct hod_tile *tile);
	void (*shallow)(struct hod_tile *tile);
	void (*inner)(const struct hod_tile *tile);
	void (*inner_widening[HOD_TYPE_COUNT])(const struct hod_tile *tile);
	void (*lanes)(void *sums, const void *const *a, const void *const *b, int terms,
		      int64_t count);
	hod_move_fn *pair_rows;
	void (*begin)(void);
	void (*end)(void);
};

/**
 * struct hod_matmul_isa - All that depends on the instruction set.
 * @arithmetic: By type: f32, f64, and u32 and u64, which wrap and so serve signed types too.
 * @to_f32: By source type, where there is a fast way.
 * @from_f32: By destination type, likewise.
 * @copy_halves: Of elements of two bytes.
 * @transpose: Of elements of four bytes; the rows and columns are the source's.
 */
struct hod_matmul_isa {
	const struct hod_arithmetic *arithmetic[HOD_TYPE_COUNT];
	hod_move_fn *to_f32[HOD_TYPE_COUNT];
	hod_move_fn *from_f32[HOD_TYPE_COUNT];
	hod_move_fn *copy_halves;
	hod_move_fn *transpose;
};

extern const struct hod_matmul_isa hod_matmul_portable;
extern const struct hod_matmul_isa hod_matmul_avx2;
extern const struct hod_matmul_isa hod_matmul_avx512;

/* The kernel for bf16 on AMX, or NULL if this process cannot use it. Needs AVX-512. */
const struct hod_arithmetic *hod_matmul_amx(void);

#endif
