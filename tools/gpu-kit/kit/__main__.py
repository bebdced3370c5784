# SPDX-License-Identifier: MIT
"""Checks hod on this host's first GPU, and times it against its targets.

Needs NumPy, and for most parts JAX, PyTorch, transformers and Accelerate. The exit status is 1 if a
check fails or a row cannot be measured; a missed target alone is no failure.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from . import checks, data, speed
from .host import HOD, KIT, Failure, Host


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parts = [*checks.PARTS, *speed.PARTS]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(parts)}")
    parser.add_argument("--tiny", action="store_true", help="toy sizes, to try the kit itself")
    parser.add_argument("--seconds", type=float, default=460, help="the deadline (default 460)")
    parser.add_argument("--out", type=Path, default=Path("results"), help="for the log and JSON")
    parser.add_argument("--scratch", type=Path, help="for 17 GiB of weights (default /dev/shm)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}; choose from {', '.join(parts)}")
    options.parts = options.parts or parts
    return options


def scratch_parent(chosen: Path | None, needed: int) -> Path:
    places = [chosen] if chosen else [Path("/dev/shm"), Path(tempfile.gettempdir()), Path()]
    for place in places:
        if place.is_dir() and shutil.disk_usage(place).free > needed:
            return place
    sys.exit(
        f"run: the weights need {needed / 2**30:.1f} GiB, and no folder of "
        f"{', '.join(map(str, places))} has that free; name one with --scratch"
    )


def print_table(rows: list[speed.Row]) -> None:
    print("\n| Work | Target | Measured | Verdict |\n| --- | --- | --- | --- |")
    for row in rows:
        print(f"| {row.work} | {row.target} | {row.measured} | {row.verdict} |")


def main() -> int:
    options, start = parse_arguments(), time.monotonic()
    programs = KIT / "programs" / ("tiny" if options.tiny else "full")
    needed = data.bytes_needed(programs) if speed.PARTS.keys() & options.parts else 0
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch_parent(options.scratch, needed)) as scratch:
        host = Host(start + options.seconds, Path(scratch), options.out / "log.txt")
        try:
            print(host.run(HOD, "info", "--device=cuda", limit=60))
        except Failure as failure:
            sys.exit(f"{failure}\nSee {host.log} for the whole message.")
        verdicts = checks.run(host, options.parts, options.tiny)
        bench = speed.Bench(host, programs)
        rows = [row for part in speed.PARTS if part in options.parts for row in bench.rows(part)]

    if rows:
        print_table(rows)
    results = {"checks": verdicts, "rows": [vars(row) for row in rows], "runs": bench.reports}
    (options.out / "results.json").write_text(json.dumps(results, indent=1))
    print(f"\nTook {time.monotonic() - start:.0f} s. Details are in {options.out}/.")
    return int(not all(verdicts.values()) or any(row.verdict == speed.FAILED for row in rows))


sys.exit(main())
