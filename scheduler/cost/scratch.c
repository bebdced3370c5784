// SPDX-License-Identifier: MIT
/* How much of the arena a kernel may use for its own purposes. */
#include "compiler/program/routine.h"
#include "scheduler/cost/gpu.h"

/* Each thread has this much on its stack, so a smaller share of scratch would go unused. */
#define STACK_BYTES (128 * HOD_KIB)
/* Scratch counts against the budget, so it stays a small part of the kernel's operands. */
#define OPERAND_BYTES_PER_SCRATCH_BYTE 4
#define SCRATCH_GRAIN (4 * HOD_KIB)

static int64_t product_scratch(const struct hod_target *target, double operand_bytes)
{
	double wanted = operand_bytes / OPERAND_BYTES_PER_SCRATCH_BYTE;
	int64_t most = target->scratch_per_thread * target->threads;

	if (wanted <= (double)(STACK_BYTES * target->threads))
		return 0;
	if (wanted >= (double)most)
		return most;
	return (int64_t)wanted / SCRATCH_GRAIN * SCRATCH_GRAIN;
}

static int64_t dot_scratch(const struct hod_target *target, const struct hod_op *dot)
{
	const struct hod_view *out = &dot->operands[0];
	const int64_t *mnk = out->dims + out->rank - 3;
	double m = (double)mnk[0], n = (double)mnk[1], k = (double)mnk[2];
	double bytes = m * n * hod_type_size(out->type) +
		       (m + n) * k * hod_type_size(dot->operands[1].type);

	/* A product with a vector reads each element once, so packing gains nothing. */
	if (mnk[0] == 1 || mnk[1] == 1)
		return 0;
	return product_scratch(target, bytes * (double)hod_product(out->dims, out->rank - 3));
}

static int64_t convolution_scratch(const struct hod_target *target, const struct hod_op *op)
{
	double bytes = 0;

	hod_for_each_operand(view, op)
		bytes += (double)hod_view_bytes(view);
	return product_scratch(target, bytes);
}

int64_t hod_scratch_bytes(const struct hod_target *target, const struct hod_op *kernel)
{
	if (kernel->kind == HOD_OP_CALL)
		return hod_routine_scratch_bytes(kernel);
	if (hod_target_runs_gpu_kernels(target))
		return hod_gpu_scratch_bytes(target, kernel);
	switch (kernel->kind) {
	case HOD_OP_DOT:
	case HOD_OP_GROUPED_DOT:
		return dot_scratch(target, kernel);
	case HOD_OP_CONVOLUTION:
		return convolution_scratch(target, kernel);
	default:
		return 0;
	}
}
