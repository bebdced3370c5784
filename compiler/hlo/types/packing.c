// SPDX-License-Identifier: MIT
/*
 * Elements of under 8 bits, packed and not. Inside a module an array is packed along its last
 * dimension if its rows are whole bytes. That depends on the shape alone, so that a loop's body
 * and its caller agree. Any other array is packed only in its stored form, as one row.
 */
#include "compiler/hlo/types/types.h"

bool hlo_type_is_narrow(enum hod_type type)
{
	int bits = hod_type_bits(type);

	/* Six bits do not divide a byte, and XLA computes with no such type either. */
	return type >= HOD_TYPE_COUNT && bits && 8 % bits == 0;
}

enum hod_type hlo_unpacked_type(enum hod_type type)
{
	if (!hlo_type_is_narrow(type))
		return type;
	return hod_type_is_signed(type) ? HOD_S8 : HOD_U8;
}

static int per_byte(enum hod_type type)
{
	return hlo_type_is_narrow(type) ? 8 / hod_type_bits(type) : 1;
}

int hlo_packing(const struct hlo_shape *shape)
{
	int count = per_byte(shape->type);

	return shape->rank && shape->dims[shape->rank - 1] % count == 0 ? count : 1;
}

struct hlo_shape hlo_inner_shape(struct hod_arena *arena, const struct hlo_shape *shape)
{
	struct hlo_shape inner = *shape;

	(void)arena;
	if (!hlo_type_is_narrow(shape->type))
		return inner;
	inner.type = hlo_unpacked_type(shape->type);
	inner.layout_details = NULL;
	if (hlo_packing(shape) > 1) {
		inner = hlo_array_shape(HOD_U8, shape->rank, shape->dims);
		inner.dims[inner.rank - 1] /= hlo_packing(shape);
		inner.memory_space = shape->memory_space;
		inner.dynamic = shape->dynamic;
	}
	return inner;
}

struct hlo_instr *hlo_extend(struct hlo_builder *b, struct hlo_instr *value, int bits,
			     bool is_signed)
{
	if (!is_signed)
		return hlo_with(b, HOD_AND, value, (1 << bits) - 1);
	return hlo_with(b, HOD_SHIFT_RIGHT_ARITHMETIC, hlo_with(b, HOD_SHIFT_LEFT, value, 8 - bits),
			8 - bits);
}

/* @byte in each byte of a word. */
static struct hlo_instr *repeated(struct hlo_builder *b, const struct hlo_instr *word,
				  uint64_t byte)
{
	return hlo_splat_bits(b, word, byte * (UINT64_MAX / 0xff));
}

/*
 * Each byte is spread over a word with a byte for each element, so that the kernel reads and
 * writes whole rows in order. Shifts in an added dimension would give it rows of two elements.
 */
struct hlo_instr *hlo_unpack(struct hlo_builder *b, struct hlo_instr *value,
			     const struct hlo_shape *shape)
{
	int count = hlo_packing(shape), bits = hod_type_bits(shape->type);
	int64_t bytes = hlo_shape_elements(&value->shape);
	struct hlo_instr *word;

	if (count == 1)
		return value;
	if (shape->rank == HOD_MAX_RANK)
		value = hlo_build_reshape(b, value, 1, &bytes);
	value = hlo_build_convert(b, value, hod_type_of(HOD_CLASS_UNSIGNED, 8 * count));
	word = value;
	for (int i = 1; i < count; i++)
		word = hlo_binary(b, HOD_OR, word,
				  hlo_with(b, HOD_SHIFT_LEFT, value, i * (8 - bits)));
	word = hlo_binary(b, HOD_AND, word, repeated(b, word, (1 << bits) - 1));
	if (hod_type_is_signed(shape->type)) {
		/* This multiple of a sign bit fills the rest of its byte, and carries into no other. */
		struct hlo_instr *signs = hlo_binary(b, HOD_AND, word,
						     repeated(b, word, 1 << (bits - 1)));

		word = hlo_binary(b, HOD_OR, word,
				  hlo_with(b, HOD_MULTIPLY, signs, (0x100 >> (bits - 1)) - 2));
	}
	return hlo_build_reshape(b, hlo_bitcast(b, word, hlo_unpacked_type(shape->type)),
				 shape->rank, shape->dims);
}

struct hlo_instr *hlo_pack(struct hlo_builder *b, struct hlo_instr *value,
			   const struct hlo_shape *shape)
{
	int count = hlo_packing(shape), bits = hod_type_bits(shape->type);
	struct hlo_shape inner = hlo_inner_shape(NULL, shape);
	int64_t groups[] = { hlo_shape_elements(&inner), count };
	struct hlo_instr *word, *byte;

	if (count == 1)
		return value;
	word = hlo_bitcast(b, hlo_build_reshape(b, value, 2, groups),
			   hod_type_of(HOD_CLASS_UNSIGNED, 8 * count));
	word = hlo_binary(b, HOD_AND, word, repeated(b, word, (1 << bits) - 1));
	byte = word;
	for (int i = 1; i < count; i++)
		byte = hlo_binary(b, HOD_OR, byte,
				  hlo_with(b, HOD_SHIFT_RIGHT_LOGICAL, word, i * (8 - bits)));
	return hlo_build_reshape(b, hlo_build_convert(b, byte, HOD_U8), inner.rank, inner.dims);
}

const void *hlo_pack_literal(struct hod_arena *arena, const struct hlo_shape *shape,
			     const void *literal)
{
	int count = hlo_packing(shape), bits = hod_type_bits(shape->type);
	const uint8_t *elements = literal;
	uint8_t *bytes;

	if (count == 1 || !literal)
		return literal;
	bytes = hod_new(arena, uint8_t, hlo_shape_elements(shape) / count + 1);
	for (int64_t i = 0; i < hlo_shape_elements(shape); i++)
		bytes[i / count] |= (elements[i] & ((1 << bits) - 1)) << (i % count * bits);
	return bytes;
}

static bool is_ragged(const struct hlo_shape *shape)
{
	return hlo_packing(shape) != per_byte(shape->type);
}

/* All the elements of @shape as one row, padded to whole bytes. */
static struct hlo_shape one_row(const struct hlo_shape *shape)
{
	int64_t length = hod_type_bytes(shape->type, hlo_shape_elements(shape)) *
			 per_byte(shape->type);
	struct hlo_shape row = hlo_array_shape(shape->type, 1, &length);

	row.memory_space = shape->memory_space;
	return row;
}

static struct hlo_shape stored_shape(struct hod_arena *arena, const struct hlo_shape *shape)
{
	struct hlo_shape packed = is_ragged(shape) ? one_row(shape) : *shape;

	return hlo_inner_shape(arena, &packed);
}

static struct hlo_instr *load(struct hlo_builder *b, struct hlo_instr *value,
			      const struct hlo_shape *shape)
{
	struct hlo_shape row = one_row(shape);

	if (!is_ragged(shape))
		return value;
	value = hlo_resize(b, hlo_unpack(b, value, &row), 0, hlo_shape_elements(shape));
	return hlo_build_reshape(b, value, shape->rank, shape->dims);
}

static struct hlo_instr *store(struct hlo_builder *b, struct hlo_instr *value,
			       const struct hlo_shape *shape)
{
	int64_t elements = hlo_shape_elements(shape);
	struct hlo_shape row = one_row(shape);

	if (!is_ragged(shape))
		return value;
	return hlo_pack(b, hlo_resize(b, hlo_build_reshape(b, value, 1, &elements), 0, *row.dims),
			&row);
}

const struct hlo_respelling hlo_narrow_respelling = { stored_shape, load, store };

static bool ends_with(const struct hlo_ints *list, int dim)
{
	return list->count && list->items[list->count - 1] == dim;
}

/* A window of whole rows can only start at their beginning, whatever its index says. */
static bool takes_rows(struct hod_arena *arena, struct hlo_instr *instr,
		       const struct hlo_shape *from)
{
	int last = from->rank - 1;

	if (instr->slice_sizes.items[last] != from->dims[last])
		return false;
	instr->slice_sizes = hlo_ints_of(arena, from->rank, instr->slice_sizes.items);
	instr->slice_sizes.items[last] /= hlo_packing(from);
	return true;
}

static bool slices_bytes(struct hod_arena *arena, struct hlo_instr *instr,
			 const struct hlo_shape *from)
{
	int last = from->rank - 1, count = hlo_packing(from);

	if (instr->slice[last].stride != 1 || instr->slice[last].start % count)
		return false;
	instr->slice = hod_dup(arena, instr->slice, from->rank);
	instr->slice[last].start /= count;
	instr->slice[last].limit /= count;
	return true;
}

bool hlo_move_packed(struct hod_arena *arena, struct hlo_instr *instr, const struct hlo_shape *from)
{
	int last = instr->shape.rank - 1;

	switch (instr->opcode) {
	case HLO_CONCATENATE:
	case HLO_RESHAPE:
		return true;
	case HLO_BROADCAST:
	case HLO_TRANSPOSE:
		return ends_with(&instr->dimensions, last) &&
		       from->dims[from->rank - 1] == instr->shape.dims[last];
	case HLO_COLLECTIVE:
		return !instr->callees.count && !(instr->collective == HOD_ALL_TO_ALL &&
						  hlo_ints_contain(&instr->dimensions, last));
	case HLO_REVERSE:
		return !hlo_ints_contain(&instr->dimensions, last);
	case HLO_SLICE:
		return slices_bytes(arena, instr, from);
	case HLO_DYNAMIC_SLICE:
		return takes_rows(arena, instr, from);
	case HLO_DYNAMIC_UPDATE_SLICE:
		/* The update is packed already, and @from is not. */
		return hlo_operand(instr, 1)->shape.dims[last] * hlo_packing(from) ==
		       from->dims[last];
	case HLO_GATHER:
		return ends_with(&instr->indexing->offset_dims, last) &&
		       from->dims[from->rank - 1] > 1 && takes_rows(arena, instr, from);
	default:
		return instr->annotation;
	}
}
