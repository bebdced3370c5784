// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/combine/scalar.h"

#include "compiler/base/half.h"
#include "userspace/device/cpu/lanes/loop.h"

#define ELEMENT(type, plane, r, c) (*(type *)((plane).at + (r) * (plane).row + (c) * (plane).col))

/* So many neighbours are updated at once, which the compiler can do in a vector. */
#define GROUP 4

typedef void update_fn(char *target, const char *updates, int count);

INLINE void update_row(update_fn *update, int size, struct hod_plane target,
		       struct hod_plane updates, int64_t cols)
{
	int64_t c = 0;

	if (target.col == size && updates.col == size)
		for (; c + GROUP <= cols; c += GROUP)
			update(target.at + c * size, updates.at + c * size, GROUP);
	for (; c < cols; c++)
		update(target.at + c * target.col, updates.at + c * updates.col, 1);
}

INLINE void scatter_rows(update_fn *update, int size, struct hod_plane target,
			 struct hod_places places, struct hod_plane updates, int64_t rows,
			 int64_t cols)
{
	for (int64_t r = 0; r < rows; r++, target.at += target.row, updates.at += updates.row) {
		uint64_t index = places.offsets ? 0 : (uint64_t)places.indices[r] - places.bias;
		struct hod_plane row = target;

		if (places.offsets ? places.offsets[r] == HOD_SKIPPED : index > places.max)
			continue;
		row.at += places.offsets ? places.offsets[r] : (int64_t)index * places.stride;
		update_row(update, size, row, updates, cols);
	}
}

/* The commonest cases reach the loop as constants. */
INLINE void scatter(update_fn *update, int size, struct hod_plane target, struct hod_places places,
		    struct hod_plane updates, int64_t rows, int64_t cols)
{
	bool is_plain = !places.offsets && !places.bias && !target.row;

	if (is_plain && cols == 1 && places.stride == size)
		scatter_rows(update, size, (struct hod_plane){ .at = target.at },
			     (struct hod_places){ NULL, places.indices, 0, places.max, size },
			     updates, rows, 1);
	else if (is_plain && target.col == size && updates.col == size)
		scatter_rows(update, size, (struct hod_plane){ target.at, 0, size },
			     (struct hod_places){ NULL, places.indices, 0, places.max,
						  places.stride },
			     (struct hod_plane){ updates.at, updates.row, size }, rows, cols);
	else if (cols == 1)
		scatter_rows(update, size, target, places, updates, rows, 1);
	else
		scatter_rows(update, size, target, places, updates, rows, cols);
}

#define DEFINE_LOOPS(op, T, type, expression)                                                      \
	INLINE type op##_##T(UNUSED type x, type y)                                                \
	{                                                                                          \
		return expression;                                                                 \
	}                                                                                          \
	static void ordered_##op##_##T(const struct hod_plane *planes, int64_t rows, int64_t cols) \
	{                                                                                          \
		struct hod_plane out = planes[0], a = planes[1], b = planes[2];                    \
                                                                                                   \
		for (int64_t r = 0; r < rows; r++)                                                 \
			for (int64_t c = 0; c < cols; c++)                                         \
				ELEMENT(type, out, r, c) = op##_##T(ELEMENT(type, a, r, c),        \
								    ELEMENT(type, b, r, c));       \
	}                                                                                          \
	INLINE void update_##op##_##T(char *target, const char *updates, int count)                \
	{                                                                                          \
		type x[GROUP], y[GROUP];                                                           \
                                                                                                   \
		memcpy(x, target, count * sizeof(type));                                           \
		memcpy(y, updates, count * sizeof(type));                                          \
		for (int i = 0; i < count; i++)                                                    \
			x[i] = op##_##T(x[i], y[i]);                                               \
		memcpy(target, x, count * sizeof(type));                                           \
	}                                                                                          \
	static void scatter_##op##_##T(struct hod_plane target, const struct hod_places *places,   \
				       struct hod_plane updates, int64_t rows, int64_t cols)       \
	{                                                                                          \
		scatter(update_##op##_##T, sizeof(type), target, *places, updates, rows, cols);    \
	}

/* Mostly the total stays, which a branch finds sooner than the full rule. */
#define EXTREMES(X, T, type)                          \
	X(MAXIMUM, T, type, x > y ? x : LARGER(x, y)) \
	X(MINIMUM, T, type, x < y ? x : SMALLER(x, y))

/* Integers are added and multiplied without their sign, so that they wrap. */
#define NUMBERS(X, T, type, wrapping) \
	EXTREMES(X, T, type)          \
	X(ADD, T, wrapping, x + y)    \
	X(MULTIPLY, T, wrapping, (x) * (y))

#define COMBINERS(X)                                                                      \
	NUMBERS(X, HOD_S32, S32, U32)                                                     \
	NUMBERS(X, HOD_U32, U32, U32)                                                     \
	NUMBERS(X, HOD_S64, S64, U64)                                                     \
	NUMBERS(X, HOD_U64, U64, U64)                                                     \
	NUMBERS(X, HOD_F32, F32, F32)                                                     \
	NUMBERS(X, HOD_F64, F64, F64)                                                     \
	X(ADD, HOD_F16, U16, hod_float_to_f16(hod_f16_to_float(x) + hod_f16_to_float(y))) \
	X(ADD, HOD_BF16, U16, hod_float_to_bf16(hod_bf16_to_float(x) + hod_bf16_to_float(y)))

COMBINERS(DEFINE_LOOPS)
DEFINE_LOOPS(second, 1, U8, y)
DEFINE_LOOPS(second, 2, U16, y)
DEFINE_LOOPS(second, 4, U32, y)
DEFINE_LOOPS(second, 8, U64, y)

#define LOOPS(op, T)                                   \
	{                                              \
		ordered_##op##_##T, scatter_##op##_##T \
	}
#define ENTER_LOOPS(op, T, ...) { HOD_##op, T, { ordered_##op##_##T, scatter_##op##_##T } },

struct hod_scalar_loops hod_scalar_loops(enum hod_scalar_op op, enum hod_type type)
{
	static const struct {
		enum hod_scalar_op op;
		enum hod_type type;
		struct hod_scalar_loops loops;
	} all[] = { COMBINERS(ENTER_LOOPS) };

	for (size_t i = 0; i < HOD_ARRAY_SIZE(all); i++)
		if (all[i].op == op && all[i].type == type)
			return all[i].loops;
	return (struct hod_scalar_loops){};
}

struct hod_scalar_loops hod_overwriting_loops(int size)
{
	static const struct hod_scalar_loops by_size[] = { LOOPS(second, 1), LOOPS(second, 2),
							   LOOPS(second, 4), LOOPS(second, 8) };

	return by_size[__builtin_ctz(size)];
}
