// SPDX-License-Identifier: MIT
/*
 * oneDNN's matmul primitive, for bf16 on CPUs that have bf16 instructions but where the AMX kernel
 * cannot run. Only its "brg" implementations are used: the others allocate or are plain loops.
 */
#include <dnnl_debug.h>

#include "userspace/device/cpu/matmul/onednn.h"
#include "userspace/device/cpu/matmul/onednn_api.h"
#include "userspace/device/cpu/matmul/shared.h"
#include "userspace/device/cpu/team.h"

/* Below these, memory or the call is the limit, and a primitive's code is not worth its size. */
#define MIN_SIDE 16
#define MIN_TERMS 4e6

struct hod_onednn {
	dnnl_engine_t engine;
	dnnl_stream_t stream;
	struct hod_onednn_dot *dots;
};

/* The arguments are the product's operands, less an addend in place, and then the scratchpad. */
struct hod_onednn_dot {
	struct hod_onednn_dot *next;
	dnnl_stream_t stream;
	dnnl_primitive_t primitive;
	int threads;
	int n_arguments;
	dnnl_exec_arg_t arguments[HOD_PRODUCT_OPERANDS + 1];
};

static bool has_bias(const struct hod_product *product)
{
	return product->has_addend && !product->matrices[HOD_PRODUCT_ADDEND].axes[0].dims[0].stride;
}

/* Those implementations take only matrices without gaps. */
static bool is_dense(const struct hod_matrix *matrix, int adjacent)
{
	return matrix->axes[adjacent].dims[0].stride == 1 &&
	       matrix->axes[!adjacent].dims[0].stride == matrix->axes[adjacent].size;
}

static bool is_worthwhile(const struct hod_cpu *cpu, const struct hod_product *product)
{
	const struct hod_matrix *out = &product->matrices[HOD_PRODUCT_OUT];
	const struct hod_extent *size = &product->size;

	if (cpu->level != HOD_CPU_AVX512 || cpu->matmul->amx ||
	    product->matrices[HOD_PRODUCT_A].type != HOD_BF16 ||
	    (out->type != HOD_BF16 && out->type != HOD_F32) || !is_dense(out, 1))
		return false;
	for (int i = HOD_PRODUCT_A; i <= HOD_PRODUCT_B; i++)
		if (!is_dense(&product->matrices[i], 0) && !is_dense(&product->matrices[i], 1))
			return false;
	if (has_bias(product) && product->matrices[HOD_PRODUCT_ADDEND].axes[1].dims[0].stride != 1)
		return false;
	return hod_min(size->rows, hod_min(size->columns, size->depth)) >= MIN_SIDE &&
	       (double)size->rows * (double)size->columns * (double)size->depth >= MIN_TERMS;
}

static struct hod_onednn *open_library(struct hod_cpu *cpu)
{
	struct hod_onednn *library = cpu->matmul->onednn;

	if (!library) {
		library = hod_new(cpu->arena, struct hod_onednn, 1);
		cpu->matmul->onednn = library;
		if (!dnnl_engine_create(&library->engine, dnnl_cpu, 0))
			dnnl_stream_create(&library->stream, library->engine,
					   dnnl_stream_default_flags);
	}
	return library->stream ? library : NULL;
}

static dnnl_status_t describe_layout(struct hod_dnnl_layout *layout,
				     const struct hod_matrix *matrix, bool is_bias)
{
	dnnl_dims_t dims = { is_bias ? 1 : matrix->axes[0].size, matrix->axes[1].size };
	dnnl_dims_t strides = { is_bias ? dims[1] : matrix->axes[0].dims[0].stride,
				matrix->axes[1].dims[0].stride };

	return hod_dnnl_layout_init(layout, dims, matrix->type == HOD_BF16 ? dnnl_bf16 : dnnl_f32,
				    strides);
}

static dnnl_status_t set_attributes(dnnl_primitive_attr_t attributes, bool accumulate)
{
	dnnl_post_ops_t steps;
	dnnl_status_t status = dnnl_primitive_attr_set_scratchpad_mode(attributes,
								       dnnl_scratchpad_mode_user);

	if (status || !accumulate)
		return status;
	status = dnnl_post_ops_create(&steps);
	if (status)
		return status;
	status = hod_dnnl_append_sum(steps);
	if (!status)
		status = dnnl_primitive_attr_set_post_ops(attributes, steps);
	dnnl_post_ops_destroy(steps);
	return status;
}

static dnnl_primitive_desc_t describe(dnnl_engine_t engine, const struct hod_product *product)
{
	struct hod_dnnl_layout layouts[HOD_PRODUCT_OPERANDS] = {};
	dnnl_primitive_attr_t attributes;
	dnnl_primitive_desc_t desc = NULL;
	dnnl_status_t status;

	if (dnnl_primitive_attr_create(&attributes))
		return NULL;
	status = set_attributes(attributes, product->has_addend && !has_bias(product));
	for (int i = 0; !status && i < HOD_PRODUCT_ADDEND + has_bias(product); i++)
		status = describe_layout(&layouts[i], &product->matrices[i],
					 i == HOD_PRODUCT_ADDEND);
	if (!status)
		status = hod_dnnl_describe_matmul(&desc, engine, layouts, attributes);
	for (int i = 0; i < HOD_PRODUCT_OPERANDS; i++)
		hod_dnnl_layout_free(&layouts[i]);
	dnnl_primitive_attr_destroy(attributes);
	return status ? NULL : desc;
}

static bool is_acceptable(const_dnnl_primitive_desc_t desc, int64_t scratch_bytes)
{
	size_t needed = dnnl_memory_desc_get_size(
		dnnl_primitive_desc_query_md(desc, dnnl_query_scratchpad_md, 0));
	const char *name;

	return !dnnl_primitive_desc_query(desc, dnnl_query_impl_info_str, 0, (void *)&name) &&
	       !strncmp(name, "brg", 3) && needed <= (size_t)scratch_bytes;
}

static dnnl_status_t add_argument(struct hod_onednn_dot *dot, dnnl_engine_t engine,
				  const_dnnl_primitive_desc_t desc, int role)
{
	dnnl_exec_arg_t *argument = &dot->arguments[dot->n_arguments++];

	argument->arg = role;
	return dnnl_memory_create(&argument->memory,
				  dnnl_primitive_desc_query_md(desc, dnnl_query_exec_arg_md, role),
				  engine, DNNL_MEMORY_NONE);
}

static bool create(struct hod_onednn_dot *dot, dnnl_engine_t engine,
		   const struct hod_product *product, int64_t scratch_bytes)
{
	static const int roles[] = { DNNL_ARG_DST, DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS };
	dnnl_primitive_desc_t desc = describe(engine, product);
	bool usable = desc && is_acceptable(desc, scratch_bytes) &&
		      !dnnl_primitive_create(&dot->primitive, desc);

	for (int i = 0; usable && i < HOD_PRODUCT_ADDEND + has_bias(product); i++)
		usable = !add_argument(dot, engine, desc, roles[i]);
	usable = usable && !add_argument(dot, engine, desc, DNNL_ARG_SCRATCHPAD);
	if (desc)
		dnnl_primitive_desc_destroy(desc);
	return usable;
}

struct hod_onednn_dot *hod_onednn_prepare(struct hod_cpu *cpu, const struct hod_product *product,
					  int64_t scratch_bytes)
{
	struct hod_onednn *library = is_worthwhile(cpu, product) ? open_library(cpu) : NULL;
	struct hod_onednn_dot *dot;
	struct hod_team before;
	bool usable;

	if (!library)
		return NULL;
	dot = hod_new(cpu->arena, struct hod_onednn_dot, 1);
	dot->stream = library->stream;
	dot->threads = cpu->threads;
	dot->next = library->dots;
	library->dots = dot;

	if (!hod_team_insist(dot->threads, &before))
		return NULL;
	usable = create(dot, library->engine, product, scratch_bytes);
	hod_team_restore(&before);
	cpu->calls_out |= usable;
	return usable ? dot : NULL;
}

static dnnl_status_t run_one(const struct hod_onednn_dot *dot, const struct hod_product *product,
			     const struct hod_launch *launch, int64_t batch)
{
	for (int i = 0; i < dot->n_arguments; i++) {
		void *data = launch->scratch;
		dnnl_status_t status;

		if (i < dot->n_arguments - 1)
			data = hod_matrix_base(&product->matrices[i], launch->operands[i], batch);
		status = dnnl_memory_set_data_handle(dot->arguments[i].memory, data);
		if (status)
			return status;
	}
	/* On a CPU engine with OpenMP this returns only when the primitive has finished. */
	return dnnl_primitive_execute(dot->primitive, dot->stream, dot->n_arguments,
				      dot->arguments);
}

int hod_onednn_run(const struct hod_onednn_dot *dot, const struct hod_product *product,
		   const struct hod_launch *launch, struct hod_diag *diag)
{
	dnnl_status_t status = dnnl_success;
	struct hod_team before;

	if (!hod_team_insist(dot->threads, &before))
		return HOD_ONEDNN_DECLINED;
	for (int64_t i = 0; !status && i < product->matrices[HOD_PRODUCT_OUT].batch.size; i++)
		status = run_one(dot, product, launch, i);
	hod_team_restore(&before);
	if (status)
		return hod_fail(diag, -EIO, "oneDNN failed to run a dot: %s",
				dnnl_status2str(status));
	return 0;
}

void hod_onednn_release(struct hod_cpu *cpu)
{
	struct hod_onednn *library = cpu->matmul ? cpu->matmul->onednn : NULL;

	if (!library)
		return;
	for (struct hod_onednn_dot *dot = library->dots; dot; dot = dot->next) {
		for (int i = 0; i < dot->n_arguments; i++)
			if (dot->arguments[i].memory)
				dnnl_memory_destroy(dot->arguments[i].memory);
		if (dot->primitive)
			dnnl_primitive_destroy(dot->primitive);
	}
	if (library->stream)
		dnnl_stream_destroy(library->stream);
	if (library->engine)
		dnnl_engine_destroy(library->engine);
}
