# SPDX-License-Identifier: MIT
"""Mixtures of experts in the spellings that users write, each a function and its arguments."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

EXPERTS, OUT, IN, BLOCK = 20, 96, 128, 32
BF16 = jnp.bfloat16
TABLE = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], np.float32)
SPELLINGS = {}


@dataclass
class Case:
    function: object
    x: np.ndarray
    chosen: np.ndarray
    weights: object

    @property
    def args(self):
        return self.x, self.chosen, self.weights

    @property
    def inputs(self):
        return [np.asarray(leaf) for leaf in jax.tree.leaves(self.args)]

    @property
    def text(self):
        lowered = jax.jit(self.function, keep_unused=True).trace(*self.args)
        # For a CPU, JAX itself would write a ragged-dot as a masked dense one.
        return lowered.lower(lowering_platforms=("tpu",)).as_text("hlo")

    @property
    def expected(self):
        return [np.asarray(x) for x in jax.tree.leaves(jax.jit(self.function)(*self.args))]


def case(name, tokens, among=EXPERTS):
    """Each token has two experts, out of `among` that are spread over all."""
    rng = np.random.default_rng(0)
    function, make = SPELLINGS[name]
    pool = rng.permutation(EXPERTS)[:among]
    chosen = np.stack([rng.choice(pool, 2, replace=False) for _ in range(tokens)]).astype(np.int32)
    return Case(function, rng.standard_normal((tokens, IN), np.float32), chosen, make(rng))


def spelling(make):
    def add(function):
        SPELLINGS[function.__name__] = function, make
        return function

    return add


def normal(*shape, dtype=np.float32):
    return lambda rng: (rng.standard_normal(shape) / 8).astype(dtype)


def codes(high, *shape, dtype=np.uint8):
    return lambda rng: rng.integers(0, high, shape).astype(dtype)


def several(*makers):
    return lambda rng: [make(rng) for make in makers]


def each(*makers):
    return several(*[several(*makers) if makers[1:] else makers[0]] * EXPERTS)


STACK = normal(EXPERTS, OUT, IN)
SCALES = normal(EXPERTS, OUT, IN // BLOCK)


def sort_rows(x, chosen):
    order = jnp.argsort(chosen.ravel())
    return x[order // chosen.shape[1]], jnp.bincount(chosen.ravel(), length=EXPERTS), order


def linear(x, chosen, w):
    """The weights are [expert, out, in]."""
    rows, sizes, _ = sort_rows(x.astype(w.dtype), chosen)
    return lax.ragged_dot(rows, w.mT, sizes, preferred_element_type=jnp.float32)


def scaled(values, scales):
    blocks = values.astype(jnp.float32).reshape(*scales.shape, BLOCK) * scales[..., None]
    return blocks.reshape(*scales.shape[:-1], -1)


def nibbles(packed):
    return jnp.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:-1], -1)


@spelling(normal(EXPERTS, IN, OUT))
def stacked(x, chosen, w):
    rows, sizes, _ = sort_rows(x, chosen)
    return lax.ragged_dot(rows, w, sizes)


@spelling(normal(EXPERTS, OUT, IN, dtype=BF16))
def transposed_bf16(x, chosen, w):
    return linear(x, chosen, w)


@spelling(each(normal(OUT, IN)))
def apart(x, chosen, w):
    return linear(x, chosen, jnp.stack(w))


@spelling(each(normal(OUT, IN)))
def apart_concatenated(x, chosen, w):
    return linear(x, chosen, jnp.concatenate(w).reshape(EXPERTS, OUT, IN))


@spelling(each(normal(IN, OUT, dtype=BF16)))
def apart_each_cast_and_transposed(x, chosen, w):
    return linear(x, chosen, jnp.stack([one.T.astype(jnp.float32) for one in w]))


@spelling(each(normal(OUT, IN), normal(OUT, IN)))
def gate_and_up_of_each(x, chosen, w):
    gate, up = jnp.split(linear(x, chosen, jnp.stack([jnp.concatenate(one) for one in w])), 2, -1)
    return nn.silu(gate) * up


@spelling(several(STACK, normal(EXPERTS, 32, IN), normal(EXPERTS, OUT + 32)))
def two_stacks_and_a_bias(x, chosen, w):
    return linear(x, chosen, jnp.concatenate(w[:2], 1)) + w[2][jnp.sort(chosen.ravel())]


@spelling(several(codes(128, EXPERTS, OUT, IN, dtype=np.int8), SCALES))
def int8(x, chosen, w):
    return linear(x, chosen, scaled(*w))


@spelling(each(codes(256, OUT, IN // 2), normal(OUT, IN // BLOCK)))
def nibbles_of_each(x, chosen, w):
    return linear(x, chosen, jnp.stack([scaled(nibbles(q), scales) for q, scales in w]))


@spelling(several(codes(256, EXPERTS, OUT, IN // 2), SCALES))
def int4(x, chosen, w):
    return linear(x, chosen, scaled(lax.bitcast_convert_type(w[0], jnp.int4), w[1]))


@spelling(several(codes(256, EXPERTS, OUT, IN // 2), codes(4, EXPERTS, OUT, IN // BLOCK)))
def mxfp4(x, chosen, w):
    values = jnp.take(TABLE, nibbles(w[0]).astype(jnp.int32))
    return linear(x, chosen, scaled(values, jnp.exp2(w[1] - 4.0)))


@spelling(STACK)
def gathered(x, chosen, w):
    return jnp.einsum("td,tkfd->tkf", x, w[chosen])


@spelling(several(codes(128, EXPERTS, OUT, IN, dtype=np.int8), SCALES))
def vmapped(x, chosen, w):
    def product(token, expert):
        return scaled(*(one[expert] for one in w)) @ token

    return jax.vmap(jax.vmap(product, (None, 0)))(x, chosen)


@spelling(several(STACK, normal(EXPERTS, IN, OUT)))
def merged_as_by_torch_einsum(x, chosen, w):
    hidden = x[:, None] @ w[0][chosen].transpose(0, 3, 1, 2).reshape(len(x), IN, -1)
    return w[1][chosen].swapaxes(1, 2).reshape(len(x), IN, -1) @ hidden.mT


@spelling(several(each(normal(OUT, IN)), normal(EXPERTS, IN, OUT)))
def gathered_apart_and_summed(x, chosen, w):
    hidden = jnp.matmul(jnp.stack(w[0])[chosen], x[:, None, :, None])[..., 0]
    return jnp.einsum("tkdf,tkf->td", w[1][chosen], nn.silu(hidden))


@spelling(several(codes(128, EXPERTS, OUT, IN, dtype=np.int8), SCALES))
def taken_and_dequantised(x, chosen, w):
    return jnp.einsum("td,tkfd->tkf", x, scaled(*(jnp.take(one, chosen, axis=0) for one in w)))


def strayed(chosen):
    """In a batch, some choices are out of range, and some count from the end."""
    return chosen.at[5::7, 0].add(EXPERTS).at[6::7, 1].add(-EXPERTS).at[4::9, 1].set(-99)


@spelling(several(codes(128, EXPERTS, OUT, IN, dtype=np.int8), SCALES))
def codes_taken_and_scales_indexed(x, chosen, w):
    chosen = strayed(chosen)
    return jnp.einsum("td,tkfd->tkf", x, scaled(jnp.take(w[0], chosen, axis=0), w[1][chosen]))


@spelling(codes(256, EXPERTS, OUT, IN))
def codes_taken_alone(x, chosen, w):
    return jnp.einsum("td,tkfd->tkf", x, (jnp.take(w, strayed(chosen), axis=0) - 128.0) / 64)


@spelling(codes(128, EXPERTS, OUT, IN, dtype=np.int8))
def integers_taken(x, chosen, w):
    factors = (x * 8).astype(jnp.int8), jnp.take(w, strayed(chosen), axis=0)
    return jnp.einsum("td,tkfd->tkf", *factors, preferred_element_type=jnp.int32)


@spelling(STACK)
def taken_or_zero(x, chosen, w):
    return jnp.einsum("td,tkfd->tkf", x, jnp.take(w, strayed(chosen), axis=0, fill_value=0))


def batch_of_two(x, chosen, w):
    """Each member has one choice of each token, and leaves its last expert's rows in no group."""
    rows, sizes, _ = jax.vmap(sort_rows, (None, 0))(x, chosen.T[..., None])
    return jax.vmap(lax.ragged_dot)(rows, w, sizes.at[:, -1].set(0))


@spelling(STACK)
def batch_with_the_same_weights(x, chosen, w):
    return batch_of_two(x, chosen, jnp.broadcast_to(w, (2, *w.shape)).mT)


@spelling(normal(2, EXPERTS, IN, OUT))
def batch_with_weights_of_each(x, chosen, w):
    return batch_of_two(x, chosen, w)


@spelling(several(codes(128, 2, EXPERTS, OUT, IN, dtype=np.int8), normal(2, EXPERTS, OUT, 4)))
def batch_with_int8_of_each(x, chosen, w):
    return batch_of_two(x, chosen, scaled(*w).mT)


@spelling(several(normal(3, EXPERTS, OUT, IN), normal(3, EXPERTS, IN, OUT)))
def scanned(x, chosen, w):
    def layer(x, own):
        rows, sizes, order = sort_rows(x, chosen)
        y = lax.ragged_dot(nn.silu(lax.ragged_dot(rows, own[0].mT, sizes)), own[1].mT, sizes)
        return x + y[jnp.argsort(order)].reshape(len(x), -1, IN).sum(1), None

    return lax.scan(layer, x, w)[0]


@spelling(each(codes(128, OUT, IN, dtype=np.int8), normal(OUT, IN // BLOCK)))
def one_at_a_time(x, chosen, w):
    stack = scaled(*map(jnp.stack, zip(*w)))
    return x @ stack[chosen[0, 0]].T + x @ jnp.take(stack, chosen[0, 1:], axis=0)[0].T


@spelling(several(*[several(each(normal(OUT, IN)), each(normal(IN, OUT)))] * 2))
def scanned_apart(x, chosen, w):
    return scanned(x, chosen, [jnp.stack([jnp.stack(layer[i]) for layer in w]) for i in (0, 1)])


@spelling(normal(2, EXPERTS, OUT, IN))
def layers_in_a_while_loop(x, chosen, w):
    def layer(i, y):
        return y + jnp.einsum("td,tkfd->tkf", x, w[i, chosen])

    start = jnp.zeros((*chosen.shape, OUT))
    return lax.fori_loop(0, jnp.minimum(chosen[0, 0], 0) + len(w), layer, start)


@spelling(normal(EXPERTS, OUT, IN, dtype=jnp.float8_e4m3fn))
def fp8_rows_too(x, chosen, w):
    return linear(x, chosen, w)


def gradient(name):
    function, make = SPELLINGS[name]
    loss = jax.grad(lambda *args: jnp.sin(function(*args)).sum(), argnums=(0, 2))
    SPELLINGS[f"gradient_of_{name}"] = loss, make


FORWARD = list(SPELLINGS)
for forward in (
    "stacked",
    "gate_and_up_of_each",
    "gathered",
    "scanned",
    "batch_with_weights_of_each",
):
    gradient(forward)
