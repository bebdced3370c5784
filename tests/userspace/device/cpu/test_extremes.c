// SPDX-License-Identifier: MIT
/* Argmax, argmin, maxima and minima, among ties, zeros of both signs, infinities and NaN. */
#include <inttypes.h>
#include <math.h>

#include "compiler/program/combiner.h"
#include "tests/support/kernel/rig.h"

/* As JAX spells it; if @last, the highest index wins a tie. */
static void build_argmax(struct kernel *kernel, enum hod_type type, enum hod_type index_type,
			 bool smallest, bool last)
{
	int best = kernel_input(kernel, type, 0), old = kernel_input(kernel, index_type, 1);
	int value = kernel_input(kernel, type, 2), new = kernel_input(kernel, index_type, 3);
	int beats = kernel_compare(kernel, smallest ? HOD_LT : HOD_GT, best, value);
	int keeps = kernel_apply(kernel, HOD_OR, HOD_PRED, beats,
				 kernel_compare(kernel, HOD_NE, best, best));
	int ties = kernel_compare(kernel, HOD_EQ, best, value);
	int first = kernel_compare(kernel, last ? HOD_GT : HOD_LT, old, new);
	int stays = kernel_apply(kernel, HOD_OR, HOD_PRED, keeps,
				 kernel_apply(kernel, HOD_AND, HOD_PRED, ties, first));
	int place = kernel_select(kernel, stays, old, new);

	kernel_output(kernel, 0, kernel_select(kernel, keeps, best, value));
	kernel_output(kernel, 1, place);
	kernel->op.order = hod_combiner_order(&kernel->op.expr, 2);
}

/* Few rows get a special value, and in a third of the kernels none lies beyond zero. */
static void fill(struct kernel *kernel, int operand, bool smallest, double nan)
{
	const double specials[] = { -0.0, 0, -0.0, 0, INFINITY, -INFINITY, nan };
	const struct hod_view *view = &kernel->views[operand];
	int64_t count = hod_view_elements(view), top = kernel_pick(kernel, 0, 2) * 50;
	int64_t rarity = kernel_pick(kernel, 0, 1) ? 20 : count;

	for (int64_t place = 0; place < count; place++) {
		double value = (double)kernel_pick(kernel, -100, top) * (smallest ? -1 : 1);

		if (hod_type_is_float(view->type) && !kernel_pick(kernel, 0, rarity))
			value = specials[kernel_pick(kernel, 0, top ? 6 : 3)];
		kernel_set(kernel, operand, place, model_encode(view->type, value));
	}
}

static void searches_match_the_model(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 260; seed++) {
		enum hod_type types[] = { seed % 6 < 2 ? HOD_F32 : seed % HOD_TYPE_COUNT,
					  seed % 5 ? HOD_S32 : HOD_S64 };
		bool smallest = seed % 2, last = seed % 11 == 10, rises = seed % 7;
		int rank = 1 + (int)(seed % 3), dim;
		int64_t dims[HOD_MAX_RANK], after;
		struct kernel kernel;

		kernel_init(&kernel, HOD_OP_REDUCE, seed);
		build_argmax(&kernel, types[0], types[1], smallest, last);
		kernel_pick_dims(&kernel, rank, seed % 40 ? 5000 : 100000, dims);
		dim = (int)kernel_pick(&kernel, 0, rank - 1);
		if (seed % 40 == 0 && hod_product(dims, rank) / dims[dim] < 300)
			dims[dim] = 100000 / (hod_product(dims, rank) / dims[dim]);
		kernel.op.reduced = 1U << dim;
		for (int i = 0; i < 2; i++)
			kernel_operand(&kernel, HOD_WRITE, types[i], rank, dims, kernel.op.reduced);
		fill(&kernel, kernel_operand(&kernel, HOD_READ, types[0], rank, dims, 0), smallest,
		     NAN);
		kernel_operand(&kernel, HOD_READ, types[1], rank, dims, ~kernel.op.reduced);
		after = hod_product(dims + dim + 1, rank - dim - 1);
		for (int64_t i = 0; rises && i < dims[dim]; i++)
			kernel_set(&kernel, 3, i * after, seed % 4 == 3 ? 2 * i + 3 : i);
		for (int i = 0; i < 2; i++)
			kernel_operand(&kernel, HOD_READ, types[i], rank, dims, UINT32_MAX);
		if (seed % 9)
			kernel_set(&kernel, 4, 0, model_encode(types[0], smallest ? 100 : -100));
		/* As JAX starts. */
		if (seed % 12 < 2) {
			kernel_set(&kernel, 4, 0,
				   model_encode(HOD_F32, smallest ? INFINITY : -INFINITY));
			kernel_set(&kernel, 5, 0, 0);
		}
		assert_int_equal(hod_reduce_extreme(&kernel.op).dim, last ? HOD_NONE : dim);
		kernel_check(&kernel);
	}
}

static void check_fold(struct kernel *kernel, int level)
{
	char *expected[KERNEL_MAX_OPERANDS], *actual[KERNEL_MAX_OPERANDS];
	const int64_t *dims = kernel->views->dims;

	kernel_copy_memory(kernel, expected);
	model_run(kernel, expected);
	kernel_run(kernel, level, 2, actual);
	for (int64_t row = 0; row < dims[0]; row++) {
		uint64_t got = kernel_get(kernel, actual, 0, row * dims[1]);
		uint64_t want = kernel_get(kernel, expected, 0, row * dims[1]);

		if (got != want &&
		    !(isnan(model_decode(HOD_F32, got)) && isnan(model_decode(HOD_F32, want))))
			fail_msg("seed %" PRIu64 ": %#" PRIx64 ", not %#" PRIx64, kernel->seed, got,
				 want);
	}
	kernel_free_memory(kernel, actual);
	kernel_free_memory(kernel, expected);
}

static void maxima_keep_nan_and_the_sign_of_zero(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 300; seed++) {
		bool smallest = seed % 2;
		struct kernel kernel;
		int64_t dims[2];
		int value;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		kernel.op.reduced = 2;
		dims[0] = kernel_pick(&kernel, 1, 80);
		dims[1] = kernel_pick(&kernel, 1, 200);
		kernel_operand(&kernel, HOD_WRITE, HOD_F32, 2, dims, 2);
		fill(&kernel, kernel_operand(&kernel, HOD_READ, HOD_F32, 2, dims, 0), smallest,
		     seed & 2 ? NAN : -NAN);
		value = kernel_input(&kernel, HOD_F32, 1);
		kernel_output(&kernel, 0,
			      kernel_reduce(&kernel, smallest ? HOD_MINIMUM : HOD_MAXIMUM, value,
					    kernel_constant(&kernel, HOD_F32,
							    smallest ? INFINITY : -INFINITY)));
		check_fold(&kernel, (int)(seed % KERNEL_LEVELS));
		kernel_free(&kernel);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(searches_match_the_model),
		cmocka_unit_test(maxima_keep_nan_and_the_sign_of_zero),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
