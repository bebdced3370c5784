// SPDX-License-Identifier: MIT
/* What a step waits for, and what it claims. */
#include "userspace/store/step.h"

#include <stdio.h>

/* About a millisecond of copying. */
#define BRIEF_BYTES (4 * HOD_MIB)

int hod_step_check_argument(struct hod_step *step, int parameter)
{
	const struct hod_store_value *value = step->arguments[parameter].value;
	const char *name = step->plan->schedule->program->parameters.items[parameter].name;
	char what[256];

	if (value && !hod_value_check(value, "", &step->diag))
		return 0;
	if (name)
		snprintf(what, sizeof(what), "the argument %.200s", name);
	else
		snprintf(what, sizeof(what), "argument %d", parameter);
	return hod_value_check(value, what, &step->diag);
}

int hod_step_fail_argument(struct hod_step *step, int parameter)
{
	return hod_step_check_argument(step, parameter) ?:
		       hod_fail(&step->diag, -EAGAIN, "another step has moved argument %d",
				parameter);
}

bool hod_step_is_in_place(const struct hod_step *step, struct hod_residence *residence,
			  int parameter)
{
	const struct hod_store_value *value = step->arguments[parameter].value;

	return value && residence && hod_parameter_slot(residence, parameter)->value == value;
}

/* @sound is the file that was last found unchanged. A mixture has thousands of values in a row there. */
static int argument_try(struct hod_step *step, int parameter, const struct hod_store_file **sound)
{
	const struct hod_argument *argument = &step->arguments[parameter];
	const struct hod_store_value *value = argument->value;
	const struct hod_program *program = step->plan->schedule->program;
	int ret;

	if (hod_step_is_in_place(step, step->residence, parameter))
		return 0;
	ret = value ? hod_step_check_argument(step, parameter) : 0;
	if (ret)
		return ret;
	if (!value || value->state == HOD_VALUE_LENT) {
		if (argument->lent || !hod_view_bytes(&program->parameters.items[parameter].view))
			return 0;
		return hod_fail(&step->diag, value ? -EAGAIN : -EINVAL,
				"the bytes of argument %d must be lent", parameter);
	}
	if (value->state == HOD_VALUE_PENDING)
		return 1;
	if (value->origin && value->origin->file == *sound)
		return 0;
	if (hod_value_is_stored(step->store, value)) {
		if (value->origin && value->size && !value->storage)
			*sound = value->origin->file;
		return 0;
	}
	/* With no copy in sight, its file has been written or a step is carrying it to a slot. */
	if (!value->slots)
		return value->origin ?
			       hod_source_check(&step->store->files, value->origin, &step->diag) :
			       1;
	for (const struct hod_store_slot *slot = value->slots; slot; slot = slot->next) {
		if (slot->residence->pool->claimant)
			return 1;
	}
	return 0;
}

static void argument_claim(struct hod_step *step, int parameter)
{
	const struct hod_program *program = step->plan->schedule->program;
	int buffer = program->parameters.items[parameter].view.buffer;
	struct hod_argument *argument = &step->arguments[parameter];
	/* A value that lies only in slots must be read from one, so the step needs their pools. */
	bool claims = argument->value->slots && !hod_value_is_stored(step->store, argument->value);

	argument->storage = hod_storage_get(argument->value->storage);
	for (struct hod_store_slot *slot = argument->value->slots; slot; slot = slot->next) {
		if (claims && !slot->residence->pool->claimant)
			slot->residence->pool->claimant = step;
		if (slot->residence->pool->claimant != step)
			continue;
		if (program->buffers.items[buffer].tier != HOD_TIER_DEVICE)
			slot->wanted = HOD_WANTED_ELSEWHERE;
		else if (slot->wanted == HOD_WANTED_NOWHERE)
			slot->wanted = HOD_WANTED_ON_DEVICE;
	}
}

int hod_step_try_claim(struct hod_step *step)
{
	const struct hod_store_file *sound = NULL;
	int ret = hod_step_check_cancelled(step);

	if (ret || step->pool->claimant)
		return ret ?: hod_reentry_check_pool(step->waiter, step->pool, &step->diag) ?: 1;
	step->residence = hod_pool_find(step->pool, step->plan);
	for (int i = 0; i < step->n_arguments && !ret; i++) {
		ret = argument_try(step, i, &sound);
		if (ret > 0)
			ret = hod_reentry_check_value(step->waiter, step->arguments[i].value, &step->diag) ?:
				      1;
	}
	if (ret) {
		step->residence = NULL;
		return ret;
	}
	step->pool->claimant = step;
	for (int i = 0; i < step->n_arguments; i++) {
		const struct hod_store_value *value = step->arguments[i].value;

		if (value && value->state == HOD_VALUE_READY &&
		    !hod_step_is_in_place(step, step->residence, i))
			argument_claim(step, i);
	}
	return 0;
}

bool hod_step_is_brief(const struct hod_step *step)
{
	struct hod_residence *residence = hod_pool_find(step->pool, step->plan);
	int64_t bytes = 0;

	if (!residence || !residence->brief)
		return false;
	for (int i = 0; i < step->n_arguments; i++) {
		if (!hod_step_is_in_place(step, residence, i))
			bytes += hod_view_bytes(&hod_parameter_slot(residence, i)->tensor->view);
	}
	for (int i = 0; i < step->n_results; i++) {
		const struct hod_store_slot *slot = &residence->slots[i];

		if (slot->value && (slot->tensor->alias == HOD_NONE || step->flags))
			bytes += slot->value->size;
	}
	return bytes <= BRIEF_BYTES;
}

void hod_step_unclaim(struct hod_step *step)
{
	for (struct hod_pool *pool = step->store->pools; pool; pool = pool->next) {
		if (pool->claimant != step)
			continue;
		for (struct hod_residence *at = pool->residences; at; at = at->next) {
			for (int i = 0; i < at->n_slots; i++)
				at->slots[i].wanted = HOD_WANTED_NOWHERE;
		}
		hod_pool_unclaim(pool);
	}
}
