// SPDX-License-Identifier: MIT
/* Threads. They are OpenMP's because oneDNN's are, and two pools would fight for the cores. */
#include "userspace/device/cpu/crew.h"

#include <omp.h>

/* The crew that this thread leads, if that is free; and how many jobs it has shared out. */
static _Thread_local struct hod_crew *led;
static _Thread_local int64_t jobs_shared;

void hod_cpu_parallel(int parts, int64_t count, hod_cpu_work *work, void *data)
{
	struct hod_crew_job job = { (int)hod_min(parts, count), count, work, data };
	struct hod_crew *crew;

	if (job.parts <= 1) {
		if (count > 0)
			work(data, 0, count, 0);
		return;
	}
	jobs_shared++;
	crew = led;
	if (crew) {
		led = NULL;
		hod_crew_do(crew, &job);
		led = crew;
		return;
	}
#pragma omp parallel for num_threads(job.parts) schedule(static, 1)
	for (int part = 0; part < job.parts; part++)
		hod_crew_do_part(&job, part);
}

static int lead_region(struct hod_crew *crew, int (*step)(void *data), void *data)
{
	struct hod_crew *outer = led;
	int ret = 0;

	hod_crew_open(crew);
#pragma omp parallel num_threads(crew->threads)
	if (omp_get_thread_num()) {
		hod_crew_serve(crew, omp_get_thread_num());
	} else {
		led = crew;
		ret = step(data);
		led = outer;
		hod_crew_dismiss(crew);
	}
	return ret;
}

int hod_crew_lead(struct hod_crew *crew, int (*step)(void *data), void *data, int64_t *jobs)
{
	int64_t before = jobs_shared;
	int ret = crew ? lead_region(crew, step, data) : step(data);

	*jobs = jobs_shared - before;
	return ret;
}
