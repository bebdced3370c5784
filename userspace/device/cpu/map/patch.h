/* SPDX-License-Identifier: MIT */
/* Moves the part of an operand that a tile covers between memory and a register. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_PATCH_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_PATCH_H

#include "userspace/device/cpu/map/map.h"

/* @count values of an index from @first, and how an operand follows that index. */
struct hod_side {
	const struct hod_map_walk *walk;
	int64_t first;
	int count;
};

/**
 * struct hod_patch - Elements of an operand.
 * @base: Its element 0.
 * @size: Of an element.
 * @rows: The rows of the register.
 * @cols: Its lanes.
 * @offsets: Elements to add to each position, unless it is at NULL. They are s64, or s32 if they
 *           differ from lane to lane and a chunk is too short for those.
 */
struct hod_patch {
	char *base;
	int size;
	struct hod_side rows;
	struct hod_side cols;
	struct hod_strip offsets;
};

/* The position of @index. Sets @run to how many follow it at the fastest stride, itself too. */
static inline int64_t hod_walk_locate(const struct hod_map_walk *walk, int64_t index, int64_t *run)
{
	int64_t position = 0;

	*run = INT64_MAX;
	for (int i = 0; i < walk->count - 1; i++) {
		int64_t within = index % walk->axes[i].size;

		if (!i)
			*run = walk->axes[0].size - within;
		position += within * walk->axes[i].stride;
		index /= walk->axes[i].size;
	}
	return position + index * walk->axes[walk->count - 1].stride;
}

/* Whether @patch has one stride each way; if so, points @strip at it, for a copy to read. */
static inline bool hod_patch_is_plane(const struct hod_patch *patch, struct hod_strip *strip)
{
	const struct hod_strip *offsets = &patch->offsets;
	int64_t position, row_run, col_run;

	position = hod_walk_locate(patch->rows.walk, patch->rows.first, &row_run) +
		   hod_walk_locate(patch->cols.walk, patch->cols.first, &col_run);
	if (row_run < patch->rows.count || col_run < patch->cols.count)
		return false;
	if (offsets->at) {
		if (offsets->chunk_step || (offsets->row_step && patch->rows.count > 1))
			return false;
		position += *(const int64_t *)offsets->at;
	}
	strip->at = patch->base + position * patch->size;
	strip->row_step = patch->rows.walk->axes[0].stride * patch->size;
	strip->chunk_step = (ptrdiff_t)HOD_CHUNK * patch->cols.walk->axes[0].stride * patch->size;
	return true;
}

static inline bool hod_patch_has_rows(const struct hod_patch *patch, struct hod_strip *strip)
{
	return patch->cols.walk->axes[0].stride == 1 && hod_patch_is_plane(patch, strip);
}

/* Whether loops can work on @patch where it is; if so, points @strip at it. */
static inline bool hod_patch_in_place(const struct hod_patch *patch, struct hod_strip *strip)
{
	return patch->cols.count % HOD_CHUNK == 0 && hod_patch_has_rows(patch, strip);
}

/* Copies @patch to @strip or, if @store, the other way. */
void hod_patch_move(const struct hod_lanes *lanes, const struct hod_patch *patch,
		    const struct hod_strip *strip, bool store);

/* Writes @origin plus the position of each element to @strip, as s32 or s64. */
void hod_patch_positions(const struct hod_lanes *lanes, const struct hod_patch *patch,
			 const struct hod_strip *strip, int64_t origin);

#endif
