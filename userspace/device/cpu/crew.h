/* SPDX-License-Identifier: MIT */
/*
 * Threads that stay together for a whole step.
 *
 * To start an OpenMP region and end it takes about 2 us, in system calls. If the process has more
 * OpenMP threads than CPUs, as any that also runs PyTorch has, they sleep between regions too, and
 * it takes ten times as long. So a step with many small kernels runs inside one region. Its lead
 * offers each of the others a part of a kernel, and does the parts itself that they are late for.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_CREW_H
#define HOD_USERSPACE_DEVICE_CPU_CREW_H

#include <stdalign.h>
#include <stdatomic.h>

#include "userspace/device/cpu/cpu.h"

/* The arguments of hod_cpu_parallel(), with no more @parts than @count. */
struct hod_crew_job {
	int parts;
	int64_t count;
	hod_cpu_work *work;
	void *data;
};

/* Where a thread waits for its part. It has a cache line to itself. */
struct hod_seat {
	alignas(64) atomic_int state;
	struct hod_crew_job job;
};

/**
 * struct hod_crew - Such threads. Thread 0 is the lead.
 * @threads: How many were asked for. Fewer may come.
 * @patience: The nanoseconds for which a thread spins before it sleeps.
 * @bell: Changes to wake those that sleep in their seats.
 * @seats: By thread.
 */
struct hod_crew {
	int threads;
	int64_t patience;
	atomic_int bell;
	struct hod_seat seats[];
};

/* NULL if there is no memory. free() ends it. */
struct hod_crew *hod_crew_create(int threads);
/* Before the threads come. */
void hod_crew_open(struct hod_crew *crew);
/* For each thread but the lead. Returns when that has dismissed it. */
void hod_crew_serve(struct hod_crew *crew, int thread);
void hod_crew_dismiss(struct hod_crew *crew);
/* For the lead. Returns when all parts are done. */
void hod_crew_do(struct hod_crew *crew, const struct hod_crew_job *job);
void hod_crew_do_part(const struct hod_crew_job *job, int part);

/*
 * parallel.c. Calls @step, in which hod_cpu_parallel() uses @crew, or with NULL a region each time.
 * @jobs gets the number of those calls that had several parts.
 */
int hod_crew_lead(struct hod_crew *crew, int (*step)(void *data), void *data, int64_t *jobs);

#endif
