"""What the entailment model is given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.check.answers import Answer
from citetrace.check.scorers.pairs import make_pair
from citetrace.check.scorers.retrieval import Retriever
from citetrace.records import Record

SOURCES = ["Fees are low.", "Terms are long."]
SYNONYMS = ("money", "refund")


def embed(texts):
    """Knows one pair of synonyms."""
    return np.array([[any(word in text for word in SYNONYMS), 0] for text in texts], dtype=np.float32)


def pairs(text, sources=SOURCES, question="", tokens=200):
    answer = Answer.of(Record(question=question, sources=sources, answer=text))
    queries = map(answer.about_citation, answer.parsed.mentions)
    return [make_pair(q, Retriever(embed), lambda texts: [len(t.split()) for t in texts], tokens) for q in queries]


@pytest.mark.parametrize(
    ("answer", "hypothesis"),
    [
        ("Yes, 30 days [1].", "Can I return it? Yes, 30 days."),
        ("Not covered:\n- theft [1]", "Not covered: theft."),
        ("Not covered:\n- Outdoors:\n  - hail\n- theft [1]", "Not covered: theft."),
        ("## Pro plan\n- 50 GB [1]", "Pro plan: 50 GB."),
        ("| Plan | Fee |\n|---|---|\n| Basic | $5 [1] |", "Plan: Basic; Fee: $5."),
        ("| Plan | Fee |\n|---|---|\n| | $5 [1] |", "Fee: $5."),
    ],
)
def test_a_fragment_is_completed(answer, hypothesis):
    assert pairs(answer, question="Can I return it?")[0].hypothesis == hypothesis


def test_the_sentence_before_is_given_only_to_one_that_refers_back():
    rest = "renews every year on the day on which you first signed up [1]."
    referring, plain = (pairs(f"Pro is the best plan. {subject} {rest}")[0] for subject in ("It", "Basic"))
    assert (referring.premise, plain.premise) == ("Fees are low. Pro is the best plan.", "Fees are low.")
    assert referring.hypothesis.startswith("It renews")


def test_each_marker_vouches_for_its_own_part():
    first, second = pairs("The fee is small for members [1], while the term is long [2].")
    assert (first.hypothesis, second.hypothesis) == ("The fee is small for members.", "while the term is long.")
    assert second.premise == "Terms are long. The fee is small for members."
    assert {one.hypothesis for one in pairs("The fee is small and the term long [1][2].")} == {
        "The fee is small and the term long."
    }


def test_evidence_is_found_in_several_places_by_meaning_and_by_words():
    filler = "Boats leave hourly. " * 50
    source = f"{filler}A refund is given. {filler}Parcels travel by courier. {filler}"
    (pair,) = pairs("You get your money back, and a courier comes [1].", [source], tokens=8)
    assert pair.premise == "A refund is given. Parcels travel by courier."
    assert pair.passage.evidence.of(source) == "A refund is given."


def test_a_sum_that_follows_is_worked_out_in_the_premise():
    source = ["The fee is $40, and postage is $15."]
    right, wrong = (pairs(f"Altogether the order will cost you ${total} [1].", source)[0] for total in (55, 65))
    assert right.premise.endswith("= $55.")
    assert wrong.premise == source[0]


_DRESS = st.sampled_from(
    [
        "{}",
        "**{}**",
        "*{}*",
        "_{}_",
        "`{}`",
        "***{}***",
        "[{}](https://example.com/a.b?c=1)",
        "{} 🎉",
        "✅ {}",
        "{} 👍🏽",
    ]
)


@given(st.lists(_DRESS, min_size=5, max_size=5), st.sampled_from(["", "- ", "Note:\n1. "]))
def test_markup_changes_nothing_that_the_model_reads(dress, opening):
    def read(styles):
        words = [
            style.format(one)
            for style, one in zip(styles, ["The fee", "is", "5 euros", "It", "never rises"], strict=True)
        ]
        text = opening + "{} {} {} [1]. {} {} [2].".format(*words)
        found = pairs(text)
        for pair in found:
            assert all(text[at] == one for at, one in zip(pair.words.places, pair.words.text, strict=True))
        return [(pair.premise, pair.hypothesis) for pair in found]

    assert read(dress) == read(["{}"] * 5)
