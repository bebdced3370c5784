// SPDX-License-Identifier: MIT
/* More memory makes no plan over 2% slower. tools/bench/budgets.py sweeps any module. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/plan_rig.h"
#include "userspace/target/target.h"

#define CASE(name) "tests/corpus/cases/" name "/module.hlo"
#define TOLERANCE 1.02

/* On a GPU's link these small cases are bound by latency, where the search is at its least steady. */
static void expect_no_slowdown(const char *path, int64_t smallest, int64_t largest)
{
	double first = 0, best = INFINITY;
	struct plan_rig rig;

	plan_rig_open_file(&rig, path);
	assert_true(hod_target_preset("h100", 1, &rig.request.costs.target));
	for (int64_t budget = smallest; budget <= largest; budget += budget / 7) {
		double seconds = plan_rig_plan(&rig, budget)->prediction.seconds;

		if (seconds > TOLERANCE * best)
			fail_msg("%lld bytes take %.3f times as long as fewer", (long long)budget,
				 seconds / best);
		first = first ?: seconds;
		best = fmin(best, seconds);
	}
	assert_true(best < first / TOLERANCE);
	plan_rig_close(&rig);
}

static void unrolled_forward_step(void **state)
{
	(void)state;
	expect_no_slowdown(CASE("gpt2_forward"), 135397, 180000);
}

static void loop_with_a_cache(void **state)
{
	(void)state;
	expect_no_slowdown(CASE("kv_cache_decode"), 60000, 500000);
}

static void scan_with_annotations(void **state)
{
	(void)state;
	expect_no_slowdown(CASE("mlp_scan_offload"), 150000, 800000);
}

/* At 64 KiB a kernel just fits untiled, and leaves no room for a collective in flight. */
static void collectives_beside_a_kernel_that_just_fits(void **state)
{
	(void)state;
	expect_no_slowdown(CASE("data_parallel_4ranks"), 57344, 64 * HOD_KIB);
}

/* Fine tiles make so large a program that a search which began with them could try nothing else. */
static void a_large_model_near_its_minimum(void **state)
{
	(void)state;
	expect_no_slowdown("tests/corpus/large/gpt2_124m_forward/module.hlo", 917504, HOD_MIB);
}

/* The few weights that do not fit must be spread out, and activations must keep out of their slot. */
static void a_model_that_nearly_fits_hides_its_compute(void **state)
{
	enum {
		LAYERS = 400
	};
	struct plan_rig rig;
	size_t size;
	char *text;
	FILE *file = open_memstream(&text, &size);

	(void)state;
	fprintf(file, "HloModule m\nENTRY e {\n  x0 = bf16[16,8192] parameter(%d)\n", LAYERS);
	for (int i = 0; i < LAYERS; i++) {
		fprintf(file, "  w%d = bf16[8192,8192] parameter(%d)\n", i, i);
		fprintf(file, "  d%d = bf16[16,8192] dot(x%d, w%d), ", i, i, i);
		fputs("lhs_contracting_dims={1}, rhs_contracting_dims={0}\n", file);
		fprintf(file, "  x%d = bf16[16,8192] tanh(d%d)\n", i + 1, i);
	}
	fputs("}\n", file);
	fclose(file);
	plan_rig_open(&rig, text);
	assert_true(hod_target_preset("h100", 1, &rig.request.costs.target));
	for (int gib = 44; gib <= 45; gib++) {
		const struct hod_schedule *plan = plan_rig_plan(&rig, gib * HOD_GIB);

		assert_true(plan->prediction.seconds < 1.1 * plan->bound_seconds);
	}
	plan_rig_close(&rig);
	free(text);
}

/* A chain over the rows of the logits would read the whole output layer twice for each tile. */
static void no_chain_rereads_a_weight_that_fills_the_budget(void **state)
{
	struct plan_rig rig;
	const struct hod_schedule *plan;

	(void)state;
	plan_rig_open_file(&rig, "tests/corpus/large/llama3_8b_unrolled/module.hlo");
	assert_true(hod_target_preset("h100", 1, &rig.request.costs.target));
	rig.request.quick = true;
	plan = plan_rig_plan(&rig, HOD_GIB);
	assert_true(plan->prediction.to_device_bytes < 160 * HOD_GIB);
	plan_rig_close(&rig);
}

/* The scores of one layer just fit 6 GiB, so room for the packer's waste must come from elsewhere. */
static void packing_does_not_crowd_out_a_working_set(void **state)
{
	struct plan_rig rig;
	double tight, roomy;

	(void)state;
	plan_rig_open_file(&rig, "tests/corpus/large/llama3_8b_unrolled/module.hlo");
	assert_true(hod_target_preset("h100", 1, &rig.request.costs.target));
	tight = plan_rig_plan(&rig, 6 * HOD_GIB)->prediction.seconds;
	roomy = plan_rig_plan(&rig, 12 * HOD_GIB)->prediction.seconds;
	assert_true(tight < 1.5 * roomy);
	plan_rig_close(&rig);
}

/* Tiles may change rounding, and with free links they gain nothing. */
static void a_budget_that_just_holds_every_kernel_needs_no_tiles(void **state)
{
	struct plan_rig rig;
	int64_t whole;

	(void)state;
	plan_rig_open(
		&rig,
		"HloModule m\nENTRY e {\n"
		"  a = f32[301,301] parameter(0)\n"
		"  b = f32[301,301] parameter(1)\n"
		"  c = f32[301,301] parameter(2)\n"
		"  ab = f32[301,301] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
		"  ROOT abc = f32[301,301] dot(ab, c), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
		"}\n");
	for (int link = 0; link < HOD_LINK_COUNT; link++)
		rig.request.costs.target.links[link] = (struct hod_link){ .bandwidth = 1e15 };
	rig.request.never_split = true;
	whole = plan_rig_plan(&rig, 0)->minimum_bytes;
	rig.request.never_split = false;
	assert_int_equal(plan_rig_plan(&rig, whole + 1)->split_operations, 0);
	assert_int_not_equal(plan_rig_plan(&rig, whole - 1)->split_operations, 0);
	plan_rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(unrolled_forward_step),
		cmocka_unit_test(loop_with_a_cache),
		cmocka_unit_test(scan_with_annotations),
		cmocka_unit_test(collectives_beside_a_kernel_that_just_fits),
		cmocka_unit_test(a_large_model_near_its_minimum),
		cmocka_unit_test(a_model_that_nearly_fits_hides_its_compute),
		cmocka_unit_test(no_chain_rereads_a_weight_that_fills_the_budget),
		cmocka_unit_test(packing_does_not_crowd_out_a_working_set),
		cmocka_unit_test(a_budget_that_just_holds_every_kernel_needs_no_tiles),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
