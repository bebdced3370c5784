/* SPDX-License-Identifier: MIT */
/*
 * Several inner loops as one, in machine code.
 *
 * Each loop of lanes/ stores its result for the next to load, and for a simple operation that costs
 * several times its arithmetic. Here a run of them keeps its values in the CPU's registers. Only
 * exact operations on 32-bit lanes have recipes, so the bits are those that the loops would give,
 * and the loops remain for everything else. The code is AVX2's, on CPUs with AVX-512 too.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_JIT_JIT_H
#define HOD_USERSPACE_DEVICE_CPU_JIT_JIT_H

#include "userspace/device/cpu/cpu.h"

#define HOD_JIT_MAX_STEPS 128
#define HOD_JIT_MAX_OPERANDS 48
#define HOD_JIT_MAX_SPILLS 48

/* The @number of an earlier step or of an operand, or the bits of a constant. */
struct hod_jit_source {
	enum {
		HOD_JIT_NOTHING,
		HOD_JIT_STEP,
		HOD_JIT_OPERAND,
		HOD_JIT_CONSTANT
	} kind;
	uint32_t number;
};

struct hod_jit_recipe;

/* @result is the operand that it is stored to, or HOD_NONE. */
struct hod_jit_step {
	const struct hod_jit_recipe *recipe;
	struct hod_jit_source args[3];
	int result;
};

/* Unless it goes @along_lanes, each row is one chunk of equal lanes. One that @bypasses is written past the caches, and must be aligned to 32 bytes. */
struct hod_jit_operand {
	int size;
	bool along_lanes;
	bool along_rows;
	bool bypasses;
};

/* The steps take turns on one chunk at a time. */
struct hod_jit_loop {
	struct hod_jit_step steps[HOD_JIT_MAX_STEPS];
	int n_steps;
	struct hod_jit_operand operands[HOD_JIT_MAX_OPERANDS];
	int n_operands;
};

/* The caller sets the @operands; the code changes all of it. */
struct hod_jit_frame {
	struct {
		char *at;
		ptrdiff_t row_step;
	} operands[HOD_JIT_MAX_OPERANDS];
	uint32_t spills[HOD_JIT_MAX_SPILLS][HOD_CHUNK] __attribute__((aligned(64)));
};

/* Like a hod_lanes_fn, with what struct hod_destination says to prefetch. */
typedef void hod_jit_fn(struct hod_jit_frame *frame, int64_t rows, int64_t lanes, const char *ahead,
			ptrdiff_t ahead_step);

/* How to do what @loop does, or NULL if that cannot be done on @cpu. */
const struct hod_jit_recipe *hod_jit_recipe(const struct hod_cpu *cpu, hod_lanes_fn *loop);

/* Returns NULL if @loop is too intricate, or if the system gives no more executable memory. */
hod_jit_fn *hod_jit_compile(struct hod_cpu *cpu, struct hod_arena *scratch,
			    const struct hod_jit_loop *loop);

/* Unmaps all of @cpu's code. */
void hod_jit_release(struct hod_cpu *cpu);

#endif
