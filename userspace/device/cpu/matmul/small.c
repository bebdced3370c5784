// SPDX-License-Identifier: MIT
#include "userspace/device/cpu/matmul/small.h"

/* The most columns and terms of a tiny product, and the most terms of a short inner product. */
#define TINY_SIDE 4
#define SHORT_DEPTH 1024
#define INLINE static inline __attribute__((always_inline))

#define TINY_LINE(type) type __attribute__((vector_size(TINY_SIDE * sizeof(type))))
#define VECTOR(type) type __attribute__((vector_size(16)))

struct job {
	const struct hod_product *product;
	const struct hod_launch *launch;
	enum hod_cpu_level level;
};

/* Element (i, j) of product p lies p * @next + i * @line + j * @step elements from @data. */
struct operand {
	char *data;
	int64_t next;
	int64_t line;
	int64_t step;
};

typedef void small_fn(const struct operand *x, int64_t count, struct hod_extent size);

static bool is_inner_product(const struct hod_product *product)
{
	return product->size.rows == 1 && product->size.columns == 1 &&
	       product->size.depth <= SHORT_DEPTH &&
	       product->matrices[HOD_PRODUCT_A].axes[1].dims[0].stride == 1 &&
	       product->matrices[HOD_PRODUCT_B].axes[0].dims[0].stride == 1;
}

static bool is_tiny(const struct hod_product *product)
{
	return product->size.columns <= TINY_SIDE && product->size.depth <= TINY_SIDE;
}

bool hod_product_is_small(const struct hod_product *product)
{
	enum hod_type type = product->matrices[HOD_PRODUCT_OUT].type;

	return (type == HOD_F32 || type == HOD_F64) &&
	       product->matrices[HOD_PRODUCT_A].type == type &&
	       (is_tiny(product) || is_inner_product(product));
}

/*
 * Keeps b in registers. With @columns and @depth as constants, the loops over them unroll.
 * If @dense, the rows of b and of the result are whole vectors.
 */
#define DEFINE_TINY(name, type)                                                                  \
	INLINE void name##_sized(const struct operand *x, int64_t count, int64_t rows,           \
				 int64_t columns, int64_t depth, bool dense)                     \
	{                                                                                        \
		const struct operand out = x[HOD_PRODUCT_OUT], a = x[HOD_PRODUCT_A];             \
		const struct operand b = x[HOD_PRODUCT_B], addend = x[HOD_PRODUCT_ADDEND];       \
                                                                                                 \
		for (int64_t p = 0; p < count; p++) {                                            \
			TINY_LINE(type) lines[TINY_SIDE];                                        \
                                                                                                 \
			for_each_tiny(k, TINY_SIDE) {                                            \
				TINY_LINE(type) row = {};                                        \
                                                                                                 \
				if (dense)                                                       \
					memcpy(&row, &AT(type, b, p, k, 0), sizeof(row));        \
				else if (k < depth)                                              \
					for_each_tiny(j, columns)                                \
						row[j] = AT(type, b, p, k, j);                   \
				lines[k] = row;                                                  \
			}                                                                        \
			for (int64_t i = 0; i < rows; i++) {                                     \
				TINY_LINE(type) sums = {};                                       \
                                                                                                 \
				for_each_tiny(k, depth)                                          \
					sums += AT(type, a, p, i, k) * lines[k];                 \
				if (addend.data)                                                 \
					for_each_tiny(j, columns)                                \
						sums[j] += AT(type, addend, p, i, j);            \
				if (dense)                                                       \
					memcpy(&AT(type, out, p, i, 0), &sums, sizeof(sums));    \
				else                                                             \
					for_each_tiny(j, columns)                                \
						AT(type, out, p, i, j) = sums[j];                \
			}                                                                        \
		}                                                                                \
	}                                                                                        \
	static void name(const struct operand *x, int64_t count, struct hod_extent size)         \
	{                                                                                        \
		if (size.columns == 3 && size.depth == 3)                                        \
			name##_sized(x, count, size.rows, 3, 3, false);                          \
		else if (size.columns == 4 && size.depth == 4 && x[HOD_PRODUCT_OUT].step == 1 && \
			 x[HOD_PRODUCT_B].step == 1)                                             \
			name##_sized(x, count, size.rows, 4, 4, true);                           \
		else if (size.columns == 4 && size.depth == 4)                                   \
			name##_sized(x, count, size.rows, 4, 4, false);                          \
		else                                                                             \
			name##_sized(x, count, size.rows, size.columns, size.depth, false);      \
	}

#define AT(type, x, p, i, j) ((type *)(x).data)[(p) * (x).next + (i) * (x).line + (j) * (x).step]
#define UNROLL _Pragma("GCC unroll 4")
#define for_each_tiny(i, count) UNROLL for (int i = 0; i < (count); i++)

DEFINE_TINY(tiny_f32, float)
DEFINE_TINY(tiny_f64, double)

#ifdef __x86_64__
/* With AVX, a load spreads an element of a over a vector by itself. */
static HOD_CPU_TARGET_AVX2 void fours_f32(const struct operand *x, int64_t count,
					  struct hod_extent size)
{
	struct operand dense[HOD_PRODUCT_OPERANDS] = {};

	(void)size;
	for_each_tiny(i, HOD_PRODUCT_ADDEND)
		dense[i] = (struct operand){ x[i].data, x[i].next, TINY_SIDE, 1 };
	tiny_f32_sized(dense, count, TINY_SIDE, TINY_SIDE, TINY_SIDE, true);
}

static bool has_dense_fours(const struct hod_product *product)
{
	for (int i = 0; i < HOD_PRODUCT_ADDEND; i++) {
		const struct hod_matrix_axis *axes = product->matrices[i].axes;

		if (axes[0].size != TINY_SIDE || axes[0].dims[0].stride != TINY_SIDE ||
		    axes[1].size != TINY_SIDE || axes[1].dims[0].stride != 1)
			return false;
	}
	return !product->has_addend && product->matrices[HOD_PRODUCT_OUT].type == HOD_F32;
}
#endif

/* Four vectors of sums hide the latency of an addition. */
#define DEFINE_INNER(name, type)                                                            \
	static void name(const struct operand *x, int64_t count, struct hod_extent size)    \
	{                                                                                   \
		const int64_t lanes = sizeof(VECTOR(type)) / sizeof(type);                  \
                                                                                            \
		for (int64_t p = 0; p < count; p++) {                                       \
			const type *a = &AT(type, x[HOD_PRODUCT_A], p, 0, 0);               \
			const type *b = &AT(type, x[HOD_PRODUCT_B], p, 0, 0);               \
			VECTOR(type) sums[TINY_SIDE] = {};                                  \
			int64_t k = 0;                                                      \
			type sum = 0;                                                       \
                                                                                            \
			for (; k + TINY_SIDE * lanes <= size.depth; k += TINY_SIDE * lanes) \
				for_each_tiny(v, TINY_SIDE) {                               \
					VECTOR(type) left, right;                           \
                                                                                            \
					memcpy(&left, a + k + v * lanes, sizeof(left));     \
					memcpy(&right, b + k + v * lanes, sizeof(right));   \
					sums[v] += left * right;                            \
				}                                                           \
			sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);                \
			for_each_tiny(i, lanes)                                             \
				sum += sums[0][i];                                          \
			for (; k < size.depth; k++)                                         \
				sum += a[k] * b[k];                                         \
			if (x[HOD_PRODUCT_ADDEND].data)                                     \
				sum += AT(type, x[HOD_PRODUCT_ADDEND], p, 0, 0);            \
			AT(type, x[HOD_PRODUCT_OUT], p, 0, 0) = sum;                        \
		}                                                                           \
	}

DEFINE_INNER(inner_f32, float)
DEFINE_INNER(inner_f64, double)

/* Points @x at product @first, and returns how many from there on are evenly spaced. */
static int64_t locate(const struct job *job, int64_t first, struct operand *x)
{
	int64_t run = INT64_MAX;

	for (int i = 0; i < HOD_PRODUCT_ADDEND + job->product->has_addend; i++) {
		const struct hod_matrix *matrix = &job->product->matrices[i];
		const struct hod_axis_dim *fastest = &matrix->batch.dims[matrix->batch.rank - 1];

		x[i] = (struct operand){ hod_matrix_base(matrix, job->launch->operands[i], first),
					 fastest->stride, matrix->axes[0].dims[0].stride,
					 matrix->axes[1].dims[0].stride };
		run = hod_min(run, fastest->size - first % fastest->size);
	}
	return run;
}

/* Threads share the batch or, where there is none, the rows. */
static void work(void *data, int64_t begin, int64_t end, int part)
{
	const struct job *job = data;
	const struct hod_matrix *out = &job->product->matrices[HOD_PRODUCT_OUT];
	small_fn *const loops[2][2] = { { inner_f32, inner_f64 }, { tiny_f32, tiny_f64 } };
	small_fn *loop = loops[is_tiny(job->product)][out->type == HOD_F64];
	struct operand x[HOD_PRODUCT_OPERANDS] = {};
	struct hod_extent size = job->product->size;

	(void)part;
	if (out->batch.size == 1) {
		locate(job, 0, x);
		for (int i = 0; i < HOD_PRODUCT_ADDEND + job->product->has_addend; i++)
			x[i].data += (i != HOD_PRODUCT_B) * begin * x[i].line *
				     hod_type_size(out->type);
		size.rows = end - begin;
		loop(x, 1, size);
		return;
	}
#ifdef __x86_64__
	if (job->level >= HOD_CPU_AVX2 && has_dense_fours(job->product))
		loop = fours_f32;
#endif
	for (int64_t count; begin < end; begin += count) {
		count = hod_min(locate(job, begin, x), end - begin);
		loop(x, count, size);
	}
}

void hod_run_small_product(const struct hod_cpu *cpu, const struct hod_product *product,
			   const struct hod_launch *launch)
{
	int64_t batch = product->matrices[HOD_PRODUCT_OUT].batch.size, rows = product->size.rows;
	struct job job = { product, launch, cpu->level };

	hod_cpu_parallel(hod_cpu_parts(cpu, batch * rows * product->size.depth),
			 batch > 1 ? batch : rows, work, &job);
}
