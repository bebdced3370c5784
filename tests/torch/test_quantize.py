# SPDX-License-Identifier: MIT
"""from_pretrained's quantize=: what the copy holds, and when it is written."""

import os
import shutil
from unittest import mock

import pytest
import torch
import transformers as tf
from checkpoints import prompt, save
from torch.testing import assert_close
from zoo import LM

import hod
import hod.torch
from hod.torch._quantised import copy

SIZES = LM | {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1}


@pytest.fixture
def folder(tmp_path):
    config = tf.MixtralConfig(**SIZES, num_local_experts=4, tie_word_embeddings=True)
    save(tf.MixtralForCausalLM(config), tmp_path / "model")
    return tmp_path / "model"


def load(folder, quantize="int8", **options):
    options |= {"plan_cache": False, "quick_plan": True, "cache_dir": folder.parent}
    with pytest.warns(hod.HodWarning, match=f"to {quantize[3:]} bits, which changes the results"):
        return hod.torch.from_pretrained(
            tf.AutoModelForCausalLM, folder, quantize=quantize, **options
        )


def copies(folder):
    """Writing a file again gives it another inode."""
    return {x: x.stat().st_ino for x in (folder.parent / "hod/quantized").iterdir()}


def weights(model):
    return {name: x.read() for name, x in model.state_dict().items()}


@pytest.mark.parametrize("bits", [8, 4])
@torch.no_grad()
def test_matrices_are_rounded_by_blocks_and_the_model_runs_on_them(folder, bits, monkeypatch):
    monkeypatch.setattr(hod.torch._values, "_PIECE_BYTES", 4096)
    monkeypatch.setattr(copy, "_SCALES_IN_MEMORY", 256)
    ours, theirs = load(folder, f"int{bits}"), tf.MixtralForCausalLM.from_pretrained(folder)
    assert ours.lm_head.weight is ours.model.embed_tokens.weight
    size = 0
    for name, exact in theirs.named_parameters():
        rounded = ours.get_parameter(name).read()
        if exact.dim() == 1 or name.endswith(".gate.weight"):
            assert torch.equal(rounded, exact)
            continue
        width = 8 if "embed" in name else bits
        errors, blocks = (rounded - exact).view(-1, 32).abs(), exact.view(-1, 32)
        steps = errors / (blocks.abs().amax(1, keepdim=True) / (127 if width == 8 else 8))
        # Opposite its peak, a block of 4 bits has no code for the last step.
        assert 0.2 < steps.mean() < 0.3 and steps.max() <= (0.51 if width == 8 else 1.03)
        size += exact.numel() * (width + 0.5) / 8
    (file,) = copies(folder)
    assert size <= file.stat().st_size <= size + 8192
    theirs.load_state_dict(weights(ours))
    for name, layer in theirs.named_modules():
        if bits == 4 and name.endswith("_proj"):
            layer.register_forward_pre_hook(lambda _, args: as_bytes(*args))
    options = {"max_new_tokens": 4, "return_dict_in_generate": True, "output_logits": True}
    logits = (x.generate(**prompt(6), **options).logits for x in (ours, theirs))
    assert_close(*logits, rtol=0, atol=1e-2)


def as_bytes(x):
    """What hub.md says of up to four rows."""
    words = x.double().unflatten(-1, (-1, 8))
    unit = torch.exp2(torch.frexp(words.abs().amax(-1, keepdim=True)).exponent - 7.0)
    rounded = ((words / unit).round().clamp(-127, 127) * unit).flatten(-2).to(x.dtype)
    return rounded if x[..., 0].numel() <= 4 else x


@pytest.mark.parametrize("bits", [8, 4])
@torch.no_grad()
def test_only_few_rows_that_meet_4_bits_are_rounded(folder, bits):
    layer = load(folder, f"int{bits}").model.layers[0].self_attn.q_proj
    x = torch.randn(5, 64, generator=torch.Generator().manual_seed(0))
    x[0, :8], x[1, 8], x[3, 20] = 0, 3.999, torch.inf
    few, many = hod.torch.jit(lambda x: (layer(x[:4]), layer(x)), quick_plan=True)(x)
    weight = layer.weight.read()
    assert_close(few[:3], (as_bytes(x[:3]) if bits == 4 else x[:3]) @ weight.T)
    assert not few[3].isfinite().any()
    assert_close(many, x @ weight.T, equal_nan=True)


def test_the_copy_is_written_once_and_again_when_it_is_stale_or_damaged(folder):
    first, written = weights(load(folder)), copies(folder)
    assert_close(weights(load(folder, dtype=torch.float32)), first, rtol=0, atol=0)
    assert copies(folder) == written

    # The same file gets other weights, but keeps its size and its time.
    file, other = folder / "model.safetensors", tf.MixtralForCausalLM.from_pretrained(folder)
    status, still_open = file.stat(), load(folder)
    other.model.embed_tokens.weight.data = other.model.embed_tokens.weight * 2
    other.save_pretrained(folder.parent / "other")
    shutil.copyfile(folder.parent / "other/model.safetensors", file)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert torch.equal(load(folder).lm_head.weight.read(), 2 * first["lm_head.weight"])
    assert copies(folder).keys() == written.keys()
    assert torch.equal(still_open.lm_head.weight.read(), first["lm_head.weight"])

    os.truncate(*written, 9000)
    assert torch.equal(load(folder).lm_head.weight.read(), 2 * first["lm_head.weight"])


def test_an_interrupt_leaves_no_file(folder):
    rounding = mock.patch.object(
        copy, "_round", side_effect=[mock.DEFAULT, KeyboardInterrupt], wraps=copy._round
    )
    with rounding, pytest.raises(KeyboardInterrupt):
        hod.torch.from_pretrained(
            tf.AutoModelForCausalLM, folder, quantize="int8", cache_dir=folder.parent
        )
    assert not copies(folder)


def test_zeros_and_extreme_weights_survive_and_a_nan_is_refused(folder):
    model = tf.MixtralForCausalLM.from_pretrained(folder)
    sizes = torch.tensor([0, 1e-30, 1e30, 1]).repeat(16)[:, None]
    weight = model.model.layers[0].self_attn.q_proj.weight
    weight.data = weight * sizes
    model.save_pretrained(folder.parent / "extreme")
    ours = load(folder.parent / "extreme").model.layers[0].self_attn.q_proj.weight.read()
    assert ((ours - weight).abs() <= sizes / 200).all()
    weight.data[5, 5] = torch.nan
    model.save_pretrained(folder.parent / "nan")
    with pytest.raises(hod.Error, match=r"q_proj\.weight' has an infinity or a NaN"):
        hod.torch.from_pretrained(
            type(model), folder.parent / "nan", quantize="int4", cache_dir=folder.parent
        )


def test_what_cannot_be_quantised(tmp_path):
    cls = save(tf.LlamaForCausalLM(tf.LlamaConfig(**LM | {"hidden_size": 40})), tmp_path)
    with pytest.raises(ValueError, match='takes "int8" or "int4"'):
        hod.torch.from_pretrained(cls, tmp_path, quantize=True)
    with pytest.raises(TypeError, match="did you mean quantize"):
        hod.torch.from_pretrained(cls, tmp_path, quantise="int8")
    with pytest.raises(hod.Error, match="no matrix whose rows are whole blocks"):
        hod.torch.from_pretrained(cls, tmp_path, quantize="int8")
