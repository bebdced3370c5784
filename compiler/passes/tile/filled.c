// SPDX-License-Identifier: MIT
/*
 * Attention on a cache of a fixed length, of which a mask shows the part that is filled. Each of
 * its products is cut into blocks of positions, and the step finds out which it needs: of the keys,
 * those whose scores the mask shows; of the values, those with a weight that is not zero. The
 * softmax between them is left as it is, so a row that is wholly masked needs no special care.
 */
#include "compiler/passes/tile/blocks.h"
#include "compiler/program/align.h"

#define FEWEST_BLOCKS 4
#define MOST_BLOCKS 32
/* The second product follows the mask within so many operations. */
#define LOOK_AHEAD 64
#define MOST_CASTS 4

/**
 * struct skipper - The state of the pass.
 * @c: The counts.
 * @block_bytes: The least that a block has of the keys.
 * @after_chains: See chain.h.
 * @one_sequence: The operations in hand are those of one sequence of a batch.
 * @found: Unless it is NULL, gets the products instead, and nothing is changed.
 * @cuts: The products that were cut.
 */
struct skipper {
	struct hod_chainer *c;
	int64_t block_bytes;
	bool after_chains;
	bool one_sequence;
	struct hod_sequence *found;
	int cuts;
};

/**
 * struct attention - The kernels of one.
 * @scores: The product with the keys.
 * @masker: The map that reads its result.
 * @link: As which operand.
 * @mask: What that map hides.
 * @mixed: The product with the values.
 */
struct attention {
	struct hod_blocks scores;
	struct hod_op *masker;
	int link;
	struct hod_mask mask;
	struct hod_blocks mixed;
};

static const struct hod_view *factor_of(const struct hod_blocks *blocks)
{
	return &blocks->dot->operands[blocks->factor];
}

static bool is_plain_dot(const struct hod_chainer *c, const struct hod_op *op)
{
	return op->kind == HOD_OP_DOT && op->n_operands == 3 && hod_can_chain(c, op) &&
	       hod_type_is_float(op->operands[1].type);
}

static bool comes_from_cache(const struct hod_chainer *c, const struct hod_view *view)
{
	for (int i = 0; i < MOST_CASTS && hod_chainer_sole_map(c, view->buffer); i++)
		view = hod_largest_input(hod_chainer_sole_map(c, view->buffer));
	return c->buffers.items[view->buffer].updated;
}

/* In positions: a divisor of @length if one is near. 0 if there would be too few blocks. */
static int64_t block_for(const struct skipper *s, int64_t bytes, int64_t length)
{
	int64_t most = hod_min(hod_min(bytes / s->block_bytes, MOST_BLOCKS), length / 2);

	if (most < FEWEST_BLOCKS)
		return 0;
	for (int64_t blocks = most; blocks >= FEWEST_BLOCKS && 2 * blocks > most; blocks--)
		if (length % blocks == 0)
			return length / blocks;
	return length / most;
}

static bool find_scores(const struct skipper *s, struct attention *a)
{
	const struct hod_view *read = &a->masker->operands[a->link], *views;
	const struct hod_chain_buffer *info = &s->c->buffers.items[read->buffer];
	struct hod_blocks *scores = &a->scores;

	if (info->accesses != 2 || info->writes != 1 || !hod_chainer_has(s->c, info->writer) ||
	    !is_plain_dot(s->c, info->writer) || info->writer->id > a->masker->id)
		return false;
	*scores = (struct hod_blocks){ .dot = info->writer, .place = a->masker };
	views = scores->dot->operands;
	scores->factor = hod_view_distinct_bytes(&views[1]) > hod_view_distinct_bytes(&views[2]) ?
				 1 :
				 2;
	scores->dim = views->rank - 4 + scores->factor;
	scores->block = block_for(s, hod_view_distinct_bytes(factor_of(scores)),
				  views->dims[scores->dim]);
	return scores->block && read->type == views->type &&
	       hod_view_is_whole(s->c->program, views) && hod_view_is_whole(s->c->program, read) &&
	       (s->after_chains ? comes_from_cache(s->c, factor_of(scores)) :
				  hod_view_distinct_bytes(views) <=
					  hod_view_distinct_bytes(factor_of(scores)));
}

static bool has_exponential(const struct hod_op *map)
{
	for (int i = 0; i < map->expr.count; i++)
		if (map->expr.nodes[i].kind == HOD_NODE_APPLY && map->expr.nodes[i].op == HOD_EXP)
			return true;
	return false;
}

/*
 * The operand of @op that the hazards have as written and that has @elements, or a few more where a
 * column of sinks has been added; or HOD_NONE.
 */
static int carrier_of(const struct hod_chainer *c, const struct hod_op *op, int64_t elements)
{
	hod_for_each_operand(view, op)
		if (view->role == HOD_READ && view->buffer != HOD_NONE &&
		    c->hazards.written[view->buffer] == c->hazards.stamp &&
		    hod_view_distinct(view) / elements == 1)
			return (int)(view - op->operands);
	return HOD_NONE;
}

/* Follows the scores through a softmax. A wrong find would cost time, but change no result. */
static bool find_mixed(struct hod_chainer *c, struct attention *a)
{
	const struct hod_view *scores = a->scores.dot->operands;
	int end = (int)hod_min(a->masker->id + LOOK_AHEAD, c->sequence->count);
	bool exponential = has_exponential(a->masker);

	hod_hazards_clear(&c->hazards);
	hod_hazards_add(&c->hazards, a->masker);
	for (int id = a->masker->id + 1; id < end; id++) {
		struct hod_op *op = c->sequence->items[id];
		int weights = carrier_of(c, op, hod_view_distinct(scores));
		int depth = weights == HOD_NONE ? 0 : op->operands->rank - 1;

		if (weights != HOD_NONE && op->kind == HOD_OP_MAP) {
			exponential |= has_exponential(op);
			hod_hazards_add(&c->hazards, op);
		} else if (weights != HOD_NONE && exponential && is_plain_dot(c, op) &&
			   op->operands->dims[depth] == scores->dims[a->scores.dim]) {
			a->mixed = (struct hod_blocks){
				op,    3 - weights,
				depth, a->scores.block,
				op,    hod_where_nonzero(c->trial, &op->operands[weights]),
				depth
			};
			return true;
		}
	}
	return false;
}

/* Finds the dimension of the masker that is the positions, in a copy where they are one. */
static bool find_mask(struct hod_chainer *c, struct attention *a)
{
	const struct hod_view *scores = a->scores.dot->operands;
	struct hod_op *map = hod_op_clone(c->trial, a->masker);
	const struct hod_view *read = &map->operands[a->link];
	int64_t length = scores->dims[a->scores.dim];
	int dim = 0;

	while (dim < read->rank &&
	       (read->strides[dim] != scores->strides[a->scores.dim] || read->dims[dim] % length))
		dim++;
	if (dim == read->rank ||
	    (read->dims[dim] > length && !hod_op_split_dim(map, dim++, length)))
		return false;
	a->mask = hod_mask_of(c, map, a->link, comes_from_cache(c, factor_of(&a->scores)));
	a->scores.matters = a->mask.matters;
	a->scores.matters_dim = dim;
	return a->mask.is_dynamic && a->mask.dims >> dim & 1;
}

static void skip_in(struct skipper *s, struct hod_sequence *sequence, int depth);

static void skip_in_sequence_of_batch(void *data, struct hod_sequence *tile, int depth,
				      int first_local)
{
	struct skipper *s = data;

	(void)first_local;
	s->one_sequence = true;
	hod_chainer_count_all(s->c, tile, 1);
	skip_in(s, tile, depth);
	hod_chainer_count_all(s->c, tile, -1);
	s->one_sequence = false;
}

static bool join_with_producers(struct hod_chainer *c, struct hod_tile_chain *chain,
				const struct hod_blocks *blocks)
{
	struct hod_op *map = hod_private_producer(c, factor_of(blocks));

	if (!hod_chain_join(c, chain, blocks->dot))
		return false;
	for (int i = 0; map && i < MOST_CASTS; i++) {
		if (!hod_chain_join(c, chain, map))
			return false;
		map = hod_private_producer(c, hod_largest_input(map));
	}
	return true;
}

/* Whether dimension @dim of the masker is sequences, each with a stretch of the keys to itself. */
static bool chain_batch(struct skipper *s, const struct attention *a, int dim,
			struct hod_tile_chain *chain)
{
	const struct hod_view *read = &a->masker->operands[a->link], *keys = factor_of(&a->scores);
	int64_t length = keys->dims[a->scores.dim];
	const struct hod_tile_member *member = chain->members;
	struct hod_chainer *c = s->c;

	*chain = (struct hod_tile_chain){ .sources = { a->masker },
					  .count = 1,
					  .units = read->dims[dim] };
	if (!block_for(s, hod_view_distinct_bytes(keys) / chain->units, length) ||
	    !hod_chain_find_axis(c, chain, 0, a->link,
				 read->strides[dim] * hod_type_size(read->type)) ||
	    !join_with_producers(c, chain, &a->scores) ||
	    !join_with_producers(c, chain, &a->mixed) || !hod_chain_is_complete(c))
		return false;
	while (chain->sources[member - chain->members] != a->scores.dot)
		member++;
	return member->op->operands[a->scores.factor].strides[member->axis.index] *
		       member->axis.grain >=
	       keys->strides[a->scores.dim] * length;
}

/* Where the sequences of a batch have lengths of their own, they are done one after another. */
static bool skip_by_sequence(struct skipper *s, const struct attention *a, int depth)
{
	struct hod_sequence parts[3] = { 0 };
	struct hod_chainer *c = s->c;
	struct hod_tile_chain chain;
	struct hod_tile_group group;
	int dim = 0;

	while (dim < a->scores.matters_dim &&
	       !(a->mask.dims >> dim & 1 && chain_batch(s, a, dim, &chain)))
		dim++;
	if (dim == a->scores.matters_dim)
		return false;
	hod_chain_part(c, &chain, &parts[0], &parts[2]);
	group = hod_chain_group(c, &chain);
	group.tile = 1;
	group.loops = true;
	group.refine = skip_in_sequence_of_batch;
	group.data = s;
	hod_chain_drop_starts(c, &group, &parts[0]);
	hod_emit_tiles(c->program, &group, depth, &parts[1]);
	hod_chainer_count_all(c, &parts[1], 1);
	for (int i = 0; i < chain.count; i++)
		hod_chainer_count(c, chain.sources[i], -1);
	hod_chainer_replace(c, parts, HOD_ARRAY_SIZE(parts));
	s->cuts++;
	return true;
}

static void skip_around(struct skipper *s, struct hod_op *map, int depth)
{
	struct attention a = { .masker = map };

	for (a.link = hod_op_outputs(map); a.link < map->n_operands; a.link++)
		if (map->operands[a.link].buffer != HOD_NONE && find_scores(s, &a) &&
		    find_mask(s->c, &a) && find_mixed(s->c, &a))
			break;
	if (a.link == map->n_operands)
		return;
	if (s->found) {
		hod_vec_push(s->c->program->arena, s->found, a.mixed.dot);
		if (a.scores.matters.node != HOD_NONE)
			hod_vec_push(s->c->program->arena, s->found, a.scores.dot);
		return;
	}
	if (!s->one_sequence && skip_by_sequence(s, &a, depth))
		return;
	s->cuts += hod_skip_blocks(s->c, &a.mixed, depth);
	if (a.scores.matters.node != HOD_NONE)
		s->cuts += hod_skip_blocks(s->c, &a.scores, depth);
}

static void skip_in(struct skipper *s, struct hod_sequence *sequence, int depth)
{
	struct hod_chainer *c = s->c;
	struct hod_sequence *outer = c->sequence;
	struct hod_op **ops = hod_dup(c->arena, sequence->items, sequence->count);
	int count = sequence->count;

	for (int i = 0; i < count; i++)
		for (int body = 0; body < ops[i]->n_bodies; body++)
			skip_in(s, &ops[i]->bodies[body], depth + (ops[i]->kind == HOD_OP_LOOP));
	c->sequence = sequence;
	hod_sequence_number(sequence);
	for (int i = 0; i < count; i++)
		if (ops[i]->kind == HOD_OP_MAP && hod_chainer_has(c, ops[i]) &&
		    hod_can_chain(c, ops[i]))
			skip_around(s, ops[i], depth);
	c->sequence = outer;
}

int hod_pass_skip_unfilled(struct hod_program *program, int64_t block_bytes, bool after_chains)
{
	struct skipper s = { hod_chainer_new(program), block_bytes, .after_chains = after_chains };

	skip_in(&s, &program->main, 0);
	hod_arena_destroy(s.c->arena);
	return s.cuts;
}

struct hod_sequence hod_find_cache_products(struct hod_program *program)
{
	struct hod_sequence found = { 0 };
	struct skipper s = { hod_chainer_new(program), HOD_LEAST_BLOCK_BYTES, .found = &found };

	skip_in(&s, &program->main, 0);
	hod_arena_destroy(s.c->arena);
	return found;
}
