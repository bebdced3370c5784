// SPDX-License-Identifier: MIT
/* The routine HOD_FFT, and the arithmetic that all ways to transform share. */
#include "compiler/program/build.h"
#include "compiler/program/routine.h"

#include <math.h>

static bool is_real(const struct hod_op *call)
{
	return !(call->flags & HOD_ROUTINE_COMPLEX);
}

int64_t hod_fft_length(const struct hod_op *call)
{
	return call->operands[call->flags & HOD_ROUTINE_ADJOINT ? 0 : call->n_operands - 1].dims[1];
}

bool hod_fft_takes(int64_t length, bool real)
{
	if (real && length % 2 == 0)
		length /= 2;
	if (length < 1 || length > HOD_MAX_FFT_POINTS)
		return false;
	for (int factor = 2; factor <= HOD_MAX_FFT_FACTOR; factor++)
		while (length % factor == 0)
			length /= factor;
	return length == 1;
}

/* A forward transform may also have one result, twice as long, in which the two parts alternate. */
bool hod_fft_is_valid(const struct hod_op *call)
{
	bool inverse = call->flags & HOD_ROUTINE_ADJOINT;
	const struct hod_view *first = call->operands;
	bool interleaves = !inverse && hod_op_outputs(call) == 1;
	int64_t length;

	if (call->n_operands != 4 - is_real(call) - interleaves ||
	    hod_op_outputs(call) != 2 - (is_real(call) && inverse) - interleaves)
		return false;
	length = hod_fft_length(call);
	for (int i = 0; i < call->n_operands; i++) {
		const struct hod_view *view = &call->operands[i];
		bool halved = is_real(call) && i != (inverse ? 0 : call->n_operands - 1);

		if (view->rank != 3 || view->type != first->type ||
		    view->dims[0] != first->dims[0] || view->dims[2] != first->dims[2] ||
		    view->dims[1] != (halved ? length / 2 + 1 : length) * (1 + (interleaves && !i)))
			return false;
	}
	return hod_fft_takes(length, is_real(call));
}

double hod_fft_flops(const struct hod_op *call)
{
	const int64_t *dims = call->operands->dims;
	int64_t length = hod_fft_length(call);
	double per_point = 0;

	/* A pass of radix 2 takes 5 for each point, and a larger one about twice its radix. */
	for (int64_t left = length, factor = 2; left > 1; factor++)
		for (; left % factor == 0; left /= factor)
			per_point += 2 * (double)factor + 1;
	return (double)dims[0] * (double)dims[2] * (double)length * per_point / (1 + is_real(call));
}

double hod_root_of_unity(int64_t turns, int64_t period, bool imaginary)
{
	long double angle = 2 * M_PIl * (turns % period) / period;
	double value = (double)(imaginary ? sinl(angle) : cosl(angle));

	/* Whole quarter turns are exact, so that a real signal's mean stays real. */
	return 4 * (turns % period) % period ? value : round(value);
}
