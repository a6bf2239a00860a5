"""Show a review: its page, and what it found."""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType

from citetrace.check.detector import shipped_detectors
from citetrace.check.review.cards import Card
from citetrace.check.review.session import Session
from citetrace.check.views.fitting import interval
from citetrace.io.pages import render
from citetrace.io.records import Span
from citetrace.io.terminal import count, plain, table

_VERDICTS = {
    "supported": "Supported",
    "partly_supported": "Partly supported",
    "unsupported": "Not supported",
    "skipped": "Skipped",
}
_RATES = {
    "faulty": "Claims that are not fully supported",
    "precision": "Flags that are right",
    "recall": "Faulty claims that were flagged",
    "false_alarms": "Good claims that were flagged",
}
_DRAWN_AS = {"flagged": "a flag", "doubtful": "a doubtful case, which nearly got a flag", "passed": "a random pass"}
# In characters: the answer on each side of the claim, and the most of a text that the page holds.
_BESIDE, _LONGEST = 160, 200_000
_SOURCE_KEYS = "ABCDEFGH"


def review_page(session: Session) -> str:
    """Make the whole page."""
    return render("review.html", title="Review", **_state(session, finished=False))


def review_step(session: Session, *, finished: bool = False) -> str:
    """Make the part of the page that changes with each decision."""
    return render("review_step.html", **_state(session, finished=finished))


def review_summary(session: Session) -> RenderableType:
    """Say what was decided, what follows from it, and what to do next."""
    parts: list[RenderableType] = [plain(_tally(session))]
    if rows := _rate_rows(session):
        parts += ["", table(rows, [f"Of all {count(session.pool.size, 'claim')}", "Estimate (95% interval)"]), ""]
        parts.append(plain(f"To learn from them: {_next_command(session)}"))
    return Group(*parts)


def _state(session: Session, *, finished: bool) -> dict[str, Any]:
    card = None if finished else session.card()
    draw = session.pool.queue[session.position].draw if card else None
    return {
        "session": session,
        "card": card,
        "finished": finished,
        "decided": sum(one.verdict != "skipped" for one in session.decisions),
        "drawn_as": draw and _DRAWN_AS[draw.stratum],
        "context": card and _context(card),
        "tally": _tally(session),
        "rates": [] if card else _rate_rows(session),
        "command": _next_command(session),
        "verdicts": _VERDICTS,
        "source_keys": _SOURCE_KEYS,
        "longest": _LONGEST,
        "pieces": _pieces,
    }


def _context(card: Card) -> tuple[str, str]:
    """Give the words before the claim and after it, which it may refer to."""
    before, after = card.record.answer[: card.claim.start], card.record.answer[card.claim.end :]
    if len(before) > _BESIDE:
        before = f"… {before[-_BESIDE:].split(' ', 1)[-1]}"
    if len(after) > _BESIDE // 2:
        after = f"{after[: _BESIDE // 2].rsplit(' ', 1)[0]} …"
    return before, after


def _pieces(text: str, shown: Span, marked: Span | None) -> Iterator[tuple[str, bool]]:
    """Cut a stretch of text around what is marked."""
    start, end = (min(max(at, shown.start), shown.end) for at in (marked.start, marked.end)) if marked else (0, 0)
    cuts = [(shown.start, start, False), (start, end, True), (end, shown.end, False)]
    for first, last, is_marked in cuts if start < end else [(shown.start, shown.end, False)]:
        yield text[first:last], is_marked


def _tally(session: Session) -> str:
    counts = Counter[str](one.verdict for one in session.decisions)
    each = ", ".join(f"{counts[name]:,} {label.lower()}" for name, label in _VERDICTS.items() if name in counts)
    return f"Saved in {session.log.path}: {each}." if each else "Nothing was decided."


def _rate_rows(session: Session) -> list[tuple[str, str]]:
    rates = vars(session.rates())
    return [(label, interval(rates[name], ".0%")) for name, label in _RATES.items() if rates[name]]


def _next_command(session: Session) -> str:
    name = next(iter(session.pool.results.values())).detector.name
    start = name if name in shipped_detectors() else f"{name}.json"
    return shlex.join(["citetrace", "fit", str(session.log.path), "--from", start, "-o", "reviewed.json"])
