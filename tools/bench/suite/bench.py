# SPDX-License-Identifier: MIT
"""Runs hod beside its peers by turns, and prints the rows of Documentation/speed.md."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import contestants as c
import decoding
import profiles
import table
import tiers
import torch_rows
from contestants import ROOT, Hod
from table import figure, race, row

MIB = 1 << 20
BUDGETS = (4, 16, 48, 192)
# By their names in "hod-bench transfer".
TRANSFERS = {
    "to device, 64 MiB": "Copies of 64 MiB from the host tier",
    "file read, odd offset": "Reads of a file at an odd offset",
    "spill write, aligned": "Writes to the spill file",
}


@dataclass
class Suite:
    folder: Path
    rounds: int

    def prepare(self, workload: str) -> tuple[Path, list[Path]]:
        """The module and its input files, which are made once."""
        folder = self.folder / workload
        if not (folder / "module.hlo").exists():
            command = [sys.executable, str(c.HERE / "workloads.py"), workload, str(folder)]
            subprocess.run(command, env=c.script_environment({}), check=True)
        inputs = [folder / "inputs.safetensors"]
        if workload in ("forward", "token"):
            from huggingface_hub import snapshot_download

            files = ["model.safetensors", "config.json"]
            hub = snapshot_download("openai-community/gpt2", allow_patterns=files)
            inputs.insert(0, Path(str(hub), files[0]))
        return folder / "module.hlo", inputs

    def resident(self, workload: str, title: str) -> None:
        module, inputs = self.prepare(workload)
        times = race(self.rounds, hod=Hod(module, inputs, 2), jax=c.jax(workload, inputs, 2))
        row(f"{title}, resident, against `jax.jit`", times["hod"], times["jax"])

    def forward(self) -> None:
        self.resident("forward", "GPT-2 forward")

    def train(self) -> None:
        self.resident("train", "GPT-2 Adam step")

    def llama(self) -> None:
        self.resident("llama", "Gradients of a bf16 Llama as a scan")

    def convnet(self) -> None:
        self.resident("convnet", "A convnet's SGD step")

    def streamed(self) -> None:
        import plot

        module, inputs = self.prepare("forward")
        whole, jax = Hod(module, inputs, 1), c.jax("forward", inputs, 1)
        plans = {str(n): Hod(module, inputs, 1, "--device-memory", f"{n}MiB") for n in BUDGETS}
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            fast = c.accelerate(inputs, Path(scratch, "fast"), c.FAST_MALLOC)
            small = c.accelerate(inputs, Path(scratch, "small"), c.SMALL_MALLOC)
            small()
            times = race(self.rounds, whole=whole, jax=jax, fast=fast, **plans)
        work = "GPT-2 forward in 48 MiB, against"
        row("GPT-2 forward in 192 MiB, against resident", times["192"], times["whole"])
        row(f"{work} resident", times["48"], times["whole"])
        row(f"{work} resident `jax.jit`", times["48"], times["jax"])
        row(f"{work} Accelerate", times["48"], times["fast"])
        peaks = plans["48"].report["peak_rss_bytes"], small.peak_bytes()
        row(f"{work} Accelerate, peak RSS", [peaks[0] / MIB], [peaks[1] / MIB], "MiB")

        curve = [(float(n), median(times[str(n)])) for n in BUDGETS]
        curve.append((whole.report["device_bytes"] / MIB, median(times["whole"])))
        peers = {
            "jax.jit": (jax.peak_bytes() / MIB, median(times["jax"])),
            "Accelerate": (fast.peak_bytes() / MIB, median(times["fast"])),
        }
        folder = table.MANUAL / "images" if os.environ.get(table.WRITE) else self.folder
        plot.draw(folder / "speed.png", curve, peers)

    def throttled(self) -> None:
        module, inputs = self.prepare("forward")
        whole = Hod(module, inputs, 1)
        compute, slow = whole(), {}
        for size in "192", "48":
            budget = "--device-memory", f"{size}MiB"
            traffic = Hod(module, inputs, 1, *budget).report["to_device_bytes"]
            link = "--throttle-link", int(traffic / (0.8 * compute))
            slow[size] = Hod(module, inputs, 1, *budget, link=link)
        times = race(self.rounds, whole=whole, **slow)
        for size in slow:
            work = f"GPT-2 forward in {size} MiB on a simulated slow link, against resident"
            row(work, times[size], times["whole"])

    def spilled(self) -> None:
        tiers.run(*self.prepare("train"), self.rounds)

    def token(self) -> None:
        module, inputs = self.prepare("token")
        ours = Hod(module, inputs, 1, "--device-memory", "48MiB")
        times = race(self.rounds, hod=ours, fio=lambda: c.fio_seconds_per_byte(inputs[0]))
        rates = [ours.report["to_device_bytes"] / 1e9 / seconds for seconds in times["hod"]]
        limits = [1e-9 / seconds for seconds in times["fio"]]
        row("One token of GPT-2 in 48 MiB, against fio's best", rates, limits, "GB/s")

    def transfers(self) -> None:
        def rates(name: str) -> tuple[str, str, str]:
            words = ["transfer", "--dir", self.folder, "--only", name, "--rounds", 1]
            text = subprocess.check_output(c.pinned(2, ROOT / "build/hod-bench", *words), text=True)
            ours, peer, theirs = re.findall(rf"^{name} +([\d.]+) +(\w+) +([\d.]+)", text, re.M)[0]
            return ours, peer, theirs

        for name, title in TRANSFERS.items():
            ours, peers, theirs = zip(*(rates(name) for _ in range(self.rounds)))
            row(
                f"{title}, against `{peers[0]}`", [*map(float, ours)], [*map(float, theirs)], "GB/s"
            )

    def replay(self) -> None:
        module = ROOT / "tests/corpus/large/gpt2_124m_train/module.hlo"
        command = c.pinned(1, ROOT / "build/hod-bench", "replay", module, "25%")
        turns = [subprocess.check_output(command, text=True) for _ in range(self.rounds)]
        each = [float(re.findall(r"([\d.]+) ns", turn)[0]) for turn in turns]
        figure("Replaying one operation", each, "ns")

    def planning(self) -> None:
        module = ROOT / "tests/corpus/large/llama3_8b_unrolled/module.hlo"
        options = "--target", "h100", "--device-memory", "24GiB"
        command = c.pinned(1, c.HOD, "compile", module, *options)
        seconds, peaks = zip(*(c.timed(command) for _ in range(self.rounds)))
        work = "Planning a training step of Llama-3-8B for 24 GiB"
        figure(work, list(seconds), "s")
        figure(f"{work}, peak RSS", [peak / MIB for peak in peaks], "MiB")

    def profiles(self) -> None:
        profiles.run(*self.prepare("forward"), self.rounds)

    def start(self) -> None:
        module, inputs = self.prepare("forward")
        files = c.input_flags(inputs)

        def cold(command: list[str]) -> float:
            c.drop_from_cache(*inputs)
            return c.timed(command, c.script_environment({}))[0]

        ours = c.pinned(2, c.HOD, "run", module, *files, "--device-memory", "192MiB")
        theirs = c.jax_command("forward", inputs, 2)
        times = race(self.rounds, hod=lambda: cold(ours), jax=lambda: cold(theirs))
        row("Process start to GPT-2's logits, against JAX", times["hod"], times["jax"])

    def script(self, name: str) -> None:
        command = c.pinned(2, sys.executable, c.HERE / name, self.rounds)
        package = {"PYTHONPATH": f"{ROOT}/userspace/python:{ROOT}/tests/support/python"}
        subprocess.run(command, env=c.script_environment(package), check=True)

    def calls(self) -> None:
        self.script("calls.py")

    def chains(self) -> None:
        self.script("chains.py")

    def science(self) -> None:
        self.script("scientific.py")

    def narrow(self) -> None:
        self.script("narrow.py")

    def decode16(self) -> None:
        decoding.run(16, self.rounds, self.folder)

    def decode8(self) -> None:
        decoding.run(8, self.rounds, self.folder)

    def decode4(self) -> None:
        decoding.run(4, self.rounds, self.folder)

    def perplexity(self) -> None:
        decoding.perplexity(self.folder)

    def torch(self) -> None:
        torch_rows.download()
        torch_rows.steps(self.rounds, self.folder / "plans")

    def torch_start(self) -> None:
        torch_rows.download()
        torch_rows.start(self.rounds, self.folder / "plans")


# In the order of speed.md.
PARTS: list[Callable[[Suite], None]] = [
    *(Suite.torch, Suite.torch_start, Suite.decode16, Suite.decode8, Suite.decode4),
    *(Suite.narrow, Suite.perplexity),
    *(Suite.streamed, Suite.throttled, Suite.token, Suite.spilled, Suite.chains),
    *(Suite.forward, Suite.train, Suite.llama, Suite.convnet, Suite.science),
    *(Suite.start, Suite.calls, Suite.planning, Suite.replay, Suite.transfers, Suite.profiles),
]


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__, epilog="parts: " + ", ".join(parts))
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", action="store_true", help="replace those rows in the manual")
    parser.add_argument(
        "--folder", type=Path, default=ROOT / "build/bench", help="for 3 GB of data, on a disk"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in parts]:
        parser.error("unknown part: " + ", ".join(unknown))
    if len(c.CORES) < 2 or options.rounds < 1:
        parser.error("needs two cores and at least one round")

    options.folder.mkdir(parents=True, exist_ok=True)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else os.uname().machine}; load {os.getloadavg()[0]:.1f};", end=" ")
    print(f"medians of {options.rounds} rounds", flush=True)
    os.environ[table.WRITE] = "1" if options.write else ""
    for name in options.parts or parts:
        began = time.monotonic()
        parts[name](Suite(options.folder, options.rounds))
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
