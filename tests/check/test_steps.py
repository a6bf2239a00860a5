import pytest

from citetrace import Checker
from citetrace.check import checker as checking
from citetrace.check.answers import DEFAULT_PARSER

SOURCES = ["The house table window garden book water.", "The river money forest trunk."]
LINES = ["# Places", "The house table window [2].", "The river money forest.", "Thanks!", "- The drug town [1, 7]."]


@pytest.mark.parametrize("text", ["", "[1]", "\n".join(LINES * 3)], ids=["empty", "no claim", "long"])
def test_steps_grow_to_the_whole_result_and_read_nothing_twice(verifier_file, monkeypatch, text):
    checker, record, read = Checker(verifier_file), {"sources": SOURCES, "answer": text, "reference": SOURCES[1]}, []
    score = checking.score_together
    monkeypatch.setattr(checking, "score_together", lambda by, queries: (read.extend(queries), score(by, queries))[1])
    whole, at_once = checker.check(record), len(read)
    shares, results = zip(*checking.check_in_steps(checker, DEFAULT_PARSER.answer(record)), strict=True)
    assert (results[-1], shares[-1], len(read)) == (whole, 1, 2 * at_once)
    assert list(shares) == sorted(set(shares))
    assert all(one.claims == whole.claims[: len(one.claims)] for one in results)
    assert [one.reference_claims for one in results[:-1]] == [None] * (len(results) - 1)
    assert len(results) > len(whole.claims) / 2
