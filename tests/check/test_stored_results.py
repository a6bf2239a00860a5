import gzip
import json
from pathlib import Path

import pytest
from made_results import result

from citetrace import CitetraceError, Failure, Result
from citetrace.check.stored_results import kept_record, read_results

RELEASED = Path(__file__).parent.parent / "released/fixtures"
LINE = (RELEASED / "shipped/default.jsonl").read_text().splitlines()[0]
FAILED = '{"id": null, "error": "line 2: broken JSON"}'


@pytest.mark.parametrize(
    "content",
    [
        f"{LINE}\n{FAILED}\n".encode(),
        f"\r\n{LINE}\r\n\r\n{FAILED}".encode("utf-16"),
        gzip.compress(f"{LINE}\n{FAILED}\n".encode("utf-8-sig")),
        json.dumps([json.loads(LINE), json.loads(FAILED)], indent=2).encode(),
    ],
    ids=["plain", "powershell", "gzip", "array"],
)
def test_results_are_read_however_they_were_saved(tmp_path, content):
    (tmp_path / "results.jsonl").write_bytes(content)
    expected = [Result.model_validate_json(LINE), Failure.model_validate_json(FAILED)]
    assert list(read_results(tmp_path / "results.jsonl")) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (f"{LINE}\n{LINE[:200]}", "line 2: broken JSON"),
        ('{"answer": "A [1].", "sources": ["A."]}', "line 1: not a result: it names no detector; results come from"),
        (f"{LINE}\n7", "line 2: not a result: expected an object"),
        (LINE.replace('"format_version":1', '"format_version":2'), "newer citetrace"),
        (LINE.replace('"wrong_source"', '"fine"', 1), r"line 1: not a result: field 'citations\[0\].verdict'"),
        (LINE.replace('"claim":0', '"claim":4'), "a claim that it does not have"),
        (LINE.replace('"risk":0.9814', '"risk":NaN'), "not between 0 and 1"),
        (LINE.replace("lighthouse", "\\ud800"), "not valid UTF-8"),
    ],
    ids=["empty", "cut", "a log", "a number", "newer", "verdict", "claim", "NaN", "surrogate"],
)
def test_what_is_no_result_is_refused_with_its_place(tmp_path, content, message):
    (tmp_path / "results.jsonl").write_text(content)
    with pytest.raises(CitetraceError, match=f"results.jsonl: .*{message}"):
        list(read_results(tmp_path / "results.jsonl"))


def test_a_kept_answer_is_not_used_once_its_spans_no_longer_fit():
    kept = result("a", "ok bad", question="Why?")
    assert kept_record(kept).answer == "The house stands 0 [1]. The house stands 1 [1]. "
    assert kept_record(kept.model_copy(update={"answer": "[redacted]"})) is None


def test_a_spreadsheet_of_verdicts_is_refused_with_the_way_to_results():
    with pytest.raises(CitetraceError, match=r"row 2: not a result.*-o results\.jsonl"):
        list(read_results(RELEASED / "journal/whole.csv"))
