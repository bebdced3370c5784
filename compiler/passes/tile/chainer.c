// SPDX-License-Identifier: MIT
/* The state that the parts of the chain pass share: who uses each buffer, as the program changes. */
#include "compiler/passes/tile/chainer.h"

struct counting {
	struct hod_chainer *c;
	int change;
};

static void cover_new_buffers(struct hod_chainer *c)
{
	int capacity = c->buffers.capacity;

	while (c->buffers.count < c->program->buffers.count)
		hod_vec_push(c->arena, &c->buffers, { 0 });
	if (c->buffers.capacity != capacity)
		c->hazards = (struct hod_hazards){ hod_new(c->arena, int, c->buffers.capacity),
						   hod_new(c->arena, int, c->buffers.capacity), 1 };
}

static void count_operand(void *data, struct hod_op *op, struct hod_view *view)
{
	const struct counting *counting = data;
	struct hod_chain_buffer *buffer = &counting->c->buffers.items[view->buffer];

	buffer->accesses += counting->change;
	if (!hod_view_writes(view))
		return;
	buffer->writes += counting->change;
	buffer->updated |= hod_view_is_indexed(view);
	if (op->kind == HOD_OP_BARRIER) {
		buffer->start = counting->change > 0 ? op : NULL;
		return;
	}
	buffer->written += counting->change * hod_view_distinct_bytes(view);
	if (counting->change > 0 || buffer->writer == op)
		buffer->writer = counting->change > 0 ? op : NULL;
}

void hod_chainer_count(struct hod_chainer *c, struct hod_op *op, int change)
{
	cover_new_buffers(c);
	hod_op_visit(op, count_operand, &(struct counting){ c, change });
}

void hod_chainer_count_all(struct hod_chainer *c, const struct hod_sequence *ops, int change)
{
	hod_vec_for_each(op, ops)
		hod_chainer_count(c, *op, change);
}

static void count_tensor(void *data, struct hod_tensor *tensor)
{
	struct hod_chainer *c = data;

	c->buffers.items[tensor->view.buffer].accesses++;
}

void hod_chainer_recount(struct hod_chainer *c)
{
	c->buffers.count = 0;
	cover_new_buffers(c);
	hod_chainer_count_all(c, &c->program->main, 1);
	hod_tensors_visit(c->program, count_tensor, c);
	hod_vec_for_each(parameter, &c->program->parameters)
		c->buffers.items[parameter->view.buffer].given = true;
	hod_vec_for_each(constant, &c->program->constants)
		c->buffers.items[constant->view.buffer].given = true;
}

struct hod_chainer *hod_chainer_new(struct hod_program *program)
{
	struct hod_arena *arena = hod_arena_child(program->arena);
	struct hod_chainer *c = hod_new(arena, struct hod_chainer, 1);

	c->arena = arena;
	c->trial = arena;
	c->program = program;
	hod_chainer_recount(c);
	return c;
}

bool hod_chainer_has(const struct hod_chainer *c, const struct hod_op *op)
{
	return op && op->id >= 0 && op->id < c->sequence->count && c->sequence->items[op->id] == op;
}

struct hod_op *hod_chainer_start(const struct hod_chainer *c, int buffer)
{
	struct hod_op *start = c->buffers.items[buffer].start;

	return hod_chainer_has(c, start) ? start : NULL;
}

struct hod_op *hod_chainer_sole_map(const struct hod_chainer *c, int buffer)
{
	const struct hod_chain_buffer *info = &c->buffers.items[buffer];

	return info->writes == 1 && !info->given && info->writer &&
			       info->writer->kind == HOD_OP_MAP ?
		       info->writer :
		       NULL;
}

void hod_chainer_replace(struct hod_chainer *c, const struct hod_sequence *parts, int count)
{
	c->sequence->count = 0;
	for (int i = 0; i < count; i++)
		hod_vec_for_each(op, &parts[i])
			hod_vec_push(c->program->arena, c->sequence, *op);
	hod_sequence_number(c->sequence);
}

struct hod_tile_group hod_chain_group(struct hod_chainer *c, const struct hod_tile_chain *chain)
{
	struct hod_tile_local *locals = hod_new(c->trial, struct hod_tile_local, c->n_shared);
	struct hod_tile_group group = { chain->members, chain->count, locals, .data = c };

	for (const struct hod_shared *s = c->shared; s < c->shared + c->n_shared; s++) {
		bool pieced = hod_chainer_start(c, s->buffer) ||
			      s->margin > chain->members[s->first].margin;

		if (s->local)
			locals[group.n_locals++] = (struct hod_tile_local){ s->buffer, s->slab,
									    s->margin, pieced };
	}
	return group;
}

void hod_chain_part(struct hod_chainer *c, const struct hod_tile_chain *chain,
		    struct hod_sequence *before, struct hod_sequence *after)
{
	int member = 0;

	hod_hazards_clear(&c->hazards);
	hod_vec_for_each(entry, c->sequence) {
		struct hod_op *op = *entry;

		if (member == chain->count) {
			hod_vec_push(c->trial, after, op);
		} else if (op == chain->sources[member]) {
			hod_hazards_add(&c->hazards, op);
			member++;
		} else if (member && hod_hazards_meet(&c->hazards, op)) {
			hod_hazards_add(&c->hazards, op);
			hod_vec_push(c->trial, after, op);
		} else {
			hod_vec_push(c->trial, before, op);
		}
	}
}

void hod_chain_drop_starts(struct hod_chainer *c, const struct hod_tile_group *group,
			   struct hod_sequence *before)
{
	for (int i = 0; i < group->n_locals; i++) {
		struct hod_op *start = hod_chainer_start(c, group->locals[i].buffer);

		for (int at = before->count - 1; start && at >= 0; at--) {
			if (before->items[at] == start) {
				hod_chainer_count(c, start, -1);
				before->items[at] = NULL;
				break;
			}
		}
	}
	hod_sequence_compact(before);
}
