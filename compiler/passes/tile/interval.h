/* SPDX-License-Identifier: MIT */
/* Interval arithmetic on the nodes of an expression. Every answer holds whatever the rounding. */
#ifndef HOD_COMPILER_PASSES_TILE_INTERVAL_H
#define HOD_COMPILER_PASSES_TILE_INTERVAL_H

#include <math.h>

#include "compiler/program/program.h"

/* Values from @low to @high, either of which may be infinite; and NaN too if @nan. */
struct hod_interval {
	double low;
	double high;
	bool nan;
};

static inline bool hod_interval_is_finite(struct hod_interval x)
{
	return !x.nan && isfinite(x.low) && isfinite(x.high);
}

static inline bool hod_interval_is(struct hod_interval x, double value)
{
	return !x.nan && x.low == value && x.high == value;
}

/* All values of @type. */
struct hod_interval hod_interval_any(enum hod_type type);
struct hod_interval hod_interval_union(struct hod_interval a, struct hod_interval b);

/* What the exact values @x may become as @type. */
struct hod_interval hod_interval_round(struct hod_interval x, enum hod_type type);

/* Of a constant or an applied operation, whose arguments lie in @args. */
struct hod_interval hod_interval_of_node(const struct hod_node *node,
					 const struct hod_interval *args);

/* Exact, before any rounding. */
struct hod_interval hod_interval_product(struct hod_interval a, struct hod_interval b);

/* Of @count terms of @x in any order, rounded to @type. */
struct hod_interval hod_interval_sum(struct hod_interval x, int64_t count, enum hod_type type);

#endif
