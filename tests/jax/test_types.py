# SPDX-License-Identifier: MIT
"""Narrow and complex types, transforms, factorisations and callbacks, through hod.jit."""

import itertools
from functools import partial

import jax
import jax.experimental
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import hod
import science

jax.config.update("jax_platforms", "cpu")

RNG = np.random.default_rng(0)
FLOATS = [
    getattr(ml_dtypes, f"float{name}")
    for name in (
        *("4_e2m1fn", "8_e3m4", "8_e4m3", "8_e4m3b11fnuz", "8_e4m3fn", "8_e4m3fnuz"),
        *("8_e5m2", "8_e5m2fnuz", "8_e8m0fnu"),
    )
]


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def complex_normal(*shape):
    return normal(*shape) + 1j * normal(*shape)


def all_values(dtype):
    return np.arange(1 << jax.dtypes.itemsize_bits(dtype), dtype=np.uint8).view(dtype)


def agree(function, *args, tolerance=1e-4, budgets=(None, "min"), **options):
    """With jax.jit, to `tolerance` of each result's largest value."""
    expected = jax.tree.leaves(jax.jit(function)(*args))
    for budget in budgets:
        run = hod.jit(
            function, device_memory=budget, verify_passes=True, quick_plan=True, **options
        )
        for i, (got, want) in enumerate(zip(jax.tree.leaves(run(*args)), expected, strict=True)):
            assert got.dtype == want.dtype
            got, want = (np.asarray(x).astype(np.complex128) for x in (got, want))
            room = tolerance * np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, 0, room, err_msg=f"result {i}")


@np.errstate(all="ignore")
def test_conversions_are_those_of_ml_dtypes():
    # Every bf16, and so every tie, with its two neighbours in f32.
    wide = ((np.arange(1 << 16, dtype=np.uint32) << 16) + np.uint32([[0], [1], [0xFFFF]])).view("f")
    codes = [all_values(dtype) for dtype in FLOATS]

    def both_ways(wide, codes):
        return [wide.astype(x.dtype) for x in codes], [x.astype(np.float32) for x in codes]

    for x, narrowed, widened in zip(codes, *hod.jit(both_ways)(wide, codes)):
        want = wide.astype(x.dtype).view(np.uint8)
        np.testing.assert_array_equal(np.asarray(narrowed).view(np.uint8), want, str(x.dtype))
        np.testing.assert_array_equal(widened, x.astype(np.float32), str(x.dtype))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2], ids=str)
def test_narrow_integers_wrap(dtype):
    def arithmetic(x, y, real):
        shifts = lax.shift_right_logical(x, y), lax.shift_right_arithmetic(x, y), x << y
        return x + y, x * y, x < y, ~x, shifts, real.astype(dtype), x.astype(np.float32)

    x, y = np.meshgrid(all_values(dtype), all_values(dtype))
    agree(arithmetic, x, y, normal(3, 5) * 9, tolerance=0, budgets=[None])


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.float4_e2m1fn, jnp.float8_e4m3fn], ids=str)
def test_narrow_arrays_move_and_multiply(dtype):
    def layers(weights, x, rows):
        y, _ = lax.scan(lambda x, w: (jnp.tanh(x @ w.astype(x.dtype) / 8), None), x, weights)
        w = weights[0]
        moved = w.T, w[1:, 2:6], w[:3, 1:4], w[::-1], w[rows], jnp.concatenate([w, w], 1), w[0, 1]
        return (y, moved, weights.at[rows[0] % 3].set(w))

    weights = (normal(3, 8, 8) * 2).astype(dtype)
    agree(layers, weights, normal(5, 8), np.int32([7, 0, 2]))
    # XLA's CPU back end cannot multiply packed arrays.
    product = hod.jit(partial(lax.dot, preferred_element_type=np.float32))(*weights[:2])
    np.testing.assert_allclose(product, np.matmul(*weights[:2].astype(np.float32)), atol=1e-5)


def test_packed_weights_take_their_bits():
    weights = jax.ShapeDtypeStruct((64, 128, 128), jnp.int4)

    def layers(weights, x):
        return lax.scan(lambda x, w: (x @ w.astype(x.dtype), None), x, weights)[0]

    plan = hod.jit(layers).plan(weights, normal(2, 128))
    assert (plan.parameters[0].shape, plan.parameters[0].dtype) == (weights.shape, "int4")
    assert plan.info.resident_bytes < 0.7 * weights.size


def test_complex_functions():
    def functions(z, w):
        names = "abs sign exp expm1 log log1p sqrt sin cos tan tanh arcsinh conj angle".split()  # noqa: SIM905
        return [getattr(jnp, x)(z) for x in names], z * w, z / w, z**w, z == w, lax.rsqrt(z)

    edges = np.complex64([-4, complex(-4, -0.0), 2j, 1e-6 + 1e-6j, 30 - 1j])
    agree(functions, np.append(complex_normal(20), edges), complex_normal(25), budgets=[None])


def test_complex_arrays_move_and_combine():
    def loss(z, w, rows):
        y = lax.fori_loop(0, 2, lambda _, y: y @ w / 3, z)
        moved = (
            z.at[rows].add(y[:3]),
            z.at[rows].mul(y[:3], unique_indices=True),
            jnp.pad(z[rows].T, 1),
            jnp.sort(z),
        )
        return jnp.abs(y).sum(), (moved, z.sum(0), z.prod(1), z.cumsum(1), z.real @ w)

    def both(z, w, rows):
        return jax.grad(lambda w: loss(z, w, rows)[0])(w), loss(z, w, rows)

    agree(both, complex_normal(5, 6), complex_normal(6, 6), np.int32([4, 0, 2]))


# A GPU's plan has products where the CPU's has a routine.
@pytest.mark.parametrize("target", ["cpu", "h100"])
def test_fourier_transforms(target):
    def transforms(x, z, prime):
        spectrum = jnp.fft.rfft2(x)
        real = jnp.fft.irfft2(spectrum * 1j, x.shape[1:]), jnp.fft.irfft(z, 7), jnp.fft.irfft(z, 8)
        return spectrum, real, jnp.fft.fftn(z), jnp.fft.ifft(z), jnp.fft.fft(prime)

    arguments = normal(2, 35, 96), complex_normal(3, 1, 512), complex_normal(2, 262)
    agree(transforms, *arguments, target=target)
    listing = hod.jit(transforms, target=target).plan(*arguments).as_text()
    assert (" dot " in listing, " call " in listing) == (target == "h100", target == "cpu")


def test_a_transform_interleaves_its_own_result():
    def transforms(x, z):
        shared = jnp.fft.fft(z * z)
        return jnp.fft.rfft(x), jnp.fft.fft(z), shared, shared.real

    arguments = normal(300, 250), complex_normal(200, 64)
    agree(transforms, *arguments, budgets=(None, "64KiB"))
    listing = hod.jit(transforms).plan(*arguments).as_text()
    calls = [line for line in listing.splitlines() if line.lstrip().startswith("call ")]
    assert sorted(line.count("out b") for line in calls) == [1, 1, 2]


def test_long_transforms_go_in_stages_and_in_tiles():
    def transforms(x, z):
        return jnp.fft.rfft(x), jnp.fft.irfft(z, 9000), jnp.fft.ifft2(z)

    arguments = normal(3, 8192), complex_normal(40, 6000)
    agree(transforms, *arguments, budgets=(None, "256KiB"))


@pytest.mark.parametrize("make", [normal, complex_normal], ids=["real", "complex"])
def test_factorisations(make):
    def factorise(a, tall):
        positive = a @ a.conj().mT + 6 * jnp.eye(6)
        solves = [
            lax.linalg.triangular_solve(
                positive, tall.mT if left else tall, left_side=left, lower=lower, **options
            )
            for left, lower, options in zip(
                (True, False, True, False),
                (True, True, False, False),
                ({}, {"transpose_a": True}, {"transpose_a": True, "conjugate_a": True}, {}),
            )
        ]
        values, vectors = jnp.linalg.eigh(positive)
        u, s, vh = jnp.linalg.svd(tall, full_matrices=False)
        rebuilt = vectors * values[:, None] @ vectors.conj().mT, u * s[:, None] @ vh
        others = jnp.linalg.qr(tall), lax.linalg.lu(tall), jnp.linalg.svdvals(tall.mT)
        failed = jnp.isnan(jnp.linalg.cholesky(-positive)[:, 1, 0])
        return jnp.linalg.cholesky(positive), solves, values, s, rebuilt, others, failed

    agree(factorise, make(4, 6, 6), make(4, 9, 6), tolerance=5e-4)


@pytest.mark.parametrize(
    ("make", "size"),
    [(science.neural_ode, 32), (science.gaussian_processes, 48), (science.vorticity, 256)],
)
def test_scientific_programs_run_in_a_quarter_of_their_memory(make, size):
    function, args = make(size)
    agree(function, *args, budgets=["25%"])


def test_random_bits_are_xlas():
    def draw(state):
        kinds = lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX
        cases = ((3, 5), np.uint32), ((3, 4, 3), np.uint8), ((5,), np.uint64), ((), np.uint32)
        return [
            lax.rng_bit_generator(state, *x, kind) for x, kind in itertools.product(cases, kinds)
        ]

    state = np.uint64([0x0123456789ABCDEF, 2**64 - 2])
    with jax.enable_x64():
        jax.tree.map(np.testing.assert_array_equal, hod.jit(draw)(state), jax.jit(draw)(state))


def test_callbacks_run_once_each_and_in_order():
    seen = []

    def note(label, x):
        seen.append((label, float(x)))

    def function(x):
        jax.debug.callback(partial(note, "first"), x[0], ordered=True)
        lax.fori_loop(
            0, 2, lambda i, _: jax.experimental.io_callback(partial(note, "loop"), None, i), None
        )
        y = jax.pure_callback(np.sin, jax.typeof(x), 2 * x)
        jax.debug.callback(partial(note, "last"), x[1])
        return y + 1

    x = np.float32([3, 4])
    np.testing.assert_allclose(hod.jit(function, device_memory="min")(x), np.sin(2 * x) + 1, 1e-6)
    assert seen == [("first", 3), ("loop", 0), ("loop", 1), ("last", 4)]


def test_an_error_in_a_callback_fails_the_step():
    def fail(x):
        raise ValueError("no good")

    with pytest.raises(hod.Error, match="ValueError: no good"):
        hod.jit(lambda x: jax.pure_callback(fail, jax.typeof(x), x))(normal(2))


@pytest.mark.filterwarnings("ignore::hod.HodWarning")
def test_offload_hands_types_and_libraries_to_xla():
    def function(w, packed, z, a):
        return w.astype(a.dtype) @ packed.astype(a.dtype), jnp.fft.fft(z), jnp.linalg.eigvalsh(a)

    a = normal(4, 4)
    args = a.astype(jnp.float8_e4m3fn), (a * 3).astype(jnp.int4), complex_normal(6), a + a.T
    results = hod.offload(function, device_memory="1GiB", target="h100")(*args)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), results, jax.jit(function)(*args))


def test_an_nnx_update_is_returned_or_refused(monkeypatch):
    # Flax 0.12 imports this private name, which JAX 0.12 has dropped.
    monkeypatch.setattr(jax._src.tree_util, "_registry", {}, raising=False)
    from flax import nnx

    def step(model, x):
        loss, gradient = nnx.value_and_grad(lambda model: (model(x) ** 2).mean())(model)
        model.kernel[...] -= gradient["kernel"][...] / 10
        return loss

    model, x = nnx.Linear(4, 4, rngs=nnx.Rngs(0)), normal(2, 4)
    with pytest.raises(hod.Error, match="in place"):
        hod.jit(nnx.jit(step))(model, x)
    returning = hod.jit(lambda model, x: (model, step(model, x)))
    model, first = returning(model, x)
    assert returning(model, x)[1] < first


def test_compute_on_draws_a_warning():
    text = """HloModule m
        f { x = f32[] parameter(0) }
        ENTRY e {
          x = f32[] parameter(0)
          ROOT y = f32[] call(x), to_apply=f, frontend_attributes={_xla_compute_type="host"}
        }"""
    with pytest.warns(hod.HodWarning, match="compute_on"):
        hod.Module(text)
