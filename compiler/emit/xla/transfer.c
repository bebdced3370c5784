// SPDX-License-Identifier: MIT
/*
 * Transfers, in the forms that XLA's host offloader knows: an annotation alone, one after a dynamic
 * slice, or one before a dynamic update. It would run anything else on the host's CPU.
 */
#include "compiler/emit/xla/dialect.h"

/* The state of a loop that moves one run of elements each time round. */
enum {
	RUN_NUMBER,
	RUN_POSITIONS,
	RUN_HOST,
	RUN_DEVICE,
	RUN_STATE
};

struct hlo_instr *xla_move(struct raiser *raiser, struct hlo_instr *value, int space)
{
	struct hlo_instr *call;

	if (value->shape.memory_space == space)
		return value;
	call = hlo_build(&raiser->builder, HLO_CUSTOM_CALL, value->shape, 1, &value);
	call->shape.memory_space = space;
	call->target = "annotate_device_placement";
	call->annotation = space ? HLO_TO_HOST : HLO_TO_DEVICE;
	hlo_set_attribute(raiser->arena, call, "custom_call_has_side_effect", "true");
	hlo_set_attribute(raiser->arena, call, "frontend_attributes",
			  space ? "{_xla_buffer_placement=\"pinned_host\"}" :
				  "{_xla_buffer_placement=\"device\"}");
	return call;
}

static struct hlo_instr *slice_at(struct raiser *raiser, struct hlo_instr *flat,
				  struct hlo_instr *start, int64_t size)
{
	struct hlo_instr *slice = hlo_build(&raiser->builder, HLO_DYNAMIC_SLICE, flat->shape, 2,
					    (struct hlo_instr *[]){ flat, start });

	slice->shape.dims[0] = size;
	slice->slice_sizes = hlo_ints_of(raiser->arena, 1, &size);
	return slice;
}

static struct hlo_computation *build_run_body(struct raiser *raiser, const struct hlo_shape *shape,
					      int64_t run, int written)
{
	struct hlo_computation *body = raise_enter(raiser, "move_run", false)->computation;
	struct hlo_builder *builder = &raiser->builder;
	struct hlo_instr *state = hlo_build_parameter(builder, *shape), *part;
	struct hlo_instr *values[RUN_STATE], *starts[RUN_STATE];
	int read = RUN_HOST + RUN_DEVICE - written;

	for (int i = 0; i < RUN_STATE; i++)
		values[i] = hlo_build_element(builder, state, i);
	starts[RUN_HOST] = raise_reshape(
		raiser, slice_at(raiser, values[RUN_POSITIONS], values[RUN_NUMBER], 1), 0, NULL);
	starts[RUN_DEVICE] = raise_with_number(raiser, HOD_MULTIPLY, values[RUN_NUMBER], run);
	part = xla_move(raiser, slice_at(raiser, values[read], starts[read], run),
			values[written]->shape.memory_space);
	values[written] =
		hlo_build(builder, HLO_DYNAMIC_UPDATE_SLICE, values[written]->shape, 3,
			  (struct hlo_instr *[]){ values[written], part, starts[written] });
	values[RUN_NUMBER] = raise_with_number(raiser, HOD_ADD, values[RUN_NUMBER], 1);
	raise_leave(raiser, hlo_build_tuple(builder, RUN_STATE, values));
	return body;
}

/*
 * A gather from the host, or a scatter to it, as a loop of slices. Gives the new value of the side
 * that is @written.
 */
static struct hlo_instr *move_runs(struct raiser *raiser, const struct access *host,
				   struct hlo_instr *device, int written)
{
	int64_t count = hlo_shape_elements(&host->positions->shape);
	int64_t elements = hlo_shape_elements(&device->shape);
	struct hlo_instr *values[RUN_STATE], *state, *loop;

	values[RUN_NUMBER] = hlo_build_scalar(&raiser->builder,
					      elements < INT32_MAX ? HOD_S32 : HOD_S64, 0);
	values[RUN_POSITIONS] = raise_reshape(raiser, host->positions, 1, &count);
	values[RUN_HOST] = raise_framed(raiser, host);
	values[RUN_DEVICE] = raise_reshape(raiser, device, 1, &elements);
	state = hlo_build_tuple(&raiser->builder, RUN_STATE, values);
	loop = hlo_build(&raiser->builder, HLO_WHILE, state->shape, 1, &state);
	hod_vec_push(raiser->arena, &loop->callees, raise_condition(raiser, &state->shape, count));
	hod_vec_push(raiser->arena, &loop->callees,
		     build_run_body(raiser, &state->shape, elements / count, written));
	return hlo_build_element(&raiser->builder, loop, written);
}

static struct tensor fetch(struct raiser *raiser, const struct hod_op *op)
{
	const struct hod_view *view = &op->operands[1];
	struct hlo_instr *part;
	struct hlo_shape shape;
	struct access source;

	if (!raise_space_of(raiser, view->buffer))
		return raise_read(raiser, op, view);
	source = raise_locate(raiser, op, view);
	shape = raise_shape_of(view->type, &source.axes, view->dims);
	if (source.whole)
		part = raise_get(raiser, source.cell);
	else if (source.rank)
		part = raise_take(raiser, &source, true);
	else
		part = move_runs(raiser, &source, xla_allocate(raiser, &shape), RUN_DEVICE);
	return (struct tensor){ raise_reinterpret(raiser, xla_move(raiser, part, 0), &shape),
				source.axes };
}

/* A result gets its final shape while it is still on the device. */
static void deposit_whole(struct raiser *raiser, const struct access *target,
			  struct hlo_instr *value)
{
	const struct hod_tensor *result = raiser->xla->results[target->view->buffer];
	int space = raise_space_of(raiser, target->view->buffer);

	if (space && result &&
	    hod_view_bytes(&result->view) == raiser->usages[target->view->buffer].bytes) {
		struct hlo_shape shape = raise_bound_shape(raiser, result);

		shape = raise_physical_shape(&shape);
		value = raise_reinterpret(raiser, value, &shape);
	}
	raise_set(raiser, target->cell, xla_move(raiser, value, space));
}

static void deposit(struct raiser *raiser, const struct access *target, struct hlo_instr *part)
{
	struct hlo_shape box = hlo_array_shape(part->shape.type, target->rank, target->sizes);

	if (target->whole)
		deposit_whole(raiser, target, part);
	else if (!raise_space_of(raiser, target->view->buffer))
		raise_store(raiser, target, part);
	else if (target->rank)
		raise_store(raiser, target,
			    xla_move(raiser, raise_reinterpret(raiser, part, &box),
				     HLO_HOST_SPACE));
	else
		raise_set(raiser, target->cell, move_runs(raiser, target, part, RUN_HOST));
}

static bool is_all_of_cell(const struct raiser *raiser, const struct hod_view *view)
{
	return !view->n_terms && view->rank == 1 && view->strides[0] == 1 &&
	       view->dims[0] == raise_cell_elements(raiser, view);
}

void xla_transfer(struct raiser *raiser, const struct hod_op *op)
{
	const struct hod_view *to = op->operands, *from = to + 1;
	struct access target;

	/* Unless it can tell that the loads from a buffer are over, XLA copies it to update it. */
	if (raise_space_of(raiser, to->buffer))
		xla_wait_for_readers(raiser, raise_cell_of(raiser, to));
	xla_begin(raiser, op);
	target = raise_locate(raiser, op, to);
	if (target.whole && is_all_of_cell(raiser, from))
		deposit_whole(raiser, &target,
			      xla_move(raiser, raise_get(raiser, raise_cell_of(raiser, from)), 0));
	else
		deposit(raiser, &target, raise_pack(raiser, &target, fetch(raiser, op)));
	xla_launch(raiser, op);
}
