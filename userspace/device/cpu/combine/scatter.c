// SPDX-License-Identifier: MIT
/* Scatter. Updates that share their indices and go to different places are applied as planes. */
#include "userspace/device/cpu/combine/blocks.h"
#include "userspace/device/cpu/combine/combiner.h"

#define MAX_OPERANDS 128
/* Shorter rows than this go through a scalar loop, so many at a time. */
#define SHORT_ROW 48
#define BATCH 256

/* @line_dim is the last dimension that the planes do not span, or HOD_NONE. */
struct scatter {
	struct hod_combiner combiner;
	struct hod_grid blocks;
	int line_dim;
};

static bool is_window_dim(const struct hod_op *op, int d)
{
	hod_for_each_operand(view, op)
		if (view->role == HOD_INDEX ? view->strides[d] :
					      (view->role & HOD_WRITE) && !view->strides[d])
			return false;
	return true;
}

static int prepare_scatter(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
			   void **prepared, struct hod_diag *diag)
{
	struct scatter *scatter = hod_new(cpu->arena, struct scatter, 1);
	const struct hod_view *target = op->operands;
	uint32_t spanned = 0;
	int count = 0, d = target->rank - 1;

	(void)scratch_bytes;
	if (op->n_operands > MAX_OPERANDS)
		return hod_fail(diag, -E2BIG,
				"a scatter has %d operands; the CPU back end takes %d",
				op->n_operands, MAX_OPERANDS);
	while (count < op->n_operands && (op->operands[count].role & HOD_WRITE))
		count++;
	/* Only the last dimensions, so that updates to one place keep their order. */
	for (; d >= 0; d--) {
		if (target->dims[d] == 1)
			continue;
		if (__builtin_popcount(spanned) == 2 || !is_window_dim(op, d))
			break;
		spanned |= 1U << d;
	}
	scatter->blocks = hod_blocks_make(target, spanned, spanned, INT64_MAX);
	scatter->line_dim = d;
	*prepared = scatter;
	return hod_combiner_init(&scatter->combiner, cpu, &op->expr, count, 2 * count, diag);
}

/* Adds an operand's terms to its @plane. Returns false if it is a target and out of range. */
static bool displace(const struct hod_view *view, const int64_t *indices, struct hod_plane *plane,
		     int size)
{
	for (int i = 0; i < view->n_terms; i++) {
		const struct hod_term *term = &view->terms[i];

		if (term->operand == HOD_NONE)
			continue;

		int64_t value = indices[term->operand];

		if ((view->role & HOD_WRITE) &&
		    (value < term->bias || value - term->bias > term->max))
			return false;
		plane->at += hod_min(hod_max(value, term->bias) - term->bias, term->max) *
			     term->stride * size;
	}
	return true;
}

/* Applies the updates at @place of a line that starts at @starts and advances by @steps. */
static void update(const struct hod_launch *launch, const struct hod_plane *starts,
		   const ptrdiff_t *steps, int64_t place)
{
	const struct scatter *scatter = launch->prepared;
	const struct hod_view *views = launch->op->operands;
	struct hod_plane planes[HOD_MAX_COMBINER_PLANES];
	int count = scatter->combiner.n_results;
	int64_t indices[MAX_OPERANDS];

	for (int i = 2 * count; i < launch->op->n_operands; i++) {
		const char *at = starts[i].at + place * steps[i];

		indices[i] = views[i].type == HOD_S32 ?
				     *(const int32_t *)at :
				     hod_bits_to_index(views[i].type,
						       hod_bits_load(views[i].type, at));
	}
	for (int i = 0; i < 2 * count; i++) {
		struct hod_plane plane = starts[i];

		plane.at += place * steps[i];
		if (!displace(&views[i], indices, &plane, scatter->combiner.sizes[i % count]))
			return;
		planes[count + i] = plane;
		if (i < count)
			planes[i] = plane;
	}
	hod_combine(&scatter->combiner, 0, planes, scatter->blocks.rows, scatter->blocks.cols);
}

static bool has_short_rows(const struct hod_launch *launch)
{
	const struct scatter *scatter = launch->prepared;
	const struct hod_view *updates = &launch->op->operands[1];

	for (int i = 0; i < updates->n_terms; i++)
		if (updates->terms[i].operand != HOD_NONE)
			return false;
	return scatter->combiner.scalar.scatter && scatter->blocks.rows == 1 &&
	       scatter->blocks.cols < SHORT_ROW;
}

/* Adds what @term makes of the @count indices in the row @indices to @offsets, or to 0 if @first. */
static inline __attribute__((always_inline)) void add_term(int64_t *offsets, int64_t count,
							   bool first, struct hod_term term,
							   enum hod_type type,
							   struct hod_plane indices)
{
#pragma GCC unroll 2
	for (int64_t i = 0; i < count; i++, indices.at += indices.col) {
		int64_t index = type == HOD_S32 ?
					*(const int32_t *)indices.at :
					hod_bits_to_index(type, hod_bits_load(type, indices.at));
		uint64_t within = (uint64_t)index - term.bias;
		int64_t before = first ? 0 : offsets[i];

		if (within > (uint64_t)term.max || before == HOD_SKIPPED)
			offsets[i] = HOD_SKIPPED;
		else
			offsets[i] = before + (int64_t)within * term.stride;
	}
}

/* As update(), for @count places of short rows from @first on. */
static void update_batch(const struct hod_launch *launch, const struct hod_plane *starts,
			 const ptrdiff_t *steps, int64_t first, int64_t count)
{
	const struct scatter *scatter = launch->prepared;
	const struct hod_view *views = launch->op->operands;
	struct hod_plane updates = { starts[1].at + first * steps[1], steps[1], starts[1].col };
	struct hod_plane target = { starts[0].at + first * steps[0], steps[0], starts[0].col };
	int64_t offsets[BATCH];
	bool started = false;

	for (int t = 0; t < views->n_terms; t++) {
		struct hod_term term = views->terms[t];
		struct hod_plane indices;

		if (term.operand == HOD_NONE)
			continue;
		term.stride *= scatter->combiner.sizes[0];
		indices = (struct hod_plane){ starts[term.operand].at + first * steps[term.operand],
					      0, steps[term.operand] };
		if (views[term.operand].type == HOD_S32 && !started)
			add_term(offsets, count, true, term, HOD_S32, indices);
		else
			add_term(offsets, count, !started, term, views[term.operand].type, indices);
		started = true;
	}
	if (!started)
		memset(offsets, 0, sizeof(offsets));
	scatter->combiner.scalar.scatter(target, &(struct hod_places){ .offsets = offsets },
					 updates, count, scatter->blocks.cols);
}

/* The same for a whole line, with no list of offsets. Returns false unless it has one row of s32 indices. */
static bool update_line(const struct hod_launch *launch, const struct hod_plane *starts,
			const ptrdiff_t *steps, int64_t count)
{
	const struct scatter *scatter = launch->prepared;
	const struct hod_view *views = launch->op->operands;
	const struct hod_term *term = views->terms;
	struct hod_places places;

	if (views->n_terms != 1 || term->operand == HOD_NONE ||
	    views[term->operand].type != HOD_S32 || steps[term->operand] != sizeof(int32_t))
		return false;
	places = (struct hod_places){ NULL, (const int32_t *)starts[term->operand].at, term->bias,
				      term->max, term->stride * scatter->combiner.sizes[0] };
	scatter->combiner.scalar.scatter(
		(struct hod_plane){ starts[0].at, steps[0], starts[0].col }, &places,
		(struct hod_plane){ starts[1].at, steps[1], starts[1].col }, count,
		scatter->blocks.cols);
	return true;
}

static int run_scatter(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag)
{
	const struct scatter *scatter = launch->prepared;
	const struct hod_view *views = launch->op->operands;
	int64_t index[HOD_MAX_RANK] = { 0 }, length = 1;
	struct hod_plane starts[MAX_OPERANDS];
	ptrdiff_t steps[MAX_OPERANDS] = { 0 };
	int line = scatter->line_dim;
	bool batched = has_short_rows(launch);
	uint32_t outer = 0;

	(void)cpu;
	(void)diag;
	if (line != HOD_NONE) {
		length = views->dims[line];
		outer = (1U << line) - 1;
		for (int i = 0; i < launch->op->n_operands; i++)
			steps[i] = views[i].strides[line] * hod_type_size(views[i].type);
	}
	do {
		hod_blocks_planes(&scatter->blocks, launch, 0, launch->op->n_operands, index,
				  starts);
		if (batched && update_line(launch, starts, steps, length))
			continue;
		for (int64_t place = 0; place < length; place += batched ? BATCH : 1) {
			if (batched)
				update_batch(launch, starts, steps, place,
					     hod_min(BATCH, length - place));
			else
				update(launch, starts, steps, place);
		}
	} while (hod_index_next(index, views->dims, views->rank, outer));
	return 0;
}

const struct hod_cpu_class hod_cpu_scatter_class = { .prepare = prepare_scatter,
						     .run = run_scatter };
