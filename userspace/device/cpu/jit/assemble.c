// SPDX-License-Identifier: MIT
/*
 * Gives a body registers, and puts two loops around it: over the rows, and over their chunks.
 * A chunk is two vectors, so a value takes a pair of registers and each instruction comes twice.
 */
#include "userspace/device/cpu/jit/body.h"

#define PAIRS 8
#define VECTOR_BYTES 32
#define VECTOR_LANES 8

/* The arguments of a hod_jit_fn; the lane, in RAX; and a register for a moment's use. */
#define FRAME RDI
#define ROWS RSI
#define LANES RDX
#define AHEAD RCX
#define AHEAD_STEP R8
#define LANE RAX
#define SPARE R11

/* For the operands' addresses. The caller expects all but the first two to be kept. */
static const int bases[] = { R9, R10, RBX, RBP, R12, R13, R14, R15 };
#define FREE_BASES 2

/**
 * struct state - Of one value.
 * @last_use: The last value that needs it, or HOD_NONE if it is dead.
 * @pair: That holds it now, or HOD_NONE.
 * @home: A constant's offset in the code, or a spilled value's in the frame; else HOD_NONE.
 */
struct state {
	int last_use;
	int pair;
	int home;
};

/* @holders are by pair, and @base_of by operand: HOD_NONE leaves its address in the frame. */
struct assembler {
	const struct hod_jit_body *body;
	const struct hod_jit_value *values;
	struct hod_x86_code *code;
	struct state *states;
	int holders[PAIRS];
	int base_of[HOD_JIT_MAX_OPERANDS];
	int n_bases;
	int n_spills;
};

static struct hod_x86_place address_in_frame(int operand)
{
	return hod_x86_memory(FRAME, (int)offsetof(struct hod_jit_frame, operands[operand].at));
}

static struct hod_x86_place row_step_in_frame(int operand)
{
	return hod_x86_memory(FRAME,
			      (int)offsetof(struct hod_jit_frame, operands[operand].row_step));
}

/* One half of the operand's chunk. The first half must be asked for first. */
static struct hod_x86_place operand_place(struct assembler *as, int number, int half)
{
	const struct hod_jit_operand *operand = &as->body->loop->operands[number];
	int scale = operand->along_lanes ? operand->size : 0, base = as->base_of[number];

	if (base == HOD_NONE && !half)
		hod_x86_integer(as->code, X86_MOV, SPARE, address_in_frame(number));
	return (struct hod_x86_place){ X86_MEMORY, base == HOD_NONE ? SPARE : base, scale,
				       half * VECTOR_LANES * scale };
}

static struct hod_x86_place place_of(struct assembler *as, int value, int half)
{
	const struct state *state = &as->states[value];

	if (state->pair != HOD_NONE)
		return hod_x86_register(2 * state->pair + half);
	if (as->values[value].form == HOD_JIT_READ)
		return operand_place(as, (int)as->values[value].number, half);
	if (as->values[value].form == HOD_JIT_SPLAT)
		return (struct hod_x86_place){ .kind = X86_CODE, .offset = state->home };
	return hod_x86_memory(FRAME, state->home + half * VECTOR_BYTES);
}

static bool is_argument(const struct hod_jit_value *user, int value)
{
	return user->a == value || user->b == value || user->c == value;
}

static void evict(struct assembler *as, int pair)
{
	struct state *state = &as->states[as->holders[pair]];

	state->pair = HOD_NONE;
	if (as->values[as->holders[pair]].form != HOD_JIT_COMPUTE || state->home != HOD_NONE)
		return;
	state->home = (int)offsetof(struct hod_jit_frame, spills[as->n_spills++]);
	for (int half = 0; half < 2; half++)
		hod_x86_vector(as->code, VMOVUPS_STORE, 2 * pair + half, 0,
			       place_of(as, as->holders[pair], half), 0);
}

/* A pair whose value is dead after @until, or else the one that is needed longest, but not by @user. */
static int take_pair(struct assembler *as, int user, int until)
{
	int best = HOD_NONE;

	for (int pair = 0; pair < PAIRS; pair++) {
		int holder = as->holders[pair];

		if (holder == HOD_NONE || as->states[holder].last_use <= until)
			return pair;
		if (!is_argument(&as->values[user], holder) &&
		    (best == HOD_NONE ||
		     as->states[holder].last_use > as->states[as->holders[best]].last_use))
			best = pair;
	}
	evict(as, best);
	return best;
}

static void load(struct assembler *as, int pair, int value)
{
	for (int half = 0; half < 2; half++)
		hod_x86_vector(as->code, VMOVUPS_LOAD, 2 * pair + half, 0,
			       place_of(as, value, half), 0);
}

static void hold(struct assembler *as, int pair, int value)
{
	as->holders[pair] = value;
	as->states[value].pair = pair;
}

/* Returns the first register of @value, which @user needs in one. */
static int in_register(struct assembler *as, int user, int value)
{
	if (value == HOD_NONE)
		return 0;
	if (as->states[value].pair == HOD_NONE) {
		int pair = take_pair(as, user, user - 1);

		load(as, pair, value);
		hold(as, pair, value);
	}
	return 2 * as->states[value].pair;
}

static void add_computation(struct assembler *as, int number)
{
	const struct hod_jit_value *value = &as->values[number];
	bool swaps = value->opcode & VEX_COMMUTES && as->states[value->a].pair == HOD_NONE;
	bool adds = value->opcode == VFMADD231PS;
	int first = swaps ? value->b : value->a, second = swaps ? value->a : value->b;
	int a = in_register(as, number, first),
	    mask = in_register(as, number, adds ? HOD_NONE : value->c);
	/* A sum is copied to the result before the factors are read. */
	int pair = take_pair(as, number, number - adds);

	if (adds)
		load(as, pair, value->c);
	for (int half = 0; half < 2; half++) {
		if (value->opcode == VCVTPS2PH)
			hod_x86_vector(as->code, VCVTPS2PH, a + half, 0,
				       hod_x86_register(2 * pair + half), 0);
		else
			hod_x86_vector(as->code, value->opcode, 2 * pair + half,
				       first == HOD_NONE ? 0 : a + half, place_of(as, second, half),
				       value->opcode == VBLENDVPS ? (mask + half) << 4 :
								    (int)value->number);
	}
	hold(as, pair, number);
}

static int store_for(const struct assembler *as, int number)
{
	return as->body->loop->operands[as->values[number].number].bypasses ? VMOVNTPS :
									      VMOVUPS_STORE;
}

/* Packing interleaves the quarters of the two vectors, and a permutation puts them back. */
static void add_packed_write(struct assembler *as, int number, int from, int size)
{
	int pair = take_pair(as, number, number), packed = 2 * pair;

	as->holders[pair] = HOD_NONE;
	hod_x86_vector(as->code, VPACKUSDW, packed, from, hod_x86_register(from + 1), 0);
	hod_x86_vector(as->code, VPERMQ, packed, 0, hod_x86_register(packed), 0xd8);
	if (size == 1) {
		hod_x86_vector(as->code, VEXTRACTI128, packed, 0, hod_x86_register(packed + 1), 1);
		hod_x86_vector(as->code, VPACKUSWB | VEX_128, packed, packed,
			       hod_x86_register(packed + 1), 0);
	}
	hod_x86_vector(as->code, store_for(as, number) | (size == 1 ? VEX_128 : 0), packed, 0,
		       operand_place(as, (int)as->values[number].number, 0), 0);
}

static void add_write(struct assembler *as, int number)
{
	const struct hod_jit_value *value = &as->values[number];
	int size = as->body->loop->operands[value->number].size,
	    from = in_register(as, number, value->a);

	if (size < 4 && value->form != HOD_JIT_WRITE_F16) {
		add_packed_write(as, number, from, size);
		return;
	}
	for (int half = 0; half < 2; half++)
		hod_x86_vector(as->code, store_for(as, number) | (size < 4 ? VEX_128 : 0),
			       from + half, 0, operand_place(as, (int)value->number, half), 0);
}

static void find_last_uses(struct assembler *as)
{
	for (int i = 0; i < as->body->values.count; i++)
		as->states[i] = (struct state){ as->values[i].form >= HOD_JIT_WRITE ? i : HOD_NONE,
						HOD_NONE, HOD_NONE };
	for (int i = as->body->values.count - 1; i >= 0; i--) {
		const int args[] = { as->values[i].a, as->values[i].b, as->values[i].c };

		for (int k = 0; k < 3 && as->states[i].last_use != HOD_NONE; k++)
			if (args[k] != HOD_NONE && as->states[args[k]].last_use == HOD_NONE)
				as->states[args[k]].last_use = i;
	}
}

static void add_constants(struct assembler *as)
{
	for (int i = 0; i < as->body->values.count; i++) {
		if (as->values[i].form != HOD_JIT_SPLAT || as->states[i].last_use == HOD_NONE)
			continue;
		as->states[i].home = as->code->bytes.count;
		for (int lane = 0; lane < VECTOR_LANES; lane++)
			hod_x86_bytes(as->code, as->values[i].number, 4);
	}
}

static void add_entry(struct assembler *as)
{
	hod_x86_enter(as->code);
	for (int i = 0; i < as->body->loop->n_operands; i++) {
		as->base_of[i] = i < (int)HOD_ARRAY_SIZE(bases) ? bases[as->n_bases++] : HOD_NONE;
		if (as->base_of[i] == HOD_NONE)
			continue;
		if (i >= FREE_BASES)
			hod_x86_push(as->code, bases[i]);
		hod_x86_integer(as->code, X86_MOV, bases[i], address_in_frame(i));
	}
}

static void add_chunk_loop(struct assembler *as)
{
	int start;

	hod_x86_integer(as->code, X86_XOR, LANE, hod_x86_register(LANE));
	start = as->code->bytes.count;
	for (int i = 0; i < as->body->values.count; i++) {
		if (as->values[i].form >= HOD_JIT_WRITE)
			add_write(as, i);
		else if (as->values[i].form == HOD_JIT_COMPUTE &&
			 as->states[i].last_use != HOD_NONE)
			add_computation(as, i);
	}
	hod_x86_prefetch(as->code, AHEAD);
	hod_x86_integer(as->code, X86_ADD, AHEAD, hod_x86_register(AHEAD_STEP));
	hod_x86_integer(as->code, X86_LEA, LANE, hod_x86_memory(LANE, HOD_CHUNK));
	hod_x86_integer(as->code, X86_CMP, LANE, hod_x86_register(LANES));
	hod_x86_jump_if_less(as->code, start);
}

static void add_row_loop(struct assembler *as)
{
	int start = as->code->bytes.count;

	add_chunk_loop(as);
	for (int i = 0; i < as->body->loop->n_operands; i++) {
		if (!as->body->loop->operands[i].along_rows)
			continue;
		if (as->base_of[i] != HOD_NONE) {
			hod_x86_integer(as->code, X86_ADD, as->base_of[i], row_step_in_frame(i));
		} else {
			hod_x86_integer(as->code, X86_MOV, SPARE, row_step_in_frame(i));
			hod_x86_integer(as->code, X86_ADD_TO, SPARE, address_in_frame(i));
		}
	}
	hod_x86_integer(as->code, X86_LEA, ROWS, hod_x86_memory(ROWS, -1));
	hod_x86_integer(as->code, X86_XOR, SPARE, hod_x86_register(SPARE));
	hod_x86_integer(as->code, X86_CMP, SPARE, hod_x86_register(ROWS));
	hod_x86_jump_if_less(as->code, start);
}

int hod_jit_assemble(const struct hod_jit_body *body, struct hod_x86_code *code)
{
	struct assembler as = { body, body->values.items, code,
				.states = hod_new(body->arena, struct state, body->values.count) };
	int entry;

	for (int pair = 0; pair < PAIRS; pair++)
		as.holders[pair] = HOD_NONE;
	find_last_uses(&as);
	add_constants(&as);
	entry = code->bytes.count;
	add_entry(&as);
	add_row_loop(&as);
	for (int i = as.n_bases - 1; i >= FREE_BASES; i--)
		hod_x86_pop(code, bases[i]);
	hod_x86_return(code);
	return as.n_spills <= HOD_JIT_MAX_SPILLS ? entry : HOD_NONE;
}
