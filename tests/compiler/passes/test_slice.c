// SPDX-License-Identifier: MIT
/* Stacks that are taken apart into their slices. */
#include "tests/support/sketch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "compiler/passes/unroll.h"

#define SLICES 2
#define PACE INT64_C(16)

/* Uses one stack twice, as an unrolled loop does. Returns the starts that slicing leaves. */
static int count_starts(struct sketch *s, int64_t pieces)
{
	int stack = sketch_device(s, SLICES * PACE), starts = 0;
	int64_t piece = PACE / pieces, *paces;

	for (int round = 0; round < 2; round++) {
		hod_vec_push(s->arena, &s->program.main, hod_op_new_start(&s->program, stack));
		for (int i = 0; i < SLICES; i++) {
			struct hod_view view = sketch_range(stack, i * PACE, piece);

			if (pieces > 1) {
				sketch_loop(s, pieces);
				sketch_fill(s, sketch_moving(s, view, 0, pieces, piece));
				sketch_end(s);
			} else {
				sketch_fill(s, view);
			}
			sketch_use(s, sketch_range(stack, i * PACE + 1, PACE - 1));
		}
	}
	paces = hod_new(s->arena, int64_t, s->program.buffers.count);
	paces[stack] = PACE;
	hod_pass_slice(&s->program, paces, false);
	hod_vec_for_each(op, &s->program.main)
		starts += (*op)->kind == HOD_OP_BARRIER;
	return starts;
}

static void a_slice_that_is_written_whole_needs_no_start(void **state)
{
	assert_int_equal(count_starts(*state, 1), 0);
}

/* Without it, the planner would load what the slice held before, which is nothing. */
static void a_slice_that_a_loop_fills_keeps_its_start(void **state)
{
	assert_int_equal(count_starts(*state, 4), 2 * SLICES);
}

/* What unrolling finds of a loop that fills @bytes, further on by PACE each time. */
static int64_t pace_of_filling(struct sketch *s, int64_t bytes)
{
	int buffer = sketch_device(s, (SLICES - 1) * PACE + bytes);

	sketch_loop(s, SLICES);
	sketch_fill(s, sketch_moving(s, sketch_range(buffer, 0, bytes), 0, SLICES, PACE));
	sketch_end(s);
	return hod_pass_unroll(s->arena, &s->program, 100)[buffer];
}

static void only_iterations_that_keep_apart_make_a_stack(void **state)
{
	assert_int_equal(pace_of_filling(*state, PACE), PACE);
	assert_int_equal(pace_of_filling(*state, PACE + 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SKETCH_TEST(a_slice_that_is_written_whole_needs_no_start),
		SKETCH_TEST(a_slice_that_a_loop_fills_keeps_its_start),
		SKETCH_TEST(only_iterations_that_keep_apart_make_a_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
