// SPDX-License-Identifier: MIT
#include "compiler/passes/unroll.h"

/* A longer loop goes over time or data, not layers, and gains no more than pipelining gives it. */
#define MAX_TRIPS 256

/**
 * struct unroller - The state while one iteration is copied.
 * @program: What is rewritten.
 * @iteration: Its number.
 * @paces: The result.
 * @fetches: By annotation of the loop: this iteration's copy of it, or 0.
 */
struct unroller {
	struct hod_program *program;
	int64_t iteration;
	int64_t *paces;
	int *fetches;
};

struct census {
	int64_t operations;
	bool slices, communicates;
};

static void take_census(void *data, struct hod_sequence *sequence)
{
	struct census *census = data;

	census->operations += sequence->count;
	hod_vec_for_each(op, sequence) {
		census->communicates |= (*op)->kind == HOD_OP_COLLECTIVE;
		hod_for_each_operand(view, *op)
			for (int i = 0; i < view->n_terms; i++)
				census->slices |= view->terms[i].operand == HOD_NONE &&
						  !view->terms[i].depth;
	}
}

/* An annotation in a loop asks for its value in each iteration anew. */
static int fetch_of_iteration(struct unroller *pass, int fetch)
{
	struct hod_program *program = pass->program;
	struct hod_fetch copy = program->fetches.items[fetch - 1];

	if (!copy.nesting)
		return fetch;
	if (!pass->fetches[fetch - 1]) {
		copy.nesting--;
		hod_vec_push(program->arena, &program->fetches, copy);
		pass->fetches[fetch - 1] = program->fetches.count;
	}
	return pass->fetches[fetch - 1];
}

static void fix_counter(void *data, struct hod_op *op, struct hod_view *view)
{
	struct unroller *pass = data;
	const struct hod_term *old = view->terms, *end = old + view->n_terms;
	struct hod_term *terms =
		old ? hod_new(pass->program->arena, struct hod_term, view->n_terms) : NULL;
	struct hod_reach reach;
	int64_t pace = 0;

	(void)op;
	view->fetch = view->fetch ? fetch_of_iteration(pass, view->fetch) : 0;
	view->terms = terms;
	for (view->n_terms = 0; old < end; old++) {
		if (old->operand == HOD_NONE && !old->depth) {
			pace += old->stride;
			continue;
		}
		terms[view->n_terms] = *old;
		terms[view->n_terms++].depth -= old->operand == HOD_NONE;
	}
	view->offset += pace * pass->iteration;
	reach = hod_view_reach(view, 0);
	/* Iterations that interleave, as over a matrix's columns, make no stack of it. */
	if (reach.high - reach.low >= hod_abs(pace))
		return;
	pace = hod_abs(pace) * hod_type_size(view->type);
	if (!pass->paces[view->buffer] || pace < pass->paces[view->buffer])
		pass->paces[view->buffer] = pace;
}

static void unroll(struct unroller *pass, const struct hod_op *loop, struct hod_sequence *result)
{
	struct hod_program *program = pass->program;
	struct hod_arena *arena = hod_arena_child(program->arena);
	int fetches = program->fetches.count;

	pass->fetches = hod_new(arena, int, fetches);
	for (pass->iteration = 0; pass->iteration < loop->trip_count; pass->iteration++) {
		memset(pass->fetches, 0, fetches * sizeof(*pass->fetches));
		hod_vec_for_each(op, loop->bodies) {
			struct hod_op *copy = hod_op_clone(program->arena, *op);

			hod_op_visit(copy, fix_counter, pass);
			hod_vec_push(program->arena, result, copy);
		}
	}
	hod_arena_destroy(arena);
}

/* What unrolling @op would add to the program, or 0 if it is not for unrolling. */
static double growth_of(const struct hod_op *op)
{
	struct census body = { 0 };

	if (op->kind != HOD_OP_LOOP || op->trip_count < 1 || op->trip_count > MAX_TRIPS ||
	    hod_loop_is_sparse(op))
		return 0;
	hod_sequence_walk(op->bodies, take_census, &body);
	return body.slices && !body.communicates ?
		       (double)body.operations * (double)op->trip_count :
		       0;
}

/* Loops are taken a level at a time, so that a forward loop and its backward one go together. */
static bool unroll_level(struct unroller *pass, int most)
{
	struct hod_program *program = pass->program;
	struct hod_sequence result = { 0 };
	struct census all = { 0 };
	double room;
	bool changed = false;

	hod_sequence_walk(&program->main, take_census, &all);
	room = (double)(most - all.operations);
	hod_vec_for_each(op, &program->main) {
		double growth = growth_of(*op);

		if (!(growth > 0) || growth > room) {
			hod_vec_push(program->arena, &result, *op);
			continue;
		}
		room -= growth;
		unroll(pass, *op, &result);
		changed = true;
	}
	program->main = result;
	return changed;
}

int64_t *hod_pass_unroll(struct hod_arena *arena, struct hod_program *program, int most)
{
	struct unroller pass = { program,
				 .paces = hod_new(arena, int64_t, program->buffers.count) };

	if (!unroll_level(&pass, most))
		return NULL;
	while (unroll_level(&pass, most))
		;
	return pass.paces;
}
