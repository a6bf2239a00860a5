import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace.errors import CitetraceError
from citetrace.io.files import Options, read_column, read_records
from citetrace.io.records import Failure, LabelledRecord, Limits, Record, fail, validate
from citetrace.io.shapes import Layout
from citetrace.io.tables import write_rows

GOOD = {"id": "a", "sources": [{"id": "1", "text": "Café\u2028au lait"}], "answer": "Oui [1]."}
LINE = json.dumps(GOOD, ensure_ascii=False)


def read(tmp_path, content, shape=Record, name="in.jsonl", **options):
    (tmp_path / name).write_bytes(content)
    return list(read_records(tmp_path / name, shape, Options(**options)))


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
        (b'{"sources": [], "answer": "\xc3\xa9t\xe9"}', "field 'answer': character 3 is not valid UTF-8"),
        (b'{"id": "\\ud800", "sources": [], "answer": ""}', "field 'id': character 1 is not valid UTF-8"),
        (b'{"a": ' + b"[" * 60 + b"]" * 60 + b"}", "over the limit of 50 for nesting; raise it with --max nesting=N"),
        (b"[1]", "expected an object with sources and an answer, not list"),
        (b"[" * 100_000, "the JSON is nested too deeply or has a huge number"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_and_spares_its_neighbours(tmp_path, line, error):
    before, failure, after = read(tmp_path, b"\n".join([LINE.encode(), b"", line, LINE.encode()]))
    assert before == after == Record(**GOOD)
    assert json.loads(failure.to_json())["error"] == f"line 3: {error}"


ROWS = [
    {"id": 7, "question": "Où?", "sources": ['It\'s "one", €5;\nor two', "Café " * 30], "answer": "Oui [1],\nnon [2]."},
    {"id": 8, "question": "When?", "sources": ["Now"], "answer": "Now [1]."},
]


def table(cell=json.dumps, header=tuple(ROWS[0]), above="", **dialect):
    text = io.StringIO(above)
    text.seek(len(above))
    rows = [[cell(value) if isinstance(value, list) else value for value in row.values()] for row in ROWS]
    csv.writer(text, **dialect).writerows([header, rows[0], [], [""] * 4, rows[1]])
    return text.getvalue()


FILES = {
    "array.json": json.dumps(ROWS).encode(),
    "indented.json": json.dumps(ROWS, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"args": {"k": [1]}, "data": ROWS}, indent=1).encode(),
    "wrapped-on-one-line.json": json.dumps({"args": {}, "data": ROWS}).encode(),
    "one-after-another.json": "".join(json.dumps(row, indent=1) for row in ROWS).encode(),
    "columns.json": pd.DataFrame(ROWS).to_json().encode(),
    "log.jsonl.gz": gzip.compress("\n".join(map(json.dumps, ROWS)).encode()),
    "pandas.csv": pd.DataFrame(ROWS).astype({"id": float}).to_csv().encode(),
    "numpy.csv": table(lambda value: str(np.array(value, dtype=object))).encode(),
    "excel.csv": table(repr, delimiter=";", above="My answers;;\r\n\r\n").encode("cp1252"),
    "bom.csv": table(header=["ID", " Question", "SOURCES", "Answer "]).encode("utf-8-sig"),
    "unicode.txt": table(delimiter="\t").encode("utf-16"),
    "rows.parquet": pd.DataFrame(ROWS).to_parquet(),
}


@pytest.mark.parametrize("name", FILES)
def test_every_kind_of_file_gives_the_same_records(tmp_path, name):
    assert read(tmp_path, FILES[name], name=name) == [Record(**row) for row in ROWS]


def test_a_document_larger_than_the_buffer_is_read_up_to_where_it_breaks(tmp_path):
    rows = [{"id": n, "sources": ["word " * n * 900], "answer": "x"} for n in range(50)]
    *records, failure = read(tmp_path, json.dumps(rows, indent=1)[:-20].encode(), name="in.json")
    assert records == [Record(**row) for row in rows[:49]]
    assert failure.error.startswith("record 50: broken JSON at line 350")


def test_a_log_whose_first_line_is_cut_loses_only_that(tmp_path):
    failure, *rest = read(tmp_path, f"{LINE[:30]}\n{LINE}\n{LINE}".encode(), name="app.log")
    assert (failure.error[:7], rest) == ("line 1:", [Record(**GOOD)] * 2)


def test_windows_1252_is_warned_of(tmp_path):
    read(tmp_path, FILES["excel.csv"], name="in.csv", warn=(warnings := []).append)
    assert warnings == [f"{tmp_path / 'in.csv'} is not UTF-8, so it is read as Windows-1252"]


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("\"['a', 'b\",x", "opens like a list"),
        ("\"['a' ... 'z']\",x", "opens like a list"),
        ("\"['a', __import__('os').getcwd]\",x", "opens like a list"),
        ('"a,b', "broken CSV"),
        ("a,b,c", "3 cells under 2 columns"),
        ("a,", "missing field 'answer'"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_next(tmp_path, row, error):
    failure, good = read(tmp_path, f"sources,answer\n{row}\n[1] is text,b".encode(), name="in.csv")
    assert (failure.error[:6], good.sources[0].text) == ("row 2:", "[1] is text")
    assert error in failure.error


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"a,b\n1,2", "name them with --field"),
        (b"answer,Answer,sources\n1,2,3", "two columns are named"),
        (FILES["log.jsonl.gz"][:-30], "gzip data is damaged"),
        (FILES["rows.parquet"][:-30], "broken Parquet"),
    ],
    ids=["no header", "twice", "gzip", "parquet"],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, error):
    with pytest.raises(CitetraceError, match=f"in.csv: .*{error}"):
        read(tmp_path, content, name="in.csv")


def test_rows_that_several_stray_quotes_swallowed_are_read_in_order(tmp_path):
    found = read(tmp_path, b'sources,answer\n"a,1\nb,2\n"c,3\nd,4\ne,5', name="in.csv")
    assert [one.error[:5] if isinstance(one, Failure) else one.answer for one in found] == [
        "row 2",
        "2",
        "row 4",
        "4",
        "5",
    ]


def test_a_sheets_column_is_read_and_surplus_cells_pass_only_if_not_strict(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("Title\nKey,Score\na,\nb,7,5\nkey,score\nc, 3")
    assert list(read_column(path, "score", print, strict=False)) == [
        (f"{path}: row 4", "b", "7"),
        (f"{path}: row 6", "c", "3"),
    ]
    with pytest.raises(CitetraceError, match="row 4: 3 cells under 2 columns"):
        list(read_column(path, "score", print))


def test_written_text_is_never_a_formula_and_numbers_stay_numbers():
    write_rows(text := io.StringIO(), [["=1+1", " -x", -1.5, None, "a-b"]], delimiter=";")
    assert text.getvalue() == "'=1+1;' -x;-1.5;;a-b\r\n"


def test_columns_can_be_named(tmp_path):
    layout = Layout({"answer": "Bot said", "sources": "chunks"}, first_id=0)
    (record,) = read(tmp_path, b"answer,bot said,chunks\ngold,A [0].,Text", name="in.csv", layout=layout)
    assert (record.answer, record.sources[0].id) == ("A [0].", "0")


def test_an_overlong_line_is_refused_and_passed_over(tmp_path):
    failure, good = read(tmp_path, f"{LINE * 3000}\n{LINE}".encode(), limits=Limits(characters=100))
    assert (failure.error[:35], good) == ("line 1: over the limit of 100 for c", Record(**GOOD))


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
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=60)
@given(JSON | st.fixed_dictionaries({"answer": st.text(), "sources": JSON, "id": JSON}))
def test_any_json_is_a_record_or_a_failure(data):
    try:
        assert validate(data, Record).answer == data["answer"]
    except CitetraceError as error:
        assert json.loads(fail(data, f"line 1: {error}").to_json())["error"].startswith("line 1: ")  # noqa: PT017
