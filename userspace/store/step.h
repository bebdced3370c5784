/* SPDX-License-Identifier: MIT */
/*
 * A step goes through these stages, each in a file of its own:
 *
 *	claim.c		waits for its arguments, and claims the pools that it needs
 *	room.c		opens its session, and closes others as far as the budget demands
 *	carry.c		takes the weights along from a session that closes
 *	run.c		empties and fills the slots, runs the plan, and publishes the results
 *
 * move.c has the copying that they share, step.c the caller's side, and worker.c the threads.
 * reentry.c keeps a step's callback from waiting for that step.
 */
#ifndef HOD_USERSPACE_STORE_STEP_H
#define HOD_USERSPACE_STORE_STEP_H

#include "userspace/store/store.h"

/**
 * struct hod_argument - What a step is given for a parameter.
 * @value: Holds a reference. NULL if the bytes are lent to this step alone.
 * @lent: The caller's bytes, or NULL.
 * @storage: A copy that the step holds on to, whatever becomes of @value; or NULL.
 * @region: The engine's for memory that the plan streams, during the run; else HOD_NONE.
 */
struct hod_argument {
	struct hod_store_value *value;
	const void *lent;
	struct hod_storage *storage;
	int region;
};

/**
 * struct hod_step - One run of a plan, or the release of a pool.
 * @store: That of @pool.
 * @pool: Holds a use.
 * @plan: Holds a reference. NULL for a release.
 * @flags: HOD_STEP_* bits.
 * @started: By the caller.
 * @ended: It has @status, and holds no value any more.
 * @cancelled: It must fail before it ends any value.
 * @committed: It has ended the donated values, and can no longer be cancelled.
 * @published: Its results are ready, whatever @status says.
 * @running: Its session, while a cancellation should reach that.
 * @waiter: The step whose callback is waiting for this one, or NULL.
 * @awaited: The step of the same store that its own callback is waiting for, or NULL.
 * @status: 0 or a negative errno.
 * @diag: The failure.
 * @residence: Its session, once that is open.
 * @info: The figures.
 * @n_results: Their number.
 * @results: Each holds a reference.
 * @n_arguments: Their number.
 * @arguments: By parameter.
 */
struct hod_step {
	struct hod_store *store;
	struct hod_pool *pool;
	struct hod_plan *plan;
	unsigned int flags;
	bool started;
	bool ended;
	atomic_bool cancelled;
	bool committed;
	bool published;
	struct hod_session *running;
	const struct hod_step *waiter;
	const struct hod_step *awaited;
	int status;
	struct hod_diag diag;
	struct hod_residence *residence;
	struct hod_session_info info;
	int n_results;
	struct hod_result {
		struct hod_store_value *value;
		uint64_t number;
	} * results;
	int n_arguments;
	struct hod_argument arguments[];
};

/* Functions here need the lock. All may let go of it meanwhile, except those of claim.c. */

static inline int hod_step_check_cancelled(struct hod_step *step)
{
	return step->cancelled ? hod_fail(&step->diag, -ECANCELED, "the step was cancelled") : 0;
}

/* claim.c */
int hod_step_check_argument(struct hod_step *step, int parameter);
/* For an argument of which the step finds no copy, as another step has taken it meanwhile. */
int hod_step_fail_argument(struct hod_step *step, int parameter);
/* Whether the argument lies in its slot of @residence, which may be NULL. */
bool hod_step_is_in_place(const struct hod_step *step, struct hod_residence *residence,
			  int parameter);
/* Returns 0, 1 if the step must wait, or a failure. Only with 0 has anything been claimed. */
int hod_step_try_claim(struct hod_step *step);
/* Whether the step can be expected to end before anybody would interrupt it. */
bool hod_step_is_brief(const struct hod_step *step);
void hod_step_unclaim(struct hod_step *step);

/* reentry.c, which keeps the lock */

/* The step that this thread is running, and so the one whose callback is calling; or NULL. */
struct hod_step *hod_step_current(void);
void hod_step_set_current(struct hod_step *step);
/* Notes that this thread's callback, if it is in one, waits for @step of @store, or no longer. */
void hod_reentry_await(const struct hod_store *store, const struct hod_step *step);
/* Each fails if @waiter, which may be NULL, or a step that waits for it has what is waited for. */
int hod_reentry_check_step(const struct hod_step *waiter, const struct hod_step *step,
			   struct hod_diag *diag);
int hod_reentry_check_pool(const struct hod_step *waiter, const struct hod_pool *pool,
			   struct hod_diag *diag);
int hod_reentry_check_value(const struct hod_step *waiter, const struct hod_store_value *value,
			    struct hod_diag *diag);

/* room.c */
int hod_step_open(struct hod_step *step);
int hod_step_release(struct hod_step *step);

/* carry.c */

/**
 * struct hod_carry - Values on their way from one session's arena to the next. Zero is none.
 * @arena: The pages, while no session has them.
 * @base: Where the values lie now; NULL while they are in their old slots.
 * @count: Of @items.
 * @items: In the order of their offsets, the old and the new alike.
 */
struct hod_carry {
	struct hod_mapping arena;
	char *base;
	int count;
	struct hod_cargo *items;
};

/* The bytes that the step wants in its arena, of those in an arena that @from could pass on. */
int64_t hod_carry_measure(const struct hod_step *step, const struct hod_residence *from);
/* Marks the slots whose values can stay in that arena. */
int hod_carry_choose(struct hod_step *step, struct hod_residence *from, struct hod_carry *carry);
/* When those are the last of its slots, empties them and takes the arena. */
void hod_carry_pack(struct hod_residence *from, struct hod_carry *carry);
/* Without the lock. Makes the pages those of @to, with each value in its place. */
int hod_carry_unpack(struct hod_carry *carry, struct hod_residence *to, struct hod_diag *diag);
/* Fills the slots of @to or, if that is NULL, stores the values that have no other copy. */
void hod_carry_end(struct hod_step *step, struct hod_carry *carry, struct hod_residence *to);

/* run.c: all that follows the claim, which gave @status. Ends the step. */
void hod_step_run(struct hod_step *step, int status);
void hod_step_end(struct hod_step *step, int status);

/* move.c */

/* A slot with @value in a pool that the step has claimed, other than @except; or NULL. */
struct hod_store_slot *hod_step_find_slot(const struct hod_step *step,
					  const struct hod_store_value *value,
					  const struct hod_store_slot *except);
/* Copies what @slot holds into a new storage of @pool. */
int hod_step_copy_out(struct hod_step *step, const struct hod_store_slot *slot,
		      struct hod_pool *pool, struct hod_storage **storage);
/* Takes over @storage. While the lock was free, the value may have ended or got another. */
void hod_value_publish(struct hod_store *store, struct hod_store_value *value,
		       struct hod_storage *storage);
/* Gives the value of @slot a storage, if it has none. */
int hod_step_store(struct hod_step *step, const struct hod_store_slot *slot);
/* Empties @slot, after giving its value a storage if that has no other copy. */
int hod_step_evict(struct hod_step *step, struct hod_store_slot *slot);
/* The same for a session that is closing: the slot's memory goes back as it is copied. */
int hod_step_hand_over(struct hod_step *step, struct hod_store_slot *slot);
/* Moves a value from a storage in memory to one in a spill file. */
int hod_step_spill(struct hod_step *step, struct hod_store_value *value);
/* Fills the parameter's slot, which is empty, from the cheapest copy of its argument. */
int hod_step_load(struct hod_step *step, int parameter);

/* worker.c */
int hod_workers_start(struct hod_store *store, struct hod_step *step, struct hod_diag *diag);
/* Without the lock, when no step is left. */
void hod_workers_stop(struct hod_store *store);

#endif
