/* SPDX-License-Identifier: MIT */
/* A variant: the program after the rewrites that the planner has a say in, and its model. */
#ifndef HOD_SCHEDULER_PLANNER_VARIANT_H
#define HOD_SCHEDULER_PLANNER_VARIANT_H

#include "scheduler/planner/price.h"

/**
 * struct hod_problem - What all variants for one budget share.
 * @request: What is asked.
 * @ordered: The program in its memory-minimising order.
 * @limits: What a plan must fit.
 * @excess: Bytes by which the resident plan is over the budget.
 * @free_seconds: The resident step.
 * @for_cache: Memory is no limit, and chains are to keep large values in a CPU's cache.
 * @unrolled: The program's scans have been unrolled, and their stacks are slices.
 */
struct hod_problem {
	const struct hod_plan_request *request;
	const struct hod_program *ordered;
	struct hod_limits limits;
	int64_t excess;
	double free_seconds;
	bool for_cache;
	bool unrolled;
};

/**
 * struct hod_rewrites - The parameters of the rewrites, in the order in which those are made.
 * @preload: The slices of an unchanged stack stay apart, so that some can be kept for good.
 * @shuffle: Unless 0, the seed of another order of the step's operations.
 * @chain: Unless 0, kernels may run in tile chains that are made for this many bytes.
 * @recompute: Seconds of compute that may be spent to save one of transfer,
 * @relief: on the first values that wait long, up to this many bytes.
 * @distance: Iterations by which collectives move; HOD_NONE to wait for each at once.
 * @threshold: A kernel that needs more than this many bytes is split,
 * @tile: into tiles of at most this many.
 * @tight: Buffers get no more than the target's alignment, as the minimum budget assumes.
 */
struct hod_rewrites {
	bool preload;
	int shuffle;
	int64_t chain;
	double recompute;
	int64_t relief;
	int distance;
	int64_t threshold, tile;
	bool tight;
};

/**
 * struct hod_variant - The result.
 * @arena: Owns it.
 * @program: What is to be planned.
 * @splits: Kernels that run in tiles.
 * @chained: Those of them that do so in chains.
 * @recomputed: Kernels that run again.
 * @handicap: The factor by which it must beat one that changes less.
 * @signature: Equal for variants that are the same program, and never 0.
 * @model: Once hod_variant_model() has made it.
 * @prices: Of the model, for a search.
 */
struct hod_variant {
	struct hod_arena *arena;
	struct hod_program *program;
	int splits;
	int chained;
	int recomputed;
	double handicap;
	uint64_t signature;
	struct hod_model *model;
	const struct hod_prices *prices;
};

/**
 * struct hod_chained - A problem's program with its chains.
 * @shuffle: Of the order that they were found in.
 * @budget: That they are for, or 0 for none.
 * @skips: Attention may leave out the unfilled part of a cache. The minimum does not count on that.
 * @count: Kernels in chains.
 * @blocked: Kernels that run in blocks of a cache.
 * @program: The result.
 */
struct hod_chained {
	int shuffle;
	int64_t budget;
	bool skips;
	int count;
	int blocked;
	const struct hod_program *program;
};

/* Finding chains takes longer than all other rewrites together, so it is done first, and once. */
struct hod_chain_cache {
	HOD_VEC(struct hod_chained) entries;
};

/* @problem's program with its scans unrolled, in @arena. NULL if there is no loop to unroll. */
struct hod_program *hod_unroll_scans(struct hod_arena *arena, const struct hod_problem *problem);

/* In a child of @arena, in which @cache grows. NULL where one of @rewrites finds nothing to do. */
struct hod_variant *hod_variant_new(struct hod_arena *arena, const struct hod_problem *problem,
				    const struct hod_rewrites *rewrites,
				    struct hod_chain_cache *cache);
void hod_variant_model(struct hod_variant *variant, const struct hod_problem *problem, bool tight);

#endif
