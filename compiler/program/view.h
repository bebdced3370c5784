/* SPDX-License-Identifier: MIT */
/* The algebra of strided views. An "order" lists dimensions from major to minor. */
#ifndef HOD_COMPILER_PROGRAM_VIEW_H
#define HOD_COMPILER_PROGRAM_VIEW_H

#include "compiler/program/program.h"

/* The first and the last position in its buffer that a view can reach, in elements. */
struct hod_reach {
	int64_t low, high;
};

/* A read view of no buffer yet, dense in @order, or row-major if that is NULL. */
struct hod_view hod_view_dense(enum hod_type type, int rank, const int64_t *dims, const int *order);

/* Dimensions by falling size of stride; those that repeat elements come first. */
void hod_view_order(const struct hod_view *view, int *order);

/* Dimension d becomes what dimension @order[d] was. */
void hod_view_permute(struct hod_view *view, const int *order);
void hod_view_insert_dim(struct hod_view *view, int dim, int64_t size, int64_t stride);
void hod_view_remove_dim(struct hod_view *view, int dim);
/* Makes two dimensions of @dim; the second has size @inner. */
void hod_view_split_dim(struct hod_view *view, int dim, int64_t inner);
void hod_view_slice_dim(struct hod_view *view, int dim, int64_t start, int64_t count, int64_t step);
/* Reshapes in row-major order. False, with @view unchanged, where no strides can say that. */
bool hod_view_reshape(struct hod_view *view, int rank, const int64_t *dims);
void hod_view_add_term(struct hod_arena *arena, struct hod_view *view, struct hod_term term);

/* The same elements in the same order, of the same buffer. */
bool hod_view_equal(const struct hod_view *a, const struct hod_view *b);
/* Elements that do not repeat through a stride of 0. */
int64_t hod_view_distinct(const struct hod_view *view);
int64_t hod_view_distinct_bytes(const struct hod_view *view);
/* Those elements lie side by side, upwards from the offset. Terms are not considered. */
bool hod_view_is_dense(const struct hod_view *view);
/* All its elements lie so, in row-major order. */
bool hod_view_is_row_major(const struct hod_view *view);
/* It reaches every one of @bytes bytes from offset 0. */
bool hod_view_covers(const struct hod_view *view, int64_t bytes);
/* It has a term that an operand supplies. */
bool hod_view_is_indexed(const struct hod_view *view);
/* It has a term for the counter of the loop at @depth or of one inside it. */
bool hod_view_has_counter(const struct hod_view *view, int depth);
/*
 * What it can reach whatever its terms are. Unless @period is 0, counters that step by a multiple of
 * that many elements are taken to be 0: they leave the place within a period as it is.
 */
struct hod_reach hod_view_reach(const struct hod_view *view, int64_t period);

/*
 * Drops dimensions of size 1 and joins neighbours that are contiguous in all of @count views of
 * equal dimensions. @classes, if given, holds a number per dimension, is kept in step, and stops
 * dimensions of different classes from joining.
 */
void hod_views_coalesce(struct hod_view *views, int count, int *classes);

#endif
