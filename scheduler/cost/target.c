// SPDX-License-Identifier: MIT
/* The target that stands in for any CPU until it is calibrated. */
#include "scheduler/cost/gpu.h"

#define GIGA 1e9
#define MICRO 1e-6

/* Memory bandwidth stops growing at about this many cores. */
#define MEMORY_BOUND_THREADS 8

static double core_flops(enum hod_type type)
{
	if (type == HOD_F64)
		return 40 * GIGA;
	if (hod_type_is_float(type))
		return 80 * GIGA;
	if (type == HOD_S8 || type == HOD_U8 || type == HOD_S16)
		return 80 * GIGA;
	return hod_type_size(type) == 8 ? 8 * GIGA : 20 * GIGA;
}

void hod_target_generic_cpu(struct hod_target *target, int threads)
{
	const struct hod_link memory = { 10 * MICRO, 0.02 * MICRO, 8 * GIGA };

	threads = (int)hod_max(threads, 1);
	*target = (struct hod_target){
		.name = "cpu",
		.alignment = 64,
		.threads = threads,
		.scratch_per_thread = 512 * HOD_KIB,
		.element_rate = 12 * GIGA * threads,
		.memory_bandwidth = 12 * GIGA * (double)hod_min(threads, MEMORY_BOUND_THREADS),
		.launch_seconds = 0.3 * MICRO,
		.links = {
			[HOD_LINK_HOST_TO_DEVICE] = memory,
			[HOD_LINK_DEVICE_TO_HOST] = memory,
			[HOD_LINK_FILE_READ] = { 80 * MICRO, 10 * MICRO, 3 * GIGA },
			[HOD_LINK_FILE_WRITE] = { 80 * MICRO, 15 * MICRO, 2 * GIGA },
			[HOD_LINK_NETWORK] = { 10 * MICRO, 0, 4 * GIGA },
		},
		.file_half_duplex = true,
		.transfer_drag = 0.05,
	};
	for (enum hod_type type = 0; type < HOD_TYPE_COUNT; type++)
		target->flops[type] = core_flops(type) * threads;
}

const struct hod_fusion_policy *hod_target_fusion(const struct hod_target *target)
{
	return hod_target_runs_gpu_kernels(target) ? &hod_gpu_fusion : &hod_default_fusion;
}

int64_t hod_target_capacity(const struct hod_target *target)
{
	if (!target->memory)
		return INT64_MAX;
	return target->for_xla ? target->memory / 4 * 3 : target->memory;
}
