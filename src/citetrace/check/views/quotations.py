"""The evidence that a page shows beside a claim."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from citetrace.check.result import Evidence, Quote, ReferenceClaim
from citetrace.check.views.claim_rows import ClaimRow
from citetrace.io.records import Record

# So little that no box has to scroll, which would hide the evidence, and that a report of thousands stays small.
_AROUND = 80
_FIRST_WORD, _LAST_WORD = re.compile(r"\A\S{0,20}\s+"), re.compile(r"\s+\S{0,20}\Z")
_SUPPORT, _CONTRADICTION, _CLOSEST = "Support in", "Contradiction in", "Closest sentence in"
_UNRETRIEVED = "Support, not retrieved, in"

_Found = tuple[str, Evidence | None]  # with its role


@dataclass(frozen=True)
class Quotation:
    """A sentence, with a little of its source on either side."""

    heading: str
    title: str
    before: str
    text: str
    after: str


def quotations(record: Record, row: ClaimRow) -> list[Quotation]:
    """List a claim's evidence, each sentence once. What is in a source that the record lacks is left out."""
    return _quoted(record, _evidence(row))


def reference_quotations(record: Record, claim: ReferenceClaim) -> list[Quotation]:
    """List the evidence for a claim of the reference answer."""
    return _quoted(record, [(_SUPPORT, claim.evidence), *((_UNRETRIEVED, one) for one in claim.unretrieved or ())])


def _evidence(row: ClaimRow) -> Iterator[_Found]:
    claim = row.claim
    if claim:
        yield _CONTRADICTION if claim.cause == "contradicted" else _SUPPORT, claim.cause_evidence
        yield from ((_UNRETRIEVED, one) for one in claim.unretrieved or ())
        yield _SUPPORT if claim.better_source or claim.verdict == "ok" else _CLOSEST, claim.evidence
    for disagreement in row.disagreements:
        yield from ((_SUPPORT, disagreement.supports), (_CONTRADICTION, disagreement.contradicts))
    for one in row.citations.values():
        yield _SUPPORT if one.better_source else _CLOSEST, one.evidence


def _quoted(record: Record, found: Iterable[_Found]) -> list[Quotation]:
    shown: dict[tuple[str, int, bool], Quotation] = {}
    for role, evidence in found:
        if evidence and (quotation := _quotation(record, role, evidence)).text:
            shown.setdefault((evidence.source, evidence.start, role == _UNRETRIEVED), quotation)
    return list(shown.values())


def _quotation(record: Record, role: str, evidence: Evidence) -> Quotation:
    name, start, end = evidence.file or evidence.source, evidence.start, evidence.end
    heading = f"{role} {'' if evidence.file else 'source '}{name}" + (f", p. {evidence.page}" if evidence.page else "")
    if isinstance(evidence, Quote):
        return Quotation(heading, evidence.title or evidence.url or "", "", evidence.text, "")
    source = record.source(evidence.source)
    title, text = (source.title, source.text) if source else ("", "")
    before = text[:start] if start <= _AROUND else "… " + _FIRST_WORD.sub("", text[start - _AROUND : start])
    after = text[end:] if len(text) - end <= _AROUND else _LAST_WORD.sub("", text[end : end + _AROUND]) + " …"
    return Quotation(heading, "" if title == name else title, before, text[start:end], after)
