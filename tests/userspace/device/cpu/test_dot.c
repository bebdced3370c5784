// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "tests/support/gpu_rig.h"
#include "tests/support/product_rig.h"

enum {
	OUT,
	LHS,
	RHS,
	ADDEND
};
enum {
	M,
	N,
	K
};

static void multiply(struct product_rig *rig)
{
	const struct hod_view *views = rig->views;
	int k = views->rank - 1;
	int64_t index[HOD_MAX_RANK] = {};

	do {
		const double *lhs = rig_at(rig, LHS, index), *rhs = rig_at(rig, RHS, index);
		double sum = rig->op.n_operands > ADDEND ? *rig_at(rig, ADDEND, index) : 0;

		for (int64_t i = 0; i < views->dims[k]; i++)
			sum += lhs[i * views[LHS].strides[k]] * rhs[i * views[RHS].strides[k]];
		*rig_at(rig, OUT, index) = sum;
	} while (rig_next(index, views->dims, k));
}

/* Either matrix dimension is the adjacent one. Others may have gaps, and inputs' may run back. */
static void lay_out(struct product_rig *rig, int operand, int first, int second)
{
	struct hod_view *view = &rig->views[operand];
	int batch = view->rank - 3, order[HOD_MAX_RANK];
	bool transposed = rig_random(rig, 0, 1), dense = rig->dense || rig_random(rig, 0, 1);
	int64_t stride = 1;

	order[0] = batch + (transposed ? first : second);
	for (int i = 1; i < batch + 2; i++)
		order[i] = batch + 1 - i;
	order[1] = batch + (transposed ? second : first);
	/* As in attention, where heads lie between the rows and the columns. */
	if (batch && !dense && rig_random(rig, 0, 1)) {
		order[2] = order[1];
		order[1] = batch - 1;
	}
	for (int i = 0; i < batch + 2; i++) {
		int d = order[i];

		if (operand != OUT && d < batch && !rig_random(rig, 0, 3))
			continue;
		view->strides[d] = i && operand != OUT && !rig_random(rig, 0, 15) ? -stride :
										    stride;
		stride = stride * view->dims[d] + (dense ? 0 : rig_random(rig, 0, 5));
	}
}

static void check_dot(struct product_rig *rig, const int64_t *dims, int rank)
{
	int64_t addend = rig_random(rig, 0, 3);

	for (int i = OUT; i <= ADDEND; i++) {
		rig->views[i].rank = rank;
		memcpy(rig->views[i].dims, dims, rank * sizeof(*dims));
	}
	lay_out(rig, OUT, M, N);
	lay_out(rig, LHS, M, K);
	lay_out(rig, RHS, K, N);
	rig->op = (struct hod_op){ .kind = HOD_OP_DOT, .n_operands = addend < 2 ? 4 : 3 };
	rig->in_place = addend == 0;
	if (rig->in_place)
		rig->views[ADDEND] = rig->views[OUT];
	else
		rig->views[ADDEND].strides[rank - 3 + N] = rig_random(rig, 0, 3) ? 1 : 2;
	product_rig_check(rig, multiply);
}

/* Dots of @batch_rank dimensions up to @most[0], and m, n and k between @least and @most[1...]. */
static void check_dots(int count, int batch_rank, const int64_t *least, const int64_t *most)
{
	for (int seed = 0; seed < count; seed++) {
		struct product_rig rig = { .seed = seed };
		int batch = (int)rig_random(&rig, 0, batch_rank);
		int64_t dims[HOD_MAX_RANK];

		for (int d = 0; d < batch; d++)
			dims[d] = rig_random(&rig, 1, most[0]);
		for (int d = M; d <= K; d++)
			dims[batch + d] = rig_random(&rig, least[d], most[1 + d]);
		product_rig_pick_types(&rig);
		check_dot(&rig, dims, batch + 3);
	}
}

#define SIZES(...) ((const int64_t[]){ __VA_ARGS__ })

static void tiny_matrices_in_batches(void **state)
{
	(void)state;
	check_dots(1500, 3, SIZES(1, 1, 1), SIZES(6, 3, 3, 4));
}

static void edges_of_tiles(void **state)
{
	(void)state;
	check_dots(600, 1, SIZES(1, 1, 1), SIZES(3, 70, 140, 70));
}

static void few_rows(void **state)
{
	(void)state;
	check_dots(150, 1, SIZES(1, 1, 1), SIZES(2, 14, 700, 300));
	check_dots(30, 0, SIZES(5, 260, 260), SIZES(1, 32, 420, 420));
	check_dots(20, 0, SIZES(1, 4000, 17), SIZES(1, 12, 9000, 40));
}

static void few_columns(void **state)
{
	(void)state;
	check_dots(100, 1, SIZES(1, 1, 1), SIZES(2, 700, 5, 300));
}

static void long_sums(void **state)
{
	(void)state;
	check_dots(80, 1, SIZES(1, 1, 2000), SIZES(2, 6, 9, 9000));
}

static void several_blocks_each_way(void **state)
{
	(void)state;
	check_dots(24, 0, SIZES(200, 200, 300), SIZES(1, 620, 450, 620));
}

/* These are the ones that go to AMX or to oneDNN, where the CPU suits. */
static void large_bf16(void **state)
{
	(void)state;
	for (int seed = 0; seed < 120; seed++) {
		struct product_rig rig = { .seed = seed, .dense = true };
		int64_t dims[4] = { rig_random(&rig, 1, 8) / 8 + 1 };

		for (int d = M; d <= K; d++)
			dims[1 + d] = seed % 3 == d ? rig_random(&rig, 500, 1300) :
						      rig_random(&rig, 64, 130);
		rig.views[LHS].type = rig.views[RHS].type = HOD_BF16;
		rig.views[OUT].type = rig.views[ADDEND].type = seed % 2 ? HOD_BF16 : HOD_F32;
		check_dot(&rig, dims, 4);
	}
}

static void small_integers(void **state)
{
	static const enum hod_type types[] = { HOD_S8, HOD_U8, HOD_S16 };

	(void)state;
	for (int seed = 0; seed < (gpu_rig_is_wanted() ? 3 : 60); seed++) {
		struct product_rig rig = { .seed = seed };
		int64_t dims[4] = { rig_random(&rig, 1, 2) };

		for (int d = M; d <= K; d++)
			dims[1 + d] = seed / 3 % 4 == d ? rig_random(&rig, 500, 1300) :
							  rig_random(&rig, 5, 70);
		rig.views[LHS].type = rig.views[RHS].type = types[seed % 3];
		rig.views[OUT].type = rig.views[ADDEND].type = seed % 5 ? HOD_S32 : types[seed % 3];
		check_dot(&rig, dims, 4);
	}
}

static void very_many_small_products(void **state)
{
	(void)state;
	check_dots(200, 2, SIZES(1, 3, 3), SIZES(12, 5, 4, 4));
	check_dots(100, 2, SIZES(1, 1, 5), SIZES(20, 1, 1, 100));
	check_dots(20, 0, SIZES(20000, 2, 3), SIZES(1, 30000, 4, 4));
	check_dots(20, 1, SIZES(1, 1, 700), SIZES(200, 1, 1, 1100));
}

/* Floats in dense rows, which kernels use where they lie. */
static void check_plain_dot(uint64_t seed, int64_t batch, int64_t m, int64_t n, int64_t k)
{
	const int64_t strides[][4] = { [OUT] = { m * n, n, 1, 0 },
				       [LHS] = { m * k, seed % 5 ? k : 1, 0, seed % 5 ? 1 : m },
				       [RHS] = { k * n, 0, 1, n },
				       [ADDEND] = { m * n, seed % 3 ? n : 0, 1, 0 } };
	struct product_rig rig = { .seed = seed, .in_place = seed % 6 == 1 };

	for (int i = OUT; i <= ADDEND; i++) {
		rig.views[i].type = seed % 7 == 6 ? HOD_F64 : HOD_F32;
		rig.views[i].rank = 4;
		memcpy(rig.views[i].dims, SIZES(batch, m, n, k), sizeof(strides[i]));
		memcpy(rig.views[i].strides, strides[i], sizeof(strides[i]));
	}
	rig.op = (struct hod_op){ .kind = HOD_OP_DOT, .n_operands = 3 + (int)(seed % 2) };
	product_rig_check(&rig, multiply);
}

static void thin_products_in_place(void **state)
{
	(void)state;
	for (int i = 0; i < (gpu_rig_is_wanted() ? 2 : 18); i++) {
		check_plain_dot(i, 1 + i % 2, 5 + 7 * i, 64 + 61 * i, 1 + i % 9);
		check_plain_dot(i, 40 + i, 5 + i, 16 + i % 2 * 16, 9 + i % 4 * 7 / 3);
		check_plain_dot(i, 1, 13 + i, 8 << i % 3, 1024 + i % 4 / 3);
		check_plain_dot(i, 50 + i, 4, 4, 4);
	}
	check_plain_dot(2, 1, 400, 4200, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tiny_matrices_in_batches),
		cmocka_unit_test(edges_of_tiles),
		cmocka_unit_test(few_rows),
		cmocka_unit_test(few_columns),
		cmocka_unit_test(long_sums),
		cmocka_unit_test(several_blocks_each_way),
		cmocka_unit_test(large_bf16),
		cmocka_unit_test(small_integers),
		cmocka_unit_test(very_many_small_products),
		cmocka_unit_test(thin_products_in_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
