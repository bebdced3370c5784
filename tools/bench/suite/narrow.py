# SPDX-License-Identifier: MIT
"""One token through narrow weights with block scales, beside the same weights in f32.

    narrow.py ROUNDS

The narrowest matrix has 64 MiB, and the turns of the others push it out of the caches.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

import hod
from contestants import Turn
from table import race, row

OUTPUTS, INPUTS, BLOCK = 16384, 8192, 32
TURNS = 5  # In a round, of which the best counts.


def scaled(values: Any, scales: Any) -> Any:
    blocks = values.reshape(OUTPUTS, -1, BLOCK) * scales.astype(values.dtype)[..., None]
    return blocks.reshape(OUTPUTS, INPUTS)


def int8(x: Any, codes: Any, scales: Any) -> Any:
    return x @ scaled(codes.view(jnp.int8).astype(x.dtype), scales).T


def int4(x: Any, pairs: Any, scales: Any) -> Any:
    codes = jnp.stack([pairs & 15, pairs >> 4], -1)
    return x @ scaled(codes.astype(x.dtype) - 8, scales).T


def turn(function: Callable[..., Any], dtype: Any, *weights: Any) -> Turn:
    # Round numbers would get a faster kernel.
    run, x = hod.jit(function), np.random.default_rng(1).normal(size=(1, INPUTS)).astype(dtype)

    def step() -> float:
        run(x, *weights)
        assert run.last_run
        return run.last_run.step_seconds * 1e3

    step()
    return step


def main(rounds: int) -> None:
    rng = np.random.default_rng(0)
    codes = np.frombuffer(rng.bytes(OUTPUTS * INPUTS), np.uint8).reshape(OUTPUTS, INPUTS)
    scales = jnp.asarray(rng.random((OUTPUTS, INPUTS // BLOCK), np.float32), jnp.bfloat16)
    turns = {"f32": turn(lambda x, w: x @ w.T, np.float32, jnp.asarray(codes, np.float32))}
    for bits, function in (8, int8), (4, int4):
        narrow = jnp.asarray(codes[:, : INPUTS * bits // 8])
        for dtype, how in (np.float32, ""), (jnp.bfloat16, ", each rounded to bf16"):
            turns[f"{bits}-bit weights{how}"] = turn(function, dtype, narrow, scales)
    times = {
        name: [min(each[i : i + TURNS]) for i in range(0, len(each), TURNS)]
        for name, each in race(rounds * TURNS, **turns).items()
    }
    wide = times.pop("f32")
    for name, seconds in times.items():
        row(f"One token through {name}, against f32", seconds, wide, "ms")


if __name__ == "__main__":
    main(int(sys.argv[1]))
