"""A whole file's results at a glance, gathered in constant memory."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from citetrace.check.reporting.excerpts import flagged_risks
from citetrace.check.result import FLAGS, Result
from citetrace.io.records import Failure, Record

_WORST = 10
_LAST_POSITION = 6
_LENGTHS = {50: "under 50 words", 150: "50 to 149 words", 400: "150 to 399 words", None: "400 words or more"}


@dataclass(frozen=True)
class _FlaggedAnswer:
    faults: float  # how many to expect: the sum of the flagged sentences' risks
    number: int  # in the file, from 1
    id: str
    flagged: int
    sentences: int


@dataclass(frozen=True)
class _Table:
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


@dataclass
class Summary:
    """The worst answers, and verdicts by source position and by answer length."""

    records: int = 0
    verdicts: dict[str, Counter[str]] = field(default_factory=lambda: {"Citations": Counter(), "Claims": Counter()})
    by_position: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_length: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    worst: list[_FlaggedAnswer] = field(default_factory=list)

    def add(self, record: Record | Failure | None, outcome: Result | Failure) -> None:
        """Count one record's outcome. Without the record, its sources' positions are not known."""
        self.records += 1
        if isinstance(record, Failure) or isinstance(outcome, Failure):
            return
        self.verdicts["Claims"].update(claim.verdict for claim in outcome.claims if claim.verdict)
        sources, answer = (record.sources, record.answer) if record else ([], outcome.marked)
        positions = {source.id: min(n, _LAST_POSITION) for n, source in enumerate(sources, start=1)}
        length = bisect_right([bound for bound in _LENGTHS if bound], len(answer.split()))
        for citation in outcome.citations:
            self.verdicts["Citations"][citation.verdict] += 1
            self.by_length[length][citation.verdict] += 1
            if citation.source in positions:
                self.by_position[positions[citation.source]][citation.verdict] += 1
        if risks := flagged_risks(outcome):
            flagged = _FlaggedAnswer(sum(risks), self.records, outcome.id or "", len(risks), len(outcome.claims))
            self.worst = sorted([*self.worst, flagged], key=lambda one: -one.faults)[:_WORST]

    def tables(self) -> list[_Table]:
        """Format the counts as tables, leaving out empty ones."""
        kinds = {kind: counts for kind, counts in self.verdicts.items() if counts}
        seen = [v for v in ("ok", *FLAGS, "unchecked") if any(counts[v] for counts in kinds.values())]
        rows = [(v.replace("_", " "), *(_share(c[v], c.total()) for c in kinds.values())) for v in seen]
        positions = {f"{n}{' or later' * (n == _LAST_POSITION)}": c for n, c in sorted(self.by_position.items())}
        lengths = {list(_LENGTHS.values())[index]: counts for index, counts in sorted(self.by_length.items())}
        rates = [_rates("Source position", positions), _rates("Answer length", lengths)]
        return [table for table in (_Table(("Verdict", *kinds), rows), *rates) if table.rows]


def _rates(title: str, groups: dict[str, Counter[str]]) -> _Table:
    rows = [
        (name, f"{c.total():,}", _share(sum(c[flag] for flag in FLAGS), c.total()), _share(c["unchecked"], c.total()))
        for name, c in groups.items()
    ]
    return _Table((title, "Citations", "Flagged", "Unchecked"), list(rows))


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.0%})"
