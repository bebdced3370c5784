# SPDX-License-Identifier: MIT
"""Operations that read by index."""

from collections.abc import Sequence

import torch

from .. import ops
from ..call import Call, rule
from ..dequantised import take_rows
from ..gather import Selection, take, take_along, without_repeats
from ..value import Value, full, where


def selection(call: Call, x: Value, indices: Sequence[Value | None]) -> Selection:
    """PyTorch's own decompositions use the "unsafe" forms, for indices that need no check."""
    given = {d: index for d, index in enumerate(indices) if index}
    if call.name.startswith("_unsafe"):
        wrapped = {d: where(index < 0, index + x.shape[d], index) for d, index in given.items()}
        return Selection(x, wrapped)
    return Selection(x, {d: call.index(i, x.shape[d], wraps=True) for d, i in given.items()})


def corner(x: Value, shape: Sequence[int], but: int | None = None) -> Value:
    """The first elements of each dimension but one."""
    for dim, size in enumerate(shape):
        x = x if dim == but else x.slice(dim, 0, size)
    return x


def with_rank(x: Value) -> Value:
    """PyTorch indexes a scalar as if it had one dimension."""
    return x if x.rank else x.flatten()


@rule("index _unsafe_index")
def index(call: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    return selection(call, x, indices).read()


@rule("index_select")
def index_select(call: Call, x: Value, dim: int, index: Value) -> Value:
    x = with_rank(x)
    return take(x, dim, call.index(index, x.shape[dim]))


@rule("take")
def take_flat(call: Call, x: Value, index: Value) -> Value:
    return take(x.flatten(), 0, call.index(index, x.size, wraps=True))


@rule("gather")
def gather(call: Call, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    """Rows and experts are gathered by expanded indices, and hod must see that they move whole."""
    x, index = with_rank(x), with_rank(index)
    dim = x.dim(dim)
    table = without_repeats(corner(x, index.shape, dim), but=dim)
    places = call.index(without_repeats(index), x.shape[dim])
    return take_along(table, dim, places).broadcast_to(index.shape)


@rule("embedding")
def embedding(call: Call, table: Value, index: Value, *_: object) -> Value:
    return take_rows(table, call.index(index, table.shape[0]).flatten())


def frequencies(index: Value, count: int) -> Value:
    """How often each index occurs among them all."""
    return take(Selection(full([count], 0, torch.int32), {0: index}).write(1, "add"), 0, index)


@rule("embedding_dense_backward")
def embedding_backward(
    call: Call, grad: Value, index: Value, count: int, padding: int, scale_by_frequency: bool
) -> Value:
    if scale_by_frequency:
        grad = grad.widened() / frequencies(index, count).unsqueeze(-1)
    if padding >= 0:
        index = where(index.eq(padding), count, index)
    return Selection(full(call.shape, 0, call.dtype), {0: index}).write(grad, "add")


@rule("embedding_renorm")
def embedding_renorm(call: Call, table: Value, index: Value, most: float, order: float) -> Value:
    rows = Selection(table, {0: call.index(index, table.shape[0], wraps=True)})
    x = rows.read().widened()
    norm = ops.power(ops.total(ops.power(abs(x), order), [-1], keep=True), 1 / order)
    return rows.write(where(norm > most, x * (most / (norm + 1e-7)), x))
