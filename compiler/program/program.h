/* SPDX-License-Identifier: MIT */
/*
 * The program: a tree of operations on views of buffers.
 *
 * HLO is lowered to it, the later passes and the scheduler rewrite it, and a plan is a program
 * whose buffers have tiers and offsets. Plan files store the numbers of its enums: add at the end.
 */
#ifndef HOD_COMPILER_PROGRAM_PROGRAM_H
#define HOD_COMPILER_PROGRAM_PROGRAM_H

#include "compiler/base/arena.h"
#include "compiler/base/attributes.h"
#include "compiler/base/scalar.h"
#include "compiler/program/tier.h"

#define HOD_MAX_LOOP_DEPTH 32
#define HOD_MAX_DISTANCE 8
/* Of one expression; a HOD_OP_MAP also has at most HOD_MAX_MAP_OPERANDS operands. */
#define HOD_MAX_NODES 256
#define HOD_MAX_MAP_OPERANDS 32
/* Of any operation but a barrier. */
#define HOD_MAX_OPERANDS (3 * HOD_MAX_NODES)
#define HOD_MAX_TERMS 64
#define HOD_MAX_SLOTS 64
/* Of loops and branches together. */
#define HOD_MAX_NESTING 256
#define HOD_MAX_PROGRAM_RANKS (1 << 20)
/* Bounds sizes, offsets, strides and element counts, so that their sums and bytes fit 64 bits. */
#define HOD_MAX_EXTENT (INT64_C(1) << 56)

/**
 * struct hod_origin - The instruction of the input module that a value or an operation comes from.
 * @name: Unique in the program and the same at every budget; profiles use it.
 * @instruction: Its name in the input module.
 * @call_path: The calls that it was inlined through, or NULL.
 * @op_name: JAX's name for it, such as "params['wte.weight']", or NULL.
 * @place: Its place in the module and in the Python source.
 * @metadata: The text of that HLO attribute, or NULL. Not kept in plan files.
 * @backend_config: Likewise.
 * @frontend_attributes: Likewise.
 * @n_predecessors: Control predecessors. Not kept in plan files.
 * @predecessors: Their origins.
 */
struct hod_origin {
	const char *name;
	const char *instruction;
	const char *call_path;
	const char *op_name;
	struct hod_place place;
	const char *metadata;
	const char *backend_config;
	const char *frontend_attributes;
	int n_predecessors;
	int *predecessors;
};

/**
 * struct hod_buffer - A range of bytes in one tier.
 * @size: Bytes in one slot; may be 0.
 * @offset: In its tier; 0 in HOD_TIER_INPUT. Buffers that are never live together may overlap.
 * @slots: 1, or how many rotating copies it has. Iteration i of the loop at @slot_depth uses the
 *         one at @offset + (i % @slots) * @size, and @size is then a multiple of the alignment.
 * @slot_depth: That loop's depth; the outermost loop has depth 0, and branches do not count.
 * @tier: Where it lies.
 * @origin: The first value that it holds, or HOD_NONE for scratch.
 * @home: In a plan, for a device copy of all or part of another buffer: that buffer, else HOD_NONE.
 * @on_host: The module wants it in host memory. Only the scheduler reads this.
 */
struct hod_buffer {
	int64_t size;
	int64_t offset;
	int slots;
	int slot_depth;
	enum hod_tier tier;
	int origin;
	int home;
	bool on_host;
};

/**
 * struct hod_term - A part of a view's offset that is known only at run time.
 * @operand: The operand that supplies an index, or HOD_NONE for the counter of a loop. Such an
 *           operand has an integer type, the role HOD_INDEX, the dimensions of the view, and at
 *           most counter terms itself. Where its strides are all 0 the term is a dynamic slice;
 *           else each element has an index of its own, as in a gather.
 * @depth: Of that loop, which is counted; its counter runs from 0.
 * @bias: Subtracted from the index. Not negative, and 0 except in the targets of a scatter.
 * @max: The term adds clamp(index - @bias, 0, @max) * @stride. A scatter skips the element
 *       instead of clamping. For a counter, @max is at least the trip count less one.
 * @stride: In elements.
 */
struct hod_term {
	int operand;
	int depth;
	int64_t bias;
	int64_t max;
	int64_t stride;
};

enum hod_role {
	HOD_READ = 1,
	HOD_WRITE = 2,
	HOD_UPDATE = HOD_READ | HOD_WRITE,
	HOD_INDEX = HOD_READ | 4, /* Read only through the terms of other operands. */
};

/**
 * struct hod_view - An operand: element i lies at @offset + sum(i[d] * @strides[d]) + its terms.
 * @buffer: Index into the program's buffers. In a read operand of a HOD_OP_MAP, HOD_NONE makes an
 *          iota: the element's value is that position, converted to @type.
 * @type: Of the elements, and the unit of offsets and strides.
 * @role: What the operation does with it.
 * @rank: Dimensions.
 * @origin: The value that it holds.
 * @fetch: The annotation that brings it from the host, as an index into the program's fetches
 *         plus one, or 0. Only the scheduler reads this.
 * @n_terms: Run-time parts of the offset.
 * @terms: Never edited in place: copies of a view share them.
 * @offset: From the start of the buffer's slot.
 * @dims: All at least 1; operations on empty tensors are never emitted.
 * @strides: May be 0 or negative where the view is read.
 *
 * An operation that writes a buffer reads it, if at all, only through views equal to the written.
 */
struct hod_view {
	int buffer;
	enum hod_type type;
	enum hod_role role;
	int rank;
	int origin;
	int fetch;
	int n_terms;
	const struct hod_term *terms;
	int64_t offset;
	int64_t dims[HOD_MAX_RANK];
	int64_t strides[HOD_MAX_RANK];
};

enum hod_node_kind {
	HOD_NODE_INPUT, /* Operand, or a combiner's argument, number @detail. */
	HOD_NODE_CONSTANT, /* @bits. */
	HOD_NODE_APPLY, /* @op of @args, as in HLO; @detail as in hlo_instr. Widths never change. */
	/*
	 * Folds @args[0] over the reduced dimensions with @op (add, multiply, maximum, minimum, and,
	 * or, xor), starting from @args[1], which does not vary along them. Never f16 or bf16.
	 */
	HOD_NODE_REDUCE,
	HOD_NODE_OUTPUT, /* Stores @args[0] to operand, or a combiner's result, number @detail. */
};

/* One step of an expression. Its value is rounded to @type, whatever it is fused with. */
struct hod_node {
	enum hod_node_kind kind;
	enum hod_scalar_op op;
	enum hod_type type;
	int args[3]; /* Earlier nodes. */
	int detail;
	uint64_t bits;
};

/* Never edited in place once an operation holds it. */
struct hod_expr {
	int count;
	struct hod_node *nodes;
};

/* Of a dot or a convolution. Sums are kept in the accumulator's type in any case. */
enum hod_dot_precision {
	HOD_DOT_HIGHEST, /* The factors count in full. */
	HOD_DOT_TF32, /* f32 factors may be rounded to 10 bits of mantissa. */
};

/* How far a kernel may stray from row-major order when it applies a combiner. */
enum hod_fold_order {
	HOD_FOLD_IN_TURN,
	HOD_FOLD_ANY_GROUPING, /* The combiner is associative: neighbours may be combined first. */
	HOD_FOLD_ANY_ORDER, /* It is commutative too. Both hold but for rounding. */
};

/*
 * Most kernels come first. A kernel's operands are all on the device: what it writes, then what it
 * reads, then indices. Only those of maps and scatters have terms with an operand.
 *
 * In maps, dots, reduces and scatters all operands have the same dimensions, the iteration space.
 */
enum hod_op_kind {
	/*
	 * Evaluates @expr at each point; the last dimension is the one to vectorise. A node that does
	 * not vary along the dimensions in @reduced may be stored to a view with stride 0 there.
	 * Only if @reduced are the last dimensions may the result of a reduce node feed a node that
	 * varies along them (softmax, layer norm). Every load of a point precedes its stores.
	 */
	HOD_OP_MAP,
	/*
	 * (out, lhs, rhs[, addend]) over (batch..., m, n, k): out = addend + sum over k of lhs * rhs.
	 * lhs and rhs have one type, and may have stride 0 along batch dimensions. In each of out,
	 * lhs and rhs one of its two matrix dimensions has stride 1 or size 1. The addend has out's
	 * type; it is out's own view, or a row (stride 0 in all but n).
	 */
	HOD_OP_DOT,
	/*
	 * (out, input, kernel) as (batch, feature, spatial...) and (out, in, spatial...), each dense in
	 * some order of its dimensions. Uses @window (never reversed) and the group counts.
	 */
	HOD_OP_CONVOLUTION,
	/*
	 * (N outs, N inputs, N initial values): folds @reduced in row-major order with @expr, a
	 * combiner of (N accumulators, N elements). Outs and initial values have stride 0 there.
	 */
	HOD_OP_REDUCE,
	/* (N outs, N inputs, N scalar initial values), with @window and @expr as a combiner. */
	HOD_OP_REDUCE_WINDOW,
	/* (out, operand, source, scalar initial value), with @window, @select and @expr. */
	HOD_OP_SELECT_AND_SCATTER,
	/*
	 * (N targets, N updates, indices...): at each point in row-major order, the targets become
	 * @expr of (N targets, N updates). Targets have the role HOD_UPDATE.
	 */
	HOD_OP_SCATTER,
	/* (N outs, N inputs): a stable sort of the last dimension; @expr is HLO's comparator. */
	HOD_OP_SORT,
	/* (values, s32 positions, input) along the last dimension, in total order, stable. */
	HOD_OP_TOPK,
	/* (u32 scalar): this rank's replica-id or partition-id. Rank = replica * partitions + partition. */
	HOD_OP_REPLICA_ID,
	HOD_OP_PARTITION_ID,
	/*
	 * (destination, source, indices...): starts a copy between two tiers, or within one. Both
	 * views have the same type and dimensions, ordered by falling stride, with no negative
	 * stride. Indices lie on the device and are read at the start.
	 */
	HOD_OP_TRANSFER,
	/*
	 * (out, in): starts @collective. Both are dense rank-1 views on the device; what is gathered,
	 * scattered or exchanged is equal consecutive blocks, in the order of the group's members.
	 * Reductions use @reduction and combine in that order. A rank that receives nothing gets zeros.
	 */
	HOD_OP_COLLECTIVE,
	/* Waits for the oldest start of @token that has not been waited for. */
	HOD_OP_WAIT,
	/*
	 * Repeats bodies[0] @trip_count times or, where that is HOD_NONE, while operand 0, a pred on
	 * the device, is true.
	 *
	 * A counted loop is pipelined by the distances of the operations directly in its body. It
	 * makes rounds r = -(largest distance) ... @trip_count - 1 - (smallest distance); in round
	 * r an operation acts for iteration r + @distance, if there is one, and sees that as the
	 * loop's counter.
	 *
	 * A counted loop is sparse if it has operand 0, @trip_count preds on the device that are
	 * read as it begins. It leaves out the iterations whose pred is false, none of which would
	 * change a result. Rounds, distances and slots count only the iterations that run.
	 */
	HOD_OP_LOOP,
	/* Runs the body that operand 0, an s32 on the device, names; the last if out of range. */
	HOD_OP_BRANCH,
	/*
	 * Touches no byte, and is in no plan. Orders what made its operands before what uses them; a
	 * written operand says instead that the buffer starts afresh and is filled piece by piece.
	 */
	HOD_OP_BARRIER,
	/*
	 * A kernel: (out, lhs, rhs, groups[, addend]) over (g, m, n, k), a dot for each g in which
	 * only the points count where the s32 in groups equals @first_group + g. Those vary along m
	 * alone and never fall, and @reduced is g and k; or likewise along k, and @reduced is k, and
	 * out has the type of its sums. lhs does not vary along g. The addend is out's own view.
	 */
	HOD_OP_GROUPED_DOT,
	/*
	 * A kernel: ([a byte that orders effects,] outs..., inputs...), with @routine and @flags, or
	 * what @target names. Each operand is row-major and dense, a routine's but for its batch.
	 */
	HOD_OP_CALL,
	HOD_OP_KIND_COUNT,
};

struct hod_op;
struct hod_sequence {
	struct hod_op **items;
	int count;
	int capacity;
};

/**
 * struct hod_op - One operation. Fields that its kind does not use are zero.
 * @kind: What it does.
 * @origin: The instruction that names it; for a transfer, the value that moves.
 * @n_operands: Their number.
 * @operands: Views, in the order that @kind gives.
 * @distance: See HOD_OP_LOOP; at most HOD_MAX_DISTANCE either way. Loops and branches have none.
 * @pipelined: Its start or its wait was moved to another iteration.
 * @scratch: In a plan, a device buffer that the kernel may use as it likes, or HOD_NONE.
 * @share: The part of its origin's work that it does: 1, or less for a tile.
 * @reduced: Bit d is set if dimension d is reduced.
 * @expr: The kernel's expression or combiner.
 * @select: The first computation of a select-and-scatter.
 * @n_window: Window dimensions.
 * @window: As in HLO.
 * @feature_groups: Of a convolution.
 * @batch_groups: Of a convolution.
 * @largest: Of a topk.
 * @precision: Of a dot or a convolution.
 * @order: Of a reduce, a reduce-window or a scatter.
 * @unique: The module promises that no two points of a scatter meet in one element.
 * @first_group: Of a grouped dot; 0 except in a tile.
 * @all_groups: Of a grouped dot: those among which its positions are shared, in all its tiles.
 * @routine: Of a call.
 * @flags: Of that routine.
 * @target: A call's custom_call_target or opcode; "constant" for one that the text left out.
 * @config: A callback's backend_config, or NULL.
 * @effect: The call does more than write its results. All such update one byte, operand 0.
 * @source: A call's struct hlo_instr, to write it as HLO again. Not kept in plan files.
 * @token: Names a start, for its wait. Each start has its own, below the program's @n_tokens.
 * @after: A transfer begins only when the latest start of this token, a transfer too, has
 *         finished; or HOD_NONE.
 * @collective: Which one.
 * @reduction: Its operation.
 * @groups: Its groups or pairs, as ranks.
 * @trip_count: Of a loop.
 * @usual_trips: Of a sparse loop: the iterations that the cost model takes it to run.
 * @n_bodies: Of a loop or a branch.
 * @bodies: Their operations.
 * @handover: A copy that only passes a value to a loop, a branch, an update or a result, and so
 *            leaves it in the same memory space. Not kept in plan files.
 * @id: For a pass's own use.
 */
struct hod_op {
	enum hod_op_kind kind;
	int origin;
	int n_operands;
	struct hod_view *operands;
	int distance;
	bool pipelined;
	int scratch;
	double share;

	uint32_t reduced;
	struct hod_expr expr;
	struct hod_expr select;
	int n_window;
	struct hod_window_dim *window;
	int64_t feature_groups;
	int64_t batch_groups;
	bool largest;
	enum hod_dot_precision precision;
	enum hod_fold_order order;
	bool unique;
	int64_t first_group;
	int64_t all_groups;

	enum hod_routine routine;
	int flags;
	const char *target;
	const char *config;
	bool effect;
	const void *source;

	int token;
	int after;
	enum hod_collective_kind collective;
	enum hod_scalar_op reduction;
	struct hod_groups groups;

	int64_t trip_count;
	int64_t usual_trips;
	int n_bodies;
	struct hod_sequence *bodies;

	bool handover;
	int id;
};

/* What is known of a parameter's value in the next step. Plan files store these numbers. */
enum hod_feed {
	HOD_FEED_UNSTATED,
	HOD_FEED_STATED, /* It is the result that aliases the parameter, or else unchanged. */
	HOD_FEED_DOUBTED, /* It may be state, and no result is known to be its next value. */
};

/**
 * struct hod_tensor - A parameter, a constant or a result. Tuples are flattened.
 * @name: A parameter's JAX name as written, such as "params['wte.weight']", or NULL.
 * @view: Its buffer, type, logical dimensions (0 is allowed here) and its entry layout's strides;
 *        dense, at offset 0. Only unchanged row-major parameters of one size may instead fill
 *        a buffer side by side, as its members. Each keeps a place of its own in HOD_TIER_INPUT,
 *        so no transfer from there reaches two of them.
 * @type: Its type in the module if that is none of a view's, else 0. @view then has its bytes.
 * @rank: With such a type, its dimensions in the module.
 * @dims: Their sizes.
 * @data: A constant's row-major elements.
 * @alias: For a result, the parameter whose buffer it shares, which a step overwrites; or HOD_NONE.
 * @on_host: The module places it in host memory.
 * @feed: For a parameter; see feed.h.
 *
 * A parameter or constant outside HOD_TIER_INPUT is loaded before the first step, and no other
 * buffer ever overlaps it. Results are valid when a step ends. All transfers have then finished.
 */
struct hod_tensor {
	const char *name;
	struct hod_view view;
	enum hod_type type;
	int rank;
	int64_t dims[HOD_MAX_RANK];
	const void *data;
	int alias;
	bool on_host;
	enum hod_feed feed;
};

/* A "to device" annotation, and how many loops and branches enclose it. */
struct hod_fetch {
	int origin;
	int nesting;
};

struct hod_program {
	struct hod_arena *arena;
	const char *name;
	int replicas;
	int partitions;
	HOD_VEC(struct hod_origin) origins;
	HOD_VEC(struct hod_buffer) buffers;
	HOD_VEC(struct hod_tensor) parameters;
	HOD_VEC(struct hod_tensor) constants;
	HOD_VEC(struct hod_tensor) results;
	HOD_VEC(struct hod_fetch) fetches;
	int n_tokens;
	struct hod_sequence main;
};

#define hod_for_each_operand(view, op)               \
	for (struct hod_view *view = (op)->operands; \
	     (view) && (view) < (op)->operands + (op)->n_operands; (view)++)

static inline bool hod_op_is_kernel(const struct hod_op *op)
{
	return op->kind < HOD_OP_TRANSFER || op->kind > HOD_OP_BARRIER;
}

static inline bool hod_op_multiplies(const struct hod_op *op)
{
	return op->kind == HOD_OP_DOT || op->kind == HOD_OP_CONVOLUTION ||
	       op->kind == HOD_OP_GROUPED_DOT;
}

/* A grouped dot's operand that names the groups, and the dimension that it varies along. */
#define HOD_GROUPS 3

static inline int hod_ragged_dim(const struct hod_op *grouped_dot)
{
	return grouped_dot->reduced & 1 ? 1 : 3;
}

static inline bool hod_loop_is_sparse(const struct hod_op *op)
{
	return op->kind == HOD_OP_LOOP && op->trip_count != HOD_NONE && op->n_operands;
}

/* The iterations that a loop is expected to run, or HOD_NONE if nothing is known. */
static inline int64_t hod_loop_trips(const struct hod_op *loop)
{
	return hod_loop_is_sparse(loop) ? loop->usual_trips : loop->trip_count;
}

static inline bool hod_op_is_start(const struct hod_op *op)
{
	return op->kind == HOD_OP_TRANSFER || op->kind == HOD_OP_COLLECTIVE;
}

static inline int64_t hod_view_elements(const struct hod_view *view)
{
	return hod_product(view->dims, view->rank);
}

static inline int64_t hod_view_bytes(const struct hod_view *view)
{
	return hod_view_elements(view) * hod_type_size(view->type);
}

/* The type and the dimensions that the module gives @tensor; the rest of the result is 0. */
static inline struct hod_view hod_tensor_shape(const struct hod_tensor *tensor)
{
	struct hod_view shape = { .type = tensor->type ?: tensor->view.type,
				  .rank = tensor->type ? tensor->rank : tensor->view.rank };

	memcpy(shape.dims, tensor->type ? tensor->dims : tensor->view.dims, sizeof(shape.dims));
	return shape;
}

static inline int hod_node_arity(const struct hod_node *node)
{
	if (node->kind == HOD_NODE_APPLY)
		return hod_scalar_op_arity(node->op);
	return node->kind == HOD_NODE_REDUCE ? 2 : node->kind == HOD_NODE_OUTPUT;
}

/* "map", "dot", "transfer", ... */
const char *hod_op_kind_name(enum hod_op_kind kind);
/* "device", "host", "spill" or "input". */
const char *hod_tier_name(enum hod_tier tier);
/* The origin's name, or "-" if there is none. */
const char *hod_origin_name(const struct hod_program *program, int origin);

/* The program as text for people: dumps and test failures. */
char *hod_program_print(struct hod_arena *arena, const struct hod_program *program);

/*
 * Checks that every index is in range, that every operation has the operands, types and
 * expression that its kind needs, and that every view stays inside its buffer whatever the
 * run-time indices. Trusts nothing but that counts match their arrays.
 */
int hod_program_verify(const struct hod_program *program, struct hod_diag *diag);

#endif
