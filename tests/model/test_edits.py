"""An edit does what it says, and the same wherever the model runs."""

import copy
from dataclasses import replace

import pytest
import tiny
import torch
from torch.testing import assert_close

from citetrace.errors import CitetraceError
from citetrace.model.edits import Edit, Gate, editing
from citetrace.model.kv_cache import Feed, KVCache, advance
from citetrace.model.runs import Knockout, Patch, Run
from citetrace.model.transformer import Transformer

IDS = [0, *range(300, 317)]  # longer than the sliding window
TOKENIZER = tiny.tokenizer()


def wrap(stock):
    return Transformer(stock, TOKENIZER, name="tiny")


def every_kind(model):
    generator = torch.Generator().manual_seed(0)
    (output,) = model.run([Run(IDS, remember=True, states_at=range(len(IDS)))])
    key_heads, _, size = output.past.values[1].shape
    probe = torch.randn(32, generator=generator)
    scores = (torch.nn.functional.normalize(output.states.after[0], dim=-1) @ probe).sort().values
    gap = int(scores[4:-4].diff().argmax()) + 4  # so that some tokens open the gate, and rounding moves none
    return Edit(
        directions={1: torch.randn(32, generator=generator)},
        heads={1: torch.randn(4, generator=generator), 2: torch.randn(4, generator=generator)},
        blocking={1: torch.randn(key_heads, size + 1, generator=generator)},
        adapters={2: torch.randn(2, 3, 32, generator=generator) / 4},
        gate=Gate(0, torch.cat([probe, -scores[gap : gap + 2].mean()[None]])),
    )


@torch.no_grad()
def logits(stock, ids=IDS):
    return stock(torch.tensor([ids])).logits[0].float()


@pytest.fixture(scope="module")
def llama():
    stock = tiny.model()
    return stock, wrap(stock)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "qwen2"])
def test_stock_packed_cached_and_patched_runs_agree(family):
    stock = tiny.model(family)
    model, before = wrap(stock), logits(stock)
    edit = every_kind(model)
    with editing(stock, edit):
        expected = logits(stock)
    assert (expected - before).abs().max() > 0.1
    with model.edited(edit):
        whole, short = model.run([Run(IDS, remember=True, states_at=[17]), Run(IDS[:5])])
        (skipping,) = model.run([Run(IDS[17:], whole.past, 17, patches=[Patch(1, 17, whole.states.after[1, 0])])])
        cache = KVCache(10)
        steps = torch.cat([advance(model, [Feed(cache, IDS[:end])]) for end in (16, 17, 18)])
        assert_close(logits(model.stock), expected)
    found = model.logits(torch.cat([whole.final, short.final, skipping.final]))
    assert_close(found, torch.cat([expected, expected[:5], expected[17:]]), atol=1e-4, rtol=1e-4)
    assert_close(steps, expected[15:], atol=1e-4, rtol=1e-4)
    assert torch.equal(logits(stock), before)
    assert_close(model.logits(model.run([Run(IDS)])[0].final), before, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
def test_generation_with_a_cache_and_padding_equals_whole_passes(llama, implementation):
    stock, edit = tiny.model(), every_kind(llama[1])
    stock.set_attn_implementation(implementation)
    batch = torch.tensor([IDS[:9], [2] * 4 + IDS[:5]])
    options = {"max_new_tokens": 3, "pad_token_id": 2, "output_logits": True, "return_dict_in_generate": True}
    with editing(stock, edit):
        made = stock.generate(batch, attention_mask=(batch != 2).long(), do_sample=False, **options)
    with editing(llama[0], edit):
        for row, padding in enumerate((0, 4)):
            whole = logits(llama[0], made.sequences[row, padding:-1].tolist())[-3:]
            assert_close(torch.stack(made.logits)[:, row], whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_follows_float32(llama, dtype):
    half, edit, before = tiny.model().to(dtype), every_kind(llama[1]), logits(llama[0])
    with editing(half, edit), editing(llama[0], edit):
        assert (logits(half) - logits(llama[0])).norm() < 0.1 * (logits(llama[0]) - before).norm()


def test_head_scales_and_a_direction_equal_changed_weights(llama):
    scales, direction = torch.tensor([-1, 0, 0.5, 2]), torch.linspace(-1, 1, 32)
    changed = copy.deepcopy(llama[0])
    block = changed.model.layers[1]
    block.self_attn.o_proj.weight.data *= (1 + scales).repeat_interleave(8)
    block.mlp.down_proj.bias = torch.nn.Parameter(direction)
    with editing(llama[0], Edit(directions={1: direction}, heads={1: scales})):
        assert_close(logits(llama[0]), logits(changed), atol=1e-4, rtol=1e-4)


def test_an_adapter_equals_patching_each_state_with_what_it_reads(llama):
    model, adapter = llama[1], torch.randn(2, 3, 32, generator=torch.Generator().manual_seed(0))
    states = model.run([Run(IDS, states_at=range(len(IDS)))])[0].states.after[1]
    added = [sum(read @ state / state.norm() * write for read, write in zip(*adapter, strict=True)) for state in states]
    (expected,) = model.run([Run(IDS, patches=[Patch(1, at, states[at] + added[at]) for at in range(len(IDS))])])
    with editing(llama[0], Edit(adapters={1: adapter})):
        assert_close(logits(llama[0]), model.logits(expected.final), atol=1e-4, rtol=1e-4)


def test_blocking_a_token_by_its_value_equals_a_knockout(llama):
    model, ids = llama[1], IDS[:6]
    values = model.run([Run(ids, remember=True)])[0].past.values[2].double()
    scores = torch.full((2, 6, 1), -40.0).double().index_fill(1, torch.tensor([3]), 40)
    probe = (torch.linalg.pinv(torch.nn.functional.pad(values, (0, 1), value=1)) @ scores)[..., 0].float()
    expected, plain = model.run([Run(ids, knockout=Knockout([3], range(2, 3))), Run(ids, remember=True)])
    edit = Edit(blocking={2: probe})
    with model.edited(edit):
        whole, resumed = model.run([Run(ids), Run(ids[4:], edit.continuing(plain.past), 4)])
    for blocked in (whole, resumed):
        assert_close(blocked.final[-2:], expected.final[-2:], atol=1e-4, rtol=1e-4)
    assert (expected.final[-2:] - plain.final[-2:]).abs().max() > 0.01


def test_a_shut_gate_changes_nothing_and_an_open_one_is_no_gate(llama):
    stock, edit = llama[0], every_kind(llama[1])

    def under(gate):
        with editing(stock, replace(edit, gate=gate)):
            return logits(stock)

    assert_close(under(Gate(0, -torch.eye(33)[-1])), logits(stock), atol=1e-4, rtol=1e-4)
    assert_close(under(Gate(0, torch.eye(33)[-1])), under(None))


def test_an_exception_leaves_no_trace_and_an_edited_model_is_not_edited_or_copied_again(llama):
    stock, edit = llama[0], every_kind(llama[1])

    def state():
        return [
            (id(vars(one).get("config")), len(one._forward_hooks), len(one._forward_pre_hooks))
            for one in stock.modules()
        ]

    before = state()
    with pytest.raises(CitetraceError, match="already"), editing(stock, edit), editing(stock, edit):
        pass
    with pytest.raises(CitetraceError, match="a fix is applied"), editing(stock, edit):
        wrap(stock)
    assert state() == before
    assert stock.config._attn_implementation == "eager"
