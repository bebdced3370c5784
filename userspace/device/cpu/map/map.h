/* SPDX-License-Identifier: MIT */
/*
 * Fused expressions, compiled to steps that each work on a tile small enough for the L1 cache.
 *
 * The dimensions of a map fall into two groups, each flattened to one index: the kept and the
 * swept. For each tile of the kept index, one sweep or more goes over the swept index; reductions
 * fold it. One group makes the rows of a tile and the other its columns, which are the lanes.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MAP_MAP_H
#define HOD_USERSPACE_DEVICE_CPU_MAP_MAP_H

#include "userspace/device/cpu/jit/jit.h"

/* The most in a tile whose values pass through registers of 32-bit lanes. */
#define HOD_MAP_TILE_LANES 2048

/* Bits: along which of a tile's directions a value varies. */
enum hod_shape {
	HOD_SHAPE_SCALAR = 0, /* One chunk of equal lanes. */
	HOD_SHAPE_BY_ROW = 1, /* Lane r belongs to row r. */
	HOD_SHAPE_BY_COL = 2, /* One row. */
	HOD_SHAPE_FULL = 3,
	HOD_SHAPE_SPREAD = 4, /* One chunk for each row. */
	HOD_SHAPE_COUNT,
};

/* Strides are in elements. */
struct hod_map_axis {
	int64_t size;
	int64_t stride;
};

/* How one operand follows a flattened index: at least one axis, the fastest first. */
struct hod_map_walk {
	const struct hod_map_axis *axes;
	int count;
};

struct hod_map_access {
	struct hod_map_walk rows;
	struct hod_map_walk cols;
};

/**
 * struct hod_map_group - The kept or the swept index.
 * @size: Its values.
 * @tile: The most that a tile takes.
 * @run: No tile crosses a multiple of this, where some operand would jump.
 * @unit: A tile that is longer than this power of two is a multiple of it.
 */
struct hod_map_group {
	int64_t size;
	int64_t tile;
	int64_t run;
	int64_t unit;
};

/**
 * struct hod_map_space - The iteration space of a map.
 * @kept: The outer index.
 * @swept: The inner index.
 * @kept_shape: HOD_SHAPE_BY_ROW if the kept index makes the rows, else HOD_SHAPE_BY_COL.
 * @transposes: An operand is contiguous down the columns, so tiles should be square.
 * @accesses: By operand.
 */
struct hod_map_space {
	struct hod_map_group kept;
	struct hod_map_group swept;
	enum hod_shape kept_shape;
	bool transposes;
	struct hod_map_access *accesses;
};

enum hod_map_step_kind {
	HOD_MAP_STEP_FILL, /* With @bits. */
	HOD_MAP_STEP_LOAD, /* Of @operand, displaced by the offsets in @args[0] if there are any. */
	HOD_MAP_STEP_FORWARD, /* A load that only the next step, a store, needs. */
	HOD_MAP_STEP_IOTA, /* The positions of @operand, plus @bits. */
	HOD_MAP_STEP_APPLY, /* @fn of @args, straight into @operand if it has one and that is possible. */
	HOD_MAP_STEP_PLACE, /* Chooses where the result goes as that would, for the next loop. */
	HOD_MAP_STEP_LOOP, /* Runs @loop. */
	HOD_MAP_STEP_FINISH, /* @fn folds each row's chunk to a lane. */
	HOD_MAP_STEP_FOLD, /* @fn folds @args[1] into @args[0]; @merge combines two threads' results. */
	HOD_MAP_STEP_STORE, /* @args[1] to @operand, displaced like a load. */
};

/*
 * Several steps as one. @registers are those of its operands. Unless @bypassing is NULL, it does the
 * same but writes its operands in @written, the map's in @outputs, past the caches. Both are bits.
 */
struct hod_map_loop {
	hod_jit_fn *fn;
	hod_jit_fn *bypassing;
	uint64_t written;
	uint64_t outputs;
	int count;
	const uint16_t *registers;
};

/**
 * struct hod_map_step - One instruction.
 * @fn: Its loop.
 * @bits: See its kind.
 * @merge: Likewise.
 * @loop: Likewise.
 * @home: The cache line of the thread's registers where its result lies, unless that is in place.
 * @out: The register of its result.
 * @args: Registers; 0, which is empty, for none.
 * @operand: Or HOD_NONE.
 * @hazards: Of a load: the outputs, as bits, that are written while its value is still needed.
 * @kind: An enum hod_map_step_kind.
 * @offsets_by_row: Of a load over a whole tile: lane r of its offsets belongs to row r.
 * @shape: An enum hod_shape: what it runs over.
 * @size: Of its elements, in bytes.
 * @cost: The time that its loop takes, in additions.
 * @fetch: The bytes of the next tile that it prefetches at each chunk.
 */
struct hod_map_step {
	hod_lanes_fn *fn;
	union {
		uint64_t bits;
		hod_lanes_fn *merge;
		uint64_t hazards;
		const struct hod_map_loop *loop;
	};
	uint16_t home;
	uint16_t out;
	uint16_t args[3];
	int8_t operand;
	uint8_t kind : 7;
	bool offsets_by_row : 1;
	uint8_t shape;
	uint8_t size;
	uint8_t cost;
	uint8_t fetch;
};

/**
 * struct hod_map - A compiled expression.
 * @space: Where it runs.
 * @parts: The threads that share it.
 * @splits_swept: They share each sweep, rather than the kept index.
 * @reduces: It has folds.
 * @bypasses: Results that do not replace an operand go past the caches.
 * @streamed: One loop takes each tile from memory to memory.
 * @skew: Spare lanes after each row of a register, so that a column falls in many sets of the cache.
 * @streams: How many operands it prefetches; may be 0.
 * @n_sweeps: Stage 0 runs once. For each kept tile, stage 2s + 1 runs before sweep s, stage 2s + 2
 *            at each of that sweep's tiles, and a last stage after all sweeps.
 * @stages: The first step of each stage, and the end of the last.
 * @steps: The instructions.
 */
struct hod_map {
	struct hod_map_space space;
	int parts;
	bool splits_swept;
	bool reduces;
	bool bypasses;
	bool streamed;
	int skew;
	int streams;
	int n_sweeps;
	int *stages;
	struct hod_map_step *steps;
};

static inline int hod_map_sweep_stage(int sweep)
{
	return 2 * sweep + 2;
}

static inline int hod_map_last_stage(const struct hod_map *map)
{
	return 2 * map->n_sweeps + 1;
}

/* Fills in all of @space but its tiles. What it allocates lasts. */
void hod_space_init(struct hod_map_space *space, struct hod_arena *arena, const struct hod_op *op);

/* Along which directions an operand's elements differ, its terms aside. */
enum hod_shape hod_access_shape(const struct hod_map_access *access);

/* The bits of the element that leaves any other as it is under @op. */
uint64_t hod_fold_identity(int op, enum hod_type type);

int hod_map_compile(struct hod_cpu *cpu, const struct hod_op *op, struct hod_map *map,
		    struct hod_diag *diag);

/*
 * Runs @map, compiled for one long dimension, on @rows by @cols points instead, on the registers
 * of @part. Outputs may be the same planes as inputs; otherwise they are disjoint.
 */
void hod_map_run_planes(const struct hod_cpu *cpu, const struct hod_map *map, int part,
			void *const *operands, const struct hod_map_access *accesses, int64_t rows,
			int64_t cols);

#endif
