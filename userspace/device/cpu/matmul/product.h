/* SPDX-License-Identifier: MIT */
/*
 * A batch of matrix products, out = addend + a * b, which is what dots and convolutions become.
 *
 * The order of every sum follows from the plan alone: never from an address, nor from which thread
 * does what.
 */
#ifndef HOD_USERSPACE_DEVICE_CPU_MATMUL_PRODUCT_H
#define HOD_USERSPACE_DEVICE_CPU_MATMUL_PRODUCT_H

#include "userspace/device/cpu/matmul/matrix.h"

/* What a thread takes of its own memory when its share of the scratch is no larger. */
#define HOD_OWN_WORKSPACE (128 * HOD_KIB)
_Static_assert(HOD_OWN_WORKSPACE <= HOD_CPU_REGISTER_BYTES, "it lies in the registers' place");

#define HOD_SHALLOW_COLUMNS 64

/* In the order of a dot's operands. */
enum hod_product_operand {
	HOD_PRODUCT_OUT,
	HOD_PRODUCT_A,
	HOD_PRODUCT_B,
	HOD_PRODUCT_ADDEND,
	HOD_PRODUCT_OPERANDS,
};

enum hod_product_method {
	HOD_BY_OUTER_PRODUCTS, /* Vectors run along the columns: the general case. */
	HOD_BY_INNER_PRODUCTS, /* Along the depth: few rows. */
	HOD_BY_LANES, /* Along the batch: depthwise convolutions. */
};

struct hod_extent {
	int64_t rows;
	int64_t columns;
	int64_t depth;
};

/**
 * struct hod_product - The caller fills in the first three members and hod_product_plan() the rest.
 * @matrices: Out and the addend are rows by columns, a is rows by depth, b is depth by columns.
 *            Only a may have bounds, until the plan exchanges a and b.
 * @has_addend: Else that matrix is unused.
 * @size: Of one product. The depth may be 0.
 * @cpu: Its back end.
 * @isa: The kernels.
 * @arithmetic: Those for the type of the sums.
 * @method: Which of them.
 * @exchanged: The plan computes the transposed product, so a is the caller's b.
 * @unblocked: Outer products take all operands where they lie, and what follows @share is unused.
 * @in_place: By operand: kernels use it where it lies, and not a copy in the workspace.
 * @a_by_depth: The copy of a has a line for each step in depth, not for each row.
 * @b_by_depth: The elements of b are closest along the depth.
 * @parts: Threads.
 * @share: The rows and columns of one task. A thread does consecutive tasks.
 * @block: What a task does at once: b's part stays in the second-level cache.
 * @strip_rows: How many rows of a are fetched at once.
 * @a_line: How far apart they lie in the copy, unless @a_by_depth.
 * @panel: How many columns of b are fetched at once, and lie together in its copy.
 * @workspace: Bytes of scratch for each thread, or 0 to use its own memory.
 * @a_at: Where the copy of a lies in the workspace; b's is at the start.
 * @sums_at: Where the sums lie, unless they are formed in out.
 */
struct hod_product {
	struct hod_matrix matrices[HOD_PRODUCT_OPERANDS];
	bool has_addend;
	struct hod_extent size;

	const struct hod_cpu *cpu;
	const struct hod_matmul_isa *isa;
	const struct hod_arithmetic *arithmetic;
	enum hod_product_method method;
	bool exchanged;
	bool unblocked;
	bool in_place[HOD_PRODUCT_OPERANDS];
	bool a_by_depth;
	bool b_by_depth;
	int parts;
	struct hod_extent share;
	struct hod_extent block;
	int64_t strip_rows;
	int64_t a_line;
	int64_t panel;
	int64_t workspace;
	int64_t a_at;
	int64_t sums_at;
};

/* One run of a product; @operands are in the plan's order. */
struct hod_product_run {
	const struct hod_product *product;
	char *operands[HOD_PRODUCT_OPERANDS];
	char *scratch;
};

void hod_product_plan(struct hod_product *product, const struct hod_cpu *cpu,
		      int64_t scratch_bytes);
void hod_product_run(const struct hod_product *product, const struct hod_launch *launch);

void hod_product_by_lanes(const struct hod_product_run *run);
/* Does tasks of the struct hod_product_run at @data. */
void hod_product_work_unblocked(void *data, int64_t begin, int64_t end, int part);

/* With long rows of few terms, a tile would take longer to start than to compute. */
static inline bool hod_product_is_shallow(const struct hod_product *product)
{
	return product->size.depth > 0 && product->size.depth <= HOD_SHALLOW_DEPTH &&
	       product->size.columns >= HOD_SHALLOW_COLUMNS;
}

#endif
