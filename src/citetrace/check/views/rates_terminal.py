"""A report and a diff in the terminal. Users' text goes through `plain`."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from citetrace.check.reporting.diff import Diff, Pair
from citetrace.check.reporting.excerpts import Excerpt
from citetrace.check.reporting.gate import Changes
from citetrace.check.reporting.rates import RATES
from citetrace.check.reporting.reliability import Reliability
from citetrace.check.reporting.report import Report, Worst
from citetrace.check.views import rates as words
from citetrace.check.views.blame import blame_tables, blame_view
from citetrace.io.terminal import DOUBT_STYLE, count, plain, table

_STYLES = {"bad": DOUBT_STYLE, "good": "green", "unsure": "yellow", "": ""}
_MOST_SHOWN = 5


def report_view(report: Report) -> RenderableType:
    """Show the rates with the detector's own errors, then the groups, the blame and the worst answers."""
    rows = [
        (RATES[name].title, words.percent(one.value if one else None), words.interval(one))
        for name, one in report.rates.items()
    ]
    meanings = (f"{RATES[name].title}: {RATES[name].meaning}." for name, one in report.rates.items() if one)
    parts: list[RenderableType] = [
        Text.assemble(plain(report.name, "bold"), f": {words.size(report)}"),
        table(rows, ["", "Rate", "95% interval"]),
        plain("\n".join(meanings), "dim"),
        *map(_detector_view, report.detectors),
    ]
    if report.groups:
        groups = [
            (name, f"{group.answers:,}", *(words.with_interval(group.rates[rate]) for rate in words.GROUP_RATES))
            for name, group in report.groups.items()
        ]
        parts.append(table(groups, [plain(report.by or ""), "Answers", *(RATES[n].title for n in words.GROUP_RATES)]))
    # The blame's tables end in an empty line.
    faults = [blame_view(report.blame)] * bool(blame_tables(report.blame))
    faults += [plain("Worst answers", "bold"), *map(_worst_view, report.worst)] * bool(report.worst)
    parts += [Group(*faults)] * bool(faults)
    return _spaced(parts, report.notes)


def diff_view(diff: Diff) -> RenderableType:
    """Show the rates, the answers that changed and what is missing. The verdict comes last, where a log ends."""
    parts: list[RenderableType] = [plain(f"{diff.old} → {diff.new}: {count(diff.pairs, 'pair')}", "bold")]
    rows = [(*row[:4], plain(row.finding, _STYLES[row.tone])) for row in words.change_rows(diff)]
    parts.append(table(rows, ["", "Old", "New", "Change (95% interval)", ""]))
    if diff.groups:
        groups = [(name, f"{one.pairs:,}", _verdict(one), _group_changes(one)) for name, one in diff.groups.items()]
        parts.append(table(groups, [plain(diff.by or ""), "Pairs", "Verdict", "Change (95% interval)"]))
    for listing in words.listings(diff):
        if ids := listing.answers.ids:
            heading = Text.assemble((f"{listing.title}: {len(ids):,}", "bold"), (f" ({listing.meaning})", "dim"))
            rest = [plain(f"  Also {words.some(ids[_MOST_SHOWN:])}.")] * (len(ids) > _MOST_SHOWN)
            parts.append(Group(heading, *map(_pair_view, listing.answers.shown[:_MOST_SHOWN]), *rest))
    parts += [plain(f"{what} ({words.some(ids)}).", "yellow") for what, ids in words.missing(diff)]
    parts.append(plain(f"{words.detector_words(diff.detector)} {words.tolerance_words(diff)}", "dim"))
    return Group(_spaced(parts, diff.notes), "", Text.assemble(_verdict(diff), f". {words.reason(diff)}"))


def _spaced(parts: list[RenderableType], notes: list[str]) -> RenderableType:
    parts = parts + [Group(*(plain(f"note: {note}", "yellow") for note in notes))] * bool(notes)
    return Group(*[one for part in parts for one in ("", part)][1:])


def _indented(*parts: RenderableType) -> RenderableType:
    return Padding(Group(*parts), (0, 0, 0, 2), expand=False)


def _detector_view(detector: Reliability) -> RenderableType:
    rows = words.error_rows(detector)
    return Group(
        plain(words.detector_words(detector)), _indented(*[table(rows)] * bool(rows), plain(detector.caveat, "dim"))
    )


def _heading(excerpt: Excerpt, question: str | None) -> Text:
    return Text.assemble(plain(excerpt.name, "bold"), "  ", plain(question or "", "italic"))


def _worst_view(one: Worst) -> RenderableType:
    first = one.problems[0]
    flagged = f" {one.flagged} of {count(one.sentences, 'sentence')} flagged."
    fault = Text.assemble(plain(words.problem_words(first), "red"), (flagged, "dim"))
    return _indented(_heading(one, one.question), _indented(*[plain(first.claim or "")] * bool(first.claim), fault))


def _verdict(changes: Changes) -> Text:
    return plain(words.VERDICTS[changes.verdict], _STYLES[words.TONES[changes.verdict]])


def _group_changes(changes: Changes) -> str:
    rows = words.change_rows(changes)
    return "\n".join(f"{row.title} {row.change} {row.finding}" for row in rows if row.tone or row is rows[0])


def _pair_view(pair: Pair) -> RenderableType:
    def side(one: Excerpt, other: Excerpt) -> Text:
        text, faults = words.in_brief(one, other, 3)
        return Text("\n").join([*[plain(text)] * bool(text), *(plain(fault, "red") for fault in faults)])

    sides = table([(side(pair.old, pair.new), side(pair.new, pair.old))], ["Old", "New"])
    sides.expand = True
    for column in sides.columns:
        column.ratio = 1
    return _indented(_heading(pair.old, pair.new.question or pair.old.question), _indented(sides))
