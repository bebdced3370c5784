// SPDX-License-Identifier: MIT
/*
 * A callback runs on its step's thread, while the step holds its claims. If it waited for one of
 * those, or for the step's results, neither would ever go on, so such a wait is refused. A callback
 * may run another step, which has callbacks too; hence the chain of waiters. It may also wait for
 * a pool whose claimant's callback, on another thread, waits in turn; the wait that closes such a
 * circle is refused.
 */
#include "userspace/store/step.h"

/* Ends the walk through a circle of other steps, which one of those is about to break. */
#define MOST_WAITS 1024

static __thread struct hod_step *current_step;

struct hod_step *hod_step_current(void)
{
	return current_step;
}

void hod_step_set_current(struct hod_step *step)
{
	current_step = step;
}

void hod_reentry_await(const struct hod_store *store, const struct hod_step *step)
{
	if (current_step && current_step->store == store)
		current_step->awaited = step;
}

static int reentry_fail(struct hod_diag *diag)
{
	hod_diag_set(
		diag, NULL, -EDEADLK,
		"a callback cannot use an array or a function that its own step is holding up");
	hod_diag_add(diag, "help",
		     "pass the array to the callback as an operand, or use it after the step");
	return -EDEADLK;
}

static bool reentry_includes(const struct hod_step *waiter, const void *step)
{
	while (waiter && waiter != step)
		waiter = waiter->waiter;
	return waiter;
}

/* The step that must go on before @step can, or NULL. */
static const struct hod_step *reentry_blocker(const struct hod_step *step)
{
	if (step->ended)
		return NULL;
	return step->awaited ?: step->pool->claimant == step ? NULL : step->pool->claimant;
}

int hod_reentry_check_step(const struct hod_step *waiter, const struct hod_step *step,
			   struct hod_diag *diag)
{
	return reentry_includes(waiter, step) ? reentry_fail(diag) : 0;
}

int hod_reentry_check_pool(const struct hod_step *waiter, const struct hod_pool *pool,
			   struct hod_diag *diag)
{
	const struct hod_step *holder = pool->claimant;

	for (int i = 0; waiter && holder && i < MOST_WAITS; i++) {
		if (reentry_includes(waiter, holder))
			return reentry_fail(diag);
		holder = reentry_blocker(holder);
	}
	return 0;
}

int hod_reentry_check_value(const struct hod_step *waiter, const struct hod_store_value *value,
			    struct hod_diag *diag)
{
	for (const struct hod_store_slot *slot = value->slots; slot; slot = slot->next) {
		if (reentry_includes(waiter, slot->residence->pool->claimant))
			return reentry_fail(diag);
	}
	for (; waiter; waiter = waiter->waiter) {
		for (int i = 0; i < waiter->n_results; i++) {
			if (waiter->results[i].value == value)
				return reentry_fail(diag);
		}
	}
	return 0;
}
