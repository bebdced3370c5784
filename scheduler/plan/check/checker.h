/* SPDX-License-Identifier: MIT */
/*
 * The plan checker runs a plan on sets of bytes instead of numbers.
 *
 * rules.c checks what needs no run. memory.c keeps what each buffer holds, access.c runs one
 * operation, flow.c runs loops and branches, and skip.c passes over the middle of a long loop.
 */
#ifndef HOD_SCHEDULER_PLAN_CHECK_CHECKER_H
#define HOD_SCHEDULER_PLAN_CHECK_CHECKER_H

#include "scheduler/plan/check/footprint.h"
#include "scheduler/plan/plan.h"

/**
 * struct hod_checked_access - One operand in one run of its operation.
 * @footprint: Its bytes, from the start of @slot.
 * @slot: Where they lie.
 * @op: The operation.
 * @view: The operand.
 * @request: The unfinished start that makes it, or NULL.
 * @earlier: While a loop is skipped: the loop's previous access to @slot.
 * @feeder: Of a read: an operand known to write its bytes first, in step with it; or NULL.
 * @time: When it was made; for many rounds at once, when a read began and a write ended.
 * @pipeline: When the innermost pipelined loop around it began, or 0.
 * @iteration: The iteration of that loop that it acts for, not counting skipped ones.
 * @conditions: The branches and while loops around it.
 */
struct hod_checked_access {
	struct hod_footprint footprint;
	struct hod_slot *slot;
	const struct hod_op *op;
	const struct hod_view *view;
	struct hod_request *request;
	struct hod_checked_access *earlier;
	const struct hod_view *feeder;
	int64_t time;
	int64_t pipeline;
	int64_t iteration;
	int conditions;
};

/* A transfer or a collective that has started; @next is its token's next start. */
struct hod_request {
	struct hod_checked_access *ends[2];
	struct hod_request *after;
	struct hod_request *next;
	bool finished;
};

/* Bytes of a home, those of @access, whose copy was modified and has not been stored. */
struct hod_stale {
	const struct hod_checked_access *access;
	const struct hod_stale *next;
	int count;
};

/**
 * struct hod_contents - What is known of a slot at one point of one path.
 * @valid: The bytes that were written and not destroyed since.
 * @since: When the oldest of them was written.
 * @stale: For a home.
 * @source: For a copy: the read of its home that filled it, until it is stored.
 */
struct hod_contents {
	const struct hod_cover *valid;
	int64_t since;
	const struct hod_stale *stale;
	const struct hod_checked_access *source;
};

/**
 * struct hod_slot - One copy of a buffer.
 * @buffer: Its index.
 * @address: In one space for all tiers.
 * @end: Likewise.
 * @position: Among the slots by address, or HOD_NONE if it takes no memory.
 * @permanent: It holds a loaded parameter or constant.
 * @contents: Changed only by hod_check_set().
 * @pending: The unfinished accesses to it.
 * @read_time: When it was last read, on any path.
 * @spoiled_time: When it last lost bytes or became stale, on any path.
 * @destroyed_time: When it last lost bytes, on any path.
 * @destroyer: The slot that last overwrote it.
 * @last_write: In a pipelined loop.
 * @early_read: In a pipelined loop, the last read of what another iteration wrote.
 * @latest: While a loop is skipped: the loop's last access to it.
 * @stamp: Tells whether a walk has met it.
 */
struct hod_slot {
	int buffer;
	int64_t address;
	int64_t end;
	int position;
	bool permanent;
	struct hod_contents contents;
	HOD_VEC(struct hod_checked_access *) pending;
	int64_t read_time;
	int64_t spoiled_time;
	int64_t destroyed_time;
	const struct hod_slot *destroyer;
	const struct hod_checked_access *last_write;
	const struct hod_checked_access *early_read;
	struct hod_checked_access *latest;
	int64_t stamp;
};

/**
 * struct hod_usage - What the whole plan does with a buffer.
 * @slots: Its slots, or NULL if nothing names it.
 * @input: The parameter or constant that it holds, or the first of its members; or NULL.
 * @preloaded_end: The byte at which the latest preload to it ends.
 * @members: How many inputs it holds.
 * @used: Something names it.
 * @donated: A result aliases @input.
 * @preloaded: A preload fills it, and it must outlast the step.
 * @sliced: A view of it moves with a loop's counter.
 * @partial: It is not known to be a byte-for-byte copy of all of its home.
 */
struct hod_usage {
	struct hod_slot *slots;
	const struct hod_tensor *input;
	int64_t preloaded_end;
	int members;
	bool used;
	bool donated;
	bool preloaded;
	bool sliced;
	bool partial;
};

/* @oldest is the first start that has not been waited for; @latest the last one of all. */
struct hod_token {
	const struct hod_op *start;
	const struct hod_sequence *sequence;
	bool waited;
	struct hod_request *oldest;
	struct hod_request *latest;
};

/**
 * struct hod_frame - A loop that is running.
 * @start: When it began.
 * @counter: The iteration that the operation in hand acts for.
 * @skipped: Rounds that were passed over.
 * @period: The slots that it has used repeat after this many rounds.
 * @trace_start: Its first entry in the trace.
 * @counted: It has a trip count.
 * @sparse: It may leave iterations out, so @counter gives only the slot, and a term is unknown.
 * @pipelined: An operation in it has a distance.
 * @varies: Its first round does not stand for the next.
 */
struct hod_frame {
	int64_t start;
	int64_t counter;
	int64_t skipped;
	int64_t period;
	int trace_start;
	bool counted;
	bool sparse;
	bool pipelined;
	bool varies;
};

struct hod_change {
	struct hod_slot *slot;
	struct hod_contents contents;
};

/**
 * struct hod_checker - One proof.
 * @plan: What is checked.
 * @program: Its program.
 * @diag: Receives the first fault.
 * @allowance: What the proof may still spend.
 * @usage: By buffer.
 * @tokens: By token.
 * @by_address: The slots that take memory.
 * @n_placed: Their number.
 * @leaves: That number, rounded up to a power of two.
 * @reach: A tree over @by_address: the largest end among the slots that are in use.
 * @op: The operation in hand, or NULL.
 * @accesses: Room for its operands.
 * @now: Counts operations.
 * @frames: The loops around it.
 * @depth: Their number.
 * @conditions: The branches and while loops around it.
 * @trace: The accesses to sliced buffers since the outermost loop began.
 * @undo: The earlier contents of slots, since the outermost condition.
 * @outcomes: The contents that the finished paths of open conditions left.
 * @steady: Deep loops whose second round has been proved and cannot differ in a later run.
 * @stamp: For the slots' stamps.
 */
struct hod_checker {
	const struct hod_schedule *plan;
	const struct hod_program *program;
	struct hod_diag *diag;
	struct hod_allowance allowance;
	struct hod_usage *usage;
	struct hod_token *tokens;
	struct hod_slot **by_address;
	int n_placed;
	size_t leaves;
	int64_t *reach;
	const struct hod_op *op;
	struct hod_checked_access *accesses;
	int64_t now;
	struct hod_frame frames[HOD_MAX_LOOP_DEPTH];
	int depth;
	int conditions;
	HOD_VEC(struct hod_checked_access *) trace;
	HOD_VEC(struct hod_change) undo;
	HOD_VEC(struct hod_change) outcomes;
	HOD_VEC(const struct hod_op *) steady;
	int64_t stamp;
};

static inline bool hod_access_writes(const struct hod_checked_access *access)
{
	return access->view->role & HOD_WRITE;
}

static inline int64_t hod_tensor_size(const struct hod_tensor *tensor)
{
	return hod_view_bytes(&tensor->view);
}

/* Reports a fault of the operation in hand or, if the allowance is spent, that. */
void hod_check_report(struct hod_checker *c, const char *format, ...) HOD_PRINTF(2, 3);
#define hod_unsafe(c, ...) (hod_check_report(c, __VA_ARGS__), -EINVAL)
/* "buffer 3 (name)" and "dot name", for messages. */
const char *hod_check_buffer_name(struct hod_checker *c, int buffer);
const char *hod_check_op_name(struct hod_checker *c, const struct hod_op *op);

/* Fills in @c->usage and @c->tokens. */
int hod_check_rules(struct hod_checker *c);

/* The buffers that hold several inputs, once those are counted; and a transfer from one. */
int hod_check_members(struct hod_checker *c);
int hod_check_member_source(struct hod_checker *c, const struct hod_view *source);

/* Makes the slots, with the parameters and constants in them. */
int hod_check_load(struct hod_checker *c);
void hod_check_set(struct hod_checker *c, struct hod_slot *slot, struct hod_contents contents);
/* To be called when a slot's contents or pending accesses have changed. */
void hod_check_refresh(struct hod_checker *c, struct hod_slot *slot);
/* Destroys what overlaps @slot, for a write by a kernel or by the start @request. */
int hod_check_claim(struct hod_checker *c, struct hod_slot *slot,
		    const struct hod_request *request);
/* Destroys what overlaps @slot, and what it holds itself. */
int hod_check_clobber(struct hod_checker *c, struct hod_slot *slot);
/* Whether @later, which may be NULL, begins only when @earlier has finished. */
bool hod_check_follows(struct hod_checker *c, const struct hod_request *later,
		       const struct hod_request *earlier);
/* Asks for another round of each loop that both reads and spoils what @slot held before it. */
void hod_check_carry(struct hod_checker *c, const struct hod_slot *slot);
/* Makes the bytes of a write valid, and fresh. */
void hod_check_fill(struct hod_checker *c, const struct hod_checked_access *write);

/* Runs @c->op: a kernel, a start, a wait, or the read that steers a loop or a branch. */
int hod_check_operation(struct hod_checker *c);
int hod_check_sequence(struct hod_checker *c, const struct hod_sequence *sequence);
/* Passes over @rounds rounds of the innermost loop, if they are sure to be like the last. */
bool hod_check_skip(struct hod_checker *c, int64_t rounds);

#endif
