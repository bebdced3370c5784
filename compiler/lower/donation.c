// SPDX-License-Identifier: MIT
/* Which result takes the buffer of which parameter. */
#include "compiler/lower/internal.h"
#include "compiler/program/feed.h"

#include <stdlib.h>

/* hod.export writes the pairs that it is sure of into this frontend attribute. */
#define FEED_KEY "hod_feed=\""

static const char *header_attribute(const struct hlo_module *module, const char *key)
{
	hod_vec_for_each(attribute, &module->attributes)
		if (!strcmp(attribute->key, key))
			return attribute->text;
	return "";
}

static bool offer(struct hod_program *program, int number, bool same_shape)
{
	const struct hod_tensor *parameter = &program->parameters.items[number];

	hod_vec_for_each(result, &program->results) {
		if (result->alias != HOD_NONE || result->on_host != parameter->on_host ||
		    hod_view_bytes(&result->view) != hod_view_bytes(&parameter->view) ||
		    (same_shape && !hod_same_shape(&result->view, &parameter->view)))
			continue;
		result->alias = number;
		return true;
	}
	return false;
}

/*
 * JAX leaves it to XLA to pair a donated array if the results' shardings are open, or if only its
 * size fits one. It lists those as buffer_donor={ (0, {}), (2, {}) }, and never within a tuple.
 */
static void pair_donors(struct lowering *lw, const int *first_leaves)
{
	const struct hlo_module *module = lw->module;
	bool *paired = hod_new(lw->arena, bool, lw->program->parameters.count);

	hod_vec_for_each(result, &lw->program->results)
		if (result->alias != HOD_NONE)
			paired[result->alias] = true;
	for (int same_shape = 1; same_shape >= 0; same_shape--) {
		for (const char *at = header_attribute(module, "buffer_donor");
		     (at = strchr(at, '(')); at++) {
			long donor = strtol(at + 1, NULL, 10);

			if (donor < 0 || donor >= module->entry->parameters.count ||
			    first_leaves[donor + 1] != first_leaves[donor] + 1 ||
			    paired[first_leaves[donor]])
				continue;
			paired[first_leaves[donor]] = offer(lw->program, first_leaves[donor],
							    same_shape);
		}
	}
}

static void pair_aliases(struct lowering *lw)
{
	const struct hlo_module *module = lw->module;
	int *first_leaves = hod_new(lw->arena, int, module->entry->parameters.count + 1);

	for (int i = 0; i < module->entry->parameters.count; i++)
		first_leaves[i + 1] = first_leaves[i] +
				      hlo_shape_leaf_count(&module->parameter_shapes[i]);
	hod_vec_for_each(alias, &module->aliases) {
		int result = hlo_shape_leaf_at(&module->result_shape, &alias->result_index);

		lw->program->results.items[result].alias =
			first_leaves[alias->parameter] +
			hlo_shape_leaf_at(&module->parameter_shapes[alias->parameter],
					  &alias->parameter_index);
	}
	pair_donors(lw, first_leaves);
}

static int apply_feed_attribute(struct lowering *lw)
{
	const char *value = strstr(header_attribute(lw->module, "frontend_attributes"), FEED_KEY);
	HOD_VEC(const char *) statements = { 0 };
	char *text, *rest;

	if (!value)
		return 0;
	value += strlen(FEED_KEY);
	text = hod_arena_string(lw->arena, value, strcspn(value, "\""));
	for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
		hod_vec_push(lw->arena, &statements, word);
	if (!hod_feed_state(lw->arena, lw->program, statements.items, statements.count, lw->diag))
		return 0;
	hod_diag_add(lw->diag, "note", "in the attribute hod_feed of %s", lw->module->file);
	return -EINVAL;
}

static void share_buffer(struct hod_program *program, struct hod_tensor *result)
{
	const struct hod_view *parameter = &program->parameters.items[result->alias].view;

	result->view.buffer = parameter->buffer;
	/* The next step reads it as the parameter, so where the layouts differ that one wins. */
	if (result->view.rank == parameter->rank &&
	    !memcmp(result->view.dims, parameter->dims, parameter->rank * sizeof(int64_t)))
		memcpy(result->view.strides, parameter->strides, sizeof(parameter->strides));
	hod_buffer_of(program, parameter)->on_host |= result->on_host;
}

int lower_donation(struct lowering *lw, const char *const *feeds, int n_feeds)
{
	int ret;

	pair_aliases(lw);
	ret = apply_feed_attribute(lw);
	ret = ret ?: hod_feed_state(lw->arena, lw->program, feeds, n_feeds, lw->diag);
	hod_vec_for_each(result, &lw->program->results)
		if (result->alias != HOD_NONE)
			share_buffer(lw->program, result);
	return ret;
}
