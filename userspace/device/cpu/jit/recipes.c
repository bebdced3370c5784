// SPDX-License-Identifier: MIT
/* Spells the loops of lanes/ in vector instructions. What nothing uses is dropped later. */
#include "userspace/device/cpu/jit/body.h"

#define SIGN 0x80000000
#define EXPONENT 0x7f800000
#define FLOAT_ONE 0x3f800000
#define FLOAT_TWO_TO(power) (FLOAT_ONE + ((power) << 23))
#define UPPER_HALF 0xffff0000

/**
 * struct term - What a step takes or gives.
 * @value: Its lanes. Those of a narrow step's result have zeros above its bits.
 * @mask: If it is known to be 0 or 1, a value that is all ones where it is 1; else HOD_NONE.
 * @packed: It is f16 as VCVTPS2PH leaves it.
 */
struct term {
	int value;
	int mask;
	bool packed;
};

/* The step in hand, with its arguments. @failed says that some did not suit their recipe. */
struct cook {
	struct hod_jit_body *body;
	const struct hod_jit_recipe *recipe;
	struct term x, y, z;
	bool failed;
};

/* @make does the operation @op of @type; for HOD_CONVERT, to the type @detail. */
struct hod_jit_recipe {
	int op;
	enum hod_type type;
	struct term (*make)(struct cook *k);
	enum hod_x86_opcode opcode;
	uint32_t detail;
};

static int add(struct hod_jit_body *body, struct hod_jit_value value)
{
	hod_vec_push(body->arena, &body->values, value);
	return body->values.count - 1;
}

static int leaf(struct hod_jit_body *body, enum hod_jit_form form, uint32_t number)
{
	for (int i = 0; i < body->values.count; i++)
		if (body->values.items[i].form == form && body->values.items[i].number == number)
			return i;
	return add(body,
		   (struct hod_jit_value){ form, VPOR, HOD_NONE, HOD_NONE, HOD_NONE, number });
}

static int splat(struct cook *k, uint32_t bits)
{
	return leaf(k->body, HOD_JIT_SPLAT, bits);
}

static int compute(struct cook *k, enum hod_x86_opcode opcode, int a, int b, int c,
		   uint32_t immediate)
{
	return add(k->body, (struct hod_jit_value){ HOD_JIT_COMPUTE, opcode, a, b, c, immediate });
}

static int binary(struct cook *k, enum hod_x86_opcode opcode, int a, int b)
{
	return compute(k, opcode, a, b, HOD_NONE, 0);
}

static int unary(struct cook *k, enum hod_x86_opcode opcode, int b)
{
	return binary(k, opcode, HOD_NONE, b);
}

static int with(struct cook *k, enum hod_x86_opcode opcode, int a, uint32_t bits)
{
	return binary(k, opcode, a, splat(k, bits));
}

static int compare(struct cook *k, uint32_t relation, int a, int b)
{
	return compute(k, VCMPPS, a, b, HOD_NONE, relation);
}

static int blend(struct cook *k, int mask, int where_set, int elsewhere)
{
	return compute(k, VBLENDVPS, elsewhere, where_set, mask, 0);
}

static struct term plain(int value)
{
	return (struct term){ value, HOD_NONE, false };
}

static struct term truth(struct cook *k, int mask)
{
	return (struct term){ with(k, VPAND, mask, 1), mask, false };
}

/* The bits of a constant, or 0. */
static uint32_t known_bits(const struct cook *k, struct term term)
{
	const struct hod_jit_value *value = &k->body->values.items[term.value];

	return value->form == HOD_JIT_SPLAT ? value->number : 0;
}

static struct term of_two(struct cook *k)
{
	return plain(binary(k, k->recipe->opcode, k->x.value, k->y.value));
}

static struct term of_one(struct cook *k)
{
	return plain(
		compute(k, k->recipe->opcode, HOD_NONE, k->x.value, HOD_NONE, k->recipe->detail));
}

static struct term with_detail(struct cook *k)
{
	return plain(with(k, k->recipe->opcode, k->x.value, k->recipe->detail));
}

static struct term logical(struct cook *k)
{
	int other = known_bits(k, k->y) == 1 ? splat(k, UINT32_MAX) : k->y.mask;

	if (k->x.mask == HOD_NONE || other == HOD_NONE)
		return of_two(k);
	return truth(k, binary(k, k->recipe->opcode, k->x.mask, other));
}

static struct term negate(struct cook *k)
{
	return plain(binary(k, VPSUBD, splat(k, 0), k->x.value));
}

/* Each odd lane, in the even one below it too. */
static int odd_lanes(struct cook *k, int x)
{
	if (k->body->values.items[x].form == HOD_JIT_SPLAT)
		return x;
	return compute(k, VPSHUFD, HOD_NONE, x, HOD_NONE, 0xf5);
}

/* The instruction makes whole products of the even lanes. */
static struct term multiply_high(struct cook *k)
{
	int even = odd_lanes(k, of_two(k).value), x = odd_lanes(k, k->x.value);
	int odd = binary(k, k->recipe->opcode, x, odd_lanes(k, k->y.value));

	return plain(compute(k, VPBLENDD, even, odd, HOD_NONE, 0xaa));
}

static struct term choose(struct cook *k)
{
	if (k->x.mask != HOD_NONE)
		return plain(blend(k, k->x.mask, k->y.value, k->z.value));
	return plain(blend(k, with(k, VPCMPEQD, k->x.value, 0), k->z.value, k->y.value));
}

static struct term multiply_add(struct cook *k)
{
	return plain(compute(k, VFMADD231PS, k->x.value, k->y.value, k->z.value, 0));
}

static struct term reciprocal_root(struct cook *k)
{
	int root = unary(k, VSQRTPS, k->x.value);

	return plain(binary(k, VDIVPS, splat(k, FLOAT_ONE), root));
}

/* Neither a zero nor NaN. */
static bool is_ordinary(uint32_t bits)
{
	return bits & EXPONENT && (bits & ~SIGN) <= EXPONENT;
}

/* As LARGER() and SMALLER(). The instructions give their second operand for a tie or a NaN. */
static struct term extreme(struct cook *k)
{
	enum hod_x86_opcode opcode = k->recipe->opcode;
	int x = k->x.value, y = k->y.value, winner, tie;

	if (is_ordinary(known_bits(k, k->y)))
		return plain(binary(k, opcode, y, x));
	if (is_ordinary(known_bits(k, k->x)))
		return of_two(k);
	winner = binary(k, opcode, x, y);
	tie = compare(k, opcode == VMAXPS ? CMP_NE : CMP_EQ, x, y);
	tie = binary(k, opcode == VMAXPS ? VPOR : VPAND, tie, x);
	if (opcode == VMINPS)
		tie = with(k, VPAND, tie, SIGN);
	winner = binary(k, opcode == VMAXPS ? VPAND : VPOR, winner, tie);
	return plain(blend(k, compare(k, CMP_UNORDERED, x, x), x, winner));
}

static struct term compare_floats(struct cook *k)
{
	return truth(k, compare(k, k->recipe->detail, k->x.value, k->y.value));
}

static struct term is_finite(struct cook *k)
{
	int size = with(k, VPAND, k->x.value, ~SIGN);

	return truth(k, binary(k, VPCMPGTD, splat(k, EXPONENT), size));
}

static struct term compare_integers(struct cook *k)
{
	bool strict = k->recipe->op == HOD_LANES_LT;
	int x = k->x.value, y = k->y.value, mask;

	if (k->recipe->opcode == VPCMPGTD && k->recipe->type == HOD_U32) {
		x = with(k, VPXOR, x, SIGN);
		y = with(k, VPXOR, y, SIGN);
	}
	mask = binary(k, k->recipe->opcode, strict ? y : x, strict ? x : y);
	return truth(k, strict || k->recipe->op == HOD_LANES_EQ ? mask :
								  with(k, VPXOR, mask, UINT32_MAX));
}

static struct term order_key(struct cook *k)
{
	int flips = with(k, VPAND, with(k, VPSRAVD, k->x.value, 31), ~SIGN);

	return plain(binary(k, VPXOR, flips, k->x.value));
}

/* As rounded_result(). */
static int round_number(struct cook *k, int x)
{
	int odd = with(k, VPAND, with(k, VPSRLVD, x, 16), 1);

	return binary(k, VPADDD, with(k, VPADDD, x, 0x7fff), odd);
}

static struct term of_two_bf16(struct cook *k)
{
	return plain(with(k, VPAND, round_number(k, of_two(k).value), UPPER_HALF));
}

static struct term round_to_bf16(struct cook *k)
{
	int x = k->x.value, rounded = round_number(k, x), quiet = with(k, VPOR, x, 0x400000);

	return plain(with(k, VPAND, blend(k, compare(k, CMP_UNORDERED, x, x), quiet, rounded),
			  UPPER_HALF));
}

/* Both halves convert exactly, so their sum rounds once. */
static struct term from_unsigned(struct cook *k)
{
	int high = unary(k, VCVTDQ2PS, with(k, VPSRLVD, k->x.value, 16));
	int low = unary(k, VCVTDQ2PS, with(k, VPAND, k->x.value, 0xffff));

	return plain(binary(k, VADDPS, with(k, VMULPS, high, FLOAT_TWO_TO(16)), low));
}

/* The instruction gives the lowest integer for all that is out of range, and for NaN. */
static struct term to_signed(struct cook *k)
{
	int x = k->x.value, high = compare(k, CMP_GE, x, splat(k, FLOAT_TWO_TO(31)));
	int saturated = binary(k, VPXOR, unary(k, VCVTTPS2DQ, x), high);

	return plain(binary(k, VPAND, saturated, compare(k, CMP_ORDERED, x, x)));
}

static struct term widen(struct cook *k)
{
	enum hod_type type = k->recipe->type;
	int x = k->x.value, unused = 32 - 8 * hod_type_size(type);
	bool stored = k->body->values.items[x].form == HOD_JIT_READ;

	k->failed |= !stored && k->x.packed != (type == HOD_F16);
	if (stored || type == HOD_F16)
		x = unary(k, k->recipe->opcode, x);
	else if (hod_type_is_signed(type))
		x = with(k, VPSRAVD, with(k, VPSLLVD, x, unused), unused);
	if (type == HOD_PRED)
		return truth(k, with(k, VPCMPGTD, x, 0));
	return plain(type == HOD_BF16 ? with(k, VPSLLVD, x, unused) : x);
}

static struct term narrow_to_f16(struct cook *k)
{
	return (struct term){ compute(k, VCVTPS2PH, k->x.value, HOD_NONE, HOD_NONE, 0), HOD_NONE,
			      true };
}

/* Signed integers share the loops that do not depend on the sign. */
static const struct hod_jit_recipe recipes[] = {
	{ HOD_ADD, HOD_F32, of_two, VADDPS, 0 },
	{ HOD_SUBTRACT, HOD_F32, of_two, VSUBPS, 0 },
	{ HOD_MULTIPLY, HOD_F32, of_two, VMULPS, 0 },
	{ HOD_DIVIDE, HOD_F32, of_two, VDIVPS, 0 },
	{ HOD_FMA, HOD_F32, multiply_add, VFMADD231PS, 0 },
	{ HOD_MAXIMUM, HOD_F32, extreme, VMAXPS, 0 },
	{ HOD_MINIMUM, HOD_F32, extreme, VMINPS, 0 },
	{ HOD_NEGATE, HOD_F32, with_detail, VPXOR, SIGN },
	{ HOD_ABS, HOD_F32, with_detail, VPAND, ~SIGN },
	{ HOD_SQRT, HOD_F32, of_one, VSQRTPS, 0 },
	{ HOD_RSQRT, HOD_F32, reciprocal_root, VSQRTPS, 0 },
	{ HOD_FLOOR, HOD_F32, of_one, VROUNDPS, ROUND_DOWN },
	{ HOD_CEIL, HOD_F32, of_one, VROUNDPS, ROUND_UP },
	{ HOD_ROUND_EVEN, HOD_F32, of_one, VROUNDPS, ROUND_EVEN },
	{ HOD_IS_FINITE, HOD_F32, is_finite, VPCMPGTD, 0 },
	{ HOD_LANES_EQ, HOD_F32, compare_floats, VCMPPS, CMP_EQ },
	{ HOD_LANES_NE, HOD_F32, compare_floats, VCMPPS, CMP_NE },
	{ HOD_LANES_LT, HOD_F32, compare_floats, VCMPPS, CMP_LT },
	{ HOD_LANES_LE, HOD_F32, compare_floats, VCMPPS, CMP_LE },
	{ HOD_LANES_ORDER_KEY, HOD_F32, order_key, VPXOR, 0 },
	{ HOD_ADD, HOD_BF16, of_two_bf16, VADDPS, 0 },
	{ HOD_SUBTRACT, HOD_BF16, of_two_bf16, VSUBPS, 0 },
	{ HOD_MULTIPLY, HOD_BF16, of_two_bf16, VMULPS, 0 },
	{ HOD_DIVIDE, HOD_BF16, of_two_bf16, VDIVPS, 0 },
	{ HOD_LANES_ROUND, HOD_BF16, round_to_bf16, VPAND, 0 },
	{ HOD_SELECT, HOD_U32, choose, VBLENDVPS, 0 },
	{ HOD_ADD, HOD_U32, of_two, VPADDD, 0 },
	{ HOD_SUBTRACT, HOD_U32, of_two, VPSUBD, 0 },
	{ HOD_MULTIPLY, HOD_U32, of_two, VPMULLD, 0 },
	{ HOD_MULHI, HOD_S32, multiply_high, VPMULDQ, 0 },
	{ HOD_MULHI, HOD_U32, multiply_high, VPMULUDQ, 0 },
	{ HOD_NEGATE, HOD_U32, negate, VPSUBD, 0 },
	{ HOD_AND, HOD_U32, logical, VPAND, 0 },
	{ HOD_OR, HOD_U32, logical, VPOR, 0 },
	{ HOD_XOR, HOD_U32, logical, VPXOR, 0 },
	{ HOD_NOT, HOD_U32, with_detail, VPXOR, UINT32_MAX },
	{ HOD_SHIFT_LEFT, HOD_U32, of_two, VPSLLVD, 0 },
	{ HOD_SHIFT_RIGHT_LOGICAL, HOD_U32, of_two, VPSRLVD, 0 },
	{ HOD_SHIFT_RIGHT_ARITHMETIC, HOD_U32, of_two, VPSRAVD, 0 },
	{ HOD_MAXIMUM, HOD_U32, of_two, VPMAXUD, 0 },
	{ HOD_MINIMUM, HOD_U32, of_two, VPMINUD, 0 },
	{ HOD_MAXIMUM, HOD_S32, of_two, VPMAXSD, 0 },
	{ HOD_MINIMUM, HOD_S32, of_two, VPMINSD, 0 },
	{ HOD_LANES_EQ, HOD_U32, compare_integers, VPCMPEQD, 0 },
	{ HOD_LANES_NE, HOD_U32, compare_integers, VPCMPEQD, 0 },
	{ HOD_LANES_LT, HOD_U32, compare_integers, VPCMPGTD, 0 },
	{ HOD_LANES_LE, HOD_U32, compare_integers, VPCMPGTD, 0 },
	{ HOD_LANES_EQ, HOD_S32, compare_integers, VPCMPEQD, 0 },
	{ HOD_LANES_NE, HOD_S32, compare_integers, VPCMPEQD, 0 },
	{ HOD_LANES_LT, HOD_S32, compare_integers, VPCMPGTD, 0 },
	{ HOD_LANES_LE, HOD_S32, compare_integers, VPCMPGTD, 0 },
	{ HOD_CONVERT, HOD_S32, of_one, VCVTDQ2PS, HOD_F32 },
	{ HOD_CONVERT, HOD_U32, from_unsigned, VCVTDQ2PS, HOD_F32 },
	{ HOD_CONVERT, HOD_F32, to_signed, VCVTTPS2DQ, HOD_S32 },
	{ HOD_LANES_WIDEN, HOD_PRED, widen, VPMOVZXBD, 0 },
	{ HOD_LANES_WIDEN, HOD_S8, widen, VPMOVSXBD, 0 },
	{ HOD_LANES_WIDEN, HOD_U8, widen, VPMOVZXBD, 0 },
	{ HOD_LANES_WIDEN, HOD_S16, widen, VPMOVSXWD, 0 },
	{ HOD_LANES_WIDEN, HOD_U16, widen, VPMOVZXWD, 0 },
	{ HOD_LANES_WIDEN, HOD_BF16, widen, VPMOVZXWD, 0 },
	{ HOD_LANES_WIDEN, HOD_F16, widen, VCVTPH2PS, 0 },
	{ HOD_LANES_NARROW, HOD_U8, with_detail, VPAND, 0xff },
	{ HOD_LANES_NARROW, HOD_U16, with_detail, VPAND, 0xffff },
	{ HOD_LANES_NARROW, HOD_BF16, with_detail, VPSRLVD, 16 },
	{ HOD_LANES_NARROW, HOD_F16, narrow_to_f16, VCVTPS2PH, 0 },
};

const struct hod_jit_recipe *hod_jit_recipe(const struct hod_cpu *cpu, hod_lanes_fn *loop)
{
	for (size_t i = 0; cpu->level >= HOD_CPU_AVX2 && i < HOD_ARRAY_SIZE(recipes); i++) {
		const struct hod_jit_recipe *recipe = &recipes[i];

		if (loop == (recipe->op == HOD_CONVERT ?
				     cpu->lanes.convert[recipe->type][recipe->detail] :
				     cpu->lanes.apply[recipe->op][recipe->type]))
			return recipe;
	}
	return NULL;
}

static struct term term_of(struct hod_jit_body *body, const struct term *results,
			   struct hod_jit_source source)
{
	if (source.kind == HOD_JIT_STEP)
		return results[source.number];
	if (source.kind == HOD_JIT_NOTHING)
		return plain(HOD_NONE);
	return plain(leaf(body, source.kind == HOD_JIT_OPERAND ? HOD_JIT_READ : HOD_JIT_SPLAT,
			  source.number));
}

bool hod_jit_expand(struct hod_jit_body *body)
{
	struct term results[HOD_JIT_MAX_STEPS];
	struct cook k = { .body = body };

	for (int i = 0; i < body->loop->n_steps; i++) {
		const struct hod_jit_step *step = &body->loop->steps[i];

		k.recipe = step->recipe;
		k.x = term_of(body, results, step->args[0]);
		k.y = term_of(body, results, step->args[1]);
		k.z = term_of(body, results, step->args[2]);
		results[i] = step->recipe->make(&k);
		if (step->result != HOD_NONE)
			add(body, (struct hod_jit_value){ results[i].packed ? HOD_JIT_WRITE_F16 :
									      HOD_JIT_WRITE,
							  VMOVUPS_STORE, results[i].value, HOD_NONE,
							  HOD_NONE, step->result });
	}
	return !k.failed;
}
