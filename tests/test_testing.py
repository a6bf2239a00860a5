import pytest
from made_results import result

from citetrace import Checker, CitetraceError, testing
from citetrace.testing import assert_supported

SOURCES = ["The house table window garden book water.", "The river money forest trunk tree bank."]


def test_a_failure_reads_as_the_question_the_sentence_its_fault_and_the_evidence():
    with pytest.raises(AssertionError) as failure:
        assert_supported(result("a1", "ok wrong", question="Where\x1b?"))
    assert str(failure.value).splitlines() == [
        "The answer 'a1' is not supported by its sources.",
        "Question: Where\\x1b?",
        "Answer: The house stands 0 [1]. The house stands 1 [1]*.",
        "",
        "“The house stands 1”",
        "  [1] does not back it; [2] supports it (risk 0.90).",
        "  Closest in the sources: “The house.”",
    ]


@pytest.mark.parametrize(
    ("kinds", "options", "message"),
    [
        ("abstained", {}, "allow_abstention=True"),
        ("empty", {"allow_abstention": True}, "nothing to check"),
        ("ok unread", {}, "does not fit the model's window"),
        ("error", {}, "missing field 'answer'"),
        ("ok uncited", {"require_citations": True}, "no citation.\n“The house stands 1”"),
    ],
)
def test_what_was_not_shown_to_be_supported_fails(kinds, options, message):
    with pytest.raises(AssertionError, match=message):
        assert_supported(result(None, kinds), **options)


def test_what_may_pass_does_and_is_returned():
    assert assert_supported(result(None, "ok uncited")).passed
    assert assert_supported(result(None, "abstained"), allow_abstention=True).status == "abstained"


def test_an_answer_or_a_record_is_checked(verifier_file, monkeypatch):
    checker = Checker(verifier_file)
    assert assert_supported(f"{SOURCES[0][:-1]} [1].", SOURCES, checker=checker).passed
    monkeypatch.setattr(testing, "_default_checker", lambda: checker)
    with pytest.raises(AssertionError, match=r"There is no source \[7\]"):
        assert_supported({"answer": f"{SOURCES[0][:-1]} [7].", "sources": SOURCES})
    with pytest.raises(CitetraceError, match="sources"):
        assert_supported("An answer alone.")
