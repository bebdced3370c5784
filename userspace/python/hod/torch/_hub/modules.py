# SPDX-License-Identifier: MIT
"""Makes a model's modules run in hod, wherever the library's Python calls one.

Libraries call more than `forward`: generate() calls the encoder, and a pipeline the decoder of its
autoencoder. So every module gets a `Forward`. The outermost one that is called becomes a plan, and
the others are traced as a part of it.
"""

import errno
import functools
import time
import types
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

import torch
from huggingface_hub.utils.tqdm import tqdm

from ... import _pool
from ..._errors import Error, warn
from ..._options import StrPath
from ..._plan import Plan
from .. import _jit
from .._call import Call, Compiled
from .._graph import Opaque
from .._program import Program
from .traces import Traces

# A single layer that is smaller is not worth a plan, and a share of it could be too small for one.
_SMALL_BYTES = 1 << 20

_progress: ContextVar[Any] = ContextVar("progress", default=None)


class Runner(Opaque):
    """`model.hod`: what all the plans of a model, or of a pipeline's models, have in common."""

    def __init__(
        self, pool: _pool.Pool | None, options: Mapping[str, Any], folder: StrPath | None
    ) -> None:
        self.pool, self.options = _pool.join(pool, options)
        self.folder = folder
        self.last_plan: Plan | None = None
        self.last_run: _pool.RunInfo | None = None
        # Spent on tracing and planning, or on loading their results.
        self.compile_seconds = 0.0

    def release(self) -> None:
        """Frees the budget's memory until the next call."""
        self.pool.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.pool, self.options, self.folder)


class Function(_jit.Function):
    """`function` as a method of a module. It shows its progress, and reports to the runner."""

    def __init__(
        self, function: Callable[..., Any], forward: "Forward", keep_results: bool = False
    ) -> None:
        runner = self._runner = forward.runner
        self._module = forward.module
        traces = None if runner.folder is None else Traces(runner.folder)
        method = types.MethodType(function, forward.module)
        super().__init__(method, runner.options, runner.pool, keep_results, runner.folder, traces)

    def _note(self, call: Call) -> None:
        super()._note(call)
        self._runner.last_plan, self._runner.last_run = self.last_plan, self.last_run

    def _record(self, site: _jit.Site) -> Program:
        # Where memory is short, the tracer and the planner get that of the last plan.
        self.pool._make_room()
        return super()._record(site)

    def compile(self, site: _jit.Site) -> Compiled:
        """The bar counts the modules as the trace enters them, and shows only after a second."""
        total = sum(isinstance(vars(x).get("forward"), Forward) for x in self._module.modules())
        title, start = f"Planning {type(self._module).__name__}", time.perf_counter()
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
        settings = {"total": total, "desc": title, "bar_format": layout, "delay": 1, "leave": False}
        with tqdm(**settings) as bar:  # type: ignore[no-untyped-call]
            token = _progress.set(bar)
            try:
                return super().compile(site)
            finally:
                _progress.reset(token)
                self._runner.compile_seconds += time.perf_counter() - start


def original(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    return type(module).forward(module, *args, **kwargs)


class Method(Opaque):
    """Stands, in an instance, for the method `name` of its class, whose signature it has."""

    name: str

    def __init__(self, module: Any, runner: Runner) -> None:
        self.module, self.runner = module, runner

    @property
    def __wrapped__(self) -> types.MethodType:
        return types.MethodType(getattr(type(self.module), self.name), self.module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.module, self.runner)

    def _visible(self) -> object:
        return self.module


class Forward(Method):
    name = "forward"

    def __init__(self, module: Any, runner: Runner) -> None:
        super().__init__(module, runner)
        self._refused: set[object] = set()

    @functools.cached_property
    def _function(self) -> Function:
        return Function(original, self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not _jit.tracing():
            return self.run(*args, **kwargs)
        if (bar := _progress.get()) is not None and bar.n + 1 < bar.total:
            bar.update()
        return original(self.module, *args, **kwargs)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """A module that has no trace, as one that branches on data, has a plan for each child."""
        kind = self.module.training, len(args), *(k for k, x in kwargs.items() if x is not None)
        if kind not in self._refused:
            try:
                return self._function(*args, **kwargs)
            except Error as error:
                if error.errno != errno.ENOTSUP:
                    raise
                warn(
                    f"{type(self.module).__name__}.forward runs in PyTorch, outside the budget, "
                    "and the modules that it calls run in hod\n"
                    f"  note: {str(error).splitlines()[0]}"
                )
                self._refused.add(kind)
        return original(self.module, *args, **kwargs)


def _is_worth_a_plan(module: torch.nn.Module) -> bool:
    if type(module).forward is torch.nn.Module.forward or "forward" in vars(module):
        return False
    if next(module.children(), None) is None:
        return sum(x.nbytes for x in module.parameters()) >= _SMALL_BYTES
    return next(module.parameters(), None) is not None


def attach(model: torch.nn.Module, runner: Runner) -> None:
    for module in filter(_is_worth_a_plan, model.modules()):
        vars(module)["forward"] = Forward(module, runner)
    vars(model).update(hod=runner, _hod_pool=runner.pool)
