// SPDX-License-Identifier: MIT
/* Products whose operands are used where they lie, and that gain nothing from blocks. */
#include "userspace/device/cpu/matmul/product.h"

/* So much of b stays in the first-level cache while a shallow product goes down its rows. */
#define SHALLOW_BYTES (16 * HOD_KIB)

/* The matrices of one product, and the size of their elements. */
struct operands {
	char *data[HOD_PRODUCT_OPERANDS];
	int64_t size;
};

static inline void aim(struct hod_tile *tile, const struct operands *x, int64_t row, int64_t column)
{
	const char *addend = x->data[HOD_PRODUCT_ADDEND];

	tile->a = x->data[HOD_PRODUCT_A] + row * tile->a_line * x->size;
	tile->b = x->data[HOD_PRODUCT_B] + column * x->size;
	tile->c = x->data[HOD_PRODUCT_OUT] + (row * tile->c_line + column) * x->size;
	tile->addend = addend ? addend + (row * tile->addend_line + column) * x->size : NULL;
}

static void run_range(const struct hod_product *product, struct hod_tile *tile,
		      const struct operands *x, int64_t row, int64_t column)
{
	const struct hod_arithmetic *arithmetic = product->arithmetic;
	int64_t row_end = hod_min(product->size.rows, row + product->share.rows);
	int64_t column_end = hod_min(product->size.columns, column + product->share.columns);
	bool shallow = hod_product_is_shallow(product);
	int64_t height = shallow ? INT32_MAX : arithmetic->tile_rows;
	int64_t width = shallow ? SHALLOW_BYTES / (tile->depth * x->size) & -HOD_CACHE_LINE :
				  arithmetic->tile_columns;

	for (; row < row_end; row += height) {
		tile->rows = (int)hod_min(height, row_end - row);
		for (int64_t j = column; j < column_end; j += width) {
			tile->columns = (int)hod_min(width, column_end - j);
			aim(tile, x, row, j);
			(shallow ? arithmetic->shallow : arithmetic->outer)(tile);
		}
	}
}

static int64_t stride_of(const struct hod_product *product, int operand, int side)
{
	return product->matrices[operand].axes[side].dims[0].stride;
}

void hod_product_work_unblocked(void *data, int64_t begin, int64_t end, int part)
{
	const struct hod_product_run *run = data;
	const struct hod_product *product = run->product;
	int64_t across = hod_div_up(product->size.columns, product->share.columns);
	int64_t pieces = across * hod_div_up(product->size.rows, product->share.rows);
	struct operands x = { .size = hod_type_size(product->arithmetic->type) };
	struct hod_tile tile = {
		.a_line = stride_of(product, HOD_PRODUCT_A, 0),
		.a_step = stride_of(product, HOD_PRODUCT_A, 1),
		.b_stride = stride_of(product, HOD_PRODUCT_B, 0),
		.c_line = stride_of(product, HOD_PRODUCT_OUT, 0),
		.addend_line = product->has_addend ? stride_of(product, HOD_PRODUCT_ADDEND, 0) : 0,
		.depth = product->size.depth,
	};

	(void)part;
	for (int64_t task = begin; task < end; task++) {
		for (int i = 0; i < HOD_PRODUCT_ADDEND + product->has_addend; i++) {
			const struct hod_matrix *matrix = &product->matrices[i];
			int64_t at = matrix->offset +
				     hod_axis_offset(&matrix->batch, task / pieces);

			x.data[i] = run->operands[i] + at * x.size;
		}
		run_range(product, &tile, &x, task % pieces / across * product->share.rows,
			  task % across * product->share.columns);
	}
}
