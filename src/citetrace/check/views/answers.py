"""What the terminal and the HTML report both show of checked answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from citetrace.check.result import BY_DETECTOR, REASONS, Citation, Claim, Result
from citetrace.io.records import Failure, Record
from citetrace.io.terminal import count


@dataclass(frozen=True)
class _Piece:
    text: str
    citation: int | None = None  # its index, if the text is a citation
    unsupported: bool = False


def pieces(record: Record, result: Result) -> Iterator[_Piece]:
    """Split an answer into text and citations: a whole marker, or each id of several. An unwritten id is added."""
    sharing = Counter(citation.marker for citation in result.citations)
    places = []
    for index, one in enumerate(result.citations):
        if one.marker and sharing[one.marker] == 1:
            places.append((one.marker.start, one.marker.end, index))
        elif one.start is not None and one.end is not None:
            places.append((one.start, one.end, index))
        else:
            end = len(record.answer) if one.claim is None else result.claims[one.claim].end
            end = one.marker.end if one.marker else end
            places.append((end, end, index))
    spans = [span for claim in result.claims for span in claim.unsupported or ()]
    unsupported = {at for span in spans for at in range(span.start, span.end)}

    def text(start: int, end: int) -> Iterator[_Piece]:
        for flagged, run in groupby(range(start, end), unsupported.__contains__):
            yield _Piece("".join(record.answer[at] for at in run), unsupported=flagged)

    done = 0
    for start, end, index in sorted(places):
        citation = result.citations[index]
        yield from text(done, start)
        yield _Piece((record.answer[start:end] or f"[{citation.source}]") + "*" * (citation.verdict != "ok"), index)
        done = max(done, end)
    yield from text(done, len(record.answer))


def cited_in_words(record: Record, citation: Citation) -> str:
    """Name what a citation cites: by its file, if the answer does not use the source's id."""
    source = record.source(citation.source) if citation.start is None and citation.verdict != "no_such_source" else None
    return (source and source.file) or citation.source


def verdict_in_words(judged: Citation | Claim) -> str:
    """Describe a verdict, as in "wrong source, risk 0.91; cite [2]"."""
    words = (judged.verdict or "").replace("_", " ")
    if judged.reason:
        return f"{words}: {REASONS.get(judged.reason, judged.reason)}"
    words += f" ({judged.kind.replace('_', ' ')})" if isinstance(judged, Claim) and judged.kind else ""
    words += "" if judged.risk is None else f", risk {judged.risk:.2f}"
    words += f", decided by {judged.decided_by}" if judged.decided_by not in (None, BY_DETECTOR) else ""
    return words + (f"; cite [{evidence_in_words(judged)}]" if judged.better_source else "")


def evidence_in_words(judged: Citation | Claim) -> str:
    """Say where the better source, or else the closest sentence, is, as in "report.pdf, p. 3"."""
    evidence = judged.evidence
    if not evidence or judged.better_source not in (None, evidence.source):
        return judged.better_source or ""
    return (evidence.file or evidence.source) + (f", p. {evidence.page}" if evidence.page else "")


def flagged_claims(result: Result) -> list[Claim]:
    """List the claims that are not ok, unless one of their citations shows it already."""
    explained = {citation.claim for citation in result.citations if citation.verdict != "ok"}
    return [c for index, c in enumerate(result.claims) if c.verdict not in (None, "ok") and index not in explained]


def _listed(verdicts: Counter[str], noun: str) -> str:
    each = ", ".join(f"{n:,} {verdict.replace('_', ' ')}" for verdict, n in verdicts.most_common())
    return count(verdicts.total(), noun) + (f": {each}." if each else ".")


@dataclass
class Tally:
    """Running counts of answers and verdicts; `str` gives them as a sentence."""

    answers: int = 0
    without_citations: int = 0
    unreadable: int = 0
    not_passed: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    claims: Counter[str] = field(default_factory=Counter)

    def add(self, outcome: Result | Failure) -> None:
        """Count one record's outcome."""
        if isinstance(outcome, Failure):
            self.unreadable += 1
            return
        self.answers += 1
        self.without_citations += not outcome.citations
        self.not_passed += not outcome.passed
        self.verdicts.update(citation.verdict for citation in outcome.citations)
        self.claims.update(claim.verdict for claim in outcome.claims if claim.verdict)

    def add_unchecked(self, citations: int) -> None:
        """Count an answer that was written without a detector."""
        self.answers += 1
        self.without_citations += not citations
        self.verdicts += Counter(unchecked=citations)

    def __str__(self) -> str:
        summary = f"{count(self.answers, 'answer')}, {_listed(self.verdicts, 'citation')}"
        if self.claims:
            summary += f" {_listed(self.claims, 'claim')}"
        if self.without_citations:
            summary += f" {count(self.without_citations, 'answer')} had no citations."
        if self.unreadable:
            summary += f" {count(self.unreadable, 'record')} could not be read."
        return summary
