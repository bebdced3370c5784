/* SPDX-License-Identifier: MIT */
/*
 * HLO as XLA defines it: modules, computations, instructions and shapes.
 *
 * hod has its own parser and verifier, so it needs nothing of XLA's to build or to run, and can name
 * the user's line in each error. text/ reads and prints a module, and verify/ checks all of it before
 * anything else looks, so the passes may trust every shape. passes/ and types/ then rewrite it into
 * the few operations and types that lowering knows.
 */
#ifndef HOD_COMPILER_HLO_HLO_H
#define HOD_COMPILER_HLO_HLO_H

#include "compiler/base/arena.h"
#include "compiler/base/attributes.h"
#include "compiler/base/scalar.h"

#define HLO_HOST_SPACE 5

/* Limits on the input, far above real models. Documentation/limits.md lists them. */
#define HLO_MAX_TEXT_BYTES HOD_GIB
#define HLO_MAX_INSTRUCTIONS 1000000 /* In the text, and again after inlining. */
#define HLO_MAX_NESTING 64 /* Of tuples, of literals and of operands written in place. */
#define HLO_MAX_CALL_DEPTH 256
#define HLO_MAX_NAME 4096
#define HLO_MAX_RANKS 65536
#define HLO_MAX_BYTES \
	(INT64_C(1) << 48) /* Of an array; also bounds every number in an attribute. */

/**
 * struct hlo_shape - An array, a tuple or a token. Copied by value.
 * @type: The element type, HOD_TUPLE or HOD_TOKEN.
 * @rank: Dimensions of an array.
 * @dims: Their sizes. The verifier keeps an array's bytes below 2^48.
 * @minor_to_major: The layout; row-major where the text gave none.
 * @memory_space: 0, or HLO_HOST_SPACE for S(5).
 * @dynamic: Bit d is set if dimension d was written <=N, or ? (its size is then 0).
 * @type_name: The name of a HOD_OTHER_TYPE.
 * @layout_details: Tiles and other layout text that hod keeps but does not use, or NULL.
 * @n_elements: Elements of a tuple.
 * @elements: Their shapes.
 */
struct hlo_shape {
	enum hod_type type;
	int rank;
	int64_t dims[HOD_MAX_RANK];
	int8_t minor_to_major[HOD_MAX_RANK];
	int memory_space;
	uint32_t dynamic;
	const char *type_name;
	const char *layout_details;
	int n_elements;
	struct hlo_shape *elements;
};

enum hlo_opcode {
	HLO_ELEMENTWISE, /* Which one is in hlo_instr.scalar_op. */
	HLO_COLLECTIVE, /* Which one is in hlo_instr.collective. */
	HLO_AFTER_ALL,
	HLO_ADD_DEPENDENCY,
	HLO_ASYNC_START, /* Also the sugar OP-start; callees[0] holds the operation. */
	HLO_ASYNC_UPDATE,
	HLO_ASYNC_DONE,
	HLO_BITCAST,
	HLO_BROADCAST,
	HLO_CALL,
	HLO_COLLECTIVE_START, /* all-reduce-start, all-gather-start, collective-permute-start */
	HLO_COLLECTIVE_DONE,
	HLO_CONCATENATE,
	HLO_CONDITIONAL,
	HLO_CONSTANT,
	HLO_CONVOLUTION,
	HLO_COPY,
	HLO_COPY_START,
	HLO_COPY_DONE,
	HLO_CUSTOM_CALL,
	HLO_DOT,
	HLO_DYNAMIC_SLICE,
	HLO_DYNAMIC_UPDATE_SLICE,
	HLO_FUSION,
	HLO_GATHER,
	HLO_GET_TUPLE_ELEMENT,
	HLO_IOTA,
	HLO_MAP,
	HLO_OPT_BARRIER,
	HLO_PAD,
	HLO_PARAMETER,
	HLO_PARTITION_ID,
	HLO_REDUCE,
	HLO_REDUCE_WINDOW,
	HLO_REPLICA_ID,
	HLO_RESHAPE,
	HLO_REVERSE,
	HLO_SCATTER,
	HLO_SELECT_AND_SCATTER,
	HLO_SLICE,
	HLO_SORT,
	HLO_TOPK,
	HLO_TRANSPOSE,
	HLO_TUPLE,
	HLO_WHILE,
	HLO_OTHER, /* An opcode of XLA's that hod parses and prints only; see opcode_name. */
};

struct hlo_ints {
	int count;
	int64_t *items;
};

/* Where @number first stands in @ints, or HOD_NONE. */
static inline int hlo_ints_find(const struct hlo_ints *ints, int64_t number)
{
	for (int i = 0; i < ints->count; i++)
		if (ints->items[i] == number)
			return i;
	return HOD_NONE;
}

static inline bool hlo_ints_contain(const struct hlo_ints *ints, int64_t number)
{
	return hlo_ints_find(ints, number) != HOD_NONE;
}

struct hlo_slice_dim {
	int64_t start, limit, stride;
};

struct hlo_pad_dim {
	int64_t low, high, interior;
};

struct hlo_dot_dims {
	struct hlo_ints batch[2]; /* Of the left and the right operand. */
	struct hlo_ints contracting[2];
	bool ragged; /* It stands for a ragged-dot, so its left operand is masked by rising groups. */
};

/* Gather's names; scatter's attributes are stored under their mirror images. */
struct hlo_index_dims {
	struct hlo_ints offset_dims; /* update_window_dims */
	struct hlo_ints collapsed_dims; /* inserted_window_dims */
	struct hlo_ints start_index_map; /* scatter_dims_to_operand_dims */
	struct hlo_ints operand_batching_dims; /* input_batching_dims */
	struct hlo_ints indices_batching_dims;
	int64_t index_vector_dim;
};

/* Dimension numbers as (batch, feature, spatial...) and, for the kernel, (out, in, spatial...). */
struct hlo_conv_dims {
	int input[HOD_MAX_RANK];
	int kernel[HOD_MAX_RANK];
	int output[HOD_MAX_RANK];
	int64_t feature_groups; /* At least 1. */
	int64_t batch_groups;
};

/* What a custom call says about its operand's place; each returns that operand's value. */
enum hlo_annotation {
	HLO_NO_ANNOTATION,
	HLO_TO_HOST,
	HLO_TO_DEVICE,
	HLO_LAYOUT_CONSTRAINT, /* The value must exist in the layout of the result. */
};

/* An attribute that hod keeps as text, such as sharding or backend_config. */
struct hlo_attribute {
	const char *key;
	const char *text;
};

/**
 * struct hlo_instr - One instruction. Fields that its opcode does not use are zero.
 * @name: As in the text, without %. Unique within the module after inlining.
 * @opcode: What it does.
 * @opcode_name: The text of a HLO_OTHER.
 * @shape: Of its result.
 * @operands: Instructions earlier in the same computation.
 * @control_predecessors: Likewise.
 * @callees: to_apply or calls; (condition, body); (select, scatter); the branches in order, or
 *           (true, false) when the selector is a pred.
 * @place: Where it stands in the text, and the Python line that it came from.
 * @input_name: Its @name in the input module; passes keep it.
 * @call_path: The calls and fusions it was inlined through, outermost first and joined by "/",
 *             or NULL.
 * @op_name: Metadata's op_name, unescaped, or NULL.
 * @attributes: All attributes without a field below, in the order of the text.
 * @index: Parameter number, tuple index, iota dimension, or topk's k.
 * @scalar_op: Of a HLO_ELEMENTWISE. HOD_BITCAST_CONVERT may change the width and so the shape.
 * @detail: A compare's direction plus HOD_TOTAL_ORDER, HOD_PRECISION(), or topk's "largest".
 * @dimensions: The attribute of that name.
 * @slice_sizes: dynamic_slice_sizes, or a gather's slice_sizes.
 * @slice: One per dimension.
 * @padding: One per dimension.
 * @window: One per dimension; for a convolution, per spatial dimension.
 * @n_window: Their number.
 * @dot: Dimension numbers.
 * @indexing: Dimension numbers of a gather or scatter.
 * @conv: Dimension numbers.
 * @literal: An array constant's elements in row-major order; NULL if the text elided them.
 *           An element of under 8 bits has a byte to itself.
 *           For a tuple, an array of its elements' literals; for a HOD_OTHER_TYPE, the text.
 * @target: custom_call_target.
 * @annotation: What that target and its attributes mean.
 * @collective: Of a HLO_COLLECTIVE, HLO_COLLECTIVE_START or HLO_COLLECTIVE_DONE.
 * @groups: replica_groups in any spelling, expanded (none for {}), or source_target_pairs.
 * @has_channel: A channel_id is present.
 * @global_ids: use_global_device_ids.
 * @declared: Of a call whose types were respelt: the shapes that its operands and then its result had.
 * @id: For a pass's own use; hlo_number() sets it to the position.
 */
struct hlo_instr {
	const char *name;
	enum hlo_opcode opcode;
	const char *opcode_name;
	struct hlo_shape shape;
	HOD_VEC(struct hlo_instr *) operands;
	HOD_VEC(struct hlo_instr *) control_predecessors;
	HOD_VEC(struct hlo_computation *) callees;

	struct hod_place place;
	const char *input_name;
	const char *call_path;
	const char *op_name;
	HOD_VEC(struct hlo_attribute) attributes;

	int64_t index;
	enum hod_scalar_op scalar_op;
	int detail;
	struct hlo_ints dimensions;
	struct hlo_ints slice_sizes;
	struct hlo_slice_dim *slice;
	struct hlo_pad_dim *padding;
	struct hod_window_dim *window;
	int n_window;
	struct hlo_dot_dims *dot;
	struct hlo_index_dims *indexing;
	struct hlo_conv_dims *conv;
	const void *literal;
	const char *target;
	enum hlo_annotation annotation;
	enum hod_collective_kind collective;
	struct hod_groups groups;
	bool has_channel;
	bool global_ids;
	const struct hlo_shape *declared;

	int id;
};

struct hlo_computation {
	const char *name;
	HOD_VEC(struct hlo_instr *) instrs; /* Operands come before their users. */
	HOD_VEC(struct hlo_instr *) parameters; /* By number. */
	struct hlo_instr *root;
	const char *execution_thread; /* Or NULL. */
	bool has_effect; /* Set by hlo_pass_dce(): it holds an instruction that has one. */
	int id; /* For a pass's own use. */
};

/* One entry of input_output_alias. */
struct hlo_alias {
	struct hlo_ints result_index;
	int parameter;
	struct hlo_ints parameter_index;
	bool must_alias;
};

/**
 * struct hlo_module - A module; all of it lives in @arena.
 * @arena: Owns the module.
 * @name: From the header.
 * @file: The name that errors give.
 * @computations: Callees come before their callers.
 * @entry: One of them.
 * @parameter_shapes: One per entry parameter, from entry_computation_layout where the header has
 *                    it and else from the instructions. Only here do layouts and S(5) bind.
 * @result_shape: Likewise.
 * @declared: Once types are respelt: the shapes that the parameters and then the result had.
 * @aliases: Donated parameters.
 * @replica_count: At least 1.
 * @num_partitions: At least 1.
 * @attributes: The header's other attributes.
 * @tables: The stack-frame tables as text, or NULL.
 */
struct hlo_module {
	struct hod_arena *arena;
	const char *name;
	const char *file;
	HOD_VEC(struct hlo_computation *) computations;
	struct hlo_computation *entry;
	struct hlo_shape *parameter_shapes;
	struct hlo_shape result_shape;
	const struct hlo_shape *declared;
	HOD_VEC(struct hlo_alias) aliases;
	int replica_count;
	int num_partitions;
	HOD_VEC(struct hlo_attribute) attributes;
	const char *tables;
};

static inline struct hlo_instr *hlo_operand(const struct hlo_instr *instr, int index)
{
	return instr->operands.items[index];
}

/* 1 for an array; arrays in a tuple, however nested; 0 for a token. */
int hlo_shape_leaf_count(const struct hlo_shape *shape);
const struct hlo_shape *hlo_shape_leaf(const struct hlo_shape *shape, int leaf);
/* All of them, in the time that it takes to find the last. */
const struct hlo_shape **hlo_shape_leaves(struct hod_arena *arena, const struct hlo_shape *shape);
/* Which leaf is the first at or under the tuple index @index. */
int hlo_shape_leaf_at(const struct hlo_shape *shape, const struct hlo_ints *index);

/* As in the text: "add", "all-gather", "dynamic-slice". */
const char *hlo_opcode_name(const struct hlo_instr *instr);
/* The text of one of hlo_instr.attributes, or NULL. */
const char *hlo_attribute(const struct hlo_instr *instr, const char *key);
/* Whether a dot or a convolution may round f32 factors to TF32. */
bool hlo_allows_tf32(const struct hlo_instr *product);
/* Whether hod knows no more of @instr than its name and its shapes, or leaves it to a library. */
bool hlo_is_foreign(const struct hlo_instr *instr);
bool hlo_is_callback(const struct hlo_instr *instr);
/* Whether @instr, or a computation that it calls, does more than give its result. */
bool hlo_has_effect(const struct hlo_instr *instr);
void hlo_number(struct hlo_computation *computation);

/* Parses @size bytes of text into @arena. Needs hod_arena_guard(), as all below do. */
int hlo_parse(struct hod_arena *arena, const char *file, const char *text, size_t size,
	      struct hlo_module **module, struct hod_diag *diag);
/* Checks shapes, types, attributes, callees, groups and aliases; later code relies on it. */
int hlo_verify(const struct hlo_module *module, struct hod_diag *diag);
/* Text that XLA's parser accepts. */
char *hlo_print(struct hod_arena *arena, const struct hlo_module *module);
/* Likewise without metadata, so that it stays the same when Python source moves. */
char *hlo_print_bare(struct hod_arena *arena, const struct hlo_module *module);

#endif
