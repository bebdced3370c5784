// SPDX-License-Identifier: MIT
/*
 * The gradient of a sum or a mean over windows that do not overlap. JAX spreads the elements out
 * between zeros and sums windows of that, each of which then holds a single element.
 */
#include "compiler/hlo/passes/unpool.h"

#include "compiler/hlo/arith.h"
#include "compiler/hlo/passes/fold.h"

static bool is_zero(const struct hlo_instr *value)
{
	uint64_t bits;

	return hlo_is_uniform(value, &bits) && !bits;
}

static bool only_adds(const struct hlo_computation *combiner)
{
	const struct hlo_instr *sum = combiner->root;

	return sum->opcode == HLO_ELEMENTWISE && sum->scalar_op == HOD_ADD &&
	       hlo_operand(sum, 0)->opcode == HLO_PARAMETER &&
	       hlo_operand(sum, 1)->opcode == HLO_PARAMETER &&
	       hlo_operand(sum, 0) != hlo_operand(sum, 1);
}

/* Whether each element is in as many windows as they are long, and alone. Later ones may be empty. */
static bool repeats(const struct hod_window_dim *window, const struct hlo_pad_dim *pad)
{
	int64_t gap = window->size - 1;

	return window->stride == 1 && !window->pad_low && !window->pad_high &&
	       window->base_dilation == 1 && window->window_dilation == 1 && pad->low == gap &&
	       pad->interior == gap && pad->high >= gap;
}

struct hlo_instr *hlo_unpool(struct hlo_builder *builder, struct hlo_instr *windows)
{
	int64_t split[2 * HOD_MAX_RANK], placed[HOD_MAX_RANK], joined[HOD_MAX_RANK];
	struct hlo_instr *spread = hlo_operand(windows, 0), *x;
	int rank = 0;

	if (windows->operands.count != 2 || spread->opcode != HLO_PAD ||
	    !is_zero(hlo_operand(windows, 1)) || !is_zero(hlo_operand(spread, 1)) ||
	    !only_adds(windows->callees.items[0]))
		return windows;
	x = hlo_operand(spread, 0);
	for (int d = 0; d < x->shape.rank; d++) {
		if (!x->shape.dims[d] || !repeats(&windows->window[d], &spread->padding[d]))
			return windows;
		placed[d] = rank;
		split[rank++] = x->shape.dims[d];
		if (windows->window[d].size > 1)
			split[rank++] = windows->window[d].size;
		joined[d] = x->shape.dims[d] * windows->window[d].size;
	}
	if (rank > HOD_MAX_RANK)
		return windows;
	/* The sum with a zero stays, as it turns -0 into +0. */
	x = hlo_build_broadcast(builder, hlo_with(builder, HOD_ADD, x, 0), rank, split, placed);
	x = hlo_build_reshape(builder, x, windows->shape.rank, joined);
	for (int d = 0; d < x->shape.rank; d++)
		if (joined[d] < windows->shape.dims[d])
			x = hlo_resize(builder, x, d, windows->shape.dims[d]);
	return x;
}
