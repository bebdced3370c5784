/* SPDX-License-Identifier: MIT */
/* What regions are made of: anonymous memory, input files and the spill file. */
#ifndef HOD_USERSPACE_ENGINE_STORAGE_H
#define HOD_USERSPACE_ENGINE_STORAGE_H

#include "compiler/base/diag.h"

/* The largest sector that direct I/O is used with, and the unit of writes to the spill file. */
#define HOD_BLOCK (4 * HOD_KIB)

#define HOD_HUGE_PAGE (2 * HOD_MIB)

/* Zero is an empty mapping. An arena keeps @spare addresses after its end, which have no memory. */
struct hod_mapping {
	char *base;
	int64_t size;
	int64_t spare;
};

/**
 * struct hod_file - A file that an engine has open.
 * @fd: Its descriptor.
 * @sector: What offsets, lengths and addresses must be multiples of; 1 if it is buffered.
 * @name: For messages.
 */
struct hod_file {
	int fd;
	int64_t sector;
	char *name;
};

/* Maps whole pages, at least one, huge where they fit. @what and @option go into the message. */
int hod_mapping_create(struct hod_mapping *mapping, int64_t size, const char *what,
		       const char *option, struct hod_diag *diag);
/* The same for the device arena, whose last pages are contiguous too. */
int hod_mapping_create_arena(struct hod_mapping *mapping, int64_t size, struct hod_diag *diag);
/* Gives the arena @to the first @bytes of the arena @from, in their pages, and destroys @from. */
int hod_mapping_take_over(struct hod_mapping *to, struct hod_mapping *from, int64_t bytes);
/* Locks the host tier in memory, or leaves a note that says why not. */
void hod_mapping_pin(const struct hod_mapping *mapping, struct hod_diag *diag);
void hod_mapping_destroy(struct hod_mapping *mapping);

/* Opens the file behind @fd again, for direct reads if its filesystem allows them. */
int hod_file_open_input(struct hod_file *file, int fd, const char *name, struct hod_diag *diag);
/* Creates a nameless file of @size reserved bytes in @dir, or for NULL in a directory on a disk. */
int hod_file_create_spill(struct hod_file *file, const char *dir, int64_t size,
			  struct hod_diag *diag);
/* Turns direct I/O on where the filesystem takes it, and sets @file->sector. */
void hod_file_try_direct(struct hod_file *file);
/* Turns it off again; false if it was off. */
bool hod_file_stop_direct(struct hod_file *file);
/* Whether the kernel keeps a direct read into ordinary memory whole if the process forks meanwhile. */
bool hod_direct_reads_survive_forks(void);
/* Does nothing to a file that is zero or closed. */
void hod_file_close(struct hod_file *file);

#endif
