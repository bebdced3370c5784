# SPDX-License-Identifier: MIT
"""Products of matrices, and the grouped ones of a mixture of experts."""

import torch

from .. import dequantised, dtypes, ops
from ..call import Call, Unsupported, rule
from ..dtypes import Scalar
from ..products import batched_product, einsum, precision
from ..value import Value

_SPECS = {(1, 1): "k,k->", (2, 1): "mk,k->m", (2, 2): "mk,kn->mn"}


def _holding(dtype: torch.dtype, factor: Value) -> torch.dtype:
    """A dot's result is never narrower than its factors."""
    return factor.dtype if factor.dtype.itemsize > dtype.itemsize else dtype


def _product(call: Call, x: Value, y: Value, dtype: torch.dtype) -> Value:
    tf32 = call.context.tf32_products
    if call.name == "addbmm":
        return einsum("bmk,bkn->mn", x, y, dtype, tf32)
    if x.rank == 3:
        return batched_product(x, y, dtype, tf32)
    x, y = dequantised.factors(x, y)
    x = dequantised.activations(x, y)
    return einsum(_SPECS[x.rank, y.rank], x, y, _holding(dtype, x), tf32)


@rule("_int_mm bmm dot mm mv vdot")
def product(call: Call, x: Value, y: Value, out_dtype: object = None) -> Value:
    return _product(call, x.conj() if call.name == "vdot" else x, y, call.dtype)


@rule("addbmm addmm addmv baddbmm")
def product_and_sum(
    call: Call,
    bias: Value,
    x: Value,
    y: Value,
    out_dtype: object = None,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Value:
    z = _product(call, x, y, dtypes.wide(call.dtype))
    z = z if alpha == 1 else z * alpha
    if beta == 0:  # Then not even a NaN of the bias counts.
        return z
    return z + (bias if beta == 1 else bias.to(z.dtype) * beta)


def _ragged(call: Call, x: Value, y: Value, ends: Value, dtype: torch.dtype) -> Value:
    """[m, k] by [groups, k, n] with m in groups, or [m, k] by [k, n] with k in groups."""
    ends = ends.to(torch.int32)
    sizes = ends - ops.pad(ends, 0, {0: (1, -1)})
    rows = y.rank == 3
    x, y = dequantised.factors(x, y)
    shape = (x.shape[0], y.shape[-1]) if rows else (ends.size, x.shape[0], y.shape[-1])
    return Value(
        "ragged-dot",
        [x, y, sizes],
        _holding(dtype, x),
        shape,
        lhs_contracting_dims=[1],
        rhs_contracting_dims=[y.rank - 2],
        lhs_ragged_dims=[0 if rows else 1],
        rhs_group_dims=[0] if rows else [],
        **precision(x, call.context.tf32_products),
    )


@rule("_grouped_mm transformers::grouped_mm_fallback")
def grouped(
    call: Call,
    x: Value,
    y: Value,
    ends: Value | None = None,
    bias: Value | None = None,
    out_dtype: object = None,
) -> Value:
    if bias:
        raise Unsupported("grouped_mm with a bias", "add the bias to its result")
    if not ends:
        return _product(call, x, y, call.dtype)
    if x.rank == 3:
        return _ragged(call, y.swap(), x.swap(), ends, call.dtype).swap()
    # hod runs a gradient of the weights as a grouped dot only if its sums are wide.
    return _ragged(call, x, y, ends, call.dtype if y.rank == 3 else dtypes.wide(call.dtype))


@rule("transformers::grouped_mm_fallback_backward")
def grouped_backward(
    call: Call, x: Value, weights: Value, ends: Value, grad: Value
) -> tuple[Value, Value]:
    return (
        _ragged(call, grad, weights.swap(), ends, x.dtype),
        _ragged(call, x.swap(), grad, ends, dtypes.wide(x.dtype)),
    )
