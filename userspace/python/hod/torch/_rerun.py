# SPDX-License-Identifier: MIT
"""A call made again, by a caller who knows that only some plain tensors' elements have changed."""

import array
from collections.abc import Sequence
from typing import Any

import torch

from .._dlpack import DeviceBytes
from .._pool import Step
from . import _plain
from ._call import Call
from ._values import Leaf


def can_rerun(call: Call, output: torch.Tensor) -> bool:
    """Whether it only made that one tensor, and wrote to hod tensors that it was given."""
    compiled, program = call.compiled, call.compiled.program
    return (
        list(program.types) == [(output.shape, output.dtype)]
        and call.has_changed_only_arguments()
        and not (program.volatile or program.traced.random or call.inputs.windows)
        and not (compiled.to_plain or program.rewritten or program.with_history)
    )


class Rerun(Call):
    """Each `again()` takes `arrays` for the elements of `inputs`, and overwrites `output`.

    Nothing else may use the tensors that the call wrote to, as long as this is in use.
    """

    def __init__(self, call: Call, inputs: Sequence[torch.Tensor], output: torch.Tensor) -> None:
        super().__init__(call.compiled, call.graph, call.inputs, call.pool)
        copies = {id(x): x.clone(memory_format=torch.contiguous_format) for x in inputs}
        self.arrays = [copies[id(x)].numpy() for x in inputs]
        cells = [(*call.inputs.cells[number], at) for number, at in call.compiled.to_cells]
        now = copies | {id(before): cell.node for cell, before, _ in cells}
        self._sources = [now.get(id(x), x) for x in self._sources]  # type: ignore[misc]
        used = [self._sources[i] for i in self._program.traced.parameters]
        self._written: list[tuple[Any, int]] = [(cell.node, at) for cell, _, at in cells]
        written = {id(leaf) for leaf, _ in self._written}
        self._carried: list[tuple[int, Any]] = [x for x in enumerate(used) if id(x[1]) in written]
        # The sources keep these values alive. Memory that NumPy shares has none, and is read anew.
        self._values = array.array("Q", map(_value_of, used))
        self._lent: dict[int, DeviceBytes] = {}
        self._output = output

    def again(self) -> None:
        self.step, self._committed = Step(self.pool._native()), False
        self.run(keep=False, keep_assigned=False)

    def _arguments(self) -> Sequence[int]:
        for parameter, leaf in self._carried:
            self._values[parameter] = leaf.value
        return self._values

    def _lend(self, parameter: int) -> DeviceBytes:
        if parameter not in self._lent:
            self._lent[parameter] = super()._lend(parameter)
        return self._lent[parameter]

    def _commit(self) -> int:
        results = self.step.results
        for leaf, result in self._written:
            leaf.value = results[result]
        if not (failure := self._failure()):
            _plain.fill(self._output, results[self.compiled.results[0]], self.compiled.gpu)
        self._committed = True
        return failure


def _value_of(source: Any) -> int:
    return (source.value or 0) if type(source) is Leaf else _plain.value_of(source)
