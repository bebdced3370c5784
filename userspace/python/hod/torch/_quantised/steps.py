# SPDX-License-Identifier: MIT
"""The steps of a dequantisation, and the nodes of recipes that apply them.

Each acts on the last two dimensions, so it can be applied to a whole stack of experts at once.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._stacks import batched
from .._values import Leaf, Node, Op, Step

# Rows and columns that share a scale. The last block in either direction may be smaller.
Block = tuple[int, int]

_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def _resized(shape: Sequence[int], dim: int, size: int) -> tuple[int, ...]:
    return tuple(size if d == dim % len(shape) else n for d, n in enumerate(shape))


def _node(
    function: Callable[..., Any], shape: Sequence[int], dtype: torch.dtype, first: Node, *rest: Any
) -> Op:
    return Op(tuple(shape), dtype, Step(function, rest), first)


def reinterpreted(leaf: Leaf, shape: Sequence[int], dtype: torch.dtype | None = None) -> Leaf:
    """The same bytes."""
    return dataclasses.replace(leaf, shape=tuple(shape), dtype=dtype or leaf.dtype)


@batched
def _unpack(words: torch.Tensor, bits: int, dim: int, size: int, interleave: bool) -> torch.Tensor:
    count = 8 * words.itemsize // bits
    if count == 1:
        return words.narrow(dim, 0, size)
    if count == 2:
        fields = torch.stack([words & ((1 << bits) - 1), words >> bits], dim)
    else:
        places = [i % 2 * count // 2 + i // 2 if interleave else i for i in range(count)]
        shifts = torch.tensor([bits * i for i in places], dtype=words.dtype, device=words.device)
        fields = (words.unsqueeze(dim) >> shifts.view(count, *[1] * (-dim - 1))) & ((1 << bits) - 1)
    return fields.flatten(dim - 1, dim).narrow(dim, 0, size)


def unpacked(
    words: Node, bits: int, dim: int = -1, size: int | None = None, interleave: bool = False
) -> Node:
    """The first `size` unsigned fields along `dim`, from each word's lowest bits up.

    With `interleave`, a word has its even fields in its low half and the odd ones above.
    """
    size = size or words.shape[dim] * 8 * words.dtype.itemsize // bits
    shape = _resized(words.shape, dim, size)
    return _node(_unpack, shape, words.dtype, words, bits, dim, size, interleave)


@batched
def _increment(fields: torch.Tensor, bits: int) -> torch.Tensor:
    return (fields + 1) & ((1 << bits) - 1)


def incremented(fields: Node, bits: int) -> Node:
    """The largest becomes 0."""
    return _node(_increment, fields.shape, fields.dtype, fields, bits)


@batched
def _decode_e2m1(fields: torch.Tensor) -> torch.Tensor:
    values = [*_E2M1, *(-x for x in _E2M1)]
    return torch.tensor(values, dtype=torch.float32, device=fields.device)[fields.int()]


def e2m1(pairs: Node) -> Node:
    """The 4-bit floats in bytes, the low half of each first."""
    fields = unpacked(pairs, 4)
    return _node(_decode_e2m1, fields.shape, torch.float32, fields)


@batched
def _select(grid: torch.Tensor, groups: torch.Tensor, dim: int) -> torch.Tensor:
    if groups.dim() == 1:
        return grid.index_select(dim, groups)
    index = groups.long().unsqueeze(-3 - dim)
    return grid.gather(dim, index.expand(_resized(grid.shape, dim, groups.shape[-1])))


def selected(grid: Node, groups: Node, dim: int) -> Node:
    """For each row or column of a weight, that of `grid` which its group has."""
    return _node(
        _select, _resized(grid.shape, dim, groups.shape[-1]), grid.dtype, grid, groups, dim
    )


def _in_blocks(x: torch.Tensor, grid: torch.Tensor, block: Block) -> tuple[torch.Tensor, ...]:
    """Both in shapes that broadcast. Where the blocks are uneven, `grid` is repeated instead."""
    for dim, size in zip((-2, -1), block):
        if grid.shape[dim] > 1 and x.shape[dim] % size:
            grid = grid.repeat_interleave(size, dim).narrow(dim, 0, x.shape[dim])
    shape, sparse = list(x.shape[:-2]), list(x.shape[:-2])
    for size, count in zip(x.shape[-2:], grid.shape[-2:]):
        is_split = 1 < count < size
        shape += [count, size // count] if is_split else [size]
        sparse += [count, 1] if is_split else [count]
    return x.reshape(shape), grid.reshape(sparse)


@batched
def _scale(
    codes: torch.Tensor, scales: torch.Tensor, zeros: torch.Tensor | int, block: Block
) -> torch.Tensor:
    x, factors = _in_blocks(codes, scales.float(), block)
    x = x.float()
    if isinstance(zeros, torch.Tensor):
        x = x - _in_blocks(codes, zeros.float(), block)[1]
    elif zeros:
        x = x - zeros
    return (x * factors).reshape(codes.shape)


def scaled(codes: Node, scales: Node, block: Block, zeros: Node | int = 0) -> Node:
    """(codes - zeros) * scales, in f32, with a scale and a zero point for each block."""
    return _node(_scale, codes.shape, torch.float32, codes, scales, zeros, block)


# To eager PyTorch it is a cast. _lower/dequantised.py says what it allows a product to do.
torch.library.define("hod::coarse_scales", "(Tensor scales) -> Tensor")
torch.library.impl(
    "hod::coarse_scales", "CompositeExplicitAutograd", lambda x: x.to(torch.float32, copy=True)
)


@batched
def _mark_coarse(scales: torch.Tensor) -> torch.Tensor:
    return torch.ops.hod.coarse_scales(scales)  # type: ignore[no-any-return]


def coarse(scales: Node) -> Node:
    """Scales of 16 bits, whose weights may meet activations that are rounded to 8 bits."""
    return _node(_mark_coarse, scales.shape, torch.float32, scales)


@batched
def _transpose(x: torch.Tensor) -> torch.Tensor:
    return x.mT


def transposed(x: Node) -> Node:
    return _node(_transpose, (*x.shape[:-2], x.shape[-1], x.shape[-2]), x.dtype, x)
