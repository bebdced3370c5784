// SPDX-License-Identifier: MIT
#include "scheduler/planner/xla.h"
#include "compiler/base/text.h"

#include "compiler/program/build.h"

/* This part of the budget is left for XLA's packing; hod.offload plans for less if it is too little. */
#define PACKING_PART 20
/* The most that XLA gives cuBLAS on an H100; sums that it splits along k take less. */
#define WORKSPACE_BYTES (32 * HOD_MIB)
/* XLA pads the factors of a dot unless k, and for narrow types m and n, are multiples of these. */
#define DEPTH_MULTIPLE 16
#define WIDTH_MULTIPLE 8

static bool is_padded(const struct hod_view *view, int dim)
{
	int64_t multiple = dim == view->rank - 1	 ? DEPTH_MULTIPLE :
			   hod_type_size(view->type) < 4 ? WIDTH_MULTIPLE :
							   1;

	return view->strides[dim] && view->dims[dim] > multiple && view->dims[dim] % multiple;
}

/* A library takes whole arrays whose matrices lie one after another. XLA copies any other. */
static bool is_copied(const struct hod_program *program, const struct hod_view *view)
{
	int64_t matrix = 1;

	for (int dim = view->rank - 3; dim < view->rank; dim++) {
		if (is_padded(view, dim))
			return true;
		matrix *= view->strides[dim] ? view->dims[dim] : 1;
	}
	for (int dim = 0; dim < view->rank - 3; dim++)
		if (view->dims[dim] > 1 && view->strides[dim] && view->strides[dim] < matrix)
			return true;
	return !hod_view_is_whole(program, view);
}

int64_t hod_scratch_for_xla(const struct hod_program *program, const struct hod_op *kernel)
{
	int64_t all = 0, copied = 0;

	if (kernel->kind != HOD_OP_DOT && kernel->kind != HOD_OP_CONVOLUTION &&
	    kernel->kind != HOD_OP_SORT && kernel->kind != HOD_OP_TOPK)
		return 0;
	for (int i = 0; i < kernel->n_operands && (kernel->kind != HOD_OP_DOT || i < 3); i++) {
		all += hod_view_distinct_bytes(&kernel->operands[i]);
		if (kernel->kind == HOD_OP_DOT && is_copied(program, &kernel->operands[i]))
			copied += hod_view_distinct_bytes(&kernel->operands[i]);
	}
	/* cuDNN has layouts of its own, and a radix sort works between two buffers. */
	if (kernel->kind != HOD_OP_DOT)
		return all;
	return copied + hod_min(all / 2, WORKSPACE_BYTES);
}

int64_t hod_budget_for_xla(const struct hod_program *program, int64_t budget, int64_t minimum,
			   struct hod_diag *diag)
{
	int64_t left = budget - budget / PACKING_PART;

	hod_vec_for_each(constant, &program->constants)
		left -= program->buffers.items[constant->view.buffer].size;
	if (left >= minimum)
		return left;
	hod_remark(diag, NULL, HOD_WARNING_XLA_BUDGET,
		   "the budget leaves %s too little for XLA's own needs, so XLA may exceed it",
		   hod_size_text(minimum - left).text);
	return minimum;
}

int hod_check_host_for_xla(const struct hod_schedule *plan, struct hod_diag *diag)
{
	int64_t bytes = plan->tier_bytes[HOD_TIER_HOST] + plan->staging_bytes;

	if (plan->host_limit == HOD_NO_LIMIT || bytes <= plan->host_limit)
		return 0;
	hod_diag_set(diag, NULL, -ENOSPC, "this plan takes %s of host memory, but the limit is %s",
		     hod_size_text_beside(bytes, plan->host_limit).text,
		     hod_size_text_beside(plan->host_limit, bytes).text);
	hod_diag_add(diag, "note", "XLA cannot spill to a file");
	hod_diag_add(diag, "help", "raise --host-memory or --device-memory");
	return hod_diag_over_budget(diag);
}
