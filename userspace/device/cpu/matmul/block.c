// SPDX-License-Identifier: MIT
/* Copies of strided rectangles: the fast kernels where they apply, plain loops for the rest. */
#include "compiler/base/half.h"
#include "userspace/device/cpu/matmul/block.h"

#define CHUNK 64
#define SQUARE 32
#define WIDENED 16
/* From so many elements on, memcpy() is worth its call. */
#define LONG_ROW 128
/* With fewer elements than this, a vector transpose moves mostly padding. */
#define FEW_ELEMENTS 24

#define INTEGER_TYPES(X)     \
	X(HOD_S8, int8_t)    \
	X(HOD_S16, int16_t)  \
	X(HOD_S32, int32_t)  \
	X(HOD_S64, int64_t)  \
	X(HOD_U8, uint8_t)   \
	X(HOD_U16, uint16_t) \
	X(HOD_U32, uint32_t) \
	X(HOD_U64, uint64_t)

/* One row of at most CHUNK elements on its way from one type to another. */
union chunk {
	uint64_t integers[CHUNK];
	double reals[CHUNK];
};

#define LOAD(type, ctype, member, convert)                                                  \
	case type:                                                                          \
		for (int64_t i = 0; i < count; i++)                                         \
			chunk->member[i] = convert(((const ctype *)from.data)[i * stride]); \
		break;
#define LOAD_INTEGER(type, ctype) LOAD(type, ctype, integers, (uint64_t))
#define LOAD_REAL(type, ctype) LOAD(type, ctype, reals, (double))

static void load_integers(union chunk *chunk, struct hod_matrix_block from, int64_t count)
{
	int64_t stride = from.strides[1];

	switch (from.type) {
	default:
		LOAD(HOD_PRED, uint8_t, integers, !!)
		INTEGER_TYPES(LOAD_INTEGER)
	}
}

static void load_reals(union chunk *chunk, struct hod_matrix_block from, int64_t count)
{
	int64_t stride = from.strides[1];

	switch (from.type) {
	default:
		LOAD(HOD_PRED, uint8_t, reals, !!)
		INTEGER_TYPES(LOAD_REAL)
		LOAD(HOD_F16, uint16_t, reals, hod_f16_to_float)
		LOAD(HOD_BF16, uint16_t, reals, hod_bf16_to_float)
		LOAD_REAL(HOD_F32, float)
		LOAD_REAL(HOD_F64, double)
	}
}

#define STORE(type, ctype, value)                                        \
	case type:                                                       \
		for (int64_t i = 0; i < count; i++)                      \
			((ctype *)to.data)[i * stride] = (ctype)(value); \
		break;
#define STORE_INTEGER(type, ctype) STORE(type, ctype, chunk->integers[i])
#define STORE_TRUNCATED(type, ctype) STORE(type, ctype, truncated(chunk->reals[i]))

static void store_integers(struct hod_matrix_block to, const union chunk *chunk, int64_t count)
{
	int64_t stride = to.strides[1];

	switch (to.type) {
	default:
		STORE(HOD_PRED, uint8_t, chunk->integers[i] != 0)
		INTEGER_TYPES(STORE_INTEGER)
	}
}

static int64_t truncated(double value)
{
	return value > -0x1p63 && value < 0x1p63 ? (int64_t)value : 0;
}

static void store_reals(struct hod_matrix_block to, const union chunk *chunk, int64_t count)
{
	int64_t stride = to.strides[1];

	switch (to.type) {
	default:
		STORE(HOD_PRED, uint8_t, chunk->reals[i] != 0)
		INTEGER_TYPES(STORE_TRUNCATED)
		STORE(HOD_F16, uint16_t, hod_float_to_f16((float)chunk->reals[i]))
		STORE(HOD_BF16, uint16_t, hod_float_to_bf16((float)chunk->reals[i]))
		STORE(HOD_F32, float, chunk->reals[i])
		STORE(HOD_F64, double, chunk->reals[i])
	}
}

static void convert_elements(struct hod_matrix_block to, struct hod_matrix_block from, int64_t rows,
			     int64_t columns)
{
	bool real = hod_type_is_float(to.type) || hod_type_is_float(from.type);
	union chunk chunk;

	for (int64_t r = 0; r < rows; r++) {
		for (int64_t j = 0; j < columns; j += CHUNK) {
			int64_t count = hod_min(CHUNK, columns - j);

			(real ? load_reals : load_integers)(&chunk, hod_block_from(from, r, j),
							    count);
			(real ? store_reals : store_integers)(hod_block_from(to, r, j), &chunk,
							      count);
		}
	}
}

static inline void copy_sized(struct hod_matrix_block to, struct hod_matrix_block from,
			      int64_t rows, int64_t columns, int size)
{
	to.size = from.size = size;
	for (int64_t r = 0; r < rows; r++)
		for (int64_t j = 0; j < columns; j++)
			memcpy(hod_block_from(to, r, j).data, hod_block_from(from, r, j).data,
			       size);
}

static void copy_elements(struct hod_matrix_block to, struct hod_matrix_block from, int64_t rows,
			  int64_t columns)
{
	if (!hod_same_bits(to.type, from.type) || to.size == 1)
		convert_elements(to, from, rows, columns);
	else if (to.size == 2)
		copy_sized(to, from, rows, columns, 2);
	else if (to.size == 4)
		copy_sized(to, from, rows, columns, 4);
	else
		copy_sized(to, from, rows, columns, 8);
}

/* A loop of a fixed length is vectorised without further options. */
#define DEFINE_WIDENING(name, to_type, from_type)                                        \
	static void name(void *to, int64_t to_line, const void *from, int64_t from_line, \
			 int64_t rows, int64_t columns)                                  \
	{                                                                                \
		for (int64_t r = 0; r < rows; r++) {                                     \
			const from_type *in = (const from_type *)from + r * from_line;   \
			to_type *out = (to_type *)to + r * to_line;                      \
			from_type group[WIDENED];                                        \
			int64_t j = 0;                                                   \
                                                                                         \
			for (; j + WIDENED <= columns; j += WIDENED) {                   \
				memcpy(group, in + j, sizeof(group));                    \
				for (int i = 0; i < WIDENED; i++)                        \
					out[j + i] = (to_type)group[i];                  \
			}                                                                \
			for (; j < columns; j++)                                         \
				out[j] = (to_type)in[j];                                 \
		}                                                                        \
	}

DEFINE_WIDENING(s8_to_16, int16_t, int8_t)
DEFINE_WIDENING(u8_to_16, int16_t, uint8_t)
DEFINE_WIDENING(s8_to_32, int32_t, int8_t)
DEFINE_WIDENING(u8_to_32, int32_t, uint8_t)

static hod_move_fn *widening_of_bytes(enum hod_type to, enum hod_type from)
{
	if (!hod_type_is_integer(to) || (from != HOD_S8 && from != HOD_U8))
		return NULL;
	if (hod_type_size(to) == 2)
		return from == HOD_S8 ? s8_to_16 : u8_to_16;
	if (hod_type_size(to) == 4)
		return from == HOD_S8 ? s8_to_32 : u8_to_32;
	return NULL;
}

/* Elements are adjacent along the rows of both blocks. */
static void copy_rows(const struct hod_matmul_isa *isa, struct hod_matrix_block to,
		      struct hod_matrix_block from, int64_t rows, int64_t columns)
{
	hod_move_fn *move = widening_of_bytes(to.type, from.type);

	if (to.type == HOD_F32)
		move = isa->to_f32[from.type];
	else if (from.type == HOD_F32)
		move = isa->from_f32[to.type];
	else if (to.type == from.type && to.size == 2 && columns < LONG_ROW)
		move = isa->copy_halves;

	if (move)
		move(to.data, to.strides[0], from.data, from.strides[0], rows, columns);
	else if (hod_same_bits(to.type, from.type))
		for (int64_t r = 0; r < rows; r++)
			memcpy(hod_block_from(to, r, 0).data, hod_block_from(from, r, 0).data,
			       columns * to.size);
	else
		convert_elements(to, from, rows, columns);
}

/* Transposes a square at a time as elements of type @via, converting before and after. */
static void transpose_via(const struct hod_matmul_isa *isa, struct hod_matrix_block to,
			  struct hod_matrix_block from, int64_t rows, int64_t columns,
			  enum hod_type via)
{
	float before[SQUARE * SQUARE] __attribute__((aligned(HOD_CACHE_LINE)));
	float after[SQUARE * SQUARE] __attribute__((aligned(HOD_CACHE_LINE)));
	struct hod_matrix_block widened = hod_block_of(before, via, SQUARE, 1);
	struct hod_matrix_block turned = hod_block_of(after, via, SQUARE, 1);

	for (int64_t j = 0; j < columns; j += SQUARE) {
		for (int64_t r = 0; r < rows; r += SQUARE) {
			int64_t height = hod_min(SQUARE, rows - r);
			int64_t width = hod_min(SQUARE, columns - j);
			struct hod_matrix_block in =
				hod_block_transposed(hod_block_from(from, r, j));
			struct hod_matrix_block out = hod_block_from(to, r, j);
			struct hod_matrix_block result = hod_same_bits(out.type, turned.type) ?
								 out :
								 turned;

			if (!hod_same_bits(widened.type, in.type)) {
				copy_rows(isa, widened, in, width, height);
				in = widened;
			}
			isa->transpose(result.data, result.strides[0], in.data, in.strides[0],
				       width, height);
			if (result.data != out.data)
				copy_rows(isa, out, turned, height, width);
		}
	}
}

/* Elements are adjacent along the rows of @to and along the columns of @from. */
static void copy_across(const struct hod_matmul_isa *isa, struct hod_matrix_block to,
			struct hod_matrix_block from, int64_t rows, int64_t columns)
{
	bool real = hod_type_is_float(to.type);

	if (to.size == 8 || from.size == 8 || real != hod_type_is_float(from.type) ||
	    rows * columns < FEW_ELEMENTS)
		copy_elements(to, from, rows, columns);
	else if (to.size == 4 && hod_same_bits(to.type, from.type))
		isa->transpose(to.data, to.strides[0], from.data, from.strides[1], columns, rows);
	else
		transpose_via(isa, to, from, rows, columns, real ? HOD_F32 : HOD_U32);
}

void hod_block_copy(const struct hod_matmul_isa *isa, struct hod_matrix_block to,
		    struct hod_matrix_block from, int64_t rows, int64_t columns)
{
	if (rows > 1 && (columns == 1 || (to.strides[0] == 1 && to.strides[1] != 1)))
		hod_block_copy(isa, hod_block_transposed(to), hod_block_transposed(from), columns,
			       rows);
	else if (to.strides[1] == 1 && from.strides[1] == 1)
		copy_rows(isa, to, from, rows, columns);
	else if (to.strides[1] == 1 && from.strides[0] == 1 && rows > 1)
		copy_across(isa, to, from, rows, columns);
	else
		copy_elements(to, from, rows, columns);
}

void hod_block_clear(struct hod_matrix_block block, int64_t rows, int64_t columns)
{
	if (block.strides[1] != 1 && block.strides[0] == 1)
		hod_block_clear(hod_block_transposed(block), columns, rows);
	else if (columns > 0)
		for (int64_t r = 0; r < rows; r++)
			memset(hod_block_from(block, r, 0).data, 0, columns * block.size);
}
