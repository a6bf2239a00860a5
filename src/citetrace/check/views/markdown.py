"""A diff as Markdown, for a pull request. Users' text stands in code spans, where it can neither link nor mention."""

import re
from collections.abc import Iterable, Iterator, Sequence

from citetrace.check.reporting.diff import Diff, Pair
from citetrace.check.reporting.excerpts import Excerpt
from citetrace.check.reporting.rates import COMPARED
from citetrace.check.views import rates as words
from citetrace.io.terminal import count, plain
from citetrace.text.words import shortened

# GitHub refuses a comment of over 65,536 characters, so each table has a size of its own.
_LONGEST_TABLE = 12_000
_MOST_SHOWN = 10


def diff_markdown(diff: Diff) -> str:
    """Write the verdict and the rates, with the answers folded beneath."""
    return "\n\n".join(_blocks(diff))


def _blocks(diff: Diff) -> Iterator[str]:
    yield f"## Citations: {words.VERDICTS[diff.verdict].lower()}"
    yield f"{_code(diff.old)} → {_code(diff.new)}, {count(diff.pairs, 'pair')}. {words.reason(diff)}"
    rows = [(*row[:4], f"**{row.finding}**" if row.tone else row.finding) for row in words.change_rows(diff)]
    yield _table(["Rate", "Old", "New", "Change in points (95% interval)", "Finding"], rows)
    if diff.groups:
        worst_first = sorted(diff.groups.items(), key=lambda group: group[1].verdict != "worse")
        groups = [
            (_cell(name), f"{one.pairs:,}", words.VERDICTS[one.verdict], words.reason(one)) for name, one in worst_first
        ]
        yield _table([_cell(diff.by or ""), "Pairs", "Verdict", "Why"], groups)
    yield from (f"{what} ({_code(words.some(ids), 500)})." for what, ids in words.missing(diff))
    yield from (f"Note: {_code(note, 500)}" for note in diff.notes)
    for listing in words.listings(diff):
        if ids := listing.answers.ids:
            pairs = _table(["Question", "Old", "New"], map(_pair, listing.answers.shown[:_MOST_SHOWN]), len(ids))
            yield _folded(f"{listing.title}: {len(ids):,} ({listing.meaning})", pairs)
    terms = words.DIFF_TERMS | {COMPARED[name].title: COMPARED[name].meaning for name, one in diff.rates.items() if one}
    yield _folded("What the terms mean", "\n".join(f"- **{term}**: {meaning}." for term, meaning in terms.items()))
    yield f"{words.tolerance_words(diff)} The verdicts are by detector {_code(diff.detector.name)}, which errs too."


def _pair(pair: Pair) -> list[str]:
    asked = filter(None, [pair.old.name, pair.new.question or pair.old.question])
    return ["<br>".join(map(_cell, asked)), _side(pair.old, pair.new), _side(pair.new, pair.old)]


def _side(one: Excerpt, other: Excerpt) -> str:
    text, faults = words.in_brief(one, other, 2)
    return "<br>".join(filter(None, [_cell(text), *(f"**Fault:** {_cell(fault)}" for fault in faults)]))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], total: int | None = None) -> str:
    """Write as many rows as fit, and say how many are left out."""
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    total = len(lines) - 2 if total is None else total
    while sum(map(len, lines)) > _LONGEST_TABLE:
        lines.pop()
    left_out = total - (len(lines) - 2)
    return "\n".join(lines) + f"\n\nAnd {left_out:,} more." * bool(left_out)


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _code(text: str, most: int = 300) -> str:
    text = plain(shortened(text, most)).plain
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def _cell(text: str) -> str:
    # A table is split at its bars before code spans are read, and readers differ on a backslash before an escaped one.
    return _code(text).replace("\\|", "\\ |").replace("|", "\\|")
