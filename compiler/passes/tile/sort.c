// SPDX-License-Identifier: MIT
/*
 * A row too long to sort at once is sorted as an odd-even transposition of blocks. Each phase sorts
 * pairs of neighbouring blocks, and as many phases as there are blocks sort the row. Only
 * neighbours meet, so equal elements keep their order with no further key.
 */
#include "compiler/passes/tile/helper.h"
#include "compiler/passes/tile/split.h"

struct sorter {
	struct hod_program *program;
	const struct hod_op *op;
	int count; /* Of its inputs. */
	int64_t length;
	int64_t block;
	int64_t phases;
};

/* From @to's operands and @from's, which have all of the rows. */
struct phase {
	const struct hod_view *to;
	const struct hod_view *from;
	struct hod_sequence *sequence;
};

/* Sorts each of @runs runs of @length elements, from @start on. */
static void sort_runs(const struct sorter *s, const struct phase *phase, int64_t start,
		      int64_t runs, int64_t length)
{
	int last = s->op->operands->rank - 1;
	struct hod_op *op;

	if (!runs || !length)
		return;
	op = hod_op_clone(s->program->arena, s->op);
	for (int i = 0; i < s->count; i++) {
		op->operands[i] = hod_view_in_role(phase->to[i], HOD_WRITE);
		op->operands[s->count + i] = hod_view_in_role(phase->from[i], HOD_READ);
	}
	hod_for_each_operand(view, op) {
		hod_view_slice_dim(view, last, start, runs * length, 1);
		hod_view_split_dim(view, last, length);
	}
	op->share *= (double)(runs * length) / (double)(s->length * s->phases);
	hod_vec_push(s->program->arena, phase->sequence, op);
}

/* The pairs begin at @start. */
static void add_phase(const struct sorter *s, struct phase phase, int64_t start)
{
	int64_t pair = 2 * s->block, pairs = (s->length - start) / pair;

	for (int i = 0; i < s->count; i++)
		if (hod_view_is_whole(s->program, &phase.to[i]))
			hod_vec_push(s->program->arena, phase.sequence,
				     hod_op_new_start(s->program, phase.to[i].buffer));
	sort_runs(s, &phase, 0, 1, start);
	sort_runs(s, &phase, start, pairs, pair);
	sort_runs(s, &phase, start + pairs * pair, 1, (s->length - start) % pair);
}

bool hod_sort_in_blocks(struct hod_program *program, const struct hod_op *op, int blocks,
			struct hod_sequence *sequence)
{
	struct sorter s = { .program = program, .op = op, .phases = blocks };
	const struct hod_view *outs = op->operands;
	struct hod_view *odd, *even;
	struct hod_op *loop;

	if (op->kind != HOD_OP_SORT || outs->rank == HOD_MAX_RANK ||
	    outs->dims[outs->rank - 1] < blocks)
		return false;
	s.count = hod_op_outputs(op);
	s.length = outs->dims[outs->rank - 1];
	s.block = hod_div_up(s.length, blocks);
	odd = hod_new(program->arena, struct hod_view, s.count);
	even = hod_new(program->arena, struct hod_view, s.count);
	for (int i = 0; i < s.count; i++) {
		odd[i] = hod_new_temporary(program, &outs[i], outs[i].type);
		/* A piece of a buffer cannot start afresh, so it is written only once. */
		even[i] = hod_view_is_whole(program, &outs[i]) ?
				  outs[i] :
				  hod_new_temporary(program, &outs[i], outs[i].type);
	}
	add_phase(&s, (struct phase){ odd, outs + s.count, sequence }, 0);

	loop = hod_op_new(program->arena, HOD_OP_LOOP, hod_helper_origin(program, op, "phases"),
			  NULL, 0);
	loop->trip_count = blocks / 2 - 1;
	loop->n_bodies = 1;
	loop->bodies = hod_new(program->arena, struct hod_sequence, 1);
	add_phase(&s, (struct phase){ even, odd, loop->bodies }, s.block);
	add_phase(&s, (struct phase){ odd, even, loop->bodies }, 0);
	hod_vec_push(program->arena, sequence, loop);
	add_phase(&s, (struct phase){ outs, odd, sequence }, s.block);
	return true;
}
