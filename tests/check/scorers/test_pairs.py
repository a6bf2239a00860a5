"""What the entailment model is given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.check.answers import Answer
from citetrace.check.retrieval import Retriever
from citetrace.check.scorers.verifier import make_pair
from citetrace.io.records import Record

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
        (
            "Within 30 days [1].",
            'The text states that the answer to the question "Can I return it?" is Within 30 days.',
        ),
        ("Yes, 30 days [1].", "Can I return it? Yes, 30 days."),
        ("Not covered:\n- theft [1]", "Not covered: theft."),
        ("Not covered:\n- Outdoors:\n  - hail\n- theft [1]", "Not covered: theft."),
        ("## Pro plan\n- 50 GB [1]", "Pro plan: 50 GB."),
        ("| Plan | Fee |\n|---|---|\n| Basic | $5 [1] |", "Plan: Basic; Fee: $5."),
        ("| Plan | Fee |\n|---|---|\n| | $5 [1] |", "Fee: $5."),
        ("| | Fee [2] |\n|---|---|\n| Basic | $5 [1] |", "Basic; Fee: $5."),
        ("| Plan | Fee |\n|---|---|\n| Pro | $5 |\n\nUse a | b to pipe [1].", "Use a | b to pipe."),
        ("| Item | Basic | Pro |\n|---|---|---|\n| Fee | $5 [1] | $9 [2] |", "Pro: $9."),
        ("**Not covered:**\n- theft [1]", "Not covered: theft."),
    ],
)
def test_a_fragment_is_completed(answer, hypothesis):
    assert pairs(answer, question="Can I return it?")[-1].hypothesis == hypothesis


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


@pytest.mark.parametrize("answer", ["Aspirin [1] and ibuprofen [2] cause ulcers.", "According to [1], it is $5 [2]."])
def test_an_opening_that_states_nothing_is_no_part(answer):
    assert pairs(answer)[0].hypothesis == answer.replace(" [1]", "").replace(" [2]", "")


@pytest.mark.parametrize(
    ("plain", "dressed"),
    [
        ("It takes five days. [1] We open at nine [2].", "It takes five days. 🎉 [1] We open at nine [2]."),
        ("Excluded:\n- Damage caused by flooding of the cellar or by sewers [1]", None),
    ],
)
def test_markup_around_a_marker_or_a_lead_in_changes_nothing(plain, dressed):
    dressed = dressed or plain.replace("Excluded:", "**Excluded:**")
    first, second = ([(one.premise, one.hypothesis) for one in pairs(text)] for text in (plain, dressed))
    assert first == second


def test_a_bound_is_not_written_as_an_equation():
    source = ["Delivery takes 20 days."]
    assert pairs("Every one of your parcels arrives in under 30 days [1].", source)[0].premise == source[0]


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
