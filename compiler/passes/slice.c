// SPDX-License-Identifier: MIT
/* Takes stacks apart into their slices. */
#include "compiler/passes/passes.h"
#include "compiler/passes/unroll.h"

/* A stack of more slices than this is an array that a loop walks through, and stays one. */
#define MAX_SLICES 1024

/**
 * struct stack - One buffer.
 * @pace: The bytes of one slice, or 0 if it stays whole.
 * @first: The buffer of the first slice.
 * @is_new: It is a result, and no parameter.
 * @writes: Of such a one.
 */
struct stack {
	int64_t pace;
	int first;
	bool is_new;
	int64_t writes;
};

struct slicer {
	struct hod_program *program;
	struct stack *stacks;
};

static int64_t count_of(const struct slicer *pass, int buffer)
{
	int64_t pace = pass->stacks[buffer].pace;

	return pace ? pass->program->buffers.items[buffer].size / pace : 0;
}

/* The slice of @pace bytes that holds all that @view can reach, or HOD_NONE. */
static int64_t slice_around(const struct hod_view *view, int64_t pace)
{
	struct hod_reach reach = hod_view_reach(view, 0);
	int64_t size = hod_type_size(view->type);

	if (pace % size || reach.low * size / pace != reach.high * size / pace)
		return HOD_NONE;
	return reach.low * size / pace;
}

/* Whether cutting @view's first dimension evenly cuts its buffer so too. */
static bool runs_along(const struct hod_program *program, const struct hod_view *view)
{
	return view->buffer != HOD_NONE && hod_view_is_whole(program, view) &&
	       view->strides[0] * view->dims[0] == hod_view_distinct(view);
}

/* Into how many pieces @op is cut, because it works element by element on a whole stack. */
static int64_t pieces_of(const struct slicer *pass, const struct hod_op *op)
{
	if (op->kind != HOD_OP_MAP || op->reduced || !op->operands->rank)
		return 1;
	hod_for_each_operand(view, op) {
		int64_t count = runs_along(pass->program, view) ? count_of(pass, view->buffer) : 0;

		if (count && view->dims[0] % count == 0)
			return count;
	}
	return 1;
}

/* What a cut map works on is a stack too, as an optimiser's moments are. */
static bool spread(struct slicer *pass, const struct hod_op *op)
{
	int64_t count = pieces_of(pass, op);
	bool changed = false;

	hod_for_each_operand(view, op) {
		if (count == 1 || !runs_along(pass->program, view) ||
		    pass->stacks[view->buffer].pace)
			continue;
		pass->stacks[view->buffer].pace = hod_buffer_of(pass->program, view)->size / count;
		changed = true;
	}
	return changed;
}

static void cut_along_stacks(struct slicer *pass)
{
	struct hod_program *program = pass->program;
	struct hod_sequence result = { 0 };

	for (bool changed = true; changed;) {
		changed = false;
		hod_vec_for_each(op, &program->main)
			changed |= spread(pass, *op);
	}
	hod_vec_for_each(op, &program->main) {
		int64_t count = pieces_of(pass, *op);

		/* Pieces of a new value do not say by themselves that the old one is dead. */
		for (int i = 0; count > 1 && i < hod_op_outputs(*op); i++) {
			bool replaced = hod_view_is_whole(program, &(*op)->operands[i]);

			for (int k = hod_op_outputs(*op); k < (*op)->n_operands; k++)
				replaced &= (*op)->operands[k].buffer != (*op)->operands[i].buffer;
			if (replaced)
				hod_vec_push(program->arena, &result,
					     hod_op_new_start(program, (*op)->operands[i].buffer));
		}
		for (int64_t i = 0; i < count; i++) {
			struct hod_op *piece = count > 1 ? hod_op_clone(program->arena, *op) : *op;

			piece->share /= (double)count;
			for (int k = 0; count > 1 && k < piece->n_operands; k++) {
				struct hod_view *view = &piece->operands[k];

				hod_view_slice_dim(view, 0, view->dims[0] / count * i,
						   view->dims[0] / count, 1);
			}
			hod_vec_push(program->arena, &result, piece);
		}
	}
	program->main = result;
}

static bool starts_afresh(const struct hod_op *op)
{
	return op->kind == HOD_OP_BARRIER && hod_op_outputs(op);
}

static void rule_out(void *data, struct hod_op *op, struct hod_view *view)
{
	struct stack *stack = (struct stack *)data + view->buffer;

	if (!stack->pace || starts_afresh(op))
		return;
	stack->writes += hod_view_writes(view);
	if (slice_around(view, stack->pace) == HOD_NONE ||
	    (stack->is_new && hod_view_writes(view) &&
	     hod_view_distinct_bytes(view) != stack->pace))
		stack->pace = 0;
}

static void add_slices(struct slicer *pass, int buffer)
{
	struct hod_program *program = pass->program;
	struct hod_buffer slice = program->buffers.items[buffer];

	pass->stacks[buffer].first = program->buffers.count;
	slice.size = pass->stacks[buffer].pace;
	slice.home = buffer;
	for (int64_t i = 0; i < count_of(pass, buffer); i++) {
		slice.offset = i * slice.size;
		hod_vec_push(program->arena, &program->buffers, slice);
	}
}

static void aim_at_slice(const struct slicer *pass, struct hod_view *view)
{
	const struct stack *stack = &pass->stacks[view->buffer];
	int64_t index = slice_around(view, stack->pace);

	view->buffer = stack->first + (int)index;
	view->offset -= index * stack->pace / hod_type_size(view->type);
}

static void rewrite_sequence(void *data, struct hod_sequence *sequence)
{
	const struct slicer *pass = data;
	struct hod_program *program = pass->program;
	struct hod_sequence result = { 0 };

	hod_vec_for_each(entry, sequence) {
		struct hod_op *op = *entry;
		int64_t starts = starts_afresh(op) ? count_of(pass, op->operands->buffer) : 0;

		for (int i = 0; i < starts; i++)
			hod_vec_push(program->arena, &result,
				     hod_op_new_start(program,
						      pass->stacks[op->operands->buffer].first +
							      i));
		if (starts)
			continue;
		hod_for_each_operand(view, op)
			if (view->buffer != HOD_NONE && pass->stacks[view->buffer].pace)
				aim_at_slice(pass, view);
		hod_vec_push(program->arena, &result, op);
	}
	*sequence = result;
}

static struct hod_tensor tensor_of_slice(const struct slicer *pass, const struct hod_tensor *stack,
					 int index)
{
	const struct stack *slices = &pass->stacks[stack->view.buffer];
	struct hod_tensor tensor = { .view = hod_view_dense(HOD_U8, 1, &slices->pace, NULL),
				     .alias = HOD_NONE };

	tensor.view.buffer = slices->first + index;
	tensor.view.origin = stack->view.origin;
	return tensor;
}

static void bind_slices(const struct slicer *pass)
{
	struct hod_program *program = pass->program;

	for (int i = 0, count = program->parameters.count; i < count; i++)
		for (int k = 0; k < count_of(pass, program->parameters.items[i].view.buffer); k++)
			hod_vec_push(program->arena, &program->parameters,
				     tensor_of_slice(pass, &program->parameters.items[i], k));
	for (int i = 0, count = program->results.count; i < count; i++)
		for (int k = 0; k < count_of(pass, program->results.items[i].view.buffer); k++)
			hod_vec_push(program->arena, &program->results,
				     tensor_of_slice(pass, &program->results.items[i], k));
}

static void keep_start(void *data, struct hod_op *op, struct hod_view *view)
{
	struct hod_op ***starts = data;

	(void)op;
	starts[view->buffer] = NULL;
}

/* A start whose buffer is next written whole says nothing, and would count as a second value. */
static void drop_idle_starts(struct hod_arena *arena, struct hod_program *program)
{
	struct hod_op ***starts = hod_new(arena, struct hod_op **, program->buffers.count);

	hod_vec_for_each(entry, &program->main) {
		struct hod_op *op = *entry;

		if (op->n_bodies)
			hod_op_visit(op, keep_start, starts);
		for (int i = 0; i < hod_op_outputs(op); i++) {
			const struct hod_view *view = &op->operands[i];
			struct hod_op **start = starts[view->buffer];

			if (start && hod_buffer_of(program, view)->home != HOD_NONE &&
			    view->role == HOD_WRITE && hod_view_is_whole(program, view))
				(*start)->n_operands = 0;
			starts[view->buffer] = starts_afresh(op) ? entry : NULL;
		}
	}
	hod_vec_for_each(entry, &program->main)
		if ((*entry)->kind == HOD_OP_BARRIER && !(*entry)->n_operands)
			*entry = NULL;
	hod_sequence_compact(&program->main);
}

static void slice_stacks(struct slicer *pass, int count)
{
	hod_sequence_visit(&pass->program->main, rule_out, pass->stacks);
	for (int i = 0; i < count; i++) {
		if (pass->stacks[i].is_new && pass->stacks[i].writes != count_of(pass, i))
			pass->stacks[i].pace = 0;
		add_slices(pass, i);
	}
	hod_sequence_walk(&pass->program->main, rewrite_sequence, pass);
	bind_slices(pass);
}

/* Those of @all that are new results, or the others, in a table for the present buffers. */
static struct stack *choose_stacks(struct hod_arena *arena, const struct hod_program *program,
				   const struct stack *all, int count, bool new_results)
{
	struct stack *stacks = hod_new(arena, struct stack, program->buffers.count);

	for (int i = 0; i < count; i++)
		if (all[i].is_new == new_results)
			stacks[i] = all[i];
	return stacks;
}

void hod_pass_slice(struct hod_program *program, const int64_t *paces, bool cut_maps)
{
	struct hod_arena *arena = hod_arena_child(program->arena);
	int count = program->buffers.count;
	struct stack *all = hod_new(arena, struct stack, count);
	struct slicer pass = { program, all };

	for (int i = 0; i < count; i++) {
		int64_t size = program->buffers.items[i].size;

		if (paces[i] && size % paces[i] == 0 && size > paces[i] &&
		    size / paces[i] <= MAX_SLICES)
			all[i].pace = paces[i];
	}
	if (cut_maps)
		cut_along_stacks(&pass);
	hod_vec_for_each(result, &program->results)
		all[result->view.buffer].is_new = true;
	hod_vec_for_each(parameter, &program->parameters) {
		const struct hod_view *view = &parameter->view;
		int64_t size = hod_view_bytes(view);
		struct stack *stack = &all[view->buffer];

		stack->is_new = false;
		/* A slice is a part of one member, or some whole ones. */
		if (view->offset && stack->pace && size % stack->pace && stack->pace % size)
			stack->pace = 0;
	}
	hod_vec_for_each(constant, &program->constants)
		all[constant->view.buffer].pace = 0;

	pass.stacks = choose_stacks(arena, program, all, count, false);
	slice_stacks(&pass, count);
	drop_idle_starts(arena, program);
	hod_pass_rename(program);
	hod_pass_coalesce(program);
	/* A new result must be filled exactly once, so nothing may be merged into its slices. */
	pass.stacks = choose_stacks(arena, program, all, count, true);
	slice_stacks(&pass, count);
	drop_idle_starts(arena, program);
	hod_arena_destroy(arena);
}
