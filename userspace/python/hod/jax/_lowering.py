# SPDX-License-Identifier: MIT
"""From a JAX function, or StableHLO, to HLO text that has lost nothing."""

import contextvars
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .. import _header
from .._errors import Error
from . import _donation, _jax_internals, _mutation

# Text takes about three times a constant's size, and the plan a copy of it.
_LARGE_CONSTANT_BYTES = 1 << 16
_MOST_POSITIONS = 1 << 20

# Those that hod can run; the callbacks' have ordered variants.
_EFFECTS = ("NamedAxisEffect", "IOEffect", "DebugEffect")

# Whether hod is tracing a function, in which other hod.jit functions are then inlined.
tracing = contextvars.ContextVar("tracing", default=False)


@dataclass(frozen=True)
class Lowering:
    """Its parameters are `constants`, then the flattened arguments whose numbers are in `kept`."""

    text: str
    traced: jax.stages.Traced
    constants: Sequence[Any]
    kept: tuple[int, ...]
    host_parameters: frozenset[int]
    host_results: frozenset[int]
    ranks: int
    shardings: Mapping[int, str]  # of the parameters, if there are several ranks


def as_jitted(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """Applies jax.jit with `options`, unless that has been done."""
    if not _jax_internals.is_jitted(function):
        return jax.jit(
            _mutation.refusing_lost_updates(function), **{"keep_unused": True, **options}
        )
    if options:
        raise TypeError(f"the function is already jitted: give {', '.join(options)} to jax.jit")
    return function


def trace(jitted: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> jax.stages.Traced:
    # In a context of its own, which no KeyboardInterrupt can leave set.
    context = contextvars.copy_context()
    context.run(tracing.set, True)
    # With this setting JAX would leave out donation, and the plan outlives the setting.
    with jax.debug_nans(False):
        traced: jax.stages.Traced = context.run(jitted.trace, *args, **kwargs)
    return traced


def _on_host(module: Any, side: str) -> frozenset[int]:
    """`side` is "arg_attrs" or "res_attrs"."""
    functions = (op for op in module.body.operations if op.operation.name == "func.func")
    main = max(functions, key=lambda op: op.attributes["sym_name"].value == "main")
    entries = main.attributes[side] if side in main.attributes else ()  # noqa: SIM401
    return frozenset(
        number
        for number, entry in enumerate(entries)
        if "mhlo.memory_kind" in entry and entry["mhlo.memory_kind"].value.endswith("pinned_host")
    )


def from_stablehlo(source: str | bytes, /) -> str:
    """Converts StableHLO text or bytecode to HLO text, keeping what lies on the host."""
    try:
        module = _jax_internals.parse_stablehlo(source)
        text = _jax_internals.stablehlo_to_text(module)
    except Exception as error:
        raise Error(f"cannot convert this as StableHLO: {error}") from None
    return _header.place_on_host(text, _on_host(module, "arg_attrs"), _on_host(module, "res_attrs"))


def _partition(lowered: jax.stages.Lowered, module: Any) -> tuple[str, str]:
    """The module of all ranks and that of one, which XLA's partitioner offers only as dumps."""
    with (
        tempfile.TemporaryDirectory(prefix="hod-") as folder,
        _jax_internals.annotations_as_moves(module),
    ):
        options: dict[str, str | bool] = {
            "xla_dump_to": folder,
            "xla_dump_hlo_pass_re": "spmd-partitioning",
            "xla_dump_large_constants": True,
            "xla_disable_hlo_passes": "strip-memory-placement-annotations",
        }
        failure: Exception | None = None
        try:
            lowered.compile(options)
        except jax.errors.JaxRuntimeError as error:
            failure = error  # The CPU's compiler rejects annotations, but after partitioning.
        dumps = sorted(Path(folder).glob("*.after_spmd-partitioning.*.txt"))
        if not dumps:
            raise failure or Error(
                "XLA did not partition the function\n"
                "  help: turn off JAX's persistent compilation cache while exporting"
            )
        whole = max(Path(folder).glob("*.before_spmd-partitioning.txt"))
        return whole.read_text(), dumps[-1].read_text()


def _shardings(whole: str, state: Mapping[int, int], ranks: int) -> dict[int, str]:
    """Those of the parameters. A rank's part of the `state` must be the same in the next step."""
    parameters, results = _header.parameter_shardings(whole), _header.result_shardings(whole)
    shapes = _header.shapes(whole)[0]

    def tiles(sharding: str, dimensions: int) -> list[tuple[int, ...]]:
        padding = (0,) * dimensions
        return [(_jax_internals.tile_of(sharding, x) or padding)[:dimensions] for x in range(ranks)]

    for result, parameter in state.items():
        before, after = parameters[parameter], results[result]
        dimensions = len(_header.parse_shape(shapes[parameter])[0])
        if before != after and tiles(before, dimensions) != tiles(after, dimensions):
            raise Error(
                f"result {result} replaces the donated parameter {parameter}, but is sharded as "
                f"{after} and not as {before}\n"
                "  help: give out_shardings that are those of the arguments, or do not donate it"
            )
    return parameters


def _lists_positions(constant: Any) -> bool:
    """JAX makes a local window's mask of such lists. In the text they tell what it hides."""
    return bool(
        constant.dtype in (np.int32, np.int64)
        and constant.size == max(constant.shape) <= _MOST_POSITIONS
        and (np.diff(np.asarray(constant).ravel()) == 1).all()
    )


def _is_large(constant: Any) -> bool:
    size: int = constant.size * constant.dtype.itemsize
    return size >= _LARGE_CONSTANT_BYTES and not _lists_positions(constant)


def lower(
    traced: jax.stages.Traced,
    *,
    hoist_constants: bool = False,
    platform: str = "cpu",
    for_xla: bool = False,
) -> Lowering:
    """With `hoist_constants`, large closed-over arrays become parameters instead of text.

    `platform` is the one whose branches of lax.platform_dependent are taken. With `for_xla`,
    XLA will run the module on it, so factorisations call that platform's libraries.
    """
    if effects := [x for x in traced.jaxpr.effects if not type(x).__name__.endswith(_EFFECTS)]:
        raise Error(
            f"{traced.fun_name} has side effects, which hod cannot run: {effects[0]}\n"
            "  help: return the values instead of writing to a Ref"
        )
    source, constants = traced, list[Any]()
    if hoist_constants:
        source, constants = _jax_internals.hoist_constants(traced, _is_large)
    lowered = _jax_internals.lower(source, platform, for_xla)
    module: Any = lowered.compiler_ir("stablehlo")
    _jax_internals.drop_tokens(module)
    kept = tuple(i - len(constants) for i in _jax_internals.kept_arguments(lowered))
    kept = kept[len(constants) :]
    ranks = int(module.operation.attributes["mhlo.num_partitions"].value)
    host_parameters, host_results = _on_host(module, "arg_attrs"), _on_host(module, "res_attrs")

    if ranks > 1:
        whole, text = _partition(lowered, module)
    else:
        whole, text = "", _jax_internals.stablehlo_to_text(module)
    text = _header.place_on_host(text, host_parameters, host_results)
    text, state = _donation.donate(text, traced, kept, len(constants))
    names = _jax_internals.argument_names(traced)
    text = _header.name_parameters(
        text, [f"closure[{i}]" for i in range(len(constants))] + [names[i] for i in kept]
    )
    shardings = _shardings(whole, state, ranks) if whole else {}
    return Lowering(text, traced, constants, kept, host_parameters, host_results, ranks, shardings)
