// SPDX-License-Identifier: MIT
/* Picks the kernels for this CPU. */
#include "userspace/device/cpu/matmul/shared.h"

struct hod_cpu_matmul *hod_matmul_shared(struct hod_cpu *cpu)
{
	struct hod_cpu_matmul *shared = cpu->matmul;

	if (shared)
		return shared;
	shared = hod_new(cpu->arena, struct hod_cpu_matmul, 1);
	shared->dots.arena = cpu->arena;
	shared->isa = &hod_matmul_portable;
#ifdef __x86_64__
	if (cpu->level == HOD_CPU_AVX2)
		shared->isa = &hod_matmul_avx2;
	if (cpu->level == HOD_CPU_AVX512) {
		shared->isa = &hod_matmul_avx512;
		shared->amx = hod_matmul_amx();
	}
#endif
	cpu->matmul = shared;
	return shared;
}
