"""The text that a reader is shown, with a detector that goes by shared words."""

import json

import pytest

from citetrace import Checker, CitetraceError, Result

A, B = "The house table window garden book water", "The river money forest trunk tree bank"
X = "Purple zebras juggle quietly"
SOURCES = [f"The drug town firm. {A}.", f"{B}.", "The car place person food."]


def filled(template):
    return template.replace("A", A).replace("B", B).replace("X", X)


@pytest.fixture(scope="module")
def check(detector_file):
    checker = Checker(detector_file)
    return lambda template, **more: checker.check(**{"sources": SOURCES, "answer": filled(template)} | more)


@pytest.mark.parametrize(
    ("answer", "marked", "dropped", "kept"),
    [
        ("A [1]. X [1]. B [2].", "A [1]. X [1]. [unverified] B [2].", "A [1]. B [2].", "A [1]. X [1]. B [2]."),
        ("A [3]. X.", "A [1]. X. [unverified]", "A [1].", "A [1]. X."),
        ("A [1][3].", "A [1][3]. [unverified: 3]", "A [1].", "A [1][3]."),
        ("A [9, 1].", "A [9, 1]. [unverified: 9]", "A [1].", "A [9, 1]."),
        ("A [3], [1], [8].", "A [3], [1], [8]. [unverified: 3, 8]", "A [1].", "A [3], [1], [8]."),
        ("A [3](http://c.example).", "A [1].", "A [1].", "A [1]."),
        ("X. [1] A. [1]", "X. [1] [unverified] A. [1]", "A. [1]", "X. [1] A. [1]"),
        ("X.\n[1]\n\nA [1].", "X. [unverified]\n[1]\n\nA [1].", "A [1].", "X.\n[1]\n\nA [1]."),
        ("A [3-1].", "A [3-1]. [unverified]", "", "A [3-1]."),
    ],
)
def test_citations_are_repointed_and_the_rest_is_marked_dropped_or_kept(check, answer, marked, dropped, kept):
    result = Result.model_validate_json(check(answer).to_json())
    assert [result.text(), result.text("drop"), result.text(on_flag="keep")] == [*map(filled, (marked, dropped, kept))]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Facts:\n\n- A [1].\n- X [1].\n- B [2].\n", "Facts:\n\n- A [1].\n- B [2].\n"),
        ("- X [1]. A [1].\n- B [2]. X [2].", "- A [1].\n- B [2]."),
        ("1. X [1].\n2. A [1].\n3. X.\n4. B [2].", "1. A [1].\n2. B [2]."),
        ("1. X [1].\n1. A [1].\n1. B [2].", "1. A [1].\n1. B [2]."),
        ("1. X [1].\n\n2. A [1].\n\nNext:\n\n1. B [2].\n2. A [1].", "1. A [1].\n\nNext:\n\n1. B [2].\n2. A [1]."),
        ("- A [1].\n- X [1].\n  - B [2].\n    - A [1].", "- A [1].\n- B [2].\n  - A [1]."),
        ("| k | v |\n|---|---|\n| X | [1] |\n| A | [1] |\n\nB [2].", "| k | v |\n|---|---|\n| A | [1] |\n\nB [2]."),
        ("| X [1] | v |\n|---|---|\n| A | [1] |", "| | |\n|---|---|\n| A | [1] |"),
        ("A [1].\n\nX [1].\n\nB [2].", "A [1].\n\nB [2]."),
        ("A [1].\r\n\r\nX [1].\r\n\r\nB [2].", "A [1].\r\n\r\nB [2]."),
        ("> X [1].\n> A [1].", "> A [1]."),
        ("**A [1]. X [1].** B [2].", "**A [1].** B [2]."),
        ("**X [1]. A [1].** B [2].", "**A [1].** B [2]."),
        ("*X [1]. A [1].* B [2].", "*A [1].* B [2]."),
        ("~~X [1]. A [1].~~", "~~A [1].~~"),
        ("A [1]. (X [1]. B [2].)", "A [1]. (B [2].)"),
        ("A [1]. (X [1].) *X [1].* B [2].", "A [1]. B [2]."),
        ("X `*a` a_b 2 * 3 [1]. A [1].", "A [1]."),
        ("1. A [1].\n2. X [1].\n   B [2].\n3. A [1].", "1. A [1].\n2. B [2].\n3. A [1]."),
        ("1. X.\n2. X [1].\n\n   B [2].\n3. A [1].", "1. B [2].\n2. A [1]."),
        ("- X [1].\n\t- A [1].\n- B [2].", "- A [1].\n- B [2]."),
        ("X [1].\n```\n1. a\n\n\n2. b\n```", "```\n1. a\n\n\n2. b\n```"),
    ],
)
def test_dropping_leaves_markdown_well_formed(check, answer, expected):
    assert check(answer).text("drop") == filled(expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("A. X.", "A [1]. X."),
        ("A [Source: 1]. B.", "A [Source: 1]. B [Source: 2]."),
        ("B. A.[1]", "B.[2] A.[1]"),
        ("A.¹ B.", "A.¹ B.²"),
        ("A [1](http://a.example). B", "A [1](http://a.example). B [2]"),
    ],
)
def test_a_supported_sentence_gets_a_citation_in_the_answers_style(check, answer, expected):
    result = check(answer)
    assert (result.text("keep", add_citations=True), result.text("keep")) == (filled(expected), filled(answer))


@pytest.mark.parametrize(
    ("answer", "status", "score"),
    [
        ("A [1]. I have passed this to a colleague.", "passed", 1),
        ("A [1]. X.", "flagged", 0.5),
        ("A [3-1]. X.", "flagged", 0),
        ("A [1]. B [3-1].", "unchecked", 0.5),
        ("B [3-1].", "unchecked", None),
        ("I don't know. I have passed this to a colleague.", "abstained", None),
        ("I don't know, but X.", "flagged", 0),
        ("```\nX\n```", "unchecked", None),
        ("", "unchecked", None),
    ],
)
def test_status_and_score_sum_up_the_verdicts(check, answer, status, score):
    result = check(answer)
    assert (result.status, result.score, result.passed) == (status, score, status == "passed")
    assert [claim.text for claim in result.claims] == [claim.of(filled(answer)) for claim in result.claims]


def test_a_result_that_was_stored_without_them_has_a_status_and_a_score(check):
    stored = json.loads(check("A [1]. X.").model_dump_json(exclude={"status", "score", "parts"}))
    result = Result.model_validate(stored)
    assert (result.status, result.score) == ("flagged", 0.5)
    with pytest.raises(CitetraceError, match="check the answer again"):
        result.text()


def test_without_verdicts_on_claims_a_sentence_stands_or_falls_with_its_citations(detector_file):
    result = Checker(detector_file, citations_only=True).check(sources=SOURCES, answer=filled("A [1]. X [1]. X."))
    assert (result.text("drop"), result.score) == (filled("A [1]. X."), None)


def test_an_unknown_treatment_is_refused(check):
    with pytest.raises(CitetraceError, match="on_flag must be"):
        check("A [1].").text("hide")
