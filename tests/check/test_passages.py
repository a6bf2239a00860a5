from hypothesis import given
from hypothesis import strategies as st

from citetrace.check.passages import choose_passage
from citetrace.check.retrieval import Indexed
from citetrace.io.records import Source

FILLER = "Boats leave the harbour every hour. " * 300


def indexed(*texts):
    return [Indexed(Source(id=number, text=text)) for number, text in enumerate(texts, start=1)]


def test_both_halves_of_a_claim_are_found_deep_in_long_sources():
    sources = indexed(
        f"{FILLER}It was built in 1874.", "The keeper left. " * 9 + f"{FILLER}Its tower is granite. {FILLER}"
    )
    passage = choose_passage("The keeper's granite tower was built in 1874", sources, 140)
    assert passage.quotes == ["It was built in 1874.", "The keeper left.", "Its tower is granite."]


def test_sources_that_fit_are_read_as_they_are():
    assert choose_passage("Anything", indexed("One.\n\n Two.", "Three."), 100).text == "One.\n\n Two.\n\nThree."


@given(
    st.lists(st.text("ab .\n", max_size=900).map("x{}".format), min_size=1, max_size=3), st.none() | st.integers(2, 900)
)
def test_every_quote_stands_where_its_origin_says(texts, characters):
    passage = choose_passage("ab ba", indexed(*texts), characters)
    assert passage.quotes == [origin.of(texts[int(origin.source) - 1]) for origin in passage.origins] != []
