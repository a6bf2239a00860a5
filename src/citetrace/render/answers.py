"""What the terminal and the HTML report both show of checked answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from citetrace.records import Failure, Record
from citetrace.results import REASONS, Citation, Result


@dataclass(frozen=True)
class Piece:
    """A stretch of an answer: plain text, or the citation with this index."""

    text: str
    citation: int | None = None


def pieces(record: Record, result: Result) -> Iterator[Piece]:
    """A marker with one id is one piece; in a marker with several, each id is."""
    sharing = Counter(citation.marker for citation in result.citations)
    done = 0
    for index, citation in enumerate(result.citations):
        start, end = citation.start, citation.end
        if citation.marker and sharing[citation.marker] == 1:
            start, end = citation.marker.start, citation.marker.end
        if start is not None and end is not None:
            yield Piece(record.answer[done:start])
            yield Piece(record.answer[start:end] + ("" if citation.verdict == "ok" else "*"), index)
            done = end
    yield Piece(record.answer[done:])


def verdict_in_words(citation: Citation) -> str:
    words = citation.verdict.replace("_", " ")
    if citation.reason:
        return f"{words}: {REASONS.get(citation.reason, citation.reason)}"
    return words if citation.risk is None else f"{words}, risk {citation.risk:.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass
class Tally:
    answers: int = 0
    without_citations: int = 0
    unreadable: int = 0
    not_passed: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)

    def add(self, outcome: Result | Failure) -> None:
        if isinstance(outcome, Failure):
            self.unreadable += 1
            return
        self.answers += 1
        self.without_citations += not outcome.citations
        self.not_passed += not outcome.passed
        self.verdicts.update(citation.verdict for citation in outcome.citations)

    def add_unchecked(self, citations: int) -> None:
        """An answer that was written without a detector."""
        self.answers += 1
        self.without_citations += not citations
        self.verdicts += Counter(unchecked=citations)

    def __str__(self) -> str:
        verdicts = ", ".join(f"{n:,} {verdict.replace('_', ' ')}" for verdict, n in self.verdicts.most_common())
        summary = f"{count(self.answers, 'answer')}, {count(self.verdicts.total(), 'citation')}"
        summary += f": {verdicts}." if verdicts else "."
        if self.without_citations:
            summary += f" {count(self.without_citations, 'answer')} had no citations to check."
        if self.unreadable:
            summary += f" {count(self.unreadable, 'record')} could not be read."
        return summary
