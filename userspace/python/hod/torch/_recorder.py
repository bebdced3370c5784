# SPDX-License-Identifier: MIT
"""Watches a function while `make_fx` traces it, for what the graph does not say."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.overrides import TorchFunctionMode

from . import _internals, _subscripts
from ._devices import autocast_of, cpu_autocast, on_cpu
from ._folding import Folder, is_literal, is_random
from ._lower.call import Context, Sharing
from ._lower.module import Recording
from ._origins import Origins
from ._traced import Input, refusal

# The generator has this seed during a trace, so that the same function gives the same text.
TRACING_SEED = 0x686F64_7472616365
# A larger tensor that the function makes of Python's data is a parameter, not part of the text.
_CONSTANT_ELEMENTS = 1 << 18

NEEDS_VALUE = (
    "Python needs the value of a tensor here, which is not known until the step runs",
    "choose with torch.where() instead of a branch, keep the number in a tensor, or pass it in as "
    "a Python value",
)


def tf32_settings() -> tuple[bool, bool]:
    """Whether products and convolutions of f32 may round their factors on a GPU."""
    backends: Any = torch.backends
    products, convolutions = backends.cuda.matmul, backends.cudnn.conv
    return products.fp32_precision == "tf32", convolutions.fp32_precision == "tf32"


class Recorder(TorchFunctionMode):
    """Notes the context of each node. As a mode, it puts a new input in place of each real tensor
    that the function uses, so that none of their values can reach the graph or Python."""

    def __init__(self, origins: Origins, gpu: bool) -> None:
        super().__init__()
        self.captured: list[torch.Tensor] = []
        self._origins = origins
        self._contexts: dict[fx.Node, Context] = {}
        self._names: list[str] = []
        self._inputs: dict[fx.Node, int] = {}
        self._numbers: dict[int, int] = {}
        self._stand_ins: dict[int, torch.Tensor] = {}
        self._gpu = gpu
        self.gpu_autocast = autocast_of("cuda") if gpu else None
        self.folder = Folder(self._inputs)

    def start(self, inputs: Sequence[Input]) -> list[torch.Tensor]:
        """Called in the trace. Returns a fake tensor for each input."""
        self._fake_mode = _internals.current_fake_mode()
        self.folder.root = _internals.on_each_node(self._note)
        self._names += [each.name for each in inputs]
        return [self._fake(each, number) for number, each in enumerate(inputs)]

    def finish(self, module: fx.GraphModule) -> Recording:
        constants = {}
        for node in module.graph.find_nodes(op="get_attr"):
            if not isinstance(tensor := getattr(module, node.target), torch.Tensor):
                continue
            if is_literal(node) and tensor.numel() <= _CONSTANT_ELEMENTS:
                constants[node] = tensor
            else:  # The mode does not see into a backward pass.
                node.meta["val"] = tensor
                self._inputs[node] = self._capture(tensor)
        return Recording(module.graph, self._contexts, self._names, self._inputs, constants)

    def _note(self, node: fx.Node) -> None:
        self.folder.note(node)
        draw, reseeded = 0, False
        if is_random(node):
            # Whoever restores the generator's state, as checkpointing does, repeats this number.
            with _internals.untraced():
                draw = int(torch.randint(2**63 - 1, (), device="cpu"))
            reseeded = torch.initial_seed() != TRACING_SEED
        self._contexts[node] = Context(
            self._origins.here(), *tf32_settings(), draw, reseeded, on_gpu=self._gpu
        )

    def _fake(self, like: Input, number: int) -> torch.Tensor:
        if like.strides is None:
            fake = torch.empty(like.shape, dtype=like.dtype, device="cpu")
        else:
            fake = torch.empty_strided(like.shape, like.strides, dtype=like.dtype, device="cpu")
        self._inputs[self.folder.last_node()] = number
        return fake.requires_grad_(like.requires_grad)

    def _capture(self, tensor: torch.Tensor) -> int:
        if id(tensor) not in self._numbers:
            self._numbers[id(tensor)] = len(self._names)
            self._names.append(f"captured.{len(self.captured)}")
            self.captured.append(tensor)
        return self._numbers[id(tensor)]

    def faked(self, x: Any) -> Any:
        """`x`, with a fake tensor for each real one in it."""
        if type(x) in (tuple, list):
            return type(x)([self.faked(y) for y in x])
        if not isinstance(x, torch.Tensor):
            return x
        if (mode := _internals.fake_mode_of(x)) is self._fake_mode:
            return x
        if mode is not None:
            raise refusal(
                self._origins.here(),
                "this tensor was kept from an earlier trace, and has no value",
                "compute it at each call, or before hod first runs the function",
            )
        if id(x) not in self._stand_ins:
            like = Input("", tuple(x.shape), x.dtype, x.requires_grad, x.stride())
            self._stand_ins[id(x)] = self._fake(like, self._capture(x))
        return self._stand_ins[id(x)]

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if not _internals.is_recording():  # These are the tracer's own calls.
            return func(*args, **kwargs or {})
        args = self.faked(args)
        kwargs = {key: self.faked(x) for key, x in kwargs.items()} if kwargs else {}
        if kwargs.get("generator") not in (None, torch.default_generator):
            raise refusal(
                self._origins.here(),
                "hod cannot draw from a torch.Generator of the caller's",
                "leave it out and call torch.manual_seed(), or pass the random numbers in",
            )
        if "device" in kwargs:
            kwargs["device"] = on_cpu(kwargs["device"])
        if special := _SPECIAL.get(func):
            func = functools.partial(special, self, func)
        # Within the function, whichever device's autocast was changed is the one that counts.
        if self._gpu and autocast_of("cuda") != self.gpu_autocast:
            with cpu_autocast(autocast_of("cuda")):
                return func(*args, **kwargs)
        return func(*args, **kwargs)

    def _move(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return func(*map(on_cpu, args), **kwargs) if func is torch.Tensor.to else args[0]

    def _export(
        self, func: Callable[..., Any], fake: torch.Tensor, *args: Any, **kwargs: Any
    ) -> Any:
        if (value := self.folder.value_of(fake)) is None:
            raise refusal(self._origins.here(), *NEEDS_VALUE)
        with _internals.untraced():
            return func(value, *args, **kwargs)

    def _get_item(self, func: Callable[..., Any], x: torch.Tensor, key: Any) -> Any:
        if not (part := _subscripts.split(x, key, self.folder.is_known)):
            return func(x, key)
        row = x.index_select(part.dim, part.index)
        # To eager PyTorch the row is a view, so writes to either tensor must show in the other.
        node = self.folder.last_node()
        sharing = Sharing.UNCHANGED if row.requires_grad else Sharing.VIEW
        self._contexts[node] = dataclasses.replace(self._contexts[node], sharing=sharing)
        self.folder.join(row, x)
        return self._get_item(func, row, part.rest)

    def _set_item(self, func: Callable[..., Any], x: torch.Tensor, key: Any, value: Any) -> Any:
        if not (part := _subscripts.split(x, key, self.folder.is_known)):
            return func(x, key, value)
        row = x.index_select(part.dim, part.index)
        self._set_item(func, row, part.rest, value)
        x.index_copy_(part.dim, part.index, row)
        return None

    def _set_data(self, func: Callable[..., Any], *args: Any) -> None:
        cause = "hod cannot follow an assignment to .data"
        raise refusal(self._origins.here(), cause, "write tensor.data.copy_(value)")

    def _one_hot(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """PyTorch checks the classes of real tensors only."""
        rows = func(*args, **kwargs)
        classes = args[0] if args else kwargs["input"]
        holds = (classes >= 0) & (classes < rows.shape[-1])
        _internals.require(
            holds, f"a class of one_hot is out of range for {rows.shape[-1]} classes"
        )
        return rows


_SPECIAL: dict[object, Callable[..., Any]] = {
    torch.Tensor.__array__: Recorder._export,
    torch.Tensor.__getitem__: Recorder._get_item,
    torch.Tensor.__setitem__: Recorder._set_item,
    torch.Tensor.cuda: Recorder._move,
    torch.Tensor.data.__set__: Recorder._set_data,  # type: ignore[attr-defined]
    torch.Tensor.numpy: Recorder._export,
    torch.Tensor.to: Recorder._move,
    torch.nn.functional.one_hot: Recorder._one_hot,
}
