// SPDX-License-Identifier: MIT
/* Each case builds a valid operation, and breaks one field at a time. */
#include "tests/support/sketch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BYTES 4096

static void expect(struct sketch *s, const char *fault)
{
	expect_fault(hod_program_verify(&s->program, &s->diag), &s->diag, fault);
}

#define BREAK(field, value, fault)                \
	do {                                      \
		__typeof__(field) *at = &(field); \
		__typeof__(field) old = *at;      \
		expect(s, NULL);                  \
		*at = (value);                    \
		expect(s, fault);                 \
		*at = old;                        \
	} while (0)

#define DIMS(...) ((const int64_t[]){ __VA_ARGS__, 0 })

/* A row-major f32 view of a new buffer, with stride 0 along the dimensions in @fixed. */
static struct hod_view array(struct sketch *s, const int64_t *dims, unsigned int fixed)
{
	struct hod_view view = { .buffer = sketch_device(s, BYTES), .type = HOD_F32 };
	int64_t stride = 1;

	while (dims[view.rank])
		view.rank++;
	for (int d = view.rank - 1; d >= 0; d--) {
		view.dims[d] = dims[d];
		view.strides[d] = fixed >> d & 1 ? 0 : stride;
		stride *= fixed >> d & 1 ? 1 : dims[d];
	}
	return view;
}

/* @op of f32 arguments 0 and 1. */
static struct hod_expr binary(struct sketch *s, enum hod_scalar_op op)
{
	enum hod_type type = op == HOD_COMPARE ? HOD_PRED : HOD_F32;
	const struct hod_node nodes[] = {
		{ .kind = HOD_NODE_INPUT, .type = HOD_F32 },
		{ .kind = HOD_NODE_INPUT, .type = HOD_F32, .detail = 1 },
		{ .kind = HOD_NODE_APPLY, .op = op, .type = type, .args = { 0, 1 } },
		{ .kind = HOD_NODE_OUTPUT, .type = type, .args = { 2 } },
	};

	return (struct hod_expr){ 4, hod_dup(s->arena, nodes, 4) };
}

static void set_window(struct sketch *s, struct hod_op *op, int64_t size, int64_t stride)
{
	op->n_window = 1;
	op->window = hod_new(s->arena, struct hod_window_dim, 1);
	*op->window = (struct hod_window_dim){
		.size = size, .stride = stride, .base_dilation = 1, .window_dilation = 1
	};
}

static void views_stay_inside_their_buffers(void **state)
{
	struct sketch *s = *state;
	struct hod_op *op = sketch_copy(s, array(s, DIMS(32, 32), 0), array(s, DIMS(32, 32), 0));
	struct hod_view *out = op->operands, *in = out + 1;

	BREAK(in->offset, 1, "map op0: operand 1 reaches bytes 4 to 4100");
	BREAK(in->strides[1], -1, "reaches bytes -124");
	BREAK(in->offset, INT64_MAX, "reaches too far");
	BREAK(in->strides[0], HOD_MAX_EXTENT, "reaches too far");
	BREAK(in->strides[0], INT64_MIN, "stride out of range");
	BREAK(in->dims[0], INT64_C(1) << 59, "too many elements");
	BREAK(in->dims[0], 0, "empty");
	BREAK(in->dims[0], 31, "differ in their dimensions");
	BREAK(in->rank, HOD_MAX_RANK + 1, "rank");
	BREAK(in->type, HOD_TUPLE, "unknown type");
	BREAK(in->buffer, 2, "unknown buffer");
	BREAK(out->buffer, HOD_NONE, "unknown buffer");
	BREAK(out->role, HOD_INDEX, "role out of place");
	BREAK(op->scratch, 2, "unknown scratch");
	BREAK(op->origin, 99, "unknown origin");
	BREAK(op->kind, HOD_OP_KIND_COUNT, "unknown kind");
	BREAK(op->distance, 1, "may have a distance");
	in->buffer = out->buffer;
	BREAK(in->strides[0], 0, "through another view");
}

static void terms_are_bounded(void **state)
{
	struct sketch *s = *state;
	struct hod_op *loop = sketch_loop(s, 4);
	struct hod_view in = sketch_moving(s, array(s, DIMS(16), 0), 0, 4, 256);
	struct hod_op *op = sketch_copy(s, array(s, DIMS(16), 0), in);
	struct hod_term *terms;

	sketch_index(s, op, 1, sketch_device(s, 4), 15, 16);
	terms = (struct hod_term *)op->operands[1].terms;
	BREAK(loop->trip_count, 5, "below the trip count");
	BREAK(loop->trip_count, HOD_NONE, "must read one pred");
	BREAK(terms[0].depth, 1, "no counted loop");
	BREAK(terms[1].max, 16, "reaches bytes");
	BREAK(terms[1].max, HOD_MAX_EXTENT, "reaches too far");
	BREAK(terms[1].max, -1, "out of range");
	BREAK(terms[1].stride, -1, "reaches bytes");
	BREAK(terms[1].bias, 1, "bias");
	BREAK(terms[1].operand, 0, "may not supply it");
	BREAK(op->operands[2].type, HOD_F32, "index of the wrong type");
	BREAK(op->operands[2].strides[0], 1, "operand 2 reaches");
	BREAK(op->distance, HOD_MAX_DISTANCE + 1, "too long");
	s->program.buffers.items[0].slots = 2;
	BREAK(s->program.buffers.items[0].slot_depth, 1, "outside its loop");
}

static void a_map_reduces_by_the_rules(void **state)
{
	struct sketch *s = *state;
	struct hod_op *op = sketch_copy(s, array(s, DIMS(4, 8), 0), array(s, DIMS(4, 8), 0));
	struct hod_node nodes[] = {
		{ .kind = HOD_NODE_INPUT, .type = HOD_F32, .detail = 1 },
		{ .kind = HOD_NODE_CONSTANT, .type = HOD_F32 },
		{ .kind = HOD_NODE_REDUCE, .op = HOD_ADD, .type = HOD_F32, .args = { 0, 1 } },
		{ .kind = HOD_NODE_APPLY, .op = HOD_DIVIDE, .type = HOD_F32, .args = { 0, 2 } },
		{ .kind = HOD_NODE_OUTPUT, .type = HOD_F32, .args = { 3 } },
	};

	op->expr = (struct hod_expr){ HOD_ARRAY_SIZE(nodes), nodes };
	op->reduced = 2;
	BREAK(op->reduced, 1, "leading dimensions");
	BREAK(op->reduced, 4, "does not have");
	BREAK(op->operands[0].strides[1], 0, "many values in one place");
	BREAK(op->expr.count, 4, "stores output 0 0 times");
	BREAK(nodes[0].detail, 0, "node 0 has the wrong");
	BREAK(nodes[1].type, HOD_F64, "node 2 has the wrong");
	BREAK(nodes[2].args[1], 0, "starts from a value that varies");
	BREAK(nodes[2].op, HOD_XOR, "cannot reduce f32");
	BREAK(nodes[3].args[1], 3, "no earlier value");
	BREAK(nodes[3].op, HOD_SHIFT_LEFT, "node 3 has the wrong");
	BREAK(nodes[3].op, HOD_SCALAR_OP_COUNT, "unknown kind, type or operation");
	BREAK(nodes[4].detail, 1, "node 4 has the wrong");
}

static void a_dot_takes_matrices(void **state)
{
	struct sketch *s = *state;
	const int64_t *dims = DIMS(3, 4, 5);
	struct hod_view views[] = { array(s, dims, 4), array(s, dims, 2), array(s, dims, 1),
				    array(s, dims, 5) };
	struct hod_op *op = sketch_op(s, HOD_OP_DOT, views, 4, 1);

	BREAK(op->operands[0].strides[2], 1, "not a matrix");
	BREAK(op->operands[1].strides[2], 2, "not a matrix");
	BREAK(op->operands[2].type, HOD_BF16, "one type");
	BREAK(op->operands[3].strides[0], 4, "addend");
	BREAK(op->n_operands, 2, "reads 1");
	BREAK(op->expr, binary(s, HOD_ADD), "another kind");
}

static void a_convolution_has_matching_shapes(void **state)
{
	struct sketch *s = *state;
	struct hod_view views[] = { array(s, DIMS(2, 6, 4), 0), array(s, DIMS(2, 4, 9), 0),
				    array(s, DIMS(6, 2, 3), 0) };
	struct hod_op *op = sketch_op(s, HOD_OP_CONVOLUTION, views, 3, 1);

	set_window(s, op, 3, 2);
	op->feature_groups = 2;
	op->batch_groups = 1;
	BREAK(op->feature_groups, 0, "groups do not agree");
	BREAK(op->batch_groups, 2, "groups do not agree");
	BREAK(op->window->size, 2, "not its kernel's");
	BREAK(op->window->stride, 0, "does not give its result");
	BREAK(op->window->pad_low, 2, "does not give its result");
	BREAK(op->window->base_dilation, HOD_MAX_EXTENT, "does not give its result");
	BREAK(op->n_window, 0, "differ in rank");
	BREAK(op->operands[1].strides[0], 40, "not dense");
}

static void folds_have_combiners_of_their_types(void **state)
{
	struct sketch *s = *state;
	struct hod_view small = array(s, DIMS(4), 0), large = array(s, DIMS(8), 0),
			scalar = array(s, DIMS(0), 0);
	struct hod_view rows[] = { array(s, DIMS(8), 1), large, array(s, DIMS(8), 1) };
	struct hod_view backward[] = { array(s, DIMS(8), 0), large, small, scalar };
	struct hod_op *reduce = sketch_op(s, HOD_OP_REDUCE, rows, 3, 1);
	struct hod_op *pool = sketch_op(s, HOD_OP_REDUCE_WINDOW,
					(struct hod_view[]){ small, large, scalar }, 3, 1);
	struct hod_op *spread = sketch_op(s, HOD_OP_SELECT_AND_SCATTER, backward, 4, 1);
	struct hod_op *scatter = sketch_op(s, HOD_OP_SCATTER, rows, 2, 1);

	reduce->reduced = 1;
	reduce->expr = binary(s, HOD_ADD);
	pool->expr = reduce->expr;
	spread->expr = reduce->expr;
	scatter->expr = reduce->expr;
	spread->select = binary(s, HOD_COMPARE);
	set_window(s, pool, 2, 2);
	set_window(s, spread, 2, 2);
	scatter->operands[0].role = HOD_UPDATE;
	BREAK(reduce->operands[0].strides[0], 1, "a result varies");
	BREAK(reduce->operands[2].strides[0], 1, "an initial value");
	BREAK(reduce->operands[1].type, HOD_S32, "node 1 has the wrong");
	BREAK(reduce->expr.nodes[1].detail, 2, "node 1 has the wrong");
	BREAK(reduce->expr.nodes[2].kind, HOD_NODE_REDUCE, "outside a map");
	BREAK(pool->operands[0].dims[0], 5, "does not give its result");
	BREAK(spread->operands[0].dims[0], 7, "differ in their dimensions");
	BREAK(spread->select, spread->expr, "node 3 has the wrong");
	BREAK(scatter->operands[0].role, HOD_WRITE, "not updated");
}

static void sorts_keep_their_shapes(void **state)
{
	struct sketch *s = *state;
	struct hod_view views[] = { array(s, DIMS(2, 3), 0), array(s, DIMS(2, 3), 0),
				    array(s, DIMS(2, 8), 0) };
	struct hod_op *sort = sketch_op(s, HOD_OP_SORT, views, 2, 1);
	struct hod_op *topk = sketch_op(s, HOD_OP_TOPK, views, 3, 2);

	sort->expr = binary(s, HOD_COMPARE);
	topk->operands[1].type = HOD_S32;
	BREAK(sort->operands[0].type, HOD_S32, "inputs' types");
	BREAK(sort->expr.nodes[2].detail, 6, "node 2 has the wrong");
	BREAK(topk->operands[2].dims[1], 2, "wrong dimensions");
	BREAK(topk->operands[2].dims[0], 1, "wrong dimensions");
	BREAK(topk->operands[1].type, HOD_S64, "wrong types");
	BREAK(topk->operands[1].buffer, topk->operands[0].buffer, "writes buffer 0 twice");
}

static void starts_have_matching_ends(void **state)
{
	struct sketch *s = *state;
	struct hod_op *move = sketch_start(s, array(s, DIMS(4, 4), 0), array(s, DIMS(4, 4), 0));
	struct hod_view views[] = { array(s, DIMS(8), 0), array(s, DIMS(4), 0) };
	struct hod_op *gather = sketch_op(s, HOD_OP_COLLECTIVE, views, 2, 1);
	int members[] = { 0, 2, 1, 3 };

	s->program.replicas = 4;
	gather->collective = HOD_ALL_GATHER;
	gather->groups = (struct hod_groups){ 2, 2, members };
	BREAK(move->operands[0].dims[0], 3, "differ in their dimensions");
	BREAK(move->operands[1].strides[1], 16, "out of order");
	BREAK(move->after, gather->token, "no transfer");
	BREAK(move->token, 2, "unknown token");
	BREAK(gather->token, move->token, "another start");
	BREAK(gather->collective, HOD_ALL_TO_ALL, "do not suit groups of 2");
	BREAK(gather->groups.size, 0, "no group");
	BREAK(gather->operands[1].strides[0], 2, "dense vector");
	BREAK(members[3], 4, "rank 4");
	BREAK(members[3], 0, "named twice");
}

static void tensors_fit_their_buffers(void **state)
{
	struct sketch *s = *state;
	int buffer = sketch_parameter(s, HOD_TIER_DEVICE, 64), other = sketch_device(s, 64);
	struct hod_tensor *result;

	sketch_result(s, buffer, 0);
	result = s->program.results.items;
	BREAK(result->view.dims[0], 65, "does not fit");
	BREAK(result->view.strides[0], 0, "not dense");
	BREAK(result->view.buffer, other, "does not share");
	BREAK(result->alias, 1, "unknown parameter");
	BREAK(s->program.buffers.items[other].size, -1, "out of range");
	BREAK(s->program.buffers.items[other].slots, 0, "0 slots");
	BREAK(s->program.buffers.items[other].home, 2, "unknown home");
	BREAK(s->program.partitions, 0, "partitions");
	hod_vec_push(s->arena, &s->program.constants, *result);
	expect(s, "has no data");
}

static void nesting_is_limited(void **state)
{
	struct sketch *s = *state;

	for (int d = 0; d < HOD_MAX_LOOP_DEPTH; d++)
		sketch_loop(s, 1);
	expect(s, NULL);
	sketch_loop(s, 1);
	expect(s, "nest more than");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SKETCH_TEST(views_stay_inside_their_buffers),
		SKETCH_TEST(terms_are_bounded),
		SKETCH_TEST(a_map_reduces_by_the_rules),
		SKETCH_TEST(a_dot_takes_matrices),
		SKETCH_TEST(a_convolution_has_matching_shapes),
		SKETCH_TEST(folds_have_combiners_of_their_types),
		SKETCH_TEST(sorts_keep_their_shapes),
		SKETCH_TEST(starts_have_matching_ends),
		SKETCH_TEST(tensors_fit_their_buffers),
		SKETCH_TEST(nesting_is_limited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
