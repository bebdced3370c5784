# SPDX-License-Identifier: MIT
"""Runs a callable of PyTorch's tensors in hod, with a trace and a plan for each kind of call."""

import collections
import functools
import hashlib
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import MethodType
from typing import Any, Protocol

import torch

from .. import _cache, _options, _pool, _sharing, _wrapper
from .._errors import warn
from .._options import StrPath
from .._plan import Plan
from .._pool import Pool, RunInfo
from . import _inputs, _places, _stand_ins, _trace
from ._call import Call, Compiled
from ._describe import Describer, UnstableError
from ._graph import Opaque
from ._inputs import Inputs
from ._program import Program
from ._stand_ins import tracing as tracing
from ._values import Leaf
from ._walk import walk

# A function that is traced at every call must not fill the memory with plans.
_KEPT_SIGNATURES = 256
# How often one value, or new shapes, may cause a trace before the user is told.
_QUIET_TRACES, _QUIET_SHAPES = 4, 32


class Traces(Protocol):
    """Keeps programs for later processes."""

    def fetch(
        self, description: str, files: frozenset[str], make: Callable[[], Program]
    ) -> Program: ...


class _Key:
    """Stands for a long tuple, which is then hashed once and not at each call."""

    def __init__(self, value: tuple[Any, ...]) -> None:
        self.value = value


class _Keys(weakref.WeakValueDictionary[tuple[Any, ...], _Key]):
    def of(self, value: tuple[Any, ...]) -> _Key:
        return self.setdefault(value, _Key(value))


class State:
    """What the function reaches by itself, and through modules among its arguments."""

    def __init__(self, root: list[Any], modules: Sequence[torch.nn.Module], keys: _Keys) -> None:
        self.modules, self._keys = modules, keys
        self.graph = graph = walk((None, x) for x in (root[0], *modules, root))
        self.snapshot = _places.Snapshot(
            graph.places + graph.watched, graph.namespaces, graph.probes
        )
        self.key = keys.of(tuple(graph.tokens))
        self.inputs = self._gather()

    def _gather(self) -> tuple[Inputs, _Key]:
        inputs = Inputs(self.graph.tensors)
        return inputs, self._keys.of(inputs.forms)

    def refresh(self) -> None:
        if not self.inputs[0].is_current():
            self.inputs = self._gather()


def name_of(function: Any) -> str:
    function = function.func if isinstance(function, functools.partial) else function
    owner = getattr(function, "__self__", function)
    if isinstance(owner, torch.nn.Module):
        return type(owner).__name__
    return str(getattr(function, "__name__", type(function).__name__))


class Site:
    """A call's objects and tensors, and all about them that a trace depends on."""

    def __init__(self, root: list[Any], state: State, args: Any, kwargs: Any, gpu: bool) -> None:
        self.root, self.state, self.arguments, self._gpu = root, state, [args, kwargs], gpu
        named = [(f"args.{i}", x) for i, x in enumerate(args)]
        self.graph = walk([*named, *kwargs.items(), (None, self.arguments)], state.graph)
        base, self._forms = state.inputs
        self.inputs = Inputs(self.graph.tensors, base)

    def signature(self) -> tuple[Any, ...]:
        mine = (tuple(self.graph.tokens), self.inputs.forms, _trace.settings(), self._gpu)
        return self.state.key, self._forms, *mine

    def separate(self, program: Program) -> bool:
        """If the program writes memory that two tensors share, makes that one input."""
        sources = [*self.inputs.sources, *program.captured]
        written = {id(sources[i]) for i in program.traced.writes}
        used: Iterable[Any] = (sources[i] for i in program.traced.parameters)
        windows = _inputs.overlaps([x for x in used if type(x) is not Leaf], written)
        if windows:
            self.inputs = Inputs(self.inputs.tensors, windows=windows)
        return bool(windows)

    def record(self) -> Program:
        root, arguments = self.root, self.arguments
        modules = (x for x in self.state.graph.objects if isinstance(x, torch.nn.Module))
        return _stand_ins.record(
            lambda: root[0](*arguments[0], **arguments[1]),
            self.graph,
            self.inputs,
            {"name": name_of(root[0]), "root": next(modules, None), "gpu": self._gpu},
        )


def _modules_in(args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    return [x for x in (*args, *kwargs.values()) if isinstance(x, torch.nn.Module)]


def site_of(function: Callable[..., Any], args: Any, kwargs: Any, gpu: bool) -> Site:
    root = [function]
    with _stand_ins.lock:
        state = State(root, _modules_in(args, kwargs), _Keys())
        return Site(root, state, tuple(args), dict(kwargs), gpu)


class Function(Opaque):
    """What hod.torch.jit makes of a function. `last_run` and `last_plan` are its latest."""

    __module__ = "hod.torch"

    def __init__(
        self,
        function: Callable[..., Any],
        options: Mapping[str, Any],
        pool: Pool | None = None,
        keep_results: bool = False,
        cache_dir: StrPath | None = None,
        traces: Traces | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.pool, self.options = _pool.join(pool, options)
        self.last_run: RunInfo | None = None
        self.last_plan: Plan | None = None
        self._root = [function]  # A list, so that a trace can put fake tensors into a partial.
        self._keep_results, self._cache_dir, self._traces = keep_results, cache_dir, traces
        self._keeps_assigned = False
        self._state: State | None = None
        self._keys = _Keys()
        self._compiled: dict[Hashable, Compiled] = {}
        self._plans = weakref.WeakValueDictionary[bytes, Plan]()
        self._latest: tuple[Any, ...] | None = None
        self._causes = collections.Counter[str | None]()

    @functools.cached_property
    def _gpu(self) -> int | None:
        gpu = _options.gpu_of(self.options)
        return gpu["number"] if gpu else None

    def _visible(self) -> object:
        return self._root

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if tracing():
            return self._root[0](*args, **kwargs)
        site, compiled = self._find(args, kwargs)
        call = Call(compiled, site.graph, site.inputs, self.pool)
        result = call.run(self._keep_results, self._keeps_assigned or bool(site.inputs.cells))
        self._note(call)
        return result

    def _note(self, call: Call) -> None:
        self.last_run, self.last_plan = call.step.info(), call.compiled.plan

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """The plan that such a call would run. Meta tensors may stand for values."""
        return self._find(args, kwargs)[1].plan

    def release(self) -> None:
        """Frees its pool's memory until the next call. Values that lie there are moved out."""
        self.pool.release()

    def clear_cache(self) -> None:
        """Also forgets its traces and plans, except those in `cache_dir`."""
        self.release()
        self._state = self._latest = None
        self._compiled.clear()
        self._plans.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        settings = (self.options, self.pool, self._keep_results, self._cache_dir, self._traces)
        return Function, (self._root[0], *settings)

    def _current_state(self, modules: Sequence[torch.nn.Module]) -> State:
        state = self._state
        if state and _places.same(state.modules, modules) and state.snapshot.holds():
            state.refresh()
            return state
        with _stand_ins.lock:
            state = self._state = State(self._root, modules, self._keys)
        return state

    def _find(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Site, Compiled]:
        state = self._current_state(_modules_in(args, kwargs))
        site = Site(self._root, state, args, kwargs, self._gpu is not None)
        compiled = self._lookup(site)
        if compiled.to_plain and site.separate(compiled.program):
            compiled = self._lookup(site)
        return site, compiled

    def _lookup(self, site: Site) -> Compiled:
        signature = site.signature()
        if (known := self._compiled.get(signature)) and not known.program.volatile:
            return known
        with _stand_ins.lock:
            if (known := self._compiled.get(signature)) and not known.program.volatile:
                return known
            self._count_cause(site, signature, known)
            compiled = self._compiled[signature] = self.compile(site)
            if len(self._compiled) > _KEPT_SIGNATURES:
                del self._compiled[next(iter(self._compiled))]
        return compiled

    def compile(self, site: Site) -> Compiled:
        """Traces and plans, unless the caches on disk spare that."""
        program = self._program(site)
        digest = hashlib.sha256(program.text.encode()).digest()
        if not (plan := self._plans.get(digest)):
            plan = self._plans[digest] = self._plan(program, site)
            _wrapper.report(plan)
        return Compiled(program, plan, self._gpu, site.inputs)

    def _plan(self, program: Program, site: Site) -> Plan:
        def make(kept: str | None = None) -> Plan:
            options = self.options | ({"device_parameters": kept} if kept else {})
            return _cache.plan(
                program.text, f"<{name_of(self._root[0])}>", options, self._cache_dir, self.pool
            )

        is_directed = self.options.get("device_parameters") or self.options.get("host_parameters")
        if (
            is_directed or self.options.get("device_memory") == "min"
        ):  # Kept weights would raise it.
            return make()
        sources = [*site.inputs.sources, *program.captured]
        used = (sources[i] for i in program.traced.parameters)
        values = [(x.value or 0) if isinstance(x, Leaf) else 0 for x in used]
        return _sharing.agree(self.pool, make(), values, make)

    def _program(self, site: Site) -> Program:
        if self._traces is None:
            return self._record(site)
        state, forms, *rest = site.signature()
        describer = Describer()
        try:
            description = describer.text((state.value, forms.value, *rest))
        except UnstableError:
            return self._record(site)
        return self._traces.fetch(
            description, frozenset(describer.files), lambda: self._record(site)
        )

    def _record(self, site: Site) -> Program:
        return site.record()

    def _count_cause(self, site: Site, signature: tuple[Any, ...], known: Compiled | None) -> None:
        latest, self._latest = self._latest, signature
        cause = known.program.volatile if known else None
        if latest and not cause:
            cause = site.state.graph.difference(latest[0].value) or site.graph.difference(latest[2])
        self._causes[cause] += 1
        if self._causes[cause] == (_QUIET_TRACES if cause else _QUIET_SHAPES):
            remedy = "pass what changes as a tensor, or keep it out of the function's reach"
            warn(
                f"{name_of(self._root[0])} is traced again and again, because of "
                f"{cause or 'new shapes'}\n  help: {remedy if cause else 'pad to a few sizes'}",
            )
