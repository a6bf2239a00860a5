import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.check.scorers.signals.conflicts import conflict_summaries, find_conflicts
from citetrace.text.details import Detail
from citetrace.text.quantities import find_quantities


def at_odds(claim, *sentences, beside=()):
    found = find_conflicts(claim, sentences, beside=beside)
    firm = ("quantity_replaced", "quantity_misplaced", "name_replaced", "opening_replaced", "negation")
    return {claim[one.start : one.end] for one in found if one.summary in firm and one.strength > 0.3}


@pytest.mark.parametrize(
    ("claimed", "stated", "agrees"),
    [
        ("0.1 g", "100 mg", True),
        ("100 g", "100 mg", False),
        ("100 mg", "10 mg", False),
        ("$2.5 million", "2,500,000 dollars", True),
        ("€5", "$5", False),
        ("twenty-five days", "25 days", True),
        ("two weeks", "14 days", True),
        ("20 °C", "68°F", True),
        ("-5 °C", "5 °C", False),
        ("about 300", "312", True),
        ("300", "312", False),
        ("over 40%", "43 percent", True),
        ("around 1990", "1890", False),
        ("3.1 km", "3.14 km", True),
        ("in March", "in April", False),
        ("5:30 pm", "17:30", True),
    ],
)
def test_quantities_agree_when_converted_rounded_or_hedged(claimed, stated, agrees):
    (ours,), (theirs,) = find_quantities(claimed), find_quantities(stated)
    assert ours.agrees_with(theirs) == agrees


@pytest.mark.parametrize(
    ("claim", "source", "words"),
    [
        ("The usual dose is 100 mg daily", "The usual daily dose is 10 mg.", {"100 mg"}),
        ("The usual dose is 0.1 g daily", "The usual daily dose is 100 mg.", set()),
        ("Children take 100 mg", "Adults take 100 mg, and children take 10 mg.", {"100 mg"}),
        ("It opened on 4 March 2021", "It opened on 2021-03-04.", set()),
        ("It opened on 4 May 2021", "It opened on 2021-03-04.", {"May"}),
        ("The bridge was built by Anna Smith", "The bridge was built by Anna Jones.", {"Smith"}),
        ("Smith built the bridge", "Jones built the bridge.", {"Smith"}),
        ("The drug is not safe in pregnancy", "The drug is safe in pregnancy.", {"not"}),
        ("The drug is unsafe in pregnancy", "The drug is safe in pregnancy.", {"unsafe"}),
        ("The drug is unsafe in pregnancy", "The drug isn't safe in pregnancy.", set()),
        ("It runs without a keeper since 1989", "In 1989 its keeper left.", set()),
        ("Take it without food", "Take it with food.", {"without"}),
        ("The drug is safe", "The drug is safe, but it is not cheap.", set()),
    ],
)
def test_the_words_at_odds(claim, source, words):
    assert at_odds(claim, "Prices rose by 7% in Paris.", source) == words


def test_what_another_cited_source_backs_is_not_held_against_this_one():
    claim, source = "The tower opened in 1889 and is 330 metres tall", "The tower opened in 1889 after 26 months."
    assert conflict_summaries(find_conflicts(claim, [source]))[0] > 0.5
    assert conflict_summaries(find_conflicts(claim, [source], beside=["It is 330 metres tall."]))[0] == 0


WORDS = [
    "1",
    "0",
    "2,000.5",
    "-",
    "/",
    "mg",
    "°F",
    "a",
    "hundred",
    "million",
    "one",
    "May",
    "not",
    "İ",
    "ſ",
    "٣",
    "$",
    ":",
    " ",
    " to ",
]
TEXT = st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=12).map("".join)


@given(TEXT, TEXT)
def test_any_text_gives_strengths_from_0_to_1_and_spans_inside_the_claim(claim, source):
    for one in find_conflicts(claim, [source]):
        assert 0 <= one.strength <= 1.0001
        assert 0 <= one.start <= one.end <= len(claim)


@pytest.mark.parametrize("word", ["spam ", "1 ", "not spam "])
def test_a_repeated_word_is_compared_once(word, monkeypatch):
    compared, agrees_with = [], Detail.agrees_with
    monkeypatch.setattr(Detail, "agrees_with", lambda *both: compared.append(both) or agrees_with(*both))
    assert find_conflicts(word * 800, [word * 80] * 10)[0].strength == 1
    assert len(compared) <= 2000
