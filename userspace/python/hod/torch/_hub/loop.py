# SPDX-License-Identifier: MIT
"""Spares the steps of a plain generate() the test of whether the model has changed.

That test looks at every attribute of every module, and takes a good part of a small model's token.
But where only the library's usual loop runs between the steps, nothing but a step can change the
model. So after a step that is known to change nothing, the next needs no test, and may take a
shortcut.
"""

from collections.abc import Iterable
from types import FunctionType
from typing import Any

import torch
from transformers import DynamicCache, GenerationConfig, GenerationMixin, TextStreamer

from .. import _code
from .._call import Call, Compiled
from .._jit import State
from .shortcut import Shortcut

_DATA = (type(None), bool, int, float, torch.Tensor, GenerationConfig, DynamicCache)
_METHODS = "generate", "prepare_inputs_for_generation", "_update_model_kwargs_for_generation"
# Speculation may run the model with fewer layers in between.
_MODES = "greedy_search", "sample", "beam_search", "beam_sample"


def _is_users(code: Any) -> bool:
    return _code.owner_of(code) is _code.Owner.USER


def _is_data(value: object) -> bool:
    """A string may name code on the hub."""
    if type(value) in (list, tuple):
        return all(map(_is_data, value))  # type: ignore[call-overload]
    return type(value) in _DATA or (isinstance(value, TextStreamer) and not _is_users(type(value)))


class Loop:
    """One call of generate(). `call` is its latest step, until somebody takes that."""

    def __init__(self, model: Any, arguments: Iterable[object]) -> None:
        self.model = model
        self.call: Call | None = None
        self.shortcut: Shortcut | None = None
        self._latest: tuple[Any, ...] = ()
        self._judged: State | None = None
        self._is_usual = self._has_settled = False
        self._may_be_usual = (
            all(getattr(type(model), x, None) is getattr(GenerationMixin, x) for x in _METHODS)
            and not vars(model).keys() & _METHODS[1:]
            and not (model._forward_hooks or model._forward_pre_hooks)
            and all(map(_is_data, arguments))
        )

    def configure(self, config: GenerationConfig) -> None:
        self._is_usual = self._may_be_usual and config.get_generation_mode() in _MODES

    def note(self, state: State, compiled: Compiled) -> None:
        """Before each step. If it finds all as the last one did, that has changed nothing."""
        latest, self._latest = self._latest, (state, state.inputs[0], compiled)
        self._has_settled = latest == self._latest

    def end_step(self, call: Call) -> None:
        self.call = call
        self._has_settled |= call.has_changed_only_arguments()

    def settled(self) -> State | None:
        """The model's state, if that needs no test before the next step."""
        if not (self._has_settled and self._is_usual):
            return None
        state: State = self._latest[0]
        if state is not self._judged:
            functions = (x for x in state.graph.objects if type(x) is FunctionType)
            self._is_usual, self._judged = not any(map(_is_users, functions)), state
        return state if self._is_usual else None
