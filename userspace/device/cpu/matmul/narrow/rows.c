// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/matmul/narrow/rows.h"

/* Meanwhile a worker's weights hold a row plane after plane, the rests, and a row as it lies. */
#define RESTS HOD_SEGMENT_WEIGHTS
#define UNSORTED (2 * HOD_SEGMENT_WEIGHTS)

/* Whether the segment's activations lie side by side, in the order of the weights. */
static bool is_in_order(const struct hod_narrow_worker *worker)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *x = &narrow->operands[HOD_NARROW_X];
	int64_t size = hod_type_size(x->type);

	for (int field = 0; field < narrow->form.fields; field++)
		if (x->at_field[field] != field * size)
			return false;
	return x->within == narrow->form.fields * size && !worker->segment.is_short &&
	       (narrow->block == narrow->length || x->blocks == x->within * narrow->block);
}

static void fetch_in_order(const struct hod_narrow_worker *worker, const char *row, float *to)
{
	const struct hod_narrow_operand *x = &worker->narrow->operands[HOD_NARROW_X];
	int64_t size = hod_type_size(x->type);

	hod_narrow_fetch(worker->narrow, x, row + worker->segment.first * HOD_STEP_WEIGHTS * size,
			 size, worker->segment.steps * HOD_STEP_WEIGHTS, to);
}

static void fetch_planes(struct hod_narrow_worker *worker, const struct hod_narrow_place *place)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_dequant *form = &narrow->form;
	int64_t words = worker->segment.steps * hod_narrow_step_words(narrow);
	float *to = worker->weights;

	if (narrow->planes == HOD_STEP_VECTORS && is_in_order(worker)) {
		fetch_in_order(worker, place->at[HOD_NARROW_X], to + UNSORTED);
		narrow->cpu->matmul->isa->transpose(to, words, to + UNSORTED, narrow->planes, words,
						    narrow->planes);
		return;
	}
	for (int plane = 0; plane < narrow->planes; plane++, to += words) {
		if (form->by_field && plane % form->fields != form->field_at[place->position])
			memset(to, 0, words * sizeof(*to));
		else
			hod_narrow_fetch_plane(worker, HOD_NARROW_X, place->at[HOD_NARROW_X], plane,
					       to);
	}
}

/* One row of x for the segment, in the order of its steps and their vectors, @pace floats apart. */
static void stage_row(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
		      float *to, int64_t pace)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t steps = worker->segment.steps, step_words = hod_narrow_step_words(narrow);

	if (narrow->planes == 1 && pace == 1 && is_in_order(worker)) {
		fetch_in_order(worker, place->at[HOD_NARROW_X], to);
		return;
	}
	fetch_planes(worker, place);
	for (int v = 0; v < HOD_STEP_VECTORS; v++) {
		const float *from = worker->weights + hod_vector_word(narrow->planes, v) +
				    hod_vector_plane(narrow->planes, v) * steps * step_words;

		for (int64_t step = 0; step < steps; step++, from += step_words) {
			float *lanes = to + (step * HOD_STEP_WEIGHTS + v * HOD_STEP_LANES) * pace;

			if (pace == 1)
				memcpy(lanes, from, HOD_STEP_LANES * sizeof(*from));
			for (int64_t lane = 0; pace > 1 && lane < HOD_STEP_LANES; lane++)
				lanes[lane * pace] = from[lane];
		}
	}
}

void hod_narrow_stage_rows(struct hod_narrow_worker *worker, const struct task *task)
{
	const struct hod_narrow *narrow = worker->narrow;
	struct hod_narrow_staged *staged = &worker->staged[HOD_NARROW_X];
	int64_t depth = worker->segment.steps * HOD_STEP_WEIGHTS;
	int64_t width = widens(narrow) ? panel_width(narrow, task->rows) : 1;

	if (staged->is_set && staged->from == task->place.at[HOD_NARROW_X] &&
	    staged->position == task->place.position && narrow->rows <= ROWS_AT_ONCE)
		return;
	*staged = (struct hod_narrow_staged){ true, task->place.at[HOD_NARROW_X],
					      task->place.position };
	worker->stages_scales = !narrow->pairs_scales;
	if (task->rows % width)
		memset(worker->x, 0, hod_round_up(task->rows, width) * depth * sizeof(float));
	for (int64_t row = 0; row < task->rows; row++) {
		struct hod_narrow_place place = moved_by(narrow, task->place, row, 0);

		stage_row(worker, &place, worker->x + row / width * width * depth + row % width,
			  width);
		if (!narrow->digits)
			continue;
		worker->splits[row].rests = worker->weights + RESTS +
					    row * HOD_SEGMENT_WEIGHTS / HOD_STEPS_PER_REST;
		narrow->digits->split(&narrow->whole, worker->x + row * depth,
				      worker->segment.steps, worker->weights, &worker->splits[row]);
		worker->stages_scales |= !worker->splits[row].digits || worker->splits[row].n_rests;
	}
	if (narrow->form.by_field && narrow->planes == HOD_STEP_VECTORS)
		worker->strip.quads = 1U << narrow->form.field_at[task->place.position] % 2;
}

void hod_narrow_stage_across(struct hod_narrow_worker *worker, const struct task *task,
			     int64_t first)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *x = &narrow->operands[HOD_NARROW_X];
	int64_t lines = worker->strip.lines, fetched = 0;
	float column[HOD_STRIP_LINES];

	for (int64_t row = 0; row < task->rows; row++) {
		for (int v = 0; v < narrow->planes; v++) {
			int field = hod_vector_plane(narrow->planes, v) % narrow->form.fields;

			if (!v || x->at_field[field] != fetched)
				hod_narrow_fetch(narrow, x,
						 task->place.at[HOD_NARROW_X] + row * x->rows +
							 first * x->cross + x->at_field[field],
						 x->cross, lines, column);
			fetched = x->at_field[field];
			for (int64_t line = 0; line < lines; line++)
				worker->x[(row * lines + line) * HOD_STEP_VECTORS + v] =
					column[line];
		}
	}
}
