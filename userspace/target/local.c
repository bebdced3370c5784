// SPDX-License-Identifier: MIT
/*
 * This machine as a target. Measurements differ from run to run and plans must not, so rates are
 * only ever taken from the cache, which the first process to finish measuring fills.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "userspace/device/cpu/compute.h"
#include "userspace/device/cuda/gpu.h"
#include "userspace/files/files.h"
#include "userspace/include/hod.h"
#include "userspace/target/target.h"

/* Leaves room in a path for the names of the files. */
#define FOLDER_SIZE (PATH_MAX - 64)
/* Rates are fitted to the kernels and to their prices. Count this up when either changes much. */
#define EDITION HOD_VERSION "-2"

/* Hashes the lines of /proc/cpuinfo that identify the first CPU, on x86 and on Arm. */
static uint64_t hash_cpu(uint64_t hash)
{
	static const char *const keys[] = { "vendor_id", "cpu family", "model", "CPU " };
	FILE *file = fopen("/proc/cpuinfo", "re");
	char line[4096];

	if (!file)
		return hash;
	while (fgets(line, sizeof(line), file) && *line != '\n')
		for (size_t i = 0; i < HOD_ARRAY_SIZE(keys); i++)
			if (!strncmp(line, keys[i], strlen(keys[i])))
				hash = XXH64(line, strlen(line), hash);
	fclose(file);
	return hash;
}

static void name_cache_file(char path[PATH_MAX], const char *folder, int threads)
{
	const char *isa = hod_cpu_isa();
	uint64_t hash = XXH64(EDITION, strlen(EDITION), XXH64(isa, strlen(isa), 0));

	snprintf(path, PATH_MAX, "%s/target-%016llx-%d.json", folder,
		 (unsigned long long)hash_cpu(hash), threads);
}

/* Takes the rates from @path, but never the sizes: minimum_bytes must not depend on a cache. */
static int load_rates(const char *path, struct hod_target *target)
{
	struct hod_diag ignored = {};
	struct hod_target cached;
	int ret = hod_target_load(path, target->threads, &cached, &ignored);

	if (ret)
		return ret;
	cached.alignment = target->alignment;
	cached.threads = target->threads;
	cached.scratch_per_thread = target->scratch_per_thread;
	cached.multiprocessors = target->multiprocessors;
	cached.memory = target->memory;
	*target = cached;
	return 0;
}

static int store_rates(int fd, const struct hod_target *measured)
{
	FILE *file = fdopen(fd, "w");
	int ret;

	if (!file) {
		close(fd);
		return -ENOMEM;
	}
	ret = hod_target_write(file, measured);
	return fclose(file) ? -errno : ret;
}

/* Publishes a complete file, and leaves one that another process published first. */
static int publish_rates(const char *folder, const char *path, const struct hod_target *measured)
{
	char draft[PATH_MAX];
	int fd, ret;

	snprintf(draft, sizeof(draft), "%s/draft-XXXXXX", folder);
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	ret = store_rates(fd, measured);
	/* Not every filesystem has hard links. */
	if (!ret && link(draft, path) && errno != EEXIST && rename(draft, path))
		ret = -errno;
	unlink(draft);
	return ret;
}

static int fill_cache(char *folder, const char *path, int threads)
{
	struct hod_target measured;

	hod_make_folders(folder);
	if (access(folder, W_OK | X_OK))
		return -errno;
	/* Before there is a draft, which Ctrl-C would leave behind. */
	hod_target_generic_cpu(&measured, threads);
	snprintf(measured.name, sizeof(measured.name), "local");
	hod_target_calibrate(&measured, folder);
	return publish_rates(folder, path, &measured);
}

void hod_target_local(struct hod_target *target, int threads, struct hod_diag *diag)
{
	char folder[FOLDER_SIZE], path[PATH_MAX];
	int ret;

	hod_target_generic_cpu(target, threads);
	if (!hod_cache_folder("", folder, sizeof(folder)))
		return;
	name_cache_file(path, folder, target->threads);
	ret = load_rates(path, target);
	if (!ret)
		return;
	if (ret == -EINVAL || ret == -EFBIG)
		unlink(path);
	ret = fill_cache(folder, path, target->threads);
	if (!ret)
		ret = load_rates(path, target);
	if (ret)
		hod_remark(
			diag, NULL, HOD_NOTE,
			"cannot keep this machine's speeds in %s (%s), so the plan is for a typical CPU; set XDG_CACHE_HOME to a writable folder",
			folder, strerror(-ret));
}

/* Cards of one kind may sit in different slots, so the number counts too. */
static void name_gpu_file(char path[PATH_MAX], const char *folder, const struct hod_gpu *gpu)
{
	const int64_t numbers[] = { gpu->ordinal, gpu->arch, gpu->multiprocessors,
				    gpu->memory_bytes };
	uint64_t hash = XXH64(EDITION, strlen(EDITION), XXH64(numbers, sizeof(numbers), 0));

	snprintf(path, PATH_MAX, "%s/gpu-%016llx.json", folder,
		 (unsigned long long)hash_cpu(XXH64(gpu->name, strlen(gpu->name), hash)));
}

static int find_gpu_rates(struct hod_target *target, const struct hod_gpu *gpu,
			  struct hod_diag *diag)
{
	char folder[FOLDER_SIZE], path[PATH_MAX];
	bool cramped, has_cache = hod_cache_folder("", folder, sizeof(folder));
	int ret;

	if (has_cache) {
		name_gpu_file(path, folder, gpu);
		if (!load_rates(path, target))
			return 0;
		unlink(path);
	}
	ret = hod_target_calibrate_gpu(target, gpu->ordinal, &cramped, diag);
	if (!ret && has_cache && !cramped && !publish_rates(folder, path, target))
		load_rates(path, target);
	return ret;
}

int hod_target_local_gpu(struct hod_target *target, int ordinal, int threads, struct hod_diag *diag)
{
	struct hod_target host;
	struct hod_gpu gpu;
	int ret = hod_gpu_describe(ordinal, &gpu, diag);

	if (ret)
		return ret;
	hod_target_local(&host, threads, diag);
	/* For its sizes, and for rates to start from: measuring replaces them all. */
	hod_target_preset("h100", 1, target);
	snprintf(target->name, sizeof(target->name), "%.63s", gpu.name);
	target->multiprocessors = gpu.multiprocessors;
	target->memory = gpu.memory_bytes - hod_gpu_margin(&gpu);
	ret = find_gpu_rates(target, &gpu, diag);
	/* Files and collectives go through this host, and one thread takes its reads and writes. */
	for (int link = HOD_LINK_FILE_READ; link < HOD_LINK_COUNT; link++)
		target->links[link] = host.links[link];
	target->file_half_duplex = true;
	return ret;
}
