# SPDX-License-Identifier: MIT
"""hod.torch beside eager PyTorch, with CUDA tensors and checkpoints: torch_checks FOLDER"""

import copy
import sys
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from torch import nn
from torch.testing import assert_close

import hod.torch

from . import cases

# The simulator's GPU is hidden from PyTorch, and slow.
DEVICE, WIDTH = ("cuda", 512) if torch.cuda.is_available() else ("cpu", 64)
OPTIONS: dict[str, Any] = {"device": "cuda", "precision": "highest"}
CLOSE: dict[str, Any] = {"rtol": 1e-3, "atol": 1e-4, "check_device": False}
SIZES: dict[str, Any] = {
    "hidden_size": WIDTH,
    "intermediate_size": 2 * WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 256,
    "initializer_range": 1.5 / WIDTH**0.5,
}


def tensors_stay_on_the_gpu() -> None:
    """The argument is still being computed, on a stream of its own, as the call begins."""
    function = hod.torch.jit(lambda x: x.neg_() * 2, **OPTIONS)
    with torch.cuda.stream(torch.cuda.Stream() if DEVICE == "cuda" else None):
        for _ in range(4):
            x = torch.randn(4 * WIDTH, WIDTH, device=DEVICE)
            x = torch.tanh(x @ x.T @ x / WIDTH)
            before, result = x.clone(), function(x)
            assert result.device == x.device
            assert_close((x, result), (-before, -2 * before))


def convolutions() -> None:
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 32, 3, groups=32),
        nn.Conv2d(32, 64, 3, stride=2),
    ).eval()
    x = torch.randn(2, 3, WIDTH // 4, WIDTH // 4)
    with torch.no_grad():
        ours = hod.torch.jit(model, device_memory="50%", **OPTIONS)
        assert_close(ours(x.to(DEVICE)), model(x), **CLOSE)


def training_in_a_quarter() -> None:
    def loss(model: nn.Module, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.mse_loss(model(x), x.sin())

    model = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(8)))
    eager = copy.deepcopy(model)
    mine, theirs = (torch.optim.SGD(m.parameters(), 0.1, momentum=0.9) for m in (model, eager))
    step = hod.torch.train_step(model, mine, loss, device_memory="25%", **OPTIONS)
    for _ in range(3):
        x = torch.randn(32, WIDTH)
        theirs.zero_grad()
        wanted = loss(eager, x)
        torch.autograd.backward(wanted)
        theirs.step()
        assert_close(step(x.to(DEVICE)), wanted, **CLOSE)
    assert_close(mine.state_dict()["state"], theirs.state_dict()["state"], **CLOSE)


def assert_generates(config: Any, quantize: Literal["int8"] | None = None) -> None:
    loader: Any = transformers.AutoModelForCausalLM
    folder = Path(sys.argv[1], f"{config.model_type}-{quantize}")
    torch.manual_seed(0)
    eager = loader.from_config(config).eval()
    eager.save_pretrained(folder)
    ours = hod.torch.from_pretrained(
        loader, folder, quantize=quantize, cache_dir=folder, device_memory="50%", **OPTIONS
    )
    if quantize:
        eager.load_state_dict({key: x.read() for key, x in ours.state_dict().items()})
    prompt = torch.randint(3, config.vocab_size, (1, 20))
    wishes = {"max_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
    got, wanted = (model.generate(prompt, do_sample=False, **wishes) for model in (ours, eager))
    assert_close(got.logits, wanted.logits, **CLOSE)


def llama() -> None:
    assert_generates(transformers.LlamaConfig(**SIZES))


def quantised_mixture() -> None:
    config = transformers.MixtralConfig(**SIZES, num_local_experts=8, num_experts_per_tok=2)
    assert_generates(config, "int8")


if __name__ == "__main__":
    cases.run(
        tensors_stay_on_the_gpu, convolutions, training_in_a_quarter, llama, quantised_mixture
    )
