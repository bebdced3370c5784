// SPDX-License-Identifier: MIT
/* Simple maps that are large enough for tiles and stores of their own. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "tests/support/kernel/rig.h"
#include "userspace/device/cpu/cpu.h"

/* Rows that are several tiles, that end in part of a chunk, and that are short. */
static const int64_t shapes[][3] = { { 1, 1, 70001 }, { 1, 37, 1000 }, { 3, 7, 2048 },
				     { 5, 30, 128 },  { 2, 301, 48 },  { 1, 4, 9000 },
				     { 9, 250, 5 } };

#define SHAPES HOD_ARRAY_SIZE(shapes)

/* The sum of two operands, of which the second may be broadcast, or the result's memory. */
static void build_sum(struct kernel *kernel, enum hod_type type, const int64_t *dims)
{
	int64_t kind = kernel_pick(kernel, 0, 3);
	int x;

	kernel->plain_layouts = kernel_pick(kernel, 0, 3);
	kernel_operand(kernel, HOD_WRITE, type, 3, dims, 0);
	x = kernel_input(kernel, type, kernel_operand(kernel, HOD_READ, type, 3, dims, 0));
	kernel_operand(kernel, HOD_READ, type, 3, dims,
		       kind == 1 ? (uint32_t)kernel_pick(kernel, 1, 7) : 0);
	if (kind == 2) {
		kernel->views[2] = kernel->views[0];
		kernel->views[2].role = HOD_READ;
	}
	kernel_output(kernel, 0,
		      kernel_apply(kernel, HOD_ADD, type, x, kernel_input(kernel, type, 2)));
}

/* Has the input follow the result with its last two dimensions exchanged. */
static void build_transpose(struct kernel *kernel, enum hod_type type, const int64_t *dims)
{
	int x;

	kernel->plain_layouts = true;
	kernel_operand(kernel, HOD_WRITE, type, 3, dims, 0);
	x = kernel_input(kernel, type, kernel_operand(kernel, HOD_READ, type, 3, dims, 0));
	kernel->views[1].strides[1] = 1;
	kernel->views[1].strides[2] = dims[1];
	kernel_output(kernel, 0, kernel->seed % 2 ? x : kernel_apply(kernel, HOD_ADD, type, x, x));
}

/* As if the caches were tiny, with the memory @shift elements past the start of a line. */
static void check_bypassing(struct kernel *kernel, int threads, int shift)
{
	char *expected[KERNEL_MAX_OPERANDS], *blocks[KERNEL_MAX_OPERANDS];
	int64_t size = hod_type_size(kernel->views->type), count = kernel->op.n_operands;
	void *operands[KERNEL_MAX_OPERANDS];
	struct hod_launch launch = { .op = &kernel->op, .operands = operands };
	struct hod_diag diag = {};
	struct hod_cpu *cpu;

	for (int i = 0; i < count; i++) {
		blocks[i] = aligned_alloc(64, hod_round_up((int64_t)kernel->bytes[i] + shift * size,
							   64));
		assert_non_null(blocks[i]);
		memcpy(blocks[i] + shift * size, kernel->memory[i], kernel->bytes[i]);
		operands[i] = blocks[kernel->views[i].buffer] +
			      (shift + kernel->views[i].offset) * size;
	}
	unsetenv("HOD_CPU_ISA");
	assert_int_equal(hod_cpu_create(threads, &cpu, &diag), 0);
	cpu->bypass_bytes = 0;
	assert_int_equal(hod_cpu_prepare(cpu, &kernel->op, 0, &launch.prepared, &diag), 0);
	assert_int_equal(hod_cpu_run(cpu, &launch, &diag), 0);
	hod_cpu_destroy(cpu);
	kernel_copy_memory(kernel, expected);
	model_run(kernel, expected);
	for (int i = 0; i < count; i++) {
		if (memcmp(blocks[i] + shift * size, expected[i], kernel->bytes[i]) != 0)
			fail_msg("seed %" PRIu64 ": buffer %d differs", kernel->seed, i);
		free(blocks[i]);
	}
	kernel_free_memory(kernel, expected);
}

static void sums_match_the_model(void **state)
{
	static const enum hod_type types[] = {
		HOD_F32, HOD_BF16, HOD_F16, HOD_S16, HOD_F64, HOD_U8
	};

	(void)state;
	for (uint64_t seed = 0; seed < 12 * SHAPES; seed++) {
		struct kernel kernel;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		build_sum(&kernel, types[seed % HOD_ARRAY_SIZE(types)], shapes[seed % SHAPES]);
		check_bypassing(&kernel, 1 + (int)(seed % 2), seed % 5 == 4);
		kernel_check(&kernel);
	}
}

static void transposes_match_the_model(void **state)
{
	static const int64_t squares[][3] = { { 1, 528, 512 }, { 3, 301, 299 }, { 70, 80, 48 } };
	static const enum hod_type types[] = { HOD_F32, HOD_F32, HOD_F64, HOD_BF16, HOD_U8 };

	(void)state;
	for (uint64_t seed = 0; seed < 10; seed++) {
		struct kernel kernel;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		build_transpose(&kernel, types[seed % 5], squares[seed % 3]);
		check_bypassing(&kernel, 2, seed > 6);
		kernel_check(&kernel);
	}
}

/* Most repeat each row a few times, so that a tile has many short runs of rows. */
static void copies_match_the_model(void **state)
{
	static const int64_t rows[][3] = {
		{ 100, 2, 64 }, { 70, 3, 256 }, { 1, 1, 40001 }, { 2, 9, 1000 }
	};

	(void)state;
	for (uint64_t seed = 0; seed < 24; seed++) {
		enum hod_type type = seed % 5 ? HOD_F32 : HOD_U8;
		const int64_t *dims = rows[seed % 4];
		struct kernel kernel;
		int x;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		kernel.plain_layouts = seed < 18;
		kernel_operand(&kernel, HOD_WRITE, type, 3, dims, 0);
		x = kernel_input(&kernel, type,
				 kernel_operand(&kernel, HOD_READ, type, 3, dims,
						seed % 3 ? 2 : 0));
		kernel_output(&kernel, 0,
			      seed % 3 == 2 ? kernel_apply(&kernel, HOD_ADD, type, x, x) : x);
		check_bypassing(&kernel, 2, seed % 7 == 6);
		kernel_check(&kernel);
	}
}

static int add_widened_input(struct kernel *kernel, enum hod_type type, const int64_t *dims)
{
	int x = kernel_input(kernel, type, kernel_operand(kernel, HOD_READ, type, 3, dims, 0));

	return type == HOD_F32 ? x : kernel_apply(kernel, HOD_CONVERT, HOD_F32, x, 0);
}

static void folds_match_the_model(void **state)
{
	static const enum hod_scalar_op ops[] = { HOD_ADD, HOD_MAXIMUM, HOD_MINIMUM };
	static const enum hod_type types[] = { HOD_F32, HOD_BF16, HOD_F16 };

	(void)state;
	for (uint64_t seed = 0; seed < 18 * SHAPES; seed++) {
		enum hod_type type = types[seed / 3 % 3];
		const int64_t *dims = shapes[seed % SHAPES];
		struct kernel kernel;
		int x;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		kernel.plain_layouts = seed % 5;
		kernel.op.reduced = (seed % 2 ? 4 : 2) | (uint32_t)kernel_pick(&kernel, 0, 1);
		kernel_operand(&kernel, HOD_WRITE, HOD_F32, 3, dims, kernel.op.reduced);
		x = add_widened_input(&kernel, type, dims);
		/* Peaks, so that an extreme needs every element. */
		for (int64_t place = 0; place < hod_product(dims, 3);
		     place += kernel_pick(&kernel, 1, 99))
			kernel_set(&kernel, 1, place,
				   model_encode(type, kernel_pick(&kernel, -250, 250)));
		kernel_output(&kernel, 0,
			      kernel_reduce(&kernel, ops[seed % 3], x,
					    kernel_constant(&kernel, HOD_F32, 1)));
		kernel_check(&kernel);
	}
}

/* Down the columns or along short rows. Half are added to what the result holds. */
static void short_sums_match_the_model(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 32; seed++) {
		int64_t count = 2 + (int64_t)seed % 4, width = seed & 4 ? 4096 : 1003;
		const int64_t dims[] = { 2, seed & 8 ? width : count, seed & 8 ? count : width };
		struct kernel kernel;
		int x, initial;

		kernel_init(&kernel, HOD_OP_MAP, seed);
		kernel.plain_layouts = seed % 5;
		kernel.op.reduced = seed & 8 ? 4 : 2;
		kernel_operand(&kernel, HOD_WRITE, HOD_F32, 3, dims, kernel.op.reduced);
		x = add_widened_input(&kernel, seed % 3 ? HOD_F32 : HOD_BF16, dims);
		kernel_operand(&kernel, HOD_READ, HOD_F32, 3, dims, kernel.op.reduced);
		if (seed & 16) {
			kernel.views[2] = kernel.views[0];
			kernel.views[2].role = HOD_READ;
		}
		initial = kernel_input(&kernel, HOD_F32, 2);
		x = kernel_reduce(&kernel, HOD_ADD, x, kernel_constant(&kernel, HOD_F32, 0));
		kernel_output(&kernel, 0, kernel_apply(&kernel, HOD_ADD, HOD_F32, x, initial));
		kernel_check(&kernel);
	}
}

/* Sums its input. A second result, which holds @live values at once, shrinks the tiles. */
static void build_crowded_sum(struct kernel *kernel, const int64_t *dims, uint32_t reduced,
			      int live)
{
	int zero, x, other;

	kernel->plain_layouts = true;
	kernel->op.reduced = reduced;
	kernel_operand(kernel, HOD_WRITE, HOD_F32, 3, dims, reduced);
	kernel_operand(kernel, HOD_WRITE, HOD_F32, 3, dims, reduced);
	x = add_widened_input(kernel, HOD_BF16, dims);
	for (int64_t place = 0; place < hod_product(dims, 3); place++)
		kernel_set(kernel, 2, place,
			   model_encode(HOD_BF16, ldexp(sin((double)place), (int)(place % 23))));
	other = x;
	for (int i = 0; i < live; i++)
		other = kernel_apply(kernel, HOD_TANH, HOD_F32, other, 0);
	for (int i = live - 1; i >= 0; i--)
		other = kernel_apply(kernel, HOD_ATAN2, HOD_F32, other, x + i);
	zero = kernel_constant(kernel, HOD_F32, 0);
	kernel_output(kernel, 0, kernel_reduce(kernel, HOD_ADD, x, zero));
	kernel_output(kernel, 1, live ? kernel_reduce(kernel, HOD_ADD, other, zero) : zero);
}

static void sums_do_not_depend_on_what_they_are_fused_with(void **state)
{
	static const int crowds[] = { 0, 3, 100 };

	(void)state;
	for (uint64_t seed = 0; seed < 3 * SHAPES; seed++) {
		char *memory[3][KERNEL_MAX_OPERANDS];
		struct kernel kernels[3];

		for (int i = 0; i < 3; i++) {
			kernel_init(&kernels[i], HOD_OP_MAP, seed);
			build_crowded_sum(&kernels[i], shapes[seed % SHAPES], 2 + seed % 3,
					  crowds[i]);
			kernel_run(&kernels[i], KERNEL_LEVELS - 1, 1 + (int)(seed % 2), memory[i]);
			if (memcmp(memory[i][0], memory[0][0], kernels[0].bytes[0]) != 0)
				fail_msg("seed %" PRIu64 ": the sums differ beside %d values", seed,
					 crowds[i]);
		}
		for (int i = 0; i < 3; i++) {
			kernel_free_memory(&kernels[i], memory[i]);
			kernel_free(&kernels[i]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_match_the_model),
		cmocka_unit_test(transposes_match_the_model),
		cmocka_unit_test(copies_match_the_model),
		cmocka_unit_test(folds_match_the_model),
		cmocka_unit_test(short_sums_match_the_model),
		cmocka_unit_test(sums_do_not_depend_on_what_they_are_fused_with),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
