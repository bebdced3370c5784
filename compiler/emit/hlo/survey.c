// SPDX-License-Identifier: MIT
/* A first walk over the program, which finds each buffer's size, types and span of use. */
#include "compiler/emit/hlo/raise.h"

#include <limits.h>

#include "compiler/program/view.h"

struct extent {
	const struct hod_op *op;
	int first, last;
};

static int64_t reach(const struct hod_view *view)
{
	return (hod_view_reach(view, 0).high + 1) * hod_type_size(view->type);
}

static void note_view(struct raiser *raiser, const struct hod_view *view, int position)
{
	struct usage *usage;

	if (view->buffer == HOD_NONE || !hod_view_elements(view))
		return;
	usage = &raiser->usages[view->buffer];
	if (!usage->unit)
		*usage = (struct usage){ .type = view->type, .first = position };
	usage->mixed |= usage->type != view->type;
	if (usage->type == HOD_PRED)
		usage->type = view->type;
	usage->unit = (int)hod_max(usage->unit, hod_type_size(view->type));
	usage->bytes = hod_round_up(hod_max(usage->bytes, reach(view)), usage->unit);
	usage->last = position;
}

static void note_sequence(struct raiser *raiser, const struct hod_sequence *sequence, int *position)
{
	hod_vec_for_each(entry, sequence) {
		const struct hod_op *op = *entry;
		struct extent *extent;

		++*position;
		if (op->kind != HOD_OP_BARRIER && op->kind != HOD_OP_WAIT)
			hod_for_each_operand(view, op)
				note_view(raiser, view, *position);
		if (!op->n_bodies)
			continue;
		extent = hod_new(raiser->builder.scratch, struct extent, 1);
		*extent = (struct extent){ .op = op, .first = *position + 1 };
		for (int i = 0; i < op->n_bodies; i++)
			note_sequence(raiser, &op->bodies[i], position);
		extent->last = *position;
		*hod_hashmap_slot(&raiser->extents, &extent->op, sizeof(void *)) = extent;
	}
}

void raise_survey(struct raiser *raiser)
{
	const struct hod_program *program = raiser->program;
	struct hod_arena *scratch = raiser->builder.scratch;
	HOD_VEC(int) owners = {};
	int position = 0;

	raiser->extents.arena = scratch;
	raiser->usages = hod_new(scratch, struct usage, program->buffers.count);
	hod_vec_for_each(tensor, &program->parameters)
		note_view(raiser, &tensor->view, 0);
	hod_vec_for_each(tensor, &program->constants)
		note_view(raiser, &tensor->view, 0);
	note_sequence(raiser, &program->main, &position);
	hod_vec_for_each(tensor, &program->results)
		note_view(raiser, &tensor->view, INT_MAX);
	for (int i = 0; i < program->buffers.count; i++) {
		raiser->usages[i].cell = owners.count;
		for (int slot = 0; slot < program->buffers.items[i].slots; slot++)
			hod_vec_push(scratch, &owners, i);
	}
	raiser->cell_buffers = owners.items;
	raiser->n_cells = owners.count;
}

bool raise_is_used_outside(const struct raiser *raiser, int cell, const struct hod_op *op)
{
	const struct extent *extent = hod_hashmap_get(&raiser->extents, &op, sizeof(void *));
	const struct usage *usage;

	if (cell >= raiser->n_cells)
		return false;
	usage = &raiser->usages[raiser->cell_buffers[cell]];
	return usage->first < extent->first || usage->last > extent->last;
}
