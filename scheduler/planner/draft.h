/* SPDX-License-Identifier: MIT */
/*
 * A draft: one plan for a model, made in three steps that never go back.
 *
 * select.c chooses the segments to keep. place.c reserves an address for each stay, and gives up
 * the cheapest segments where there is none. sweep.c then runs the step in the cost model, and
 * gives each stay the address that lets its load start soonest, which also says when that is.
 */
#ifndef HOD_SCHEDULER_PLANNER_DRAFT_H
#define HOD_SCHEDULER_PLANNER_DRAFT_H

#include "scheduler/planner/pressure.h"
#include "scheduler/planner/price.h"

/* A point in a plan: before the position @slot, and there after whatever has a lower @turn. */
struct hod_moment {
	int slot;
	int64_t turn;
};

struct hod_transfer_span {
	struct hod_moment start, wait;
};

/* @bytes at each position from @from to @to. */
struct hod_live_range {
	int from, to;
	int64_t bytes;
};

/**
 * struct hod_stay - A window of a buffer on the device, for some consecutive uses.
 * @first: Its first use.
 * @last: Its last.
 * @from: The first position that needs it.
 * @to: The last; in the same scope as @from.
 * @bytes: Of the window.
 * @last_write: The last position that changes it, or HOD_NONE.
 * @fetch: The annotation that all its uses share, or 0.
 * @whole: The window is the whole buffer.
 * @loads: It starts with a load.
 * @stores: It ends with a store.
 * @pipelined: Its transfers are for other iterations, so it lasts for the whole of its loop's body.
 * @slots: Its rotating copies.
 * @previous: What lay at its index before the last join, or NULL if it cannot be parted.
 * @segment: What that join kept,
 * @saving: and what it saved.
 * @cost: Of its transfers, at the policy's prices.
 * @padded: What it occupies if its transfers get the time that the policy wants for them.
 * @load: When that runs.
 * @store: Likewise.
 * @offset: In the arena.
 * @buffer: In the plan being written.
 */
struct hod_stay {
	int first, last;
	int from, to;
	int64_t bytes;
	int last_write;
	int fetch;
	bool whole, loads, stores, pipelined;
	int slots;
	const struct hod_stay *previous;
	int segment;
	double saving;
	double cost;
	struct hod_live_range padded;
	struct hod_transfer_span load, store;
	int64_t offset;
	int buffer;
};

enum hod_pack_order {
	HOD_LARGEST_AREA_FIRST,
	HOD_LONGEST_FIRST,
	HOD_LARGEST_FIRST,
	HOD_BY_PACKER, /* All of scheduler/pack's means, which take far longer. */
};

/**
 * struct hod_policy - What the search varies between the drafts of one model.
 * @blend: From 0, to choose segments by the model's prices, to 1, for the same price everywhere.
 * @hurdle: A segment must save this many times the price of its memory.
 * @margin: Memory is set aside for each transfer for this many times its duration.
 * @headroom: So is this part of the budget, for longer prefetches.
 * @urgency: A segment that saves this many times its price may take what is so set aside.
 * @jitter: Priorities vary by this part, so that those of equal layers which lose are spread out.
 * @pipelining: A transfer in a loop is for another iteration if its own has less than this many
 *              times its duration for it.
 * @overtaking: A load may fill a pause of its link even if this part of it then delays the next
 *              transfer. Negative keeps loads in the order in which they are needed.
 * @prefetch: Once the stays are chosen, a transfer gets this many times its duration instead of
 *            @margin, if that is more and memory is left for it.
 * @order: In which stays get their addresses.
 * @shake: Unless 0, the seed of a factor on that order for each size or, if odd, each stay.
 * @compact: Prefetches use no addresses above the reserved ones.
 * @cautious: Stores get more than their modelled time wherever loads can spare it.
 * @bias: By segment, or NULL: a factor on its priority. 0 forbids it.
 */
struct hod_policy {
	double blend;
	double hurdle;
	double margin;
	double headroom;
	double urgency;
	double jitter;
	double pipelining;
	double overtaking;
	double prefetch;
	enum hod_pack_order order;
	int shake;
	bool compact;
	bool cautious;
	const float *bias;
};

/**
 * struct hod_home - Where a buffer is while it is off the device.
 * @tier: HOD_TIER_DEVICE if it never is.
 * @offset: In that.
 * @buffer: In the plan being written.
 * @in_stack: It is a slice, and this is its stack's home. Any other slice is preloaded to the host.
 */
struct hod_home {
	enum hod_tier tier;
	int64_t offset;
	int buffer;
	bool in_stack;
};

/**
 * struct hod_reservation - A stay or a kernel's scratch, as a range of the arena above the fixed places.
 * @stay: NULL for scratch.
 * @core: What it cannot do without.
 * @offset: Its reserved address, or HOD_NONE.
 */
struct hod_reservation {
	struct hod_stay *stay;
	struct hod_live_range core;
	int64_t offset;
};

/**
 * struct hod_draft - The choices.
 * @arena: Owns it.
 * @model: What it is about.
 * @prices: Of the model's memory and links.
 * @limits: What it must fit.
 * @policy: How it chooses.
 * @stays: A stay lies at the index of its first use.
 * @joined: By use: an earlier use in the same stay, or itself.
 * @regrets: By segment: what keeping it would have saved, if there was no room.
 * @homes: By buffer.
 * @chunks: Once placed.
 * @height: Of their reserved addresses.
 * @scratch_offsets: By position.
 * @seconds: The step as the sweep found it. Without loops and branches, no more than is predicted.
 * @tier_bytes: Size of each tier, once placed.
 * @staging_bytes: What file transfers take of the host limit.
 */
struct hod_draft {
	struct hod_arena *arena;
	const struct hod_model *model;
	const struct hod_prices *prices;
	struct hod_limits limits;
	struct hod_policy policy;
	struct hod_stay *stays;
	int *joined;
	float *regrets;
	struct hod_home *homes;
	HOD_VEC(struct hod_reservation) chunks;
	int64_t height;
	int64_t *scratch_offsets;
	double seconds;
	int64_t tier_bytes[HOD_TIER_COUNT];
	int64_t staging_bytes;
};

/* All three steps, in a child of the model's arena. NULL if the model's operations do not fit. */
struct hod_draft *hod_draft_new(const struct hod_model *model, const struct hod_prices *prices,
				const struct hod_limits *limits, const struct hod_policy *policy);

/* stay.c */
struct hod_stay hod_stay_alone(const struct hod_draft *draft, int use);
struct hod_stay *hod_stay_of(const struct hod_draft *draft, int use);
/* The smallest stay that keeps @segment and takes in the present stays that it meets. */
struct hod_stay hod_stay_keeping(const struct hod_draft *draft, const struct hod_segment *segment);
bool hod_stay_is_allowed(const struct hod_draft *draft, const struct hod_stay *joint);
void hod_stay_join(struct hod_draft *draft, const struct hod_stay *joint, bool for_ever);
/* Undoes the last join of @stay. */
void hod_stay_part(struct hod_draft *draft, struct hod_stay *stay);

/* The stay after @stay, of any buffer; the first for NULL; NULL after the last. */
static inline struct hod_stay *hod_stay_next(const struct hod_draft *draft,
					     const struct hod_stay *stay)
{
	int use = stay ? stay->last + 1 : 0;

	return use < draft->model->uses.count ? &draft->stays[use] : NULL;
}

#define hod_for_each_stay(stay, draft)                                 \
	for (struct hod_stay *stay = hod_stay_next(draft, NULL); stay; \
	     (stay) = hod_stay_next(draft, stay))

/* The present stays that @joint would take in. */
#define hod_for_each_part(part, draft, joint)                         \
	for (struct hod_stay *part = &(draft)->stays[(joint)->first]; \
	     (part) && (part)->first <= (joint)->last; (part) = hod_stay_next(draft, part))

static inline const struct hod_use *hod_stay_use(const struct hod_draft *draft,
						 const struct hod_stay *stay)
{
	return &draft->model->uses.items[stay->first];
}

static inline int64_t hod_stay_runs(const struct hod_draft *draft, const struct hod_stay *stay)
{
	return stay->whole ? 1 : hod_stay_use(draft, stay)->runs;
}

static inline bool hod_stay_is_preloaded(const struct hod_draft *draft, const struct hod_stay *stay)
{
	return !stay->from &&
	       draft->model->infos[hod_stay_use(draft, stay)->buffer].stack != HOD_NONE;
}

static inline bool hod_slice_is_hosted(const struct hod_draft *draft, int buffer)
{
	return draft->model->infos[buffer].stack != HOD_NONE && !draft->homes[buffer].in_stack;
}

static inline bool hod_stay_is_indexed(const struct hod_draft *draft, const struct hod_stay *stay)
{
	return !stay->whole && hod_view_is_indexed(hod_stay_use(draft, stay)->part);
}

/* Of one slot. One whose address is fixed lies below the others, and takes nothing from them. */
static inline int64_t hod_stay_size(const struct hod_draft *draft, const struct hod_stay *stay)
{
	const struct hod_placement *fixed =
		draft->model->infos[hod_stay_use(draft, stay)->buffer].fixed;

	if (fixed && fixed->tier == HOD_TIER_DEVICE)
		return 0;
	return (stay->bytes + draft->model->grain - 1) & -draft->model->grain;
}

static inline const struct hod_scope *hod_stay_region(const struct hod_draft *draft,
						      const struct hod_stay *stay)
{
	return hod_scope_at(draft->model->liveness, stay->from);
}

static inline struct hod_live_range hod_stay_core(const struct hod_draft *draft,
						  const struct hod_stay *stay)
{
	const struct hod_scope *body = stay->pipelined ? hod_stay_region(draft, stay) : NULL;

	return (struct hod_live_range){ body ? body->enter : stay->from,
					body ? body->leave : stay->to,
					hod_stay_size(draft, stay) * stay->slots };
}

/* pad.c */
/* How many slots the policy wants for @stay's transfers to be for other iterations, or 0. */
int hod_stay_wanted_slots(const struct hod_draft *draft, const struct hod_stay *stay);
/* With @margin times the duration of each transfer. */
struct hod_live_range hod_stay_padded(const struct hod_draft *draft, const struct hod_stay *stay,
				      double margin);
/* Without a budget, lets each transfer overlap no further than to the next in its direction. */
void hod_draft_trim_padding(struct hod_draft *draft);
/* The first slot that the module's barriers let @stay's load start in, or 0. */
int hod_stay_after_barriers(const struct hod_draft *draft, const struct hod_stay *stay);

/* select.c; false if not even a stay for each use fits. */
bool hod_draft_select(struct hod_draft *draft);
/* place.c; false if an operation's operands find no room. */
bool hod_draft_place(struct hod_draft *draft);
/* sweep.c */
void hod_draft_sweep(struct hod_draft *draft);

/* home.c */
void hod_draft_choose_homes(struct hod_draft *draft);
/* False if the host limit leaves no room to move files. */
bool hod_draft_place_homes(struct hod_draft *draft);

/* write.c; the plan's program, in @arena. */
struct hod_program *hod_draft_write(struct hod_draft *draft, struct hod_arena *arena);

#endif
