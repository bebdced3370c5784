// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/map/bypass.h"

#include "compiler/program/view.h"
#include "userspace/device/cpu/map/lookahead.h"

bool hod_bypass_pays(const struct hod_cpu *cpu, const struct hod_op *op)
{
	int64_t read = 0, written = 0;

	hod_for_each_operand(view, op)
		if (view->buffer != HOD_NONE)
			*(view->role & HOD_WRITE ? &written :
						   &read) += hod_view_distinct_bytes(view);
	/* They are no faster where nothing is read beside them. */
	return !op->reduced && read + written >= cpu->bypass_bytes && 4 * read >= written &&
	       4 * written >= read;
}

#ifdef __x86_64__
#include <cpuid.h>
#include <emmintrin.h>

#define LONG_ROW (16 * HOD_KIB)
#define CACHE_LEAF 0x8000001d

/*
 * Three quarters of the cache that a core can use, as in glibc's memcpy(), whose sysconf() counts
 * all of a package's. Only AMD's CPUs have this leaf; on Intel's servers such stores can be slower.
 */
int64_t hod_cpu_bypass_bytes(void)
{
	unsigned int kind, shape, sets, flags;

	if (!__get_cpuid_count(CACHE_LEAF, 3, &kind, &shape, &sets, &flags) || !shape)
		return INT64_MAX;
	return (int64_t)((shape >> 22) + 1) * (sets + 1) * HOD_CACHE_LINE / 4 * 3;
}

/* Only whole lines go past the caches. */
static void store_row(char *to, const char *from, int64_t bytes)
{
	int64_t at = -(intptr_t)to & (HOD_CACHE_LINE - 1);

	if (at)
		memcpy(to, from, at);
	for (; at + HOD_CACHE_LINE <= bytes; at += HOD_CACHE_LINE) {
#pragma GCC unroll 4
		for (int i = 0; i < 4; i++)
			_mm_stream_si128((__m128i *)(to + at) + i,
					 _mm_loadu_si128((const __m128i_u *)(from + at) + i));
	}
	if (at < bytes)
		memcpy(to + at, from + at, bytes - at);
}

bool hod_bypass_store(const struct hod_patch *patch, const struct hod_strip *strip)
{
	int64_t rows = patch->rows.count, bytes = (int64_t)patch->cols.count * patch->size;
	struct hod_strip to;

	if (!hod_patch_has_rows(patch, &to) || strip->chunk_step != to.chunk_step)
		return false;
	if (to.row_step == bytes && strip->row_step == bytes) {
		bytes *= rows;
		rows = 1;
	}
	/* Ordinary stores at both ends of each row would cost more than the others save. */
	if ((rows > 1 || bytes < LONG_ROW) &&
	    ((intptr_t)to.at | to.row_step | bytes) % HOD_CACHE_LINE)
		return false;
	for (int64_t row = 0; row < rows; row++)
		store_row(to.at + row * to.row_step, strip->at + row * strip->row_step, bytes);
	return true;
}

void hod_bypass_finish(void)
{
	_mm_sfence();
}
#else
int64_t hod_cpu_bypass_bytes(void)
{
	return INT64_MAX;
}

bool hod_bypass_store(const struct hod_patch *patch, const struct hod_strip *strip)
{
	(void)patch;
	(void)strip;
	return false;
}

void hod_bypass_finish(void)
{
}
#endif
