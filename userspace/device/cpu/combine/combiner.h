/* SPDX-License-Identifier: MIT */
/* The small computations of reduces, windows, scatters and sorts, applied to whole planes. */
#ifndef HOD_USERSPACE_DEVICE_CPU_COMBINE_COMBINER_H
#define HOD_USERSPACE_DEVICE_CPU_COMBINE_COMBINER_H

#include "userspace/device/cpu/combine/scalar.h"
#include "userspace/device/cpu/map/map.h"

/* A combiner has at most this many results, and twice as many arguments. */
#define HOD_MAX_COMBINED 32
#define HOD_MAX_COMBINER_PLANES (3 * HOD_MAX_COMBINED)
/* Up to so many elements, a total may be rounded at each: XLA's shortest runs are as long. */
#define HOD_SHORT_FOLD 16

/**
 * struct hod_combiner - A compiled combiner.
 * @cpu: Its back end.
 * @n_results: Its results.
 * @n_planes: Its results and arguments together.
 * @sizes: Of their elements.
 * @op: The operation if it is one operation of its two arguments, else HOD_SCALAR_OP_COUNT.
 * @overwrites: Its only result is its second argument.
 * @rounds: It does arithmetic on floats, so a long chain of it loses accuracy, and it has one
 *          result. XLA regroups such chains too, but takes those with several results in turn.
 * @scalar: Loops that do the same, if there are any.
 * @loop: Likewise one of lanes/, for whole chunks in place; or NULL.
 * @map: The general form.
 */
struct hod_combiner {
	const struct hod_cpu *cpu;
	int n_results;
	int n_planes;
	uint8_t *sizes;
	enum hod_scalar_op op;
	bool overwrites;
	bool rounds;
	struct hod_scalar_loops scalar;
	hod_lanes_fn *loop;
	struct hod_map map;
};

/* Whether @op only compares or picks among its arguments. */
static inline bool hod_op_chooses(enum hod_scalar_op op)
{
	return op == HOD_COMPARE || op == HOD_SELECT || op == HOD_AND || op == HOD_OR ||
	       op == HOD_NOT || op == HOD_MAXIMUM || op == HOD_MINIMUM;
}

int hod_combiner_init(struct hod_combiner *combiner, struct hod_cpu *cpu,
		      const struct hod_expr *expr, int n_results, int n_arguments,
		      struct hod_diag *diag);

/* @planes are the results, then the arguments. A result is an argument's plane, or disjoint. */
void hod_combine(const struct hod_combiner *combiner, int part, const struct hod_plane *planes,
		 int64_t rows, int64_t cols);

/* Does @totals = combiner(@totals, @elements), which each have one plane for each result. */
void hod_accumulate(const struct hod_combiner *combiner, int part, const struct hod_plane *totals,
		    const struct hod_plane *elements, int64_t rows, int64_t cols);

/* Copies elements of @type, unless both planes start at the same address. */
void hod_plane_copy(const struct hod_cpu *cpu, enum hod_type type, struct hod_plane to,
		    struct hod_plane from, int64_t rows, int64_t cols);

#endif
