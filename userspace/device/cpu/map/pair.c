// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/map/graph.h"

static hod_lanes_fn *find_pair(const struct hod_lanes *lanes, hod_lanes_fn *first,
			       hod_lanes_fn *second, int side)
{
	for (int i = 0; i < lanes->n_pairs; i++)
		if (lanes->pairs[i].first == first && lanes->pairs[i].second == second &&
		    (lanes->pairs[i].sides >> side & 1))
			return lanes->pairs[i].both;
	return NULL;
}

static void absorb_argument(const struct hod_graph *graph, struct hod_value *value, const int *uses)
{
	for (int side = 0; side < 2 && value->args[side] != HOD_NONE; side++) {
		const struct hod_value *arg = &graph->values.items[value->args[side]];
		hod_lanes_fn *both = find_pair(graph->lanes, arg->fn, value->fn, side);

		/* An argument of a smaller shape is cheaper where it is. */
		if (!both || arg->kind != HOD_MAP_STEP_APPLY || uses[value->args[side]] > 1 ||
		    arg->shape !=
			    (value->kind == HOD_MAP_STEP_FOLD ? HOD_SHAPE_FULL : value->shape))
			continue;
		value->fn = both;
		value->cost = (int)hod_max(value->cost, arg->cost);
		value->args[2] = value->args[!side];
		value->args[0] = arg->args[0];
		value->args[1] = arg->args[1];
		return;
	}
}

void hod_graph_pair(struct hod_graph *graph)
{
	int *uses = hod_new(graph->arena, int, graph->values.count);

	for (int user = graph->values.count - 1; user >= 0; user--) {
		const struct hod_value *value = &graph->values.items[user];

		for (int i = 0; i < 3 && (uses[user] || value->kind == HOD_MAP_STEP_STORE); i++)
			if (value->args[i] != HOD_NONE)
				uses[value->args[i]]++;
	}
	hod_vec_for_each(value, &graph->values)
		if (value->kind == HOD_MAP_STEP_APPLY || value->kind == HOD_MAP_STEP_FOLD)
			absorb_argument(graph, value, uses);
}
