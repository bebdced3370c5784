// SPDX-License-Identifier: MIT
/* Maps whose types all take one byte, which are not widened. */
#include "tests/support/kernel/rig.h"

#define PICK(kernel, array) ((array)[kernel_pick(kernel, 0, HOD_ARRAY_SIZE(array) - 1)])

static const enum hod_type types[] = { HOD_PRED, HOD_S8, HOD_U8 };
/* The first seven take a pred and fold. */
static const enum hod_scalar_op ops[] = {
	HOD_AND,
	HOD_OR,
	HOD_XOR,
	HOD_ADD,
	HOD_MULTIPLY,
	HOD_MAXIMUM,
	HOD_MINIMUM,
	HOD_NOT,
	HOD_SUBTRACT,
	HOD_NEGATE,
	HOD_ABS,
	HOD_DIVIDE,
	HOD_SHIFT_LEFT,
	HOD_SHIFT_RIGHT_LOGICAL,
	HOD_SHIFT_RIGHT_ARITHMETIC,
};

static int node_of(struct kernel *kernel, enum hod_type type)
{
	int last = kernel->op.expr.count - 1,
	    node = (int)kernel_pick(kernel, hod_max(last - 3, 0), last);

	return kernel->nodes[node].type == type ? node :
						  kernel_apply(kernel, HOD_CONVERT, type, node, 0);
}

static void add_node(struct kernel *kernel)
{
	enum hod_type type = PICK(kernel, types);
	int a = node_of(kernel, type), b = node_of(kernel, type);
	int64_t choice = kernel_pick(kernel, 0, 5);

	if (!kernel_pick(kernel, 0, 2))
		b = kernel_constant(kernel, type,
				    (double)kernel_pick(kernel, 0, type == HOD_PRED ? 1 : 9));
	if (choice == 0)
		kernel_compare(kernel, (int)kernel_pick(kernel, HOD_EQ, HOD_GE), a, b);
	else if (choice == 1)
		kernel_select(kernel, node_of(kernel, HOD_PRED), a, b);
	else
		kernel_apply(kernel,
			     type == HOD_PRED ? ops[kernel_pick(kernel, 0, 7)] : PICK(kernel, ops),
			     type, a, b);
}

/* A pred is true in many ways. If @is_sparse, nearly all elements are the same, so that folds differ. */
static void add_input(struct kernel *kernel, const int64_t *dims, bool is_sparse)
{
	enum hod_type type = PICK(kernel, types);
	uint32_t still = kernel_pick(kernel, 0, 3) ? 0 : (uint32_t)kernel_pick(kernel, 1, 3);
	int operand = kernel_operand(kernel, HOD_READ, type, 2, dims, still);
	uint64_t usual = kernel_pick(kernel, 0, 1) * kernel_pick(kernel, 1, 255);

	for (int64_t place = 0; place < dims[0] * dims[1]; place++) {
		uint64_t bits = kernel_pick(kernel, 0, 2) ? kernel_pick(kernel, 0, 255) : 0;

		kernel_set(kernel, operand, place,
			   is_sparse && kernel_pick(kernel, 0, 99) ? usual : bits);
	}
	kernel_input(kernel, type, operand);
}

static void check_random_map(uint64_t seed, bool reduces)
{
	enum hod_type type = types[seed % 3];
	struct kernel kernel;
	int64_t dims[2];
	int value;

	kernel_init(&kernel, HOD_OP_MAP, seed);
	kernel.plain_layouts = seed % 4;
	kernel_pick_dims(&kernel, 2, seed % 25 ? 1500 : 100000, dims);
	kernel.op.reduced = reduces ? (uint32_t)kernel_pick(&kernel, 1, 3) : 0;
	kernel_operand(&kernel, HOD_WRITE, type, 2, dims, kernel.op.reduced);
	for (int i = 0; i < 2; i++)
		add_input(&kernel, dims, reduces);
	for (int64_t i = kernel_pick(&kernel, 0, reduces ? 1 : 4); i > 0; i--)
		add_node(&kernel);
	value = node_of(&kernel, type);
	if (reduces)
		value = kernel_reduce(&kernel, ops[seed / 3 % 7], value,
				      kernel_constant(&kernel, type,
						      (double)kernel_pick(&kernel, 0, 1)));
	kernel_output(&kernel, 0, value);
	kernel_check(&kernel);
}

static void expressions_match_the_model(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 900; seed++)
		check_random_map(seed, false);
}

static void a_mask_joins_the_shift_before_it(void **state)
{
	const int64_t dims[] = { 3, 100 };

	(void)state;
	for (uint64_t seed = 0; seed < 54; seed++) {
		enum hod_type type = seed % 2 ? HOD_S8 : HOD_U8;
		struct kernel kernel;
		int x, amount, mask;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		kernel_operand(&kernel, HOD_WRITE, type, 2, dims, 0);
		add_input(&kernel, dims, false);
		x = node_of(&kernel, type);
		amount = kernel_constant(&kernel, type, (int)(seed / 6));
		mask = kernel_constant(&kernel, type, (double)kernel_pick(&kernel, 1, 127));
		x = kernel_apply(&kernel, HOD_SHIFT_LEFT + seed % 3, type, x, amount);
		kernel_output(&kernel, 0, kernel_apply(&kernel, HOD_AND, type, x, mask));
		kernel_check(&kernel);
	}
}

static void reductions_match_the_model(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 420; seed++)
		check_random_map(seed, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions_match_the_model),
		cmocka_unit_test(a_mask_joins_the_shift_before_it),
		cmocka_unit_test(reductions_match_the_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
