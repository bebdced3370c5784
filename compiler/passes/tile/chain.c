// SPDX-License-Identifier: MIT
/*
 * Takes the large buffers of a sequence, largest first, and replaces the best chain around each by
 * its tiles. The operations of one tile are a sequence too, and may be chained along another axis.
 */
#include "compiler/passes/passes.h"
#include "compiler/passes/tile/chainer.h"

/* What a tile holds of a buffer is worth cutting again if it takes this part of the budget. */
#define LARGE_PART_IN_TILE 16
/* Tiles are written out, not looped over, while that makes no more kernels than this. */
#define MOST_UNROLLED 16
/* A value is computed again at most so many times, however many distant readers it has. */
#define MOST_REPEATS 4
/* The work that one seed may take, and that each kernel of the program adds for all seeds. */
#define SEED_WORK 4000
#define KERNEL_WORK 60

/* @repeats is how often @op's value has been computed before. */
struct seed {
	struct hod_op *op;
	int buffer;
	int64_t size;
	int position;
	int repeats;
};

struct seeds {
	struct seed *items;
	int count;
	int capacity;
};

static int chain_sequence(struct hod_chainer *c, struct hod_sequence *sequence, int depth,
			  int64_t large);

void hod_chain_tile(void *data, struct hod_sequence *tile, int depth, int first_local)
{
	struct hod_chainer *c = data;
	int first_own = c->first_own;

	c->first_own = first_local;
	hod_chainer_count_all(c, tile, 1);
	chain_sequence(c, tile, depth, c->terms->budget / LARGE_PART_IN_TILE);
	hod_chainer_count_all(c, tile, -1);
	c->first_own = first_own;
}

static void write_tiles(struct hod_chainer *c, struct hod_tile_chain *chain, int depth,
			struct hod_sequence *before, struct hod_sequence *sequence)
{
	struct hod_tile_group group = hod_chain_group(c, chain);
	bool skips = c->skips;
	struct hod_op *branch;

	hod_chain_price(c, chain, true);
	group.tile = chain->tile;
	/* A tile of more units is small enough, or it would have fewer. */
	group.refine = chain->tile == 1 ? hod_chain_tile : NULL;
	group.loops = group.refine ||
		      hod_div_up(chain->units, chain->tile) * chain->count > MOST_UNROLLED;
	c->skips = false;
	branch = skips ? hod_chain_skip(c, chain, depth, sequence) : NULL;
	c->skips = skips && !branch;
	hod_chain_drop_starts(c, &group, before);
	hod_emit_tiles(c->program, &group, depth, branch ? &branch->bodies[1] : sequence);
	c->skips = skips;
}

/* Replaces the kernels of @chain by its tiles. @repeats, if any, gets those that run again. */
static void write_chain(struct hod_chainer *c, struct hod_tile_chain *chain, int depth,
			struct hod_sequence *repeats)
{
	struct hod_sequence parts[3] = { 0 };

	hod_chain_part(c, chain, &parts[0], &parts[2]);
	hod_chain_survey(c, chain);
	if (repeats)
		hod_chain_repeat(c, chain, &parts[2], repeats);
	hod_chain_survey(c, chain);
	write_tiles(c, chain, depth, &parts[0], &parts[1]);
	hod_chainer_count_all(c, &parts[1], 1);
	for (int i = 0; i < chain->count; i++)
		hod_chainer_count(c, chain->sources[i], -1);
	hod_chainer_replace(c, parts, HOD_ARRAY_SIZE(parts));
}

/* Seeds are taken from the end: the largest, and of those the earliest. */
static int compare_seeds(const void *a, const void *b)
{
	const struct seed *left = a, *right = b;

	return hod_compare(left->size, right->size)		    ?:
		       hod_compare(right->position, left->position) ?:
		       hod_compare(right->buffer, left->buffer);
}

static void add_seeds(struct hod_chainer *c, const struct hod_sequence *ops, int repeats,
		      struct seeds *seeds)
{
	int first = seeds->count;

	hod_vec_for_each(entry, ops) {
		struct hod_op *op = *entry;

		for (int i = 0; i < hod_op_outputs(op); i++) {
			int buffer = op->operands[i].buffer;
			int64_t size = hod_chainer_bytes(c, &op->operands[i]);

			/*
			 * A kernel that was cut before this pass has no whole value to keep in
			 * tiles.
			 */
			if (size > c->large && hod_can_chain(c, op) &&
			    (c->first_own || op->share == 1 ||
			     hod_view_is_whole(c->program, &op->operands[i])))
				hod_vec_push(c->arena, seeds,
					     { op, buffer, size, op->id, repeats });
		}
	}
	if (seeds->count > first)
		hod_sort(seeds->items + first, seeds->count - first, sizeof(struct seed),
			 compare_seeds);
}

static int chain_seed(struct hod_chainer *c, struct seed seed, int depth, struct seeds *seeds)
{
	struct hod_arena *outer = c->trial;
	struct hod_sequence repeats = { 0 };
	struct hod_tile_chain chain;
	int64_t spare = hod_max(c->work - SEED_WORK, 0);
	int operand = 0, chained = 0;
	bool found;

	while (seed.op->operands[operand].buffer != seed.buffer)
		operand++;
	c->trial = hod_arena_child(c->arena);
	c->work -= spare;
	found = hod_chain_grow(c, seed.op, operand, seed.repeats < MOST_REPEATS, &chain);
	c->work += spare;
	if (found) {
		c->gain += c->first_own ? 0 : chain.gain * c->trips;
		write_chain(c, &chain, depth, seed.repeats < MOST_REPEATS ? &repeats : NULL);
		add_seeds(c, &repeats, seed.repeats + 1, seeds);
		chained = chain.count;
	}
	hod_arena_destroy(c->trial);
	c->trial = outer;
	return chained;
}

static int chain_bodies(struct hod_chainer *c, struct hod_op *op, int depth, int64_t large)
{
	double trips = c->trips;
	int chained = 0;

	c->trips *= (double)hod_max(op->trip_count, 1);
	for (int body = 0; body < op->n_bodies; body++)
		chained += chain_sequence(c, &op->bodies[body], depth + (op->kind == HOD_OP_LOOP),
					  large);
	c->trips = trips;
	return chained;
}

static int chain_sequence(struct hod_chainer *c, struct hod_sequence *sequence, int depth,
			  int64_t large)
{
	struct hod_sequence *outer = c->sequence;
	int64_t outer_large = c->large;
	struct seeds seeds = { 0 };
	int chained = 0;

	hod_vec_for_each(op, sequence)
		chained += chain_bodies(c, *op, depth, large);
	c->sequence = sequence;
	c->large = large;
	hod_sequence_number(sequence);
	hod_detach_totals(c);
	chained += hod_peel_edges(c, depth);
	add_seeds(c, sequence, 0, &seeds);
	c->work += (int64_t)KERNEL_WORK * sequence->count;
	while (seeds.count) {
		struct seed seed = seeds.items[--seeds.count];

		if (hod_chainer_has(c, seed.op))
			chained += chain_seed(c, seed, depth, &seeds);
	}
	c->sequence = outer;
	c->large = outer_large;
	return chained;
}

static bool has_large_buffer(const struct hod_chainer *c)
{
	for (int i = 0; i < c->buffers.count; i++)
		if (c->buffers.items[i].writes && hod_chainer_size(c, i) > c->large)
			return true;
	return false;
}

int hod_pass_chain(struct hod_program *program, const struct hod_chain_terms *terms)
{
	struct hod_chainer *c = hod_chainer_new(program);
	int chained = 0;

	c->terms = terms;
	c->work = SEED_WORK;
	c->trips = 1;
	c->skips = terms->stair_rows;
	c->large = terms->large ?: terms->budget / HOD_LARGE_PART;
	if (has_large_buffer(c)) {
		hod_unwind_small_loops(c);
		hod_inline_large_maps(c);
		hod_pass_dce(program);
		hod_chainer_recount(c);
		chained = chain_sequence(c, &program->main, 0, c->large);
		hod_mend_convolutions(program, &program->main);
		hod_pass_dce(program);
	}
	if (terms->least_seconds && c->gain < terms->least_seconds)
		chained = 0;
	hod_arena_destroy(c->arena);
	return chained;
}
