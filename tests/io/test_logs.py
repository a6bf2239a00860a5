"""Logs as evaluation tools, pandas and spreadsheets write them."""

import csv
import datetime
import gzip
import io
import json
import random
import zipfile
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest

from citetrace.errors import CitetraceError
from citetrace.io.chat import read_messages
from citetrace.io.files import Options, read_records
from citetrace.io.frameworks import read_documents
from citetrace.io.library import open_library
from citetrace.io.records import Failure, Limits, Record, Source
from citetrace.io.shapes import Layout, to_native, to_record

A, B = "The mill grinds rye.", "The café opens at nine."
TABLE = "| Day | Hour |\n|---|---|\n| Monday | 9 |"


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_records(tmp_path / name, Record, Options(**options)))


def sources(record):
    return {one.id: one.text for one in to_record({"answer": ""} | record, Layout()).sources}


@pytest.mark.parametrize(
    "record",
    [
        {"ID": 7, "Question": "What?", "sources": [{"id": "a", "text": A}], "answer": ""},
        {"id": 7, "question": "What?", "sources": [{"Id": "a", "Text": A}], "answer": ""},
        {"QID": 7, "userInput": "What?", "sources": [{"ID": "a", "TEXT": A}], "answer": ""},
        {"Id": 7, "QUESTION": "What?", "Sources": json.dumps({"Id": "a", "Text": A}), "Answer": ""},
    ],
)
def test_names_may_be_in_capitals(record):
    assert to_record(record, Layout()) == Record(id=7, question="What?", sources=[{"id": "a", "text": A}], answer="")


def test_a_key_that_is_a_sources_id_is_not_taken_for_its_text():
    assert sources({"sources": {"Body": A, "Mind": B}}) == {"Body": A, "Mind": B}


@pytest.mark.parametrize(
    "passages",
    [[A, B], [A, "", B], ["Mill | Home", B], [TABLE], [A, TABLE, B], [TABLE, TABLE], [f"{A}\n{TABLE}\n{B}", A]],
)
def test_deepeval_joins_passages_with_pipes(passages):
    assert list(sources({"retrieval_context": "|".join(passages)}).values()) == passages


def test_pipes_split_only_deepevals_fields():
    assert sources({"retrieval_context": f"{A} | {B}"}) == {"1": A, "2": B}
    assert sources({"contexts": "a|b"}) == {"1": "a|b"}
    named = [f"deepeval_source=a.pdf,deepeval_context={A}", SimpleNamespace(source="a.pdf", context=A)]
    assert [(one["text"], one["file"]) for one in read_documents(named, "", 1)] == [(A, "a.pdf")] * 2


@pytest.mark.parametrize(
    ("keys", "answer", "ids"),
    [
        (["x", "y"], "So [2].", ["1", "2"]),
        (["x", "y"], "So².", ["1", "2"]),
        (["x", "y"], "It takes 2 hours [y].", ["x", "y"]),
        (["x", "y"], "So.", ["x", "y"]),
        ([100, 205], "Take 100 mg (Source 2).", ["1", "2"]),
        ([100, 205], "So [205]. And [1].", ["100", "205"]),
        ([2, 9], "So [1]. And [2].", ["1", "2"]),
        (["x", "x"], "So [2].", ["1", "2"]),
        (["x", "x"], "So [x].", ["x"]),
    ],
)
def test_ragas_ids_give_way_to_positions_if_those_are_cited(keys, answer, ids):
    record = {"retrieved_contexts": [A, B], "retrieved_context_ids": keys, "response": answer}
    for given in (record, SimpleNamespace(**record)):
        assert [one.id for one in to_record(given, Layout()).sources] == ids


@pytest.mark.parametrize("field", ["sources", "contexts", "retrieval_context"])
def test_numbered_passages_in_one_cell(field):
    assert sources({field: f"[1] {A}\r\n\r\n[2]: {B}\nSee [3]."}) == {"1": A, "2": f"{B}\nSee [3]."}
    assert sources({field: f"[0] {A}\n[7] {B}"}) == {"0": A, "7": B}
    assert sources({field: f"Source 1: {A}\n[1] Lee\nSource 2: {B}"}) == {"1": f"{A}\n[1] Lee", "2": B}
    with pytest.raises(CitetraceError, match="repeat or are out of order"):
        sources({field: f"[1] {A}\n[1] Lee\n[2] {B}"})


@pytest.mark.parametrize(
    "cell",
    ["[1, 2] show it's so", "[1, 2] 3", "[1 2] show [3]", '["Rye"] is a song', "[2] said", f"{A}\n[1] Lee\n[2] Kim"],
)
def test_prose_that_opens_like_a_list_is_one_source(cell):
    assert sources({"sources": cell}) == {"1": cell}


@pytest.mark.parametrize("seed", range(3))
def test_tsv_reads_the_same_whether_or_not_its_writer_quotes(tmp_path, seed):
    chance = random.Random(seed)
    cells = ['"Rye," she said', '"Left open', 'It is 5"', "Plain", '"A" or "B"', 'So "it" is']
    rows = [chance.choices(cells, k=3) for _ in range(200)]
    csv.writer(quoted := io.StringIO(), delimiter="\t").writerows(rows)
    for body in (quoted.getvalue(), "\n".join(map("\t".join, rows))):
        records = read(tmp_path, "in.tsv", f"question\tsources\tanswer\n{body}")
        assert [[one.question, one.sources[0].text, one.answer] for one in records] == rows


FRAME = pd.DataFrame({"Asked": ["What?"] * 3, "Found": [[A], [A], [A, B]], "Bot said": ["So [1].", None, "And [2]."]})


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records", "list", "labelled"])
@pytest.mark.parametrize("names", [("input", "retrieval_context", "actual_output"), tuple(FRAME)])
def test_every_way_that_pandas_writes_json(tmp_path, orient, names):
    frame = FRAME.set_axis(names, axis="columns")
    if orient == "list":
        content = json.dumps(frame.to_dict("list")).replace("NaN", "null")
    else:
        content = frame.set_axis(list("abc")).to_json() if orient == "labelled" else frame.to_json(orient=orient)
    layout = Layout(dict(zip(["question", "sources", "answer"], names, strict=True)) if "Found" in names else {})
    first, failure, last = read(tmp_path, "in.json", content, layout=layout)
    assert (first.answer, failure.error, last.sources[1].text) == ("So [1].", "record 2: missing field 'answer'", B)


def test_cells_are_matched_by_their_index_and_a_missing_one_fails_only_its_record(tmp_path):
    columns = {"sources": {"0": A, "1": A, "2": B}, "answer": {"2": "And.", "0": "So."}}
    first, failure, last = read(tmp_path, "in.json", json.dumps(columns))
    assert (first.answer, failure.error, last.answer) == ("So.", "record 2: missing field 'answer'", "And.")


def test_one_record_with_lists_of_one_length_is_no_table(tmp_path):
    (record,) = read(tmp_path, "in.json", json.dumps({"sources": [A], "answer": [{"text": "So.", "citations": [0]}]}))
    assert record.attributions[0].source == "1"


def test_storms_article_with_its_references(tmp_path):
    pages = {"https://b": {"title": "Café", "snippets": [B, A]}, "https://a": {"title": "Mill", "snippets": [A]}}
    info = {"url_to_unified_index": {"https://b": 2, "https://a": 1}, "url_to_info": pages}
    (tmp_path / "url_to_info.json").write_text(json.dumps(info, indent=1))
    layout = Layout(library=open_library(tmp_path / "url_to_info.json", Limits(), print))
    assert read(tmp_path, "article.txt", "So.[2]", layout=layout)[0].sources == [
        Source(id=1, title="Mill", text=A, url="https://a"),
        Source(id=2, title="Café", text=f"{B}\n\n{A}", url="https://b"),
    ]


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Old" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def repacked(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheet1" in name else old.read(name))
    return file.getvalue()


HEADER = ["ID", "Sources", "Answer"]
BOOK = workbook(
    Log=[["My answers"], [], [None, *HEADER], [None, 7, f"[1] {A}_x000D_\n[2] {B}", 1874], [], [None, 8.0, repr([A])]]
)


@pytest.mark.parametrize(
    "content",
    [
        BOOK,
        gzip.compress(BOOK),
        repacked(BOOK, lambda xml: xml.replace(b"<sheetViews>", b'<dimension ref="A1"/><sheetViews>')),
    ],
    ids=["plain", "gzipped", "wrong size"],
)
def test_a_workbook_reads_as_its_csv_would(tmp_path, content):
    assert read(tmp_path, "log.xlsx", content) == [
        Record(id=7, sources=[A, B], answer="1874"),
        Failure(id="8", error="row 6: missing field 'answer'"),
    ]


def test_every_sheet_is_read_or_warned_of_and_so_is_a_full_cell(tmp_path):
    rows = [HEADER, [None, A, "So."]]
    content = workbook(Notes=[["Hello"]], May=rows, Old=rows, June=[HEADER, [None, "a" * 40_000, "So."]], Empty=[])
    records = read(tmp_path, "log.xlsx", content, warn=(warned := []).append)
    assert [one.id for one in records] == ["sheet 'May', row 2", "sheet 'June', row 2"]
    assert [("'Notes', 'Old'" in one, "cut short" in one) for one in warned] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (BOOK[:-200], "damaged"),
        (repacked(BOOK, lambda xml: xml[:-300]), "damaged"),
        (repacked(BOOK, lambda _: b" " * 200_000), "over the limit of 100,000 for unpacked"),
        (gzip.compress(BOOK + bytes(200_000)), "over the limit of 100,000 for unpacked"),
        (BOOK.replace(b"xl/", b"wd/"), "no .xlsx workbook"),
        (workbook(Log=[["a", "b"]]), "no sheet has a row that names the columns"),
        (workbook(Log=[[*HEADER, "answer"]]), "two columns are named"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old Office file, or has a password"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_workbook_that_cannot_be_read_says_why(tmp_path, content, error):
    with pytest.raises(CitetraceError, match=f"log.xlsx: .*{error}"):
        read(tmp_path, "log.xlsx", content, limits=Limits(unpacked=100_000))


@pytest.mark.parametrize(
    ("document", "origin"),
    [
        (
            {
                "page_content": A,
                "metadata": {"source": Path("a.pdf"), "page": 0, "page_label": "9", "creationdate": "2001"},
            },
            {"file": "a.pdf", "page": 1},
        ),
        (
            {"pageContent": A, "metadata": {"source": "https://a", "loc": {"pageNumber": 2}}},
            {"url": "https://a", "page": 2},
        ),
        (
            {"page_content": A, "metadata": {"Authors": "Lee, Kim", "Published": datetime.date(2020, 5, 1)}},
            {"author": "Lee, Kim", "year": "2020"},
        ),
        ({"node": {"text": A, "metadata": {"file_name": "a.pdf", "page_label": "3"}}}, {"file": "a.pdf", "page": 3}),
        ({"content": A, "meta": {"file_path": "in/a.pdf", "page_number": 3}}, {"file": "in/a.pdf", "page": 3}),
        (
            {"text": A, "Link": "https://a", "authors": [{"name": "Lee"}, "Kim"], "year": 2020, "page": "4"},
            {"url": "https://a", "author": "Lee; Kim", "year": 2020, "page": 4},
        ),
        ({"text": A, "source": "wiki", "page": "iv", "year": float("nan"), "url": 5}, {}),
    ],
)
def test_a_source_keeps_where_it_comes_from(document, origin):
    assert read_documents([document], "", 1) == [{"id": "1", "text": A} | origin]


def test_native_sources_pass_unchanged_and_unconverted():
    whole = {"id": "a", "title": "Mill", "text": A, "file": "a.pdf", "page_starts": (0, 4), "page_labels": ("i", "1")}
    others = {"url": "s3://docs/b.pdf", "author": "Lee", "year": "2020a", "page": 2, "unreadable": "it is a scan"}
    given = [whole, {"id": "b", "title": "", "text": ""} | others]
    objects = [Source(**one) for one in given]
    assert read_documents(given, "[Mill]", 1) == read_documents(objects, "", 1) == given
    for record in ({"sources": given, "answer": "", "createdAt": 1}, {"sources": objects, "answer": ""}):
        assert to_native(record, Layout()) is record
    assert to_record({"sources": [{"author": ["Lee", "Kim"]}], "answer": ""}, Layout()).sources[0].author == "Lee; Kim"


def test_a_prompts_chunks_that_share_an_id_are_one_source():
    prompt = f'<source id="1" url="https://a">{A}</source><source id="1">{B}</source>'
    (source,) = read_messages([{"role": "user", "content": prompt}])[1]
    assert (source["text"], source["url"]) == (f"{A}\n\n{B}", "https://a")
