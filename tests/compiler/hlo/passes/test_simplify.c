// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/hlo_rig.h"

static void identities_go(void **state)
{
	(void)state;
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = multiply(f32[2] broadcast(f32[] constant(1)), dimensions={}, a) }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = maximum(a, f32[2] broadcast(f32[] constant(-inf)), dimensions={}) "
		       "}",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = add(a, f32[2] broadcast(f32[] constant(-0)), dimensions={}) }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = f32[2] convert(a) }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = select(pred[] constant(false), negate(a), a) }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = slice(a), slice={[0:2]} }",
		       "p0");
}

static void what_would_change_a_bit_stays(void **state)
{
	(void)state;
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = add(a, f32[2] broadcast(f32[] constant(0)), dimensions={}) }",
		       "add(p0, broadcast(0))");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = multiply(a, f32[2] broadcast(f32[] constant(0)), dimensions={}) }",
		       "multiply(p0, broadcast(0))");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = divide(f32[2] broadcast(f32[] constant(1)), dimensions={}, a) }",
		       "divide(broadcast(1), p0)");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = f32[2] convert(bf16[2] convert(a)) }",
		       "convert(convert(p0))");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = pad(a, f32[] constant(0)), padding=1_-1 }",
		       "pad(p0, 0)");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { r = subtract(f32[] constant(inf), f32[] constant(inf)) }",
		       "subtract(inf, inf)");
	hlo_rig_expect(hlo_pass_simplify, "e { r = divide(s32[] constant(1), s32[] constant(0)) }",
		       "divide(1, 0)");
}

static void constants_fold(void **state)
{
	(void)state;
	hlo_rig_expect(hlo_pass_simplify, "e { r = add(s8[] constant(127), s8[] constant(1)) }",
		       "-128");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { r = maximum(u32[] constant(4294967295), u32[] constant(1)) }",
		       "4294967295");
	hlo_rig_expect(hlo_pass_simplify, "e { r = divide(f32[] constant(1), f32[] constant(3)) }",
		       "0.333333343");
	hlo_rig_expect(hlo_pass_simplify, "e { r = add(bf16[] constant(256), bf16[] constant(1)) }",
		       "256");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = multiply(f32[2] broadcast(f32[] constant(2)), dimensions={}, "
		       "f32[2] broadcast(f32[] constant(3)), dimensions={}) }",
		       "broadcast(6)");
	hlo_rig_expect(hlo_pass_simplify, "e { r = f32[] convert(s32[] constant(-3)) }", "-3");
}

static void chains_collapse(void **state)
{
	(void)state;
	hlo_rig_expect(hlo_pass_simplify,
		       "e { m = f32[2,3] parameter(0)\n"
		       "r = f32[2,3] reshape(f32[6] reshape(m)) }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { m = f32[2,3,4] parameter(0)\n"
		       "t = transpose(m), dimensions={1,2,0}\n"
		       "r = transpose(t), dimensions={0,2,1} }",
		       "transpose{1,0,2}(p0)");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "b = f32[3,2] broadcast(a), dimensions={1}\n"
		       "r = f32[3,4,2] broadcast(b), dimensions={0,2} }",
		       "broadcast{2}(p0)");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = f32[1,2] reshape(f32[2] broadcast(f32[] constant(5)), "
		       "dimensions={}) }",
		       "broadcast(5)");
}

static void tuples_are_forwarded_but_not_through_barriers(void **state)
{
	(void)state;
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = get-tuple-element(tuple(negate(a), a)), index=1 }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { t = (f32[], s32[]) parameter(0)\n"
		       "a = get-tuple-element(t), index=0\n"
		       "b = get-tuple-element(t), index=1 r = tuple(a, b) }",
		       "p0");
	hlo_rig_expect(hlo_pass_simplify,
		       "e { a = f32[2] parameter(0)\n"
		       "r = get-tuple-element(opt-barrier(tuple(a))), index=0 }",
		       "opt-barrier(tuple(p0)).0");
}

#define GATHER_FROM_CONVERTED(rows)                                             \
	"e { t = bf16[4,2] parameter(0) i = s32[" rows ",1] parameter(1)\n"     \
	"r = f32[" rows ",2] gather(f32[4,2] convert(t), i), offset_dims={1}, " \
	"collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, "   \
	"slice_sizes={1,2} }"

static void the_smaller_side_of_a_gather_is_converted(void **state)
{
	(void)state;
	hlo_rig_expect(hlo_pass_simplify, GATHER_FROM_CONVERTED("3"), "convert(gather(p0, p1))");
	hlo_rig_expect(hlo_pass_simplify, GATHER_FROM_CONVERTED("9"), "gather(convert(p0), p1)");
}

/* A module that lists 256 numbers, which count up from @first but for the @last. */
static const char *list_of(int first, int last)
{
	static char text[4096];
	char *end = text + sprintf(text, "e { r = s32[256] constant({");

	for (int i = 0; i < 255; i++)
		end += sprintf(end, "%d, ", first + i);
	sprintf(end, "%d}) }", last);
	return text;
}

static void a_list_of_positions_is_an_iota(void **state)
{
	const char *uneven;
	char *elements;

	(void)state;
	hlo_rig_expect(hlo_pass_simplify, list_of(0, 255), "iota()");
	hlo_rig_expect(hlo_pass_simplify, list_of(-3, 252), "add(iota(), broadcast(-3))");
	uneven = list_of(0, 256);
	elements = strndup(strrchr(uneven, '{'), strrchr(uneven, ')') - strrchr(uneven, '{'));
	hlo_rig_expect(hlo_pass_simplify, uneven, elements);
	free(elements);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(identities_go),
		cmocka_unit_test(what_would_change_a_bit_stays),
		cmocka_unit_test(constants_fold),
		cmocka_unit_test(a_list_of_positions_is_an_iota),
		cmocka_unit_test(chains_collapse),
		cmocka_unit_test(the_smaller_side_of_a_gather_is_converted),
		cmocka_unit_test(tuples_are_forwarded_but_not_through_barriers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
