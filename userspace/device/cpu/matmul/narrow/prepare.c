// SPDX-License-Identifier: MIT
/* Chooses the kernels for a map, and works out how its operands are walked. */
#include "userspace/device/cpu/matmul/narrow/narrow.h"

#include <float.h>
#include <math.h>

#include "compiler/base/exact.h"
#include "compiler/program/formula.h"

static bool same_float(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

/* Whether the bytes' values are those of @type. An infinity may stand for a NaN, as both fail. */
static bool has_values_of(const float *values, enum hod_type type)
{
	for (int byte = 0; byte < HOD_BYTE_CODES; byte++) {
		double value = hod_type_is_float(type) ? hod_float_value(type, byte) :
							 (double)hod_bits_to_index(type, byte);

		if (type == HOD_F8E8M0FNU && !byte)
			value = 0;
		if (!same_float(value, values[byte]) && (isfinite(value) || isfinite(values[byte])))
			return false;
	}
	return true;
}

bool hod_narrow_split_nibbles(struct hod_code_table *table)
{
	uint32_t any = 0;

	for (int code = 0; code < HOD_NIBBLE_CODES; code++) {
		uint32_t bits = hod_f32_bits(table->values[code]);

		any |= bits;
		for (size_t i = 0; i < sizeof(bits); i++)
			table->bytes[i][code] = bits >> 8 * i & 0xff;
	}
	return !(any & 0xffff);
}

/* False if there is no kernel for the codes. */
static bool choose_format(struct hod_narrow *narrow, enum hod_type type)
{
	static const enum hod_type types[] = { [HOD_CODES_S8] = HOD_S8,
					       [HOD_CODES_U8] = HOD_U8,
					       [HOD_CODES_E4M3] = HOD_F8E4M3FN,
					       [HOD_CODES_E5M2] = HOD_F8E5M2 };
	const struct hod_dequant *form = &narrow->form;

	memcpy(narrow->table.values, form->values, sizeof(form->values));
	narrow->word = hod_dequant_word(form);
	narrow->planes = narrow->word * form->fields;
	if (form->bits == 16)
		narrow->format = type == HOD_BF16 ? HOD_CODES_BF16 : HOD_CODES_F16;
	else if (form->bits == 4)
		narrow->format = hod_narrow_split_nibbles(&narrow->table) && !form->looks_up ?
					 HOD_CODES_SHORT_NIBBLES :
					 HOD_CODES_NIBBLES;
	else if (form->fields > 1)
		narrow->format = HOD_CODES_PACKED_BYTES;
	else
		for (narrow->format = HOD_CODES_S8;
		     narrow->format < HOD_CODES_BYTES &&
		     !has_values_of(form->values, types[narrow->format]);)
			narrow->format++;
	return narrow->format != HOD_CODES_PACKED_BYTES || has_values_of(form->values, HOD_U8);
}

static int64_t stride_of(const struct hod_view *view, int dim)
{
	return view && dim != HOD_NONE ? view->strides[dim] * hod_type_size(view->type) : 0;
}

static const struct hod_view *view_of(const struct hod_narrow *narrow, const struct hod_op *map,
				      int role)
{
	int number = narrow->operands[role].number;

	return number == HOD_NONE ? NULL : &map->operands[number];
}

/* Planes need one copy between them if they are the same elements of @operand. */
static void share_copies(const struct hod_narrow *narrow, struct hod_narrow_operand *operand)
{
	int fields = narrow->form.fields;
	bool same_in_word = !operand->within &&
			    (!operand->blocks || narrow->block % narrow->word == 0);

	for (int plane = 0; plane < narrow->planes; plane++) {
		int twin = 0;

		while ((twin / fields != plane / fields && !same_in_word) ||
		       operand->at_field[twin % fields] != operand->at_field[plane % fields])
			twin++;
		operand->copy_of[plane] = twin == plane ? operand->copies++ :
							  operand->copy_of[twin];
	}
}

static void describe_operand(struct hod_narrow *narrow, const struct hod_op *map, int role)
{
	struct hod_narrow_operand *operand = &narrow->operands[role];
	const struct hod_view *view = view_of(narrow, map, role);
	const struct hod_dequant *form = &narrow->form;

	operand->type = view ? view->type : HOD_F32;
	operand->within = stride_of(view, form->within);
	operand->blocks = stride_of(view, form->blocks);
	operand->cross = stride_of(view, form->cross);
	operand->rows = stride_of(view, form->rows);
	for (int index = 0; view && !form->by_field && index < form->fields; index++)
		operand->at_field[form->field_at[index]] = hod_dequant_position(form, view, index) *
							   hod_type_size(view->type);
	share_copies(narrow, operand);
}

static void describe_factor(struct hod_narrow *narrow, const struct hod_op *map, int kind)
{
	static const float one = 1;
	const struct hod_factor *factor = &narrow->form.factors[kind];
	struct hod_narrow_operand *operand = &narrow->operands[kind];
	bool multiplies = kind == HOD_FACTOR_SCALE || kind == HOD_FACTOR_OVERALL;
	float *values;

	operand->inverted = factor->inverse && multiplies;
	operand->negated = factor->inverse && !multiplies;
	narrow->has_blocks |= factor->by_block && operand->blocks;
	if (operand->number == HOD_NONE) {
		operand->values = factor->present ? &factor->constant : &one;
	} else if (hod_type_size(operand->type) == 1) {
		operand->values = values = hod_new(narrow->cpu->arena, float, HOD_BYTE_CODES);
		hod_dequant_tabulate(map, &narrow->form, kind, values);
		operand->powers = has_values_of(values, HOD_F8E8M0FNU);
	}
}

static void describe_loops(struct hod_narrow *narrow, const struct hod_op *map)
{
	const struct hod_dequant *form = &narrow->form;
	int position = form->fields;

	narrow->kept.points = narrow->summed.points = 1;
	for (int dim = 0; dim < map->operands->rank; dim++) {
		struct hod_narrow_loops *loops = map->reduced >> dim & 1 ? &narrow->summed :
									   &narrow->kept;
		bool is_position = form->positions >> dim & 1;
		int64_t size = map->operands->dims[dim];

		if (dim == form->within || dim == form->blocks || dim == form->cross ||
		    dim == form->rows || (is_position && !form->by_field))
			continue;
		position /= is_position ? (int)size : 1;
		loops->dims[loops->count].size = size;
		loops->dims[loops->count].position = is_position ? position : 0;
		for (int role = 0; role < HOD_NARROW_ROLES; role++)
			loops->dims[loops->count].strides[role] =
				stride_of(view_of(narrow, map, role), dim);
		loops->points *= size;
		loops->count++;
	}
}

static bool are_bf16(const float *values, int count)
{
	for (int i = 0; i < count; i++)
		if (hod_f32_bits(values[i]) & 0xffff)
			return false;
	return true;
}

static enum hod_recipe choose_recipe(const struct hod_narrow *narrow)
{
	const struct hod_dequant *form = &narrow->form;
	const struct hod_factor *zero = &form->factors[HOD_FACTOR_ZERO];
	const struct hod_factor *scale = &form->factors[HOD_FACTOR_SCALE];
	const struct hod_narrow_operand *scales = &narrow->operands[HOD_FACTOR_SCALE];

	if (form->by_field || form->factors[HOD_FACTOR_BIAS].present ||
	    scale->by_block != narrow->along ||
	    (zero->present ? zero->by_block != narrow->along : zero->rounding))
		return HOD_RECIPE_ANY;
	if (!scale->rounding)
		return zero->present ? HOD_RECIPE_ZERO : HOD_RECIPE_BARE;
	if (scale->rounding != HOD_ROUND_BF16 || zero->present || form->bits == 16 ||
	    form->looks_up || !are_bf16(form->values, 1 << form->bits))
		return HOD_RECIPE_ANY;
	if (scales->values ?
		    are_bf16(scales->values, scales->number == HOD_NONE ? 1 : HOD_BYTE_CODES) :
		    scales->type == HOD_BF16)
		return HOD_RECIPE_BF16;
	return HOD_RECIPE_ANY;
}

/* False unless the nibbles count. */
static bool prepare_counting(struct hod_code_table *table)
{
	float least = table->values[0];

	for (int code = 0; code < HOD_NIBBLE_CODES; code++)
		if (table->values[code] != rintf(least) + (float)code ||
		    fabsf(least) > HOD_BYTE_CODES)
			return false;
	for (int lane = 0; lane < HOD_STEP_LANES; lane++) {
		table->upper[lane] = 0xffff0000;
		for (int place = 0; place < HOD_QUAD; place++) {
			float power = ldexpf(1, FLT_MANT_DIG - 1 - 4 * place);

			table->masks[place][lane] = hod_f32_bits(power) | 0xfU << 4 * place;
			table->offsets[place][lane] = power - least;
		}
	}
	return true;
}

/* Whether there is a bf16 for each half step, and one segment has all that lie side by side. */
static bool has_paired_scales(const struct hod_narrow *narrow)
{
	const struct hod_narrow_operand *scales = &narrow->operands[HOD_FACTOR_SCALE];
	int64_t step = hod_narrow_step_elements(narrow), size = sizeof(uint16_t);

	return scales->type == HOD_BF16 && !scales->inverted && 2 * narrow->block == step &&
	       narrow->length % step == 0 && narrow->length <= HOD_SEGMENT_STEPS * step &&
	       scales->blocks == size && scales->cross == narrow->length / narrow->block * size;
}

static void choose_nibble_kernels(struct hod_narrow *narrow)
{
	bool has_recipe = narrow->recipe == HOD_RECIPE_BARE ||
			  (narrow->recipe == HOD_RECIPE_ZERO && !narrow->along);

	if (!has_recipe || narrow->form.bits != 4 || narrow->form.looks_up)
		return;
	narrow->counts = prepare_counting(&narrow->table);
#ifdef __x86_64__
	if (narrow->cpu->level >= HOD_CPU_AVX2 && narrow->along &&
	    narrow->rows <= HOD_ROWS_IN_TURN &&
	    hod_whole_table_of(narrow->table.values, &narrow->whole))
		narrow->digits = &hod_digits_avx2;
#endif
	narrow->pairs_scales = narrow->digits && has_paired_scales(narrow);
}

static void describe(struct hod_narrow *narrow, const struct hod_op *map)
{
	static const float zero;
	const struct hod_dequant *form = &narrow->form;
	struct hod_narrow_operand *operands = narrow->operands;
	const int64_t *dims = map->operands->dims;

	narrow->along = map->reduced >> form->within & 1;
	narrow->block = dims[form->within];
	narrow->length = narrow->block * (form->blocks == HOD_NONE ? 1 : dims[form->blocks]);
	narrow->lines = dims[form->cross];
	narrow->rows = form->rows == HOD_NONE ? 1 : dims[form->rows];
	narrow->units = narrow->along ?
				hod_div_up(narrow->lines, HOD_LINES_AT_ONCE) :
				hod_div_up(narrow->length, hod_narrow_step_elements(narrow));
	narrow->parts = hod_cpu_parts(narrow->cpu, hod_view_elements(map->operands));
	for (int kind = 0; kind < HOD_FACTOR_KINDS; kind++)
		operands[kind].number = form->factors[kind].operand;
	operands[HOD_NARROW_X].number = form->x;
	operands[HOD_NARROW_CODES].number = form->codes;
	operands[HOD_NARROW_INITIAL].number = form->initial;
	operands[HOD_NARROW_INITIAL].values = form->initial == HOD_NONE ? &zero : NULL;
	for (int role = 0; role < HOD_NARROW_ROLES; role++)
		describe_operand(narrow, map, role);
	for (int kind = 0; kind < HOD_FACTOR_KINDS; kind++)
		describe_factor(narrow, map, kind);
	describe_loops(narrow, map);
	narrow->recipe = choose_recipe(narrow);
	narrow->shares_widening = narrow->isa->together && form->bits == 16 &&
				  narrow->recipe == HOD_RECIPE_BARE &&
				  !form->factors[HOD_FACTOR_SCALE].present;
	choose_nibble_kernels(narrow);
	for (int64_t lane = 0; narrow->has_blocks && lane < HOD_STEP_LANES; lane++)
		narrow->table.lane_blocks[lane] = (int32_t)(lane * narrow->word / narrow->block);
}

void hod_narrow_recognise(struct hod_narrow *narrow, struct hod_arena *arena,
			  const struct hod_op *op)
{
	struct hod_op *map = hod_op_clone(arena, op);

	narrow->isa = &hod_narrow_portable;
#ifdef __x86_64__
	if (narrow->cpu->level >= HOD_CPU_AVX2)
		narrow->isa = &hod_narrow_avx2;
#endif
	hod_op_coalesce(map);
	narrow->is_recognised = hod_dequant_recognise(map, &narrow->form) &&
				choose_format(narrow, map->operands[narrow->form.codes].type);
	if (narrow->is_recognised)
		describe(narrow, map);
}
