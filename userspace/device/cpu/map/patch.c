// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/map/patch.h"

#include "userspace/device/cpu/map/gather.h"

/* Makes a piece of one row, a whole run, take in the next runs as further rows, up to @left lanes. */
static void stack_runs(struct hod_patch_piece *piece, const struct hod_patch *patch, int64_t index,
		       int64_t left)
{
	const struct hod_map_axis *axes = patch->cols.walk->axes;

	piece->rows = hod_min(left / axes[0].size,
			      axes[1].size - index / axes[0].size % axes[1].size);
	piece->memory.row = axes[1].stride * patch->size;
	piece->lanes.row = axes[0].size * piece->lanes.col;
}

/* Moves the rows that @band starts. @offsets are by lane, or NULL. */
static void move_band(hod_copy_fn *copy, const struct hod_patch *patch,
		      const struct hod_patch_piece *band, const char *offsets, bool store)
{
	const struct hod_map_walk *walk = patch->cols.walk;
	ptrdiff_t offset_size = patch->offsets.chunk_step / HOD_CHUNK;

	for (int64_t col = 0, run; col < patch->cols.count;) {
		int64_t index = patch->cols.first + col, left = patch->cols.count - col;
		struct hod_patch_piece piece = *band;

		piece.memory.at += hod_walk_locate(walk, index, &run) * patch->size;
		piece.lanes.at += col * piece.lanes.col;
		piece.cols = hod_min(run, left);
		if (band->rows == 1 && piece.cols < left && run == walk->axes[0].size)
			stack_runs(&piece, patch, index, left);
		if (offsets)
			hod_move_elements(&piece, patch->size, offsets + col * offset_size,
					  offset_size == sizeof(int64_t), store);
		else
			copy(store ? &piece.memory : &piece.lanes,
			     store ? &piece.lanes : &piece.memory, piece.rows, piece.cols);
		col += band->rows == 1 ? piece.rows * piece.cols : piece.cols;
	}
}

/* Returns false unless @patch is contiguous rows, with a list of their offsets. */
static bool gather_rows(const struct hod_lanes *lanes, const struct hod_patch *patch,
			const struct hod_strip *strip, struct hod_patch_piece piece)
{
	struct hod_patch undisplaced;
	struct hod_strip plane;

	if (patch->offsets.chunk_step || patch->offsets.row_step != sizeof(int64_t))
		return false;
	undisplaced = *patch;
	undisplaced.offsets.at = NULL;
	if (!hod_patch_has_rows(&undisplaced, &plane))
		return false;
	piece.memory.at = plane.at;
	piece.lanes.at = strip->at;
	piece.rows = patch->rows.count;
	piece.cols = patch->cols.count;
	hod_gather_rows(lanes, &piece, patch->size, (const int64_t *)patch->offsets.at);
	return true;
}

/*
 * If @band starts a short run of rows, and more such follow, takes the first rows of all of them
 * together, then their second rows, and so on. Returns how many rows that has moved.
 */
static int64_t move_across_runs(hod_copy_fn *copy, const struct hod_patch *patch,
				struct hod_patch_piece band, int64_t row, bool store)
{
	const struct hod_map_axis *axes = patch->rows.walk->axes;
	ptrdiff_t memory_step = band.memory.row, lanes_step = band.lanes.row;

	if (patch->rows.walk->count == 1 || band.rows != axes[0].size)
		return 0;
	band.rows = hod_min((patch->rows.count - row) / axes[0].size,
			    axes[1].size - (patch->rows.first + row) / axes[0].size % axes[1].size);
	if (band.rows <= axes[0].size)
		return 0;
	band.memory.row = axes[1].stride * patch->size;
	band.lanes.row *= axes[0].size;
	for (int64_t i = 0; i < axes[0].size; i++) {
		move_band(copy, patch, &band, NULL, store);
		band.memory.at += memory_step;
		band.lanes.at += lanes_step;
	}
	return band.rows * axes[0].size;
}

void hod_patch_move(const struct hod_lanes *lanes, const struct hod_patch *patch,
		    const struct hod_strip *strip, bool store)
{
	const struct hod_strip *offsets = &patch->offsets;
	bool by_lane = offsets->chunk_step, by_row = by_lane || offsets->row_step;
	hod_copy_fn *copy = hod_lanes_copy(lanes, patch->size);
	int size = patch->size;
	struct hod_patch_piece band = {
		.memory = { .row = patch->rows.walk->axes[0].stride * size,
			    .col = patch->cols.walk->axes[0].stride * size },
		.lanes = { .row = strip->row_step, .col = strip->chunk_step / HOD_CHUNK },
	};

	if (!store && gather_rows(lanes, patch, strip, band))
		return;
	for (int64_t row = 0, run, moved; row < patch->rows.count; row += band.rows) {
		int64_t position = hod_walk_locate(patch->rows.walk, patch->rows.first + row, &run);
		const char *own = offsets->at ? offsets->at + row * offsets->row_step : NULL;

		if (own && !by_lane)
			position += *(const int64_t *)own;
		band.rows = by_row ? 1 : hod_min(run, patch->rows.count - row);
		band.memory.at = patch->base + position * size;
		band.lanes.at = strip->at + row * strip->row_step;
		moved = by_row ? 0 : move_across_runs(copy, patch, band, row, store);
		if (moved)
			band.rows = moved;
		else
			move_band(copy, patch, &band, by_lane ? own : NULL, store);
	}
}

static void count_from(const struct hod_lanes *lanes, char *to, int size, int64_t first,
		       int64_t step, int64_t count)
{
	if (size == 4)
		lanes->count((uint32_t *)to, first, step, (int)count);
	for (int64_t i = 0; size == 8 && i < count; i++)
		((int64_t *)to)[i] = first + i * step;
}

void hod_patch_positions(const struct hod_lanes *lanes, const struct hod_patch *patch,
			 const struct hod_strip *strip, int64_t origin)
{
	const struct hod_side *cols = &patch->cols;

	for (int64_t row = 0, run; row < patch->rows.count; row++) {
		int64_t start = origin +
				hod_walk_locate(patch->rows.walk, patch->rows.first + row, &run);

		for (int64_t col = 0; col < cols->count; col += run) {
			int64_t first = start +
					hod_walk_locate(cols->walk, cols->first + col, &run);

			run = hod_min(run, cols->count - col);
			count_from(lanes, strip->at + row * strip->row_step + col * patch->size,
				   patch->size, first, cols->walk->axes[0].stride, run);
		}
	}
}
