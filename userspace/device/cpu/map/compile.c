// SPDX-License-Identifier: MIT
/* Compiles a map: chooses its threads and its prefetches, and lays out its registers. */
#include "userspace/device/cpu/map/bypass.h"
#include "userspace/device/cpu/map/lookahead.h"
#include "userspace/device/cpu/map/tiles.h"

/* A smaller map is not worth prefetching for. */
#define FEW_POINTS 16384

/* By the sizes alone: the threads' shares fix the order of a reduction. */
static void share_work(const struct hod_cpu *cpu, const struct hod_op *op, struct hod_map *map)
{
	const struct hod_map_space *space = &map->space;
	int64_t points = space->kept.size * space->swept.size;
	int64_t least_kept = space->kept_shape == HOD_SHAPE_BY_ROW ? 4 : 4 * HOD_CHUNK;

	for (int i = 0; i < op->expr.count; i++)
		map->reduces |= op->expr.nodes[i].kind == HOD_NODE_REDUCE;
	map->parts = hod_cpu_parts(cpu, points);
	map->splits_swept = map->parts > 1 && space->kept.size < least_kept * map->parts &&
			    space->swept.size >= (int64_t)HOD_FOLD_UNIT * map->parts;
}

/* The table of where each register's value lies comes first. Returns the bytes of all. */
static int64_t place_registers(struct hod_arena *arena, struct hod_code *code,
			       struct hod_map_tile tile)
{
	int64_t *homes = hod_new(arena, int64_t, code->registers.count);
	int64_t end = code->registers.count * (int64_t)sizeof(struct hod_strip);

	for (int i = 1; i < code->registers.count; i++) {
		const struct hod_register *reg = &code->registers.items[i];

		homes[i] = hod_round_up(end, HOD_CACHE_LINE);
		end = homes[i] + reg->size * hod_register_lanes(reg->shape, tile);
	}
	hod_vec_for_each(step, &code->steps)
		step->home = homes[step->out] / HOD_CACHE_LINE;
	return end;
}

/* Shares the prefetching for one tile among the @count steps that work on it, by their time. */
static int share_prefetches(struct hod_map_step *steps, int count)
{
	int64_t bytes = 0, cost = 0;
	int streams = 0, loops = 0;

	for (const struct hod_map_step *step = steps; step < steps + count; step++) {
		if (step->shape != HOD_SHAPE_FULL)
			continue;
		cost += step->cost;
		loops += step->cost > 0;
		if (step->kind == HOD_MAP_STEP_LOAD || step->kind == HOD_MAP_STEP_FORWARD ||
		    step->kind == HOD_MAP_STEP_STORE) {
			bytes += (int64_t)step->size * HOD_CHUNK;
			streams++;
		}
	}
	/* One loop streams by itself. */
	if (!cost || loops == 1)
		return 0;
	for (struct hod_map_step *step = steps; step < steps + count; step++)
		if (step->shape == HOD_SHAPE_FULL)
			step->fetch = hod_min(hod_div_up(bytes * step->cost, cost), HOD_CACHE_LINE);
	return streams;
}

static void plan_prefetches(struct hod_map *map, struct hod_code *code)
{
	const struct hod_map_space *space = &map->space;
	int first = 0;

	if (space->kept.size * space->swept.size < FEW_POINTS || !code->n_sweeps)
		return;
	/* Of several sweeps along a long row, only the last has both work and new memory. */
	if (space->swept.tile < space->swept.size)
		first = code->stages[hod_map_sweep_stage(code->n_sweeps - 1)];
	map->streams = share_prefetches(code->steps.items + first, code->steps.count - first);
}

static int compile(struct hod_cpu *cpu, struct hod_graph *graph, const struct hod_op *op,
		   struct hod_map *map, struct hod_diag *diag)
{
	const struct hod_node *bad = hod_graph_lower(graph, op);
	struct hod_code code;
	struct hod_map_tile tile;

	if (bad)
		return hod_fail(diag, -EOPNOTSUPP, "the CPU back end cannot compute %s of %s",
				hod_scalar_op_name(bad->op), hod_type_name(bad->type));
	hod_graph_pair(graph);
	tile = hod_map_choose_tiles(graph, map, &code);
	if (place_registers(graph->arena, &code, tile) > HOD_CPU_REGISTER_BYTES)
		return hod_fail(diag, -E2BIG, "an expression needs %d values at once: too many",
				code.registers.count);
	plan_prefetches(map, &code);
	map->n_sweeps = code.n_sweeps;
	map->stages = hod_dup(cpu->arena, code.stages, hod_map_last_stage(map) + 2);
	map->steps = hod_dup(cpu->arena, code.steps.items, code.steps.count);
	return 0;
}

int hod_map_compile(struct hod_cpu *cpu, const struct hod_op *op, struct hod_map *map,
		    struct hod_diag *diag)
{
	struct hod_graph graph = { .arena = hod_arena_child(cpu->arena),
				   .cpu = cpu,
				   .lanes = &cpu->lanes,
				   .space = &map->space };
	int ret;

	hod_space_init(&map->space, cpu->arena, op);
	share_work(cpu, op, map);
	map->bypasses = graph.bypasses = hod_bypass_pays(cpu, op);
	ret = compile(cpu, &graph, op, map, diag);
	hod_arena_destroy(graph.arena);
	return ret;
}
