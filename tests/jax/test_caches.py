# SPDX-License-Identifier: MIT
"""Attention on a cache of a fixed length reads only the part that is filled."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn
from pytest import approx

from hodtest import MIB, assert_close, assert_same_bits

jax.config.update("jax_platforms", "cpu")

BATCH, LENGTH, HEADS, WIDTH = 2, 4096, 2, 64
RNG = np.random.default_rng(0)
KEYS, VALUES = RNG.standard_normal((2, BATCH, LENGTH, HEADS, WIDTH), np.float32)
QUERY = RNG.standard_normal((BATCH, 1, 2 * HEADS, WIDTH), np.float32)
CACHE_BYTES = KEYS.nbytes + VALUES.nbytes


def stored(k, v, q, at):
    return [lax.dynamic_update_slice_in_dim(x, q[:, :, :HEADS], at[0], 1) for x in (k, v)]


def visible(at):
    return (jnp.arange(LENGTH) <= at[:, None])[:, None, None]


def scalar_position(k, v, q, at):
    k, v = stored(k, v, q, at)
    return k, v, nn.dot_product_attention(q, k, v, mask=visible(at[:1]))


def a_length_for_each_sequence(k, v, q, at):
    k, v = (x.at[jnp.arange(BATCH), at].set(q[:, 0, :HEADS]) for x in (k, v))
    return k, v, nn.dot_product_attention(q, k, v, key_value_seq_lengths=at + 1)


def sliding_window(k, v, q, at):
    k, v = stored(k, v, q, at)
    mask = visible(at[:1]) & ~visible(at[:1] - 700)
    return k, v, nn.dot_product_attention(q, k, v, mask=mask)


def added_mask(k, v, q, at, low=-jnp.inf):
    k, v = stored(k, v, q, at)
    scores = jnp.einsum("bshd,bthd->bhst", q, jnp.repeat(k, 2, 2)) / 8
    weights = nn.softmax(scores + jnp.where(visible(at[:1]), 0, low))
    return k, v, jnp.einsum("bhst,bthd->bshd", weights, jnp.repeat(v, 2, 2))


def finite_mask(*args):
    return added_mask(*args, low=-1e9)


def subtracted_mask(k, v, q, at):
    scores = jnp.einsum("bshd,bthd->bhst", q[:, :, :HEADS], k) - (1.0 - visible(at[:1])) * 1e9
    return k, v, jnp.einsum("bhst,bthd->bshd", nn.softmax(scores), v)


def weighted(k, v, q, weigh):
    scores = jnp.einsum("bshd,bthd->bhst", q[:, :, :HEADS], k) / 8
    return k, v, jnp.einsum("bhst,bthd->bshd", weigh(scores), v)


def normalised(weights):
    return weights / weights.sum(-1, keepdims=True)


def logarithm_of_a_mask(k, v, q, at):
    return weighted(k, v, q, lambda s: nn.softmax(s + jnp.log(visible(at[:1]).astype(s.dtype))))


def multiplied_weights(k, v, q, at):
    return weighted(k, v, q, lambda s: normalised(jnp.exp(s) * visible(at[:1])))


def selected_weights(k, v, q, at):
    return weighted(k, v, q, lambda s: normalised(jnp.where(visible(at[:1]), jnp.exp(s - 2), 0)))


def multiplied_scores(k, v, q, at):
    shown = visible(at[:1]).astype(q.dtype)
    return weighted(k, v, q, lambda s: nn.softmax(s * shown - 1e9 * (1 - shown)))


def multiplied_after_the_maximum(k, v, q, at):
    def weigh(s):
        return normalised(jnp.exp(s - s.max(-1, keepdims=True)) * visible(at[:1]))

    return weighted(k, v, q, weigh)


def sinks(k, v, q, at):
    scores = jnp.einsum("bshd,bthd->bhst", q[:, :, :HEADS], k)
    scores = jnp.where(visible(at[:1]), scores, -jnp.inf)
    weights = nn.softmax(jnp.concatenate([scores, jnp.ones((BATCH, HEADS, 1, 1))], -1))
    return k, v, jnp.einsum("bhst,bthd->bshd", weights[..., :-1], v)


def pages(k, v, q, at):
    """The table of pages depends on the position only so that it is no constant."""
    table = jnp.arange(BATCH * LENGTH // 16) ^ (at[0] & 1)
    gathered = (x.reshape(-1, 16, HEADS, WIDTH)[table].reshape(x.shape) for x in (k, v))
    return k, v, nn.dot_product_attention(q, *gathered, mask=visible(at[:1]))


def narrow_cache(k, v, q, at):
    """Each float of the cache stands for four bytes."""
    codes = (
        lax.bitcast_convert_type(x, jnp.int8).reshape(BATCH, LENGTH, -1, WIDTH) for x in (k, v)
    )
    wide = (x.astype(q.dtype) / 128 for x in codes)
    return k, v, nn.dot_product_attention(jnp.tile(q, (2, 1)), *wide, mask=visible(at[:1]))


def scanned_layers(k, v, q, at):
    """The two sequences stand for two layers."""

    def layer(q, kv):
        *kv, mixed = scalar_position(*(x[None] for x in kv), q, at)
        return q + mixed, [x[0] for x in kv]

    q, kv = lax.scan(layer, q[:1], (k, v))
    return *kv, q


def many_queries(k, v, q, at):
    q = q * jnp.linspace(0.5, 1, 96)[:, None, None]
    k, v = stored(k, v, q, at)
    mask = jnp.arange(LENGTH) <= at[0] + jnp.arange(96)[:, None]
    return k, v, nn.dot_product_attention(q, k, v, mask=mask[None, None])


class Step:
    """A function with one plan for all positions."""

    def __init__(self, hod, folder, function, *flags):
        self.hod, self.plan, self.expected = hod, folder / "step.plan", jax.jit(function)
        self.trace = folder / "trace.json"
        lowered = jax.jit(function, donate_argnums=(0, 1)).lower(*self.arguments([0, 0]))
        (folder / "step.hlo").write_text(lowered.compiler_ir("hlo").as_hlo_text())
        flags = ("--threads=1", "--target=cpu", *flags)
        hod.json("compile", folder / "step.hlo", "-o", self.plan, *flags)

    @staticmethod
    def arguments(at, keys=KEYS, values=VALUES):
        return [keys, values, QUERY, np.array(at, np.int32)]

    def run(self, *args):
        return self.hod.run(self.plan, self.arguments(*args), "--trace", self.trace)

    def check(self, *args):
        actual, _ = self.run(*args)
        assert_close(
            actual, list(map(np.asarray, self.expected(*self.arguments(*args)))), 1e-4, 1e-4
        )

    def loaded(self, *args):
        """Checks a step, and returns the part of the cache that it loaded."""
        self.check(*args)
        events = json.loads(self.trace.read_text())["traceEvents"]
        names = [(e["tid"], e["args"]["name"]) for e in events if e["name"] == "thread_name"]
        tracks = {tid for tid, name in names if "host to" in name or "from files" in name}
        loads = [e for e in events if e["ph"] == "X" and e["tid"] in tracks]
        return sum(e["args"]["bytes"] for e in loads) / CACHE_BYTES


def with_unfilled(cache, value):
    cache = cache.copy()
    cache[:, LENGTH // 2 :] = value
    return cache


EXACT = [
    scalar_position,
    a_length_for_each_sequence,
    sliding_window,
    added_mask,
    logarithm_of_a_mask,
    multiplied_weights,
    selected_weights,
    multiplied_scores,
    sinks,
    pages,
    narrow_cache,
    scanned_layers,
]


@pytest.mark.parametrize("function", EXACT)
def test_only_the_filled_part_is_loaded(hod, tmp_path, function):
    step = Step(hod, tmp_path, function, "--device-memory", 3 * MIB)
    assert step.loaded([5, 0]) < 0.3
    assert step.loaded([1024, 1023]) < 0.55
    assert step.loaded([LENGTH - 1] * 2) == approx(0.25 if function is sliding_window else 1, 0.05)
    # With no position visible, all have the same weight, or NaN.
    step.check([-1, -1])


def test_a_short_sequence_does_not_pay_for_a_long_one(hod, tmp_path):
    step = Step(hod, tmp_path, a_length_for_each_sequence, "--device-memory", 3 * MIB)
    assert step.loaded([LENGTH - 1, 0]) < 0.7


@pytest.mark.parametrize("budget", [(), ("--device-memory", 6 * MIB)], ids=["resident", "budget"])
@pytest.mark.parametrize("function", [scalar_position, added_mask, many_queries])
def test_the_unfilled_part_is_not_computed(hod, tmp_path, function, budget):
    step = Step(hod, tmp_path, function, *budget)
    step.check([700, 0], with_unfilled(KEYS, 1e30), with_unfilled(VALUES, -3e38))
    spoilt, _ = step.run([700, 0], with_unfilled(KEYS, np.nan), with_unfilled(VALUES, np.nan))
    assert_same_bits(spoilt[2:], step.run([700, 0])[0][2:])


@pytest.mark.parametrize("function", [finite_mask, subtracted_mask])
def test_a_score_may_outweigh_a_finite_mask(hod, tmp_path, function):
    step = Step(hod, tmp_path, function, "--device-memory", 3 * MIB)
    assert 0.5 < step.loaded([5, 0]) < 0.65
    keys = KEYS.copy()
    keys[:, -1] *= 1e12
    step.check([5, 0], keys)


def test_a_maximum_before_the_mask_needs_all_keys(hod, tmp_path):
    step = Step(hod, tmp_path, multiplied_after_the_maximum, "--device-memory", 3 * MIB)
    assert 0.5 < step.loaded([5, 0]) < 0.65


def test_scores_are_not_left_at_zero_where_that_would_overflow(hod, tmp_path):
    def shifted(k, v, q, at):
        return weighted(k, v, q * 0 + 1, lambda s: normalised(jnp.exp(s + 160) * visible(at[:1])))

    Step(hod, tmp_path, shifted, "--device-memory", 3 * MIB).check([5, 0], KEYS * 0 - 20)


def test_no_split_reads_everything(hod, tmp_path):
    step = Step(hod, tmp_path, scalar_position, "--no-split")
    results, report = step.run([5, 0], KEYS, with_unfilled(VALUES, np.nan))
    assert np.isnan(results[2]).all() and not report["split_operations"]
