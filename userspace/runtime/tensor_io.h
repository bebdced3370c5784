/* SPDX-License-Identifier: MIT */
/* Carries whole tensors into their tiers and out again, between steps and in bounded memory. */
#ifndef HOD_USERSPACE_RUNTIME_TENSOR_IO_H
#define HOD_USERSPACE_RUNTIME_TENSOR_IO_H

#include "compiler/program/view.h"
#include "userspace/runtime/replay.h"

/* The engine needs room for this many transfers. */
#define HOD_TENSOR_IO_TRANSFERS 8
/* The bounce buffer is twice this, whatever the tensors. */
#define HOD_TENSOR_IO_CHUNK (512 * HOD_KIB)

/**
 * struct hod_tensor_io - Uses its engine's transfers from number 0.
 * @engine: Moves the bytes.
 * @watch: Polled for each piece.
 * @phase: For @watch.
 * @done: Bytes carried since hod_tensor_io_begin().
 * @total: Bytes announced there.
 * @bounce: Two chunks: one row-major, one in a tensor's layout.
 * @region: Of @bounce.
 * @started: Transfers submitted since hod_tensor_io_begin().
 * @ended: Those waited for.
 * @transfers: A ring.
 */
struct hod_tensor_io {
	struct hod_engine *engine;
	struct hod_watch *watch;
	const char *phase;
	int64_t done;
	int64_t total;
	char *bounce;
	int region;
	int64_t started;
	int64_t ended;
	struct hod_transfer transfers[HOD_TENSOR_IO_TRANSFERS];
};

/* Takes the next bytes of a tensor. */
typedef int (*hod_sink_fn)(void *data, const void *bytes, size_t size, struct hod_diag *diag);

int hod_tensor_io_open(struct hod_tensor_io *io, struct hod_engine *engine, struct hod_watch *watch,
		       struct hod_diag *diag);
/* After the engine has been destroyed. Accepts one that is zeroed. */
void hod_tensor_io_close(struct hod_tensor_io *io);

void hod_tensor_io_begin(struct hod_tensor_io *io, const char *phase, int64_t total);
/* Leaves nothing in flight. Returns @status if that is a failure, else that of the transfers. */
int hod_tensor_io_end(struct hod_tensor_io *io, int status, struct hod_diag *diag);

/* Fills the dense @view, which begins at @to, with the row-major bytes at @from. */
int hod_tensor_io_load(struct hod_tensor_io *io, const struct hod_view *view,
		       struct hod_region_address to, struct hod_region_address from,
		       struct hod_diag *diag);
/* The same from memory that is in no region. */
int hod_tensor_io_load_bytes(struct hod_tensor_io *io, const struct hod_view *view,
			     struct hod_region_address to, const void *bytes,
			     struct hod_diag *diag);
/* Gives @sink the elements of the dense @view, which begins at @from, in row-major order. */
int hod_tensor_io_read(struct hod_tensor_io *io, const struct hod_view *view,
		       struct hod_region_address from, hod_sink_fn sink, void *data,
		       struct hod_diag *diag);

#endif
