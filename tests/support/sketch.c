// SPDX-License-Identifier: MIT
#include "tests/support/sketch.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct sketch *sketch_create(void)
{
	struct hod_arena *arena = hod_arena_create();
	struct sketch *s = hod_new(arena, struct sketch, 1);

	s->arena = arena;
	s->program = (struct hod_program){
		.arena = arena, .name = "sketch", .replicas = 1, .partitions = 1
	};
	s->plan = (struct hod_schedule){
		.program = &s->program,
		.target = { .name = "test", .alignment = SKETCH_ALIGNMENT, .threads = 1 },
		.fingerprint = "0123",
		.device_limit = HOD_NO_LIMIT,
		.host_limit = HOD_NO_LIMIT,
	};
	s->open[0] = &s->program.main;
	return s;
}

void sketch_destroy(struct sketch *s)
{
	hod_arena_destroy(s->arena);
}

int sketch_setup(void **state)
{
	*state = sketch_create();
	return 0;
}

int sketch_teardown(void **state)
{
	sketch_destroy(*state);
	return 0;
}

static int add_origin(struct sketch *s, const char *prefix, int number)
{
	const char *name = hod_arena_printf(s->arena, "%s%d", prefix, number);

	hod_vec_push(s->arena, &s->program.origins,
		     (struct hod_origin){ .name = name, .instruction = name });
	return s->program.origins.count - 1;
}

int sketch_buffer(struct sketch *s, enum hod_tier tier, int64_t offset, int64_t size)
{
	int64_t *top = &s->plan.tier_bytes[tier];

	if (offset == HOD_NONE)
		offset = hod_round_up(*top, SKETCH_ALIGNMENT);
	if (tier != HOD_TIER_INPUT)
		*top = hod_max(*top, offset + size);
	hod_vec_push(s->arena, &s->program.buffers,
		     (struct hod_buffer){ .size = size,
					  .offset = offset,
					  .slots = 1,
					  .tier = tier,
					  .origin = add_origin(s, "v", s->program.buffers.count),
					  .home = HOD_NONE });
	return s->program.buffers.count - 1;
}

int sketch_device(struct sketch *s, int64_t size)
{
	return sketch_buffer(s, HOD_TIER_DEVICE, HOD_NONE, size);
}

int sketch_rotating(struct sketch *s, int64_t size, int slots, int depth)
{
	int index = sketch_device(s, size * slots);
	struct hod_buffer *buffer = &s->program.buffers.items[index];

	buffer->size = size;
	buffer->slots = slots;
	buffer->slot_depth = depth;
	return index;
}

int sketch_parameter(struct sketch *s, enum hod_tier tier, int64_t size)
{
	int buffer = sketch_buffer(s, tier, HOD_NONE, size);

	hod_vec_push(s->arena, &s->program.parameters,
		     (struct hod_tensor){ .view = sketch_whole(s, buffer), .alias = HOD_NONE });
	return buffer;
}

void sketch_result(struct sketch *s, int buffer, int alias)
{
	hod_vec_push(s->arena, &s->program.results,
		     (struct hod_tensor){ .view = sketch_whole(s, buffer), .alias = alias });
}

struct hod_view sketch_range(int buffer, int64_t offset, int64_t count)
{
	return (struct hod_view){ .buffer = buffer,
				  .type = HOD_U8,
				  .rank = 1,
				  .offset = offset,
				  .dims = { count },
				  .strides = { 1 } };
}

struct hod_view sketch_whole(const struct sketch *s, int buffer)
{
	return sketch_range(buffer, 0, s->program.buffers.items[buffer].size);
}

struct hod_view sketch_tile(int buffer, int64_t offset, int64_t rows, int64_t columns,
			    int64_t pitch)
{
	return (struct hod_view){ .buffer = buffer,
				  .type = HOD_U8,
				  .rank = 2,
				  .offset = offset,
				  .dims = { rows, columns },
				  .strides = { pitch, 1 } };
}

struct hod_view sketch_term(struct sketch *s, struct hod_view view, struct hod_term term)
{
	struct hod_term *terms = hod_new(s->arena, struct hod_term, view.n_terms + 1);

	for (int i = 0; i < view.n_terms; i++)
		terms[i] = view.terms[i];
	terms[view.n_terms++] = term;
	view.terms = terms;
	return view;
}

struct hod_view sketch_moving(struct sketch *s, struct hod_view view, int depth, int64_t trips,
			      int64_t stride)
{
	return sketch_term(s, view,
			   (struct hod_term){ .operand = HOD_NONE,
					      .depth = depth,
					      .max = hod_max(trips - 1, 0),
					      .stride = stride });
}

struct hod_op *sketch_op(struct sketch *s, enum hod_op_kind kind, const struct hod_view *views,
			 int count, int n_writes)
{
	struct hod_op *op = hod_new(s->arena, struct hod_op, 1);
	int number = s->program.origins.count - s->program.buffers.count;

	*op = (struct hod_op){ .kind = kind,
			       .origin = add_origin(s, "op", number),
			       .n_operands = count,
			       .operands = hod_dup(s->arena, views, count),
			       .scratch = HOD_NONE,
			       .after = HOD_NONE,
			       .share = 1 };
	for (int i = 0; i < count; i++)
		op->operands[i].role = i < n_writes ? HOD_WRITE : HOD_READ;
	if (hod_op_is_start(op))
		op->token = s->program.n_tokens++;
	hod_vec_push(s->arena, s->open[s->depth], op);
	return op;
}

struct hod_op *sketch_copy(struct sketch *s, struct hod_view to, struct hod_view from)
{
	struct hod_op *op = sketch_op(s, HOD_OP_MAP, (struct hod_view[]){ to, from }, 2, 1);
	const struct hod_node nodes[] = {
		{ .kind = HOD_NODE_INPUT, .type = to.type, .detail = 1 },
		{ .kind = HOD_NODE_OUTPUT, .type = to.type },
	};

	op->expr = (struct hod_expr){ 2, hod_dup(s->arena, nodes, 2) };
	return op;
}

static struct hod_view dense_like(struct hod_view view, int buffer)
{
	view.buffer = buffer;
	view.offset = 0;
	view.n_terms = 0;
	for (int d = 0; d < view.rank; d++)
		view.strides[d] = hod_product(view.dims + d + 1, view.rank - d - 1);
	return view;
}

struct hod_op *sketch_fill(struct sketch *s, struct hod_view to)
{
	return sketch_copy(s, to, dense_like(to, HOD_NONE));
}

struct hod_op *sketch_use(struct sketch *s, struct hod_view from)
{
	int buffer = sketch_device(s, hod_view_bytes(&from));

	return sketch_copy(s, dense_like(from, buffer), from);
}

struct hod_op *sketch_start(struct sketch *s, struct hod_view to, struct hod_view from)
{
	return sketch_op(s, HOD_OP_TRANSFER, (struct hod_view[]){ to, from }, 2, 1);
}

struct hod_op *sketch_wait(struct sketch *s, const struct hod_op *start)
{
	struct hod_op *wait = sketch_op(s, HOD_OP_WAIT, NULL, 0, 0);

	wait->token = start->token;
	return wait;
}

void sketch_move(struct sketch *s, struct hod_view to, struct hod_view from)
{
	sketch_wait(s, sketch_start(s, to, from));
}

void sketch_index(struct sketch *s, struct hod_op *op, int operand, int buffer, int64_t max,
		  int64_t stride)
{
	struct hod_view *views = hod_new(s->arena, struct hod_view, op->n_operands + 1);
	struct hod_view *index = &views[op->n_operands];

	memcpy(views, op->operands, op->n_operands * sizeof(*views));
	*index = (struct hod_view){
		.buffer = buffer, .type = HOD_S32, .role = HOD_INDEX, .rank = views[operand].rank
	};
	memcpy(index->dims, views[operand].dims, sizeof(index->dims));
	views[operand] = sketch_term(
		s, views[operand],
		(struct hod_term){ .operand = op->n_operands++, .max = max, .stride = stride });
	op->operands = views;
}

static struct hod_op *open_bodies(struct sketch *s, struct hod_op *op, int n_bodies)
{
	op->n_bodies = n_bodies;
	op->bodies = hod_new(s->arena, struct hod_sequence, n_bodies);
	s->open[++s->depth] = op->bodies;
	return op;
}

struct hod_op *sketch_loop(struct sketch *s, int64_t trips)
{
	struct hod_op *op = sketch_op(s, HOD_OP_LOOP, NULL, 0, 0);

	op->trip_count = trips;
	return open_bodies(s, op, 1);
}

struct hod_op *sketch_while(struct sketch *s, int predicate)
{
	struct hod_view view = { .buffer = predicate, .type = HOD_PRED };
	struct hod_op *op = sketch_op(s, HOD_OP_LOOP, &view, 1, 0);

	op->trip_count = HOD_NONE;
	return open_bodies(s, op, 1);
}

struct hod_op *sketch_branch(struct sketch *s, int selector, int n_bodies)
{
	struct hod_view view = { .buffer = selector, .type = HOD_S32 };

	return open_bodies(s, sketch_op(s, HOD_OP_BRANCH, &view, 1, 0), n_bodies);
}

void sketch_next_body(struct sketch *s)
{
	s->open[s->depth]++;
}

void sketch_end(struct sketch *s)
{
	s->depth--;
}

void expect_fault(int ret, const struct hod_diag *diag, const char *fault)
{
	if (!fault && ret)
		fail_msg("rejected: %s", diag->message);
	if (fault && (ret != -EINVAL || !strstr(diag->message, fault)))
		fail_msg("expected \"%s\", got: %s", fault, ret ? diag->message : "no error");
}

void sketch_expect(struct sketch *s, const char *fault)
{
	expect_fault(hod_schedule_check(&s->plan, &s->diag), &s->diag, fault);
}
