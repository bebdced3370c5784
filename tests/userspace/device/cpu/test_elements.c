// SPDX-License-Identifier: MIT
/* Every scalar operation on every type, at each level, on edge cases and random values. */
#include <inttypes.h>
#include <math.h>

#include "tests/support/kernel/rig.h"

static const long double edges[] = {
	0,	  -0.0L,     1,	       -1,	    2,
	-2,	  3,	     0.5L,     -0.5L,	    1.5L,
	2.5L,	  7,	     8,	       15,	    16,
	31,	  32,	     63,       64,	    88,
	-87,	  -200,	     127,      -128,	    255,
	256,	  257,	     32767,    -32768,	    65504,
	65520,	  0x1p31L,   -0x1p31L, 0x1p31L - 1, 0x1p32L,
	0x1p63L,  -0x1p63L,  0x1p64L,  0x1p-20L,    1 + 0x1p-11L + 0x1p-40L,
	INFINITY, -INFINITY, NAN,      -NAN,
};

#define EDGES ((int64_t)HOD_ARRAY_SIZE(edges))
#define COUNT (EDGES * EDGES + 1501)

static long double least_normal(enum hod_type type)
{
	return type == HOD_F64 ? 0x1p-1022L : type == HOD_F32 || type == HOD_BF16 ? 0x1p-126L : 0;
}

/* Kernels take subnormals, except f16's, for zero; those are tested by themselves. */
static bool is_near_subnormal(enum hod_type type, uint64_t bits)
{
	long double size = fabsl(model_decode(type, bits));

	return size > 0 && size < 4 * least_normal(type);
}

static uint64_t sample(struct kernel *kernel, enum hod_type type, int argument, int64_t place)
{
	uint64_t bits = kernel_random(kernel) >> (64 - 8 * hod_type_size(type));
	long double edge =
		edges[(argument ? place / EDGES + (argument - 1) * place : place) % EDGES];

	if (type == HOD_PRED)
		return bits & 1;
	if (place < EDGES * EDGES && (hod_type_is_float(type) || isfinite(edge)))
		return model_encode(type, edge);
	if (place % 2 || is_near_subnormal(type, bits) || isnan(model_decode(type, bits)))
		return model_encode(type, kernel_pick(kernel, -1000000, 1000000) / 99991.0L);
	return bits;
}

/* In units in the last place. The model itself rounds f64 twice. */
static uint64_t tolerance(enum hod_scalar_op op, enum hod_type type)
{
	switch (op) {
	case HOD_ACOS ... HOD_CBRT:
	case HOD_COS ... HOD_ERF:
	case HOD_EXP2:
	case HOD_EXPM1:
	case HOD_LOG2:
	case HOD_LOG ... HOD_LOGISTIC:
	case HOD_SIN ... HOD_SINH:
	case HOD_TAN ... HOD_TANH:
	case HOD_ATAN2:
	case HOD_POWER:
		return hod_type_size(type) == 2 ? 1 : 4;
	case HOD_EXP:
		return type == HOD_F64 ? 4 : 1 + gpu_rig_is_wanted();
	case HOD_RSQRT:
		return 1 + gpu_rig_is_wanted();
	case HOD_FMA:
		return type != HOD_F32;
	case HOD_ADD:
	case HOD_SUBTRACT:
	case HOD_MULTIPLY:
	case HOD_DIVIDE:
	case HOD_SQRT:
		return type == HOD_F64;
	default:
		return 0;
	}
}

static bool agrees(const struct hod_node *node, uint64_t actual, uint64_t expected)
{
	enum hod_type type = node->type;

	if (actual == expected || !hod_type_is_float(type) || node->op == HOD_BITCAST_CONVERT)
		return actual == expected;
	if (isnan(model_decode(type, expected)) || isnan(model_decode(type, actual)))
		return isnan(model_decode(type, expected)) && isnan(model_decode(type, actual));
	if (is_near_subnormal(type, expected))
		return fabsl(model_decode(type, actual)) < 8 * least_normal(type);
	return (actual > expected ? actual - expected : expected - actual) <=
	       tolerance(node->op, type);
}

static void check_results(const struct kernel *kernel, const struct hod_node *node, int level)
{
	char *memory[KERNEL_MAX_OPERANDS];

	kernel_run(kernel, level, 1, memory);
	for (int64_t place = 0; place < COUNT; place++) {
		uint64_t args[3] = { 0 }, actual = kernel_get(kernel, memory, 0, place), expected;

		for (int k = 0; k < hod_node_arity(node); k++)
			args[k] = kernel_get(kernel, memory, k + 1, place);
		expected = model_apply(node, kernel->views[1].type, args);
		if (!agrees(node, actual, expected))
			fail_msg("level %d: %s %s of %s %#" PRIx64 ", %#" PRIx64 " is %#" PRIx64
				 ", not %#" PRIx64,
				 level, hod_type_name(node->type), hod_scalar_op_name(node->op),
				 hod_type_name(kernel->views[1].type), args[0], args[1], actual,
				 expected);
	}
	kernel_free_memory(kernel, memory);
}

static void check_op(enum hod_scalar_op op, int detail, enum hod_type from, enum hod_type to)
{
	struct hod_node node = { HOD_NODE_APPLY, op, to, .detail = detail };
	const int64_t count = COUNT;
	struct kernel kernel;

	if (!gpu_rig_takes_next())
		return;
	kernel_init(&kernel, HOD_OP_MAP, op * HOD_TYPE_COUNT + from);
	kernel_operand(&kernel, HOD_WRITE, to, 1, &count, 0);
	for (int k = 0; k < hod_scalar_op_arity(op); k++) {
		enum hod_type type = op == HOD_SELECT && !k ? HOD_PRED : from;
		int operand = kernel_operand(&kernel, HOD_READ, type, 1, &count, 0);

		for (int64_t place = 0; place < count; place++)
			kernel_set(&kernel, operand, place, sample(&kernel, type, k, place));
		node.args[k] = kernel_input(&kernel, type, operand);
	}
	kernel_output(&kernel, 0, kernel_node(&kernel, node));
	for (int level = 0; level < (gpu_rig_is_wanted() ? 1 : KERNEL_LEVELS); level++)
		check_results(&kernel, &node, level);
	kernel_free(&kernel);
}

static bool takes(enum hod_scalar_op op, enum hod_type type)
{
	switch (op) {
	case HOD_CONVERT ... HOD_REDUCE_PRECISION:
	case HOD_COMPARE:
	case HOD_DECODE:
	case HOD_ENCODE:
		return false;
	case HOD_ADD:
	case HOD_MULTIPLY:
	case HOD_MAXIMUM:
	case HOD_MINIMUM:
	case HOD_CLAMP:
	case HOD_SELECT:
		return true;
	case HOD_NOT:
	case HOD_AND:
	case HOD_OR:
	case HOD_XOR:
		return !hod_type_is_float(type);
	case HOD_CLZ:
	case HOD_POPCNT:
	case HOD_MULHI:
	case HOD_SHIFT_LEFT ... HOD_SHIFT_RIGHT_LOGICAL:
		return hod_type_is_integer(type);
	case HOD_ABS:
	case HOD_NEGATE:
	case HOD_SIGN:
	case HOD_DIVIDE:
	case HOD_POWER:
	case HOD_REMAINDER:
	case HOD_SUBTRACT:
		return type != HOD_PRED;
	default:
		return hod_type_is_float(type);
	}
}

static void arithmetic_matches_the_model(void **state)
{
	(void)state;
	for (enum hod_scalar_op op = 0; op < HOD_SCALAR_OP_COUNT; op++)
		for (enum hod_type type = 0; type < HOD_TYPE_COUNT; type++)
			if (takes(op, type))
				check_op(op, 0, type, op == HOD_IS_FINITE ? HOD_PRED : type);
}

static void comparisons_match_the_model(void **state)
{
	(void)state;
	for (enum hod_type type = 0; type < HOD_TYPE_COUNT; type++) {
		for (int direction = HOD_EQ; direction <= HOD_GE; direction++) {
			check_op(HOD_COMPARE, direction, type, HOD_PRED);
			check_op(HOD_COMPARE, direction + HOD_TOTAL_ORDER, type, HOD_PRED);
		}
	}
}

static void conversions_match_the_model(void **state)
{
	(void)state;
	for (enum hod_type from = 0; from < HOD_TYPE_COUNT; from++) {
		for (enum hod_type to = 0; to < HOD_TYPE_COUNT; to++) {
			check_op(HOD_CONVERT, 0, from, to);
			if (hod_type_size(from) == hod_type_size(to) && from && to)
				check_op(HOD_BITCAST_CONVERT, 0, from, to);
		}
	}
}

static void small_floats_match_the_table(void **state)
{
	(void)state;
	for (enum hod_type type = 0; type < HOD_ELEMENT_TYPE_COUNT; type++) {
		if (!hod_type_is_float(type) || hod_type_size(type) > 1)
			continue;
		check_op(HOD_DECODE, type, HOD_U8, HOD_F32);
		check_op(HOD_ENCODE, type, HOD_F32, HOD_U8);
		check_op(HOD_ENCODE, type, HOD_F64, HOD_U8);
	}
}

static void reduced_precision_matches_the_model(void **state)
{
	static const int precisions[] = { HOD_PRECISION(5, 10), HOD_PRECISION(8, 7),
					  HOD_PRECISION(4, 3), HOD_PRECISION(2, 1),
					  HOD_PRECISION(11, 52) };

	(void)state;
	for (enum hod_type type = HOD_F16; type <= HOD_F64; type++)
		for (size_t i = 0; i < HOD_ARRAY_SIZE(precisions); i++)
			check_op(HOD_REDUCE_PRECISION, precisions[i], type, type);
}

/* A loop that does two operations must round as two loops do. */
static void pairs_round_after_each_operation(void **state)
{
	static const enum hod_scalar_op ops[] = { HOD_ADD, HOD_SUBTRACT, HOD_MULTIPLY, HOD_DIVIDE };
	const int64_t count = 300;

	(void)state;
	for (uint64_t seed = 0; seed < 64; seed++) {
		enum hod_type type = seed & 32 ? HOD_BF16 : HOD_F32;
		bool swapped = seed & 16;
		struct kernel kernel;
		int first;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		kernel_operand(&kernel, HOD_WRITE, type, 1, &count, 0);
		for (int i = 1; i <= 3; i++) {
			kernel_input(&kernel, type,
				     kernel_operand(&kernel, HOD_READ, type, 1, &count, 0));
			for (int64_t place = 0; place < count; place++)
				kernel_set(&kernel, i, place,
					   model_encode(type,
							kernel_pick(&kernel, 1, 9999) / 77.0L));
		}
		first = kernel_apply(&kernel, ops[seed % 4], type, 0, 1);
		kernel_output(&kernel, 0,
			      kernel_apply(&kernel, ops[seed / 4 % 4], type, swapped ? 2 : first,
					   swapped ? first : 2));
		kernel_check(&kernel);
	}
}

static void division_by_a_constant_is_exact(void **state)
{
	static const double divisors[] = { 8, 0.25, 3, -4, 0x1p-100, 0x1p100 };
	const int64_t count = 40;

	(void)state;
	for (size_t i = 0; i < HOD_ARRAY_SIZE(divisors); i++) {
		struct kernel kernel;
		int x;

		kernel_init(&kernel, HOD_OP_MAP, i);
		kernel_operand(&kernel, HOD_WRITE, HOD_F32, 1, &count, 0);
		x = kernel_input(&kernel, HOD_F32,
				 kernel_operand(&kernel, HOD_READ, HOD_F32, 1, &count, 0));
		kernel_output(&kernel, 0,
			      kernel_apply(&kernel, HOD_DIVIDE, HOD_F32, x,
					   kernel_constant(&kernel, HOD_F32, divisors[i])));
		kernel_check(&kernel);
	}
}

static void integers_divide_exactly_by_a_constant(void **state)
{
	static const double divisors[] = { 2,	       3,	   7,	   1000, 65536, 641,
					   0x1p30 + 1, 0x1p31 - 1, 0x1p31, -1,	 -7 };
	const int64_t count = 4 * EDGES;

	(void)state;
	for (size_t i = 0; i < 2 * HOD_ARRAY_SIZE(divisors); i++) {
		enum hod_type type = i % 2 ? HOD_S32 : HOD_U32;
		struct kernel kernel;
		int x, y;

		kernel_init(&kernel, HOD_OP_MAP, i);
		for (int k = 0; k < 3; k++)
			kernel_operand(&kernel, k < 2 ? HOD_WRITE : HOD_READ, type, 1, &count, 0);
		for (int64_t place = 0; place < count; place++)
			kernel_set(&kernel, 2, place,
				   place < EDGES ? sample(&kernel, type, 0, place) :
						   (uint32_t)kernel_random(&kernel));
		x = kernel_input(&kernel, type, 2);
		y = kernel_constant(&kernel, type, divisors[i / 2]);
		kernel_output(&kernel, 0, kernel_apply(&kernel, HOD_DIVIDE, type, x, y));
		kernel_output(&kernel, 1, kernel_apply(&kernel, HOD_REMAINDER, type, x, y));
		kernel_check(&kernel);
	}
}

/* The second result has the same 1 as an operand, which arithmetic_matches_the_model() covers. */
static void atan_is_atan2_of_one(void **state)
{
	const int64_t count = COUNT;
	char *memory[KERNEL_MAX_OPERANDS];
	struct kernel kernel;
	int y;

	(void)state;
	kernel_init(&kernel, HOD_OP_MAP, 0);
	kernel.plain_layouts = true;
	for (int k = 0; k < 4; k++)
		kernel_operand(&kernel, k < 2 ? HOD_WRITE : HOD_READ, HOD_F32, 1, &count, 0);
	for (int64_t place = 0; place < count; place++) {
		kernel_set(&kernel, 2, place, sample(&kernel, HOD_F32, 0, place));
		kernel_set(&kernel, 3, place, model_encode(HOD_F32, 1));
	}
	y = kernel_input(&kernel, HOD_F32, 2);
	for (int k = 0; k < 2; k++)
		kernel_output(&kernel, k,
			      kernel_apply(&kernel, HOD_ATAN2, HOD_F32, y,
					   k ? kernel_input(&kernel, HOD_F32, 3) :
					       kernel_constant(&kernel, HOD_F32, 1)));
	for (int level = 0; level < KERNEL_LEVELS; level++) {
		kernel_run(&kernel, level, 1, memory);
		for (int64_t place = 0; place < count; place++)
			assert_int_equal(kernel_get(&kernel, memory, 0, place),
					 kernel_get(&kernel, memory, 1, place));
		kernel_free_memory(&kernel, memory);
	}
	kernel_free(&kernel);
}

static void subnormals_flush_in_kernels_only(void **state)
{
	volatile float tiny = 0x1p-100f;
	char *memory[KERNEL_MAX_OPERANDS];
	struct kernel kernel;
	int a, b;

	(void)state;
	kernel_init(&kernel, HOD_OP_MAP, 0);
	kernel_operand(&kernel, HOD_WRITE, HOD_F32, 0, NULL, 0);
	a = kernel_constant(&kernel, HOD_F32, tiny);
	b = kernel_constant(&kernel, HOD_F32, 0x1p-30);
	kernel_output(&kernel, 0, kernel_apply(&kernel, HOD_MULTIPLY, HOD_F32, a, b));
	kernel_run(&kernel, KERNEL_LEVELS - 1, 1, memory);
	assert_int_equal(kernel_get(&kernel, memory, 0, 0), 0);
	assert_true(tiny * 0x1p-30f > 0);
	kernel_free_memory(&kernel, memory);
	kernel_free(&kernel);
}

static void an_operation_without_a_loop_is_named(void **state)
{
	struct hod_diag diag = { 0 };
	struct hod_cpu *cpu;
	struct kernel kernel;
	void *prepared;

	(void)state;
	kernel_init(&kernel, HOD_OP_MAP, 0);
	kernel_operand(&kernel, HOD_WRITE, HOD_S32, 0, NULL, 0);
	kernel_output(&kernel, 0,
		      kernel_apply(&kernel, HOD_TANH, HOD_S32, kernel_constant(&kernel, HOD_S32, 1),
				   0));
	assert_int_equal(hod_cpu_create(1, &cpu, &diag), 0);
	assert_int_equal(hod_cpu_prepare(cpu, &kernel.op, 0, &prepared, &diag), -EOPNOTSUPP);
	assert_non_null(strstr(diag.message, "tanh of s32"));
	hod_cpu_destroy(cpu);
	kernel_free(&kernel);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_matches_the_model),
		cmocka_unit_test(comparisons_match_the_model),
		cmocka_unit_test(conversions_match_the_model),
		cmocka_unit_test(small_floats_match_the_table),
		cmocka_unit_test(reduced_precision_matches_the_model),
		cmocka_unit_test(pairs_round_after_each_operation),
		cmocka_unit_test(division_by_a_constant_is_exact),
		cmocka_unit_test(integers_divide_exactly_by_a_constant),
		cmocka_unit_test(atan_is_atan2_of_one),
		cmocka_unit_test(subnormals_flush_in_kernels_only),
		cmocka_unit_test(an_operation_without_a_loop_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
