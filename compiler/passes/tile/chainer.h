/* SPDX-License-Identifier: MIT */
/*
 * The parts of the chain pass. grow.c finds the kernels of a chain, axes.c gives each its axis and
 * proves that legal, price.c says what it gains and picks its tile, repeat.c lets distant readers
 * compute its values again, skip.c leaves out what a mask hides, and chain.c drives them. inline.c,
 * unwind.c, detach.c and peel.c first remove what would stand in a chain's way.
 *
 * A buffer is seen as rounds of N slabs, where N is the length of the chain's axis: a row of each
 * head's scores, say. Kernels can run tile by tile if all of them reach slab i of whatever one of
 * them writes only from unit i of their own axes.
 */
#ifndef HOD_COMPILER_PASSES_TILE_CHAINER_H
#define HOD_COMPILER_PASSES_TILE_CHAINER_H

#include "compiler/passes/tile/chain.h"
#include "compiler/passes/tile/emit.h"
#include "compiler/program/hazard.h"

/* A buffer is large if it takes this part of the budget. */
#define HOD_LARGE_PART 4
#define HOD_MAX_MEMBERS 48
#define HOD_MAX_SHARED 256

/**
 * struct hod_chain_buffer - What the whole program does with a buffer.
 * @accesses: Operands and tensors that name it.
 * @writes: Those operands that write it, barriers included.
 * @written: The bytes that its kernels' operands write, together.
 * @given: It is a parameter's or a constant's.
 * @updated: It is written at run-time indices, as a cache is.
 * @start: A barrier that starts it afresh, or NULL.
 * @writer: A kernel that writes it, or NULL.
 * @stamp: Tells whether @shared is about the chain in hand.
 * @shared: Its index in that chain.
 */
struct hod_chain_buffer {
	int accesses;
	int writes;
	int64_t written;
	bool given;
	bool updated;
	struct hod_op *start;
	struct hod_op *writer;
	int stamp;
	int shared;
};

/**
 * struct hod_shared - What one chain does with a buffer.
 * @buffer: Which one.
 * @first: The first member that has it as an operand.
 * @last: The last.
 * @last_writer: The last that writes it, or HOD_NONE.
 * @accesses: The members' operands that name it.
 * @writes: Those that write it.
 * @slab: In bytes, if all of those agree; else 0.
 * @halo: The units beyond a tile that its readers need.
 * @margin: Those that its writers make.
 * @filled: A member writes it and does not read it.
 * @scattered: One writes it at run-time indices.
 * @fresh: What it held before the chain is not needed.
 * @local: Nor does anything else need it.
 */
struct hod_shared {
	int buffer;
	int first;
	int last;
	int last_writer;
	int accesses;
	int writes;
	int64_t slab;
	int64_t halo;
	int64_t margin;
	bool filled;
	bool scattered;
	bool fresh;
	bool local;
};

/**
 * struct hod_tile_chain - Kernels of one sequence, and how they are cut.
 * @sources: The kernels, in their order; each one's id is its index in the sequence.
 * @members: The same, with the axis as a dimension of its own. An @op is NULL until that is found.
 * @count: Their number.
 * @units: Of every member's axis.
 * @least: A smaller buffer is not worth adding a kernel for.
 * @tile: In units.
 * @gain: Seconds that the step saves.
 */
struct hod_tile_chain {
	struct hod_op *sources[HOD_MAX_MEMBERS];
	struct hod_tile_member members[HOD_MAX_MEMBERS];
	int count;
	int64_t units;
	int64_t least;
	int64_t tile;
	double gain;
};

/**
 * struct hod_chainer - The state of the pass.
 * @arena: Lasts as long as the pass.
 * @trial: Lasts until the chain in hand is written.
 * @program: What is rewritten.
 * @terms: The prices.
 * @buffers: By buffer.
 * @hazards: Has room for as many.
 * @sequence: The one in hand.
 * @large: A larger buffer is expected to leave the device between two kernels.
 * @first_own: Earlier buffers have users that are not counted: the other tiles of an outer chain.
 * @skips: Chains may still leave out what a mask hides: no outer one has done so.
 * @work: The members of all chains that may still be tried; it keeps the pass linear.
 * @trips: How often the sequence in hand runs in a step, as far as that is known.
 * @gain: The seconds that the chains so far save.
 * @shared: Of the chain that hod_chain_survey() last saw.
 * @n_shared: Their number.
 * @stamp: For @buffers.
 */
struct hod_chainer {
	struct hod_arena *arena;
	struct hod_arena *trial;
	struct hod_program *program;
	const struct hod_chain_terms *terms;
	HOD_VEC(struct hod_chain_buffer) buffers;
	struct hod_hazards hazards;
	struct hod_sequence *sequence;
	int64_t large;
	int first_own;
	bool skips;
	int64_t work;
	double trips;
	double gain;
	struct hod_shared shared[HOD_MAX_SHARED];
	int n_shared;
	int stamp;
};

static inline int64_t hod_chainer_size(const struct hod_chainer *c, int buffer)
{
	return c->program->buffers.items[buffer].size;
}

/* Of the buffer of @view or, inside a tile that has only a part of it, of that part. */
static inline int64_t hod_chainer_bytes(const struct hod_chainer *c, const struct hod_view *view)
{
	return view->buffer >= c->first_own ? hod_chainer_size(c, view->buffer) :
					      hod_view_distinct_bytes(view);
}

/* NULL if no member of the chain in hand has @buffer, which may be HOD_NONE. */
static inline struct hod_shared *hod_shared_of(struct hod_chainer *c, int buffer)
{
	if (buffer == HOD_NONE || c->buffers.items[buffer].stamp != c->stamp)
		return NULL;
	return &c->shared[c->buffers.items[buffer].shared];
}

/* chainer.c */
/* With everything counted. The caller destroys its arena. */
struct hod_chainer *hod_chainer_new(struct hod_program *program);
void hod_chainer_recount(struct hod_chainer *c);
/* Adds @change to the counts of what @op names, at any depth. */
void hod_chainer_count(struct hod_chainer *c, struct hod_op *op, int change);
void hod_chainer_count_all(struct hod_chainer *c, const struct hod_sequence *ops, int change);
/* Whether @op, which may be NULL, is in the sequence in hand. */
bool hod_chainer_has(const struct hod_chainer *c, const struct hod_op *op);
/* The barrier of the sequence in hand that starts @buffer, or NULL. */
struct hod_op *hod_chainer_start(const struct hod_chainer *c, int buffer);
/* The map that alone gives @buffer its value, or NULL. */
struct hod_op *hod_chainer_sole_map(const struct hod_chainer *c, int buffer);
/* Makes @parts, one after another, the sequence in hand. It counts nothing. */
void hod_chainer_replace(struct hod_chainer *c, const struct hod_sequence *parts, int count);
/* The members and the locals of @chain, the last to be surveyed. */
struct hod_tile_group hod_chain_group(struct hod_chainer *c, const struct hod_tile_chain *chain);
/* Sorts the other operations into those that can precede the whole of @chain, and the rest. */
void hod_chain_part(struct hod_chainer *c, const struct hod_tile_chain *chain,
		    struct hod_sequence *before, struct hod_sequence *after);
/* Takes the barriers that start the locals of @group from @before: each tile starts its own. */
void hod_chain_drop_starts(struct hod_chainer *c, const struct hod_tile_group *group,
			   struct hod_sequence *before);

/* chain.c */
/* Looks for chains in @tile; this is a group's refine(), with the pass as @data. */
void hod_chain_tile(void *data, struct hod_sequence *tile, int depth, int first_local);

/* axes.c */
/* The bytes of the slabs in which an operand keeps step with its axis, or 0 if it does not. */
int64_t hod_chain_slab(const struct hod_chainer *c, const struct hod_tile_member *member,
		       int operand);
bool hod_can_chain(const struct hod_chainer *c, const struct hod_op *op);
/* Finds the axis of member @index whose units are @slab bytes apart in its operand @operand. */
bool hod_chain_find_axis(struct hod_chainer *c, struct hod_tile_chain *chain, int index,
			 int operand, int64_t slab);
/* Finds the missing axes and the margins, and fills in @c->shared. False if @chain is illegal. */
bool hod_chain_survey(struct hod_chainer *c, struct hod_tile_chain *chain);
/* False if the chain that was last surveyed can be written only once more readers have joined. */
bool hod_chain_is_complete(const struct hod_chainer *c);

/* price.c */
/* What it is worth that a byte of @buffer need not be stored, or loaded again. */
double hod_chain_byte_worth(const struct hod_chainer *c, int buffer);
/*
 * Sets the tile and the gain of the chain that was last surveyed: roughly or, if @finely, to the
 * smallest tile that is as good.
 */
void hod_chain_price(struct hod_chainer *c, struct hod_tile_chain *chain, bool finely);

/* grow.c */
/* Adds @op and what must run between the members, and surveys. If that fails, @chain is spoilt. */
bool hod_chain_join(struct hod_chainer *c, struct hod_tile_chain *chain, struct hod_op *op);
/*
 * The best chain around operand @operand of @seed. False if none gains anything. If @may_repeat, it
 * may be complete only after hod_chain_repeat().
 */
bool hod_chain_grow(struct hod_chainer *c, struct hod_op *seed, int operand, bool may_repeat,
		    struct hod_tile_chain *best);

/* repeat.c */
/*
 * Where that is cheaper than storing them, has the operations in @after compute the large values
 * of @chain again. Appends the new kernels to @repeats too.
 */
void hod_chain_repeat(struct hod_chainer *c, const struct hod_tile_chain *chain,
		      struct hod_sequence *after, struct hod_sequence *repeats);
/* Whether that would be done, and leave @chain complete. */
bool hod_chain_can_repeat(struct hod_chainer *c, struct hod_tile_chain *chain);

/* skip.c */
/* Whether @op is a map that has the indices of its columns, and of rows enough for two stairs. */
bool hod_may_mask(const struct hod_chainer *c, const struct hod_op *op);
/*
 * If a mask lets @chain skip enough, appends a branch whose first body does that, and returns it.
 * The caller writes the whole chain to its second body.
 */
struct hod_op *hod_chain_skip(struct hod_chainer *c, struct hod_tile_chain *chain, int depth,
			      struct hod_sequence *sequence);

/* inline.c */
/* Lets maps compute what they read of a large value, where that is far less work than making it. */
void hod_inline_large_maps(struct hod_chainer *c);

/* unwind.c */
/* Writes out the short loops of maps that work on large values, so that those maps can be chained. */
void hod_unwind_small_loops(struct hod_chainer *c);

/* detach.c */
/* Takes the totals out of the maps that feed convolutions of large images, in the sequence in hand. */
void hod_detach_totals(struct hod_chainer *c);

/* peel.c */
/*
 * Where a map takes nearly all rows of a large buffer, gives the other rows buffers and kernels of
 * their own, in the sequence in hand. Returns how many kernels it cut.
 */
int hod_peel_edges(struct hod_chainer *c, int depth);

#endif
