// SPDX-License-Identifier: MIT
#include "compiler/hlo/permute.h"

/* Sorts @keys, and returns the tuple of them and of the places that they came from. */
static struct hlo_instr *sort_with_places(struct hlo_builder *b, struct hlo_instr *keys)
{
	struct hlo_computation *caller = b->computation, *less = hlo_new_computation(b, "less");
	struct hlo_instr *operands[] = { keys, hlo_build_iota(b, keys->shape, 0) }, *sort;
	struct hod_arena *arena = b->module->arena;

	b->computation = less;
	for (int i = 0; i < 4; i++)
		hlo_build_parameter(b, hlo_scalar_shape(HOD_S32));
	less->root = hlo_compare(b, HOD_LT, less->parameters.items[0], less->parameters.items[1]);
	b->computation = caller;
	hlo_add_computation(b, less);
	sort = hlo_build(b, HLO_SORT, keys->shape, 2, operands);
	sort->shape = hlo_operands_shape(arena, sort);
	sort->dimensions = hlo_ints_of(arena, 1, &(int64_t){ 0 });
	hod_vec_push(arena, &sort->callees, less);
	return sort;
}

struct hlo_instr *hlo_permute_rows(struct hlo_builder *b, struct hlo_instr *value,
				   struct hlo_instr *places)
{
	int64_t count = *places->shape.dims, zero = 0;
	int64_t dims[] = { count, hlo_shape_elements(&value->shape) / count };
	struct hlo_instr *operands[] = { hlo_build_reshape(b, value, 2, dims), places };
	struct hlo_instr *gather =
		hlo_build(b, HLO_GATHER, hlo_array_shape(value->shape.type, 2, dims), 2, operands);
	struct hod_arena *arena = b->module->arena;

	gather->indexing = hod_new(arena, struct hlo_index_dims, 1);
	gather->indexing->offset_dims = hlo_ints_of(arena, 1, &(int64_t){ 1 });
	gather->indexing->collapsed_dims = hlo_ints_of(arena, 1, &zero);
	gather->indexing->start_index_map = hlo_ints_of(arena, 1, &zero);
	gather->indexing->index_vector_dim = 1;
	gather->slice_sizes = hlo_ints_of(arena, 2, (int64_t[]){ 1, dims[1] });
	return gather;
}

struct hlo_sorting hlo_sort_keys(struct hlo_builder *b, struct hlo_instr *keys)
{
	struct hlo_instr *sorted = sort_with_places(b, keys);
	struct hlo_sorting sorting = { .keys = hlo_build_element(b, sorted, 0) };

	sorting.forth = hlo_build_element(b, sorted, 1);
	sorting.back = hlo_build_element(b, sort_with_places(b, sorting.forth), 1);
	return sorting;
}
