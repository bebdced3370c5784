# SPDX-License-Identifier: MIT
"""Gathers the GPU kit around the binaries in FOLDER/bin: pack.py FOLDER"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes  # noqa: F401 (gives safetensors the bfloat16 type)
import numpy as np
from safetensors.numpy import load_file, save_file

HERE = Path(__file__).resolve().parent
CORPUS = HERE.parents[1] / "tests/corpus"
PACKAGE = HERE.parents[1] / "userspace/python/hod"
# The C library must match its loader, and any host that runs PyTorch has the C++ runtime.
HOSTS_OWN = re.compile(r"(ld-|lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s)\.so)")


def copy_libraries(kit: Path) -> None:
    listing = subprocess.check_output(["ldd", *(kit / "bin").iterdir()], text=True)
    (kit / "lib").mkdir()
    for name, path in set(re.findall(r"(\S+) => (/\S+)", listing)):
        if not HOSTS_OWN.match(name):
            shutil.copy(path, kit / "lib" / name)


def shortened(array: np.ndarray) -> np.ndarray:
    """Random bits do not compress, so floats keep only their upper halves."""
    if array.dtype != np.float32:
        return array
    return np.array(array.view(np.uint32) & 0xFFFF0000).view(np.float32)


def copy_corpus(to: Path) -> None:
    """The cases for one GPU. Their answers come from the host's CPU."""
    for case in sorted((CORPUS / "cases").iterdir()):
        if json.loads((case / "case.json").read_text())["ranks"] > 1:
            continue
        folder = to / "cases" / case.name
        folder.mkdir(parents=True)
        for name in "module.hlo", "case.json":
            shutil.copy(case / name, folder)
        inputs = load_file(case / "inputs.safetensors")
        save_file({key: shortened(x) for key, x in inputs.items()}, folder / "inputs.safetensors")
    for name in "run.py", "check.py":
        shutil.copy(CORPUS / name, to)


def main() -> None:
    kit = Path(sys.argv[1])
    shutil.copy(HERE / "run", kit)
    shutil.copytree(HERE / "kit", kit / "kit", ignore=shutil.ignore_patterns("__pycache__"))
    (kit / "models").mkdir()
    for name in "models.py", "placement.py":
        shutil.copy(CORPUS / "generate" / name, kit / "models")
    shutil.copytree(
        PACKAGE, kit / "hod", ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    copy_libraries(kit)
    copy_corpus(kit / "corpus")
    env = os.environ | {"PYTHONPATH": "models", "JAX_PLATFORMS": "cpu"}
    workloads = [sys.executable, "-B", "-m", "kit.workloads", "programs"]
    subprocess.run(workloads, cwd=kit, env=env, check=True)


if __name__ == "__main__":
    main()
