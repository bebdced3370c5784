// SPDX-License-Identifier: MIT
/* The CPU on the device seam. Its compute queue is the caller: a kernel ends as it is enqueued. */
#include "userspace/device/cpu/crew.h"
#include "userspace/device/cpu/twins.h"
#include "userspace/device/device.h"

#include <stdio.h>
#include <stdlib.h>

/* A step that shares out fewer kernels gains nothing by a crew. */
#define JOBS_FOR_CREW 8

/* @jobs is how many the last step shared out. Before the first, each kernel counts as one. */
struct cpu_backend {
	struct hod_cpu *cpu;
	struct hod_hashmap twins;
	struct hod_crew *crew;
	int64_t jobs;
	struct hod_diag diag;
};

static int cpu_prepare(void *data, const struct hod_kernel *kernel, void **state)
{
	struct cpu_backend *self = data;
	struct hod_launch *launch;
	int ret = hod_cpu_share_launch(self->cpu, &self->twins, kernel->op, kernel->scratch_bytes,
				       &launch, &self->diag);

	*state = launch;
	self->jobs++;
	return -ret;
}

static int cpu_enqueue(void *data, void *state, void *const *operands, void *scratch)
{
	struct hod_launch *launch = state;
	struct cpu_backend *self = data;

	launch->operands = operands;
	launch->scratch = scratch;
	return -hod_cpu_run(self->cpu, launch, &self->diag);
}

static void cpu_explain(void *data, char *text, size_t size)
{
	snprintf(text, size, "%s", ((struct cpu_backend *)data)->diag.message);
}

static void cpu_close(void *data)
{
	struct cpu_backend *self = data;

	hod_cpu_destroy(self->cpu);
	free(self->crew);
	free(self);
}

int hod_cpu_step(const struct hod_backend *backend, int (*step)(void *data), void *data)
{
	struct cpu_backend *self = backend->data;
	bool has_crew;

	if (backend->enqueue != cpu_enqueue)
		return step(data);
	/* A region inside the crew's would get one thread. */
	has_crew = self->jobs >= JOBS_FOR_CREW && self->cpu->threads > 1 && !self->cpu->calls_out;
	return hod_crew_lead(has_crew ? self->crew : NULL, step, data, &self->jobs);
}

int hod_cpu_open_backend(int threads, struct hod_backend *backend, struct hod_diag *diag)
{
	struct cpu_backend *self = calloc(1, sizeof(*self));
	int ret;

	if (!self)
		return hod_fail(diag, -ENOMEM, "out of memory");
	ret = hod_cpu_create(threads, &self->cpu, diag);
	if (!ret) {
		self->crew = hod_crew_create(threads);
		ret = self->crew ? 0 : hod_fail(diag, -ENOMEM, "out of memory");
	}
	if (ret) {
		cpu_close(self);
		return ret;
	}
	self->twins.arena = self->cpu->arena;
	self->diag.listener = diag->listener;
	*backend = (struct hod_backend){ .data = self,
					 .prepare = cpu_prepare,
					 .enqueue = cpu_enqueue,
					 .explain = cpu_explain,
					 .close = cpu_close };
	return 0;
}
