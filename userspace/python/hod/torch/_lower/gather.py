# SPDX-License-Identifier: MIT
"""Gathers and scatters, as NumPy's advanced indexing and as `take_along_axis`.

Indices count from 0. Out of range, a gather reads the nearest element and a scatter writes nothing.
"""

import math
from collections.abc import Mapping

from . import ops
from .value import Operand, Shape, Value, cast, full, joint_shape

# How many instructions to look back for an expansion, and the element-wise ones to look through.
_DEPTH = 8
_ON_INDICES = {"add", "and", "compare", "convert", "multiply", "remainder", "select", "subtract"}


class Selection:
    """`x[indices]`, for an index array in each of some dimensions. `shape` is the result's."""

    def __init__(self, x: Value, indices: Mapping[int, Value]) -> None:
        self._x, self._dims = x, sorted(indices)
        batch = joint_shape(indices.values())
        dtype = max((index.dtype for index in indices.values()), key=lambda t: t.itemsize)
        parts = [indices[d].to(dtype).broadcast_to(batch) for d in self._dims]
        self._indices = ops.stack(parts, -1)
        # As in NumPy, the indices' dimensions come first unless the indexed ones are adjacent.
        first = self._dims[0] if self._dims[-1] - self._dims[0] < len(self._dims) else 0
        rest = [n for d, n in enumerate(x.shape) if d not in indices]
        self._windows = [d if d < first else d + len(batch) for d in range(len(rest))]
        self.shape: Shape = (*rest[:first], *batch, *rest[first:])

    def read(self) -> Value:
        x = self._x
        if not x.size:
            return full(self.shape, 0, x.dtype)
        return Value(
            "gather",
            [x, self._indices],
            x.dtype,
            self.shape,
            offset_dims=self._windows,
            collapsed_slice_dims=self._dims,
            start_index_map=self._dims,
            index_vector_dim=self._indices.rank - 1,
            slice_sizes=[1 if d in self._dims else n for d, n in enumerate(x.shape)],
        )

    def write(self, new: Operand, how: str = "set") -> Value:
        x, updates = self._x, cast(new, self._x.dtype).broadcast_to(self.shape)
        if not x.size or not updates.size:
            return x
        return Value(
            "scatter",
            [x, self._indices, updates],
            x.dtype,
            x.shape,
            update_window_dims=self._windows,
            inserted_window_dims=self._dims,
            scatter_dims_to_operand_dims=self._dims,
            index_vector_dim=self._indices.rank - 1,
            to_apply=ops.combiner(how, x.dtype),
        )


def take(x: Value, dim: int, index: Value) -> Value:
    return Selection(x, {x.dim(dim): index}).read()


def _is_repeated(x: Value, dim: int, depth: int = _DEPTH) -> bool:
    """Whether `x` is seen to be the same all along `dim`."""
    if x.shape[dim] == 1 or not depth:
        return x.shape[dim] == 1
    places: list[int] = x.attributes.get("dimensions", [])
    if x.opcode == "broadcast":
        return dim not in places or _is_repeated(x.operands[0], places.index(dim), depth - 1)
    if x.opcode == "transpose":
        return _is_repeated(x.operands[0], places[dim], depth - 1)
    if x.opcode == "reshape":
        source, span = x.operands[0], (math.prod(x.shape[:dim]), x.shape[dim])
        same = (d for d, n in enumerate(source.shape) if (math.prod(source.shape[:d]), n) == span)
        return any(_is_repeated(source, d, depth - 1) for d in same)
    return x.opcode in _ON_INDICES and all(_is_repeated(y, dim, depth - 1) for y in x.operands)


def without_repeats(x: Value, but: int | None = None) -> Value:
    """`x` with a size of 1 in each dimension that it was expanded along."""
    for dim in [d for d in range(x.rank) if d != but and x.size and _is_repeated(x, d)]:
        x = x.slice(dim, 0, 1)
    return x


def take_along(x: Value, dim: int, index: Value) -> Value:
    """In the other dimensions the two broadcast. Where `index` has a size of 1, slices move."""
    dim = x.dim(dim)
    shape = [x.shape[d] if n == 1 and d != dim else n for d, n in enumerate(index.shape)]
    if not x.size or not index.size:
        return full(shape, 0, x.dtype)
    whole = [d for d in range(x.rank) if d != dim and index.shape[d] == 1]
    shared = [d for d in range(x.rank) if d == dim or (d not in whole and x.shape[d] == 1)]
    own = [d for d in range(x.rank) if d not in whole + shared]
    kept = [d for d in range(x.rank) if d not in whole]
    return Value(
        "gather",
        [x, index.reshape(index.shape[d] for d in kept)],
        x.dtype,
        shape,
        offset_dims=whole,
        collapsed_slice_dims=shared,
        start_index_map=[dim],
        operand_batching_dims=own,
        start_indices_batching_dims=[kept.index(d) for d in own],
        index_vector_dim=len(kept),
        slice_sizes=[n if d in whole else 1 for d, n in enumerate(x.shape)],
    )


def put_along(x: Value, dim: int, index: Value, new: Operand, how: str = "set") -> Value:
    """The mirror image of `take_along`."""
    if not x.size or not index.size:
        return x
    dim = x.dim(dim)
    others = [d for d in range(x.rank) if d != dim]
    return Value(
        "scatter",
        [x, index, cast(new, x.dtype).broadcast_to(index.shape)],
        x.dtype,
        x.shape,
        update_window_dims=[],
        inserted_window_dims=[dim],
        scatter_dims_to_operand_dims=[dim],
        input_batching_dims=others,
        scatter_indices_batching_dims=others,
        index_vector_dim=index.rank,
        to_apply=ops.combiner(how, x.dtype),
    )
