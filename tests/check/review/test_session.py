import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewer import result_of, towers, write_results

from citetrace import CitetraceError
from citetrace.check.retrieval import Indexed
from citetrace.check.review.decisions import parse_review, read_review
from citetrace.check.review.session import Session
from citetrace.check.training.dataset import UNKNOWN, cases_of
from citetrace.check.training.records import read_given
from citetrace.io.files import Options
from citetrace.io.records import Source

TWO = {"sources": ["The sky is blue.", "The sea is wet."], "answer": "The sky is blue [1][2]. Snow is warm [2]."}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start a review of these results, after closing the one before."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    sessions, warnings = [], []

    def run(results=None, log=None):
        for session in sessions:
            session.log.close()
        path = write_results(tmp_path / "results.jsonl", results or towers(12)[1])
        if log:
            (tmp_path / "log.jsonl").write_text("".join(json.dumps(one) + "\n" for one in log))
        sessions.append(Session.open(path, run.file, log and tmp_path / "log.jsonl", Options(warn=warnings.append)))
        return sessions[-1]

    run.file, run.warnings = tmp_path / "review.jsonl", warnings
    yield run
    for session in sessions:
        session.log.close()


def test_a_review_goes_on_where_it_was_killed_and_undo_outlasts_that(start):
    session, shown = start(), []
    for verdict in ("supported", "skipped", "unsupported"):
        shown.append(session.card().record.id)
        session.decide(verdict)
    assert [one.verdict for one in read_review(start.file, print).decisions] == ["supported", "skipped", "unsupported"]
    start().undo()
    session = start()
    assert session.card().record.id == shown[2]
    session.undo()
    session.undo()
    assert (session.card().record.id, start.warnings) == (shown[0], [])
    with pytest.raises(CitetraceError, match="nothing to undo"):
        session.undo()


def test_a_file_that_is_cut_anywhere_keeps_its_whole_lines(start):
    results = [result_of({"sources": ["Der Turm ist groß."], "answer": "Der Turm ist groß [1]. Er ist schön [1]."})]
    session = start(results)
    session.decide("supported")
    whole = start.file.read_bytes()
    first = whole.index(b"\n")
    for size in (1, 25, whole.index("ß".encode()) + 1, first, first + 1, first + 40, len(whole) - 2, len(whole) - 1):
        start.file.write_bytes(whole[:size])
        kept = int(size == len(whole) - 1)
        assert len(read_review(start.file, lambda _: None).decisions) == kept
        session = start(results)
        assert session.position == kept
        session.decide("unsupported")
        assert len(read_review(start.file, pytest.fail).decisions) == kept + 1


@pytest.mark.parametrize(("opening", "end"), [("", "\r"), ("\ufeff", "\r\n\r\n")])
def test_a_file_that_another_program_saved_goes_on(start, opening, end):
    start([result_of(TWO)]).decide("supported")
    lines = (json.dumps(json.loads(line), sort_keys=True) for line in start.file.read_text().splitlines())
    start.file.write_bytes((opening + end.join(lines)).encode())
    start([result_of(TWO)]).decide("unsupported")
    assert ([len(one.decisions) for one in read_given(start.file).records], start.warnings) == ([2], [])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: [lines[0][:30], *lines[1:]], "line 1: not an entry of a review"),
        (lambda lines: lines[1:], "line 1: the texts of its answer are missing"),
        (lambda lines: [lines[0], lines[1].replace('"supported"', '"fine"')], "line 2: not an entry .* 'verdict'"),
        (lambda lines: [lines[0].replace('"format_version":1', '"format_version":2')], "newer citetrace"),
        (lambda lines: ["My notes, with no line end"], "line 1: not an entry of a review"),
    ],
)
def test_another_or_a_damaged_file_is_refused_and_left_alone(start, change, message):
    start().decide("supported")
    start.file.write_text(damaged := "\n".join(change(start.file.read_text().splitlines())))
    with pytest.raises(CitetraceError, match=message):
        start()
    assert start.file.read_text() == damaged


@settings(max_examples=25)
@given(st.dictionaries(st.sampled_from(["key", "record", "draw", "pool", "position"]), st.none() | st.integers()))
def test_any_entry_is_read_or_refused_shortly(fields):
    for kind in ("texts", "decision", "undo"):
        with pytest.raises(CitetraceError, match=r"^file: line 1: not an entry"):
            parse_review([json.dumps({"format_version": 1, "review": kind, **fields})], "file")


def test_a_second_review_of_one_file_is_refused_and_a_failed_write_loses_nothing(start, tmp_path, monkeypatch):
    session = start()
    session.decide("supported")
    with pytest.raises(CitetraceError, match="another review is writing"):
        Session.open(tmp_path / "results.jsonl", start.file, None, Options())
    before = start.file.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CitetraceError, match="no space left"):
        session.decide("supported")
    assert (start.file.read_bytes(), session.position) == (before, 1)
    start.file.unlink()
    with pytest.raises(CitetraceError, match="moved or replaced"):
        session.decide("supported")


def test_with_changed_results_no_claim_is_asked_twice_and_the_rates_are_those_of_the_new_ones(start):
    records, results = towers(12)
    session, asked = start(results[:8]), []
    for turns in (5, 12):
        while len(asked) < turns:
            asked.append(int(session.card().record.id))
            session.decide("unsupported" if asked[-1] >= 9 or asked[-1] == 0 else "supported")
        session = start([result_of(one, 0.9 if one["id"] >= 8 else 0.2) for one in records])
    assert (sorted(asked), session.card(), "begun on other results" in start.warnings[0]) == (list(range(12)), None, 1)
    rates = session.rates()
    found = [one.value for one in (rates.faulty, rates.precision, rates.recall, rates.false_alarms)]
    assert found == pytest.approx([4 / 12, 3 / 4, 3 / 4, 1 / 8], abs=1e-4)
    assert len(read_given(start.file).records) == 12
    session.undo()
    assert int(session.card().record.id) == asked[-1]


def test_a_few_decisions_that_agree_still_have_a_wide_interval(start):
    session = start()
    for _ in range(6):
        session.decide("supported")
    assert (session.rates().faulty.value, session.rates().faulty.high > 0.35, session.rates().recall) == (0, True, None)


def cases(file):
    found = (case for batch in cases_of(read_given(file).records, planted=False) for case in batch)
    return [(case.query.text, case.query.sources, case.citation, case.claim) for case in found]


def test_a_decision_labels_its_claim_and_citations_and_no_other_claim(start):
    session = start([result_of(TWO)])
    while len(session.card().cited) < 2:
        session.decide("skipped")
    with pytest.raises(CitetraceError, match="every source is ruled out"):
        session.decide("supported", ["1", "2"])
    session.decide("supported", ["2"])
    assert session.last.citations == {"1": "full", "2": "none"}
    sky = "The sky is blue"
    assert cases(start.file) == [(sky, ("1", "2"), UNKNOWN, 0), (sky, ("1",), 0, UNKNOWN), (sky, ("2",), 1, UNKNOWN)]


@pytest.mark.parametrize(
    ("record", "pattern", "label"),
    [
        ({"answer": "The sea is wet.", "attributions": [{"start": 0, "end": 15, "source": "2"}]}, None, (("2",), 0)),
        ({"answer": "The sea is wet @2@."}, re.compile(r"@(\d)@"), (("2",), 0)),
        ({"answer": "The sea is wet."}, None, (("1", "2"), UNKNOWN)),
    ],
)
def test_citations_that_the_kept_texts_do_not_show_are_restored(start, record, pattern, label):
    start([result_of(TWO | record, pattern=pattern)]).decide("partly_supported")
    assert cases(start.file) == [("The sea is wet", *label, 1)]


def test_a_long_source_is_shown_where_it_bears_on_the_claim(start):
    filler = "Nothing happens in this part of the text. " * 200
    record = {"sources": [f"{filler}The tower is 20 metres tall. {filler}The end."], "answer": "The tower is tall [1]."}
    (extract,) = start([result_of(record)]).card().cited["1"]
    shown = [span.of(extract.source.text) for span in extract.stretches]
    assert ("20 metres" in shown[0], shown[1].endswith("The end."), len("".join(shown)) < 1500) == (True, True, True)


@pytest.mark.parametrize("other", [{"answer": "It is tall [2]."}, {"sources": ["It is wide.", "It is tall."]}])
def test_another_runs_log_is_refused_though_its_claims_are_the_same(start, other):
    record = {"id": "a", "sources": ["It is tall.", "It is wide."], "answer": "It is tall [1]."}
    origins = {"1": Indexed(Source(id="1", text="It is tall.")).origin}
    bare = [result_of(record, keep_text=False).model_copy(update={"origins": origins})]
    with pytest.raises(CitetraceError, match="it does not hold the answer and sources"):
        start(bare, [record | other])
    assert start(bare, [record]).card()


def test_the_texts_may_come_from_the_log_which_must_be_the_same(start):
    records, bare = towers(12, keep_text=False)
    with pytest.raises(CitetraceError, match=r"lack their texts; give the checked file with --log, or .* --keep-text"):
        start(bare)
    for log in (records[1:], [records[0] | {"answer": "Tower 0 is 99 metres tall [1]."}, *records[1:]]):
        with pytest.raises(CitetraceError, match=r"log\.jsonl: it does not hold the answer .* the result '0'"):
            start(bare, log)
    assert not start.file.exists()
    start(bare, records[::-1]).decide("supported")
    assert start().position == 1
    same_id = [record | {"id": "a"} for record in records]
    assert start([result_of(one, keep_text=False) for one in same_id], same_id).card().claim.text.startswith("Tower")
