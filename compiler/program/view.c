// SPDX-License-Identifier: MIT
#include "compiler/program/view.h"

struct hod_view hod_view_dense(enum hod_type type, int rank, const int64_t *dims, const int *order)
{
	struct hod_view view = {
		.buffer = HOD_NONE, .type = type, .role = HOD_READ, .rank = rank, .origin = HOD_NONE
	};
	int64_t stride = 1;

	for (int i = rank - 1; i >= 0; i--) {
		int dim = order ? order[i] : i;

		view.dims[dim] = dims[dim];
		view.strides[dim] = stride;
		stride *= hod_max(dims[dim], 1);
	}
	return view;
}

static int64_t majority(const struct hod_view *view, int dim)
{
	return view->dims[dim] == 1 || !view->strides[dim] ? INT64_MAX :
							     hod_abs(view->strides[dim]);
}

void hod_view_order(const struct hod_view *view, int *order)
{
	for (int dim = 0; dim < view->rank; dim++) {
		int at = dim;

		for (; at && majority(view, order[at - 1]) < majority(view, dim); at--)
			order[at] = order[at - 1];
		order[at] = dim;
	}
}

void hod_view_permute(struct hod_view *view, const int *order)
{
	struct hod_view old = *view;

	for (int dim = 0; dim < view->rank; dim++) {
		view->dims[dim] = old.dims[order[dim]];
		view->strides[dim] = old.strides[order[dim]];
	}
}

void hod_view_insert_dim(struct hod_view *view, int dim, int64_t size, int64_t stride)
{
	for (int at = view->rank++; at > dim; at--) {
		view->dims[at] = view->dims[at - 1];
		view->strides[at] = view->strides[at - 1];
	}
	view->dims[dim] = size;
	view->strides[dim] = stride;
}

void hod_view_remove_dim(struct hod_view *view, int dim)
{
	for (view->rank--; dim < view->rank; dim++) {
		view->dims[dim] = view->dims[dim + 1];
		view->strides[dim] = view->strides[dim + 1];
	}
}

void hod_view_split_dim(struct hod_view *view, int dim, int64_t inner)
{
	hod_view_insert_dim(view, dim + 1, inner, view->strides[dim]);
	view->dims[dim] /= inner;
	view->strides[dim] *= inner;
}

void hod_view_slice_dim(struct hod_view *view, int dim, int64_t start, int64_t count, int64_t step)
{
	view->offset += start * view->strides[dim];
	view->dims[dim] = count;
	if (count > 1)
		view->strides[dim] *= step;
}

bool hod_view_reshape(struct hod_view *view, int rank, const int64_t *dims)
{
	struct hod_view runs = *view, result = *view;
	int64_t left = 1, stride = 1;

	/* Once coalesced, no new dimension may straddle two of the old. */
	hod_views_coalesce(&runs, 1, NULL);
	for (int dim = rank - 1; dim >= 0; dim--) {
		if (left == 1 && dims[dim] > 1) {
			runs.rank--;
			left = runs.dims[runs.rank];
			stride = runs.strides[runs.rank];
		}
		if (left % dims[dim])
			return false;
		result.dims[dim] = dims[dim];
		result.strides[dim] = stride;
		left /= dims[dim];
		stride *= dims[dim];
	}
	result.rank = rank;
	*view = result;
	return true;
}

void hod_view_add_term(struct hod_arena *arena, struct hod_view *view, struct hod_term term)
{
	struct hod_term *terms = hod_new(arena, struct hod_term, view->n_terms + 1);

	for (int i = 0; i < view->n_terms; i++)
		terms[i] = view->terms[i];
	terms[view->n_terms++] = term;
	view->terms = terms;
}

static bool term_equal(const struct hod_term *a, const struct hod_term *b)
{
	return a->operand == b->operand && a->depth == b->depth && a->bias == b->bias &&
	       a->max == b->max && a->stride == b->stride;
}

bool hod_view_equal(const struct hod_view *a, const struct hod_view *b)
{
	if (a->buffer != b->buffer || a->type != b->type || a->rank != b->rank ||
	    a->offset != b->offset || a->n_terms != b->n_terms)
		return false;
	for (int dim = 0; dim < a->rank; dim++)
		if (a->dims[dim] != b->dims[dim] ||
		    (a->dims[dim] > 1 && a->strides[dim] != b->strides[dim]))
			return false;
	for (int i = 0; i < a->n_terms; i++)
		if (!term_equal(&a->terms[i], &b->terms[i]))
			return false;
	return true;
}

int64_t hod_view_distinct(const struct hod_view *view)
{
	int64_t count = 1;

	for (int dim = 0; dim < view->rank; dim++)
		if (view->strides[dim])
			count *= view->dims[dim];
	return count;
}

int64_t hod_view_distinct_bytes(const struct hod_view *view)
{
	return hod_view_distinct(view) * hod_type_size(view->type);
}

bool hod_view_is_dense(const struct hod_view *view)
{
	int order[HOD_MAX_RANK];
	int64_t stride = 1;

	hod_view_order(view, order);
	for (int i = view->rank - 1; i >= 0 && majority(view, order[i]) != INT64_MAX; i--) {
		if (view->strides[order[i]] != stride)
			return false;
		stride *= view->dims[order[i]];
	}
	return true;
}

bool hod_view_is_row_major(const struct hod_view *view)
{
	int64_t stride = 1;

	for (int dim = view->rank - 1; dim >= 0; dim--) {
		if (view->dims[dim] > 1 && view->strides[dim] != stride)
			return false;
		stride *= hod_max(view->dims[dim], 1);
	}
	return true;
}

bool hod_view_covers(const struct hod_view *view, int64_t bytes)
{
	return !view->offset && !view->n_terms && hod_view_distinct_bytes(view) == bytes &&
	       hod_view_is_dense(view);
}

bool hod_view_is_indexed(const struct hod_view *view)
{
	for (int i = 0; i < view->n_terms; i++)
		if (view->terms[i].operand != HOD_NONE)
			return true;
	return false;
}

bool hod_view_has_counter(const struct hod_view *view, int depth)
{
	for (int i = 0; i < view->n_terms; i++)
		if (view->terms[i].operand == HOD_NONE && view->terms[i].depth >= depth)
			return true;
	return false;
}

static void reach_extend(struct hod_reach *reach, int64_t distance)
{
	*(distance < 0 ? &reach->low : &reach->high) += distance;
}

struct hod_reach hod_view_reach(const struct hod_view *view, int64_t period)
{
	struct hod_reach reach = { view->offset, view->offset };

	for (int dim = 0; dim < view->rank; dim++)
		reach_extend(&reach, (view->dims[dim] - 1) * view->strides[dim]);
	for (int i = 0; i < view->n_terms; i++) {
		const struct hod_term *term = &view->terms[i];

		if (!period || term->operand != HOD_NONE || term->stride % period)
			reach_extend(&reach, term->max * term->stride);
	}
	return reach;
}

static bool joins_previous(const struct hod_view *views, int count, const int *classes, int dim)
{
	if (!dim || (classes && classes[dim - 1] != classes[dim]))
		return false;
	for (int i = 0; i < count; i++)
		if (views[i].strides[dim - 1] != views[i].strides[dim] * views[i].dims[dim])
			return false;
	return true;
}

void hod_views_coalesce(struct hod_view *views, int count, int *classes)
{
	for (int dim = 0; dim < views[0].rank;) {
		bool unit = views[0].dims[dim] == 1;

		if (!unit && !joins_previous(views, count, classes, dim)) {
			dim++;
			continue;
		}
		for (int i = 0; i < count; i++) {
			if (!unit) {
				views[i].dims[dim - 1] *= views[i].dims[dim];
				views[i].strides[dim - 1] = views[i].strides[dim];
			}
			hod_view_remove_dim(&views[i], dim);
		}
		for (int at = dim; classes && at < views[0].rank; at++)
			classes[at] = classes[at + 1];
	}
}
