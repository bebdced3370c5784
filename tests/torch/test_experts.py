# SPDX-License-Identifier: MIT
"""A token reads only its routed experts, from the checkpoint's own files.

`make test-mixture` checks the same for 8 GiB, in a process whose memory is limited.
"""

import itertools

import pytest
import torch
import transformers as tf
from checkpoints import prompt, save
from meters import bytes_read
from safetensors.torch import save_file
from zoo import LM

import hod.torch

EXPERTS, ROUTED = 32, 2
SIZES = LM | {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 1}
SIZES |= {"num_experts_per_tok": ROUTED}
CONFIGS = {
    "mixtral": lambda: tf.MixtralConfig(**SIZES, num_local_experts=EXPERTS),
    "qwen3_moe": lambda: tf.Qwen3MoeConfig(**SIZES, num_experts=EXPERTS, moe_intermediate_size=512),
    "gpt_oss": lambda: tf.GptOssConfig(**SIZES, num_local_experts=EXPERTS, head_dim=32),
}


@pytest.mark.parametrize(
    ("name", "stacked", "saved", "quantize"),
    [
        ("mixtral", False, torch.float32, None),
        ("qwen3_moe", False, torch.bfloat16, None),
        ("qwen3_moe", True, torch.float32, None),
        ("gpt_oss", True, torch.float32, None),
        ("mixtral", False, torch.float32, "int8"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*changes the results")
def test_each_token_reads_its_routed_experts(name, stacked, saved, quantize, tmp_path):
    built = tf.AutoModelForCausalLM.from_config(CONFIGS[name](), dtype=saved)
    cls = save(built, tmp_path, save_original_format=not stacked)
    assert any(".experts.0." in key for key in hod.torch.load(tmp_path)) != stacked
    bits = 8.5 if quantize else 8 * saved.itemsize
    expert = 3 * SIZES["hidden_size"] * SIZES["intermediate_size"] * bits / 8
    ours = hod.torch.from_pretrained(
        cls,
        tmp_path,
        dtype=torch.float32,
        quantize=quantize,
        cache_dir=tmp_path,
        device_memory=int(6 * expert) + (1 << 20),
        plan_cache=False,
        quick_plan=True,
        engine="threads",
        target="cpu",
        threads=1,
    )
    theirs = cls.from_pretrained(tmp_path, dtype=torch.float32)
    if quantize:
        theirs.load_state_dict({key: x.read() for key, x in ours.state_dict().items()})
    inputs, counts = prompt(6) | {"min_new_tokens": 6, "max_new_tokens": 6}, []
    assert torch.equal(ours.generate(**inputs), theirs.generate(**inputs))
    ours.generate(**inputs, logits_processor=[lambda _, x: counts.append(bytes_read()) or x])
    shares = [(b - a) / (ROUTED * expert) for a, b in itertools.pairwise(counts)]
    assert min(shares[1:]) > 0.6 and max(shares[1:]) <= 1.15
    assert ours.hod.last_plan.info.from_device_bytes < expert
    assert quantize or not (tmp_path / "hod").exists()


def expanded(w, chosen):
    return w.gather(0, chosen.view(-1, 1, 1).expand(-1, *w.shape[1:])).unflatten(0, chosen.shape)


def both_expanded(w, chosen):
    index = chosen[..., None, None].expand(-1, -1, *w.shape[1:])
    return torch.gather(w.expand(len(chosen), *w.shape), 1, index)


def repeated(w, chosen):
    return w.gather(0, chosen.view(-1, 1, 1).repeat(1, *w.shape[1:])).unflatten(0, chosen.shape)


def taken_along(w, chosen):
    return torch.take_along_dim(w[None], chosen[..., None, None], 1)


@pytest.mark.parametrize("gather", [expanded, both_expanded, repeated, taken_along])
def test_torch_gather_reads_each_chosen_expert_once(gather, tmp_path):
    def product(x, chosen, w):
        return torch.einsum("td,tkfd->tkf", x, gather(w, chosen))

    seeded = torch.Generator().manual_seed(0)
    x, w = torch.randn(6, 256, generator=seeded), torch.randn(EXPERTS, 192, 256, generator=seeded)
    chosen = torch.tensor([[3, 17], [17, 3]] * 3)
    save_file({"w": w}, tmp_path / "w.safetensors")
    stored, expert = hod.torch.load(tmp_path / "w.safetensors")["w"], w[0].nbytes
    ours = hod.torch.jit(
        product, device_memory=6 * expert, engine="threads", target="cpu", threads=1
    )
    torch.testing.assert_close(ours(x, chosen, stored), product(x, chosen, w), atol=1e-4, rtol=1e-4)
    before = bytes_read()
    ours(x, chosen, stored)
    assert expert <= bytes_read() - before <= 1.15 * ROUTED * expert
