# SPDX-License-Identifier: MIT
"""Products with narrow weights: every rounding is kept, and no widened weight is stored."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hod
from narrow_weights import BF16, F32, SPELLINGS, Maker, Product

jax.config.update("jax_platforms", "cpu")

TUNED = [name for name, spelling in SPELLINGS.items() if spelling.tuned]
KIB = 1024


def jit(function, **options):
    return hod.jit(function, **{"verify_passes": True, "target": "cpu", "threads": 2} | options)


def spare_bytes(run, *arrays):
    return run.last_plan.info.device_bytes - sum(x.nbytes for x in jax.tree.leaves(arrays))


@pytest.mark.parametrize("isa", ["avx512", "portable"])
@pytest.mark.parametrize("name", TUNED)
def test_few_rows_widen_in_their_product(name, isa, monkeypatch):
    monkeypatch.setenv("HOD_CPU_ISA", isa)
    # No size is a whole number of the kernels' steps, strips or groups of rows.
    product = Product(name, rows=(1, 3, 37), n=224, k=672)
    run = jit(product.function)
    results = run(*product.arguments)
    product.check(results)
    assert spare_bytes(run, product.arguments, results) < product.weights.nbytes / 4

    # A NaN sends the whole product to the expression, whose sums round otherwise.
    for x in product.arguments[0][1:]:
        x[0, 5] = np.nan
    spoilt = run(*product.arguments)
    product.check(spoilt)
    assert not np.array_equal(results[1][1:], spoilt[1][1:])
    assert not np.array_equal(results[2][1:], spoilt[2][1:])


@pytest.mark.parametrize("name", ["int4_blocks", "int8_blocks", "awq", "nvfp4", "f16_in_out"])
@pytest.mark.parametrize(("n", "k"), [(4512, 128), (64, 8800)])
def test_long_lines_and_many_of_them(name, n, k):
    product = Product(name, rows=(2, 9), n=n, k=k)
    results = jit(product.function)(*product.arguments)
    product.check(results)
    alone = jit(product.function, threads=1)(*product.arguments)
    assert all(np.array_equal(a, b) for a, b in zip(results, alone))


@pytest.mark.parametrize("dtype", [BF16, np.float16])
@pytest.mark.parametrize("order", ["mk,nk->mn", "mk,kn->mn"])
def test_rows_that_share_plain_weights(dtype, order):
    def function(rows, w):
        return [jnp.einsum(order, x, w.astype(F32)) for x in rows]

    maker = Maker(0)
    rows, w = [maker.floats(F32, m, 203) for m in (2, 3, 4)], maker.floats(dtype, 203, 203)
    for got, x in zip(jit(function)(rows, w), rows):
        np.testing.assert_allclose(got, np.einsum(order, x, w.astype(float)), atol=1e-4)


@pytest.mark.parametrize("name", ["int4_blocks_rounded", "gptq", "fp8_squares", "mxfp4_table"])
@pytest.mark.parametrize("number", [1, np.inf])
def test_tiles_of_a_product(name, number):
    product = Product(name, rows=(2,), n=256, k=4096)
    product.arguments[0][0][0, 3000] = number
    run = jit(product.function, device_memory="min", quick_plan=True)
    product.check(run(*product.arguments))
    assert run.last_plan.info.split_operations


def test_no_split_keeps_every_bit():
    product = Product("int4_blocks", rows=(1, 100), n=2048, k=1024)
    whole, least = (
        jit(product.function, device_memory=budget, no_split=True)(*product.arguments)
        for budget in (None, "min")
    )
    assert all(np.array_equal(a, b) for a, b in zip(whole, least))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        *((name, 1) for name in SPELLINGS if name not in TUNED),
        *((name, 520) for name in ("bf16", "s4", "gptq_8_bits", "awq", "table_as_argument")),
    ],
)
def test_other_products_widen_a_block_at_a_time(name, rows):
    product = Product(name, rows=(rows,), n=1568, k=2080)
    run = jit(product.function)
    results = run(*product.arguments)
    product.check(results)
    assert spare_bytes(run, product.arguments, results) < product.weights.nbytes / 2


def test_weights_that_are_not_finite_or_nearly_too_large():
    product = Product("int4_blocks_rounded", rows=(1, 6), n=64, k=256)
    scales = product.arguments[2]
    scales[3, 1], scales[4, 2], scales[5, 3] = np.inf, np.nan, 2.0**115
    product.check(jit(product.function)(*product.arguments))


@pytest.mark.parametrize("values", [np.arange(-8, 8), [0, 0.5, 1, 1.5, 2, 3, 4, 6, *range(-8, 0)]])
@pytest.mark.parametrize(("k", "dtype"), [(1056, F32), (1088, BF16)])
def test_small_activations_beside_large_ones_keep_their_bits(values, k, dtype):
    def function(x, pairs, scales):
        codes = jnp.stack([pairs & 15, pairs >> 4], -1).reshape(len(pairs), -1, 32)
        return x @ (jnp.asarray(values, F32)[codes] * scales[..., None]).reshape(n, k).T

    n, random = 66, np.random.default_rng(0)
    # Whole bytes; bf16 with a few tiny ones, whose digits leave a rest; f32; and an infinity.
    x = random.normal(size=(4, k)).astype(BF16).astype(F32)
    x[0], x[2] = random.integers(-127, 128, k), random.normal(size=k)
    x[1, [70, 900, 1050]] *= 2.0**-30
    codes = random.integers(0, 16, (n, k), np.uint8)
    codes[:3] = list(values).index(0)
    codes[[0, 1, 2], [70, 900, 1050]] = 15
    pairs, scales = (
        codes[:, ::2] | codes[:, 1::2] << 4,
        random.normal(size=(n, k // 32)).astype(dtype),
    )
    weights, run = np.asarray(values)[codes] * scales.repeat(32, 1).astype(float), jit(function)
    for rows in x, *x[:, None]:
        errors = np.abs(np.asarray(run(rows, pairs, scales)) - rows @ weights.T)
        assert (errors <= 2.0**-21 * (np.abs(rows) @ np.abs(weights.T))).all()
    x[3, 7] = np.inf
    assert not np.isfinite(run(x, pairs, scales)[3]).any()


def test_zero_points_that_wrap_around():
    def function(x, q, z):
        return x @ ((q & 15).astype(jnp.int8) - z).astype(F32).T

    maker = Maker(0)
    x, q, z = maker.floats(F32, 1, 128), maker.bytes(64, 128), maker.ints(np.int8, 64, 1)
    z[7] = -128
    np.testing.assert_allclose(jit(function)(x, q, z), jax.jit(function)(x, q, z), atol=0.01)


def test_layers_of_a_scan_and_an_expert_by_index():
    def layer(x, weights):
        return jnp.tanh(x @ SPELLINGS["int4_blocks"].weights(jnp, *weights) / 64), None

    def function(x, stacks, index):
        return layer(lax.scan(layer, x, stacks)[0], [stack[index] for stack in stacks])[0]

    maker = Maker(0)
    stacks = maker.bytes(3, 256, 128), maker.floats(BF16, 3, 256, 8)
    arguments = maker.floats(F32, 2, 256), stacks, np.int32(2)
    run = jit(function)
    np.testing.assert_allclose(run(*arguments), jax.jit(function)(*arguments), atol=1e-4)
    assert spare_bytes(run, arguments) < 64 * KIB


def test_a_cast_is_of_the_weights_before_their_update():
    def function(x, w):
        wide = w.astype(F32)
        updated = lax.fori_loop(0, 2, lambda i, w: w.at[i].set(0), w)
        return (x + updated[5].astype(F32)) @ wide, updated

    maker = Maker(0)
    x, w = maker.floats(F32, 1, 128), maker.floats(BF16, 128, 128)
    got = jit(function, donate_argnums=1)(x, w.copy())
    np.testing.assert_allclose(got[0], jax.jit(function)(x, w)[0], atol=1e-4)


def test_a_batch_of_caches_with_a_scale_for_each_token():
    def attend(q, keys, values, scales):
        keys, values = (jnp.repeat(x.astype(F32) * scales, 3, 0) for x in (keys, values))
        return jnp.einsum("hs,hsd->hd", jax.nn.softmax(jnp.einsum("hd,hsd->hs", q, keys)), values)

    maker = Maker(0)
    caches = maker.ints(np.int8, 2, 2, 300, 64)
    arguments = maker.floats(F32, 6, 64), *caches, maker.floats(F32, 2, 300, 1) / 256
    run = jit(attend)
    np.testing.assert_allclose(run(*arguments), jax.jit(attend)(*arguments), atol=1e-5)
    assert spare_bytes(run, arguments) < 32 * KIB
