// SPDX-License-Identifier: MIT
#include "userspace/runtime/tensor_io.h"

#include <sys/mman.h>

/* Direct loads are cut so that they overlap, report progress and can be interrupted. */
#define PIECE_BYTES (8 * HOD_MIB)
#define BOUNCE_BYTES (2 * HOD_TENSOR_IO_CHUNK)

/**
 * struct box - A part of a tensor that is contiguous in row-major order, and fits a chunk.
 * @rank: Its dimensions, in the order of the tensor's layout, outermost first.
 * @dims: Their lengths.
 * @in_rows: Their strides in row-major order, in bytes.
 * @in_tier: Their strides in the layout.
 * @offset: Of the box in the layout.
 * @bytes: Its size.
 * @element: Bytes in an element.
 */
struct box {
	int rank;
	int64_t dims[HOD_MAX_RANK];
	int64_t in_rows[HOD_MAX_RANK];
	int64_t in_tier[HOD_MAX_RANK];
	int64_t offset;
	int64_t bytes;
	int element;
};

static void add_dimension(struct box *box, int64_t length, int64_t in_rows, int64_t in_tier)
{
	int at = box->rank++;

	for (; at && box->in_tier[at - 1] < in_tier; at--) {
		box->dims[at] = box->dims[at - 1];
		box->in_rows[at] = box->in_rows[at - 1];
		box->in_tier[at] = box->in_tier[at - 1];
	}
	box->dims[at] = length;
	box->in_rows[at] = in_rows;
	box->in_tier[at] = in_tier;
}

/* The box that begins @start row-major bytes into the tensor, where the one before it ended. */
static struct box box_at(const struct hod_view *view, int64_t start)
{
	int size = hod_type_size(view->type);
	struct box box = { .element = size, .bytes = size };
	int64_t row = size;

	for (int d = view->rank - 1; d >= 0; d--) {
		int64_t index = start / row % view->dims[d];
		int64_t length = hod_min(view->dims[d] - index, HOD_TENSOR_IO_CHUNK / row);

		box.offset += index * view->strides[d] * size;
		if (length > 1 && box.bytes == row) {
			add_dimension(&box, length, row, view->strides[d] * size);
			box.bytes *= length;
		}
		row *= view->dims[d];
	}
	return box;
}

static inline void copy_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride,
				int64_t count, size_t size)
{
	for (int64_t i = 0; i < count; i++)
		memcpy(to + i * to_stride, from + i * from_stride, size);
}

/* The sizes are spelt out so that each copy is one move. */
static void copy_line(char *to, int64_t to_stride, const char *from, int64_t from_stride,
		      int64_t count, int size)
{
	if (size == 4)
		copy_strided(to, to_stride, from, from_stride, count, 4);
	else if (size == 2)
		copy_strided(to, to_stride, from, from_stride, count, 2);
	else
		copy_strided(to, to_stride, from, from_stride, count, size);
}

/* Copies between @rows and @packed, which is dense in the layout's order. Returns its end. */
static char *reorder(const struct box *box, int dim, char *rows, char *packed, bool pack)
{
	int64_t length = box->rank ? box->dims[dim] : 1;

	if (dim + 1 < box->rank) {
		for (int64_t i = 0; i < length; i++)
			packed = reorder(box, dim + 1, rows + i * box->in_rows[dim], packed, pack);
		return packed;
	}
	if (pack)
		copy_line(packed, box->element, rows, box->in_rows[dim], length, box->element);
	else
		copy_line(rows, box->in_rows[dim], packed, box->element, length, box->element);
	return packed + length * box->element;
}

int hod_tensor_io_open(struct hod_tensor_io *io, struct hod_engine *engine, struct hod_watch *watch,
		       struct hod_diag *diag)
{
	struct hod_region region = { .name = "the tensor buffer",
				     .size = BOUNCE_BYTES,
				     .writable = true };

	region.memory = mmap(NULL, BOUNCE_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (region.memory == MAP_FAILED)
		return hod_fail(diag, -ENOMEM, "out of memory for a buffer of %s",
				hod_size_text(BOUNCE_BYTES).text);
	*io = (struct hod_tensor_io){ .engine = engine, .watch = watch, .bounce = region.memory };
	io->region = engine->ops->add_region(engine, &region, diag);
	return io->region < 0 ? io->region : 0;
}

void hod_tensor_io_close(struct hod_tensor_io *io)
{
	if (io->bounce)
		munmap(io->bounce, BOUNCE_BYTES);
}

void hod_tensor_io_begin(struct hod_tensor_io *io, const char *phase, int64_t total)
{
	io->phase = phase;
	io->total = total;
	io->done = 0;
}

/* Waits until at most @left transfers are in flight. */
static int wait_down_to(struct hod_tensor_io *io, int left, struct hod_diag *diag)
{
	struct hod_engine *engine = io->engine;
	int ret = 0;

	while (!ret && io->started - io->ended > left)
		ret = engine->ops->wait(engine, (int)(io->ended++ % HOD_TENSOR_IO_TRANSFERS), NULL,
					diag);
	return ret;
}

int hod_tensor_io_end(struct hod_tensor_io *io, int status, struct hod_diag *diag)
{
	int ret = status ?: wait_down_to(io, 0, diag);

	if (ret)
		io->engine->ops->drain(io->engine);
	io->ended = io->started;
	return ret;
}

static int start(struct hod_tensor_io *io, const struct hod_transfer *transfer,
		 struct hod_diag *diag)
{
	int id = (int)(io->started % HOD_TENSOR_IO_TRANSFERS);
	int ret = wait_down_to(io, HOD_TENSOR_IO_TRANSFERS - 1, diag);

	if (ret)
		return ret;
	io->transfers[id] = *transfer;
	io->transfers[id].after = HOD_NONE;
	io->started++;
	return io->engine->ops->submit(io->engine, id, &io->transfers[id], diag);
}

static int start_plain(struct hod_tensor_io *io, struct hod_region_address to,
		       struct hod_region_address from, int64_t bytes, struct hod_diag *diag)
{
	struct hod_transfer transfer = { .to = { .region = to.region, .offset = to.offset },
					 .from = { .region = from.region, .offset = from.offset },
					 .run = bytes };

	return start(io, &transfer, diag);
}

/* Moves a box between the second chunk of the bounce buffer and its place in the tensor. */
static int move_box(struct hod_tensor_io *io, const struct box *box,
		    struct hod_region_address tensor, bool store, struct hod_diag *diag)
{
	struct hod_transfer transfer = { .run = box->element, .rank = box->rank };
	struct hod_transfer_side *tier = store ? &transfer.to : &transfer.from;
	struct hod_transfer_side *packed = store ? &transfer.from : &transfer.to;
	int64_t stride;

	*tier = (struct hod_transfer_side){ .region = tensor.region,
					    .offset = tensor.offset + box->offset };
	*packed = (struct hod_transfer_side){ .region = io->region, .offset = HOD_TENSOR_IO_CHUNK };
	while (transfer.rank && box->in_tier[transfer.rank - 1] == transfer.run)
		transfer.run *= box->dims[--transfer.rank];
	stride = transfer.run;
	for (int d = transfer.rank - 1; d >= 0; d--) {
		transfer.dims[d] = box->dims[d];
		tier->strides[d] = box->in_tier[d];
		packed->strides[d] = stride;
		stride *= box->dims[d];
	}
	return start(io, &transfer, diag) ?: wait_down_to(io, 0, diag);
}

static int advance(struct hod_tensor_io *io, int64_t bytes, struct hod_diag *diag)
{
	io->done += bytes;
	return hod_watch_poll(io->watch, io->phase,
			      (double)io->done / (double)hod_max(io->total, io->done), diag);
}

static struct hod_region_address beyond(struct hod_region_address base, int64_t bytes)
{
	return (struct hod_region_address){ base.region, base.offset + bytes };
}

/* Stores the box that is in the first chunk. */
static int store_box(struct hod_tensor_io *io, const struct box *box, struct hod_region_address to,
		     struct hod_diag *diag)
{
	reorder(box, 0, io->bounce, io->bounce + HOD_TENSOR_IO_CHUNK, true);
	return move_box(io, box, to, true, diag) ?: advance(io, box->bytes, diag);
}

int hod_tensor_io_load(struct hod_tensor_io *io, const struct hod_view *view,
		       struct hod_region_address to, struct hod_region_address from,
		       struct hod_diag *diag)
{
	struct hod_region_address rows = { io->region, 0 };
	int64_t size = hod_view_bytes(view), piece;
	int ret = 0;

	for (int64_t at = 0; at < size && !ret; at += piece) {
		struct box box;

		if (hod_view_is_row_major(view)) {
			piece = hod_min(size - at, PIECE_BYTES);
			ret = start_plain(io, beyond(to, at), beyond(from, at), piece, diag);
			ret = ret ?: advance(io, piece, diag);
			continue;
		}
		box = box_at(view, at);
		piece = box.bytes;
		ret = start_plain(io, rows, beyond(from, at), piece, diag);
		ret = ret ?: wait_down_to(io, 0, diag);
		ret = ret ?: store_box(io, &box, to, diag);
	}
	return ret;
}

int hod_tensor_io_load_bytes(struct hod_tensor_io *io, const struct hod_view *view,
			     struct hod_region_address to, const void *bytes, struct hod_diag *diag)
{
	int64_t size = hod_view_bytes(view);
	int ret = 0;

	for (int64_t at = 0; at < size && !ret;) {
		struct box box = box_at(view, at);

		memcpy(io->bounce, (const char *)bytes + at, box.bytes);
		ret = store_box(io, &box, to, diag);
		at += box.bytes;
	}
	return ret;
}

int hod_tensor_io_read(struct hod_tensor_io *io, const struct hod_view *view,
		       struct hod_region_address from, hod_sink_fn sink, void *data,
		       struct hod_diag *diag)
{
	char *packed = io->bounce + HOD_TENSOR_IO_CHUNK;
	char *rows = hod_view_is_row_major(view) ? packed : io->bounce;
	int64_t size = hod_view_bytes(view);
	int ret = 0;

	for (int64_t at = 0; at < size && !ret;) {
		struct box box = box_at(view, at);

		ret = move_box(io, &box, from, false, diag);
		if (ret)
			break;
		if (rows != packed)
			reorder(&box, 0, rows, packed, false);
		ret = sink(data, rows, box.bytes, diag) ?: advance(io, box.bytes, diag);
		at += box.bytes;
	}
	return ret;
}
