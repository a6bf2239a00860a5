from types import SimpleNamespace

import pytest

from citetrace.check.answers import DEFAULT_PARSER
from citetrace.check.views.claim_rows import claim_rows
from citetrace.server.bodies import Written
from citetrace.server.workbench.flags import FlagToTrace, flag_of, plan_trace
from citetrace.trace.request import find_citation

CLAIM = "The house table window garden book water"
OTHER = "The river money forest trunk."
# It gives back what it is asked.
TRACER = SimpleNamespace(
    explain=SimpleNamespace,
    explain_citation=lambda *given, result, **_: find_citation(*given, None, None, result),
)


@pytest.fixture
def plan(service):
    def of_last_flag(answer, sources=(f"{CLAIM}.", OTHER), changes=None, **fields):
        record = Written(answer=answer, sources=sources, **fields)
        result = service.checker.check(record)
        claims = [one.model_copy(update=changes) for one in result.claims]
        row = claim_rows(record, result.model_copy(update={"claims": claims}))[-1]
        assert row.headline.tone == "bad"
        made = plan_trace(FlagToTrace(record=record, flag=flag_of(row)), DEFAULT_PARSER, "owner/tiny")
        return SimpleNamespace(request=made.job(TRACER), notes=made.notes)

    return of_last_flag


@pytest.mark.parametrize("cited", ["2", "7"])
def test_a_wrong_citation_is_set_against_its_better_source(plan, cited):
    request = plan(f"{OTHER[:-1]} [2]. {CLAIM} [{cited}].").request
    assert (request.number, request.expected) == (2, "1")


def test_the_note_says_who_wrote_the_answer(plan):
    assert plan(f"{CLAIM} [2].", generator="tiny").notes == []
    assert "did not write this answer; big did." in plan(f"{CLAIM} [2].", generator="big").notes[0]


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("The house drug town firm food dose.", {}),
        ("The house drug town firm food dose [1].", {"sources": [CLAIM]}),
        ("The house drug town firm food dose [1].", {"changes": {"kind": "contradicted"}}),
        ("The house drug town firm food dose.", {"attributions": [{"source": "2", "start": 0, "end": 20}]}),
    ],
)
def test_a_flag_with_no_citation_to_trace_is_traced_at_its_words(plan, answer, options):
    made = plan(answer, question="What?", **options)
    source, question, lead = made.request.prompt.split("\n")
    assert (source[:11], question, made.request.raw) == ("Source: The", "Question: What?", True)
    assert f"Answer: {answer}".startswith(lead)
    assert "dose" not in lead
    assert "not a citation" in made.notes[1]


def test_long_sources_are_cut_to_their_closest_passages(plan):
    sources = [OTHER] * 7 + ["The drug town firm. " * 150 + f"{CLAIM}.", f"{OTHER} " * 50]
    made = plan(f"{CLAIM} [9].", sources)
    kept = {one.id: one.text for one in made.request.record.sources}
    assert (list(kept), made.request.expected) == (["1", "2", "3", "8", "9"], "8")
    assert CLAIM in kept["8"]
    assert max(map(len, kept.values())) <= 800
    assert "closest passages of 5" in made.notes[1]
