/* SPDX-License-Identifier: MIT */
/*
 * The loops in which two or three rows share the widening of plain 16-bit weights, as the heads of
 * a group share a cache. Their sums take twelve of the sixteen registers. Part of kernels.inc.
 */

INLINE void along_together(const struct hod_code_strip *strip, const struct hod_code_rows *rows,
			   enum hod_code_format format, int count, int64_t first)
{
	const struct decoder decoder = decoder_of(format, strip->table);
	int64_t bytes = STEP_BYTES(format), end = strip->steps * bytes, pace = rows->x_pace;
	bool joined = strip->stride == end && end < LONG_LINE;
	int64_t by_line = joined ? bytes : strip->stride;
	const char *ahead = strip->codes + first * strip->stride + strip->ahead;
	floats sums[HOD_ROWS_TOGETHER][HOD_LINES_AT_ONCE] = {}, factors[HOD_ROWS_TOGETHER];
	const char *codes[HOD_LINES_AT_ONCE];
	const float *x = strip->x;

	UNROLL for (int i = 0; i < HOD_LINES_AT_ONCE; i++)
		codes[i] = strip->codes + hod_min(first + i, strip->lines - 1) * strip->stride;
	for (int64_t at = 0; at < end; at += bytes, x += HOD_STEP_WEIGHTS) {
		UNROLL for (int v = 0; v < HOD_STEP_VECTORS; v++) {
			if (v % 2 == 0)
				look_ahead(format, ahead + v / 2 * by_line);
			UNROLL for (int r = 0; r < count; r++)
				factors[r] = load(x + r * pace + v * HOD_STEP_LANES);
			UNROLL for (int i = 0; i < HOD_LINES_AT_ONCE; i++) {
				floats values = decode_vector(format, &decoder, codes[i] + at, v);

				UNROLL for (int r = 0; r < count; r++) {
					sums[r][i] = multiply_add(values, factors[r], sums[r][i]);
					KEEP(sums[r][i]);
				}
			}
		}
		ahead += joined ? bytes * HOD_LINES_AT_ONCE : bytes;
	}
	UNROLL for (int r = 0; r < count; r++)
		add_up(sums[r], strip->sums.values + r * rows->sums_pace + first);
}

/* One quad of all lines. @quad counts them from the first step's. */
INLINE void across_together(const struct hod_code_strip *strip, const struct hod_code_rows *rows,
			    enum hod_code_format format, int count, int64_t quad)
{
	const struct decoder decoder = decoder_of(format, strip->table);
	const float *x = strip->x, *end = x + strip->lines * HOD_STEP_VECTORS;
	const char *codes = strip->codes + quad * STEP_BYTES(format) / 2;
	floats sums[HOD_ROWS_TOGETHER][HOD_QUAD] = {}, factors[HOD_ROWS_TOGETHER];
	int64_t stride = strip->stride, ahead = strip->ahead, pace = rows->x_pace;

	for (; x < end; x += HOD_STEP_VECTORS, codes += stride) {
		__builtin_prefetch(codes + ahead, 0, 2);
		UNROLL for (int r = 0; r < count; r++)
			factors[r] = x[r * pace] - (floats){};
		UNROLL for (int v = 0; v < HOD_QUAD; v++) {
			floats values = decode_vector(format, &decoder, codes, v);

			UNROLL for (int r = 0; r < count; r++) {
				sums[r][v] = multiply_add(values, factors[r], sums[r][v]);
				KEEP(sums[r][v]);
			}
		}
	}
	UNROLL for (int r = 0; r < count; r++)
		UNROLL for (int v = 0; v < HOD_QUAD; v++) {
			float *total = strip->sums.values + r * rows->sums_pace +
				       (quad * HOD_QUAD + v) * HOD_STEP_LANES;

			store(total, sums[r][v] + load(total));
		}
}

INLINE void together(const struct hod_code_strip *strip, const struct hod_code_rows *rows,
		     enum hod_code_format format, int count)
{
	for (int64_t first = 0; rows->along && first < strip->lines; first += HOD_LINES_AT_ONCE)
		along_together(strip, rows, format, count, first);
	for (int64_t quad = 0; !rows->along && quad < 2 * strip->steps; quad++)
		across_together(strip, rows, format, count, quad);
}

static TARGET void multiply_together(const struct hod_code_strip *strip,
				     const struct hod_code_rows *rows, enum hod_code_format format)
{
	if (format == HOD_CODES_BF16 && rows->count == 2)
		together(strip, rows, HOD_CODES_BF16, 2);
	else if (format == HOD_CODES_BF16)
		together(strip, rows, HOD_CODES_BF16, HOD_ROWS_TOGETHER);
	else if (rows->count == 2)
		together(strip, rows, HOD_CODES_F16, 2);
	else
		together(strip, rows, HOD_CODES_F16, HOD_ROWS_TOGETHER);
}
