# SPDX-License-Identifier: MIT
"""hod's own check, the corpus, random programs, and the front ends beside their frameworks."""

import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .host import HOD, KIT, Failure, Host

# Each process holds a CUDA context of some 300 MB.
JOBS = min(len(os.sched_getaffinity(0)), 12)


def check_case(host: Host, packed: Path) -> None:
    case = shutil.copytree(packed, host.scratch / "cases" / packed.name)
    files = "--inputs", case / "inputs.safetensors", "--output", case / "expected.safetensors"
    host.run(HOD, "run", case / "module.hlo", "--device=cpu", "--threads=1", *files, limit=60)
    runner = sys.executable, KIT / "corpus/run.py", "--hod", HOD, "--cases", case.parent
    host.run(*runner, "--options=--device=cuda --precision=highest", case.name, limit=90)


def check_corpus(host: Host, tiny: bool) -> str:
    cases = sorted((KIT / "corpus/cases").iterdir())[: 1 if tiny else None]
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(lambda case: check_case(host, case), cases))
    return f"{len(cases)} programs agree with the CPU at three budgets"


def check_random(host: Host, tiny: bool) -> str:
    options = "--device=cuda", "--no-shrink", "--count", 2 if tiny else 8 * JOBS, "--jobs", JOBS
    return host.run(KIT / "bin/hod-random", *options, limit=75).splitlines()[-1]


def check_card(host: Host, _tiny: bool) -> str:
    host.run(HOD, "info", "--check", "--device=cuda", limit=60)
    return "passed"


def check_jax(host: Host, _tiny: bool) -> str:
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return host.run(sys.executable, "-m", "kit.jax_checks", limit=120, env=env).strip()


def check_torch(host: Host, _tiny: bool) -> str:
    return host.run(sys.executable, "-m", "kit.torch_checks", host.scratch, limit=120).strip()


PARTS: dict[str, dict[str, Callable[[Host, bool], str]]] = {
    "checks": {
        "hod info --check": check_card,
        "corpus": check_corpus,
        "random programs": check_random,
    },
    "jax": {"hod from JAX": check_jax},
    "torch": {"hod from PyTorch": check_torch},
}


def run(host: Host, parts: list[str], tiny: bool) -> dict[str, bool]:
    """Runs them side by side, as none is timed. Prints a line for each, and says which passed."""

    def passes(name: str) -> bool:
        try:
            print(f"ok   {name}: {checks[name](host, tiny)}")
        except Failure as failure:
            print(f"FAIL {name}: {failure}")
            return False
        return True

    checks = {name: check for part in parts for name, check in PARTS.get(part, {}).items()}
    with ThreadPoolExecutor(max(JOBS // 2, 1)) as pool:
        return dict(zip(checks, pool.map(passes, checks), strict=True))
