// SPDX-License-Identifier: MIT
/* A session's life: its making, its steps and its end. */
#include "userspace/api/session.h"

#include "compiler/base/stack.h"
#include "userspace/device/cpu/compute.h"

#include <malloc.h>
#include <stdlib.h>

struct opening {
	struct hod_session *session;
	const struct hod_options *options;
};

static int report_progress(void *data, const char *phase, double fraction)
{
	struct hod_session *session = data;

	return session->progress(session->progress_data, &(struct hod_progress){ phase, fraction });
}

static int resolve_plan(void *data)
{
	struct opening *opening = data;
	struct hod_session *session = opening->session;
	int count = session->program->parameters.count;

	session->replay = hod_replay_create(session->arena, session->plan->schedule,
					    opening->options->shuffle.given);
	session->claims = hod_new(session->arena, struct hod_claim, count);
	session->bindings = hod_new(session->arena, struct hod_binding, count);
	for (int i = 0; i < count; i++)
		session->bindings[i].source.region = HOD_NONE;
	return 0;
}

static int check_rank_count(struct hod_session *session, const struct hod_job *job)
{
	int wanted = session->program->replicas * session->program->partitions;
	struct hod_diag *diag = &session->diag;

	if (wanted == hod_job_size(job))
		return 0;
	hod_diag_set(diag, NULL, -EINVAL, "the module is for %d rank%s, but this job has %d",
		     wanted, wanted == 1 ? "" : "s", hod_job_size(job));
	if (wanted == 1)
		hod_diag_add(diag, "help",
			     "run it without mpirun or srun, or set HOD_ALONE=1 for separate runs");
	else
		hod_diag_add(diag, "help", "start it with: mpirun -n %d hod run ...", wanted);
	return -EINVAL;
}

static int open_ranks(struct hod_session *session, struct hod_job *job)
{
	int count = hod_replay_collectives(session->replay), ret;
	struct hod_diag *diag = &session->diag;

	session->machine.rank = hod_job_rank(job);
	session->job_ranks = hod_job_size(job) > 1 ? job->ranks : NULL;
	if (!count)
		return 0;
	if (hod_job_size(job) > 1) {
		session->machine.ranks = job->ranks;
		ret = count > job->reserved ? hod_ranks_reserve(job->ranks, count, diag) : 0;
		job->reserved = ret ? 0 : (int)hod_max(job->reserved, count);
		return ret   ?:
			       hod_ranks_check_agreement(job->ranks, session->program,
							 session->plan->schedule->fingerprint,
							 diag);
	}
	if (hod_rank_count() > 1)
		return hod_fail(
			diag, -EINVAL,
			"under mpirun, a plan with collectives needs hod_options_set_job()");
	ret = hod_ranks_open(&session->own_ranks, diag);
	session->machine.ranks = session->own_ranks;
	return ret ?: hod_ranks_reserve(session->own_ranks, count, diag);
}

static int open_session(struct hod_session *session, const struct hod_options *options)
{
	struct opening opening = { session, options };
	int ret;

	session->device.backend = options->backend;
	session->progress = options->progress;
	session->progress_data = options->progress_data;
	session->watch.progress = options->progress ? report_progress : NULL;
	session->watch.data = session;
	session->machine.watch = &session->watch;
	session->arena = hod_arena_create();
	if (!session->arena)
		return hod_fail_memory(&session->diag);

	/* What planning freed would otherwise count towards the peak, beside the tiers. */
	malloc_trim(0);
	ret = check_rank_count(session, options->job);
	ret = ret ?: hod_arena_guard(session->arena, resolve_plan, &opening, &session->diag);
	ret = ret ?: open_ranks(session, options->job);
	ret = ret ?: hod_session_open_device(session, options);
	ret = ret ?: hod_replay_attach(session->replay, &session->machine, &session->diag);
	return ret ?: hod_session_measure_context(session);
}

struct hod_error *hod_session_create(struct hod_plan *plan, const struct hod_options *options,
				     struct hod_session **created)
{
	struct hod_session *session = calloc(1, sizeof(*session));
	struct hod_error *error;

	*created = NULL;
	if (!session) {
		struct hod_diag diag = { 0 };

		return hod_error_from(hod_fail_memory(&diag), &diag);
	}
	atomic_fetch_add(&plan->references, 1);
	session->owner = getpid();
	session->plan = plan;
	session->program = plan->schedule->program;
	hod_options_diag(options, &session->diag);
	error = hod_error_from(open_session(session, hod_options_or_default(options)),
			       &session->diag);
	if (error)
		hod_session_free(session);
	else
		*created = session;
	return error;
}

void hod_session_free(struct hod_session *session)
{
	if (!session || hod_session_check_owner(session))
		return;
	if (session->machine.engine)
		session->machine.engine->ops->destroy(session->machine.engine);
	hod_replay_detach(session->replay);
	hod_device_close(&session->device);
	hod_recording_destroy(session->recording);
	hod_tensor_io_close(&session->io);
	hod_dmabuf_close(&session->dmabuf);
	hod_ranks_close(session->own_ranks);
	hod_session_close_files(session);
	hod_session_close_descriptors(session);
	if (session->arena)
		hod_arena_destroy(session->arena);
	hod_plan_free(session->plan);
	free(session);
}

struct stepping {
	struct hod_session *session;
	struct hod_timing *timing;
};

static int replay(void *data)
{
	const struct stepping *stepping = data;
	struct hod_session *session = stepping->session;

	return hod_replay_step(session->replay, stepping->timing, &session->diag);
}

/* The CPU's kernels use a lent dma-buf through its mapping. */
static int replay_step(void *data)
{
	const struct stepping *stepping = data;
	struct hod_session *session = stepping->session;
	const struct hod_dmabuf *arena = &session->dmabuf;
	int ret = arena->mapping ? hod_dmabuf_begin_access(arena->fd, true, &session->diag) : 0;

	if (ret)
		return ret;
	ret = hod_cpu_step(&session->device.backend, replay, data);
	if (arena->mapping)
		hod_dmabuf_end_access(arena->fd, true);
	return ret;
}

int hod_session_step(struct hod_session *session)
{
	struct hod_timing step;
	int ret = hod_with_ample_stack(replay_step, &(struct stepping){ session, &step },
				       &session->diag);

	if (!ret && session->streams_files)
		ret = hod_session_check_files(session);
	for (int i = 0; i < session->program->parameters.count; i++) {
		if (session->plan->aliases[i] != HOD_NONE)
			session->bindings[i].content = ret ? HOD_CONTENT_LOST : HOD_CONTENT_RESULT;
	}
	session->has_results = !ret;
	if (ret)
		return ret;
	session->info.steps++;
	session->info.step_seconds = hod_timing_seconds(&step);
	session->info.stall_seconds = (double)step.stall * 1e-9;
	session->info.host_waits = hod_replay_host_waits(session->replay);
	session->last_step = step;
	if (session->recording)
		hod_recording_add_step(session->recording, &step);
	return 0;
}

struct hod_error *hod_session_run(struct hod_session *session, unsigned int flags)
{
	struct hod_diag *diag = &session->diag;
	int ret;

	if (flags & ~HOD_RUN_CARRY)
		return hod_error_from(hod_fail(diag, -EINVAL, "unknown flags %#x", flags), diag);
	/* Between steps, a cancellation loses nothing. */
	ret = hod_session_check_owner(session) ?:
						 hod_watch_poll(&session->watch, "running", 0, diag);
	ret = ret ?: hod_session_load(session, flags);
	return hod_error_from(ret ?: hod_session_step(session), diag);
}

void hod_session_cancel(struct hod_session *session)
{
	atomic_store(&session->watch.cancelled, true);
}

void hod_session_get_info(const struct hod_session *session, struct hod_session_info *info,
			  size_t size)
{
	hod_copy_out(info, size, &session->info, sizeof(session->info));
}
