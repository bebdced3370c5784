// SPDX-License-Identifier: MIT
/*
 * A Fourier transform gives its real and its imaginary parts apart. Where all that happens to them
 * is that they are interleaved, as for a complex result, it writes them so in the first place.
 */
#include "compiler/lower/internal.h"

/* The instruction that @value is an element of, if shape operations bring it here and nowhere else. */
static const struct hlo_instr *sole_source(const struct lowering *lw, const struct hlo_instr *value)
{
	for (; lw->facts[value->id].users == 1; value = hlo_operand(value, 0)) {
		if (value->opcode == HLO_GET_TUPLE_ELEMENT)
			return hlo_operand(value, 0);
		if (value->opcode != HLO_RESHAPE && value->opcode != HLO_TRANSPOSE)
			break;
	}
	return NULL;
}

/* Whether operand @part of the current instruction has that result of @call, in the same order. */
static bool takes_part(const struct lowering *lw, const struct hod_op *call, int part)
{
	const struct hlo_instr *source = sole_source(lw, hlo_operand(lw->instr, part));
	const struct hod_view *view = value_plain(operand_of(lw, part));

	return source && source == call->source && lw->facts[source->id].users == 2 && view &&
	       view->buffer == call->operands[part].buffer && hod_view_is_row_major(view);
}

static bool is_forward_along_rows(const struct hod_op *call)
{
	return call->routine == HOD_FFT && !(call->flags & HOD_ROUTINE_ADJOINT) &&
	       hod_op_outputs(call) == 2 && call->operands->dims[2] == 1;
}

static bool pairs_its_operands(const struct hlo_instr *concatenate, const struct hod_view *whole)
{
	return concatenate->operands.count == 2 &&
	       concatenate->dimensions.items[0] == whole->rank - 1 &&
	       whole->dims[whole->rank - 1] == 2 && hod_view_is_row_major(whole);
}

static struct hod_op *call_of(const struct lowering *lw, const struct hlo_instr *source)
{
	for (int i = lw->sequence->count - 1; source && source->opcode == HLO_CUSTOM_CALL && i >= 0;
	     i--)
		if (lw->sequence->items[i]->kind == HOD_OP_CALL &&
		    lw->sequence->items[i]->source == source)
			return lw->sequence->items[i];
	return NULL;
}

bool interleave_in_call(struct lowering *lw, const struct hod_view *whole)
{
	struct hod_op *call;

	if (!pairs_its_operands(lw->instr, whole))
		return false;
	call = call_of(lw, sole_source(lw, hlo_operand(lw->instr, 0)));
	if (!call || !is_forward_along_rows(call) || !takes_part(lw, call, 0) ||
	    !takes_part(lw, call, 1))
		return false;
	/* Nothing else has seen the two buffers, which stay unused. */
	call->operands++;
	call->n_operands--;
	call->operands[0] = hod_view_dense(
		whole->type, 3,
		(int64_t[]){ call->operands->dims[0], 2 * call->operands->dims[1], 1 }, NULL);
	call->operands->role = HOD_WRITE;
	call->operands->buffer = whole->buffer;
	call->operands->origin = whole->origin;
	return true;
}
