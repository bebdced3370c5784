/* SPDX-License-Identifier: MIT */
/*
 * The planner's picture of one program: every use of a buffer, and every way to save a transfer.
 *
 * A buffer's home is off the device. Each use needs a window of it on the device, for a "stay".
 * At worst each use has a stay of its own, which loads and stores; that always fits the minimum
 * budget. Keeping a "segment", such as the gap between two uses, joins neighbouring stays into one.
 */
#ifndef HOD_SCHEDULER_PLANNER_MODEL_H
#define HOD_SCHEDULER_PLANNER_MODEL_H

#include "compiler/program/liveness.h"
#include "scheduler/planner/planner.h"
#include "scheduler/planner/tuning.h"

#define HOD_UNLIMITED (INT64_MAX / 4)

/**
 * struct hod_limits - What a plan must fit.
 * @device: Limit of the arena, or HOD_UNLIMITED.
 * @host: Limit of host_bytes, or HOD_UNLIMITED.
 * @floors: By tier: the end of the fixed places.
 */
struct hod_limits {
	int64_t device;
	int64_t host;
	int64_t floors[HOD_TIER_COUNT];
};

static inline int64_t hod_device_room(const struct hod_limits *limits)
{
	return limits->device - limits->floors[HOD_TIER_DEVICE];
}

/**
 * struct hod_use - One window of one buffer at one position.
 * @position: Of the operation.
 * @operand: The first operand that it serves.
 * @buffer: Which buffer.
 * @bytes: Of the window.
 * @runs: Its contiguous pieces.
 * @part: The window as a view of the buffer, or NULL if it is the whole buffer.
 * @reads: The old contents matter.
 * @writes: They change.
 * @packed: @part has no element that the operand does not reach.
 * @fetch: The annotation that asks for it, or 0.
 * @gap: The segment between it and the buffer's next use, or HOD_NONE.
 * @reads_before: How many uses with a lower index read.
 * @writes_before: And how many write.
 * @group_first: The uses that a stay of the whole buffer takes together or not at all: a kernel's
 *               tiles, or the pieces that a buffer is first put together from.
 * @group_last: The last of them.
 * @started_at: In the first of such pieces, the position where the buffer starts afresh; else 0.
 */
struct hod_use {
	int position;
	int operand;
	int buffer;
	int64_t bytes;
	int64_t runs;
	const struct hod_view *part;
	bool reads;
	bool writes;
	bool packed;
	int fetch;
	int gap;
	int reads_before;
	int writes_before;
	int group_first;
	int group_last;
	int started_at;
};

/**
 * struct hod_buffer_info - One buffer.
 * @first: Its first use; a buffer's uses are consecutive, in the order of their positions.
 * @end: One past its last.
 * @given: It is a parameter's or a constant's.
 * @result: It is a result's.
 * @streamable: It can be read straight from the input: given, row-major and never written.
 * @ends: The segment that keeps it to the end of the step or for good, or HOD_NONE.
 * @stack: The parameter that it is a slice of, or HOD_NONE.
 * @has_slices: It is such a parameter.
 * @member_bytes: If several parameters lie in it, the bytes of each, which is the most that one
 *                transfer can load; else 0.
 * @fixed: Where the caller has put it, or NULL.
 */
struct hod_buffer_info {
	int first;
	int end;
	bool given;
	bool result;
	bool streamable;
	int ends;
	int stack;
	bool has_slices;
	int64_t member_bytes;
	const struct hod_placement *fixed;
};

enum hod_segment_kind {
	HOD_SEGMENT_JOIN, /* The stays of the uses from @first to @last. */
	HOD_SEGMENT_HOLD, /* The same, through the whole of the loop at @from. */
	HOD_SEGMENT_TO_END, /* A result remains on the device. */
	HOD_SEGMENT_FOR_GOOD, /* A parameter is loaded once and remains, step after step. */
};

/**
 * struct hod_segment - A stretch for which a buffer may be kept on the device.
 * @kind: What keeping it does.
 * @first: A use.
 * @last: A later use of the same buffer, or the same one.
 * @from: The stay covers at least the positions from here
 * @to: to here.
 * @forced: The program is wrong without it.
 */
struct hod_segment {
	enum hod_segment_kind kind;
	int first;
	int last;
	int from;
	int to;
	bool forced;
};

/**
 * struct hod_model - Made once for each way of ordering and tiling a program.
 * @arena: Owns it.
 * @program: The program.
 * @costs: What things take.
 * @liveness: Its positions.
 * @grain: Stays are multiples of this.
 * @spills: Values that leave the device are expected to go to the spill file.
 * @for_xla: Every home is on the host, and a result has its place for the whole step.
 * @tight: Nothing is set aside for XLA's scratch, as the minimum counts none.
 * @placements: The parameters whose places are fixed.
 * @uses: By buffer, then by position. One more, past the last, holds the totals.
 * @infos: By buffer.
 * @segments: By buffer.
 * @barriers: Positions of those that name a host buffer.
 * @use_of: By position, then by operand: its use, or HOD_NONE.
 * @scratch: By position.
 * @seconds: By position: compute before it, with each earlier loop counted in full.
 * @exposure: By position: all the compute that the positions before it ever do.
 * @frequency: By scope: how often it runs in a step.
 * @meetings: What hod_uses_may_meet() has answered lately, as every draft asks the same.
 */
struct hod_model {
	struct hod_arena *arena;
	struct hod_program *program;
	const struct hod_costs *costs;
	struct hod_liveness *liveness;
	int64_t grain;
	bool spills;
	bool for_xla;
	bool tight;
	struct hod_placements placements;
	HOD_VEC(struct hod_use) uses;
	struct hod_buffer_info *infos;
	HOD_VEC(struct hod_segment) segments;
	HOD_VEC(int) barriers;
	int **use_of;
	int64_t *scratch;
	double *seconds;
	double *exposure;
	double *frequency;
	struct hod_meetings *meetings;
};

/* Fills in the fields after @placements. No operation's scratch takes it over @budget. */
void hod_model_build(struct hod_model *model, int64_t budget);
void hod_model_list_segments(struct hod_model *model);
/* How often the cost model takes @body to run each time that its loop or branch does. */
double hod_scope_trips(const struct hod_scope *body);

/* Whether a buffer that could be streamed from its input had better wait in host memory that has room. */
bool hod_model_hosts_input(const struct hod_model *model, int buffer);
/* The tier that @buffer is expected to wait in. */
enum hod_tier hod_model_home(const struct hod_model *model, int buffer);
double hod_model_load_seconds(const struct hod_model *model, enum hod_tier home, int64_t bytes,
			      int64_t runs);
double hod_model_store_seconds(const struct hod_model *model, enum hod_tier home, int64_t bytes,
			       int64_t runs);
/* Whether two uses of a buffer can share a copy that is less than all of it. */
bool hod_same_window(const struct hod_model *model, const struct hod_use *a,
		     const struct hod_use *b);

/* overlap.c */
struct hod_meetings *hod_meetings_new(const struct hod_model *model);
/*
 * Whether two uses of a buffer may share a byte, in one iteration of the @depth outermost
 * loops, which enclose both, and in any of the others.
 */
bool hod_uses_may_meet(const struct hod_model *model, const struct hod_use *a,
		       const struct hod_use *b, int depth);
/* Whether @use may reach one byte in two iterations of the counted loop of @body. */
bool hod_use_may_recur(const struct hod_model *model, const struct hod_use *use,
		       const struct hod_scope *body);

static inline const struct hod_op *hod_model_op(const struct hod_model *model, int position)
{
	return model->liveness->positions.items[position].op;
}

static inline int hod_model_last_position(const struct hod_model *model)
{
	return model->liveness->positions.count - 1;
}

static inline double hod_model_frequency(const struct hod_model *model, int position)
{
	return model->frequency[model->liveness->positions.items[position].scope];
}

/* The body of the loop around @position whose counter has @depth. */
const struct hod_scope *hod_model_loop_at(const struct hod_model *model, int position, int depth);
/* The first use from @first up to @end that is not before @position. */
int hod_model_use_from(const struct hod_model *model, int first, int end, int position);

/* Whether the counter of a sparse loop moves @use's window. */
bool hod_use_is_routed(const struct hod_model *model, const struct hod_use *use);

/* Transfers start and are waited for in "slots": before an operation, or at the end of a scope. */
int hod_slot_from(const struct hod_model *model, const struct hod_scope *scope, int position);
int hod_slot_until(const struct hod_model *model, const struct hod_scope *scope, int position);
/* The first index from @first to @last at which the rising @times reach @time, or @last. */
int hod_index_of_time(const double *times, int first, int last, double time);

/* @position itself, or the start or the end of the loop or branch around it in @region. */
int hod_lift_down(const struct hod_model *model, const struct hod_scope *region, int position);
int hod_lift_up(const struct hod_model *model, const struct hod_scope *region, int position);

#endif
