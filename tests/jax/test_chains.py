# SPDX-License-Identifier: MIT
"""Programs whose intermediates are far larger than their budgets, compared with jax.jit."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn

from hodtest import MIB, assert_close, assert_same_bits

jax.config.update("jax_platforms", "cpu")

RNG = np.random.default_rng(0)
KIB = 1024
BF16 = jnp.bfloat16
CASES = []


def normal(*shape, dtype="float32"):
    return RNG.standard_normal(shape).astype(jnp.dtype(dtype))


def ints(high, *shape, low=0, dtype="int32"):
    return RNG.integers(low, high, shape).astype(dtype)


def text_of(function, args, donate=()):
    lowered = jax.jit(function, keep_unused=True, donate_argnums=donate).lower(*args)
    return lowered.compiler_ir("hlo").as_hlo_text()


def run(hod, function, args, budget, *options, donate=()):
    flags = ("--device-memory", budget, "--threads=1", "--target=cpu", *options)
    return hod.run(text_of(function, args, donate), jax.tree.leaves(args), *flags)


def expect(actual, function, args, tolerance):
    """The tolerance is relative to each result's largest element."""
    expected = [np.asarray(x) for x in jax.tree.leaves(jax.jit(function)(*args))]
    assert len(actual) == len(expected)
    for got, want in zip(actual, expected):
        finite = np.nan_to_num(want.astype(np.float64), posinf=0, neginf=0)
        assert_close([got], [want], tolerance, tolerance * np.abs(finite).max())


def case(budget, *args, passes=3.0, tolerance=1e-4):
    """The plan may move the arguments and the results `passes` times."""

    def add(function):
        CASES.append(pytest.param(function, args, budget, passes, tolerance, id=function.__name__))
        return function

    return add


def attend(q, k, v, **options):
    return nn.dot_product_attention(q, k, v, **{"is_causal": True} | options)


def convolve(x, w, stride=1, padding="SAME", **options):
    names = ("NHWC", "HWIO", "NHWC") if x.ndim == 4 else ("NDHWC", "DHWIO", "NDHWC")
    strides = (stride,) * (x.ndim - 2)
    return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=names, **options)


QKV = [normal(1, 600, 2, 16) for _ in range(3)]


@case(MIB, *QKV)
def attention(q, k, v):
    return attend(q, k, v)


@case(2 * MIB, *QKV)
def attention_gradient(*qkv):
    return jax.grad(lambda *a: (attend(*a) ** 2).sum(), (0, 1, 2))(*qkv)


@case(2 * MIB, normal(1, 500, 4, 16), normal(1, 500, 2, 16), normal(1, 500, 2, 16))
def two_grouped_layers_recomputed(q, k, v):
    def loss(q, k, v):
        first = attend(q, k, v)
        return attend(first - first.mean(), k, v).std()

    return jax.value_and_grad(loss, (0, 1, 2))(q, k, v)


def grouped_gradient(*qkv):
    return jax.grad(lambda *a: (attend(*a).astype(jnp.float32) ** 2).sum(), (0, 1, 2))(*qkv)


@case(2 * MIB, *QKV[:1], *(x[:, :, :1] for x in QKV[1:]))
def gradient_of_heads_that_share_their_keys(*qkv):
    return grouped_gradient(*qkv)


@case(2 * MIB, *(np.tile(x, (n, 1)).astype(BF16) for x, n in zip(QKV, (2, 1, 1))), tolerance=3e-2)
def narrow_gradient_of_grouped_heads(*qkv):
    return grouped_gradient(*qkv)


@case(MIB, *QKV, RNG.random((1, 1, 600, 600)) < 0.7)
def attention_with_a_given_mask(q, k, v, mask):
    return attend(q, k, v, mask=mask, is_causal=False)


@case(2 * MIB, normal(1001, 32), normal(32, 2000), ints(2000, 1001))
def cross_entropy(x, w, labels):
    def loss(x, w):
        return -nn.log_softmax(x @ w)[jnp.arange(len(x)), labels].mean()

    return jax.value_and_grad(loss, (0, 1))(x, w)


@case(2 * MIB, normal(1024, 32, dtype=BF16), normal(32, 2000, dtype=BF16), tolerance=2e-2)
def narrow_gradient_of_a_weight(x, w):
    return jax.grad(lambda w: nn.logsumexp((x @ w).astype(jnp.float32), -1).sum())(w)


def shifted_loss(x, w, labels, kept=slice(None, -1)):
    logits = (x @ w)[:, kept].astype(jnp.float32)
    picked = jnp.take_along_axis(logits, labels[:, 1:, None], -1)[..., 0]
    return (nn.logsumexp(logits, -1) - picked).mean()


@case(2 * MIB, normal(2, 500, 32), normal(32, 2000), ints(2000, 2, 500))
def shifted_labels(*args):
    return jax.value_and_grad(shifted_loss, (0, 1))(*args)


@case(
    2 * MIB,
    *(normal(1, 1000, 32, dtype=BF16), normal(32, 2000, dtype=BF16), ints(2000, 1, 1000)),
    tolerance=2e-2,
)
def narrow_logits_without_their_first_row(*args):
    return jax.value_and_grad(partial(shifted_loss, kept=slice(1, None)), (0, 1))(*args)


@case(2 * MIB, normal(1000, 32), normal(32, 2000), ints(2000, 1000))
def smoothed_labels_and_a_z_loss(x, w, labels):
    def loss(x, w):
        logits, targets = x @ w, 0.9 * nn.one_hot(labels, 2000) + 0.1 / 2000
        z = nn.logsumexp(logits, -1)
        return (1e-2 * z**2 - (targets * nn.log_softmax(logits)).sum(-1)).mean()

    return jax.value_and_grad(loss, (0, 1))(x, w)


@case(2 * MIB, *QKV, np.array([1, 2], "uint32"))
def capped_and_biased_attention_with_dropout(q, k, v, key):
    def loss(q, k, v):
        distance = jnp.abs(jnp.arange(q.shape[1])[:, None] - jnp.arange(k.shape[1]))
        scores = 3 * jnp.tanh(jnp.einsum("bshd,bthd->bhst", q, k) / 12)
        weights = nn.softmax(scores - 0.1 ** jnp.arange(1, 3)[:, None, None] * distance)
        weights *= jax.random.bernoulli(key, 0.9, weights.shape)
        return (jnp.einsum("bhst,bthd->bshd", weights, v) ** 2).sum()

    return jax.grad(loss, (0, 1, 2))(q, k, v)


@case(MIB, ints(9, 6000, 4).astype("float32"), ints(9, 200, 4).astype("float32"))
def k_means(x, centres):
    members = nn.one_hot(((x[:, None] - centres) ** 2).sum(-1).argmin(1), len(centres))
    return members.T @ x / jnp.maximum(members.sum(0), 1)[:, None]


@case(MIB, normal(32, 32), normal(1000, 32), ints(1000, 20000), ints(1010, 20000, low=-10))
def graph_messages(w, x, senders, receivers):
    return jax.ops.segment_sum((x @ w)[senders], receivers, 1000)


@case(MIB, normal(1500, 8), normal(1200, 8))
def nearest_neighbours(a, b):
    return lax.top_k(-((a[:, None] - b) ** 2).sum(-1), 4)[0], jnp.argmax(a @ b.T, 1)


@case(MIB, normal(2, 1024), ints(256, 512, 4096, dtype="uint8"), normal(16, 4096), passes=1.1)
def packed_weight(x, pairs, scales):
    nibbles = jnp.stack([pairs & 15, pairs >> 4], 1).reshape(16, 64, -1).astype(x.dtype)
    return x @ ((nibbles - 8) * scales[:, None]).reshape(1024, -1)


@case(MIB, ints(4000, 3), ints(100, 4000, 256, low=-100, dtype="int8"), normal(4000), passes=1.1)
def tied_weight(tokens, table, scales):
    wide = table * scales[:, None]
    return wide[tokens] @ wide.T


@case(16 * MIB, normal(1, 1024), normal(8192, 1024), normal(8192, 1024), passes=1.1)
def concatenated_weights(x, first, second):
    gate, up = jnp.split(x @ jnp.concatenate([first, second]).T, 2, -1)
    return nn.silu(gate) * up


@case(256 * KIB, normal(3, 200_000, dtype=BF16), normal(200_000, 2, dtype=BF16), tolerance=1e-2)
def long_narrow_contraction(a, b):
    return a @ b


@case(512 * KIB, normal(1, 201, 160, 16), normal(3, 3, 16, 16), passes=1.3)
def image(x, w):
    return convolve(x, w)


@case(512 * KIB, normal(1, 12, 40, 40, 16), normal(3, 3, 3, 16, 8), passes=4)
def video(x, w):
    return convolve(x, w)


@case(512 * KIB, normal(1, 200, 160, 16), normal(5, 5, 16, 16), normal(1, 100, 80, 16))
def gradients_of_a_strided_image(x, w, dy):
    return jax.vjp(partial(convolve, stride=2), x, w)[1](dy)


@case(256 * KIB, normal(32, 24, 24, 16), normal(3, 3, 16, 8), normal(32, 24, 24, 8), passes=1.3)
def filter_gradient_of_a_batch(x, w, dy):
    return jax.vjp(partial(convolve, x), w)[1](dy)


@case(64 * KIB, normal(1, 12, 12, 256), normal(3, 3, 8, 256), normal(1, 12, 12, 256), passes=6)
def groups_and_their_gradients(x, w, dy):
    y, back = jax.vjp(partial(convolve, feature_group_count=32), x, w)
    return y, back(dy)


@case(MIB, normal(1, 2048, 16, 2), normal(3, 3, 2, 32), normal(3, 3, 32, 2))
def halos_of_four_convolutions(x, widen, narrow):
    for _ in range(2):
        x = convolve(nn.relu(convolve(x, widen)), narrow)
    return x


def denoiser_gradients(layers, x):
    def loss(layers):
        y = x
        for w, bias in layers[:-1]:
            y = nn.gelu(nn.standardize(convolve(y, w) + bias))
        return ((convolve(y, layers[-1][0]) + layers[-1][1] - x) ** 2).mean()

    return jax.value_and_grad(loss)(layers)


def filters(make, *widths):
    return [(make(3, 3, a, b), make(b)) for a, b in pairwise(widths)]


@case(2 * MIB, filters(normal, 2, 32, 32, 2), normal(2, 1024, 16, 2), tolerance=1e-3)
def gradients_of_three_convolutions(layers, x):
    return denoiser_gradients(layers, x)


def pooled_gradients(layers, x):
    def loss(layers):
        y = x
        for w, bias in layers:
            y = nn.relu(convolve(y, w) + bias)
        return nn.logsumexp(y.mean((1, 2)))

    return jax.value_and_grad(loss)(layers)


def contrastive_loss(a, b):
    def loss(a, b):
        scores, pairs = a @ b.T, jnp.arange(len(a))
        return -sum(nn.log_softmax(scores, axis)[pairs, pairs].mean() for axis in (0, 1))

    return jax.value_and_grad(loss, (0, 1))(a, b)


@case(256 * KIB, normal(1, 301, 200, 2), passes=6)
def overlapping_pools_and_their_gradient(x):
    def pool(x):
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    return jax.value_and_grad(lambda x: (pool(x) ** 2).sum())(x)


@case(128 * KIB, ints(9, 2, 100_003))
def running_totals(x):
    return jnp.cumsum(x, 1), lax.cummax(x + jnp.arange(x.shape[1])[::-1], 1, reverse=True)


@case(128 * KIB, normal(16, 50_000))
def long_rows_of_a_softmax(x):
    return nn.softmax(x)


@case(2 * MIB, ints(1000, 300_001), passes=80)
def long_row_of_a_stable_sort(x):
    return lax.sort((x, jnp.arange(len(x))), num_keys=1)


@pytest.mark.parametrize(("function", "args", "budget", "passes", "tolerance"), CASES)
def test_agrees_and_moves_little(hod, function, args, budget, passes, tolerance):
    actual, report = run(hod, function, args, budget)
    expect(actual, function, args, tolerance)
    needed = sum(x.nbytes for x in [*jax.tree.leaves(args), *actual])
    assert report["split_operations"]
    assert report["device_bytes"] <= budget < report["resident_bytes"] / 2
    assert report["to_device_bytes"] + report["from_device_bytes"] <= passes * needed


def test_what_precedes_a_global_pool_is_computed_again(hod):
    """That pays only with several threads."""
    args = filters(normal, 2, 8, 8), normal(1, 4096, 16, 2)
    actual, report = run(hod, pooled_gradients, args, MIB, "--threads=8")
    expect(actual, pooled_gradients, args, 1e-3)
    assert report["to_device_bytes"] + report["from_device_bytes"] <= 3 * args[1].nbytes


def test_a_two_sided_softmax_is_computed_again(hod, tmp_path):
    args = normal(600, 8), normal(600, 8)
    actual, _ = run(hod, contrastive_loss, args, 512 * KIB, "--dump-passes", tmp_path)
    expect(actual, contrastive_loss, args, 1e-4)
    assert ".again" in (tmp_path / "plan.txt").read_text()


def test_no_split_keeps_every_bit(hod):
    whole, _ = run(hod, attention_gradient, QKV, "100%", "--no-split")
    least, report = run(hod, attention_gradient, QKV, "min", "--no-split")
    assert not report["split_operations"]
    assert_same_bits(least, whole)


def test_the_cache_is_reason_enough_for_a_chain(hod):
    qkv = [normal(1, 2048, 4, 8) for _ in range(3)]
    text, flags = text_of(attention, qkv), ("--threads=1", "--target=cpu")
    actual, report = hod.run(text, qkv, *flags)
    expect(actual, attention, qkv, 1e-4)
    assert report["split_operations"]
    assert report["device_bytes"] < report["resident_bytes"] / 2
    assert not hod.run(text, qkv, *flags, "--no-split")[1]["split_operations"]
    assert not hod.run(text_of(attention, QKV), QKV, *flags)[1]["split_operations"]


def test_a_scatter_moves_only_its_rows(hod):
    def update(table, rows, at):
        return table.at[at].add(rows, mode="drop")

    args = normal(4096, 256), normal(6, 256), np.array([7, 4096, 7, 0, 4095, -5000], "int32")
    actual, report = run(hod, update, args, MIB, donate=0)
    expect(actual, update, args, 1e-6)
    assert report["to_device_bytes"] + report["from_device_bytes"] <= 4 * args[1].nbytes


@pytest.mark.parametrize(("how", "host"), [("add", "1GiB"), ("set", "1GiB"), ("add", "2MiB")])
def test_a_scatter_of_many_rows_moves_only_those(hod, how, host):
    def update(table, rows, at):
        return getattr(table.at[at], how)(rows, mode="drop")

    # Some repeat, within a batch and across batches, and some are out of range.
    at = np.random.default_rng(0).integers(-300, 300, 701).astype("int32") * 61
    args = normal(16384, 384), normal(701, 384), at
    actual, report = run(hod, update, args, MIB, "--host-memory", host, donate=0)
    expect(actual, update, args, 1e-6)
    assert report["to_device_bytes"] + report["from_device_bytes"] <= 4 * args[1].nbytes


def spoil(position, value):
    def edit(qkv):
        qkv[position][0, 2000, 0, 3] = value

    return edit


def lowest_scores(qkv):
    """The first row's only score is then below the mask's, so the masked columns win."""
    qkv[0][0, 0, 0], qkv[1][0, 0, 0] = 1e19, -1e19


@pytest.mark.parametrize("window", [None, 1100], ids=["causal", "band"])
@pytest.mark.parametrize(
    "edit",
    [lambda _: None, spoil(2, np.nan), spoil(1, np.inf), lowest_scores],
    ids=["ordinary", "nan_value", "infinite_key", "lowest_scores"],
)
def test_skipping_what_a_mask_hides_changes_nothing(hod, tmp_path, window, edit):
    def step(*qkv):
        band = window and (jnp.arange(3072)[:, None] - jnp.arange(3072) < window)[None, None]
        out, back = jax.vjp(partial(attend, mask=band, scale=0.75), *qkv)
        return out, back(jnp.cos(out))

    qkv = [normal(1, 3072, 1, 4) for _ in range(3)]
    edit(qkv)
    actual, _ = run(hod, step, qkv, 8 * MIB, "--dump-passes", tmp_path)
    assert ".skip" in (tmp_path / "plan.txt").read_text(), "nothing is skipped"
    whole, _ = run(hod, step, qkv, "100%", "--no-split")
    assert_close(actual[:1], whole[:1], 1e-4, 1e-4)
    for got, want in zip(actual, whole):
        np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
    if np.abs(qkv).max() < 100:
        expect(actual, step, qkv, 1e-4)


def shape(*dims, dtype="float32"):
    return jax.ShapeDtypeStruct(dims, jnp.dtype(dtype))


def plan(hod, folder, function, args, target, budget):
    module, saved = folder / "module.hlo", folder / "module.plan"
    module.write_text(text_of(function, args))
    flags = ("--target", target, "--device-memory", budget, "-o", saved)
    report = hod.json("compile", module, *flags, *["--threads=8"] * (target == "cpu"))
    return report["to_device_bytes"] + report["from_device_bytes"], saved.stat().st_size


def entropy_gradients(x, w, labels):
    def loss(x, w):
        logits = (x @ w).astype(jnp.float32)
        return (nn.logsumexp(logits, -1) - jnp.take_along_axis(logits, labels, -1)[:, 0]).sum()

    return jax.value_and_grad(loss, (0, 1))(x, w)


def checkpointed_layers(weights, x):
    @jax.checkpoint
    def layer(x, w):
        q, k, v = jnp.split((x @ w).reshape(1, len(x), -1, 128), [32, 40], 2)
        return x + attend(q, k, v).reshape(x.shape), None

    return jax.grad(lambda x: lax.scan(layer, x, weights)[0].astype(jnp.float32).var())(x)


LONG = [shape(1, 32768, 8, 64)] * 3
REAL_SIZES = {
    "attention": (attention, LONG, "cpu", "512MiB", 320),
    "attention_gradient": (attention_gradient, LONG, "cpu", "2GiB", 512),
    "cross_entropy": (
        entropy_gradients,
        [
            shape(32768, 4096, dtype=BF16),
            shape(4096, 128256, dtype=BF16),
            shape(32768, 1, dtype="i4"),
        ],
        *("rtx4090", "8GiB", 3072),
    ),
    "shifted_labels": (
        shifted_labels,
        [
            shape(4, 8192, 4096, dtype=BF16),
            shape(4096, 128256, dtype=BF16),
            shape(4, 8192, dtype="i4"),
        ],
        *("rtx4090", "8GiB", 3072),
    ),
    "dropout": (
        capped_and_biased_attention_with_dropout,
        [*[shape(1, 16384, 2, 64)] * 3, shape(2, dtype="u4")],
        *("cpu", "256MiB", 64),
    ),
    "gradients_of_convolutions": (
        denoiser_gradients,
        [filters(shape, 3, 64, 64, 64, 3), shape(2, 1024, 1024, 3)],
        *("cpu", "256MiB", 64),
    ),
    "global_pool": (
        pooled_gradients,
        [filters(shape, 3, 32, 32), shape(1, 2048, 2048, 3)],
        *("h100", "256MiB", 128),
    ),
    "contrastive_loss": (contrastive_loss, [shape(16384, 128)] * 2, "h100", "256MiB", 64),
    "graph_messages": (
        lambda w, x, senders, to: jax.ops.segment_sum((x @ w)[senders], to, 20000),
        [shape(64, 64), shape(20000, 64), *[shape(200000, dtype="i4")] * 2],
        *("cpu", "16MiB", 24),
    ),
    "int4_weight": (
        lambda x, w: x @ w.astype(BF16),
        [shape(1, 8192, dtype=BF16), shape(8192, 8192, dtype=jnp.int4)],
        *("cpu", "16MiB", 35),
    ),
    "image": (
        convolve,
        [shape(1, 2048, 2048, 128, dtype=BF16), shape(3, 3, 128, 128, dtype=BF16)],
        *("rtx4090", "256MiB", 2252),
    ),
    "video": (
        convolve,
        [shape(1, 81, 720, 1280, 96, dtype=BF16), shape(3, 3, 3, 96, 96, dtype=BF16)],
        *("rtx4090", "8GiB", 32805),
    ),
    "layers_of_32k": (
        checkpointed_layers,
        [shape(4, 4096, 6144, dtype=BF16), shape(32768, 4096, dtype=BF16)],
        *("h100", "76GiB", 8192),
    ),
}


@pytest.mark.parametrize("name", REAL_SIZES)
def test_real_sizes_move_little(hod, tmp_path, name):
    *problem, mebibytes = REAL_SIZES[name]
    assert plan(hod, tmp_path, *problem)[0] <= mebibytes * MIB


@pytest.mark.parametrize("groups", [1, 2])
def test_grouped_heads_cost_no_more_than_their_own_keys(hod, tmp_path, groups):
    def report(heads):
        args = [shape(1, 8192, 4, 64), *[shape(1, 8192, heads, 64)] * 2]
        (tmp_path / "module.hlo").write_text(text_of(grouped_gradient, args))
        flags = ("--target=cpu", "--threads=1", "--device-memory=64MiB", "--quick-plan")
        return hod.json("compile", tmp_path / "module.hlo", *flags)

    grouped = report(groups)
    assert grouped["predicted_seconds"] < 1.05 * report(4)["predicted_seconds"]
    assert grouped["to_device_bytes"] + grouped["from_device_bytes"] <= 64 * MIB


def test_ten_times_the_tiles_make_no_larger_plan(hod, tmp_path):
    def size(rows):
        args = [shape(1, rows, 2, 64), shape(1, 4096, 2, 64), shape(1, 4096, 2, 64)]
        return plan(hod, tmp_path, partial(attend, is_causal=False), args, "cpu", "32MiB")[1]

    assert size(655_360) <= 1.1 * size(65_536)


def test_a_running_total_is_predicted_as_one_pass(hod, tmp_path):
    (tmp_path / "module.hlo").write_text(text_of(jnp.cumsum, [shape(1_000_000)]))
    report = hod.json("compile", tmp_path / "module.hlo", "--target=cpu", "--threads=1")
    assert report["predicted_seconds"] < 0.05
