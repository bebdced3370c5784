/* SPDX-License-Identifier: MIT */
/*
 * The sums of a direct convolution of one plane into one. There each load would serve a single
 * product, and loads would set the pace; so a vector serves all the taps above one another.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_DEPTHWISE_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_DEPTHWISE_H

#include "userspace/device/cpu/cpu.h"

/**
 * struct hod_stencil - Lengths are in elements.
 * @taps: Its @input, @offsets and @weights, which go by rows of @width taps.
 * @width: See @taps.
 * @period: The taps of every so many rows meet successive rows of one plane.
 * @pitch: From one row of a plane to the next.
 * @out: The sums.
 * @out_line: From one of their rows to the next.
 * @rows: Of the sums.
 * @columns: Likewise.
 */
struct hod_stencil {
	const struct hod_taps *taps;
	int64_t width;
	int64_t period;
	int64_t pitch;
	float *out;
	int64_t out_line;
	int64_t rows;
	int64_t columns;
};

/* Returns false, with nothing done, if the sizes or @cpu do not suit. */
bool hod_sum_stencil(const struct hod_cpu *cpu, const struct hod_stencil *stencil);

#endif
