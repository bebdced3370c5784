/* SPDX-License-Identifier: MIT */
/*
 * Inside the CPU back end: what its kernels share.
 *
 * It needs no compiler at run time, and starts at once. A kernel is prepared once into a list of
 * calls of inner loops, which lanes/ builds for each instruction set; jit/ joins runs of simple
 * ones. Each call covers a tile that stays in the first-level cache, so the cost of interpreting is
 * shared by thousands of elements. Products, which that cannot make fast, have kernels of their own
 * in matmul/.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_CPU_H
#define HOD_USERSPACE_DEVICE_CPU_CPU_H

#include "compiler/base/hashmap.h"
#include "userspace/device/cpu/compute.h"
#include "userspace/device/cpu/lanes/lanes.h"

enum hod_cpu_level {
	HOD_CPU_PORTABLE,
	HOD_CPU_AVX2, /* With FMA and F16C. */
	HOD_CPU_AVX512, /* F, BW, DQ and VL. */
};

/* The best level of this CPU, capped by the environment variable HOD_CPU_ISA. */
enum hod_cpu_level hod_cpu_level(void);

/* For struct hod_cpu, on this one. */
int64_t hod_cpu_bypass_bytes(void);

/* Compiles one function for a level; call it only at that level or above. */
#ifdef __x86_64__
#define HOD_CPU_TARGET_AVX2 __attribute__((target("avx2,fma,f16c,bmi2")))
#define HOD_CPU_TARGET_AVX512 \
	__attribute__((target("avx2,fma,f16c,bmi2,avx512f,avx512bw,avx512dq,avx512vl")))
#endif

struct hod_cpu_matmul;
struct hod_jit_mapping;

/* Generated code, by its bytes and as a list. Once it @is_closed, no more is mapped. */
struct hod_jit_cache {
	struct hod_hashmap loops;
	struct hod_jit_mapping *mappings;
	bool is_closed;
};

/**
 * struct hod_cpu - The back end.
 * @threads: That compute, the caller included. They are OpenMP's, which oneDNN uses too.
 * @level: The instructions that kernels may use.
 * @calls_out: A kernel runs code that may start OpenMP regions itself, such as oneDNN's.
 * @bypass_bytes: A map that moves so much writes its results past the caches.
 * @arena: Lives as long as the back end. A class's prepare() runs under its guard.
 * @matmul: What dots and convolutions share; NULL until one of them sets it.
 * @transforms: The tables of Fourier transforms.
 * @jit: The loops of its maps.
 * @memory: Each thread's workspace and registers. Only the pages that kernels touch are resident.
 * @lanes: The inner loops of @level.
 */
struct hod_cpu {
	int threads;
	enum hod_cpu_level level;
	bool calls_out;
	int64_t bypass_bytes;
	struct hod_arena *arena;
	struct hod_cpu_matmul *matmul;
	struct hod_hashmap transforms;
	struct hod_jit_cache jit;
	char *memory;
	struct hod_lanes lanes;
};

#define HOD_CPU_WORKSPACE_BYTES (64 * HOD_KIB)
/* Enough for the worst expression; others use what fits in the L1 cache. */
#define HOD_CPU_REGISTER_BYTES (256 * HOD_KIB)
#define HOD_CPU_THREAD_BYTES (HOD_CPU_WORKSPACE_BYTES + HOD_CPU_REGISTER_BYTES)

/* Memory for a kernel to use as it likes, which running an expression leaves alone. */
static inline void *hod_cpu_workspace(const struct hod_cpu *cpu, int part)
{
	return cpu->memory + part * HOD_CPU_THREAD_BYTES;
}

static inline void *hod_cpu_registers(const struct hod_cpu *cpu, int part)
{
	return (char *)hod_cpu_workspace(cpu, part) + HOD_CPU_WORKSPACE_BYTES;
}

/**
 * struct hod_cpu_class - Runs one kind of kernel. Functions return 0 or a negative errno.
 * @prepare: Makes the state that @run finds in the launch's @prepared. May be NULL.
 * @run: Returns when the kernel has finished. Allocates nothing.
 * @release: Called once when the back end is destroyed, whether or not the class was used, to free
 *           what is not in the back end's arena. May be NULL.
 */
struct hod_cpu_class {
	int (*prepare)(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
		       void **prepared, struct hod_diag *diag);
	int (*run)(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag);
	void (*release)(struct hod_cpu *cpu);
};

extern const struct hod_cpu_class hod_cpu_map_class;
extern const struct hod_cpu_class hod_cpu_dot_class;
extern const struct hod_cpu_class hod_cpu_narrow_class; /* Maps that stand for a dot. */
extern const struct hod_cpu_class hod_cpu_grouped_dot_class;
extern const struct hod_cpu_class hod_cpu_convolution_class;
extern const struct hod_cpu_class hod_cpu_reduce_class;
extern const struct hod_cpu_class hod_cpu_reduce_window_class;
extern const struct hod_cpu_class hod_cpu_select_and_scatter_class;
extern const struct hod_cpu_class hod_cpu_scatter_class;
extern const struct hod_cpu_class hod_cpu_sort_class;
extern const struct hod_cpu_class hod_cpu_topk_class;
extern const struct hod_cpu_class hod_cpu_call_class;

/* The part of that class that is LAPACK's. */
int hod_cpu_prepare_routine(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
			    void **prepared, struct hod_diag *diag);
void hod_cpu_run_routine(const struct hod_launch *launch);

/* And the part that is HOD_FFT. */
void *hod_cpu_prepare_fft(struct hod_cpu *cpu, const struct hod_op *op);
void hod_cpu_run_fft(struct hod_cpu *cpu, const struct hod_launch *launch);

/* OpenMP ends the process if it cannot start a thread. This fails instead, or has it start them. */
int hod_cpu_start_threads(int threads, struct hod_diag *diag);

/* Does the items from @begin up to @end. No two calls that run at once have the same @part. */
typedef void hod_cpu_work(void *data, int64_t begin, int64_t end, int part);

/*
 * Cuts @count items into at most @parts equal ranges, numbered from 0, and does them side by side.
 * The ranges depend on @count and @parts alone. One range runs on the calling thread.
 */
void hod_cpu_parallel(int parts, int64_t count, hod_cpu_work *work, void *data);

/*
 * Has this thread treat subnormal numbers as zero, as XLA's CPU back end does: arithmetic on them
 * is about a hundred times slower. Returns the mode to restore.
 */
uint64_t hod_cpu_flush_subnormals(void);
void hod_cpu_restore_mode(uint64_t mode);

/* How many threads are worth waking for about @cost simple operations on single elements. */
static inline int hod_cpu_parts(const struct hod_cpu *cpu, int64_t cost)
{
	return (int)hod_max(1, hod_min(cpu->threads, cost >> 15));
}

#endif
