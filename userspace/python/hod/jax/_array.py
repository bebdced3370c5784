# SPDX-License-Identifier: MIT
"""Arrays whose values lie in the store, and conversions between NumPy's arrays and JAX's."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from .. import _dtypes
from .._dtypes import Element
from .._store import Value
from . import _dispatch


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key)


@functools.cache
def _placement(on_host: bool) -> tuple[jax.sharding.Sharding, list[Any]]:
    device, kind = jax.local_devices(backend="cpu")[0], "pinned_host" if on_host else None
    return jax.sharding.make_single_device_sharding(device, memory_kind=kind), [device]


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    """All about an Array but its value. Its type, in `aval`, may be too `wide` for JAX.

    It lies in the file `path`, or has a `source`: a token for a function and the tree of its
    results, and its number among those.
    """

    aval: Any
    element: Element
    wide: bool
    on_host: bool
    path: str | None
    source: tuple[object, int] | None

    @staticmethod
    def of(
        shape: tuple[int, ...],
        element: Element,
        weak: bool = False,
        on_host: bool = False,
        path: str | None = None,
        source: tuple[object, int] | None = None,
    ) -> "Layout":
        aval = _dispatch.array_type(shape, element.dtype, weak, on_host)
        wide = element.dtype.name in ("int64", "uint64", "float64", "complex128")
        return Layout(aval, element, wide, on_host, path, source)

    def seen_by_jax(self) -> Any:
        if not self.wide:
            return self.aval
        return self.aval.update(dtype=jax.dtypes.canonicalize_dtype(self.aval.dtype))

    def to_jax(self, values: NDArray[Any]) -> jax.Array:
        """Hands `values`, which may be a part of the array, over to JAX."""
        aval = self.seen_by_jax()
        if self.wide:
            values = _dtypes.narrow(values, aval.dtype)
        if values.shape != aval.shape:
            aval = aval.update(shape=values.shape)
        return _dispatch.put(aval, values, *_placement(self.on_host), self.on_host)

    def fetch(self, value: Value) -> jax.Array:
        return self.to_jax(value.read(self.element, self.aval.shape))


class Array(jax.Array):
    """An array that lies in a hod.jit function's memory, or in a file.

    hod.jit uses it where it is. To NumPy and JAX it is an ordinary array, of which each use reads
    a copy that is not kept.
    """

    __module__ = "hod"
    __slots__ = ("__weakref__", "_layout", "_narrowed", "_stored")
    __array_priority__ = 100
    _narrowed: Value  # Once hod.jit has needed a wide array in JAX's type.

    def __init__(self, value: Value, layout: Layout) -> None:
        self._stored = value
        self._layout = layout

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._layout.aval.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.element.dtype

    @property
    def weak_type(self) -> bool:
        return bool(self._layout.aval.weak_type)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def sharding(self) -> jax.sharding.Sharding:
        return _placement(self._committed)[0]

    @property
    def committed(self) -> bool:
        return self._layout.on_host

    _committed = committed

    @property
    def aval(self) -> Any:
        return self._layout.seen_by_jax()

    def block_until_ready(self) -> "Array":
        self._stored.wait()
        return self

    def copy_to_host_async(self) -> None:
        pass

    def delete(self) -> None:
        self._stored.drop()

    def is_deleted(self) -> bool:
        return not self._stored.is_live()

    def __array__(
        self, dtype: Any = None, context: None = None, copy: bool | None = None
    ) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a hod.Array cannot be read without a copy")
        return np.asarray(self._stored.read(self._layout.element, self.shape), dtype)

    def __jax_array__(self) -> jax.Array:
        return self._layout.fetch(self._stored)

    def __getitem__(self, index: Any) -> Any:
        """Reads only the rows that the first index takes, as the array may not fit in memory."""
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        rows = (
            _rows(first, self.shape[0]) if self.shape and self._layout.element.bits >= 8 else None
        )
        if rows is None:
            return self.__jax_array__()[index]
        shape = (len(rows), *self.shape[1:])
        part = self._stored.read(self._layout.element, shape, rows.start * math.prod(shape[1:]))
        return self._layout.to_jax(part)[slice(None) if isinstance(first, slice) else 0, *rest]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __reduce__(self) -> Any:
        exact = self.aval.dtype == self.dtype
        return (self.__jax_array__() if exact else np.asarray(self)).__reduce__()

    def __repr__(self) -> str:
        where = f", in {self._layout.path}" if self._layout.path else ""
        return f"hod.Array({self.dtype}{list(self.shape)}{', deleted' * self.is_deleted()}{where})"


def _rows(index: Any, count: int) -> range | None:
    """Those that a plain number or slice takes, if there are any and they are neighbours."""
    if type(index) is int and -count <= index < count:
        return range(index % count, index % count + 1)
    if isinstance(index, slice):
        bounds = (index.start, index.stop, index.step)
        if all(x is None or type(x) is int for x in bounds) and index.step in (None, 1):
            return range(count)[index] or None
    return None


def pieces(value: Any, dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
    """The elements of any array as `dtype`, in bounded memory if it is an Array.

    Such an Array's value is taken now, so that all pieces are of one value or an error is raised.
    """
    if isinstance(value, Array):
        parts = value._stored.pieces(value._layout.element, value.size)
        return (_dtypes.narrow(part, dtype) for part in parts)
    return (part for array in map(np.asarray, [value]) for part in _dtypes.pieces(array))


def _forward_method(name: str, convert: Callable[[Array], Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(convert(self), name)(*args, **kwargs)


def _forward_property(name: str) -> property:
    return property(lambda self: getattr(self.__jax_array__(), name))


def _forward_the_rest() -> None:
    """What jax.Array declares and Array does not define is done by a copy."""
    # These give Python's own objects, which need not lose what JAX's types would.
    exact = (
        "__bool__ __int__ __float__ __complex__ __index__ __format__ __str__ item tolist tobytes"
    )
    for name in exact.split():
        setattr(Array, name, _forward_method(name, np.asarray))
    names = {"devices", "__iter__", "__reversed__", "__dlpack__", "__dlpack_device__"}
    for name, member in vars(jax.Array).items():
        if getattr(member, "__isabstractmethod__", False) or name[0] != "_":
            names.add(name)
    for name in names - vars(Array).keys():
        if isinstance(vars(jax.Array).get(name), property):
            setattr(Array, name, _forward_property(name))
        else:
            setattr(Array, name, _forward_method(name, operator.methodcaller("__jax_array__")))


_forward_the_rest()
_dispatch.register_array_type(Array, Array.__jax_array__)
