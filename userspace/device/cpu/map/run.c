// SPDX-License-Identifier: MIT
/* Runs the steps of a map, tile by tile. */
#include "userspace/device/cpu/map/bypass.h"
#include "userspace/device/cpu/map/lookahead.h"

#define BYPASS_ALIGNMENT 32
#define READ_AHEAD (8 * HOD_KIB)

struct range {
	int64_t first;
	int count;
};

/**
 * struct frame - One thread at one tile.
 * @cpu: The back end.
 * @map: What it runs.
 * @operands: Their addresses.
 * @accesses: Their strides.
 * @fresh: In a large map, the operands, as bits, that are not also a later operand's memory.
 * @bypassed: The outputs, as bits, that a loop has written past the caches.
 * @values: By register, where its value now lies.
 * @ahead: What to prefetch, or NULL.
 * @rows: Of the tile.
 * @cols: Likewise.
 */
struct frame {
	const struct hod_cpu *cpu;
	const struct hod_map *map;
	void *const *operands;
	const struct hod_map_access *accesses;
	uint64_t fresh;
	uint64_t bypassed;
	struct hod_strip *values;
	struct hod_lookahead *ahead;
	struct range rows;
	struct range cols;
};

static const struct hod_map_axis no_axis = { INT64_MAX, 0 };
static const struct hod_map_walk no_walk = { &no_axis, 1 };

static inline bool bypasses(const struct frame *frame, int operand)
{
	return frame->map->bypasses && frame->fresh >> operand & 1;
}

static inline bool is_register(const struct frame *frame, const struct hod_strip *strip)
{
	return (uintptr_t)strip->at - (uintptr_t)frame->values < HOD_CPU_REGISTER_BYTES;
}

static inline int rows_of(const struct frame *frame, enum hod_shape shape)
{
	return shape >= HOD_SHAPE_FULL ? frame->rows.count : 1;
}

static inline int lanes_of(const struct frame *frame, enum hod_shape shape)
{
	if (shape == HOD_SHAPE_BY_ROW)
		return frame->rows.count;
	return shape & HOD_SHAPE_BY_COL ? frame->cols.count : HOD_CHUNK;
}

static inline struct hod_strip home_of(const struct frame *frame, const struct hod_map_step *step)
{
	int skew = step->shape == HOD_SHAPE_FULL ? frame->map->skew : 0;
	ptrdiff_t row = (ptrdiff_t)(hod_whole_chunks(lanes_of(frame, step->shape)) + skew) *
			step->size;

	return (struct hod_strip){
		.at = (char *)frame->values + (ptrdiff_t)step->home * HOD_CACHE_LINE,
		.row_step = step->shape >= HOD_SHAPE_FULL ? row : 0,
		.chunk_step = step->shape & HOD_SHAPE_FULL ? HOD_CHUNK * step->size : 0,
	};
}

static inline struct hod_patch patch_of(const struct frame *frame, const struct hod_map_step *step)
{
	const struct hod_map_access *access = &frame->accesses[step->operand];
	struct hod_side rows = { &access->rows, frame->rows.first, frame->rows.count };
	struct hod_side cols = { &access->cols, frame->cols.first, frame->cols.count };
	struct hod_side none = { &no_walk, 0, 1 };
	struct hod_strip offsets = { 0 };

	if (step->kind != HOD_MAP_STEP_APPLY && step->kind != HOD_MAP_STEP_PLACE && step->args[0])
		offsets = frame->values[step->args[0]];
	if (step->offsets_by_row)
		offsets = (struct hod_strip){ offsets.at, sizeof(int64_t), 0 };
	return (struct hod_patch){
		.base = frame->operands[step->operand],
		.size = step->size,
		.rows = step->shape == HOD_SHAPE_FULL ? rows : none,
		.cols = step->shape & HOD_SHAPE_BY_COL ? cols :
			step->shape		       ? rows :
							 none,
		.offsets = offsets,
	};
}

/* Sets every lane of the step's register to the element at @from. */
static void fill(struct frame *frame, const struct hod_map_step *step, const void *from)
{
	struct hod_strip home = home_of(frame, step);
	struct hod_plane to = { home.at, 0, step->size }, element = { (char *)from, 0, 0 };
	int lanes = rows_of(frame, step->shape) * hod_whole_chunks(lanes_of(frame, step->shape));

	hod_lanes_copy(&frame->cpu->lanes, step->size)(&to, &element, 1, lanes);
	frame->values[step->out] = home;
}

static bool is_overwritten(const struct frame *frame, const struct hod_map_step *load)
{
	for (uint64_t left = load->hazards; left; left &= left - 1)
		if (frame->operands[__builtin_ctzll(left)] == frame->operands[load->operand])
			return true;
	return false;
}

/* Queues the next tile's part of an operand, guessing that it lies next to this tile's. */
static void look_ahead(struct frame *frame, const struct hod_map_step *step,
		       const struct hod_patch *patch)
{
	const struct hod_map_space *space = &frame->map->space;
	int64_t position, run, row_stride = patch->rows.walk->axes[0].stride;

	if (!frame->ahead || step->shape != HOD_SHAPE_FULL ||
	    patch->cols.walk->axes[0].stride != 1 || patch->offsets.row_step ||
	    patch->offsets.chunk_step)
		return;
	position = hod_walk_locate(patch->rows.walk, patch->rows.first, &run) +
		   hod_walk_locate(patch->cols.walk, patch->cols.first, &run);
	if (patch->offsets.at)
		position += *(const int64_t *)patch->offsets.at;
	if (space->kept_shape == HOD_SHAPE_BY_COL)
		position += patch->rows.count * row_stride;
	else if (patch->cols.first + patch->cols.count < space->swept.size)
		position += patch->cols.count;
	else
		position += patch->rows.count * row_stride - patch->cols.first;
	hod_lookahead_add(frame->ahead,
			  (struct hod_stream){ patch->base + position * patch->size,
					       row_stride * patch->size, patch->rows.count,
					       patch->cols.count * patch->size, 0 });
}

static void load(struct frame *frame, const struct hod_map_step *step)
{
	struct hod_patch patch = patch_of(frame, step);
	struct hod_strip *value = &frame->values[step->out];

	look_ahead(frame, step, &patch);
	if (step->shape == HOD_SHAPE_SCALAR) {
		int64_t offset = patch.offsets.at ? *(const int64_t *)patch.offsets.at : 0;

		fill(frame, step, patch.base + offset * step->size);
	} else if (is_overwritten(frame, step) || !hod_patch_in_place(&patch, value)) {
		*value = home_of(frame, step);
		hod_patch_move(&frame->cpu->lanes, &patch, value, false);
	}
}

/* Copies from memory to memory, here or in the store. A combiner's planes might overlap in part. */
static void forward(struct frame *frame, const struct hod_map_step *step)
{
	struct hod_patch from = patch_of(frame, step), to = patch_of(frame, step + 1);
	bool disjoint = frame->accesses == frame->map->space.accesses && from.base != to.base;
	struct hod_strip *value = &frame->values[step->out];

	if (disjoint && hod_patch_is_plane(&from, value))
		return;
	if (disjoint && hod_patch_has_rows(&to, value))
		hod_patch_move(&frame->cpu->lanes, &from, value, false);
	else
		load(frame, step);
}

static void iota(struct frame *frame, const struct hod_map_step *step)
{
	struct hod_patch patch = patch_of(frame, step);

	if (step->shape == HOD_SHAPE_SCALAR) {
		fill(frame, step, &step->bits);
		return;
	}
	frame->values[step->out] = home_of(frame, step);
	hod_patch_positions(&frame->cpu->lanes, &patch, &frame->values[step->out],
			    (int64_t)step->bits);
}

static void store(struct frame *frame, const struct hod_map_step *step)
{
	const struct hod_strip *value = &frame->values[step->args[1]];
	struct hod_patch patch = patch_of(frame, step);
	struct hod_strip target;
	bool is_there = hod_patch_has_rows(&patch, &target) && target.at == value->at;

	/* From a register, reading and writing would take turns, as only a transpose's must anyway. */
	if (!is_there && bypasses(frame, step->operand) &&
	    (frame->map->space.transposes || !is_register(frame, value)) &&
	    hod_bypass_store(&patch, value))
		return;
	if (frame->fresh >> step->operand & 1 && !(frame->bypassed >> step->operand & 1))
		look_ahead(frame, step, &patch);
	if (!is_there)
		hod_patch_move(&frame->cpu->lanes, &patch, value, true);
}

static inline struct hod_destination destination(const struct frame *frame,
						 const struct hod_map_step *step,
						 struct hod_strip strip, int chunks)
{
	struct hod_destination out = { strip, (const char *)frame->values, 0 };

	if (step->fetch && frame->ahead)
		hod_lookahead_take(frame->ahead, step->fetch, chunks, &out);
	return out;
}

static inline void call(const struct frame *frame, const struct hod_map_step *step,
			struct hod_strip strip, enum hod_shape over)
{
	const struct hod_strip *values = frame->values;
	int rows = rows_of(frame, over), lanes = lanes_of(frame, over);
	struct hod_destination out = destination(frame, step, strip,
						 rows * hod_whole_chunks(lanes) / HOD_CHUNK);

	step->fn(&out, &values[step->args[0]], &values[step->args[1]], &values[step->args[2]], rows,
		 lanes);
}

/* The CPU's own prefetcher does not run far enough ahead of a loop that mostly reads. */
static bool read_ahead(const struct frame *frame, const struct hod_strip *in,
		       struct hod_destination *out)
{
	ptrdiff_t row = frame->cols.count * in->chunk_step / HOD_CHUNK;

	if (!frame->map->streamed || (in->row_step != row && frame->rows.count > 1))
		return false;
	out->ahead = in->at + READ_AHEAD;
	out->ahead_step = in->chunk_step;
	if (frame->map->space.kept_shape == HOD_SHAPE_BY_COL)
		out->ahead += HOD_FOLD_UNIT / HOD_CHUNK * row;
	return true;
}

static void fold(const struct frame *frame, const struct hod_map_step *step)
{
	const struct hod_strip *total = &frame->values[step->args[0]],
			       *in = &frame->values[step->args[1]];
	struct hod_destination out = { .strip = *total };

	if (read_ahead(frame, in, &out))
		step->fn(&out, total, in, total, frame->rows.count, frame->cols.count);
	else
		call(frame, step, *total, HOD_SHAPE_FULL);
}

static inline struct hod_strip place(const struct frame *frame, const struct hod_map_step *step)
{
	struct hod_strip out = home_of(frame, step);

	if (step->operand != HOD_NONE &&
	    !(frame->map->space.transposes && bypasses(frame, step->operand))) {
		struct hod_patch patch = patch_of(frame, step);

		hod_patch_in_place(&patch, &out);
	}
	return out;
}

static inline void apply(struct frame *frame, const struct hod_map_step *step, enum hod_shape over)
{
	struct hod_strip out = place(frame, step);

	call(frame, step, out, over);
	frame->values[step->out] = out;
}

static bool may_bypass(const struct frame *frame, const struct hod_map_loop *loop)
{
	for (uint64_t left = loop->written; left; left &= left - 1) {
		const struct hod_strip *out =
			&frame->values[loop->registers[__builtin_ctzll(left)]];

		if (is_register(frame, out) ||
		    ((intptr_t)out->at | out->row_step) % BYPASS_ALIGNMENT)
			return false;
	}
	return !(loop->outputs & ~frame->fresh);
}

static void run_loop(struct frame *frame, const struct hod_map_step *step)
{
	const struct hod_map_loop *loop = step->loop;
	int rows = rows_of(frame, step->shape), lanes = lanes_of(frame, step->shape);
	struct hod_destination out = destination(frame, step, frame->values[0],
						 rows * hod_whole_chunks(lanes) / HOD_CHUNK);
	const struct hod_strip *first = &frame->values[loop->registers[0]];
	const struct hod_strip *last = &frame->values[loop->registers[loop->count - 1]];
	struct hod_jit_frame arguments;

	for (int i = 0; i < loop->count; i++) {
		arguments.operands[i].at = frame->values[loop->registers[i]].at;
		arguments.operands[i].row_step = frame->values[loop->registers[i]].row_step;
	}
	/* The last operand is a result. */
	if (step->shape == HOD_SHAPE_FULL && first->chunk_step > last->chunk_step)
		read_ahead(frame, first, &out);
	frame->bypassed = loop->bypassing && may_bypass(frame, loop) ? loop->outputs : 0;
	(frame->bypassed ? loop->bypassing : loop->fn)(&arguments, rows, lanes, out.ahead,
						       out.ahead_step);
}

static void run_stage(struct frame *frame, int stage)
{
	const struct hod_map *map = frame->map;
	const struct hod_map_step *end = map->steps + map->stages[stage + 1];

	for (const struct hod_map_step *step = map->steps + map->stages[stage]; step < end;
	     step++) {
		switch (step->kind) {
		case HOD_MAP_STEP_APPLY:
			apply(frame, step, step->shape);
			break;
		case HOD_MAP_STEP_PLACE:
			frame->values[step->out] = place(frame, step);
			break;
		case HOD_MAP_STEP_LOOP:
			run_loop(frame, step);
			break;
		case HOD_MAP_STEP_FINISH:
			apply(frame, step, HOD_SHAPE_SPREAD);
			break;
		case HOD_MAP_STEP_FOLD:
			fold(frame, step);
			break;
		case HOD_MAP_STEP_FILL:
			fill(frame, step, &step->bits);
			break;
		case HOD_MAP_STEP_LOAD:
			load(frame, step);
			break;
		case HOD_MAP_STEP_FORWARD:
			forward(frame, step);
			break;
		case HOD_MAP_STEP_IOTA:
			iota(frame, step);
			break;
		default:
			store(frame, step);
		}
	}
}

static struct range *kept_range(struct frame *frame)
{
	return frame->map->space.kept_shape == HOD_SHAPE_BY_ROW ? &frame->rows : &frame->cols;
}

static struct range *swept_range(struct frame *frame)
{
	return frame->map->space.kept_shape == HOD_SHAPE_BY_ROW ? &frame->cols : &frame->rows;
}

static struct range tile_at(const struct hod_map_group *group, int64_t first, int64_t end)
{
	int64_t count = hod_min(group->tile, end - first);

	if (group->run < group->size)
		count = hod_min(count, group->run - first % group->run);
	if (count > group->unit)
		count &= -group->unit;
	return (struct range){ first, (int)count };
}

static void sweep(struct frame *frame, int number, int64_t begin, int64_t end)
{
	struct range *range = swept_range(frame);

	run_stage(frame, hod_map_sweep_stage(number) - 1);
	for (int64_t at = begin; at < end; at += range->count) {
		*range = tile_at(&frame->map->space.swept, at, end);
		run_stage(frame, hod_map_sweep_stage(number));
	}
}

static struct frame frame_for(const struct frame *launch, int part)
{
	struct frame frame = *launch;

	frame.values = hod_cpu_registers(frame.cpu, part);
	frame.values[0] = (struct hod_strip){ (char *)frame.values, 0, 0 };
	return frame;
}

static void start_lookahead(struct frame *frame, struct hod_lookahead *ahead)
{
	ahead->head = 0;
	ahead->tail = 0;
	ahead->most = hod_min(frame->map->streams, HOD_MAX_STREAMS);
	frame->ahead = frame->map->streams ? ahead : NULL;
}

/* Threads that share the lanes take whole chunks. */
static int64_t kept_unit(const struct hod_map_space *space)
{
	return space->kept_shape == HOD_SHAPE_BY_ROW ? 1 : HOD_CHUNK;
}

static void run_kept_share(void *data, int64_t begin, int64_t end, int part)
{
	struct frame frame = frame_for(data, part);
	const struct hod_map_space *space = &frame.map->space;
	struct range *range = kept_range(&frame);
	struct hod_lookahead ahead;

	start_lookahead(&frame, &ahead);
	end = hod_min(end * kept_unit(space), space->kept.size);
	*swept_range(&frame) = tile_at(&space->swept, 0, space->swept.size);
	run_stage(&frame, 0);
	for (int64_t at = begin * kept_unit(space); at < end; at += range->count) {
		*range = tile_at(&space->kept, at, end);
		for (int number = 0; number < frame.map->n_sweeps; number++)
			sweep(&frame, number, 0, space->swept.size);
		run_stage(&frame, hod_map_last_stage(frame.map));
	}
	if (frame.map->bypasses)
		hod_bypass_finish();
}

/* One sweep of one kept tile, which all threads share. Their registers last from one to the next. */
struct shared_sweep {
	struct frame frame;
	int number;
};

static void run_sweep_share(void *data, int64_t begin, int64_t end, int part)
{
	const struct shared_sweep *shared = data;
	struct frame frame = frame_for(&shared->frame, part);
	struct hod_lookahead ahead;

	start_lookahead(&frame, &ahead);
	if (!shared->number && !kept_range(&frame)->first)
		run_stage(&frame, 0);
	sweep(&frame, shared->number, begin * HOD_FOLD_UNIT,
	      hod_min(end * HOD_FOLD_UNIT, frame.map->space.swept.size));
	if (frame.map->bypasses)
		hod_bypass_finish();
}

/* Leaves the total of all threads' accumulators in each of them. */
static void merge_fold(const struct frame *launch, const struct hod_map_step *step)
{
	const struct hod_map *map = launch->map;
	enum hod_shape shape = map->space.kept_shape == HOD_SHAPE_BY_ROW ? HOD_SHAPE_SPREAD :
									   HOD_SHAPE_BY_COL;
	int rows = rows_of(launch, shape), lanes = hod_whole_chunks(lanes_of(launch, shape));
	const struct hod_strip *total = &frame_for(launch, 0).values[step->args[0]];

	for (int part = 1; part < map->parts; part++)
		step->merge(&(struct hod_destination){ *total, total->at, 0 }, total,
			    &frame_for(launch, part).values[step->args[0]], total, rows, lanes);
	for (int part = 1; part < map->parts; part++)
		memcpy(frame_for(launch, part).values[step->args[0]].at, total->at,
		       (size_t)rows * lanes * step->size);
}

static void run_shared_sweeps(const struct frame *launch)
{
	const struct hod_map *map = launch->map;
	struct shared_sweep shared = { frame_for(launch, 0), 0 };
	struct range *range = kept_range(&shared.frame);

	for (int64_t at = 0; at < map->space.kept.size; at += range->count) {
		*range = tile_at(&map->space.kept, at, map->space.kept.size);
		for (shared.number = 0; shared.number < map->n_sweeps; shared.number++) {
			int stage = hod_map_sweep_stage(shared.number);

			hod_cpu_parallel(map->parts,
					 hod_div_up(map->space.swept.size, HOD_FOLD_UNIT),
					 run_sweep_share, &shared);
			for (int i = map->stages[stage]; i < map->stages[stage + 1]; i++)
				if (map->steps[i].kind == HOD_MAP_STEP_FOLD)
					merge_fold(&shared.frame, &map->steps[i]);
		}
		run_stage(&shared.frame, hod_map_last_stage(map));
	}
	if (map->bypasses)
		hod_bypass_finish();
}

void hod_map_run_planes(const struct hod_cpu *cpu, const struct hod_map *map, int part,
			void *const *operands, const struct hod_map_access *accesses, int64_t rows,
			int64_t cols)
{
	struct frame launch = {
		.cpu = cpu, .map = map, .operands = operands, .accesses = accesses
	};
	struct frame frame = frame_for(&launch, part);
	int lanes = (int)hod_min(map->space.swept.tile, HOD_MAP_TILE_LANES);
	int width = (int)hod_min(cols, lanes), height = lanes / hod_whole_chunks(width);

	run_stage(&frame, 0);
	for (int64_t row = 0; row < rows; row += height) {
		frame.rows = (struct range){ row, (int)hod_min(height, rows - row) };
		for (int64_t col = 0; col < cols; col += width) {
			frame.cols = (struct range){ col, (int)hod_min(width, cols - col) };
			run_stage(&frame, hod_map_sweep_stage(0));
		}
	}
}

static int prepare_map(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
		       void **prepared, struct hod_diag *diag)
{
	(void)scratch_bytes;
	*prepared = hod_new(cpu->arena, struct hod_map, 1);
	return hod_map_compile(cpu, op, *prepared, diag);
}

static uint64_t fresh_operands(const struct hod_launch *launch)
{
	uint64_t fresh = UINT64_MAX;

	for (int i = 0; i < launch->op->n_operands; i++)
		for (int later = i + 1; later < launch->op->n_operands; later++)
			if (launch->operands[i] == launch->operands[later])
				fresh &= ~(UINT64_C(1) << i);
	return fresh;
}

static int run_map(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag)
{
	const struct hod_map *map = launch->prepared;
	struct frame frame = { .cpu = cpu,
			       .map = map,
			       .operands = launch->operands,
			       .accesses = map->space.accesses };

	(void)diag;
	if (map->streams || map->bypasses)
		frame.fresh = fresh_operands(launch);
	if (map->splits_swept && map->n_sweeps)
		run_shared_sweeps(&frame);
	else
		hod_cpu_parallel(map->parts,
				 hod_div_up(map->space.kept.size, kept_unit(&map->space)),
				 run_kept_share, &frame);
	return 0;
}

const struct hod_cpu_class hod_cpu_map_class = { .prepare = prepare_map,
						 .run = run_map,
						 .release = hod_jit_release };
