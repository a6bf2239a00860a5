"""Markers as chat products and agents write them, and citations by name."""

import pytest

from citetrace.check.answers import Answer
from citetrace.check.repair import repoint
from citetrace.check.result import Citation, Evidence
from citetrace.io.records import Record

NUMBERED = ["1", "2", "3"]
TURNS = ["turn0search0", "turn1news2", "turn0file3"]
KEYS = ["pqac-0badc0de", "pqac-12ab34cd"]
PAPERS = [
    {"id": "a", "file": "notes/Tide Tables.pdf", "title": "Tides of the North Sea", "author": "Ann Orr", "year": 2019},
    {"id": "b", "file": "ferry.docx", "title": "Ferries", "author": "Li, W.; Ash, B.", "year": 2021},
    {"id": "c", "file": "web.html", "url": "https://www.example.org/light/", "author": "Müller", "year": 2020},
]


def parse(answer, sources):
    sources = [{"text": "Some text."} | ({"id": one} if isinstance(one, str) else one) for one in sources]
    return Answer.of(Record(sources=sources, answer=answer))


def cited(answer, sources):
    """Each citation's source, or the reason why it cannot be read."""
    parsed = parse(answer, sources)
    return [parsed.unreadable_reason(one) or one.source for one in parsed.parsed.mentions]


def repaired(answer, sources, better, page=None):
    parsed = parse(answer, sources)
    fields = {"source": "", "start": None, "end": None, "marker": None, "claim": None, "verdict": "wrong_source"}
    evidence = Evidence(source=better, start=0, end=1, page=page)
    citations = [Citation(**fields) for _ in parsed.parsed.mentions[1:]]
    return repoint(parsed, [Citation(**fields, better_source=better, evidence=evidence), *citations])


WILD = [
    ("\ue200cite\ue202turn0search0\ue202turn1news2\ue201", TURNS, TURNS[:2]),
    ("\ue200filecite\ue202turn0file3\ue202L4-L9\ue201", TURNS, TURNS[2:]),
    ("citeturn0search0turn1news2", TURNS, TURNS[:2]),
    ("\ue202turn1news2", TURNS, ["turn1news2"]),
    ("\\ue202turn1news2", TURNS, ["turn1news2"]),
    ("\ue200cite\ue202turn9view9\ue201", TURNS, ["no_such_source"]),
    (":contentReference[oaicite:1]{index=1}", NUMBERED, ["malformed_marker"]),
    *((marker, NUMBERED, ["2"]) for marker in ("[cite 2]", "[cite: 2]", "[[citation:2]]", "[web:2]", "[^2^]", "##2$$")),
    *((marker, NUMBERED, ["2"]) for marker in ("<ref>2</ref>", '<source id="2"/>', "<cite id=2></cite>", "〔2〕")),
    *((marker, NUMBERED, ["2"]) for marker in ("\\[2\\]", "[source_id: 2]", "[Quelle 2]", '<a href="#n">[2]</a>')),
    ('<grok:render type="x"><argument name="citation_id">3</argument></grok:render>', NUMBERED, ["3"]),
    ("[Data: Reports (1, 3, +more); Entities (2)]", NUMBERED, ["1", "3", "2"]),
    ("(pqac-0badc0de, pqac-12ab34cd)", KEYS, KEYS),
    ("(pqac-12ab34cd pages 3-4)", KEYS, KEYS[1:]),
    ("(pqac-ffffffff)", KEYS, ["no_such_source"]),
    ("[E1, E12]", ["E1", "E2"], ["E1", "no_such_source"]),
    ("(E7)", ["E1", "E2"], ["no_such_source"]),
    ("\\cite{orr19,li21}", ["orr19", "li21"], ["orr19", "li21"]),
    ("[@orr19; @nobody]", ["orr19"], ["orr19", "no_such_source"]),
    ("([Orr, 2019](https://a.example/x))", ["https://a.example/x"], ["https://a.example/x"]),
    ("([Orr, 2019](https://a.example/y))", ["https://a.example/x"], ["no_such_source"]),
    ("[7](https://a.example/x)", ["https://a.example/x"], ["https://a.example/x"]),
    *((marker, PAPERS, ["a"]) for marker in ("[Tide Tables.pdf]", "(notes/tide tables.PDF, p. 3)", "[Tide Tables]")),
    *((marker, PAPERS, ["a"]) for marker in ("(Orr, 2019)", "(see Orr 2019, pp. 3–4)", "(Tides of the North Sea)")),
    *((marker, PAPERS, ["b"]) for marker in ("(Li et al., 2021)", "(Li & Ash 2021)", "[Source: Ferries, Page 2]")),
    *((marker, PAPERS, ["c"]) for marker in ("(http://example.org/light?utm_source=x#top)", "[Muller, 2020]")),
    ("([example.org](https://example.org/light), [notes](notes/Tide%20Tables.pdf#page=2))", PAPERS, ["c", "a"]),
    ("(Orr, 2019; Nobody, 2001; Li and Ash, 2021)", PAPERS, ["a", "no_such_source", "b"]),
    ("[ferry.docx, p. 2, web.html]", PAPERS, ["b", "c"]),
    ("(absent.pdf, p. 2)", PAPERS, ["no_such_source"]),
    ("(Orr, 2019)", [*PAPERS, {"id": "d", "author": "Tom Orr", "year": 2019}], ["ambiguous_source"]),
    ("[ferry.docx]", [{"id": "a", "file": "x/ferry.docx"}, {"id": "b", "file": "y/ferry.docx"}], ["ambiguous_source"]),
    *((marker, NUMBERED, ["2"]) for marker in ("(Doc. 2)", "$^{2}$", "^2^", "[Source 2: Ferries]", "[2, Table 1]")),
    *((marker, PAPERS, ["a"]) for marker in ("(e.g., A. Orr, 2019)", "(Orr 2019: 12)", "(page 2 of Tide Tables.pdf)")),
    *(
        (marker, PAPERS, ["b"])
        for marker in ("[File: ferry.docx | Page: 2]", "according to ferry.docx", "(`ferry.docx`)")
    ),
    *((marker, PAPERS, ["c"]) for marker in ("<https://example.org/light>", "[\\[b\\]](https://example.org/light)")),
    ("(Source 1: the first page; Source 3: its end)", NUMBERED, ["1", "3"]),
    ("(Li\xa0et\xa0al.,\u202f2021, p.\xa03)", PAPERS, ["b"]),
    ("(WHO, 2020)", [{"id": "a", "author": "World Health Organization", "year": 2020}], ["a"]),
    ("(Orr, 2019)", [{"id": "a", "file": "orr2019.pdf"}, {"id": "b", "file": "b.pdf"}], ["a"]),
]


@pytest.mark.parametrize(("marker", "sources", "expected"), WILD)
def test_a_marker_is_read_and_is_no_part_of_its_claim(marker, sources, expected):
    answer = f"It is safe {marker}. It is cheap."
    parsed = parse(answer, sources).parsed
    assert cited(answer, sources) == expected
    assert [one.text for one in parsed.sentences] == ["It is safe", "It is cheap"]
    assert {one.claim for one in parsed.mentions} == {0}


@pytest.mark.parametrize(
    ("answer", "sources"),
    [
        ('<cite index="1-4">It is safe</cite>. <cite index="3-1:2">It is cheap.</cite>', NUMBERED),
        ('It is <cite index="1-4">safe.</cite> <cite index="3">It is cheap</cite>.', NUMBERED),
        ("It is <co: 1>safe</co: 1>. It is <co: 3>cheap</co: 3>.", NUMBERED),
        ("[cite_start]It is safe [cite: 1]. [cite_start]It is cheap. [cite: 3]", NUMBERED),
        ("It is safe. [1] Source 3 says that it is cheap.", NUMBERED),
        ("\ue203It is safe.\ue204 [1] It is cheap [3].", NUMBERED),
        ("It is [safe](x.pdf). [It is cheap](y.pdf).", [{"id": "1", "file": "x.pdf"}, {"id": "3", "file": "y.pdf"}]),
        (
            "Orr (2019) found that it is safe. According to Li et al. (2021, p. 4), it is cheap.",
            [PAPERS[0] | {"id": "1"}, PAPERS[1] | {"id": "3"}],
        ),
    ],
)
def test_a_marker_may_enclose_or_open_its_claim(answer, sources):
    parsed = parse(answer, sources).parsed
    found = [(one.source, parsed.sentences[one.claim].text) for one in parsed.mentions]
    assert found == [("1", "It is safe"), ("3", "It is cheap")]
    assert " ".join(one.extent.of(answer) for one in parsed.sentences) == answer  # so `drop` leaves no markup


@pytest.mark.parametrize(
    "text",
    [
        *("$[0,1]$", "$$x \\in [1, 2]$$", "\\(a[2]\\)", "x[0]", "m[1][2]", "argv[1]", "items[0] and more", "s[1:3]"),
        *("the interval [0, 1]", "(Ferries)", "(March 2020)", "(a)", "(B12)", "![a map](ferry.docx)", "[x]", "[sic]"),
    ],
)
def test_maths_subscripts_and_prose_are_no_citations(text):
    parsed = parse(f"It is {text} [2].", [*NUMBERED, PAPERS[1]]).parsed
    assert ([one.source for one in parsed.mentions], parsed.strays) == (["2"], [])
    assert [one.text for one in parsed.sentences] == [f"It is {text}"]


@pytest.mark.parametrize("answer", ["It is $5 [1] or A$ 6 [2].", "It is 5 g[1] of vitamin D[2].", "It's[1] cheap[2]."])
def test_prices_and_units_hide_no_citation(answer):
    assert cited(answer, NUMBERED) == ["1", "2"]


@pytest.mark.parametrize(
    "text",
    ["(Smith, 2020)", "[Employee Handbook]", "[a study](https://a.example)", "(Source: the BBC)", "Wu et al. (2020)"],
)
def test_what_may_be_a_citation_and_names_no_source_is_a_stray(text):
    answer = f"It is safe {text}."
    assert [span.of(answer) for span in parse(answer, NUMBERED).parsed.strays] == [text]


LIST = """It is safe [1]. It is cheap [2][3].

## References

1. W. Li and B. Ash. Ferries. Harbour Press, 2021.
2. The light, https://example.org/light.
3. Nobody, N. (1999). Water is all you need.
"""


def test_a_number_leads_through_the_reference_list():
    files = [one | {"id": str(number)} for number, one in enumerate(PAPERS, start=1)]
    assert cited(LIST, files) == ["2", "3", "no_such_source", "no_such_source"]
    assert repaired(LIST, files, "3") == LIST.replace("safe [1]", "safe [2]")
    assert repaired(LIST, files, "1") == LIST.replace("safe [1]", "safe [notes/Tide Tables.pdf]")
    assert len(parse(LIST, files).parsed.sentences) == 2


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        *(
            (f"{heading}\n[1] ferry.docx", ["2"])
            for heading in ("### 📚 Sources", "Key citations:", "Sources\n---", "")
        ),
        *((f"Sources\n{entry} ferry.docx", ["2"]) for entry in ("\\[1\\]", "¹", "| No. | File |\n|-|-|\n| 1 |")),
        ("Sources:\n[1] ferry.docx - says that it is safe", ["2"]),
        ("Sources:\n[1] The tide pages\n[2] ferry.docx", ["1"]),
        ("Sources:\n[1] Wu, Li, and Bo Chen. The Sea Is Not a Road. 2015.\n[2] ferry.docx", ["no_such_source"] * 2),
        ("**Sources:** ferry.docx, absent.pdf", ["1", "no_such_source"]),
        ("*Source: absent.pdf, page 3*", ["1", "no_such_source"]),
        ("Source: ferry.docx", ["1", "2"]),
        ("- [Ferries](ferry.docx)", ["1"]),
        ("([a page][it])\n\n[it]: https://example.org/light", ["1", "3"]),
    ],
)
def test_sources_are_listed_in_many_ways(ending, expected):
    files = [one | {"id": str(number)} for number, one in enumerate(PAPERS, start=1)]
    answer = f"It is safe [1].\n\n{ending}"
    assert (cited(answer, files), parse(answer, files).claims) == (expected, [0])


def test_an_id_has_a_span_only_where_it_stands_letter_for_letter():
    mentions = parse("It is safe [a\xa0b] [a b].", ["a b"]).parsed.mentions
    assert [(one.source, bool(one.span)) for one in mentions] == [("a b", False), ("a b", True)]


def test_a_link_that_a_reader_is_sent_to_cites_nothing():
    assert cited("For more, see [Tides of the North Sea](notes/Tide%20Tables.pdf).", PAPERS) == []


def test_an_author_and_year_lead_through_the_reference_list():
    answer = "It is safe (Vey, 2018b).\n\nReferences\n\nVey, A. (2018a). Ferries.\n\nVey, A. (2018b). web.html"
    assert cited(answer, PAPERS) == ["c"]


@pytest.mark.parametrize(
    ("before", "better", "page", "after"),
    [
        ("[ferry.docx, p. 2]", "b", 7, "[ferry.docx, p. 7]"),
        ("(ferry.docx, page 2)", "a", 7, "(notes/Tide Tables.pdf, page 7)"),
        ("(Orr, 2019, p. 2; Li, 2021)", "c", None, "(Müller, 2020; Li, 2021)"),
        ("as Orr (2019) says", "b", None, "as Li et al. (2021) says"),
        ('([Orr, 2019](ferry.docx "Old"))', "c", None, "([Müller, 2020](https://www.example.org/light/))"),
        ("and [very safe](ferry.docx#page=2)", "a", 7, "and [very safe](notes/Tide%20Tables.pdf#page=7)"),
        ("[b](ferry.docx)", "c", None, "[c](https://www.example.org/light/)"),
        ('<a href="ferry.docx">b</a>', "c", None, '<a href="https://www.example.org/light/">c</a>'),
    ],
)
def test_a_repointed_citation_keeps_its_form_and_gets_its_page_and_address(before, better, page, after):
    assert repaired(f"It is safe {before}.", PAPERS, better, page) == f"It is safe {after}."
    assert cited(f"It is safe {after}.", PAPERS)[0] == better
