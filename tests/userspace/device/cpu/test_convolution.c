// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compiler/program/convolution.h"
#include "tests/support/gpu_rig.h"
#include "tests/support/product_rig.h"

enum {
	OUT,
	INPUT,
	KERNEL
};

/* The largest sizes of a family of convolutions. */
struct family {
	int count;
	int spatial;
	int64_t batch, inputs, features, groups, extent, window, spacing;
};

/* Finds the input element that @tap meets at @position; returns false for padding or a hole. */
static bool locate(const struct product_rig *rig, const int64_t *position, const int64_t *tap,
		   int64_t *element)
{
	for (int w = 0; w < rig->op.n_window; w++) {
		const struct hod_window_dim *window = &rig->op.window[w];
		int64_t at = position[2 + w] * window->stride +
			     tap[2 + w] * window->window_dilation - window->pad_low;

		element[2 + w] = at / window->base_dilation;
		if (at < 0 || at % window->base_dilation ||
		    element[2 + w] >= rig->views[INPUT].dims[2 + w])
			return false;
	}
	return true;
}

static void convolve(struct product_rig *rig)
{
	const struct hod_view *out = &rig->views[OUT], *kernel = &rig->views[KERNEL];
	int64_t position[HOD_MAX_RANK] = {}, element[HOD_MAX_RANK];

	do {
		int64_t feature_group = position[1] / (out->dims[1] / rig->op.feature_groups);
		int64_t batch_group = position[1] / (out->dims[1] / rig->op.batch_groups);
		int64_t tap[HOD_MAX_RANK] = { position[1] };
		double sum = 0;

		element[0] = batch_group * out->dims[0] + position[0];
		do {
			element[1] = feature_group * kernel->dims[1] + tap[1];
			if (locate(rig, position, tap, element))
				sum += *rig_at(rig, INPUT, element) * *rig_at(rig, KERNEL, tap);
		} while (rig_next(tap + 1, kernel->dims + 1, kernel->rank - 1));
		*rig_at(rig, OUT, position) = sum;
	} while (rig_next(position, out->dims, out->rank));
}

/* Dense, in any order, but most often with one of the first two dimensions adjacent. */
static void lay_out(struct product_rig *rig, struct hod_view *view, bool row_major)
{
	int order[HOD_MAX_RANK] = {}, style = row_major ? 2 : (int)rig_random(rig, 0, 3);
	int64_t stride = 1;

	for (int i = 0; i < view->rank; i++) {
		int other = style == 3 ? (int)rig_random(rig, 0, i) : i;

		order[i] = order[other];
		order[other] = view->rank - 1 - i;
	}
	if (style < 2) {
		view->strides[style] = 1;
		stride = view->dims[style];
	}
	for (int i = 0; i < view->rank; i++) {
		if (style < 2 && order[i] == style)
			continue;
		view->strides[order[i]] = stride;
		stride *= view->dims[order[i]];
	}
}

static int64_t mostly_one(struct product_rig *rig, int64_t most)
{
	return rig_random(rig, 0, 1) ? 1 : rig_random(rig, 1, most);
}

static void pick_window(struct product_rig *rig, const struct family *family, int w)
{
	struct hod_window_dim *window = &rig->op.window[w];
	int64_t extent, room;

	do {
		extent = rig_random(rig, 1, family->extent);
		*window = (struct hod_window_dim){ .size = rig_random(rig, 1, family->window) };
		window->stride = mostly_one(rig, family->spacing);
		window->pad_low = mostly_one(rig, 6) - rig_random(rig, 0, 2);
		window->pad_high = mostly_one(rig, 6) - rig_random(rig, 0, 2);
		window->base_dilation = mostly_one(rig, family->spacing);
		window->window_dilation = mostly_one(rig, family->spacing);
		room = (extent - 1) * window->base_dilation + window->pad_low + window->pad_high -
		       (window->size - 1) * window->window_dilation;
	} while (room < 0);
	rig->views[OUT].dims[2 + w] = room / window->stride + 1;
	rig->views[INPUT].dims[2 + w] = extent;
	rig->views[KERNEL].dims[2 + w] = window->size;
}

/* With @by_planes it takes only those that a CPU runs along the image, mostly with channels first. */
static void check_some(struct family family, bool by_planes)
{
	int checked = 0;

	for (int seed = 0; checked < family.count; seed++) {
		struct hod_window_dim window[HOD_MAX_RANK];
		struct product_rig rig = { .seed = seed };
		int64_t groups = rig_random(&rig, 1, family.groups);
		bool by_batch = rig_random(&rig, 0, 1);
		struct hod_view *views = rig.views;

		rig.op = (struct hod_op){ .kind = HOD_OP_CONVOLUTION,
					  .n_operands = 3,
					  .n_window = family.spatial,
					  .window = window,
					  .feature_groups = by_batch ? 1 : groups,
					  .batch_groups = by_batch ? groups : 1 };
		product_rig_pick_types(&rig);
		views[OUT].dims[0] = rig_random(&rig, 1, family.batch);
		views[OUT].dims[1] = rig_random(&rig, 1, family.features) * groups;
		views[KERNEL].dims[0] = views[OUT].dims[1];
		views[KERNEL].dims[1] = rig_random(&rig, 1, family.inputs);
		views[INPUT].dims[0] = views[OUT].dims[0] * rig.op.batch_groups;
		views[INPUT].dims[1] = views[KERNEL].dims[1] * rig.op.feature_groups;
		for (int w = 0; w < family.spatial; w++)
			pick_window(&rig, &family, w);
		for (int i = OUT; i <= KERNEL; i++) {
			views[i].rank = 2 + family.spatial;
			lay_out(&rig, &views[i], by_planes && seed % 4);
		}
		rig.op.operands = views;
		if (by_planes && hod_convolution_kind(&rig.op) < HOD_THIN_PLANES)
			continue;
		product_rig_check(&rig, convolve);
		checked++;
	}
}

static void check_family(struct family family)
{
	check_some(family, false);
}

static void every_rank(void **state)
{
	(void)state;
	check_family((struct family){ 200, 0, 40, 40, 40, 3, 0, 0, 0 });
	check_family((struct family){ 1200, 1, 3, 5, 7, 3, 30, 6, 6 });
	check_family((struct family){ 600, 2, 3, 4, 6, 3, 7, 4, 3 });
	check_family((struct family){ 150, 3, 2, 3, 6, 2, 4, 3, 2 });
	check_family((struct family){ 10, 5, 2, 2, 2, 2, 2, 2, 2 });
}

static void many_features(void **state)
{
	(void)state;
	check_family((struct family){ 40, 2, 2, 80, 80, 1, 9, 3, 2 });
}

/* In a kernel's gradient the window is the image, and the batch is the features. */
static void windows_as_large_as_the_input(void **state)
{
	(void)state;
	check_family((struct family){ 40, 2, 20, 4, 20, 1, 14, 14, 2 });
}

static void depthwise(void **state)
{
	(void)state;
	check_family((struct family){ 150, 2, 2, 2, 2, 40, 6, 4, 2 });
	check_family((struct family){ 60, 1, 1, 2, 1, 600, 50, 40, 2 });
}

/* Several bands each way, several blocks of channels and of features, and every size of tile. */
static void along_the_image(void **state)
{
	(void)state;
	if (gpu_rig_is_wanted())
		return;
	check_some((struct family){ 150, 2, 2, 3, 8, 4, 24, 5, 3 }, true);
	check_some((struct family){ 20, 2, 1, 1, 2, 3, 150, 7, 2 }, true);
	check_some((struct family){ 200, 2, 1, 1, 1, 2, 40, 9, 2 }, true);
	check_some((struct family){ 20, 1, 2, 3, 3, 3, 7000, 5, 4 }, true);
	check_some((struct family){ 10, 2, 1, 90, 70, 1, 30, 3, 2 }, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_rank),
		cmocka_unit_test(many_features),
		cmocka_unit_test(windows_as_large_as_the_input),
		cmocka_unit_test(depthwise),
		cmocka_unit_test(along_the_image),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
