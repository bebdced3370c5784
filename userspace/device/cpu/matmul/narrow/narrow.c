// SPDX-License-Identifier: MIT
/* The class of maps that stand for a dot. Any that no kernel here suits runs as an expression. */
#include "userspace/device/cpu/matmul/narrow/narrow.h"

#include "userspace/device/cpu/matmul/shared.h"

static int prepare_narrow(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
			  void **prepared, struct hod_diag *diag)
{
	struct hod_narrow *narrow = hod_new(cpu->arena, struct hod_narrow, 1);
	struct hod_arena *arena = hod_arena_child(cpu->arena);

	hod_matmul_shared(cpu);
	narrow->cpu = cpu;
	hod_narrow_recognise(narrow, arena, op);
	hod_arena_destroy(arena);
	*prepared = narrow;
	return hod_cpu_map_class.prepare(cpu, op, scratch_bytes, &narrow->expression, diag);
}

/* Element 0 of an operand, where its indices put it. */
static char *address_of(const struct hod_launch *launch, int number)
{
	const struct hod_view *views = launch->op->operands, *view = &views[number];
	char *address = launch->operands[number];

	for (int i = 0; i < view->n_terms; i++) {
		const struct hod_term *term = &view->terms[i];
		enum hod_type type;
		int64_t index;

		if (term->operand == HOD_NONE)
			continue;
		type = views[term->operand].type;
		index = hod_bits_to_index(type,
					  hod_bits_load(type, launch->operands[term->operand]));
		address += hod_min(hod_max(index, 0), term->max) * term->stride *
			   hod_type_size(view->type);
	}
	return address;
}

static void read_table(const struct hod_launch *launch, const int *entries,
		       struct hod_code_table *table)
{
	for (int code = 0; code < HOD_NIBBLE_CODES; code++) {
		enum hod_type type = launch->op->operands[entries[code]].type;

		table->values[code] = (float)hod_float_value(
			type, hod_bits_load(type, address_of(launch, entries[code])));
	}
	hod_narrow_split_nibbles(table);
}

static bool overwrites_input(const struct hod_launch *launch)
{
	for (int i = 1; i < launch->op->n_operands; i++)
		if (launch->operands[i] == launch->operands[0])
			return true;
	return false;
}

/*
 * A run that fails must leave the inputs as they were, and a tile of a sum resumes from its result.
 */
static bool multiply_in_place(const struct hod_launch *launch, struct hod_narrow_run *run)
{
	const struct hod_view *out = launch->op->operands;
	int64_t bytes = hod_view_distinct_bytes(out);
	void *saved = hod_cpu_workspace(run->narrow->cpu, 0);

	if (bytes > HOD_CPU_WORKSPACE_BYTES || !hod_view_is_dense(out)) {
		run->only_checks = true;
		if (!hod_narrow_multiply(run))
			return false;
		run->only_checks = false;
		return hod_narrow_multiply(run);
	}
	memcpy(saved, launch->operands[0], bytes);
	if (hod_narrow_multiply(run))
		return true;
	memcpy(launch->operands[0], saved, bytes);
	return false;
}

static bool multiply(const struct hod_narrow *narrow, const struct hod_launch *launch)
{
	struct hod_narrow_run run = { .narrow = narrow, .table = &narrow->table };
	struct hod_code_table table;

	/* A role with no operand never moves from any address. */
	for (int role = 0; role < HOD_NARROW_ROLES; role++)
		run.start.at[role] = address_of(launch,
						(int)hod_max(narrow->operands[role].number, 0));
	if (narrow->form.looks_up) {
		table = narrow->table;
		read_table(launch, narrow->form.entries, &table);
		run.table = &table;
	}
	return overwrites_input(launch) ? multiply_in_place(launch, &run) :
					  hod_narrow_multiply(&run);
}

static int run_narrow(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag)
{
	const struct hod_narrow *narrow = launch->prepared;
	struct hod_launch as_map = *launch;

	if (narrow->is_recognised && multiply(narrow, launch))
		return 0;
	as_map.prepared = narrow->expression;
	return hod_cpu_map_class.run(cpu, &as_map, diag);
}

const struct hod_cpu_class hod_cpu_narrow_class = { .prepare = prepare_narrow, .run = run_narrow };
