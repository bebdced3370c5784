// SPDX-License-Identifier: MIT
/* Gathers, scatters, pooling and sorts on the dense layouts that have loops of their own. */
#include "tests/support/kernel/rig.h"

static const enum hod_type types[] = { HOD_F32, HOD_S32, HOD_F64, HOD_BF16, HOD_U8 };
static const int64_t rows[] = { 1, 2, 3, 4, 7, 8, 16, 17, 32, 47, 64, 300 };

#define TYPES HOD_ARRAY_SIZE(types)
#define ROWS HOD_ARRAY_SIZE(rows)

static void start(struct kernel *kernel, enum hod_op_kind kind, uint64_t seed)
{
	kernel_init(kernel, kind, seed);
	kernel->plain_layouts = true;
}

static void add_combiner(struct kernel *kernel, enum hod_scalar_op op, enum hod_type type)
{
	int total = kernel_input(kernel, type, 0), element = kernel_input(kernel, type, 1);

	kernel_output(kernel, 0,
		      op == HOD_SCALAR_OP_COUNT ? element :
						  kernel_apply(kernel, op, type, total, element));
}

/* Some of the indices, which run from -5 to 5, are out of range on either side. */
static void gathers_match_the_model(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 2 * TYPES * ROWS; seed++) {
		int64_t dims[] = { (seed < TYPES * ROWS ? 900 : 12000) / rows[seed % ROWS],
				   rows[seed % ROWS] };
		enum hod_type type = types[seed % TYPES];
		struct hod_term term = { .max = 3 };
		struct kernel kernel;

		start(&kernel, HOD_OP_MAP, seed);
		kernel_operand(&kernel, HOD_WRITE, type, 2, dims, 0);
		kernel_operand(&kernel, HOD_READ, type, 2, dims, seed % 7 ? 1 : 0);
		term.operand = kernel_operand(&kernel, HOD_INDEX, seed % 11 ? HOD_S32 : HOD_S64, 2,
					      dims, 2);
		kernel_displace(&kernel, 1, &term);
		kernel_output(&kernel, 0, kernel_input(&kernel, type, 1));
		kernel_check(&kernel);
	}
}

static void scatters_match_the_model(void **state)
{
	static const enum hod_scalar_op ops[] = { HOD_ADD, HOD_MAXIMUM, HOD_SCALAR_OP_COUNT };

	(void)state;
	for (uint64_t seed = 0; seed < 3 * TYPES * ROWS; seed++) {
		struct hod_term term = { .bias = seed % 7 == 6, .max = 3 };
		int64_t dims[] = { 40, rows[seed % ROWS] };
		enum hod_type type = types[seed % TYPES];
		struct kernel kernel;

		start(&kernel, HOD_OP_SCATTER, seed);
		add_combiner(&kernel, ops[seed / (TYPES * ROWS)], type);
		kernel_operand(&kernel, HOD_UPDATE, type, 2, dims, seed % 11 ? 1 : 0);
		kernel_operand(&kernel, HOD_READ, type, 2, dims, 0);
		term.operand = kernel_operand(&kernel, HOD_INDEX, HOD_S32, 2, dims, 2);
		kernel_displace(&kernel, 0, &term);
		kernel_check(&kernel);
	}
}

static int64_t pick_window(struct kernel *kernel, int64_t size, struct hod_window_dim *dim)
{
	dim->size = kernel_pick(kernel, 1, 4);
	dim->stride = kernel_pick(kernel, 1, 4);
	dim->pad_low = kernel_pick(kernel, -1, 5);
	dim->pad_high = kernel_pick(kernel, -1, 5);
	dim->window_dilation = kernel_pick(kernel, 1, 2);
	return (size + dim->pad_low + dim->pad_high - 1 - (dim->size - 1) * dim->window_dilation) /
		       dim->stride +
	       1;
}

static void pooled_planes_match_the_model(void **state)
{
	static const enum hod_scalar_op ops[] = { HOD_ADD, HOD_MAXIMUM, HOD_MINIMUM };

	(void)state;
	for (uint64_t seed = 0; seed < 90; seed++) {
		int64_t input[] = { 2, 30, seed % 10 ? 35 + (int64_t)seed : 700 },
			count[] = { 2, 0, 0 };
		enum hod_type type = types[seed / 3 % 3];
		struct hod_window_dim window[3];
		struct kernel kernel;

		start(&kernel, HOD_OP_REDUCE_WINDOW, seed);
		add_combiner(&kernel, ops[seed % 3], type);
		for (int d = 0; d < 3; d++) {
			window[d] = (struct hod_window_dim){ 1, 1, 0, 0, 1, 1, false };
			if (d)
				count[d] = pick_window(&kernel, input[d], &window[d]);
		}
		kernel.op.n_window = 3;
		kernel.op.window = window;
		kernel_operand(&kernel, HOD_WRITE, type, 3, count, 0);
		kernel_operand(&kernel, HOD_READ, type, 3, input, 0);
		kernel_operand(&kernel, HOD_READ, type, 0, NULL, 0);
		kernel_check(&kernel);
	}
}

static void short_sorts_match_the_model(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 2 * ROWS; seed++) {
		int64_t dims[] = { 3, 1100 / rows[seed % ROWS], rows[seed % ROWS] };
		enum hod_type type = types[seed % TYPES];
		struct kernel kernel;
		int a, b;

		start(&kernel, HOD_OP_SORT, seed);
		for (int i = 0; i < 4; i++)
			kernel_operand(&kernel, i < 2 ? HOD_WRITE : HOD_READ,
				       i % 2 ? HOD_S32 : type, 3, dims, 0);
		a = kernel_input(&kernel, type, 0);
		b = kernel_input(&kernel, type, 1);
		kernel_output(&kernel, 0,
			      kernel_compare(&kernel,
					     (seed < ROWS ? HOD_LT : HOD_GT) + HOD_TOTAL_ORDER, a,
					     b));
		kernel_check(&kernel);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gathers_match_the_model),
		cmocka_unit_test(scatters_match_the_model),
		cmocka_unit_test(pooled_planes_match_the_model),
		cmocka_unit_test(short_sorts_match_the_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
