"""A report against its documents, with a detector that goes by shared words."""

import json

import pytest
from made_documents import column, docx, paragraph, pdf

from citetrace import Checker, CitetraceError

A, B, C = "The house table window garden book water", "The river money forest trunk tree bank", "The car place food"
LINES = [f"{A} (book.pdf, p. 2).", f"{B} [1].", f"{C} [1].", "References", "1. https://a.example/car"]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "sources").mkdir()
    (folder / "book.pdf").write_bytes(pdf([column([f"{A}."]), column([f"{B}."])]))
    (folder / "page.html").write_text(f'<link rel="canonical" href="https://a.example/car"><p>{C}.</p>')
    return folder


@pytest.fixture(scope="module")
def checker(detector_file):
    return Checker(detector_file)


@pytest.mark.parametrize("name", ["report.md", "report.docx"])
def test_a_wrong_page_and_a_wrong_file_are_found(name, folder, tmp_path, citetrace, detector_file, checker):
    report = tmp_path / name
    report.write_bytes(docx("".join(map(paragraph, LINES))) if name.endswith("docx") else "\n\n".join(LINES).encode())
    _, out, _ = citetrace("check", report, "--sources", folder, "--detector", detector_file, "--format", "jsonl")
    found = [(one["verdict"], one["evidence"]["file"], one["evidence"]["page"]) for one in json.loads(out)["citations"]]
    assert found == [("wrong_source", "book.pdf", 1), ("wrong_source", "book.pdf", 2), ("ok", "page.html", None)]
    for sources in (folder, sorted(folder.iterdir())):
        assert checker.check(sources=sources, answer=report).repaired == json.loads(out)["repaired"]


def test_one_document_may_be_the_sources(folder, tmp_path, citetrace, detector_file):
    (report := tmp_path / "report.txt").write_text(f"{A} and the garden window and the table\nand the house [1].")
    arguments = ["--sources", folder / "book.pdf", "--detector", detector_file, "--format", "jsonl"]
    result = json.loads(citetrace("check", report, *arguments)[1])
    assert (len(result["claims"]), result["citations"][0]["evidence"]["page"]) == (1, 1)  # its wrapped lines are joined


def test_paths_stand_beside_other_sources_and_in_streams(folder, checker):
    sources, answer = [f"{A}.", folder / "page.html"], f"{A} [1]. {C} [2]."
    assert next(checker.check_many([{"sources": sources, "answer": answer}])).passed
    assert "".join(checker.stream(answer, sources=sources, on_flag="drop")) == answer


def test_a_records_own_text_opens_no_file(folder, checker):
    path = str(folder / "page.html")
    for source in (path, {"file": path, "url": (folder / "page.html").as_uri()}):
        assert not checker.check(sources=[source], answer=f"{C} [1]({path}).").passed


def test_a_missing_path_is_named(folder, checker):
    with pytest.raises(CitetraceError, match=r"absent\.pdf: no such file"):
        checker.check(sources=[folder / "absent.pdf"], answer=f"{A} [1].")
