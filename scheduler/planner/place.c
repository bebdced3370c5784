// SPDX-License-Identifier: MIT
/*
 * Reserves an address for every stay, so that the sweep always has one to fall back on.
 *
 * Stays take the lowest address that is free for them and their transfers, or else for them alone.
 * One that finds none takes the range that is cheapest to clear, by undoing joins of its own or of
 * those in its way.
 */
#include <math.h>

#include "compiler/base/bisect.h"
#include "scheduler/pack/occupancy.h"
#include "scheduler/planner/draft.h"
#include "scheduler/planner/placement.h"

struct placer {
	struct hod_arena *arena;
	struct hod_draft *draft;
	int64_t room;
	HOD_VEC(int) homeless;
	HOD_VEC(int) neighbours;
	HOD_VEC(struct edge) edges;
};

/* Where a neighbour begins or ceases to be in the way, as a chunk slides up the arena. */
struct edge {
	int64_t offset;
	int blocks;
	double cost;
};

struct ranked {
	double key;
	int chunk;
};

static struct hod_live_range padded_of(const struct hod_reservation *chunk)
{
	if (!chunk->stay || chunk->stay->padded.bytes != chunk->core.bytes)
		return chunk->core;
	return chunk->stay->padded;
}

static bool meet(struct hod_live_range a, struct hod_live_range b)
{
	return a.from <= b.to && b.from <= a.to;
}

/* It lasts through a loop, a branch or a collective, and cannot leave in between. */
static bool is_rigid(const struct hod_reservation *chunk)
{
	return chunk->core.from < chunk->core.to && !chunk->stay->previous;
}

static bool is_movable(const struct hod_reservation *chunk, int64_t smaller_than)
{
	return chunk->core.bytes < smaller_than && !is_rigid(chunk);
}

static bool keeps_large_weight(const struct hod_draft *draft, const struct hod_stay *stay)
{
	return stay->bytes >= HOD_LARGE_WEIGHT && !hod_stay_core(draft, stay).from &&
	       draft->model->infos[hod_stay_use(draft, stay)->buffer].streamable;
}

/*
 * What is there for good is stacked in this order. With the large weights first, the plans of a pool
 * have those in one place whatever their other inputs, and a turn between them moves none.
 */
static void list_chunks(struct hod_draft *draft)
{
	const struct hod_model *model = draft->model;

	for (int weights = 1; weights >= 0; weights--)
		hod_for_each_stay(stay, draft)
			if (keeps_large_weight(draft, stay) == weights)
				hod_vec_push(draft->arena, &draft->chunks,
					     { stay, hod_stay_core(draft, stay), HOD_NONE });
	for (int position = 0; position < model->liveness->positions.count; position++)
		if (model->scratch[position])
			hod_vec_push(draft->arena, &draft->chunks,
				     { NULL,
				       { position, position, model->scratch[position] },
				       HOD_NONE });
}

static int compare_ranked(const void *a, const void *b)
{
	const struct ranked *left = a, *right = b;

	return hod_compare(right->key, left->key) ?: hod_compare(left->chunk, right->chunk);
}

static struct hod_live_range wanted_by(const struct hod_draft *draft,
				       const struct hod_reservation *chunk)
{
	const struct hod_policy *policy = &draft->policy;

	if (policy->prefetch > policy->margin && !hod_stay_wanted_slots(draft, chunk->stay))
		return hod_stay_padded(draft, chunk->stay, policy->prefetch);
	return padded_of(chunk);
}

/* Cuts the time that transfers want down to what the budget has room for, earliest stay first. */
static void ration_padding(struct placer *placer)
{
	struct hod_draft *draft = placer->draft;
	struct hod_pressure pressure = hod_pressure_new(placer->arena, NULL,
							draft->model->liveness->positions.count);
	struct ranked *order = hod_new(placer->arena, struct ranked, draft->chunks.count);

	for (int i = 0; i < draft->chunks.count; i++) {
		struct hod_live_range core = draft->chunks.items[i].core;

		hod_pressure_add(&pressure, core.from, core.to, core.bytes);
		order[i] = (struct ranked){ -core.from, i };
	}
	hod_sort(order, draft->chunks.count, sizeof(*order), compare_ranked);
	for (int i = 0; i < draft->chunks.count; i++) {
		const struct hod_reservation *chunk = &draft->chunks.items[order[i].chunk];
		struct hod_live_range core = chunk->core, pad;
		int64_t limit = placer->room - core.bytes;
		int full;

		if (!chunk->stay || !(chunk->stay->loads || chunk->stay->stores))
			continue;
		pad = wanted_by(draft, chunk);
		full = hod_pressure_first_above(&pressure, core.to + 1, pad.to, limit);
		pad.to = full < 0 ? pad.to : full - 1;
		pad.from = hod_bisect(from, pad.from, core.from,
				      hod_pressure_within(&pressure, from, core.from - 1, limit));
		hod_pressure_add(&pressure, pad.from, core.from - 1, core.bytes);
		hod_pressure_add(&pressure, core.to + 1, pad.to, core.bytes);
		chunk->stay->padded = pad;
	}
}

static void pack(struct placer *placer)
{
	struct hod_draft *draft = placer->draft;
	bool unlimited = draft->limits.device == HOD_UNLIMITED;
	struct hod_pack_item *items = hod_new(placer->arena, struct hod_pack_item,
					      draft->chunks.count);

	for (int i = 0; i < draft->chunks.count; i++) {
		struct hod_live_range extent = padded_of(&draft->chunks.items[i]);

		items[i] = (struct hod_pack_item){ extent.from, extent.to + 1, extent.bytes, 0 };
	}
	hod_pack(placer->arena, items, draft->chunks.count, unlimited ? 0 : placer->room,
		 draft->model->uses.count < hod_tuning.exact_pack_uses ?
			 hod_tuning.exact_pack_effort :
			 0);
	for (int i = 0; i < draft->chunks.count; i++) {
		if (items[i].offset + items[i].size <= placer->room)
			draft->chunks.items[i].offset = items[i].offset;
		else
			hod_vec_push(placer->arena, &placer->homeless, i);
	}
}

static double key_of(const struct hod_draft *draft, const struct hod_reservation *chunk)
{
	double length = chunk->core.to - chunk->core.from + 1, bytes = (double)chunk->core.bytes;

	/* What steers a loop cannot leave it, and must not split the room inside. */
	if (is_rigid(chunk))
		return 1e30 * length;
	if (draft->policy.order == HOD_LONGEST_FIRST)
		return length + bytes / (bytes + (double)HOD_MIB);
	if (draft->policy.order == HOD_LARGEST_FIRST)
		return bytes + length / (length + 100);
	return bytes * length;
}

/*
 * Stays of one size are mostly the same value of different layers, and are often best placed alike.
 * Even seeds keep them so.
 */
static double shaken(const struct hod_draft *draft, const struct hod_reservation *chunk)
{
	int shake = draft->policy.shake;
	uint64_t seed = (uint64_t)(chunk->core.bytes + shake % 2 * chunk->core.from) * 64 + shake;

	if (!shake || is_rigid(chunk))
		return key_of(draft, chunk);
	return key_of(draft, chunk) * (1 << hod_random_below(&seed, 5));
}

static struct hod_pack_block block_of(struct hod_live_range extent)
{
	return (struct hod_pack_block){ .first = extent.from,
					.end = extent.to + 1,
					.size = extent.bytes };
}

static void fit_first(struct placer *placer)
{
	struct hod_draft *draft = placer->draft;
	int positions = draft->model->liveness->positions.count, count = 0;
	struct hod_occupancy *cores = hod_occupancy_create(placer->arena, positions);
	struct hod_occupancy *pads = hod_occupancy_create(placer->arena, positions);
	struct ranked *order = hod_new(placer->arena, struct ranked, draft->chunks.count);
	int64_t floor = 0;

	for (int i = 0; i < draft->chunks.count; i++) {
		struct hod_reservation *chunk = &draft->chunks.items[i];

		if (chunk->core.from && chunk->core.bytes) {
			order[count++] = (struct ranked){ shaken(draft, chunk), i };
			continue;
		}
		/* What is there for good meets all others, and goes below them. */
		chunk->offset = floor;
		floor += chunk->core.bytes;
	}
	hod_sort(order, count, sizeof(*order), compare_ranked);
	for (int i = 0; i < count; i++) {
		struct hod_reservation *chunk = &draft->chunks.items[order[i].chunk];
		struct hod_pack_block core = block_of(chunk->core),
				      pad = block_of(padded_of(chunk));
		int64_t highest = placer->room - floor - core.size;
		int64_t offset = hod_occupancy_find(pads, &pad, false);

		if (offset > highest)
			offset = hod_occupancy_find(cores, &core, false);
		if (offset > highest) {
			hod_vec_push(placer->arena, &placer->homeless, order[i].chunk);
			continue;
		}
		hod_occupancy_take(cores, &core, offset);
		hod_occupancy_take(pads, &pad, offset);
		chunk->offset = floor + offset;
	}
}

/* What it loses to part @stay until none of it meets @extent. Infinite if one of its uses does. */
static double parting_cost(const struct hod_draft *draft, const struct hod_stay *stay,
			   struct hod_live_range extent)
{
	double cost = 0;

	/* Of the parts of a join, mostly one meets it; only further ones need a recursion. */
	while (stay && meet(hod_stay_core(draft, stay), extent)) {
		const struct hod_stay *met = NULL;

		if (!stay->previous)
			return INFINITY;
		cost += fmax(stay->saving, 0);
		for (const struct hod_stay *part = stay->previous;
		     part && part->first <= stay->last; part = hod_stay_next(draft, part)) {
			if (!meet(hod_stay_core(draft, part), extent))
				continue;
			if (met)
				cost += parting_cost(draft, part, extent);
			else
				met = part;
			if (isinf(cost))
				return cost;
		}
		stay = met;
	}
	return cost;
}

/* A smaller chunk is moved instead, as it may find another place. Only so does that come to an end. */
static double clearing_cost(const struct placer *placer, const struct hod_reservation *chunk,
			    struct hod_live_range extent, int64_t movable)
{
	const struct hod_stay *stay = chunk->stay;

	if (is_movable(chunk, movable))
		return !stay ? 0 : fmax(stay->previous ? stay->saving : stay->cost, 0) / 2;
	return stay ? parting_cost(placer->draft, stay, extent) : INFINITY;
}

static void find_neighbours(struct placer *placer, struct hod_live_range extent)
{
	const struct hod_draft *draft = placer->draft;

	placer->neighbours.count = 0;
	for (int i = 0; i < draft->chunks.count; i++) {
		const struct hod_reservation *chunk = &draft->chunks.items[i];

		if (meet(chunk->core, extent) && chunk->offset != HOD_NONE && chunk->core.bytes)
			hod_vec_push(placer->arena, &placer->neighbours, i);
	}
}

static int compare_edges(const void *a, const void *b)
{
	const struct edge *left = a, *right = b;

	return hod_compare(left->offset, right->offset) ?: hod_compare(left->cost, right->cost);
}

/* The offset at which room for @extent costs least, if that is below *@least; else HOD_NONE. */
static int64_t cheapest_offset(struct placer *placer, struct hod_live_range extent, int64_t movable,
			       double *least)
{
	int64_t offset = 0, best = HOD_NONE;
	int blocks = 0, next = 0;
	double cost = 0;

	placer->edges.count = 0;
	hod_vec_for_each(index, &placer->neighbours) {
		const struct hod_reservation *other = &placer->draft->chunks.items[*index];
		double own = clearing_cost(placer, other, extent, movable);
		int blocking = !(own < *least);

		own = blocking ? 0 : own;
		hod_vec_push(placer->arena, &placer->edges,
			     { other->offset - extent.bytes + 1, blocking, own });
		hod_vec_push(placer->arena, &placer->edges,
			     { other->offset + other->core.bytes, -blocking, -own });
	}
	hod_sort(placer->edges.items, placer->edges.count, sizeof(struct edge), compare_edges);
	while (offset + extent.bytes <= placer->room) {
		for (; next < placer->edges.count && placer->edges.items[next].offset <= offset;
		     next++) {
			blocks += placer->edges.items[next].blocks;
			cost += placer->edges.items[next].cost;
		}
		if (!blocks && cost < *least) {
			*least = cost;
			best = offset;
		}
		if (next == placer->edges.count)
			break;
		offset = hod_round_up(placer->edges.items[next].offset,
				      placer->draft->model->grain);
	}
	return best;
}

/* Undoes the last join of chunk @index. Its parts keep its address, as far as they can share it. */
static void part(struct placer *placer, int index)
{
	struct hod_draft *draft = placer->draft;
	const struct hod_reservation whole = draft->chunks.items[index];
	const struct hod_stay joint = *whole.stay;
	int free_from = 0;

	draft->regrets[joint.segment] = (float)joint.saving;
	hod_stay_part(draft, whole.stay);
	hod_for_each_part(stay, draft, &joint) {
		struct hod_reservation chunk = { stay, hod_stay_core(draft, stay), whole.offset };

		if (chunk.core.from < free_from)
			chunk.offset = HOD_NONE;
		free_from = (int)hod_max(free_from, chunk.core.to + 1);
		if (stay == whole.stay)
			draft->chunks.items[index] = chunk;
		else
			hod_vec_push(draft->arena, &draft->chunks, chunk);
		if (chunk.offset == HOD_NONE)
			hod_vec_push(placer->arena, &placer->homeless,
				     stay == whole.stay ? index : draft->chunks.count - 1);
	}
}

/* Parts chunk @index, and its parts in turn, until no join that can be undone meets @extent. */
static void part_around(struct placer *placer, int index, struct hod_live_range extent)
{
	struct hod_draft *draft = placer->draft;

	for (int next = draft->chunks.count; index < draft->chunks.count; index = next++)
		while (meet(draft->chunks.items[index].core, extent) &&
		       draft->chunks.items[index].stay && draft->chunks.items[index].stay->previous)
			part(placer, index);
}

static bool is_in_the_way(const struct placer *placer, int index, int64_t offset, int64_t bytes)
{
	const struct hod_reservation *chunk = &placer->draft->chunks.items[index];

	return chunk->offset < offset + bytes && offset < chunk->offset + chunk->core.bytes;
}

static void evict(struct placer *placer, int index)
{
	placer->draft->chunks.items[index].offset = HOD_NONE;
	hod_vec_push(placer->arena, &placer->homeless, index);
}

static void clear(struct placer *placer, struct hod_live_range extent, int64_t offset,
		  int64_t movable)
{
	hod_vec_for_each(index, &placer->neighbours) {
		if (!is_in_the_way(placer, *index, offset, extent.bytes))
			continue;
		if (is_movable(&placer->draft->chunks.items[*index], movable))
			evict(placer, *index);
		else
			part_around(placer, *index, extent);
	}
}

/* Moves the rigid chunks around @extent to the bottom, outermost first, so that the rest is in one piece. */
static bool ground_rigid(struct placer *placer, struct hod_live_range extent)
{
	struct hod_draft *draft = placer->draft;
	HOD_VEC(struct ranked) rigid = { 0 };
	int64_t offset = 0;

	for (int i = 0; i < draft->chunks.count; i++) {
		const struct hod_reservation *chunk = &draft->chunks.items[i];

		if (meet(chunk->core, extent) && is_rigid(chunk))
			hod_vec_push(placer->arena, &rigid,
				     { chunk->core.to - chunk->core.from, i });
	}
	hod_sort(rigid.items, rigid.count, sizeof(struct ranked), compare_ranked);
	hod_vec_for_each(entry, &rigid) {
		struct hod_reservation *chunk = &draft->chunks.items[entry->chunk];

		chunk->offset = HOD_NONE;
		find_neighbours(placer, chunk->core);
		hod_vec_for_each(index, &placer->neighbours)
			if (is_in_the_way(placer, *index, offset, chunk->core.bytes))
				evict(placer, *index);
		chunk->offset = offset;
		offset += chunk->core.bytes;
	}
	return offset <= placer->room;
}

/* The operands of one operation lie so that @extent finds no room. Lays them side by side. */
static bool restack(struct placer *placer, struct hod_live_range extent)
{
	struct hod_draft *draft = placer->draft;
	struct hod_live_range stack = { extent.from, extent.to, 0 };
	HOD_VEC(int) operands = { 0 };
	double least = INFINITY;
	int64_t offset;

	for (int i = 0, count = draft->chunks.count; i < count; i++)
		if (draft->chunks.items[i].stay &&
		    isinf(parting_cost(draft, draft->chunks.items[i].stay, extent)))
			part_around(placer, i, extent);
	if (!ground_rigid(placer, extent))
		return false;
	if (extent.from < extent.to)
		return true;
	for (int i = 0; i < draft->chunks.count; i++) {
		struct hod_reservation *chunk = &draft->chunks.items[i];

		if (chunk->core.from < extent.from || chunk->core.to > extent.to)
			continue;
		chunk->offset = HOD_NONE;
		stack.bytes += chunk->core.bytes;
		hod_vec_push(placer->arena, &operands, i);
	}
	find_neighbours(placer, stack);
	offset = cheapest_offset(placer, stack, 0, &least);
	if (offset == HOD_NONE)
		return false;
	clear(placer, stack, offset, 0);
	hod_vec_for_each(index, &operands) {
		draft->chunks.items[*index].offset = offset;
		offset += draft->chunks.items[*index].core.bytes;
	}
	return true;
}

static bool make_room(struct placer *placer, int index)
{
	const struct hod_reservation chunk = placer->draft->chunks.items[index];
	bool is_joint = chunk.stay && chunk.stay->previous;
	double least = is_joint ? fmax(chunk.stay->saving, 1e-30) : INFINITY;
	int64_t offset;

	find_neighbours(placer, chunk.core);
	offset = cheapest_offset(placer, chunk.core, chunk.core.bytes, &least);
	if (offset != HOD_NONE) {
		clear(placer, chunk.core, offset, chunk.core.bytes);
		placer->draft->chunks.items[index].offset = offset;
	} else if (is_joint) {
		part(placer, index);
	} else {
		return restack(placer, chunk.core);
	}
	return true;
}

static bool place_chunks(struct placer *placer)
{
	struct hod_draft *draft = placer->draft;
	/* Stacks and moves may undo each other, though no case is known. */
	int64_t patience = 16 * (int64_t)draft->model->uses.count + draft->chunks.count;

	if (draft->limits.device != HOD_UNLIMITED)
		ration_padding(placer);
	if (draft->policy.order == HOD_BY_PACKER)
		pack(placer);
	else
		fit_first(placer);
	for (int i = 0; i < placer->homeless.count; i++) {
		int index = placer->homeless.items[i];

		if (draft->chunks.items[index].offset == HOD_NONE &&
		    (i > patience || !make_room(placer, index)))
			return false;
	}
	hod_vec_for_each(chunk, &draft->chunks)
		draft->height = hod_max(draft->height, chunk->offset + chunk->core.bytes);
	return true;
}

bool hod_draft_place(struct hod_draft *draft)
{
	struct placer placer = { .arena = hod_arena_child(draft->arena),
				 .draft = draft,
				 .room = hod_device_room(&draft->limits) };
	bool placed;

	if (draft->limits.device == HOD_UNLIMITED)
		hod_draft_trim_padding(draft);
	list_chunks(draft);
	placed = place_chunks(&placer);
	hod_arena_destroy(placer.arena);
	return placed;
}
