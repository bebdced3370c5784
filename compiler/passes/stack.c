// SPDX-License-Identifier: MIT
/*
 * A checkpoint with a tensor for each expert, or each layer, is often stacked by the program. The
 * stack is never made if whatever reads it stays within one of those tensors: it becomes their
 * common buffer, and a loop's counter then picks a parameter as it would a slice.
 */
#include "compiler/passes/passes.h"
#include "compiler/program/build.h"

/**
 * struct role - One buffer.
 * @is_free: It is a row-major parameter that nothing changes, and not yet a member.
 * @copy: For a member: what copies it into its stack.
 * @started: It is put together from pieces.
 * @refused: It cannot be a stack.
 * @member_bytes: For a stack: the size of each piece.
 * @members: Their number.
 * @first: For a stack of members that an earlier one has, in the same places: a copy into that.
 * @reads: Operands that read it.
 */
struct role {
	bool is_free;
	const struct hod_op *copy;
	bool started, refused;
	int64_t member_bytes;
	int members;
	const struct hod_op *first;
	int reads;
};

struct stacker {
	struct hod_program *program;
	struct role *roles;
};

static bool is_flat(const struct hod_view *view)
{
	return !view->n_terms && !view->fetch && view->rank == 1 && *view->strides == 1;
}

static bool is_flat_copy(const struct hod_op *op)
{
	return hod_op_is_copy(op) && is_flat(&op->operands[0]) && is_flat(&op->operands[1]) &&
	       op->operands[1].buffer != HOD_NONE;
}

static void note_access(void *data, struct hod_op *op, struct hod_view *view)
{
	struct role *role = &((struct stacker *)data)->roles[view->buffer];

	role->reads += !hod_view_writes(view);
	role->is_free &= !hod_view_writes(view);
	role->started |= hod_view_writes(view) && op->kind == HOD_OP_BARRIER;
}

static void find_free_parameters(struct stacker *pass)
{
	const struct hod_program *program = pass->program;

	hod_vec_for_each(parameter, &program->parameters) {
		const struct hod_view *view = &parameter->view;

		pass->roles[view->buffer].is_free = !view->offset && hod_view_is_row_major(view) &&
						    !hod_buffer_of(program, view)->on_host;
	}
	hod_vec_for_each(result, &program->results)
		pass->roles[result->view.buffer] = (struct role){ .refused = true };
	hod_sequence_visit(&program->main, note_access, pass);
}

static bool copies_member(const struct stacker *pass, const struct hod_op *op)
{
	const struct hod_view *to = op->operands, *from = to + 1;
	int64_t known = pass->roles[to->buffer].member_bytes;

	return is_flat_copy(op) && pass->roles[from->buffer].is_free &&
	       hod_view_is_whole(pass->program, from) && to->offset % *to->dims == 0 &&
	       (!known || known == hod_buffer_of(pass->program, from)->size);
}

/* Whether the flat @copy takes all of a smaller stack into a larger, and is its only reader. */
static bool copies_part(const struct stacker *pass, const struct hod_op *copy)
{
	const struct hod_view *to = copy->operands, *from = to + 1;

	return pass->roles[to->buffer].started && pass->roles[from->buffer].started &&
	       pass->roles[from->buffer].reads == 1 && !pass->roles[from->buffer].refused &&
	       hod_view_is_whole(pass->program, from);
}

/* Whether @op is one of those that fill @part; @plain is cleared unless it copies a parameter. */
static bool fills(const struct stacker *pass, const struct hod_op *op, const struct hod_view *part,
		  bool *plain)
{
	bool writes = false;

	for (int i = 0; op && i < hod_op_outputs(op); i++)
		writes |= op->operands[i].buffer == part->buffer;
	if (writes && op->kind != HOD_OP_BARRIER)
		*plain &= copies_member(pass, op) && op->operands->type == part->type;
	return writes;
}

/* Appends to @done, in the place of @copy, its operations that fill that one's source; if it can. */
static bool skip_part(struct stacker *pass, struct hod_sequence *done, const struct hod_op *copy)
{
	const struct hod_view *to = copy->operands, *part = to + 1;
	int start = done->count - 1, end = done->count;
	bool plain = true;

	while (start >= 0 && plain &&
	       !(fills(pass, done->items[start], part, &plain) &&
		 done->items[start]->kind == HOD_OP_BARRIER))
		start--;
	if (!plain || start < 0)
		return false;
	done->items[start] = NULL;
	for (int i = start + 1; i < end; i++) {
		struct hod_op *op = done->items[i];

		if (!fills(pass, op, part, &plain))
			continue;
		done->items[i] = NULL;
		op->operands->buffer = to->buffer;
		op->operands->offset += to->offset;
		hod_vec_push(pass->program->arena, done, op);
	}
	return true;
}

/* JAX joins many tensors in a tree, and a stack of layers may be one of stacks of experts. */
static void flatten_sequence(void *data, struct hod_sequence *sequence)
{
	struct stacker *pass = data;
	struct hod_sequence done = { 0 };

	hod_vec_for_each(op, sequence)
		if (!is_flat_copy(*op) || !copies_part(pass, *op) || !skip_part(pass, &done, *op))
			hod_vec_push(pass->program->arena, &done, *op);
	hod_sequence_compact(&done);
	*sequence = done;
}

/* A recomputation stacks the same parameters again, behind a barrier. */
static bool repeats_member(struct stacker *pass, const struct hod_op *op, struct role *stack)
{
	const struct hod_op *first = is_flat_copy(op) ? pass->roles[op->operands[1].buffer].copy :
							NULL;
	struct hod_view to = *op->operands;

	if (!first || first->operands->buffer == to.buffer ||
	    (stack->members &&
	     (!stack->first || stack->first->operands->buffer != first->operands->buffer)) ||
	    hod_buffer_of(pass->program, &to)->size !=
		    hod_buffer_of(pass->program, first->operands)->size)
		return false;
	to.buffer = first->operands->buffer;
	if (!hod_view_equal(&to, first->operands) ||
	    !hod_view_equal(&op->operands[1], &first->operands[1]))
		return false;
	stack->first = first;
	stack->members++;
	return true;
}

static void note_member(void *data, struct hod_op *op, struct hod_view *view)
{
	struct stacker *pass = data;
	struct role *stack = &pass->roles[view->buffer];

	if (!hod_view_writes(view) || op->kind == HOD_OP_BARRIER)
		return;
	if (stack->started && repeats_member(pass, op, stack))
		return;
	stack->refused |= !stack->started || stack->first || !copies_member(pass, op);
	if (stack->refused)
		return;
	stack->member_bytes = hod_buffer_of(pass->program, &op->operands[1])->size;
	stack->members++;
	pass->roles[op->operands[1].buffer] = (struct role){ .copy = op };
}

/* The stack that @buffer is, repeats or would be a member of, or HOD_NONE. */
static int stack_of(const struct stacker *pass, int buffer)
{
	if (buffer != HOD_NONE && pass->roles[buffer].copy)
		buffer = pass->roles[buffer].copy->operands->buffer;
	else if (buffer != HOD_NONE && pass->roles[buffer].first && !pass->roles[buffer].refused)
		buffer = pass->roles[buffer].first->operands->buffer;
	return buffer != HOD_NONE && pass->roles[buffer].members && !pass->roles[buffer].refused ?
		       buffer :
		       HOD_NONE;
}

/* Whether @view is within one piece of @bytes, whichever its counters choose. */
static bool stays_in_piece(const struct hod_view *view, int64_t bytes)
{
	int64_t piece = bytes / hod_type_size(view->type);
	struct hod_reach reach = hod_view_reach(view, piece);

	return reach.low / piece == reach.high / piece;
}

static void judge_read(void *data, struct hod_op *op, struct hod_view *view)
{
	struct stacker *pass = data;
	int stack = stack_of(pass, view->buffer);
	struct role *role;

	if (stack == HOD_NONE || op->kind == HOD_OP_BARRIER)
		return;
	role = &pass->roles[stack];
	role->refused = op->n_bodies || view->fetch || !stays_in_piece(view, role->member_bytes) ||
			role->members < 2 ||
			role->members * role->member_bytes !=
				pass->program->buffers.items[stack].size;
}

static void aim_at_stack(const struct stacker *pass, struct hod_view *view)
{
	const struct hod_op *copy = pass->roles[view->buffer].copy;
	int stack = stack_of(pass, view->buffer);

	if (stack == HOD_NONE)
		return;
	view->buffer = stack;
	if (copy)
		view->offset += copy->operands->offset * hod_type_size(copy->operands->type) /
				hod_type_size(view->type);
}

static void rewrite_sequence(void *data, struct hod_sequence *sequence)
{
	const struct stacker *pass = data;

	hod_vec_for_each(entry, sequence) {
		struct hod_op *op = *entry;

		if (hod_op_outputs(op) && stack_of(pass, op->operands->buffer) != HOD_NONE) {
			*entry = NULL;
			continue;
		}
		hod_for_each_operand(view, op)
			if (view->buffer != HOD_NONE)
				aim_at_stack(pass, view);
	}
	hod_sequence_compact(sequence);
}

void hod_pass_stack(struct hod_program *program)
{
	struct hod_arena *arena = hod_arena_child(program->arena);
	struct stacker pass = { program, hod_new(arena, struct role, program->buffers.count) };

	find_free_parameters(&pass);
	hod_sequence_walk(&program->main, flatten_sequence, &pass);
	hod_sequence_visit(&program->main, note_member, &pass);
	hod_sequence_visit(&program->main, judge_read, &pass);
	hod_sequence_walk(&program->main, rewrite_sequence, &pass);
	hod_vec_for_each(parameter, &program->parameters)
		aim_at_stack(&pass, &parameter->view);
	hod_arena_destroy(arena);
}
