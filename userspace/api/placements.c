// SPDX-License-Identifier: MIT
/* The option "device-parameters", as fixed places for the planner. */
#include "userspace/api/api.h"

#include <ctype.h>
#include <stdlib.h>

#include "scheduler/planner/placement.h"

/* The parameters in a buffer. The members of a stack have one, which stays whole or not at all. */
struct holder {
	int first;
	bool listed;
	bool left_out;
};

/* Reads "3" or "3-5". Returns what follows it, or NULL. */
static const char *range_parse(const char *text, int count, long *first, long *last)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	*first = strtol(text, &end, 10);
	*last = *first;
	if (end[0] == '-' && isdigit((unsigned char)end[1]))
		*last = strtol(end + 1, &end, 10);
	return *first <= *last && *last < count ? end : NULL;
}

static int list_parse(const char *list, bool *listed, int count, struct hod_diag *diag)
{
	for (const char *at = list;; at++) {
		long first, last;

		at = range_parse(at, count, &first, &last);
		if (!at || (*at && *at != ','))
			break;
		for (long i = first; i <= last; i++)
			listed[i] = true;
		if (!*at)
			return 0;
	}
	hod_diag_set(diag, NULL, -EINVAL,
		     "--device-parameters '%.100s' is not a list of numbers below %d", list, count);
	hod_diag_add(diag, "help", "write them as in 0-5,9");
	return -EINVAL;
}

/*
 * They lie as the planner puts them, so a pool need not move any: the large ones first, and then the
 * others, each in the order of their buffers.
 */
int hod_placements_parse(struct hod_arena *arena, const struct hod_program *program,
			 const char *list, struct hod_plan_request *request, struct hod_diag *diag)
{
	int count = program->parameters.count, placed = 0;
	struct hod_placement *items = hod_new(arena, struct hod_placement, count);
	bool *listed = hod_new(arena, bool, count);
	struct holder *holders = hod_new(arena, struct holder, program->buffers.count);
	int ret = list_parse(list, listed, count, diag);
	int64_t offset = 0;

	if (ret)
		return ret;
	for (int i = 0; i < count; i++) {
		const struct hod_view *view = &program->parameters.items[i].view;
		struct holder *holder = &holders[view->buffer];

		holder->first = view->offset ? holder->first : i;
		holder->listed |= listed[i];
		holder->left_out |= !listed[i];
	}
	for (int large = 1; large >= 0; large--) {
		for (int b = 0; b < program->buffers.count; b++) {
			int64_t size = program->buffers.items[b].size;

			if (!holders[b].listed || holders[b].left_out ||
			    (size >= HOD_LARGE_WEIGHT) != large)
				continue;
			items[placed++] = (struct hod_placement){ holders[b].first, HOD_TIER_DEVICE,
								  offset };
			offset += hod_round_up(size, request->costs.target.alignment);
		}
	}
	request->placements = (struct hod_placements){ items, placed };
	return 0;
}
