"""What the macros of answer.html need. A page that imports them passes these to `render` as its shared names."""

from collections.abc import Iterator
from typing import Any

from citetrace.check.causes import finding_of_reference
from citetrace.check.views.answers import pieces
from citetrace.check.views.claim_rows import ClaimRow, claim_rows, overall
from citetrace.check.views.quotations import quotations, reference_quotations
from citetrace.io.records import Record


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
    "quotations": quotations,
    "reference_quotations": reference_quotations,
    "finding_of_reference": finding_of_reference,
    "claim_words": _claim_words,
    "rows_by_citation": _rows_by_citation,
}
