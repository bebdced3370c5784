/* SPDX-License-Identifier: MIT */
/*
 * One struct hod_arithmetic, named NAME(arithmetic). The includer defines NAME(), ELEMENT and TYPE,
 * which this file undefines, and TARGET, VECTOR_BYTES, TILE_VECTORS and INNER_COLUMNS. For f32 it
 * also defines WIDENS, widen_f16() and widen_bf16().
 *
 * Sizes reach the inlined loops as constants, so that the sums stay in registers.
 */

#ifndef UNROLLS_TILES
#define UNROLLS_TILES false
#define KEEP_IN_REGISTER(vector) ((void)0)
#endif

#define LANES (VECTOR_BYTES / (int)sizeof(ELEMENT))
#define TILE_ROWS 6
#define AHEAD_STEPS 16
#define B_AHEAD_BYTES 1024
#define VECTOR NAME(vector)
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLL _Pragma("GCC unroll 8")

typedef ELEMENT VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));

INLINE void NAME(add_outer)(VECTOR sums[TILE_ROWS][TILE_VECTORS], const ELEMENT *const *a,
			    int64_t at, const ELEMENT *b, int rows, int vectors)
{
	VECTOR row[TILE_VECTORS];

	UNROLL for (int v = 0; v < vectors; v++)
		row[v] = ((const VECTOR *)b)[v];
	UNROLL for (int r = 0; r < rows; r++) {
		ELEMENT factor = a[r][at];

		UNROLL for (int v = 0; v < vectors; v++) {
			sums[r][v] += factor * row[v];
			KEEP_IN_REGISTER(sums[r][v]);
		}
	}
}

static TARGET __attribute__((noinline)) void NAME(store_edge)(const struct hod_tile *tile,
							      const ELEMENT *sums)
{
	int64_t columns = tile->columns, whole = columns / LANES * LANES;

	for (int64_t r = 0; r < tile->rows; r++) {
		const ELEMENT *sum = sums + r * TILE_VECTORS * LANES, *addend = tile->addend;
		ELEMENT *c = (ELEMENT *)tile->c + r * tile->c_line;

		if (addend)
			addend += r * tile->addend_line;
		for (int64_t j = 0; j < whole; j += LANES) {
			VECTOR value = *(const VECTOR *)(sum + j);

			if (addend)
				value += *(const VECTOR *)(addend + j);
			*(VECTOR *)(c + j) = value;
		}
		for (int64_t j = whole; j < columns; j++)
			c[j] = addend ? addend[j] + sum[j] : sum[j];
	}
}

INLINE void NAME(store)(const struct hod_tile *tile, VECTOR sums[TILE_ROWS][TILE_VECTORS], int rows,
			int vectors)
{
	int64_t c_line = tile->c_line, addend_line = tile->addend_line;
	const ELEMENT *addend = tile->addend;
	VECTOR edge[TILE_ROWS][TILE_VECTORS];
	ELEMENT *c = tile->c;

	if (tile->rows != rows || tile->columns != vectors * LANES) {
		UNROLL for (int r = 0; r < rows; r++)
			UNROLL for (int v = 0; v < vectors; v++)
				edge[r][v] = sums[r][v];
		NAME(store_edge)(tile, (const ELEMENT *)edge);
		return;
	}
	if (addend)
		UNROLL for (int r = 0; r < rows; r++)
			UNROLL for (int v = 0; v < vectors; v++)
				sums[r][v] += ((const VECTOR *)(addend + r * addend_line))[v];
	UNROLL for (int r = 0; r < rows; r++)
		UNROLL for (int v = 0; v < vectors; v++)
			((VECTOR *)(c + r * c_line))[v] = sums[r][v];
}

INLINE void NAME(outer_sized)(struct hod_tile *tile, int rows, int vectors)
{
	int64_t a_step = tile->a_step, b_stride = tile->b_stride, at = 0, left = tile->depth;
	const ELEMENT *a[TILE_ROWS], *b = tile->b;
	VECTOR sums[TILE_ROWS][TILE_VECTORS];

	UNROLL for (int r = 0; r < rows; r++) {
		int64_t line = hod_min(r, tile->rows - 1);

		a[r] = (const ELEMENT *)tile->a + line * tile->a_line;
		UNROLL for (int v = 0; v < vectors; v++) {
			__builtin_prefetch((VECTOR *)((ELEMENT *)tile->c + line * tile->c_line) + v,
					   1, 2);
			sums[r][v] = (VECTOR){};
		}
	}
	for (; left > 0; left -= AHEAD_STEPS) {
		int64_t steps = hod_min(left, AHEAD_STEPS);

		hod_ahead_step(&tile->ahead[0]);
		hod_ahead_step(&tile->ahead[1]);
		UNROLL for (int r = 0; r < rows; r++)
			__builtin_prefetch(a[r] + at + 2 * a_step * AHEAD_STEPS);
		/* Unrolled, this loop makes compilers spill and shuffle the sums. */
		_Pragma("GCC unroll 1") do {
			UNROLL for (int v = 0; v < vectors * VECTOR_BYTES; v += HOD_CACHE_LINE)
				__builtin_prefetch((const char *)b + B_AHEAD_BYTES + v);
			NAME(add_outer)(sums, a, at, b, rows, vectors);
			at += a_step;
			b += b_stride;
		} while (--steps);
	}
	NAME(store)(tile, sums, rows, vectors);
}

/*
 * A whole tile of a copy of b, with a constant @a_step, unrolled. With narrow vectors, the loop's
 * own instructions cost a fifth of the time whenever another thread shares the core.
 */
INLINE void NAME(outer_dense)(struct hod_tile *tile, int64_t a_line, int64_t a_step, int rows,
			      int vectors)
{
	const ELEMENT *a[TILE_ROWS], *b = tile->b;
	VECTOR sums[TILE_ROWS][TILE_VECTORS];

	UNROLL for (int r = 0; r < rows; r++) {
		a[r] = (const ELEMENT *)tile->a + r * a_line;
		__builtin_prefetch((ELEMENT *)tile->c + r * tile->c_line, 1, 2);
		UNROLL for (int v = 0; v < vectors; v++)
			sums[r][v] = (VECTOR){};
	}
	for (int64_t left = tile->depth; left > 0; left -= AHEAD_STEPS) {
		hod_ahead_step(&tile->ahead[0]);
		hod_ahead_step(&tile->ahead[1]);
		_Pragma("GCC unroll 16") for (int64_t k = 0; k < AHEAD_STEPS; k++) {
			NAME(add_outer)(sums, a, k * a_step, b, rows, vectors);
			b += (int64_t)vectors * LANES;
		}
		UNROLL for (int r = 0; r < rows; r++)
			a[r] += AHEAD_STEPS * a_step;
	}
	NAME(store)(tile, sums, rows, vectors);
}

INLINE void NAME(outer_rows)(struct hod_tile *tile, int vectors)
{
	if (tile->rows > 4)
		NAME(outer_sized)(tile, TILE_ROWS, vectors);
	else if (tile->rows > 2)
		NAME(outer_sized)(tile, 4, vectors);
	else if (tile->rows == 2)
		NAME(outer_sized)(tile, 2, vectors);
	else
		NAME(outer_sized)(tile, 1, vectors);
}

static TARGET void NAME(outer)(struct hod_tile *tile)
{
	bool unrolls = UNROLLS_TILES && sizeof(ELEMENT) == 4 && tile->depth % AHEAD_STEPS == 0;
	bool wide = unrolls && tile->b_stride == (int64_t)TILE_VECTORS * LANES &&
		    tile->columns > LANES;
	bool whole = tile->rows == TILE_ROWS;

	if (wide && whole && tile->a_step == 1)
		NAME(outer_dense)(tile, tile->a_line, 1, TILE_ROWS, TILE_VECTORS);
	else if (wide && whole && tile->a_step == HOD_COPIED_ROWS && tile->a_line == 1)
		NAME(outer_dense)(tile, 1, HOD_COPIED_ROWS, TILE_ROWS, TILE_VECTORS);
	else if (wide && tile->rows == 4 && tile->a_step == 1)
		NAME(outer_dense)(tile, tile->a_line, 1, 4, TILE_VECTORS);
	else if (unrolls && whole && tile->a_step == 1 && tile->b_stride == LANES &&
		 tile->columns <= LANES)
		NAME(outer_dense)(tile, tile->a_line, 1, TILE_ROWS, 1);
	else if (tile->columns <= LANES)
		NAME(outer_rows)(tile, 1);
#if TILE_VECTORS == 4
	else if (tile->columns <= 2 * LANES)
		NAME(outer_rows)(tile, 2);
	else if (tile->columns <= 3 * LANES)
		NAME(outer_rows)(tile, 3);
#endif
	else
		NAME(outer_rows)(tile, TILE_VECTORS);
}

/* A row of a stays in registers, and the row of the result is written from end to end. */
INLINE void NAME(shallow_row)(const struct hod_tile *tile, int64_t row, int depth)
{
	const ELEMENT *a = (const ELEMENT *)tile->a + row * tile->a_line, *b = tile->b;
	const ELEMENT *addend = tile->addend;
	ELEMENT *c = (ELEMENT *)tile->c + row * tile->c_line, factors[HOD_SHALLOW_DEPTH];
	int64_t b_stride = tile->b_stride, columns = tile->columns, j = 0;

	if (addend)
		addend += row * tile->addend_line;
	UNROLL for (int k = 0; k < depth; k++)
		factors[k] = a[k * tile->a_step];
	for (; j + LANES <= columns; j += LANES) {
		VECTOR sum = {};

		UNROLL for (int k = 0; k < depth; k++)
			sum += factors[k] * *(const VECTOR *)(b + k * b_stride + j);
		if (addend)
			sum += *(const VECTOR *)(addend + j);
		*(VECTOR *)(c + j) = sum;
	}
	_Pragma("GCC unroll 1") for (; j < columns; j++) {
		VECTOR sum = {};

		/* In a vector, so that the compiler contracts it as it does the others. */
		UNROLL for (int k = 0; k < depth; k++)
			sum += factors[k] * (VECTOR){ b[k * b_stride + j] };
		c[j] = addend ? sum[0] + addend[j] : sum[0];
	}
}

static TARGET void NAME(shallow)(struct hod_tile *tile)
{
	UNROLL for (int depth = 1; depth <= HOD_SHALLOW_DEPTH; depth++)
		for (int64_t row = 0; tile->depth == depth && row < tile->rows; row++)
			NAME(shallow_row)(tile, row, depth);
}

/* Where element @at of an inner kernel's b lies, if b has the type @stored. */
INLINE const void *NAME(b_at)(const void *b, int64_t at, enum hod_type stored)
{
	int64_t size = stored == TYPE ? sizeof(ELEMENT) : sizeof(uint16_t);

	return (const char *)b + at * size;
}

INLINE void NAME(load_b)(void *to, const void *from, int count, enum hod_type stored)
{
	if (stored == TYPE)
		memcpy(to, from, count * sizeof(ELEMENT));
#ifdef WIDENS
	else if (stored == HOD_F16)
		widen_f16(to, from, count);
	else
		widen_bf16(to, from, count);
#endif
}

/* Adds up the lanes of @sum and the terms from @k on, and stores element (@r, @j). */
static TARGET void NAME(finish_inner)(const struct hod_tile *tile, int64_t r, int64_t j,
				      VECTOR sum, int64_t k, enum hod_type stored)
{
	const ELEMENT *a = (const ELEMENT *)tile->a + r * tile->a_line;
	const ELEMENT *addend = tile->addend;
	ELEMENT lanes[LANES];

	memcpy(lanes, &sum, sizeof(lanes));
	UNROLL for (int half = LANES / 2; half > 0; half /= 2)
		UNROLL for (int i = 0; i < half; i++)
			lanes[i] += lanes[i + half];
	for (; k < tile->depth; k++) {
		ELEMENT b;

		NAME(load_b)(&b, NAME(b_at)(tile->b, j * tile->b_stride + k, stored), 1, stored);
		lanes[0] += a[k] * b;
	}
	if (addend)
		lanes[0] += addend[r * tile->addend_line + j];
	((ELEMENT *)tile->c)[r * tile->c_line + j] = lanes[0];
}

INLINE void NAME(inner_sized)(const struct hod_tile *tile, int first, int rows, int columns,
			      enum hod_type stored)
{
	int64_t ahead = tile->b_stride * HOD_INNER_SIDE * (stored == TYPE ? 1 : 2);
	const ELEMENT *a[HOD_INNER_SIDE];
	const void *b[HOD_INNER_SIDE];
	VECTOR sums[HOD_INNER_SIDE][HOD_INNER_SIDE];
	int64_t k = 0;

	UNROLL for (int r = 0; r < rows; r++) {
		a[r] = (const ELEMENT *)tile->a + hod_min(r, tile->rows - 1) * tile->a_line;
		UNROLL for (int j = 0; j < columns; j++)
			sums[r][j] = (VECTOR){};
	}
	UNROLL for (int j = 0; j < columns; j++)
		b[j] = NAME(b_at)(tile->b, hod_min(first + j, tile->columns - 1) * tile->b_stride,
				  stored);
	for (; k + LANES <= tile->depth; k += LANES) {
		UNROLL for (int j = 0; j < columns; j++) {
			VECTOR factors = {};

			/* The hardware would stop at each page and start anew on the next call. */
			__builtin_prefetch(NAME(b_at)(b[j], k + ahead, stored), 0, 2);
			if (stored == TYPE)
				factors = *(const VECTOR *)NAME(b_at)(b[j], k, stored);
			else
				NAME(load_b)(&factors, NAME(b_at)(b[j], k, stored), LANES, stored);
			UNROLL for (int r = 0; r < rows; r++)
				sums[r][j] += *(const VECTOR *)(a[r] + k) * factors;
		}
	}
	UNROLL for (int r = 0; r < rows; r++)
		UNROLL for (int j = 0; j < columns; j++)
			if (r < tile->rows && first + j < tile->columns)
				NAME(finish_inner)(tile, r, first + j, sums[r][j], k, stored);
}

INLINE void NAME(inner_of)(const struct hod_tile *tile, enum hod_type stored)
{
	if (tile->rows == 1)
		NAME(inner_sized)(tile, 0, 1, HOD_INNER_SIDE, stored);
	else if (tile->rows == 2)
		NAME(inner_sized)(tile, 0, 2, HOD_INNER_SIDE, stored);
	else
		for (int first = 0; first < tile->columns; first += INNER_COLUMNS)
			NAME(inner_sized)(tile, first, HOD_INNER_SIDE, INNER_COLUMNS, stored);
}

static TARGET void NAME(inner)(const struct hod_tile *tile)
{
	NAME(inner_of)(tile, TYPE);
}

#ifdef WIDENS
static TARGET void inner_f16(const struct hod_tile *tile)
{
	NAME(inner_of)(tile, HOD_F16);
}

static TARGET void inner_bf16(const struct hod_tile *tile)
{
	NAME(inner_of)(tile, HOD_BF16);
}
#endif

INLINE void NAME(lanes_sized)(ELEMENT *sums, const void *const *a, const void *const *b, int terms,
			      int64_t at, int vectors)
{
	VECTOR sum[4];

	UNROLL for (int v = 0; v < vectors; v++)
		sum[v] = (VECTOR){};
	for (int t = 0; t < terms; t++)
		UNROLL for (int v = 0; v < vectors; v++)
			sum[v] += ((const VECTOR *)((const ELEMENT *)a[t] + at))[v] *
				  ((const VECTOR *)((const ELEMENT *)b[t] + at))[v];
	UNROLL for (int v = 0; v < vectors; v++)
		((VECTOR *)(sums + at))[v] += sum[v];
}

static TARGET void NAME(lanes)(void *to, const void *const *a, const void *const *b, int terms,
			       int64_t count)
{
	ELEMENT *sums = to;
	int64_t at = 0;

	for (; count - at >= INT64_C(4) * LANES; at += INT64_C(4) * LANES)
		NAME(lanes_sized)(sums, a, b, terms, at, 4);
	for (; count - at >= LANES; at += LANES)
		NAME(lanes_sized)(sums, a, b, terms, at, 1);
	for (; at < count; at++) {
		ELEMENT sum = 0;

		for (int t = 0; t < terms; t++)
			sum += ((const ELEMENT *)a[t])[at] * ((const ELEMENT *)b[t])[at];
		sums[at] += sum;
	}
}

static const struct hod_arithmetic NAME(arithmetic) = {
	.type = TYPE,
	.sum_type = TYPE,
	.tile_rows = TILE_ROWS,
	.tile_columns = TILE_VECTORS * LANES,
	.column_unit = LANES,
	.outer = NAME(outer),
	.shallow = NAME(shallow),
	.inner = NAME(inner),
#ifdef WIDENS
	.inner_widening = { [HOD_F16] = inner_f16, [HOD_BF16] = inner_bf16 },
#endif
	.lanes = NAME(lanes),
};

#undef WIDENS
#undef UNROLL
#undef INLINE
#undef VECTOR
#undef B_AHEAD_BYTES
#undef AHEAD_STEPS
#undef TILE_ROWS
#undef LANES
#undef TYPE
#undef ELEMENT
#undef NAME
