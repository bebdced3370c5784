// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "tests/support/hlo_rig.h"

static void expect(const char *op, const char *filler, const char *padding, const char *window,
		   const char *result)
{
	char text[512];

	snprintf(text, sizeof(text),
		 "c { x = f32[] parameter(0)\n y = f32[] parameter(1)\n r = %s(x, y) }\n"
		 "e { a = f32[2,3] parameter(0)\n p = pad(a, f32[] constant(%s)), padding=%s\n"
		 "r = reduce-window(p, f32[] constant(0)), window={%s}, to_apply=c }",
		 op, filler, padding, window);
	hlo_rig_expect(hlo_pass_simplify, text, result);
}

static void windows_with_one_element_repeat_it(void **state)
{
	(void)state;
	expect("add", "0", "0_0x2_2_2", "size=1x3",
	       "reshape(broadcast{0,1}(add(p0, broadcast(0))))");
	expect("add", "0", "1_1_1x1_2_1", "size=2x2",
	       "concatenate{1}(reshape(broadcast{0,2}(add(p0, broadcast(0)))), broadcast(0))");
}

static void other_windows_stay(void **state)
{
	(void)state;
	expect("add", "0", "0_0x2_2_1", "size=1x3", "reduce-window(pad(p0, 0), 0)");
	expect("add", "0", "0_0x1_2_2", "size=1x3", "reduce-window(pad(p0, 0), 0)");
	expect("add", "0", "0_0x2_1_2", "size=1x3", "reduce-window(pad(p0, 0), 0)");
	expect("add", "0", "0_0x2_2_2", "size=1x3 stride=1x2", "reduce-window(pad(p0, 0), 0)");
	expect("add", "1", "0_0x2_2_2", "size=1x3", "reduce-window(pad(p0, 1), 0)");
	expect("maximum", "0", "0_0x2_2_2", "size=1x3", "reduce-window(pad(p0, 0), 0)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(windows_with_one_element_repeat_it),
		cmocka_unit_test(other_windows_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
