/* SPDX-License-Identifier: MIT */
/*
 * Kernels on the CPU. On one CPU and thread count, a kernel's result does not depend on its
 * addresses, nor, except in dots and convolutions, on its strides.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_COMPUTE_H
#define HOD_USERSPACE_DEVICE_CPU_COMPUTE_H

#include "compiler/program/program.h"

struct hod_backend;
struct hod_cpu;

/**
 * struct hod_launch - One run of a kernel.
 * @op: The kernel.
 * @prepared: What hod_cpu_prepare() made for it.
 * @operands: By operand, the address of its element 0: buffer, slot, offset and counter terms are
 *            applied, terms with an operand are not. NULL for an iota, which has no terms.
 * @scratch: Aligned, with the size given to hod_cpu_prepare().
 */
struct hod_launch {
	const struct hod_op *op;
	void *prepared;
	void *const *operands;
	void *scratch;
};

int hod_cpu_create(int threads, struct hod_cpu **cpu, struct hod_diag *diag);
/* Frees all that was prepared too. Accepts NULL. */
void hod_cpu_destroy(struct hod_cpu *cpu);
/* Once for each kernel; may allocate. Takes neither HOD_OP_REPLICA_ID nor HOD_OP_PARTITION_ID. */
int hod_cpu_prepare(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
		    void **prepared, struct hod_diag *diag);
/* Returns when the kernel has finished. Allocates nothing. */
int hod_cpu_run(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag);

/* The CPU as a device, until its close(). Its remarks go where those of @diag do. */
int hod_cpu_open_backend(int threads, struct hod_backend *backend, struct hod_diag *diag);
/* Returns what @step does, which enqueues kernels. If @backend is the CPU, its threads stand by. */
int hod_cpu_step(const struct hod_backend *backend, int (*step)(void *data), void *data);

/* The instruction set that it would use: "avx512", "avx2" or "portable". */
const char *hod_cpu_isa(void);

#endif
