// SPDX-License-Identifier: MIT
/*
 * A loss on logits[:-1] has one row fewer than the product that makes the logits, so the two have no
 * axis in common. The odd rows are peeled off: they get buffers and kernels of their own, and what
 * is left has the same length throughout.
 */
#include "compiler/passes/tile/chainer.h"

/* No more than this part of a buffer is peeled off. */
#define EDGE_PART 6
#define PARTS 3

/* A buffer of @units slabs, whose parts begin at the first three @bounds and end at the last. */
struct peel {
	int buffer;
	int64_t bounds[PARTS + 1];
	int64_t units;
};

struct peeler {
	struct hod_chainer *c;
	int depth;
	HOD_VEC(struct peel) queue;
	int cuts;
};

static int64_t slab_of(const struct hod_chainer *c, const struct peel *peel)
{
	return hod_chainer_size(c, peel->buffer) / peel->units;
}

/* The part that holds all that @view may reach, or HOD_NONE. */
static int part_of(const struct hod_chainer *c, const struct peel *peel,
		   const struct hod_view *view)
{
	struct hod_reach reach = hod_view_reach(view, 0);
	int size = hod_type_size(view->type);
	int64_t slab = slab_of(c, peel);

	for (int part = 0; part < PARTS && slab % size == 0; part++)
		if (peel->bounds[part] * slab <= reach.low * size &&
		    (reach.high + 1) * size <= peel->bounds[part + 1] * slab)
			return part;
	return HOD_NONE;
}

/* Gives @member the axis along which @op must be cut, or no kernel. False if there is no way. */
static bool find_cut(struct hod_chainer *c, const struct peel *peel, struct hod_op *op,
		     struct hod_tile_member *member)
{
	struct hod_tile_chain chain = { .sources = { op }, .count = 1, .units = peel->units };
	int crossing = HOD_NONE;

	for (int i = 0; i < op->n_operands; i++)
		if (op->operands[i].buffer == peel->buffer &&
		    part_of(c, peel, &op->operands[i]) == HOD_NONE)
			crossing = i;
	*member = (struct hod_tile_member){ 0 };
	if (crossing == HOD_NONE)
		return true;
	if (op->n_window || !hod_chain_find_axis(c, &chain, 0, crossing, slab_of(c, peel)))
		return false;
	*member = chain.members[0];
	for (int i = 0; i < op->n_operands; i++)
		if (op->operands[i].buffer == peel->buffer &&
		    hod_chain_slab(c, member, i) != slab_of(c, peel))
			return false;
	return true;
}

static int accesses_of(const struct hod_op *op, int buffer)
{
	int count = 0;

	hod_for_each_operand(view, op)
		count += view->buffer == buffer;
	return count;
}

/* Whether only kernels of the sequence use the buffer, and each stays in a part or can be cut. */
static bool can_peel(struct hod_chainer *c, const struct peel *peel)
{
	const struct hod_chain_buffer *info = &c->buffers.items[peel->buffer];
	const struct hod_op *start = hod_chainer_start(c, peel->buffer);
	int accesses = start && start->n_operands == 1;
	struct hod_tile_member member;

	if (peel->buffer < c->first_own || !info->accesses || info->given)
		return false;
	hod_vec_for_each(op, c->sequence) {
		if (*op == start || !accesses_of(*op, peel->buffer))
			continue;
		if (!hod_can_chain(c, *op) || !find_cut(c, peel, *op, &member))
			return false;
		accesses += accesses_of(*op, peel->buffer);
	}
	return accesses == info->accesses;
}

/* Appends the parts of @member. The buffers that are cut with it are to be peeled next. */
static void cut_kernel(struct peeler *p, struct peel peel, const struct hod_tile_member *member,
		       struct hod_sequence *result)
{
	struct hod_tile_group group = { member, 1, .tile = peel.bounds[2] - peel.bounds[1] };
	struct hod_chainer *c = p->c;
	struct hod_sequence parts = { 0 };

	group.lead = peel.bounds[1] ? group.tile - peel.bounds[1] : 0;
	hod_emit_tiles(c->program, &group, p->depth, &parts);
	hod_chainer_count_all(c, &parts, 1);
	hod_vec_for_each(op, &parts)
		hod_vec_push(c->trial, result, *op);
	for (int i = 0; i < member->op->n_operands; i++) {
		const struct hod_view *view = &member->op->operands[i];

		peel.buffer = view->buffer;
		if (view->buffer != HOD_NONE &&
		    (hod_view_writes(view) || hod_chainer_size(c, view->buffer) > c->large) &&
		    hod_chain_slab(c, member, i) * peel.units == hod_chainer_size(c, view->buffer))
			hod_vec_push(c->trial, &p->queue, peel);
	}
	p->cuts++;
}

static struct hod_sequence cut_kernels(struct peeler *p, const struct peel *peel)
{
	struct hod_sequence result = { 0 };
	struct hod_chainer *c = p->c;

	hod_vec_for_each(op, c->sequence) {
		struct hod_tile_member member = { 0 };

		if (hod_op_is_kernel(*op))
			find_cut(c, peel, *op, &member);
		if (!member.op) {
			hod_vec_push(c->trial, &result, *op);
			continue;
		}
		hod_chainer_count(c, *op, -1);
		cut_kernel(p, *peel, &member, &result);
	}
	return result;
}

/* Points @op at the @parts, and first makes and starts those that are still 0. */
static void use_parts(struct hod_chainer *c, const struct peel *peel, int *parts, struct hod_op *op,
		      struct hod_sequence *result)
{
	struct hod_program *program = c->program;
	int64_t slab = slab_of(c, peel);

	hod_for_each_operand(view, op) {
		int part = view->buffer == peel->buffer ? part_of(c, peel, view) : HOD_NONE;
		bool is_first = part != HOD_NONE && !parts[part];

		if (part == HOD_NONE)
			continue;
		if (is_first)
			parts[part] =
				hod_add_buffer(program,
					       (peel->bounds[part + 1] - peel->bounds[part]) * slab,
					       program->buffers.items[peel->buffer].origin);
		view->buffer = parts[part];
		view->offset -= peel->bounds[part] * slab / hod_type_size(view->type);
		if (is_first && !(view->role == HOD_WRITE && hod_view_is_whole(program, view))) {
			hod_vec_push(c->trial, result, hod_op_new_start(program, view->buffer));
			hod_chainer_count(c, result->items[result->count - 1], 1);
		}
	}
}

static void peel_buffer(struct peeler *p, struct peel peel)
{
	struct hod_sequence cut, result = { 0 };
	struct hod_chainer *c = p->c;
	int parts[PARTS] = { 0 };

	if (!can_peel(c, &peel))
		return;
	cut = cut_kernels(p, &peel);
	hod_vec_for_each(op, &cut) {
		if (accesses_of(*op, peel.buffer)) {
			hod_chainer_count(c, *op, -1);
			if ((*op)->kind == HOD_OP_BARRIER)
				continue;
			use_parts(c, &peel, parts, *op, &result);
			hod_chainer_count(c, *op, 1);
		}
		hod_vec_push(c->trial, &result, *op);
	}
	hod_chainer_replace(c, &result, 1);
}

static void note_edges(struct peeler *p, const struct hod_view *view)
{
	int64_t size = hod_chainer_size(p->c, view->buffer), slab;
	int64_t first = view->offset * hod_type_size(view->type);
	int64_t bytes = hod_view_distinct_bytes(view);

	if (size <= p->c->large || bytes == size || size - bytes > size / EDGE_PART ||
	    view->n_terms || !hod_view_is_dense(view))
		return;
	slab = hod_gcd(hod_gcd(size, bytes), first);
	hod_vec_push(p->c->trial, &p->queue,
		     { view->buffer,
		       { 0, first / slab, (first + bytes) / slab, size / slab },
		       size / slab });
}

int hod_peel_edges(struct hod_chainer *c, int depth)
{
	struct peeler p = { .c = c, .depth = depth };

	hod_vec_for_each(op, c->sequence)
		hod_for_each_operand(view, *op)
			if (hod_op_is_kernel(*op) && view->buffer != HOD_NONE)
				note_edges(&p, view);
	for (int i = 0; i < p.queue.count; i++)
		peel_buffer(&p, p.queue.items[i]);
	return p.cuts;
}
