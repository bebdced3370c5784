// SPDX-License-Identifier: MIT
/* These figures follow from how the kernels are built. None has been fitted to a measurement. */
#include "scheduler/cost/gpu.h"

#include <math.h>

/* NVIDIA's advice for cuBLASLt's workspace on Hopper; also about the second-level cache. */
#define MAX_PRODUCT_SCRATCH (32 * HOD_MIB)
#define MIN_PRODUCT_SCRATCH (128 * HOD_KIB)
#define SCRATCH_GRAIN (4 * HOD_KIB)
/* A product is computed in square tiles of its result, one to a multiprocessor at a time. */
#define TILE_SIDE 128
/* Few tiles share out their sums, in at most so many parts of at least so many terms. */
#define MAX_SUM_PARTS 16
#define MIN_SUM_TERMS 256
/* Rows up to this long are sorted in shared memory. */
#define SHARED_SORT_ROW 2048
/* Blocks that one multiprocessor needs to hide the latency of memory, and their threads. */
#define BUSY_BLOCKS 4
#define BLOCK_THREADS 256
/* A block is not worth starting for fewer elements of a reduction, nor a thread for a 16th. */
#define BLOCK_ELEMENTS 4096

/* One block keeps a short row in its registers. Each long row occupies just one multiprocessor. */
const struct hod_fusion_policy hod_gpu_fusion = {
	.max_operands = 20,
	.max_nodes = 160,
	.short_row = 16 * HOD_KIB,
	.long_row = 256 * HOD_KIB,
	.many_rows = 32,
	.few_rows = 8,
	.few_f32_rows = 8,
	.widened_block = 16 * HOD_MIB,
	.lacks_fft = true,
};

static int64_t product_scratch(const struct hod_target *target, double wanted)
{
	int64_t most = hod_min(MAX_PRODUCT_SCRATCH,
			       target->scratch_per_thread * target->multiprocessors);

	if (wanted < (double)MIN_PRODUCT_SCRATCH)
		return 0;
	return (int64_t)fmin(wanted, (double)most) / SCRATCH_GRAIN * SCRATCH_GRAIN;
}

/* Workspace mostly holds partial sums. It counts against the budget, so it stays a small part. */
static int64_t dot_scratch(const struct hod_target *target, const struct hod_op *dot)
{
	const struct hod_view *out = dot->operands;
	const int64_t *mnk = out->dims + out->rank - 3;
	double count = (double)hod_product(out->dims, out->rank - 3);
	double m = (double)mnk[0], n = (double)mnk[1], k = (double)mnk[2];
	double bytes = m * n * hod_type_size(out->type) + (m + n) * k * hod_type_size(out[1].type);
	double sums = m * n * hod_type_size(hod_type_accumulator(out->type));

	return product_scratch(target, count * fmin(bytes / 16, sums * MAX_SUM_PARTS));
}

/* Holds tiles of the patches, of the kernel and of the result. */
static int64_t convolution_scratch(const struct hod_target *target, const struct hod_op *op)
{
	double bytes = 0;

	hod_for_each_operand(view, op)
		bytes += (double)hod_view_bytes(view);
	return product_scratch(target, bytes / 2);
}

/* Where there are too few results to occupy the GPU, several blocks each fold a part of one. */
static int64_t map_scratch(const struct hod_target *target, const struct hod_op *map)
{
	const struct hod_view *space = map->operands;
	int64_t results = 1, length = 1, bytes = 0, parts;
	int64_t blocks = (int64_t)target->multiprocessors * BUSY_BLOCKS;

	for (int i = 0; i < map->expr.count; i++)
		if (map->expr.nodes[i].kind == HOD_NODE_REDUCE)
			bytes += hod_type_size(map->expr.nodes[i].type);
	if (!bytes || hod_view_elements(space) < (int64_t)BUSY_BLOCKS * BLOCK_ELEMENTS)
		return 0;
	for (int d = 0; d < space->rank; d++)
		*(map->reduced >> d & 1 ? &length : &results) *= space->dims[d];
	if (map->reduced >> (space->rank - 1))
		parts = hod_min(blocks / results, length / BLOCK_ELEMENTS);
	else
		parts = hod_min(hod_min(blocks, blocks * BLOCK_THREADS / results),
				length / (BLOCK_ELEMENTS / 16));
	return parts < 2 ? 0 : hod_round_up(parts * results, 8) * bytes;
}

static int64_t row_of(const struct hod_view *view)
{
	return view->dims[view->rank - 1];
}

int64_t hod_gpu_scratch_bytes(const struct hod_target *target, const struct hod_op *kernel)
{
	if (!target->scratch_per_thread)
		return 0;
	switch (kernel->kind) {
	case HOD_OP_MAP:
		return map_scratch(target, kernel);
	case HOD_OP_DOT:
		return dot_scratch(target, kernel);
	case HOD_OP_CONVOLUTION:
		return convolution_scratch(target, kernel);
	case HOD_OP_SORT:
		/* Each element's first position keeps a sort in global memory stable. */
		if (row_of(kernel->operands) <= SHARED_SORT_ROW)
			return 0;
		return hod_view_elements(kernel->operands) * (int64_t)sizeof(uint32_t);
	default:
		return 0;
	}
}

/* The last wave of tiles takes as long as a full one. */
static double wave_factor(const struct hod_target *target, const struct hod_view *out)
{
	const int64_t *mnk = out->dims + out->rank - 3;
	double tiles = (double)hod_product(out->dims, out->rank - 3) *
		       (double)hod_div_up(mnk[0], TILE_SIDE) *
		       (double)hod_div_up(mnk[1], TILE_SIDE);
	double processors = target->multiprocessors;
	double parts = fmin(fmin(processors / tiles, MAX_SUM_PARTS),
			    (double)mnk[2] / MIN_SUM_TERMS);

	tiles *= fmax(floor(parts), 1);
	return ceil(tiles / processors) * processors / tiles;
}

/* A bitonic sort passes over a long row once for each step that spans more than shared memory. */
static double sort_passes(const struct hod_view *view)
{
	double levels = fmax(ceil(log2((double)row_of(view) / SHARED_SORT_ROW)), 0);

	return 1 + levels * (levels + 3) / 2;
}

void hod_gpu_adjust_seconds(const struct hod_target *target, const struct hod_op *kernel,
			    double *arithmetic, double *memory)
{
	enum hod_type type = kernel->operands[hod_op_multiplies(kernel)].type;
	bool exact = hod_op_multiplies(kernel) && type == HOD_F32 &&
		     kernel->precision != HOD_DOT_TF32;

	/* The rates are those of tensor cores. Without them, each element-wise unit does a multiply-add. */
	if (exact || kernel->kind == HOD_OP_GROUPED_DOT)
		*arithmetic *= fmax(target->flops[type] / (2 * target->element_rate), 1);
	if (kernel->kind == HOD_OP_DOT)
		*arithmetic *= wave_factor(target, kernel->operands);
	if (kernel->kind == HOD_OP_SORT) {
		double passes = sort_passes(kernel->operands);

		*memory = *memory * passes + (passes - 1) * target->launch_seconds;
	}
}
