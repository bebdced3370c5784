# SPDX-License-Identifier: MIT
"""Runs the checks of a front end, so that one that fails does not hide the others."""

import sys
import time
import traceback
from collections.abc import Callable


def run(*cases: Callable[[], None]) -> None:
    failed = []
    for case in cases:
        start = time.monotonic()
        try:
            case()
        except Exception:
            traceback.print_exc()
            failed.append(case.__name__)
        print(f"{case.__name__} took {time.monotonic() - start:.1f} s", file=sys.stderr)
    if failed:
        sys.exit(f"FAIL {', '.join(failed)}")
    print(f"{len(cases)} cases agree")
