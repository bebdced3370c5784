// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/twins.h"

struct key {
	int64_t *items;
	int count;
	int capacity;
};

#define add_to_key(arena, key, ...)                                  \
	do {                                                         \
		const int64_t numbers[] = { __VA_ARGS__ };           \
                                                                     \
		for (size_t n = 0; n < HOD_ARRAY_SIZE(numbers); n++) \
			hod_vec_push(arena, key, numbers[n]);        \
	} while (0)

/* All that preparing or running a map, a dot or a scatter looks at. */
static struct key key_of(struct hod_arena *arena, const struct hod_op *op, int64_t scratch_bytes)
{
	struct key key = { 0 };

	add_to_key(arena, &key, op->kind, op->reduced, op->precision, op->order, op->unique,
		   op->n_operands, scratch_bytes);
	hod_for_each_operand(view, op) {
		add_to_key(arena, &key, view->type, view->role, view->rank, view->n_terms,
			   view->buffer == HOD_NONE, view->buffer == HOD_NONE ? view->offset : 0);
		for (int dim = 0; dim < view->rank; dim++)
			add_to_key(arena, &key, view->dims[dim], view->strides[dim]);
		for (const struct hod_term *term = view->terms; term < view->terms + view->n_terms;
		     term++)
			add_to_key(arena, &key, term->operand, term->bias, term->max, term->stride);
	}
	for (const struct hod_node *node = op->expr.nodes; node < op->expr.nodes + op->expr.count;
	     node++)
		add_to_key(arena, &key, node->kind, node->op, node->type, node->args[0],
			   node->args[1], node->args[2], node->detail, (int64_t)node->bits);
	return key;
}

struct search {
	struct hod_hashmap *twins;
	const struct hod_op *op;
	int64_t scratch_bytes;
	struct hod_launch *launch;
};

/* A new launch has no op. */
static int find_launch(void *data)
{
	struct search *search = data;
	struct hod_arena *lasting = search->twins->arena, *arena;
	enum hod_op_kind kind = search->op->kind;
	struct key key;
	size_t length;

	if (kind != HOD_OP_MAP && kind != HOD_OP_DOT && kind != HOD_OP_SCATTER) {
		search->launch = hod_new(lasting, struct hod_launch, 1);
		return 0;
	}
	arena = hod_arena_child(lasting);
	key = key_of(arena, search->op, search->scratch_bytes);
	length = key.count * sizeof(*key.items);
	search->launch = hod_hashmap_get(search->twins, key.items, length);
	if (!search->launch) {
		search->launch = hod_new(lasting, struct hod_launch, 1);
		*hod_hashmap_slot(search->twins, hod_dup(lasting, key.items, key.count),
				  length) = search->launch;
	}
	hod_arena_destroy(arena);
	return 0;
}

int hod_cpu_share_launch(struct hod_cpu *cpu, struct hod_hashmap *twins, const struct hod_op *op,
			 int64_t scratch_bytes, struct hod_launch **launch, struct hod_diag *diag)
{
	struct search search = { twins, op, scratch_bytes, NULL };
	int ret = hod_arena_guard(cpu->arena, find_launch, &search, diag);

	*launch = search.launch;
	if (ret || search.launch->op)
		return ret;
	ret = hod_cpu_prepare(cpu, op, scratch_bytes, &search.launch->prepared, diag);
	search.launch->op = ret ? NULL : op;
	return ret;
}
