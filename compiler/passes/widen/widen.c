// SPDX-License-Identifier: MIT
/*
 * Narrow weights are widened where they are used. A dot with few rows is bound by the reading of
 * its weights, so it becomes one map that widens, multiplies and sums. One with more rows stays a
 * dot, and takes turns with a map that widens a block of the weights at a time.
 */
#include "compiler/passes/passes.h"
#include "compiler/passes/tile/chain.h"
#include "compiler/passes/tile/emit.h"
#include "compiler/passes/tile/helper.h"
#include "compiler/passes/widen/trace.h"
#include "compiler/program/dequant/dequant.h"
#include "compiler/program/hazard.h"

/* Fewer weights than this stay in the first-level cache anyway. */
#define FEW_WEIGHTS 4096
/* What is read for fewer bits a weight than this makes a mask or the like, and no weights. */
#define FEWEST_BITS 1
/*
 * Each block passes over the activations or the result again, and no tile chain can enter its loop.
 * So both must be at most this many blocks, and a block is then no smaller than they.
 */
#define MOST_BLOCKS_BESIDE 4
/* With more readers than this, as in an unrolled recurrence, it is cheaper to widen once. */
#define MOST_READERS 3

enum {
	OUT,
	LHS,
	RHS
};

struct widener {
	struct hod_arena *arena;
	struct hod_program *program;
	const struct hod_fusion_policy *policy;
	struct hod_history *buffers;
	struct hod_sequence cache_products;
	int clock;
};

/**
 * struct rewrite - One dot.
 * @w: The pass.
 * @dot: As it was.
 * @side: Its operand that has the weights.
 * @tracer: Their expression.
 * @codes: The largest view in that.
 * @ops: What takes the dot's place.
 */
struct rewrite {
	const struct widener *w;
	const struct hod_op *dot;
	int side;
	struct hod_weight_tracer tracer;
	struct hod_view codes;
	struct hod_sequence ops;
};

static int64_t bytes_of(const struct hod_view *view)
{
	return view->buffer == HOD_NONE ? 0 : hod_view_distinct_bytes(view);
}

/* The dimensions, as bits, along which the value of @formula may change. */
static uint32_t varying_dims(const struct hod_formula *formula)
{
	uint32_t dims = 0;

	hod_vec_for_each(view, &formula->views)
		for (int dim = 0; dim < view->rank; dim++)
			dims |= (uint32_t)(view->strides[dim] && view->dims[dim] > 1) << dim;
	return dims;
}

static int64_t points_in(const struct hod_view *space, uint32_t dims)
{
	int64_t points = 1;

	for (int dim = 0; dim < space->rank; dim++)
		points *= dims >> dim & 1 ? space->dims[dim] : 1;
	return points;
}

/* Whether the expression reads weights, and clearly fewer bytes than it makes. */
static bool is_narrow(struct rewrite *r)
{
	const struct hod_view *wide = &r->dot->operands[r->side];
	int64_t bytes = 0;

	r->codes.buffer = HOD_NONE;
	hod_vec_for_each(view, &r->tracer.formula.views) {
		if (view->buffer != HOD_NONE && (view->buffer == r->dot->operands[OUT].buffer ||
						 hod_buffer_of(r->w->program, view)->on_host))
			return false;
		bytes += bytes_of(view);
		if (bytes_of(view) > bytes_of(&r->codes))
			r->codes = *view;
	}
	return bytes <= bytes_of(wide) - bytes_of(wide) / 4 &&
	       bytes_of(&r->codes) * 8 >= hod_view_distinct(wide) * FEWEST_BITS;
}

static int import(struct hod_arena *arena, struct hod_formula *to, const struct hod_formula *from,
		  int node, int *added)
{
	return hod_formula_import(arena, to, from->nodes.items, from->views.items, node,
				  added ?: hod_formula_table(arena, from->nodes.count));
}

/*
 * Gives what many weights share, and is more than a kernel takes as a factor, to a map of its own.
 * @added gets the nodes of @rest that load it.
 */
static void hoist_from(struct rewrite *r, int index, struct hod_formula *rest, int *added,
		       bool *seen)
{
	struct hod_arena *arena = r->tracer.arena;
	const struct hod_node *node = &r->tracer.formula.nodes.items[index];
	struct hod_view like = r->tracer.space->operands[r->side];
	struct hod_formula part = { 0 };
	bool loads = false;
	uint32_t dims;
	int value;

	if (seen[index] || node->kind != HOD_NODE_APPLY)
		return;
	seen[index] = true;
	value = import(arena, &part, &r->tracer.formula, index, NULL);
	dims = varying_dims(&part);
	if (points_in(&like, dims) * HOD_SHARED_BY > r->tracer.weights ||
	    index + 1 == r->tracer.formula.nodes.count) {
		for (int arg = 0; arg < hod_node_arity(node); arg++)
			hoist_from(r, node->args[arg], rest, added, seen);
		return;
	}
	hod_vec_for_each(view, &part.views)
		loads |= view->buffer != HOD_NONE;
	if (!loads || hod_dequant_is_factor(part.nodes.items, part.views.items, value))
		return;
	for (int dim = 0; dim < like.rank; dim++)
		like.strides[dim] *= dims >> dim & 1;
	like = hod_new_temporary(r->w->program, &like, node->type);
	hod_formula_output(arena, &part, value, &like, 0);
	hod_vec_push(arena, &r->ops, hod_new_helper(r->w->program, r->dot, "scale", &part, ~dims));
	like.role = HOD_READ;
	added[index] = hod_formula_input(arena, rest, &like, 0);
}

static void hoist_shared_values(struct rewrite *r)
{
	struct hod_formula *formula = &r->tracer.formula, rest = { 0 };
	struct hod_arena *arena = r->tracer.arena;
	int *added = hod_formula_table(arena, formula->nodes.count);
	int root = formula->nodes.count - 1;

	hoist_from(r, root, &rest, added, hod_new(arena, bool, formula->nodes.count));
	import(arena, &rest, formula, root, added);
	*formula = rest;
}

static int converted(struct hod_arena *arena, struct hod_formula *formula, int node,
		     enum hod_type type)
{
	struct hod_node convert = { HOD_NODE_APPLY, HOD_CONVERT, type, .args = { node } };

	return formula->nodes.items[node].type == type ? node :
							 hod_formula_node(arena, formula, convert);
}

/* The map that stands for the dot, with its dimensions in the order of the weights' memory. */
static struct hod_op *new_sum(const struct rewrite *r)
{
	struct hod_node product = { HOD_NODE_APPLY, HOD_MULTIPLY, .type = HOD_F32 };
	struct hod_node sum = { HOD_NODE_REDUCE, HOD_ADD, HOD_F32, .detail = HOD_SUM_OF_PRODUCTS };
	struct hod_node zero = { HOD_NODE_CONSTANT, .type = HOD_F32 };
	const struct hod_formula *weights = &r->tracer.formula;
	const struct hod_view *views = r->tracer.space->operands;
	struct hod_arena *arena = r->w->program->arena;
	struct hod_op *map = hod_op_new(arena, HOD_OP_MAP, r->dot->origin, NULL, 0);
	struct hod_formula formula = { 0 };
	int order[HOD_MAX_RANK];

	arena = r->tracer.arena;
	product.args[0] = hod_formula_input(arena, &formula, views, LHS + RHS - r->side);
	product.args[1] = import(arena, &formula, weights, weights->nodes.count - 1, NULL);
	for (int i = 0; i < 2; i++)
		product.args[i] = converted(arena, &formula, product.args[i], HOD_F32);
	sum.args[0] = hod_formula_node(arena, &formula, product);
	sum.args[1] = hod_formula_node(arena, &formula, zero);
	hod_formula_output(arena, &formula,
			   converted(arena, &formula, hod_formula_node(arena, &formula, sum),
				     views[OUT].type),
			   views, OUT);
	hod_formula_install(r->w->program->arena, &formula, map);
	map->reduced = r->tracer.space->reduced;
	hod_view_order(&r->codes, order);
	hod_op_permute(map, order);
	hod_op_coalesce(map);
	return map;
}

static bool widen_in_product(struct rewrite *r)
{
	const struct hod_fusion_policy *policy = r->w->policy;
	const struct hod_view *views = r->tracer.space->operands;
	int64_t few = views[LHS].type == HOD_F32 ? policy->few_f32_rows : policy->few_rows;
	struct hod_dequant form;
	struct hod_op *map;

	if (points_in(views, ~varying_dims(&r->tracer.formula)) > few ||
	    hod_type_accumulator(views[OUT].type) != HOD_F32 ||
	    hod_type_accumulator(views[LHS].type) != HOD_F32)
		return false;
	map = new_sum(r);
	if (!map->reduced || (policy->usual_weights_only && !hod_dequant_recognise(map, &form)))
		return false;
	hod_vec_push(r->tracer.arena, &r->ops, map);
	return true;
}

/*
 * The map that writes the weights to @wide, a view over the dot's dimensions. @outer gets the
 * dimension that starts @dim.
 */
static struct hod_op *new_widening(const struct rewrite *r, const struct hod_view *wide, int dim,
				   int *outer)
{
	struct hod_view out = r->tracer.space->operands[r->side], pace = *wide;
	struct hod_program *program = r->w->program;
	struct hod_op *map = hod_op_new(program->arena, HOD_OP_MAP,
					hod_helper_origin(program, r->dot, "widen"), NULL, 0);
	struct hod_formula formula = r->tracer.formula;
	struct hod_view codes = r->codes;
	int order[HOD_MAX_RANK], first = 0;

	out.buffer = wide->buffer;
	out.role = HOD_WRITE;
	out.offset = 0;
	for (int d = out.rank - 1; d >= 0; d--) {
		out.strides[d] = pace.strides[r->tracer.parents[d]];
		pace.strides[r->tracer.parents[d]] *= out.dims[d];
		first = r->tracer.parents[d] == dim ? d : first;
	}
	hod_formula_output(r->tracer.arena, &formula, formula.nodes.count - 1, &out, 0);
	hod_formula_install(program->arena, &formula, map);
	hod_for_each_operand(view, map)
		for (int d = 0; d < out.rank; d++)
			view->dims[d] = out.strides[d] ? view->dims[d] : 1;
	hod_view_order(&codes, order);
	hod_op_permute(map, order);
	for (*outer = 0; order[*outer] != first;)
		++*outer;
	return map;
}

static int major_dim(const struct hod_view *view)
{
	int major = HOD_NONE;

	for (int dim = 0; dim < view->rank; dim++)
		if (view->dims[dim] > 1 &&
		    (major == HOD_NONE || view->strides[dim] > view->strides[major]))
			major = dim;
	return major;
}

/* Appends the dot, and a widening of its own, in blocks of about @block bytes. */
static void emit_blocks(struct rewrite *r, int64_t block, int depth)
{
	struct hod_program *program = r->w->program;
	struct hod_op *dot = hod_op_clone(program->arena, r->dot), *map;
	struct hod_view *wide = &dot->operands[r->side];
	struct hod_tile_member members[2] = { 0 };
	struct hod_tile_local local = { 0 };
	struct hod_tile_group group = { members, 2, &local, 1, .loops = true };
	struct hod_sequence tiles = { 0 };
	int dim = major_dim(wide), outer;
	int64_t units;

	*wide = hod_view_in_role(hod_new_temporary(program, wide, wide->type), HOD_READ);
	map = new_widening(r, wide, dim, &outer);
	if (bytes_of(wide) <= block || !hod_axis_of(map, HOD_AXIS_DIM, outer, &members[0].axis) ||
	    !hod_axis_of(dot, HOD_AXIS_DIM, dim, &members[1].axis)) {
		hod_vec_push(r->tracer.arena, &r->ops, map);
		hod_vec_push(r->tracer.arena, &r->ops, dot);
		return;
	}
	members[0].op = map;
	members[1].op = dot;
	units = members[0].axis.extent;
	members[1].axis.grain = members[1].axis.extent / units;
	local = (struct hod_tile_local){ wide->buffer, .slab = bytes_of(wide) / units };
	group.tile = hod_div_up(units, hod_div_up(bytes_of(wide), block));
	/* Whole vectors, where a unit is a single row or column. */
	group.tile = group.tile > 64 ? hod_round_up(group.tile, 16) : group.tile;
	hod_emit_tiles(program, &group, depth, &tiles);
	hod_vec_for_each(op, &tiles)
		hod_vec_push(r->tracer.arena, &r->ops, *op);
}

static bool widen_in_blocks(struct rewrite *r, int depth)
{
	const struct hod_view *views = r->dot->operands, *wide = &views[r->side];
	int64_t beside = hod_max(bytes_of(&views[LHS + RHS - r->side]), bytes_of(&views[OUT]));
	int64_t block = hod_max(r->w->policy->widened_block, beside);
	int reads = r->w->buffers[wide->buffer].reads;

	/* Nothing may come between an annotation and its value, and a loop would. */
	hod_vec_for_each(view, &r->tracer.formula.views)
		if (view->fetch)
			return false;
	if (views[LHS + RHS - r->side].fetch || r->tracer.formula.nodes.count == 1 ||
	    reads > MOST_READERS)
		return false;
	if (bytes_of(wide) < 2 * block || beside > MOST_BLOCKS_BESIDE * r->w->policy->widened_block)
		block = INT64_MAX;
	if (block == INT64_MAX && (reads == 1 || bytes_of(wide) < 2 * beside))
		return false;
	emit_blocks(r, block, depth);
	return true;
}

/* Appends to @result what replaces @dot, if anything does. */
static bool widen_dot(const struct widener *w, const struct hod_op *dot,
		      const struct hod_sequence *scope, int depth, struct hod_sequence *result)
{
	const struct hod_view *views = dot->operands;
	int side = hod_view_distinct(&views[LHS]) > hod_view_distinct(&views[RHS]) ? LHS : RHS;
	struct rewrite r = {
		.w = w,
		.dot = dot,
		.side = side,
		.tracer = { .program = w->program, .buffers = w->buffers, .scope = scope }
	};
	int origins = w->program->origins.count, buffers = w->program->buffers.count;
	bool done;

	if (dot->n_operands != RHS + 1 || hod_view_distinct(&views[side]) < FEW_WEIGHTS ||
	    w->buffers[views[side].buffer].scope != scope)
		return false;
	r.tracer.arena = hod_arena_child(w->arena);
	done = hod_trace_factor(&r.tracer, dot, side) && is_narrow(&r);
	if (done) {
		hoist_shared_values(&r);
		done = widen_in_product(&r) || widen_in_blocks(&r, depth);
	}
	for (int i = 0; done && i < r.ops.count; i++)
		hod_vec_push(w->program->arena, result, r.ops.items[i]);
	if (!done) {
		w->program->origins.count = origins;
		w->program->buffers.count = buffers;
	}
	hod_arena_destroy(r.tracer.arena);
	return done;
}

static void note_writes(struct widener *w, struct hod_op *op, const struct hod_sequence *scope)
{
	/* The copy only stands in for the scatter here. Where it is followed, neither is left. */
	struct hod_op *maker = op->kind == HOD_OP_MAP ?
				       op :
			       op->kind == HOD_OP_SCATTER ?
				       hod_scatter_as_copy(w->arena, w->program, w->buffers, op) :
				       NULL;

	hod_for_each_operand(view, op) {
		struct hod_history *history;

		if (view->buffer == HOD_NONE || !hod_orders_as_write(op, view))
			continue;
		history = &w->buffers[view->buffer];
		history->written_at = op->id;
		if (!maker || (history->makers.count && history->scope != scope))
			continue;
		history->scope = scope;
		hod_vec_push(w->arena, &history->makers, maker);
	}
}

/* Attention on a cache is widened block by block later, and only as far as that is filled. */
static bool reads_cache(const struct widener *w, const struct hod_op *dot)
{
	hod_vec_for_each(op, &w->cache_products)
		if (*op == dot)
			return true;
	return false;
}

static void widen_sequence(struct widener *w, struct hod_sequence *sequence, int depth)
{
	struct hod_sequence result = { 0 };

	hod_vec_for_each(entry, sequence) {
		struct hod_op *op = *entry;

		op->id = ++w->clock;
		for (int body = 0; body < op->n_bodies; body++)
			widen_sequence(w, &op->bodies[body], depth + (op->kind == HOD_OP_LOOP));
		if (op->kind != HOD_OP_DOT || reads_cache(w, op) ||
		    !widen_dot(w, op, sequence, depth, &result))
			hod_vec_push(w->program->arena, &result, op);
		note_writes(w, op, sequence);
	}
	*sequence = result;
}

static void count_operand(void *data, struct hod_op *op, struct hod_view *view)
{
	struct hod_history *history = &((struct widener *)data)->buffers[view->buffer];

	history->writes += hod_view_writes(view) != (op->kind == HOD_OP_BARRIER);
	history->reads += !!(view->role & HOD_READ);
}

void hod_pass_widen(struct hod_program *program, const struct hod_fusion_policy *policy)
{
	struct hod_arena *arena = hod_arena_child(program->arena);
	struct widener w = { arena, program, policy,
			     .buffers = hod_new(arena, struct hod_history,
						program->buffers.count) };

	w.cache_products = hod_find_cache_products(program);
	hod_sequence_visit(&program->main, count_operand, &w);
	hod_vec_for_each(parameter, &program->parameters)
		w.buffers[parameter->view.buffer].writes++;
	hod_vec_for_each(constant, &program->constants)
		w.buffers[constant->view.buffer].data = constant->data;
	widen_sequence(&w, &program->main, 0);
	hod_arena_destroy(arena);
}
