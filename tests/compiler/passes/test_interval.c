// SPDX-License-Identifier: MIT
#include "compiler/passes/tile/interval.h"
#include "tests/support/hlo_rig.h"

#define LIMIT 7

static struct hod_interval apply(enum hod_scalar_op op, enum hod_type type, struct hod_interval a,
				 struct hod_interval b)
{
	struct hod_node node = { HOD_NODE_APPLY, op, .type = type };

	return hod_interval_of_node(&node, (struct hod_interval[]){ a, b });
}

static struct hod_interval from(double low, double high)
{
	return (struct hod_interval){ low, high, false };
}

/* As in XLA. */
static int result_of(enum hod_scalar_op op, int x, int y)
{
	if (op == HOD_DIVIDE)
		return y ? x / y : -1;
	if (op == HOD_REMAINDER)
		return y ? x % y : x;
	return op == HOD_SIGN ? hod_compare(x, 0) : (int)hod_abs(x);
}

static void expect_covered(enum hod_scalar_op op, struct hod_interval a, struct hod_interval b)
{
	struct hod_interval range = apply(op, HOD_S32, a, b);

	for (int x = (int)a.low; x <= (int)a.high; x++)
		for (int y = (int)b.low; y <= (int)b.high; y++)
			assert_true(range.low <= result_of(op, x, y) &&
				    result_of(op, x, y) <= range.high);
}

static void every_integer_result_is_covered(void **state)
{
	static const enum hod_scalar_op ops[] = { HOD_DIVIDE, HOD_REMAINDER, HOD_SIGN, HOD_ABS };
	struct hod_interval ranges[(2 * LIMIT + 1) * (LIMIT + 1)];
	int count = 0;

	(void)state;
	for (int low = -LIMIT; low <= LIMIT; low++)
		for (int high = low; high <= LIMIT; high++)
			ranges[count++] = from(low, high);
	for (size_t op = 0; op < HOD_ARRAY_SIZE(ops); op++)
		for (int pair = 0; pair < count * count; pair++)
			expect_covered(ops[op], ranges[pair / count], ranges[pair % count]);
	/* The lowest integer is its own magnitude. */
	assert_true(apply(HOD_ABS, HOD_S8, from(-128, 0), from(0, 0)).low == -128);
}

static void the_positions_of_a_block_have_one_quotient(void **state)
{
	struct hod_interval rest = apply(HOD_REMAINDER, HOD_S32, from(70, 100), from(64, 64));

	(void)state;
	assert_true(hod_interval_is(apply(HOD_DIVIDE, HOD_S32, from(64, 127), from(64, 64)), 1));
	assert_true(rest.low == 6 && rest.high == 36);
}

static void only_zero_has_a_logarithm_that_hides(void **state)
{
	struct hod_interval none = from(0, 0), tiny = from(1e-40, 1e-40);

	(void)state;
	assert_true(hod_interval_is(apply(HOD_LOG, HOD_F32, none, none), -INFINITY));
	assert_true(apply(HOD_LOG, HOD_F32, tiny, none).low == -INFINITY);
	assert_true(apply(HOD_LOG, HOD_F32, tiny, none).high > log(1e-40));
	assert_true(apply(HOD_LOG, HOD_F32, from(-1, 1), none).nan);
}

static void infinity_by_infinity_may_be_nan(void **state)
{
	(void)state;
	assert_true(apply(HOD_DIVIDE, HOD_F32, from(1, INFINITY), from(1, INFINITY)).nan);
	assert_true(
		hod_interval_is_finite(apply(HOD_DIVIDE, HOD_F32, from(1, 1), from(1, INFINITY))));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_integer_result_is_covered),
		cmocka_unit_test(the_positions_of_a_block_have_one_quotient),
		cmocka_unit_test(only_zero_has_a_logarithm_that_hides),
		cmocka_unit_test(infinity_by_infinity_may_be_nan),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
