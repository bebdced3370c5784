# SPDX-License-Identifier: MIT
"""transformers' dynamic cache, kept in the store in buffers of a fixed capacity.

Between steps, the caller's `DynamicCache` has a `StoredLayer` for each attention layer. A step
never sees that object, whose length is a Python number. It gets the buffers and the position as
tensors, and builds a cache of `_FixedLayer`s around them.

A layer with a sliding window keeps all positions too, and a mask hides the old ones.
Other layers, such as recurrent ones, have states of a fixed size and pass through as they are.
"""

import errno
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from transformers import cache_utils
from transformers.cache_utils import CacheLayerMixin, DynamicCache, DynamicLayer

from ..._errors import Error
from .._tensor import read
from . import lengths

WITHOUT_CACHE = "pass use_cache=False, which reads the whole sequence again for each token"

# By name, as older releases lack some.
_PASSING = tuple(getattr(cache_utils, x, None) for x in ("LinearAttentionLayer", "DummyLayer"))


class Buffers(NamedTuple):
    """(batch, head, capacity, feature). The next step takes the rows in `order`, if any."""

    keys: torch.Tensor
    values: torch.Tensor
    order: torch.Tensor | None = None


def _fetched(name: str) -> property:
    def get(layer: "StoredLayer") -> Any:
        layer.fetch()
        return vars(layer)[name]

    def put(layer: "StoredLayer", value: Any) -> None:
        layer.fetch()
        vars(layer)[name] = value

    return property(get, put)


class StoredLayer(DynamicLayer):
    """Whoever touches `keys` or `values` turns it into an ordinary layer, until the next step."""

    keys = _fetched("keys")
    values = _fetched("values")

    def __init__(self) -> None:
        self.buffers: Buffers | None = None
        self.length = 0
        self.window: int | None = None
        super().__init__()  # type: ignore[no-untyped-call]

    def hold(self, buffers: Buffers, length: int) -> None:
        vars(self).update(keys=None, values=None, buffers=buffers, length=length)
        self.is_initialized, self.dtype, self.device = True, buffers.keys.dtype, buffers.keys.device

    def fetch(self) -> None:
        if self.buffers:
            rows = slice(None) if self.buffers.order is None else self.buffers.order
            keys, values = (read(x)[rows, :, : self.length].clone() for x in self.buffers[:2])
            vars(self).update(keys=keys, values=values, buffers=None)

    def reserve(self, capacity: int, keep: Callable[[torch.Tensor], torch.Tensor]) -> None:
        if not self.buffers or self.buffers.keys.shape[-2] != capacity:
            keys, values = (keep(lengths.pad(x, capacity, -2)) for x in (self.keys, self.values))
            self.hold(Buffers(keys, values), self.get_seq_length())

    def get_seq_length(self) -> int:
        return self.length if self.buffers else super().get_seq_length()

    def crop(self, count: int) -> None:
        if self.buffers and count <= 0:
            self.length = max(self.length + int(count), 0)  # It may be a tensor.
        else:
            super().crop(count)

    def reorder_cache(self, beam_idx: Any) -> None:
        """It is left to the next step: a plan of its own would displace the weights."""
        if self.buffers:
            order = self.buffers.order
            order = beam_idx.clone() if order is None else order[beam_idx]
            self.buffers = self.buffers._replace(order=order.long())
        else:
            super().reorder_cache(beam_idx)


class _FixedLayer(CacheLayerMixin):
    """Within a step. What lies past the position is hidden by the causal mask."""

    is_compileable = True
    is_sliding = False
    keys: torch.Tensor
    values: torch.Tensor

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, position: torch.Tensor) -> None:
        self.keys, self.values, self.position, self.is_initialized = keys, values, position, True
        self.written = 0

    def lazy_initialization(self, *_: Any) -> None:
        """It is born with its buffers."""

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> Any:
        places = torch.arange(key_states.shape[-2]) + self.get_seq_length()
        self.written += len(places)
        self.keys.index_copy_(2, places, key_states)
        self.values.index_copy_(2, places, value_states)
        return self.keys, self.values

    def get_mask_sizes(self, *_: Any) -> tuple[int, int]:
        return self.get_max_length(), 0

    def get_seq_length(self) -> Any:
        return self.position + self.written if self.written else self.position

    def get_max_length(self) -> int:
        return int(self.keys.shape[-2])

    get_max_cache_shape = get_max_length  # Its name in older releases.


def is_attention(layer: object) -> bool:
    return type(layer) in (StoredLayer, DynamicLayer, cache_utils.DynamicSlidingWindowLayer)


def is_recurrent(layer: object) -> bool:
    return type(layer) is _PASSING[0]


def can_store(cache: Any) -> bool:
    return (
        type(cache) is DynamicCache
        and not cache.offloading
        and all(is_attention(x) or type(x) in _PASSING for x in cache.layers)
    )


def length(cache: Any) -> int:
    return max((x.get_seq_length() for x in cache.layers if is_attention(x)), default=0)


def capacity(cache: Any) -> int:
    held = (x.buffers for x in cache.layers if isinstance(x, StoredLayer))
    return max((x.keys.shape[-2] for x in held if x), default=0)


def _window(layer: Any) -> int | None:
    return getattr(layer, "window" if isinstance(layer, StoredLayer) else "sliding_window", None)


def window(cache: Any) -> int | None:
    """The widest, if every layer of the library's cache would have one."""
    windows = [_window(x) for x in cache.layers if is_attention(x)]
    return max(filter(None, windows)) if windows and all(windows) else None


def forgotten(cache: Any) -> int:
    """How many of the first positions all those layers would have dropped."""
    widest = window(cache)
    return max(length(cache) + 1 - widest, 0) if widest else 0


def _adopt(layer: Any) -> StoredLayer:
    stored = StoredLayer()
    stored.window = _window(layer)
    if filled := layer.get_seq_length():
        stored.lazy_initialization(layer.keys, layer.values)
        dropped = (0, 0, filled - layer.keys.shape[-2], 0)  # By a sliding window.
        stored.keys = torch.nn.functional.pad(layer.keys, dropped)
        stored.values = torch.nn.functional.pad(layer.values, dropped)
    return stored


def lend(cache: Any, size: int, keep: Callable[[torch.Tensor], torch.Tensor]) -> list[Any]:
    """Before a step, by layer: its `Buffers` of `size` positions, None if empty, or itself."""
    states = []
    for i, layer in enumerate(cache.layers):
        if not is_attention(layer):
            states.append(layer)
            continue
        if not isinstance(layer, StoredLayer):
            layer = cache.layers[i] = _adopt(layer)
        if filled := layer.get_seq_length():
            layer.reserve(size, keep)
        states.append(layer.buffers if filled else None)
    return states


def take_back(cache: Any, lent: Sequence[Any], made: Sequence[Any], filled: int) -> None:
    """After the step. `made` is what `close` returned in it."""
    cache.layers += [StoredLayer() for _ in made[len(cache.layers) :]]
    for i, new in enumerate(made):
        if buffers := new or (i < len(lent) and isinstance(lent[i], Buffers) and lent[i]):
            cache.layers[i].hold(Buffers(*buffers[:2]), filled)


def _in_order(x: torch.Tensor, order: torch.Tensor | None) -> torch.Tensor:
    if order is None:
        return x
    rows = x.index_select(0, order)
    return x.copy_(rows) if rows.shape == x.shape else rows


def _open_layer(state: Any, position: torch.Tensor | None) -> Any:
    if not isinstance(state, Buffers):
        return DynamicLayer() if state is None else state
    keys, values = (_in_order(x, state.order) for x in state[:2])
    if position is not None:
        return _FixedLayer(keys, values, position)
    layer = DynamicLayer()
    layer.lazy_initialization(keys, values)
    layer.keys, layer.values = keys, values
    return layer


def open(states: Sequence[Any], position: torch.Tensor | None) -> DynamicCache:
    """Within a step. With no position, the buffers are full, as those of cross-attention are."""
    cache = DynamicCache()
    cache.layers = [_open_layer(state, position) for state in states]
    return cache


def close(cache: Any, states: Sequence[Any], count: int, size: int) -> list[Any]:
    """Within a step that adds `count` positions: by layer, its new keys and values, or None."""
    made: list[Any] = []
    for layer, state in zip(cache.layers, [*states, *[None] * len(cache.layers)]):
        if isinstance(state, Buffers):
            added = layer.written if isinstance(layer, _FixedLayer) else count
            made.append(None if layer.keys is state.keys else (layer.keys, layer.values))
        elif state is None and (added := layer.get_seq_length()):
            made.append(tuple(lengths.pad(x, size, -2) for x in (layer.keys, layer.values)))
        else:
            added = count
            made.append(None)
        if added != count:
            raise Error(
                f"the model adds {added} positions to a layer of its cache for {count} tokens\n"
                f"  help: {WITHOUT_CACHE}",
                errno.EINVAL,
            )
    return made
