import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.text.claims import parse_answer
from citetrace.text.markers import mark


def cited(answer, ids=("1", "2", "3")):
    parsed = parse_answer(answer, ids)
    return [(mention.source, parsed.claims[mention.claim].text) for mention in parsed.mentions]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Safe [1][3].", [("1", "Safe"), ("3", "Safe")]),
        ("Safe [1, 2].", [("1", "Safe"), ("2", "Safe")]),
        ("Safe [Source: 12].", [("12", "Safe")]),
        ("Safe [Source: 1, Source: 2] [source 3].", [("1", "Safe"), ("2", "Safe"), ("3", "Safe")]),
        ("Safe [Source: wiki].", [("wiki", "Safe")]),
        ("It is safe. [2] It is cheap. [3]", [("2", "It is safe"), ("3", "It is cheap")]),
        ("It is safe.[2]It is cheap[3]", [("2", "It is safe"), ("3", "It is cheap")]),
        ("Dr. Li gave 3.5 mg [1] at noon. Then more [2]", [("1", "Dr. Li gave 3.5 mg at noon"), ("2", "Then more")]),
        ("剂量是100毫克[1]。它很便宜[2]！", [("1", "剂量是100毫克"), ("2", "它很便宜")]),
        ("Steps\n- Lay it flat [1]\n- Fold it [2]", [("1", "- Lay it flat"), ("2", "- Fold it")]),
        ("It is old.\n[1] says it is safe.\n[2]", [("1", "says it is safe"), ("2", "says it is safe")]),
        ("Use `x[1]` here [2].", [("2", "Use `x[1]` here")]),
        ("```\ny = [1, 2, 3]\n```\nIt is a list [2].", [("2", "It is a list")]),
        ("Big [1](http://a.com/b) and old [[2]](#note).", [("1", "Big and old"), ("2", "Big and old")]),
        ("Big ([1], [2]) and old [3] and [1].", [(source, "Big and old") for source in "1231"]),
        (
            'It is 5" long [1]. Take vitamin D [2]. It is 6" [3].',
            [("1", 'It is 5" long'), ("2", "Take vitamin D"), ("3", 'It is 6"')],
        ),
        ("It is in the U.S. [1] Rome is old [2].", [("1", "It is in the U.S"), ("2", "Rome is old")]),
        ("It is old [1].\n\n**References:**\n[1] Atlas, p. 3\n- [2] Guide", [("1", "It is old")]),
        ("In [2019] it rose by [5 mg] (source unknown) 【注】.", []),
        ("He left [sic] and [source needed] came back [].", []),
    ],
)
def test_each_citation_finds_its_claim(answer, expected):
    assert cited(answer) == expected


def test_any_sources_id_can_be_cited():
    assert cited("See it [fig-3, a b].", ids=["fig-3", "a b"]) == [("fig-3", "See it"), ("a b", "See it")]


@pytest.mark.parametrize(
    "marker",
    [
        "[1-3]",
        "[1，2]",
        "[^1]",
        "[doc1]",
        "[1,]",
        "[1 and 2]",
        "[Document 2]",
        "[S1]",
        "[1, p. 3]",
        "【4:0†source】",
        "(Source: 2)",
    ],
)
def test_a_marker_in_another_style_is_reported_not_ignored(marker):
    (mention,) = parse_answer(f"Safe {marker}.", ["1", "2", "3"]).mentions
    assert (mention.span, mention.source) == (None, marker[1:-1])


def test_the_asterisk_says_which_id_of_a_marker_is_doubtful():
    answer = "Safe [1, 2]. Cheap [3][1]."
    mentions = parse_answer(answer, []).mentions
    assert mark(answer, [(m.marker, m.span) for m in mentions[1:3]]) == "Safe [1, 2*]. Cheap [3]*[1]."


FRAGMENTS = [
    "[",
    "]",
    "[1]",
    "[2, 3]",
    "[Source: 1]",
    " ",
    ". ",
    "\n",
    "\r\n",
    "`",
    "```\n",
    "Word",
    "(",
    ")",
    " and ",
    "é",
    "😀",
    "。",
    '"',
    ",",
]
ANSWERS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)


@given(ANSWERS)
def test_spans_are_ordered_and_slice_to_what_they_name(answer):
    parsed = parse_answer(answer, ["1", "2"])
    bounds = [bound for claim in parsed.claims for bound in (claim.span.start, claim.span.end)]
    assert [0, *bounds, len(answer)] == sorted([0, *bounds, len(answer)])
    for claim in parsed.claims:
        written = iter(claim.span.of(answer))
        assert claim.text
        assert all(character in written for character in claim.text)
    for mention in parsed.mentions:
        assert mention.source in mention.marker.span.of(answer)
        assert mention.span is None or mention.span.of(answer) == mention.source
        assert (mention.claim is None) == (not parsed.claims)


@given(ANSWERS.filter(lambda answer: "*" not in answer))
def test_marking_adds_one_asterisk_per_citation_and_nothing_else(answer):
    mentions = parse_answer(answer, ["1"]).mentions
    marked = mark(answer, [(mention.marker, mention.span) for mention in mentions])
    assert (marked.count("*"), marked.replace("*", "")) == (len(mentions), answer)
