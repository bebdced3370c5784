// SPDX-License-Identifier: MIT
/* Layout assignment: what consumers need flows backwards to the kernels that can write it. */
#include "compiler/lower/internal.h"

const int *row_major(void)
{
	static const int identity[HOD_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 };

	return identity;
}

void order_of_layout(const struct hlo_shape *shape, int *order)
{
	for (int i = 0; i < shape->rank; i++)
		order[i] = (unsigned char)shape->minor_to_major[shape->rank - 1 - i];
}

/* A reshape is free if its operand's strides can follow from those of its result. */
static const int *through_reshape(struct lowering *lw, const struct hlo_instr *user,
				  const int *wanted)
{
	const struct hlo_shape *from = &hlo_operand(user, 0)->shape;
	struct hod_view view = hod_view_dense(user->shape.type, user->shape.rank, user->shape.dims,
					      wanted);
	int *order;

	if (!hod_view_elements(&view) || !hod_view_reshape(&view, from->rank, from->dims))
		return row_major();
	order = hod_new(lw->arena, int, HOD_MAX_RANK);
	hod_view_order(&view, order);
	return order;
}

static bool joins_dimensions(const struct hlo_instr *reshape)
{
	const struct hlo_shape *from = &hlo_operand(reshape, 0)->shape;
	int balance = 0;

	for (int dim = 0; dim < from->rank; dim++)
		balance += from->dims[dim] > 1;
	for (int dim = 0; dim < reshape->shape.rank; dim++)
		balance -= reshape->shape.dims[dim] > 1;
	return balance > 0;
}

static bool reduces_rows(const struct hlo_instr *reduce)
{
	const struct hlo_shape *input = &hlo_operand(reduce, 0)->shape;
	bool in_row = false, has_rows = false;

	for (int dim = 0; dim < input->rank; dim++) {
		if (input->dims[dim] == 1)
			continue;
		if (hlo_ints_contain(&reduce->dimensions, dim))
			in_row = true;
		else if (in_row)
			return false;
		else
			has_rows = true;
	}
	return in_row && has_rows;
}

/* The layout that @user would like for @operand, given that @wanted is asked of itself. */
static const int *wish(struct lowering *lw, const struct hlo_instr *user,
		       const struct hlo_instr *operand, const int *wanted)
{
	int *order;

	switch (user->opcode) {
	case HLO_CUSTOM_CALL:
		if (user->annotation != HLO_LAYOUT_CONSTRAINT)
			return wanted;
		order = hod_new(lw->arena, int, HOD_MAX_RANK);
		order_of_layout(&user->shape, order);
		return order;
	case HLO_ELEMENTWISE:
	case HLO_SLICE:
	case HLO_REVERSE:
	case HLO_PAD:
	case HLO_CONCATENATE:
		return operand->shape.rank == user->shape.rank ? wanted : NULL;
	case HLO_TRANSPOSE:
		if (!wanted)
			return NULL;
		order = hod_new(lw->arena, int, HOD_MAX_RANK);
		for (int i = 0; i < user->shape.rank; i++)
			order[i] = (int)user->dimensions.items[wanted[i]];
		return order;
	case HLO_RESHAPE:
		return wanted || joins_dimensions(user) ? through_reshape(lw, user, wanted) : NULL;
	case HLO_REDUCE:
		return reduces_rows(user) ? row_major() : NULL;
	case HLO_TUPLE:
		/* A routed dot reads an expert's weights in whichever layout they have. */
		return lw->instr && hlo_is_routed_dot(lw->instr) ? NULL : row_major();
	case HLO_DOT:
	case HLO_BROADCAST:
	case HLO_COLLECTIVE:
		return NULL;
	default:
		return row_major();
	}
}

static bool passes_update(const struct hlo_instr *user, int operand, const struct fact *fact)
{
	if (user->opcode == HLO_DYNAMIC_UPDATE_SLICE)
		return operand == 1;
	return fact->is_update && fact->users == 1 &&
	       (user->opcode == HLO_RESHAPE || user->opcode == HLO_TRANSPOSE ||
		user->opcode == HLO_BROADCAST);
}

static void note_results(struct lowering *lw, struct fact *facts, const struct hlo_instr *instr,
			 const struct hlo_shape *shape)
{
	int *order;

	for (int i = 0; instr->opcode == HLO_TUPLE && i < instr->operands.count; i++)
		note_results(lw, facts, hlo_operand(instr, i), &shape->elements[i]);
	if (shape->type >= HOD_TYPE_COUNT)
		return;
	order = hod_new(lw->arena, int, HOD_MAX_RANK);
	order_of_layout(shape, order);
	facts[instr->id].result_order = order;
	facts[instr->id].order = order;
}

struct fact *gather_facts(struct lowering *lw, struct hlo_computation *computation)
{
	struct fact *facts = hod_new(lw->arena, struct fact, computation->instrs.count);
	int *last_user = hod_formula_table(lw->arena, computation->instrs.count);

	hlo_number(computation);
	facts[computation->root->id].users = 1;
	facts[computation->root->id].order = row_major();
	if (computation == lw->module->entry)
		note_results(lw, facts, computation->root, &lw->module->result_shape);
	/* Backwards, so that the earliest user with a wish has the last word. */
	for (int id = computation->instrs.count - 1; id >= 0; id--) {
		const struct hlo_instr *user = computation->instrs.items[id];

		for (int i = 0; i < user->operands.count; i++) {
			const struct hlo_instr *operand = hlo_operand(user, i);
			struct fact *fact = &facts[operand->id];
			const int *order = wish(lw, user, operand, facts[id].order);

			fact->is_update = !fact->users && passes_update(user, i, &facts[id]);
			fact->users += last_user[operand->id] != id;
			last_user[operand->id] = id;
			if (order && !(user->opcode == HLO_TUPLE && fact->result_order))
				fact->order = order;
		}
	}
	return facts;
}
