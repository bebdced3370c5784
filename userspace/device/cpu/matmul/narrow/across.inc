/* SPDX-License-Identifier: MIT */
/* The loops for lines that each add to a line of results. Part of kernels.inc. */

INLINE void hold_factors(const struct kernel *k, int64_t step)
{
	UNROLL for (int kind = 0; kind < HOD_FACTOR_OVERALL; kind++) {
		bool has = kind == HOD_FACTOR_SCALE ||
			   (kind == HOD_FACTOR_ZERO && k->recipe == HOD_RECIPE_ZERO);

		if (k->recipe == HOD_RECIPE_ANY)
			has = k->factors[kind] && !k->strip->factors[kind].by_block;
		if (has)
			UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++)
				k->held[kind][v] = by_lane(k, kind, step, v);
	}
	if (k->recipe == HOD_RECIPE_BF16)
		UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++) {
			k->held[HOD_FACTOR_BIAS][v] = k->held[HOD_FACTOR_SCALE][v] * SPLITTER;
			k->held[HOD_FACTOR_SCALE][v] *= 1 - SPLITTER;
		}
}

INLINE void sum_across(const struct kernel *k, struct spot at)
{
	const struct hod_code_strip *strip = k->strip;
	const float *x = strip->x, *end = x + strip->lines * HOD_STEP_VECTORS;
	floats sums[HOD_STEP_VECTORS] = {}, quad[HOD_QUAD];
	int64_t stride = strip->stride, ahead = strip->ahead;
	int planes = shapes[k->format].planes;

	do {
		look_ahead(k->format, at.codes + ahead);
		UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++) {
			if (v % HOD_QUAD == 0)
				weigh(k, at, v / HOD_QUAD, quad);
			sums[v] = multiply_add(quad[v % HOD_QUAD], x[v % planes] - (floats){},
					       sums[v]);
		}
		at.codes += stride;
		at.blocks += strip->blocks;
		x += HOD_STEP_VECTORS;
	} while (x < end);
	UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++) {
		float *total = strip->sums.values + at.step * STEP_WORDS(k->format) +
			       strip->sums.offsets[v];

		if (scales_sums(k->recipe))
			sums[v] *= k->held[HOD_FACTOR_SCALE][v];
		store(total, sums[v] + load(total));
	}
}

INLINE void across(const struct hod_code_strip *strip, enum hod_code_format format,
		   enum hod_recipe recipe, bool widens)
{
	struct kernel k = kernel_of(strip, format, recipe, false);
	int64_t steps = strip->steps, lines = strip->lines;
	floats held[HOD_FACTOR_OVERALL][HOD_STEP_VECTORS];

	/* They belong in memory, as the registers are all taken. */
	k.held = held;
	FORGET(k.held);
	for (int64_t step = 0; step < steps; step++) {
		struct spot at = { step, strip->codes + step * STEP_BYTES(format), 0 };
		float *to = strip->sums.values + step * STEP_WORDS(format);

		hold_factors(&k, step);
		if (!widens)
			sum_across(&k, at);
		for (int64_t line = 0; widens && line < lines; line++) {
			look_ahead(format, at.codes + strip->ahead);
			widen_step(&k, at, to + line * steps * HOD_STEP_WEIGHTS,
				   steps * STEP_WORDS(format));
			at.codes += strip->stride;
			at.blocks += strip->blocks;
		}
	}
}

/* As in sum_counting(). @excess is by vector, and has the zero points in it. */
INLINE void count_lines(const struct hod_code_strip *strip, const char *codes, const floats *excess,
			floats *sums)
{
	const float *x = strip->x, *end = x + strip->lines * HOD_STEP_VECTORS;
	int64_t stride = strip->stride, ahead = strip->ahead;
	const struct hod_code_table *table = strip->table;
	words half = {};

	do {
		__builtin_prefetch(codes + ahead, 0, 2);
		FORGET(excess);
		UNROLL for (int nibble = 0; nibble < HOD_STEP_VECTORS; nibble++) {
			int v = nibble % 2 * HOD_QUAD + nibble / 2, place = nibble % HOD_QUAD;

			if (!place)
				half = (words)load(codes) >> 4 * nibble | (words)load(table->upper);
			sums[v] = multiply_add(
				(floats)(half & (words)load(table->masks[place])) - excess[v],
				x[v] - (floats){}, sums[v]);
			KEEP(sums[v]);
		}
		codes += stride;
		x += HOD_STEP_VECTORS;
	} while (x < end);
}

/* For a bare scale, or one after zero points that are small whole numbers. */
INLINE void count_across(const struct hod_code_strip *strip)
{
	struct kernel k = kernel_of(strip, HOD_CODES_SHORT_NIBBLES, HOD_RECIPE_COUNTING, false);
	const int *offsets = strip->sums.offsets;
	bool one_total = true;

	UNROLL for (int v = 1; v < HOD_STEP_VECTORS; v++)
		one_total &= offsets[v] == offsets[0];
	for (int64_t step = 0; step < strip->steps; step++) {
		floats excess[HOD_STEP_VECTORS], sums[HOD_STEP_VECTORS] = {};
		float *totals = strip->sums.values + step * HOD_STEP_LANES;

		UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++) {
			int place = hod_vector_plane(HOD_STEP_VECTORS, v) % HOD_QUAD;

			excess[v] = load(strip->table->offsets[place]);
			if (k.factors[HOD_FACTOR_ZERO])
				excess[v] += by_lane(&k, HOD_FACTOR_ZERO, step, v);
		}
		count_lines(strip, strip->codes + step * STEP_BYTES(k.format), excess, sums);
		UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++)
			sums[v] *= by_lane(&k, HOD_FACTOR_SCALE, step, v);
		/* Each addition to one place in memory would wait for the last. */
		if (one_total)
			sums[0] += sums[1] + (sums[2] + sums[3]) +
				   (sums[4] + sums[5] + (sums[6] + sums[7]));
		UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++)
			if (!v || !one_total)
				store(totals + offsets[v], sums[v] + load(totals + offsets[v]));
	}
}
