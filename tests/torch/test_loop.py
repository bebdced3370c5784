# SPDX-License-Identifier: MIT
"""generate() tests its model for changes at every token, unless nothing could make one."""

import itertools
from unittest import mock

import pytest
import torch
import transformers as tf
from checkpoints import prompt, save
from torch.testing import assert_close
from zoo import LM

import hod.torch
from hod._pool import Step
from hod.torch._jit import Site
from hod.torch._places import Snapshot

INPUTS = prompt(6) | {"min_new_tokens": 12, "max_new_tokens": 12}


@pytest.fixture
def models(tmp_path):
    cls = save(tf.LlamaForCausalLM(tf.LlamaConfig(**LM | {"num_hidden_layers": 1})), tmp_path)
    ours = hod.torch.from_pretrained(cls, tmp_path, plan_cache=False, quick_plan=True)
    return ours, cls.from_pretrained(tmp_path)


def negate_at(model, ids):
    if ids.shape[1] == 12:
        model.model.norm.weight.neg_()


def test_the_usual_loop_tests_only_its_first_steps_and_the_next_sees_a_change(models):
    for _ in range(2):
        with mock.patch.object(Snapshot, "holds", autospec=True, side_effect=Snapshot.holds) as spy:
            assert torch.equal(*(x.generate(**INPUTS) for x in models))
        assert spy.call_count <= 1
        for model in models:
            model.model.norm.weight.data.neg_()


@pytest.mark.parametrize("lengths", [(6,), (6, 3)])
def test_the_usual_loop_runs_its_second_step_again(models, lengths):
    inputs = INPUTS | prompt(*lengths) | {"return_dict_in_generate": True, "output_logits": True}
    with mock.patch.object(Site, "signature", autospec=True, side_effect=Site.signature) as spy:
        ours, theirs = (x.generate(**inputs) for x in models)
    assert len({x.args[0] for x in spy.call_args_list}) == 2
    assert_close(ours.logits, theirs.logits, rtol=1e-3, atol=1e-3)
    assert_close(*(cache_of(x).layers[0].keys for x in (ours, theirs)), rtol=1e-3, atol=1e-3)


def cache_of(output):
    return next(x for x in output.values() if isinstance(x, tf.Cache))


@pytest.mark.filterwarnings("ignore:`past_key_values` is deprecated")
def test_an_interrupt_leaves_a_cache_that_can_be_read(models):
    def wait(step):
        waited(step)
        if next(steps) == 5:
            raise KeyboardInterrupt

    waited, steps, cache = Step.wait, itertools.count(), tf.DynamicCache()
    with mock.patch.object(Step, "wait", wait), pytest.raises(KeyboardInterrupt):
        models[0].generate(**INPUTS, past_key_values=cache)
    whole = cache_of(models[1].generate(**INPUTS, return_dict_in_generate=True))
    assert_close(cache.layers[0].keys, whole.layers[0].keys[:, :, :10], rtol=1e-3, atol=1e-3)


def by_a_processor(model):
    return {"logits_processor": [lambda ids, scores: negate_at(model, ids) or scores]}


def by_a_streamer(model):
    class Streamer(tf.TextStreamer):
        def put(self, ids):
            seen.append(ids.view(1, -1))
            negate_at(model, torch.cat(seen, 1))

    seen = []
    return {"streamer": Streamer(None)}


def by_a_hook(model):
    def hook(_, args, kwargs):
        negate_at(model, torch.empty(1, int(kwargs["position_ids"].max())))

    model.register_forward_pre_hook(hook, with_kwargs=True)
    return {}


def by_another_method(model):
    class Changing(type(model)):
        def _has_unfinished_sequences(self, *args, **kwargs):
            negate_at(self, torch.empty(1, int(calls.add_(1))))
            return super()._has_unfinished_sequences(*args, **kwargs)

    model.__class__, calls = Changing, torch.tensor(3)
    return {}


@pytest.mark.parametrize("change", [by_a_processor, by_a_streamer, by_a_hook, by_another_method])
def test_a_change_between_two_tokens_is_seen(models, change):
    unchanged = models[1].generate(**INPUTS)
    ours, theirs = (x.generate(**INPUTS, **change(x)) for x in models)
    assert torch.equal(ours, theirs) and not torch.equal(ours, unchanged)
