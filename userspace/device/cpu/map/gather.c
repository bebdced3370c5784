// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/map/gather.h"

#include "userspace/device/cpu/map/lookahead.h"

#define INLINE static inline __attribute__((always_inline))
/* No CPU foresees where the next row lies, so this much of it is asked for. */
#define PREFETCHED_BYTES 256
#define ROWS_AHEAD 2

INLINE void move_each(struct hod_patch_piece piece, int size, const void *offsets, bool wide,
		      bool store)
{
	struct hod_plane memory = piece.memory, lanes = piece.lanes;

	for (int64_t first = 0; piece.rows--; first += piece.cols) {
#pragma GCC unroll 4
		for (int64_t i = 0; i < piece.cols; i++) {
			int64_t offset = wide ? ((const int64_t *)offsets)[first + i] :
						((const int32_t *)offsets)[first + i];
			char *element = memory.at + i * memory.col + offset * size;
			char *lane = lanes.at + i * lanes.col;

			memcpy(store ? element : lane, store ? lane : element, size);
		}
		memory.at += memory.row;
		lanes.at += lanes.row;
	}
}

/* The usual strides reach the loop as constants. */
INLINE void load_each(struct hod_patch_piece piece, int size, const void *offsets, bool wide)
{
	if (wide) {
		move_each(piece, size, offsets, true, false);
	} else if (piece.memory.col || piece.lanes.col != size) {
		move_each(piece, size, offsets, false, false);
	} else {
		piece.memory.col = 0;
		piece.lanes.col = size;
		move_each(piece, size, offsets, false, false);
	}
}

void hod_move_elements(const struct hod_patch_piece *piece, int size, const void *offsets,
		       bool wide, bool store)
{
	if (store)
		move_each(*piece, size, offsets, wide, true);
	else if (size == 1)
		load_each(*piece, 1, offsets, wide);
	else if (size == 2)
		load_each(*piece, 2, offsets, wide);
	else if (size == 4)
		load_each(*piece, 4, offsets, wide);
	else
		load_each(*piece, 8, offsets, wide);
}

/* Rows of from one to two times @unit bytes, as two parts that may overlap. */
INLINE void gather_short(struct hod_patch_piece piece, int size, const int64_t *offsets, int unit)
{
	int64_t last = piece.cols * size - unit;

	for (int64_t row = 0; row < piece.rows; row++) {
		const char *from = piece.memory.at + row * piece.memory.row + offsets[row] * size;
		char *to = piece.lanes.at + row * piece.lanes.row;

		memcpy(to, from, unit);
		if (last)
			memcpy(to + last, from + last, unit);
	}
}

static void gather_long(hod_copy_fn *copy, struct hod_patch_piece piece, int size,
			const int64_t *offsets)
{
	int64_t fetched = hod_min(piece.cols * size, PREFETCHED_BYTES);

	for (int64_t row = 0; row < piece.rows; row++) {
		int64_t next = hod_min(row + ROWS_AHEAD, piece.rows - 1);
		struct hod_plane from = piece.memory, to = piece.lanes;

		for (int64_t at = 0; at < fetched; at += HOD_CACHE_LINE)
			hod_prefetch(from.at + next * from.row + offsets[next] * size + at);
		from.at += row * from.row + offsets[row] * size;
		to.at += row * to.row;
		copy(&to, &from, 1, piece.cols);
	}
}

void hod_gather_rows(const struct hod_lanes *lanes, const struct hod_patch_piece *piece, int size,
		     const int64_t *offsets)
{
	int64_t bytes = piece->cols * size;

	if (bytes > 128 || bytes < 2)
		gather_long(hod_lanes_copy(lanes, size), *piece, size, offsets);
	else if (bytes >= 64)
		gather_short(*piece, size, offsets, 64);
	else if (bytes >= 32)
		gather_short(*piece, size, offsets, 32);
	else if (bytes >= 16)
		gather_short(*piece, size, offsets, 16);
	else if (bytes >= 8)
		gather_short(*piece, size, offsets, 8);
	else if (bytes >= 4)
		gather_short(*piece, size, offsets, 4);
	else
		gather_short(*piece, size, offsets, 2);
}
