# SPDX-License-Identifier: MIT
"""Hooks into transformers' generate(), which still chooses the tokens, in PyTorch."""

import errno
import functools
import inspect
import logging
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn

from transformers.cache_utils import Cache, StaticCache

from ..._errors import Error
from .. import _jit, _tensor
from .._call import Call, Compiled
from . import decoding, kv, shortcut
from .loop import Loop
from .modules import Forward, Function, Method, Runner
from .shortcut import Shortcut

# The generate() that is running. Only its model's calls are padded, as their outputs are known.
_loop: ContextVar[Loop | None] = ContextVar("loop", default=None)


def _loop_of(model: Any) -> Loop | None:
    return loop if (loop := _loop.get()) and loop.model is model else None


class _Generate(Method):
    name = "generate"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("cache_implementation") in ("paged", "quantized"):
            raise Error(
                f"hod has no {kwargs['cache_implementation']} cache\n  help: leave out "
                "cache_implementation; hod's own cache stays within the budgets",
                errno.ENOTSUP,
            )
        token = _loop.set(Loop(self.module, (*args, *kwargs.values())))
        try:
            return self.__wrapped__(*args, **kwargs)
        finally:
            _loop.reset(token)


class _PrepareCache(Method):
    """Chooses a dynamic cache, which hod keeps at a fixed capacity, or else none."""

    name = "_prepare_cache_for_generation"

    def __call__(self, config: Any, arguments: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        if loop := _loop_of(self.module):
            loop.configure(config)
        given = decoding.find_cache(arguments)
        # These say where a cache lies and how it grows, which changes no token.
        if config.cache_implementation != "quantized":
            config.cache_implementation = None
        self.__wrapped__(config, arguments, *args, **kwargs)
        keyword = decoding.find_cache(arguments)
        if keyword and self._can_use(arguments[keyword]):
            return
        if given:
            self._refuse(f"from a {type(arguments[given]).__name__}", "pass no cache")
        if config.use_cache:
            self._do_without(arguments.pop(keyword or "", None), arguments)
            config.use_cache = False

    def _do_without(self, cache: Any, arguments: dict[str, Any]) -> None:
        """Only if the cache is known to change no token. A window may exist only in it."""
        if arguments.get("inputs_embeds") is not None:
            self._refuse("from inputs_embeds", "pass input_ids")
        if cache is None or any(cache.is_sliding) or not decoding.is_plainly_causal(self.module):
            self._refuse("with its cache", kv.WITHOUT_CACHE)
        logging.getLogger("hod").info(
            "note: %s has no cache of a fixed size, so each token reads the whole sequence again",
            type(self.module).__name__,
        )

    def _refuse(self, how: str, remedy: str) -> NoReturn:
        raise Error(
            f"{type(self.module).__name__} cannot generate {how} in hod, as each token would need "
            f"a plan of its own\n  help: {remedy}",
            errno.ENOTSUP,
        )

    def _can_use(self, cache: Cache) -> bool:
        is_static = type(cache) is StaticCache and not any(cache.is_sliding)
        return is_static or decoding.can_store(self.module, cache)


class _Encoder(Forward):
    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if not (loop := _loop.get()) or args or not kwargs.get("return_dict"):
            return super().run(*args, **kwargs)
        return decoding.encode(loop.model, super().run, kwargs)


class _Step(Function):
    def _current_state(self, modules: Sequence[Any]) -> _jit.State:
        loop = _loop_of(self._module)
        return (loop and loop.settled()) or super()._current_state(modules)

    def _find(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[_jit.Site, Compiled]:
        site, compiled = super()._find(args, kwargs)
        if loop := _loop_of(self._module):
            loop.note(site.state, compiled)
        return site, compiled

    def _note(self, call: Call) -> None:
        super()._note(call)
        if loop := _loop_of(self._module):
            loop.end_step(call)

    def decode(self, arguments: dict[str, Any], loop: Loop | None) -> Any:
        steps = []

        def run(*args: Any) -> Any:
            steps.append(args)
            return self(*args)

        keep = functools.partial(_tensor.keep, pool=self.pool)
        output = decoding.decode(self._module, run, keep, arguments, may_pad=bool(loop))
        if loop and loop.call:
            # A call holds its results, which the next step would have to move out of its way.
            call, loop.call = loop.call, None
            if shortcut.can_follow(steps[0], call, output) and loop.settled():
                loop.shortcut = Shortcut(self._module, arguments, steps[0], call, output)
        return output

    def decode_quickly(self, arguments: dict[str, Any], way: Shortcut) -> Any:
        if (output := way.step(arguments)) is not None:
            super()._note(way.rerun)
        return output

    def _count_cause(self, site: _jit.Site, signature: tuple[Any, ...], known: Any) -> None:
        """Its arguments are meant to have several shapes, so only other causes count."""
        if known or not self._latest or self._latest[0] is not signature[0]:
            super()._count_cause(site, signature, known)


class _Decoder(Forward):
    @functools.cached_property
    def _step(self) -> _Step:
        return _Step(decoding.step, self, keep_results=True)

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.__wrapped__)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if (loop := _loop_of(self.module)) and loop.shortcut:
            output = None if args else self._step.decode_quickly(kwargs, loop.shortcut)
            if output is not None:
                return output
            loop.shortcut = None
        named = dict(**self._signature.bind_partial(*args).arguments, **kwargs) if args else kwargs
        keyword = decoding.find_cache(named)
        if keyword and decoding.can_store(self.module, named[keyword]):
            return self._decode(named, loop)
        if loop and not keyword and named.get("use_cache") is False:
            return decoding.decode_without_cache(self.module, super().run, named)
        return super().run(*args, **kwargs)

    def _decode(self, arguments: dict[str, Any], loop: Loop | None) -> Any:
        try:
            return self._step.decode(arguments, loop)
        except Error as error:
            if error.errno != errno.ENOTSUP:
                raise
            raise Error(f"{error}\n  help: or {kv.WITHOUT_CACHE}", error.errno) from None


def attach(model: Any, runner: Runner) -> None:
    for kind in _Generate, _PrepareCache, _Decoder:
        # A repository may bring a generate() of its own.
        if kind is _Decoder or (kind.name not in vars(model) and hasattr(type(model), kind.name)):
            vars(model)[kind.name] = kind(model, runner)
    if model.config.is_encoder_decoder and (encoder := model.get_encoder()) is not model:
        vars(encoder)["forward"] = _Encoder(encoder, runner)
