# SPDX-License-Identifier: MIT
"""Signals, threads and forks see one state or an error, and Ctrl-C deletes none."""

import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hod
import hod._pool
from hodtest import ROOT

FOREVER = 2**31 - 1


def spin(count, rounds):
    """Takes a time in proportion to `rounds`."""
    noise = jax.lax.fori_loop(0, rounds, lambda _, x: jnp.cos(x), jnp.ones(100_000))
    return count + 1, noise.sum()


def rounds_for(step, seconds):
    step(np.int32(0), 20)
    return int(20 * seconds / step.last_run.step_seconds) + 1


@contextlib.contextmanager
def alarms(handler, first, interval=0):
    before = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, first, interval)
        yield
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def presses(count, once_deleted=None):
    """A handler that raises `count` times, beginning when that array has been overwritten."""
    left = [count]

    def handler(*_):
        if left[0] and (left[0] < count or once_deleted is None or once_deleted.is_deleted()):
            left[0] -= 1
            raise KeyboardInterrupt

    return handler


def test_ctrl_c_ends_a_step_and_spares_its_arguments():
    step, count = hod.jit(spin, donate_argnums=0), jnp.int32(5)
    step(np.int32(0), 1)
    with pytest.raises(KeyboardInterrupt), alarms(presses(1), 0.1):
        step(count, FOREVER)
    assert step(count, 1)[0] == 6


@pytest.mark.parametrize("times", [1, 3])
def test_ctrl_c_lets_a_step_finish_its_state(times):
    step = hod.jit(spin, donate_argnums=0)
    rounds = rounds_for(step, 0.4)
    count, _ = step(jnp.int32(0), 1)
    with pytest.raises(KeyboardInterrupt), alarms(presses(times, count), 0.01, 0.01):
        step(count, rounds)
    assert count == hod.jit(lambda x: x + 0)(count) == 2
    assert step(count, 1)[0] == 3


def advance(state):
    return jax.tree.map(lambda x: x + 1, state)


@pytest.mark.parametrize("kinds", ["hod", "jax", "mixed", "loaded"])
def test_an_interrupt_at_any_call_within_a_call_leaves_one_whole_state(kinds, tmp_path):
    step, zeros = hod.jit(advance, donate_argnums=0), [np.zeros(4, np.float32)] * 3
    hod.save(tmp_path / "state.safetensors", advance(zeros))
    seen = set()
    for moment in itertools.count(-1):  # The first call traces, and is left alone.
        state = step(zeros) if kinds != "jax" else [jnp.ones(4) for _ in zeros]
        if kinds == "mixed":
            state[1] = jnp.ones(4)
        if kinds == "loaded":
            state[1] = hod.load(tmp_path / "state.safetensors")["1"]
        events = itertools.count()

        def press(frame, event, argument, moment=moment, events=events):
            # Python takes signals where a function begins, and where one of C has returned.
            if event in ("call", "c_return") and next(events) == moment:
                raise KeyboardInterrupt

        try:
            sys.setprofile(press)
            state = step(state)
            sys.setprofile(None)
        except KeyboardInterrupt:
            sys.setprofile(None)
        (value,) = np.unique(np.asarray(state))
        seen.add(value if moment >= 0 else 1)
        if next(events) <= moment:
            break
    assert seen == {1, 2}


def test_an_interrupt_follows_the_loop_where_shapes_cannot_tell_arrays_apart(monkeypatch):
    step = hod.jit(lambda a, b: (b * 2, a + 1), donate_argnums=(0, 1))
    b, a = step(np.int32(0), np.int32(10))
    monkeypatch.setattr(hod._pool.Step, "info", presses(1))  # The last thing that a call does.
    with pytest.raises(KeyboardInterrupt):
        b, a = step(a, b)
    assert (int(a), int(b)) == (2, 40)


def test_an_interrupt_does_not_follow_a_trace_with_other_results(monkeypatch):
    def function(state, logs):
        return (state["b"] * 0, advance(state)) if logs else advance(state)

    step = hod.jit(function, donate_argnums=0, static_argnums=1)
    _, state = step({"a": np.int32(0), "b": np.int32(10)}, True)
    monkeypatch.setattr(hod._pool.Step, "info", presses(1))
    with pytest.raises(KeyboardInterrupt):
        step(state, False)
    assert jax.tree.map(int, state) == {"a": 2, "b": 12}


@pytest.mark.parametrize("use", ["read", "pass", "call", "release", "nested"])
def test_a_callback_cannot_wait_for_its_own_step(use):
    uses, errors = [], []

    def callback():
        try:
            uses and uses.pop()()
        except hod.Error as error:
            errors.append(str(error))

    def function(x):
        jax.debug.callback(callback)
        return x + 1

    step, other = hod.jit(function, keep_results=True), hod.jit(lambda x: function(x) * 2)
    held = step(np.int32(1))
    uses += {
        "read": [held.tolist],
        "pass": [lambda: other(held)],
        "call": [lambda: step(np.int32(0))],
        "release": [step.release],
        "nested": [held.tolist, lambda: other(np.int32(0))],
    }[use]
    assert step(np.int32([2, 3])).tolist() == [3, 4]  # Another shape, so `held` stays in place.
    assert len(errors) == 1 and "as an operand" in errors[0]
    assert held == 2


def test_two_callbacks_cannot_wait_for_each_other():
    both_inside, entered, errors = threading.Barrier(2, timeout=60), set(), []

    def calling(other):
        def callback():
            if other in entered:
                return
            entered.add(other)
            both_inside.wait()
            try:
                steps[other](np.int32(0))
            except hod.Error as error:
                errors.append(str(error))

        return hod.jit(lambda x: (jax.debug.callback(callback), x + 1)[1])

    steps = [calling(1), calling(0)]
    threads = [threading.Thread(target=x, args=(np.int32(1),), daemon=True) for x in steps]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()
    assert errors and all("holding up" in error for error in errors)
    assert [int(step(np.int32(2))) for step in steps] == [3, 3]


def test_a_hail_of_real_interrupts_loses_no_state():
    def function(state):
        return [*advance(state[:2]), jax.random.fold_in(state[2], 1)]

    step, generator = hod.jit(function, donate_argnums=0), random.Random(0)
    state = step([np.int32(0), np.zeros(9, np.int32), jax.random.key(0)])
    state = step(state)
    for _ in range(500):
        delay = generator.uniform(1e-5, 5e-4)
        with contextlib.suppress(KeyboardInterrupt), alarms(presses(1), delay):
            while True:
                state = step(state)
    count = int(state[0])
    key = jax.lax.fori_loop(0, count, lambda _, x: jax.random.fold_in(x, 1), jax.random.key(0))
    assert count > 2 and state[1].tolist() == [count] * 9 and state[2] == key


def test_a_signal_handler_sees_the_current_state_or_an_error():
    step, wrong = hod.jit(advance, donate_argnums=0), []
    current = step(step(np.zeros(16, np.float32))), 2

    def report(*_):
        with contextlib.suppress(hod.Error):
            state, count = current
            wrong.append(np.asarray(state)[0] != count)

    with alarms(report, 0.001, 0.001):
        while len(wrong) < 30:
            current = step(current[0]), current[1] + 1
    assert not any(wrong) and current[0][0] == current[1]


def test_a_thread_that_saves_gets_one_step_or_an_error(tmp_path):
    step, path = hod.jit(advance, donate_argnums=0), tmp_path / "state.safetensors"
    state, saved = step([np.zeros(300_000, np.int32)] * 3), []

    def save(state, count):
        with contextlib.suppress(hod.Error):
            hod.save(path, state)
            saved.append(np.unique(hod.load(path, like=state)).tolist() == [count])

    for count in range(1, 12):
        thread = threading.Thread(target=save, args=(state, count))
        thread.start()
        thread.join(None if count == 1 else count / 2000)
        state = step(state)
        thread.join()
    assert saved and all(saved) and state[2][0] == 12


PROCESS = """
import gc, os, signal, sys, threading, warnings
import hod, numpy as np
warnings.simplefilter("ignore")

def in_child(work):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(20)
    try:
        work()
    except hod.Error as error:
        os._exit(2 if "forked" in str(error) else 1)
    os._exit(0)

def drop_all():
    global step, state
    del step, state
    gc.collect()

def late():
    global state
    threading.main_thread().join()
    for _ in range(3):
        state = step(state)
    print(np.asarray(state)[0, 0])

hod.save("w.safetensors", {"w": np.eye(128, dtype="f4")})
w = hod.load("w.safetensors")["w"]
step = hod.jit(lambda x: x @ x + 1 - 1 + x * 0, donate_argnums=0)
state = step(step(w))
works = [drop_all, lambda: np.asarray(w), lambda: np.asarray(state), lambda: step(w)]
print(*map(in_child, works))
threading.stack_size(256 << 10)
threading.Thread(target=late).start()
"""


def test_forked_children_and_a_small_thread_that_outlives_the_first(tmp_path):
    env = os.environ | {"PYTHONPATH": str(ROOT / "userspace/python")}
    done = subprocess.run(
        [sys.executable, "-c", PROCESS], env=env, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.returncode) == ("0 0 2 2\n1.0\n", 0), done.stderr
