/* SPDX-License-Identifier: MIT */
/*
 * Pooling along the rows and the columns of planes, as with channels first. A block's input is
 * copied once, padded and parted by the stride, and each position is then one loop on whole chunks.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_COMBINE_PLANES_H
#define HOD_USERSPACE_DEVICE_CPU_COMBINE_PLANES_H

#include "userspace/device/cpu/combine/combiner.h"
#include "userspace/device/cpu/combine/window.h"

/* Whether that suits @op. If so, makes its @blocks small enough. */
bool hod_planes_fit(const struct hod_op *op, const struct hod_combiner *combiner,
		    struct hod_grid *blocks);

void hod_planes_pool(const struct hod_launch *launch, const struct hod_combiner *combiner,
		     const struct hod_grid *blocks, const struct hod_combine_block *block,
		     int part);

#endif
