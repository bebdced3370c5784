// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/crew.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/base/clock.h"

/* Longer than a run of kernels that are too small to share, and shorter than a read from disk. */
#define PATIENCE_NANOSECONDS 200000
#define YIELD_NANOSECONDS 30000
#define SPINS_PER_CLOCK 64

enum seat_state {
	IDLE,
	ASLEEP, /* On the bell. */
	OFFERED,
	TAKEN,
	AWAITED, /* Taken, and the lead sleeps on the state. */
	DISMISSED,
};

struct hod_crew *hod_crew_create(int threads)
{
	size_t bytes = sizeof(struct hod_crew) + threads * sizeof(struct hod_seat);
	struct hod_crew *crew = aligned_alloc(alignof(struct hod_crew), bytes);
	const char *policy = getenv("OMP_WAIT_POLICY");

	if (!crew)
		return NULL;
	memset(crew, 0, bytes);
	crew->threads = threads;
	crew->patience = policy && !strcasecmp(policy, "passive") ? 0 : PATIENCE_NANOSECONDS;
	return crew;
}

void hod_crew_do_part(const struct hod_crew_job *job, int part)
{
	int64_t each = job->count / job->parts, extra = job->count % job->parts;
	int64_t begin = part * each + hod_min(part, extra);
	uint64_t mode = hod_cpu_flush_subnormals();

	job->work(job->data, begin, begin + each + (part < extra), part);
	hod_cpu_restore_mode(mode);
}

static void sleep_on(atomic_int *word, int value)
{
	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static void wake(atomic_int *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool seat_turn(struct hod_seat *seat, int from, int to)
{
	/* Even an exchange that fails takes the cache line away from the other thread. */
	return seat->state == from && atomic_compare_exchange_strong(&seat->state, &from, to);
}

/* Returns whether the state has changed before the crew's patience was over. */
static bool seat_spin(const struct hod_crew *crew, struct hod_seat *seat, int state)
{
	for (int64_t start = 0, spent = 0; spent < crew->patience;) {
		/* The thread that it waits for may need this very CPU. */
		if (spent > YIELD_NANOSECONDS)
			sched_yield();
		for (int i = 0; i < SPINS_PER_CLOCK; i++) {
			if (seat->state != state)
				return true;
#ifdef __x86_64__
			__builtin_ia32_pause();
#endif
		}
		start = start ?: hod_clock();
		spent = hod_clock() - start;
	}
	return false;
}

void hod_crew_serve(struct hod_crew *crew, int thread)
{
	struct hod_seat *seat = &crew->seats[thread];

	for (;;) {
		/* Read first, so that an offer which follows the look at the seat changes it. */
		int bell = crew->bell, state = seat->state;

		if (state == DISMISSED)
			return;
		if (state == ASLEEP) {
			sleep_on(&crew->bell, bell);
		} else if (state == IDLE) {
			if (!seat_spin(crew, seat, IDLE))
				seat_turn(seat, IDLE, ASLEEP);
		} else if (seat_turn(seat, OFFERED, TAKEN)) {
			hod_crew_do_part(&seat->job, thread);
			if (atomic_exchange(&seat->state, IDLE) == AWAITED)
				wake(&seat->state);
		}
	}
}

/* Gives the seats below @end a state, and a job unless that is NULL. None of them is taken. */
static void crew_tell(struct hod_crew *crew, int end, int state, const struct hod_crew_job *job)
{
	bool asleep = false;

	for (struct hod_seat *seat = crew->seats + 1; seat < crew->seats + end; seat++) {
		if (job)
			seat->job = *job;
		asleep |= atomic_exchange(&seat->state, state) == ASLEEP;
	}
	if (asleep) {
		crew->bell++;
		wake(&crew->bell);
	}
}

void hod_crew_open(struct hod_crew *crew)
{
	crew_tell(crew, crew->threads, IDLE, NULL);
}

void hod_crew_dismiss(struct hod_crew *crew)
{
	crew_tell(crew, crew->threads, DISMISSED, NULL);
}

void hod_crew_do(struct hod_crew *crew, const struct hod_crew_job *job)
{
	int seats = (int)hod_min(job->parts, crew->threads);

	crew_tell(crew, seats, OFFERED, job);
	for (int part = 0; part < job->parts; part++) {
		if (!part || part >= seats || seat_turn(&crew->seats[part], OFFERED, IDLE))
			hod_crew_do_part(job, part);
	}
	for (struct hod_seat *seat = crew->seats + 1; seat < crew->seats + seats; seat++) {
		if (seat_spin(crew, seat, TAKEN) || !seat_turn(seat, TAKEN, AWAITED))
			continue;
		while (seat->state == AWAITED)
			sleep_on(&seat->state, AWAITED);
	}
}
