// SPDX-License-Identifier: MIT
/* Brings activations and factors into the order of the kernels, and sums back out of it. */
#include "userspace/device/cpu/matmul/narrow/narrow.h"

#include "compiler/base/half.h"
#include "userspace/device/cpu/matmul/block.h"
#include "userspace/device/cpu/matmul/shared.h"

#define FETCH_EACH(type, as_float)                            \
	for (int64_t i = 0; i < count; i++, from += stride) { \
		to[i] = as_float(*(const type *)from);        \
	}

struct four {
	__attribute__((vector_size(16))) float lanes;
} __attribute__((packed, may_alias));

static void fill(float *to, float value, int64_t count)
{
	int64_t i = 0;

	for (; i + 4 <= count; i += 4)
		*(struct four *)(to + i) = (struct four){ { value, value, value, value } };
	for (; i < count; i++)
		to[i] = value;
}

static void convert(const struct hod_narrow *narrow, const struct hod_narrow_operand *operand,
		    const char *from, int64_t stride, int64_t count, float *to)
{
	const struct hod_matmul_isa *isa = narrow->cpu->matmul->isa;
	int size = hod_type_size(operand->type);

	if (operand->number == HOD_NONE) {
		fill(to, *operand->values, count);
	} else if (stride == size && operand->powers) {
		narrow->isa->powers(to, (const uint8_t *)from, count);
	} else if (operand->values) {
		for (int64_t i = 0; i < count; i++)
			to[i] = operand->values[(uint8_t)from[i * stride]];
	} else if (stride == size && isa->to_f32[operand->type]) {
		isa->to_f32[operand->type](to, 0, from, 0, 1, count);
	} else if (operand->type == HOD_F32) {
		FETCH_EACH(float, (float))
	} else if (operand->type == HOD_BF16) {
		FETCH_EACH(uint16_t, hod_bf16_to_float)
	} else if (operand->type == HOD_F16) {
		FETCH_EACH(uint16_t, hod_f16_to_float)
	} else if (operand->type == HOD_S32) {
		FETCH_EACH(int32_t, (float))
	} else {
		hod_block_copy(isa, hod_block_of(to, HOD_F32, 0, 1),
			       hod_block_of((char *)from, operand->type, 0, stride / size), 1,
			       count);
	}
}

void hod_narrow_fetch(const struct hod_narrow *narrow, const struct hod_narrow_operand *operand,
		      const char *from, int64_t stride, int64_t count, float *to)
{
	convert(narrow, operand, from, stride, count, to);
	for (int64_t i = 0; (operand->negated || operand->inverted) && i < count; i++)
		to[i] = operand->negated ? -to[i] : 1 / to[i];
}

static int64_t segment_words(const struct hod_narrow_worker *worker)
{
	return worker->segment.steps * hod_narrow_step_words(worker->narrow);
}

/* Words of a plane that are evenly spaced in an operand; the first is at @index of @block. */
struct span {
	int64_t block;
	int64_t index;
	int64_t words;
};

/*
 * The span from @word of the segment on, which has no words at the end. With @joins, blocks do not
 * end it.
 */
static struct span span_at(const struct hod_narrow_worker *worker, int plane, int64_t word,
			   bool joins)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t element = worker->segment.first * hod_narrow_step_elements(narrow) +
			  word * narrow->word + plane / narrow->form.fields;
	int64_t block = joins ? narrow->length : narrow->block;
	struct span span = { element / block, element % block, 0 };

	if (element < narrow->length)
		span.words = hod_min(hod_div_up(block - span.index, narrow->word),
				     segment_words(worker) - word);
	return span;
}

static bool joins_blocks(const struct hod_narrow *narrow, int role)
{
	const struct hod_narrow_operand *operand = &narrow->operands[role];

	return narrow->block == narrow->length ||
	       operand->blocks == operand->within * narrow->block;
}

static int64_t offset_of(const struct hod_narrow *narrow, int role, int plane, struct span span)
{
	const struct hod_narrow_operand *operand = &narrow->operands[role];

	return span.block * operand->blocks + span.index * operand->within +
	       operand->at_field[plane % narrow->form.fields];
}

void hod_narrow_fetch_plane(const struct hod_narrow_worker *worker, int role, const char *line,
			    int plane, float *to)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *operand = &narrow->operands[role];
	bool joins = joins_blocks(narrow, role);
	int64_t word = 0, words = segment_words(worker);

	for (struct span span; word < words && (span = span_at(worker, plane, word, joins)).words;
	     word += span.words)
		hod_narrow_fetch(narrow, operand, line + offset_of(narrow, role, plane, span),
				 operand->within * narrow->word, span.words, to + word);
	memset(to + word, 0, (words - word) * sizeof(*to));
}

static void find_blocks(struct hod_narrow_worker *worker)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t step = hod_narrow_step_elements(narrow), first = worker->segment.first * step;
	int64_t end = hod_min(first + worker->segment.steps * step, narrow->length);
	/* The two quads of nibbles are the same words. */
	int64_t second = narrow->planes == HOD_STEP_VECTORS ? 0 : step / 2;
	int64_t block = 0, limit;

	worker->first_block = first / narrow->block;
	worker->strip.blocks = (end - 1) / narrow->block - worker->first_block + 1;
	limit = (worker->first_block + 1) * narrow->block;
	for (int64_t quad = 0; quad < 2 * worker->segment.steps; quad++) {
		for (; limit < end && limit <= first + quad / 2 * step + quad % 2 * second;
		     limit += narrow->block)
			block++;
		worker->block_at[quad] = (uint16_t)block;
	}
}

void hod_narrow_enter(struct hod_narrow_worker *worker, int64_t first, int64_t most)
{
	const struct hod_narrow *narrow = worker->narrow;
	int64_t whole = narrow->length / hod_narrow_step_elements(narrow);
	struct hod_narrow_segment segment = { first, hod_max(hod_min(most, whole - first), 1),
					      first == whole };

	if (segment.first == worker->segment.first && segment.steps == worker->segment.steps)
		return;
	worker->segment = segment;
	worker->strip.steps = segment.steps;
	memset(worker->staged, 0, sizeof(worker->staged));
	if (narrow->has_blocks)
		find_blocks(worker);
}

void hod_narrow_lay_out(const struct hod_narrow_worker *worker, int role, struct hod_by_lane *lanes)
{
	int planes = worker->narrow->planes;
	const int *copy_of = worker->narrow->operands[role].copy_of;

	for (int v = 0; v < HOD_STEP_VECTORS; v++)
		lanes->offsets[v] =
			(int)(copy_of[hod_vector_plane(planes, v)] * segment_words(worker) +
			      hod_vector_word(planes, v));
}

/* Whether the segment has an element of @role for each weight, and those of a word lie together. */
static bool fills_words(const struct hod_narrow_worker *worker, int role)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *operand = &narrow->operands[role];
	int64_t size = hod_type_size(operand->type);

	for (int field = 0; field < narrow->form.fields; field++)
		if (operand->at_field[field] < 0 || operand->at_field[field] >= operand->within)
			return false;
	return operand->within == narrow->form.fields * size && operand->copies == narrow->planes &&
	       joins_blocks(narrow, role) && !worker->segment.is_short;
}

/* All planes at once, each where its place in a word puts it. */
static void stage_words(struct hod_narrow_worker *worker, int kind, const char *from)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *operand = &narrow->operands[kind];
	int64_t size = hod_type_size(operand->type), words = segment_words(worker);
	int fields = narrow->form.fields;

	hod_narrow_fetch(narrow, operand, from + worker->segment.first * HOD_STEP_WEIGHTS * size,
			 size, words * HOD_STEP_VECTORS, worker->weights);
	narrow->cpu->matmul->isa->transpose(worker->factors[kind], words, worker->weights,
					    HOD_STEP_VECTORS, words, HOD_STEP_VECTORS);
	for (int v = 0; v < HOD_STEP_VECTORS; v++) {
		int plane = hod_vector_plane(HOD_STEP_VECTORS, v);
		int64_t place = plane - plane % fields + operand->at_field[plane % fields] / size;

		worker->strip.factors[kind].lanes.offsets[v] = (int)(place * words);
	}
}

/* Returns how many floats it has staged, or 0 if they were there. */
static int64_t stage_by_lane(struct hod_narrow_worker *worker, int kind, const char *from)
{
	const struct hod_narrow_operand *operand = &worker->narrow->operands[kind];
	struct hod_narrow_staged *staged = &worker->staged[kind];
	int64_t words = segment_words(worker);

	if (staged->is_set && staged->from == from)
		return 0;
	*staged = (struct hod_narrow_staged){ .is_set = true, .from = from };
	if (worker->narrow->planes == HOD_STEP_VECTORS && fills_words(worker, kind)) {
		stage_words(worker, kind, from);
		return operand->copies * words;
	}
	for (int plane = 0, copy = 0; copy < operand->copies; plane++)
		if (operand->copy_of[plane] == copy)
			hod_narrow_fetch_plane(worker, kind, from, plane,
					       worker->factors[kind] + copy++ * words);
	hod_narrow_lay_out(worker, kind, &worker->strip.factors[kind].lanes);
	return operand->copies * words;
}

static int64_t stage_by_block(struct hod_narrow_worker *worker, int kind, const char *from)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *operand = &narrow->operands[kind];
	int64_t blocks = worker->strip.blocks, lines = worker->strip.lines, count = blocks * lines;
	int64_t stride = blocks == 1 ? operand->cross : operand->blocks;
	float *to = worker->factors[kind];

	from += worker->first_block * operand->blocks;
	if (operand->cross == blocks * stride) {
		hod_narrow_fetch(narrow, operand, from, stride, count, to);
		/* The next strip's follow these. */
		for (int64_t at = 0; stride <= (int64_t)sizeof(float) && at < count * stride;
		     at += HOD_CACHE_LINE)
			__builtin_prefetch(from + count * stride + at, 0, 2);
	} else {
		for (int64_t line = 0; line < lines; line++) {
			__builtin_prefetch(from + (line + lines) * operand->cross, 0, 2);
			hod_narrow_fetch(narrow, operand, from + line * operand->cross, stride,
					 blocks, to + line * blocks);
		}
	}
	memset(to + count, 0, HOD_STEP_LANES * sizeof(*to));
	return count;
}

static void stage_factor(struct hod_narrow_worker *worker, int kind, const char *from)
{
	const struct hod_dequant *form = &worker->narrow->form;
	const struct hod_factor *factor = &form->factors[kind];
	int64_t count = (factor->by_block ? stage_by_block : stage_by_lane)(worker, kind, from);
	float *values = worker->factors[kind];
	bool exact;

	if (!count || kind != HOD_FACTOR_ZERO)
		return;
	if (worker->narrow->counts)
		worker->strip.factors[kind].is_awkward = !worker->narrow->isa->are_whole(
			values, count, (const float[]){ -HOD_BYTE_CODES, HOD_BYTE_CODES });
	if (!factor->rounding && !form->integer_zeros)
		return;
	exact = worker->narrow->isa->are_whole(values, count, form->exact_zeros);
	worker->strip.factors[kind].rounding = exact ? 0 : factor->rounding;
	if (!exact && form->integer_zeros)
		worker->run->failed = true;
}

/* A kernel reads whole steps, so one that a line ends in is copied and padded. */
static void pad_short_step(struct hod_narrow_worker *worker)
{
	const struct hod_narrow *narrow = worker->narrow;
	struct hod_code_strip *strip = &worker->strip;
	int64_t bytes = narrow->length % hod_narrow_step_elements(narrow) *
			narrow->operands[HOD_NARROW_CODES].within;

	memset(worker->short_step, 0, strip->lines * sizeof(*worker->short_step));
	for (int64_t line = 0; line < strip->lines; line++)
		memcpy(worker->short_step[line], strip->codes + line * strip->stride, bytes);
	strip->codes = worker->short_step[0];
	strip->stride = sizeof(*worker->short_step);
}

void hod_narrow_aim(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
		    int64_t first, int64_t lines)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *codes = &narrow->operands[HOD_NARROW_CODES];
	struct hod_code_strip *strip = &worker->strip;

	strip->lines = lines;
	strip->stride = codes->cross;
	strip->codes = place->at[HOD_NARROW_CODES] + first * codes->cross +
		       worker->segment.first * hod_narrow_step_elements(narrow) * codes->within;
	if (worker->segment.is_short)
		pad_short_step(worker);
	strip->paired_scales = worker->stages_scales ?
				       NULL :
				       place->at[HOD_FACTOR_SCALE] +
					       first * narrow->operands[HOD_FACTOR_SCALE].cross;
	for (int kind = 0; worker->stages_scales && kind < HOD_FACTOR_OVERALL; kind++)
		if (strip->factors[kind].lanes.values)
			stage_factor(worker, kind,
				     place->at[kind] + first * narrow->operands[kind].cross);
}

/* Results that lie the given bytes apart. */
struct results {
	char *out;
	int64_t out_stride;
	const char *initial;
	int64_t initial_stride;
	int64_t count;
};

/* Adds @factor times each sum to its total. Returns whether all those products are finite. */
static bool add_finite(float *totals, const float *sums, int64_t pace, float factor, int64_t count)
{
	struct four zeros = {};
	int64_t i = 0;

	for (; pace == 1 && i + 4 <= count; i += 4) {
		struct four terms = { ((const struct four *)(sums + i))->lanes * factor };

		((struct four *)(totals + i))->lanes += terms.lanes;
		zeros.lanes += terms.lanes * 0;
	}
	for (; i < count; i++) {
		totals[i] += sums[i * pace] * factor;
		zeros.lanes[0] += sums[i * pace] * factor * 0;
	}
	return zeros.lanes[0] + zeros.lanes[1] + zeros.lanes[2] + zeros.lanes[3] == 0;
}

static void store(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
		  struct results results, const float *sums, int64_t pace)
{
	const struct hod_narrow *narrow = worker->narrow;
	const struct hod_narrow_operand *operands = narrow->operands;
	enum hod_type type = operands[HOD_NARROW_OUT].type;
	float *totals = worker->weights, overall;

	hod_narrow_fetch(narrow, &operands[HOD_FACTOR_OVERALL], place->at[HOD_FACTOR_OVERALL], 0, 1,
			 &overall);
	hod_narrow_fetch(narrow, &operands[HOD_NARROW_INITIAL], results.initial,
			 results.initial_stride, results.count, totals);
	if (!add_finite(totals, sums, pace, overall, results.count))
		worker->run->failed = true;
	else if (!worker->run->only_checks)
		hod_block_copy(narrow->cpu->matmul->isa,
			       hod_block_of(results.out, type, 0,
					    results.out_stride / hod_type_size(type)),
			       hod_block_of(totals, HOD_F32, 0, 1), 1, results.count);
}

void hod_narrow_store_lines(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
			    const float *sums, int64_t pace, int64_t count)
{
	const struct hod_narrow_operand *operands = worker->narrow->operands;

	store(worker, place,
	      (struct results){ place->at[HOD_NARROW_OUT], operands[HOD_NARROW_OUT].cross,
				place->at[HOD_NARROW_INITIAL], operands[HOD_NARROW_INITIAL].cross,
				count },
	      sums, pace);
}

static void store_plane(struct hod_narrow_worker *worker, const struct hod_narrow_place *place,
			int plane, const float *sums)
{
	const struct hod_narrow *narrow = worker->narrow;
	bool joins = joins_blocks(narrow, HOD_NARROW_OUT) &&
		     joins_blocks(narrow, HOD_NARROW_INITIAL);
	struct span span;

	for (int64_t word = 0; (span = span_at(worker, plane, word, joins)).words;
	     word += span.words) {
		struct results results = {
			place->at[HOD_NARROW_OUT] + offset_of(narrow, HOD_NARROW_OUT, plane, span),
			narrow->operands[HOD_NARROW_OUT].within * narrow->word,
			place->at[HOD_NARROW_INITIAL] +
				offset_of(narrow, HOD_NARROW_INITIAL, plane, span),
			narrow->operands[HOD_NARROW_INITIAL].within * narrow->word,
			span.words,
		};

		store(worker, place, results, sums + word, 1);
	}
}

void hod_narrow_store_segment(struct hod_narrow_worker *worker,
			      const struct hod_narrow_place *place, const float *sums)
{
	const struct hod_narrow_operand *out = &worker->narrow->operands[HOD_NARROW_OUT];

	for (int plane = 0, copy = 0; copy < out->copies; plane++)
		if (out->copy_of[plane] == copy)
			store_plane(worker, place, plane, sums + copy++ * segment_words(worker));
}
