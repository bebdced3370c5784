// SPDX-License-Identifier: MIT
#include "scheduler/planner/model.h"

#include <math.h>

#include "compiler/base/bisect.h"
#include "scheduler/planner/window.h"
#include "scheduler/planner/xla.h"

int hod_lift_down(const struct hod_model *model, const struct hod_scope *region, int position)
{
	const struct hod_scope *body = hod_body_around(model->liveness, region, position);

	return body ? body->begin : position;
}

int hod_lift_up(const struct hod_model *model, const struct hod_scope *region, int position)
{
	const struct hod_scope *body = hod_body_around(model->liveness, region, position);
	const struct hod_op *op = hod_model_op(model, position);

	if (!body && op && op->n_bodies)
		body = hod_scope_at(model->liveness, position + 1);
	return body ? body->end : position;
}

const struct hod_scope *hod_model_loop_at(const struct hod_model *model, int position, int depth)
{
	const struct hod_scope *scope = hod_scope_at(model->liveness, position);

	while (scope->depth > depth + 1 || !hod_scope_is_loop(scope))
		scope = &model->liveness->scopes.items[scope->parent];
	return scope;
}

int hod_model_use_from(const struct hod_model *model, int first, int end, int position)
{
	return hod_bisect(i, first, end, model->uses.items[i].position >= position);
}

int hod_slot_from(const struct hod_model *model, const struct hod_scope *scope, int position)
{
	const struct hod_scope *body;

	if (position <= scope->enter || position >= scope->leave)
		return position <= scope->enter ? scope->enter + 1 : scope->leave;
	body = hod_body_around(model->liveness, scope, position);
	if (body)
		return body->end + 1;
	return hod_model_op(model, position) ? position : position + 1;
}

int hod_slot_until(const struct hod_model *model, const struct hod_scope *scope, int position)
{
	if (position <= scope->enter || position >= scope->leave)
		return hod_slot_from(model, scope, position);
	position = hod_lift_down(model, scope, position);
	return hod_model_op(model, position) ? position : hod_lift_down(model, scope, position - 1);
}

int hod_index_of_time(const double *times, int first, int last, double time)
{
	return hod_bisect(i, first, last, times[i] >= time);
}

bool hod_model_hosts_input(const struct hod_model *model, int buffer)
{
	const struct hod_buffer *input = &model->program->buffers.items[buffer];

	/* On a CPU the host tier would take the very memory that the budget is to save. */
	return input->on_host ||
	       (hod_target_runs_gpu_kernels(&model->costs->target) &&
		hod_model_load_seconds(model, HOD_TIER_HOST, input->size, 1) <
			hod_model_load_seconds(model, HOD_TIER_INPUT, input->size, 1));
}

enum hod_tier hod_model_home(const struct hod_model *model, int buffer)
{
	const struct hod_placement *fixed = model->infos[buffer].fixed;

	if (fixed && fixed->tier != HOD_TIER_DEVICE)
		return fixed->tier;
	if (model->for_xla)
		return HOD_TIER_HOST;
	if (model->infos[buffer].streamable &&
	    (model->spills || !hod_model_hosts_input(model, buffer)))
		return HOD_TIER_INPUT;
	return model->spills ? HOD_TIER_SPILL : HOD_TIER_HOST;
}

double hod_model_load_seconds(const struct hod_model *model, enum hod_tier home, int64_t bytes,
			      int64_t runs)
{
	return hod_cost_link(model->costs, hod_link_between(home, HOD_TIER_DEVICE), bytes, runs);
}

double hod_model_store_seconds(const struct hod_model *model, enum hod_tier home, int64_t bytes,
			       int64_t runs)
{
	return hod_cost_link(model->costs, hod_link_between(HOD_TIER_DEVICE, home), bytes, runs);
}

bool hod_same_window(const struct hod_model *model, const struct hod_use *a,
		     const struct hod_use *b)
{
	if (a == b || !a->part || !b->part)
		return a->part == b->part;
	/* A counter means the same in two places only if they are in the same loop. */
	return !hod_view_is_indexed(a->part) && hod_view_equal(a->part, b->part) &&
	       !hod_view_has_counter(
		       a->part, hod_common_scope(model->liveness, a->position, b->position)->depth);
}

double hod_scope_trips(const struct hod_scope *body)
{
	if (!hod_scope_is_loop(body))
		return 1;
	/* It may well go round again, and what it reads in each round should then still be there. */
	if (hod_loop_is_sparse(body->owner))
		return fmax((double)body->owner->usual_trips, 2);
	return body->owner->trip_count == HOD_NONE ? HOD_ASSUMED_TRIPS :
						     (double)body->owner->trip_count;
}

static void measure(struct hod_model *model)
{
	const struct hod_liveness *liveness = model->liveness;
	double now = 0;

	model->frequency = hod_new(model->arena, double, liveness->scopes.count);
	model->frequency[0] = 1;
	for (int i = 1; i < liveness->scopes.count; i++)
		model->frequency[i] = model->frequency[liveness->scopes.items[i].parent] *
				      hod_scope_trips(&liveness->scopes.items[i]);

	model->seconds = hod_new(model->arena, double, liveness->positions.count + 1);
	model->exposure = hod_new(model->arena, double, liveness->positions.count + 1);
	for (int position = 0; position < liveness->positions.count; position++) {
		const struct hod_scope *region = hod_scope_at(liveness, position);
		const struct hod_op *op = hod_model_op(model, position);
		double seconds = op && hod_op_is_kernel(op) ? hod_cost_kernel(model->costs, op) : 0;

		model->seconds[position] = now;
		model->exposure[position + 1] = model->exposure[position] +
						seconds * hod_model_frequency(model, position);
		now += seconds;
		if (position == region->leave)
			now += fmax(hod_scope_trips(region) - 1, 0) *
			       (now - model->seconds[region->enter]);
	}
	model->seconds[liveness->positions.count] = now;
}

static struct hod_use new_use(struct hod_model *model, const struct hod_op *op,
			      const struct hod_need *needs, int operand)
{
	const struct hod_view *view = &op->operands[operand];
	struct hod_use use = { .position = op->id,
			       .operand = operand,
			       .gap = HOD_NONE,
			       .buffer = view->buffer,
			       .bytes = needs[operand].bytes,
			       .runs = needs[operand].runs,
			       .writes = hod_view_writes(view),
			       .packed = hod_view_is_whole(model->program, view) };
	struct hod_window window;

	if (!needs[operand].whole) {
		hod_window_of(model->arena, op, operand, &window);
		use.part = hod_dup(model->arena, &window.views[1], 1);
		use.packed = !window.has_holes;
	}
	use.reads = !use.packed;
	for (int i = operand; i < op->n_operands; i++) {
		if (needs[i].first != operand)
			continue;
		use.reads |= op->operands[i].role & HOD_READ;
		use.fetch = use.fetch ?: op->operands[i].fetch;
	}
	return use;
}

static bool has_uses(const struct hod_op *op)
{
	return op && op->kind != HOD_OP_BARRIER;
}

/* Two passes over the positions: the first counts each buffer's uses, the second places them. */
static void collect_uses(struct hod_model *model, int64_t budget)
{
	struct hod_arena *temporary = hod_arena_child(model->arena);
	int count = model->liveness->positions.count;
	struct hod_need **needs = hod_new(temporary, struct hod_need *, count);
	const struct hod_target *target = &model->costs->target;

	for (int position = 0; position < count; position++) {
		const struct hod_op *op = hod_model_op(model, position);

		if (!has_uses(op))
			continue;
		needs[position] = hod_needs_of(temporary, model->program, op);
		for (int i = 0; i < op->n_operands; i++)
			if (needs[position][i].first == i)
				model->infos[op->operands[i].buffer].end++;
	}
	for (int i = 0; i < model->program->buffers.count; i++) {
		model->infos[i].first = model->uses.count;
		model->uses.count += model->infos[i].end;
		model->infos[i].end = model->infos[i].first;
	}
	model->uses.items = hod_new(model->arena, struct hod_use, model->uses.count + 1);
	for (int position = 0; position < count; position++) {
		const struct hod_op *op = hod_model_op(model, position);
		int64_t spare = budget;
		int *use_of;

		if (!has_uses(op))
			continue;
		use_of = hod_new(model->arena, int, op->n_operands);
		model->use_of[position] = use_of;
		for (int i = 0; i < op->n_operands; i++) {
			int first = needs[position][i].first;

			use_of[i] = first == HOD_NONE ? HOD_NONE : use_of[first];
			if (first != i)
				continue;
			use_of[i] = model->infos[op->operands[i].buffer].end++;
			model->uses.items[use_of[i]] = new_use(model, op, needs[position], i);
			spare -= hod_round_up(needs[position][i].bytes, model->grain);
		}
		if (hod_op_is_kernel(op))
			model->scratch[position] = hod_round_up(hod_scratch_bytes(target, op),
								model->grain);
		if (model->for_xla && !model->tight)
			model->scratch[position] = hod_max(
				model->scratch[position],
				hod_min(hod_scratch_for_xla(model->program, op), spare / 8 * 7) /
					model->grain * model->grain);
		/* An edge tile must not need more than the first, by which the tiles were sized. */
		if (op->share < 1 && spare >= 0)
			model->scratch[position] = hod_min(model->scratch[position],
							   spare / model->grain * model->grain);
	}
	hod_arena_destroy(temporary);
}

static bool are_tiles(const struct hod_model *model, const struct hod_use *a,
		      const struct hod_use *b)
{
	const struct hod_op *left = hod_model_op(model, a->position);
	const struct hod_op *right = hod_model_op(model, b->position);

	return left->share < 1 && right->share < 1 && left->origin == right->origin;
}

/* Each body of a branch fills the same pieces of a buffer that starts in @outer, so one counts. */
static bool is_in_later_body(const struct hod_model *model, const struct hod_scope *outer,
			     int position)
{
	const struct hod_scope *scope = hod_scope_at(model->liveness, position);

	while (scope != outer && scope->owner && scope->previous == HOD_NONE)
		scope = &model->liveness->scopes.items[scope->parent];
	return scope != outer && scope->owner;
}

static void group_uses(struct hod_model *model, int buffer)
{
	const struct hod_buffer_info *info = &model->infos[buffer];
	const struct hod_touch *touch = model->liveness->lives[buffer].touches.items;
	struct hod_use *uses = model->uses.items;
	const struct hod_scope *start_scope = NULL;
	double missing = 0, start_frequency = 1;
	int filling_until = 0;

	for (int i = info->first; i < info->end; i++) {
		bool continues = i > info->first &&
				 (missing > 0.5 || are_tiles(model, &uses[i - 1], &uses[i]));

		for (; touch->position < uses[i].position; touch++) {
			const struct hod_op *op = hod_model_op(model, touch->position);

			if (!op || op->kind != HOD_OP_BARRIER)
				continue;
			uses[i].started_at = touch->position;
			start_scope = hod_scope_at(model->liveness, touch->position);
			missing = (double)model->program->buffers.items[buffer].size;
			start_frequency = hod_model_frequency(model, touch->position);
		}
		/* A loop that fills the buffer leaves it incomplete until its last iteration. */
		continues |= uses[i].position < filling_until;
		if (missing > 0.5 && !uses[i].reads)
			filling_until = hod_lift_up(model, start_scope, uses[i].position);
		uses[i].group_first = continues ? uses[i - 1].group_first : i;
		if (!uses[i].reads && !is_in_later_body(model, start_scope, uses[i].position))
			missing -= (double)uses[i].bytes *
				   hod_model_frequency(model, uses[i].position) / start_frequency;
	}
	for (int i = info->end - 1; i >= info->first; i--)
		uses[i].group_last = i + 1 < info->end && uses[i + 1].group_first <= i ?
					     uses[i + 1].group_last :
					     i;
}

static void count_accesses(struct hod_model *model)
{
	hod_vec_for_each(use, &model->uses) {
		use[1].reads_before = use->reads_before + use->reads;
		use[1].writes_before = use->writes_before + use->writes;
	}
}

static void mark_given(struct hod_model *model, const struct hod_tensor *tensor)
{
	struct hod_buffer_info *info = &model->infos[tensor->view.buffer];

	if (tensor->view.offset)
		info->member_bytes = hod_view_bytes(&tensor->view);
	info->given = true;
	info->streamable = hod_view_is_row_major(&tensor->view);
	for (int i = info->first; i < info->end; i++)
		info->streamable &= !model->uses.items[i].writes;
}

static void list_barriers(struct hod_model *model)
{
	hod_vec_for_each(position, &model->liveness->positions) {
		bool holds_back = false;

		if (!position->op || position->op->kind != HOD_OP_BARRIER)
			continue;
		hod_for_each_operand(view, position->op)
			holds_back |= !hod_view_writes(view) && !view->fetch &&
				      hod_buffer_of(model->program, view)->on_host;
		if (holds_back)
			hod_vec_push(model->arena, &model->barriers, position->op->id);
	}
}

void hod_model_build(struct hod_model *model, int64_t budget)
{
	struct hod_program *program = model->program;
	int positions;

	model->liveness = hod_liveness_new(model->arena, program);
	positions = model->liveness->positions.count;
	model->infos = hod_new(model->arena, struct hod_buffer_info, program->buffers.count);
	model->use_of = hod_new(model->arena, int *, positions);
	model->scratch = hod_new(model->arena, int64_t, positions);
	measure(model);
	list_barriers(model);
	collect_uses(model, budget);
	count_accesses(model);
	model->meetings = hod_meetings_new(model);
	for (int i = 0; i < program->buffers.count; i++)
		group_uses(model, i);
	hod_vec_for_each(parameter, &program->parameters)
		mark_given(model, parameter);
	hod_vec_for_each(constant, &program->constants)
		mark_given(model, constant);
	hod_vec_for_each(result, &program->results) {
		model->infos[result->view.buffer].result = true;
		model->infos[result->view.buffer].streamable = false;
	}
	for (int i = 0; i < program->buffers.count; i++) {
		struct hod_buffer_info *info = &model->infos[i];

		info->stack = program->buffers.items[i].home;
		if (info->stack == HOD_NONE)
			continue;
		info->streamable = model->infos[info->stack].streamable;
		model->infos[info->stack].has_slices = true;
		if (model->infos[info->stack].member_bytes < program->buffers.items[i].size)
			info->member_bytes = model->infos[info->stack].member_bytes;
	}
	for (int i = 0; i < model->placements.count; i++) {
		const struct hod_placement *placement = &model->placements.items[i];

		model->infos[program->parameters.items[placement->parameter].view.buffer].fixed =
			placement;
	}
	hod_model_list_segments(model);
}
