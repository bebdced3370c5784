/* SPDX-License-Identifier: MIT */
/* Transcendental functions: hod's own, else libmvec's where there is one, else libm's. */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_FUNCTIONS_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_FUNCTIONS_H

#include "userspace/device/cpu/lanes/doubles.h"
#include "userspace/device/cpu/lanes/polynomials.h"

#if defined(__AVX2__) && defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)

/* The names are those of the x86-64 vector function ABI. */
#ifdef __AVX512F__
#define VECTORf __m512_u
#define VECTOR __m512d_u
#define ABI_PREFIXf "_ZGVeN16"
#define ABI_PREFIX "_ZGVeN8"
#else
#define VECTORf __m256_u
#define VECTOR __m256d_u
#define ABI_PREFIXf "_ZGVdN8"
#define ABI_PREFIX "_ZGVdN4"
#endif

#define LIBRARY_UNARY(name, type, f)                                                       \
	VECTOR##f mvec_##name##f(VECTOR##f x) __asm__(ABI_PREFIX##f "v_" #name #f);        \
	CHUNK_LOOP(library_##name##f)                                                      \
	{                                                                                  \
		for (size_t i = 0; i < HOD_CHUNK * sizeof(type) / sizeof(VECTOR); i++)     \
			((VECTOR##f *)out)[i] = mvec_##name##f(((const VECTOR##f *)a)[i]); \
	}

#define LIBRARY_BINARY(name, type, f)                                                             \
	VECTOR##f mvec_##name##f(VECTOR##f x, VECTOR##f y) __asm__(ABI_PREFIX##f "vv_" #name #f); \
	CHUNK_LOOP(library_##name##f)                                                             \
	{                                                                                         \
		for (size_t i = 0; i < HOD_CHUNK * sizeof(type) / sizeof(VECTOR); i++)            \
			((VECTOR##f *)out)[i] = mvec_##name##f(((const VECTOR##f *)a)[i],         \
							       ((const VECTOR##f *)b)[i]);        \
	}

#else
#define LIBRARY_UNARY(name, type, f) UNARY(library_##name##f, type, type, name##f(x))
#define LIBRARY_BINARY(name, type, f) BINARY(library_##name##f, type, type, name##f(x, y))
#endif

#define LIBRARY_FUNCTIONS(X)   \
	X(ACOS, acos, UNARY)   \
	X(ACOSH, acosh, UNARY) \
	X(ASIN, asin, UNARY)   \
	X(ASINH, asinh, UNARY) \
	X(ATANH, atanh, UNARY) \
	X(CBRT, cbrt, UNARY)   \
	X(COS, cos, UNARY)     \
	X(COSH, cosh, UNARY)   \
	X(LOG, log, UNARY)     \
	X(LOG1P, log1p, UNARY) \
	X(LOG2, log2, UNARY)   \
	X(POWER, pow, BINARY)  \
	X(SIN, sin, UNARY)     \
	X(SINH, sinh, UNARY)   \
	X(TAN, tan, UNARY)

#define DEFINE_FUNCTION(op, name, shape) LIBRARY_##shape(name, F32, f) LIBRARY_##shape(name, F64, )
#define ENTER_FUNCTION(op, name, shape)                      \
	table->apply[HOD_##op][HOD_F32] = library_##name##f; \
	table->apply[HOD_##op][HOD_F64] = library_##name;

LIBRARY_FUNCTIONS(DEFINE_FUNCTION)
LIBRARY_BINARY(atan2, F64, )
LIBRARY_UNARY(erf, F64, )
LIBRARY_UNARY(exp2, F64, )
LIBRARY_UNARY(expm1, F64, )

static void enter_functions(struct hod_lanes *table)
{
	LIBRARY_FUNCTIONS(ENTER_FUNCTION)
	table->apply[HOD_ATAN2][HOD_F32] = atan2_f32;
	table->apply[HOD_ATAN2][HOD_F64] = library_atan2;
	table->apply[HOD_ERF][HOD_F32] = erf_f32;
	table->apply[HOD_ERF][HOD_F64] = library_erf;
	table->apply[HOD_REMAINDER][HOD_F32] = remainder_f32;
	table->apply[HOD_EXP][HOD_F32] = exp_f32;
	table->apply[HOD_EXP][HOD_F64] = exp_f64;
	table->apply[HOD_EXP2][HOD_F32] = exp2_f32;
	table->apply[HOD_EXP2][HOD_F64] = library_exp2;
	table->apply[HOD_EXPM1][HOD_F32] = expm1_f32;
	table->apply[HOD_EXPM1][HOD_F64] = library_expm1;
	table->apply[HOD_LOGISTIC][HOD_F32] = logistic_f32;
	table->apply[HOD_LOGISTIC][HOD_F64] = logistic_f64;
	table->apply[HOD_TANH][HOD_F32] = tanh_f32;
	table->apply[HOD_TANH][HOD_F64] = tanh_f64;
}

#endif
