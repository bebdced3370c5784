// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "scheduler/cost/cost.h"

#define assert_seconds(got, expected) assert_float_equal((got) / (expected), 1, 1e-6)

static struct hod_costs generic(int threads)
{
	struct hod_costs costs = {};

	hod_target_generic_cpu(&costs.target, threads);
	return costs;
}

static struct hod_op dot_of(struct hod_view *views, int64_t m, int64_t n, int64_t k)
{
	const int64_t strides[3][3] = { { n, 1, 0 }, { k, 0, 1 }, { 0, 1, n } };

	for (int i = 0; i < 3; i++) {
		views[i] = (struct hod_view){ .type = HOD_F32, .rank = 3, .dims = { m, n, k } };
		memcpy(views[i].strides, strides[i], sizeof(strides[i]));
	}
	return (struct hod_op){
		.kind = HOD_OP_DOT, .n_operands = 3, .operands = views, .share = 1
	};
}

static double dot_seconds(const struct hod_costs *costs, int64_t m, int64_t n, int64_t k)
{
	struct hod_view views[3];
	struct hod_op dot = dot_of(views, m, n, k);

	return hod_cost_kernel(costs, &dot);
}

static int64_t dot_scratch(int threads, int64_t m, int64_t n, int64_t k)
{
	struct hod_costs costs = generic(threads);
	struct hod_view views[3];
	struct hod_op dot = dot_of(views, m, n, k);

	return hod_scratch_bytes(&costs.target, &dot);
}

static void a_large_dot_runs_at_the_full_rate(void **state)
{
	struct hod_costs costs = generic(1);

	(void)state;
	costs.target.flops[HOD_F32] = 2e12;
	costs.target.memory_bandwidth = 1e12;
	assert_float_equal(dot_seconds(&costs, 10000, 10000, 10000), 1, 0.01);
}

static void a_thin_dot_is_bound_by_memory(void **state)
{
	struct hod_costs costs = generic(1);

	(void)state;
	costs.target.flops[HOD_F32] = 1e15;
	costs.target.memory_bandwidth = 4e8;
	assert_float_equal(dot_seconds(&costs, 1, 10000, 10000), 1, 0.01);
}

static void tiles_cost_more_than_the_whole(void **state)
{
	struct hod_costs costs = generic(1);
	double whole = dot_seconds(&costs, 512, 512, 512);

	(void)state;
	assert_true(2 * dot_seconds(&costs, 512, 256, 512) > whole);
	assert_true(2 * dot_seconds(&costs, 512, 256, 512) < 1.1 * whole);
	assert_true(64 * dot_seconds(&costs, 512, 8, 512) > 2 * whole);
}

static void a_measurement_wins_in_proportion(void **state)
{
	const double measured[] = { -1, 8 };
	struct hod_costs costs = generic(1);
	double modelled = dot_seconds(&costs, 8, 8, 8);
	struct hod_view views[3];
	struct hod_op dot = dot_of(views, 8, 8, 8);

	(void)state;
	costs.measured = measured;
	costs.n_measured = 2;
	assert_seconds(hod_cost_kernel(&costs, &dot), modelled);
	dot.origin = 1;
	dot.share = 0.25;
	assert_seconds(hod_cost_kernel(&costs, &dot), 2);
	dot.origin = 2;
	assert_seconds(hod_cost_kernel(&costs, &dot), modelled);
}

static void maps_cost_what_they_compute(void **state)
{
	struct hod_node nodes[] = {
		{ .kind = HOD_NODE_INPUT, .type = HOD_F32, .detail = 1 },
		{ .kind = HOD_NODE_APPLY, .type = HOD_F32, .op = HOD_NEGATE },
		{ .kind = HOD_NODE_OUTPUT, .type = HOD_F32, .args = { 1 } },
	};
	struct hod_view view = {
		.type = HOD_F32, .rank = 1, .dims = { 1000000 }, .strides = { 1 }
	};
	struct hod_view views[] = { view, view };
	struct hod_op map = { .n_operands = 2, .operands = views, .expr = { 3, nodes } };
	struct hod_costs costs = generic(1);

	(void)state;
	costs.target.launch_seconds = 0;
	costs.target.memory_bandwidth = 8e6;
	costs.target.element_rate = 8e6;
	assert_true(hod_cost_kernel(&costs, &map) > 1);
	assert_true(hod_cost_kernel(&costs, &map) < 1.25);
	nodes[1].op = HOD_SINH;
	assert_true(hod_cost_kernel(&costs, &map) > 2);
}

static void transfers_are_counted_in_runs(void **state)
{
	const struct hod_term row = { .operand = 2, .max = 99, .stride = 10 };
	struct hod_view dense = { .rank = 3, .dims = { 4, 5, 10 }, .strides = { 50, 10, 1 } };
	struct hod_view views[] = { dense, dense, { .rank = 3, .dims = { 4, 5, 10 } } };
	struct hod_op transfer = { .kind = HOD_OP_TRANSFER, .n_operands = 3, .operands = views };

	(void)state;
	assert_int_equal(hod_transfer_runs(&transfer), 1);
	views[1].strides[0] = 70;
	assert_int_equal(hod_transfer_runs(&transfer), 4);
	views[1].n_terms = 1;
	views[1].terms = &row;
	assert_int_equal(hod_transfer_runs(&transfer), 4);
	views[2].strides[1] = 1;
	assert_int_equal(hod_transfer_runs(&transfer), 20);
}

static void collectives_follow_a_ring(void **state)
{
	struct hod_view view = { .type = HOD_U8, .rank = 1, .dims = { 400 }, .strides = { 1 } };
	struct hod_view views[] = { view, view };
	struct hod_op op = { .n_operands = 2, .operands = views, .groups.size = 4 };
	struct hod_costs costs = generic(1);

	(void)state;
	costs.target.launch_seconds = 0;
	costs.target.links[HOD_LINK_NETWORK] = (struct hod_link){ .latency = 1, .bandwidth = 10 };
	op.collective = HOD_ALL_REDUCE;
	assert_seconds(hod_cost_collective(&costs, &op), 6 * 11);
	op.collective = HOD_COLLECTIVE_PERMUTE;
	assert_seconds(hod_cost_collective(&costs, &op), 41);
	op.collective = HOD_ALL_GATHER;
	views[1].dims[0] = 100;
	assert_seconds(hod_cost_collective(&costs, &op), 3 * 11);
}

static void scratch_grows_with_the_kernel_up_to_a_limit(void **state)
{
	int64_t most = generic(1).target.scratch_per_thread;

	(void)state;
	assert_int_equal(dot_scratch(1, 64, 64, 64), 0);
	assert_int_equal(dot_scratch(1, 1, 50000, 768), 0);
	assert_int_equal(dot_scratch(1, 256, 256, 256), 192 * HOD_KIB);
	assert_int_equal(dot_scratch(8, 256, 256, 256), 0);
	assert_int_equal(dot_scratch(1, 4096, 4096, 4096), most);
	assert_int_equal(dot_scratch(3, 4096, 4096, 4096), 3 * most);
}

static struct hod_costs gpu(void)
{
	struct hod_costs costs = generic(1);

	costs.target.multiprocessors = 100;
	costs.target.flops[HOD_F32] = 400e12;
	costs.target.element_rate = 25e12;
	costs.target.memory_bandwidth = 1e18;
	costs.target.launch_seconds = 0;
	return costs;
}

static void a_gpu_multiplies_in_whole_waves_and_faster_in_tf32(void **state)
{
	struct hod_costs costs = gpu();
	struct hod_view views[3];
	struct hod_op dot = dot_of(views, 1280, 1280, 4096);
	double one_wave = hod_cost_kernel(&costs, &dot);

	(void)state;
	assert_float_equal(dot_seconds(&costs, 1280 + 128, 1280, 4096) / one_wave, 2, 0.01);
	dot.precision = HOD_DOT_TF32;
	assert_float_equal(one_wave / hod_cost_kernel(&costs, &dot), 8, 0.01);
}

static void a_cpu_pays_for_each_place_of_a_scatter(void **state)
{
	struct hod_view rows = {
		.type = HOD_F32, .rank = 2, .dims = { 1000, 512 }, .strides = { 512, 1 }
	};
	struct hod_view views[] = {
		rows,
		rows,
		{ .role = HOD_INDEX, .rank = 2, .dims = { 1000, 512 }, .strides = { 1, 0 } }
	};
	struct hod_op scatter = { .kind = HOD_OP_SCATTER, .n_operands = 3, .operands = views };
	struct hod_costs cpu = generic(1), card = gpu();
	double on_cpu = hod_cost_kernel(&cpu, &scatter), on_card = hod_cost_kernel(&card, &scatter);

	(void)state;
	views[2].strides[1] = 1000;
	assert_true(hod_cost_kernel(&cpu, &scatter) > 2 * on_cpu);
	assert_float_equal(hod_cost_kernel(&card, &scatter) / on_card, 1, 1e-3);
}

static void scratch_and_fusion_follow_the_target(void **state)
{
	struct hod_target target = gpu().target, cpu = generic(1).target;
	struct hod_view views[3];
	struct hod_op dot = dot_of(views, 16384, 4096, 4096);

	(void)state;
	assert_int_equal(hod_scratch_bytes(&target, &dot), 32 * HOD_MIB);
	assert_true(hod_target_fusion(&target)->short_row > hod_target_fusion(&cpu)->short_row);
	target.for_xla = true;
	assert_int_equal(hod_scratch_bytes(&target, &dot), hod_scratch_bytes(&cpu, &dot));
	assert_ptr_equal(hod_target_fusion(&target), hod_target_fusion(&cpu));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_large_dot_runs_at_the_full_rate),
		cmocka_unit_test(a_thin_dot_is_bound_by_memory),
		cmocka_unit_test(tiles_cost_more_than_the_whole),
		cmocka_unit_test(a_measurement_wins_in_proportion),
		cmocka_unit_test(maps_cost_what_they_compute),
		cmocka_unit_test(transfers_are_counted_in_runs),
		cmocka_unit_test(collectives_follow_a_ring),
		cmocka_unit_test(scratch_grows_with_the_kernel_up_to_a_limit),
		cmocka_unit_test(a_gpu_multiplies_in_whole_waves_and_faster_in_tf32),
		cmocka_unit_test(a_cpu_pays_for_each_place_of_a_scatter),
		cmocka_unit_test(scratch_and_fusion_follow_the_target),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
