// SPDX-License-Identifier: MIT
/* The walk from the weights of all experts to those of one, which walk.h describes. */
#include "compiler/hlo/passes/experts/walk.h"

struct hlo_shape hlo_cut_shape(const struct hlo_instr *value, struct hlo_cut cut)
{
	struct hlo_shape shape = hlo_array_shape(value->shape.type, value->shape.rank,
						 value->shape.dims);

	for (int d = 0; d < shape.rank; d++) {
		int64_t parts = cut.dims >> d & 1 ? hod_min(cut.parts, shape.dims[d]) : 1;

		shape.dims[d] /= hod_max(parts, 1);
		cut.parts /= hod_max(parts, 1);
	}
	return shape;
}

static bool has_several(uint32_t dims)
{
	return dims & (dims - 1);
}

/* @value, in the caller, with the dimensions of @cut joined in a new first one. */
static struct hlo_instr *join_experts(struct hlo_walk *w, struct hlo_instr *value,
				      struct hlo_cut cut)
{
	int64_t order[HOD_MAX_RANK], dims[HOD_MAX_RANK] = { cut.parts };
	int joined = 0, rank = 1;

	for (int d = 0; d < value->shape.rank; d++) {
		if (cut.dims >> d & 1) {
			order[joined++] = d;
			continue;
		}
		order[__builtin_popcount(cut.dims) + rank - 1] = d;
		dims[rank++] = value->shape.dims[d];
	}
	w->b->computation = w->caller;
	value = hlo_build_reshape(w->b, hlo_build_transpose(w->b, value, order), rank, dims);
	w->b->computation = w->expert.computation;
	return value;
}

struct hlo_instr *hlo_walk_add_argument(struct hlo_walk *w, struct hlo_instr *value,
					struct hlo_cut cut)
{
	if (has_several(cut.dims)) {
		struct hlo_shape shape = hlo_cut_shape(value, cut);

		value = join_experts(w, value, cut);
		value = hlo_walk_add_argument(w, value, (struct hlo_cut){ 1, cut.parts, false });
		return hlo_build_reshape(w->b, value, shape.rank, shape.dims);
	}
	hod_vec_push(w->b->scratch, &w->expert.arguments, value);
	hod_vec_push(w->b->scratch, &w->expert.dims, cut.dims ? __builtin_ctz(cut.dims) : HOD_NONE);
	return hlo_build_parameter(w->b, hlo_cut_shape(value, cut));
}

struct hlo_instr *hlo_walk_add_part(struct hlo_walk *w, const struct hlo_instr *value,
				    struct hlo_cut cut, struct hlo_instr *const *operands)
{
	w->computed += value->opcode == HLO_ELEMENTWISE || value->opcode == HLO_GATHER;
	return hlo_build_part(w->b, value, hlo_cut_shape(value, cut).dims, operands);
}

/* A reshape keeps the order of the elements, so the cut begins at the same place in its operand. */
static bool cut_reshaped(const struct hlo_instr *reshape, struct hlo_cut cut,
			 struct hlo_cut *source)
{
	const struct hlo_shape *from = &hlo_operand(reshape, 0)->shape;
	int first = __builtin_ctz(cut.dims), dim = hlo_source_dim(reshape, 0, first);
	bool uses_up = true;

	for (int d = first; cut.dims >> d; d++)
		if (!(cut.dims >> d & 1) && reshape->shape.dims[d] > 1)
			return false;
	for (; dim >= 0 && dim < from->rank && cut.parts > 1; dim++) {
		int64_t size = from->dims[dim];

		if (size % cut.parts && cut.parts % size)
			return false;
		source->dims |= (uint32_t)(size > 1) << dim;
		uses_up &= size <= cut.parts;
		cut.parts /= hod_min(size, cut.parts);
	}
	return cut.parts == 1 && (cut.by_rows || uses_up || !has_several(source->dims));
}

bool hlo_cut_source(const struct hlo_instr *value, int index, struct hlo_cut cut,
		    struct hlo_cut *source)
{
	bool whole = false;

	*source = (struct hlo_cut){ 0, cut.parts, cut.by_rows };
	if (value->opcode == HLO_RESHAPE && cut.dims)
		return cut_reshaped(value, cut, source);
	for (int d = 0; d < value->shape.rank; d++) {
		int dim = cut.dims >> d & 1 ? hlo_source_dim(value, index, d) : HOD_NONE;

		/* The rows must keep their order. */
		if (dim == HLO_BLOCKED || (dim != HOD_NONE && source->dims >> dim))
			return false;
		if (dim != HOD_NONE)
			source->dims |= 1U << dim;
		whole |= dim == HOD_NONE && (cut.dims >> d & 1);
	}
	if (whole && source->dims)
		return false;
	if (whole)
		*source = (struct hlo_cut){ 0 };
	return true;
}

static bool fills_nan(const struct hlo_walk *w, const struct hlo_instr *value)
{
	hod_vec_for_each(step, &w->steps)
		if (!step->apart && *step->values == value && step->fills_nan)
			return true;
	return false;
}

/* Whether @value is all NaN when one of its operands is. */
static bool spreads_nan(const struct hlo_instr *value)
{
	enum hod_scalar_op op = value->scalar_op;

	if (value->opcode != HLO_ELEMENTWISE)
		return value->operands.count == 1;
	return hod_type_is_float(value->shape.type) &&
	       (op == HOD_CONVERT || op == HOD_ADD || op == HOD_SUBTRACT || op == HOD_MULTIPLY ||
		op == HOD_DIVIDE);
}

static void cut_operands(struct hlo_walk *w, struct hlo_walk_step *step)
{
	const struct hlo_instr *value = *step->values;
	int count = value->operands.count;
	struct hlo_instr **operands = hod_new(w->b->scratch, struct hlo_instr *, count);
	struct hlo_cut *sources = hod_new(w->b->scratch, struct hlo_cut, count);

	for (int i = 0; i < count; i++)
		if (!hlo_cut_source(value, i, step->cut, &sources[i]))
			return;
	for (int i = 0; i < count; i++) {
		operands[i] = hlo_walk_cut(w, hlo_operand(value, i), sources[i]);
		if (!operands[i])
			return;
		step->fills_nan |= spreads_nan(value) && fills_nan(w, hlo_operand(value, i));
	}
	step->made = hlo_walk_add_part(w, value, step->cut, operands);
}

static void take_step(struct hlo_walk *w, struct hlo_walk_step *step)
{
	struct hlo_instr *value = *step->values;
	struct hlo_cut cut = step->cut;

	if (cut.by_rows && hlo_walk_rows(w, step))
		return;
	if (value->opcode == HLO_IOTA && !(cut.dims >> value->index & 1))
		step->made = hlo_walk_add_part(w, value, cut, NULL);
	else if (!hlo_has_parts(value))
		return;
	else if (!cut.by_rows && value->opcode == HLO_CONCATENATE &&
		 cut.dims == 1U << *value->dimensions.items)
		step->made = hlo_walk_apart(w, value, cut);
	else
		cut_operands(w, step);
}

struct hlo_instr *hlo_walk_cut(struct hlo_walk *w, struct hlo_instr *value, struct hlo_cut cut)
{
	struct hlo_walk_step step = { hod_dup(w->b->scratch, &value, 1), .cut = cut };

	hod_vec_for_each(known, &w->steps)
		if (!known->apart && *known->values == value && known->cut.dims == cut.dims &&
		    known->cut.by_rows == cut.by_rows)
			return known->made;
	if ((cut.dims || (cut.by_rows && hlo_has_choice(value, &(int){ 0 }))) &&
	    ++w->begun <= HLO_WALK_STEPS)
		take_step(w, &step);
	if (!step.made && !(cut.by_rows && cut.dims))
		step.made = hlo_walk_add_argument(w, value, cut);
	hod_vec_push(w->b->scratch, &w->steps, step);
	return step.made;
}

static struct hlo_expert walk_from(struct hlo_builder *b, struct hlo_instr *value,
				   struct hlo_cut cut, struct hlo_expert known)
{
	struct hlo_walk w = { b, b->computation, .expert = known };

	w.expert.computation = hod_new(b->module->arena, struct hlo_computation, 1);
	b->computation = w.expert.computation;
	w.expert.weights = hlo_walk_cut(&w, value, cut);
	b->computation = w.caller;
	w.expert.computes = w.computed;
	w.expert.fills_nan = fills_nan(&w, value);
	/* One slice of a stack that exists is loaded by its index, and needs no loop. */
	if ((cut.parts == 1 && !w.has_made_stack) || (cut.by_rows && !w.expert.indices))
		w.expert.weights = NULL;
	return w.expert;
}

struct hlo_expert hlo_expert_of_stack(struct hlo_builder *b, struct hlo_instr *stack, int dim)
{
	struct hlo_cut cut = { 1U << dim, stack->shape.dims[dim], false };

	return walk_from(b, stack, cut, (struct hlo_expert){ .count = cut.parts });
}

static struct hlo_cut cut_by_rows(const struct hlo_instr *gathered, uint32_t rows)
{
	struct hlo_cut cut = { rows, 1, true };

	for (int d = 0; d < gathered->shape.rank; d++)
		cut.parts *= rows >> d & 1 ? gathered->shape.dims[d] : 1;
	return cut;
}

struct hlo_expert hlo_expert_of_gather(struct hlo_builder *b, struct hlo_instr *gathered,
				       uint32_t rows)
{
	struct hlo_cut cut = cut_by_rows(gathered, rows);

	if (!rows && !hlo_has_choice(gathered, &(int){ 0 }))
		return (struct hlo_expert){ 0 };
	return walk_from(b, gathered, cut, (struct hlo_expert){ .count = cut.parts });
}

struct hlo_expert hlo_expert_of_filler(struct hlo_builder *b, struct hlo_instr *gathered,
				       uint32_t rows, const struct hlo_expert *gather)
{
	return walk_from(b, gathered, cut_by_rows(gathered, rows),
			 (struct hlo_expert){ .count = gather->count,
					      .indices = gather->indices,
					      .in_range = gather->in_range,
					      .filled = true });
}
