// SPDX-License-Identifier: MIT
/*
 * Measures this machine. Compute is timed on one thread by its CPU clock, which other load on the
 * machine hardly moves, and is scaled to the target's threads.
 */
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "scheduler/cost/cost.h"
#include "userspace/device/cpu/compute.h"
#include "userspace/target/probe.h"
#include "userspace/target/target.h"

#define BUFFER_BYTES (4 * HOD_MIB)
#define PAGE_BYTES (4 * HOD_KIB)
#define CACHE_LINE 64
#define KERNEL_REPEATS 11
#define DISK_REPEATS 5
/* On a slow or emulated machine, what has not been measured by then keeps its default. */
#define CPU_SECONDS_ALLOWED 0.4
#define DISK_SECONDS_ALLOWED 0.2

/* Each operand of a timed kernel gets a quarter of the buffer, and its scratch the last. */
#define OPERAND_BYTES (BUFFER_BYTES / 4)
#define FLOAT_DOT_SIDE 384
#define INTEGER_DOT_SIDE 128
#define MAP_ELEMENTS 32768
#define MAP_STEPS 16

struct calibration {
	struct hod_target *target;
	struct hod_costs one_thread;
	struct hod_cpu *cpu;
	char *buffer;
	double cores;
	double deadline;
};

static double read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double cpu_clock(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static int by_value(const void *a, const void *b)
{
	return hod_compare(*(const double *)a, *(const double *)b);
}

/*
 * How many times faster than the model says @op runs, or 1 if that cannot be measured. It takes
 * the median: where cores are shared, the best run is one that a whole step will never match.
 */
static double speedup(struct calibration *cal, const struct hod_op *op)
{
	void *operands[] = { cal->buffer, cal->buffer + OPERAND_BYTES,
			     cal->buffer + 2 * OPERAND_BYTES };
	struct hod_launch launch = { op, NULL, operands, cal->buffer + 3 * OPERAND_BYTES };
	struct hod_diag ignored = {};
	double seconds[KERNEL_REPEATS] = {};
	int count = 0;

	if (hod_cpu_prepare(cal->cpu, op, hod_scratch_bytes(&cal->one_thread.target, op),
			    &launch.prepared, &ignored))
		return 1;
	while (count < KERNEL_REPEATS && cpu_clock() < cal->deadline) {
		double start = cpu_clock();

		if (hod_cpu_run(cal->cpu, &launch, &ignored))
			return 1;
		seconds[count++] = cpu_clock() - start;
	}
	hod_sort(seconds, count, sizeof(*seconds), by_value);
	return seconds[count / 2] > 0 ? hod_cost_kernel(&cal->one_thread, op) / seconds[count / 2] :
					1;
}

static void time_dot(struct calibration *cal, enum hod_type type)
{
	bool fast = hod_type_is_float(type) && type != HOD_F64;
	struct hod_probe dot;

	hod_probe_dot(&dot, type, type, fast ? FLOAT_DOT_SIDE : INTEGER_DOT_SIDE);
	cal->target->flops[type] = cal->one_thread.target.flops[type] * speedup(cal, &dot.op) *
				   cal->cores;
}

/* On an array that stays in the cache. */
static void time_map(struct calibration *cal)
{
	struct hod_probe map;

	hod_probe_map(&map, MAP_ELEMENTS, MAP_STEPS);
	/* Simple operations alone would all be one loop, and faster than those of real maps. */
	for (int i = 2; i <= MAP_STEPS; i += 2)
		map.nodes[i].op = HOD_EXP;
	cal->target->element_rate = cal->one_thread.target.element_rate * speedup(cal, &map.op) *
				    cal->cores;
}

static void time_kernels(struct calibration *cal)
{
	static const enum hod_type types[] = { HOD_F32, HOD_BF16, HOD_F16, HOD_F64,
					       HOD_S32, HOD_S64,  HOD_S8 };
	double *flops = cal->target->flops;
	struct hod_diag ignored = {};

	if (hod_cpu_create(1, &cal->cpu, &ignored))
		return;
	time_map(cal);
	for (size_t i = 0; i < HOD_ARRAY_SIZE(types); i++)
		time_dot(cal, types[i]);
	flops[HOD_PRED] = flops[HOD_U16] = flops[HOD_U32] = flops[HOD_S32];
	flops[HOD_U64] = flops[HOD_S64];
	flops[HOD_U8] = flops[HOD_S16] = flops[HOD_S8];
	hod_cpu_destroy(cal->cpu);
}

/* A buffer larger than the caches would cost too much memory, so this one is flushed instead. */
static bool flush_caches(const char *buffer)
{
#ifdef __x86_64__
	for (int64_t at = 0; at < BUFFER_BYTES; at += CACHE_LINE)
		_mm_clflush(buffer + at);
	_mm_mfence();
	return true;
#else
	return !buffer;
#endif
}

static void time_memory(struct calibration *cal)
{
	struct hod_target *target = cal->target;
	double best = INFINITY, copied;

	for (int i = 0; i < 2 && cpu_clock() < cal->deadline && flush_caches(cal->buffer); i++) {
		double start = cpu_clock();

		memcpy(cal->buffer, cal->buffer + BUFFER_BYTES / 2, BUFFER_BYTES / 2);
		best = fmin(best, cpu_clock() - start);
	}
	if (!isfinite(best) || best <= 0)
		return;
	copied = (double)BUFFER_BYTES / 2 / best;
	target->links[HOD_LINK_HOST_TO_DEVICE].bandwidth = copied;
	target->links[HOD_LINK_DEVICE_TO_HOST].bandwidth = copied;
	/* A copy reads each byte and writes it. */
	target->memory_bandwidth *= 2 * copied / cal->one_thread.target.memory_bandwidth;
}

/* The best time for one direct transfer of @bytes, or 0 if there was none. */
static double time_file(struct calibration *cal, int fd, bool writing, int64_t bytes)
{
	double best = INFINITY, end = read_clock(CLOCK_MONOTONIC) + DISK_SECONDS_ALLOWED / 4;

	for (int i = 0; i < DISK_REPEATS && read_clock(CLOCK_MONOTONIC) < end; i++) {
		double start = read_clock(CLOCK_MONOTONIC);
		ssize_t done = writing ? pwrite(fd, cal->buffer, bytes, 0) :
					 pread(fd, cal->buffer, bytes, 0);

		if (done != bytes)
			return 0;
		best = fmin(best, read_clock(CLOCK_MONOTONIC) - start);
	}
	return isfinite(best) ? best : 0;
}

static void time_file_link(struct calibration *cal, int fd, enum hod_link_kind kind)
{
	bool writing = kind == HOD_LINK_FILE_WRITE;
	double large = time_file(cal, fd, writing, BUFFER_BYTES);
	double small = time_file(cal, fd, writing, PAGE_BYTES);
	struct hod_link *link = &cal->target->links[kind];

	if (small <= 0 || large <= small)
		return;
	/* The runs of one transfer are in flight together, so each costs a part of a round trip. */
	link->run_seconds *= small / link->latency;
	link->latency = small;
	link->bandwidth = BUFFER_BYTES / (large - small);
}

static void time_disk(struct calibration *cal, const char *folder)
{
	int fd = open(folder, O_TMPFILE | O_RDWR | O_DIRECT | O_CLOEXEC, 0600);

	if (fd < 0)
		return;
	time_file_link(cal, fd, HOD_LINK_FILE_WRITE);
	time_file_link(cal, fd, HOD_LINK_FILE_READ);
	close(fd);
}

static int usable_cores(int threads)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return threads;
	return (int)hod_min(threads, CPU_COUNT(&allowed));
}

void hod_target_calibrate(struct hod_target *target, const char *folder)
{
	struct calibration cal = {
		.target = target,
		.cores = usable_cores(target->threads),
		.deadline = cpu_clock() + CPU_SECONDS_ALLOWED,
		.buffer = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	};

	if (cal.buffer == MAP_FAILED)
		return;
	/* Like the arena: the size of its pages matters to a disk. */
	madvise(cal.buffer, BUFFER_BYTES, MADV_HUGEPAGE);
	/* With zeros a CPU runs cooler and a disk may store nothing. These are normal floats. */
	for (uint32_t i = 0; i < BUFFER_BYTES; i++)
		cal.buffer[i] = (char)(i % 2 ? 0x30 : i * 2654435761u >> 24);
	hod_target_generic_cpu(&cal.one_thread.target, 1);
	time_memory(&cal);
	/* The kernels that are timed run from the cache. */
	cal.one_thread.target.memory_bandwidth = INFINITY;
	time_kernels(&cal);
	time_disk(&cal, folder);
	munmap(cal.buffer, BUFFER_BYTES);
}
