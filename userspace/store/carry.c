// SPDX-License-Identifier: MIT
/*
 * Carries values from a session that closes to the one that opens, in the arena's own pages.
 *
 * Plans put the parameters that stay on the device at the bottom of the arena, in one order. So
 * the weights of two plans lie at the same offsets, or in the same order, and the new session can
 * take over the old one's pages. What must move slides within them, and needs no other memory.
 */
#include "userspace/store/step.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "compiler/base/bisect.h"

/* A value that lies @at an offset in the arena, and goes @to that of @parameter. */
struct hod_cargo {
	struct hod_store_slot *slot;
	int parameter;
	int64_t at;
	int64_t to;
	int64_t size;
};

static struct hod_mapping *residence_arena(const struct hod_residence *residence)
{
	return residence->session->machine.engine->arena;
}

/* Whether the parameter's value lies in the arena of @from, and is wanted in the step's. */
static bool cargo_find(const struct hod_step *step, const struct hod_residence *from, int parameter,
		       struct hod_cargo *cargo)
{
	const struct hod_program *program = step->plan->schedule->program;
	const struct hod_view *view = &program->parameters.items[parameter].view;
	const struct hod_buffer *buffer = &program->buffers.items[view->buffer];
	const struct hod_store_value *value = step->arguments[parameter].value;
	struct hod_store_slot *slot = value ? value->slots : NULL;
	const char *place;

	while (slot && slot->residence != from)
		slot = slot->next;
	if (!slot || !value->size || buffer->tier != HOD_TIER_DEVICE)
		return false;
	place = hod_session_pageable(from->session, slot->tensor);
	if (place)
		*cargo = (struct hod_cargo){ slot, parameter, place - residence_arena(from)->base,
					     buffer->offset +
						     view->offset * hod_type_size(view->type),
					     value->size };
	return place;
}

int64_t hod_carry_measure(const struct hod_step *step, const struct hod_residence *from)
{
	struct hod_cargo cargo;
	int64_t bytes = 0;

	for (int i = 0; i < step->n_arguments; i++)
		bytes += cargo_find(step, from, i, &cargo) ? cargo.size : 0;
	return bytes;
}

static int compare_sizes(const void *first, const void *second)
{
	const struct hod_cargo *a = first, *b = second;

	return hod_compare(b->size, a->size) ?: hod_compare(a->at, b->at);
}

static bool cargo_precedes(const struct hod_cargo *a, const struct hod_cargo *b)
{
	return a->at + a->size <= b->at && a->to + a->size <= b->to;
}

/* Keeps, from the largest down, those that pass no other on their way. They end up in order. */
static void carry_keep_order(struct hod_carry *carry)
{
	struct hod_cargo *items = carry->items;
	int kept = 0;

	qsort(items, carry->count, sizeof(*items), compare_sizes);
	for (int i = 0; i < carry->count; i++) {
		struct hod_cargo cargo = items[i];
		int next = hod_bisect(k, 0, kept, items[k].at > cargo.at);

		if ((next && !cargo_precedes(&items[next - 1], &cargo)) ||
		    (next < kept && !cargo_precedes(&cargo, &items[next])))
			continue;
		memmove(&items[next + 1], &items[next], (kept++ - next) * sizeof(*items));
		items[next] = cargo;
	}
	carry->count = kept;
}

int hod_carry_choose(struct hod_step *step, struct hod_residence *from, struct hod_carry *carry)
{
	carry->items = calloc(step->n_arguments + 1, sizeof(*carry->items));
	if (!carry->items)
		return hod_fail_memory(&step->diag);
	for (int i = 0; i < step->n_arguments; i++)
		carry->count += cargo_find(step, from, i, &carry->items[carry->count]);
	carry_keep_order(carry);
	for (int i = 0; i < carry->count; i++)
		carry->items[i].slot->wanted = HOD_WANTED_CARRIED;
	return 0;
}

void hod_carry_pack(struct hod_residence *from, struct hod_carry *carry)
{
	if (!carry->count)
		return;
	for (int i = 0; i < carry->count; i++)
		hod_slot_clear(carry->items[i].slot);
	carry->arena = *residence_arena(from);
	carry->base = carry->arena.base;
	*residence_arena(from) = (struct hod_mapping){ 0 };
}

static void cargo_slide(struct hod_cargo *cargo, char *base)
{
	memmove(base + cargo->to, base + cargo->at, cargo->size);
	cargo->at = cargo->to;
}

/*
 * The pages between the values go back, so that the arena takes no more than a new one would. That
 * has huge pages, and to give back a part of one would split it.
 */
static void carry_trim(const struct hod_carry *carry)
{
	int64_t first = 0;

	for (const struct hod_cargo *next = carry->items; next < carry->items + carry->count;
	     next++) {
		int64_t end = next->at / HOD_HUGE_PAGE * HOD_HUGE_PAGE;

		if (end > first)
			madvise(carry->base + first, end - first, MADV_DONTNEED);
		first = hod_round_up(next->at + next->size, HOD_HUGE_PAGE);
	}
}

/* What goes down does so before the arena shrinks, and what goes up after it has grown. */
int hod_carry_unpack(struct hod_carry *carry, struct hod_residence *to, struct hod_diag *diag)
{
	struct hod_mapping *arena = residence_arena(to);
	const struct hod_cargo *last;

	if (!carry->base)
		return 0;
	for (int i = 0; i < carry->count; i++) {
		if (carry->items[i].to < carry->items[i].at)
			cargo_slide(&carry->items[i], carry->base);
	}
	last = &carry->items[carry->count - 1];
	if (!arena || hod_mapping_take_over(arena, &carry->arena, last->at + last->size))
		return hod_fail(diag, -ENOMEM, "cannot move the device arena to the next plan");
	carry->base = arena->base;
	for (int i = carry->count - 1; i >= 0; i--) {
		if (carry->items[i].to > carry->items[i].at)
			cargo_slide(&carry->items[i], carry->base);
	}
	carry_trim(carry);
	return 0;
}

/* The new session did not open, and this may be the value's only copy. */
static void cargo_salvage(struct hod_step *step, struct hod_store_value *value, const char *bytes)
{
	struct hod_storage *storage = NULL;
	struct hod_diag ignored = { 0 };
	int ret;

	if (value->state != HOD_VALUE_READY || value->slots ||
	    hod_value_is_stored(step->store, value))
		return;
	ret = hod_pool_allocate(step->pool, value->size, &storage, &ignored);
	hod_store_unlock(step->store);
	ret = ret ?: hod_storage_write(storage, 0, bytes, value->size, &ignored);
	hod_store_lock(step->store);
	if (ret && value->state == HOD_VALUE_READY)
		hod_value_end(step->store, value, HOD_VALUE_LOST);
	hod_value_publish(step->store, value, storage);
}

void hod_carry_end(struct hod_step *step, struct hod_carry *carry, struct hod_residence *to)
{
	for (int i = 0; carry->base && i < carry->count; i++) {
		const struct hod_cargo *cargo = &carry->items[i];
		struct hod_store_value *value = step->arguments[cargo->parameter].value;

		if (!to)
			cargo_salvage(step, value, carry->base + cargo->at);
		else if (value->state == HOD_VALUE_READY || value->state == HOD_VALUE_LENT)
			hod_slot_fill(hod_parameter_slot(to, cargo->parameter), value);
	}
	hod_mapping_destroy(&carry->arena);
	free(carry->items);
}
