"""A trace's numbers against their definitions, on tiny random models."""

import json
from functools import cache

import numpy as np
import plain
import pytest
import tiny
import torch
from scipy.stats import sem

from citetrace import Trace, Tracer
from citetrace.model.runs import Patch, Run
from citetrace.trace.concepts import pick
from citetrace.trace.interventions import CachedPrompt
from citetrace.trace.request import make_request
from citetrace.trace.tracer import run_dst

PROMPT = "Anna found a trunk in the forest by the river. The trunk is part of a"
ROLES = {"raw": True, "trigger": ["trunk", "found"]}


def tracer_of(stock):
    return Tracer(stock, tokenizer=tiny.tokenizer(), resamples=2)


@cache
def traced(family, seed=0, trigger=("trunk", "found")):
    """Trace the prompt once for each model, which no test may change."""
    stock = tiny.model(family, seed=seed)
    runner = tracer_of(stock)._prepare(make_request(PROMPT, " tree", raw=True, trigger=trigger), seed=0)
    return stock, runner, run_dst(runner)


every_family = pytest.mark.parametrize("family", tiny.FAMILIES)


def resampled(runner, words):
    return [runner.without(pick(runner.case.concepts, map(str.casefold, words)), draw) for draw in runner.draws]


def log_probabilities(runner, run):
    sides = (runner.case.answers.right, runner.case.answers.wrong)
    return np.array([float(run.log_probabilities[-1, side.tokens].logsumexp(0)) for side in sides])


def patched(stock, runner, layer, state):
    """log P(right) and log P(wrong), with a plain hook putting this state in the last position."""

    def overwrite(_module, _args, output):
        output[0, -1] = state

    with plain.blocks(stock)[layer].register_forward_hook(overwrite):
        return log_probabilities(runner, plain.forward(stock, runner.case.ids))


def leaves(data):
    if isinstance(data, dict | list):
        return [leaf for item in (data.values() if isinstance(data, dict) else data) for leaf in leaves(item)]
    return [data]


def taken_from(stock, runner, layer, words):
    """[draws, answers], with the last state after this layer taken from the prompt with these words resampled."""
    runs = [plain.forward(stock, ids) for ids in resampled(runner, words)]
    return np.array([patched(stock, runner, layer, run.outputs[layer, -1]) for run in runs])


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "chat"])
def test_prior_and_both_pathways_add_up_to_the_margin(family):
    chat = family == "chat"
    trace = tracer_of(tiny.model()).explain(PROMPT, " tree", trigger=ROLES["trigger"]) if chat else traced(family)[2]
    last = trace.layers[-1]
    assert abs(last.associative) + abs(last.contextual) > 1e-3
    assert trace.prior + last.associative + last.contextual == pytest.approx(trace.margin, abs=1e-4)


@every_family
def test_pathways_edges_and_effects_equal_plain_hooks(family):
    stock, runner, trace = traced(family)
    layer, clean = trace.layers[1], log_probabilities(runner, plain.forward(stock, runner.case.ids))
    no_context, frame_only, no_trunk, neither = (
        taken_from(stock, runner, 1, words).mean(0)
        for words in (trace.context, trace.context + trace.trigger, ["trunk"], [*trace.context, "trunk"])
    )
    assert layer.contextual == pytest.approx((clean - no_context) @ [1, -1], abs=1e-4)
    assert layer.associative == pytest.approx((no_context - frame_only) @ [1, -1], abs=1e-4)
    edges = [edge for edge in layer.edges if edge.source == "word:trunk" and edge.target in ("right", "wrong")]
    assert [edge.weight for edge in edges] == pytest.approx(clean - no_trunk, abs=1e-4)
    assert [edge.associative for edge in edges] == pytest.approx(no_context - neither, abs=1e-4)
    without = [log_probabilities(runner, plain.forward(stock, ids)) for ids in resampled(runner, ["river"])]
    (river,) = (word for word in trace.importance.words if word.text == "river")
    assert river.effect == pytest.approx(np.mean((clean - without) @ [1, -1]), abs=1e-4)


@every_family
def test_the_attention_and_ffn_shares_equal_plain_hooks(family):
    stock, runner, trace = traced(family)
    layer, clean = trace.layers[1], plain.forward(stock, runner.case.ids)
    shares = []
    for ids in resampled(runner, trace.context):
        other = plain.forward(stock, ids)
        a = (other.attention_updates - clean.attention_updates)[:2, -1].sum(0)
        f = (other.ffn_updates - clean.ffn_updates)[:2, -1].sum(0)
        none, only_a, only_f, both = (
            patched(stock, runner, 1, clean.outputs[1, -1] + d) @ [1, -1] for d in (0, a, f, a + f)
        )
        shares.append([(none - only_a + only_f - both) / 2, (none - only_f + only_a - both) / 2])
    through = layer.contextual_through
    assert [through.attention, through.ffn, through.embedding] == pytest.approx([*np.mean(shares, axis=0), 0], abs=1e-4)


def test_dss_is_equation_1_over_pathways_measured_with_plain_hooks():
    """Nothing expected is read from the trace: its edges add up to its pathways by construction."""
    seen = set()
    for seed in range(2):
        stock, runner, trace = traced("llama", seed=seed, trigger=("Anna",))
        margin = log_probabilities(runner, plain.forward(stock, runner.case.ids)) @ [1, -1]
        context = ["found", "trunk", "forest", "river", "part"]
        for layer in trace.layers:
            no_context, frame_only = (
                taken_from(stock, runner, layer.layer, words) @ [1, -1] for words in (context, [*context, "Anna"])
            )
            contextual, associative = margin - no_context, no_context - frame_only
            good, harm = max(contextual.mean(), 0), max(-associative.mean(), 0) + max(-contextual.mean(), 0)
            total = np.sign(contextual.mean()) * contextual - associative * (associative.mean() < 0)
            within_noise = good + harm < max(0.1, 2 * sem(total))
            assert layer.dss == (None if within_noise else pytest.approx(good / (good + harm), abs=1e-3))
            seen.add("undefined" if within_noise else "mixed" if good and harm else "one-sided")
    assert seen == {"undefined", "mixed", "one-sided"}


def test_every_words_edges_equal_plain_hooks_and_the_remainders_complete_the_pathways():
    stock, runner, trace = traced("llama")
    layer, clean = trace.layers[1], log_probabilities(runner, plain.forward(stock, runner.case.ids))
    weights = {word: clean - taken_from(stock, runner, 1, [word]).mean(0) for word in trace.trigger + trace.context}
    no_context = taken_from(stock, runner, 1, trace.context).mean(0)
    alone = sum(no_context - taken_from(stock, runner, 1, [*trace.context, word]).mean(0) for word in trace.trigger)
    expected = {f"word:{word}": weight for word, weight in weights.items()}
    expected["context"] = clean - no_context - sum(weights[word] for word in trace.context)
    expected["trigger"] = no_context - taken_from(stock, runner, 1, trace.context + trace.trigger).mean(0) - alone
    for source, weight in expected.items():
        edges = [edge.weight for edge in layer.edges if edge.source == source and edge.target in ("right", "wrong")]
        assert edges == pytest.approx(weight, abs=1e-4)


@every_family
def test_patching_a_run_with_itself_changes_nothing(family):
    _, runner, _ = traced(family)
    ids = runner.case.ids
    own = runner.model.run([Run(ids, states_at=range(len(ids)))])[0].states
    runs = [
        Run(ids, patches=[Patch(layer, position, own.at(site)[layer, position], site)])
        for site in ("residual", "attention", "ffn")
        for layer in range(3)
        for position in (0, 5, len(ids) - 1)
    ]
    assert runner.score(runs).margin == pytest.approx(runner.margin, abs=1e-4)
    assert runner.score_patched(own.after[:, -1:]).margin == pytest.approx(runner.margin, abs=1e-4)


@pytest.mark.parametrize(
    "family", [name if name == "gemma2" else pytest.param(name, marks=pytest.mark.slow) for name in tiny.FAMILIES]
)
def test_cached_and_batched_equals_uncached_and_alone(family, monkeypatch):
    stock = tiny.model(family)
    monkeypatch.setattr("citetrace.trace.stages.drift._GATE", -np.inf)  # a random model's senses are never readable
    options = {"raw": True, "senses": {"trunk": ["tree", "car"]}}
    fast = tracer_of(stock).explain(PROMPT, " tree", **options)
    monkeypatch.setattr(CachedPrompt, "run", lambda self, runs: [self.model.run([run])[0] for run in runs])
    monkeypatch.setattr(CachedPrompt, "shorten", lambda _, run: run)
    slow = tracer_of(stock).explain(PROMPT, " tree", **options)
    assert "sense" in {node.role for node in fast.layers[0].nodes}
    assert leaves(fast.model_dump()) == pytest.approx(leaves(slow.model_dump()), abs=1e-3)


def test_one_seed_gives_one_result():
    first, again, other = (tracer_of(tiny.model()).explain(PROMPT, " tree", seed=seed) for seed in (3, 3, 4))
    assert first.to_json() == again.to_json()
    assert first.prior != other.prior


@every_family
def test_gradients_equal_finite_differences(family):
    stock, runner, _ = traced(family)
    ids, position = runner.case.ids, len(runner.case.ids) - 3
    states, gradients = runner.model.gradients(Run(ids, states_at=[position]), lambda logits: logits[7] - logits[9])
    for site, gradient in gradients.items():
        step = 0.01 * gradient[1, 0] / gradient[1, 0].norm()
        runs = [Run(ids, patches=[Patch(1, position, states.at(site)[1, 0] + way * step, site)]) for way in (1, -1)]
        logits = runner.model.logits(runner.prompt.last_states(runs))
        up, down = logits[:, 7] - logits[:, 9]
        assert float(up - down) / 0.02 == pytest.approx(float(gradient[1, 0].norm()), rel=0.03, abs=1e-3)
    assert all(weight.grad is None for weight in stock.parameters())


def test_a_critical_components_effect_is_an_exact_restoration():
    stock, runner, trace = traced("llama")
    part, clean = trace.importance.critical[0], plain.forward(stock, runner.case.ids)
    update = (clean.attention_updates if part.site == "attention" else clean.ffn_updates)[part.layer, part.position]

    def restore(_module, _args, output):
        (output[0] if isinstance(output, tuple) else output)[0, part.position] = update

    def margin():
        prompts = resampled(runner, trace.trigger)
        return np.mean([log_probabilities(runner, plain.forward(stock, ids)) @ [1, -1] for ids in prompts])

    corrupted = margin()
    with plain.branches(stock, plain.blocks(stock)[part.layer])[part.site == "ffn"].register_forward_hook(restore):
        assert part.effect == pytest.approx(margin() - corrupted, abs=1e-4)


def test_repairs_equal_plain_interventions():
    stock, runner, trace = traced("llama")
    repairs = {(r.method, r.target, r.window): r for r in trace.repairs}
    assert {target for _, target, _ in repairs} == {"trigger", "runner_up", "random"}
    blocked, steered = repairs["block", "trigger", "after"], repairs["steer", "trigger", "before"]
    hidden = [position for word in pick(runner.case.concepts, trace.trigger) for position in word.positions]
    layers = range(blocked.first_layer, blocked.last_layer + 1)
    run = plain.knocked_out(stock, runner.case.ids, hidden=hidden, start=min(hidden), layers=layers)
    assert blocked.gain == pytest.approx(log_probabilities(runner, run) @ [1, -1] - runner.margin, abs=1e-4)
    assert blocked.token == tiny.tokenizer().decode(run.log_probabilities[-1].argmax())
    others = [plain.forward(stock, ids).outputs for ids in resampled(runner, trace.trigger)]
    state = torch.stack(others).mean(0)[steered.last_layer, -1]
    assert steered.gain == pytest.approx(
        patched(stock, runner, steered.last_layer, state) @ [1, -1] - runner.margin, abs=1e-4
    )


@pytest.mark.slow
def test_each_stage_alone_equals_its_part_of_the_trace():
    tracer = tracer_of(tiny.model())
    trace = tracer.explain(PROMPT, " tree")
    for alone, part in [
        (tracer.importance(PROMPT, " tree"), trace.importance),
        (tracer.drift(PROMPT, " tree")[0], trace.drift[0]),
        (tracer.subsequence(PROMPT, " tree"), trace.subsequence),
        (tracer.network(PROMPT, " tree").layers[1], trace.layers[1]),
    ]:
        assert leaves(alone.model_dump()) == pytest.approx(leaves(part.model_dump()), abs=1e-3)


def test_a_stage_with_its_words_named_does_not_measure_the_other_words(monkeypatch):
    for module in ("drift", "subsequence"):
        monkeypatch.delattr(f"citetrace.trace.stages.{module}.word_effects")
    tracer = tracer_of(tiny.model())
    assert tracer.subsequence(PROMPT, " tree", **ROLES) == traced("llama")[2].subsequence
    assert tracer.drift(PROMPT, " tree", senses={"trunk": ["tree", "car"]})[0].word == "trunk"


def test_a_trace_follows_the_contract_and_reloads_whole(tmp_path):
    trace = traced("llama")[2]
    data = json.loads(trace.to_json())
    contract = "format_version model revision seed answer expected failure_class trigger context margin prior onset"
    assert {*contract.split(), "inversion", "commitment", "layers", "explanation"} <= set(data)
    assert {"layer", "contextual", "associative", "dss", "nodes", "edges"} <= set(data["layers"][0])
    assert set(trace.absent) == {name for name in ("onset", "inversion", "commitment", "plateau") if data[name] is None}
    (tmp_path / "trace.json").write_text(trace.to_json())
    assert Trace.load(tmp_path / "trace.json") == trace
    arrays = trace.arrays()
    for name, axes in arrays.axes.items():
        assert arrays[name].shape == tuple(len(arrays[axis]) for axis in axes)
    assert np.isfinite(arrays["restored_exact"]).sum() == len(trace.importance.critical)


def test_a_control_takes_away_as_many_words_as_the_trigger():
    _, _, trace = traced("llama")
    others = len(trace.importance.words) - 2
    sizes = {repair.target: len(repair.words) for repair in trace.repairs}
    assert sizes == {"trigger": 2, "runner_up": 2, "random": min(2, others - 1)}
