// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/combine/window.h"

/* Along one dimension: @count windows from @first, @step apart, and their elements. */
struct span {
	int64_t first;
	int64_t count;
	int64_t step;
	int64_t input;
	int64_t input_step;
};

uint32_t hod_windowed_dims(const struct hod_op *op)
{
	uint32_t mask = 0;

	for (int d = 0; d < op->n_window; d++) {
		const struct hod_window_dim *dim = &op->window[d];

		if (dim->size > 1 || dim->stride > 1 || dim->base_dilation > 1 || dim->pad_low ||
		    dim->pad_high)
			mask |= 1U << d;
	}
	return mask;
}

int64_t hod_window_sizes(const struct hod_op *op, int64_t *sizes)
{
	for (int d = 0; d < op->n_window; d++)
		sizes[d] = op->window[d].size;
	return hod_product(sizes, op->n_window);
}

/* Of the windows from @first up to @end, in an input of @size. */
static struct span find_span(const struct hod_window_dim *dim, int64_t size, int64_t position,
			     int64_t first, int64_t end)
{
	int64_t shift = position * dim->window_dilation - dim->pad_low;
	int64_t room = (size - 1) * dim->base_dilation - shift;
	int64_t step;

	if (room < 0)
		return (struct span){ 0 };
	if (shift < 0)
		first = hod_max(first, hod_div_up(-shift, dim->stride));
	end = hod_min(end, room / dim->stride + 1);
	if (dim->base_dilation == 1)
		return (struct span){ first, hod_max(end - first, 0), 1,
				      first * dim->stride + shift, dim->stride };
	step = dim->base_dilation / hod_gcd(dim->stride, dim->base_dilation);
	for (int64_t last = hod_min(end, first + step); first < last; first++) {
		int64_t dilated = first * dim->stride + shift;

		if (dilated % dim->base_dilation == 0)
			return (struct span){ first, hod_div_up(end - first, step), step,
					      dilated / dim->base_dilation,
					      step * dim->stride / dim->base_dilation };
	}
	return (struct span){ 0 };
}

bool hod_window_overlap(const struct hod_op *op, const struct hod_view *input,
			const struct hod_grid *blocks, const struct hod_combine_block *block,
			const int64_t *position, struct hod_overlap *overlap)
{
	*overlap = (struct hod_overlap){ .windows = *block };
	for (int d = 0; d < op->n_window; d++) {
		bool is_col = d == blocks->col_dim;
		int64_t *count = is_col ? &overlap->windows.cols : &overlap->windows.rows;
		bool is_long = is_col || d == blocks->row_dim;
		struct span span = find_span(&op->window[d], input->dims[d], position[d],
					     block->first[d],
					     block->first[d] + (is_long ? *count : 1));

		if (!span.count)
			return false;
		overlap->windows.first[d] = span.first;
		overlap->input[d] = span.input;
		if (is_long) {
			*count = span.count;
			overlap->window_steps[is_col] = span.step;
			overlap->input_steps[is_col] = span.input_step;
		}
	}
	return true;
}

struct hod_plane hod_window_state(const struct hod_grid *blocks,
				  const struct hod_combine_block *block,
				  const struct hod_overlap *overlap, void *array, int size)
{
	struct hod_plane plane = { array, block->cols * size, size };
	const int64_t *first = overlap->windows.first;

	if (blocks->row_dim != HOD_NONE)
		plane.at += (first[blocks->row_dim] - block->first[blocks->row_dim]) * plane.row;
	if (blocks->col_dim != HOD_NONE)
		plane.at += (first[blocks->col_dim] - block->first[blocks->col_dim]) * plane.col;
	return hod_plane_stepped(plane, overlap->window_steps);
}
