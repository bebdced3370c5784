// SPDX-License-Identifier: MIT
/* Verifies that views stay inside their buffers, whatever the run-time indices. */
#include "compiler/program/verify.h"

#include <inttypes.h>

/* The first and the last position that a view can reach, in elements. */
struct reach {
	int64_t low;
	int64_t high;
};

bool hod_verify_same_dims(const struct hod_view *a, const struct hod_view *b)
{
	return a->rank == b->rank && !memcmp(a->dims, b->dims, a->rank * sizeof(a->dims[0]));
}

bool hod_verify_same_elements(const struct hod_view *a, const struct hod_view *b)
{
	if (a->buffer != b->buffer || a->offset != b->offset || a->n_terms != b->n_terms ||
	    hod_type_size(a->type) != hod_type_size(b->type) || !hod_verify_same_dims(a, b))
		return false;
	for (int d = 0; d < a->rank; d++)
		if (a->dims[d] > 1 && a->strides[d] != b->strides[d])
			return false;
	for (int i = 0; i < a->n_terms; i++) {
		const struct hod_term *x = &a->terms[i], *y = &b->terms[i];

		if (x->operand != y->operand || (x->operand == HOD_NONE && x->depth != y->depth) ||
		    x->bias != y->bias || x->max != y->max || x->stride != y->stride)
			return false;
	}
	return true;
}

bool hod_verify_dense(const struct hod_view *view)
{
	int64_t elements = hod_view_elements(view), stride = 1;

	while (stride < elements) {
		int d = 0;

		while (d < view->rank && (view->dims[d] == 1 || view->strides[d] != stride))
			d++;
		if (d == view->rank)
			return false;
		stride *= view->dims[d];
	}
	return true;
}

static bool strides_vary(const struct hod_view *view, uint32_t mask)
{
	for (int d = 0; d < view->rank; d++)
		if ((mask >> d & 1) && view->dims[d] > 1 && view->strides[d])
			return true;
	return false;
}

bool hod_verify_varies(const struct hod_op *op, const struct hod_view *view, uint32_t mask)
{
	for (int i = 0; i < view->n_terms; i++)
		if (view->terms[i].operand != HOD_NONE &&
		    strides_vary(&op->operands[view->terms[i].operand], mask))
			return true;
	return strides_vary(view, mask);
}

/* What is wrong with the type, the dimensions or the strides, or NULL. */
static const char *shape_fault(const struct hod_view *view, int64_t least_dim)
{
	int64_t elements = 1;

	if (!hod_is_index(view->type, HOD_TYPE_COUNT))
		return "has an unknown type";
	if (!hod_within(view->rank, 0, HOD_MAX_RANK))
		return "has a rank out of range";
	for (int d = 0; d < view->rank; d++) {
		if (view->dims[d] < least_dim)
			return "has an empty or negative dimension";
		if (__builtin_mul_overflow(elements, hod_max(view->dims[d], 1), &elements) ||
		    elements > HOD_MAX_EXTENT)
			return "has too many elements";
		if (!hod_within(view->strides[d], -HOD_MAX_EXTENT, HOD_MAX_EXTENT))
			return "has a stride out of range";
	}
	return NULL;
}

static bool extend(struct reach *reach, int64_t steps, int64_t stride)
{
	int64_t distance;

	if (__builtin_mul_overflow(steps, stride, &distance) ||
	    !hod_within(distance, -HOD_MAX_EXTENT, HOD_MAX_EXTENT))
		return false;
	*(distance < 0 ? &reach->low : &reach->high) += distance;
	return reach->low >= -HOD_MAX_EXTENT && reach->high <= HOD_MAX_EXTENT;
}

static bool find_reach(const struct hod_view *view, struct reach *reach)
{
	bool fits = hod_within(view->offset, -HOD_MAX_EXTENT, HOD_MAX_EXTENT);

	*reach = (struct reach){ view->offset, view->offset };
	for (int d = 0; d < view->rank && fits; d++)
		fits = extend(reach, view->dims[d] - 1, view->strides[d]);
	for (int i = 0; i < view->n_terms && fits; i++)
		fits = extend(reach, view->terms[i].max, view->terms[i].stride);
	return fits;
}

static bool in_counted_loop(const struct hod_verifier *v, int depth)
{
	return hod_is_index(depth, v->depth) && v->loops[depth]->trip_count != HOD_NONE;
}

static const char *term_fault(const struct hod_verifier *v, const struct hod_view *view,
			      const struct hod_term *term)
{
	const struct hod_op *op = v->op;
	bool target = op->kind == HOD_OP_SCATTER && (view->role & HOD_WRITE);
	const struct hod_view *index;

	if (!hod_within(term->max, 0, HOD_MAX_EXTENT) ||
	    !hod_within(term->stride, -HOD_MAX_EXTENT, HOD_MAX_EXTENT))
		return "has a term out of range";
	if (!hod_within(term->bias, 0, target && term->operand != HOD_NONE ? HOD_MAX_EXTENT : 0))
		return "has a bias that is not allowed";
	if (term->operand == HOD_NONE) {
		if (!in_counted_loop(v, term->depth))
			return "uses the counter of no counted loop around it";
		if (term->max < v->loops[term->depth]->trip_count - 1)
			return "has a counter whose limit is below the trip count";
		return NULL;
	}
	if (!hod_is_index(term->operand, op->n_operands) || view->role == HOD_INDEX ||
	    op->operands[term->operand].role != HOD_INDEX)
		return "takes an index from an operand that may not supply it";
	index = &op->operands[term->operand];
	if (!hod_type_is_integer(index->type) || !hod_verify_same_dims(view, index))
		return "has an index of the wrong type or dimensions";
	return NULL;
}

static const char *place_fault(const struct hod_verifier *v, const struct hod_view *view)
{
	const struct hod_buffer *buffer;

	if (!hod_is_optional_index(view->origin, v->program->origins.count) ||
	    !hod_within(view->fetch, 0, v->program->fetches.count))
		return "has an unknown origin or fetch";
	if (view->buffer == HOD_NONE && v->op->kind == HOD_OP_MAP && view->role == HOD_READ)
		return view->n_terms ? "is an iota with terms" : NULL;
	if (!hod_is_index(view->buffer, v->program->buffers.count))
		return "names an unknown buffer";
	buffer = &v->program->buffers.items[view->buffer];
	if (buffer->slots > 1 && !in_counted_loop(v, buffer->slot_depth))
		return "uses a rotating buffer outside its loop";
	return NULL;
}

static int verify_operand(struct hod_verifier *v, int index)
{
	const struct hod_view *view = &v->op->operands[index];
	const char *fault = place_fault(v, view);
	struct reach reach;
	int64_t size;

	if (view->n_terms > HOD_MAX_TERMS)
		fault = "has too many terms";
	for (int i = 0; i < view->n_terms && !fault; i++)
		fault = term_fault(v, view, &view->terms[i]);
	for (int d = 0; d < view->rank && !fault; d++)
		if ((view->role & HOD_WRITE) && view->dims[d] > 1 && view->strides[d] < 0)
			fault = "is written with a negative stride";
	if (!fault && !find_reach(view, &reach))
		fault = "reaches too far";
	if (fault)
		return hod_invalid(v, "operand %d (buffer %d) %s", index, view->buffer, fault);
	if (view->buffer == HOD_NONE)
		return 0;

	size = v->program->buffers.items[view->buffer].size;
	reach.low *= hod_type_size(view->type);
	reach.high = (reach.high + 1) * hod_type_size(view->type);
	if (reach.low < 0 || reach.high > size)
		return hod_invalid(v,
				   "operand %d reaches bytes %" PRId64 " to %" PRId64
				   " of buffer %d, which has %" PRId64,
				   index, reach.low, reach.high, view->buffer, size);
	return 0;
}

static int count_roles(struct hod_verifier *v)
{
	const struct hod_op *op = v->op;
	const struct hod_view *operands = op->operands;
	int i = 0;

	while (i < op->n_operands &&
	       (operands[i].role == HOD_WRITE || operands[i].role == HOD_UPDATE))
		i++;
	v->n_writes = i;
	while (i < op->n_operands && operands[i].role == HOD_READ)
		i++;
	v->n_reads = i - v->n_writes;
	if (op->kind == HOD_OP_MAP || op->kind == HOD_OP_SCATTER || op->kind == HOD_OP_TRANSFER)
		while (i < op->n_operands && operands[i].role == HOD_INDEX)
			i++;
	return i < op->n_operands ? hod_invalid(v, "operand %d has a role out of place", i) : 0;
}

static int verify_in_place(struct hod_verifier *v, const struct hod_view *read)
{
	bool written = false;

	for (int i = 0; i < v->n_writes; i++) {
		if (hod_verify_same_elements(&v->op->operands[i], read))
			return 0;
		written |= v->op->operands[i].buffer == read->buffer;
	}
	if (written)
		return hod_invalid(v, "reads buffer %d through another view than it writes",
				   read->buffer);
	return 0;
}

/* The planner gives a kernel one window of each buffer that it writes. */
static int verify_written_once(struct hod_verifier *v, const struct hod_view *written)
{
	for (const struct hod_view *view = v->op->operands; view < written; view++)
		if (view->buffer == written->buffer)
			return hod_invalid(v, "writes buffer %d twice", view->buffer);
	return 0;
}

int hod_verify_operands(struct hod_verifier *v)
{
	const struct hod_op *op = v->op;
	int ret;

	if (op->n_operands > HOD_MAX_OPERANDS)
		return hod_invalid(v, "has more than %d operands", HOD_MAX_OPERANDS);
	for (int i = 0; i < op->n_operands; i++) {
		const char *fault = shape_fault(&op->operands[i], 1);

		if (fault)
			return hod_invalid(v, "operand %d %s", i, fault);
	}
	ret = count_roles(v);
	for (int i = 0; i < op->n_operands && !ret; i++)
		ret = verify_operand(v, i);
	for (int i = 1; i < v->n_writes && hod_op_is_kernel(op) && !ret; i++)
		ret = verify_written_once(v, &op->operands[i]);
	for (int i = v->n_writes; i < op->n_operands && !ret; i++)
		ret = verify_in_place(v, &op->operands[i]);
	if (!ret && hod_op_is_kernel(op) && op->scratch != HOD_NONE) {
		const struct hod_buffer *scratch = &v->program->buffers.items[op->scratch];

		if (scratch->slots > 1 && !in_counted_loop(v, scratch->slot_depth))
			return hod_invalid(v, "uses rotating scratch outside its loop");
	}
	return ret;
}

int hod_verify_tensor(struct hod_verifier *v, const char *kind, int index,
		      const struct hod_view *view)
{
	const char *fault = shape_fault(view, 0);
	const struct hod_buffer *buffer;

	if (fault)
		return hod_invalid(v, "%s %d %s", kind, index, fault);
	if (!hod_is_index(view->buffer, v->program->buffers.count) ||
	    !hod_is_optional_index(view->origin, v->program->origins.count))
		return hod_invalid(v, "%s %d has an unknown buffer or origin", kind, index);
	buffer = &v->program->buffers.items[view->buffer];
	if (view->n_terms || !hod_verify_dense(view))
		return hod_invalid(v, "%s %d is not dense", kind, index);
	if (buffer->slots > 1 || !hod_within(view->offset, 0, HOD_MAX_EXTENT) ||
	    (view->offset + hod_view_elements(view)) * hod_type_size(view->type) > buffer->size)
		return hod_invalid(v, "%s %d does not fit buffer %d", kind, index, view->buffer);
	return 0;
}
