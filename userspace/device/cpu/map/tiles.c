// SPDX-License-Identifier: MIT
/* Chooses a map's tiles. No result depends on them. */
#include "userspace/device/cpu/map/tiles.h"

/* Registers should stay in the L1 cache... */
#define TILE_BYTES (32 * HOD_KIB)
/* ...but keeping a row between sweeps is worth more than that. */
#define WHOLE_ROW_BYTES (64 * HOD_KIB)
/* Registers that only stand by, in case an operand cannot be used in place, may take more. */
#define STANDBY_BYTES (192 * HOD_KIB)
#define MAX_STREAMED_LANES 32768
/* Starting a tile costs about as much as this many lanes. */
#define FEW_TILE_LANES 256
/* A transposing tile reads at least a cache line of each column. */
#define TRANSPOSE_ROWS 32
#define SQUARE_SIDE 128
#define LARGE_TRANSPOSE (256 * HOD_KIB)

int64_t hod_register_lanes(enum hod_shape shape, struct hod_map_tile tile)
{
	int64_t rows = shape == HOD_SHAPE_FULL || shape == HOD_SHAPE_SPREAD ? tile.rows : 1;

	if (shape == HOD_SHAPE_BY_ROW)
		return hod_round_up(tile.rows, HOD_CHUNK);
	return rows * (shape & HOD_SHAPE_BY_COL ? hod_round_up(tile.cols, HOD_CHUNK) : HOD_CHUNK);
}

static int64_t register_bytes(const struct hod_code *code, struct hod_map_tile tile)
{
	int64_t bytes = 0;

	for (enum hod_shape shape = HOD_SHAPE_BY_ROW; shape < HOD_SHAPE_COUNT; shape++)
		bytes += code->lane_bytes[shape] * hod_register_lanes(shape, tile);
	return bytes;
}

static struct hod_map_tile extent(const struct hod_map_space *space)
{
	if (space->kept_shape == HOD_SHAPE_BY_ROW)
		return (struct hod_map_tile){ space->kept.size, space->swept.size };
	return (struct hod_map_tile){ space->swept.size, space->kept.size };
}

static int64_t swept_side(const struct hod_map_space *space, struct hod_map_tile tile)
{
	return space->kept_shape == HOD_SHAPE_BY_ROW ? tile.cols : tile.rows;
}

/* A fold down the rows takes them in groups, which no tile may part. */
static int64_t least_rows(const struct hod_map_space *space)
{
	return space->kept_shape == HOD_SHAPE_BY_COL ? HOD_FOLD_UNIT / HOD_CHUNK : 1;
}

/* A tile with at least @rows rows if there are so many, as wide and then as tall as fits. */
static struct hod_map_tile choose_tile(const struct hod_graph *graph, const struct hod_code *code,
				       int64_t rows)
{
	int64_t lanes = (int64_t)HOD_MAP_TILE_LANES * (graph->in_bytes ? 4 : 1);
	struct hod_map_tile all = extent(graph->space), tile = { hod_min(rows, all.rows), 0 };
	int64_t per_col = code->lane_bytes[HOD_SHAPE_FULL] * tile.rows +
			  code->lane_bytes[HOD_SHAPE_BY_COL];
	int64_t most = hod_min(TILE_BYTES / hod_max(per_col, 1), lanes / tile.rows);
	int64_t pieces;

	most = hod_max(most & -HOD_FOLD_UNIT, HOD_FOLD_UNIT);
	pieces = hod_div_up(all.cols, most);
	tile.cols = hod_min(all.cols, hod_round_up(hod_div_up(all.cols, pieces), HOD_FOLD_UNIT));
	tile.rows = hod_min(all.rows,
			    hod_max(tile.rows, lanes / hod_round_up(tile.cols, HOD_CHUNK)));
	while (tile.rows > 1 &&
	       register_bytes(code, tile) > (tile.rows > rows ? TILE_BYTES : WHOLE_ROW_BYTES))
		tile.rows -= hod_div_up(tile.rows, 4);
	if (tile.rows < hod_min(least_rows(graph->space), all.rows))
		return (struct hod_map_tile){ hod_min(least_rows(graph->space), all.rows),
					      hod_min(tile.cols, HOD_CHUNK) };
	return tile;
}

/* Schedules @graph for one tile that spans the swept index if it can, else for several. */
static struct hod_map_tile schedule(const struct hod_graph *graph, const struct hod_map *map,
				    struct hod_code *code)
{
	const struct hod_map_space *space = &map->space;
	int64_t rows = space->transposes ? TRANSPOSE_ROWS : least_rows(space);
	struct hod_map_tile tile, one_row = { 1, space->swept.size };

	if (space->transposes && space->kept_shape == HOD_SHAPE_BY_COL &&
	    space->swept.size <= 2 * TRANSPOSE_ROWS)
		rows = space->swept.size;
	if (!map->splits_swept && space->swept.size <= WHOLE_ROW_BYTES) {
		hod_graph_schedule(graph, true, code);
		tile = choose_tile(graph, code, rows);
		if (swept_side(space, tile) == space->swept.size)
			return tile;
		if (code->n_sweeps > 1 && space->kept_shape == HOD_SHAPE_BY_ROW &&
		    !space->transposes && register_bytes(code, one_row) <= WHOLE_ROW_BYTES)
			return one_row;
	}
	hod_graph_schedule(graph, false, code);
	return choose_tile(graph, code, rows);
}

/* Scheduling takes time, so this rules most others out first. */
static bool may_stream(const struct hod_graph *graph)
{
	int loops = 0;

	hod_vec_for_each(value, &graph->values) {
		if (value->kind == HOD_MAP_STEP_STORE && value->shape == HOD_SHAPE_FULL &&
		    value->phase)
			return false;
		loops += value->kind == HOD_MAP_STEP_FOLD;
	}
	return loops <= 1 && !graph->space->transposes &&
	       graph->space->kept.size * graph->space->swept.size > 4 * HOD_MAP_TILE_LANES;
}

static bool is_contiguous(const struct hod_map_space *space, const struct hod_map_step *step)
{
	return space->accesses[step->operand].cols.axes[0].stride == 1;
}

/* Whether one loop does all the work on a tile, from memory to memory, given whole chunks. */
static bool streams(const struct hod_map_space *space, const struct hod_code *code)
{
	int loops = 0;

	if (code->n_sweeps != 1)
		return false;
	hod_vec_for_each(step, &code->steps) {
		if (step->shape != HOD_SHAPE_FULL || step->kind == HOD_MAP_STEP_PLACE)
			continue;
		if (step->kind == HOD_MAP_STEP_FORWARD)
			loops++;
		else if (step->kind == HOD_MAP_STEP_LOAD || step->kind == HOD_MAP_STEP_STORE)
			loops += !is_contiguous(space, step) || step->args[0] ? 2 : 0;
		else
			loops += step->kind == HOD_MAP_STEP_IOTA ? 2 : 1;
	}
	return loops <= 1;
}

static bool only_copies(const struct hod_code *code)
{
	hod_vec_for_each(step, &code->steps)
		if (step->kind == HOD_MAP_STEP_FORWARD)
			return true;
	return false;
}

/*
 * A streamed tile leaves its full registers alone, and so it can be large enough that starting it
 * costs nothing. Returns false if its rows would not lie in place.
 */
static bool choose_streamed_tile(const struct hod_map *map, const struct hod_code *code,
				 struct hod_map_tile *tile)
{
	const struct hod_map_space *space = &map->space;
	const struct hod_map_group *cols = space->kept_shape == HOD_SHAPE_BY_ROW ? &space->swept :
										   &space->kept;
	int64_t per_lane = code->lane_bytes[HOD_SHAPE_FULL],
		per_col = code->lane_bytes[HOD_SHAPE_BY_COL];
	int64_t per_row = HOD_CHUNK * code->lane_bytes[HOD_SHAPE_SPREAD] +
			  code->lane_bytes[HOD_SHAPE_BY_ROW];
	int64_t lanes = hod_min(MAX_STREAMED_LANES, STANDBY_BYTES / hod_max(per_lane, 1));
	int64_t most = hod_min(lanes / least_rows(space), TILE_BYTES / hod_max(per_col, 1)) &
		       -HOD_FOLD_UNIT;
	bool suits = cols->run < cols->size ?
			     cols->run % HOD_FOLD_UNIT == 0 :
			     cols->size % HOD_CHUNK == 0 || cols->size >= FEW_TILE_LANES ||
				     only_copies(code);

	if (!suits || most < FEW_TILE_LANES)
		return false;
	tile->cols = hod_min(cols->run, most);
	tile->rows = hod_min(lanes / hod_round_up(tile->cols, HOD_CHUNK),
			     TILE_BYTES / 2 / hod_max(per_row, 1));
	tile->rows = hod_min(hod_max(tile->rows, least_rows(space)), extent(space).rows);
	return true;
}

/*
 * A large transpose waits for memory, which gives long runs much faster than short ones. So a simple
 * one takes a tile that fits only the L2 cache.
 */
static bool choose_square_tile(const struct hod_graph *graph, struct hod_code *code,
			       struct hod_map_tile *tile)
{
	struct hod_map_tile all = extent(graph->space);

	if (all.rows * all.cols < LARGE_TRANSPOSE ||
	    hod_min(graph->space->kept.run, all.cols) < TRANSPOSE_ROWS)
		return false;
	hod_graph_schedule(graph, false, code);
	*tile = (struct hod_map_tile){ hod_min(all.rows, SQUARE_SIDE),
				       hod_min(all.cols, SQUARE_SIDE) };
	return register_bytes(code, *tile) <= STANDBY_BYTES;
}

/* Tiles stop where an operand jumps, unless that would make them small. */
static void set_tile(struct hod_map_group *group, int64_t tile, int64_t other_side, bool may_stop)
{
	group->tile = tile;
	group->unit = 1;
	if (!may_stop || group->run * other_side < FEW_TILE_LANES)
		group->run = group->size;
}

/* A row that is folded in pieces may be cut only at multiples of this. */
static int64_t swept_unit(const struct hod_map *map)
{
	if (map->space.kept_shape == HOD_SHAPE_BY_COL)
		return least_rows(&map->space);
	return map->reduces ? HOD_FOLD_UNIT : 1;
}

static void set_tiles(struct hod_map *map, struct hod_map_tile tile, bool streamed)
{
	struct hod_map_space *space = &map->space;
	int64_t swept = swept_side(space, tile), kept = tile.rows * tile.cols / swept;
	bool is_cut = streamed || swept < space->swept.size;

	set_tile(&space->kept, kept, swept, true);
	set_tile(&space->swept, swept, kept, is_cut && space->swept.run % swept_unit(map) == 0);
	if (swept < space->swept.size)
		space->swept.unit = swept_unit(map);
	map->streamed = streamed;
}

/* Leaves the odd end of a row to a tile of its own, so that the rest is used in place. */
static void cut_whole_chunks(struct hod_map *map)
{
	if (map->space.kept_shape == HOD_SHAPE_BY_COL)
		map->space.kept.unit = HOD_CHUNK;
	else
		map->space.swept.unit = hod_max(swept_unit(map), HOD_CHUNK);
}

struct hod_map_tile hod_map_choose_tiles(const struct hod_graph *graph, struct hod_map *map,
					 struct hod_code *code)
{
	struct hod_map_tile tile;

	if (may_stream(graph)) {
		hod_graph_schedule(graph, false, code);
		if (streams(&map->space, code) && choose_streamed_tile(map, code, &tile)) {
			set_tiles(map, tile, true);
			if (extent(&map->space).cols % HOD_CHUNK && !only_copies(code))
				cut_whole_chunks(map);
			return tile;
		}
	}
	if (map->space.transposes && !map->reduces && choose_square_tile(graph, code, &tile)) {
		set_tiles(map, tile, false);
		map->skew = HOD_CHUNK;
		tile.cols += map->skew;
		return tile;
	}
	tile = schedule(graph, map, code);
	set_tiles(map, tile, false);
	return tile;
}
