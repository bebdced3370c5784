// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/combine/planes.h"

#define MOST_STRIDE 4
#define MOST_COLS 512
/* The copy and the totals should stay in the L1 cache. */
#define STAGED_BYTES (24 * HOD_KIB)

/* The copy of a block's input has a plane for each of the stride's phases, of @rows by @line. */
struct staging {
	int64_t rows;
	int64_t line;
	int64_t bytes;
};

static int64_t reach_of(const struct hod_window_dim *dim)
{
	return (dim->size - 1) * dim->window_dilation;
}

static struct staging staging_for(const struct hod_op *op, const struct hod_grid *blocks,
				  int64_t rows, int64_t cols)
{
	const struct hod_window_dim *down = &op->window[blocks->row_dim],
				    *across = &op->window[blocks->col_dim];
	struct staging staging = { (rows - 1) * down->stride + reach_of(down) + 1,
				   hod_round_up(cols, HOD_CHUNK) +
					   reach_of(across) / across->stride,
				   0 };

	staging.bytes = (across->stride * staging.rows + rows) * staging.line *
			hod_type_size(op->operands->type);
	return staging;
}

bool hod_planes_fit(const struct hod_op *op, const struct hod_combiner *combiner,
		    struct hod_grid *blocks)
{
	uint32_t windowed = hod_windowed_dims(op);
	struct hod_grid small = *blocks;

	if (!combiner->loop || blocks->row_dim == HOD_NONE || !(windowed >> blocks->col_dim & 1) ||
	    windowed & ~(1U << blocks->row_dim | 1U << blocks->col_dim))
		return false;
	for (int i = 0; i < 2; i++) {
		const struct hod_window_dim *dim =
			&op->window[i ? blocks->row_dim : blocks->col_dim];

		if (dim->base_dilation > 1 || dim->stride > MOST_STRIDE ||
		    reach_of(dim) > MOST_COLS)
			return false;
	}
	small.cols = hod_min(small.cols, MOST_COLS);
	while (small.rows > 1 &&
	       staging_for(op, blocks, small.rows, small.cols).bytes > STAGED_BYTES)
		small.rows = hod_div_up(small.rows, 2);
	if (staging_for(op, blocks, small.rows, small.cols).bytes > HOD_CPU_WORKSPACE_BYTES)
		return false;
	*blocks = small;
	return true;
}

/* Of @count elements, @step apart from @start: the first that lies in @size, and how many do. */
static int64_t within(int64_t start, int64_t step, int64_t count, int64_t size, int64_t *first)
{
	*first = start < 0 ? hod_div_up(-start, step) : 0;
	return start < size ? hod_min(count, hod_div_up(size - start, step)) - *first : 0;
}

/* Padding becomes the combiner's identity. */
static void stage_input(const struct hod_launch *launch, const struct hod_combiner *combiner,
			const struct hod_grid *blocks, const struct hod_combine_block *block,
			struct hod_plane copy, struct staging staging)
{
	const struct hod_view *input = &launch->op->operands[1];
	int row_dim = blocks->row_dim, col_dim = blocks->col_dim;
	const struct hod_window_dim *down = &launch->op->window[row_dim],
				    *across = &launch->op->window[col_dim];
	int64_t top = block->first[row_dim] * down->stride - down->pad_low, first_row, first_col;
	int64_t rows = within(top, 1, staging.rows, input->dims[row_dim], &first_row);
	uint64_t identity = hod_fold_identity(combiner->op, input->type);
	struct hod_combine_block source = *block;

	hod_plane_copy(combiner->cpu, input->type, copy,
		       (struct hod_plane){ .at = (char *)&identity }, 1,
		       across->stride * staging.rows * staging.line);
	for (int64_t phase = 0; phase < across->stride;
	     phase++, copy.at += staging.rows * copy.row) {
		int64_t left = block->first[col_dim] * across->stride - across->pad_low + phase;
		int64_t cols = within(left, across->stride, staging.line, input->dims[col_dim],
				      &first_col);
		struct hod_plane to = copy;

		if (rows <= 0 || cols <= 0)
			continue;
		source.first[row_dim] = top + first_row;
		source.first[col_dim] = left + first_col * across->stride;
		to.at += first_row * to.row + first_col * to.col;
		hod_plane_copy(combiner->cpu, input->type, to,
			       hod_plane_stepped(hod_blocks_plane(blocks, launch, 1, source.first),
						 (int64_t[]){ 1, across->stride }),
			       rows, cols);
	}
}

void hod_planes_pool(const struct hod_launch *launch, const struct hod_combiner *combiner,
		     const struct hod_grid *blocks, const struct hod_combine_block *block, int part)
{
	const struct hod_op *op = launch->op;
	const struct hod_window_dim *down = &op->window[blocks->row_dim],
				    *across = &op->window[blocks->col_dim];
	struct staging staging = staging_for(op, blocks, block->rows, block->cols);
	int64_t position[HOD_MAX_RANK] = { 0 }, sizes[HOD_MAX_RANK];
	int64_t size = combiner->sizes[0], lanes = hod_round_up(block->cols, HOD_CHUNK);
	struct hod_plane totals = { hod_cpu_workspace(combiner->cpu, part), lanes * size, size };
	struct hod_plane copy = { totals.at + block->rows * totals.row, staging.line * size, size };

	stage_input(launch, combiner, blocks, block, copy, staging);
	hod_plane_copy(combiner->cpu, op->operands->type, totals,
		       (struct hod_plane){ .at = launch->operands[2] }, 1, block->rows * lanes);
	hod_window_sizes(op, sizes);
	do {
		int64_t row = position[blocks->row_dim] * down->window_dilation;
		int64_t col = position[blocks->col_dim] * across->window_dilation;
		struct hod_plane elements = { copy.at, copy.row * down->stride, size };

		elements.at += (col % across->stride * staging.rows + row) * copy.row +
			       col / across->stride * size;
		hod_accumulate(combiner, part, &totals, &elements, block->rows, lanes);
	} while (hod_index_next(position, sizes, op->n_window, UINT32_MAX));
	hod_plane_copy(combiner->cpu, op->operands->type,
		       hod_blocks_plane(blocks, launch, 0, block->first), totals, block->rows,
		       block->cols);
}
