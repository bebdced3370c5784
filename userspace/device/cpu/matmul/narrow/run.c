// SPDX-License-Identifier: MIT
/* Walks the weights, a strip at a time. */
#include "userspace/device/cpu/matmul/narrow/rows.h"

/* The steps that fit beside ROWS_AT_ONCE rows. */
#define WIDENED_STEPS 8
#define WIDENED_LINES_ALONG 12
#define WIDENED_LINES_ACROSS 32
/* Lines whose sums wait for further segments. */
#define PANEL_LINES (HOD_STAGED_FLOATS / ROWS_AT_ONCE)
/* Codes that rows take turns at stay in the first-level cache. */
#define STRIP_BYTES (16 * HOD_KIB)
/*
 * Where lines are not summed, each of a strip is a stream from memory; nibbles are slow enough for
 * more.
 */
#define LINES_ACROSS 8
#define NIBBLE_LINES_ACROSS 16
#define AHEAD_BYTES (4 * HOD_KIB)

static struct hod_narrow_place moved(struct hod_narrow_place place,
				     const struct hod_narrow_loops *loops, int64_t index)
{
	for (int d = loops->count - 1; d >= 0; d--) {
		int64_t at = index % loops->dims[d].size;

		for (int role = 0; role < HOD_NARROW_ROLES; role++)
			place.at[role] += at * loops->dims[d].strides[role];
		place.position += (int)at * loops->dims[d].position;
		index /= loops->dims[d].size;
	}
	return place;
}

static void run_kernel(const struct hod_narrow *narrow, const struct hod_code_strip *strip)
{
	const struct hod_code_kernels *kernels = narrow->isa->formats[narrow->format];
	const struct hod_strip_factor *zero = &strip->factors[HOD_FACTOR_ZERO];

	kernels += zero->rounding ? HOD_RECIPE_ANY : narrow->recipe;
	if (widens(narrow))
		kernels->widen[narrow->along](strip);
	else if (narrow->counts && !zero->rounding && !zero->is_awkward)
		narrow->isa->counting[narrow->along](strip);
	else
		kernels->multiply[narrow->along](strip);
}

/* The same for a row of x that may have been split into digits. */
static void run_row(const struct hod_narrow_worker *worker, const struct hod_split_row *row)
{
	const struct hod_narrow *narrow = worker->narrow;

	if (!narrow->digits || !row->digits) {
		run_kernel(narrow, &worker->strip);
		return;
	}
	narrow->digits->multiply(&worker->strip, &narrow->whole, row->digits);
	for (int i = 0; i < row->n_rests; i++) {
		struct hod_code_strip step = worker->strip;

		step.codes += row->rest_steps[i] * HOD_STEP_WEIGHTS / 2;
		step.block_at += (int64_t)row->rest_steps[i] * 2;
		step.x = row->rests + i * HOD_STEP_WEIGHTS;
		step.steps = 1;
		run_kernel(narrow, &step);
	}
}

/* Runs the strip for @rows.count rows, from the worker's x on, and adds to @sums. */
static void run_rows(struct hod_narrow_worker *worker, struct hod_code_rows rows, float *sums)
{
	const struct hod_narrow *narrow = worker->narrow;
	struct hod_code_strip *strip = &worker->strip;
	int64_t count = rows.count;

	/* Four rows are two pairs. */
	rows.count = !narrow->shares_widening ? 1 : count > HOD_ROWS_TOGETHER ? 2 : count;
	for (int64_t row = 0; row < count; row += rows.count) {
		strip->x = worker->x + row * rows.x_pace;
		strip->sums.values = sums + row * rows.sums_pace;
		if (rows.count > 1)
			narrow->isa->together(strip, &rows, narrow->format);
		else
			run_row(worker, &worker->splits[row]);
	}
}

/* The size, up to @most, that cuts @total into equal pieces. */
static int64_t even_piece(int64_t total, int64_t most)
{
	return hod_div_up(total, hod_div_up(total, most));
}

static int64_t steps_of(const struct hod_narrow *narrow)
{
	return hod_div_up(narrow->length, hod_narrow_step_elements(narrow));
}

/* Up to @most lines, of which the factors by block have room. */
static int64_t lines_that_fit(const struct hod_narrow_worker *worker, int64_t most)
{
	return hod_min(most, HOD_SEGMENT_WEIGHTS / worker->strip.blocks);
}

/* Adds the strip's products to sums that are by line, and then by row. */
static void widen_along(struct hod_narrow_worker *worker, int64_t rows, float *sums)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_arithmetic *floats = floats_of(narrow);
	struct hod_code_strip *strip = &worker->strip;
	int64_t depth = strip->steps * HOD_STEP_WEIGHTS, width = panel_width(narrow, rows);
	struct hod_tile tile = { .a_line = depth,
				 .a_step = 1,
				 .b_stride = width,
				 .c_line = ROWS_AT_ONCE,
				 .addend_line = ROWS_AT_ONCE,
				 .columns = (int)width,
				 .depth = depth };

	strip->sums.values = worker->weights;
	run_kernel(narrow, strip);
	for (int64_t row = 0; row < rows; row += width) {
		for (int64_t line = 0; line < strip->lines; line += floats->tile_rows) {
			tile.a = worker->weights + line * depth;
			tile.b = worker->x + row * depth;
			tile.addend = tile.c = sums + line * ROWS_AT_ONCE + row;
			tile.rows = (int)hod_min(floats->tile_rows, strip->lines - line);
			floats->outer(&tile);
		}
	}
}

static void prefetch(const char *from, int64_t bytes)
{
	for (int64_t at = 0; at < bytes; at += HOD_CACHE_LINE) {
		__builtin_prefetch(from + at, 0, 2);
		/* GCC would drop a function that does nothing else. */
		__asm__ volatile("");
	}
}

/* What the kernels would have asked for earlier, had there been lines before these. */
static void fetch_first_lines(const struct hod_narrow_worker *worker, const struct task *task,
			      int64_t lines, int64_t bytes)
{
	const struct hod_narrow_operand *codes = &worker->narrow->operands[HOD_NARROW_CODES];
	const struct hod_narrow_operand *scales = &worker->narrow->operands[HOD_FACTOR_SCALE];

	prefetch(task->place.at[HOD_FACTOR_SCALE], hod_min(lines * scales->cross, AHEAD_BYTES / 2));
	prefetch(task->place.at[HOD_NARROW_CODES],
		 bytes == codes->cross ? hod_min(worker->strip.ahead, 2 * AHEAD_BYTES) : 0);
}

static void add_segment_along(struct hod_narrow_worker *worker, const struct task *task,
			      int64_t lines)
{
	const struct hod_narrow *narrow = worker->narrow;
	struct hod_code_strip *strip = &worker->strip;
	int64_t weights = strip->steps * HOD_STEP_WEIGHTS, bytes = weights * narrow->form.bits / 8;
	int64_t most = lines_that_fit(worker, hod_min(STRIP_BYTES / bytes, HOD_STRIP_LINES));

	most = widens(narrow) ? WIDENED_LINES_ALONG :
				hod_max(most & -HOD_LINES_AT_ONCE, HOD_LINES_AT_ONCE);
	/* Lines are fetched in order but begun together, so the last of them needs the lead. */
	strip->ahead = narrow->operands[HOD_NARROW_CODES].cross *
		       (widens(narrow) ? most :
					 hod_div_up(AHEAD_BYTES, bytes) + HOD_LINES_AT_ONCE - 1);
	fetch_first_lines(worker, task, most, bytes);
	hod_narrow_stage_rows(worker, task);
	for (int64_t line = 0; line < lines; line += most) {
		hod_narrow_aim(worker, &task->place, line, hod_min(most, lines - line));
		if (widens(narrow))
			widen_along(worker, task->rows, worker->sums + line * ROWS_AT_ONCE);
		else
			run_rows(worker,
				 (struct hod_code_rows){ true, task->rows, weights, PANEL_LINES },
				 worker->sums + line);
	}
}

/* Sums @lines lines from the task's place on. */
static void run_along(struct hod_narrow_worker *worker, const struct task *task, int64_t lines)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t steps = steps_of(narrow), padded = hod_round_up(lines, HOD_LINES_AT_ONCE);
	int64_t most = even_piece(steps, widens(narrow) ? WIDENED_STEPS : HOD_SEGMENT_STEPS);
	int64_t row_pace = widens(narrow) ? 1 : PANEL_LINES;

	memset(worker->sums, 0,
	       (widens(narrow) ? lines * ROWS_AT_ONCE : (task->rows - 1) * PANEL_LINES + padded) *
		       sizeof(float));
	for (int64_t point = 0; point < narrow->summed.points; point++) {
		struct task part = { moved(task->place, &narrow->summed, point), task->rows };

		for (int64_t step = 0; step < steps; step += worker->segment.steps) {
			hod_narrow_enter(worker, step, most);
			add_segment_along(worker, &part, lines);
		}
	}
	for (int64_t row = 0; row < task->rows; row++) {
		struct hod_narrow_place place = moved_by(narrow, task->place, row, 0);

		hod_narrow_store_lines(worker, &place, worker->sums + row * row_pace,
				       widens(narrow) ? ROWS_AT_ONCE : 1, lines);
	}
}

/* Adds the strip's products to sums that are by row, @pace floats apart, and then by lane. */
static void widen_across(struct hod_narrow_worker *worker, int64_t rows, int64_t pace)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_arithmetic *floats = floats_of(narrow);
	const int *copy_of = narrow->operands[HOD_NARROW_OUT].copy_of;
	struct hod_code_strip *strip = &worker->strip;
	int64_t words = strip->steps * hod_narrow_step_words(narrow);
	struct hod_tile tile = { .a_line = strip->lines * HOD_STEP_VECTORS,
				 .a_step = HOD_STEP_VECTORS,
				 .b_stride = strip->steps * HOD_STEP_WEIGHTS,
				 .c_line = pace,
				 .addend_line = pace,
				 .depth = strip->lines };

	strip->sums.values = worker->weights;
	run_kernel(narrow, strip);
	for (int v = 0; v < narrow->planes; v++) {
		int plane = hod_vector_plane(narrow->planes, v);

		for (int64_t word = 0; word < words; word += floats->tile_columns) {
			tile.b = worker->weights + plane * words + word;
			tile.columns = (int)hod_min(floats->tile_columns, words - word);
			for (int64_t row = 0; row < rows; row += floats->tile_rows) {
				tile.a = worker->x + row * tile.a_line + v;
				tile.addend = tile.c = worker->sums + row * pace +
						       copy_of[plane] * words + word;
				tile.rows = (int)hod_min(floats->tile_rows, rows - row);
				floats->outer(&tile);
			}
		}
	}
}

static void add_lines_across(struct hod_narrow_worker *worker, const struct task *task,
			     int64_t pace)
{
	const struct hod_narrow *narrow = worker->narrow;
	struct hod_code_strip *strip = &worker->strip;
	int64_t most = narrow->form.bits == 4 ? NIBBLE_LINES_ACROSS : LINES_ACROSS;
	int64_t stride = narrow->operands[HOD_NARROW_CODES].cross;

	/* Short lines that follow each other are one stream. */
	most = hod_min(hod_max(most, 2 * AHEAD_BYTES / stride), HOD_STRIP_LINES);
	most = lines_that_fit(worker, widens(narrow) ? WIDENED_LINES_ACROSS : most);
	strip->ahead = most * stride;
	for (int64_t line = 0; line < narrow->lines; line += most) {
		hod_narrow_aim(worker, &task->place, line, hod_min(most, narrow->lines - line));
		hod_narrow_stage_across(worker, task, line);
		if (widens(narrow))
			widen_across(worker, task->rows, pace);
		else
			run_rows(worker,
				 (struct hod_code_rows){ false, task->rows,
							 strip->lines * HOD_STEP_VECTORS, pace },
				 worker->sums);
	}
}

/* Sums all lines, in the worker's segment. */
static void run_across(struct hod_narrow_worker *worker, const struct task *task)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t pace = narrow->operands[HOD_NARROW_OUT].copies * worker->segment.steps *
		       hod_narrow_step_words(narrow);

	memset(worker->sums, 0, task->rows * pace * sizeof(float));
	hod_narrow_lay_out(worker, HOD_NARROW_OUT, &worker->strip.sums);
	for (int64_t point = 0; point < narrow->summed.points; point++)
		add_lines_across(worker,
				 &(struct task){ moved(task->place, &narrow->summed, point),
						 task->rows },
				 pace);
	for (int64_t row = 0; row < task->rows; row++) {
		struct hod_narrow_place place = moved_by(narrow, task->place, row, 0);

		hod_narrow_store_segment(worker, &place, worker->sums + row * pace);
	}
}

/* Does some of the @count units from @first on, for all rows, and returns how many. */
static int64_t run_units(struct hod_narrow_worker *worker, struct hod_narrow_place place,
			 int64_t first, int64_t count)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t most = even_piece(narrow->rows, ROWS_AT_ONCE), line = 0;

	if (narrow->along) {
		count = hod_min(count, PANEL_LINES / HOD_LINES_AT_ONCE);
		line = first * HOD_LINES_AT_ONCE;
	} else {
		/* Widened lines of a power of two would share a few sets of the cache. */
		hod_narrow_enter(worker, first,
				 even_piece(count, widens(narrow) ? WIDENED_STEPS - 1 :
								    HOD_SEGMENT_STEPS));
		count = worker->segment.steps;
	}
	for (int64_t row = 0; row < narrow->rows; row += most) {
		struct task task = { moved_by(narrow, place, row, line),
				     hod_min(most, narrow->rows - row) };

		if (narrow->along)
			run_along(worker, &task,
				  hod_min(count * HOD_LINES_AT_ONCE, narrow->lines - line));
		else
			run_across(worker, &task);
	}
	return count;
}

static void start_worker(struct hod_narrow_worker *worker, struct hod_narrow_run *run)
{
	const struct hod_factor *factors = run->narrow->form.factors;

	worker->table = *run->table;
	worker->run = run;
	worker->narrow = run->narrow;
	worker->segment = (struct hod_narrow_segment){ 0 };
	worker->first_block = 0;
	worker->stages_scales = true;
	memset(worker->block_at, 0, sizeof(worker->block_at));
	worker->strip = (struct hod_code_strip){
		.table = &worker->table, .quads = 3, .blocks = 1, .block_at = worker->block_at
	};
	for (int kind = 0; kind < HOD_FACTOR_OVERALL; kind++) {
		bool present = factors[kind].present || kind == HOD_FACTOR_SCALE;

		worker->strip.factors[kind] = (struct hod_strip_factor){
			.lanes.values = present ? worker->factors[kind] : NULL,
			.by_block = present && factors[kind].by_block,
			.rounding = factors[kind].rounding,
		};
	}
}

static void work(void *data, int64_t begin, int64_t end, int part)
{
	struct hod_narrow_run *run = data;
	const struct hod_narrow *narrow = run->narrow;
	struct hod_narrow_worker *worker = hod_cpu_registers(narrow->cpu, part);

	start_worker(worker, run);
	while (begin < end && !run->failed) {
		int64_t first = begin % narrow->units;

		begin += run_units(worker, moved(run->start, &narrow->kept, begin / narrow->units),
				   first, hod_min(narrow->units - first, end - begin));
	}
}

bool hod_narrow_multiply(struct hod_narrow_run *run)
{
	const struct hod_narrow *narrow = run->narrow;

	hod_cpu_parallel(narrow->parts, narrow->kept.points * narrow->units, work, run);
	return !run->failed;
}
