/* SPDX-License-Identifier: MIT */
/*
 * Products of a few rows with narrow weights, which are read once and in the order of their memory.
 *
 * Up to HOD_ROWS_IN_TURN rows take turns at a strip of lines while it is in the first-level cache,
 * or share it, and its weights exist only in registers. For more rows a strip is widened into that cache once,
 * and multiplied by the kernels of dots.
 *
 * The kernels take short cuts that hold for finite numbers. If a sum is not finite, the whole map
 * is run again as an expression. The order of each sum depends on neither addresses nor threads.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_NARROW_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_NARROW_NARROW_H

#include <stdatomic.h>

#include "userspace/device/cpu/matmul/narrow/digits.h"

#define HOD_ROWS_IN_TURN 4
/* The most lines of a strip. */
#define HOD_STRIP_LINES 64
#define HOD_SEGMENT_WEIGHTS (HOD_SEGMENT_STEPS * HOD_STEP_WEIGHTS)
#define HOD_STAGED_FLOATS (HOD_ROWS_IN_TURN * HOD_SEGMENT_WEIGHTS)

/* The operands by what they are for. The factors come first, each at its enum hod_factor_kind. */
enum hod_narrow_role {
	HOD_NARROW_X = HOD_FACTOR_KINDS,
	HOD_NARROW_CODES,
	HOD_NARROW_INITIAL,
	HOD_NARROW_OUT,
	HOD_NARROW_ROLES,
};

/**
 * struct hod_narrow_operand - How one role's operand is walked. Strides are in bytes.
 * @number: In the map, or HOD_NONE.
 * @type: Of its elements.
 * @values: For one of bytes, what each stands for. Without an operand, its one value.
 * @powers: Those are the values of f8e8m0fnu.
 * @negated: Each value is, as it is fetched.
 * @inverted: Likewise.
 * @within: Its stride along that dimension of struct hod_dequant.
 * @blocks: Likewise.
 * @cross: Likewise.
 * @rows: Likewise.
 * @at_field: The offset of the position that has each field of the codes.
 * @copy_of: By plane: which of its copies has the elements for that. Planes may share one.
 * @copies: Their number.
 */
struct hod_narrow_operand {
	int number;
	enum hod_type type;
	const float *values;
	bool powers;
	bool negated;
	bool inverted;
	int64_t within;
	int64_t blocks;
	int64_t cross;
	int64_t rows;
	int64_t at_field[HOD_MAX_FIELDS];
	int copy_of[HOD_STEP_VECTORS];
	int copies;
};

/* Where each operand is, and the index of the position if fields are taken one by one. */
struct hod_narrow_place {
	char *at[HOD_NARROW_ROLES];
	int position;
};

/* Dimensions that are walked one index at a time. @points is the product of their sizes. */
struct hod_narrow_loops {
	int count;
	int64_t points;
	struct {
		int64_t size;
		int64_t strides[HOD_NARROW_ROLES];
		int position;
	} dims[HOD_MAX_RANK];
};

/**
 * struct hod_narrow - A prepared product.
 * @cpu: Its back end.
 * @expression: The map as hod_cpu_map_class prepared it.
 * @is_recognised: Else the rest is unset.
 * @form: What it computes.
 * @isa: The kernels of the instruction set.
 * @format: Which of them.
 * @table: For those.
 * @planes: Of that format.
 * @word: Elements of the codes in a word.
 * @along: Lines are summed. Otherwise each adds to a line of results.
 * @recipe: For the kernels, unless a strip's zero points need a rounding.
 * @counts: The nibbles count, and the strips suit that kernel.
 * @shares_widening: Rows do, in the kernel for that.
 * @digits: Those kernels, if they suit the strips; else NULL.
 * @whole: For them.
 * @pairs_scales: They can read the scales where those lie.
 * @operands: By role.
 * @length: Of a line, in elements.
 * @block: Of its blocks, in elements.
 * @has_blocks: A factor that is by block differs among those of a line.
 * @lines: Along the cross dimension.
 * @rows: Of the activations.
 * @kept: The other dimensions that are not summed.
 * @summed: And those that are.
 * @units: What threads share at each of @kept's points: groups of lines if @along, else steps.
 * @parts: Threads.
 */
struct hod_narrow {
	const struct hod_cpu *cpu;
	void *expression;
	bool is_recognised;
	struct hod_dequant form;
	const struct hod_narrow_isa *isa;
	enum hod_code_format format;
	struct hod_code_table table;
	int planes;
	int word;
	bool along;
	enum hod_recipe recipe;
	bool counts;
	bool shares_widening;
	const struct hod_digit_kernels *digits;
	struct hod_whole_table whole;
	bool pairs_scales;
	struct hod_narrow_operand operands[HOD_NARROW_ROLES];
	int64_t length;
	int64_t block;
	bool has_blocks;
	int64_t lines;
	int64_t rows;
	struct hod_narrow_loops kept;
	struct hod_narrow_loops summed;
	int64_t units;
	int parts;
};

/* One run. With @only_checks nothing is stored. */
struct hod_narrow_run {
	const struct hod_narrow *narrow;
	const struct hod_code_table *table;
	struct hod_narrow_place start;
	bool only_checks;
	atomic_bool failed;
};

/* Steps of each line. One that a line ends in is a segment by itself, and @is_short. */
struct hod_narrow_segment {
	int64_t first;
	int64_t steps;
	bool is_short;
};

/* What has been staged, so that it need not be again. */
struct hod_narrow_staged {
	bool is_set;
	const char *from;
	int position;
};

/* One thread, in its registers' place. The floats have room for vectors that overhang. */
struct hod_narrow_worker {
	float x[HOD_STAGED_FLOATS];
	float sums[HOD_STAGED_FLOATS + HOD_STEP_WEIGHTS];
	float weights[HOD_STAGED_FLOATS];
	float factors[HOD_FACTOR_OVERALL][HOD_SEGMENT_WEIGHTS + 2 * HOD_STEP_LANES];
	char short_step[HOD_STRIP_LINES][2 * HOD_STEP_WEIGHTS];
	uint16_t block_at[2 * HOD_SEGMENT_STEPS];
	struct hod_code_table table; /* A copy that no vector straddles two cache lines in. */
	struct hod_narrow_run *run;
	const struct hod_narrow *narrow;
	struct hod_narrow_segment segment;
	int64_t first_block;
	struct hod_code_strip strip;
	struct hod_narrow_staged staged[HOD_NARROW_X + 1];
	struct hod_split_row splits[HOD_ROWS_IN_TURN];
	bool stages_scales; /* A kernel needs them as floats. */
};

_Static_assert(sizeof(struct hod_narrow_worker) <= HOD_CPU_REGISTER_BYTES, "it lies there");

static inline int64_t hod_narrow_step_words(const struct hod_narrow *narrow)
{
	return HOD_STEP_WEIGHTS / narrow->planes;
}

static inline int64_t hod_narrow_step_elements(const struct hod_narrow *narrow)
{
	return HOD_STEP_WEIGHTS / narrow->form.fields;
}

/* prepare.c. Fills in all of @narrow that follows its expression. @arena is for temporaries. */
void hod_narrow_recognise(struct hod_narrow *narrow, struct hod_arena *arena,
			  const struct hod_op *op);
/* Fills in the bytes of the nibbles' values. Returns whether their lower halves are all zero. */
bool hod_narrow_split_nibbles(struct hod_code_table *table);

/* stage.c: between the operands and a worker's floats. */
void hod_narrow_fetch(const struct hod_narrow *narrow, const struct hod_narrow_operand *operand,
		      const char *from, int64_t stride, int64_t count, float *to);
/* The segment's words of @plane, with zeros beyond the line's end. */
void hod_narrow_fetch_plane(const struct hod_narrow_worker *worker, int role, const char *line,
			    int plane, float *to);
/* Turns to the segment of up to @most steps from @first on. */
void hod_narrow_enter(struct hod_narrow_worker *worker, int64_t first, int64_t most);
/* Sets the offsets of @lanes for the copies of @role's planes, laid end to end. */
void hod_narrow_lay_out(const struct hod_narrow_worker *worker, int role,
			struct hod_by_lane *lanes);
/* Points the strip at @lines lines from @first on, with their factors. */
void hod_narrow_aim(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
		    int64_t first, int64_t lines);
/* Stores sums that lie @pace floats apart, for so many lines, or for the segment of one. */
void hod_narrow_store_lines(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
			    const float *sums, int64_t pace, int64_t count);
void hod_narrow_store_segment(struct hod_narrow_worker *worker,
			      const struct hod_narrow_place *place, const float *sums);

/* run.c. Returns false if the expression must be run instead. */
bool hod_narrow_multiply(struct hod_narrow_run *run);

#endif
