// SPDX-License-Identifier: MIT
/* Pooling and running totals. A block of windows takes each position of the window together. */
#include "userspace/device/cpu/combine/planes.h"
#include "userspace/device/cpu/combine/scan.h"
#include "userspace/device/cpu/combine/wide.h"

#define BLOCK_ELEMENTS 4096

/* An f32 sum of so many elements is off by a few units in the last place. */
#define SHORT_F32_FOLD 256

_Static_assert(BLOCK_ELEMENTS * sizeof(double) <= HOD_CPU_WORKSPACE_BYTES, "wide totals must fit");

/* @wide says that a block's totals are kept as f64 in the workspace; for @by_planes see planes.h. */
struct reduce_window {
	struct hod_combiner combiner;
	struct hod_grid blocks;
	struct hod_scan scan;
	bool wide;
	bool by_planes;
};

static bool needs_wide_totals(const struct hod_op *op, const struct hod_combiner *combiner)
{
	enum hod_type type = op->operands->type;
	int64_t sizes[HOD_MAX_RANK];

	return hod_wide_suits(combiner->op, type) &&
	       hod_window_sizes(op, sizes) > (type == HOD_F32 ? SHORT_F32_FOLD : HOD_SHORT_FOLD);
}

static int prepare_reduce_window(struct hod_cpu *cpu, const struct hod_op *op,
				 int64_t scratch_bytes, void **prepared, struct hod_diag *diag)
{
	struct reduce_window *kernel = hod_new(cpu->arena, struct reduce_window, 1);
	int count = op->n_operands / 3;
	int ret = hod_combiner_init(&kernel->combiner, cpu, &op->expr, count, 2 * count, diag);

	(void)scratch_bytes;
	if (ret)
		return ret;
	kernel->scan = hod_scan_recognise(op, &kernel->combiner);
	kernel->wide = needs_wide_totals(op, &kernel->combiner);
	kernel->blocks = hod_blocks_make(op->operands,
					 kernel->scan.dim == HOD_NONE ? UINT32_MAX :
									~(1U << kernel->scan.dim),
					 UINT32_MAX, BLOCK_ELEMENTS);
	kernel->by_planes = kernel->scan.dim == HOD_NONE && !kernel->wide &&
			    hod_planes_fit(op, &kernel->combiner, &kernel->blocks);
	*prepared = kernel;
	return 0;
}

static void pool_block(const struct hod_launch *launch, int part,
		       const struct hod_combine_block *block)
{
	const struct reduce_window *kernel = launch->prepared;
	const struct hod_grid *blocks = &kernel->blocks;
	const struct hod_op *op = launch->op;
	struct hod_plane totals[HOD_MAX_COMBINED], elements[HOD_MAX_COMBINED];
	int64_t position[HOD_MAX_RANK] = { 0 }, sizes[HOD_MAX_RANK];
	int count = kernel->combiner.n_results;
	struct hod_overlap overlap;

	for (int i = 0; i < count; i++)
		hod_plane_copy(kernel->combiner.cpu, op->operands[i].type,
			       hod_blocks_plane(blocks, launch, i, block->first),
			       (struct hod_plane){ .at = launch->operands[2 * count + i] },
			       block->rows, block->cols);
	hod_window_sizes(op, sizes);
	do {
		if (!hod_window_overlap(op, &op->operands[count], blocks, block, position,
					&overlap))
			continue;
		hod_blocks_planes(blocks, launch, 0, count, overlap.windows.first, totals);
		hod_blocks_planes(blocks, launch, count, count, overlap.input, elements);
		for (int i = 0; i < count; i++) {
			totals[i] = hod_plane_stepped(totals[i], overlap.window_steps);
			elements[i] = hod_plane_stepped(elements[i], overlap.input_steps);
		}
		hod_accumulate(&kernel->combiner, part, totals, elements, overlap.windows.rows,
			       overlap.windows.cols);
	} while (hod_index_next(position, sizes, op->n_window, UINT32_MAX));
}

static void pool_block_wide(const struct hod_launch *launch, int part,
			    const struct hod_combine_block *block)
{
	const struct reduce_window *kernel = launch->prepared;
	const struct hod_grid *blocks = &kernel->blocks;
	const struct hod_op *op = launch->op;
	double *totals = hod_cpu_workspace(kernel->combiner.cpu, part);
	int64_t position[HOD_MAX_RANK] = { 0 }, sizes[HOD_MAX_RANK];
	enum hod_type type = op->operands->type;
	struct hod_overlap overlap;

	hod_wide_start(type, totals, launch->operands[2], block->rows * block->cols);
	hod_window_sizes(op, sizes);
	do {
		if (!hod_window_overlap(op, &op->operands[1], blocks, block, position, &overlap))
			continue;
		hod_wide_fold(kernel->combiner.op, type,
			      hod_window_state(blocks, block, &overlap, totals, sizeof(*totals)),
			      hod_plane_stepped(hod_blocks_plane(blocks, launch, 1, overlap.input),
						overlap.input_steps),
			      NULL, overlap.windows.rows, overlap.windows.cols);
	} while (hod_index_next(position, sizes, op->n_window, UINT32_MAX));
	hod_wide_store(type, hod_blocks_plane(blocks, launch, 0, block->first),
		       (struct hod_plane){ (char *)totals, block->cols * sizeof(*totals),
					   sizeof(*totals) },
		       block->rows, block->cols);
}

static void reduce_blocks(void *data, int64_t begin, int64_t end, int part)
{
	const struct hod_launch *launch = data;
	const struct reduce_window *kernel = launch->prepared;
	struct hod_combine_block block = { 0 };

	for (int64_t number = begin; number < end; number++) {
		hod_blocks_seek(&kernel->blocks, kernel->blocks.mask, number, &block);
		if (kernel->scan.dim != HOD_NONE)
			hod_scan_run(&kernel->scan, &kernel->combiner, launch, part,
				     &kernel->blocks, &block);
		else if (kernel->by_planes)
			hod_planes_pool(launch, &kernel->combiner, &kernel->blocks, &block, part);
		else if (kernel->wide)
			pool_block_wide(launch, part, &block);
		else
			pool_block(launch, part, &block);
	}
}

static int run_reduce_window(struct hod_cpu *cpu, const struct hod_launch *launch,
			     struct hod_diag *diag)
{
	const struct reduce_window *kernel = launch->prepared;
	const struct hod_view *views = launch->op->operands;
	int64_t cost = hod_view_elements(views) +
		       hod_view_elements(views + kernel->combiner.n_results);

	(void)diag;
	hod_cpu_parallel(hod_cpu_parts(cpu, cost),
			 hod_blocks_count(&kernel->blocks, kernel->blocks.mask), reduce_blocks,
			 (void *)launch);
	return 0;
}

const struct hod_cpu_class hod_cpu_reduce_window_class = { .prepare = prepare_reduce_window,
							   .run = run_reduce_window };
