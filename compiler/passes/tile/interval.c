// SPDX-License-Identifier: MIT
#include "compiler/passes/tile/interval.h"

/* More than bf16's rounding and any library function's error, and than f16's subnormals. */
#define ERROR 0.02
#define TINY 1e-4
/* The exponential of less is zero in every type. */
#define NO_EXPONENTIAL (-800)
/* Integers up to this are exact in a double. */
#define EXACT_INTEGER 0x1p52

static const struct hod_interval unknown = { -INFINITY, INFINITY, true };

static struct hod_interval between(double low, double high)
{
	return isnan(low) || isnan(high) ? unknown : (struct hod_interval){ low, high, false };
}

struct hod_interval hod_interval_any(enum hod_type type)
{
	double half = (double)(UINT64_C(1) << (hod_type_bits(type) - 1));

	if (type == HOD_PRED)
		return between(0, 1);
	if (hod_type_is_float(type))
		return unknown;
	return hod_type_is_signed(type) ? between(-half, half - 1) : between(0, 2 * half - 1);
}

struct hod_interval hod_interval_union(struct hod_interval a, struct hod_interval b)
{
	return (struct hod_interval){ fmin(a.low, b.low), fmax(a.high, b.high), a.nan || b.nan };
}

/* No less than what @value is rounded to. Zero is exact, and no rounding changes a sign. */
static double round_up(double value, double largest)
{
	if (value > 0)
		return value * (1 + ERROR) > largest ? INFINITY : fmax(value * (1 + ERROR), TINY);
	if (value > -TINY)
		return 0;
	return isinf(value) ? value : fmax(value, -largest) * (1 - ERROR);
}

struct hod_interval hod_interval_round(struct hod_interval x, enum hod_type type)
{
	struct hod_interval all = hod_interval_any(type);
	double largest;

	if (!hod_type_is_float(type))
		return x.nan || x.low < fmax(all.low, -EXACT_INTEGER) ||
				       x.high > fmin(all.high, EXACT_INTEGER) ?
			       all :
			       between(floor(x.low), ceil(x.high));
	largest = hod_float_value(type, hod_float_largest(type));
	return (struct hod_interval){ -round_up(-x.low, largest), round_up(x.high, largest),
				      x.nan };
}

static bool has_zero(struct hod_interval x)
{
	return x.low <= 0 && x.high >= 0;
}

struct hod_interval hod_interval_product(struct hod_interval a, struct hod_interval b)
{
	double corners[] = { a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high };

	if (a.nan || b.nan || (has_zero(a) && !hod_interval_is_finite(b)) ||
	    (has_zero(b) && !hod_interval_is_finite(a)))
		return unknown;
	return between(fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3])),
		       fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3])));
}

static struct hod_interval add(struct hod_interval a, struct hod_interval b)
{
	if (a.nan || b.nan || isnan(a.low + b.high) || isnan(a.high + b.low))
		return unknown;
	return between(a.low + b.low, a.high + b.high);
}

static struct hod_interval negate(struct hod_interval x)
{
	return (struct hod_interval){ -x.high, -x.low, x.nan };
}

/* Rounding a partial sum adds no more than its last term did. */
struct hod_interval hod_interval_sum(struct hod_interval x, int64_t count, enum hod_type type)
{
	struct hod_interval sum =
		hod_interval_round(hod_interval_product(x, between(0, 2 * (double)count)), type);

	return hod_interval_is_finite(sum) ? sum : hod_interval_any(type);
}

static struct hod_interval compare(int direction, struct hod_interval a, struct hod_interval b)
{
	bool apart = a.high < b.low || b.high < a.low;
	bool same = a.low == a.high && hod_interval_is(b, a.low);

	switch (a.nan || b.nan ? HOD_NONE : direction) {
	case HOD_EQ:
		return between(same, !apart);
	case HOD_NE:
		return between(apart, !same);
	case HOD_LT:
		return between(a.high < b.low, a.low < b.high);
	case HOD_LE:
		return between(a.high <= b.low, a.low <= b.high);
	case HOD_GT:
		return compare(HOD_LT, b, a);
	case HOD_GE:
		return compare(HOD_LE, b, a);
	default:
		return between(0, 1);
	}
}

static struct hod_interval maximum(struct hod_interval a, struct hod_interval b)
{
	return a.nan || b.nan ? unknown : between(fmax(a.low, b.low), fmax(a.high, b.high));
}

static struct hod_interval minimum(struct hod_interval a, struct hod_interval b)
{
	return negate(maximum(negate(a), negate(b)));
}

static struct hod_interval exponential(struct hod_interval x)
{
	return x.nan ? unknown :
		       between(exp(x.low), x.high < NO_EXPONENTIAL ? 0 : fmax(exp(x.high), TINY));
}

/* A number too small to be normal may count as zero. */
static struct hod_interval logarithm(struct hod_interval x)
{
	if (x.nan || x.low < 0)
		return unknown;
	return between(x.low < TINY ? -INFINITY : log(x.low),
		       x.high == 0 ? -INFINITY : log(fmax(x.high, TINY)));
}

static struct hod_interval magnitude(struct hod_interval x)
{
	return x.nan ? unknown : between(fmax(fmax(x.low, -x.high), 0), fmax(-x.low, x.high));
}

static struct hod_interval integer_quotient(struct hod_interval a, struct hod_interval b)
{
	if (b.low <= 0)
		return unknown;
	return between(trunc(fmin(a.low / b.low, a.low / b.high)),
		       trunc(fmax(a.high / b.low, a.high / b.high)));
}

static struct hod_interval integer_remainder(struct hod_interval a, struct hod_interval b)
{
	struct hod_interval quotient = integer_quotient(a, b);

	if (a.low < 0 || quotient.nan)
		return unknown;
	if (b.low != b.high || quotient.low != quotient.high)
		return between(0, b.high - 1);
	return between(fmod(a.low, b.low), fmod(a.high, b.low));
}

/* Operations whose exact result is then rounded. */
static struct hod_interval arithmetic(const struct hod_node *node, const struct hod_interval *args)
{
	bool whole = !hod_type_is_float(node->type);

	switch (node->op) {
	case HOD_CONVERT:
		return node->type == HOD_PRED ? compare(HOD_NE, args[0], between(0, 0)) : args[0];
	case HOD_NEGATE:
		return negate(args[0]);
	case HOD_ABS:
		return magnitude(args[0]);
	case HOD_SIGN:
		return whole ? between(hod_compare(args[0].low, 0), hod_compare(args[0].high, 0)) :
			       unknown;
	case HOD_ADD:
		return add(args[0], args[1]);
	case HOD_SUBTRACT:
		return add(args[0], negate(args[1]));
	case HOD_MULTIPLY:
		return hod_interval_product(args[0], args[1]);
	case HOD_DIVIDE:
		if (whole)
			return integer_quotient(args[0], args[1]);
		if (has_zero(args[1]) || args[1].nan)
			return unknown;
		return hod_interval_product(args[0], between(1 / args[1].high, 1 / args[1].low));
	case HOD_REMAINDER:
		return whole ? integer_remainder(args[0], args[1]) : unknown;
	case HOD_LOG:
		return logarithm(args[0]);
	case HOD_EXP:
		return exponential(args[0]);
	case HOD_TANH:
		return args[0].nan ? unknown : between(-1, 1);
	case HOD_SIN:
	case HOD_COS:
		return hod_interval_is_finite(args[0]) ? between(-1, 1) : unknown;
	case HOD_LOGISTIC:
		return args[0].nan ? unknown : between(0, args[0].high < NO_EXPONENTIAL ? 0 : 1);
	default:
		return unknown;
	}
}

static struct hod_interval constant(const struct hod_node *node)
{
	double value = hod_type_is_float(node->type) ?
			       hod_float_value(node->type, node->bits) :
			       (double)hod_bits_to_index(node->type, node->bits);

	return hod_type_is_float(node->type) ?
		       between(value, value) :
		       hod_interval_round(between(value, value), node->type);
}

struct hod_interval hod_interval_of_node(const struct hod_node *node,
					 const struct hod_interval *args)
{
	bool logical = node->type == HOD_PRED;

	if (node->kind == HOD_NODE_CONSTANT)
		return constant(node);
	switch (node->op) {
	case HOD_SELECT:
		if (args[0].low == args[0].high)
			return args[args[0].low > 0 ? 1 : 2];
		return hod_interval_union(args[1], args[2]);
	case HOD_COMPARE:
		return compare(node->detail, args[0], args[1]);
	case HOD_IS_FINITE:
		return between(hod_interval_is_finite(args[0]), 1);
	case HOD_MAXIMUM:
		return maximum(args[0], args[1]);
	case HOD_MINIMUM:
		return minimum(args[0], args[1]);
	case HOD_OR:
		return logical ? maximum(args[0], args[1]) : hod_interval_any(node->type);
	case HOD_AND:
		return logical ? minimum(args[0], args[1]) : hod_interval_any(node->type);
	case HOD_NOT:
		return logical ? between(1 - args[0].high, 1 - args[0].low) :
				 hod_interval_any(node->type);
	default:
		return hod_interval_round(arithmetic(node, args), node->type);
	}
}
