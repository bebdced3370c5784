# SPDX-License-Identifier: MIT
"""The process's store, and the values in it. The rules are those of hod_store.h.

Python may run a signal handler, or raise KeyboardInterrupt, between any two lines of this package.
So all that the store knows is kept in C, where each call either happens or does not, and nothing
here holds a lock.
"""

import ctypes
import errno
import functools
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _native
from ._dlpack import DeviceBytes
from ._dtypes import Element
from ._errors import Error

# A wait in C lasts this long at most, and then lets Python take its signals.
WAIT_MILLISECONDS = 50
# Likewise for a read.
_READ_BYTES = 64 << 20
# JAX takes over memory that is aligned so, and copies any other.
_ALIGNMENT = 64
# Of enum hod_value_state.
_READY, _LENT, _PENDING = 1, 2, 3

_made: dict[None, ctypes.c_void_p] = {}


class Value(int):
    """The number of a value, which is dropped with this object."""

    __slots__ = ()

    def is_live(self) -> bool:
        return _native.quick().hod_store_get_state(store(), self) in (_READY, _LENT, _PENDING)

    def drop(self) -> None:
        _native.quick().hod_store_drop(store(), self)

    def wait(self) -> None:
        """Returns once it is computed, or raises what a read would."""
        if _native.quick().hod_store_get_state(store(), self) != _READY:
            self.read_bytes(0, 0)

    def read_bytes(self, offset: int, size: int) -> NDArray[np.uint8]:
        memory = np.empty(size + _ALIGNMENT, np.uint8)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
        start = -address % _ALIGNMENT
        self.read_to(address + start, offset, size)
        return memory[start : start + size]

    def read_to(self, address: int, offset: int, size: int) -> None:
        for done in range(0, max(size, 1), _READ_BYTES):  # Even an empty value may have ended.
            count = min(size - done, _READ_BYTES)
            wait("store_read", store(), self, offset + done, address + done, count)

    def read(self, element: Element, shape: tuple[int, ...], first: int = 0) -> NDArray[Any]:
        """A new array of its elements from number `first` on, which must begin a byte."""
        data = self.read_bytes(element.bytes_of(first), element.bytes_of(math.prod(shape)))
        return element.unpack(data, shape)

    def copy_to(self, place: DeviceBytes) -> bool:
        """Copies it within a GPU, if it lies in a session there."""
        try:
            wait("store_read_to_device", store(), self, place.address, place.nbytes)
        except Error as error:
            if error.errno != errno.ENOTSUP:
                raise
            return False
        return True

    def pieces(self, element: Element, count: int) -> Iterator[NDArray[Any]]:
        """Its `count` elements, in bounded memory."""
        for first in range(0, max(count, 1), _dtypes.PIECE_ELEMENTS):
            yield self.read(element, (min(count - first, _dtypes.PIECE_ELEMENTS),), first)


def wait(name: str, *args: object) -> None:
    """Calls a function whose last parameter is a timeout, until it has done its work."""
    library = _native.library()
    while error := getattr(library, f"hod_{name}")(*args, WAIT_MILLISECONDS):
        if library.hod_error_code(error) != errno.ETIMEDOUT:
            _native.check(error)
        library.hod_error_free(error)


@functools.cache
def store() -> ctypes.c_void_p:
    """It is never freed, as threads may use it until the process ends."""
    mine = ctypes.c_void_p()
    _native.call("store_create", ctypes.byref(mine))
    if (chosen := _made.setdefault(None, mine)) is not mine:  # Another thread came first.
        _native.call("store_free", mine)
    _native.finalize(Value, functools.partial(_native.quick().hod_store_drop, chosen))
    return chosen


def make(name: str, *args: object) -> Value:
    """Calls a function whose last parameter receives a value."""
    number = ctypes.c_uint64()
    _native.call(name, *args, ctypes.byref(number))
    return Value(number.value)


def in_file(fd: int, path: str | bytes, offset: int, size: int) -> Value:
    return make("store_add_file", store(), fd, os.fsencode(path), offset, size)


def lent(size: int) -> Value:
    """For immutable bytes that a framework owns, so that a session loads them only once."""
    return make("store_add_lent", store(), size)


def is_lent(value: int) -> bool:
    return bool(_native.quick().hod_store_get_state(store(), value) == _LENT)
