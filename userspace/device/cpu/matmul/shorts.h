/* SPDX-License-Identifier: MIT */
/* Products of small integers, as pairs of s16: one instruction makes two products and their sum. */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_SHORTS_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_SHORTS_H

#include "userspace/device/cpu/matmul/kernels.h"

/* The kernel, which sums in 32 bits, or NULL if @cpu lacks it. */
const struct hod_arithmetic *hod_matmul_shorts(const struct hod_cpu *cpu);

#endif
