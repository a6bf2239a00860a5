"""A reference answer and candidate passages are read where they fit, and passed over where they do not."""

import json

import pytest

from citetrace.io.files import Options, read_lines, read_records
from citetrace.io.library import open_library
from citetrace.io.records import Limits, Record
from citetrace.io.shapes import Layout, to_record

RECORD = {"sources": ["A."], "answer": "A [1]."}


@pytest.mark.parametrize(
    ("fields", "reference"),
    [
        ({"reference": "Gold."}, "Gold."),
        ({"ground_truth": "Gold."}, "Gold."),
        ({"expectedOutput": "Gold."}, "Gold."),
        ({"ground_truths": "['Gold.', 'Silver.']"}, "Gold.\nSilver."),
        ({"reference": 7, "ground_truth": "Gold."}, "Gold."),
        ({"reference": "['doc-1']"}, None),
        ({"reference": {"url": "x"}}, None),
        ({"reference": "['cut"}, None),
        ({"reference": " "}, None),
        ({"reference": "\ud800"}, None),
    ],
)
def test_a_reference_is_text(fields, reference):
    assert to_record(RECORD | fields, Layout()).reference == reference


@pytest.mark.parametrize(
    ("value", "candidates"),
    [
        (["B.", "", {"docid": 4, "segment": "C."}], [("candidate 1", "B."), ("4", "C.")]),
        ('[{"page_content": "B."}]', [("candidate 1", "B.")]),
        ([{"content": {"parts": [{"text": "A reply."}]}}], []),
        ([0.3, 0.2], []),
        ([{"id": [], "text": "B."}], []),
        (50, []),
        ("many", []),
    ],
)
def test_candidates_are_passages(value, candidates):
    record = to_record(RECORD | {"candidates": value}, Layout())
    assert [(one.id, one.text) for one in record.candidates or ()] == candidates
    assert Record.model_validate_json(record.model_dump_json()) == record


def test_they_may_be_named_and_looked_up_and_are_written_back_as_they_were(tmp_path):
    record = RECORD | {"gold": "Gold.", "reference": 7, "candidates": ["d2"]}
    (tmp_path / "log.jsonl").write_text(json.dumps(record))
    (tmp_path / "corpus.jsonl").write_text(json.dumps({"id": "d2", "text": "B."}))
    layout = Layout({"reference": "gold"}, library=open_library(tmp_path / "corpus.jsonl", Limits(), print))
    (line,) = read_lines(tmp_path / "log.jsonl", Record, Options(layout))
    assert (line.record.reference, [(one.id, one.text) for one in line.record.candidates]) == ("Gold.", [("d2", "B.")])
    assert (line.data["reference"], line.data["candidates"]) == (7, ["d2"])


def test_they_change_nothing_else_in_a_record(tmp_path):
    record = {"id": "7.0", "sources": [{"title": "Leaflet", "text": "A."}], "answer": "A [Leaflet]."}
    gold = {"ground_truth": "Gold.", "candidates": 50}
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, [record, record | gold, RECORD | gold])))
    plain, more, bare = read_lines(tmp_path / "log.jsonl", Record)
    assert more.record == plain.record.model_copy(update={"reference": "Gold."})
    assert bare.data == RECORD | gold | {"id": "line 3", "reference": "Gold."}


def test_retrieval_qas_result_names_a_tables_column(tmp_path):
    (tmp_path / "log.csv").write_text("result,source_documents\nA [1].,A.\n")
    assert [record.answer for record in read_records(tmp_path / "log.csv", Record)] == ["A [1]."]
