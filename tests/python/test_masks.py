# SPDX-License-Identifier: MIT
"""However a mask from positions is spelled, most of what it hides is never computed."""

import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import nn

import hod

LENGTH = 2048
QKV = list(np.random.default_rng(0).standard_normal((3, 1, LENGTH, 1, 4), np.float32))
OPTIONS = {"device_memory": "4MiB", "target": "cpu", "threads": 1, "quick_plan": True}


def attention(weigh):
    def function(q, k, v):
        scores = jnp.einsum("bshd,bthd->bhst", q, k)
        weights = weigh(scores, jnp.arange(LENGTH)[:, None], jnp.arange(LENGTH))
        return jnp.einsum("bhst,bthd->bshd", weights, v)

    return function


def masked(shows):
    return attention(lambda s, i, j: nn.softmax(jnp.where(shows(i, j), s, -jnp.inf)))


def window(*size):
    return partial(nn.dot_product_attention, local_window_size=size)


def window_gradient(*qkv):
    return jax.grad(lambda *a: (window(100, 100)(*a) ** 2).sum(), (0, 1, 2))(*qkv)


def columns_of_stairs(plan):
    """For each stair that is not cut further, the columns of its scores."""
    stairs = plan.as_text().split("case 0:")[1].split("case 1:")[0]
    return [int(x) for x in re.findall(r"dot .*\(out \w+:f32\[(?:\d+,)*(\d+),4\]", stairs)]


# With the part of the columns that the narrowest stair may keep.
MASKS = {
    "window": (window(40, 0), 0.3),
    "window_gradient": (window_gradient, 0.35),
    "distance": (masked(lambda i, j: abs(i - j) < 100), 0.35),
    "blocks": (masked(lambda i, j: i // 512 == j // 512), 0.25),
    "causal_blocks": (masked(lambda i, j: i // 64 >= j // 64), 0.3),
    "prefix": (masked(lambda i, j: (i >= j) | (j < 700)), 0.35),
    "logarithm": (attention(lambda s, i, j: nn.softmax(s + jnp.log(1.0 * (i >= j)))), 0.25),
    "sigmoid": (attention(lambda s, i, j: nn.sigmoid(s) * (i >= j)), 0.25),
}


def check(function, *args):
    jitted = hod.jit(function, **OPTIONS)
    for got, want in zip(*(jax.tree.leaves(f(*args)) for f in (jitted, jax.jit(function)))):
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-3)
    return jitted.last_plan


@pytest.mark.parametrize("name", MASKS)
def test_hidden_columns_are_left_out(name):
    function, part = MASKS[name]
    assert min(columns_of_stairs(check(function, *QKV))) <= part * LENGTH


def test_a_row_that_sees_nothing_keeps_all_its_columns():
    """A finite mask then gives them all the same weight."""

    def weigh(s, i, j):
        return nn.softmax(jnp.where((abs(i - j) < 40) & (i != 1300), s, -1e30))

    check(attention(weigh), *QKV)


def test_the_positions_of_a_long_window_stay_known():
    long = [jax.ShapeDtypeStruct((1, 16384, 1, 4), np.float32)] * 3
    plan = hod.jit(window(256, 0), **OPTIONS | {"device_memory": "64MiB"}).plan(*long)
    assert max(columns_of_stairs(plan)) < 2048
