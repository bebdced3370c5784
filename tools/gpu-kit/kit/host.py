# SPDX-License-Identifier: MIT
"""Runs the kit's commands before its deadline, and keeps what they say."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KIT = Path(__file__).resolve().parents[1]
HOD = KIT / "bin/hod"
FINDING = re.compile(r"(^|: )error:|FAIL")


class Failure(Exception):
    pass


@dataclass
class Host:
    deadline: float
    scratch: Path
    log: Path

    def run(self, *words: object, limit: float, env: dict[str, str] | None = None) -> str:
        """Returns a command's output. It may take `limit` seconds, or what is left."""
        command = [str(word) for word in words]
        start = time.monotonic()
        limit = min(limit, self.deadline - start)
        if limit <= 0:
            raise Failure("no time was left")
        # hod looks for NVIDIA's wheels in the active environment, which need not be activated.
        env = {"VIRTUAL_ENV": sys.prefix, **os.environ, **(env or {})}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdout=pipe, stderr=pipe, text=True, env=env, start_new_session=True
        ) as child:
            late = False
            try:
                output, errors = child.communicate(timeout=limit)
            except subprocess.TimeoutExpired:
                late = True
            finally:
                # With its own children, which would keep the GPU busy under the next row.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            if late:
                output, errors = child.communicate()
        with self.log.open("a") as log:
            took = time.monotonic() - start
            log.write(f"$ {shlex.join(command)}  # {took:.1f} s\n{output}{errors}\n")
        if late:
            raise Failure(f"stopped after {limit:.0f} s")
        if child.returncode:
            lines = (output + errors).splitlines() or [f"status {child.returncode}"]
            raise Failure(next(filter(FINDING.search, lines), lines[-1]))
        return output

    def json(self, *words: object, limit: float, env: dict[str, str] | None = None) -> Any:
        output = self.run(*words, limit=limit, env=env)
        return json.loads(output[output.index("{") :])

    def module(self, name: str, *words: object, limit: float, **env: str) -> Any:
        """Runs one of the kit's modules, and returns the JSON that it prints."""
        return self.json(sys.executable, "-m", f"kit.{name}", *words, limit=limit, env=env)
