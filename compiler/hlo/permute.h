/* SPDX-License-Identifier: MIT */
/* Sorting the rows of a matrix by their keys, and putting them back. */
#ifndef HOD_COMPILER_HLO_PERMUTE_H
#define HOD_COMPILER_HLO_PERMUTE_H

#include "compiler/hlo/arith.h"

/* The sorted @keys, the places that bring rows into that order, and those that bring them back. */
struct hlo_sorting {
	struct hlo_instr *keys, *forth, *back;
};

/* @keys is a vector of s32. */
struct hlo_sorting hlo_sort_keys(struct hlo_builder *b, struct hlo_instr *keys);
/* @value is taken as a matrix with a row for each of @places; the result is those rows. */
struct hlo_instr *hlo_permute_rows(struct hlo_builder *b, struct hlo_instr *value,
				   struct hlo_instr *places);

#endif
