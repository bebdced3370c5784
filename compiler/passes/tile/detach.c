// SPDX-License-Identifier: MIT
/*
 * The map before a convolution makes a halo with each tile. If it also adds up a loss, or the
 * gradient of a bias, it would count that halo twice. So the totals become a map of their own.
 */
#include "compiler/passes/tile/accumulate.h"
#include "compiler/passes/tile/chainer.h"
#include "compiler/passes/tile/helper.h"

/* A total sums over more than the @features of one pixel. */
static bool is_total(const struct hod_op *map, const struct hod_view *out, int64_t features)
{
	return hod_view_distinct(out) * features < hod_view_elements(map->operands);
}

/* The map that feeds @op, if that is a convolution with halos, and if it has totals to take out. */
static struct hod_op *feeder_of(const struct hod_chainer *c, const struct hod_op *op)
{
	const struct hod_view *image = &op->operands[1];
	int64_t bytes = hod_max(hod_chainer_bytes(c, image), hod_chainer_bytes(c, op->operands));
	struct hod_op *map;
	int totals = 0;

	if (bytes / image->dims[0] <= c->large)
		return NULL;
	map = hod_chainer_sole_map(c, image->buffer);
	if (!hod_chainer_has(c, map) || !hod_can_chain(c, map) || !hod_map_can_accumulate(map, 0))
		return NULL;
	for (int i = 0; i < hod_op_outputs(map); i++) {
		if (hod_op_reads(map, map->operands[i].buffer))
			return NULL;
		totals += is_total(map, &map->operands[i], image->dims[1]);
	}
	return totals && totals < hod_op_outputs(map) ? map : NULL;
}

/* @map with only its @totals, or only its other results. */
static struct hod_op *part_of(struct hod_chainer *c, const struct hod_op *map, int64_t features,
			      bool totals)
{
	struct hod_arena *arena = c->program->arena;
	struct hod_op *part = hod_op_clone(arena, map);
	uint32_t kept = 0;

	for (int i = 0; i < hod_op_outputs(map); i++)
		kept |= (uint32_t)(is_total(map, &map->operands[i], features) == totals) << i;
	hod_map_keep_results(arena, part, kept);
	if (totals)
		part->origin = hod_helper_origin(c->program, map, "totals");
	hod_chainer_count(c, part, 1);
	return part;
}

static void detach(struct hod_chainer *c, struct hod_op *map, int64_t features)
{
	struct hod_sequence result = { 0 };

	hod_chainer_count(c, map, -1);
	hod_vec_for_each(op, c->sequence) {
		if (*op == map)
			hod_vec_push(c->trial, &result, part_of(c, map, features, true));
		hod_vec_push(c->trial, &result,
			     *op == map ? part_of(c, map, features, false) : *op);
	}
	hod_chainer_replace(c, &result, 1);
}

void hod_detach_totals(struct hod_chainer *c)
{
	for (int id = 0; id < c->sequence->count; id++) {
		const struct hod_op *op = c->sequence->items[id];
		struct hod_op *map = op->kind == HOD_OP_CONVOLUTION ? feeder_of(c, op) : NULL;

		if (map)
			detach(c, map, op->operands[1].dims[1]);
	}
}
