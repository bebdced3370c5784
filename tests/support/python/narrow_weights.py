# SPDX-License-Identifier: MIT
"""Ways to write narrow weights. Each runs on NumPy's arrays too, which round as they are told."""

import dataclasses

import jax.numpy as jnp
import ml_dtypes as md
import numpy as np

BF16, F16, F32 = md.bfloat16, np.float16, np.float32
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
SHIFTS = np.arange(0, 32, 4, dtype=np.int32)
AWQ_ORDER = np.array([0, 4, 1, 5, 2, 6, 3, 7])


@dataclasses.dataclass
class Spelling:
    """`weights(xp, *arrays(maker, n, k))` is [k, n]. If `tuned`, the CPU has a kernel for it."""

    weights: object
    arrays: object
    tuned: bool


SPELLINGS = {}


def spelling(arrays, tuned=True):
    def add(weights):
        SPELLINGS[weights.__name__] = Spelling(weights, arrays, tuned)
        return weights

    return add


class Maker:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def floats(self, dtype, *shape):
        return self.rng.standard_normal(shape, F32).astype(dtype)

    def ints(self, dtype, *shape, low=None, high=None):
        info = md.iinfo(dtype)
        low, high = info.min if low is None else low, high or info.max + 1
        return self.rng.integers(low, high, shape).astype(dtype)

    def bytes(self, *shape):
        return self.ints(np.uint8, *shape)

    def words(self, *shape):
        return self.ints(np.int32, *shape)


def in_blocks(w, scales, zeros=None):
    """Along the last axis."""
    blocks = w.reshape(*scales.shape, -1)
    blocks = blocks if zeros is None else blocks - zeros[..., None]
    return (blocks * scales[..., None]).reshape(w.shape)


def in_groups(w, scales, zeros=None):
    """Along the first axis."""
    groups = w.reshape(len(scales), -1, w.shape[1])
    groups = groups if zeros is None else groups - zeros[:, None]
    return (groups * scales[:, None]).reshape(w.shape)


def nibbles(xp, pairs):
    return xp.stack([pairs & 15, pairs >> 4], -1).reshape(len(pairs), -1)


def fields(words, shifts=SHIFTS, mask=15):
    return (words[..., None] >> shifts & mask).reshape(len(words), -1)


@spelling(lambda m, n, k: [m.floats(BF16, n, k)])
def bf16(xp, w):
    return w.astype(F32).T


@spelling(lambda m, n, k: [m.floats(F16, k, n)])
def f16_in_out(xp, w):
    return w.astype(F32)


@spelling(lambda m, n, k: [m.ints(np.int8, n, k), m.floats(BF16, n, k // 32)])
def int8_blocks(xp, q, s):
    return in_blocks(q.astype(F32), s.astype(F32)).T


@spelling(lambda m, n, k: [m.ints(np.int8, k, n), m.floats(BF16, n)])
def int8_channels_rounded(xp, q, s):
    return q.astype(BF16) * s


@spelling(lambda m, n, k: [m.ints(np.int8, n, k), m.floats(F32, n, 1)])
def int8_absmax(xp, q, s):
    return (q.astype(F32) * s / F32(127)).T


@spelling(lambda m, n, k: [m.ints(np.int8, n, k), m.floats(F32, k)])
def int8_divided_by_input(xp, q, s):
    return (q.astype(F32) / (abs(s) + F32(1))).T


@spelling(lambda m, n, k: [m.bytes(n, k), m.floats(F32, n, k // 32), m.bytes(n, k // 32)])
def uint8_zero_points(xp, q, s, z):
    centred = q.astype(np.int32) - xp.repeat(z.astype(np.int32), 32, 1)
    return (centred.astype(F32) * xp.repeat(s, 32, 1)).astype(BF16).T


@spelling(lambda m, n, k: [m.bytes(k, n), m.floats(F16, k, n // 32)])
def uint8_offset_blocks_of_outputs(xp, q, s):
    return in_blocks((q.astype(np.int32) - 128).astype(F16), s)


@spelling(lambda m, n, k: [m.floats(md.float8_e4m3fn, n, k), m.floats(F32, n // 32, k // 32)])
def fp8_squares(xp, w, s):
    squares = w.astype(F32).reshape(len(s), 32, -1, 32) * s[:, None, :, None]
    return squares.reshape(w.shape).astype(BF16).T


@spelling(lambda m, n, k: [m.floats(md.float8_e5m2, k, n), m.floats(F32)])
def fp8_e5m2(xp, w, s):
    return w.astype(F32) * s


@spelling(lambda m, n, k: [m.floats(md.float8_e4m3fnuz, n, k)])
def fp8_fnuz(xp, w):
    return w.astype(BF16).T


@spelling(lambda m, n, k: [m.bytes(n, k // 2), m.floats(BF16, n, k // 32)])
def int4_blocks(xp, q, s):
    return in_blocks(nibbles(xp, q).astype(F32) - 8, s.astype(F32)).T


@spelling(lambda m, n, k: [m.bytes(n, k // 2), m.floats(BF16, n, k // 32)])
def int4_blocks_rounded(xp, q, s):
    return in_blocks(nibbles(xp, q).astype(BF16) - BF16(8), s).T


@spelling(lambda m, n, k: [m.ints(md.int4, n, k), m.floats(F16, n, k // 32)])
def s4(xp, q, s):
    return in_blocks(q.astype(F32), s.astype(F32)).T


@spelling(lambda m, n, k: [m.ints(md.uint4, k, n), *m.floats(BF16, 2, k // 32, n)])
def u4_in_out_float_zeros(xp, q, s, z):
    return in_groups(q.astype(BF16), s, z)


@spelling(lambda m, n, k: [m.bytes(k // 2, n), m.floats(BF16, k // 32, n)])
def pairs_of_inputs(xp, q, s):
    codes = xp.stack([q & 15, q >> 4], 1).reshape(-1, q.shape[1])
    return in_groups(codes.astype(BF16) - BF16(8), s)


@spelling(lambda m, n, k: [m.bytes(n // 2, k), m.floats(F32, n, k // 32)])
def pairs_of_outputs(xp, q, s):
    codes = xp.stack([q >> 4, q & 15], 1).reshape(-1, q.shape[1])
    return in_blocks(codes.astype(F32), s).T


@spelling(lambda m, n, k: [m.bytes(n, k // 32, 16), *m.floats(F16, 2, n, k // 32, 1)])
def halves_of_blocks_with_bias(xp, q, s, least):
    codes = xp.concatenate([q % 16, q // 16], -1).astype(F32)
    return (codes * s.astype(F32) + least.astype(F32)).reshape(len(q), -1).T


@spelling(lambda m, n, k: [m.ints(np.int8, n, k // 2), m.floats(F32, n, k // 16)])
def signed_halves_of_rows(xp, q, s):
    return in_blocks(xp.concatenate([q << 4 >> 4, q >> 4], -1).astype(F32), s).T


@spelling(lambda m, n, k: [m.words(k // 8, n), m.floats(F16, k // 32, n), m.words(k // 32, n // 8)])
def gptq(xp, q, s, z):
    codes = (q[:, None] >> 4 * xp.arange(8, dtype=np.int32)[:, None] & 15).reshape(-1, q.shape[1])
    centred = codes - xp.repeat(fields(z) + 1, 32, 0)
    return centred.astype(F16) * xp.repeat(s, 32, 0)


@spelling(lambda m, n, k: [m.words(k // 8, n), m.floats(F16, k // 32, n), m.words(k // 32, n // 8)])
def gptq_unrounded(xp, q, s, z):
    return in_groups(fields(q.T).T.astype(F32), s.astype(F32), fields(z).astype(F32))


@spelling(lambda m, n, k: [m.bytes(k, n // 2), *m.floats(F32, 2, k // 32, n)])
def pairs_with_some_whole_zeros(xp, q, s, z):
    zeros = xp.where(xp.arange(len(z))[:, None] % 2, z, xp.round(z * 4))
    return in_groups(nibbles(xp, q).astype(F32), s, zeros)


@spelling(lambda m, n, k: [m.words(k // 4, n), m.floats(F32, k // 32, n)])
def gptq_8_bits(xp, q, s):
    codes = fields(q.T, SHIFTS[::2], 255).T
    return in_groups(codes.astype(F32) - 128, s)


@spelling(lambda m, n, k: [m.words(k, n // 8), m.floats(F32, k // 32, n), m.words(k // 32, n // 8)])
def awq(xp, q, s, z):
    def unpack(words):
        return (words[..., None] >> SHIFTS & 15)[..., AWQ_ORDER].reshape(len(words), -1)

    return in_groups(unpack(q).astype(F32), s, unpack(z).astype(F32))


@spelling(lambda m, n, k: [m.words(n, k // 8), m.floats(BF16, n, k // 32)])
def shuffled_words(xp, q, s):
    return in_blocks((fields(q, SHIFTS[AWQ_ORDER]) - 8).astype(F32), s.astype(F32)).T


@spelling(lambda m, n, k: [m.words(n, k // 8), m.floats(F32, n, 1)])
def words_as_bytes(xp, q, s):
    return (nibbles(xp, q.view(np.uint8)).astype(F32) * s).T


@spelling(lambda m, n, k: [m.bytes(n, k // 2), m.ints(np.uint8, n, k // 32, low=120, high=130)])
def mxfp4_table(xp, q, e):
    table = xp.asarray(E2M1.astype(BF16))
    values = xp.stack([table[q & 15], table[q >> 4]], -1).reshape(len(q), -1)
    return in_blocks(values, (2 ** (e.astype(F32) - 127)).astype(BF16)).T


@spelling(
    lambda m, n, k: [
        m.floats(md.float4_e2m1fn, n, k),
        m.ints(np.uint8, n, k // 32, low=120, high=130).view(md.float8_e8m0fnu),
    ]
)
def mxfp4_types(xp, w, e):
    return in_blocks(w.astype(F32), e.astype(F32)).T


@spelling(
    lambda m, n, k: [
        m.floats(md.float4_e2m1fn, n, k),
        m.floats(md.float8_e4m3fn, n, k // 16),
        m.floats(F32),
    ]
)
def nvfp4(xp, w, s, overall):
    return in_blocks(w.astype(F32), s.astype(F32)).T * overall


@spelling(lambda m, n, k: [m.bytes(n, k // 2), m.floats(F32, 16), m.floats(F32, n, k // 32)])
def table_as_argument(xp, q, table, s):
    return in_blocks(table[nibbles(xp, q)], s).T


def interleaved(xp, even, odd):
    both = xp.zeros((len(even), 2 * even.shape[1]), even.dtype)
    if xp is jnp:
        return both.at[:, 0::2].set(even).at[:, 1::2].set(odd)
    both[:, 0::2], both[:, 1::2] = even, odd
    return both


@spelling(lambda m, n, k: [m.bytes(n, k // 2), m.ints(np.uint8, n, k // 32, low=120, high=130)])
def mxfp4_assigned_and_ldexp(xp, q, e):
    table = xp.asarray(E2M1.astype(F32))
    values = interleaved(xp, table[q & 15], table[q >> 4]).reshape(*e.shape, 32)
    return xp.ldexp(values, e.astype(np.int32)[..., None] - 127).reshape(len(q), -1).T


@spelling(lambda m, n, k: [m.bytes(n, k // 2), m.floats(F32, n, k // 32)])
def shifts_and_scales_by_column(xp, q, s):
    columns = xp.arange(2 * q.shape[1], dtype=np.int32)
    codes = xp.repeat(q, 2, 1) >> (columns % 2 * 4).astype(np.uint8) & 15
    return (codes.astype(F32) * s[:, columns // 32]).T


@spelling(lambda m, n, k: [m.bytes(n, k), m.floats(F32, 256), m.floats(F32, n, 1)], tuned=False)
def table_of_bytes(xp, q, table, s):
    return (table[q] * s).T


@spelling(lambda m, n, k: [m.bytes(n, k // 4), m.floats(F32, n, k // 32)], tuned=False)
def two_bits(xp, q, s):
    return in_blocks(fields(q, np.arange(0, 8, 2, dtype=np.uint8), 3).astype(F32), s).T


@spelling(lambda m, n, k: [m.ints(np.int8, n, k), m.floats(F32, n, 1)], tuned=False)
def companded(xp, q, s):
    scaled = q.astype(F32) * s
    return (scaled * abs(scaled)).T


@spelling(
    lambda m, n, k: [
        m.ints(np.int8, k, n),
        m.floats(F32, 4, n),
        m.ints(np.int32, k, low=0, high=4),
    ],
    tuned=False,
)
def groups_by_index(xp, q, s, group):
    return q.astype(F32) * s[group]


class Product:
    """One matrix of weights, and activations with each number of `rows`."""

    def __init__(self, name, rows, n, k):
        maker, self.spelling = Maker(0), SPELLINGS[name]
        arrays = self.spelling.arrays(maker, n, k)
        self.weights = self.spelling.weights(np, *arrays)
        self.arguments = [[maker.floats(self.weights.dtype, m, k) for m in rows], *arrays]

    def function(self, activations, *arrays):
        weights = self.spelling.weights(jnp, *arrays)
        return [jnp.matmul(x, weights, preferred_element_type=F32) for x in activations]

    @np.errstate(all="ignore")
    def check(self, results):
        """The room is that of sums in f32, and far less than one weight's rounding to 16 bits."""
        weights = self.spelling.weights(np, *self.arguments[1:]).astype(np.float64)
        for x, got in zip(self.arguments[0], results, strict=True):
            want = x.astype(np.float64) @ weights
            room = 1e-6 * abs(x.astype(np.float64)) @ abs(weights)
            finite = np.isfinite(want)
            np.testing.assert_array_equal(np.asarray(got)[~finite], want[~finite])
            assert (abs(got - want) <= room)[finite].all()
