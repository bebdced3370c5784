// SPDX-License-Identifier: MIT
/* Generated loops give the bits of the loops that they replace, which the portable level keeps. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tests/support/kernel/rig.h"
#include "userspace/device/cpu/cpu.h"

static const enum hod_type types[] = { HOD_F32, HOD_F32, HOD_F32, HOD_BF16, HOD_F16, HOD_S32,
				       HOD_U32, HOD_S16, HOD_U16, HOD_S8,   HOD_U8,  HOD_PRED };

#define PICK(kernel, array) ((array)[kernel_pick(kernel, 0, HOD_ARRAY_SIZE(array) - 1)])

static double any_number(struct kernel *kernel, enum hod_type type)
{
	static const double reals[] = { 0,	 -0.0, 1,	 8,	    0.25, 0x1p31,
					-0x1p31, 3e9,  INFINITY, -INFINITY, NAN };
	static const double integers[] = { 0, 1, -1, 7, 31, 32, -128, 255, 0x1p31, 0x1p31 - 1 };

	if (kernel_pick(kernel, 0, 3))
		return (double)kernel_pick(kernel, -30000, 30000) /
		       (hod_type_is_float(type) ? 999 : 1);
	return hod_type_is_float(type) ? PICK(kernel, reals) : PICK(kernel, integers);
}

/* Mostly a recent node, so that chains grow long; otherwise any, so that many values stay alive. */
static int any_node(struct kernel *kernel)
{
	int last = kernel->op.expr.count - 1;

	return (int)kernel_pick(kernel, kernel_pick(kernel, 0, 1) ? hod_max(last - 2, 0) : 0, last);
}

static int node_of(struct kernel *kernel, enum hod_type type)
{
	int node = any_node(kernel);

	if (!kernel_pick(kernel, 0, 5))
		return kernel_constant(kernel, type, any_number(kernel, type));
	return kernel->nodes[node].type == type ? node :
						  kernel_apply(kernel, HOD_CONVERT, type, node, 0);
}

static enum hod_scalar_op any_op(struct kernel *kernel, enum hod_type type)
{
	static const enum hod_scalar_op reals[] = {
		HOD_ADD,     HOD_SUBTRACT, HOD_MULTIPLY, HOD_DIVIDE,	 HOD_FMA,
		HOD_MAXIMUM, HOD_MINIMUM,  HOD_ABS,	 HOD_NEGATE,	 HOD_SQRT,
		HOD_RSQRT,   HOD_FLOOR,	   HOD_CEIL,	 HOD_ROUND_EVEN,
	};
	static const enum hod_scalar_op integers[] = {
		HOD_AND,
		HOD_OR,
		HOD_XOR,
		HOD_NOT,
		HOD_ADD,
		HOD_MULTIPLY,
		HOD_MAXIMUM,
		HOD_MINIMUM,
		HOD_SUBTRACT,
		HOD_NEGATE,
		HOD_MULHI,
		HOD_SHIFT_LEFT,
		HOD_SHIFT_RIGHT_LOGICAL,
		HOD_SHIFT_RIGHT_ARITHMETIC,
	};

	if (type == HOD_PRED)
		return integers[kernel_pick(kernel, 0, 7)];
	return hod_type_is_float(type) ? PICK(kernel, reals) : PICK(kernel, integers);
}

/* A NaN's bits are unspecified, so nothing here may turn them into a number. */
static void add_node(struct kernel *kernel)
{
	int a = any_node(kernel), choice = (int)kernel_pick(kernel, 0, 9);
	enum hod_type type = kernel->nodes[a].type;
	int b = node_of(kernel, type), c = node_of(kernel, type);

	if (choice == 0)
		kernel_compare(kernel, (int)kernel_pick(kernel, HOD_EQ, HOD_GE), a, b);
	else if (choice == 1)
		kernel_select(kernel, node_of(kernel, HOD_PRED), a, b);
	else if (choice == 2 && hod_type_is_float(type))
		kernel_apply(kernel, HOD_IS_FINITE, HOD_PRED, a, 0);
	else if (choice == 2 && (type == HOD_S16 || type == HOD_U16))
		kernel_apply(kernel, HOD_BITCAST_CONVERT, type == HOD_S16 ? HOD_U16 : HOD_S16, a,
			     0);
	else if (choice == 3)
		node_of(kernel, PICK(kernel, types));
	else
		kernel->nodes[kernel_apply(kernel, any_op(kernel, type), type, b, a)].args[2] = c;
}

static void add_input(struct kernel *kernel, const int64_t *dims)
{
	enum hod_type type = PICK(kernel, types);
	uint32_t still = kernel_pick(kernel, 0, 2) ? 0 : (uint32_t)kernel_pick(kernel, 1, 3);
	int operand = kernel_operand(kernel, HOD_READ, type, 2, dims, still);

	for (int64_t place = 0; place < dims[0] * dims[1]; place++)
		kernel_set(kernel, operand, place, model_encode(type, any_number(kernel, type)));
	kernel_input(kernel, type, operand);
}

static void build(struct kernel *kernel, uint64_t seed)
{
	static const int64_t widths[] = { 5, 16, 48, 100, 128 };
	int64_t dims[2], outputs, inputs, nodes;
	int results[10];

	kernel_init(kernel, HOD_OP_MAP, seed);
	kernel->plain_layouts = seed % 4;
	dims[0] = kernel_pick(kernel, 1, 5);
	dims[1] = PICK(kernel, widths);
	outputs = kernel_pick(kernel, 1, 10);
	inputs = kernel_pick(kernel, 1, seed % 2 ? 3 : 20);
	nodes = kernel_pick(kernel, inputs + 1, seed % 3 ? 40 : 200);
	for (int i = 0; i < outputs; i++)
		kernel_operand(kernel, HOD_WRITE, PICK(kernel, types), 2, dims, 0);
	for (int i = 0; i < inputs; i++)
		add_input(kernel, dims);
	while (kernel->op.expr.count < nodes)
		add_node(kernel);
	for (int i = 0; i < outputs; i++)
		results[i] = node_of(kernel, kernel->views[i].type);
	for (int i = 0; i < outputs; i++)
		kernel_output(kernel, i, results[i]);
}

static void compare(const struct kernel *kernel, char *const *actual, char *const *expected)
{
	for (int i = 0; kernel->views[i].role == HOD_WRITE; i++) {
		const struct hod_view *view = &kernel->views[i];

		for (int64_t place = 0; place < hod_view_elements(view); place++) {
			uint64_t got = kernel_get(kernel, actual, i, place);
			uint64_t want = kernel_get(kernel, expected, i, place);

			if (got != want && !(isnan(model_decode(view->type, got)) &&
					     isnan(model_decode(view->type, want))))
				fail_msg("seed %" PRIu64 ": output %d has %#" PRIx64
					 ", not %#" PRIx64,
					 kernel->seed, i, got, want);
		}
	}
}

static void random_expressions_match_the_plain_loops(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 2000; seed++) {
		char *expected[KERNEL_MAX_OPERANDS], *actual[KERNEL_MAX_OPERANDS];
		struct kernel kernel;

		build(&kernel, seed);
		kernel_run(&kernel, 0, 1, expected);
		kernel_run(&kernel, KERNEL_LEVELS - 1, 1, actual);
		compare(&kernel, actual, expected);
		kernel_free_memory(&kernel, actual);
		kernel_free_memory(&kernel, expected);
		kernel_free(&kernel);
	}
}

/* Computes 3 x + 1 twice, and returns how many loops that has mapped. */
static size_t count_loops(bool is_closed)
{
	const int64_t count = 100;
	float in[100], out[100];
	struct hod_diag diag = {};
	struct kernel kernel;
	struct hod_launch launch = { .op = &kernel.op, .operands = (void *[]){ out, in } };
	struct hod_cpu *cpu;
	size_t loops;
	int node;

	kernel_init(&kernel, HOD_OP_MAP, 0);
	kernel.plain_layouts = true;
	kernel_operand(&kernel, HOD_WRITE, HOD_F32, 1, &count, 0);
	node = kernel_input(&kernel, HOD_F32,
			    kernel_operand(&kernel, HOD_READ, HOD_F32, 1, &count, 0));
	node = kernel_apply(&kernel, HOD_MULTIPLY, HOD_F32, node,
			    kernel_constant(&kernel, HOD_F32, 3));
	node = kernel_apply(&kernel, HOD_ADD, HOD_F32, node, kernel_constant(&kernel, HOD_F32, 1));
	kernel_output(&kernel, 0, node);
	for (int i = 0; i < count; i++)
		in[i] = (float)i;
	assert_int_equal(hod_cpu_create(1, &cpu, &diag), 0);
	cpu->jit.is_closed = is_closed;
	for (int i = 0; i < 2; i++)
		assert_int_equal(hod_cpu_prepare(cpu, &kernel.op, 0, &launch.prepared, &diag), 0);
	assert_int_equal(hod_cpu_run(cpu, &launch, &diag), 0);
	for (int i = 0; i < count; i++)
		assert_true(out[i] == (float)(3 * i + 1));
	loops = cpu->jit.loops.count;
	hod_cpu_destroy(cpu);
	kernel_free(&kernel);
	return loops;
}

static void equal_loops_share_their_code_and_none_is_needed(void **state)
{
	(void)state;
	unsetenv("HOD_CPU_ISA");
	assert_int_equal(count_loops(false), hod_cpu_level() >= HOD_CPU_AVX2);
	assert_int_equal(count_loops(true), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_expressions_match_the_plain_loops),
		cmocka_unit_test(equal_loops_share_their_code_and_none_is_needed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
