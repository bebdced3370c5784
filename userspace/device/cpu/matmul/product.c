// SPDX-License-Identifier: MIT
/* Runs a product a block at a time, fetching the next block into the cache meanwhile. */
#include "userspace/device/cpu/matmul/product.h"

/* How much of b is staged on the stack on its way into pairs. */
#define PAIRED_ELEMENTS 16384

enum {
	ROWS,
	COLUMNS,
	DEPTH
};

/* A block of one task. Arrays of three are by ROWS, COLUMNS and DEPTH. */
struct step {
	int64_t task;
	char *bases[HOD_PRODUCT_OPERANDS];
	int64_t task_first[3];
	int64_t task_end[3];
	int64_t first[3];
	int64_t count[3];
};

struct worker {
	const struct hod_product *product;
	char *workspace;
	int size; /* Of the kernels' inputs. */
	struct step now;
	struct step next;
	bool has_next;
	struct hod_tile tile;
};

/* The part of an operand that rows @row to @row + @rows of a block need. */
static struct hod_range range_of(const struct step *step, int operand, int64_t row, int64_t rows)
{
	int across = operand == HOD_PRODUCT_A ? DEPTH : COLUMNS;

	if (operand == HOD_PRODUCT_B)
		return (struct hod_range){ { step->first[DEPTH], step->first[COLUMNS] },
					   { step->count[DEPTH], step->count[COLUMNS] } };
	return (struct hod_range){ { step->first[ROWS] + row, step->first[across] },
				   { rows, step->count[across] } };
}

static struct hod_matrix_block in_place(const struct hod_product *product, const struct step *step,
					int operand, struct hod_range range)
{
	return hod_block_from(hod_matrix_block(&product->matrices[operand], step->bases[operand]),
			      range.first[0], range.first[1]);
}

static void gather(const struct worker *worker, int operand, struct hod_range range,
		   struct hod_matrix_block to)
{
	const struct hod_product *product = worker->product;

	if (range.count[0] && range.count[1])
		hod_matrix_gather(product->isa, &product->matrices[operand],
				  worker->now.bases[operand], range, to);
}

/* Operands that are no simple blocks are left to the hardware's prefetcher. */
static struct hod_ahead ahead_of(const struct hod_product *product, const struct step *step,
				 int operand, struct hod_range range)
{
	struct hod_matrix_block block;
	int along;

	if (!hod_matrix_is_block(&product->matrices[operand]))
		return (struct hod_ahead){};
	block = in_place(product, step, operand, range);
	along = block.strides[1] == 1 && range.count[1] > 1;
	if (block.strides[along] != 1)
		return (struct hod_ahead){};
	return (struct hod_ahead){ .row = block.data,
				   .stride = block.strides[!along] * block.size,
				   .width = range.count[along] * block.size,
				   .rows = range.count[!along] };
}

static struct hod_matrix_block fetch_a(const struct worker *worker, int64_t row, int64_t rows)
{
	const struct hod_product *product = worker->product;
	struct hod_range range = range_of(&worker->now, HOD_PRODUCT_A, row, rows);
	struct hod_matrix_block copy = hod_block_of(worker->workspace + product->a_at,
						    product->arithmetic->type, product->a_line, 1);

	if (product->in_place[HOD_PRODUCT_A])
		return in_place(product, &worker->now, HOD_PRODUCT_A, range);
	if (product->method == HOD_BY_OUTER_PRODUCTS && product->a_by_depth) {
		copy.strides[0] = 1;
		copy.strides[1] = product->strip_rows;
	}
	gather(worker, HOD_PRODUCT_A, range, copy);
	if (product->arithmetic->pair_rows)
		hod_block_clear(hod_block_from(copy, 0, range.count[1]), rows,
				hod_round_up(range.count[1], HOD_PAIRED_DEPTH) - range.count[1]);
	return copy;
}

/* Where the sums of a strip are formed, and what is added to them: NULL data for nothing. */
struct sums {
	struct hod_matrix_block result;
	struct hod_matrix_block addend;
};

static struct sums open_sums(const struct worker *worker, int64_t row, int64_t rows)
{
	const struct hod_product *product = worker->product;
	const struct step *step = &worker->now;
	struct hod_range range = range_of(step, HOD_PRODUCT_OUT, row, rows);
	struct sums sums = {};

	if (product->in_place[HOD_PRODUCT_OUT]) {
		sums.result = in_place(product, step, HOD_PRODUCT_OUT, range);
	} else {
		sums.result = hod_block_of(worker->workspace + product->sums_at,
					   product->arithmetic->sum_type, product->block.columns,
					   1);
		if (product->block.depth < product->size.depth)
			sums.result = hod_block_from(sums.result, row, 0);
	}
	if (step->first[DEPTH]) {
		sums.addend = sums.result;
	} else if (product->in_place[HOD_PRODUCT_ADDEND]) {
		sums.addend = in_place(product, step, HOD_PRODUCT_ADDEND, range);
	} else if (product->has_addend) {
		gather(worker, HOD_PRODUCT_ADDEND, range, sums.result);
		sums.addend = sums.result;
	}
	return sums;
}

static void close_sums(const struct worker *worker, const struct sums *sums, int64_t row,
		       int64_t rows)
{
	const struct hod_product *product = worker->product;
	const struct step *step = &worker->now;

	if (!product->in_place[HOD_PRODUCT_OUT] &&
	    step->first[DEPTH] + step->count[DEPTH] == product->size.depth)
		hod_matrix_scatter(product->isa, &product->matrices[HOD_PRODUCT_OUT],
				   step->bases[HOD_PRODUCT_OUT],
				   range_of(step, HOD_PRODUCT_OUT, row, rows), sums->result);
}

static inline void aim_tile(struct hod_tile *tile, const struct sums *sums, int64_t row,
			    int64_t column)
{
	int size = sums->result.size;

	tile->c_line = sums->result.strides[0];
	tile->c = sums->result.data + (row * tile->c_line + column) * size;
	tile->addend_line = sums->addend.strides[0];
	tile->addend = sums->addend.data ?
			       sums->addend.data + (row * tile->addend_line + column) * size :
			       NULL;
}

static void run_inner(struct worker *worker)
{
	const struct hod_product *product = worker->product;
	const struct step *step = &worker->now;
	struct hod_matrix_block a = fetch_a(worker, 0, step->count[ROWS]);
	struct sums sums = open_sums(worker, 0, step->count[ROWS]);
	struct hod_range range = range_of(step, HOD_PRODUCT_B, 0, 0);
	struct hod_tile tile = { .a = a.data,
				 .a_line = a.strides[0],
				 .rows = (int)step->count[ROWS],
				 .depth = step->count[DEPTH] };

	for (int64_t j = 0; j < step->count[COLUMNS]; j += product->panel) {
		struct hod_matrix_block b = hod_block_of(worker->workspace,
							 product->arithmetic->type, 1,
							 product->block.depth);

		range.first[1] = step->first[COLUMNS] + j;
		range.count[1] = hod_min(product->panel, step->count[COLUMNS] - j);
		if (product->in_place[HOD_PRODUCT_B])
			b = in_place(product, step, HOD_PRODUCT_B, range);
		else
			gather(worker, HOD_PRODUCT_B, range, b);
		tile.b_stride = b.strides[1];
		for (int64_t i = 0; i < range.count[1]; i += HOD_INNER_SIDE) {
			tile.b = hod_block_from(b, 0, i).data;
			tile.columns = (int)hod_min(HOD_INNER_SIDE, range.count[1] - i);
			aim_tile(&tile, &sums, 0, j + i);
			(product->arithmetic->inner_widening[b.type] ?:
				 product->arithmetic->inner)(&tile);
		}
	}
	close_sums(worker, &sums, 0, step->count[ROWS]);
}

/* The copy of b is a series of panels, each as wide as a tile. Returns the one at @column. */
static char *panel_at(const struct worker *worker, int64_t column)
{
	const struct hod_product *product = worker->product;

	return worker->workspace + (product->in_place[HOD_PRODUCT_B] ?
					    0 :
					    column * product->block.depth * worker->size);
}

/* Copies a part of b into @panel, with the elements of two rows paired. */
static void fetch_pairs(const struct worker *worker, struct hod_range range,
			struct hod_matrix_block panel)
{
	const struct hod_product *product = worker->product;
	const struct hod_matrix *b = &product->matrices[HOD_PRODUCT_B];
	uint16_t staged[PAIRED_ELEMENTS] __attribute__((aligned(HOD_CACHE_LINE)));
	struct hod_matrix_block from = hod_block_of(staged, panel.type, panel.strides[0], 1);

	if (product->b_by_depth) {
		/* A pair is adjacent already, and moves as one element of four bytes. */
		int64_t line = hod_round_up(range.count[0], HOD_PAIRED_DEPTH);

		from = hod_block_of(staged, panel.type, 1, line);
		gather(worker, HOD_PRODUCT_B, range, from);
		hod_block_clear(hod_block_from(from, range.count[0], 0), range.count[0] % 2,
				range.count[1]);
		product->isa->transpose(panel.data, panel.strides[0], staged, line / 2,
					range.count[1], hod_div_up(range.count[0], 2));
		return;
	}
	if (b->type == panel.type && hod_matrix_is_block(b) && b->axes[1].dims[0].stride == 1)
		from = in_place(product, &worker->now, HOD_PRODUCT_B, range);
	else
		gather(worker, HOD_PRODUCT_B, range, from);
	product->arithmetic->pair_rows(panel.data, panel.strides[0], from.data, from.strides[0],
				       range.count[0], range.count[1]);
}

/* Copies @rows rows of the panel at @column, from row @row of the block on. */
static void fetch_panel(const struct worker *worker, int64_t row, int64_t rows, int64_t column)
{
	const struct hod_arithmetic *arithmetic = worker->product->arithmetic;
	const struct step *step = &worker->now;
	int64_t width = worker->product->panel;
	int64_t padded = arithmetic->pair_rows ? hod_round_up(rows, HOD_PAIRED_DEPTH) : rows;
	struct hod_range range = { { step->first[DEPTH] + row, step->first[COLUMNS] + column },
				   { rows, hod_min(width, step->count[COLUMNS] - column) } };
	struct hod_matrix_block panel = hod_block_from(
		hod_block_of(panel_at(worker, column), arithmetic->type, width, 1), row, 0);

	/* Even lanes whose results are dropped must not hold subnormal numbers, which are slow. */
	if (range.count[1] < width || padded > rows)
		memset(panel.data, 0, padded * width * worker->size);
	if (arithmetic->pair_rows)
		fetch_pairs(worker, range, panel);
	else
		gather(worker, HOD_PRODUCT_B, range, panel);
}

/* Reads b roughly in the order of its memory. Returns the first column that has been copied. */
static int64_t fetch_b(const struct worker *worker)
{
	const struct hod_product *product = worker->product;
	int64_t width = product->panel;
	int64_t depth = worker->now.count[DEPTH], columns = worker->now.count[COLUMNS];
	int64_t first = product->in_place[HOD_PRODUCT_B] ? columns / width * width : 0;
	bool in_rows = !product->b_by_depth &&
		       hod_matrix_is_block(&product->matrices[HOD_PRODUCT_B]);
	int64_t rows = in_rows ? HOD_PAIRED_DEPTH : PAIRED_ELEMENTS / hod_min(width, 32);

	for (int64_t k = 0; k < depth; k += rows)
		for (int64_t j = first; j < columns; j += width)
			fetch_panel(worker, k, hod_min(rows, depth - k), j);
	return first;
}

static void run_strip(struct worker *worker, int64_t row, int64_t rows, int64_t first_copied)
{
	const struct hod_product *product = worker->product;
	const struct hod_arithmetic *arithmetic = product->arithmetic;
	const struct step *step = &worker->now;
	struct hod_matrix_block a = fetch_a(worker, row, rows), b = {};
	struct sums sums = open_sums(worker, row, rows);
	struct hod_tile *tile = &worker->tile;

	if (first_copied)
		b = in_place(product, step, HOD_PRODUCT_B, range_of(step, HOD_PRODUCT_B, 0, 0));
	tile->a_line = a.strides[0];
	tile->a_step = a.strides[1];
	tile->depth = step->count[DEPTH];
	for (int64_t i = 0; i < rows; i += arithmetic->tile_rows) {
		tile->a = a.data + i * tile->a_line * worker->size;
		tile->rows = (int)hod_min(arithmetic->tile_rows, rows - i);
		for (int64_t j = 0; j < step->count[COLUMNS]; j += product->panel) {
			bool copied = j >= first_copied;

			tile->b = copied ? panel_at(worker, j) : b.data + j * worker->size;
			tile->b_stride = copied ? product->panel : b.strides[0];
			tile->columns = (int)hod_min(product->panel, step->count[COLUMNS] - j);
			aim_tile(tile, &sums, i, j);
			arithmetic->outer(tile);
		}
	}
	close_sums(worker, &sums, row, rows);
}

/* The strip of a that follows the one that ends at @row. */
static struct hod_ahead next_strip(const struct worker *worker, int64_t row)
{
	const struct step *step = &worker->now;

	if (row == step->count[ROWS]) {
		if (!worker->has_next)
			return (struct hod_ahead){};
		step = &worker->next;
		row = 0;
	}
	return ahead_of(worker->product, step, HOD_PRODUCT_A,
			range_of(step, HOD_PRODUCT_A, row,
				 hod_min(worker->product->strip_rows, step->count[ROWS] - row)));
}

static void run_outer(struct worker *worker)
{
	const struct hod_product *product = worker->product;
	int64_t first_copied = fetch_b(worker), rows;
	struct hod_ahead *ahead = worker->tile.ahead;

	ahead[1] = (struct hod_ahead){};
	if (worker->has_next)
		ahead[1] = ahead_of(product, &worker->next, HOD_PRODUCT_B,
				    range_of(&worker->next, HOD_PRODUCT_B, 0, 0));
	for (int64_t row = 0; row < worker->now.count[ROWS]; row += rows) {
		rows = hod_min(product->strip_rows, worker->now.count[ROWS] - row);
		ahead[0] = next_strip(worker, row + rows);
		run_strip(worker, row, rows, first_copied);
	}
}

static void size_step(const struct hod_product *product, struct step *step)
{
	const int64_t most[] = { product->block.rows, product->block.columns,
				 product->block.depth };

	for (int i = ROWS; i <= DEPTH; i++)
		step->count[i] = hod_min(most[i], step->task_end[i] - step->first[i]);
}

static void start_task(const struct hod_product_run *run, struct step *step, int64_t task)
{
	const struct hod_product *product = run->product;
	const struct hod_extent *size = &product->size, *share = &product->share;
	int64_t across = hod_div_up(size->columns, share->columns);
	int64_t down = hod_div_up(size->rows, share->rows);

	step->task = task;
	for (int i = 0; i < HOD_PRODUCT_ADDEND + product->has_addend; i++)
		step->bases[i] = hod_matrix_base(&product->matrices[i], run->operands[i],
						 task / across / down);
	step->task_first[ROWS] = task / across % down * share->rows;
	step->task_first[COLUMNS] = task % across * share->columns;
	step->task_first[DEPTH] = 0;
	step->task_end[ROWS] = hod_min(size->rows, step->task_first[ROWS] + share->rows);
	step->task_end[COLUMNS] = hod_min(size->columns,
					  step->task_first[COLUMNS] + share->columns);
	step->task_end[DEPTH] = size->depth;
	memcpy(step->first, step->task_first, sizeof(step->first));
	size_step(product, step);
}

/* Moves to the next block, if one is left in the tasks before @end. */
static bool advance(const struct hod_product_run *run, struct step *step, int64_t end)
{
	static const int order[] = { DEPTH, ROWS, COLUMNS };

	for (size_t n = 0; n < HOD_ARRAY_SIZE(order); n++) {
		int i = order[n];

		step->first[i] += step->count[i];
		if (step->first[i] < step->task_end[i]) {
			size_step(run->product, step);
			return true;
		}
		step->first[i] = step->task_first[i];
	}
	if (step->task + 1 == end)
		return false;
	start_task(run, step, step->task + 1);
	return true;
}

static void run_tasks(const struct hod_product_run *run, int64_t begin, int64_t end,
		      char *workspace)
{
	const struct hod_arithmetic *arithmetic = run->product->arithmetic;
	struct worker worker;

	worker.product = run->product;
	worker.workspace = workspace;
	worker.size = hod_type_size(arithmetic->type);
	start_task(run, &worker.next, begin);
	if (arithmetic->begin)
		arithmetic->begin();
	do {
		worker.now = worker.next;
		worker.has_next = advance(run, &worker.next, end);
		if (run->product->method == HOD_BY_INNER_PRODUCTS)
			run_inner(&worker);
		else
			run_outer(&worker);
	} while (worker.has_next);
	if (arithmetic->end)
		arithmetic->end();
}

static void work_in_scratch(void *data, int64_t begin, int64_t end, int part)
{
	const struct hod_product_run *run = data;
	char *workspace = run->scratch + part * run->product->workspace;

	run_tasks(run, begin, end, workspace + -(uintptr_t)workspace % HOD_CACHE_LINE);
}

static void work_in_own_memory(void *data, int64_t begin, int64_t end, int part)
{
	const struct hod_product_run *run = data;

	run_tasks(run, begin, end, hod_cpu_registers(run->product->cpu, part));
}

void hod_product_run(const struct hod_product *product, const struct hod_launch *launch)
{
	struct hod_product_run run = {
		.product = product,
		.operands = { launch->operands[HOD_PRODUCT_OUT],
			      launch->operands[product->exchanged ? HOD_PRODUCT_B : HOD_PRODUCT_A],
			      launch->operands[product->exchanged ? HOD_PRODUCT_A : HOD_PRODUCT_B],
			      product->has_addend ? launch->operands[HOD_PRODUCT_ADDEND] : NULL },
		.scratch = launch->scratch,
	};
	hod_cpu_work *blocked = product->workspace ? work_in_scratch : work_in_own_memory;

	if (product->method == HOD_BY_LANES) {
		hod_product_by_lanes(&run);
		return;
	}
	hod_cpu_parallel(product->parts,
			 product->matrices[HOD_PRODUCT_OUT].batch.size *
				 hod_div_up(product->size.rows, product->share.rows) *
				 hod_div_up(product->size.columns, product->share.columns),
			 product->unblocked ? hod_product_work_unblocked : blocked, &run);
}
