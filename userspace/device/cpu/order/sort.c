// SPDX-License-Identifier: MIT
/*
 * A stable merge sort in the outputs, with no scratch. Pieces that fit in the workspace are sorted
 * there; longer merges are cut down to that size by rotations.
 */
#include "userspace/device/cpu/order/comparator.h"

struct entry {
	uint64_t key;
	int64_t place;
};

#define PIECE ((int64_t)(HOD_CPU_WORKSPACE_BYTES / (2 * sizeof(struct entry))))

/*
 * One thread at one row, or at several that follow each other, of @length each. @compared are that
 * row in the outputs that the comparator reads.
 */
struct sorter {
	const struct hod_launch *launch;
	const struct hod_criterion *criterion;
	const struct hod_cpu *cpu;
	int part;
	int count;
	int64_t length;
	struct hod_grid rows;
	struct hod_combine_block row;
	struct hod_plane compared[HOD_MAX_COMBINED];
};

static struct hod_plane row_from(const struct sorter *sorter, int operand, int64_t place)
{
	struct hod_plane row = hod_row_at(&sorter->rows, sorter->launch, operand,
					  sorter->row.first);

	row.at = hod_row_element(&row, place);
	return row;
}

static bool precedes(const struct sorter *sorter, int64_t a, int64_t b)
{
	return hod_criterion_precedes(sorter->criterion, sorter->part, sorter->compared, a, b);
}

static inline bool entry_precedes(const struct sorter *sorter, const struct entry *a,
				  const struct entry *b)
{
	return sorter->criterion->is_key ? a->key < b->key : precedes(sorter, a->place, b->place);
}

/* Two runs of @width keys, from both ends at once: neither end can run out, and they overlap in time. */
static void merge_equal_runs(struct entry *to, const struct entry *left, int64_t width)
{
	const struct entry *right = left + width, *left_last = right - 1,
			   *right_last = left_last + width;

	for (struct entry *last = to + 2 * width - 1; to < last; to++, last--) {
		bool takes_right = right->key < left->key,
		     takes_left = right_last->key < left_last->key;

		*to = left[takes_right * (right - left)];
		right += takes_right;
		left += !takes_right;
		*last = right_last[takes_left * (left_last - right_last)];
		left_last -= takes_left;
		right_last -= !takes_left;
	}
}

static inline void merge_entries(const struct sorter *sorter, struct entry *to,
				 const struct entry *left, const struct entry *middle,
				 const struct entry *end)
{
	const struct entry *right = middle;

	if (sorter->criterion->is_key && middle - left == end - middle) {
		merge_equal_runs(to, left, middle - left);
		return;
	}
	if (right < end && entry_precedes(sorter, right, middle - 1)) {
		while (left < middle && right < end) {
			bool takes_right = entry_precedes(sorter, right, left);

			*to++ = *(takes_right ? right : left);
			right += takes_right;
			left += !takes_right;
		}
	}
	while (left < middle)
		*to++ = *left++;
	while (right < end)
		*to++ = *right++;
}

/* Moves the elements of every output to the order of @entries, by way of @spare. */
static void permute(const struct sorter *sorter, const struct entry *entries, uint64_t *spare,
		    int64_t first, int64_t count)
{
	for (int operand = 0; operand < sorter->count; operand++) {
		enum hod_type type = sorter->launch->op->operands[operand].type;
		struct hod_keying unchanged = { .size = hod_type_size(type) };
		struct hod_plane row = row_from(sorter, operand, 0);

		for (int64_t i = 0; i < count; i++)
			spare[i] = hod_key_of(&unchanged, hod_row_element(&row, entries[i].place));
		hod_plane_copy(sorter->cpu, type, row_from(sorter, operand, first),
			       (struct hod_plane){ (char *)spare, 0, sizeof(*spare) }, 1, count);
	}
}

/* Returns the entries of @count places from @first. A second array of them follows. */
static struct entry *make_entries(const struct sorter *sorter, int64_t first, int64_t count)
{
	const struct hod_criterion *criterion = sorter->criterion;
	struct hod_keying keying = criterion->keying;
	struct entry *entries = hod_cpu_workspace(sorter->cpu, sorter->part);
	char *keys = (char *)(entries + PIECE);

	if (criterion->is_key)
		hod_criterion_keys(criterion, sorter->part, sorter->compared, first, count, keys);
	for (int64_t i = 0; i < count; i++)
		entries[i] = (struct entry){ criterion->is_key ?
						     hod_key_of(&keying, keys + i * keying.size) :
						     0,
					     first + i };
	return entries;
}

static void sort_piece(const struct sorter *sorter, int64_t first, int64_t count)
{
	struct entry *entries = make_entries(sorter, first, count), *spare = entries + PIECE;
	int64_t length = hod_min(sorter->length, count);

	for (int64_t width = 1; width < length; width *= 2) {
		struct entry *merged = spare;

		for (int64_t row = 0, end = length; row < count; row = end, end += length)
			for (int64_t at = row; at < end; at += 2 * width)
				merge_entries(sorter, merged + at, entries + at,
					      entries + hod_min(at + width, end),
					      entries + hod_min(at + 2 * width, end));
		spare = entries;
		entries = merged;
	}
	permute(sorter, entries, (uint64_t *)spare, first, count);
}

static void merge_piece(const struct sorter *sorter, int64_t first, int64_t middle, int64_t end)
{
	struct entry *entries = make_entries(sorter, first, end - first);

	merge_entries(sorter, entries + PIECE, entries, entries + (middle - first),
		      entries + (end - first));
	permute(sorter, entries + PIECE, (uint64_t *)entries, first, end - first);
}

/* Exchanges two disjoint ranges of @count places. */
static void exchange(const struct sorter *sorter, int64_t a, int64_t b, int64_t count)
{
	for (int operand = 0; operand < sorter->count; operand++) {
		enum hod_type type = sorter->launch->op->operands[operand].type;
		struct hod_plane spare = { hod_cpu_workspace(sorter->cpu, sorter->part), 0,
					   hod_type_size(type) };

		for (int64_t done = 0; done < count; done += PIECE) {
			struct hod_plane x = row_from(sorter, operand, a + done);
			struct hod_plane y = row_from(sorter, operand, b + done);
			int64_t now = hod_min(PIECE, count - done);

			hod_plane_copy(sorter->cpu, type, spare, x, 1, now);
			hod_plane_copy(sorter->cpu, type, x, y, 1, now);
			hod_plane_copy(sorter->cpu, type, y, spare, 1, now);
		}
	}
}

/* Brings the places from @middle up to @end in front of those from @first. */
static void rotate(const struct sorter *sorter, int64_t first, int64_t middle, int64_t end)
{
	while (first < middle && middle < end) {
		int64_t count = hod_min(middle - first, end - middle);

		exchange(sorter, middle - count, middle, count);
		if (count == end - middle) {
			middle -= count;
			end -= count;
		} else {
			first += count;
			middle += count;
		}
	}
}

/* The first place from @low up to @high that belongs after @pivot, which lies outside them. */
static int64_t search(const struct sorter *sorter, int64_t low, int64_t high, int64_t pivot)
{
	while (low < high) {
		int64_t place = low + (high - low) / 2;

		if (pivot < place ? precedes(sorter, place, pivot) :
				    !precedes(sorter, pivot, place))
			low = place + 1;
		else
			high = place;
	}
	return low;
}

static void merge(const struct sorter *sorter, int64_t first, int64_t middle, int64_t end)
{
	int64_t left = first + (middle - first) / 2, right = middle + (end - middle) / 2;

	if (first == middle || middle == end || !precedes(sorter, middle, middle - 1))
		return;
	if (end - first <= PIECE) {
		merge_piece(sorter, first, middle, end);
		return;
	}
	if (middle - first >= end - middle)
		right = search(sorter, middle, end, left);
	else
		left = search(sorter, first, middle, right);
	rotate(sorter, left, middle, right);
	middle = left + right - middle;
	merge(sorter, first, left, middle);
	merge(sorter, middle, right, end);
}

static void sort_by_criterion(const struct sorter *sorter, int64_t length)
{
	for (int64_t at = 0; at < length; at += PIECE)
		sort_piece(sorter, at, hod_min(PIECE, length - at));
	for (int64_t width = PIECE; width < length; width *= 2)
		for (int64_t at = 0; at + width < length; at += 2 * width)
			merge(sorter, at, at + width, hod_min(at + 2 * width, length));
}

/* As the sort is stable, sorting by the last criterion first sorts by them all. */
static void sort_row(struct sorter *sorter, int64_t length)
{
	const struct hod_comparator *comparator = sorter->launch->prepared;

	for (int i = 0; i < sorter->count; i++)
		hod_plane_copy(sorter->cpu, sorter->launch->op->operands[i].type,
			       row_from(sorter, i, 0), row_from(sorter, sorter->count + i, 0), 1,
			       length);
	for (int i = 0; i < comparator->n_compared; i++)
		sorter->compared[i] = row_from(sorter, i, 0);
	for (int i = comparator->criteria.count - 1; i >= 0; i--) {
		sorter->criterion = &comparator->criteria.items[i];
		sort_by_criterion(sorter, length);
	}
}

/* How many rows go together: those of a piece, where each follows the one before in every operand. */
static int64_t rows_at_once(const struct hod_op *op)
{
	int last = op->operands->rank - 1;
	int64_t length = op->operands->dims[last];

	hod_for_each_operand(view, op)
		if (!last || view->strides[last - 1] != length * view->strides[last])
			return 1;
	return hod_max(PIECE / 4 / length, 1);
}

static void sort_rows(void *data, int64_t begin, int64_t end, int part)
{
	const struct hod_launch *launch = data;
	const struct hod_comparator *comparator = launch->prepared;
	const struct hod_view *view = launch->op->operands;
	struct sorter sorter = { .launch = launch,
				 .cpu = comparator->criteria.items->combiner.cpu,
				 .part = part,
				 .count = launch->op->n_operands / 2,
				 .length = view->dims[view->rank - 1],
				 .rows = hod_rows_of(view) };
	int64_t most = rows_at_once(launch->op), rows = 1;

	for (int64_t number = begin; number < end; number += rows) {
		hod_blocks_seek(&sorter.rows, sorter.rows.mask, number, &sorter.row);
		if (most > 1)
			rows = hod_min(hod_min(most, end - number),
				       view->dims[view->rank - 2] -
					       sorter.row.first[view->rank - 2]);
		sort_row(&sorter, rows * sorter.length);
	}
}

static int prepare_sort(struct hod_cpu *cpu, const struct hod_op *op, int64_t scratch_bytes,
			void **prepared, struct hod_diag *diag)
{
	(void)scratch_bytes;
	*prepared = hod_new(cpu->arena, struct hod_comparator, 1);
	return hod_comparator_init(*prepared, cpu, &op->expr, diag);
}

static int run_sort(struct hod_cpu *cpu, const struct hod_launch *launch, struct hod_diag *diag)
{
	const struct hod_view *view = launch->op->operands;
	int64_t elements = hod_view_elements(view);

	(void)diag;
	hod_cpu_parallel(hod_cpu_parts(cpu, elements * HOD_CHUNK),
			 elements / view->dims[view->rank - 1], sort_rows, (void *)launch);
	return 0;
}

const struct hod_cpu_class hod_cpu_sort_class = { .prepare = prepare_sort, .run = run_sort };
