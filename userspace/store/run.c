// SPDX-License-Identifier: MIT
/* The body of a step: from its arguments in their slots to its results in theirs. */
#include "userspace/store/step.h"

/* Ctrl-C may have to wait this long for a step that runs on the caller's thread. */
#define BRIEF_SECONDS 0.025

static bool step_donates(const struct hod_step *step, int parameter)
{
	return step->plan->aliases[parameter] != HOD_NONE;
}

/* Results first: one that passes a parameter through lies in that parameter's buffer. */
static int step_empty_slots(struct hod_step *step)
{
	struct hod_residence *residence = step->residence;
	int ret = 0;

	for (int i = 0; i < step->n_results && !ret; i++) {
		if (residence->slots[i].tensor->alias == HOD_NONE)
			ret = hod_step_evict(step, &residence->slots[i]);
	}
	for (int i = 0; i < step->n_arguments && !ret; i++) {
		if (!hod_step_is_in_place(step, residence, i))
			ret = hod_step_evict(step, hod_parameter_slot(residence, i));
	}
	return ret;
}

static bool argument_is_lent(const struct hod_argument *argument)
{
	return !argument->value || argument->value->state == HOD_VALUE_LENT;
}

/* A plan reads a streamed parameter in place for the whole step, so that needs a storage. */
static int step_hold_streamed(struct hod_step *step, int parameter)
{
	struct hod_argument *argument = &step->arguments[parameter];
	struct hod_store_value *value = argument->value;
	struct hod_storage *storage;
	struct hod_store_slot *slot;
	int ret;

	if (argument_is_lent(argument) || argument->storage || !value->size)
		return 0;
	slot = hod_step_find_slot(step, value, NULL);
	if (slot && !hod_value_is_stored(step->store, value)) {
		ret = hod_step_copy_out(step, slot, step->pool, &argument->storage);
		if (!ret && value->state == HOD_VALUE_READY && !value->storage)
			value->storage = hod_storage_get(argument->storage);
		return ret;
	}
	storage = value->storage ?: value->origin;
	argument->storage = hod_storage_get(storage);
	return storage ? 0 : hod_step_fail_argument(step, parameter);
}

static int step_aim_streamed(struct hod_step *step, int parameter)
{
	struct hod_argument *argument = &step->arguments[parameter];
	struct hod_store_slot *slot = hod_parameter_slot(step->residence, parameter);
	const struct hod_tensor *tensor = slot->tensor;
	struct hod_session *session = step->residence->session;
	struct hod_region_address *base = hod_replay_base(session->replay, &tensor->view);
	const struct hod_storage *storage = argument->storage;
	uint64_t number = storage ? argument->value->number : 0;
	int ret;

	if (!number || number != slot->last_read)
		hod_replay_change(session->replay, tensor->view.buffer);
	slot->last_read = number;
	if (storage && storage->file)
		return hod_residence_locate(step->residence, storage, base, &step->diag);
	ret = hod_session_add_memory(session, "an argument",
				     storage ? storage->memory : argument->lent,
				     hod_view_bytes(&tensor->view), base);
	if (ret)
		step->diag = session->diag;
	else
		argument->region = base->region;
	return ret;
}

static int step_for_streamed(struct hod_step *step, int (*act)(struct hod_step *, int))
{
	int ret = 0;

	for (int i = 0; i < step->n_arguments && !ret; i++) {
		if (hod_parameter_slot(step->residence, i)->streamed)
			ret = act(step, i);
	}
	return ret;
}

static int step_check_files(struct hod_step *step)
{
	const struct hod_store_file *checked = NULL;
	int ret = 0;

	for (int i = 0; i < step->n_arguments && !ret; i++) {
		const struct hod_storage *storage = step->arguments[i].storage;

		if (!storage || storage->file == checked)
			continue;
		checked = storage->file;
		ret = hod_source_check(&step->store->files, storage, &step->diag);
	}
	return ret;
}

/* All spilling comes first, so that the engine need open each spill file only once. */
static int step_fill_slots(struct hod_step *step)
{
	int ret = step_empty_slots(step) ?: step_for_streamed(step, step_hold_streamed);

	for (int i = 0; i < step->n_arguments && !ret; i++) {
		struct hod_store_slot *slot = hod_parameter_slot(step->residence, i);

		if (!slot->value && !slot->streamed)
			ret = hod_step_load(step, i);
		if (!ret && step->flags & HOD_STEP_KEEP_DONATED && step_donates(step, i))
			ret = hod_step_store(step, slot);
	}
	if (ret)
		return ret;
	/* Opening a file may make a remark, and the log must not be called under the lock. */
	hod_store_unlock(step->store);
	ret = step_for_streamed(step, step_aim_streamed);
	hod_store_lock(step->store);
	return ret ?: step_check_files(step);
}

/* What lies in the caller's file or memory has lost nothing. */
static void step_end_donated(struct hod_step *step, enum hod_value_state from,
			     enum hod_value_state to)
{
	for (int i = 0; i < step->n_arguments; i++) {
		struct hod_store_value *value = step->arguments[i].value;

		if (!value || value->state != from || !step_donates(step, i))
			continue;
		if (!value->origin || value->origin->file->written)
			hod_value_end(step->store, value, to);
	}
}

static void step_commit(struct hod_step *step)
{
	if (!step->committed && !(step->flags & HOD_STEP_KEEP_DONATED))
		step_end_donated(step, HOD_VALUE_READY, HOD_VALUE_DONATED);
	step->committed = true;
	pthread_cond_broadcast(&step->store->changed);
}

/*
 * While every donated value has a copy that the run does not overwrite, the step can be abandoned
 * and leave no trace. Otherwise the only way to keep the state is to finish.
 */
static void step_give_up_slots(struct hod_step *step)
{
	for (int i = 0; i < step->n_results; i++)
		hod_slot_clear(&step->residence->slots[i]);
	for (int i = 0; i < step->n_arguments && !step->committed; i++) {
		const struct hod_store_value *value = step->arguments[i].value;

		if (value && step_donates(step, i) && value->state == HOD_VALUE_READY &&
		    !value->slots && !hod_value_is_stored(step->store, value))
			step_commit(step);
	}
}

static int step_replay(struct hod_step *step)
{
	struct hod_session *session = step->residence->session;
	int ret = hod_step_check_cancelled(step);

	if (ret)
		return ret;
	step_give_up_slots(step);
	step->running = session;
	hod_store_unlock(step->store);
	ret = hod_session_step(session);
	hod_store_lock(step->store);
	step->running = NULL;
	/* A cancellation that came after the last kernel must not strike the session's next use. */
	atomic_store(&session->watch.cancelled, false);
	if (!ret)
		return 0;
	/* A file that was cut short explains a failed read better than the read does. */
	step->diag = session->diag;
	return step_check_files(step) ?: ret;
}

/* A result that the plan reads in place is a streamed parameter, or a constant, passed through. */
static int step_keep_streamed(struct hod_step *step, int result)
{
	const struct hod_store_slot *slot = &step->residence->slots[result];
	const struct hod_tensor *parameters = step->plan->schedule->program->parameters.items;
	struct hod_store_value *value = step->results[result].value;

	for (int i = 0; i < step->n_arguments; i++) {
		struct hod_storage *storage = step->arguments[i].storage;
		bool is_origin = storage && storage->file && !storage->file->is_spill;

		if (!storage || storage->size != value->size ||
		    parameters[i].view.buffer != slot->tensor->view.buffer)
			continue;
		*(is_origin ? &value->origin : &value->storage) = hod_storage_get(storage);
		return 0;
	}
	return hod_step_copy_out(step, slot, step->pool, &value->storage);
}

static int step_publish(struct hod_step *step)
{
	struct hod_store_slot *slots = step->residence->slots;
	int ret = 0;

	for (int i = 0; i < step->n_results && !ret; i++) {
		if (slots[i].streamed)
			ret = step_keep_streamed(step, i);
	}
	ret = ret ?: hod_step_check_cancelled(step);
	if (ret)
		return ret;
	step_commit(step);
	step->published = true;
	for (int i = 0; i < step->n_results; i++) {
		step->results[i].value->state = HOD_VALUE_READY;
		if (!slots[i].streamed)
			hod_slot_fill(&slots[i], step->results[i].value);
	}
	return 0;
}

/*
 * The kernel reports "touch -m" as a write, so a file that changed under the run may still hold the
 * same bytes. Only the caller can know. If the old state is gone, the new one is kept for them.
 */
static int step_conclude(struct hod_step *step)
{
	int stale = step_check_files(step);

	return stale && !step->committed ? stale : step_publish(step) ?: stale;
}

static void step_close_regions(struct hod_step *step)
{
	struct hod_engine *engine = step->residence->session->machine.engine;

	hod_store_unlock(step->store);
	for (int i = 0; i < step->n_arguments; i++) {
		if (step->arguments[i].region != HOD_NONE)
			engine->ops->remove_region(engine, step->arguments[i].region);
	}
	hod_residence_sweep(step->residence);
	hod_store_lock(step->store);
}

static int step_run_plan(struct hod_step *step)
{
	int64_t start;
	double loading;
	int ret = hod_step_open(step);

	if (ret)
		return ret;
	start = hod_clock();
	ret = step_fill_slots(step);
	loading = hod_seconds_since(start);
	ret = ret ?: step_replay(step);
	ret = ret ?: step_conclude(step);
	step_close_regions(step);
	step->info = step->residence->session->info;
	step->info.load_seconds = loading;
	step->residence->brief = !ret && step->residence->bounded &&
				 step->info.step_seconds < BRIEF_SECONDS;
	return ret;
}

void hod_step_end(struct hod_step *step, int status)
{
	struct hod_store *store = step->store;
	bool lost = status && !step->published;

	if (lost && step->committed)
		step_end_donated(step, HOD_VALUE_DONATED, HOD_VALUE_LOST);
	for (int i = 0; i < step->n_results; i++) {
		if (lost)
			hod_value_end(store, step->results[i].value, HOD_VALUE_LOST);
		hod_value_put(store, step->results[i].value);
	}
	for (int i = 0; i < step->n_arguments; i++) {
		hod_storage_put(&store->files, step->arguments[i].storage);
		hod_value_put(store, step->arguments[i].value);
	}
	/* From a wait, ETIMEDOUT must mean only that the step is still running. */
	step->status = status == -ETIMEDOUT ? -EIO : status;
	step->ended = true;
	pthread_cond_broadcast(&store->changed);
}

void hod_step_run(struct hod_step *step, int status)
{
	struct hod_step *outer = hod_step_current();
	int ret;

	/* A brief step runs on its caller's thread, which may be in a callback. */
	if (outer)
		step->waiter = outer;
	hod_reentry_await(step->store, step);
	hod_step_set_current(step);
	ret = status ?: step->plan ? step_run_plan(step) : hod_step_release(step);
	hod_step_set_current(outer);
	hod_reentry_await(step->store, NULL);
	hod_step_unclaim(step);
	hod_step_end(step, ret);
}
