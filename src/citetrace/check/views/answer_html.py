"""What the macros of answer.html need. A page that imports them passes these to `render` as its shared names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from citetrace.check.result import Citation, Claim, Evidence
from citetrace.check.views.answers import pieces
from citetrace.check.views.claim_rows import ClaimRow, claim_rows, overall
from citetrace.io.records import Record, Source

# So little that no box has to scroll, which would hide the evidence, and that a report of thousands stays small.
_AROUND = 80
_FIRST_WORD, _LAST_WORD = re.compile(r"\A\S{0,20}\s+"), re.compile(r"\s+\S{0,20}\Z")


@dataclass(frozen=True)
class _Excerpt:
    """Evidence, with a little of its source on either side."""

    role: str
    source: Source
    evidence: Evidence

    @property
    def before(self) -> str:
        text, start = self.source.text, self.evidence.start
        return text[:start] if start <= _AROUND else "…" + _FIRST_WORD.sub("", text[start - _AROUND : start])

    @property
    def after(self) -> str:
        text, end = self.source.text, self.evidence.end
        return text[end:] if len(text) - end <= _AROUND else _LAST_WORD.sub("", text[end : end + _AROUND]) + "…"


def _excerpts(record: Record, row: ClaimRow) -> list[_Excerpt]:
    """List a claim's evidence, each sentence once. A record that was stored without its sources has none."""
    found: dict[tuple[str, int], _Excerpt] = {}
    for role, evidence in _evidence(row):
        if evidence and (source := record.source(evidence.source)) and evidence.of(source.text):
            found.setdefault((evidence.source, evidence.start), _Excerpt(role, source, evidence))
    return list(found.values())


def _evidence(row: ClaimRow) -> Iterator[tuple[str, Evidence | None]]:
    judged: list[Claim | Citation] = [*filter(None, [row.claim]), *row.citations.values()]
    holds = row.claim is None or row.claim.verdict in (None, "ok")
    for one in judged:
        supports = one.better_source or (one.verdict == "ok" and holds)
        yield "Support" if supports else "Closest sentence", one.evidence


def _claim_words(record: Record, row: ClaimRow) -> Iterator[tuple[str, bool]]:
    """Cut a row's text into runs, and say of each whether it is unsupported."""
    if row.claim is None:
        yield from ((one.marker.of(record.answer), False) for one in row.citations.values() if one.marker)
        return
    text, offset = row.claim.text or row.claim.of(record.answer), row.claim.start
    done = 0
    for span in row.claim.unsupported or ():
        start, end = max(done, span.start - offset), max(done, span.end - offset)
        yield from ((text[done:start], False), (text[start:end], True))
        done = end
    yield text[done:], False


def _rows_by_citation(rows: list[ClaimRow]) -> dict[int, int]:
    return {citation: index for index, row in enumerate(rows) for citation in row.citations}


ANSWER_NAMES: dict[str, Any] = {
    "pieces": pieces,
    "claim_rows": claim_rows,
    "overall": overall,
    "excerpts": _excerpts,
    "claim_words": _claim_words,
    "rows_by_citation": _rows_by_citation,
}
