// SPDX-License-Identifier: MIT
#include "userspace/engine/storage.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* A smaller arena is not worth a huge page at its end. */
#define LARGE_ARENA (16 * HOD_MIB)

/*
 * The start is aligned for huge pages but the length is not rounded up to one: the kernel then
 * backs the tail with small pages, and the resident size never exceeds the mapping's.
 */
static char *map_aligned(int64_t size)
{
	char *raw = mmap(NULL, size + HOD_HUGE_PAGE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int64_t distance;

	if (raw == MAP_FAILED)
		return NULL;
	distance = (int64_t)(-(uintptr_t)raw % HOD_HUGE_PAGE);
	if (distance)
		munmap(raw, distance);
	munmap(raw + distance + size, HOD_HUGE_PAGE - distance);
	madvise(raw + distance, size, MADV_HUGEPAGE);
	/*
	 * A fork would make the pages copy-on-write. That doubles the budget, and on older kernels a
	 * direct read that is under way then ends up in the child's pages instead of ours.
	 */
	madvise(raw + distance, size, MADV_DONTFORK);
	return raw + distance;
}

static int map(struct hod_mapping *mapping, int64_t size, bool spares, const char *what,
	       const char *option, struct hod_diag *diag)
{
	*mapping = (struct hod_mapping){ 0 };
	if (size < INT64_MAX / 2) {
		mapping->size = hod_round_up(hod_max(size, 1), sysconf(_SC_PAGESIZE));
		mapping->spare = spares ? -mapping->size & (HOD_HUGE_PAGE - 1) : 0;
		mapping->base = map_aligned(mapping->size + mapping->spare);
	}
	if (mapping->base)
		return 0;
	hod_diag_set(diag, NULL, -ENOMEM, "cannot allocate %s for %s: not enough memory",
		     hod_size_text(size).text, what);
	hod_diag_add(diag, "help", "set a smaller %s, or raise the memory limit (ulimit -v)",
		     option);
	return -ENOMEM;
}

int hod_mapping_create(struct hod_mapping *mapping, int64_t size, const char *what,
		       const char *option, struct hod_diag *diag)
{
	return map(mapping, size, false, what, option, diag);
}

/*
 * The slots that weights are read into lie at the top of an arena. In scattered small pages, a read
 * has a segment for each, and takes four times as long on a virtual disk. So the end is cut from a
 * huge page, whose rest goes back to the kernel.
 */
static void cut_end(const struct hod_mapping *arena)
{
	volatile char *end = arena->base + arena->size;

	if (!arena->spare)
		return;
	*end = 0;
	madvise((char *)end, arena->spare, MADV_DONTNEED);
	mprotect((char *)end, arena->spare, PROT_NONE);
}

int hod_mapping_create_arena(struct hod_mapping *mapping, int64_t size, struct hod_diag *diag)
{
	int ret = map(mapping, size, size >= LARGE_ARENA, "the device arena", "--device-memory",
		      diag);

	if (!ret)
		cut_end(mapping);
	return ret;
}

/* Whole huge pages move, so that none is split. What follows them is fresh. */
int hod_mapping_take_over(struct hod_mapping *to, struct hod_mapping *from, int64_t bytes)
{
	int64_t length = to->size + to->spare;
	int64_t kept = hod_min(hod_round_up(bytes, HOD_HUGE_PAGE), hod_min(from->size, length));

	if (mremap(from->base, kept, length, MREMAP_MAYMOVE | MREMAP_FIXED, to->base) == MAP_FAILED)
		return -ENOMEM;
	if (kept < from->size + from->spare)
		munmap(from->base + kept, from->size + from->spare - kept);
	*from = (struct hod_mapping){ 0 };
	cut_end(to);
	return 0;
}

void hod_mapping_pin(const struct hod_mapping *mapping, struct hod_diag *diag)
{
	struct rlimit limit;
	int error;

	if (!mlock(mapping->base, mapping->size))
		return;
	error = errno;
	if (!getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY)
		hod_remark(
			diag, NULL, HOD_NOTE,
			"the host tier (%s) is not pinned, as locked memory is limited to %s (ulimit -l); it may be swapped out",
			hod_size_text(mapping->size).text,
			hod_size_text((int64_t)limit.rlim_cur).text);
	else
		hod_remark(diag, NULL, HOD_NOTE, "the host tier (%s) is not pinned: %s",
			   hod_size_text(mapping->size).text, strerror(error));
}

void hod_mapping_destroy(struct hod_mapping *mapping)
{
	if (mapping->base)
		munmap(mapping->base, mapping->size + mapping->spare);
	*mapping = (struct hod_mapping){ 0 };
}
