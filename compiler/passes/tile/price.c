// SPDX-License-Identifier: MIT
/*
 * What a chain saves, and the size of its tiles. Large tiles run efficiently and read the operands
 * that all tiles share less often. Small ones leave memory for other things, and stay in cache.
 */
#include <math.h>

#include "compiler/passes/tile/accumulate.h"
#include "compiler/passes/tile/chainer.h"

/* The parts of the budget that tiles may take: alone, and with the operands that they share. */
#define TILE_PART 0.5
#define CHAIN_PART 0.8
/* And that an operand of a kernel's own tiles takes. */
#define PIECE_PART 0.125
/* A smaller tile is taken if it adds no more than this to the chain's time. */
#define TOLERANCE 0.01
/* How many trip counts are tried for one that leaves no short tile. */
#define DIVISOR_TRIES 64

/**
 * struct demand - The bytes of a chain.
 * @local: For each unit of a tile: what its locals take together, at most.
 * @moving: Likewise, for the other operands that move with it.
 * @fixed: The operands that all tiles share.
 * @reread: What each tile pays for those if they do not fit, in bytes.
 * @saved: The seconds of transfers that the chain makes needless.
 * @cached: Reads and writes of its locals.
 * @compute: The seconds of its kernels, uncut.
 * @masked: One of them may have a mask that is worth skipping.
 */
struct demand {
	double local;
	double moving;
	double fixed;
	double reread;
	double saved;
	double cached;
	double compute;
	bool masked;
};

double hod_chain_byte_worth(const struct hod_chainer *c, int buffer)
{
	return c->terms->byte_seconds *
	       (hod_chainer_size(c, buffer) > c->terms->budget ? HOD_OVERSIZE_WORTH : 1);
}

static bool moves_with_tile(const struct hod_tile_member *member, int operand)
{
	int dim = hod_axis_dim(member->op, &member->axis, operand);

	return dim != HOD_NONE && member->op->operands[operand].strides[dim];
}

/* All that an operand may reach, with sums in the type that they are kept in. */
static double reach_bytes(const struct hod_chainer *c, const struct hod_tile_member *member,
			  int operand)
{
	const struct hod_view *view = &member->op->operands[operand];
	bool sums = hod_view_writes(view) && !moves_with_tile(member, operand);
	double elements = (double)hod_view_distinct(view);

	for (int i = 0; i < view->n_terms; i++)
		if (view->terms[i].operand != HOD_NONE)
			elements *= (double)view->terms[i].max + 1;
	return fmin(elements,
		    (double)hod_chainer_size(c, view->buffer) / hod_type_size(view->type)) *
	       hod_type_size(sums ? hod_type_accumulator(view->type) : view->type);
}

static double peak_of_locals(const struct hod_chainer *c, const struct hod_tile_chain *chain)
{
	double peak = 0;

	for (int i = 0; i < chain->count; i++) {
		double live = 0;

		for (const struct hod_shared *s = c->shared; s < c->shared + c->n_shared; s++)
			if (s->local && s->first <= i && i <= s->last)
				live += (double)hod_chainer_size(c, s->buffer);
		peak = fmax(peak, live);
	}
	return peak;
}

/*
 * A shared operand that crowds out the tile is loaded by each kernel that reads it. It weighs as much
 * as an oversize value, or a chain would save one of those at several times its traffic.
 */
static double reread_bytes(const struct hod_chainer *c, double fixed, double touched)
{
	return fixed > TILE_PART * (double)c->terms->budget ? HOD_OVERSIZE_WORTH * touched : fixed;
}

static struct demand demand_of(struct hod_chainer *c, const struct hod_tile_chain *chain)
{
	double moving[HOD_MAX_SHARED] = { 0 }, fixed[HOD_MAX_SHARED] = { 0 };
	double touched[HOD_MAX_SHARED] = { 0 };
	struct demand demand = { .local = peak_of_locals(c, chain) / (double)chain->units };

	for (const struct hod_tile_member *m = chain->members; m < chain->members + chain->count;
	     m++) {
		for (int i = 0; i < m->op->n_operands; i++) {
			const struct hod_shared *shared = hod_shared_of(c,
									m->op->operands[i].buffer);
			double *most = moves_with_tile(m, i) ? moving : fixed, bytes;

			if (!shared)
				continue;
			bytes = reach_bytes(c, m, i);
			most[shared - c->shared] = fmax(most[shared - c->shared], bytes);
			touched[shared - c->shared] += bytes;
		}
	}
	for (int i = 0; i < chain->count; i++) {
		demand.compute += c->terms->kernel_seconds(c->terms->data, chain->sources[i]);
		demand.masked |= c->skips && hod_may_mask(c, chain->sources[i]);
	}
	for (int i = 0; i < c->n_shared; i++) {
		const struct hod_shared *shared = &c->shared[i];

		if (shared->local)
			demand.cached += touched[i];
		else
			demand.moving += 2 * moving[i] / (double)chain->units;
		demand.fixed += fixed[i];
		demand.reread += reread_bytes(c, fixed[i], touched[i]);
		if (shared->slab && shared->first != shared->last &&
		    moving[i] >= (double)chain->least)
			demand.saved += (touched[i] - (shared->local ? 0 : moving[i])) *
					hod_chain_byte_worth(c, shared->buffer);
	}
	return demand;
}

static double runs_of(const struct hod_view *view)
{
	int order[HOD_MAX_RANK];
	int64_t run = 1;

	hod_view_order(view, order);
	for (int i = view->rank - 1; i >= 0 && hod_abs(view->strides[order[i]]) == run; i--)
		run *= view->dims[order[i]];
	return (double)hod_view_distinct(view) / (double)run;
}

/* What moving @whole in @trips tiles like @tile adds to moving it at once, if it moves at all. */
static double streaming_seconds(const struct hod_chainer *c, const struct hod_view *whole,
				const struct hod_view *tile, double trips)
{
	const struct hod_chain_terms *terms = c->terms;
	/* Without the chain it would move in pieces too. */
	double pieces = (double)hod_view_distinct_bytes(whole) /
			(PIECE_PART * (double)terms->budget);
	bool given = c->buffers.items[whole->buffer].given;
	double elements = trips * (double)hod_view_distinct(tile) -
			  (double)hod_view_distinct(whole);

	if (hod_chainer_size(c, whole->buffer) <= terms->budget / HOD_LARGE_PART)
		return 0;
	return fmax(trips - pieces, 0) * terms->transfer_seconds +
	       (trips * runs_of(tile) - runs_of(whole)) * terms->run_seconds[given] +
	       elements * hod_type_size(whole->type) * terms->byte_seconds;
}

/* The time of a member's tiles, and what they add to the transfers of its operands. */
static double tiles_seconds(struct hod_chainer *c, struct hod_arena *arena,
			    const struct hod_tile_chain *chain, int index, int64_t tile)
{
	const struct hod_tile_member *member = &chain->members[index];
	const struct hod_chain_terms *terms = c->terms;
	struct hod_op *op = hod_op_clone(arena, member->op);
	double trips = (double)chain->units / (double)tile, seconds = 0;

	hod_axis_cut_largest(arena, op, &member->axis,
			     hod_min(tile + 2 * member->margin, chain->units));
	for (int i = 0; i < op->n_operands; i++) {
		const struct hod_shared *shared = hod_shared_of(c, op->operands[i].buffer);

		if (shared && !shared->local && shared->first == index &&
		    moves_with_tile(member, i))
			seconds += streaming_seconds(c, &member->op->operands[i], &op->operands[i],
						     trips);
	}
	if (member->axis.flow == HOD_FLOW_SUM && op->kind == HOD_OP_DOT) {
		op->operands->type = hod_type_accumulator(op->operands->type);
		hod_resume_sums(arena, op);
	}
	return seconds + trips * terms->kernel_seconds(terms->data, op);
}

static double gain_at(struct hod_chainer *c, const struct hod_tile_chain *chain,
		      const struct demand *demand, int64_t tile)
{
	const struct hod_chain_terms *terms = c->terms;
	struct hod_arena *arena = hod_arena_child(c->trial);
	double budget = (double)terms->budget, gain = demand->saved;
	/* One unit that is still too large will be cut again, along another axis. */
	double working = fmin((demand->local + demand->moving) * (double)tile, TILE_PART * budget);

	/* That axis will have to move the shared operands too, so such a gain is far from sure. */
	if (demand->local > TILE_PART * budget && demand->fixed > CHAIN_PART * budget)
		gain /= 2;
	if (working + demand->fixed > CHAIN_PART * budget)
		gain -= (double)(hod_div_up(chain->units, tile) - 1) * demand->reread *
			terms->byte_seconds;
	gain += demand->compute * ((demand->masked ? terms->mask_saving : 0) - terms->least_gain);
	if (demand->local * (double)tile <= (double)terms->cache_bytes)
		gain += demand->cached * terms->cache_saving;
	gain += demand->compute;
	for (int i = 0; i < chain->count; i++)
		gain -= tiles_seconds(c, arena, chain, i, tile);
	hod_arena_destroy(arena);
	return gain;
}

/* At most @limit units: a divisor of the axis if one is near, else whole vectors. */
static int64_t tidy_tile(int64_t units, double limit)
{
	int64_t tile = (int64_t)fmax(fmin(limit, (double)hod_div_up(units, 2)), 1);
	int64_t first = hod_div_up(units, tile);

	for (int64_t trips = first; trips < hod_min(2 * first, first + DIVISOR_TRIES); trips++)
		if (units % trips == 0)
			return units / trips;
	return tile >= 64 ? tile / 16 * 16 : hod_div_up(units, first);
}

static void consider(struct hod_chainer *c, struct hod_tile_chain *chain,
		     const struct demand *demand, int64_t tile, double slack)
{
	double gain = gain_at(c, chain, demand, tile);

	if (gain + slack >= chain->gain)
		chain->tile = tile;
	chain->gain = fmax(chain->gain, gain);
}

void hod_chain_price(struct hod_chainer *c, struct hod_tile_chain *chain, bool finely)
{
	struct demand demand = demand_of(c, chain);
	double budget = (double)c->terms->budget, unit = fmax(demand.local + demand.moving, 1);
	double moving = demand.moving / 2 * (double)chain->units * c->terms->byte_seconds;
	double slack = finely ? TOLERANCE * (demand.compute + moving) : 0;
	int64_t tile = tidy_tile(chain->units, TILE_PART * budget / unit);
	int64_t sharing = tidy_tile(chain->units, (CHAIN_PART * budget - demand.fixed) / unit);

	chain->gain = -INFINITY;
	consider(c, chain, &demand, tile, 0);
	if (sharing < tile)
		consider(c, chain, &demand, sharing, 0);
	for (tile = chain->tile; finely && tile > 1;) {
		tile = tidy_tile(chain->units, (double)tile / 2);
		consider(c, chain, &demand, tile, slack);
	}
}
