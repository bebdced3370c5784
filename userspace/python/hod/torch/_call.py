# SPDX-License-Identifier: MIT
"""One call of a hod.torch.jit function: from tensors to the store's values, and back."""

import ctypes
import errno
import operator
from collections.abc import Sequence
from typing import Any

import torch

from .._dlpack import DeviceBytes
from .._errors import Error
from .._plan import Plan
from .._pool import Pool, Step
from .._store import Value
from . import _autograd, _places, _plain, _values
from ._graph import Graph
from ._inputs import Inputs, Source
from ._program import Program
from ._tensor import Alias, Tensor
from ._values import Cell, Leaf


class Compiled:
    """A program and its plan, for inputs of one form. They hold no argument.

    `to_cells` and `to_plain` pair the cells and the plain sources that are written with results.
    `changed` has the numbers of the tensors that this changes.
    """

    def __init__(self, program: Program, plan: Plan, gpu: int | None, inputs: Inputs) -> None:
        self.program, self.plan, self.gpu = program, plan, gpu
        self.results: list[Any] = [x.result for x in program.traced.outputs]
        writes, sources = program.traced.writes, [*inputs.sources, *program.captured]
        by_id = {id(sources[source]): result for source, result in writes.items()}
        nodes = (id(node) for _, node in inputs.cells)
        self.to_cells = [(i, by_id[node]) for i, node in enumerate(nodes) if node in by_id]
        self.to_cells += [(cell, self.results[output]) for cell, output in program.rewritten]
        self.to_plain = [x for x in writes.items() if type(sources[x[0]]) is not Leaf]
        written = {id(inputs.cells[i][0]) for i, _ in self.to_cells}
        homes = (id(x._hod.cell if type(x) is Tensor else x) for x in inputs.tensors)
        self.changed = [i for i, home in enumerate(homes) if home in written or home in by_id]
        self.changed += [i for i, x in enumerate(inputs.tensors) if id(x) in inputs.windows]


def _gpu_of(tensors: list[torch.Tensor]) -> torch.device | None:
    return next((x.device for x in filter(operator.attrgetter("is_cuda"), tensors)), None)


def _value_of(leaf: Leaf, pool: Pool) -> Value:
    if leaf.value is None:
        leaf.value = _values.make_leaf(pool, leaf, _values.pieces(leaf)).value
    assert leaf.value
    return leaf.value


class Call:
    """All that it changes in the caller's objects happens in `_commit`, which can be repeated."""

    def __init__(self, compiled: Compiled, graph: Graph, inputs: Inputs, pool: Pool) -> None:
        self.compiled, self.graph, self.inputs, self.pool = compiled, graph, inputs, pool
        self._program = compiled.program
        self._sources: list[Source] = [*inputs.sources, *self._program.captured]
        self.step = Step(pool._native())
        self._result: Any = None
        self._keep = self._keep_assigned = self._committed = self._has_assigned = False
        self._seed: torch.Tensor | None = None

    def has_changed_only_arguments(self) -> bool:
        """After it has run: whether it wrote to its arguments' tensors at most."""
        first = len(self.inputs.tensors) - len(self.graph.tensors)
        return not self._has_assigned and all(x >= first for x in self.compiled.changed)

    def run(self, keep: bool, keep_assigned: bool) -> Any:
        self._keep, self._keep_assigned = keep, keep or keep_assigned
        try:
            self._run_step()
            failure = self._commit()
        except BaseException:
            # Not in a function, since the next interrupt may strike as soon as one is entered.
            while True:
                try:
                    self._recover()
                    break
                except KeyboardInterrupt:
                    continue
            raise
        if failure:
            self._program.traced.check(failure)
        return self._result

    def _donate(self, source: Source) -> int:
        if not isinstance(source, Leaf):
            return 0
        if source.value and (source.key or not source.shared):
            return source.value
        return _value_of(_values.make_leaf(self.pool, source, _values.pieces(source)), self.pool)

    def _arguments(self) -> Sequence[int]:
        traced, pool = self._program.traced, self.pool
        writes, sources = traced.writes, self._sources
        values = [
            self._donate(sources[i])
            if i in writes
            else (x.value or _value_of(x, pool))
            if type(x := sources[i]) is Leaf
            else _plain.value_of(x)  # type: ignore[arg-type]
            for i in traced.parameters
        ]
        if traced.random:
            self._seed = traced.draw_seed()
            values.append(0)
        return values

    def _lend(self, parameter: int) -> DeviceBytes:
        used = self._program.traced.parameters
        tensor: Any = self._seed if parameter == len(used) else self._sources[used[parameter]]
        return _plain.lend(tensor, self.compiled.gpu)

    def _run_step(self) -> None:
        plan, values, lend = self.compiled.plan, self._arguments(), self._lend
        try:
            self.step.run(plan, values, lend)
        except Error as error:
            if error.errno != errno.EAGAIN or not self.step.has_failed() or not self.step.cancel():
                raise
            self.step = Step(self.pool._native())
            self.step.run(plan, values, lend, lend_all=True)

    def _recover(self) -> None:
        """Leaves the caller's objects as one state: as before the call, or as after it."""
        cancelled = self.step.cancel()
        self.step.finish(cancelled)
        if self._committed or not self.step.results:
            return
        if self.step.kept_results() if self.step.has_failed() else not cancelled:
            self._commit()

    def _leaf(self, result: int, shape: tuple[int, ...], dtype: torch.dtype) -> Leaf:
        return Leaf(shape, dtype, self.step.results[result])

    def _write_back(self) -> None:
        """Cells come first, since their old values are gone and nothing here can fail."""
        for number, result in self.compiled.to_cells:
            cell, node = self.inputs.cells[number]
            cell.node, cell.pool = self._leaf(result, node.shape, node.dtype), self.pool
        for source, result in self.compiled.to_plain:
            tensor: Any = self._sources[source]
            _plain.fill(tensor, self.step.results[result], self.compiled.gpu)
        # So autograd notices if it has saved one.
        tensors = map(self.inputs.tensors.__getitem__, self.compiled.changed)
        torch.autograd.graph.increment_version(list(tensors))

    def _outputs(self) -> list[torch.Tensor]:
        """Results go to the arguments' device, and what is assigned to that of the function's."""
        assert self.graph.base
        program, made = self._program, list[torch.Tensor]()
        home = _gpu_of(self.graph.base.tensors)
        assigned = (self._keep_assigned and not home, home)
        returned = (self._keep, _gpu_of(self.graph.tensors) or home)
        types = program.types[: len(program.types) - len(program.rewritten)]
        for number, (result, (shape, dtype)) in enumerate(zip(self.compiled.results, types)):
            keep, device = assigned if number < program.assigned else returned
            if keep:
                made.append(Tensor(Alias(Cell(self._leaf(result, shape, dtype), self.pool))))
            else:
                tensor = torch.empty(shape, dtype=dtype, device=device or "cpu")
                made.append(_plain.fill(tensor, self.step.results[result], self.compiled.gpu))
        return made

    def _failure(self) -> int:
        """The number of a check that failed in the step, or 0."""
        number = ctypes.c_int32()
        if (status := self._program.traced.status) is not None:
            self.step.results[status].read_to(ctypes.addressof(number), 0, ctypes.sizeof(number))
        return number.value

    def _commit(self) -> int:
        """Returns the failure."""
        program = self._program
        self._write_back()
        if not (failure := self._failure()):
            resolve = program.resolver(self.graph, self._outputs())
            if program.with_history:
                sources = [x for x in self.inputs.tensors if x.requires_grad]
                _autograd.cut(list(map(resolve, program.with_history)), sources)
            assignments, self._result = program.play(resolve)
            self._has_assigned = bool(assignments)
            for assignment in assignments:
                _places.put(*assignment)
        self._committed = True
        return failure
