// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/combine/combiner.h"

/* The length of the map that a combiner is compiled as: far more than one tile. */
#define MAP_LENGTH HOD_MIB
/* Below this many elements a scalar loop beats starting a tile. */
#define FEW_ELEMENTS 32

static bool is_argument(const struct hod_node *node, int number)
{
	return node->kind == HOD_NODE_INPUT && node->detail == number;
}

static void recognise(struct hod_combiner *combiner, const struct hod_expr *expr,
		      const struct hod_node *result)
{
	combiner->overwrites = is_argument(result, 1);
	if (combiner->overwrites)
		combiner->scalar = hod_overwriting_loops(hod_type_size(result->type));
	if (result->kind != HOD_NODE_APPLY || hod_node_arity(result) != 2)
		return;
	for (int first = 0; first < 2; first++)
		if (is_argument(&expr->nodes[result->args[0]], first) &&
		    is_argument(&expr->nodes[result->args[1]], !first))
			combiner->op = result->op;
	combiner->scalar = hod_scalar_loops(combiner->op, result->type);
	if (combiner->scalar.ordered && hod_type_size(result->type) >= 4)
		combiner->loop = combiner->cpu->lanes.apply[combiner->op][result->type];
}

int hod_combiner_init(struct hod_combiner *combiner, struct hod_cpu *cpu,
		      const struct hod_expr *expr, int n_results, int n_arguments,
		      struct hod_diag *diag)
{
	struct hod_op op = { .kind = HOD_OP_MAP, .n_operands = n_results + n_arguments };
	struct hod_arena *arena;
	int ret;

	if (n_results > HOD_MAX_COMBINED || n_arguments > 2 * HOD_MAX_COMBINED)
		return hod_fail(
			diag, -E2BIG,
			"a computation combines %d tensors at once; the CPU back end takes %d",
			n_arguments / 2, HOD_MAX_COMBINED);
	*combiner = (struct hod_combiner){ .cpu = cpu,
					   .n_results = n_results,
					   .n_planes = op.n_operands,
					   .sizes = hod_new(cpu->arena, uint8_t, op.n_operands),
					   .op = HOD_SCALAR_OP_COUNT };
	arena = hod_arena_child(cpu->arena);
	op.operands = hod_new(arena, struct hod_view, op.n_operands);
	op.expr = (struct hod_expr){ expr->count, hod_dup(arena, expr->nodes, expr->count) };
	hod_for_each_operand(view, &op)
		*view = (struct hod_view){ .rank = 1, .dims = { MAP_LENGTH }, .strides = { 1 } };
	for (struct hod_node *node = op.expr.nodes; node < op.expr.nodes + expr->count; node++) {
		if (node->kind == HOD_NODE_INPUT)
			node->detail += n_results;
		if (node->kind == HOD_NODE_INPUT || node->kind == HOD_NODE_OUTPUT)
			op.operands[node->detail].type = node->type;
		if (node->kind == HOD_NODE_APPLY && hod_type_is_float(node->type) && n_results == 1)
			combiner->rounds |= !hod_op_chooses(node->op);
		if (node->kind == HOD_NODE_OUTPUT && n_results == 1 && n_arguments == 2)
			recognise(combiner, expr, &expr->nodes[node->args[0]]);
	}
	for (int i = 0; i < op.n_operands; i++)
		combiner->sizes[i] = hod_type_size(op.operands[i].type);
	ret = hod_map_compile(cpu, &op, &combiner->map, diag);
	hod_arena_destroy(arena);
	return ret;
}

static void run_as_map(const struct hod_combiner *combiner, int part,
		       const struct hod_plane *planes, int64_t rows, int64_t cols)
{
	bool flip = cols < HOD_CHUNK / 2 && rows > cols;
	struct hod_map_access accesses[HOD_MAX_COMBINER_PLANES];
	struct hod_map_axis axes[HOD_MAX_COMBINER_PLANES][2];
	void *operands[HOD_MAX_COMBINER_PLANES];

	for (int i = 0; i < combiner->n_planes; i++) {
		int shift = __builtin_ctz(combiner->sizes[i]);

		axes[i][0] = (struct hod_map_axis){ rows, planes[i].row >> shift };
		axes[i][1] = (struct hod_map_axis){ cols, planes[i].col >> shift };
		accesses[i] = (struct hod_map_access){ { &axes[i][flip], 1 },
						       { &axes[i][!flip], 1 } };
		operands[i] = planes[i].at;
	}
	hod_map_run_planes(combiner->cpu, &combiner->map, part, operands, accesses,
			   flip ? cols : rows, flip ? rows : cols);
}

/* Returns false unless the planes are rows of whole chunks. */
static bool run_as_loop(const struct hod_combiner *combiner, const struct hod_plane *planes,
			int64_t rows, int64_t cols)
{
	ptrdiff_t size = combiner->sizes[0];
	struct hod_strip strips[3];

	if (!combiner->loop || cols % HOD_CHUNK || !rows || !cols ||
	    hod_max(rows, cols) > INT32_MAX)
		return false;
	for (int i = 0; i < 3; i++) {
		if (planes[i].col != size)
			return false;
		strips[i] = (struct hod_strip){ planes[i].at, planes[i].row, HOD_CHUNK * size };
	}
	combiner->loop(&(struct hod_destination){ strips[0], strips[0].at, 0 }, &strips[1],
		       &strips[2], &strips[2], (int)rows, (int)cols);
	return true;
}

void hod_combine(const struct hod_combiner *combiner, int part, const struct hod_plane *planes,
		 int64_t rows, int64_t cols)
{
	if (combiner->overwrites)
		hod_lanes_copy(&combiner->cpu->lanes, combiner->sizes[0])(&planes[0], &planes[2],
									  rows, cols);
	else if (combiner->scalar.ordered && rows * cols < FEW_ELEMENTS)
		combiner->scalar.ordered(planes, rows, cols);
	else if (!run_as_loop(combiner, planes, rows, cols))
		run_as_map(combiner, part, planes, rows, cols);
}

void hod_accumulate(const struct hod_combiner *combiner, int part, const struct hod_plane *totals,
		    const struct hod_plane *elements, int64_t rows, int64_t cols)
{
	struct hod_plane planes[HOD_MAX_COMBINER_PLANES];
	int count = combiner->n_results;

	for (int i = 0; i < count; i++) {
		planes[i] = totals[i];
		planes[count + i] = totals[i];
		planes[2 * count + i] = elements[i];
	}
	hod_combine(combiner, part, planes, rows, cols);
}

void hod_plane_copy(const struct hod_cpu *cpu, enum hod_type type, struct hod_plane to,
		    struct hod_plane from, int64_t rows, int64_t cols)
{
	if (to.at != from.at)
		hod_lanes_copy(&cpu->lanes, hod_type_size(type))(&to, &from, rows, cols);
}
