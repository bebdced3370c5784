// SPDX-License-Identifier: MIT
/* The memory that a stay wants for its transfers: a longer span, or rotating slots in a loop. */
#include <math.h>

#include "scheduler/planner/draft.h"

static double transfer_seconds(const struct hod_draft *draft, const struct hod_stay *stay,
			       bool stores)
{
	const struct hod_model *model = draft->model;
	enum hod_tier home = hod_model_home(model, hod_stay_use(draft, stay)->buffer);

	if (!(stores ? stay->stores : stay->loads))
		return 0;
	return (stores ? hod_model_store_seconds :
			 hod_model_load_seconds)(model, home, stay->bytes,
						 hod_stay_runs(draft, stay));
}

int hod_stay_after_barriers(const struct hod_draft *draft, const struct hod_stay *stay)
{
	const struct hod_model *model = draft->model;
	int buffer = hod_stay_use(draft, stay)->buffer, bound = 0;

	if (!model->program->buffers.items[buffer].on_host)
		return 0;
	hod_vec_for_each(barrier, &model->barriers) {
		if (*barrier > stay->from)
			break;
		hod_for_each_operand(view, hod_model_op(model, *barrier))
			if (view->buffer == buffer && !view->fetch)
				bound = *barrier + 1;
	}
	return bound;
}

static bool share_window(const struct hod_model *model, const struct hod_use *own,
			 const struct hod_use *first, const struct hod_use *end)
{
	for (const struct hod_use *use = first; use < end; use++)
		if (!hod_same_window(model, own, use))
			return false;
	return true;
}

/* Whether each iteration's transfers are independent of all that the others do to the buffer. */
static bool can_pipeline(const struct hod_draft *draft, const struct hod_stay *stay)
{
	const struct hod_model *model = draft->model;
	const struct hod_scope *body = hod_stay_region(draft, stay);
	const struct hod_use *own = hod_stay_use(draft, stay), *first, *end;
	const struct hod_buffer_info *info = &model->infos[own->buffer];

	if (hod_model_op(model, stay->from)->distance || hod_stay_is_indexed(draft, stay) ||
	    (stay->loads && hod_stay_after_barriers(draft, stay) > body->enter))
		return false;
	first = &model->uses.items[hod_model_use_from(model, info->first, info->end, body->enter)];
	end = &model->uses.items[hod_model_use_from(model, info->first, info->end, body->leave)];
	if (!stay->stores && first->writes_before == end->writes_before)
		return true;
	if (stay->whole || hod_use_may_recur(model, own, body))
		return false;
	/* Where each iteration has one window to itself, its first load and its only store can move. */
	if (first->writes_before == own->writes_before &&
	    (!stay->stores || end == &model->uses.items[stay->last + 1]) &&
	    share_window(model, own, first, end))
		return true;
	/* Or nothing else in the loop ever reaches its bytes. */
	for (const struct hod_use *use = first; use < end; use++)
		if ((use < own || use > &model->uses.items[stay->last]) &&
		    hod_uses_may_meet(model, own, use, body->depth - 1))
			return false;
	return true;
}

/*
 * Two slots hide a transfer in the cost model. But routed experts are all that a real disk has to
 * read meanwhile, and it needs more waiting than that to keep its rate.
 */
static int slots_for_stream(const struct hod_draft *draft, const struct hod_stay *stay)
{
	const struct hod_use *use = hod_stay_use(draft, stay);
	const struct hod_op *loop = hod_stay_region(draft, stay)->owner;
	/* A plan that is given the places of its weights gets about as many slots as one that is not. */
	int64_t share = hod_min(draft->limits.device / 16, hod_device_room(&draft->limits) / 8);
	int64_t affordable = share / hod_max(stay->bytes, 1);

	if (!hod_loop_is_sparse(loop) ||
	    hod_model_home(draft->model, use->buffer) != HOD_TIER_INPUT)
		return 2;
	return (int)hod_max(hod_min(hod_min(affordable, loop->usual_trips), 4), 2);
}

int hod_stay_wanted_slots(const struct hod_draft *draft, const struct hod_stay *stay)
{
	const struct hod_scope *body = hod_stay_region(draft, stay);
	const double *seconds = draft->model->seconds;
	/* XLA would copy rotating slots in every iteration. */
	bool one_slot = draft->limits.device == HOD_UNLIMITED || draft->model->for_xla;
	double load, store, rest;

	if (!hod_scope_is_loop(body) || body->owner->trip_count < 2 ||
	    !(stay->loads || stay->stores) || body->depth > hod_tuning.pipelined_depth)
		return 0;
	load = transfer_seconds(draft, stay, false) * draft->policy.pipelining;
	store = transfer_seconds(draft, stay, true) * draft->policy.pipelining;
	if ((load <= seconds[stay->from] - seconds[body->enter] &&
	     store <= seconds[body->leave] - seconds[stay->to + 1]) ||
	    !can_pipeline(draft, stay))
		return 0;
	if (stay->loads && stay->stores)
		return one_slot ? 0 : 3;
	/* One slot will do if the rest of the body hides the transfer. */
	rest = seconds[body->leave] - seconds[body->enter] -
	       (seconds[stay->to + 1] - seconds[stay->from]);
	return one_slot || load + store <= rest ? 1 : slots_for_stream(draft, stay);
}

struct hod_live_range hod_stay_padded(const struct hod_draft *draft, const struct hod_stay *stay,
				      double margin)
{
	const struct hod_model *model = draft->model;
	const struct hod_scope *scope = hod_stay_region(draft, stay);
	struct hod_live_range padded = hod_stay_core(draft, stay);
	int slots = hod_stay_wanted_slots(draft, stay);

	if (slots)
		return (struct hod_live_range){ scope->enter, scope->leave, padded.bytes * slots };
	if (stay->loads && margin > 0) {
		double start = model->seconds[stay->from] -
			       margin * transfer_seconds(draft, stay, false);
		int after = hod_index_of_time(model->seconds, scope->enter + 1, stay->from, start);

		padded.from = hod_slot_until(model, scope, after - 1);
	}
	if (stay->stores && margin > 0) {
		int start = hod_lift_up(model, scope, stay->last_write) + 1;
		double end = model->seconds[start] + margin * transfer_seconds(draft, stay, true);
		int after = hod_index_of_time(model->seconds, start, scope->leave, end);

		padded.to = (int)hod_max(hod_slot_from(model, scope, after) - 1, stay->to);
	}
	return padded;
}

void hod_draft_trim_padding(struct hod_draft *draft)
{
	int positions = draft->model->liveness->positions.count;
	/* By position: the nearest one, on this side, that awaits a load or starts a store. */
	int *load = hod_new(draft->arena, int, positions);
	int *store = hod_new(draft->arena, int, positions + 1);

	hod_for_each_stay(stay, draft) {
		if (stay->loads)
			load[stay->from] = stay->from;
		if (stay->stores)
			store[stay->last_write] = stay->last_write;
	}
	store[positions] = positions;
	for (int up = 1, down = positions - 1; up < positions; up++, down--) {
		load[up] = load[up] ?: load[up - 1];
		store[down] = store[down] ?: store[down + 1];
	}
	hod_for_each_stay(stay, draft) {
		struct hod_live_range *padded = &stay->padded;

		if (stay->loads && !stay->pipelined)
			padded->from = (int)hod_max(hod_max(padded->from, load[stay->from - 1]),
						    hod_min(hod_stay_after_barriers(draft, stay),
							    stay->from));
		if (stay->stores && !stay->pipelined)
			padded->to = (int)hod_max(
				hod_min(padded->to, store[stay->last_write + 1] - 1), stay->to);
	}
}
