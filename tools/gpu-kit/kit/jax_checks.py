# SPDX-License-Identifier: MIT
"""hod.jit and hod.offload beside jax.jit, on JAX's own arrays: jax_checks"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import hod

from . import cases

jax.config.update("jax_default_matmul_precision", "highest")
# The simulator's GPU is hidden from JAX, and slow.
ON_GPU = jax.default_backend() == "gpu"
WIDTH = 1024 if ON_GPU else 64


def train(weights: list[Array], x: Array) -> tuple[list[Array], Array]:
    def loss(weights: list[Array]) -> Array:
        y = x
        for w in weights:
            y = y + jnp.tanh(y @ w)
        return jnp.square(y - jnp.sin(x)).mean()

    value, grads = jax.value_and_grad(loss)(weights)
    return [w - 0.01 * g for w, g in zip(weights, grads, strict=True)], value


def attention(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def normal(seed: int, *shape: int) -> Array:
    return jax.random.normal(jax.random.key(seed), shape)


def assert_close(got: Any, wanted: Any) -> None:
    for mine, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(np.asarray(mine), np.asarray(theirs), rtol=1e-3, atol=1e-4)


def assert_trains(step: Any) -> None:
    mine, theirs = ([normal(i, WIDTH, WIDTH) / WIDTH for i in range(12)] for _ in range(2))
    for i in range(3):
        x = normal(100 + i, WIDTH // 2, WIDTH)
        (mine, got), (theirs, wanted) = step(mine, x), jax.jit(train)(theirs, x)
        assert_close(got, wanted)
    assert_close(mine, theirs)


def arrays_stay_on_the_gpu() -> None:
    """The argument is still being computed as the call begins."""
    function = hod.jit(lambda x: 2 * x + 1, device="cuda")
    for seed in range(4):
        x = jnp.linalg.matrix_power(normal(seed, WIDTH, WIDTH) / WIDTH**0.5, 4)
        result = function(x)
        assert result.devices() == x.devices()
        assert_close(result, 2 * x + 1)


def training_in_a_quarter() -> None:
    assert_trains(hod.jit(train, donate_argnums=0, device="cuda", device_memory="25%"))


def training_from_a_spill_file() -> None:
    budgets: dict[str, Any] = {"device_memory": "25%", "host_memory": 16 * WIDTH**2}
    assert_trains(hod.jit(train, donate_argnums=0, device="cuda", **budgets))


def attention_in_tiles() -> None:
    q, k, v = (normal(i, 1, 4 * WIDTH, 2, WIDTH // 16) for i in range(3))
    gradient = jax.grad(lambda *qkv: jnp.square(attention(*qkv)).sum(), (0, 1, 2))
    ours = hod.jit(gradient, device="cuda", device_memory="15%")
    assert_close(ours(q, k, v), jax.jit(gradient)(q, k, v))


def training_through_xla() -> None:
    assert_trains(hod.offload(train, donate_argnums=0, device_memory="60%"))


if __name__ == "__main__":
    cases.run(
        arrays_stay_on_the_gpu,
        training_in_a_quarter,
        training_from_a_spill_file,
        attention_in_tiles,
        *[training_through_xla] * ON_GPU,
    )
