/* SPDX-License-Identifier: MIT */
/* The planner's constants. None is needed for a plan to be right; they trade its quality for time. */
#ifndef HOD_SCHEDULER_PLANNER_TUNING_H
#define HOD_SCHEDULER_PLANNER_TUNING_H

#include "compiler/base/util.h"

/**
 * struct hod_tuning - Work is counted in uses, each time that a draft looks at them.
 * @base_work: What any search may spend.
 * @least_drafts: It may also make this many drafts,
 * @most_drafts: up to this many in all,
 * @most_work: and this much work.
 * @member_drafts: The beam has a member for each so many.
 * @least_starts: Of the rewrites to start from, so many are tried before any knob is turned.
 * @quick_drafts: What --quick-plan makes.
 * @draft_work: The fixed cost of a draft.
 * @packer_drafts: A draft that uses the packer counts as this many.
 * @rechained_buffers: Chains are made for smaller budgets too, for up to this many buffers in all,
 * @chain_work: at this much work for each buffer.
 * @good_enough: The search ends at a step within this factor of the resident one.
 * @out_of_reach: A policy seldom makes up for rewrites that are this many times slower.
 * @optimism: It is expected to gain this part of the way to their bound.
 * @twin_spread: Variants of one size whose steps are within this factor share a place in the beam.
 * @tile_hurdle: Tiles may change rounding, so those that the budget does not need must gain this
 *               factor. So must unrolling, which makes the plan larger.
 * @chain_saving: A plan that moves this many times the bytes of one with tile chains
 * @chain_hurdle: must be this many times faster; on a CPU, twice over for the square of that.
 * @growth_hurdle: One large transfer overlaps worse than the windows that it replaces, and counts
 *                 this many times its time.
 * @caution_allowance: A plan that gives its stores more time wins if it is within this factor.
 * @short_step: A step of up to this many operations is tried in other orders too.
 * @most_unrolled: Operations that unrolling may lead to.
 * @pipelined_depth: Each level of pipelined loops multiplies the work of the proof, so deeper ones
 *                   are left as they are.
 * @checkpoints: Positions at which memory gets a price.
 * @periods: Parts of the step in which each link has one price.
 * @price_rounds: Of gradient ascent, for prices that guide a draft.
 * @bound_rounds: The same for the bound that is reported.
 * @price_gaps: A program with more gaps than this gets fewer rounds.
 * @lookahead: Loads that may go ahead of one which would leave its link idle.
 * @movable_span: A stay keeps its reserved address if more than so many others begin during it.
 * @tracked_stores: Of one buffer, for telling overlaps; older ones are waited for.
 * @exact_pack_uses: Up to this size the packer's exact search runs,
 * @exact_pack_effort: for so many steps.
 * @sector: Direct I/O can skip a copy where addresses are multiples of this,
 * @sector_budget: which budgets from this size can afford.
 * @staging: The most host memory for realigning file transfers.
 * @gpu_staging: The same for a GPU, where every byte of a file passes through it.
 * @rereads: An input that a step reads this many times over vies for host memory with what it writes.
 * @remat_chain: Kernels that may run again in a row.
 * @remat_wait: Only a value that waits for this part of its sequence is computed again,
 * @remat_wait_ops: and for this many operations.
 */
struct hod_tuning {
	int64_t base_work;
	int least_drafts;
	int most_drafts;
	int64_t most_work;
	int member_drafts;
	int least_starts;
	int quick_drafts;
	int draft_work;
	int packer_drafts;
	int rechained_buffers;
	int chain_work;
	double good_enough;
	double out_of_reach;
	double optimism;
	double twin_spread;
	double tile_hurdle;
	double chain_saving;
	double chain_hurdle;
	double growth_hurdle;
	double caution_allowance;
	int short_step;
	int most_unrolled;
	int pipelined_depth;
	int checkpoints;
	int periods;
	int price_rounds;
	int bound_rounds;
	int price_gaps;
	int lookahead;
	int movable_span;
	int tracked_stores;
	int exact_pack_uses;
	int exact_pack_effort;
	int64_t sector;
	int64_t sector_budget;
	int64_t staging;
	int64_t gpu_staging;
	double rereads;
	int remat_chain;
	double remat_wait;
	int remat_wait_ops;
};

extern const struct hod_tuning hod_tuning;

#endif
