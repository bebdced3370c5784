// SPDX-License-Identifier: MIT
/*
 * Convolutions whose vectors run along the image: those with channels first, or with few features
 * in a group.
 *
 * A band of each channel is copied to a plane, with its padding. Read as one long row, that plane
 * meets each tap at a fixed offset, so there are no patches to gather; the sums between the end of
 * one row and the start of the next are thrown away. A stride of s makes s planes.
 */
#include "compiler/program/convolution.h"
#include "userspace/device/cpu/matmul/convolution.h"
#include "userspace/device/cpu/matmul/depthwise.h"
#include "userspace/device/cpu/matmul/matrix.h"
#include "userspace/device/cpu/matmul/shared.h"

/* In elements. */
#define MAX_DEPTH 2048
#define MAX_PLANES (24 * 1024)
#define MAX_WEIGHTS (24 * 1024)
#define MAX_SUMS (28 * 1024)
#define MAX_POSITIONS 2048
#define MAX_FEATURES 48

enum {
	Y,
	X
};

struct memory {
	float sums[MAX_SUMS];
	float planes[MAX_PLANES + HOD_TAP_UNIT];
	float weights[MAX_WEIGHTS];
	int32_t offsets[MAX_DEPTH];
};

_Static_assert(sizeof(struct memory) <= HOD_CPU_THREAD_BYTES, "it takes the thread's own memory");

/**
 * struct side - One of the two spatial dimensions. A convolution that has one gets a Y of size 1.
 * @phase: Its positions and taps.
 * @strides: By operand.
 * @input_size: Its elements in the input.
 * @halo: How many more elements a plane has than a band has positions.
 * @band: The most positions in a task.
 */
struct side {
	struct phase phase;
	int64_t strides[KERNEL + 1];
	int64_t input_size;
	int64_t halo;
	int64_t band;
};

/**
 * struct direct - A task is a band of one image, for a block of one group's features.
 * @cpu: The back end.
 * @launch: The kernel.
 * @sides: Y and X.
 * @weights: For each group, features by (channel, Y, X).
 * @groups: Their number.
 * @features: Of a group.
 * @channels: Of a group.
 * @feature_block: The most features in a task.
 * @channel_block: The most channels in the planes at once.
 * @pitch: From one row of a plane to the next.
 * @plane: From one plane to the next.
 */
struct direct {
	const struct hod_cpu *cpu;
	const struct hod_launch *launch;
	struct side sides[2];
	struct hod_matrix weights;
	int64_t groups;
	int64_t features;
	int64_t channels;
	int64_t feature_block;
	int64_t channel_block;
	int64_t pitch;
	int64_t plane;
};

/* Of each of the two sides, and of the group's features: the first and the count. */
struct task {
	int64_t image;
	int64_t group;
	int64_t first[2];
	int64_t count[2];
	int64_t first_feature;
	int64_t features;
};

static int64_t taps_of(const struct direct *d)
{
	return d->sides[Y].phase.taps * d->sides[X].phase.taps;
}

static int64_t planes_per_channel(const struct direct *d)
{
	return d->sides[Y].phase.step * d->sides[X].phase.step;
}

static void describe_side(struct side *side, const struct hod_op *op, const struct phase *phases,
			  int w)
{
	*side = (struct side){ .phase = { .positions = 1, .taps = 1, .step = 1, .tap_step = 1 },
			       .input_size = 1 };
	if (w < 0)
		return;
	side->phase = phases[w];
	side->input_size = op->operands[INPUT].dims[SPATIAL + w];
	side->halo = (side->phase.taps - 1) * side->phase.tap_step / side->phase.step;
	for (int i = OUT; i <= KERNEL; i++)
		side->strides[i] = op->operands[i].strides[SPATIAL + w];
}

static void describe_weights(struct direct *d)
{
	const struct hod_view *view = &d->launch->op->operands[KERNEL];
	struct hod_matrix *weights = &d->weights;

	hod_matrix_init(weights, view->type);
	hod_axis_append(&weights->batch, hod_plain_dim(d->groups, d->features * view->strides[0]));
	hod_axis_append(&weights->axes[0], hod_plain_dim(d->features, view->strides[0]));
	hod_axis_append(&weights->axes[1], hod_plain_dim(d->channels, view->strides[FEATURE]));
	for (const struct side *side = d->sides; side < d->sides + 2; side++) {
		weights->offset += side->phase.first_tap * side->strides[KERNEL];
		hod_axis_append(&weights->axes[1],
				hod_plain_dim(side->phase.taps,
					      side->phase.tap_period * side->strides[KERNEL]));
	}
}

/* The size, up to @most, that cuts @total into nearly equal pieces. */
static int64_t even_piece(int64_t total, int64_t most)
{
	return hod_div_up(total, hod_div_up(total, hod_max(most, 1)));
}

/* Returns false if not even one row of one channel fits. */
static bool choose_blocks(struct direct *d, int parts)
{
	struct side *y = &d->sides[Y], *x = &d->sides[X];
	int64_t others = d->launch->op->operands[OUT].dims[BATCH] * d->groups;
	int64_t positions, room = MAX_PLANES / planes_per_channel(d);

	if (hod_max(y->halo, x->halo) >= room)
		return false;
	d->feature_block = even_piece(d->features, MAX_FEATURES);
	others *= hod_div_up(d->features, d->feature_block);
	positions = hod_min(MAX_POSITIONS, MAX_SUMS / d->feature_block - HOD_TAP_UNIT);
	x->band = even_piece(x->phase.positions,
			     hod_min(positions, room / (y->halo + 1) - x->halo));
	d->pitch = x->band + x->halo;
	y->band = hod_min((positions + x->halo) / d->pitch, room / d->pitch - y->halo);
	y->band = hod_min(y->band, hod_div_up(y->phase.positions, hod_div_up(parts, others)));
	y->band = even_piece(y->phase.positions, y->band);
	d->plane = (y->band + y->halo) * d->pitch;
	d->channel_block = hod_min(room / d->plane,
				   hod_min(MAX_DEPTH, MAX_WEIGHTS / d->feature_block) / taps_of(d));
	if (!d->channel_block)
		return false;
	d->channel_block = even_piece(d->channels, d->channel_block);
	return true;
}

static void list_offsets(const struct direct *d, int32_t *offsets)
{
	const struct phase *y = &d->sides[Y].phase, *x = &d->sides[X].phase;

	for (int64_t channel = 0; channel < d->channel_block; channel++) {
		for (int64_t down = 0; down < y->taps * y->tap_step; down += y->tap_step) {
			for (int64_t tap = 0; tap < x->taps; tap++) {
				int64_t across = tap * x->tap_step;
				int64_t plane = (channel * y->step + down % y->step) * x->step +
						across % x->step;

				*offsets++ = (int32_t)(plane * d->plane +
						       down / y->step * d->pitch +
						       across / x->step);
			}
		}
	}
}

/* Converts as hod_block_copy() does, which is slow for a stride that needs no transpose. */
static void copy_block(const struct direct *d, struct hod_matrix_block to,
		       struct hod_matrix_block from, int64_t rows, int64_t columns)
{
	struct hod_plane target = { to.data, to.strides[0] * to.size, to.strides[1] * to.size };
	struct hod_plane source = { from.data, from.strides[0] * from.size,
				    from.strides[1] * from.size };

	if (to.type == from.type)
		hod_lanes_copy(&d->cpu->lanes, to.size)(&target, &source, rows, columns);
	else
		hod_block_copy(d->cpu->matmul->isa, to, from, rows, columns);
}

/* Along one side of a plane: @count real elements after @skipped of padding, from @first on. */
struct reach {
	int64_t skipped;
	int64_t count;
	int64_t first;
};

static struct reach find_reach(const struct side *side, int64_t first, int64_t count,
			       int64_t remainder)
{
	int64_t step = side->phase.step, at = side->phase.start + first * step + remainder;
	int64_t skipped = at < 0 ? hod_div_up(-at, step) : 0;
	int64_t end = hod_min(count + side->halo,
			      hod_div_up(hod_max(side->input_size - at, 0), step));

	return (struct reach){ skipped, hod_max(end - skipped, 0), at + skipped * step };
}

/* Fills the planes of @channels channels. Their padding must be zero already. */
static void fill_planes(const struct direct *d, const struct task *task, int64_t channel,
			int64_t channels, float *planes)
{
	const struct hod_op *op = d->launch->op;
	const struct hod_view *view = &op->operands[INPUT];
	const struct side *y = &d->sides[Y], *x = &d->sides[X];
	int64_t image = task->image +
			(op->batch_groups > 1) * task->group * op->operands[OUT].dims[BATCH];
	struct hod_matrix_block from = hod_block_of(d->launch->operands[INPUT], view->type,
						    y->phase.step * y->strides[INPUT],
						    x->phase.step * x->strides[INPUT]);

	channel += (op->batch_groups <= 1) * task->group * d->channels;
	for (int64_t plane = 0; plane < planes_per_channel(d); plane++) {
		struct reach rows = find_reach(y, task->first[Y], task->count[Y],
					       plane / x->phase.step);
		struct reach columns = find_reach(x, task->first[X], task->count[X],
						  plane % x->phase.step);
		int64_t start = image * view->strides[BATCH] + rows.first * y->strides[INPUT] +
				columns.first * x->strides[INPUT];

		for (int64_t i = 0; rows.count && columns.count && i < channels; i++) {
			float *to = planes + (i * planes_per_channel(d) + plane) * d->plane +
				    rows.skipped * d->pitch + columns.skipped;

			from.data = (char *)d->launch->operands[INPUT] +
				    (start + (channel + i) * view->strides[FEATURE]) * from.size;
			copy_block(d, hod_block_of(to, HOD_F32, d->pitch, 1), from, rows.count,
				   columns.count);
		}
	}
}

/* Points @taps at the task's weights for its next @taps->depth terms, copying them if need be. */
static void fetch_weights(const struct direct *d, const struct task *task, int64_t first_term,
			  float *copy, struct hod_taps *taps)
{
	char *base = hod_matrix_base(&d->weights, d->launch->operands[KERNEL], task->group);
	struct hod_matrix_block block = hod_matrix_block(&d->weights, base);
	struct hod_range range = { { task->first_feature, first_term },
				   { task->features, taps->depth } };

	if (block.type == HOD_F32 && hod_matrix_is_block(&d->weights) && block.strides[1] == 1) {
		block = hod_block_from(block, task->first_feature, first_term);
	} else {
		block = hod_block_of(copy, HOD_F32, taps->depth, 1);
		hod_matrix_gather(d->cpu->matmul->isa, &d->weights, base, range, block);
	}
	taps->weights = (const float *)block.data;
	taps->weight_line = block.strides[0];
}

/* Where the task's first feature goes. */
static struct hod_matrix_block results_of(const struct direct *d, const struct task *task)
{
	const struct hod_view *view = &d->launch->op->operands[OUT];
	struct hod_matrix_block to = hod_block_of(d->launch->operands[OUT], view->type, 0, 0);
	int64_t feature = task->group * d->features + task->first_feature;

	to.data += (task->image * view->strides[BATCH] + feature * view->strides[FEATURE]) *
		   to.size;
	for (int s = Y; s <= X; s++) {
		const struct side *side = &d->sides[s];

		to.strides[s] = side->phase.position_period * side->strides[OUT];
		to.data += side->phase.first_position * side->strides[OUT] * to.size;
	}
	return hod_block_from(to, task->first[Y], task->first[X]);
}

static void store_sums(const struct direct *d, const struct task *task, const struct hod_taps *taps)
{
	int64_t stride = d->launch->op->operands[OUT].strides[FEATURE];
	struct hod_matrix_block to = results_of(d, task);

	for (int64_t f = 0; f < task->features; f++, to.data += stride * to.size)
		copy_block(d, to,
			   hod_block_of(taps->sums + f * taps->sum_line, HOD_F32, d->pitch, 1),
			   task->count[Y], task->count[X]);
}

/* Finishes a task that has one channel and one feature. Returns false if that is not its way. */
static bool sum_depthwise(const struct direct *d, const struct task *task,
			  const struct hod_taps *taps)
{
	const struct phase *y = &d->sides[Y].phase;
	struct hod_stencil stencil = { taps,	       d->sides[X].phase.taps,
				       y->step,	       d->pitch,
				       taps->sums,     d->pitch,
				       task->count[Y], task->count[X] };
	struct hod_matrix_block to;

	if (d->channels > 1 || task->features > 1 || y->tap_step > 1)
		return false;
	to = results_of(d, task);
	if (to.type == HOD_F32 && to.strides[X] == 1) {
		stencil.out = (float *)to.data;
		stencil.out_line = to.strides[Y];
	}
	if (!hod_sum_stencil(d->cpu, &stencil))
		return false;
	if (stencil.out == taps->sums)
		store_sums(d, task, taps);
	return true;
}

static void run_task(const struct direct *d, const struct task *task, struct memory *memory)
{
	struct hod_taps taps = { .sums = memory->sums,
				 .input = memory->planes,
				 .offsets = memory->offsets,
				 .features = task->features,
				 .positions = (task->count[Y] - 1) * d->pitch + task->count[X] };

	taps.sum_line = hod_round_up(taps.positions, HOD_TAP_UNIT);
	for (int64_t channel = 0; channel < d->channels; channel += d->channel_block) {
		int64_t channels = hod_min(d->channel_block, d->channels - channel);

		taps.depth = channels * taps_of(d);
		taps.continues = channel;
		fill_planes(d, task, channel, channels, memory->planes);
		fetch_weights(d, task, channel * taps_of(d), memory->weights, &taps);
		if (sum_depthwise(d, task, &taps))
			return;
		d->cpu->lanes.taps(&taps);
	}
	store_sums(d, task, &taps);
}

static int64_t count_bands(const struct side *side)
{
	return hod_div_up(side->phase.positions, side->band);
}

/* Consecutive tasks have the same band if they can, and so the same padding. */
static struct task find_task(const struct direct *d, int64_t number)
{
	int64_t blocks = hod_div_up(d->features, d->feature_block);
	int64_t images = d->launch->op->operands[OUT].dims[BATCH];
	struct task task = { .first_feature = number % blocks * d->feature_block };

	task.features = hod_min(d->feature_block, d->features - task.first_feature);
	number /= blocks;
	task.group = number % d->groups;
	number /= d->groups;
	task.image = number % images;
	number /= images;
	for (int s = X; s >= Y; s--) {
		const struct side *side = &d->sides[s];

		task.first[s] = number % count_bands(side) * side->band;
		task.count[s] = hod_min(side->band, side->phase.positions - task.first[s]);
		number /= count_bands(side);
	}
	return task;
}

static void work(void *data, int64_t begin, int64_t end, int part)
{
	const struct direct *d = data;
	struct memory *memory = hod_cpu_workspace(d->cpu, part);
	int64_t cleared[2] = { HOD_NONE, HOD_NONE };

	list_offsets(d, memory->offsets);
	for (int64_t number = begin; number < end; number++) {
		struct task task = find_task(d, number);

		if (memcmp(cleared, task.first, sizeof(cleared)) != 0)
			memset(memory->planes, 0,
			       d->channel_block * planes_per_channel(d) * d->plane * sizeof(float));
		memcpy(cleared, task.first, sizeof(cleared));
		run_task(d, &task, memory);
	}
}

bool hod_convolve_directly(struct hod_cpu *cpu, const struct hod_launch *launch,
			   const struct phase *phases)
{
	const struct hod_op *op = launch->op;
	const struct hod_view *views = op->operands;
	enum hod_convolution_kind kind = hod_convolution_kind(op);
	int parts = hod_cpu_parts(cpu, hod_view_elements(views) *
					       hod_min(views[KERNEL].dims[FEATURE], 64));
	struct direct d = { .cpu = cpu, .launch = launch };

	if (kind != HOD_THIN_PLANES &&
	    (kind != HOD_DENSE_PLANES || (cpu->matmul->amx && views[INPUT].type == HOD_BF16)))
		return false;
	d.groups = hod_max(op->feature_groups * op->batch_groups, 1);
	d.features = views[OUT].dims[FEATURE] / d.groups;
	d.channels = views[KERNEL].dims[FEATURE];
	for (int s = Y; s <= X; s++)
		describe_side(&d.sides[s], op, phases, op->n_window - 2 + s);
	if (!taps_of(&d) || !choose_blocks(&d, parts))
		return false;
	describe_weights(&d);
	hod_cpu_parallel(parts,
			 count_bands(&d.sides[Y]) * count_bands(&d.sides[X]) *
				 views[OUT].dims[BATCH] * d.groups *
				 hod_div_up(d.features, d.feature_block),
			 work, &d);
	return true;
}
