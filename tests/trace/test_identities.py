"""A trace's numbers against their definitions, on tiny random models."""

import json

import numpy as np
import plain
import pytest
import tiny
import torch

from citetrace import Trace, Tracer
from citetrace.model.runs import Patch, Run
from citetrace.trace.interventions import CachedPrompt
from citetrace.trace.request import make_request

PROMPT = "Anna found a trunk in the forest by the river. The trunk is part of a"
ROLES = {"raw": True, "trigger": ["trunk", "found"]}


def tracer_of(stock):
    return Tracer(stock, tokenizer=tiny.tokenizer(), resamples=2)


def inquire(stock, **options):
    inquiry = tracer_of(stock)._inquire(make_request(PROMPT, " tree", **(ROLES | options)), seed=0)
    return inquiry, inquiry._lab, {concept.text: concept for concept in inquiry._lab.case.concepts}


def answers(lab, run):
    sides = (lab.case.contest.right, lab.case.contest.wrong)
    return np.array([float(run.log_probabilities[-1, side.tokens].logsumexp(0)) for side in sides])


def patched(stock, lab, layer, state):
    """log P(right) and log P(wrong), with a plain hook putting this state in the last position."""

    def overwrite(_module, _args, output):
        output[0, -1] = state

    with plain.blocks(stock)[layer].register_forward_hook(overwrite):
        return answers(lab, plain.forward(stock, lab.case.ids))


def leaves(data):
    if isinstance(data, dict | list):
        return [leaf for item in (data.values() if isinstance(data, dict) else data) for leaf in leaves(item)]
    return [data]


@pytest.mark.parametrize("raw", [True, False], ids=["completion", "chat"])
def test_prior_and_both_pathways_add_up_to_the_margin(stock, raw):
    trace = tracer_of(stock).explain(PROMPT, " tree", **(ROLES | {"raw": raw}))
    last = trace.layers[-1]
    assert abs(last.associative) + abs(last.contextual) > 1e-3
    assert trace.prior + last.associative + last.contextual == pytest.approx(trace.margin, abs=1e-4)


def test_pathways_edges_and_effects_equal_plain_hooks(stock):
    inquiry, lab, words = inquire(stock)
    layer, context, trigger = inquiry.network().layers[1], inquiry.roles.context, inquiry.roles.trigger
    clean = answers(lab, plain.forward(stock, lab.case.ids))

    def taken_from(removed):
        runs = [plain.forward(stock, lab.without(removed, draw)) for draw in lab.draws]
        return np.mean([patched(stock, lab, 1, run.outputs[1, -1]) for run in runs], axis=0)

    assert layer.contextual == pytest.approx((clean - taken_from(context)) @ [1, -1], abs=1e-4)
    assert layer.associative == pytest.approx((taken_from(context) - taken_from(context + trigger)) @ [1, -1], abs=1e-4)
    edges = [edge for edge in layer.edges if edge.source == "word:trunk" and edge.target in ("right", "wrong")]
    alone = taken_from(context) - taken_from([*context, words["trunk"]])
    assert [edge.weight for edge in edges] == pytest.approx(clean - taken_from([words["trunk"]]), abs=1e-4)
    assert [edge.associative for edge in edges] == pytest.approx(alone, abs=1e-4)
    resampled = [answers(lab, plain.forward(stock, lab.without([words["river"]], draw))) for draw in lab.draws]
    assert inquiry.effects[words["river"]] == pytest.approx((clean - resampled) @ [1, -1], abs=1e-4)


def test_the_attention_and_ffn_shares_equal_plain_hooks(stock):
    inquiry, lab, _ = inquire(stock)
    layer, clean = inquiry.network().layers[1], plain.forward(stock, lab.case.ids)
    shares = []
    for draw in lab.draws:
        other = plain.forward(stock, lab.without(inquiry.roles.context, draw))
        a = (other.attention_updates - clean.attention_updates)[:2, -1].sum(0)
        f = (other.ffn_updates - clean.ffn_updates)[:2, -1].sum(0)
        none, only_a, only_f, both = (
            patched(stock, lab, 1, clean.outputs[1, -1] + d) @ [1, -1] for d in (0, a, f, a + f)
        )
        shares.append([(none - only_a + only_f - both) / 2, (none - only_f + only_a - both) / 2])
    through = layer.contextual_through
    assert [through.attention, through.ffn, through.embedding] == pytest.approx([*np.mean(shares, axis=0), 0], abs=1e-4)


def test_dss_is_equation_1_over_the_edges_that_are_drawn():
    defined = 0
    for seed in range(4):
        for layer in tracer_of(tiny.model(seed=seed)).explain(PROMPT, " tree", **ROLES).layers:
            roles, sign = {node.id: node.role for node in layer.nodes}, {"right": 1, "wrong": -1}
            edges = [(roles[edge.source], sign[edge.target], edge) for edge in layer.edges if edge.target in sign]
            contextual = sum(way * edge.weight for role, way, edge in edges if role == "context")
            associative = sum(way * edge.associative for role, way, edge in edges if role == "trigger")
            assert (contextual, associative) == pytest.approx((layer.contextual, layer.associative))
            good, harm = max(contextual, 0), max(-associative, 0) + max(-contextual, 0)
            if layer.dss is not None:
                defined += 1
                assert layer.dss == pytest.approx(good / (good + harm))
    assert defined >= 3


def test_patching_a_run_with_itself_changes_nothing(stock):
    _, lab, _ = inquire(stock)
    ids = lab.case.ids
    own = lab.model.run([Run(ids, states_at=range(len(ids)))])[0].states
    runs = [
        Run(ids, patches=[Patch(layer, position, own.at(site)[layer, position], site)])
        for site in ("residual", "attention", "ffn")
        for layer in range(3)
        for position in (0, 5, len(ids) - 1)
    ]
    assert lab.score(runs).margin == pytest.approx(lab.margin, abs=1e-4)
    assert lab.score_patched(own.after[:, -1:]).margin == pytest.approx(lab.margin, abs=1e-4)


def test_cached_and_batched_equals_uncached_and_alone(stock, monkeypatch):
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


def test_gradients_equal_finite_differences(stock):
    _, lab, _ = inquire(stock)
    ids, position = lab.case.ids, len(lab.case.ids) - 3
    states, gradients = lab.model.gradients(Run(ids, states_at=[position]), lambda logits: logits[7] - logits[9])
    for site, gradient in gradients.items():
        step = 0.01 * gradient[1, 0] / gradient[1, 0].norm()
        runs = [Run(ids, patches=[Patch(1, position, states.at(site)[1, 0] + way * step, site)]) for way in (1, -1)]
        logits = lab.model.logits(lab.prompt.last_states(runs))
        up, down = logits[:, 7] - logits[:, 9]
        assert float(up - down) / 0.02 == pytest.approx(float(gradient[1, 0].norm()), rel=0.03, abs=1e-3)
    assert all(weight.grad is None for weight in stock.parameters())


def test_a_critical_components_effect_is_an_exact_restoration():
    stock = tiny.model()
    inquiry, lab, _ = inquire(stock)
    part, clean = inquiry.importance().critical[0], plain.forward(stock, lab.case.ids)
    update = (clean.attention_updates if part.site == "attention" else clean.ffn_updates)[part.layer, part.position]

    def restore(_module, _args, output):
        (output[0] if isinstance(output, tuple) else output)[0, part.position] = update

    def margin():
        prompts = [lab.without(inquiry.roles.trigger, draw) for draw in lab.draws]
        return np.mean([answers(lab, plain.forward(stock, ids)) @ [1, -1] for ids in prompts])

    corrupted = margin()
    plain.branches(stock, plain.blocks(stock)[part.layer])[part.site == "ffn"].register_forward_hook(restore)
    assert part.effect == pytest.approx(margin() - corrupted, abs=1e-4)


def test_repairs_equal_plain_interventions():
    stock = tiny.model()
    inquiry, lab, _ = inquire(stock)
    repairs = {(r.method, r.target, r.window): r for r in inquiry.trace().repairs}
    assert {target for _, target, _ in repairs} == {"trigger", "runner_up", "random"}
    blocked, steered = repairs["block", "trigger", "after"], repairs["steer", "trigger", "before"]
    hidden = [position for word in inquiry.roles.trigger for position in word.positions]
    layers = range(blocked.first_layer, blocked.last_layer + 1)
    run = plain.knocked_out(stock, lab.case.ids, hidden=hidden, start=min(hidden), layers=layers)
    assert blocked.gain == pytest.approx(answers(lab, run) @ [1, -1] - lab.margin, abs=1e-4)
    assert blocked.token == tiny.tokenizer().decode(run.log_probabilities[-1].argmax())
    others = [plain.forward(stock, lab.without(inquiry.roles.trigger, draw)).outputs for draw in lab.draws]
    state = torch.stack(others).mean(0)[steered.last_layer, -1]
    assert steered.gain == pytest.approx(
        patched(stock, lab, steered.last_layer, state) @ [1, -1] - lab.margin, abs=1e-4
    )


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


def test_a_trace_follows_the_contract_and_reloads_whole(tmp_path):
    trace = tracer_of(tiny.model()).explain(PROMPT, " tree", **ROLES)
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
