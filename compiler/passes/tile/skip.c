// SPDX-License-Identifier: MIT
/*
 * Under a causal mask half of a chain's work is on values that turn out to be zero. The rows are
 * cut into a few stairs, and each stair keeps only the columns that matter to it.
 *
 * That holds only for inputs of moderate size: zero times NaN is not zero, and a score may be so
 * low that it ties with the mask. So the step looks at the inputs first, and takes the stairs or
 * the whole chain.
 */
#include "compiler/passes/tile/helper.h"
#include "compiler/passes/tile/indices.h"
#include "compiler/passes/tile/trim.h"

/* Stairs are used if they leave no more of the work than this. */
#define MOST_LEFT 0.8

/* The first suits a mask of the lowest float, and the second one of -1e9. */
static const double bounds[] = { 0x1p20, 0x1p10 };

/**
 * struct stairs - One attempt.
 * @c: The pass.
 * @mask: The member whose indices decide.
 * @bound: Of the inputs.
 * @chains: The stairs are meant to stay, and so are cut further.
 * @left: The parts of the stairs that are left, added up.
 */
struct stairs {
	struct hod_chainer *c;
	int mask;
	double bound;
	bool chains;
	double left;
};

static void trim_stair(void *data, struct hod_sequence *tile, int depth, int first_local)
{
	struct stairs *stairs = data;
	struct hod_chainer *c = stairs->c;
	int first_own = c->first_own;

	c->first_own = first_local;
	stairs->left += hod_trim_tile(c, tile, stairs->mask, stairs->bound);
	if (stairs->chains)
		hod_unmask_tile(c, tile, stairs->mask, stairs->bound);
	c->first_own = first_own;
	if (stairs->chains)
		hod_chain_tile(c, tile, depth, first_local);
}

/* Surveys @chain as it is cut along dimension @dim of member @mask. */
static bool cut_along(struct hod_chainer *c, struct hod_tile_chain *chain, int mask, int dim)
{
	const struct hod_op *map = chain->sources[mask];
	int largest = 0;

	for (int i = 0; i < map->n_operands; i++)
		if (map->operands[i].buffer != HOD_NONE &&
		    hod_view_distinct(&map->operands[i]) >
			    hod_view_distinct(&map->operands[largest]))
			largest = i;
	memset(chain->members, 0, sizeof(chain->members));
	chain->units = map->operands->dims[dim];
	return map->operands[largest].strides[dim] > 0 &&
	       hod_chain_find_axis(c, chain, mask, largest,
				   map->operands[largest].strides[dim] *
					   hod_type_size(map->operands[largest].type)) &&
	       hod_chain_survey(c, chain);
}

static bool has_only_kernels(const struct hod_tile_group *group)
{
	for (int i = 0; i < group->n_locals; i++)
		if (group->locals[i].pieced)
			return false;
	return true;
}

/* Appends the stairs of @chain, the last to be surveyed, if they skip enough. */
static bool write_stairs(struct stairs *stairs, const struct hod_tile_chain *chain, int depth,
			 struct hod_sequence *sequence)
{
	struct hod_chainer *c = stairs->c;
	struct hod_tile_group group = hod_chain_group(c, chain);
	int64_t count = hod_min(chain->units / c->terms->stair_rows, c->terms->most_stairs);

	if (count < 2 || !has_only_kernels(&group))
		return false;
	group.tile = hod_div_up(chain->units, count);
	group.starts_sums = true;
	group.refine = trim_stair;
	group.data = stairs;
	for (size_t i = 0; i < HOD_ARRAY_SIZE(bounds) && !stairs->chains; i++) {
		struct hod_sequence trial = { 0 };

		stairs->bound = bounds[i];
		stairs->left = 0;
		hod_emit_tiles(c->program, &group, depth, &trial);
		stairs->chains = stairs->left <=
				 MOST_LEFT * (double)hod_div_up(chain->units, group.tile);
	}
	if (stairs->chains)
		hod_emit_tiles(c->program, &group, depth, sequence);
	return stairs->chains;
}

static int add_node(struct hod_arena *arena, struct hod_formula *formula, enum hod_scalar_op op,
		    enum hod_type type, int a, int b, int detail)
{
	return hod_formula_node(arena, formula,
				(struct hod_node){ HOD_NODE_APPLY, op, type, { a, b }, detail, 0 });
}

/* Sets @flag, an s32 scalar, to 1 if an element of @input is NaN or beyond @bound. */
static struct hod_op *new_guard(struct hod_program *program, const struct hod_op *op,
				const struct hod_view *input, const struct hod_view *flag,
				double bound)
{
	struct hod_node limit = { HOD_NODE_CONSTANT, .type = HOD_F32,
				  .bits = hod_float_bits(HOD_F32, bound / 2) };
	struct hod_node any = { .kind = HOD_NODE_REDUCE, .op = HOD_MAXIMUM, .type = HOD_S32 };
	struct hod_view views[] = { *input, *flag, hod_view_in_role(*flag, HOD_READ) };
	struct hod_arena *arena = program->arena;
	struct hod_formula formula = { 0 };
	int x, order[HOD_MAX_RANK];
	struct hod_op *guard;

	hod_view_order(input, order);
	hod_view_permute(&views[0], order);
	for (int dim = 0; dim < input->rank; dim++) {
		views[0].dims[dim] = views[0].strides[dim] ? views[0].dims[dim] : 1;
		hod_view_insert_dim(&views[1], dim, views[0].dims[dim], 0);
		hod_view_insert_dim(&views[2], dim, views[0].dims[dim], 0);
	}
	x = hod_formula_input(arena, &formula, views, 0);
	if (input->type != HOD_F32)
		x = add_node(arena, &formula, HOD_CONVERT, HOD_F32, x, 0, 0);
	x = add_node(arena, &formula, HOD_ABS, HOD_F32, x, 0, 0);
	x = add_node(arena, &formula, HOD_COMPARE, HOD_PRED, x,
		     hod_formula_node(arena, &formula, limit), HOD_LE);
	x = add_node(arena, &formula, HOD_NOT, HOD_PRED, x, 0, 0);
	any.args[0] = add_node(arena, &formula, HOD_CONVERT, HOD_S32, x, 0, 0);
	any.args[1] = hod_formula_input(arena, &formula, views, 2);
	hod_formula_output(arena, &formula, hod_formula_node(arena, &formula, any), views, 1);
	guard = hod_new_helper(program, op, "guard", &formula, 0);
	guard->reduced = (1U << guard->operands->rank) - 1;
	return guard;
}

static bool is_guarded(const struct hod_sequence *guards, const struct hod_op *guard)
{
	hod_vec_for_each(known, guards)
		if ((*known)->n_operands > 1 &&
		    hod_view_equal(&(*known)->operands[1], &guard->operands[1]))
			return true;
	return false;
}

/*
 * Whether idle.c may take @view for bounded. What a map overwrites after its last tile counts too.
 */
static bool is_input(struct hod_chainer *c, const struct hod_op *op, const struct hod_view *view)
{
	const struct hod_shared *shared = hod_shared_of(c, view->buffer);

	return shared && view->role == HOD_READ && hod_type_is_float(view->type) &&
	       !hod_view_is_indexed(view) &&
	       (!shared->writes || (op->kind == HOD_OP_MAP && shared->first == shared->last));
}

/* Appends what looks at the inputs of @chain, the last to be surveyed. Returns the verdict. */
static struct hod_view write_guards(struct hod_chainer *c, const struct hod_tile_chain *chain,
				    double bound, struct hod_sequence *sequence)
{
	struct hod_view flag = hod_view_dense(HOD_S32, 0, NULL, NULL);
	struct hod_program *program = c->program;

	flag.origin = chain->sources[0]->origin;
	flag = hod_new_temporary(program, &flag, HOD_S32);
	hod_vec_push(program->arena, sequence,
		     hod_new_assignment(program, chain->sources[0], "guard", &flag, NULL));
	for (int i = 0; i < chain->count; i++) {
		hod_for_each_operand(view, chain->sources[i]) {
			struct hod_op *guard;

			if (!is_input(c, chain->sources[i], view))
				continue;
			guard = new_guard(program, chain->sources[i], view, &flag, bound);
			if (!is_guarded(sequence, guard))
				hod_vec_push(program->arena, sequence, guard);
		}
	}
	return hod_view_in_role(flag, HOD_READ);
}

bool hod_may_mask(const struct hod_chainer *c, const struct hod_op *op)
{
	int indexed = 0, long_enough = 0;

	for (int dim = 0; op->kind == HOD_OP_MAP && dim < op->operands->rank; dim++) {
		if (!hod_indices_vary(c, op, dim))
			continue;
		indexed++;
		long_enough += op->operands->dims[dim] >= 2 * c->terms->stair_rows;
	}
	return indexed > 1 && long_enough;
}

static bool try_mask(struct stairs *stairs, const struct hod_tile_chain *chain, int depth,
		     struct hod_sequence *sequence)
{
	const struct hod_op *map = chain->sources[stairs->mask];
	struct hod_tile_chain by_rows = *chain;

	if (!hod_may_mask(stairs->c, map))
		return false;
	for (int dim = 0; dim < map->operands->rank; dim++)
		if (hod_indices_vary(stairs->c, map, dim) &&
		    cut_along(stairs->c, &by_rows, stairs->mask, dim) &&
		    write_stairs(stairs, &by_rows, depth, sequence))
			return true;
	return false;
}

struct hod_op *hod_chain_skip(struct hod_chainer *c, struct hod_tile_chain *chain, int depth,
			      struct hod_sequence *sequence)
{
	struct hod_sequence stepped = { 0 };
	struct stairs stairs = { .c = c };
	struct hod_op *branch;
	struct hod_view flag;

	while (stairs.mask < chain->count && !try_mask(&stairs, chain, depth, &stepped))
		stairs.mask++;
	hod_chain_survey(c, chain);
	if (stairs.mask == chain->count)
		return NULL;
	flag = write_guards(c, chain, stairs.bound, sequence);
	branch = hod_op_new(c->program->arena, HOD_OP_BRANCH,
			    hod_helper_origin(c->program, chain->sources[stairs.mask], "skip"),
			    &flag, 1);
	branch->n_bodies = 2;
	branch->bodies = hod_new(c->program->arena, struct hod_sequence, 2);
	branch->bodies[0] = stepped;
	hod_vec_push(c->program->arena, sequence, branch);
	return branch;
}
