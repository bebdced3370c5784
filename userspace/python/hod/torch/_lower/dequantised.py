# SPDX-License-Identifier: MIT
"""Weights that the graph makes of narrow codes, as tables and as factors of products."""

import functools

import torch

from . import ops
from .call import Call, rule
from .gather import take
from .value import Value, apply

_MOVES = ("concatenate", "reshape", "transpose")
# Each row of their results comes from the same row of their operands.
_BY_ROWS = ("and", "convert", "multiply", "shift-right-logical", "subtract")
# More steps than any dequantisation has.
_DEEPEST = 24
# Up to so many rows, a product is bound by its weights and not by the arithmetic.
_FEW_ROWS = 32
# Up to so many, the CPU multiplies bytes faster than floats; and so many share a power of two.
_ROWS_OF_BYTES, _WORD = 4, 8
_EXPONENT_BITS, _LEAST_EXPONENT = 0xFF << 23, 32 << 23


class _CoarseScales(Value):
    """Those of weights that are so coarse that their user accepts activations of 8 bits."""

    __slots__ = ()


@rule("hod::coarse_scales")
def coarse_scales(call: Call, scales: Value) -> Value:
    if call.context.on_gpu:
        return scales
    return _CoarseScales("convert", [scales], torch.float32, scales.shape)


def _with(x: Value, operands: list[Value], shape: tuple[int, ...], dtype: torch.dtype) -> Value:
    return Value(x.opcode, operands, dtype, shape, **x.attributes)


def _keeps_rows(x: Value) -> bool:
    if x.opcode == "concatenate":
        return 0 not in x.attributes["dimensions"]
    if x.opcode == "broadcast":
        return bool(x.attributes["dimensions"][0] == 0)
    if x.opcode == "reshape":
        return bool(x.operands[0].shape[:1] == x.shape[:1])
    return x.opcode in _BY_ROWS


def take_rows(table: Value, index: Value) -> Value:
    """For a vector of indices. Of a table that is cast or dequantised, only those rows are."""

    @functools.cache
    def rows(x: Value, depth: int) -> Value:
        shape = x.resized(0, index.size)
        if x.opcode == "broadcast" and 0 not in x.attributes["dimensions"]:
            return _with(x, [*x.operands], shape, x.dtype)
        if depth and _keeps_rows(x):
            return _with(x, [rows(y, depth - 1) for y in x.operands], shape, x.dtype)
        return take(x, 0, index)

    return rows(table, _DEEPEST if index.size < table.shape[0] else 0)


def _is_scaled_codes(x: Value) -> bool:
    while x.opcode in _MOVES:
        x = x.operands[0]
    if x.opcode != "multiply":
        return False
    x = x.operands[0]
    while x.opcode in (*_MOVES, "subtract"):
        x = x.operands[0]
    if x.opcode == "convert":
        return bool(x.operands[0].dtype.itemsize == 1 or not x.operands[0].dtype.is_floating_point)
    return bool(x.opcode == "gather" and x.operands[0].opcode == "constant")


def _unrounded(x: Value, depth: int = _DEEPEST) -> Value | None:
    if x.opcode == "convert":
        source: Value = x.operands[0]
        return source if source.dtype == torch.float32 and _is_scaled_codes(source) else None
    if depth and x.opcode in _MOVES:
        operands = [y for part in x.operands if (y := _unrounded(part, depth - 1))]
        if len(operands) == len(x.operands):
            return _with(x, operands, x.shape, torch.float32)
    return None


def factors(x: Value, weight: Value) -> tuple[Value, Value]:
    """With few rows, a dequantised weight is not rounded to 16 bits before its product.

    The result is only more exact, and the kernel can then apply a scale once for a whole block.
    """
    is_narrow = weight.dtype in (torch.bfloat16, torch.float16)
    if is_narrow and x.rank == 2 and x.shape[0] <= _FEW_ROWS and (exact := _unrounded(weight)):
        return x.to(torch.float32), exact
    return x, weight


def _is_coarse(weight: Value) -> bool:
    """Whether it is a linear layer's, with such scales along the sum."""
    if weight.opcode != "transpose":
        return False
    x = weight.operands[0]
    while x.opcode in ("convert", "reshape"):
        x = x.operands[0]
    if x.opcode != "multiply":
        return False
    x = x.operands[1]
    while x.opcode in ("broadcast", "reshape"):
        x = x.operands[0]
    return type(x) is _CoarseScales


def activations(x: Value, weight: Value) -> Value:
    """For coarse weights, each eight become multiples of one power of two, up to 127 times it."""
    if x.rank != 2 or x.shape[0] > _ROWS_OF_BYTES or x.shape[1] % _WORD or not _is_coarse(weight):
        return x
    words = x.to(torch.float32).reshape((x.size // _WORD, _WORD))
    exponents = ops.reduce(words.bitcast(torch.int32) & _EXPONENT_BITS, "maximum", [1], keep=True)
    unit = ops.maximum(exponents, _LEAST_EXPONENT).bitcast(torch.float32) * (1 / 64)
    multiples = ops.clamp(apply("round-nearest-even", words / unit), -127, 127)
    return (multiples * unit).reshape(x.shape).to(x.dtype)
