// SPDX-License-Identifier: MIT
/*
 * A large value that a chain makes may have readers that cannot join it: those of the backward
 * pass, say. They get copies of the kernels that made it, and then form a chain with those.
 */
#include "compiler/passes/tile/chainer.h"
#include "compiler/passes/tile/helper.h"

/**
 * struct slice - The part of a chain that runs again.
 * @c: The pass.
 * @chain: The chain, which was the last to be surveyed.
 * @after: What follows it in its sequence.
 * @readers: By shared buffer: the operands in @after that name it.
 * @first_reader: Likewise, the index of the first operation that does.
 * @escapes: By shared buffer: those readers will read the copy.
 * @copies: By shared buffer: the one that the repeated kernels write instead, or 0.
 * @repeats: By member.
 * @at: Where in @after they go.
 */
struct slice {
	struct hod_chainer *c;
	const struct hod_tile_chain *chain;
	struct hod_sequence *after;
	int readers[HOD_MAX_SHARED];
	int first_reader[HOD_MAX_SHARED];
	bool escapes[HOD_MAX_SHARED];
	int copies[HOD_MAX_SHARED];
	bool repeats[HOD_MAX_MEMBERS];
	int at;
};

static int index_of(struct slice *slice, int buffer)
{
	const struct hod_shared *shared = hod_shared_of(slice->c, buffer);

	return shared ? (int)(shared - slice->c->shared) : HOD_NONE;
}

/* Whether the chain alone makes the value of @shared, from nothing. */
static bool is_made_here(const struct hod_chainer *c, const struct hod_shared *shared)
{
	const struct hod_chain_buffer *buffer = &c->buffers.items[shared->buffer];

	return shared->fresh && !buffer->given && shared->buffer >= c->first_own &&
	       shared->writes + !!hod_chainer_start(c, shared->buffer) == buffer->writes;
}

static bool may_escape(const struct hod_chainer *c, const struct hod_shared *shared)
{
	return !shared->local && hod_chainer_size(c, shared->buffer) > c->large &&
	       is_made_here(c, shared);
}

static void find_readers(struct slice *slice)
{
	for (int at = slice->after->count - 1; at >= 0; at--) {
		const struct hod_op *op = slice->after->items[at];

		hod_for_each_operand(view, op) {
			int index = index_of(slice, view->buffer);

			if (index == HOD_NONE || !hod_can_chain(slice->c, op))
				continue;
			slice->readers[index]++;
			slice->first_reader[index] = at;
		}
	}
}

/*
 * Marks the values whose other readers are all kernels in @after. Returns what moving them costs.
 */
static double find_escapes(struct slice *slice)
{
	struct hod_chainer *c = slice->c;
	double seconds = 0;
	bool any = false;

	for (int i = 0; i < c->n_shared; i++)
		any |= may_escape(c, &c->shared[i]);
	if (any)
		find_readers(slice);
	for (int i = 0; any && i < c->n_shared; i++) {
		const struct hod_shared *shared = &c->shared[i];
		const struct hod_chain_buffer *buffer = &c->buffers.items[shared->buffer];

		if (!may_escape(c, shared) || !slice->readers[i] ||
		    slice->readers[i] + shared->accesses - shared->writes !=
			    buffer->accesses - buffer->writes)
			continue;
		slice->escapes[i] = true;
		slice->copies[i] = 1;
		slice->at = (int)hod_min(slice->at, slice->first_reader[i]);
		seconds += 2 * (double)hod_chainer_size(c, shared->buffer) *
			   hod_chain_byte_worth(c, shared->buffer);
	}
	return seconds;
}

/* Marks member @index if it writes what is copied, and then what it needs. True if that is news. */
static bool take_member(struct slice *slice, int index)
{
	const struct hod_op *op = slice->chain->sources[index];
	bool needed = false;

	for (int i = 0; i < hod_op_outputs(op); i++)
		needed |= slice->copies[index_of(slice, op->operands[i].buffer)];
	if (!needed || slice->repeats[index])
		return false;
	slice->repeats[index] = true;
	hod_for_each_operand(view, op) {
		const struct hod_shared *shared = hod_shared_of(slice->c, view->buffer);

		if (hod_view_writes(view) ||
		    (shared && is_made_here(slice->c, shared) &&
		     (shared->margin ||
		      hod_chainer_size(slice->c, view->buffer) >= slice->chain->least)))
			slice->copies[index_of(slice, view->buffer)] = 1;
	}
	return true;
}

/* What the repeats take, or a negative number if they would not give the same values. */
static double cost_of(struct slice *slice)
{
	struct hod_chainer *c = slice->c;
	double seconds = 0;

	hod_hazards_clear(&c->hazards);
	for (int at = 0; at < slice->at; at++)
		hod_hazards_add(&c->hazards, slice->after->items[at]);
	for (int i = 0; i < slice->chain->count; i++) {
		const struct hod_op *op = slice->chain->sources[i];

		if (!slice->repeats[i])
			continue;
		seconds += c->terms->kernel_seconds(c->terms->data, op);
		hod_for_each_operand(view, op) {
			const struct hod_shared *shared = hod_shared_of(c, view->buffer);

			if (!shared)
				continue;
			if (slice->copies[shared - c->shared]) {
				if (!is_made_here(c, shared))
					return -1;
			} else if (shared->last_writer >= i ||
				   c->hazards.written[view->buffer] == c->hazards.stamp) {
				return -1;
			} else if (hod_chainer_size(c, view->buffer) > c->large) {
				/* What the chain made must then be stored as well as loaded. */
				seconds += (double)hod_view_distinct_bytes(view) *
					   hod_chain_byte_worth(c, view->buffer) *
					   (1 + !!shared->writes);
			}
		}
	}
	return seconds;
}

static void rename_operands(struct slice *slice, struct hod_op *op, bool only_escapes)
{
	hod_for_each_operand(view, op) {
		int index = index_of(slice, view->buffer);

		if (index != HOD_NONE &&
		    (only_escapes ? slice->escapes[index] : slice->copies[index]))
			view->buffer = slice->copies[index];
	}
}

static bool is_read_again(struct slice *slice, int buffer)
{
	for (int i = 0; i < slice->chain->count; i++)
		if (slice->repeats[i] && hod_op_reads(slice->chain->sources[i], buffer))
			return true;
	return slice->escapes[index_of(slice, buffer)];
}

/* A total that nothing reads would cost time, and keep @map from making a halo. */
static void drop_unread_results(struct slice *slice, struct hod_op *map)
{
	uint32_t kept = 0;

	for (int i = 0; i < hod_op_outputs(map); i++)
		kept |= (uint32_t)is_read_again(slice, map->operands[i].buffer) << i;
	if (kept && __builtin_popcount(kept) < hod_op_outputs(map))
		hod_map_keep_results(slice->c->program->arena, map, kept);
}

static struct hod_sequence new_repeats(struct slice *slice)
{
	struct hod_chainer *c = slice->c;
	struct hod_program *program = c->program;
	struct hod_sequence ops = { 0 };

	for (int i = 0; i < c->n_shared; i++) {
		struct hod_buffer old = program->buffers.items[c->shared[i].buffer];

		if (!slice->copies[i])
			continue;
		slice->copies[i] = hod_add_buffer(program, old.size, old.origin);
		if (hod_chainer_start(c, c->shared[i].buffer))
			hod_vec_push(c->arena, &ops, hod_op_new_start(program, slice->copies[i]));
	}
	for (int i = 0; i < slice->chain->count; i++) {
		struct hod_op *twin;

		if (!slice->repeats[i])
			continue;
		twin = hod_op_clone(program->arena, slice->chain->sources[i]);
		twin->origin = hod_derive_origin(program, twin->origin, "again", 1);
		if (twin->kind == HOD_OP_MAP)
			drop_unread_results(slice, twin);
		rename_operands(slice, twin, false);
		hod_vec_push(c->arena, &ops, twin);
	}
	return ops;
}

static void insert_repeats(struct slice *slice, struct hod_sequence *repeats)
{
	struct hod_sequence ops = new_repeats(slice), joined = { 0 };
	struct hod_chainer *c = slice->c;

	for (int at = 0; at < slice->after->count; at++) {
		struct hod_op *op = slice->after->items[at];

		for (int i = 0; at == slice->at && i < ops.count; i++) {
			hod_chainer_count(c, ops.items[i], 1);
			hod_vec_push(c->trial, &joined, ops.items[i]);
			hod_vec_push(c->arena, repeats, ops.items[i]);
		}
		if (at >= slice->at && hod_op_is_kernel(op)) {
			hod_chainer_count(c, op, -1);
			rename_operands(slice, op, true);
			hod_chainer_count(c, op, 1);
		}
		hod_vec_push(c->trial, &joined, op);
	}
	*slice->after = joined;
}

/* Whether the chain has a result for which it must still run where it is. */
static bool has_other_result(const struct slice *slice)
{
	for (int i = 0; i < slice->c->n_shared; i++)
		if (slice->c->shared[i].writes && !slice->c->shared[i].local && !slice->escapes[i])
			return true;
	return false;
}

/* Makes the survey say which buffers will be local once the repeats stand behind the chain. */
static void foresee_locals(struct slice *slice)
{
	struct hod_chainer *c = slice->c;

	for (int i = 0; i < c->n_shared; i++)
		c->shared[i].local |= slice->escapes[i] && c->shared[i].slab;
	for (int i = 0; i < slice->chain->count; i++) {
		hod_for_each_operand(view, slice->chain->sources[i]) {
			int index = index_of(slice, view->buffer);

			if (slice->repeats[i] && index != HOD_NONE && !slice->copies[index])
				c->shared[index].local = false;
		}
	}
}

/* Whether some repeats pay, and leave the chain complete. The chain must then be surveyed again. */
static bool find_slice(struct slice *slice)
{
	double saved = find_escapes(slice), cost;
	int count = 0;

	for (int before = -1; before < count;) {
		before = count;
		for (int i = slice->chain->count - 1; i >= 0; i--)
			count += take_member(slice, i);
	}
	/* To repeat all that a chain is for would only move it, and the copy would move again. */
	if (!count || (count == slice->chain->count && !has_other_result(slice)))
		return false;
	/* Chains that store the values are then the rival, and hide their transfers behind compute. */
	if (count == slice->chain->count || !hod_chain_is_complete(slice->c))
		saved /= HOD_OVERSIZE_WORTH;
	cost = cost_of(slice);
	foresee_locals(slice);
	return cost >= 0 && cost < saved && hod_chain_is_complete(slice->c);
}

bool hod_chain_can_repeat(struct hod_chainer *c, struct hod_tile_chain *chain)
{
	struct hod_sequence before = { 0 }, after = { 0 };

	hod_chain_part(c, chain, &before, &after);
	hod_chain_survey(c, chain);
	return find_slice(&(struct slice){ c, chain, &after, .at = after.count });
}

void hod_chain_repeat(struct hod_chainer *c, const struct hod_tile_chain *chain,
		      struct hod_sequence *after, struct hod_sequence *repeats)
{
	struct slice slice = { c, chain, after, .at = after->count };

	if (find_slice(&slice))
		insert_repeats(&slice, repeats);
}
