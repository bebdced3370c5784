# SPDX-License-Identifier: MIT
"""Takes generate() from one token to the next without padding, walking or rebuilding anything.

In the library's usual loop, a step differs from the last only in a few numbers: the token, its
position and one more column of the mask. So the last step is run again with those, and its output
gets the new logits, which that loop copies before it asks for more.
"""

import operator
from typing import Any

import torch

from .._call import Call
from .._rerun import Rerun, can_rerun
from . import decoding, kv
from .decoding import Arguments

_buffers_of = operator.attrgetter("buffers")


def _is_numbers(x: object) -> bool:
    return type(x) is torch.Tensor and x.is_cpu and not (x.is_floating_point() or x.is_complex())


def can_follow(step: Any, call: Call, output: Any) -> bool:
    """`step` has the arguments of `decoding.step` after the model, and `call` has run that."""
    _, _, sizes, _, own, cross = step
    is_plain = all(type(x) is kv.Buffers and x.order is None for x in (*own, *(cross or ())))
    logits: Any = getattr(output, "logits", None)
    return bool(sizes.new == 1 and own and is_plain and logits is not None) and can_rerun(
        call, logits
    )


class Shortcut:
    """Goes on from a call of the model that was `given` these arguments."""

    def __init__(self, model: Any, given: Arguments, step: Any, call: Call, output: Any) -> None:
        (padded, _, _, position, *_), mask = step, decoding.mask_name(model)
        self._output, self._mask_name = output, mask
        copied = [k for k, x in given.items() if k != mask and _is_numbers(x) and padded[k] is x]
        self._same = {k: x for k, x in given.items() if k != mask and k not in copied}
        self._names = set(given)
        tensors = [padded[mask], position, *(given[k] for k in copied)]
        self.rerun = Rerun(call, tensors, output.logits)
        self._mask, self._position, *arrays = self.rerun.arrays
        self._copied = list(zip(copied, arrays))
        self._is_apart = len(set(map(id, tensors))) == len(tensors)
        own, cross = decoding.halves(given[decoding.find_cache(given) or ""])
        self._layers, self._window = own.layers, kv.window(own)
        self._all_layers = [*own.layers, *(cross.layers if cross else ())]
        self._buffers = list(map(_buffers_of, self._all_layers))

    def _take(self, given: Arguments, filled: int) -> bool:
        """Copies the new numbers, unless anything else differs."""
        mask = given.get(self._mask_name)
        if not (
            self._is_apart
            and given.keys() == self._names
            and filled < self._mask.shape[1]
            and all(given[k] is x for k, x in self._same.items())
            and all(map(operator.is_, map(_buffers_of, self._all_layers), self._buffers))
        ):
            return False
        pairs = [(given[k], to) for k, to in self._copied]
        if mask is None:
            self._mask[:, : filled + 1] = 1
        else:
            pairs.append((mask, self._mask[:, : filled + 1]))
        for tensor, to in pairs:
            if not _is_numbers(tensor) or tensor.shape != to.shape:
                return False
            to[...] = tensor.numpy()
        if self._window:
            self._mask[:, : max(filled + 1 - self._window, 0)] = 0
        self._position[...] = filled
        return True

    def step(self, given: Arguments) -> Any:
        """The model's output, or None if this call must take the long way."""
        filled = self._layers[0].length
        if not self._take(given, filled):
            return None
        self.rerun.again()
        for layer in self._layers:
            layer.length = filled + 1
        return self._output
