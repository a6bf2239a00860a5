"""Citations of files and pages, with a detector that goes by shared words."""

import pytest

from citetrace import Checker
from citetrace.io.records import Record

A, B, C = "The house table window garden book water", "The river money forest trunk tree bank", "The car place food"
TEXT = f"{A}.\n\n{B}.\n\n"
BOOK = {"id": "1", "file": "book.pdf", "text": TEXT, "page_starts": [0, TEXT.index(B), len(TEXT)]}
OTHERS = [
    {"id": "2", "file": "car.docx", "text": f"{C}."},
    {"id": "3", "file": "scan.pdf", "text": "", "unreadable": "it is scanned"},
]


@pytest.fixture(scope="module")
def check(detector_file):
    checker = Checker(detector_file)
    return lambda answer, *sources: checker.check(Record(sources=[*sources] or [BOOK, *OTHERS], answer=answer))


@pytest.mark.parametrize("marker", ["[book.pdf]", "[book.pdf, p. 2]", "(book.pdf, pp. 1-2)", "[1, page 2]"])
def test_evidence_gives_its_file_and_page(check, marker):
    result = check(f"{B} {marker}.")
    evidence = result.citations[0].evidence
    assert (result.passed, evidence.file, evidence.page, evidence.of(TEXT)) == (True, "book.pdf", 2, f"{B}.")


@pytest.mark.parametrize(
    ("marker", "verdict"),
    [("book.pdf, p. 1", "wrong_source"), ("car.docx, p. 1", "wrong_source"), ("book.pdf, p. 9", "no_such_source")],
)
def test_a_wrong_page_or_file_is_found_and_repaired(check, marker, verdict):
    result = check(f"{B} [{marker}].")
    assert (result.citations[0].verdict, result.text("drop")) == (verdict, f"{B} [book.pdf, p. 2].")
    assert ("book.pdf has no page 9; it has 3" in result.warnings) == (verdict == "no_such_source")


def test_a_page_is_also_known_by_its_printed_number(check):
    assert check(f"{B} [book.pdf, p. 341].", BOOK | {"page_labels": ["340", "341", "342"]}).passed


def test_a_sentence_over_a_page_break_is_on_both_pages(check):
    book = BOOK | {"page_starts": [0, TEXT.index("forest")]}
    assert [check(f"{B} [book.pdf, p. {page}].", book).passed for page in (1, 2)] == [True, True]


def test_a_name_stands_for_all_the_chunks_of_its_document_or_for_those_on_a_page(check):
    chunks = [{"id": n, "file": "book.pdf", "page": n, "text": f"{text}."} for n, text in ((1, A), (2, B))]
    assert check(f"{B} [book.pdf].", *chunks).citations[0].evidence.page == 2
    assert check(f"{B} [book.pdf, p. 1].", *chunks).repaired == f"{B} [book.pdf, p. 2]."


@pytest.mark.parametrize(
    ("marker", "reason", "warnings"),
    [
        ("[scan.pdf]", "unreadable_source", []),
        ("[book.pdf, p. 3]", "empty_page", []),
        ("[car]", "ambiguous_source", ["“car” could be any of car.docx, car.txt"]),
    ],
)
def test_what_cannot_be_read_is_unchecked_with_its_cause(check, marker, reason, warnings):
    result = check(f"{C} {marker}.", BOOK, *OTHERS, {"id": "4", "file": "car.txt", "text": f"{C}."})
    assert (result.status, result.citations[0].reason) == ("unchecked", reason)
    assert result.warnings == ["scan.pdf was not read: it is scanned", *warnings]


def test_an_added_citation_has_its_page(check):
    text = check(f"{A} (book.pdf, p. 1). {B}.").text(add_citations=True)
    assert text == f"{A} (book.pdf, p. 1). {B} (book.pdf, p. 2)."
