// SPDX-License-Identifier: MIT
/* Makes routed dots, and finds those that are written as ragged-dots. */
#include "compiler/hlo/passes/experts/route.h"

#include "compiler/hlo/passes/passes.h"
#include "compiler/hlo/routed.h"

/* With more rows for each expert, it pays to store weights that take work to make. */
#define FEW_ROWS 32
/* An ordinary dot multiplies other experts' rows in vain, so its blocks are a part of one's. */
#define BLOCKS_IN_EXPERT 3
/* Fewer rows than this are no burden on a budget that holds an expert. */
#define LEAST_BLOCK 512
/* An expert that spans two blocks has two products, and a block moves once for each expert in it. */
#define EXPERTS_IN_BLOCK 2
#define MAX_MATRICES 8

/* Into how many blocks of about @size the @rows are cut; without a remainder, if that is near. */
static int64_t count_blocks(int64_t rows, int64_t size)
{
	int64_t least = hod_div_up(rows, size);

	for (int64_t count = least; count < least + hod_min(least, HOD_KIB); count++)
		if (rows % count == 0)
			return count;
	return least;
}

/* Completes the callee, with a matrix for each piece where gate and up are concatenated. */
static int64_t finish_callee(struct hlo_builder *b, struct hlo_expert *expert, const int64_t *order,
			     const struct hlo_shape *rows)
{
	int64_t dims[] = { rows->dims[1],
			   hlo_shape_elements(&expert->weights->shape) / rows->dims[1] };
	struct hlo_instr *whole, *matrices[MAX_MATRICES];
	struct hlo_computation *caller = b->computation;
	int count = 0;

	b->computation = expert->computation;
	expert->computes |= expert->weights->shape.type != rows->type;
	whole = hlo_build_convert(b, expert->weights, rows->type);
	whole = hlo_build_reshape(b, hlo_build_transpose(b, whole, order), 2, dims);
	for (int64_t start = 0, end; start < dims[1]; start = end) {
		end = count + 1 < MAX_MATRICES ? hlo_next_seam(whole, 1, start) : dims[1];
		matrices[count++] = hlo_build_range(b, whole, 1, start, end);
	}
	b->computation->root = hlo_build_tuple(b, count, matrices);
	b->computation->name = hlo_unique_name(b, "expert", NULL);
	hlo_add_computation(b, b->computation);
	b->computation = caller;
	return dims[1];
}

/* Fills in the operands from the groups to the hits. Rows up to @length belong to no expert. */
static void build_masks(struct hlo_builder *b, struct hlo_instr *groups, int64_t experts,
			int64_t blocks, int64_t length, struct hlo_instr **operands)
{
	int64_t dims[] = { experts, blocks, length / blocks }, more = length - *groups->shape.dims;
	struct hlo_instr *hits;

	if (more) {
		struct hlo_instr *none = hlo_build_scalar(b, HOD_S32, experts);

		none = hlo_build_broadcast(b, none, 1, &more, NULL);
		groups = hlo_concatenate(b, 0, 2, (struct hlo_instr *[]){ groups, none });
	}
	hits = hlo_build_broadcast(b, hlo_build_reshape(b, groups, 2, dims + 1), 3, dims,
				   (int64_t[]){ 1, 2 });
	hits = hlo_compare(b, HOD_EQ, hits, hlo_build_iota(b, hits->shape, 0));
	operands[HLO_ROUTED_GROUPS] = groups;
	operands[HLO_ROUTED_EXPERTS] = hlo_build_iota(b, hlo_array_shape(HOD_S32, 1, dims), 0);
	operands[HLO_ROUTED_HITS] = hlo_reduce(b, HOD_OR, hits, 1U << 2);
	operands[HLO_ROUTED_USED] = hlo_reduce(b, HOD_OR, operands[HLO_ROUTED_HITS], 1U << 1);
}

/* The type that both factors are read in, as for any dot. */
static enum hod_type factor_type(enum hod_type rows, enum hod_type weights, enum hod_type result)
{
	return rows == weights && hod_type_is_float(rows) == hod_type_is_float(result) ?
		       rows :
		       hod_type_accumulator(result);
}

struct hlo_instr *hlo_build_routed_dot(struct hlo_builder *b, struct hlo_expert *expert,
				       const int64_t *order, struct hlo_instr *rows,
				       struct hlo_instr *groups, enum hod_type type)
{
	int count = HLO_ROUTED_ARGUMENTS + expert->arguments.count;
	struct hlo_instr **operands = hod_new(b->scratch, struct hlo_instr *, count), *dot;
	int64_t length = *rows->shape.dims, each = hod_max(length / expert->count, 1);
	struct hod_arena *arena = b->module->arena;
	int64_t dims[2], blocks;
	bool few;

	rows = hlo_build_convert(b, rows,
				 factor_type(rows->shape.type, expert->weights->shape.type, type));
	dims[1] = finish_callee(b, expert, order, &rows->shape);
	few = expert->computes && each <= FEW_ROWS;
	blocks = count_blocks(length, few ? hod_max(each / BLOCKS_IN_EXPERT, 1) :
					    hod_max(EXPERTS_IN_BLOCK * each, LEAST_BLOCK));
	dims[0] = hod_round_up(length, blocks);
	operands[HLO_ROUTED_ROWS] = hlo_resize(b, rows, 0, dims[0]);
	build_masks(b, groups, expert->count, blocks, dims[0], operands);
	for (int i = 0; i < expert->arguments.count; i++)
		operands[HLO_ROUTED_ARGUMENTS + i] = expert->arguments.items[i];

	dot = hlo_build(b, HLO_OTHER, hlo_array_shape(type, 2, dims), count, operands);
	dot->opcode_name = "routed-dot";
	dot->dot = b->origin->dot;
	dot->detail = (few ? HLO_ROUTED_FEW_ROWS : 0) | (expert->filled ? HLO_ROUTED_SELDOM : 0);
	dot->dimensions = hlo_ints_of(arena, expert->dims.count, expert->dims.items);
	hod_vec_push(arena, &dot->callees, expert->computation);
	if (!hlo_allows_tf32(b->origin))
		hlo_set_attribute(arena, dot, "operand_precision", "{highest,highest}");
	return hlo_resize(b, dot, 0, length);
}

/* The rows that @masked is made of. A cast that came after the mask, and keeps zeros, is repeated. */
static struct hlo_instr *unmask(struct hlo_builder *b, struct hlo_instr *masked,
				struct hlo_masking *masking)
{
	struct hlo_instr *rows;

	if (hlo_find_masking(masked, masking)) {
		rows = hlo_build_reshape(b, hlo_take(b, masking->copies, 0, 0, 1, 1), 2,
					 masked->shape.dims + 1);
		return masking->ragged == 1 ? rows :
					      hlo_build_transpose(b, rows, (int64_t[]){ 1, 0 });
	}
	if (masked->opcode != HLO_ELEMENTWISE ||
	    (masked->scalar_op != HOD_CONVERT && masked->scalar_op != HOD_DECODE))
		return NULL;
	rows = unmask(b, hlo_operand(masked, 0), masking);
	if (!rows)
		return NULL;
	rows = hlo_build_elementwise(b, masked->scalar_op, masked->shape.type, &rows);
	rows->detail = masked->detail;
	return rows;
}

static struct hlo_instr *route_ragged(struct hlo_builder *b, struct hlo_instr *dot)
{
	const struct hlo_ints *summed = dot->dot->contracting;
	struct hlo_instr *stack = hlo_operand(dot, 1), *rows;
	struct hlo_masking masking;
	struct hlo_expert expert;
	int64_t order[3];

	if (stack->shape.rank != 3 || summed->count != 2 || dot->shape.rank != 2 ||
	    stack->shape.dims[summed[1].items[0]] < 2)
		return dot;
	rows = unmask(b, hlo_operand(dot, 0), &masking);
	if (!rows || summed[0].items[1] == masking.ragged)
		return dot;
	order[0] = summed[1].items[0];
	order[1] = summed[1].items[1];
	order[2] = 3 - order[0] - order[1];
	expert = hlo_expert_of_stack(b, stack, (int)order[0]);
	return hlo_build_routed_dot(b, &expert, order, rows, masking.groups, dot->shape.type);
}

static struct hlo_instr *route(struct hlo_builder *b, struct hlo_instr *instr, void *data)
{
	(void)data;
	if (instr->opcode != HLO_DOT || instr->shape.type == HOD_PRED ||
	    !hlo_shape_elements(&hlo_operand(instr, 0)->shape) ||
	    !hlo_shape_elements(&hlo_operand(instr, 1)->shape))
		return instr;
	return instr->dot->ragged ? route_ragged(b, instr) : hlo_route_gathered(b, instr);
}

int hlo_pass_experts(struct hlo_module *module, struct hod_diag *diag)
{
	return hlo_rewrite(module, route, NULL, diag);
}
