// SPDX-License-Identifier: MIT
/* These figures are fitted to "make bench-sweep". Work is in simple element-wise operations. */
#include "scheduler/cost/cpu.h"

#include <math.h>

#include "compiler/passes/tile/axis.h"
#include "compiler/program/combiner.h"
#include "compiler/program/convolution.h"

#define SEARCHED_ELEMENT 4.0
#define SEARCH_RESULT 8.0
/* A scatter finds each row's place, and then runs a scalar loop or a whole map on it. */
#define SCALAR_PLACE 12.0
#define SCALAR_UPDATE 3.0
#define MAPPED_PLACE 600.0
#define SHORT_UPDATE 48
#define SORTED_ROW 500.0
#define MERGE_STEP 70.0
#define SKIPPED_CANDIDATE 18.0
#define HEAP_STEP 50.0
/* The share of the general figure that is left where whole vectors of windows are adjacent. */
#define ADJACENT_WINDOWS 0.4
#define SHORT_WINDOW 8
/* And that which is left of a running total; less of integers, or of extremes in whole vectors. */
#define RUNNING_TOTAL 0.8
#define QUICK_RUNNING_TOTAL 0.55
/* Copying an element to or from a plane, or into a patch that few features use. */
#define COPIED_IN_ROWS 4.0
#define COPIED_ALONE 20.0
#define FEW_FEATURES 4
/* A multiply-add in a product that is too small for blocks. */
#define TINY_SIDE 4
#define SMALL_TERM 3.0

static double elements(const struct hod_view *view)
{
	double count = 1;

	for (int d = 0; d < view->rank; d++)
		count *= (double)view->dims[d];
	return count;
}

static double row_of(const struct hod_view *view)
{
	return view->rank ? (double)view->dims[view->rank - 1] : 1;
}

/* The updates that share their indices and go together. */
static double scattered_row(const struct hod_op *op)
{
	double row = 1;

	for (int d = op->operands->rank - 1; d >= 0; d--) {
		hod_for_each_operand(view, op)
			if (view->role == HOD_INDEX && view->strides[d] && view->dims[d] > 1)
				return row;
		row *= (double)op->operands->dims[d];
	}
	return row;
}

static double scatter_work(const struct hod_op *op)
{
	double count = elements(op->operands), row = scattered_row(op);

	/* A combiner with no operation of its own overwrites. */
	if (row < SHORT_UPDATE && (hod_combiner_fold(&op->expr) || op->expr.count <= 3))
		return count * (SCALAR_PLACE / row + SCALAR_UPDATE);
	return count / row * MAPPED_PLACE;
}

/* In random order, about k ln(n / k) later elements displace one of the best so far. */
static double topk_work(const struct hod_op *op)
{
	double k = row_of(op->operands), length = row_of(&op->operands[2]);

	return elements(&op->operands[2]) * SKIPPED_CANDIDATE +
	       elements(op->operands) * (2 + log(length / k)) * log2(k + 1) * HEAP_STEP;
}

static bool has_adjacent_windows(const struct hod_op *op)
{
	const struct hod_window_dim *last = op->n_window ? &op->window[op->n_window - 1] : NULL;

	return last && last->stride == 1 &&
	       last->size <= (op->kind == HOD_OP_REDUCE_WINDOW ? SHORT_WINDOW : 1) &&
	       row_of(op->operands) >= 16;
}

static double running_share(const struct hod_op *op)
{
	const struct hod_node *fold = hod_combiner_fold(&op->expr);
	bool compares = fold && (fold->op == HOD_MAXIMUM || fold->op == HOD_MINIMUM);

	if (hod_running_dim(op) == HOD_NONE)
		return 1;
	return hod_type_is_integer(op->operands->type) || (compares && has_adjacent_windows(op)) ?
		       QUICK_RUNNING_TOTAL :
		       RUNNING_TOTAL;
}

static double convolution_seconds(const struct hod_target *target, const struct hod_op *op,
				  double seconds)
{
	const struct hod_view *out = op->operands, *input = out + 1, *kernel = out + 2;
	double features = (double)out->dims[1] /
			  (double)hod_max(op->feature_groups * op->batch_groups, 1);
	double terms = elements(out) * elements(kernel) / (double)kernel->dims[0];
	enum hod_convolution_kind kind = hod_convolution_kind(op);
	double copy = input->strides[input->rank - 1] == 1 ? COPIED_IN_ROWS : COPIED_ALONE;

	for (int w = 0; w < op->n_window; w++)
		terms /= (double)hod_min(op->window[w].base_dilation, op->window[w].size);
	if (kind == HOD_THIN_PLANES)
		return 2 * terms * (1 + 1 / features) / target->flops[HOD_F32] +
		       (elements(input) + elements(out)) * copy / target->element_rate;
	if (kind == HOD_PATCHES && features < FEW_FEATURES)
		return seconds + terms / features * COPIED_ALONE / 2 / target->element_rate;
	return seconds;
}

static bool is_small_dot(const struct hod_op *dot)
{
	const struct hod_view *space = dot->operands;
	const int64_t *mnk = space->dims + space->rank - 3;

	return space->type == space[1].type && (space->type == HOD_F32 || space->type == HOD_F64) &&
	       (hod_max(mnk[1], mnk[2]) <= TINY_SIDE || mnk[0] * mnk[1] == 1);
}

double hod_cpu_arithmetic_seconds(const struct hod_target *target, const struct hod_op *kernel,
				  double seconds)
{
	double count = elements(kernel->operands), rate = target->element_rate;
	int searched;

	switch (kernel->kind) {
	case HOD_OP_DOT:
		return is_small_dot(kernel) ? count * SMALL_TERM / rate : seconds;
	case HOD_OP_CONVOLUTION:
		return convolution_seconds(target, kernel, seconds);
	case HOD_OP_REDUCE:
		searched = hod_reduce_extreme(kernel).dim;
		if (searched == HOD_NONE)
			return seconds;
		return count *
		       (SEARCHED_ELEMENT +
			SEARCH_RESULT / (double)kernel->operands->dims[searched]) /
		       rate;
	case HOD_OP_REDUCE_WINDOW:
		return seconds * (has_adjacent_windows(kernel) ? ADJACENT_WINDOWS : 1) *
		       running_share(kernel);
	case HOD_OP_SELECT_AND_SCATTER:
		return has_adjacent_windows(kernel) ? seconds * ADJACENT_WINDOWS : seconds;
	case HOD_OP_SCATTER:
		return seconds + scatter_work(kernel) / rate;
	case HOD_OP_SORT:
		return count *
		       (log2(row_of(kernel->operands) + 1) * MERGE_STEP +
			SORTED_ROW / row_of(kernel->operands)) /
		       rate;
	case HOD_OP_TOPK:
		return topk_work(kernel) / rate;
	default:
		return seconds;
	}
}
