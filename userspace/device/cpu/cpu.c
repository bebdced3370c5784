// SPDX-License-Identifier: MIT
/* Runs kernels on the CPU: hands each to its class. */
#include "userspace/device/cpu/cpu.h"

#include <stdlib.h>

#include "compiler/program/sum.h"

#define PAGE_BYTES 4096

static const struct hod_cpu_class *const classes[] = {
	[HOD_OP_MAP] = &hod_cpu_map_class,
	[HOD_OP_DOT] = &hod_cpu_dot_class,
	[HOD_OP_CONVOLUTION] = &hod_cpu_convolution_class,
	[HOD_OP_REDUCE] = &hod_cpu_reduce_class,
	[HOD_OP_REDUCE_WINDOW] = &hod_cpu_reduce_window_class,
	[HOD_OP_SELECT_AND_SCATTER] = &hod_cpu_select_and_scatter_class,
	[HOD_OP_SCATTER] = &hod_cpu_scatter_class,
	[HOD_OP_SORT] = &hod_cpu_sort_class,
	[HOD_OP_TOPK] = &hod_cpu_topk_class,
	[HOD_OP_GROUPED_DOT] = &hod_cpu_grouped_dot_class,
	[HOD_OP_CALL] = &hod_cpu_call_class,
};

static const struct hod_cpu_class *class_of(const struct hod_op *op)
{
	return hod_op_sums_products(op) ? &hod_cpu_narrow_class : classes[op->kind];
}

struct preparation {
	struct hod_cpu *cpu;
	const struct hod_op *op;
	int64_t scratch_bytes;
	void **prepared;
	struct hod_diag *diag;
};

static int prepare_guarded(void *data)
{
	struct preparation *p = data;

	return class_of(p->op)->prepare(p->cpu, p->op, p->scratch_bytes, p->prepared, p->diag);
}

int hod_cpu_prepare(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
		    void **prepared, struct hod_diag *diag)
{
	struct preparation preparation = { cpu, op, scratch_bytes, prepared, diag };

	if (op->kind >= HOD_ARRAY_SIZE(classes) || !classes[op->kind])
		return hod_fail(diag, -EINVAL, "the CPU back end has no kernel for a %s",
				hod_op_kind_name(op->kind));
	*prepared = NULL;
	if (!classes[op->kind]->prepare)
		return 0;
	return hod_arena_guard(preparation.cpu->arena, prepare_guarded, &preparation, diag);
}

int hod_cpu_run(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag)
{
	uint64_t mode = hod_cpu_flush_subnormals();
	int ret = class_of(launch->op)->run(cpu, launch, diag);

	hod_cpu_restore_mode(mode);
	return ret;
}

void hod_cpu_destroy(struct hod_cpu *cpu)
{
	if (!cpu)
		return;
	for (size_t kind = 0; kind < HOD_ARRAY_SIZE(classes); kind++)
		if (classes[kind] && classes[kind]->release)
			classes[kind]->release(cpu);
	hod_arena_destroy(cpu->arena);
	free(cpu->memory);
	free(cpu);
}

int hod_cpu_create(int threads, struct hod_cpu **created, struct hod_diag *diag)
{
	static void (*const enter_lanes[])(struct hod_lanes *) = {
		[HOD_CPU_PORTABLE] = hod_lanes_portable,
		[HOD_CPU_AVX2] = hod_lanes_avx2,
		[HOD_CPU_AVX512] = hod_lanes_avx512,
	};
	struct hod_cpu *cpu;
	int ret;

	if (threads < 1)
		return hod_fail(diag, -EINVAL, "cannot compute on %d threads", threads);
	ret = hod_cpu_start_threads(threads, diag);
	if (ret)
		return ret;
	cpu = calloc(1, sizeof(*cpu));
	if (!cpu)
		return hod_fail(diag, -ENOMEM, "out of memory");
	cpu->threads = threads;
	cpu->level = hod_cpu_level();
	cpu->bypass_bytes = hod_cpu_bypass_bytes();
	cpu->arena = hod_arena_create();
	cpu->memory = aligned_alloc(PAGE_BYTES, threads * HOD_CPU_THREAD_BYTES);
	if (!cpu->arena || !cpu->memory) {
		hod_cpu_destroy(cpu);
		return hod_fail(diag, -ENOMEM, "out of memory for %d compute threads", threads);
	}
	enter_lanes[cpu->level](&cpu->lanes);
	*created = cpu;
	return 0;
}
