# SPDX-License-Identifier: MIT
"""Reads windows of tokens as JSON, and prints a model's perplexity on each.

    perplexity_worker.py hod MODEL PLANS       at 4 bits: token by token, and a window at a time
    perplexity_worker.py llama FILE

hod rounds activations only in products of few rows, so its second figure is that of the weights.
"""

import ctypes
import json
import sys
from typing import Any

import numpy as np

ROWS = 4


def loss(logits: Any, tokens: Any) -> float:
    """The mean, over a window's tokens but the first."""
    peaks = logits[:-1].max(-1)
    totals = peaks + np.log(np.exp(logits[:-1] - peaks[:, None]).sum(-1))
    return float(np.mean(totals - logits[np.arange(len(totals)), tokens[1:]]))


def in_hod(windows: list[list[int]], name: str, plans: str) -> list[list[float]]:
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    import hod.torch

    model = hod.torch.from_pretrained(AutoModelForCausalLM, name, plan_cache=plans, quantize="int4")
    stepwise, whole = [], []
    with torch.no_grad():
        for batch in torch.tensor(windows).split(ROWS):
            cache = DynamicCache()
            steps = [model(x, past_key_values=cache).logits for x in batch.split(1, 1)]
            for logits, tokens in zip(torch.cat(steps, 1), batch):
                stepwise.append(loss(logits.float().numpy(), tokens))
                whole.append(loss(model(tokens[None]).logits[0].float().numpy(), tokens))
    return [stepwise, whole]


def in_llama(windows: list[list[int]], file: str) -> list[list[float]]:
    import llama_cpp as llama

    llama.set_verbose(False)
    llama.llama_backend_init()
    model = llama.llama_model_load_from_file(file.encode(), llama.llama_model_default_params())
    words = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    settings = llama.llama_context_default_params()
    settings.n_threads = 2
    context, losses = llama.llama_init_from_model(model, settings), []
    for tokens in windows:
        llama.llama_memory_clear(llama.llama_get_memory(context), True)
        steps = []
        for token in tokens:
            array = (ctypes.c_int32 * 1)(token)
            if llama.llama_decode(context, llama.llama_batch_get_one(array, 1)):
                sys.exit("llama.cpp has failed")
            logits = llama.llama_get_logits_ith(context, -1)
            steps.append(np.ctypeslib.as_array(logits, [words]).copy())
        losses.append(loss(np.stack(steps), tokens))
    return [losses]


def main() -> None:
    (way, *words), windows = sys.argv[1:], json.load(sys.stdin)
    losses = in_hod(windows, *words) if way == "hod" else in_llama(windows, *words)
    print(json.dumps(np.exp(losses).tolist()))


if __name__ == "__main__":
    main()
