// SPDX-License-Identifier: MIT
/*
 * Puts each value in the outermost stage that can compute it.
 *
 * An output may be the memory of an input. So every store waits for the last sweep, and within a
 * sweep all loads come first.
 */
#include "userspace/device/cpu/map/draft.h"

/* @drafted has, by value, its latest draft or HOD_NONE; @sweep is the stage being written. */
struct schedule {
	const struct hod_graph *graph;
	bool whole;
	int sweep;
	int *drafted;
	HOD_VEC(struct hod_map_draft) drafts;
};

static bool is_swept(const struct hod_graph *graph, const struct hod_value *value)
{
	return value->shape & ~graph->space->kept_shape;
}

static int stage_of(const struct schedule *s, const struct hod_value *value)
{
	if (!is_swept(s->graph, value))
		return value->shape || value->kind == HOD_MAP_STEP_STORE ? s->sweep - 1 : 0;
	if (s->whole && value->shape != HOD_SHAPE_FULL && value->kind != HOD_MAP_STEP_STORE)
		return 0;
	return s->sweep;
}

static bool is_available(const struct schedule *s, int value)
{
	int draft = s->drafted[value];

	return draft != HOD_NONE && (s->whole || s->drafts.items[draft].stage == s->sweep ||
				     !is_swept(s->graph, &s->graph->values.items[value]));
}

static int push(struct schedule *s, struct hod_map_step step, int stage, int a, int b, int c)
{
	hod_vec_push(s->graph->arena, &s->drafts,
		     (struct hod_map_draft){ .step = step,
					     .args = { a, b, c },
					     .stage = stage,
					     .spread = HOD_NONE });
	return s->drafts.count - 1;
}

static struct hod_map_step step_for(const struct hod_value *value)
{
	return (struct hod_map_step){ .kind = value->kind,
				      .shape = value->shape,
				      .size = value->size,
				      .cost = value->cost,
				      .operand = (int8_t)value->operand,
				      .bits = value->bits,
				      .fn = value->fn };
}

/* @draft in the form that a step of @shape can read. */
static int adapt(struct schedule *s, int draft, enum hod_shape shape)
{
	struct hod_map_draft source = s->drafts.items[draft];

	if (source.step.shape != HOD_SHAPE_BY_ROW || shape == HOD_SHAPE_BY_ROW)
		return draft;
	if (source.spread == HOD_NONE) {
		enum hod_type type = hod_type_of(HOD_CLASS_UNSIGNED, 8 * source.step.size);
		struct hod_map_step step = { .kind = HOD_MAP_STEP_APPLY,
					     .shape = HOD_SHAPE_SPREAD,
					     .size = source.step.size,
					     .operand = HOD_NONE,
					     .fn = s->graph->lanes->apply[HOD_LANES_SPREAD][type] };

		source.spread = push(s, step, source.stage, draft, HOD_NONE, HOD_NONE);
		s->drafts.items[draft].spread = source.spread;
	}
	return source.spread;
}

static int emit(struct schedule *s, int index)
{
	const struct hod_value *value = &s->graph->values.items[index];
	int args[3] = { HOD_NONE, HOD_NONE, HOD_NONE };

	if (is_available(s, index))
		return s->drafted[index];
	for (int i = 0; i < 3; i++) {
		if (value->args[i] == HOD_NONE)
			continue;
		args[i] = emit(s, value->args[i]);
		/* A load takes its rows' offsets as they are. */
		if (value->kind != HOD_MAP_STEP_LOAD)
			args[i] = adapt(s, args[i], value->shape);
	}
	s->drafted[index] = push(s, step_for(value), stage_of(s, value), args[0], args[1], args[2]);
	return s->drafted[index];
}

static void emit_fold(struct schedule *s, int index)
{
	const struct hod_value *value = &s->graph->values.items[index];
	int element = adapt(s, emit(s, value->args[0]), HOD_SHAPE_FULL);
	struct hod_map_step start = step_for(value), fold = start, finish = start;

	start.kind = HOD_MAP_STEP_FILL;
	if (value->finish)
		start.shape = HOD_SHAPE_SPREAD;
	s->drafted[index] = push(s, start, s->sweep - 1, HOD_NONE, HOD_NONE, HOD_NONE);
	fold.shape = HOD_SHAPE_FULL;
	fold.merge = value->merge;
	push(s, fold, s->sweep, s->drafted[index], element, HOD_NONE);
	if (!value->finish)
		return;
	finish.kind = HOD_MAP_STEP_FINISH;
	finish.fn = value->finish;
	s->drafted[index] = push(s, finish, s->sweep + 1, s->drafted[index], HOD_NONE, HOD_NONE);
}

/* What comes first does not break the run of full steps, which may then be one loop. */
static bool comes_first(const struct hod_value *value)
{
	return value->kind == HOD_MAP_STEP_LOAD || value->kind == HOD_MAP_STEP_IOTA ||
	       (value->kind == HOD_MAP_STEP_APPLY && value->shape != HOD_SHAPE_FULL);
}

/* Emits the loads that the marked values need, and marks all else that they need. */
static void emit_loads(struct schedule *s, bool *needed)
{
	const struct hod_graph *graph = s->graph;

	for (int i = graph->values.count - 1; i >= 0; i--) {
		if (!needed[i] || is_available(s, i))
			continue;
		for (int k = 0; k < 3; k++)
			if (graph->values.items[i].args[k] != HOD_NONE)
				needed[graph->values.items[i].args[k]] = true;
	}
	for (int i = 0; i < graph->values.count; i++)
		if (needed[i] && comes_first(&graph->values.items[i]))
			emit(s, i);
}

/* Whether @draft makes a row of kept values, and no load follows it. */
static bool ends_kept_tile(const struct schedule *s, int draft)
{
	const struct hod_map_draft *drafts = s->drafts.items;

	if (drafts[draft].step.shape != HOD_SHAPE_BY_COL ||
	    s->graph->space->kept_shape != HOD_SHAPE_BY_COL || drafts[draft].stage != s->sweep - 1)
		return false;
	for (int i = draft; i < s->drafts.count; i++)
		if (drafts[i].step.kind == HOD_MAP_STEP_LOAD)
			return false;
	return true;
}

/* Has the step that makes a stored value, if it follows all loads, write straight to the output. */
static void write_directly(struct schedule *s, const struct hod_value *store, int after_loads)
{
	int draft = emit(s, store->args[1]);
	struct hod_map_step *step = &s->drafts.items[draft].step;
	bool may_write = step->shape == HOD_SHAPE_FULL ?
				 draft >= after_loads :
				 store->shape == step->shape && !is_swept(s->graph, store) &&
					 ends_kept_tile(s, draft);

	if (may_write && store->args[0] == HOD_NONE && step->kind == HOD_MAP_STEP_APPLY &&
	    step->operand == HOD_NONE)
		step->operand = (int8_t)store->operand;
}

/* Emits the folds of sweep @sweep and, if @stores, the stores that are swept or are not. */
static void emit_stage(struct schedule *s, int sweep, bool stores, bool swept)
{
	const struct hod_value *values = s->graph->values.items;
	int count = s->graph->values.count, after_loads;
	bool *roots = hod_new(s->graph->arena, bool, count);

	s->sweep = hod_map_sweep_stage(sweep);
	for (int i = 0; i < count; i++)
		roots[i] = values[i].kind == HOD_MAP_STEP_FOLD ?
				   values[i].phase == sweep + 1 :
				   values[i].kind == HOD_MAP_STEP_STORE && stores &&
					   is_swept(s->graph, &values[i]) == swept;
	emit_loads(s, hod_dup(s->graph->arena, roots, count));
	after_loads = s->drafts.count;
	for (int i = 0; i < count; i++) {
		if (roots[i] && values[i].kind == HOD_MAP_STEP_FOLD)
			emit_fold(s, i);
		else if (roots[i])
			write_directly(s, &values[i], after_loads);
	}
	for (int i = 0; i < count; i++)
		if (roots[i] && values[i].kind == HOD_MAP_STEP_STORE)
			emit(s, i);
}

static int count_sweeps(const struct hod_graph *graph)
{
	int64_t sweeps = 0;

	hod_vec_for_each(value, &graph->values) {
		if (value->kind == HOD_MAP_STEP_FOLD)
			sweeps = hod_max(sweeps, value->phase);
		if (value->kind == HOD_MAP_STEP_STORE && is_swept(graph, value))
			sweeps = hod_max(sweeps, value->phase + 1);
	}
	return (int)sweeps;
}

void hod_graph_schedule(const struct hod_graph *graph, bool whole, struct hod_code *code)
{
	struct schedule s = { .graph = graph, .whole = whole };

	*code = (struct hod_code){ .n_sweeps = count_sweeps(graph) };
	s.drafted = hod_new(graph->arena, int, graph->values.count);
	for (int i = 0; i < graph->values.count; i++)
		s.drafted[i] = HOD_NONE;
	for (int sweep = 0; sweep < code->n_sweeps; sweep++)
		emit_stage(&s, sweep, sweep == code->n_sweeps - 1, true);
	emit_stage(&s, code->n_sweeps, true, false);
	hod_assign_registers(graph, whole, s.drafts.items, s.drafts.count, code);
}
