# SPDX-License-Identifier: MIT
"""A rank, or mpirun itself, that ends in the middle of a run takes the job with it."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from hodtest import CASES, require
from run import launcher

CASE = CASES / "fsdp_2ranks"


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def read_or_nothing(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def running_ranks(job):
    """Those children of mpirun that have read their inputs several times."""
    enough = 5 * (CASE / "inputs.0.safetensors").stat().st_size
    children = Path(f"/proc/{job.pid}/task").glob("*/children")
    ranks = [int(pid) for path in children for pid in read_or_nothing(path).split()]
    return [
        pid
        for pid in ranks
        if int(f"{read_or_nothing(f'/proc/{pid}/io')} 0 0".split()[1]) > enough + (4 << 20)
    ]


def has_ended(pid):
    return read_or_nothing(f"/proc/{pid}/stat").rpartition(") ")[2][:1] in ("", "Z")


@pytest.mark.parametrize(
    ("victim", "number"),
    [("rank", signal.SIGKILL), ("rank", signal.SIGTERM), ("mpirun", signal.SIGKILL)],
)
def test_no_rank_is_left_waiting(hod, tmp_path, victim, number):
    require("mpirun")
    folder = tmp_path / "out"
    folder.mkdir()
    files = ("--inputs", CASE / "inputs.{rank}.safetensors", "--output", folder / "{rank}")
    # Only the least budget leaves a plan no choice but to read its inputs at every step.
    options = ("--engine=threads", f"--repeat={10**12}", "--device-memory=min", "--quick-plan")
    command = [*launcher(2), hod.binary, "run", CASE / "module.hlo", *files, *options]
    # What a killed mpirun leaves of its own goes with the test.
    env = os.environ | {"TMPDIR": str(tmp_path)}
    env["OMPI_MCA_btl_vader_backing_directory"] = str(tmp_path)
    ranks = []
    with subprocess.Popen(command, env=env) as job:
        try:
            wait_until(lambda: job.poll() is not None or len(running_ranks(job)) == 2)
            ranks = running_ranks(job)
            os.kill(ranks[1] if victim == "rank" else job.pid, number)
            assert job.wait(timeout=200)
            wait_until(lambda: all(map(has_ended, ranks)))
        finally:
            job.kill()
            for pid in ranks:
                if not has_ended(pid):
                    os.kill(pid, signal.SIGKILL)
    assert not list(folder.iterdir())
