/* SPDX-License-Identifier: MIT */
/* The size of a map's tiles, and so of its registers. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_TILES_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_TILES_H

#include "userspace/device/cpu/map/graph.h"

struct hod_map_tile {
	int64_t rows;
	int64_t cols;
};

int64_t hod_register_lanes(enum hod_shape shape, struct hod_map_tile tile);

/* Schedules @graph as @code, and completes the space of @map, whose threads have been chosen. */
struct hod_map_tile hod_map_choose_tiles(const struct hod_graph *graph, struct hod_map *map,
					 struct hod_code *code);

#endif
