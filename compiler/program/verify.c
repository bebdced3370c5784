// SPDX-License-Identifier: MIT
/* Verifies the program's tables and walks its tree. */
#include "compiler/program/verify.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

void hod_verify_report(struct hod_verifier *v, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (v->op)
		hod_diag_set(v->diag, NULL, -EINVAL, "invalid program: %s %s: %s",
			     hod_op_kind_name(v->op->kind),
			     hod_origin_name(v->program, v->op->origin), text);
	else
		hod_diag_set(v->diag, NULL, -EINVAL, "invalid program: %s", text);
}

static int verify_origins(struct hod_verifier *v)
{
	const struct hod_program *program = v->program;

	for (int i = 0; i < program->origins.count; i++) {
		const struct hod_origin *origin = &program->origins.items[i];

		for (int j = 0; j < origin->n_predecessors; j++)
			if (!hod_is_index(origin->predecessors[j], program->origins.count))
				return hod_invalid(v, "origin %d has an unknown predecessor", i);
	}
	for (int i = 0; i < program->fetches.count; i++)
		if (!hod_is_index(program->fetches.items[i].origin, program->origins.count))
			return hod_invalid(v, "fetch %d has an unknown origin", i);
	return 0;
}

static int verify_buffer(struct hod_verifier *v, int index)
{
	const struct hod_buffer *buffer = &v->program->buffers.items[index];

	if (!hod_is_index(buffer->tier, HOD_TIER_COUNT))
		return hod_invalid(v, "buffer %d lies in an unknown tier", index);
	if (!hod_within(buffer->slots, 1, HOD_MAX_SLOTS))
		return hod_invalid(v, "buffer %d has %d slots", index, buffer->slots);
	if (buffer->slots > 1 && !hod_is_index(buffer->slot_depth, HOD_MAX_LOOP_DEPTH))
		return hod_invalid(v, "buffer %d rotates at depth %d", index, buffer->slot_depth);
	if (!hod_within(buffer->size, 0, HOD_MAX_EXTENT / buffer->slots) ||
	    !hod_within(buffer->offset, 0, HOD_MAX_EXTENT))
		return hod_invalid(v, "buffer %d has a size or an offset out of range", index);
	if (!hod_is_optional_index(buffer->origin, v->program->origins.count))
		return hod_invalid(v, "buffer %d has an unknown origin", index);
	if (!hod_is_optional_index(buffer->home, v->program->buffers.count) ||
	    buffer->home == index)
		return hod_invalid(v, "buffer %d has an unknown home", index);
	return 0;
}

static bool fills_view(const struct hod_tensor *tensor)
{
	int64_t elements = 1;

	for (int d = 0; d < tensor->rank; d++)
		if (tensor->dims[d] < 0 ||
		    __builtin_mul_overflow(elements, tensor->dims[d], &elements) ||
		    elements > HOD_MAX_EXTENT)
			return false;
	return hod_type_bits(tensor->type) &&
	       hod_type_bytes(tensor->type, elements) == hod_view_bytes(&tensor->view);
}

static int verify_tensors(struct hod_verifier *v, const char *kind,
			  const struct hod_tensor *tensors, int count)
{
	int ret = 0;

	for (int i = 0; i < count && !ret; i++) {
		ret = hod_verify_tensor(v, kind, i, &tensors[i].view);
		if (!ret && tensors[i].view.offset && tensors != v->program->parameters.items)
			ret = hod_invalid(v, "%s %d is not dense at offset 0", kind, i);
		if (!ret && tensors[i].type && !fills_view(&tensors[i]))
			ret = hod_invalid(v, "%s %d has a shape that its bytes do not", kind, i);
	}
	return ret;
}

static int verify_alias(struct hod_verifier *v, int index)
{
	const struct hod_tensor *result = &v->program->results.items[index];

	if (!hod_is_optional_index(result->alias, v->program->parameters.count))
		return hod_invalid(v, "result %d aliases an unknown parameter", index);
	if (result->alias != HOD_NONE && hod_view_elements(&result->view) &&
	    v->program->parameters.items[result->alias].view.buffer != result->view.buffer)
		return hod_invalid(v, "result %d does not share the buffer of parameter %d", index,
				   result->alias);
	return 0;
}

static int verify_interface(struct hod_verifier *v)
{
	const struct hod_program *program = v->program;
	int ret;

	ret = verify_tensors(v, "parameter", program->parameters.items, program->parameters.count);
	ret = ret   ?:
		      verify_tensors(v, "constant", program->constants.items,
				     program->constants.count);
	ret = ret ?: verify_tensors(v, "result", program->results.items, program->results.count);
	for (int i = 0; i < program->results.count && !ret; i++)
		ret = verify_alias(v, i);
	for (int i = 0; i < program->constants.count && !ret; i++) {
		const struct hod_tensor *constant = &program->constants.items[i];

		if (!constant->data && hod_view_elements(&constant->view))
			return hod_invalid(v, "constant %d has no data", i);
	}
	return ret;
}

static int verify_common_fields(struct hod_verifier *v, bool in_counted_loop)
{
	const struct hod_op *op = v->op;
	bool nests = op->kind == HOD_OP_LOOP || op->kind == HOD_OP_BRANCH;

	if (!hod_is_index(op->kind, HOD_OP_KIND_COUNT))
		return hod_invalid(v, "unknown kind of operation");
	if (!hod_is_index(op->origin, v->program->origins.count))
		return hod_invalid(v, "unknown origin %d", op->origin);
	if (!hod_within(op->distance, -HOD_MAX_DISTANCE, HOD_MAX_DISTANCE))
		return hod_invalid(v, "a distance of %d is too long", op->distance);
	if (op->distance && (nests || !in_counted_loop))
		return hod_invalid(v,
				   "only a plain operation in a counted loop may have a distance");
	if (!hod_is_optional_index(op->scratch,
				   hod_op_is_kernel(op) ? v->program->buffers.count : 1))
		return hod_invalid(v, "unknown scratch buffer %d", op->scratch);
	if (!hod_is_optional_index(op->after,
				   op->kind == HOD_OP_TRANSFER ? v->program->n_tokens : 1))
		return hod_invalid(v, "follows the unknown token %d", op->after);
	if (!isfinite(op->share) || op->share < 0)
		return hod_invalid(v, "its share of the work is not a fraction");
	if (nests != (op->n_bodies > 0) || (op->kind == HOD_OP_LOOP && op->n_bodies != 1))
		return hod_invalid(v, "has %d bodies", op->n_bodies);
	if (!hod_op_is_kernel(op) && (op->expr.count || op->select.count || op->n_window))
		return hod_invalid(v, "has an expression or a window but is no kernel");
	if (op->kind != HOD_OP_COLLECTIVE && op->groups.count)
		return hod_invalid(v, "has groups but is no collective");
	return 0;
}

static int verify_token(struct hod_verifier *v)
{
	const struct hod_op *op = v->op;

	if (!hod_is_index(op->token, v->program->n_tokens))
		return hod_invalid(v, "unknown token %d", op->token);
	if (op->kind == HOD_OP_WAIT)
		return op->n_operands ? hod_invalid(v, "has operands") : 0;
	if (v->starts[op->token])
		return hod_invalid(v, "token %d names another start too", op->token);
	v->starts[op->token] = op;
	return 0;
}

static int verify_selector(struct hod_verifier *v, enum hod_type type)
{
	const struct hod_op *op = v->op;

	if (op->n_operands != 1 || v->n_writes || op->operands[0].type != type ||
	    hod_view_elements(&op->operands[0]) != 1)
		return hod_invalid(v, "must read one %s", hod_type_name(type));
	return 0;
}

static int verify_loop(struct hod_verifier *v)
{
	const struct hod_op *op = v->op;
	const struct hod_view *mask = op->operands;

	if (v->depth == HOD_MAX_LOOP_DEPTH)
		return hod_invalid(v, "loops nest more than %d deep", HOD_MAX_LOOP_DEPTH);
	if (op->trip_count == HOD_NONE)
		return verify_selector(v, HOD_PRED);
	if (!hod_within(op->trip_count, 0, HOD_MAX_EXTENT))
		return hod_invalid(v, "its trip count is out of range");
	if (!op->n_operands)
		return 0;
	if (op->n_operands != 1 || v->n_writes || mask->type != HOD_PRED || mask->rank != 1 ||
	    *mask->dims != op->trip_count || (op->trip_count > 1 && *mask->strides != 1))
		return hod_invalid(v, "has a trip count, but not a pred for each iteration");
	if (!hod_within(op->usual_trips, 1, op->trip_count))
		return hod_invalid(v, "its usual trip count is out of range");
	return 0;
}

static int verify_barrier(struct hod_verifier *v)
{
	hod_for_each_operand(view, v->op)
		if (!hod_is_index(view->buffer, v->program->buffers.count))
			return hod_invalid(v, "names the unknown buffer %d", view->buffer);
	return 0;
}

static int verify_op(struct hod_verifier *v, bool in_counted_loop)
{
	int ret = verify_common_fields(v, in_counted_loop);

	if (!ret && v->op->kind == HOD_OP_BARRIER)
		return verify_barrier(v);
	ret = ret ?: hod_verify_operands(v);
	if (ret)
		return ret;

	switch (v->op->kind) {
	case HOD_OP_TRANSFER:
		return verify_token(v) ?: hod_verify_transfer(v);
	case HOD_OP_COLLECTIVE:
		return verify_token(v) ?: hod_verify_collective(v);
	case HOD_OP_WAIT:
		return verify_token(v);
	case HOD_OP_LOOP:
		return verify_loop(v);
	case HOD_OP_BRANCH:
		return verify_selector(v, HOD_S32);
	default:
		return hod_verify_kernel(v);
	}
}

static int verify_sequence(struct hod_verifier *v, const struct hod_sequence *sequence,
			   bool in_counted_loop, int nesting)
{
	int ret = 0;

	if (nesting > HOD_MAX_NESTING)
		return hod_invalid(v, "loops and branches nest more than %d deep", HOD_MAX_NESTING);
	for (int i = 0; i < sequence->count && !ret; i++) {
		const struct hod_op *op = sequence->items[i];
		bool loop = op->kind == HOD_OP_LOOP;

		v->op = op;
		ret = verify_op(v, in_counted_loop);
		if (ret)
			break;
		if (loop)
			v->loops[v->depth++] = op;
		for (int body = 0; body < op->n_bodies && !ret; body++)
			ret = verify_sequence(v, &op->bodies[body],
					      loop && op->trip_count != HOD_NONE, nesting + 1);
		v->depth -= loop;
	}
	return ret;
}

static int verify_chains(struct hod_verifier *v)
{
	for (int token = 0; token < v->program->n_tokens; token++) {
		const struct hod_op *op = v->starts[token];

		if (!op || op->kind != HOD_OP_TRANSFER || op->after == HOD_NONE)
			continue;
		v->op = op;
		if (!v->starts[op->after] || v->starts[op->after]->kind != HOD_OP_TRANSFER)
			return hod_invalid(v, "follows token %d, which is no transfer", op->after);
	}
	return 0;
}

static int verify_program(void *data)
{
	struct hod_verifier *v = data;
	const struct hod_program *program = v->program;
	int64_t ranks = (int64_t)program->replicas * program->partitions;
	int ret;

	if (program->replicas < 1 || !hod_within(ranks, 1, HOD_MAX_PROGRAM_RANKS))
		return hod_invalid(v, "%d replicas of %d partitions", program->replicas,
				   program->partitions);
	if (program->n_tokens < 0)
		return hod_invalid(v, "%d tokens", program->n_tokens);
	v->starts = hod_new(v->arena, const struct hod_op *, program->n_tokens);
	v->rank_marks = hod_new(v->arena, int64_t, ranks);

	ret = verify_origins(v);
	for (int i = 0; i < program->buffers.count && !ret; i++)
		ret = verify_buffer(v, i);
	ret = ret ?: verify_interface(v);
	ret = ret ?: verify_sequence(v, &program->main, false, 0);
	return ret ?: verify_chains(v);
}

int hod_program_verify(const struct hod_program *program, struct hod_diag *diag)
{
	struct hod_verifier v = { .program = program, .diag = diag, .arena = hod_arena_create() };
	int ret;

	if (!v.arena)
		return hod_fail(diag, -ENOMEM, "out of memory");
	ret = hod_arena_guard(v.arena, verify_program, &v, diag);
	hod_arena_destroy(v.arena);
	return ret;
}
