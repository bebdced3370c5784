// SPDX-License-Identifier: MIT
/*
 * A chain starts as the writer of one large buffer, cut along one of its axes. It then takes in
 * each neighbour that shares a large buffer with it, as long as that is legal. The best of
 * all those chains wins.
 */
#include "compiler/passes/tile/chainer.h"

/* A chain looks for neighbours among so many operations before and after it. */
#define NEIGHBOURHOOD 64
/* Buffers down to this part of the first are worth removing too. */
#define LEAST_PART 8
#define MAX_BOUNDARIES 8
/* So many operations after a flat buffer's writer suggest axes for it. */
#define LOOK_AHEAD 12

struct window {
	int first;
	int end;
};

/* The best chain so far that is @complete, and the best of the others, which has readers @outside. */
struct finds {
	struct hod_tile_chain complete;
	struct hod_tile_chain outside;
};

static struct window window_around(const struct hod_chainer *c, int first, int last)
{
	return (struct window){ (int)hod_max(first - NEIGHBOURHOOD, 0),
				(int)hod_min(last + NEIGHBOURHOOD + 1, c->sequence->count) };
}

static bool is_member(const struct hod_tile_chain *chain, const struct hod_op *op)
{
	for (int i = 0; i < chain->count; i++)
		if (chain->sources[i] == op)
			return true;
	return false;
}

static bool insert(const struct hod_chainer *c, struct hod_tile_chain *chain, struct hod_op *op)
{
	int at = chain->count;

	if (chain->count == HOD_MAX_MEMBERS || !hod_can_chain(c, op))
		return false;
	for (chain->count++; at && chain->sources[at - 1]->id > op->id; at--) {
		chain->sources[at] = chain->sources[at - 1];
		chain->members[at] = chain->members[at - 1];
	}
	chain->sources[at] = op;
	chain->members[at] = (struct hod_tile_member){ 0 };
	return true;
}

/* What must come after one member and before another has to be a member too. */
static bool close_gaps(struct hod_chainer *c, struct hod_tile_chain *chain)
{
	int first = chain->sources[0]->id, last = chain->sources[chain->count - 1]->id;
	bool *follows = hod_new(c->trial, bool, last - first + 1);
	struct hod_op **ops = c->sequence->items;

	hod_hazards_clear(&c->hazards);
	for (int id = first; id <= last; id++) {
		/* The members will move past their neighbours, which a control edge may forbid. */
		if (c->program->origins.items[ops[id]->origin].n_predecessors)
			return false;
		follows[id - first] = is_member(chain, ops[id]) ||
				      hod_hazards_meet(&c->hazards, ops[id]);
		if (follows[id - first])
			hod_hazards_add(&c->hazards, ops[id]);
	}
	hod_hazards_clear(&c->hazards);
	for (int id = last; id >= first; id--) {
		if (!follows[id - first])
			continue;
		if (!is_member(chain, ops[id])) {
			if (!hod_hazards_meet(&c->hazards, ops[id]))
				continue;
			if (!insert(c, chain, ops[id]))
				return false;
		}
		hod_hazards_add(&c->hazards, ops[id]);
	}
	return true;
}

bool hod_chain_join(struct hod_chainer *c, struct hod_tile_chain *chain, struct hod_op *op)
{
	return insert(c, chain, op) && close_gaps(c, chain) && hod_chain_survey(c, chain);
}

/* Of the chain that was last surveyed. */
static bool is_neighbour(struct hod_chainer *c, const struct hod_tile_chain *chain,
			 const struct hod_op *op)
{
	hod_for_each_operand(view, op) {
		const struct hod_shared *shared = hod_shared_of(c, view->buffer);

		if (shared && (shared->writes || hod_view_writes(view)) &&
		    (shared->margin || hod_chainer_bytes(c, view) >= chain->least))
			return hod_can_chain(c, op) && !is_member(chain, op);
	}
	return false;
}

static bool try_neighbour(struct hod_chainer *c, struct hod_tile_chain *chain, struct hod_op *op,
			  bool at_a_loss)
{
	struct hod_tile_chain larger = *chain;

	c->work -= chain->count +
		   (chain->sources[chain->count - 1]->id - chain->sources[0]->id) / 8;
	if (hod_chain_join(c, &larger, op)) {
		hod_chain_price(c, &larger, false);
		if (at_a_loss || larger.gain > chain->gain) {
			*chain = larger;
			return true;
		}
	}
	hod_chain_survey(c, chain);
	return false;
}

static void grow(struct hod_chainer *c, struct hod_tile_chain *chain, bool at_a_loss,
		 struct finds *finds)
{
	for (bool grew = hod_chain_survey(c, chain); grew;) {
		struct window window = window_around(c, chain->sources[0]->id,
						     chain->sources[chain->count - 1]->id);

		grew = false;
		for (int id = window.first; id < window.end && c->work > 0; id++) {
			struct hod_op *op = c->sequence->items[id];
			struct hod_tile_chain *best;

			if (!is_neighbour(c, chain, op) || !try_neighbour(c, chain, op, at_a_loss))
				continue;
			grew = true;
			best = hod_chain_is_complete(c) ? &finds->complete : &finds->outside;
			if (chain->gain > best->gain)
				*best = *chain;
		}
	}
}

/* The sizes, in bytes, at which some view of a buffer goes from one dimension to the next. */
struct boundaries {
	int64_t items[MAX_BOUNDARIES];
	int count;
};

static void add_boundary(struct boundaries *boundaries, int64_t bytes)
{
	for (int i = 0; i < boundaries->count; i++)
		if (boundaries->items[i] == bytes)
			return;
	if (boundaries->count < MAX_BOUNDARIES)
		boundaries->items[boundaries->count++] = bytes;
}

static void add_boundaries(struct boundaries *boundaries, const struct hod_op *op, int buffer)
{
	hod_for_each_operand(view, op) {
		for (int dim = 0; view->buffer == buffer && dim < view->rank; dim++) {
			int64_t stride = view->strides[dim] * hod_type_size(view->type);

			if (stride <= 0 || view->dims[dim] == 1)
				continue;
			add_boundary(boundaries, stride * view->dims[dim]);
			add_boundary(boundaries, stride);
		}
	}
}

/* Cuts a buffer of @size into as many slabs as a large operand of @op has on its outermost axis. */
static void borrow_boundaries(const struct hod_chainer *c, struct boundaries *boundaries,
			      const struct hod_op *op, int64_t size)
{
	hod_for_each_operand(view, op) {
		int64_t bytes = view->buffer == HOD_NONE ? 0 : hod_chainer_size(c, view->buffer);

		for (int dim = 0; bytes > c->large && dim < view->rank; dim++)
			if (view->strides[dim] * view->dims[dim] * hod_type_size(view->type) ==
				    bytes &&
			    size % view->dims[dim] == 0)
				add_boundary(boundaries, size / view->dims[dim]);
	}
}

static int by_falling_size(const void *a, const void *b)
{
	return hod_compare(*(const int64_t *)b, *(const int64_t *)a);
}

static struct boundaries boundaries_of(const struct hod_chainer *c, const struct hod_op *seed,
				       int buffer)
{
	struct window window = window_around(c, seed->id, seed->id);
	struct boundaries boundaries = { 0 };

	for (int id = seed->id; id < window.end; id++)
		if (hod_op_is_kernel(c->sequence->items[id]))
			add_boundaries(&boundaries, c->sequence->items[id], buffer);
	/* All that touch the buffer may see it as flat, and a kernel further on not. */
	if (boundaries.count <= 2)
		for (int id = seed->id; id < hod_min(window.end, seed->id + LOOK_AHEAD); id++)
			if (hod_op_is_kernel(c->sequence->items[id]))
				borrow_boundaries(c, &boundaries, c->sequence->items[id],
						  hod_chainer_size(c, buffer));
	hod_sort(boundaries.items, boundaries.count, sizeof(int64_t), by_falling_size);
	return boundaries;
}

/* A tile that is cut again with halos must hold all readers of what has one, however small. */
static void take_small_readers(struct hod_chainer *c, struct hod_tile_chain *best,
			       struct finds *finds)
{
	struct hod_tile_chain chain = *best;
	int64_t least = best->least;
	bool has_windows = false;

	for (int i = 0; i < chain.count; i++)
		has_windows |= chain.sources[i]->n_window;
	chain.least = 1;
	if (has_windows && chain.tile == 1)
		grow(c, &chain, false, finds);
	best->least = least;
}

/* A value with a halo cannot be stored, but its other readers may be given a copy of their own. */
static const struct hod_tile_chain *choose(struct hod_chainer *c, struct finds *finds,
					   bool may_repeat)
{
	struct hod_tile_chain *outside = &finds->outside;

	if (finds->complete.gain > 0)
		take_small_readers(c, &finds->complete, finds);
	if (may_repeat && outside->gain > finds->complete.gain && hod_chain_can_repeat(c, outside))
		return outside;
	return &finds->complete;
}

bool hod_chain_grow(struct hod_chainer *c, struct hod_op *seed, int operand, bool may_repeat,
		    struct hod_tile_chain *best)
{
	int buffer = seed->operands[operand].buffer;
	struct boundaries boundaries = boundaries_of(c, seed, buffer);
	struct finds finds = { 0 };

	for (int outer = 0; outer < boundaries.count; outer++) {
		for (int inner = outer + 1; inner < boundaries.count; inner++) {
			int64_t round = boundaries.items[outer], slab = boundaries.items[inner];
			struct hod_tile_chain chain = {
				.sources = { seed },
				.count = 1,
				.units = round / slab,
				.least = hod_min(c->large,
						 hod_chainer_bytes(c, &seed->operands[operand]) /
							 LEAST_PART),
			};

			if (round % slab || !hod_chain_find_axis(c, &chain, 0, operand, slab))
				continue;
			/* A buffer vanishes only when its last reader joins, so losses may pay. */
			grow(c, &chain, false, &finds);
			grow(c, &chain, true, &finds);
		}
	}
	*best = *choose(c, &finds, may_repeat);
	return best->gain > 0;
}
