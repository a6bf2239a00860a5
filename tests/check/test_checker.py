import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch

from citetrace import Checker, CitetraceError, Failure, read_signals
from citetrace.check.detector import load_detector

SOURCES = ["The drug town firm. The house table window garden book water.", "The river money forest trunk tree bank."]
CLAIM = "The house table window garden book water"


@pytest.fixture(scope="module")
def checker(detector_file):
    return Checker(detector_file)


def test_every_citation_gets_its_claim_verdict_risk_and_evidence(checker):
    answer = f"Hello there. {CLAIM} [Source: 1]. {CLAIM} [Source: 2]."
    result = checker.check(question="What?", sources=SOURCES, answer=answer)
    good, bad = result.citations
    assert (good.verdict, bad.verdict) == ("ok", "wrong_source")
    assert 0 <= good.risk < result.detector.threshold <= bad.risk <= 1
    assert good.evidence.of(SOURCES[0]) == f"{CLAIM}."
    assert (answer[bad.start : bad.end], bad.marker.of(answer)) == ("2", "[Source: 2]")
    assert result.claims[bad.claim].of(answer) == CLAIM
    assert [claim.cited for claim in result.claims] == [True, True]
    assert result.marked == f"Hello there. {CLAIM} [Source: 1]. {CLAIM} [Source: 2]*."


def test_the_json_follows_the_contract_and_what_was_not_computed_is_null(checker):
    data = json.loads(checker.check(sources=SOURCES, answer=f"{CLAIM} [1].", id="a1").to_json())
    keys = "id format_version detector citations claims marked repaired warnings status score parts skipped"
    assert " ".join(data) == f"{keys} reference_claims disagreements origins meta question answer sources"
    assert [data[name] for name in ("meta", "question", "answer", "sources")] == [None] * 4
    assert list(data["detector"]) == ["name", "hash", "model", "revision", "threshold", "claim_threshold"]
    assert (data["id"], data["format_version"], data["repaired"]) == ("a1", 1, f"{CLAIM} [1].")
    (claim,), (citation,) = data["claims"], data["citations"]
    assert [claim[name] for name in ("start", "end", "cited", "verdict")] == [0, len(CLAIM), True, "ok"]
    assert (claim["unsupported"], claim["better_source"]) == ([], None)
    assert citation["marker"] == {"start": len(CLAIM) + 1, "end": len(CLAIM) + 4}
    assert (citation["reason"], citation["better_source"]) == (None, None)


@pytest.mark.parametrize(
    ("answer", "verdict", "reason"),
    [
        ("A claim [0].", "no_such_source", None),
        ("A claim [13].", "no_such_source", None),
        ("A claim [2].", "unchecked", "empty_source"),
        ("A claim [3-1].", "unchecked", "malformed_marker"),
        ("A claim.\nSources: [1]", "unchecked", "no_claim"),
        ("[1]", "unchecked", "no_claim"),
    ],
)
def test_what_was_not_checked_never_looks_clean(checker, answer, verdict, reason):
    result = checker.check(sources=["Some text.", " "], answer=answer)
    (citation,) = result.citations
    assert (citation.verdict, citation.reason, citation.risk, citation.evidence) == (verdict, reason, None, None)
    assert "]*" in result.marked
    assert not result.passed


def test_an_answer_with_nothing_to_check_does_not_pass(checker):
    result = checker.check(sources=SOURCES, answer="I don't know.")
    assert not result.passed
    assert result.warnings == ["no citations were found, so nothing was checked"]


def test_check_many_keeps_order_around_bad_records_and_streams(checker):
    def records():
        yield {"id": "a", "sources": SOURCES, "answer": f"{CLAIM} [1]."}
        yield {"id": 7, "sources": SOURCES}
        yield "nonsense"
        while True:
            yield {"id": "b", "sources": SOURCES, "answer": f"{CLAIM} [2]."}

    results = checker.check_many(records())
    first, second, third, fourth = (next(results) for _ in range(4))
    assert (first.id, first.passed, fourth.id, fourth.passed) == ("a", True, "b", False)
    assert second == Failure(id="7", error="record 2: missing field 'answer'")
    assert third.error.startswith("record 3: expected an object")


def test_a_checker_can_be_shared_between_threads(checker):
    answers = [f"{CLAIM[: 10 + cut]} [1, 2]." for cut in range(12)]

    def check(answer):
        return checker.check(sources=SOURCES, answer=answer)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(check, answers)) == [check(answer) for answer in answers]


def test_the_same_weights_are_accepted_from_anywhere(checker, detector_file, tmp_path):
    record = {"sources": SOURCES, "answer": f"{CLAIM} [1]."}
    for other in (
        Checker(detector_file, model=tiny.save(tmp_path)),
        Checker(detector_file, model=tiny.model(), tokenizer=tiny.tokenizer()),
    ):
        assert other.check(**record) == checker.check(**record)


def test_another_model_is_refused_with_the_command_that_fits_one(detector_file, tmp_path):
    with pytest.raises(CitetraceError, match=f"citetrace fit LABELLED.jsonl --model {tmp_path} -o"):
        Checker(detector_file, model=tiny.save(tmp_path, seed=1))


def test_another_precision_is_warned_of(detector_file):
    checker = Checker(detector_file, model=tiny.model().to(torch.bfloat16), tokenizer=tiny.tokenizer())
    assert "bfloat16" in checker.check(sources=SOURCES, answer=f"{CLAIM} [1].").warnings[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: "{", "not valid JSON"),
        (lambda data: "[]", "no format_version"),
        (lambda data: json.dumps(data | {"format_version": 99}), "newer citetrace"),
        (lambda data: json.dumps(data | {"citations": "high"}), "field 'citations'"),
    ],
)
def test_a_bad_detector_file_is_named(detector_file, tmp_path, change, message):
    (tmp_path / "bad.json").write_text(change(json.loads(detector_file.read_text())))
    with pytest.raises(CitetraceError, match=f"bad.json: .*{message}"):
        load_detector(tmp_path / "bad.json")


@pytest.mark.parametrize("reading", ["reread", "replay"])
def test_signals_are_exported_with_labels_and_without_pickle(model_folder, tmp_path, reading):
    record = {"id": "a", "sources": SOURCES, "answer": f"{CLAIM} [1][9]."}
    read_signals([record], model=model_folder, reading=reading).save(tmp_path / "signals.npz")
    with np.load(tmp_path / "signals.npz", allow_pickle=False) as stored:
        header = json.loads(stored["header"].item())
        assert (header["format_version"], header["reading"]["way"]) == (1, reading)
        assert header["axes"]["cas"] == ["citation", "layer", "head"]
        for name, axes in header["axes"].items():
            assert stored[name].shape == tuple(2 if axis == "citation" else len(stored[axis]) for axis in axes)
        assert stored["reason"].tolist() == ["", "no_such_source"]
        assert np.isfinite(stored["cas"][0]).all()
        assert np.isnan(stored["cas"][1]).all()
