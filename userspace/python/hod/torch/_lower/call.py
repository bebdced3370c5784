# SPDX-License-Identifier: MIT
"""What a rule is, and what it is told.

A rule takes a `Call` and then the operation's arguments, with a `Value` for each tensor. It is not
given those that only describe the result, such as `dtype`. What it returns is converted and
reshaped or broadcast to the result's type. It serves all overloads of a name, and the variants that
work in place or take `out=`.
"""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from . import ops
from .aliases import Alias, View
from .limits import limits
from .value import Shape, Value, full, where

_Function = TypeVar("_Function", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
VIEWS: dict[str, Callable[..., View | list[View]]] = {}

_NO_FAILURE = 2**31 - 1


def _register(table: dict[str, Any], names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for name in names.split():
            table[name if "::" in name else f"aten::{name}"] = function
        return function

    return register


def rule(names: str) -> Callable[[_Function], _Function]:
    return _register(RULES, names)


def view(names: str) -> Callable[[_Function], _Function]:
    """For operations whose results share their operand's memory. These rules get the operand's
    `Alias` and return a `View` of it for each result."""
    return _register(VIEWS, names)


class Unsupported(Exception):
    """A rule cannot take these arguments."""

    def __init__(self, what: str, remedy: str) -> None:
        super().__init__(what)
        self.remedy = remedy


@dataclass(frozen=True)
class Origin:
    """Where an operation was called: the path of its module, and a line outside PyTorch."""

    path: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Sharing(enum.Enum):
    """Whether a result shares its operand's memory, though its operation makes a copy."""

    NONE = enum.auto()
    VIEW = enum.auto()
    # It does, but autograd has seen a copy. So neither may change while the result is in use.
    UNCHANGED = enum.auto()


@dataclass(frozen=True)
class Context:
    """The state in which an operation was called.

    `draw` tells apart the random operations of a step. Unless `reseeded`, which means that the step
    had set the seed itself, their numbers also depend on the seed that the step is given.
    """

    origin: Origin
    tf32_products: bool
    tf32_convolutions: bool
    draw: int = 0
    reseeded: bool = False
    sharing: Sharing = Sharing.NONE
    on_gpu: bool = False


@dataclass
class Step:
    """What the operations of a step share. `checks` has an exception's name and its message."""

    seed: Value
    checks: list[tuple[str, str]] = field(default_factory=list)
    first_failure: Value = field(default_factory=lambda: full((), _NO_FAILURE, torch.int32))

    def has_passed(self) -> Value:
        return self.first_failure.eq(_NO_FAILURE)

    def status(self) -> Value:
        """The number of the first check that failed, counted from 1, or else 0."""
        return where(self.has_passed(), 0, self.first_failure)


@dataclass
class Call:
    """`results` are fake tensors, and `arguments` have an `Alias` for each tensor."""

    step: Step
    context: Context
    name: str
    arguments: Sequence[Any]
    results: Sequence[Any]
    side_effects: list[tuple[Alias, Value]] = field(default_factory=list)

    @property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = self.results[0].dtype
        return dtype

    @property
    def shape(self) -> Shape:
        return tuple(self.results[0].shape)

    def overwrite(self, argument: int, value: Value) -> None:
        self.side_effects.append((self.arguments[argument], value))

    def require(self, holds: Value, message: str, error: type[Exception] = RuntimeError) -> None:
        """Has `error` raised after the step, unless all elements of `holds` are true."""
        if not holds.size:
            return
        step = self.step
        step.checks.append((error.__name__, f"{self.context.origin}: {message}"))
        number = full((), len(step.checks), torch.int32)
        failure = where(ops.reduce(holds, "and"), _NO_FAILURE, number)
        step.first_failure = ops.minimum(step.first_failure, failure)

    def index(self, index: Value, size: int, wraps: bool = False) -> Value:
        """Checks an index into `size` elements. If it `wraps`, negative ones count from the end."""
        if index.dtype not in (torch.int32, torch.int64) or size >= 2**31:
            index = index.to(torch.int64)
        first, (least, greatest) = -size if wraps else 0, limits(index)
        if least < first or greatest >= size:
            message = f"an index of {self.name} is out of range for a dimension of size {size}"
            distinct = index
            while index.size and distinct.opcode in ("broadcast", "reshape", "transpose"):
                distinct = distinct.operands[0]
            self.require((distinct >= first) & (distinct < size), message, IndexError)
        return where(index < 0, index + size, index) if wraps and least < 0 else index
