// SPDX-License-Identifier: MIT
/* The arena's own memory, and its way from one session to the next. */
#include "userspace/engine/storage.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static int64_t resident_bytes(const struct hod_mapping *arena)
{
	int64_t page = sysconf(_SC_PAGESIZE), bytes = 0;
	unsigned char resident;

	for (int64_t at = 0; at < arena->size + arena->spare; at += page) {
		assert_int_equal(mincore(arena->base + at, page, &resident), 0);
		bytes += resident & 1 ? page : 0;
	}
	return bytes;
}

static void fill(const struct hod_mapping *arena, int value)
{
	memset(arena->base, value, arena->size);
	assert_true(resident_bytes(arena) <= arena->size);
}

/* Arenas grow and shrink, with and without spare addresses, and the bytes may reach either's end. */
static void an_arena_takes_over_the_last_ones_bytes(void **state)
{
	const int64_t sizes[] = { 17 * HOD_MIB + 1, 21 * HOD_MIB, 20 * HOD_MIB,	    5 * HOD_MIB,
				  3 * HOD_MIB,	    19 * HOD_MIB, 18 * HOD_MIB + 1, 100 };
	struct hod_mapping from, to;
	struct hod_diag diag = { 0 };

	(void)state;
	assert_int_equal(hod_mapping_create_arena(&from, sizes[0], &diag), 0);
	for (int i = 1; i < (int)HOD_ARRAY_SIZE(sizes); i++, from = to) {
		int64_t bytes = hod_min(sizes[i - 1], sizes[i]) / (i == 2 ? 3 : 1);

		fill(&from, i);
		assert_int_equal(hod_mapping_create_arena(&to, sizes[i], &diag), 0);
		assert_int_equal(hod_mapping_take_over(&to, &from, bytes), 0);
		assert_null(from.base);
		assert_int_equal(to.base[0], i);
		assert_memory_equal(to.base, to.base + 1, bytes - 1);
		assert_true(resident_bytes(&to) <=
			    hod_round_up(bytes, HOD_HUGE_PAGE) + HOD_HUGE_PAGE);
	}
	hod_mapping_destroy(&from);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_arena_takes_over_the_last_ones_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
