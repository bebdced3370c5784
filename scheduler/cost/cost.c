// SPDX-License-Identifier: MIT
/* The time of one kernel, transfer or collective. */
#include <math.h>

#include "compiler/passes/tile/axis.h"
#include "compiler/program/routine.h"
#include "compiler/program/sum.h"
#include "scheduler/cost/cost.h"
#include "scheduler/cost/cpu.h"
#include "scheduler/cost/gpu.h"

/*
 * Bringing an element of a matrix product's operand into the cache costs as much as this many
 * multiply-adds, so a product with so many rows, columns or terms runs at half the full rate.
 */
#define HALF_RATE_SIDE 10.0
#define HALF_RATE_DEPTH 8.0

/* Arithmetic and memory traffic overlap, but not fully: this much of the lesser still shows. */
#define EXPOSED_PART 0.4

/* What a step costs, in simple vectorised operations, when it is taken one element at a time. */
#define SCALAR_WEIGHT 12.0
/* A CPU takes short strides and transposes with shuffles, but each short row of a gather apart. */
#define CPU_SHUFFLED_WEIGHT 3.0
#define CPU_TRANSPOSED_WEIGHT 7.0
#define CPU_CONSTANT_DIVISOR 2.0
#define CPU_SQRT_WEIGHT 4.0
#define CPU_SHORT_STRIDE 4
#define CPU_SHORT_ROW 16
/* A CPU keeps long runs of simple operations in registers, which saves this share of the later ones. */
#define CPU_SHORT_RUN 10
#define CPU_SAVED_IN_RUN 0.4
/* What a step of a combiner costs when its operands are gathered from windows. */
#define WINDOW_WEIGHT 5.0
/* What starting on a row of a map costs, in elements. */
#define ROW_OVERHEAD 8.0

static double dims_product(const struct hod_view *view, uint32_t skipped)
{
	double product = 1;

	for (int d = 0; d < view->rank; d++)
		if (!(skipped >> d & 1))
			product *= (double)view->dims[d];
	return product;
}

/* The dimensions along which the address of @view changes, by its strides or its indices. */
static uint32_t varying_dims(const struct hod_op *op, const struct hod_view *view, bool by_strides)
{
	uint32_t dims = 0;

	for (int d = 0; by_strides && d < view->rank; d++)
		dims |= (uint32_t)(view->strides[d] != 0) << d;
	for (int t = 0; t < view->n_terms; t++) {
		int index = view->terms[t].operand;

		for (int d = 0; index != HOD_NONE && d < view->rank; d++)
			dims |= (uint32_t)(op->operands[index].strides[d] != 0) << d;
	}
	return dims;
}

static double touched_bytes(const struct hod_op *op)
{
	double bytes = 0;

	hod_for_each_operand(view, op) {
		if (view->buffer == HOD_NONE && op->kind == HOD_OP_MAP)
			continue;
		bytes += dims_product(view, ~varying_dims(op, view, true)) *
			 hod_type_size(view->type);
	}
	return bytes;
}

static double scalar_op_weight(enum hod_scalar_op op, enum hod_type type)
{
	switch (op) {
	case HOD_DIVIDE:
		return hod_type_is_float(type) ? 4 : 30;
	case HOD_SQRT:
	case HOD_RSQRT:
	case HOD_REDUCE_PRECISION:
		return 5;
	case HOD_EXP:
	case HOD_EXP2:
	case HOD_LOG:
	case HOD_LOG2:
	case HOD_ENCODE:
	case HOD_TANH:
	case HOD_LOGISTIC:
		return 6;
	case HOD_ERF:
	case HOD_SIN:
	case HOD_COS:
	case HOD_EXPM1:
	case HOD_LOG1P:
		return 10;
	case HOD_ACOS:
	case HOD_ACOSH:
	case HOD_ASIN:
	case HOD_ASINH:
	case HOD_ATAN2:
	case HOD_ATANH:
	case HOD_CBRT:
	case HOD_COSH:
	case HOD_SINH:
	case HOD_TAN:
	case HOD_POWER:
	case HOD_REMAINDER:
		return 25;
	default:
		return 1;
	}
}

static double node_weight(const struct hod_node *node)
{
	double width = hod_type_size(node->type) == 8 ? 2 : 1;

	if (node->kind == HOD_NODE_APPLY)
		return width * scalar_op_weight(node->op, node->type);
	return node->kind == HOD_NODE_REDUCE ? width : 0;
}

/* Of one call of a combiner or a comparator. */
static double expr_weight(const struct hod_expr *expr)
{
	double weight = 1;

	for (int i = 0; i < expr->count; i++)
		weight += node_weight(&expr->nodes[i]);
	return weight;
}

/* Loads and stores are free unless the vectorised dimension is strided or gathered. */
static double access_weight(const struct hod_op *map, const struct hod_view *view, bool on_cpu)
{
	uint32_t indexed = varying_dims(map, view, false);
	int last = view->rank - 1;

	if (last < 0 || view->dims[last] == 1)
		return 0;
	if (indexed >> last & 1 || (on_cpu && indexed && view->dims[last] < CPU_SHORT_ROW))
		return SCALAR_WEIGHT;
	if (hod_abs(view->strides[last]) <= 1)
		return 0;
	if (!on_cpu)
		return SCALAR_WEIGHT;
	return hod_min(hod_abs(view->strides[last]), view->dims[last]) <= CPU_SHORT_STRIDE ?
		       CPU_SHUFFLED_WEIGHT :
		       CPU_TRANSPOSED_WEIGHT;
}

/* A CPU divides 32-bit integers as vectors of f64, or multiplies, and has own loops for some functions. */
static double map_node_weight(const struct hod_expr *expr, const struct hod_node *node, bool on_cpu)
{
	bool divides = node->op == HOD_DIVIDE || node->op == HOD_REMAINDER;

	if (!on_cpu || node->kind != HOD_NODE_APPLY || hod_type_size(node->type) == 8)
		return node_weight(node);
	if (divides && hod_type_is_integer(node->type))
		return expr->nodes[node->args[1]].kind == HOD_NODE_CONSTANT ? CPU_CONSTANT_DIVISOR :
									      SCALAR_WEIGHT;
	if (node->op == HOD_SQRT)
		return CPU_SQRT_WEIGHT;
	return node->op == HOD_REMAINDER || node->op == HOD_ATAN2 ? SCALAR_WEIGHT :
								    node_weight(node);
}

/* What is left on a CPU of the @work that a map has at each point. */
static double cpu_point_work(const struct hod_op *map, double work)
{
	bool in_bytes = true;
	int simple = 0;

	for (int i = 0; i < map->expr.count; i++) {
		in_bytes &= hod_type_size(map->expr.nodes[i].type) == 1;
		simple += node_weight(&map->expr.nodes[i]) == 1;
	}
	/* A vector holds four times as many. */
	if (in_bytes)
		return work / 4;
	/* A fold widens 16 bits as it reads them. */
	if (map->reduced && map->n_operands == 2 && hod_type_size(map->operands[1].type) == 2 &&
	    work <= 3)
		return work / 2;
	return work - CPU_SAVED_IN_RUN * fmax(fmin(simple, work) - CPU_SHORT_RUN, 0);
}

static double map_work(const struct hod_op *map, bool on_cpu)
{
	const struct hod_view *space = &map->operands[0];
	double points = dims_product(space, 0), per_point = 1, per_row = 0;
	bool in_row[HOD_MAX_NODES];

	for (int i = 0; i < map->expr.count && i < HOD_MAX_NODES; i++) {
		const struct hod_node *node = &map->expr.nodes[i];
		bool varies = false;

		if (node->kind == HOD_NODE_INPUT)
			varies = !map->reduced ||
				 (varying_dims(map, &map->operands[node->detail], true) &
				  map->reduced);
		for (int a = 0; a < hod_node_arity(node); a++)
			varies |= in_row[node->args[a]];
		*(varies ? &per_point : &per_row) += map_node_weight(&map->expr, node, on_cpu);
		in_row[i] = varies && node->kind != HOD_NODE_REDUCE;
	}
	if (on_cpu)
		per_point = cpu_point_work(map, per_point);
	if (space->rank)
		per_point *= 1 + ROW_OVERHEAD / (double)space->dims[space->rank - 1];
	hod_for_each_operand(view, map)
		per_point += access_weight(map, view, on_cpu);
	return points * per_point +
	       (map->reduced ? dims_product(space, map->reduced) * per_row : per_row);
}

static double window_size(const struct hod_op *op, bool skip_holes)
{
	double size = 1;

	for (int d = 0; d < op->n_window; d++)
		size *= skip_holes ? fmax((double)op->window[d].size /
						  (double)op->window[d].base_dilation,
					  1) :
				     (double)op->window[d].size;
	return size;
}

static double log2_of_row(const struct hod_view *view)
{
	return view->rank ? log2((double)view->dims[view->rank - 1] + 1) : 1;
}

/* Each running total follows from the one before, unless that would reverse the fold. */
static bool is_one_pass(const struct hod_op *op)
{
	int dim = hod_running_dim(op);

	return dim != HOD_NONE && (op->window[dim].pad_low || op->order != HOD_FOLD_IN_TURN);
}

/* In simple element-wise operations. */
static double element_work(const struct hod_op *op, bool on_cpu)
{
	const struct hod_view *first = op->operands;

	switch (op->kind) {
	case HOD_OP_MAP:
		return map_work(op, on_cpu);
	case HOD_OP_REDUCE:
	case HOD_OP_SCATTER:
		return dims_product(first, 0) * expr_weight(&op->expr) * 2;
	case HOD_OP_REDUCE_WINDOW:
		if (is_one_pass(op))
			return dims_product(first, 0) * expr_weight(&op->expr) * SCALAR_WEIGHT;
		return dims_product(first, 0) * window_size(op, false) * expr_weight(&op->expr) *
		       WINDOW_WEIGHT;
	case HOD_OP_SELECT_AND_SCATTER:
		return dims_product(&op->operands[2], 0) * window_size(op, false) *
		       (expr_weight(&op->select) + expr_weight(&op->expr)) * WINDOW_WEIGHT * 3;
	case HOD_OP_SORT:
		return dims_product(first, 0) * log2_of_row(first) * expr_weight(&op->expr) *
		       SCALAR_WEIGHT;
	case HOD_OP_CALL:
		return hod_routine_flops(op);
	case HOD_OP_TOPK:
		return dims_product(&op->operands[2], 0) * log2_of_row(first) * SCALAR_WEIGHT;
	default:
		return 0;
	}
}

/* The floating-point operations that would take as long at the full rate. */
static double product_work(double count, double m, double n, double k)
{
	return 2 * count * m * n * k *
	       (1 + HALF_RATE_SIDE / m + HALF_RATE_SIDE / n + HALF_RATE_DEPTH / k);
}

static double dot_work(const struct hod_op *dot)
{
	const struct hod_view *space = &dot->operands[0];
	const int64_t *mnk = space->dims + space->rank - 3;

	return product_work((double)hod_product(space->dims, space->rank - 3), (double)mnk[0],
			    (double)mnk[1], (double)mnk[2]);
}

/* The positions are taken to be shared evenly among the groups. */
static double grouped_dot_work(const struct hod_op *dot)
{
	const int64_t *dims = dot->operands->dims;
	double sides[] = { (double)dims[0], (double)dims[1], (double)dims[2], (double)dims[3] };
	double *ragged = &sides[hod_ragged_dim(dot)], each = *ragged / (double)dot->all_groups;

	*ragged = fmax(each, 1);
	return product_work(sides[0] * fmin(each, 1), sides[1], sides[2], sides[3]);
}

/* Each group is a product of (positions, taps) by (taps, features). */
static double convolution_work(const struct hod_op *op)
{
	const struct hod_view *out = &op->operands[0], *kernel = &op->operands[2];
	double groups = (double)hod_max(op->feature_groups * op->batch_groups, 1);

	return product_work(groups, dims_product(out, 1u << 1), (double)out->dims[1] / groups,
			    (double)kernel->dims[1] * window_size(op, true));
}

/*
 * A map that stands for a dot. On a CPU each weight takes about two multiply-adds' time to widen,
 * and twice that if it is rounded to 16 bits. On a GPU its expression runs once for all rows.
 */
static double narrow_seconds(const struct hod_target *target, const struct hod_op *map)
{
	double weights = dims_product(map->operands, hod_sum_rows(map));
	double rows = dims_product(map->operands, 0) / weights, widening = 2;

	if (hod_target_runs_gpu_kernels(target))
		return weights * (expr_weight(&map->expr) / 2 + rows) / target->element_rate;
	for (const struct hod_node *node = map->expr.nodes;
	     node < map->expr.nodes + map->expr.count; node++)
		if (node->kind == HOD_NODE_APPLY && node->op != HOD_SELECT &&
		    hod_type_is_float(node->type) && hod_type_size(node->type) == 2)
			widening = 4;
	return 2 * weights * (widening * fmin(rows, 2) + rows) / target->flops[HOD_F32];
}

/* The time of @op, which the target's rates put at @seconds. */
static double corrected(const struct hod_costs *costs, const struct hod_op *op, double seconds)
{
	/* A kernel that runs again is younger than the profile, but makes the same value. */
	int origin = op->origin >= costs->n_measured && costs->modelled ? op->operands[0].origin :
									  op->origin;

	if (origin < 0 || origin >= costs->n_measured || costs->measured[origin] < 0)
		return seconds;
	if (costs->modelled && costs->modelled[origin] > 0)
		return costs->measured[origin] * (seconds / costs->modelled[origin]);
	return costs->measured[origin] * op->share;
}

double hod_cost_kernel(const struct hod_costs *costs, const struct hod_op *kernel)
{
	const struct hod_target *target = &costs->target;
	double seconds, memory_seconds;

	if (kernel->kind == HOD_OP_DOT)
		seconds = dot_work(kernel) / target->flops[kernel->operands[1].type];
	else if (kernel->kind == HOD_OP_GROUPED_DOT)
		seconds = grouped_dot_work(kernel) / target->flops[kernel->operands[1].type];
	else if (kernel->kind == HOD_OP_CONVOLUTION)
		seconds = convolution_work(kernel) / target->flops[kernel->operands[1].type];
	else if (hod_op_sums_products(kernel))
		seconds = narrow_seconds(target, kernel);
	else
		seconds = element_work(kernel, !target->multiprocessors) / target->element_rate;
	if (!target->multiprocessors)
		seconds = hod_cpu_arithmetic_seconds(target, kernel, seconds);
	memory_seconds = touched_bytes(kernel) / target->memory_bandwidth;
	if (hod_target_runs_gpu_kernels(target))
		hod_gpu_adjust_seconds(target, kernel, &seconds, &memory_seconds);
	seconds = fmax(seconds, memory_seconds) + EXPOSED_PART * fmin(seconds, memory_seconds);
	return corrected(costs, kernel, target->launch_seconds + seconds);
}

static double view_bytes(const struct hod_view *view)
{
	return dims_product(view, 0) * hod_type_size(view->type);
}

/* A ring: in each step every member passes one block to its neighbour. */
double hod_cost_collective(const struct hod_costs *costs, const struct hod_op *collective)
{
	const struct hod_link *link = &costs->target.links[HOD_LINK_NETWORK];
	double members = (double)hod_max(collective->groups.size, 1);
	double bytes, steps = members - 1;

	bytes = fmax(view_bytes(&collective->operands[0]), view_bytes(&collective->operands[1]));
	if (collective->collective == HOD_COLLECTIVE_PERMUTE)
		return corrected(costs, collective, link->latency + bytes / link->bandwidth);
	/* These two scatter the blocks first, then gather them. */
	if (collective->collective == HOD_ALL_REDUCE ||
	    collective->collective == HOD_COLLECTIVE_BROADCAST)
		steps *= 2;
	return corrected(costs, collective,
			 costs->target.launch_seconds +
				 steps * (link->latency + bytes / members / link->bandwidth));
}

enum hod_link_kind hod_link_between(enum hod_tier from, enum hod_tier to)
{
	if (to == HOD_TIER_SPILL)
		return HOD_LINK_FILE_WRITE;
	if (from == HOD_TIER_SPILL || from == HOD_TIER_INPUT)
		return HOD_LINK_FILE_READ;
	return to == HOD_TIER_DEVICE ? HOD_LINK_HOST_TO_DEVICE : HOD_LINK_DEVICE_TO_HOST;
}

double hod_cost_link(const struct hod_costs *costs, enum hod_link_kind kind, int64_t bytes,
		     int64_t runs)
{
	return hod_link_seconds(&costs->target.links[kind], bytes, runs);
}

/* How many elements of @view follow each other in memory. */
static int64_t run_length(const struct hod_op *transfer, const struct hod_view *view)
{
	uint32_t indexed = varying_dims(transfer, view, false);
	int64_t length = 1;

	for (int d = view->rank - 1; d >= 0; d--) {
		if (view->dims[d] == 1)
			continue;
		if (view->strides[d] != length || indexed >> d & 1)
			break;
		length *= view->dims[d];
	}
	return length;
}

int64_t hod_transfer_runs(const struct hod_op *transfer)
{
	const struct hod_view *to = &transfer->operands[0], *from = &transfer->operands[1];

	return hod_view_elements(to) /
	       hod_min(run_length(transfer, to), run_length(transfer, from));
}

enum hod_link_kind hod_transfer_link(const struct hod_program *program,
				     const struct hod_op *transfer)
{
	const struct hod_buffer *buffers = program->buffers.items;

	return hod_link_between(buffers[transfer->operands[1].buffer].tier,
				buffers[transfer->operands[0].buffer].tier);
}

double hod_cost_transfer(const struct hod_costs *costs, const struct hod_program *program,
			 const struct hod_op *transfer)
{
	const struct hod_view *to = &transfer->operands[0];

	return hod_cost_link(costs, hod_transfer_link(program, transfer), hod_view_bytes(to),
			     hod_transfer_runs(transfer));
}
