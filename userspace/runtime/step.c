// SPDX-License-Identifier: MIT
/* One step of a plan. */
#include "userspace/runtime/action.h"

#include "compiler/program/preload.h"

#include "userspace/device/shuffle.h"

static int run_block(struct hod_replay *replay, struct block *block);

void hod_action_aim(const struct hod_replay *replay, struct action *kernel)
{
	for (int i = 0; i <= kernel->op->n_operands; i++) {
		if (kernel->addresses[i].buffer != HOD_NONE)
			kernel->pointers[i] = device_address(replay, &kernel->addresses[i]);
	}
}

static int enqueue_kernel(struct hod_replay *replay, const struct action *action)
{
	return hod_device_enqueue(replay->machine->device, action->kernel, action->pointers,
				  action->pointers[action->op->n_operands], replay->diag);
}

static int observe_kernel(struct hod_replay *replay, const struct action *action)
{
	struct hod_stopwatch *stopwatch = &replay->stopwatch;
	struct hod_lap *lap;

	return hod_lap_begin(stopwatch, action->op, &lap, replay->diag) ?:
		       enqueue_kernel(replay, action)			?:
		       hod_lap_end(stopwatch, lap, replay->diag);
}

static int run_kernel(struct hod_replay *replay, struct action *action)
{
	int ret;

	hod_replay_flush(replay);
	replay->host_waits += hod_device_detours(replay->machine->device, action->kernel);
	if (action->moves)
		hod_action_aim(replay, action);
	ret = replay->machine->observer ? observe_kernel(replay, action) :
					  enqueue_kernel(replay, action);
	return ret || !action->shadowed ? ret : hod_shadows_compute(replay, action);
}

static int write_rank_id(struct hod_replay *replay, const struct action *action)
{
	int partitions = replay->plan->program->partitions, rank = replay->machine->rank;
	uint32_t id = action->op->kind == HOD_OP_REPLICA_ID ? rank / partitions : rank % partitions;
	const struct address *address = action->addresses;

	if (action->shadowed)
		memcpy(shadow_at(replay, address->buffer, locate(replay, address)), &id,
		       sizeof(id));
	return hod_device_write(replay->machine->device, device_address(replay, address), &id,
				sizeof(id), replay->diag);
}

int hod_replay_read(struct hod_replay *replay, void *to, const struct address *address,
		    int64_t skip, int64_t bytes)
{
	struct hod_device *device = replay->machine->device;

	if (has_shadow(replay, address->buffer)) {
		memcpy(to, shadow_at(replay, address->buffer, locate(replay, address) + skip),
		       bytes);
		return 0;
	}
	replay->host_waits += !!device->backend.wait;
	return hod_device_read(device, to, device_address(replay, address) + skip, bytes,
			       replay->diag);
}

static int read_selector(struct hod_replay *replay, const struct action *action, void *value,
			 int64_t size)
{
	hod_replay_flush(replay);
	return hod_replay_read(replay, value, action->addresses, 0, size);
}

static int poll_watch(struct hod_replay *replay)
{
	struct hod_watch *watch = replay->machine->watch;

	if (!watch->progress && !atomic_load_explicit(&watch->cancelled, memory_order_relaxed))
		return 0;
	return hod_watch_poll(watch, "running",
			      replay->length > 0 ? (double)replay->done / replay->length : -1,
			      replay->diag);
}

static int run_while(struct hod_replay *replay, const struct action *action, int64_t *counter)
{
	for (*counter = 0;; ++*counter) {
		uint8_t again;
		int ret = poll_watch(replay) ?:
					       read_selector(replay, action, &again, sizeof(again));

		if (ret || !again)
			return ret;
		ret = run_block(replay, &action->bodies[0]);
		if (ret)
			return ret;
	}
}

static int run_branch(struct hod_replay *replay, const struct action *action)
{
	int last = action->op->n_bodies - 1;
	int32_t index;
	int ret = read_selector(replay, action, &index, sizeof(index));

	return ret ?: run_block(replay, &action->bodies[index < 0 || index > last ? last : index]);
}

static int run_action(struct hod_replay *replay, struct action *action, int depth);

/* Lists the iterations that a sparse loop runs. Returns their number, or an error. */
static int64_t choose_iterations(struct hod_replay *replay, const struct action *loop)
{
	int ret = read_selector(replay, loop, loop->mask, loop->op->trip_count);
	int64_t count = 0;

	for (int64_t i = 0; i < loop->op->trip_count; i++)
		if (loop->mask[i])
			loop->chosen[count++] = i;
	return ret ?: count;
}

static int run_loop(struct hod_replay *replay, const struct action *loop, int depth)
{
	struct block *body = &loop->bodies[0];
	int64_t trips = loop->mask ? choose_iterations(replay, loop) : loop->op->trip_count;

	if (trips < 0 || !body->actions.count)
		return (int)hod_min(trips, 0);
	for (int64_t round = -body->most_distance; round + body->least_distance < trips; round++) {
		hod_vec_for_each(action, &body->actions) {
			int64_t turn = round + action->distance;
			int ret;

			if (turn < 0 || turn >= trips)
				continue;
			replay->turns[depth] = turn;
			replay->counters[depth] = loop->mask ? loop->chosen[turn] : turn;
			ret = run_action(replay, action, body->depth);
			if (ret)
				return ret;
		}
	}
	return 0;
}

static int dispatch(struct hod_replay *replay, struct action *action, int depth)
{
	switch (action->kind) {
	case ACTION_KERNEL:
		return run_kernel(replay, action);
	case ACTION_RANK_ID:
		return write_rank_id(replay, action);
	case ACTION_TRANSFER:
	case ACTION_COLLECTIVE:
		return hod_replay_start(replay, action);
	case ACTION_WAIT:
		return hod_replay_wait(replay, &replay->tokens[action->op->token]);
	case ACTION_LOOP:
		return run_loop(replay, action, depth);
	case ACTION_WHILE:
		return run_while(replay, action, &replay->counters[depth]);
	case ACTION_BRANCH:
		return run_branch(replay, action);
	}
	return 0;
}

static int run_action(struct hod_replay *replay, struct action *action, int depth)
{
	int ret = poll_watch(replay) ?: dispatch(replay, action, depth);

	replay->done++;
	for (int i = 0; i < action->n_dead && !ret; i++)
		hod_shuffle_poison(
			replay->machine->device, device_address(replay, &action->dead[i]),
			replay->plan->program->buffers.items[action->dead[i].buffer].size);
	return ret;
}

/* The weights have pushed the plan out of the caches since the last step. */
static void look_ahead(const struct block *block, const struct action *action)
{
	const struct action *next = action + 1;

	if (next + 1 >= block->actions.items + block->actions.count)
		return;
	__builtin_prefetch(next + 1);
	__builtin_prefetch(&next[1].moves);
	if (next->kind != ACTION_KERNEL)
		return;
	__builtin_prefetch(&next->op->n_operands);
	__builtin_prefetch(&next->kernel->state);
	__builtin_prefetch(next->pointers);
}

static int run_block(struct hod_replay *replay, struct block *block)
{
	hod_vec_for_each(action, &block->actions) {
		int ret;

		look_ahead(block, action);
		ret = run_action(replay, action, block->depth);
		if (ret)
			return ret;
	}
	return 0;
}

static int finish_step(struct hod_replay *replay, struct hod_timing *step)
{
	struct hod_device *device = replay->machine->device;
	int ret;

	if (replay->transfer_ids.n_free < replay->transfer_ids.size ||
	    replay->collective_ids.n_free < replay->collective_ids.size)
		return hod_fail(replay->diag, -EINVAL,
				"the plan ends with a start that it never waits for");
	replay->host_waits += !!device->backend.wait;
	ret = hod_device_wait(device, replay->diag);
	step->end = hod_clock();
	ret = ret ?: hod_stopwatch_stop(&replay->stopwatch, replay->diag);
	step->stall = replay->stopwatch.stall;
	return ret;
}

void hod_replay_change(struct hod_replay *replay, int buffer)
{
	replay->preloaded[buffer] = false;
}

/* Leaves out the preloads that still hold, each with its wait. */
static int run_main(struct hod_replay *replay)
{
	const struct hod_program *program = replay->plan->program;
	int count = replay->poisons ? 0 : hod_count_preloads(program), ret = 0;
	struct block part = replay->main;

	for (int i = 0; i < count && !ret; i += 2, part.actions.items += 2) {
		part.actions.count = 2;
		if (replay->preloaded[program->main.items[i]->operands[1].buffer])
			replay->done += 2;
		else
			ret = run_block(replay, &part);
	}
	for (int i = 0; i < count && !ret; i += 2)
		replay->preloaded[program->main.items[i]->operands[1].buffer] = true;
	part.actions.count = replay->main.actions.count - count;
	return ret ?: run_block(replay, &part);
}

int hod_replay_step(struct hod_replay *replay, struct hod_timing *step, struct hod_diag *diag)
{
	int ret;

	*step = (struct hod_timing){ .begin = hod_clock() };
	replay->diag = diag;
	replay->done = 0;
	replay->host_waits = 0;
	ret = hod_shadows_fetch(replay);
	ret = ret ?: hod_stopwatch_start(&replay->stopwatch, replay->machine->observer, diag);
	ret = ret ?: run_main(replay);
	ret = ret ?: finish_step(replay, step);
	if (!ret)
		return 0;
	memset(replay->preloaded, 0, replay->plan->program->buffers.count * sizeof(bool));
	hod_replay_abandon(replay);
	return ret;
}

int64_t hod_replay_host_waits(const struct hod_replay *replay)
{
	return replay->host_waits + replay->stopwatch.host_waits;
}
