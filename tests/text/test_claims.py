import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.check.answers import DEFAULT_PARSER
from citetrace.check.repair import mark, repoint
from citetrace.check.result import Citation
from citetrace.errors import CitetraceError
from citetrace.io.records import Attribution, Limits
from citetrace.text.claims import parse_answer


def repointed(answer, better):
    """Repair an answer, where `better` gives each mention's better source or None."""
    parsed = DEFAULT_PARSER.answer({"sources": ["A"], "answer": answer})
    fields = {"source": "", "start": None, "end": None, "marker": None, "claim": None, "verdict": "wrong_source"}
    return repoint(parsed, [Citation(**fields, better_source=better(one)) for one in parsed.parsed.mentions])


def cited(answer, ids=("1", "2", "3")):
    parsed = parse_answer(answer, ids)
    return [(mention.source, parsed.sentences[mention.claim].text) for mention in parsed.mentions]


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
        ("Steps\n- Lay it flat [1]\n- Fold it [2]", [("1", "Lay it flat"), ("2", "Fold it")]),
        ("It is old.\n[1] says it is safe.\n[2]", [("1", "Says it is safe"), ("2", "Says it is safe")]),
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


STYLES = {
    "1": [
        "[1]",
        "[Source: 1]",
        "[Source 1]",
        "(Source 1)",
        "[doc1]",
        "[Document 1]",
        "[[1]]",
        "[[1]](http://a.b/c_(d))",
    ],
    "2": [
        "[2](url)",
        "[^2]",
        "【2†L9-L11】",
        "【2】",
        "[ID:2]",
        "<co>2</co>",
        "<sup>2</sup>",
        "[2, p. 3]",
        "（Source 2）",
    ],
    "3": ['<|start_of_cite|>{"document_id": "3"}<|end_of_cite|>', "as stated in Source 3", "(see Passage 3)"],
    "12": ["[1, 2]", "[1，2]", "[1][2]", "[1-2]", "[Sources: 1, 2]", "(Passages 1 and 2)", "[1; 2]", "[doc1][doc2]"],
    "123": ["[1-3]", "[1–3]", "[1, 2, and 3]"],
    "123789": ["[1-3,7-9]"],
}


@pytest.mark.parametrize(("ids", "marker"), [(ids, marker) for ids, markers in STYLES.items() for marker in markers])
def test_every_style_gives_the_same_claims(ids, marker):
    answer = f"It is safe {marker}. It is cheap."
    assert cited(answer) == [(source, "It is safe") for source in ids]
    assert [claim.text for claim in parse_answer(answer, []).sentences] == ["It is safe", "It is cheap"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("It is old. According to Source 2, the dose is safe.", [("2", "The dose is safe")]),
        ("It is old. Passage 1 states that it is safe.", [("1", "It is safe")]),
        ("Based on the given passages, it is safe [1].", [("1", "It is safe")]),
        ("It is safe.¹ It is cheap².", [("1", "It is safe"), ("2", "It is cheap")]),
        ("It covers 5 km² or 10³ m², and x² is big.", []),
        ("Open source 2 days a week.", []),
        (
            "| Drug | Dose |\n|---|---|\n| A. B. | 10 mg [1] |\n| C | 2 mg [2] |",
            [("1", "A. B. | 10 mg"), ("2", "C | 2 mg")],
        ),
        ("1. **Rest** is best [1].\n2. Drink [2].", [("1", "Rest is best"), ("2", "Drink")]),
        ("यह सुरक्षित है [1]। यह सस्ता है [2]।", [("1", "यह सुरक्षित है"), ("2", "यह सस्ता है")]),
        ("It is old [^1].\n\n[^1]: Atlas\n[2] Guide, https://a.b/c", [("1", "It is old")]),
        ("It is old [1].\nSources:\n1. Rivers give water [2]\n", [("1", "It is old"), ("2", "Rivers give water")]),
        ("It is old [1].\nReferences:\n[1] Atlas\n    http://a.b\n\nThanks!", [("1", "It is old")]),
        ("It is old [1].\nSources: [1] Mayo Clinic, [2] WHO", [("1", "It is old")]),
        ("Picks:\n- [Tea](http://a.b) helps [1].", [("1", "[Tea](http://a.b) helps")]),
        ("**It is safe.** [1] It is **cheap.** [2] It is red.", [("1", "It is safe"), ("2", "It is cheap")]),
        ("According to Source 2, 3 people died.", [("2", "3 people died")]),
        ("According to Sources 1, 2 and 3, 40% smoke.", [(n, "40% smoke") for n in "123"]),
        ("2. ```bash\n   y[2]\n   ```\nIt is ``y[2]`` [3].", [("3", "It is ``y[2]``")]),
        ("[1] It is safe. [2] It is cheap.", [("1", "It is safe"), ("2", "It is cheap")]),
        ("Safe. As stated in Source 2. It is cheap.", [("2", "Safe")]),
        ("It is 5 m<sup>2</sup> in the US¹ [2]-[3].", [(n, "It is 5 m<sup>2</sup> in the US") for n in "123"]),
    ],
)
def test_markers_in_prose_and_markdown(answer, expected):
    assert cited(answer) == expected


def test_an_invented_id_of_the_same_build_is_a_citation():
    assert cited("Safe [fig-3, chart] [fig-9].", ids=["fig-3"]) == [(s, "Safe") for s in ("fig-3", "chart", "fig-9")]


def test_a_sources_own_id_wins_over_a_range_or_a_prefix():
    assert cited("Safe [6-10].", ids=["6-10"]) == [("6-10", "Safe")]
    assert cited("Safe [doc1] [ID:3092e7ae] [a.pdf].", ids=["doc1"]) == [
        (s, "Safe") for s in ("doc1", "3092e7ae", "a.pdf")
    ]
    assert [source for source, _ in cited("Safe [6-10].")] == ["6", "7", "8", "9", "10"]


@pytest.mark.parametrize("marker", ["[3-1]", "[1-999999999]", "[1,]", "[S1]", "【4:0†source】"])
def test_a_malformed_marker_is_reported_not_ignored(marker):
    (mention,) = parse_answer(f"Safe {marker}.", ["1", "2", "3"]).mentions
    assert (mention.problem, mention.span, mention.source) == ("malformed_marker", None, marker[1:-1])


def test_a_pattern_of_ones_own_replaces_the_known_styles():
    parsed = parse_answer("Safe {c:a, 2} [1]. `{c:3}`", ["a"], pattern=re.compile(r"\{c:([^}]*)\}"))
    assert [(m.source, m.claim) for m in parsed.mentions] == [("a", 0), ("2", 0)]


def test_a_structured_citation_belongs_to_the_sentences_that_it_covers():
    spans = [(0, 5, "a"), (6, 10, "a"), (12, 35, "b")]
    parsed = parse_answer(
        "It is safe. It is old. It is cheap.", [], [Attribution(start=s, end=e, source=x) for s, e, x in spans]
    )
    assert [(m.source, parsed.sentences[m.claim].text) for m in parsed.mentions] == [
        ("a", "It is safe"),
        ("b", "It is old. It is cheap"),
    ]


def test_the_asterisk_says_which_id_of_a_marker_is_doubtful():
    answer = "Safe [1, 2]. Cheap [3][1]."
    assert mark(answer, parse_answer(answer, []).mentions[1:3]) == "Safe [1, 2*]. Cheap [3]*[1]."


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("A [Source: 2].", "A [Source: 10]."),
        ("A [doc2] [1, 2]  ", "A [doc10] [1, 10]  "),
        ("A [1-3, 5-6].", "A [1, 10, 3, 5-6]."),
        ("It is safe.²", "It is safe.¹⁰"),
        ("A 2, as stated in Source 2.", "A 2, as stated in Source 10."),
    ],
)
def test_repair_keeps_the_markers_style(answer, expected):
    assert repointed(answer, lambda mention: "10" if mention.source == "2" else None) == expected


@pytest.mark.parametrize("unit", ["[", "[1", "`", "(Source ", "```\n", "【", "¹", "<co>", "a. ", " ", "[1](", "|"])
def test_a_megabyte_of_anything_is_parsed_or_refused(unit):
    """A parser that took quadratic time would need hours here."""
    try:
        assert len(parse_answer(unit * (10**6 // len(unit)), []).sentences) <= Limits.sentences
    except CitetraceError as error:
        assert re.match("over the limit .* (citations|sentences)", str(error))  # noqa: PT017


FRAGMENTS = [
    "[",
    "]",
    "[1]",
    "[2, 3]",
    "[Source: 1]",
    "[1-3]",
    "[01-3]",
    "²",
    "【1†a】",
    "<co>2</co>",
    "[[1]](a/b)",
    "[^1]",
]
FRAGMENTS += [
    "According to Source 1,",
    "(Passages 1 and 2)",
    "References:",
    "- ",
    "1. ",
    "|",
    "**",
    " ",
    ". ",
    "\n",
    "\r\n",
]
FRAGMENTS += ["`", "```\n", "Word", "(", ")", " and ", "é", "😀", "。", '"', ",", "ß"]
ANSWERS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)


@given(ANSWERS | st.text())
def test_spans_are_ordered_and_slice_to_what_they_name(answer):
    parsed = parse_answer(answer, ["1", "2"])
    bounds = [bound for claim in parsed.sentences for bound in (claim.span.start, claim.span.end)]
    assert [0, *bounds, len(answer)] == sorted([0, *bounds, len(answer)])
    for claim in parsed.sentences:
        written = iter(claim.span.of(answer))
        assert claim.text
        assert all(character in written for character in claim.text[2:])
    for mention in parsed.mentions:
        assert mention.marker.start <= mention.shown_at[0] < mention.shown_at[1] <= mention.marker.end
        assert mention.span is None or mention.span.of(answer) == mention.source


@given(ANSWERS.filter(lambda answer: "*" not in answer))
def test_marking_adds_asterisks_and_nothing_else(answer):
    mentions = parse_answer(answer, ["1"]).mentions
    marked = mark(answer, mentions)
    assert (marked.count("*"), marked.replace("*", "")) == (len({m.shown_at for m in mentions}), answer)


@given(ANSWERS, st.randoms())
def test_repair_changes_nothing_outside_markers(answer, chance):
    mentions = parse_answer(answer, ["1"]).mentions
    sources = [chance.choice([None, "7"]) if mention.cited else None for mention in mentions]
    bounds = [
        0,
        *(bound for span in sorted({(m.marker.start, m.marker.end) for m in mentions}) for bound in span),
        None,
    ]
    outside = [re.escape(answer[start:end]) for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
    repaired = repointed(answer, dict(zip(mentions, sources, strict=True)).get)
    assert re.fullmatch(".+".join(outside), repaired, re.DOTALL)
    assert repaired.count("7") + repaired.count("⁷") >= sources.count("7")
