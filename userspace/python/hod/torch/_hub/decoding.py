# SPDX-License-Identifier: MIT
"""The calls that generate() makes to a language model, in a few fixed shapes.

Tokens are padded on the right, where a causal model's real tokens cannot see them. The padding's
keys land past the cache's length, and the next step overwrites them. An encoder's tokens are padded
too, and masked. Outputs are trimmed again, so generate() sees what the model would have given it.
"""

import errno
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree
from transformers.cache_utils import Cache, EncoderDecoderCache

from ..._errors import Error
from .._tensor import read
from . import kv, lengths

Arguments = dict[str, Any]


def has_fixed_shapes(model: Any) -> bool:
    """The library's promise that a model is right with a cache that is longer than its contents."""
    return any(getattr(x, "_can_compile_fullgraph", False) for x in (model, model.get_decoder()))


def is_plainly_causal(model: Any) -> bool:
    """A model that does not use the library's mask may let a token see those after it."""
    return "create_causal_mask" in vars(sys.modules[type(model.get_decoder()).__module__])


def halves(cache: Any) -> tuple[Any, Any]:
    if isinstance(cache, EncoderDecoderCache):
        return cache.self_attention_cache, cache.cross_attention_cache
    return cache, None


def can_store(model: Any, cache: Any) -> bool:
    own, cross = halves(cache)
    if not kv.can_store(own) or not (cross is None or kv.can_store(cross)):
        return False
    return has_fixed_shapes(model) or (bool(own.layers) and all(map(kv.is_recurrent, own.layers)))


def _has_tensors(arguments: Mapping[str, Any], but: set[str]) -> bool:
    others = [x for name, x in arguments.items() if name not in but]
    return any(map(torch.is_tensor, pytree.tree_leaves(others)))


def _mask(given: torch.Tensor | None, batch: int, length: int, size: int) -> torch.Tensor:
    mask = torch.ones(batch, length, dtype=torch.long) if given is None else given.long()
    if mask.shape != (batch, length):
        raise Error(
            f"the attention mask has shape {list(mask.shape)}, not {[batch, length]}\n"
            "  help: with a cache, pass one value for each token, those in the cache included"
        )
    return lengths.pad(mask, size)


@dataclass(frozen=True)
class _Lengths:
    """The true ones: of the new tokens, of all tokens, and of the encoder's."""

    new: int
    total: int
    encoded: int | None = None

    def trim(self, name: str, x: torch.Tensor) -> torch.Tensor:
        if name == "encoder_last_hidden_state":
            return x[:, : self.encoded]
        if name.startswith("encoder_") or name == "image_hidden_states":
            return x
        if name == "cross_attentions":
            return x[..., : self.new, : self.encoded]
        if name.endswith("attentions"):
            return x[..., : self.new, : self.total]
        return x[..., : self.new, :] if name == "logits" or "hidden_state" in name else x

    def of(self, output: Mapping[str, Any]) -> Arguments:
        def fetch(name: str, value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(fetch(name, x) for x in value)
            if not torch.is_tensor(value):
                return value
            return self.trim(name, read(value))

        return {name: fetch(name, value) for name, value in output.items()}


def _pads_encoder(model: Any) -> bool:
    """Speech and images have sizes of their own, and their masks do not reach cross-attention."""
    return bool(model.main_input_name == "input_ids" and model._can_compile_fullgraph)


def _encoder_size(model: Any, length: int) -> int:
    return lengths.tokens(length, lengths.limit(model.get_encoder().config))


def encode(model: Any, run: Callable[..., Any], arguments: Arguments) -> Any:
    ids, mask = arguments.get("input_ids"), arguments.get("attention_mask")
    others = _has_tensors(arguments, but={"input_ids", "attention_mask"})
    if ids is None or others or not _pads_encoder(model):
        return run(**arguments)
    length = ids.shape[1]
    size = _encoder_size(model, length)
    padded = {
        "input_ids": lengths.pad(ids, size),
        "attention_mask": _mask(mask, len(ids), length, size),
    }
    output = run(**(arguments | padded))
    return type(output)(**_Lengths(length, length).of(output))


def mask_name(model: Any) -> str:
    return "decoder_attention_mask" if model.config.is_encoder_decoder else "attention_mask"


class _Call:
    """The arguments of one call of the decoder, which its methods pad."""

    def __init__(self, model: Any, arguments: Arguments) -> None:
        self.model, self.arguments = model, dict(arguments)
        self.prefix = "decoder_" if model.config.is_encoder_decoder else ""
        self.limit = lengths.limit(model.config.get_text_config(decoder=True))
        self.mask = mask_name(model)
        self.logits: int | None = None
        self.encoded: int | None = None
        given = (self.arguments.get(self.prefix + x) for x in ("input_ids", "inputs_embeds"))
        self.tokens = next((x for x in given if x is not None), None)

    def can_pad(self) -> bool:
        """An image or a label may be tied to the tokens in a way that only the model knows."""
        names = "input_ids", "inputs_embeds", "position_ids", "attention_mask"
        known = {"attention_mask", "encoder_outputs", *(self.prefix + x for x in names)}
        return not _has_tensors(self.arguments, but=known)

    def pad_tokens(self, length: int, size: int) -> None:
        pads: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
            "input_ids": lambda x: lengths.pad(x, size),
            "inputs_embeds": lambda x: lengths.pad(x, size, -2),
            # Some rotary embeddings depend on the largest position.
            "position_ids": lambda x: lengths.repeat_last(x, size),
        }
        for name, pad in pads.items():
            if (x := self.arguments.get(self.prefix + name)) is not None:
                self.arguments[self.prefix + name] = pad(x)
        if size > 1 and (wanted := self.arguments.get("logits_to_keep")):
            self.logits = min(wanted, length)
            rows = torch.arange(length - self.logits, length)
            self.arguments["logits_to_keep"] = lengths.repeat_last(rows, lengths.tokens(len(rows)))

    def pad_mask(self, batch: int, length: int, size: int, hidden: int = 0) -> None:
        """It also hides so many of the first positions."""
        mask = _mask(self.arguments.get(self.mask), batch, length, size)
        self.arguments[self.mask] = mask * (torch.arange(size) >= hidden) if hidden else mask

    def pad_encoded(self) -> int:
        """Returns the padded length."""
        encoded = self.arguments["encoder_outputs"]
        batch, size = encoded[0].shape[:2]
        self.encoded = size
        if _pads_encoder(self.model):
            size = _encoder_size(self.model, size)
            states = lengths.pad(encoded[0], size, -2)
            self.arguments["encoder_outputs"] = (
                (states, *encoded[1:])
                if isinstance(encoded, tuple)
                else type(encoded)(**{**encoded, "last_hidden_state": states})
            )
            given = self.arguments.get("attention_mask")
            self.arguments["attention_mask"] = _mask(given, batch, self.encoded, size)
        return int(size)

    def trim(self, output: Any, length: int, total: int) -> Arguments:
        fields = _Lengths(length, total, self.encoded).of(output)
        if self.logits is not None:
            fields["logits"] = fields["logits"][..., : self.logits, :]
        return fields


def decode_without_cache(model: Any, run: Callable[..., Any], arguments: Arguments) -> Any:
    call = _Call(model, arguments)
    masks = call.mask in inspect.signature(type(model).forward).parameters
    if call.tokens is None or not (masks and call.can_pad() and is_plainly_causal(model)):
        return run(**arguments)
    batch, length = call.tokens.shape[:2]
    size = lengths.tokens(length, call.limit)
    call.pad_tokens(length, size)
    call.pad_mask(batch, length, size)
    if call.arguments.get("encoder_outputs") is not None:
        call.pad_encoded()
    output = run(**call.arguments)
    return type(output)(**call.trim(output, length, length))


@dataclass(frozen=True)
class _Sizes:
    """The padded ones: of the new tokens, of the cache, and of the encoder's tokens."""

    new: int
    capacity: int
    encoded: int


def step(
    model: Any,
    arguments: Arguments,
    keyword: str,
    sizes: _Sizes,
    position: torch.Tensor,
    own: list[Any],
    cross: list[Any] | None,
) -> Any:
    """What is traced. Returns the output without its cache, that field's name, and new buffers."""
    inner = kv.open(own, position)
    cache = inner if cross is None else EncoderDecoderCache(inner, kv.open(cross, None))
    output = type(model).forward(model, **arguments, **{keyword: cache})
    field = next((name for name, x in output.items() if x is cache), None)
    rest = type(output)(**{name: x for name, x in output.items() if x is not cache})
    made = kv.close(inner, own, sizes.new, sizes.capacity)
    if cross is None:
        return rest, field, made, []
    return rest, field, made, kv.close(halves(cache)[1], cross, sizes.encoded, sizes.encoded)


def find_cache(arguments: Arguments) -> str | None:
    """Its keyword differs between releases."""
    return next((name for name, x in arguments.items() if isinstance(x, Cache)), None)


def _fit(call: _Call, own: Any, filled: int, may_pad: bool) -> tuple[int, int]:
    """Pads the call's tokens and mask. Returns their new number, and the cache's capacity."""
    assert call.tokens is not None
    batch, length = call.tokens.shape[:2]
    recurrent = any(map(kv.is_recurrent, own.layers))
    size = length
    if may_pad and not recurrent and call.can_pad():  # A recurrent state would take padding in.
        size = lengths.tokens(length, call.limit and call.limit - filled)
        call.pad_tokens(length, size)
    capacity = max(kv.capacity(own) if filled else 0, lengths.capacity(filled + size, call.limit))
    hidden = kv.forgotten(own)  # A window may exist only in the cache, and not in the model's mask.
    if not recurrent:
        if filled or size != length or may_pad:
            call.pad_mask(batch, filled + length, capacity if filled else size, hidden)
    elif filled and length == 1:  # With more tokens, recurrent layers take the mask's last columns.
        call.pad_mask(batch, filled + 1, capacity, hidden)
    return size, capacity


def decode(
    model: Any,
    run_step: Callable[..., Any],
    keep: Callable[[torch.Tensor], torch.Tensor],
    arguments: Arguments,
    may_pad: bool,
) -> Any:
    """`run_step` is `step` without its first parameter, and `keep` moves a tensor to the store."""
    keyword, call = find_cache(arguments), _Call(model, arguments)
    cache = call.arguments.pop(keyword or "")
    own, cross = halves(cache)
    if call.tokens is None or (cross is not None and arguments.get("encoder_outputs") is None):
        raise Error(
            "a call with a cache needs the decoder's tokens, and an encoder's outputs\n"
            "  help: call generate(), or pass no cache",
            errno.EINVAL,
        )
    length, filled = call.tokens.shape[1], kv.length(own)
    sizes = _Sizes(*_fit(call, own, filled, may_pad), 0 if cross is None else call.pad_encoded())
    as_tuple = arguments.get("return_dict", model.config.return_dict) is False
    call.arguments["return_dict"] = True

    lent = kv.lend(own, sizes.capacity, keep)
    crossing = None if cross is None else kv.lend(cross, sizes.encoded, keep)
    position = torch.tensor(filled)
    output, field, made, crossed = run_step(
        call.arguments, keyword, sizes, position, lent, crossing
    )
    kv.take_back(own, lent, made, filled + length)
    if crossing is not None:
        kv.take_back(cross, crossing, crossed, call.encoded or 0)
        cache.is_updated = {i: x.get_seq_length() > 0 for i, x in enumerate(cross.layers)}

    fields = call.trim(output, length, filled + length)
    output = type(output)(**fields, **({field: cache} if field else {}))
    return output.to_tuple() if as_tuple else output
