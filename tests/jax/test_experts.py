# SPDX-License-Identifier: MIT
"""Mixtures of experts agree with jax.jit, and only the routed experts are read."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import experts
from hodtest import assert_close

jax.config.update("jax_platforms", "cpu")

FLAGS = ("--threads=1", "--target=cpu", "--verify-passes")


def agree(actual, expected):
    assert len(actual) == len(expected)
    for got, want in zip(actual, expected):
        assert_close([got], [want], 1e-4, 1e-4 * np.nanmax(np.abs(want)))


def bytes_of(tree):
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))


def bytes_read(trace):
    """In the last step, as the first also reads the experts that are to stay."""
    events = json.loads(trace.read_text())["traceEvents"]
    [track] = (
        e["tid"]
        for e in events
        if e["ph"] == "M" and "files" in str(e["args"]) and "from" in str(e["args"]).lower()
    )
    start = max(e["ts"] for e in events if e["name"] == "step")
    reads = (e for e in events if e["ph"] == "X" and e["tid"] == track and e["ts"] >= start)
    return sum(e["args"]["bytes"] for e in reads)


# The last have several blocks of rows, and rows left over.
@pytest.mark.parametrize(
    ("name", "tokens"),
    [(name, 37) for name in experts.SPELLINGS]
    + [("gate_and_up_of_each", 521), ("int8", 521), ("gathered", 521), ("mxfp4", 131)],
)
def test_it_agrees_with_jax(hod, name, tokens):
    case = experts.case(name, tokens)
    text, expected = case.text, case.expected
    for budget in "100%", "min":
        flags = ("--device-memory", budget, "--quick-plan", *FLAGS)
        agree(hod.run(text, case.inputs, *flags)[0], expected)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [(name, 1) for name in experts.FORWARD]
    + [(name, 12) for name in ("apart", "int8", "gathered", "batch_with_the_same_weights")],
)
def test_each_routed_expert_is_read_once_and_no_other(hod, tmp_path, name, tokens):
    case, trace = experts.case(name, tokens, among=2), tmp_path / "trace.json"
    budget = min(192 << 10, bytes_of(case.weights) // 2)
    flags = ("--device-memory", budget, "--repeat=2", "--trace", trace, *FLAGS)
    results, _ = hod.run(case.text, case.inputs, *flags)
    agree(results, case.expected)
    routed = bytes_of(case.weights) * 2 // experts.EXPERTS
    assert bytes_read(trace) <= routed + 2 * bytes_of([case.x, results])


@pytest.mark.parametrize("name", ["stacked", "apart"])
def test_a_part_of_a_large_stack_stays_on_the_device(hod, tmp_path, name):
    case, trace = experts.case(name, 60), tmp_path / "trace.json"
    flags = ("--device-memory=75%", "--repeat=2", "--trace", trace, *FLAGS)
    agree(hod.run(case.text, case.inputs, *flags)[0], case.expected)
    assert 0 < bytes_read(trace) <= 0.65 * bytes_of(case.weights)


def test_a_stack_of_parameters_can_be_loaded_whole(hod, tmp_path):
    def function(x, sizes, w):
        return jax.lax.ragged_dot(x, jnp.stack(w[:2]), sizes) @ w[2], w[0] + w[1]

    rng = np.random.default_rng(0)
    w = [experts.normal(128, 128)(rng) for _ in range(2)] + [experts.normal(128, 384)(rng)]
    case = experts.Case(function, w[0][:1], np.array([0, 1], np.int32), w)
    flags = ("--device-memory=min", "--no-split", "--dump-passes", tmp_path, *FLAGS)
    agree(hod.run(case.text, case.inputs, *flags)[0], case.expected)
    second_piece = r"transfer .*\(out b\d+:f32\[16384\]\{1\}\+16384, "
    assert re.search(second_piece, (tmp_path / "plan.txt").read_text())
