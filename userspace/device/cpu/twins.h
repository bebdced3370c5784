/* SPDX-License-Identifier: MIT */
/*
 * Kernels that differ only in where their operands lie, as those of a model's layers do, share one
 * launch. It is prepared once, and it is still in the cache when the next layer needs it.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_TWINS_H
#define HOD_USERSPACE_DEVICE_CPU_TWINS_H

#include "userspace/device/cpu/cpu.h"

/*
 * Finds the launch of @op in @twins, whose arena is that of @cpu, or prepares one. It may have an
 * earlier op, so all ops must last as long as any launch is used.
 */
int hod_cpu_share_launch(struct hod_cpu *cpu, struct hod_hashmap *twins, const struct hod_op *op,
			 int64_t scratch_bytes, struct hod_launch **launch, struct hod_diag *diag);

#endif
