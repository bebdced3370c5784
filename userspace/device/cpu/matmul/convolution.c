// SPDX-License-Identifier: MIT
/*
 * A convolution as products, one for each group: positions by taps, times taps by features.
 *
 * Where the input is dilated, most taps of a position meet a hole. Positions that meet real
 * elements with the same taps form a phase, which is a convolution without holes.
 */
#include "userspace/device/cpu/matmul/convolution.h"
#include "userspace/device/cpu/matmul/product.h"
#include "userspace/device/cpu/matmul/shared.h"

#define FEW_CHANNELS 16

/* A dimension of an axis that two operands share. Shared dimensions go by falling @order. */
struct shared_dim {
	struct hod_axis_dim patches;
	int64_t other_stride;
	int64_t order;
};

struct shared_axis {
	int rank;
	struct shared_dim dims[HOD_MAX_SPATIAL + 1];
};

static int64_t position_period(const struct hod_window_dim *window)
{
	return window->base_dilation / hod_gcd(window->stride, window->base_dilation);
}

static struct phase find_phase(const struct hod_window_dim *window, int64_t out_size,
			       int64_t first_position)
{
	int64_t holes = window->base_dilation;
	int64_t origin = first_position * window->stride - window->pad_low;
	struct phase phase = {
		.first_position = first_position,
		.position_period = position_period(window),
		.tap_period = holes / hod_gcd(window->window_dilation, holes),
	};
	int64_t candidates = hod_min(phase.tap_period, window->size);

	phase.positions = hod_div_up(out_size - first_position, phase.position_period);
	while (phase.first_tap < candidates &&
	       (origin + phase.first_tap * window->window_dilation) % holes)
		phase.first_tap++;
	if (phase.first_tap < candidates)
		phase.taps = hod_div_up(window->size - phase.first_tap, phase.tap_period);
	else
		phase.first_tap = 0;
	phase.start = (origin + phase.first_tap * window->window_dilation) / holes;
	phase.step = window->stride / (holes / phase.position_period);
	phase.tap_step = window->window_dilation / (holes / phase.tap_period);
	return phase;
}

static void share_dim(struct shared_axis *axis, struct shared_dim dim)
{
	int at = axis->rank;

	if (dim.patches.size == 1)
		return;
	axis->rank++;

	for (; at > 0 && axis->dims[at - 1].order < dim.order; at--)
		axis->dims[at] = axis->dims[at - 1];
	axis->dims[at] = dim;
}

/*
 * The fastest dimensions of the two axes span the rectangles that are copied. If both are one
 * dimension of the input, as in NCHW, padding cuts across them at a slant and each row is copied
 * alone. So the axis on which it is shorter gets its longest other dimension as the fastest.
 */
static void avoid_slant(struct shared_axis *positions, struct shared_axis *taps)
{
	struct shared_dim *position = &positions->dims[positions->rank - 1];
	struct shared_dim *tap = &taps->dims[taps->rank - 1];
	struct shared_axis *shorter = tap->patches.size < position->patches.size ? taps : positions;
	struct shared_dim *fastest = shorter == taps ? tap : position, *longest = shorter->dims;
	struct shared_dim moved;

	if (position->order != tap->order)
		return;
	for (struct shared_dim *dim = shorter->dims; dim < fastest; dim++)
		if (dim->patches.size > longest->patches.size)
			longest = dim;
	moved = *longest;
	memmove(longest, longest + 1, (fastest - longest) * sizeof(*longest));
	*fastest = moved;
}

/*
 * An image's few channels make short copies. Where the next dimension of @axis continues them in
 * both operands, the two become one, and its bound is counted in channels from then on.
 */
static void join_channels(struct hod_matrix *patches, struct shared_axis *axis,
			  struct shared_axis *across)
{
	struct shared_dim *channels = &axis->dims[axis->rank - 1], *pixels = channels - 1;
	int64_t count = channels->patches.size;
	int bound = pixels->patches.bound;

	if (count >= FEW_CHANNELS || channels->patches.bound != HOD_NONE || bound == HOD_NONE ||
	    pixels->patches.step != 1 ||
	    pixels->patches.stride != count * channels->patches.stride ||
	    pixels->other_stride != count * channels->other_stride)
		return;
	patches->bounds[bound].start *= count;
	patches->bounds[bound].limit *= count;
	for (int d = 0; d < across->rank; d++)
		if (across->dims[d].patches.bound == bound)
			across->dims[d].patches.step *= count;
	pixels->patches.size *= count;
	pixels->patches.stride = channels->patches.stride;
	pixels->other_stride = channels->other_stride;
	axis->rank--;
}

static void build_axes(const struct shared_axis *shared, struct hod_matrix_axis *patches,
		       struct hod_matrix_axis *other)
{
	for (const struct shared_dim *dim = shared->dims; dim < shared->dims + shared->rank;
	     dim++) {
		hod_axis_append(patches, dim->patches);
		hod_axis_append(other, hod_plain_dim(dim->patches.size, dim->other_stride));
	}
}

/* Returns the bound that a phase needs on @patches, or HOD_NONE if it never meets padding. */
static int add_bound(struct hod_matrix *patches, const struct phase *phase, int64_t input_size)
{
	int64_t last = phase->start + (phase->positions - 1) * phase->step +
		       (phase->taps - 1) * phase->tap_step;

	if (phase->start >= 0 && last < input_size)
		return HOD_NONE;
	patches->bounds[patches->n_bounds] = (struct hod_bound){ phase->start, input_size };
	return patches->n_bounds++;
}

static void add_spatial(struct hod_product *product, const struct hod_view *views, int d,
			const struct phase *phase, struct shared_axis *positions,
			struct shared_axis *taps)
{
	struct hod_matrix *matrices = product->matrices;
	int bound = add_bound(&matrices[INPUT], phase, views[INPUT].dims[d]);
	int64_t stride = views[INPUT].strides[d];

	matrices[OUT].offset += phase->first_position * views[OUT].strides[d];
	matrices[INPUT].offset += phase->start * stride;
	matrices[KERNEL].offset += phase->first_tap * views[KERNEL].strides[d];
	share_dim(positions, (struct shared_dim){
				     { phase->positions, phase->step * stride, phase->step, bound },
				     phase->position_period * views[OUT].strides[d],
				     hod_abs(stride) });
	share_dim(taps, (struct shared_dim){ { hod_max(phase->taps, 1), phase->tap_step * stride,
					       phase->tap_step, bound },
					     phase->tap_period * views[KERNEL].strides[d],
					     hod_abs(stride) });
}

/* Groups are the batch of the product, and a group's features its columns. */
static void add_groups(struct hod_product *product, const struct hod_op *op)
{
	const struct hod_view *views = op->operands;
	struct hod_matrix *matrices = product->matrices;
	bool by_batch = op->batch_groups > 1;
	int64_t groups = by_batch ? op->batch_groups : hod_max(op->feature_groups, 1);
	int64_t features = views[OUT].dims[FEATURE] / groups;
	int64_t out_stride = views[OUT].strides[FEATURE], kernel_stride = views[KERNEL].strides[0];
	int split = by_batch ? BATCH : FEATURE;

	hod_axis_append(&matrices[OUT].batch, hod_plain_dim(groups, features * out_stride));
	hod_axis_append(&matrices[OUT].axes[1], hod_plain_dim(features, out_stride));
	hod_axis_append(&matrices[KERNEL].batch, hod_plain_dim(groups, features * kernel_stride));
	hod_axis_append(&matrices[KERNEL].axes[1], hod_plain_dim(features, kernel_stride));
	hod_axis_append(&matrices[INPUT].batch,
			hod_plain_dim(groups, views[INPUT].dims[split] / groups *
						      views[INPUT].strides[split]));
}

static void describe_phase(struct hod_product *product, const struct hod_op *op,
			   const struct phase *phases)
{
	const struct hod_view *views = op->operands;
	const int64_t *strides = views[INPUT].strides;
	struct hod_matrix *matrices = product->matrices;
	struct shared_axis positions = {}, taps = {};
	bool has_taps = true;

	for (int i = OUT; i <= KERNEL; i++)
		hod_matrix_init(&matrices[i], views[i].type);
	add_groups(product, op);
	share_dim(&positions,
		  (struct shared_dim){ hod_plain_dim(views[OUT].dims[BATCH], strides[BATCH]),
				       views[OUT].strides[BATCH], hod_abs(strides[BATCH]) });
	share_dim(&taps,
		  (struct shared_dim){ hod_plain_dim(views[KERNEL].dims[FEATURE], strides[FEATURE]),
				       views[KERNEL].strides[FEATURE], hod_abs(strides[FEATURE]) });
	for (int w = 0; w < op->n_window; w++) {
		has_taps &= phases[w].taps > 0;
		add_spatial(product, views, SPATIAL + w, &phases[w], &positions, &taps);
	}
	if (positions.rank && taps.rank)
		avoid_slant(&positions, &taps);
	if (taps.rank > 1)
		join_channels(&matrices[INPUT], &taps, &positions);
	if (positions.rank > 1)
		join_channels(&matrices[INPUT], &positions, &taps);
	build_axes(&positions, &matrices[INPUT].axes[0], &matrices[OUT].axes[0]);
	build_axes(&taps, &matrices[INPUT].axes[1], &matrices[KERNEL].axes[0]);
	product->has_addend = false;
	product->size = (struct hod_extent){ matrices[OUT].axes[0].size, matrices[OUT].axes[1].size,
					     has_taps ? matrices[INPUT].axes[1].size : 0 };
}

static bool next_phase(const struct hod_op *op, int64_t *first_positions)
{
	for (int w = op->n_window - 1; w >= 0; w--) {
		if (++first_positions[w] <
		    hod_min(position_period(&op->window[w]), op->operands[OUT].dims[SPATIAL + w]))
			return true;
		first_positions[w] = 0;
	}
	return false;
}

/* Phases can be many and take under a microsecond to plan, so only the scratch size is kept. */
static int prepare_convolution(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
			       void **prepared, struct hod_diag *diag)
{
	(void)op;
	(void)diag;
	hod_matmul_shared(cpu);
	*prepared = hod_dup(cpu->arena, &scratch_bytes, 1);
	return 0;
}

static int run_convolution(struct hod_cpu *cpu, const struct hod_launch *launch,
			   struct hod_diag *diag)
{
	int64_t first_positions[HOD_MAX_SPATIAL] = {};
	const int64_t *scratch_bytes = launch->prepared;
	const struct hod_op *op = launch->op;
	struct phase phases[HOD_MAX_SPATIAL];
	struct hod_product product;

	(void)diag;
	do {
		for (int w = 0; w < op->n_window; w++)
			phases[w] = find_phase(&op->window[w], op->operands[OUT].dims[SPATIAL + w],
					       first_positions[w]);
		if (hod_convolve_directly(cpu, launch, phases))
			continue;
		describe_phase(&product, op, phases);
		hod_product_plan(&product, cpu, *scratch_bytes);
		hod_product_run(&product, launch);
	} while (next_phase(op, first_positions));
	return 0;
}

const struct hod_cpu_class hod_cpu_convolution_class = {
	.prepare = prepare_convolution,
	.run = run_convolution,
};
