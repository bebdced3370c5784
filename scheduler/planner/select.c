// SPDX-License-Identifier: MIT
/*
 * The choice of what stays on the device.
 *
 * Each use begins with a stay of its own. Segments are then kept in the order of the transfers that
 * they save over the memory that they take, both at the model's prices. A join changes what its
 * neighbours would save, so priorities are worked out when they are needed.
 *
 * Two counts of memory must have room: the stays themselves, and the stays with the time that their
 * transfers want. A gap that is too short to hide its transfers adds nothing to the second.
 */
#include <math.h>

#include "scheduler/planner/draft.h"

struct entry {
	float priority;
	int segment;
};

/**
 * struct selector - One selection.
 * @arena: Temporaries.
 * @draft: What it fills in.
 * @rent: By position: the price of holding a byte through all those before it.
 * @cores: Bytes of stays and scratch.
 * @padded: The same with the room for transfers.
 * @heap: Segments to look at, by priority.
 * @queued: By segment: the priority of its latest entry.
 */
struct selector {
	struct hod_arena *arena;
	struct hod_draft *draft;
	double *rent;
	struct hod_pressure cores, padded;
	HOD_VEC(struct entry) heap;
	float *queued;
};

static bool precedes(struct entry a, struct entry b)
{
	return a.priority > b.priority || (!(a.priority < b.priority) && a.segment < b.segment);
}

static void heap_push(struct selector *selector, struct entry entry)
{
	int at = selector->heap.count;

	selector->queued[entry.segment] = entry.priority;
	hod_vec_push(selector->arena, &selector->heap, entry);
	for (; at && precedes(entry, selector->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		selector->heap.items[at] = selector->heap.items[(at - 1) / 2];
	selector->heap.items[at] = entry;
}

static struct entry heap_pop(struct selector *selector)
{
	struct entry *items = selector->heap.items, top = items[0];
	int count = --selector->heap.count, at = 0;

	for (int child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && precedes(items[child + 1], items[child]);
		if (!precedes(items[child], items[count]))
			break;
		items[at] = items[child];
	}
	items[at] = items[count];
	return top;
}

static void set_rent(struct selector *selector)
{
	const struct hod_draft *draft = selector->draft;
	const struct hod_model *model = draft->model;
	int count = model->liveness->positions.count;
	double blend = draft->policy.blend, total = model->exposure[count];
	/* At one price, holding a byte for the whole step costs about as much as loading it once. */
	double even = 1 / model->costs->target.links[HOD_LINK_HOST_TO_DEVICE].bandwidth;

	if (draft->prices)
		even = fmax(even / 8, draft->prices->memory[count]);
	selector->rent = hod_new(selector->arena, double, count + 1);
	for (int i = 0; i <= count; i++)
		selector->rent[i] = blend * even * (total > 0 ? model->exposure[i] / total : 0) +
				    (draft->prices ? (1 - blend) * draft->prices->memory[i] : 0);
}

static double link_cost(const struct hod_draft *draft, const struct hod_stay *stay,
			enum hod_link_kind link, int position)
{
	const struct hod_prices *prices = draft->prices;
	double blend = draft->policy.blend;
	double price = prices ? prices->links[prices->period[position]][link] : 0;

	return hod_cost_link(draft->model->costs, link, stay->bytes, hod_stay_runs(draft, stay)) *
	       (blend / 2 + (1 - blend) * price);
}

static double cost_of(const struct hod_draft *draft, const struct hod_stay *stay)
{
	enum hod_tier home;
	double cost = 0;

	if (!stay->loads && !stay->stores)
		return 0;
	home = hod_model_home(draft->model, hod_stay_use(draft, stay)->buffer);
	if (stay->loads)
		cost += link_cost(draft, stay, hod_link_between(home, HOD_TIER_DEVICE),
				  stay->from - 1);
	if (stay->stores)
		cost += link_cost(draft, stay, hod_link_between(HOD_TIER_DEVICE, home),
				  stay->last_write);
	return cost * hod_model_frequency(draft->model, stay->from);
}

static double rent_of(const struct selector *selector, const struct hod_stay *stay)
{
	return (double)stay->bytes * (selector->rent[stay->to + 1] - selector->rent[stay->from]);
}

/* Sets @joint to the stay that keeps segment @index, and returns its priority; 0 for never. */
static float appraise(const struct selector *selector, int index, struct hod_stay *joint)
{
	const struct hod_draft *draft = selector->draft;
	const struct hod_segment *segment = &draft->model->segments.items[index];
	const struct hod_stay *head = hod_stay_of(draft, segment->first);
	double saving = 0, rent, bias = draft->policy.bias ? draft->policy.bias[index] : 1;
	bool grows = true;

	if (head->last >= segment->last && head->from <= segment->from && head->to >= segment->to)
		return 0;
	*joint = hod_stay_keeping(draft, segment);
	if (!hod_stay_is_allowed(draft, joint))
		return 0;
	joint->cost = cost_of(draft, joint);
	rent = rent_of(selector, joint);
	hod_for_each_part(part, draft, joint) {
		saving += part->cost;
		rent -= rent_of(selector, part);
		grows &= part->bytes < joint->bytes;
	}
	joint->saving = saving - joint->cost;
	saving -= joint->cost * (grows ? hod_tuning.growth_hurdle : 1);
	/* Multiples of the golden ratio leave no two neighbours close. */
	bias *= 1 + draft->policy.jitter * ((double)((uint32_t)index * 0x9e3779b9U) / UINT32_MAX);
	if (saving > 0)
		return (float)(bias * saving / fmax(rent, saving * 1e-12));
	/* Without a budget nothing may move but what is annotated, whether that saves time or not. */
	if (draft->limits.device == HOD_UNLIMITED &&
	    !draft->model->program->buffers.items[hod_stay_use(draft, joint)->buffer].on_host)
		return 1e-30F;
	return 0;
}

static void enqueue(struct selector *selector, int segment)
{
	struct hod_stay joint;
	float priority = segment == HOD_NONE ? 0 : appraise(selector, segment, &joint);

	if (priority > selector->draft->policy.hurdle && priority > selector->queued[segment])
		heap_push(selector, (struct entry){ priority, segment });
}

/* Only where the joint stay adds something to its parts must there be room. */
static bool fits(const struct selector *selector, const struct hod_stay *joint, bool padded)
{
	const struct hod_draft *draft = selector->draft;
	const struct hod_pressure *pressure = padded ? &selector->padded : &selector->cores;
	struct hod_live_range all = padded ? joint->padded : hod_stay_core(draft, joint);
	int64_t limit = hod_device_room(&draft->limits);
	int next = all.from;

	if (padded)
		limit -= (int64_t)((double)limit * draft->policy.headroom);
	hod_for_each_part(part, draft, joint) {
		struct hod_live_range own = padded ? part->padded : hod_stay_core(draft, part);

		if (!hod_pressure_within(pressure, next, own.from - 1, limit - all.bytes) ||
		    (all.bytes > own.bytes &&
		     !hod_pressure_within(pressure, (int)hod_max(next, own.from), own.to,
					  limit - all.bytes + own.bytes)))
			return false;
		next = (int)hod_max(next, own.to + 1);
	}
	return hod_pressure_within(pressure, next, all.to, limit - all.bytes);
}

static void book(struct selector *selector, const struct hod_stay *stay, int sign)
{
	struct hod_live_range core = hod_stay_core(selector->draft, stay);

	if (selector->draft->limits.device == HOD_UNLIMITED)
		return;
	hod_pressure_add(&selector->cores, core.from, core.to, sign * core.bytes);
	hod_pressure_add(&selector->padded, stay->padded.from, stay->padded.to,
			 sign * stay->padded.bytes);
}

static void join(struct selector *selector, const struct hod_stay *joint, bool for_ever)
{
	hod_for_each_part(part, selector->draft, joint)
		book(selector, part, -1);
	hod_stay_join(selector->draft, joint, for_ever);
	book(selector, joint, 1);
}

static void enqueue_neighbours(struct selector *selector, const struct hod_stay *joint)
{
	const struct hod_model *model = selector->draft->model;
	const struct hod_buffer_info *info = &model->infos[model->uses.items[joint->first].buffer];

	if (joint->first > info->first)
		enqueue(selector, model->uses.items[joint->first - 1].gap);
	enqueue(selector, model->uses.items[joint->last].gap);
	if (joint->last + 1 == info->end && (joint->first == info->first || !info->given))
		enqueue(selector, info->ends);
}

static void drain(struct selector *selector)
{
	while (selector->heap.count) {
		struct entry entry = heap_pop(selector);
		struct hod_stay joint;
		float priority;

		if (entry.priority < selector->queued[entry.segment] ||
		    !(selector->queued[entry.segment] > 0))
			continue;
		selector->queued[entry.segment] = 0;
		priority = appraise(selector, entry.segment, &joint);
		if (!(priority > selector->draft->policy.hurdle))
			continue;
		if (priority < entry.priority * 0.9F) {
			heap_push(selector, (struct entry){ priority, entry.segment });
			continue;
		}
		selector->draft->regrets[entry.segment] = (float)joint.saving;
		if (!fits(selector, &joint, false))
			continue;
		joint.padded = hod_stay_padded(selector->draft, &joint,
					       selector->draft->policy.margin);
		if (priority < selector->draft->policy.urgency && !fits(selector, &joint, true))
			continue;
		selector->draft->regrets[entry.segment] = 0;
		joint.segment = entry.segment;
		join(selector, &joint, false);
		enqueue_neighbours(selector, &joint);
	}
}

static struct hod_pressure sum_changes(struct selector *selector, int64_t *changes)
{
	const struct hod_model *model = selector->draft->model;
	int count = model->liveness->positions.count;
	int64_t level = 0;

	for (int position = 0; position < count; position++) {
		level += changes[position];
		changes[position] = level + model->scratch[position];
	}
	return hod_pressure_new(selector->arena, changes, count);
}

static void begin_alone(struct selector *selector)
{
	struct hod_draft *draft = selector->draft;
	int count = draft->model->liveness->positions.count;
	int64_t *cores = hod_new(selector->arena, int64_t, count + 1);
	int64_t *padded = hod_new(selector->arena, int64_t, count + 1);

	for (int i = 0; i < draft->model->uses.count; i++) {
		struct hod_stay *stay = &draft->stays[i];

		draft->joined[i] = i;
		*stay = hod_stay_alone(draft, i);
		stay->cost = cost_of(draft, stay);
		stay->padded = hod_stay_padded(draft, stay, draft->policy.margin);
		cores[stay->from] += hod_stay_core(draft, stay).bytes;
		cores[stay->to + 1] -= hod_stay_core(draft, stay).bytes;
		padded[stay->padded.from] += stay->padded.bytes;
		padded[stay->padded.to + 1] -= stay->padded.bytes;
	}
	selector->cores = sum_changes(selector, cores);
	selector->padded = sum_changes(selector, padded);
}

static void keep_forced(struct selector *selector)
{
	hod_vec_for_each(segment, &selector->draft->model->segments) {
		struct hod_stay joint;

		if (!segment->forced)
			continue;
		joint = hod_stay_keeping(selector->draft, segment);
		joint.cost = cost_of(selector->draft, &joint);
		joint.padded = hod_stay_padded(selector->draft, &joint,
					       selector->draft->policy.margin);
		join(selector, &joint, true);
	}
}

/* Gives @stay up to @slots rotating copies, as a join that placement can undo. */
static bool pipeline(struct selector *selector, struct hod_stay *stay, int slots)
{
	struct hod_draft *draft = selector->draft;
	struct hod_stay rotating = *stay;

	rotating.pipelined = true;
	rotating.slots = slots;
	rotating.segment = draft->model->segments.count;
	rotating.saving = stay->cost / 2;
	rotating.padded = hod_stay_core(draft, &rotating);
	if (!fits(selector, &rotating, false))
		return false;
	join(selector, &rotating, false);
	return true;
}

/* Every stream gets its least number of slots before any gets all that it wants. */
static void pipeline_loops(struct selector *selector)
{
	struct hod_draft *draft = selector->draft;

	for (int round = 0; round < 2; round++) {
		hod_for_each_stay(stay, draft) {
			int wanted = hod_stay_wanted_slots(draft, stay);
			int slots = round ? wanted : 1 + (stay->loads && stay->stores);

			if (!wanted || (stay->pipelined && stay->slots >= slots))
				continue;
			if (!pipeline(selector, stay, slots) && !stay->pipelined)
				stay->padded = hod_stay_core(draft, stay);
		}
	}
}

static bool select_segments(struct selector *selector)
{
	const struct hod_model *model = selector->draft->model;

	set_rent(selector);
	begin_alone(selector);
	keep_forced(selector);
	if (!hod_pressure_within(&selector->cores, 0, hod_model_last_position(model),
				 hod_device_room(&selector->draft->limits)))
		return false;
	/* What was set aside for transfers that the first round ended is free in the second. */
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < model->segments.count; i++)
			enqueue(selector, i);
		drain(selector);
	}
	if (model->liveness->scopes.count > 1)
		pipeline_loops(selector);
	return true;
}

bool hod_draft_select(struct hod_draft *draft)
{
	struct hod_arena *arena = hod_arena_child(draft->arena);
	struct selector selector = {
		.arena = arena,
		.draft = draft,
		.queued = hod_new(arena, float, draft->model->segments.count),
	};
	bool fitted = select_segments(&selector);

	hod_arena_destroy(arena);
	return fitted;
}
