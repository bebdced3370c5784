// SPDX-License-Identifier: MIT
/* The routine HOD_FFT against the definition, on random strides. */
#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "compiler/program/routine.h"
#include "tests/support/kernel/rig.h"

/* One side of a transform: @parts operands from @first on. */
struct side {
	int first;
	int parts;
};

static double complex element(const struct kernel *kernel, char *const *memory, struct side side,
			      int64_t signal, int64_t at)
{
	const struct hod_view *view = &kernel->views[side.first];
	int64_t place = (signal / view->dims[2] * view->dims[1] + at) * view->dims[2] +
			signal % view->dims[2];
	double parts[2] = {};

	for (int i = 0; i < side.parts; i++)
		parts[i] = (double)model_decode(view->type,
						kernel_get(kernel, memory, side.first + i, place));
	return parts[0] + I * parts[1];
}

/* Checks about 20 outputs of one signal, with the first and the last among them. */
static void check_signal(struct kernel *kernel, char *const *memory, struct side out,
			 struct side in, int64_t signal, const double complex *roots)
{
	int64_t length = hod_fft_length(&kernel->op), count = kernel->views->dims[1];
	double tolerance = (kernel->views->type == HOD_F32 ? 2e-5 : 1e-12) * sqrt((double)length);
	double complex *x = calloc(length, sizeof(*x));

	assert_non_null(x);
	for (int64_t j = 0; j < length; j++)
		x[j] = j < kernel->views[in.first].dims[1] ?
			       element(kernel, kernel->memory, in, signal, j) :
			       conj(x[length - j]);
	for (int trial = 0; trial < hod_min(count, 20); trial++) {
		int64_t k = trial < 2 ? trial * (count - 1) : kernel_pick(kernel, 0, count - 1);
		double complex sum = 0;

		for (int64_t j = 0; j < length; j++)
			sum += x[j] * roots[j * k % length];
		sum = out.parts == 1 ? creal(sum) : sum;
		if (!(cabs(element(kernel, memory, out, signal, k) - sum) <=
		      tolerance * (1 + cabs(sum) / 100)))
			fail_msg("seed %" PRIu64 ": element %" PRId64 " of %" PRId64 " differs",
				 kernel->seed, k, length);
	}
	free(x);
}

/* With @columns, that many signals lie side by side in dense rows. */
static void check_transform(uint64_t seed, int64_t length, bool real, bool inverse, int64_t columns)
{
	struct side out = { 0, real && inverse ? 1 : 2 },
		    in = { out.parts, real && !inverse ? 1 : 2 };
	double complex *roots = calloc(length, sizeof(*roots));
	char *memory[KERNEL_MAX_OPERANDS];
	struct kernel kernel;
	int64_t dims[3];

	assert_non_null(roots);
	for (int64_t j = 0; j < length; j++)
		roots[j] = cexp((inverse ? 2 : -2) * M_PI * I * (double)j / (double)length);
	kernel_init(&kernel, HOD_OP_CALL, seed);
	kernel.op.routine = HOD_FFT;
	kernel.op.target = HOD_ROUTINE_TARGET;
	kernel.op.flags = (real ? 0 : HOD_ROUTINE_COMPLEX) | (inverse ? HOD_ROUTINE_ADJOINT : 0);
	dims[seed % 2 * 2] = kernel_pick(&kernel, 1, 19);
	dims[2 - seed % 2 * 2] = kernel_pick(&kernel, 1, 2);
	if (columns) {
		kernel.plain_layouts = true;
		dims[0] = 1 + (length < 10);
		dims[2] = columns;
	}
	for (int i = 0; i < out.parts + in.parts; i++) {
		dims[1] = real && (i < in.first ? out : in).parts == 2 ? length / 2 + 1 : length;
		kernel_operand(&kernel, i < in.first ? HOD_WRITE : HOD_READ,
			       seed % 5 ? HOD_F32 : HOD_F64, 3, dims, 0);
	}
	assert_true(hod_routine_is_valid(&kernel.op));
	kernel_run(&kernel, (int)(seed % KERNEL_LEVELS), 1 + (int)(seed % 7 % 3), memory);
	for (int64_t signal = 0; signal < dims[0] * dims[2]; signal++)
		check_signal(&kernel, memory, out, in, signal, roots);
	kernel_free_memory(&kernel, memory);
	kernel_free(&kernel);
	free(roots);
}

static void transforms_match_the_definition(void **state)
{
	static const int64_t lengths[] = { 1,	2,    3,    4,	  5,	6,    7,   8,	9,
					   12,	15,   16,   22,	  49,	64,   127, 254, 360,
					   512, 1000, 1155, 2032, 2048, 4000, 4096 };
	uint64_t seed = 0;

	(void)state;
	for (size_t i = 0; i < HOD_ARRAY_SIZE(lengths); i++, seed++)
		for (int kind = 0; kind < 4; kind++)
			if (hod_fft_takes(lengths[i], kind & 1))
				check_transform(seed++, lengths[i], kind & 1, kind & 2, 0);
}

static void columns_whose_points_conflict_match_too(void **state)
{
	static const int64_t lengths[] = { 1, 6, 9, 64 };

	(void)state;
	for (uint64_t seed = 0; seed < 4 * HOD_ARRAY_SIZE(lengths); seed++)
		check_transform(seed, lengths[seed / 4], seed & 1, seed & 2, 512);
	/* Its band is narrower, and does not divide the columns. */
	check_transform(1, 500, false, false, 512);
}

static void one_result_holds_both_parts(void **state)
{
	static const int64_t lengths[] = { 1, 2, 9, 16, 127, 400 };

	(void)state;
	for (uint64_t seed = 0; seed < 2 * HOD_ARRAY_SIZE(lengths); seed++) {
		int64_t length = lengths[seed / 2], count = seed % 2 ? length / 2 + 1 : length;
		char *memory[2][KERNEL_MAX_OPERANDS];
		struct kernel kernels[2];

		for (int apart = 0; apart < 2; apart++) {
			struct kernel *kernel = &kernels[apart];

			kernel_init(kernel, HOD_OP_CALL, seed);
			kernel->op.routine = HOD_FFT;
			kernel->op.target = HOD_ROUTINE_TARGET;
			kernel->op.flags = seed % 2 ? 0 : HOD_ROUTINE_COMPLEX;
			for (int i = 0; i <= apart; i++)
				kernel_operand(kernel, HOD_WRITE, HOD_F32, 3,
					       (int64_t[]){ 11, count * (2 - apart), 1 }, 0);
			for (int i = 0; i < 2 - (int)(seed % 2); i++) {
				int in = kernel_operand(kernel, HOD_READ, HOD_F32, 3,
							(int64_t[]){ 11, length, 1 }, 0);

				for (int64_t place = 0; place < 11 * length; place++)
					kernel_set(kernel, in, place,
						   model_encode(HOD_F32,
								sin((double)(place * (i + 1)))));
			}
			assert_true(hod_routine_is_valid(&kernel->op));
			kernel_run(kernel, (int)(seed % KERNEL_LEVELS), 1, memory[apart]);
		}
		for (int64_t place = 0; place < 22 * count; place++)
			assert_int_equal(kernel_get(&kernels[0], memory[0], 0, place),
					 kernel_get(&kernels[1], memory[1], (int)(place % 2),
						    place / 2));
		for (int apart = 0; apart < 2; apart++) {
			kernel_free_memory(&kernels[apart], memory[apart]);
			kernel_free(&kernels[apart]);
		}
	}
}

static void lengths_beyond_the_thread_s_memory_are_refused(void **state)
{
	(void)state;
	assert_true(hod_fft_takes(2048, false) && hod_fft_takes(4096, true) &&
		    hod_fft_takes(127, true));
	assert_false(hod_fft_takes(4096, false));
	assert_false(hod_fft_takes(2187, true));
	assert_false(hod_fft_takes(131, false));
	assert_false(hod_fft_takes(0, false));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(transforms_match_the_definition),
		cmocka_unit_test(columns_whose_points_conflict_match_too),
		cmocka_unit_test(one_result_holds_both_parts),
		cmocka_unit_test(lengths_beyond_the_thread_s_memory_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
