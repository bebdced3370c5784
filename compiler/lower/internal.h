/* SPDX-License-Identifier: MIT */
/*
 * Lowering evaluates lazily. A value is an expression over views, and becomes a kernel only when
 * something needs it in memory; shape operations just edit the views.
 */
#ifndef HOD_COMPILER_LOWER_INTERNAL_H
#define HOD_COMPILER_LOWER_INTERNAL_H

#include "compiler/hlo/routed.h"
#include "compiler/lower/lower.h"
#include "compiler/program/formula.h"

/* An integer known to be @base + @scale * (the counter of the loop at @depth). */
struct affine {
	bool known;
	int depth;
	int64_t base;
	int64_t scale;
};

/**
 * struct value - An array.
 * @shape: Its type, dimensions and origin; the strides mean nothing.
 * @formula: Over views of those dimensions; the last node is the value. Empty if the array is.
 * @order: The layout that its users would like, or NULL.
 * @affine: What is known of a single integer.
 * @reshaped_from: The source of the copy that a reshape had to make of it, or NULL.
 */
struct value {
	struct hod_view shape;
	struct hod_formula formula;
	const int *order;
	struct affine affine;
	struct hod_view *reshaped_from;
};

/* The arrays of an instruction's result, tuples flattened. */
struct leaves {
	int count;
	struct value **items;
};

/**
 * struct fact - What lowering knows of one instruction.
 * @users: Instructions that use it.
 * @order: The layout that they would like, or NULL.
 * @result_order: Its entry layout if it is a result of the module, or NULL.
 * @is_update: It ends, through shape operations alone, as the update of a dynamic-update-slice.
 * @origin: Its entry in the program.
 * @leaves: Its result.
 */
struct fact {
	int users;
	const int *order;
	const int *result_order;
	bool is_update;
	int origin;
	struct leaves leaves;
};

/* Whether an operation has an origin's name, and how many have names derived from it. */
struct naming {
	bool taken;
	int parts;
};

/**
 * struct lowering - The state of the walk.
 * @arena: Temporaries, values included.
 * @program: What is being built.
 * @module: What is being read.
 * @masked_groups: As in struct hod_compile_options.
 * @diag: Receives remarks and the failure.
 * @sequence: Where operations go.
 * @facts: Of the current computation, by instruction id.
 * @instr: The current instruction.
 * @origin: Its origin.
 * @depth: Loops around it.
 * @nesting: Loops and branches around it.
 * @trips: Trip count of each of those loops.
 * @namings: By origin.
 * @effects: The byte that calls with effects update.
 */
struct lowering {
	struct hod_arena *arena;
	struct hod_program *program;
	struct hlo_module *module;
	bool masked_groups;
	struct hod_diag *diag;
	struct hod_sequence *sequence;
	struct fact *facts;
	const struct hlo_instr *instr;
	int origin;
	int depth;
	int nesting;
	int64_t trips[HOD_MAX_LOOP_DEPTH];
	HOD_VEC(struct naming) namings;
	struct hod_view effects;
};

static inline struct leaves leaves_of(const struct lowering *lw, int operand)
{
	return lw->facts[hlo_operand(lw->instr, operand)->id].leaves;
}

/* The value of an array operand of the current instruction. */
static inline struct value *operand_of(const struct lowering *lw, int operand)
{
	return leaves_of(lw, operand).items[0];
}

static inline bool value_is_empty(const struct value *value)
{
	return !hod_view_elements(&value->shape);
}

static inline struct hod_view shape_of(const struct hlo_shape *shape)
{
	return hod_view_dense(shape->type, shape->rank, shape->dims, NULL);
}

/* The dimensions of a grouped dot's space. */
enum {
	DIM_G,
	DIM_M,
	DIM_N,
	DIM_K,
	GROUPED_RANK
};

/* lower.c */
int lower_computation(struct lowering *lw, struct hlo_computation *computation,
		      const struct leaves *arguments, struct leaves *result);
struct leaves leaves_new(struct lowering *lw, int count);
int add_origin(struct lowering *lw, const struct hlo_instr *instr);
int lower_fail(struct lowering *lw, const char *reason, const char *remedy);

/* layout.c */
struct fact *gather_facts(struct lowering *lw, struct hlo_computation *computation);
const int *row_major(void);
void order_of_layout(const struct hlo_shape *shape, int *order);

/* value.c: none of these changes what a value means, so values can be shared. */
struct value *value_new(struct lowering *lw, const struct hod_view *shape);
struct value *value_copy(struct lowering *lw, const struct value *value);
struct value *value_of_view(struct lowering *lw, const struct hod_view *view);
struct value *value_splat(struct lowering *lw, const struct hod_view *shape, uint64_t bits);
struct value *value_apply(struct lowering *lw, struct hod_node node, struct value *const *args);
struct value *value_convert(struct lowering *lw, struct value *value, enum hod_type type);
int value_import(struct lowering *lw, struct hod_formula *formula, const struct value *value);
struct hod_view *value_source(const struct value *value);
const struct hod_view *value_plain(const struct value *value);
const struct hod_view *value_largest_view(const struct value *value);
bool value_is_cheap(const struct value *value);

/* store.c */
struct hod_op *emit(struct lowering *lw, enum hod_op_kind kind, int origin,
		    const struct hod_view *operands, int n_operands);
struct hod_op *emit_map(struct lowering *lw, const struct hod_formula *formula, int origin);
struct hod_view new_tensor(struct lowering *lw, const struct hod_view *shape, const int *order);
void start_tensor(struct lowering *lw, const struct hod_view *tensor);
void store(struct lowering *lw, const struct value *value, const struct hod_view *to);
void store_indexed(struct lowering *lw, const struct value *value, const struct value *to);
void hand_over(struct lowering *lw, const struct value *value, const struct hod_view *to);
struct hod_view store_new(struct lowering *lw, const struct value *value, const int *order);
struct hod_view in_memory(struct lowering *lw, struct value *value);
struct hod_view in_layout(struct lowering *lw, struct value *value, const int *order);
struct hod_view in_any_dense_layout(struct lowering *lw, struct value *value);

/* affine.c */
struct affine affine_constant(enum hod_type type, uint64_t bits);
struct affine affine_apply(const struct lowering *lw, const struct hod_node *node,
			   struct value *const *args);
void affine_range(const struct lowering *lw, const struct affine *affine, int64_t *least,
		  int64_t *most);
bool affine_fits(enum hod_type type, int64_t number);

/* shape.c */
struct value *value_reshape(struct lowering *lw, struct value *value, const struct hod_view *shape);
struct value *value_broadcast(struct lowering *lw, struct value *value,
			      const struct hod_view *shape, const int64_t *dimensions);
struct value *value_slice_dim(struct lowering *lw, const struct value *value, int dim,
			      int64_t start, int64_t count, int64_t step);
struct value *lower_transpose(struct lowering *lw);
struct value *lower_slice(struct lowering *lw);
struct value *lower_reverse(struct lowering *lw);
struct value *lower_concatenate(struct lowering *lw);
struct value *lower_pad(struct lowering *lw);
struct value *lower_width_change(struct lowering *lw);

/* interleave.c: whether an earlier call now writes @whole, the current concatenation, itself. */
bool interleave_in_call(struct lowering *lw, const struct hod_view *whole);

/* indexing.c */
struct value *lower_dynamic_slice(struct lowering *lw);
struct value *lower_dynamic_update_slice(struct lowering *lw);
struct value *lower_gather(struct lowering *lw);
int lower_scatter(struct lowering *lw, struct leaves *result);

/* contraction.c */
struct value *lower_dot(struct lowering *lw);
struct value *lower_convolution(struct lowering *lw);

/* grouped.c */
/* NULL if the masked dot cannot be one. @type is that of the factors. */
struct value *lower_grouped_dot(struct lowering *lw, enum hod_type type,
				enum hod_dot_precision precision);
/* A view of a matrix in which one of the two dimensions has a stride of 1. */
struct hod_view as_matrix(struct lowering *lw, struct value *value);
/* @view over the space @dims of a grouped dot, where its dimension d becomes @placed[d]. */
struct hod_view in_grouped_space(struct hod_view view, const int64_t *dims, const int *placed);

/* routed.c */
int lower_routed_dot(struct lowering *lw, struct leaves *result);

/* combiner.c */
int lower_combiner(struct lowering *lw, struct hlo_computation *computation, struct hod_expr *expr);
/* Gives @op its combiner of @count tensors, and the order that this allows. */
int lower_fold(struct lowering *lw, struct hlo_computation *combiner, struct hod_op *op, int count);
bool combiner_is_simple(const struct hlo_computation *computation, enum hod_scalar_op *op);

/* reduction.c */
/* Folds the dimensions in @reduced from the scalar @initial, giving the current instruction's shape. */
struct value *value_reduce(struct lowering *lw, enum hod_scalar_op how, struct value *input,
			   struct value *initial, uint32_t reduced);
int lower_reduce(struct lowering *lw, struct leaves *result);
int lower_reduce_window(struct lowering *lw, struct leaves *result);
int lower_select_and_scatter(struct lowering *lw, struct leaves *result);
int lower_sort(struct lowering *lw, struct leaves *result);
int lower_topk(struct lowering *lw, struct leaves *result);

/* control.c */
int lower_while(struct lowering *lw, struct leaves *result);
int lower_conditional(struct lowering *lw, struct leaves *result);
void lower_barrier(struct lowering *lw, struct leaves *result);
void hand_over_all(struct lowering *lw, struct leaves values, const struct hod_view *targets);

/* call.c */
void start_effects(struct lowering *lw);
int lower_call(struct lowering *lw, struct leaves *result);

/* placement.c */
struct value *lower_annotation(struct lowering *lw);
bool update_goes_to_host(const struct lowering *lw);

/* collective.c */
int lower_collective(struct lowering *lw, struct leaves *result);
struct value *lower_rank_id(struct lowering *lw);

/* donation.c. Puts the results that overwrite a parameter into its buffer. */
int lower_donation(struct lowering *lw, const char *const *feeds, int n_feeds);

#endif
