import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.formats.jsonl import read_records
from citetrace.records import Failure, LabelledRecord, Record, validate_or_fail

GOOD = {"id": "a", "sources": [{"id": "1", "text": "Café\u2028au lait"}], "answer": "Oui [1]."}
LINE = json.dumps(GOOD, ensure_ascii=False)


def read(tmp_path, content, shape=Record):
    (tmp_path / "in.jsonl").write_bytes(content)
    return list(read_records(tmp_path / "in.jsonl", shape))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n \n"])
def test_files_as_editors_save_them(tmp_path, encoding, ending):
    assert read(tmp_path, f"{LINE}{ending}{LINE}".encode(encoding)) == [Record(**GOOD)] * 2


@pytest.mark.parametrize(
    ("line", "error"),
    [
        (b'{"id": "b", "answer": "cut', "broken JSON at column 23: unterminated string"),
        (b'{"answer": "x"}', "missing field 'sources'"),
        (
            b'{"sources": [{"id": 1, "text": 5}], "answer": "x"}',
            "field 'sources[0].text': input should be a valid string",
        ),
        (b'{"sources": [{"id": 1}, {"id": "1"}], "answer": "x"}', "field 'sources': two sources have the id '1'"),
        (b'{"sources": [{"id": 2}, {"text": "x"}], "answer": "x"}', "missing field 'sources[1].id'"),
        (b'{"sources": [], "answer": "Caf\xe9"}', "field 'answer': character 4 is not valid UTF-8"),
        (b'{"id": "\\ud800", "sources": [], "answer": ""}', "field 'id': character 1 is not valid UTF-8"),
        (b"[1]", "expected an object with sources and an answer, not list"),
        (b"[" * 100_000, "the JSON is nested too deeply or has a huge number"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_spares_its_neighbours(tmp_path, line, error):
    before, failure, after = read(tmp_path, b"\n".join([LINE.encode(), b"", line, LINE.encode()]))
    assert before == after == Record(**GOOD)
    assert json.loads(failure.to_json())["error"] == f"line 3: {error}"


def test_short_forms_of_sources():
    assert [(s.id, s.text) for s in Record(sources="One text", answer="").sources] == [("1", "One text")]
    assert [s.id for s in Record(sources=["a", {"text": "b"}], answer="").sources] == ["1", "2"]
    assert [s.id for s in Record(sources=[{"id": 0}, {"id": 2.0}], answer="").sources] == ["0", "2"]


def test_a_label_must_point_at_its_id(tmp_path):
    line = json.dumps(GOOD | {"labels": [{"start": 4, "end": 7, "source": "1", "support": "none"}]}).encode()
    assert "answer[4:7] is not its source's id" in read(tmp_path, line, LabelledRecord)[0].error
    assert read(tmp_path, line) == [Record(**GOOD)]


KEYS = st.sampled_from(["id", "question", "sources", "answer", "text", "title", "prompt"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
)


@given(JSON | st.fixed_dictionaries({"answer": st.text(), "sources": JSON, "id": JSON}))
def test_any_json_is_a_record_or_a_failure_that_names_its_place(data):
    outcome = validate_or_fail(data, Record, "line 1")
    assert outcome.error.startswith("line 1: ") if isinstance(outcome, Failure) else outcome.answer == data["answer"]
