# SPDX-License-Identifier: MIT
"""Models and pipelines of transformers and diffusers, whose weights stay in their files.

`loading` runs the library's loader on tensors that take no memory. `modules` then makes each
module's forward run in hod, in one pool, so the result keeps its class and all its methods.
`generation`, `decoding` and `kv` give generate() a few fixed shapes, and `loop` and `shortcut`
quick steps. `traces` spares later processes the tracing.
"""

import difflib
from pathlib import Path
from typing import Any, Literal

import torch

from ... import _cache
from ..._errors import Error, warn
from ..._options import Options, StrPath
from ..._pool import Pool
from .. import _stacks
from .._tensor import Tensor
from .loading import Files, load_lazily


def _split(arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """hod's options, and the loader's."""
    names = Options.__optional_keys__
    for name in arguments.keys() - names:  # A pipeline's loader would ignore it, and the budget.
        for meant in difflib.get_close_matches(name, [*names, "quantize"], 1, cutoff=0.85):
            raise TypeError(f"unknown option {name!r}\n  help: did you mean {meant}?")
    ours = {name: x for name, x in arguments.items() if name in names and x is not None}
    return ours, {name: x for name, x in arguments.items() if name not in names}


def _folder(plan_cache: StrPath | bool, cache_dir: StrPath | None) -> StrPath | None:
    if isinstance(plan_cache, bool):
        default = _cache.default_folder() if cache_dir is None else Path(cache_dir, "hod")
        return default if plan_cache else None
    return plan_cache


def _quantise(models: list[torch.nn.Module], name: StrPath, files: Files, cache_dir: Any) -> None:
    from .._quantised import copy

    bits = int(str(files.quantize).removeprefix("int"))
    folder = (_cache.home() if cache_dir is None else Path(cache_dir, "hod")) / "quantized"
    paths = [copy.quantise(x, bits, files.origins, folder.expanduser()) for x in models]
    if not any(paths):
        raise Error(
            f"{name} has no matrix whose rows are whole blocks of {copy.BLOCK} elements\n"
            "  help: leave out quantize="
        )
    warn(
        f"{name}: its weights are rounded to {bits} bits, which changes the results\n"
        f"  note: the quantised copy is {', '.join(str(x) for x in paths if x)}"
    )


def _stack_experts(model: torch.nn.Module) -> None:
    for cell in {x._hod.cell for x in model.parameters() if isinstance(x, Tensor)}:
        cell.node = _stacks.rewritten(cell.node, {})


def _generates(module: Any) -> bool:
    """The generate() of a wrapper, or of a model of images and text, may call that of a part."""
    return hasattr(type(module), "can_generate") and module.can_generate()


def from_pretrained(
    cls: Any,
    name: StrPath,
    /,
    *,
    pool: Pool | None = None,
    plan_cache: StrPath | bool = True,
    quantize: Literal["int8", "int4"] | None = None,
    **options: Any,
) -> Any:
    """Like `cls.from_pretrained(name)`, but the weights stay in their files and hod runs the model.

    `cls` is a model or pipeline class of transformers or diffusers. The options are those of
    hod.jit and of that class's loader. `plan_cache` is the folder that keeps traces and plans for
    later processes, or False for none. With `quantize`, the model runs on a copy of its matrices
    that is rounded to so many bits, which changes its results.
    """
    from .modules import Runner, attach  # It needs the hub's client, which hod.torch does not.

    if quantize not in (None, "int8", "int4"):
        raise ValueError(f'quantize= takes "int8" or "int4", not {quantize!r}')
    (ours, theirs), files = _split(options), Files(quantize)
    runner = Runner(pool, ours, _folder(plan_cache, theirs.get("cache_dir")))
    result = load_lazily(cls, name, theirs, files)
    loaded = result[0] if theirs.get("output_loading_info") else result
    is_model = isinstance(loaded, torch.nn.Module)
    parts = [loaded] if is_model else getattr(loaded, "components", {}).values()
    models = [x for x in parts if isinstance(x, torch.nn.Module) and "hod" not in vars(x)]
    if quantize:
        _quantise(models, name, files, theirs.get("cache_dir"))
    for model in models:
        _stack_experts(model)
        attach(model, runner)
        for part in filter(_generates, model.modules()):
            from . import generation

            generation.attach(part, runner)
    return result
