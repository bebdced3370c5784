/* SPDX-License-Identifier: MIT */
/* What all the dots and convolutions of one back end share. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_SHARED_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_SHARED_H

#include "compiler/base/hashmap.h"
#include "userspace/device/cpu/matmul/kernels.h"

/**
 * struct hod_cpu_matmul - Lives in the back end's arena.
 * @isa: The kernels for its level.
 * @amx: The kernel for bf16, or NULL.
 * @dots: Those that have been prepared, by their shape.
 * @onednn: Its engine and primitives, or NULL until one is wanted.
 */
struct hod_cpu_matmul {
	const struct hod_matmul_isa *isa;
	const struct hod_arithmetic *amx;
	struct hod_hashmap dots;
	struct hod_onednn *onednn;
};

/* Makes @cpu->matmul unless it exists. For a class's prepare(). */
struct hod_cpu_matmul *hod_matmul_shared(struct hod_cpu *cpu);

#endif
