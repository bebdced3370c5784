/* SPDX-License-Identifier: MIT */
/* The rows of x, as run.c takes them and rows.c stages them. Private to those two. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_ROWS_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_ROWS_H

#include "userspace/device/cpu/matmul/narrow/narrow.h"
#include "userspace/device/cpu/matmul/shared.h"

/* Rows that share one widening of a strip. */
#define ROWS_AT_ONCE 32

/* Some rows, at one point of the dimensions that are kept. */
struct task {
	struct hod_narrow_place place;
	int64_t rows;
};

static inline struct hod_narrow_place moved_by(const struct hod_narrow *narrow,
					       struct hod_narrow_place place, int64_t rows,
					       int64_t lines)
{
	for (int role = 0; role < HOD_NARROW_ROLES; role++)
		place.at[role] += rows * narrow->operands[role].rows +
				  lines * narrow->operands[role].cross;
	return place;
}

static inline bool widens(const struct hod_narrow *narrow)
{
	return narrow->rows > HOD_ROWS_IN_TURN;
}

static inline const struct hod_arithmetic *floats_of(const struct hod_narrow *narrow)
{
	return narrow->cpu->matmul->isa->arithmetic[HOD_F32];
}

/* The rows of x lie side by side in panels of this many, for the kernels of dots. */
static inline int64_t panel_width(const struct hod_narrow *narrow, int64_t rows)
{
	return hod_min(floats_of(narrow)->tile_columns,
		       hod_round_up(rows, floats_of(narrow)->column_unit));
}

/* Where lines are summed: the task's rows for the worker's segment. */
void hod_narrow_stage_rows(struct hod_narrow_worker *worker, const struct task *task);
/* For each row and each line of the strip, the activation that each vector of a step meets. */
void hod_narrow_stage_across(struct hod_narrow_worker *worker, const struct task *task,
			     int64_t first);

#endif
