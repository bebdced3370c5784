// SPDX-License-Identifier: MIT
/* Orders the drafts, joins runs of them into loops, and gives registers to the values that remain. */
#include <limits.h>

#include "userspace/device/cpu/map/draft.h"

/* In one loop, so many simple operations take as long as one does in a loop of its own. */
#define STEPS_PER_LOOP 3

/* @order has the @count @drafts by stage; @holders has, by register, the one that took it last. */
struct assigner {
	const struct hod_graph *graph;
	struct hod_code *code;
	struct hod_map_draft *drafts;
	int count;
	struct hod_map_draft **order;
	const struct hod_map_draft **holders;
};

/* Sets the drafts' places, and the first place of each stage. */
static void order_drafts(struct assigner *a)
{
	struct hod_arena *arena = a->graph->arena;
	int n_stages = hod_map_sweep_stage(a->code->n_sweeps), *next;
	int *stages = hod_new(arena, int, n_stages + 1);

	for (int i = 0; i < a->count; i++)
		stages[a->drafts[i].stage + 1]++;
	for (int stage = 0; stage < n_stages; stage++)
		stages[stage + 1] += stages[stage];
	next = hod_dup(arena, stages, n_stages);
	for (struct hod_map_draft *draft = a->drafts; draft < a->drafts + a->count; draft++) {
		draft->place = next[draft->stage]++;
		draft->last_use = draft->place;
		a->order[draft->place] = draft;
	}
	a->code->stages = stages;
}

/* What a stage takes from an earlier one must outlast all its repetitions. */
static void find_last_uses(struct assigner *a, bool whole)
{
	for (const struct hod_map_draft *user = a->drafts; user < a->drafts + a->count; user++) {
		for (int i = 0; i < 3; i++) {
			if (user->args[i] == HOD_NONE)
				continue;

			struct hod_map_draft *arg = &a->drafts[user->args[i]];
			int use = user->place;

			if (arg->stage != user->stage && !arg->stage)
				use = INT_MAX;
			else if (arg->stage != user->stage && !whole && user->stage % 2 == 0)
				use = a->code->stages[user->stage + 1];
			arg->last_use = (int)hod_max(arg->last_use, use);
		}
	}
}

static uint64_t find_hazards(const struct assigner *a, const struct hod_map_draft *load)
{
	uint64_t hazards = 0;

	for (int i = load->place; i < a->count && i < load->last_use; i++) {
		const struct hod_map_step *step = &a->order[i]->step;

		if (step->kind == HOD_MAP_STEP_STORE ||
		    (step->kind == HOD_MAP_STEP_APPLY && step->operand != HOD_NONE))
			hazards |= UINT64_C(1) << step->operand;
	}
	return hazards;
}

static void take_register(struct assigner *a, struct hod_map_draft *draft)
{
	struct hod_register wanted = { draft->step.shape,
				       (int)hod_max(draft->step.size, a->graph->in_bytes ? 1 : 4) };
	struct hod_code *code = a->code;
	int i;

	for (i = 1; i < code->registers.count; i++) {
		const struct hod_map_draft *holder = a->holders[i];

		if (code->registers.items[i].shape != wanted.shape ||
		    code->registers.items[i].size != wanted.size || holder->last_use > draft->place)
			continue;
		/* A loop may overwrite its argument only lane for lane. */
		if (holder->last_use < draft->place || (draft->step.kind == HOD_MAP_STEP_APPLY &&
							holder->step.size == draft->step.size))
			break;
	}
	if (i == code->registers.count) {
		code->lane_bytes[wanted.shape] += wanted.size;
		hod_vec_push(a->graph->arena, &code->registers, wanted);
	}
	draft->step.out = i;
	a->holders[i] = draft;
}

/* A transpose goes through a register all the same, or one of its sides would thrash the cache. */
static bool is_only_stored(const struct assigner *a, const struct hod_map_draft *draft)
{
	const struct hod_map_draft *user;

	if (draft->step.kind != HOD_MAP_STEP_LOAD || draft->step.shape != HOD_SHAPE_FULL ||
	    draft->last_use != draft->place + 1 || draft->last_use == a->count ||
	    a->graph->space->transposes)
		return false;
	user = a->order[draft->last_use];
	return user->step.kind == HOD_MAP_STEP_STORE && user->stage == draft->stage &&
	       &a->drafts[user->args[1]] == draft;
}

static void add_step(struct assigner *a, struct hod_map_draft *draft)
{
	struct hod_map_step *step = &draft->step;

	for (int k = 0; k < 3; k++)
		if (draft->args[k] != HOD_NONE)
			step->args[k] = a->drafts[draft->args[k]].step.out;
	if (step->kind == HOD_MAP_STEP_LOAD) {
		step->hazards = find_hazards(a, draft);
		step->offsets_by_row = step->shape == HOD_SHAPE_FULL &&
				       draft->args[0] != HOD_NONE &&
				       a->drafts[draft->args[0]].step.shape == HOD_SHAPE_BY_ROW;
	}
	if (step->kind != HOD_MAP_STEP_FOLD && step->kind != HOD_MAP_STEP_STORE)
		take_register(a, draft);
	if (is_only_stored(a, draft))
		step->kind = HOD_MAP_STEP_FORWARD;
	hod_vec_push(a->graph->arena, &a->code->steps, *step);
}

/* The steps take turns on one chunk at a time, so what the loop reads must last to its end. */
static void add_loop(struct assigner *a, int first, const struct hod_run *run)
{
	struct hod_map_step loop = { .kind = HOD_MAP_STEP_LOOP,
				     .shape = a->order[first]->step.shape,
				     .operand = HOD_NONE };
	struct hod_arena *lasting = a->graph->cpu->arena;
	uint16_t *registers = hod_new(lasting, uint16_t, run->n_operands);
	struct hod_map_loop made = { run->fn, run->bypassing, .count = run->n_operands,
				     .registers = registers };
	int end = first + run->length, cost = 0;

	for (int i = 0; i < run->n_operands; i++)
		run->operands[i]->last_use = (int)hod_max(run->operands[i]->last_use, end);
	for (int i = 0; i < run->n_operands; i++) {
		struct hod_map_draft *draft = run->operands[i];

		if (draft->place >= first) {
			take_register(a, draft);
			hod_vec_push(a->graph->arena, &a->code->steps, draft->step);
			a->code->steps.items[a->code->steps.count - 1].kind = HOD_MAP_STEP_PLACE;
			a->code->steps.items[a->code->steps.count - 1].cost = 0;
		}
		if (draft->place >= first && draft->step.operand != HOD_NONE) {
			made.written |= UINT64_C(1) << i;
			made.outputs |= UINT64_C(1) << draft->step.operand;
		}
		registers[i] = draft->step.out;
	}
	for (int place = first; place < end; place++)
		cost += a->order[place]->step.cost;
	loop.cost = hod_div_up(hod_min(cost, UINT8_MAX), STEPS_PER_LOOP);
	loop.loop = hod_dup(lasting, &made, 1);
	hod_vec_push(a->graph->arena, &a->code->steps, loop);
}

void hod_assign_registers(const struct hod_graph *graph, bool whole, struct hod_map_draft *drafts,
			  int count, struct hod_code *code)
{
	struct assigner a = { graph,
			      code,
			      drafts,
			      count,
			      hod_new(graph->arena, struct hod_map_draft *, count),
			      hod_new(graph->arena, const struct hod_map_draft *, count + 1) };
	int *starts = hod_new(graph->arena, int, count + 1);

	order_drafts(&a);
	find_last_uses(&a, whole);
	hod_vec_push(graph->arena, &code->registers, (struct hod_register){ 0 });
	for (int place = 0; place < count;) {
		struct hod_run run;

		if (hod_compile_run(graph, drafts, a.order + place, count - place, &run)) {
			add_loop(&a, place, &run);
			place += run.length;
		} else {
			add_step(&a, a.order[place++]);
		}
		starts[place] = code->steps.count;
	}
	for (int stage = 0; stage <= hod_map_sweep_stage(code->n_sweeps); stage++)
		code->stages[stage] = starts[code->stages[stage]];
}
