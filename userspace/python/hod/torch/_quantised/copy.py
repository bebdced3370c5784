# SPDX-License-Identifier: MIT
"""quantize=: a copy of a model's matrices in 8 or 4 bits, which is written once and kept.

Each block of 32 elements along a file's rows is rounded to multiples of one scale. The scale is a
bf16, which has the range of any weight, and the codes are made for it as it is stored.
"""

import hashlib
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from huggingface_hub.utils.tqdm import tqdm

from ... import _checkpoint
from ..._checkpoint import Checkpoint, Entry
from ..._errors import Error
from .. import _stacks, _values
from .._checkpoint import from_stored
from .._tensor import Tensor
from .._values import Cell, Leaf, Node
from . import steps
from .parts import FLOATS

BLOCK = 32

# A change to the rounding or to the layout needs a new one.
_VERSION = 1
# The temporaries for so many elements stay in the CPU's cache.
_SLICE = 1 << 16
_SCALES_IN_MEMORY = 1 << 20
_SOURCES = "hod.sources"
# A router's choice hangs on small differences, and these are too small to save anything.
_KEPT = re.compile(r"(^|\.)(gate|router|shared_expert_gate|lora_\w+)(\.|$)")

# For a value in a file: the file's path, and what changes when the file does.
Origins = Mapping[int, tuple[str, object]]


def _tables(model: Any) -> list[object]:
    """Embeddings of tokens, and the head that gives their logits."""
    tables = []
    for name in "get_input_embeddings", "get_output_embeddings":
        try:
            tables.append(getattr(model, name)())
        except (AttributeError, NotImplementedError):
            continue
    return tables


def _choose(model: torch.nn.Module, bits: int) -> dict[Cell, int]:
    """The weights to quantise, with their bits. Tables lose most by 4 bits, and keep 8."""
    chosen, tables = dict[Cell, int](), _tables(model)
    for path, module in model.named_modules():
        kind = type(module).__name__
        is_table = any(module is x for x in tables)
        is_dense = is_table or isinstance(module, torch.nn.Linear) or kind == "Conv1D"
        rank = 2 if is_dense else 3 if "Experts" in kind else None
        for weight in () if _KEPT.search(path) else module.parameters(recurse=False):
            if isinstance(weight, Tensor) and weight.dim() == rank:
                cell = weight._hod.cell
                chosen[cell] = max(chosen.get(cell, 0), 8 if is_table else bits)
    return chosen


def _round(blocks: torch.Tensor, bits: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the codes' bytes and the scales."""
    least, greatest = blocks.amin(1, keepdim=True), blocks.amax(1, keepdim=True)
    peak = torch.where(greatest >= -least, greatest, least)
    # With 4 bits the peak gets the code -8, whatever its sign, so that all 16 codes are of use.
    scales = (peak.abs() / 127 if bits == 8 else peak / -8).bfloat16()
    codes = (blocks / scales.float().masked_fill(scales == 0, 1)).round_()
    if bits == 8:
        return codes.clamp_(-127, 127).to(torch.int8), scales
    codes = codes.clamp_(-8, 7).add_(8)
    return torch.add(codes[:, 0::2], codes[:, 1::2], alpha=16).to(torch.uint8), scales


def _codes(leaf: Leaf, bits: int, spool: IO[bytes], count: Callable[[int], Any]) -> Iterator[Any]:
    spool.seek(0)
    spool.truncate()
    for piece in _values.pieces(leaf):
        made = [_round(x.float().view(-1, BLOCK), bits) for x in piece.split(_SLICE)]
        codes, scales = map(torch.cat, zip(*made))
        if not scales.isfinite().all():
            raise Error(
                f"the weight {leaf.key!r} has an infinity or a NaN, and cannot be quantised\n"
                "  help: leave out quantize="
            )
        spool.write(_values.bytes_of(scales))
        count(piece.nbytes)
        yield codes.numpy().ravel()


def _scales(spool: IO[bytes]) -> Iterator[Any]:
    spool.seek(0)
    while data := spool.read(_SCALES_IN_MEMORY):
        yield np.frombuffer(data, _values.element_of(torch.bfloat16).dtype)


def _write(path: Path, leaves: Mapping[Leaf, int], sources: str) -> None:
    """A tensor's scales follow its codes, and wait in a spool meanwhile."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    total = sum(math.prod(x.shape) * x.dtype.itemsize for x in leaves)
    settings = {"unit": "B", "unit_scale": True, "delay": 1, "leave": False}
    with (
        tempfile.SpooledTemporaryFile(_SCALES_IN_MEMORY, dir=str(path.parent)) as spool,
        tqdm(total=total, desc="Quantising", **settings) as bar,  # type: ignore[no-untyped-call]
    ):
        entries = []
        for leaf, bits in leaves.items():
            *rows, columns = leaf.shape
            code = _values.element_of(torch.int8 if bits == 8 else torch.uint8)
            scale = _values.element_of(torch.bfloat16)
            codes = _codes(leaf, bits, spool, bar.update)
            entries += [
                Entry(f"{leaf.key}.codes", code, (*rows, columns * bits // 8), codes),
                Entry(f"{leaf.key}.scales", scale, (*rows, columns // BLOCK), _scales(spool)),
            ]
        _checkpoint.write(path, entries, {_SOURCES: sources})


def _open(path: Path, sources: str) -> dict[str, Node] | None:
    """None if it is missing or damaged, or was made from files that have changed since."""
    try:
        copy = Checkpoint(path)
        if copy.metadata().get(_SOURCES) == sources:
            return {x.name: from_stored(x)._hod.cell.node for x in copy}
    except Error:
        pass
    return None


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _dequantised(copy: Mapping[str, Node], leaf: Leaf, bits: int) -> Node:
    codes, scales = copy[f"{leaf.key}.codes"], copy[f"{leaf.key}.scales"]
    zero = 0
    if bits == 4:
        codes, scales, zero = steps.unpacked(codes, 4), steps.coarse(scales), 8
    return _values.copied(steps.scaled(codes, scales, (1, BLOCK), zero), leaf.dtype)


def _can_quantise(leaf: Leaf) -> bool:
    return leaf.dtype in FLOATS and len(leaf.shape) > 1 and not leaf.shape[-1] % BLOCK


def quantise(model: torch.nn.Module, bits: int, origins: Origins, folder: Path) -> Path | None:
    """Makes the model's matrices read the copy. Returns that, unless it has no such matrix."""
    chosen, by_value = _choose(model, bits), dict[int, tuple[Leaf, int]]()
    for cell, width in sorted(chosen.items(), key=lambda x: x[1]):
        for leaf in filter(_can_quantise, _stacks.leaves(cell.node)):
            if leaf.value and leaf.value in origins:
                by_value[leaf.value] = leaf, width
    if not by_value:
        return None
    leaves = dict(by_value.values())
    # The name leaves out the files' stamps, so that a changed checkpoint's copy replaces the old.
    contents = [(origins[value][0], x.key, width) for value, (x, width) in by_value.items()]
    path = folder / f"{_digest(contents)}.safetensors"
    sources = _digest((_VERSION, contents, [origins[value][1] for value in by_value]))
    if not (copy := _open(path, sources)):
        _write(path, leaves, sources)
        if not (copy := _open(path, sources)):
            raise Error(f"{path}: another process has replaced this copy\n  help: load it again")
    replacements = {value: _dequantised(copy, *each) for value, each in by_value.items()}
    for cell in chosen:
        cell.node = _stacks.rewritten(cell.node, replacements)
    return path
