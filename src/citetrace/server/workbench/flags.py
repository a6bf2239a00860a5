"""Choose what to trace for a flag: its citation if that is at fault and can be traced, and else its words."""

from dataclasses import dataclass
from pathlib import PurePath

from citetrace.check.answers import Answer, RecordParser
from citetrace.check.passages import choose_passage
from citetrace.check.result import Evidence
from citetrace.check.views.claim_rows import ClaimRow
from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen, Record, Source, Span
from citetrace.server.bodies import Explain, Job, Written
from citetrace.text.claims import Mention
from citetrace.trace.request import Verdict

# A trace's time grows with the square of its prompt's length, so these bound its parts, in characters.
_ALL_SOURCES = _ANSWER = 4000
_PASSAGE = 800
_LINE = 300
_MOST_SOURCES = 5


class Flag(Frozen):
    """What a trace needs of a flagged claim. It holds places in the text, which no later verdict can change."""

    citation: Verdict | None  # the one at fault
    lead: Span  # the claim, up to its first word in doubt
    evidence: Evidence | None


class FlagToTrace(Frozen):
    """A flag with the record that it was raised on."""

    record: Written
    flag: Flag


@dataclass(frozen=True)
class Plan:
    """The work for the tracer, and what its reader must know."""

    job: Job
    notes: list[str]


def flag_of(row: ClaimRow) -> Flag:
    """Find what is at fault in a flagged row."""
    claim, cited = row.claim, list(row.citations.values())
    faulty = [Verdict.model_validate(one, from_attributes=True) for one in cited if row.tone_of(one) == "bad"]
    if claim and claim.better_source and cited and not any(one.better_source for one in faulty):
        first = faulty[0] if faulty else cited[0]  # only the claim as a whole was found to have a better source
        faulty = [
            Verdict(source=first.source, start=first.start, verdict="wrong_source", better_source=claim.better_source)
        ]
    elif claim and claim.kind == "contradicted" and not claim.better_source:
        faulty = []  # no choice of source would have mended it
    start = claim.start if claim else 0
    return Flag(
        citation=min(faulty, key=lambda one: one.better_source is None, default=None),
        lead=Span(start=start, end=claim.unsupported[0].start if claim and claim.unsupported else start),
        evidence=next((one.evidence for one in (claim, *cited) if one and one.evidence), None),
    )


def plan_trace(asked: FlagToTrace, parser: RecordParser, model: str) -> Plan:
    """Plan the trace of a flag on `model`."""
    record, writer = asked.record, asked.record.generator
    is_writer = PurePath(writer or "").name.casefold() == PurePath(model).name.casefold()
    plan = _of_citation(record, asked.flag.citation, parser, is_writer) or _of_words(record, asked.flag, parser)
    if is_writer:
        return plan
    who = f"; {writer} did" if writer else ", unless you took the answer from it"
    caution = f"The traced model, {model}, did not write this answer{who}. The trace shows what it would do instead."
    return Plan(plan.job, [caution, *plan.notes])


def _of_citation(record: Written, flagged: Verdict | None, parser: RecordParser, is_writer: bool) -> Plan | None:
    # For the writer, only its whole prompt would give the true cause.
    if flagged is None or flagged.start is None or (flagged.start > _ANSWER and not is_writer):
        return None
    notes = []
    if not is_writer and sum(len(one.title) + len(one.text) for one in record.sources) > _ALL_SOURCES:
        record = _shortened(parser.answer(record), flagged).model_copy(update={"generator": record.generator})
        notes = [f"The sources are long, so the model read the closest passages of {len(record.sources)} of them."]
    verdicts = [
        flagged if _is(one, flagged) else Verdict(source=one.source, start=None, verdict="unchecked")
        for one in parser.answer(record).parsed.mentions
    ]
    if flagged not in verdicts:
        return None
    try:
        request = Explain(record=record, citation=verdicts.index(flagged) + 1)
        return Plan(request.job(parser, {"citations": verdicts}), notes)
    except CitetraceError:  # there is no other source to set it against
        return None


def _is(mention: Mention, flagged: Verdict) -> bool:
    return mention.span is not None and (mention.source, mention.span.start) == (flagged.source, flagged.start)


def _shortened(answer: Answer, flagged: Verdict) -> Written:
    """Keep a few sources, those at issue first, and of each the passage that is closest to the claim."""
    number = next((one.claim for one in answer.parsed.mentions if _is(one, flagged)), None)
    claim = "" if number is None else answer.parsed.sentences[number].text
    kept = sorted(answer.sources, key=lambda one: one not in (flagged.source, flagged.better_source))[:_MOST_SOURCES]
    sources = [
        Source(id=one.id, title=one.title[:_LINE], text=_passage(claim, answer, one.id))
        for one in answer.record.sources
        if one.id in kept
    ]
    return Written(id=answer.record.id, question=answer.record.question, sources=sources, answer=answer.record.answer)


def _passage(claim: str, answer: Answer, source: str) -> str:
    return " ".join(choose_passage(claim, [answer.sources[source]], _PASSAGE).quotes)[:_PASSAGE]


def _of_words(record: Record, flag: Flag, parser: RecordParser) -> Plan:
    lead = " ".join(flag.lead.of(record.answer).split())[-_LINE:]
    parts = {
        "Source": flag.evidence.quote(record)[:_PASSAGE] if flag.evidence else "",
        "Question": record.question[:_LINE],
    }
    prompt = "".join(f"{name}: {' '.join(text.split())}\n" for name, text in parts.items() if text.strip())
    where = f"after “{lead}”, where the words in doubt begin" if lead else "in place of this claim"
    note = f"This traces the claim's words, not a citation: what the model would write {where}, and why."
    return Plan(Explain(prompt=f"{prompt}Answer: {lead}".rstrip(), raw=True).job(parser), [note])
