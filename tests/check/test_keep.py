"""Results carry what was asked of their records, in every format."""

import csv
import io
import json
import warnings
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pandas
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace import Checker, CitetraceError, Failure
from citetrace.batch import ray_engine
from citetrace.batch.jobs import Batch
from citetrace.batch.journal import Journal
from citetrace.io.files import Options, read_keeping
from citetrace.io.kept import with_kept
from citetrace.io.library import open_library
from citetrace.io.records import Limits
from citetrace.io.shapes import Layout

SOURCES = ["The house table window garden.", "The river money forest trunk."]
RECORD = {"question": "What?", "sources": SOURCES, "answer": "The house table window garden [1]."}
LOG = [
    RECORD | {"id": "a", "model": "@small", "user": {"plan": "free"}, "ms": 12, "meta": "unasked"},
    {"id": "b", "sources": SOURCES, "model": "large", "user": {"plan": "paid"}, "ms": 7.5},
    RECORD | {"id": "c", "model": "large"},
]
KEEP = ["--keep", "model", "--keep", "user.plan"]
METAS = [{"model": one["model"], "user.plan": one.get("user", {}).get("plan")} for one in LOG]


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in LOG))
    return path


@pytest.fixture
def check(citetrace, verifier_file, log):
    return lambda *options, file=log: citetrace("check", file, "--detector", verifier_file, *options)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_results_and_failures_carry_the_keys_and_nothing_unasked(check):
    first, failure, last = lines(check(*KEEP, "--keep-text", "--format", "jsonl")[1])
    assert [one["meta"] for one in (first, failure, last)] == METAS
    assert (first["question"], first["answer"]) == ("What?", RECORD["answer"])
    assert [source["text"] for source in first["sources"]] == SOURCES
    first, failure, _ = lines(check("--format", "jsonl")[1])
    assert (first["meta"], first["sources"], list(failure)) == (None, None, ["id", "error"])


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "json"])
def test_a_tables_columns_are_kept_nested_or_flattened(tmp_path, suffix, flat):
    frame, path = (pandas.json_normalize if flat else pandas.DataFrame)(LOG), tmp_path / f"log.{suffix}"
    getattr(frame.rename(columns={"model": "Model"}), f"to_{suffix.replace('xlsx', 'excel')}")(path)
    assert [one.meta for one in read_keeping(path, ["model", "user.plan"], Options())] == METAS


@pytest.mark.parametrize(
    ("data", "key", "value"),
    [
        ({"a.b": 1, "a": {"b": 2}}, "a.b", 1),
        ({"a": {"b.c": [0, False]}}, "a.b.c.1", False),
        ({"a": '{"b": 0}'}, "a.b", 0),
        ({"a": "{'b': "}, "a.b", None),
        ({"a": 3}, "a.real", None),
        ({"a": [("b", "map")]}, "a.b", "map"),
        ({"userPlan": ""}, "user_plan", ""),
        ({"init_parameters": {"meta": {"model": "m"}}}, "meta.model", "m"),
        (SimpleNamespace(usage=SimpleNamespace(tokens=np.int64(3))), "usage.tokens", 3),
        (
            {"a": {1: [float("nan"), datetime(2026, 1, 2), np.arange(2)]}},
            "a",
            {"1": [None, "2026-01-02T00:00:00", [0, 1]]},
        ),
        ({"a": ["\ud800", b"\xff"]}, "a", ["\\ud800", "b'\\xff'"]),
    ],
)
def test_a_key_finds_its_value_as_json(data, key, value):
    failure = with_kept(Failure(id=None, error=""), data, [key], Layout())
    assert json.dumps(json.loads(failure.to_json())["meta"]) == json.dumps({key: value})


NAMES = st.sampled_from(["a", "b", "a.b", "0", ""])
VALUES = st.recursive(
    st.none() | st.floats() | st.integers() | st.binary() | st.text("[{'\"a:1}]\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner),
    max_leaves=6,
)


@settings(max_examples=40)
@given(VALUES, st.lists(NAMES, min_size=1, max_size=3).map(".".join))
def test_whatever_is_kept_can_be_stored_and_read_again(data, key):
    failure = with_kept(Failure(id=None, error=""), data, [key], Layout())
    assert Failure.model_validate_json(failure.to_json()) == failure


def test_a_key_may_be_a_role_or_stand_in_the_sources_file(tmp_path):
    (tmp_path / "log.jsonl").write_text(json.dumps({"source_id": 3, "user_input": "What?", "response": "It [1]."}))
    (tmp_path / "info.jsonl").write_text(json.dumps({"source_id": "3", "task_type": "QA", "source_info": "It."}))
    options = Options(Layout(library=open_library(tmp_path / "info.jsonl", Limits(), print)))
    (record,) = read_keeping(tmp_path / "log.jsonl", ["question", "task_type"], options)
    assert record.meta == {"question": "What?", "task_type": "QA"}


def test_a_key_that_no_record_has_is_refused(check, log, tmp_path, monkeypatch):
    for key, hint in [("modle", "is it 'model'?"), ("plan", "is it 'user.plan'?"), ("zz", "the first has 'question'")]:
        status, _, err = check("--keep", key, "-o", tmp_path / "out.jsonl", "--detector", "never loaded")
        assert (status, f"no record has a value to keep under {key!r}; {hint}" in err) == (2, True)
    assert list(tmp_path.iterdir()) == [log]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(json.dumps(LOG[0]).encode()))))
    status, out, err = check("--keep", "modle", "--format", "jsonl", file="-")
    assert (status, lines(out)[0]["meta"], "'modle'" in err) == (2, {"modle": None}, True)
    assert "add only to JSON Lines" in check("--keep", "model")[2]


def test_csv_has_a_column_for_each_key_and_a_row_for_each_source(check):
    rows = list(csv.DictReader(io.StringIO(check(*KEEP, "--keep", "user", "--keep-text", "--format", "csv")[1])))
    assert {(row["id"], row["meta.model"], row["meta.user"], row["question"]) for row in rows} == {
        ("a", "'@small", '{"plan": "free"}', "What?"),
        ("b", "large", '{"plan": "paid"}', ""),
        ("c", "large", "", "What?"),
    }
    assert [row["evidence"] for row in rows if row["kind"] == "source"] == SOURCES * 2


def test_parquet_keeps_types_and_a_stopped_run_resumes_only_with_its_keys(check, tmp_path, monkeypatch):
    output, keep = tmp_path / "out.parquet", Journal.keep
    options = ["-o", output, *KEEP, "--keep", "ms", "--keep", "user", "--keep-text"]

    def stop_at_the_last(self, outcome):
        if outcome.id == "c":
            raise KeyboardInterrupt
        keep(self, outcome)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "keep", stop_at_the_last)
        assert check(*options)[0] == 130
    assert "another choice of options" in check(*options[:-1], "--resume")[2]
    check(*options, "--resume")
    rows = pyarrow.parquet.read_table(output).to_pylist()
    assert rows[0]["meta"] == METAS[0] | {"ms": 12.0, "user": '{"plan": "free"}'}
    assert [row["meta"]["ms"] for row in rows] == [12.0, 7.5, None]
    assert [source["text"] for source in rows[2]["sources"]] == SOURCES


def test_a_ray_worker_gives_back_what_is_kept(log, verifier_file, monkeypatch):
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)
    batch = Batch(1, list(read_keeping(log, ["model", "user.plan"], Options())))
    worker = ray_engine._RayWorker({"detector": verifier_file, "keep_text": True, "limits": {"sources": 2}}, {}, 1, int)
    outcomes = ray_engine._OUTCOMES.validate_json(worker({"batch": ray_engine._BATCH.dump_json(batch)})["outcomes"])
    assert ([one.meta for one in outcomes], outcomes[0].answer) == (METAS, RECORD["answer"])


def test_a_checker_keeps_the_same_and_warns_of_a_key_that_it_never_saw(verifier_file):
    checker = Checker(verifier_file, keep=["model", "user.plan"], keep_text=True, limits={"sources": 2})
    with pytest.warns(UserWarning, match="no record has a value to keep under 'user.plan'"):
        assert checker.check(LOG[2]).meta == METAS[2]
    with pytest.warns(UserWarning, match="'user.plan'"):
        assert [one.meta for one in checker.check_many([LOG[2] | {"sources": SOURCES * 2}])] == METAS[2:]
    with warnings.catch_warnings(action="error"):
        assert [one.meta for one in checker.check_many(LOG[::-1])] == METAS[::-1]
        assert checker.check(LOG[0], id="other").meta == METAS[0]
    stream = checker.stream([RECORD["answer"]], sources=SOURCES)
    assert "".join(stream)
    assert stream.result.answer == RECORD["answer"]
    with pytest.raises(CitetraceError, match="a key to keep"):
        Checker("never loaded", keep=[""])
