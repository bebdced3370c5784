// SPDX-License-Identifier: MIT
/*
 * Scatters. Where no two updates can meet, or integers are folded, each has a thread. Otherwise the
 * dimensions along which they may meet are walked in order, by warps that own the destinations.
 */
#include "compiler/program/combiner.h"
#include "userspace/device/cuda/kernels/generate/source.h"

/* Each owner reads every index, so more of them than this would only wait for the cache. */
#define UPDATES_PER_OWNER 4
#define WARPS_PER_BLOCK 4

/*
 * Whether points that differ along @dim always reach different elements of @target: its stride is
 * a digit of their addresses, above all that the smaller strides add up to and below the others.
 */
static bool keeps_apart(const struct hod_view *target, int dim)
{
	int64_t own = target->strides[dim], below = 0, above = 0;

	for (int i = 0; i < target->rank + target->n_terms; i++) {
		const struct hod_term *term = i < target->rank ? NULL :
								 &target->terms[i - target->rank];
		int64_t stride = hod_abs(term ? term->stride : target->strides[i]);
		int64_t steps = term ? term->max : target->dims[i] - 1;

		if (i == dim || !steps || (term && term->operand == HOD_NONE))
			continue;
		if (stride <= own)
			below += steps * stride;
		else
			above = hod_gcd(stride, above);
	}
	return below < own && (!above || below + (target->dims[dim] - 1) * own < above);
}

/* The dimensions along which updates may meet. */
static uint32_t contested_dims(const struct hod_op *op, int count)
{
	uint32_t dims = 0;

	for (int d = 0; d < op->operands->rank && !op->unique; d++)
		for (int i = 0; i < count; i++)
			if (op->operands->dims[d] > 1 && !keeps_apart(&op->operands[i], d))
				dims |= 1U << d;
	return dims;
}

/* Tiles differ only in their biases, so those are arguments. */
static void declare_biases(struct hod_source *source, int count)
{
	for (int i = 0; i < count; i++) {
		const struct hod_view *target = &source->op->operands[i];

		for (int t = 0; t < target->n_terms; t++)
			if (target->terms[t].operand != HOD_NONE)
				hod_source_parameter(source,
						     hod_source_text(source, "u64 bias%d_%d", i, t),
						     HOD_GEN_NUMBER, target->terms[t].bias);
	}
}

/* Defines at0, at1..., the offsets in the targets, or runs @skip if an index is out of range. */
static void locate(struct hod_source *source, int count, uint32_t dims, const char *skip)
{
	for (int i = 0; i < count; i++) {
		const struct hod_view *target = &source->op->operands[i];

		hod_source_line(source, "index at%d = %s;", i,
				hod_source_offset(source, "c", target->strides, target->rank,
						  dims));
		for (int t = 0; t < target->n_terms; t++) {
			const struct hod_term *term = &target->terms[t];
			const char *wanted;

			if (term->operand == HOD_NONE)
				continue;
			wanted = hod_source_element(source, term->operand, "c");
			hod_source_line(source, "if (!in_range(%s, bias%d_%d, %" PRId64 ")) %s;",
					wanted, i, t, term->max, skip);
			hod_source_line(source, "at%d += (index)(%s - bias%d_%d) * %" PRId64 ";", i,
					wanted, i, t, term->stride);
		}
	}
}

static void update(struct hod_source *source, int count)
{
	struct hod_writer old = { .arena = source->job->arena };

	for (int i = 0; i < count; i++)
		hod_write(&old, "%sp%d[at%d]", i ? ", " : "", i, i);
	hod_source_line(source, "const total sum = combine(total{ %s }, %s);", old.text,
			hod_source_load_tuple(source, "element", count, count, "c"));
	for (int i = 0; i < count; i++)
		hod_source_line(source, "p%d[at%d] = sum.m%d;", i, i, i);
}

static const struct hod_node *atomic_fold(const struct hod_op *op)
{
	const struct hod_node *fold = hod_combiner_fold(&op->expr);

	if (op->order != HOD_FOLD_ANY_ORDER || !fold || !hod_type_is_integer(fold->type) ||
	    hod_type_size(fold->type) < 4 || fold->op == HOD_MULTIPLY)
		return NULL;
	return fold;
}

static void write_at_once(struct hod_source *source, int count, const struct hod_node *atomic)
{
	const struct hod_view *updates = &source->op->operands[count];

	hod_source_point(source, updates);
	locate(source, count, ~0U, "return");
	if (atomic)
		hod_source_line(source, "atomic_%s(p0 + at0, %s);", hod_scalar_op_name(atomic->op),
				hod_source_element(source, 1, "c"));
	else
		update(source, count);
	hod_source_call_threads(source, hod_view_elements(updates));
}

/* A warp has one batch, a range of columns along which the indices stay the same, and an owner's number. */
static void write_in_turn(struct hod_source *source, int count, uint32_t contested)
{
	const struct hod_view *space = source->op->operands;
	uint32_t batch = 0, columns;
	int64_t n_columns, ranges, turns, groups, owners;

	for (int i = 0; i < count; i++)
		batch |= hod_gen_moving_dims(source->op, i, false) & ~contested;
	columns = ~(batch | contested);
	n_columns = hod_gen_count(space->dims, space->rank, columns);
	ranges = hod_div_up(n_columns, HOD_GEN_WARP);
	turns = hod_gen_count(space->dims, space->rank, contested);
	groups = hod_gen_count(space->dims, space->rank, batch) * ranges;
	owners = hod_power_below(hod_min(hod_gen_busy_threads(source->job) / HOD_GEN_WARP / groups,
					 turns / UPDATES_PER_OWNER));

	hod_source_thread(source, "thread", groups * owners * HOD_GEN_WARP);
	hod_source_line(source, "const index group = thread / WARP / %" PRId64 ";", owners);
	hod_source_line(source,
			"const index column = group %% %" PRId64 " * WARP + thread %% WARP;",
			ranges);
	hod_source_unravel(source, "c", space->dims, space->rank, batch,
			   hod_source_text(source, "group / %" PRId64, ranges));
	hod_source_unravel(source, "c", space->dims, space->rank, columns, "column");
	hod_source_line(source, "auto locate = [&](index turn, index &place) {");
	hod_source_unravel(source, "c", space->dims, space->rank, contested, "turn");
	locate(source, count, contested, "return false");
	hod_source_line(source, "place = at0;");
	hod_source_line(source, "return true;");
	hod_source_line(source, "};");
	hod_source_line(source, "auto apply = [&](index turn) {");
	hod_source_line(source, "if (column >= %" PRId64 ") return;", n_columns);
	hod_source_unravel(source, "c", space->dims, space->rank, contested, "turn");
	locate(source, count, ~0U, "return");
	update(source, count);
	hod_source_line(source, "};");
	hod_source_line(source,
			"scatter_in_turn<%d>((index)%" PRId64 ", thread / WARP %% %" PRId64
			", locate, apply);",
			__builtin_ctzll(owners), turns, owners);
	hod_source_call(source, hod_div_up(groups * owners, WARPS_PER_BLOCK),
			WARPS_PER_BLOCK * HOD_GEN_WARP);
}

void hod_gen_scatter(struct hod_gen_job *job)
{
	const struct hod_op *op = job->op;
	struct hod_source source = hod_source_begin(job, op);
	int count = hod_op_outputs(op);
	uint32_t contested = contested_dims(op, count);

	declare_biases(&source, count);
	hod_source_tuple(&source, "total", op->operands, count);
	hod_source_tuple(&source, "element", op->operands + count, count);
	hod_source_combiner(&source, &op->expr, count);
	if (contested && !atomic_fold(op))
		write_in_turn(&source, count, contested);
	else
		write_at_once(&source, count, contested ? atomic_fold(op) : NULL);
}
