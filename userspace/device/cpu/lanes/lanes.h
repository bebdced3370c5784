/* SPDX-License-Identifier: MIT */
/*
 * The inner loops: one operation on a small block of elements. They are written once, in the
 * other headers of this folder, and compiled for each level of instructions.
 *
 * All arithmetic exists for 32-bit and 64-bit types, and the simplest for bytes. Otherwise narrow
 * types are widened to 32 bits, and a pred is then a u32 that is 0 or 1.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_LANES_LANES_H
#define HOD_USERSPACE_DEVICE_CPU_LANES_LANES_H

#include "compiler/base/scalar.h"
#include "userspace/device/cpu/lanes/special.h"

/* Loops run over whole chunks of this many lanes, so an element's place never changes its value. */
#define HOD_CHUNK 16
/* A row that is folded in pieces gives the same bits if it is cut at multiples of this. */
#define HOD_FOLD_UNIT 64

/* Rows of chunks. Steps are in bytes; one of 0 repeats a row or a chunk without storing it. */
struct hod_strip {
	char *at;
	ptrdiff_t row_step;
	ptrdiff_t chunk_step;
};

/* Where a loop's results go. At each chunk a loop also prefetches @ahead and steps it. */
struct hod_destination {
	struct hod_strip strip;
	const char *ahead;
	ptrdiff_t ahead_step;
};

/* Rows of elements, with strides in bytes. */
struct hod_plane {
	char *at;
	ptrdiff_t row;
	ptrdiff_t col;
};

/* @out = f(@a, @b, @c), in @rows rows of @lanes lanes, rounded up to whole chunks. */
typedef void hod_lanes_fn(const struct hod_destination *out, const struct hod_strip *a,
			  const struct hod_strip *b, const struct hod_strip *c, int rows,
			  int lanes);

/* Copies exactly @rows by @cols elements. The planes are disjoint. */
typedef void hod_copy_fn(const struct hod_plane *to, const struct hod_plane *from, int64_t rows,
			 int64_t cols);

/* Operations beyond those of enum hod_scalar_op. */
enum hod_lanes_op {
	HOD_LANES_EQ = HOD_SCALAR_OP_COUNT,
	HOD_LANES_NE,
	HOD_LANES_LT,
	HOD_LANES_LE,
	HOD_LANES_ORDER_KEY, /* A signed integer that sorts as the float does in total order. */
	HOD_LANES_WIDEN,
	HOD_LANES_NARROW, /* Integers wrap and f16 rounds; a bf16 must be rounded already. */
	HOD_LANES_ROUND, /* To the nearest bf16, still as an f32. */
	HOD_LANES_ROUND_TO_ODD, /* f64 to f32, such that narrowing further rounds only once. */
	HOD_LANES_SPREAD, /* Lane r of @a fills the one chunk of row r. */
	HOD_LANES_OP_COUNT,
};

enum {
	HOD_PAIR_LEFT = 1,
	HOD_PAIR_RIGHT = 2,
	HOD_PAIR_EITHER = 3
};
#define HOD_MAX_PAIRS 40

/* @both is @second of @first(a, b) and c; @sides says which argument @first's result may be. */
struct hod_lanes_pair {
	hod_lanes_fn *first;
	hod_lanes_fn *second;
	int sides;
	hod_lanes_fn *both;
};

/**
 * struct hod_search_loops - Of one type.
 * @advance: Takes @rows more rows of whole chunks, at the positions from @first, which are @step
 *           apart. Position 0 starts the search.
 * @settle: The position of the first largest of all lanes, with each lane's number added to its own.
 */
struct hod_search_loops {
	void (*advance)(struct hod_search *search, struct hod_plane from, int64_t rows,
			int64_t first, int64_t step);
	int64_t (*settle)(const struct hod_search *search);
};

/**
 * struct hod_lanes - The loops of one level, by operation and type; NULL where there is none.
 * @apply: Element-wise. Reduce-precision takes its detail in @b, and f16 and bf16 unwidened.
 *         The arithmetic listed for bf16 takes and gives it widened, and rounds.
 *         A shift of bytes needs one amount in all of @b, and keeps the bits in @c.
 * @convert: By source and target.
 * @decode: From the bits of a float of at most 8 bits, widened, to f32; by that type.
 * @encode: The reverse.
 * @fold: Folds exactly @lanes lanes of each row of @b into the one chunk of that row of @out.
 *        Sums of f32 are kept as f64.
 * @fold_down: Folds the rows of @b into the one row of @out, in groups of four and then singly.
 * @short_sum: Like @fold_down for a sum of f32, but the total is an f32 too.
 * @finish: Folds the one chunk of row r of @a into lane r of @out.
 * @copy: By the logarithm of the element size.
 * @count: Writes @count 32-bit integers, from @first on and @step apart.
 * @search: For f32, f64, s32 and s64.
 * @restore: Undoes the flip of 32-bit winners. Returns whether a lane, used or not, may hold a zero.
 * @taps: Of a direct convolution.
 * @fft: For f32 and f64. Overwrites both arrays, of the points and one more, and returns the one
 *       that has the result.
 * @n_pairs: Loops that do two operations.
 * @pairs: Those.
 */
struct hod_lanes {
	hod_lanes_fn *apply[HOD_LANES_OP_COUNT][HOD_TYPE_COUNT];
	hod_lanes_fn *convert[HOD_TYPE_COUNT][HOD_TYPE_COUNT];
	hod_lanes_fn *decode[HOD_ELEMENT_TYPE_COUNT];
	hod_lanes_fn *encode[HOD_ELEMENT_TYPE_COUNT];
	hod_lanes_fn *fold[HOD_SCALAR_OP_COUNT][HOD_TYPE_COUNT];
	hod_lanes_fn *fold_down[HOD_SCALAR_OP_COUNT][HOD_TYPE_COUNT];
	hod_lanes_fn *short_sum;
	hod_lanes_fn *finish[HOD_SCALAR_OP_COUNT][HOD_TYPE_COUNT];
	hod_copy_fn *copy[4];
	void (*count)(uint32_t *to, uint32_t first, uint32_t step, int count);
	struct hod_search_loops search[HOD_TYPE_COUNT];
	bool (*restore)(struct hod_search *search);
	void (*taps)(const struct hod_taps *taps);
	void *(*fft[HOD_TYPE_COUNT])(const struct hod_fft *fft, void *input, void *spare);
	int n_pairs;
	struct hod_lanes_pair pairs[HOD_MAX_PAIRS];
};

void hod_lanes_portable(struct hod_lanes *lanes);
void hod_lanes_avx2(struct hod_lanes *lanes);
void hod_lanes_avx512(struct hod_lanes *lanes);

static inline hod_copy_fn *hod_lanes_copy(const struct hod_lanes *lanes, int size)
{
	return lanes->copy[__builtin_ctz(size)];
}

/* Into the L2 cache: the L1 is full of registers. */
static inline void hod_prefetch(const void *address)
{
	__builtin_prefetch(address, 0, 2);
}

static inline int hod_whole_chunks(int lanes)
{
	return (lanes + HOD_CHUNK - 1) & -HOD_CHUNK;
}

#endif
