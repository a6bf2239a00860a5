"""Blocks that do more than add two updates: Gemma 4 scales its output and has a third branch, OPT norms each sum."""

from dataclasses import replace

import numpy as np
import plain
import pytest
import tiny
import torch

from citetrace import Tracer, read_signals
from citetrace.defaults import REPLAY_PROMPT
from citetrace.io.records import Record
from citetrace.model import blocks
from citetrace.model.doctor import examine
from citetrace.model.kv_cache import Feed, KVCache, advance
from citetrace.model.loading import load
from citetrace.model.runs import Patch, Run
from citetrace.model.tokens import transcribe

IDS = list(range(5, 25))
RECORD = {"sources": ["The dose is 100 mg."], "answer": "The dose is 10 mg [1]."}
KINDS = {
    "scaled": ("gemma4_text", {"hidden_size_per_layer_input": 0}),
    "third branch": ("gemma4_text", {}),
    "post-norm": ("opt", {}),
}


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module", params=KINDS)
def stock(request):
    family, changes = KINDS[request.param]
    return tiny.model(family, **changes)


@pytest.fixture(scope="module")
def model(stock):
    return load(stock, tokenizer=tiny.tokenizer())


def test_pfs_and_pas_are_those_of_the_branches_own_outputs(stock, model):
    signals = read_signals([RECORD], model=stock, tokenizer=tiny.tokenizer(), reading="replay")
    transcript, start = transcribe(Record(**RECORD), model.tokenizer, REPLAY_PROMPT), RECORD["answer"].index("1]")
    at = len(transcript.prompt) + transcript.answer.covering(start, start + 1)[-1]
    expected = plain.forward(stock, transcript.ids)
    attention, ffn = expected.attention_updates[:, at], expected.ffn_updates[:, at]
    np.testing.assert_allclose(signals["pfs"][0], ffn.norm(dim=-1), atol=1e-4)
    np.testing.assert_allclose(signals["pas"][0], list(map(plain.cosine, attention, ffn)), atol=1e-4)
    assert (signals["pks"] > 0).all()


def test_updates_that_were_kept_while_writing_are_the_same(stock, model):
    kv_cache = KVCache(prompt_length=10)
    for end in (15, 20):
        advance(model, [Feed(kv_cache, IDS[:end], keep_states=True)])
    states = kv_cache.recall(Run(IDS, states_at=[12, 19])).states
    close(states.ffn_update, plain.forward(stock, IDS).ffn_updates[:, [12, 19]])


@pytest.mark.parametrize("site", ["attention", "ffn"])
def test_patches_and_gradients_are_at_the_branches(stock, model, site):
    value = torch.linspace(-2, 2, 32, requires_grad=True)

    def overwrite(_module, _args, output):
        (output[0] if isinstance(output, tuple) else output).view(-1, 32)[15] = value

    with plain.branches(stock, plain.blocks(stock)[1])[site == "ffn"].register_forward_hook(overwrite):
        logits = stock(torch.tensor([IDS])).logits[0, -1]
    run = Run(IDS, states_at=[15], patches=[Patch(1, 15, value.detach(), site)])
    close(model.logits(model.run([run])[0].final)[-1], logits.detach())
    close(model.gradients(run, lambda logits: logits[7])[1][site][1, 0], torch.autograd.grad(logits[7], value)[0])


def test_doctor_passes_them_and_names_the_limit(model):
    findings = {finding.check: finding.status for finding in examine(model)}
    assert (findings["updates equal the branches' outputs"], findings["updates"]) == ("ok", "limited")
    assert "failed" not in findings.values()


def test_doctor_notices_updates_that_are_not_the_branches_outputs(stock, monkeypatch):
    describe = blocks._describe
    monkeypatch.setattr(blocks, "_describe", lambda *found: replace(describe(*found), additive=True))
    findings = examine(load(stock, tokenizer=tiny.tokenizer(), tested=False))
    assert "updates equal the branches' outputs" in [one.check for one in findings if one.status == "failed"]


def test_a_scale_too_slight_to_measure_in_half_precision_is_still_seen():
    stock = tiny.model("gemma4_text", hidden_size_per_layer_input=0).to(torch.bfloat16)
    models = []
    for scale in (1.0, 0.99):
        for block in plain.blocks(stock):
            block.layer_scalar.fill_(scale)
        models.append(load(stock, tokenizer=tiny.tokenizer()))
    assert [(model.adds_updates, model.separates_updates) for model in models] == [(True, True), (False, True)]
    assert models[0].fingerprint != models[1].fingerprint


def test_a_trace_restores_the_branches():
    tracer = Tracer(tiny.model("opt"), tokenizer=tiny.tokenizer(), resamples=2)
    trace = tracer.explain("The house has a", "garden", raw=True)
    assert {part.site for part in trace.importance.critical} == {"attention", "ffn"}
    assert {layer.associative_through for layer in trace.layers} == {None}
