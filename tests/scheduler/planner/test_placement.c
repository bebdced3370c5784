// SPDX-License-Identifier: MIT
/* Parameters whose places the caller has fixed. */
#include "tests/support/plan_rig.h"

#define DOT(a, b) " = dot(" a ", " b "), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
#define MATRIX (64 * HOD_KIB)

static const char layers[] = "e { x = f32[128,128] parameter(0)\n u = f32[128,128] parameter(1)\n"
			     "v = f32[128,128] parameter(2)\n w = f32[128,128] parameter(3)\n"
			     "unused = f32[128,128] parameter(4)\n"
			     "a" DOT("x", "u") "b" DOT("a", "v") "c" DOT("b", "w") "}";

static void they_lie_there_at_every_budget(void **state)
{
	const struct hod_placement places[] = { { 1, HOD_TIER_DEVICE, MATRIX },
						{ 2, HOD_TIER_HOST, 2 * MATRIX },
						{ 3, HOD_TIER_INPUT, 0 },
						{ 4, HOD_TIER_DEVICE, 0 } };
	const int64_t budgets[] = { HOD_NO_LIMIT, 0, 4 * MATRIX, 20 * MATRIX };
	struct plan_rig rig;

	(void)state;
	plan_rig_open(&rig, layers);
	rig.request.placements = (struct hod_placements){ places, HOD_ARRAY_SIZE(places) };
	rig.request.quick = true;
	for (size_t i = 0; i < HOD_ARRAY_SIZE(budgets); i++) {
		const struct hod_schedule *plan = plan_rig_plan(&rig, budgets[i]);

		assert_true(plan->minimum_bytes > 2 * MATRIX);
		for (size_t k = 0; k < HOD_ARRAY_SIZE(places); k++) {
			const struct hod_buffer *buffer = hod_buffer_of(
				plan->program,
				&plan->program->parameters.items[places[k].parameter].view);

			assert_int_equal(buffer->tier, places[k].tier);
			assert_int_equal(buffer->offset, places[k].offset);
		}
	}
	plan_rig_close(&rig);
}

static void places_that_overlap_are_refused(void **state)
{
	const struct hod_placement places[] = { { 1, HOD_TIER_DEVICE, 0 },
						{ 2, HOD_TIER_DEVICE, MATRIX / 2 } };
	struct hod_diag diag = { 0 };
	struct hod_schedule *plan;
	struct plan_rig rig;

	(void)state;
	plan_rig_open(&rig, layers);
	rig.request.placements = (struct hod_placements){ places, HOD_ARRAY_SIZE(places) };
	assert_int_equal(hod_plan_program(rig.module->arena, rig.program, &rig.request, &plan,
					  &diag),
			 -EINVAL);
	assert_non_null(strstr(diag.message, "parameter 2"));
	plan_rig_close(&rig);
}

/* Its input has another size in each plan of a pool, and the weights would have to slide. */
static void a_large_weight_lies_below_the_inputs(void **state)
{
	const int64_t budgets[] = { HOD_NO_LIMIT, 2 * HOD_MIB };
	struct plan_rig rig;

	(void)state;
	plan_rig_open(&rig, "e { x = f32[3,512] parameter(0)\n w = f32[512,512] parameter(1)\n"
			    "y" DOT("x", "w") "}");
	for (size_t i = 0; i < HOD_ARRAY_SIZE(budgets); i++) {
		const struct hod_program *program = plan_rig_plan(&rig, budgets[i])->program;
		const struct hod_buffer *weight = hod_buffer_of(program,
								&program->parameters.items[1].view);

		assert_int_equal(weight->tier, HOD_TIER_DEVICE);
		assert_int_equal(weight->offset, 0);
	}
	plan_rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(they_lie_there_at_every_budget),
		cmocka_unit_test(places_that_overlap_are_refused),
		cmocka_unit_test(a_large_weight_lies_below_the_inputs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
