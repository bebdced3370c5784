// SPDX-License-Identifier: MIT
/* Turns a plan's operations into actions, and works out how much can be in flight. */
#include "userspace/runtime/action.h"

struct resolver {
	struct hod_arena *arena;
	struct hod_replay *replay;
	bool unknown_length;
};

/* A start that leads its wait by n iterations is in flight up to n + 1 times. */
static void measure_tokens(struct token *tokens, const struct hod_sequence *sequence)
{
	for (int i = 0; i < sequence->count; i++) {
		const struct hod_op *op = sequence->items[i];

		if (hod_op_is_start(op)) {
			tokens[op->token].op = op;
			tokens[op->token].depth = 1;
		}
		for (int b = 0; b < op->n_bodies; b++)
			measure_tokens(tokens, &op->bodies[b]);
	}
	for (int i = 0; i < sequence->count; i++) {
		const struct hod_op *op = sequence->items[i];
		struct token *token = op->kind == HOD_OP_WAIT ? &tokens[op->token] : NULL;

		if (token && token->op)
			token->depth = (int)hod_max(token->depth,
						    token->op->distance - op->distance + 1);
	}
}

/* Adds the tokens that @op and its bodies start, or takes off those that they wait for. */
static void count_requests(struct hod_replay *replay, const struct hod_op *op, bool starts)
{
	if (starts ? hod_op_is_start(op) : op->kind == HOD_OP_WAIT) {
		struct token *token = &replay->tokens[op->token];
		int now = starts ? token->depth : 0;

		if (token->op) {
			struct id_pool *pool = pool_of(replay, token);

			pool->n_free -= now - token->count;
			token->count = now;
			pool->size = (int)hod_max(pool->size, -pool->n_free);
		}
	}
	for (int b = 0; b < op->n_bodies; b++) {
		for (int i = 0; i < op->bodies[b].count; i++)
			count_requests(replay, op->bodies[b].items[i], starts);
	}
}

static void fill_pool(struct hod_arena *arena, struct id_pool *pool)
{
	pool->free = hod_new(arena, int, pool->size);
	for (pool->n_free = 0; pool->n_free < pool->size; pool->n_free++)
		pool->free[pool->n_free] = pool->n_free;
}

/* Whatever a loop or a branch starts counts as in flight until its end. */
static void create_tokens(struct hod_arena *arena, struct hod_replay *replay)
{
	const struct hod_program *program = replay->plan->program;

	replay->tokens = hod_new(arena, struct token, program->n_tokens);
	measure_tokens(replay->tokens, &program->main);
	for (int i = 0; i < program->main.count; i++) {
		count_requests(replay, program->main.items[i], true);
		count_requests(replay, program->main.items[i], false);
	}
	for (int t = 0; t < program->n_tokens; t++) {
		replay->tokens[t].count = 0;
		replay->tokens[t].requests = hod_new(arena, struct request,
						     replay->tokens[t].depth);
	}
	fill_pool(arena, &replay->transfer_ids);
	fill_pool(arena, &replay->collective_ids);
	replay->transfers = hod_new(arena, struct hod_transfer, replay->transfer_ids.size);
}

static struct address resolve_view(struct hod_replay *replay, const struct hod_view *view)
{
	struct address address = { .buffer = view->buffer };
	const struct hod_buffer *buffer;
	int size = hod_type_size(view->type);

	if (view->buffer == HOD_NONE)
		return address;
	buffer = &replay->plan->program->buffers.items[view->buffer];
	address.offset = view->offset * size;
	if (buffer->slots > 1 || view->n_terms)
		address.inductions = hod_new(replay->arena, struct induction, view->n_terms + 1);
	if (buffer->slots > 1)
		address.inductions[address.n_inductions++] = (struct induction){
			.depth = buffer->slot_depth, .slots = buffer->slots, .stride = buffer->size
		};
	for (int t = 0; t < view->n_terms; t++) {
		const struct hod_term *term = &view->terms[t];

		if (term->operand == HOD_NONE && term->max)
			address.inductions[address.n_inductions++] =
				(struct induction){ .depth = term->depth,
						    .max = term->max,
						    .stride = term->stride * size };
	}
	return address;
}

struct address hod_address_of_buffer(struct hod_replay *replay, int buffer)
{
	return resolve_view(replay, &(struct hod_view){ .buffer = buffer, .type = HOD_U8 });
}

static void resolve_kernel(struct resolver *resolver, struct action *action)
{
	const struct hod_op *op = action->op;

	action->addresses[op->n_operands] = hod_address_of_buffer(resolver->replay, op->scratch);
	action->pointers = hod_new(resolver->arena, void *, op->n_operands + 1);
	for (int i = 0; i <= op->n_operands; i++)
		action->moves |= action->addresses[i].n_inductions > 0;
}

static void resolve_collective(struct hod_replay *replay, const struct hod_op *op)
{
	int64_t elements = hod_view_elements(&op->operands[0]) +
			   hod_view_elements(&op->operands[1]);

	replay->collective_bytes = hod_max(replay->collective_bytes,
					   elements * hod_type_size(op->operands[0].type));
}

static void resolve_transfer(struct resolver *resolver, struct action *action)
{
	struct token *token = &resolver->replay->tokens[action->op->token];

	action->descriptor = hod_descriptor_create(resolver->arena, action->op);
	for (int i = 0; i < token->depth && action->descriptor->n_entries; i++) {
		token->requests[i].entries = hod_new(resolver->arena, struct hod_transfer_entry,
						     action->descriptor->n_entries);
		resolver->replay->max_entries += action->descriptor->n_entries;
	}
}

static enum action_kind kind_of(const struct hod_op *op)
{
	switch (op->kind) {
	case HOD_OP_REPLICA_ID:
	case HOD_OP_PARTITION_ID:
		return ACTION_RANK_ID;
	case HOD_OP_TRANSFER:
		return ACTION_TRANSFER;
	case HOD_OP_COLLECTIVE:
		return ACTION_COLLECTIVE;
	case HOD_OP_WAIT:
		return ACTION_WAIT;
	case HOD_OP_LOOP:
		return op->trip_count == HOD_NONE ? ACTION_WHILE : ACTION_LOOP;
	case HOD_OP_BRANCH:
		return ACTION_BRANCH;
	default:
		return ACTION_KERNEL;
	}
}

static double resolve_block(struct resolver *resolver, struct block *block,
			    const struct hod_sequence *sequence);

/* Returns how many actions the bodies add to a step. */
static double resolve_bodies(struct resolver *resolver, struct action *action, int depth)
{
	const struct hod_op *op = action->op;
	double longest = 0;

	action->bodies = hod_new(resolver->arena, struct block, op->n_bodies);
	for (int b = 0; b < op->n_bodies; b++) {
		double length;

		action->bodies[b].depth = depth + (op->kind == HOD_OP_LOOP);
		length = resolve_block(resolver, &action->bodies[b], &op->bodies[b]);
		longest = length > longest ? length : longest;
	}
	if (hod_loop_is_sparse(op)) {
		action->mask = hod_new(resolver->arena, uint8_t, op->trip_count);
		action->chosen = hod_new(resolver->arena, int64_t, op->trip_count);
	}
	resolver->unknown_length |= action->kind == ACTION_WHILE || action->mask;
	return action->kind == ACTION_LOOP ? longest * (double)op->trip_count : longest;
}

static double resolve_block(struct resolver *resolver, struct block *block,
			    const struct hod_sequence *sequence)
{
	double length = 0;

	block->actions.items = hod_new(resolver->arena, struct action, sequence->count);
	block->actions.capacity = sequence->count;
	for (int i = 0; i < sequence->count; i++) {
		const struct hod_op *op = sequence->items[i];
		struct action action = { .kind = kind_of(op), .distance = op->distance, .op = op };

		action.addresses = hod_new(resolver->arena, struct address, op->n_operands + 1);
		for (int o = 0; o < op->n_operands; o++)
			action.addresses[o] = resolve_view(resolver->replay, &op->operands[o]);
		if (action.kind == ACTION_KERNEL)
			resolve_kernel(resolver, &action);
		else if (action.kind == ACTION_TRANSFER)
			resolve_transfer(resolver, &action);
		else if (action.kind == ACTION_COLLECTIVE)
			resolve_collective(resolver->replay, op);
		else if (op->n_bodies)
			length += resolve_bodies(resolver, &action, block->depth);

		block->least_distance = (int)hod_min(block->least_distance, op->distance);
		block->most_distance = (int)hod_max(block->most_distance, op->distance);
		hod_vec_push(resolver->arena, &block->actions, action);
	}
	return length + block->actions.count;
}

static void find_members(struct hod_replay *replay)
{
	const struct hod_program *program = replay->plan->program;

	replay->members = hod_new(replay->arena, struct members, program->buffers.count);
	hod_vec_for_each(parameter, &program->parameters) {
		const struct hod_view *view = &parameter->view;
		struct members *members = &replay->members[view->buffer];
		int64_t count;

		if (!view->offset || members->bytes)
			continue;
		members->bytes = hod_view_bytes(view);
		count = program->buffers.items[view->buffer].size / members->bytes;
		members->bases = hod_new(replay->arena, struct hod_region_address, count);
		for (int64_t i = 0; i < count; i++) {
			members->bases[i] = replay->bases[view->buffer];
			members->bases[i].offset += i * members->bytes;
		}
	}
}

struct hod_replay *hod_replay_create(struct hod_arena *arena, const struct hod_schedule *plan,
				     bool poison)
{
	struct hod_replay *replay = hod_new(arena, struct hod_replay, 1);
	struct resolver resolver = { .arena = arena, .replay = replay };
	const struct hod_program *program = plan->program;

	replay->arena = arena;
	replay->plan = plan;
	replay->bases = hod_new(arena, struct hod_region_address, program->buffers.count);
	for (int b = 0; b < program->buffers.count; b++) {
		const struct hod_buffer *buffer = &program->buffers.items[b];

		replay->bases[b].region = buffer->tier == HOD_TIER_INPUT ? HOD_NONE :
									   (int)buffer->tier;
		replay->bases[b].offset = buffer->offset;
	}
	find_members(replay);
	create_tokens(arena, replay);
	replay->length = resolve_block(&resolver, &replay->main, &program->main);
	if (resolver.unknown_length)
		replay->length = 0;
	replay->preloaded = hod_new(arena, bool, program->buffers.count);
	replay->poisons = poison;
	if (poison)
		hod_find_dead_buffers(replay);
	return replay;
}

void hod_replay_engine_config(const struct hod_replay *replay, struct hod_engine_config *config)
{
	const struct hod_schedule *plan = replay->plan;

	config->device_bytes = plan->tier_bytes[HOD_TIER_DEVICE];
	config->host_bytes = plan->tier_bytes[HOD_TIER_HOST];
	config->spill_bytes = plan->tier_bytes[HOD_TIER_SPILL];
	config->staging_bytes = plan->staging_bytes;
	config->max_transfers = replay->transfer_ids.size;
	config->max_entries = replay->max_entries;
}

int hod_replay_collectives(const struct hod_replay *replay)
{
	return replay->collective_ids.size;
}

struct hod_region_address *hod_replay_base(struct hod_replay *replay, const struct hod_view *tensor)
{
	const struct members *members = &replay->members[tensor->buffer];

	if (!members->bytes)
		return &replay->bases[tensor->buffer];
	return &members->bases[tensor->offset * hod_type_size(tensor->type) / members->bytes];
}
