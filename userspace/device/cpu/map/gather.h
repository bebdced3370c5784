/* SPDX-License-Identifier: MIT */
/* Moves elements and rows that each have an offset of their own, in elements. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_GATHER_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_GATHER_H

#include "userspace/device/cpu/lanes/lanes.h"

/* A piece of a patch with constant strides: where it is in memory and in the register. */
struct hod_patch_piece {
	struct hod_plane memory;
	struct hod_plane lanes;
	int64_t rows;
	int64_t cols;
};

/* @offsets has an s32 for each element, or an s64 if they are @wide. */
void hod_move_elements(const struct hod_patch_piece *piece, int size, const void *offsets,
		       bool wide, bool store);

/* Loads rows that are contiguous on both sides. @offsets has an s64 for each. */
void hod_gather_rows(const struct hod_lanes *lanes, const struct hod_patch_piece *piece, int size,
		     const int64_t *offsets);

#endif
