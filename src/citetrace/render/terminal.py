"""Terminal views. Users' text goes through `plain`, so it can neither style nor steer the terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from citetrace.records import Failure, Record
from citetrace.render.answers import pieces, verdict_in_words
from citetrace.results import Citation, Result

# Control characters but for tab and line feed, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {"ok": "green", "unchecked": "bold yellow", "limited": "yellow"}
_DOUBT = "bold red"
_LONGEST_QUOTE = 300


def plain(text: str, style: str = "") -> Text:
    return Text(_UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")), style)


def status(word: str) -> Text:
    return plain(word, _STYLES.get(word, _DOUBT))


def table(rows: Iterable[Sequence[str | Text]], header: Sequence[str] = ()) -> Table:
    grid = Table(*header, box=None, show_header=bool(header), pad_edge=False, header_style="dim")
    for row in rows:
        grid.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    for column in grid.columns:
        column.overflow = "fold"
    return grid


def answer_view(record: Record, result: Result) -> RenderableType:
    """The answer with its citations marked, then each doubtful one."""
    answer = Text()
    for piece in pieces(record, result):
        style = "" if piece.citation is None else _STYLES.get(result.citations[piece.citation].verdict, _DOUBT)
        answer.append(plain(piece.text, style))
    body = Padding(Group(answer, doubts_view(record, result)), (0, 0, 0, 2), expand=False)
    return Group(heading_view(record), body, "")


def heading_view(record: Record) -> RenderableType:
    return Text.assemble(plain(record.id or "", "bold"), "  ", plain(_quote(record.question), "italic"))


def doubts_view(record: Record, result: Result) -> RenderableType:
    doubts = [_doubt(record, result, citation) for citation in result.citations if citation.verdict != "ok"]
    return Group(*doubts, *(plain(f"warning: {warning}", "yellow") for warning in result.warnings))


def failure_view(failure: Failure) -> RenderableType:
    return Group(
        Text.assemble(plain(failure.id or "?", "bold"), "  ", plain(f"not checked: {failure.error}", _DOUBT)),
        "",
    )


def _doubt(record: Record, result: Result, citation: Citation) -> RenderableType:
    rows = []
    if citation.claim is not None:
        rows.append((plain("claim", "dim"), plain(_quote(result.claims[citation.claim].of(record.answer)))))
    if citation.evidence and (source := record.source(citation.evidence.source)):
        rows.append((plain("closest", "dim"), plain(_quote(citation.evidence.of(source.text)))))
    heading = plain(f"[{citation.source}]* {verdict_in_words(citation)}", _STYLES.get(citation.verdict, _DOUBT))
    return Group("", heading, Padding(table(rows), (0, 0, 0, 2), expand=False))


def _quote(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"
