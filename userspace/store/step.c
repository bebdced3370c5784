// SPDX-License-Identifier: MIT
/* The caller's side of a step. */
#include "userspace/store/step.h"

#include <inttypes.h>
#include <stdlib.h>

static int check_layout(const struct hod_tensor *tensor, const char *kind, int index,
			struct hod_diag *diag)
{
	const struct hod_view *view = &tensor->view;
	int64_t stride = 1;
	bool row_major = true;

	for (int d = view->rank - 1; d >= 0; d--) {
		row_major &= view->dims[d] <= 1 || view->strides[d] == stride;
		stride *= view->dims[d];
	}
	if (row_major || !stride)
		return 0;
	hod_diag_set(diag, NULL, -ENOTSUP, "%s %d is not row-major, as values are", kind, index);
	hod_diag_add(diag, "help", "take its layout out of the module, or use a session");
	return -ENOTSUP;
}

static int step_take_argument(struct hod_step *step, struct hod_residence *residence, int index,
			      uint64_t number)
{
	const struct hod_tensor *tensor = &step->plan->schedule->program->parameters.items[index];
	struct hod_argument *argument = &step->arguments[step->n_arguments++];
	int ret;

	*argument = (struct hod_argument){ .region = HOD_NONE };
	argument->value = hod_value_find(step->store, number);
	if (argument->value)
		argument->value->references++;
	/* What lies in its slot has passed these checks before. */
	if (hod_step_is_in_place(step, residence, index))
		return 0;
	ret = check_layout(tensor, "parameter", index, &step->diag);
	if (ret || !number)
		return ret;
	ret = hod_step_check_argument(step, index);
	if (ret || argument->value->size == hod_view_bytes(&tensor->view))
		return ret;
	return hod_fail(&step->diag, -EINVAL,
			"parameter %d has %" PRId64 " bytes, but its value has %" PRId64, index,
			hod_view_bytes(&tensor->view), argument->value->size);
}

static int step_make_result(struct hod_step *step, int index)
{
	const struct hod_tensor *tensor = &step->plan->schedule->program->results.items[index];
	struct hod_result *result = &step->results[index];
	int ret = check_layout(tensor, "result", index, &step->diag);

	if (ret)
		return ret;
	result->value = hod_value_create(step->store, HOD_VALUE_PENDING,
					 hod_view_bytes(&tensor->view), &result->number);
	if (!result->value)
		return hod_fail_memory(&step->diag);
	result->value->references++;
	step->n_results++;
	return 0;
}

static int step_take_values(struct hod_step *step, const uint64_t *arguments)
{
	const struct hod_program *program = step->plan->schedule->program;
	struct hod_residence *residence = hod_pool_find(step->pool, step->plan);
	int ret = 0;

	for (int i = 0; i < program->parameters.count && !ret; i++)
		ret = step_take_argument(step, residence, i, arguments[i]);
	for (int i = 0; i < program->results.count && !ret; i++)
		ret = step_make_result(step, i);
	return ret;
}

static int step_check_process(const struct hod_step *step, struct hod_diag *diag)
{
	if (step->pool->forks == step->store->forks)
		return 0;
	return hod_fail_forked(diag, "this function's memory");
}

static struct hod_error *step_create(struct hod_pool *pool, struct hod_plan *plan,
				     const uint64_t *arguments, struct hod_step **created)
{
	int parameters = plan ? plan->schedule->program->parameters.count : 0;
	int results = plan ? plan->schedule->program->results.count : 0;
	struct hod_step *step = malloc(sizeof(*step) + parameters * sizeof(struct hod_argument) +
				       results * sizeof(struct hod_result));
	struct hod_error *error;
	int ret;

	if (!step) {
		struct hod_diag diag = { 0 };

		return hod_error_from(hod_fail_memory(&diag), &diag);
	}
	*step = (struct hod_step){ .store = pool->store, .pool = pool, .plan = plan };
	step->results = (struct hod_result *)&step->arguments[parameters];
	hod_options_diag(pool->options, &step->diag);
	if (plan)
		atomic_fetch_add(&plan->references, 1);

	hod_store_lock(step->store);
	step->store->handles++;
	pool->users++;
	ret = step_check_process(step, &step->diag);
	if (!ret && plan)
		ret = step_take_values(step, arguments);
	hod_store_unlock(step->store);

	error = hod_error_from(ret, &step->diag);
	if (error)
		hod_step_free(step);
	else
		*created = step;
	return error;
}

struct hod_error *hod_step_create(struct hod_pool *pool, struct hod_plan *plan,
				  const uint64_t *arguments, unsigned int flags, uint64_t *results,
				  struct hod_step **step)
{
	struct hod_error *error;

	*step = NULL;
	if (flags & ~HOD_STEP_KEEP_DONATED) {
		struct hod_diag diag = { 0 };

		return hod_error_from(hod_fail(&diag, -EINVAL, "unknown flags %#x", flags), &diag);
	}
	error = step_create(pool, plan, arguments, step);
	if (!*step)
		return error;
	(*step)->flags = flags;
	for (int i = 0; i < (*step)->n_results; i++)
		results[i] = (*step)->results[i].number;
	return NULL;
}

struct hod_error *hod_pool_release(struct hod_pool *pool, struct hod_step **step)
{
	*step = NULL;
	return step_create(pool, NULL, NULL, step);
}

int hod_step_get_needs(struct hod_step *step, int32_t *parameters)
{
	struct hod_residence *residence;
	int count = 0;

	hod_store_lock(step->store);
	residence = hod_pool_find(step->pool, step->plan);
	for (int i = 0; i < step->n_arguments && !step->started; i++) {
		const struct hod_store_value *value = step->arguments[i].value;

		if ((!value || value->state == HOD_VALUE_LENT) &&
		    !hod_step_is_in_place(step, residence, i))
			parameters[count++] = i;
	}
	hod_store_unlock(step->store);
	return count;
}

/*
 * Waking a thread and being woken by it cost more than a small step does. After a fork, though, the
 * caller's thread may believe that it has an OpenMP team.
 */
static int step_start(struct hod_step *step, struct hod_diag *diag)
{
	int ret = 1;

	if (!step->store->forks && hod_step_is_brief(step))
		ret = hod_step_try_claim(step);
	if (ret > 0) {
		ret = hod_workers_start(step->store, step, diag);
		step->started = !ret;
		return ret;
	}
	step->started = true;
	hod_step_run(step, ret);
	return 0;
}

struct hod_error *hod_step_start(struct hod_step *step, const void *const *lent)
{
	struct hod_diag diag = { 0 };
	int ret;

	hod_store_lock(step->store);
	ret = step_check_process(step, &diag);
	if (!ret && step->started)
		ret = hod_fail(&diag, -EALREADY, "the step has been started already");
	for (int i = 0; !ret && lent && i < step->n_arguments; i++)
		step->arguments[i].lent = lent[i];
	ret = ret ?: step_start(step, &diag);
	hod_store_unlock(step->store);
	return hod_error_from(ret, &diag);
}

static int step_wait(struct hod_step *step, const struct timespec *deadline, struct hod_diag *diag)
{
	const struct hod_step *waiter = hod_step_current();
	int ret = hod_reentry_check_step(waiter, step, diag);

	if (ret)
		return ret;
	/* The step may already be waiting for what @waiter holds, and must look again. */
	if (waiter) {
		step->waiter = waiter;
		pthread_cond_broadcast(&step->store->changed);
	}
	hod_reentry_await(step->store, step);
	while (!ret && !step->ended)
		ret = hod_store_wait(step->store, deadline, diag);
	hod_reentry_await(step->store, NULL);
	if (waiter)
		step->waiter = NULL;
	return ret;
}

struct hod_error *hod_step_wait(struct hod_step *step, int timeout)
{
	struct timespec deadline = hod_store_deadline(timeout);
	struct hod_diag diag = { 0 };
	int ret;

	hod_store_lock(step->store);
	ret = step_check_process(step, &diag);
	if (!ret && !step->started)
		ret = hod_fail(&diag, -EINVAL, "the step has not been started");
	ret = ret ?: step_wait(step, &deadline, &diag);
	hod_store_unlock(step->store);
	return ret ? hod_error_from(ret, &diag) : hod_error_from(step->status, &step->diag);
}

static bool step_cancel(struct hod_step *step)
{
	if (step->committed || (step->ended && !step->status))
		return false;
	step->cancelled = true;
	if (step->running && step->pool->forks == step->store->forks)
		hod_session_cancel(step->running);
	pthread_cond_broadcast(&step->store->changed);
	return true;
}

int hod_step_cancel(struct hod_step *step)
{
	bool cancelled;

	hod_store_lock(step->store);
	cancelled = step_cancel(step);
	hod_store_unlock(step->store);
	return cancelled;
}

void hod_step_get_info(const struct hod_step *step, struct hod_session_info *info, size_t size)
{
	hod_copy_out(info, size, &step->info, sizeof(step->info));
}

static void step_stop(struct hod_step *step)
{
	if (!step->started) {
		for (int i = 0; i < step->n_results; i++)
			hod_value_drop(step->store, step->results[i].number);
		hod_step_end(step, -ECANCELED);
	}
	if (!step->ended)
		step_cancel(step);
	while (!step->ended)
		pthread_cond_wait(&step->store->changed, &step->store->lock);
}

void hod_step_free(struct hod_step *step)
{
	if (!step)
		return;
	hod_store_lock(step->store);
	if (step->pool->forks == step->store->forks)
		step_stop(step);
	hod_pool_put(step->pool);
	hod_store_unlock_and_put(step->store);
	hod_plan_free(step->plan);
	free(step);
}
