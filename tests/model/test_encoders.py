"""The quick DeBERTa pass against the stock model, and what a cross-encoder keeps."""

from contextlib import nullcontext

import numpy as np
import pytest
import tiny
import torch
import transformers

from citetrace import CitetraceError
from citetrace.model.bert import Tokenised
from citetrace.model.encoder_loading import load_encoder
from citetrace.model.encoders import CrossEncoder, SentenceEncoder
from citetrace.model.interruption import forward_pass
from citetrace.model.kernels import has_fast_int8, packed_linear, quantise

HYPOTHESIS = "The water is old."


@pytest.fixture(scope="module", params=["deberta", "bert", "electra"])
def folder(request, tmp_path_factory):
    return tiny.save_entailment_model(tmp_path_factory.mktemp("nli"), request.param)


@pytest.mark.parametrize("repeats", [1, 4, 40])
def test_a_pair_is_read_as_the_stock_model_reads_it(folder, repeats):
    """Four repeats reach the logarithmic buckets of distance, and forty pass the window."""
    premise = "The house by the river has a garden. " * repeats
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    encoder = CrossEncoder(str(folder), device="cpu", precision="float32")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        premise, HYPOTHESIS, truncation="only_first", max_length=encoder.window, return_tensors="pt"
    )
    with torch.no_grad():
        expected = stock(**inputs, output_hidden_states=True)
    states = np.stack([expected.hidden_states[layer][0] for layer in encoder.kept_layers])

    encoding = encoder.encode([(premise, HYPOTHESIS)])[0]
    assert encoding.log_odds == pytest.approx(expected.logits[0].softmax(-1)[[1, 0]].logit(), abs=1e-3)
    assert encoding.summary == pytest.approx(states[:, 0], abs=5e-3)
    assert encoding.states == pytest.approx(states[:, [one == 1 for one in inputs.sequence_ids()]], abs=5e-3)
    assert "".join(HYPOTHESIS[start:end] for start, end in encoding.offsets).split() == HYPOTHESIS.split()


def test_half_precision_is_close_and_has_the_same_fingerprint(folder):
    full, half = (CrossEncoder(str(folder), device="cpu", precision=one) for one in ("float32", "bfloat16"))
    states = [
        encoder.encode([("The house has a garden.", HYPOTHESIS)])[0].states.astype(float) for encoder in (full, half)
    ]
    assert 0 < np.abs(states[0] - states[1]).mean() < 0.1
    assert full.fingerprint == half.fingerprint


def test_a_classifier_of_other_labels_is_refused(tmp_path):
    tiny.save_entailment_model(tmp_path, "bert", id2label={0: "sad", 1: "glad"})
    with pytest.raises(CitetraceError, match="none of its labels is 'entailment'"):
        CrossEncoder(str(tmp_path), device="cpu", precision="float32")


def test_an_embedding_does_not_depend_on_padding(folder):
    encoder = SentenceEncoder(str(folder), device="cpu", precision="float32")
    together = encoder.embed(["The house by the river has a garden.", HYPOTHESIS])
    assert together[1] == pytest.approx(encoder.embed([HYPOTHESIS])[0], abs=1e-5)
    assert np.linalg.norm(together, axis=1) == pytest.approx([1, 1])


def test_a_cached_result_is_the_same_and_needs_no_forward_pass(folder, tmp_path, monkeypatch):
    options = {"device": "cpu", "precision": "float32", "cache": tmp_path}
    cross, sentence = CrossEncoder(str(folder), **options), SentenceEncoder(str(folder), **options)

    def read(text):
        return vars(cross.encode([(text, HYPOTHESIS)])[0]), sentence.embed([text])

    first = read("A house.")
    monkeypatch.setattr("citetrace.model.encoders.forward_pass", lambda: 1 / 0)  # called before each pass
    np.testing.assert_equal(read("A house."), first)
    with pytest.raises(ZeroDivisionError):
        read("A garden.")


@pytest.mark.skipif(not has_fast_int8(), reason="int8 needs an x86 CPU")
def test_int8_is_close_and_has_the_same_fingerprint(folder):
    full, small = (CrossEncoder(str(folder), device="cpu", precision=one) for one in ("float32", "int8"))
    states = [one.encode([("The house has a garden.", HYPOTHESIS)])[0].states.astype(float) for one in (full, small)]
    assert np.abs(states[0] - states[1]).mean() < 0.05 * np.abs(states[0]).mean()
    assert full.fingerprint == small.fingerprint


@pytest.mark.skipif(not has_fast_int8(), reason="int8 needs an x86 CPU")
def test_in_int8_neither_a_huge_feature_nor_a_neighbour_spoils_a_row():
    generator = torch.Generator().manual_seed(0)
    weight, rows = torch.randn(96, 128, generator=generator), torch.randn(16, 128, generator=generator)
    weight[:, 5], rows[:, 5] = 0, 60
    integers, scale = quantise(weight)
    layer = packed_linear(integers, torch.stack([scale, torch.zeros(96)]), torch.float32)
    expected = rows @ weight.T
    assert (layer(rows) - expected).norm() < 0.08 * expected.norm()
    assert layer(torch.cat([rows[:1], 1000 * rows[1:]]))[0].equal(layer(rows)[0])


def test_pairs_in_one_pass_are_read_as_they_are_alone(folder):
    """As a GPU reads them."""
    encoder = load_encoder(str(folder), None, classifier=True, device="cpu", precision="float32")
    texts = ["The house by the river has a garden. " * 3, "A house."]
    batch = [Tokenised(encoder.tokenizer.encode(text, HYPOTHESIS), [0, 2, 3]) for text in texts]
    with torch.no_grad():
        for one, together in zip(batch, encoder.forward(batch, [1, 3]), strict=True):
            torch.testing.assert_close(together, encoder.forward([one], [1, 3])[0], atol=1e-4, rtol=0)


def test_a_pair_is_read_once(folder, monkeypatch):
    encoder, passes = CrossEncoder(str(folder), device="cpu", precision="float32"), []
    monkeypatch.setattr("citetrace.model.encoders.forward_pass", lambda: nullcontext(passes.append(1)))
    encoder.encode([("A house.", HYPOTHESIS)] * 2)
    encoder.encode([("A garden.", HYPOTHESIS), ("A house.", HYPOTHESIS)])
    assert len(passes) == 2
    monkeypatch.setattr("citetrace.model.encoders._KEPT_BYTES", 0)
    encoder.encode([("A river.", HYPOTHESIS)])
    encoder.encode([("A house.", HYPOTHESIS)])
    assert len(passes) == 4


def test_running_out_of_memory_gives_a_short_error():
    with pytest.raises(CitetraceError, match="ran out of memory"), forward_pass():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    with pytest.raises(RuntimeError, match="shapes"), forward_pass():
        raise RuntimeError("shapes differ")
