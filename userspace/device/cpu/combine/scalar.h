/* SPDX-License-Identifier: MIT */
/* Common combiners as scalar loops, for where each element may depend on the one before. */
#ifndef HOD_USERSPACE_DEVICE_CPU_COMBINE_SCALAR_H
#define HOD_USERSPACE_DEVICE_CPU_COMBINE_SCALAR_H

#include "userspace/device/cpu/lanes/lanes.h"

/* In place of an offset: that row is left out. */
#define HOD_SKIPPED INT64_MIN

/*
 * How many bytes each row of a scatter is moved. That is in the list @offsets, unless it is NULL.
 * Then it is @stride times an element of @indices less @bias, which leaves the row out beyond @max.
 */
struct hod_places {
	const int64_t *offsets;
	const int32_t *indices;
	int64_t bias;
	uint64_t max;
	int64_t stride;
};

/* Goes through (result, first argument, second argument) one element at a time, row by row. */
typedef void hod_ordered_fn(const struct hod_plane *planes, int64_t rows, int64_t cols);

/* Combines row r of @updates into row r of @target, moved as @places say, in turn. */
typedef void hod_scatter_fn(struct hod_plane target, const struct hod_places *places,
			    struct hod_plane updates, int64_t rows, int64_t cols);

/* Both are NULL where there are none. */
struct hod_scalar_loops {
	hod_ordered_fn *ordered;
	hod_scatter_fn *scatter;
};

struct hod_scalar_loops hod_scalar_loops(enum hod_scalar_op op, enum hod_type type);

/* For the combiner that gives its second argument, of @size bytes. */
struct hod_scalar_loops hod_overwriting_loops(int size);

#endif
