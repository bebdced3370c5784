// SPDX-License-Identifier: MIT
/* The routine HOD_FFT. A few signals at a time are copied to the lanes of the thread's memory. */
#include "compiler/program/build.h"
#include "compiler/program/routine.h"
#include "userspace/device/cpu/cpu.h"

#include <math.h>

#define POINT_BYTES (2 * HOD_FFT_VECTOR_BYTES)
#define ARRAY_BYTES ((HOD_MAX_FFT_POINTS + 1) * POINT_BYTES)
#define MOST_OPERANDS 4
#define CONFLICTING_BYTES 2048
#define WIDEST_BAND 8

_Static_assert(2 * ARRAY_BYTES <= HOD_CPU_THREAD_BYTES, "a thread holds two arrays of points");
_Static_assert(HOD_MAX_FFT_FACTOR <= HOD_FFT_MAX_RADIX, "each factor has a butterfly");

enum {
	OUTER,
	LENGTH,
	INNER
};

/*
 * Signals that are neighbours along @lane_dim go together, as a group. Where points conflict, a
 * @band of groups is first copied as a whole; @length is that of the longest operand.
 */
struct transform {
	const struct hod_cpu *cpu;
	const struct hod_fft *fft;
	int lane_dim;
	int size;
	int64_t band;
	int64_t length;
};

static const void *make_roots(struct hod_arena *arena, enum hod_type type, int64_t count,
			      int64_t period)
{
	int size = hod_type_size(type);
	char *roots = hod_arena_alloc(arena, 2 * count, size);

	for (int64_t i = 0; i < 2 * count; i++)
		hod_bits_store(type, roots + i * size,
			       hod_float_bits(type, hod_root_of_unity(-(i / 2), period, i % 2)));
	return roots;
}

static void choose_radices(struct hod_fft *fft)
{
	int64_t left = fft->points;
	int count = 0;

	for (; left % 4 == 0; left /= 4)
		fft->radices[count++] = 4;
	for (int radix = 2; left > 1; radix++)
		for (; left % radix == 0; left /= radix)
			fft->radices[count++] = radix;
}

/* The passes reverse the digits of a frequency. An inverse transform is the same, read backwards. */
static const uint16_t *make_places(struct hod_arena *arena, const struct hod_fft *fft)
{
	uint16_t *places = hod_new(arena, uint16_t, fft->points + 1);

	for (int64_t k = 1; k < fft->points; k++) {
		int64_t digits = fft->inverse ? fft->points - k : k, span = fft->points;

		for (const uint8_t *radix = fft->radices; span > 1; digits /= *radix++) {
			span /= *radix;
			places[k] += digits % *radix * span;
		}
	}
	return places;
}

/* The tables are shared by all kernels of one kind, type and length. */
static const struct hod_fft *find_fft(struct hod_cpu *cpu, const struct hod_op *op)
{
	int64_t key[] = { hod_fft_length(op), op->flags, op->operands->type };
	struct hod_fft *fft = hod_hashmap_get(&cpu->transforms, key, sizeof(key));
	bool real = !(op->flags & HOD_ROUTINE_COMPLEX), paired = real && key[0] % 2 == 0;

	if (fft)
		return fft;
	fft = hod_new(cpu->arena, struct hod_fft, 1);
	fft->points = paired ? key[0] / 2 : key[0];
	fft->real = real;
	fft->inverse = op->flags & HOD_ROUTINE_ADJOINT;
	choose_radices(fft);
	fft->places = make_places(cpu->arena, fft);
	fft->roots = make_roots(cpu->arena, op->operands->type, fft->points, fft->points);
	if (paired)
		fft->pair_roots = make_roots(cpu->arena, op->operands->type, fft->points + 1,
					     key[0]);
	cpu->transforms.arena = cpu->arena;
	*hod_hashmap_slot(&cpu->transforms, hod_dup(cpu->arena, &key[0], HOD_ARRAY_SIZE(key)),
			  sizeof(key)) = fft;
	return fft;
}

static int64_t array_bytes(const struct hod_fft *fft)
{
	return (fft->points + 1) * POINT_BYTES;
}

/* A group takes half a line of each point, and these lines would evict one another from the caches. */
static bool conflicts(const struct hod_view *view)
{
	return view->strides[INNER] == 1 &&
	       view->strides[LENGTH] * hod_type_size(view->type) % CONFLICTING_BYTES == 0;
}

void *hod_cpu_prepare_fft(struct hod_cpu *cpu, const struct hod_op *op)
{
	const int64_t *dims = op->operands->dims;
	int size = hod_type_size(op->operands->type);
	bool inner = dims[INNER] >= hod_min(dims[OUTER], HOD_FFT_VECTOR_BYTES / size);
	struct transform t = { cpu, find_fft(cpu, op), inner ? INNER : OUTER, size, 1, 1 };
	int64_t room = HOD_CPU_THREAD_BYTES - 2 * array_bytes(t.fft);
	bool some_conflict = false;

	hod_for_each_operand(view, op) {
		t.length = hod_max(t.length, view->dims[LENGTH]);
		some_conflict |= conflicts(view);
	}
	/* Whole lines. */
	if (inner && some_conflict)
		t.band = hod_max(hod_min(room / (t.length * POINT_BYTES), WIDEST_BAND) & -2, 1);
	return hod_dup(cpu->arena, &t, 1);
}

/* The signals from @index on, one to a column. */
static struct hod_plane signals_of(const struct hod_launch *launch, int operand,
				   const int64_t *index)
{
	const struct transform *t = launch->prepared;
	const int64_t *strides = launch->op->operands[operand].strides;
	int64_t first = index[OUTER] * strides[OUTER] + index[INNER] * strides[INNER];

	return (struct hod_plane){ (char *)launch->operands[operand] + first * t->size,
				   strides[LENGTH] * t->size, strides[t->lane_dim] * t->size };
}

/* Copies the @parts operands from @operand on to @points or, if they are written, from there. */
static void move(const struct hod_launch *launch, int operand, int parts,
		 const struct hod_plane *planes, int64_t lanes, char *points)
{
	const struct transform *t = launch->prepared;
	const struct hod_view *view = &launch->op->operands[operand];
	hod_copy_fn *copy = hod_lanes_copy(&t->cpu->lanes, t->size);
	struct hod_plane held = { points, POINT_BYTES, t->size };
	struct hod_plane first = planes[operand], last = planes[operand + parts - 1];
	int64_t rows = view->dims[LENGTH];

	/* Interleaved parts are as the samples of a real signal, and go in one transpose. */
	if (parts == 2 && last.at == first.at + t->size && last.col == first.col &&
	    last.row == first.row && first.row == (ptrdiff_t)2 * t->size) {
		first.row /= 2;
		rows *= 2;
		held.row /= 2;
		parts = 1;
	} else if (parts == 1 && (t->fft->pair_roots || (!operand && !t->fft->inverse))) {
		held.row /= 2;
	}
	for (int part = 0; part < parts; part++, held.at += HOD_FFT_VECTOR_BYTES) {
		const struct hod_plane *memory = part ? &last : &first;

		copy(view->role & HOD_WRITE ? memory : &held,
		     view->role & HOD_WRITE ? &held : memory, rows, lanes);
	}
}

static int64_t groups_across(const struct transform *t, const int64_t *dims)
{
	return hod_div_up(dims[t->lane_dim], HOD_FFT_VECTOR_BYTES / t->size);
}

/* Transforms @lanes signals of @planes, from column @first on. */
static void transform_group(const struct hod_launch *launch, const struct hod_plane *planes,
			    int64_t first, int64_t lanes, char *input)
{
	const struct transform *t = launch->prepared;
	const struct hod_fft *fft = t->fft;
	int outputs = hod_op_outputs(launch->op), inputs = launch->op->n_operands - outputs;
	struct hod_plane own[MOST_OPERANDS] = {};

	for (int i = 0; i < launch->op->n_operands; i++) {
		own[i] = planes[i];
		own[i].at += first * own[i].col;
	}
	if (inputs == 1 && !fft->pair_roots)
		memset(input, 0, array_bytes(fft));
	move(launch, outputs, inputs, own, lanes, input);
	move(launch, 0, outputs, own, lanes,
	     t->cpu->lanes.fft[launch->op->operands->type](fft, input, input + array_bytes(fft)));
}

/* Of @width signals from @index on. A result takes the place of an input in the band. */
static void transform_band(const struct hod_launch *launch, const int64_t *index, int64_t width,
			   char *memory)
{
	const struct transform *t = launch->prepared;
	const struct hod_view *views = launch->op->operands;
	hod_copy_fn *copy = hod_lanes_copy(&t->cpu->lanes, t->size);
	int64_t most = HOD_FFT_VECTOR_BYTES / t->size, line = t->band * HOD_FFT_VECTOR_BYTES;
	struct hod_plane given[MOST_OPERANDS] = {}, planes[MOST_OPERANDS] = {};
	int outputs = hod_op_outputs(launch->op);

	for (int i = 0; i < launch->op->n_operands; i++) {
		int64_t part = i < outputs ? i : i - outputs;

		planes[i] = given[i] = signals_of(launch, i, index);
		if (t->band == 1 || !conflicts(&views[i]))
			continue;
		planes[i] = (struct hod_plane){
			memory + 2 * array_bytes(t->fft) + part * t->length * line, line, t->size
		};
		if (i >= outputs)
			copy(&planes[i], &given[i], views[i].dims[LENGTH], width);
	}
	for (int64_t first = 0; first < width; first += most)
		transform_group(launch, planes, first, hod_min(most, width - first), memory);
	for (int i = 0; i < outputs; i++)
		if (planes[i].at != given[i].at)
			copy(&given[i], &planes[i], views[i].dims[LENGTH], width);
}

static void transform_groups(void *data, int64_t begin, int64_t end, int part)
{
	const struct hod_launch *launch = data;
	const struct transform *t = launch->prepared;
	const int64_t *dims = launch->op->operands->dims;
	int64_t across = groups_across(t, dims), most = HOD_FFT_VECTOR_BYTES / t->size;
	int64_t index[3] = {};

	for (int64_t group = begin, count; group < end; group += count) {
		count = hod_min(t->band, hod_min(end - group, across - group % across));
		index[t->lane_dim] = group % across * most;
		index[OUTER + INNER - t->lane_dim] = group / across;
		transform_band(launch, index,
			       hod_min(count * most, dims[t->lane_dim] - index[t->lane_dim]),
			       hod_cpu_workspace(t->cpu, part));
	}
}

void hod_cpu_run_fft(struct hod_cpu *cpu, const struct hod_launch *launch)
{
	const struct transform *t = launch->prepared;
	const struct hod_view *out = launch->op->operands;

	hod_cpu_parallel(hod_cpu_parts(cpu, 4 * hod_view_elements(out)),
			 groups_across(t, out->dims) * out->dims[OUTER + INNER - t->lane_dim],
			 transform_groups, (void *)launch);
}
