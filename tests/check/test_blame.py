"""Causes, the corpus and the reference, with a scorer that goes by plain rules in place of a model."""

import json
from dataclasses import replace

import numpy as np
import pytest

from citetrace import Checker, CitetraceError, Result
from citetrace.check.causes import finding_of, finding_of_reference
from citetrace.check.corpus import Corpus
from citetrace.check.retrieval import Indexed, Retriever
from citetrace.check.scorers import loading
from citetrace.check.scorers.scorer import Score
from citetrace.io.records import Source
from citetrace.text.words import stems

TOWER, FERRY, MUSEUM = "The stone tower is 20 metres tall", "The ferry leaves hourly", "The museum shows old maps"
SOURCES = [f"{TOWER}.", f"{FERRY}."]


class ByRules:
    """A premise supports a claim if it has all its words, and contradicts it if it lacks only a number."""

    def __init__(self):
        self.read = []

    def score(self, queries):
        self.read += queries
        return list(map(self.score_one, queries))

    def score_one(self, query):
        sources = [query.answer.sources[key] for key in query.sources]
        premise = Retriever(None).premise(query.text, sources, lambda texts: [1] * len(texts), 20)
        wanted = set(stems(query.text))
        lacking = wanted - set(stems(premise.text))
        contradicted = bool(lacking) and all(map(str.isdecimal, lacking))
        faults = [contradicted or len(lacking) > len(wanted) * 0.7, bool(lacking)]
        signals = {"verifier": np.float32(faults) * 16 - 8, "overlap": np.float32([1 - len(lacking) / len(wanted)])}
        return Score(signals, premise.evidence, [], [], "contradicted" if contradicted else None)

    def alternatives(self, doubted):
        taken = (*doubted.sources, *doubted.co_cited)
        return [replace(doubted, sources=(key,)) for key in doubted.answer.sources if key not in taken]


@pytest.fixture(autouse=True)
def scorer(monkeypatch):
    scorer = ByRules()
    monkeypatch.setattr(loading, "SCORERS", [lambda detector, runtime: scorer])
    return scorer


def check(answer, sources=SOURCES, corpus=None, **fields):
    return Checker("fast", corpus=corpus).check({"answer": answer, "sources": sources} | fields)


@pytest.mark.parametrize(
    ("answer", "cause", "where", "label"),
    [
        (f"{TOWER} [2].", "miscited", "1", "Miscited"),
        (f"{TOWER} and {FERRY} [1].", "miscited", "1", "Miscited"),
        ("The stone tower is 30 metres tall [1].", "contradicted", "1", "Contradicted"),
        ("The stone tower is 30 metres tall [2].", "contradicted", "1", "Contradicted"),
        ("The stone tower is 30 metres tall.", "contradicted", "1", "Contradicted"),
        (f"{MUSEUM} [1].", "uncovered", None, "Not covered"),
        (f"{MUSEUM}.", "uncovered", None, "Not covered"),
        (f"{TOWER} and painted blue [1].", "uncovered", None, "Not covered"),
        (f"{TOWER} [7].", "miscited", "1", "No such source"),
        (f"{MUSEUM} [7].", "uncovered", None, "No such source"),
    ],
)
def test_a_flagged_claim_has_its_cause(answer, cause, where, label):
    (claim,) = check(answer).claims
    assert (claim.cause, claim.cause_evidence and claim.cause_evidence.source) == (cause, where)
    assert (finding_of(claim).label, claim.unretrieved) == (label, None)


def test_what_passes_or_was_not_judged_has_no_cause():
    claims = check(f"{TOWER} [1][2]. {FERRY}. {MUSEUM} [3].", [*SOURCES, ""], corpus=[f"{MUSEUM}."]).claims
    assert [(one.verdict, one.cause, one.unretrieved) for one in claims] == [
        (verdict, None, None) for verdict in ("ok", "ok", "unchecked")
    ]


def test_a_plain_check_of_a_sound_answer_reads_nothing_more(scorer):
    result = check(f"{TOWER} [1]. {FERRY} [2].", [*SOURCES, f"{TOWER}, they say."])
    assert (len(scorer.read), result.disagreements, result.reference_claims) == (2, [], None)


def test_the_corpus_tells_a_miss_from_what_nothing_supports_and_changes_no_verdict():
    pages = ["Welcome to the island.\n\n", f"Tickets are free. {MUSEUM}.\n"]
    guide = {"id": "1", "file": "guide.pdf", "text": "".join(pages), "page_starts": [0, len(pages[0])]}
    answer = f"{MUSEUM} [1]. The bakery sells bread [1]. {TOWER} [2]."
    result = check(answer, corpus=[*SOURCES, Source(**guide)])
    assert [finding_of(claim).side for claim in result.claims] == ["retriever", "unknown", "generator"]
    (quote,), nothing, unsearched = (claim.unretrieved for claim in result.claims)
    assert (quote.source, quote.file, quote.page, quote.text) == ("1", "guide.pdf", 2, f"{MUSEUM}.")
    assert (quote.of(guide["text"]), nothing, unsearched) == (quote.text, [], None)
    beside = {"claims": {"__all__": {"unretrieved"}}}
    assert result.model_dump(exclude=beside) == check(answer).model_dump(exclude=beside)
    assert Result.model_validate_json(result.to_json()) == result


def test_only_the_part_of_a_document_that_was_not_retrieved_is_blamed():
    document = f"# Island\n\nThe **stone** tower is\n20 metres tall. {MUSEUM}."
    (claim,) = check(f"{TOWER} and {MUSEUM} [1].", corpus=[document]).claims
    assert [quote.text for quote in claim.unretrieved] == [f"{MUSEUM}."]


def test_a_passage_far_below_its_heading_is_read_under_it():
    document = "# Harbour cafe\n\n" + "".join(f"Rule {n} is about chairs. " for n in range(200)) + "It opens at noon."
    (claim,) = check("The harbour cafe opens at noon [1].", corpus=[document]).claims
    assert [quote.text for quote in claim.unretrieved] == ["It opens at noon."]


def test_a_short_sentence_that_another_document_shares_was_not_retrieved():
    cafe, shop = (f"# {name}\n\nIt opens at noon." for name in ("Harbour cafe", "Shop"))
    (claim,) = check("The harbour cafe opens at noon [1].", [shop], corpus=[shop, cafe]).claims
    assert [(quote.source, quote.text) for quote in claim.unretrieved] == [("2", "It opens at noon.")]


def test_a_reference_and_candidates_past_a_limit_are_left_out_with_a_warning():
    record = {"answer": f"{MUSEUM} [1].", "sources": SOURCES, "candidates": ["A."] * 3, "reference": f"{FERRY}. " * 3}
    result = Checker("fast", limits={"sources": 2, "sentences": 2}).check(record)
    assert (result.claims[0].unretrieved, result.reference_claims) == (None, None)
    assert [warning.split()[1] for warning in result.warnings] == ["candidates", "reference"]


def test_a_newer_document_that_was_not_retrieved_outranks_a_contradiction():
    (claim,) = check("The stone tower is 30 metres tall [1].", corpus=["The stone tower is 30 metres tall."]).claims
    assert (claim.cause, finding_of(claim).side) == ("contradicted", "retriever")


def test_candidates_serve_their_own_record_only():
    record = {"answer": f"{MUSEUM} [1].", "sources": SOURCES}
    wider, plain = Checker("fast").check_many([record | {"candidates": [*SOURCES, f"{MUSEUM}."]}, record])
    assert ([one.source for one in wider.claims[0].unretrieved], plain.claims[0].unretrieved) == (["candidate 3"], None)


def test_a_corpus_is_indexed_once_and_a_stream_searches_once(scorer, monkeypatch):
    checker = Checker("fast", corpus=[f"{MUSEUM}.", *SOURCES], limits={"sources": 2})  # which is for one record
    monkeypatch.setattr(Corpus, "_add", None)
    answer = f"{MUSEUM} [1]. {TOWER} and {FERRY} [1]. {FERRY} [2]. {TOWER} [1]."
    whole, reads = checker.check(sources=SOURCES, answer=answer), len(scorer.read)
    stream = checker.stream([f"{one}." for one in answer.split(".")[:-1]], sources=SOURCES)
    list(stream)
    assert (stream.result, len(scorer.read)) == (whole, reads * 2)
    assert whole.claims[0].unretrieved


@pytest.mark.parametrize(("most_embedded", "found"), [(2, ["Der Turm."]), (1, [])])
def test_a_small_corpus_is_searched_by_meaning_too(most_embedded, found):
    def embed(texts):
        return np.float32([[1, 0] if "tower" in text or "Turm" in text else [0, 1] for text in texts])

    corpus = Corpus([Source(id="a", text="Die Fähre."), Source(id="b", text="Der Turm.")], most_embedded=most_embedded)
    assert [one.text for one in corpus.search('The "tower" OR NEAR(', "", Retriever(embed))] == found


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": "absent.jsonl"}, "absent.jsonl"),
        ({"corpus": ["", "…"]}, "the corpus: it has no text"),
        ({"corpus": ["A.", 7]}, "the corpus: document 2: a source must be"),
        ({"corpus": 7}, "a corpus is a path or a list of sources"),
        ({"corpus": ["A."], "citations_only": True}, "judges claims"),
    ],
)
def test_a_bad_corpus_is_refused_before_the_models_load(options, message, monkeypatch):
    monkeypatch.setattr(loading, "SCORERS", None)
    with pytest.raises(CitetraceError, match=message):
        Checker("fast", **options)


def test_each_claim_of_the_reference_is_traced():
    reference = f"{TOWER}. {FERRY}. {MUSEUM}. The bakery sells bread."
    answer = f"<think>{FERRY}.</think>{TOWER} [1]."
    claims = check(answer, corpus=[f"{MUSEUM}."], reference=reference).reference_claims
    assert [(one.in_answer, one.in_sources) for one in claims] == [(True, True), (False, True), *[(False, False)] * 2]
    findings = [finding_of_reference(one) for one in claims]
    assert [one and one.side for one in findings] == [None, "generator", "retriever", "unknown"]
    assert (claims[1].evidence.source, claims[2].unretrieved[0].text) == ("2", f"{MUSEUM}.")


@pytest.mark.parametrize(
    ("answer", "sources", "label"),
    [("I don't know.", SOURCES, "Left out"), ("", SOURCES, "Left out"), ("I don't know.", [], "Not in the sources")],
)
def test_an_answer_that_says_nothing_lacks_the_reference(answer, sources, label):
    (claim,) = check(answer, sources, reference=f"{TOWER}.").reference_claims
    assert finding_of_reference(claim).label == label


def test_a_reference_with_no_claim_is_warned_of():
    result = check(f"{TOWER} [1].", reference="Yes.")
    assert (result.reference_claims, result.passed) == (None, True)
    assert result.warnings == ["the reference was not used: it states nothing that can be checked"]


@pytest.mark.parametrize("marker", [" [1]", " [3]", " [1][3]", ""])
def test_sources_that_disagree_are_found_whichever_is_cited(marker):
    (one,) = check(f"{TOWER}{marker}.", [*SOURCES, "The stone tower is 25 metres tall."]).disagreements
    assert (one.supports.text, one.contradicts.text) == (f"{TOWER}.", "The stone tower is 25 metres tall.")


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"url": "https://a.example/x#top", "text": "A"}, {"url": "https://a.example/x", "text": "B"}, True),
        ({"file": "a.pdf", "text": "A"}, {"file": "a.pdf", "text": "B"}, True),
        ({"file": "a.pdf", "title": "FAQ"}, {"file": "b.pdf", "title": "FAQ"}, False),
        ({"title": "Returns", "text": "A"}, {"title": "Returns", "text": "B"}, True),
        ({"title": "Document 1", "text": "A"}, {"title": "Document 1", "text": "B"}, False),
        ({"title": "Source 1", "text": "A  b\n"}, {"title": "Source 2", "text": "A b"}, True),
        ({"text": "A" * 80 + "b"}, {"text": "A" * 80 + "c"}, False),
    ],
)
def test_a_source_is_known_across_records(first, second, same):
    assert (Indexed(Source(id="1", **first)).origin.key == Indexed(Source(id="2", **second)).origin.key) == same


def test_the_command_shows_causes_and_guards_its_corpus(citetrace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/museum.md").write_text(f"{MUSEUM}.\x1b[2J")
    record = {"sources": SOURCES, "answer": f"{MUSEUM} [1]. {TOWER} [1][2].", "reference": f"{FERRY}."}
    (tmp_path / "log.jsonl").write_text(json.dumps(record))
    command = ["check", "log.jsonl", "--detector", "fast", "--corpus", "docs"]
    status, out, _ = citetrace(*command)
    assert (status, "\x1b" in out) == (0, False)
    for words in ("The retriever is to blame.", "found in museum.md", "holds without this citation", "left it out"):
        assert words in " ".join(out.split())
    assert "Retriever 1 100%" in " ".join(citetrace(*command, "--summary")[1].split())
    assert citetrace(*command, "-o", "docs/museum.md", "--overwrite")[0] == 2
    assert citetrace(*command, "-o", "out.jsonl")[0] == 0
    (tmp_path / "docs/new.md").write_text("More.")
    for changed in (command, command[:-2]):
        status, _, err = citetrace(*changed, "-o", "out.jsonl", "--resume")
        assert (status, "cannot resume" in err) == (2, True)
