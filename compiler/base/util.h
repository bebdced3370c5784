/* SPDX-License-Identifier: MIT */
/* Small arithmetic helpers. */
#ifndef HOD_COMPILER_BASE_UTIL_H
#define HOD_COMPILER_BASE_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HOD_MAX_RANK 12
/* In place of an index. */
#define HOD_NONE (-1)

#define HOD_KIB (INT64_C(1) << 10)
#define HOD_MIB (INT64_C(1) << 20)
#define HOD_GIB (INT64_C(1) << 30)

#define HOD_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define HOD_PRINTF(string, first) __attribute__((format(printf, string, first)))

static inline int64_t hod_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t hod_max(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static inline int64_t hod_abs(int64_t a)
{
	return a < 0 ? -a : a;
}

static inline int64_t hod_div_up(int64_t a, int64_t b)
{
	return (a + b - 1) / b;
}

static inline int64_t hod_round_up(int64_t a, int64_t unit)
{
	return hod_div_up(a, unit) * unit;
}

static inline int64_t hod_gcd(int64_t a, int64_t b)
{
	return b ? hod_gcd(b, a % b) : a;
}

static inline int64_t hod_product(const int64_t *factors, int count)
{
	int64_t product = 1;

	for (int i = 0; i < count; i++)
		product *= factors[i];
	return product;
}

/* The next of a sequence that is the same on every machine, in [0, @bound). */
static inline int hod_random_below(uint64_t *state, int bound)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (int)((*state >> 33) % (uint64_t)bound);
}

/* -1, 0 or 1, for qsort(). */
#define hod_compare(a, b) (((a) > (b)) - ((a) < (b)))

#endif
