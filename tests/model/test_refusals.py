"""A model that would give wrong signals is refused, in any precision, and for its true cause."""

import json

import pytest
import tiny
import torch
from transformers import AutoModelForCausalLM

from citetrace import CitetraceError, read_signals
from citetrace.errors import DeviceMemoryError
from citetrace.model.doctor import examine
from citetrace.model.loading import load
from citetrace.model.tokens import Tokens

PRECISIONS = [torch.float32, torch.bfloat16, torch.float16]


def wrap(stock, **options):
    return load(stock, tokenizer=tiny.tokenizer(), **options)


def test_several_residual_streams_give_no_signals():
    with pytest.raises(CitetraceError, match="several residual streams"):
        read_signals([], model=tiny.model("gemma3n_text"), tokenizer=tiny.tokenizer())


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_a_state_space_layer_is_refused_however_weak(dtype):
    with pytest.raises(CitetraceError, match="mix outside attention"):
        wrap(tiny.model("falcon_h1", ssm_out_multiplier=1e-3).to(dtype))


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_learned_sinks_are_refused_even_below_the_rounding_of_half_precision(dtype):
    stock = tiny.model("gpt_oss")
    for block in stock.model.layers:
        block.self_attn.sinks.data.fill_(-4)
    with pytest.raises(CitetraceError, match="learned sinks"):
        wrap(stock.to(dtype))


def test_a_model_that_numbers_its_own_positions_is_refused_in_half_precision():
    stock = tiny.model("marian", decoder_layers=3, decoder_attention_heads=4, decoder_ffn_dim=48, pad_token_id=1)
    with pytest.raises(CitetraceError, match="continues from a cache"):
        wrap(stock.to(torch.bfloat16))


@pytest.mark.parametrize(("family", "changes"), [("gemma4_text", {}), ("mixtral", {"num_local_experts": 4})])
def test_rounding_alone_does_not_fail_doctor(family, changes):
    findings = examine(wrap(tiny.model(family, **changes).to(torch.bfloat16)))
    assert [finding for finding in findings if finding.status == "failed"] == []


def test_doctor_reports_on_a_model_that_the_other_commands_refuse(citetrace, tmp_path):
    folder, answers, output = tiny.save(tmp_path / "model", "gpt_oss"), tmp_path / "in.jsonl", tmp_path / "out.npz"
    options = ["--model", folder, "--precision", "bfloat16"]
    status, out, _ = citetrace("doctor", *options, "--format", "json")
    failed = [finding["check"] for finding in json.loads(out)["findings"] if finding["status"] == "failed"]
    assert (status, failed[0]) == (2, "attention is a plain softmax")
    answers.write_text(json.dumps({"sources": ["A dose."], "answer": "A dose [1]."}))
    status, _, err = citetrace("signals", answers, "-o", output, *options)
    assert (status, "learned sinks" in err, output.exists()) == (2, True, False)


def test_a_tokenizer_with_wrong_offsets_is_refused(monkeypatch):
    monkeypatch.setattr(Tokens, "covering", lambda *_: range(1))
    with pytest.raises(CitetraceError, match="the id 12 is read as"):
        wrap(tiny.model())


def test_an_overflow_is_named():
    stock = tiny.model()
    stock.model.layers[0].mlp.down_proj.weight.data *= 1e6
    with pytest.raises(CitetraceError, match="not finite in float16"):
        wrap(stock.half())


@pytest.mark.parametrize("part", ["model.layers.1", "lm_head"])
@pytest.mark.parametrize("calls", range(5))
def test_a_lack_of_memory_in_any_pass_is_not_blamed_on_attention(part, calls):
    stock, left = tiny.model(), iter(range(calls))

    def run_out(*_):
        if next(left, None) is None:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    stock.get_submodule(part).register_forward_pre_hook(run_out)
    with pytest.raises(DeviceMemoryError, match=r"^the device ran out of memory"):
        examine(wrap(stock))


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_a_lack_of_memory_while_reading_the_weights_is_named(model_folder, monkeypatch, error):
    def run_out(*_, **__):
        raise error

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", run_out)
    with pytest.raises(DeviceMemoryError, match="ran out of memory"):
        load(model_folder)
