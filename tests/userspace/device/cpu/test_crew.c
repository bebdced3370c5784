// SPDX-License-Identifier: MIT
/* A crew does each part of each job once, whether its threads spin, sleep or never come. */
#include <omp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "compiler/base/clock.h"
#include "userspace/device/cpu/crew.h"

#define THREADS 3
#define ITEMS 37
#define JOBS 300

static void count_items(void *data, int64_t begin, int64_t end, int part)
{
	(void)part;
	for (int64_t i = begin; i < end; i++)
		((int *)data)[i]++;
}

/* Some jobs have more parts than there are threads. Returns the number of miscounts. */
static int run_jobs(void *data)
{
	int counts[ITEMS] = { 0 }, wrong = 0;

	(void)data;
	for (int job = 1; job <= JOBS; job++) {
		hod_cpu_parallel(2 + job % THREADS, ITEMS, count_items, counts);
		for (int i = 0; i < ITEMS; i++)
			wrong += counts[i] != job;
	}
	return wrong;
}

/* No part ends before all have begun, so the lead cannot do them; and the others end last. */
static void meet(void *data, int64_t begin, int64_t end, int part)
{
	atomic_int *come = data;

	(void)begin;
	(void)end;
	for (++*come; *come < THREADS;)
		hod_sleep_until(hod_clock() + 10000);
	if (part)
		hod_sleep_until(hod_clock() + 1000000);
	*come += THREADS;
}

static int run_meetings(void *data)
{
	int wrong = 0;

	(void)data;
	for (int job = 0; job < 5; job++) {
		atomic_int come = 0;

		hod_sleep_until(hod_clock() + 1000000);
		hod_cpu_parallel(THREADS, THREADS, meet, &come);
		wrong += come != THREADS + THREADS * THREADS;
	}
	return wrong;
}

static void check(int (*step)(void *data), int64_t expected_jobs)
{
	struct hod_crew *crew = hod_crew_create(THREADS);

	assert_non_null(crew);
	for (crew->patience = 0; crew->patience <= 20000; crew->patience += 10000) {
		int64_t jobs;

		assert_int_equal(hod_crew_lead(crew, step, NULL, &jobs), 0);
		assert_int_equal(jobs, expected_jobs);
	}
	free(crew);
}

static void each_part_is_done_once(void **state)
{
	(void)state;
	check(run_jobs, JOBS);
}

static void sleepers_are_woken_and_waited_for(void **state)
{
	(void)state;
	check(run_meetings, 5);
}

static void the_lead_does_all_if_nobody_comes(void **state)
{
	(void)state;
	omp_set_max_active_levels(0);
	check(run_jobs, JOBS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_part_is_done_once),
		cmocka_unit_test(sleepers_are_woken_and_waited_for),
		cmocka_unit_test(the_lead_does_all_if_nobody_comes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
