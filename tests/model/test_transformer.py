import copy
from concurrent.futures import ThreadPoolExecutor

import plain
import pytest
import tiny
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from citetrace import CitetraceError
from citetrace.model.doctor import examine
from citetrace.model.loading import load
from citetrace.model.planting import plant
from citetrace.model.runs import Knockout, Patch, Run, Watch


def tokens(length, seed=0):
    return torch.randint(3, 400, (length,), generator=torch.Generator().manual_seed(seed)).tolist()


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def wrap(stock, **options):
    return load(stock, tokenizer=tiny.tokenizer(), **options)


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def stock(request):
    return tiny.model(request.param)


@pytest.fixture(scope="module")
def model(stock):
    return wrap(stock)


@pytest.mark.parametrize("length", [tiny.WINDOW - 1, tiny.WINDOW, tiny.WINDOW + 1, 300])
def test_attention_and_logits_equal_eager(stock, model, length):
    ids = tokens(length)
    (output,) = model.run([Run(ids, watches=[Watch(range(length))])])
    expected = plain.forward(stock, ids)
    close(output.watched[0], expected.attention)
    close(model.logits(output.final).log_softmax(-1), expected.log_probabilities)


def test_updates_are_the_branches_and_add_up_to_each_blocks_output(stock, model):
    ids = tokens(30)
    states = model.run([Run(ids, states_at=range(30))])[0].states
    expected = plain.forward(stock, ids)
    close(states.attention_update, expected.attention_updates)
    close(states.ffn_update, expected.ffn_updates)
    close(expected.inputs + states.attention_update + states.ffn_update, expected.outputs)


def test_runs_that_share_a_pass_and_a_past_equal_plain_runs(stock, model):
    prefix = tokens(40)
    past = model.run([Run(prefix, remember=True)])[0].past
    shapes = [(40, 5), (0, 7), (13, 1), (25, 270), (40, 30), (3, 20)]
    runs = [
        Run(tokens(length, seed), past, start, watches=[Watch([start + length - 1])])
        for seed, (start, length) in enumerate(shapes, start=1)
    ]
    for run, output in zip(runs, model.run(runs), strict=True):
        expected = plain.forward(stock, prefix[: run.start] + run.tokens)
        close(output.final, expected.final[run.start :])
        close(output.watched[0], expected.attention[:, :, -1:])


def test_a_knockout_equals_masking_and_spares_other_runs(stock, model):
    ids = tokens(20)
    past = model.run([Run(ids, remember=True)])[0].past
    knockout = Knockout([9, 14], range(1, 3))
    knocked_out, spared = model.run([Run(ids[11:], past, 11, knockout=knockout), Run(ids[11:], past, 11)])
    close(knocked_out.final, plain.knocked_out(stock, ids, hidden=[9, 14], start=11, layers=[1, 2]).final[11:])
    close(spared.final, plain.forward(stock, ids).final[11:])
    assert not torch.allclose(knocked_out.final, spared.final, atol=1e-3)


@pytest.mark.parametrize("site", ["residual", "attention", "ffn"])
def test_a_patch_equals_a_hook_on_the_familys_own_module(stock, model, site):
    ids, value = tokens(20), torch.linspace(-2, 2, 32)
    (patched,) = model.run([Run(ids, patches=[Patch(1, 15, value, site)])])
    block = plain.blocks(stock)[1]
    module = dict(zip(["attention", "ffn", "residual"], [*plain.branches(stock, block), block], strict=True))[site]
    scale = 1 if site == "residual" else getattr(stock.config, "residual_multiplier", 1)

    def overwrite(_module, _args, output):
        (output[0] if isinstance(output, tuple) else output)[0, 15] = value / scale

    with module.register_forward_hook(overwrite):
        close(patched.final, plain.forward(stock, ids).final)


def test_the_logit_lens_at_the_last_block_gives_the_models_own_logits(stock, model):
    ids = tokens(9)
    states = model.run([Run(ids, states_at=range(9))])[0].states
    close(model.lens(states.after[-1]).log_softmax(-1), plain.forward(stock, ids).log_probabilities)


def test_log_probabilities_are_the_same_a_few_rows_at_a_time(monkeypatch):
    monkeypatch.setattr("citetrace.model.transformer._LOGITS_AT_ONCE", 4 * len(tiny.tokenizer()))
    model, ids, wanted = wrap(stock := tiny.model()), tokens(9), torch.tensor(tokens(18, 1)).view(9, 2)
    expected = plain.forward(stock, ids).log_probabilities.gather(-1, wanted)
    close(model.log_probabilities(model.run([Run(ids)])[0].final, wanted), expected)


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


@pytest.mark.parametrize("family", ["llama", "mistral", "gemma2"])
def test_no_full_attention_matrix_or_full_logits_are_built(family):
    model, length = wrap(tiny.model(family), attention_mb=1), 1000
    watch = Watch(range(length), lambda rows, _: rows.sum(-1, keepdim=True))
    with LargestTensor() as largest:
        (output,) = model.run([Run(tokens(length), watches=[watch])])
    close(output.watched[0], torch.ones(3, 4, length, 1))
    assert largest.elements < length * length / 3  # less than one head's matrix


def snapshot(model):
    hooks = [(len(part._forward_hooks), len(part._forward_pre_hooks), part.training) for part in model.modules()]
    return (
        hooks,
        model.config._attn_implementation,
        model.config.to_dict(),
        [w.requires_grad for w in model.parameters()],
    )


def test_a_loaded_model_is_left_as_it_was_and_its_weights_are_shared():
    stock = tiny.model("gpt2").train()
    before, weights = snapshot(stock), copy.deepcopy(stock.state_dict())
    model = wrap(stock)
    first, second = (model.run([Run(tokens(9), states_at=[3])])[0].final for _ in range(2))
    assert torch.equal(first, second)  # no dropout
    assert snapshot(stock) == before
    torch.testing.assert_close(stock.state_dict(), weights, atol=0, rtol=0)
    assert all(ours is theirs for ours, theirs in zip(model.stock.parameters(), stock.parameters(), strict=True))


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_hooks_are_removed_after_an_error(error):
    model = wrap(tiny.model())
    before = snapshot(model._model)

    def fail(*_):
        raise error

    with pytest.raises(error):
        model.run([Run(tokens(9), patches=[Patch(2, 8, torch.zeros(32))], watches=[Watch([1], fail)])])
    assert snapshot(model._model) == before


def test_threads_do_not_see_each_others_patches():
    model = wrap(tiny.model())
    runs = [Run(tokens(20), patches=[Patch(1, 5, torch.full([32], float(seed)))]) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda run: model.run([run])[0].final, runs))
    close(together, [output.final for output in model.run(runs)])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_scores_products_in_float32(dtype):
    stock = tiny.model()
    fingerprint = wrap(stock).fingerprint
    with torch.no_grad():  # query-key products now pass float16's largest number
        stock.model.layers[0].self_attn.q_proj.weight *= 256
        stock.model.layers[0].self_attn.k_proj.weight *= 256
    stock.set_attn_implementation("sdpa")
    model = wrap(stock.to(dtype))
    rows = model.run([Run(tokens(20), watches=[Watch([19])])])[0].watched[0]
    close(rows.sum(-1), torch.ones(3, 4, 1))
    assert model.fingerprint == fingerprint


def test_the_fingerprint_tells_apart_weights_and_templates():
    tuned = tiny.model()
    with torch.no_grad():
        tuned.model.layers[1].mlp.up_proj.weight += 0.01
    retemplated = load(tiny.model(), tokenizer=tiny.tokenizer("User: {{ messages[0].content }}\nBot:"))
    assert len({wrap(tiny.model()).fingerprint, wrap(tuned).fingerprint, retemplated.fingerprint}) == 3


def test_doctor_passes_every_family(model):
    assert [finding for finding in examine(model) if finding.status == "failed"] == []


def test_doctor_notices_wrong_attention(monkeypatch):
    model = wrap(tiny.model("mistral"))
    monkeypatch.setattr("citetrace.model.attention.Visibility.between", lambda _, q, k: q[:, None] >= k)
    assert "attention equals eager" in [finding.check for finding in examine(model) if finding.status == "failed"]


def test_doctor_says_that_parallel_blocks_have_no_separate_updates():
    findings = {finding.check: finding.status for finding in examine(wrap(tiny.model("gpt_neox")))}
    assert findings["updates"] == "limited"
    assert "failed" not in findings.values()


@pytest.mark.parametrize("family", ["bloom", "mamba"])
def test_a_model_that_cannot_be_read_is_refused(family):
    with pytest.raises(CitetraceError, match="cannot look inside"):
        wrap(tiny.model(family))


def test_longrope_is_read_only_as_far_as_its_positions_stay_fixed():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4, "rope_theta": 100.0}
    model = wrap(tiny.model("phi3", rope_parameters=rope, original_max_position_embeddings=32))
    findings = {finding.check: finding.status for finding in examine(model)}
    assert (model.window, findings["window"], findings["cached equals uncached"]) == (32, "limited", "ok")


def test_a_model_that_changed_precision_is_refused():
    model = wrap(stock := tiny.model())
    stock.to(torch.bfloat16)
    with pytest.raises(CitetraceError, match="changed its device or precision"):
        model.run([Run([1])])


ACCELERATOR = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None


@pytest.mark.skipif(ACCELERATOR is None, reason="no CUDA or MPS device")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_doctor_passes_on_an_accelerator(dtype):
    for family in tiny.FAMILIES:
        findings = examine(wrap(tiny.model(family).to(ACCELERATOR, dtype)))
        assert [finding for finding in findings if finding.status == "failed"] == []


def test_large_layers_give_the_same_through_onednn(monkeypatch):
    monkeypatch.setattr("citetrace.model.kernels._SMALLEST_LAYER", 0)
    stock, tokens = tiny.model("qwen2", attention_bias=True), list(range(3, 30))
    (output,) = load(stock, tokenizer=tiny.tokenizer()).run([Run(tokens)])
    torch.testing.assert_close(output.final, plain.forward(stock, tokens).final, atol=1e-4, rtol=0)
    assert type(stock.lm_head) is torch.nn.Linear


def test_a_model_with_a_planted_head_passes_doctor():
    planted = plant(tiny.model(), 1, torch.ones(32), 0.0, torch.ones(32))
    assert [finding for finding in examine(wrap(planted)) if finding.status == "failed"] == []
