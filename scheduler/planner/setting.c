// SPDX-License-Identifier: MIT
#include "scheduler/planner/setting.h"

#include <math.h>

#define VALUES(...)                                \
	.values = (const double[]){ __VA_ARGS__ }, \
	.count = sizeof((const double[]){ __VA_ARGS__ }) / sizeof(double)

/*
 * Sizes go by levels. Level 0 is the budget, and the others are the sizes below it on a grid of four
 * to an octave. The grid is the same for all budgets, so what a smaller one finds is there to be
 * found for a larger one too.
 */
#define LEVELS 19

enum omission {
	NOTHING,
	CHAINS,
	ALL_BUT_TILES
};

/*
 * Rewrites to start from, far apart: the levels of the threshold and the tile, and what is left out.
 * Coarse tiles come first, as they are the quickest to plan.
 */
static const struct {
	int8_t threshold, tile;
	enum omission omits;
} starts[] = {
	{ 0, 0, NOTHING },   { 0, 0, CHAINS },	      { 0, 5, NOTHING },   { 7, 11, NOTHING },
	{ 2, 2, NOTHING },   { 0, 0, ALL_BUT_TILES }, { 0, 9, NOTHING },   { 5, 7, NOTHING },
	{ 4, 4, NOTHING },   { 1, 1, ALL_BUT_TILES }, { 11, 15, NOTHING }, { 0, 14, NOTHING },
	{ 17, 18, NOTHING },
};

/* The search begins at @first. Neighbouring values give similar plans. */
static const struct {
	int first;
	const double *values;
	int count;
} knobs[HOD_KNOB_COUNT] = {
	[HOD_KNOB_PRELOAD] = { 0, VALUES(0, 1) },
	[HOD_KNOB_CHAIN] = { 1, VALUES(HOD_NONE, 0, 1, 2, 4, 3, 5, 6) },
	[HOD_KNOB_THRESHOLD] = { 0, NULL, LEVELS },
	[HOD_KNOB_TILE] = { 0, NULL, LEVELS },
	[HOD_KNOB_RECOMPUTE] = { 2, VALUES(0, 0.05, 0.25, 1, 2) },
	[HOD_KNOB_EXTENT] = { 2, VALUES(0.3, 0.6, 1, 1.5, 4) },
	[HOD_KNOB_DISTANCE] = { 1, VALUES(HOD_NONE, 0, 1, 2) },
	[HOD_KNOB_TIGHT] = { 0, VALUES(0, 1) },
	[HOD_KNOB_SHUFFLE] = { 0, NULL, 33 },
	[HOD_KNOB_MARGIN] = { 3, VALUES(0, 1e-6, 0.3, 1, 2, 4, 8) },
	[HOD_KNOB_URGENCY] = { 3, VALUES(2, 8, 20, 40, 100, 300, 1000, INFINITY) },
	[HOD_KNOB_BLEND] = { 1, VALUES(0.02, 0.15, 0.5, 1) },
	[HOD_KNOB_HEADROOM] = { 0, VALUES(0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.6) },
	[HOD_KNOB_JITTER] = { 0, VALUES(0, 0.03, 0.3) },
	[HOD_KNOB_PIPELINING] = { 2, VALUES(0, 0.5, 1.5, 6, 1e9) },
	[HOD_KNOB_HURDLE] = { 0, VALUES(0, 0.4, 0.8, 1.1) },
	[HOD_KNOB_ORDER] = { 1, VALUES(HOD_LONGEST_FIRST, HOD_LARGEST_AREA_FIRST, HOD_LARGEST_FIRST,
				       HOD_BY_PACKER) },
	[HOD_KNOB_OVERTAKING] = { 2, VALUES(-1, 0, 0.5, 1) },
	[HOD_KNOB_PREFETCH] = { 0, VALUES(0, 2) },
	[HOD_KNOB_SHAKE] = { 0, NULL, 64 },
};

/*
 * Policies to start from, by the indices of their knobs. No single one suits all programs, and
 * turning one knob at a time does not lead from one to another.
 */
static const int8_t policies[][HOD_KNOB_COUNT - HOD_REWRITE_KNOBS] = {
	{ 0, 1, 3, 0, 1, 2, 0, 0, 2,
	  1 }, /* Keep all that fits, at one price, and spread the rest. */
	{ 3, 1, 0, 2, 1, 4, 0, 1, 2 }, /* Follow the prices, and leave some room. */
	{ 1, 0, 2, 0, 0, 2, 1, 2, 2, 1 }, /* Overlap one kernel, and place the largest first. */
	{ 0, 7, 3, 3, 2, 2, 3, 1, 3 }, /* Keep only what pays well, and spread the rest. */
	{ 1, 7, 2, 1, 0, 2, 0, 0, 2 }, /* Overlap one kernel at any cost. */
	{ 4, 1, 3, 0, 0, 2, 0, 1, 2 }, /* Prefetch early, at one price. */
	{ 4, 7, 1, 0, 0, 2, 0, 1, 2 }, /* Give every transfer its time, at any cost. */
};

/* The two that win most often. Every new variant gets the one that is unlike its own. */
#define ROOMY_POLICY 1
#define FRUGAL_POLICY 2

static double value_of(const struct hod_setting *setting, enum hod_knob knob)
{
	return knobs[knob].values[setting->at[knob]];
}

/* In a short step the order decides what can overlap, and there are few enough to try many. */
static bool is_short(const struct hod_program *program)
{
	int count = program->main.count;

	for (int i = 0; i < program->main.count && count <= hod_tuning.short_step; i++)
		count += program->main.items[i]->n_bodies ? program->main.items[i]->bodies->count :
							    0;
	return count <= hod_tuning.short_step;
}

int hod_knob_range(const struct hod_problem *problem, enum hod_knob knob)
{
	const struct hod_plan_request *request = problem->request;
	bool matters = true;

	if (knob == HOD_KNOB_PRELOAD)
		matters = problem->unrolled && !request->placements.count;
	else if (knob == HOD_KNOB_CHAIN)
		matters = problem->excess > 0 && !request->never_split;
	else if (knob == HOD_KNOB_THRESHOLD || knob == HOD_KNOB_TILE)
		matters = !request->never_split;
	else if (knob == HOD_KNOB_RECOMPUTE || knob == HOD_KNOB_EXTENT)
		matters = problem->excess > 0;
	else if (knob == HOD_KNOB_DISTANCE)
		matters = problem->ordered->n_tokens;
	else if (knob == HOD_KNOB_TIGHT)
		matters = false;
	else if (knob == HOD_KNOB_SHUFFLE)
		matters = problem->excess > 0 && !request->costs.target.for_xla &&
			  is_short(problem->ordered);
	return matters ? knobs[knob].count : 1;
}

struct hod_setting hod_first_setting(const struct hod_problem *problem)
{
	struct hod_setting setting;

	for (int knob = 0; knob < HOD_KNOB_COUNT; knob++)
		setting.at[knob] = (int8_t)hod_min(knobs[knob].first,
						   hod_knob_range(problem, knob) - 1);
	return setting;
}

struct hod_setting hod_safe_setting(void)
{
	struct hod_setting setting = { .at[HOD_KNOB_TIGHT] = 1 };

	for (int knob = HOD_REWRITE_KNOBS; knob < HOD_KNOB_COUNT; knob++)
		setting.at[knob] = (int8_t)knobs[knob].first;
	return setting;
}

bool hod_setting_take_rewrites(struct hod_setting *setting, size_t index)
{
	if (index >= HOD_ARRAY_SIZE(starts))
		return false;
	setting->at[HOD_KNOB_THRESHOLD] = starts[index].threshold;
	setting->at[HOD_KNOB_TILE] = starts[index].tile;
	if (starts[index].omits != NOTHING)
		setting->at[HOD_KNOB_CHAIN] = 0;
	if (starts[index].omits == ALL_BUT_TILES) {
		setting->at[HOD_KNOB_DISTANCE] = 0;
		setting->at[HOD_KNOB_RECOMPUTE] = 0;
	}
	return true;
}

bool hod_setting_take_policy(struct hod_setting *setting, size_t index)
{
	if (index >= HOD_ARRAY_SIZE(policies))
		return false;
	memcpy(setting->at + HOD_REWRITE_KNOBS, policies[index], sizeof(*policies));
	return true;
}

struct hod_setting hod_setting_opposite(const struct hod_setting *setting)
{
	struct hod_setting other = *setting;
	bool frugal = value_of(setting, HOD_KNOB_MARGIN) < 0.1;

	hod_setting_take_policy(&other, frugal ? ROOMY_POLICY : FRUGAL_POLICY);
	return other;
}

bool hod_setting_cuts_finer(const struct hod_setting *a, const struct hod_setting *b)
{
	for (int knob = 0; knob < HOD_REWRITE_KNOBS; knob++)
		if (knob == HOD_KNOB_THRESHOLD || knob == HOD_KNOB_TILE ?
			    a->at[knob] < b->at[knob] :
			    a->at[knob] != b->at[knob])
			return false;
	return true;
}

static int64_t size_at(int64_t size, int level)
{
	for (; level > 0 && size > 8; level--) {
		int64_t step = INT64_C(1) << (61 - __builtin_clzll(size - 1));

		size = (size - 1) / step * step;
	}
	return size;
}

struct hod_rewrites hod_setting_rewrites(const struct hod_setting *setting,
					 const struct hod_problem *problem)
{
	int64_t room = hod_device_room(&problem->limits);
	int chain = (int)value_of(setting, HOD_KNOB_CHAIN);
	struct hod_rewrites rewrites = {
		.preload = setting->at[HOD_KNOB_PRELOAD],
		.shuffle = (uint8_t)setting->at[HOD_KNOB_SHUFFLE],
		.chain = chain == HOD_NONE ? 0 : size_at(room, chain),
		.recompute = value_of(setting, HOD_KNOB_RECOMPUTE),
		.relief = (int64_t)(value_of(setting, HOD_KNOB_EXTENT) *
				    (double)hod_max(problem->excess, 0)),
		.distance = (int)value_of(setting, HOD_KNOB_DISTANCE),
		.threshold = HOD_UNLIMITED,
		.tile = HOD_UNLIMITED,
		.tight = setting->at[HOD_KNOB_TIGHT],
	};

	if (problem->request->never_split)
		return rewrites;
	rewrites.threshold = size_at(room, setting->at[HOD_KNOB_THRESHOLD]);
	rewrites.tile = size_at(room, setting->at[HOD_KNOB_TILE]);
	/* XLA overlaps the transfers of neighbouring tiles whether or not the plan does. */
	if (problem->request->costs.target.for_xla && !rewrites.tight)
		rewrites.tile = hod_min(rewrites.tile, room / 2);
	return rewrites;
}

struct hod_policy hod_setting_policy(const struct hod_setting *setting)
{
	return (struct hod_policy){
		.blend = value_of(setting, HOD_KNOB_BLEND),
		.hurdle = value_of(setting, HOD_KNOB_HURDLE),
		.margin = value_of(setting, HOD_KNOB_MARGIN),
		.headroom = value_of(setting, HOD_KNOB_HEADROOM),
		.urgency = value_of(setting, HOD_KNOB_URGENCY),
		.jitter = value_of(setting, HOD_KNOB_JITTER),
		.pipelining = value_of(setting, HOD_KNOB_PIPELINING),
		.overtaking = value_of(setting, HOD_KNOB_OVERTAKING),
		.prefetch = value_of(setting, HOD_KNOB_PREFETCH),
		.shake = (uint8_t)setting->at[HOD_KNOB_SHAKE],
		.order = (enum hod_pack_order)value_of(setting, HOD_KNOB_ORDER),
	};
}
