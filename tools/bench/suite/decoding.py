# SPDX-License-Identifier: MIT
"""SmolLM2's decoding, resident, beside llama.cpp with as many bits to a weight."""

import functools
import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import contestants as c
from table import race, row, show
from torch_rows import ENVIRONMENT, MODELS

# llama.cpp's types of that size. The fastest counts, with flash attention or without.
TYPES = {16: ("F16", "BF16"), 8: ("Q8_0",), 4: ("Q4_0",)}
WORKER = c.HERE / "decoding_worker.py"
TEXT, WINDOWS, WINDOW = Path("/usr/share/common-licenses/GPL-3"), 8, 256


def download() -> str:
    from huggingface_hub import snapshot_download

    files = ["model.safetensors", "*.json", "*.txt"]
    return str(snapshot_download(MODELS[0], allow_patterns=files, ignore_patterns="*/*"))


@functools.cache
def llama_python() -> Path:
    venv = subprocess.check_output([c.ROOT / "tools/setup/install", "llama"], text=True)
    return Path(venv.strip(), "python")


def gguf(model: str, kind: str, folder: Path) -> Path:
    file = folder / f"smollm2-{kind}.gguf"
    if not file.exists():
        subprocess.run([llama_python(), c.HERE / "decoding_gguf.py", model, kind, file], check=True)
    return file


def run(bits: int, rounds: int, folder: Path) -> None:
    model = download()
    turns: dict[str, c.Turn] = {}
    for kind in TYPES[bits]:
        file = gguf(model, kind, folder)
        peer = c.Peer(c.pinned(2, llama_python(), WORKER, "llama", file), c.FAST_MALLOC)
        for flash in "0", "1":
            turns[kind + flash] = functools.partial(peer.step, flash)
    command = c.pinned(2, sys.executable, WORKER, "hod", model, bits, folder / "plans")
    times = race(rounds, hod=c.Peer(command, ENVIRONMENT).step, **turns)
    ours, theirs = times.pop("hod"), min(times.values(), key=median)
    work = f"SmolLM2 decoding at {bits} bits, resident, against llama.cpp"
    row(work, [1 / x for x in ours], [1 / x for x in theirs], "tokens/s")


def perplexity(folder: Path) -> None:
    """What the rounding of activations costs at 4 bits. The range is that of the windows."""
    from tokenizers import Tokenizer

    def measure(python: object, *words: object) -> list[list[float]]:
        command = c.pinned(2, python, c.HERE / "perplexity_worker.py", *words)
        text, environment = json.dumps(windows), c.script_environment(ENVIRONMENT)
        output = subprocess.check_output(command, input=text, text=True, env=environment)
        return list(json.loads(output))

    model = download()
    tokenizer: Any = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokens = tokenizer.encode(TEXT.read_text()).ids
    windows = [tokens[i * WINDOW : (i + 1) * WINDOW] for i in range(WINDOWS)]
    ours, unrounded = measure(sys.executable, "hod", model, folder / "plans")
    (theirs,) = measure(llama_python(), "llama", gguf(model, "Q4_0", folder))
    for name, peer in ("exact activations", unrounded), ("llama.cpp", theirs):
        ratios = sorted(a / b for a, b in zip(ours, peer))
        show(
            f"SmolLM2's perplexity at 4 bits, against {name}",
            *(f"{geometric_mean(x):.2f}" for x in (ours, peer)),
            f"{geometric_mean(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})",
        )
