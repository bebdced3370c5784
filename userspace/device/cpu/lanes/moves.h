/* SPDX-License-Identifier: MIT */
/* Copies, fills and transposes. Sizes and small counts reach the inlined loops as constants. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_MOVES_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_MOVES_H

#include "userspace/device/cpu/lanes/squares.h"

/* Up to so many neighbours are interleaved, or taken apart, with shuffles. */
#define MOST_WOVEN 4
#define SHORT_RUN 256
#define PREFETCHED_BYTES 4096

/* The loops that need the element's type. */
struct movers {
	int size;
	square_fn *square;
	void (*pick)(char *to, const char *from, int64_t count, int stride);
	void (*weave)(char *to, const char *from, ptrdiff_t apart, int64_t count, int ways);
	void (*unweave)(char *to, ptrdiff_t apart, const char *from, int64_t count, int ways);
	void (*mirror)(char *to, const char *from, int64_t count, int ways);
};

INLINE struct hod_plane plane_from(struct hod_plane plane, int64_t row, int64_t col)
{
	plane.at += row * plane.row + col * plane.col;
	return plane;
}

INLINE struct hod_plane flipped(struct hod_plane plane)
{
	return (struct hod_plane){ plane.at, plane.col, plane.row };
}

INLINE void copy_elements(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
			  int size)
{
	for (int64_t row = 0; row < rows; row++) {
		char *out = to.at + row * to.row;
		const char *in = from.at + row * from.row;

#pragma GCC unroll 4
		for (int64_t col = 0; col < cols; col++)
			memcpy(out + col * to.col, in + col * from.col, size);
	}
}

/* In pieces of @unit bytes, of which the last may overlap the one before. */
INLINE void copy_pieces(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t bytes,
			int unit)
{
	for (; bytes <= (int64_t)2 * unit && rows > 0;
	     rows--, to.at += to.row, from.at += from.row) {
		memcpy(to.at, from.at, unit);
		memcpy(to.at + bytes - unit, from.at + bytes - unit, unit);
	}
	for (; rows--; to.at += to.row, from.at += from.row) {
		for (int64_t at = 0; at < bytes - unit; at += unit)
			memcpy(to.at + at, from.at + at, unit);
		memcpy(to.at + bytes - unit, from.at + bytes - unit, unit);
	}
}

/* memcpy() would cost a call for a short row, and on some CPUs it is slow for a few pages. */
static void copy_rows(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t bytes)
{
	if (bytes >= VECTOR_BYTES) {
		int64_t fetched = rows > SQUARE && bytes <= SHORT_RUN ? bytes : 0;

		for (; rows--; to.at += to.row, from.at += from.row) {
			/* The next call probably takes what follows each short row. */
			for (int64_t at = 0; at < fetched; at += LINE_BYTES) {
				hod_prefetch(to.at + hod_max(bytes, LINE_BYTES) + at);
				hod_prefetch(from.at + hod_max(bytes, LINE_BYTES) + at);
			}
#pragma GCC unroll 2
			for (int64_t at = 0; at < bytes - VECTOR_BYTES; at += VECTOR_BYTES)
				STORE(to.at + at, LOAD(words, from.at + at));
			STORE(to.at + bytes - VECTOR_BYTES,
			      LOAD(words, from.at + bytes - VECTOR_BYTES));
		}
	} else if (bytes >= 16) {
		copy_pieces(to, from, rows, bytes, 16);
	} else if (bytes >= 8) {
		copy_pieces(to, from, rows, bytes, 8);
	} else if (bytes >= 4) {
		copy_pieces(to, from, rows, bytes, 4);
	} else {
		copy_pieces(to, from, rows, bytes, 1);
	}
}

/* Fills @total bytes at @to with copies of the @bytes at @from, twice as many at each turn. */
static void repeat_row(char *to, const char *from, int64_t bytes, int64_t total)
{
	memcpy(to, from, bytes);
	for (; bytes < total; bytes *= 2)
		memcpy(to + bytes, to, hod_min(bytes, total - bytes));
}

/*
 * @to is contiguous along its rows, and @from down its columns. The last squares may overlap.
 * No CPU foresees many short runs, so it prefetches later columns, or those of the next call.
 */
INLINE void transpose(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
		      square_fn *square)
{
	int64_t run = rows * from.row;
	int64_t ahead = from.col == run ? cols :
					  hod_min(cols, hod_max(SQUARE, PREFETCHED_BYTES / run));
	bool prefetches = run > LINE_BYTES / 2 && run <= 2 * SHORT_RUN;

	for (int64_t across = 0; across < cols; across += SQUARE) {
		for (int64_t down = 0; down < rows; down += SQUARE) {
			int64_t row = hod_min(down, rows - SQUARE),
				col = hod_min(across, cols - SQUARE);

			square(plane_from(to, row, col).at, to.row, plane_from(from, row, col).at,
			       from.col);
			if (!prefetches || down * from.row % LINE_BYTES)
				continue;
			for_each_unrolled(i, SQUARE)
				hod_prefetch(plane_from(from, row, col + ahead + i).at);
		}
	}
}

/* Writes every second element, and must leave those between alone: another thread may own them. */
INLINE void space_rows(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
		       ptrdiff_t size)
{
	int64_t whole = cols & -SQUARE;

	for (int64_t row = 0; row < rows; row++) {
		char *out = to.at + row * to.row;
		const char *in = from.at + row * from.row;

		for (int64_t col = 0; col < whole; col += SQUARE) {
			hod_prefetch(out + 2 * col * size + PREFETCHED_BYTES);
			for_each_unrolled(i, SQUARE)
				memcpy(out + 2 * (col + i) * size, in + (col + i) * size, size);
		}
	}
	copy_elements(plane_from(to, 0, whole), plane_from(from, 0, whole), rows, cols - whole,
		      (int)size);
}

INLINE void pick_rows(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
		      struct movers movers)
{
	for (int64_t row = 0; row < rows; row++) {
		/* The CPU does not foresee rows that go forwards and are each read backwards. */
		for (int64_t at = 0;
		     from.col < 0 && at < hod_min(cols * movers.size, PREFETCHED_BYTES);
		     at += LINE_BYTES)
			hod_prefetch(from.at + (row + 1) * from.row - at);
		for_each_unrolled(i, MOST_WOVEN + 2)
			if (i != 2 && from.col == (ptrdiff_t)(i - 1) * movers.size)
				movers.pick(to.at + row * to.row, from.at + row * from.row, cols,
					    i - 1);
	}
}

INLINE void weave_rows(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
		       struct movers movers)
{
	for_each_unrolled(i, MOST_WOVEN - 1)
		if (cols == i + 2)
			movers.weave(to.at, from.at, from.col, rows, i + 2);
}

/* Groups of four words are blocks of a transpose, with fewer shuffles. Returns how many it has done. */
INLINE int64_t unweave_fours(char *to, ptrdiff_t apart, const char *from, int64_t count, int size)
{
	const int64_t height = (int64_t)4 * BLOCK_ROWS;
	int64_t done = 0;

	for (; size == 4 && done + height <= count; done += height)
		block4(to + done * size, apart, from + done * 16, 16);
	return done;
}

INLINE void unweave_rows(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
			 struct movers movers)
{
	for_each_unrolled(i, MOST_WOVEN - 1)
		if (rows == i + 2)
			movers.unweave(to.at, to.row, from.at, cols, i + 2);
}

INLINE void mirror_rows(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
			struct movers movers)
{
	for_each_unrolled(i, MOST_WOVEN - 1)
		if (cols == i + 2)
			movers.mirror(to.at, from.at, rows, i + 2);
}

INLINE void copy_plane(struct hod_plane to, struct hod_plane from, int64_t rows, int64_t cols,
		       struct movers movers)
{
	ptrdiff_t size = movers.size;
	bool by_rows = to.col == size, dense = by_rows && to.row == cols * size;

	if (dense && from.col == size && !from.row && rows > SQUARE && cols < HOD_CHUNK)
		repeat_row(to.at, from.at, to.row, rows * to.row);
	else if (dense && from.col == size && from.row == to.row)
		copy_rows(to, from, 1, rows * to.row);
	else if (by_rows && from.col == size)
		copy_rows(to, from, rows, cols * size);
	else if (by_rows && from.row == size && from.col == rows * size && rows <= MOST_WOVEN)
		unweave_rows(to, from, rows, cols, movers);
	else if (dense && from.col == -size && from.row == to.row && cols > 1 && cols <= MOST_WOVEN)
		mirror_rows(to, from, rows, cols, movers);
	else if (by_rows && from.col >= -size && from.col <= MOST_WOVEN * size && cols >= SQUARE)
		pick_rows(to, from, rows, cols, movers);
	else if (by_rows && from.row == size && rows >= SQUARE && cols >= SQUARE)
		transpose(to, from, rows, cols, movers.square);
	else if (dense && from.row == size && cols > 1 && cols <= MOST_WOVEN)
		weave_rows(to, from, rows, cols, movers);
	else if (to.col == 2 * size && from.col == size && cols >= SQUARE)
		space_rows(to, from, rows, cols, size);
	else if (cols < SQUARE && rows > cols)
		copy_elements(flipped(to), flipped(from), cols, rows, movers.size);
	else
		copy_elements(to, from, rows, cols, movers.size);
}

/*
 * pick() takes every @stride-th element. weave() interleaves @ways rows, which lie @apart, and
 * unweave() parts them. mirror() reverses groups of @ways, the first of which ends at @from.
 */
#define DEFINE_MOVES(size, type)                                                                  \
	INLINE void pick##size(char *to, const char *from, int64_t count, int stride)             \
	{                                                                                         \
		for_each_in_vectors(i, count)                                                     \
			((type *)to)[i] = ((const type *)from)[i * stride];                       \
	}                                                                                         \
	INLINE void weave##size(char *to, const char *from, ptrdiff_t apart, int64_t count,       \
				int ways)                                                         \
	{                                                                                         \
		for_each_in_vectors(i, count)                                                     \
			for_each_unrolled(way, ways)                                              \
				((type *)to)[i * ways + way] =                                    \
					((const type *)(from + way * apart))[i];                  \
	}                                                                                         \
	INLINE void unweave##size(char *to, ptrdiff_t apart, const char *from, int64_t count,     \
				  int ways)                                                       \
	{                                                                                         \
		int64_t done = ways == 4 ? unweave_fours(to, apart, from, count, size) : 0;       \
                                                                                                  \
		for_each_in_vectors(i, count - done)                                              \
			for_each_unrolled(way, ways)                                              \
				((type *)(to + way * apart))[done + i] =                          \
					((const type *)from)[(done + i) * ways + way];            \
	}                                                                                         \
	INLINE void mirror##size(char *to, const char *from, int64_t count, int ways)             \
	{                                                                                         \
		for_each_in_vectors(i, count)                                                     \
			for_each_unrolled(way, ways)                                              \
				((type *)to)[i * ways + way] =                                    \
					((const type *)from)[i * ways - way];                     \
	}                                                                                         \
	static void copy##size(const struct hod_plane *to, const struct hod_plane *from,          \
			       int64_t rows, int64_t cols)                                        \
	{                                                                                         \
		bool flips = rows > 1 && (cols == 1 || (to->row == (size) && to->col != (size))); \
                                                                                                  \
		copy_plane(flips ? flipped(*to) : *to, flips ? flipped(*from) : *from,            \
			   flips ? cols : rows, flips ? rows : cols,                              \
			   (struct movers){ size, square##size, pick##size, weave##size,          \
					    unweave##size, mirror##size });                       \
	}                                                                                         \
	LANES_FN(spread##size)                                                                    \
	{                                                                                         \
		for (ptrdiff_t row = 0; row < rows; row++) {                                      \
			type value = ((const type *)a->at)[row];                                  \
			type *chunk = (type *)(out->strip.at + row * out->strip.row_step);        \
                                                                                                  \
			for_each_lane(i, HOD_CHUNK)                                               \
				chunk[i] = value;                                                 \
		}                                                                                 \
	}

DEFINE_MOVES(1, U8)
DEFINE_MOVES(2, U16)
DEFINE_MOVES(4, U32)
DEFINE_MOVES(8, U64)

static void count_words(uint32_t *to, uint32_t first, uint32_t step, int count)
{
	words next = {};
	int at = 0;

	for_each_unrolled(i, VECTOR_LANES)
		next[i] = i;
	next = next * step + first;
	for (; at + VECTOR_LANES <= count; at += VECTOR_LANES, next += step * VECTOR_LANES)
		STORE(to + at, next);
	for (; at < count; at++)
		to[at] = first + at * step;
}

static void enter_moves(struct hod_lanes *table)
{
	table->count = count_words;
	table->copy[0] = copy1;
	table->copy[1] = copy2;
	table->copy[2] = copy4;
	table->copy[3] = copy8;
	table->apply[HOD_LANES_SPREAD][HOD_U8] = spread1;
	table->apply[HOD_LANES_SPREAD][HOD_U16] = spread2;
	table->apply[HOD_LANES_SPREAD][HOD_U32] = spread4;
	table->apply[HOD_LANES_SPREAD][HOD_U64] = spread8;
}

#endif
