// SPDX-License-Identifier: MIT
/*
 * Whether two windows of a buffer share a byte. Each is an offset plus multiples of its strides, so
 * they do if a sum of such multiples, each in a range, can equal the distance between the offsets.
 */
#include "scheduler/planner/model.h"

/* Windows on one grid need two tries for each stride. Past this many, they are taken to meet. */
#define MOST_TRIES 256
#define MOST_STRIDES (4 * HOD_MAX_RANK)
/* A use is mostly compared with a few neighbouring stores. A prime suits any spacing of those. */
#define ANSWERS_PER_USE 17

struct answer {
	int other;
	int16_t depth;
	bool known, meet;
};

/* By use: a direct-mapped cache, or NULL until the first question. */
struct hod_meetings {
	struct answer **rows;
};

/* From @low to @high times @bytes. */
struct stride {
	int64_t bytes, low, high;
};

/* @strides fall. @tries is what the answer may still take; without any it is yes. */
struct equation {
	struct stride strides[MOST_STRIDES];
	int count;
	int64_t distance;
	int tries;
};

static void add_stride(struct equation *equation, int64_t bytes, int64_t low, int64_t high)
{
	struct stride *strides = equation->strides;
	struct stride stride = bytes < 0 ? (struct stride){ -bytes, -high, -low } :
					   (struct stride){ bytes, low, high };
	int at = 0;

	if (!bytes || (!low && !high))
		return;
	while (at < equation->count && strides[at].bytes > stride.bytes)
		at++;
	if (at < equation->count && strides[at].bytes == stride.bytes) {
		strides[at].low += stride.low;
		strides[at].high += stride.high;
	} else if (equation->count == MOST_STRIDES) {
		equation->tries = 0;
	} else {
		memmove(&strides[at + 1], &strides[at], (equation->count++ - at) * sizeof(stride));
		strides[at] = stride;
	}
}

/* The bytes that the counter at @depth moves @window by. */
static int64_t pace_of(const struct hod_view *window, int depth)
{
	int64_t pace = 0;

	for (int i = 0; i < window->n_terms; i++)
		if (window->terms[i].operand == HOD_NONE && window->terms[i].depth == depth)
			pace += window->terms[i].stride;
	return pace * hod_type_size(window->type);
}

/* Adds @sign times the addresses of @use, in all iterations of its loops from @depth inwards. */
static void add_window(struct equation *equation, const struct hod_model *model,
		       const struct hod_use *use, int depth, int sign)
{
	const struct hod_view *window = use->part;
	int64_t size = hod_type_size(window->type);

	equation->distance -= sign * window->offset * size;
	add_stride(equation, sign, 0, size - 1);
	for (int dim = 0; dim < window->rank; dim++)
		add_stride(equation, sign * window->strides[dim] * size, 0, window->dims[dim] - 1);
	for (; depth < hod_scope_at(model->liveness, use->position)->depth; depth++)
		add_stride(equation, sign * pace_of(window, depth), 0,
			   hod_model_loop_at(model, use->position, depth)->owner->trip_count - 1);
}

/* Whether the strides from @index on can add up to @distance. */
static bool is_solvable(struct equation *equation, int index, int64_t distance)
{
	const struct stride *stride = &equation->strides[index];
	int64_t least = 0, most = 0;

	if (equation->tries-- <= 0)
		return true;
	if (index == equation->count)
		return !distance;
	for (const struct stride *rest = stride + 1; rest < equation->strides + equation->count;
	     rest++) {
		least += rest->low * rest->bytes;
		most += rest->high * rest->bytes;
	}
	for (int64_t times = hod_max(stride->low, (distance - most) / stride->bytes);
	     times <= stride->high && times * stride->bytes + least <= distance; times++)
		if (times * stride->bytes + most >= distance &&
		    is_solvable(equation, index + 1, distance - times * stride->bytes))
			return true;
	return false;
}

/* For @a and @b in the same iteration of the @depth loops around both, and in any of the others. */
static bool may_meet(struct equation *equation, const struct hod_model *model,
		     const struct hod_use *a, const struct hod_use *b, int depth)
{
	if (!a->part || !b->part || hod_view_is_indexed(a->part) || hod_view_is_indexed(b->part))
		return true;
	/* The checker does not follow the counter of a sparse loop. */
	if (hod_use_is_routed(model, a) || hod_use_is_routed(model, b))
		depth = 0;
	for (int shared = 0; shared < depth; shared++)
		add_stride(equation, pace_of(a->part, shared) - pace_of(b->part, shared), 0,
			   hod_model_loop_at(model, a->position, shared)->owner->trip_count - 1);
	add_window(equation, model, a, depth, 1);
	add_window(equation, model, b, depth, -1);
	return is_solvable(equation, 0, equation->distance);
}

struct hod_meetings *hod_meetings_new(const struct hod_model *model)
{
	struct hod_meetings *meetings = hod_new(model->arena, struct hod_meetings, 1);

	meetings->rows = hod_new(model->arena, struct answer *, model->uses.count);
	return meetings;
}

bool hod_uses_may_meet(const struct hod_model *model, const struct hod_use *a,
		       const struct hod_use *b, int depth)
{
	struct answer **row = &model->meetings->rows[b - model->uses.items], *answer;
	int other = (int)(a - model->uses.items);

	*row = *row ?: hod_new(model->arena, struct answer, ANSWERS_PER_USE);
	answer = &(*row)[other % ANSWERS_PER_USE];
	if (!answer->known || answer->other != other || answer->depth != depth) {
		struct equation equation = { .tries = MOST_TRIES };

		*answer = (struct answer){ other, (int16_t)depth, true,
					   may_meet(&equation, model, a, b, depth) };
	}
	return answer->meet;
}

bool hod_use_may_recur(const struct hod_model *model, const struct hod_use *use,
		       const struct hod_scope *body)
{
	struct equation equation = { .tries = MOST_TRIES };

	if (use->part)
		add_stride(&equation, pace_of(use->part, body->depth - 1), 1,
			   body->owner->trip_count - 1);
	return may_meet(&equation, model, use, use, body->depth);
}
