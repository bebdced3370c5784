// SPDX-License-Identifier: MIT
/* Chooses how to run a product: the method, each thread's share, and blocks that fit the caches. */
#include "userspace/device/cpu/matmul/product.h"
#include "userspace/device/cpu/matmul/shared.h"
#include "userspace/device/cpu/matmul/shorts.h"

/* A row of a's tile: six of them stay in the first-level cache while b streams past. */
#define DEPTH_BYTES 1536
#define PAIRED_DEPTH_BYTES 1024
/* Sums that wait for more terms are kept for so many rows, to make each copy of b worthwhile. */
#define WAITING_ROWS 512

/* With so few rows, b is read once, straight from memory, a few long rows at a time. */
#define STREAMING_ROWS 12
#define STREAMING_DEPTH 16
#define STREAMING_COLUMNS 4096
/* Matrices this small are not worth copying. */
#define SMALL_BYTES (16 * HOD_KIB)
/* Starting a block takes a tenth as long as so many multiply-adds. */
#define FEW_TERMS 32768

#define INNER_DEPTH_BYTES 12288
#define INNER_COLUMNS 256
#define INNER_COPY_BYTES (24 * HOD_KIB)
/* Each result costs an inner kernel a sum across its lanes. */
#define INNER_DEPTH_PER_ROW 24
#define FEW_FEATURES 24
#define MIN_LANES 4
#define FEW_ROWS 64
#define SIDE_PER_ROW 8

/* Fetching a row of b takes as long as multiplying it by so many rows of a, and the reverse. */
#define FETCH_COST 24
/* Multiply-adds that take as long as one of hod_cpu_parts()'s simple operations. */
#define TERMS_PER_OPERATION 16

static enum hod_type sum_type(enum hod_type in, enum hod_type out)
{
	if (in == HOD_F64 || out == HOD_F64)
		return HOD_F64;
	if (hod_type_is_float(in) || hod_type_is_float(out))
		return HOD_F32;
	return hod_type_size(out) == 8 ? HOD_U64 : HOD_U32;
}

static int64_t spacing(const struct hod_product *product, int operand, int side)
{
	return hod_axis_spacing(&product->matrices[operand].axes[side]);
}

static bool suits_lanes(const struct hod_product *product)
{
	const struct hod_matrix_axis *batch = &product->matrices[HOD_PRODUCT_A].batch;

	for (int i = 0; i < HOD_PRODUCT_ADDEND; i++)
		if (product->matrices[i].batch.rank > 1)
			return false;
	return !product->has_addend && batch->size >= MIN_LANES && product->size.columns <= 2 &&
	       hod_axis_spacing(batch) &&
	       hod_axis_spacing(batch) < hod_min(spacing(product, HOD_PRODUCT_A, 0),
						 spacing(product, HOD_PRODUCT_A, 1));
}

static bool is_deep(const struct hod_product *product, int64_t rows)
{
	return rows <= HOD_INNER_SIDE && product->size.depth >= INNER_DEPTH_PER_ROW * rows;
}

/*
 * Outer products need a transposed copy of a b that lies along the depth, which takes as long as
 * multiplying it by a dozen rows. As a it is read in place, and only the few rows are transposed.
 */
static bool spares_transposition(const struct hod_product *product)
{
	const struct hod_extent *size = &product->size;

	return size->rows > HOD_INNER_SIDE && size->rows <= FEW_ROWS &&
	       hod_min(size->columns, size->depth) >= SIDE_PER_ROW * size->rows &&
	       hod_matrix_is_block(&product->matrices[HOD_PRODUCT_A]) &&
	       spacing(product, HOD_PRODUCT_B, 0) == 1;
}

/* Few rows suit both kernels and few columns neither; else the columns follow out's memory. */
static bool better_exchanged(const struct hod_product *product)
{
	const struct hod_extent *size = &product->size;
	bool a_by_depth = spacing(product, HOD_PRODUCT_A, 0) < spacing(product, HOD_PRODUCT_A, 1);

	/* A convolution's patches are the largest operand, and as a they are never transposed. */
	if (!hod_matrix_is_block(&product->matrices[HOD_PRODUCT_A]) && size->rows > size->columns)
		return a_by_depth ? size->columns < FEW_FEATURES : is_deep(product, size->columns);
	if (hod_min(size->rows, size->columns) <= HOD_INNER_SIDE &&
	    hod_max(size->rows, size->columns) > HOD_INNER_SIDE)
		return size->columns < size->rows;
	if (spares_transposition(product))
		return true;
	return spacing(product, HOD_PRODUCT_OUT, 0) < spacing(product, HOD_PRODUCT_OUT, 1);
}

static void exchange(struct hod_product *product)
{
	struct hod_matrix a = product->matrices[HOD_PRODUCT_A];
	int64_t rows = product->size.rows;

	product->matrices[HOD_PRODUCT_A] = product->matrices[HOD_PRODUCT_B];
	product->matrices[HOD_PRODUCT_B] = a;
	for (int i = 0; i < HOD_PRODUCT_ADDEND + product->has_addend; i++)
		hod_matrix_transpose(&product->matrices[i]);
	product->size.rows = product->size.columns;
	product->size.columns = rows;
}

static enum hod_product_method choose_method(const struct hod_product *product)
{
	if (is_deep(product, product->size.rows) && product->b_by_depth)
		return HOD_BY_INNER_PRODUCTS;
	return HOD_BY_OUTER_PRODUCTS;
}

static bool suits_amx(const struct hod_product *product)
{
	return product->matrices[HOD_PRODUCT_A].type == HOD_BF16 &&
	       product->arithmetic->type == HOD_F32 && product->size.rows > HOD_INNER_SIDE &&
	       product->size.depth >= HOD_PAIRED_DEPTH / 2;
}

static bool suits_shorts(const struct hod_product *product)
{
	enum hod_type type = product->matrices[HOD_PRODUCT_A].type;

	return (type == HOD_S8 || type == HOD_U8 || type == HOD_S16) &&
	       product->arithmetic->type == HOD_U32 && product->size.rows > HOD_INNER_SIDE &&
	       product->size.depth >= HOD_PAIRED_DEPTH / 2;
}

/* Cuts each product into enough tasks that every thread gets the same number. */
static void choose_share(struct hod_product *product)
{
	const struct hod_arithmetic *arithmetic = product->arithmetic;
	int64_t batch = product->matrices[HOD_PRODUCT_OUT].batch.size;
	int64_t pieces = product->parts / hod_gcd(batch, product->parts);
	int64_t column_unit = product->method == HOD_BY_INNER_PRODUCTS ? HOD_INNER_SIDE :
									 arithmetic->tile_columns;
	const struct hod_extent *size = &product->size;
	double best = 0;

	if (batch / product->parts >= 8)
		pieces = 1;
	for (int64_t down = 1; down <= pieces; down++) {
		int64_t rows = hod_round_up(hod_div_up(size->rows, down), arithmetic->tile_rows);
		int64_t columns = hod_round_up(hod_div_up(size->columns, pieces / down),
					       column_unit);
		double cost = (double)(rows + FETCH_COST) * (double)(columns + FETCH_COST);

		if (down == 1 || cost < best) {
			best = cost;
			product->share = (struct hod_extent){ rows, columns, size->depth };
		}
	}
}

/* Whether kernels can take an operand as it is, with its elements adjacent along @side. */
static bool is_usable(const struct hod_product *product, int operand, int side, enum hod_type type)
{
	const struct hod_matrix *matrix = &product->matrices[operand];

	return hod_matrix_is_block(matrix) && hod_same_bits(matrix->type, type) &&
	       matrix->axes[side].dims[0].stride == 1;
}

static bool is_small(const struct hod_product *product, int64_t lines)
{
	return lines * product->size.depth * hod_type_size(product->arithmetic->type) <=
	       SMALL_BYTES;
}

/* The size, a multiple of @unit up to about @most, that cuts @total into equal blocks. */
static int64_t even_block(int64_t total, int64_t most, int64_t unit)
{
	total = hod_max(total, 1);
	most = hod_max(most / unit, 1) * unit;
	return hod_round_up(hod_div_up(total, hod_div_up(total, most)), unit);
}

static void block_inner(struct hod_product *product, int64_t workspace)
{
	enum hod_type type = product->arithmetic->type;
	enum hod_type stored = product->matrices[HOD_PRODUCT_B].type;
	int64_t size = hod_type_size(type), line;

	product->in_place[HOD_PRODUCT_A] = is_usable(product, HOD_PRODUCT_A, 1, type);
	product->in_place[HOD_PRODUCT_B] =
		is_usable(product, HOD_PRODUCT_B, 0,
			  product->arithmetic->inner_widening[stored] ? stored : type);
	product->strip_rows = HOD_INNER_SIDE;
	line = hod_min(INNER_DEPTH_BYTES, workspace / (INT64_C(3) * HOD_INNER_SIDE));
	product->block = (struct hod_extent){
		.rows = HOD_INNER_SIDE,
		.columns = INNER_COLUMNS,
		.depth = even_block(product->size.depth, line / size, HOD_CACHE_LINE),
	};
	product->a_line = product->block.depth;
	product->panel = hod_max(INNER_COPY_BYTES / (product->block.depth * size) / HOD_INNER_SIDE,
				 1) *
			 HOD_INNER_SIDE;
	product->a_at = product->panel * product->block.depth * size;
	product->sums_at = product->a_at + HOD_INNER_SIDE * product->block.depth * size;
}

/* Returns whether b is streamed. */
static bool choose_copies(struct hod_product *product)
{
	enum hod_type type = product->arithmetic->type;
	bool b_by_rows = spacing(product, HOD_PRODUCT_B, 1) == 1;
	bool small_b = is_small(product, product->size.columns);
	/* Its copy would be the same. */
	bool one_panel = product->size.columns <= product->arithmetic->tile_columns &&
			 spacing(product, HOD_PRODUCT_B, 0) == product->size.columns;
	bool streamed = product->size.rows <= STREAMING_ROWS && b_by_rows && !small_b &&
			product->size.columns > product->arithmetic->tile_columns;

	product->a_by_depth = spacing(product, HOD_PRODUCT_A, 0) <
			      spacing(product, HOD_PRODUCT_A, 1);
	product->in_place[HOD_PRODUCT_A] = is_usable(product, HOD_PRODUCT_A, 1, type) ||
					   (is_usable(product, HOD_PRODUCT_A, 0, type) &&
					    is_small(product, product->size.rows));
	product->in_place[HOD_PRODUCT_B] = is_usable(product, HOD_PRODUCT_B, 1, type) &&
					   (product->size.rows <= STREAMING_ROWS || small_b ||
					    one_panel);
	product->strip_rows = product->in_place[HOD_PRODUCT_A] ? product->arithmetic->tile_rows :
								 HOD_COPIED_ROWS;
	if (streamed)
		product->strip_rows = STREAMING_ROWS;
	return streamed;
}

static void choose_paired_copies(struct hod_product *product)
{
	product->a_by_depth = false;
	product->in_place[HOD_PRODUCT_A] = product->in_place[HOD_PRODUCT_B] = false;
	product->strip_rows = product->arithmetic->tile_rows;
}

static void block_outer(struct hod_product *product, int64_t workspace)
{
	const struct hod_arithmetic *arithmetic = product->arithmetic;
	int64_t size = hod_type_size(arithmetic->type);
	int64_t sum_size = hod_type_size(arithmetic->sum_type);
	int64_t panel = hod_min(arithmetic->tile_columns,
				hod_round_up(product->size.columns, arithmetic->column_unit));
	int64_t sum_rows = 0, a_bytes = 0, depth, columns;
	struct hod_extent *block = &product->block;
	bool paired = arithmetic->pair_rows, streamed = !paired && choose_copies(product);

	if (paired)
		choose_paired_copies(product);
	depth = hod_min(paired ? PAIRED_DEPTH_BYTES : DEPTH_BYTES,
			workspace / (2 * panel + product->strip_rows)) /
		size;
	block->depth = even_block(product->size.depth, streamed ? STREAMING_DEPTH : depth,
				  HOD_CACHE_LINE / size);
	/* Rows a power of two apart would share a few sets of the cache. */
	product->a_line = block->depth + (paired ? HOD_CACHE_LINE / size : 0);
	block->rows = product->share.rows;
	product->panel = panel;
	if (!product->in_place[HOD_PRODUCT_A])
		a_bytes = product->strip_rows * product->a_line * size;
	workspace -= a_bytes;

	if (!product->in_place[HOD_PRODUCT_OUT])
		sum_rows = block->depth < product->size.depth ? hod_min(block->rows, WAITING_ROWS) :
								product->strip_rows;
	/* Even where b is used in place, a last panel that is too narrow is copied. */
	if (streamed && product->in_place[HOD_PRODUCT_B])
		columns = hod_min(STREAMING_COLUMNS, (workspace - panel * block->depth * size) /
							     hod_max(sum_rows * sum_size, 1));
	else
		columns = workspace / (block->depth * size + sum_rows * sum_size);
	block->columns = even_block(hod_min(product->share.columns, product->size.columns), columns,
				    panel);

	product->a_at = (product->in_place[HOD_PRODUCT_B] ? panel : block->columns) * block->depth *
			size;
	workspace -= product->a_at;
	product->sums_at = product->a_at + a_bytes;
	if (sum_rows && block->depth < product->size.depth)
		block->rows = even_block(block->rows, workspace / (block->columns * sum_size),
					 arithmetic->tile_rows);
}

static bool needs_no_blocks(const struct hod_product *product)
{
	const struct hod_extent *size = &product->size;
	enum hod_type type = product->arithmetic->type;

	if (product->method != HOD_BY_OUTER_PRODUCTS || product->arithmetic->pair_rows ||
	    !product->in_place[HOD_PRODUCT_OUT] ||
	    product->in_place[HOD_PRODUCT_ADDEND] != product->has_addend ||
	    !is_usable(product, HOD_PRODUCT_B, 1, type) ||
	    !(is_usable(product, HOD_PRODUCT_A, 0, type) ||
	      is_usable(product, HOD_PRODUCT_A, 1, type)))
		return false;
	return hod_product_is_shallow(product) ||
	       (size->depth > 0 && size->depth <= product->block.depth &&
		size->rows * size->columns <= FEW_TERMS / size->depth &&
		size->columns % product->arithmetic->column_unit == 0);
}

static int choose_parts(const struct hod_product *product, const struct hod_cpu *cpu)
{
	const struct hod_extent *size = &product->size;
	double terms = (double)product->matrices[HOD_PRODUCT_OUT].batch.size *
		       (double)(size->rows + 4) * (double)(size->columns + 4) * (double)size->depth;

	return terms > 0x1p60 ? cpu->threads :
				hod_cpu_parts(cpu, (int64_t)terms / TERMS_PER_OPERATION);
}

void hod_product_plan(struct hod_product *product, const struct hod_cpu *cpu, int64_t scratch_bytes)
{
	const struct hod_matrix *matrices = product->matrices;
	enum hod_type type = sum_type(matrices[HOD_PRODUCT_A].type, matrices[HOD_PRODUCT_OUT].type);
	int64_t workspace;

	product->cpu = cpu;
	product->isa = cpu->matmul->isa;
	product->arithmetic = product->isa->arithmetic[type];
	product->parts = choose_parts(product, cpu);
	product->exchanged = false;
	if (suits_lanes(product)) {
		product->method = HOD_BY_LANES;
		return;
	}
	product->exchanged = better_exchanged(product);
	if (product->exchanged)
		exchange(product);
	product->b_by_depth = spacing(product, HOD_PRODUCT_B, 0) <
			      spacing(product, HOD_PRODUCT_B, 1);
	product->method = choose_method(product);
	if (cpu->matmul->amx && suits_amx(product))
		product->arithmetic = cpu->matmul->amx;
	if (suits_shorts(product))
		product->arithmetic = hod_matmul_shorts(cpu) ?: product->arithmetic;
	choose_share(product);

	workspace = scratch_bytes / product->parts / HOD_CACHE_LINE * HOD_CACHE_LINE;
	/* A target's alignment may be less than a cache line, so one is kept to align the start. */
	product->workspace = workspace > HOD_OWN_WORKSPACE ? workspace : 0;
	workspace = hod_max(workspace - HOD_CACHE_LINE, HOD_OWN_WORKSPACE);
	product->in_place[HOD_PRODUCT_OUT] = is_usable(product, HOD_PRODUCT_OUT, 1, type);
	product->in_place[HOD_PRODUCT_ADDEND] = product->has_addend &&
						is_usable(product, HOD_PRODUCT_ADDEND, 1, type);
	if (product->method == HOD_BY_INNER_PRODUCTS)
		block_inner(product, workspace);
	else
		block_outer(product, workspace);
	product->unblocked = needs_no_blocks(product);
}
