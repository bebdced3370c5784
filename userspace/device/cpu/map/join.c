// SPDX-License-Identifier: MIT
/* Finds the consecutive drafts of one shape that jit/ can make one loop of. */
#include "userspace/device/cpu/map/draft.h"

static int operand_for(struct hod_run *run, struct hod_jit_loop *loop, struct hod_map_draft *draft)
{
	enum hod_shape shape = draft->step.shape;

	for (int i = 0; i < run->n_operands; i++)
		if (run->operands[i] == draft)
			return i;
	if (run->n_operands == HOD_JIT_MAX_OPERANDS)
		return HOD_NONE;
	run->operands[run->n_operands++] = draft;
	loop->operands[loop->n_operands] = (struct hod_jit_operand){
		.size = draft->step.size,
		.along_lanes = shape & HOD_SHAPE_FULL,
		.along_rows = shape >= HOD_SHAPE_FULL,
	};
	return loop->n_operands++;
}

/* Gives the steps of @loop their arguments and results. Returns false if those are too many. */
static bool connect(struct hod_map_draft *drafts, struct hod_map_draft *const *order,
		    struct hod_run *run, struct hod_jit_loop *loop)
{
	int first = order[0]->place;
	bool fits = true;

	run->n_operands = loop->n_operands = 0;
	for (int i = 0; i < loop->n_steps; i++) {
		struct hod_jit_step *step = &loop->steps[i];
		bool outlives = order[i]->last_use >= first + loop->n_steps;

		for (int k = 0; k < 3 && order[i]->args[k] != HOD_NONE; k++) {
			struct hod_map_draft *arg = &drafts[order[i]->args[k]];

			if (arg->place >= first)
				step->args[k] = (struct hod_jit_source){ HOD_JIT_STEP,
									 arg->place - first };
			else if (arg->step.kind == HOD_MAP_STEP_FILL && !arg->stage)
				step->args[k] = (struct hod_jit_source){ HOD_JIT_CONSTANT,
									 arg->step.bits };
			else
				step->args[k] = (struct hod_jit_source){
					HOD_JIT_OPERAND, operand_for(run, loop, arg)
				};
			fits &= step->args[k].kind != HOD_JIT_OPERAND ||
				(int)step->args[k].number != HOD_NONE;
		}
		step->result = outlives ? operand_for(run, loop, order[i]) : HOD_NONE;
		fits &= !outlives || step->result != HOD_NONE;
	}
	return fits;
}

static int count_joinable(const struct hod_graph *graph, struct hod_map_draft *const *order,
			  int count, struct hod_jit_loop *loop)
{
	const struct hod_map_draft *head = order[0];

	if (!(head->step.shape & HOD_SHAPE_FULL))
		return 0;
	for (int i = 0; i < count; i++) {
		if (order[i]->step.kind != HOD_MAP_STEP_APPLY || order[i]->stage != head->stage ||
		    order[i]->step.shape != head->step.shape)
			return i;
		loop->steps[i] = (struct hod_jit_step){
			.recipe = hod_jit_recipe(graph->cpu, order[i]->step.fn)
		};
		if (!loop->steps[i].recipe)
			return i;
	}
	return count;
}

/* Whether the first @length of the @count drafts leave nothing for their stage to do but to store. */
static bool ends_stage(struct hod_map_draft *const *order, int length, int count)
{
	for (int i = length; i < count && order[i]->stage == order[0]->stage; i++)
		if (order[i]->step.kind != HOD_MAP_STEP_STORE)
			return false;
	return order[0]->step.shape == HOD_SHAPE_FULL;
}

static hod_jit_fn *compile_bypassing(const struct hod_graph *graph, struct hod_jit_loop *loop,
				     const struct hod_run *run, int first)
{
	for (int i = 0; i < run->n_operands; i++)
		loop->operands[i].bypasses = run->operands[i]->place >= first &&
					     run->operands[i]->step.operand != HOD_NONE;
	return hod_jit_compile(graph->cpu, graph->arena, loop);
}

bool hod_compile_run(const struct hod_graph *graph, struct hod_map_draft *drafts,
		     struct hod_map_draft *const *order, int count, struct hod_run *run)
{
	struct hod_jit_loop loop;

	loop.n_steps = count_joinable(graph, order, (int)hod_min(count, HOD_JIT_MAX_STEPS), &loop);
	for (; loop.n_steps; loop.n_steps /= 2) {
		bool bypasses = graph->bypasses && !graph->space->transposes &&
				ends_stage(order, loop.n_steps, count);

		if ((loop.n_steps == 1 && !bypasses) || !connect(drafts, order, run, &loop))
			continue;
		run->length = loop.n_steps;
		run->fn = hod_jit_compile(graph->cpu, graph->arena, &loop);
		if (!run->fn)
			continue;
		run->bypassing = bypasses ? compile_bypassing(graph, &loop, run, order[0]->place) :
					    NULL;
		return true;
	}
	return false;
}
