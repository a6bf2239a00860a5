"""Sum up a file of results: its rates, overall and by group, who is to blame, and its worst answers."""

from collections import Counter
from typing import Literal

from citetrace.check.blame_summary import Blame, BlameTally
from citetrace.check.detector import Detector
from citetrace.check.reporting.counts import Run, Table, members, require_key, take
from citetrace.check.reporting.excerpts import Excerpt, excerpt, expected_faults, flagged_risks
from citetrace.check.reporting.inference import estimate
from citetrace.check.reporting.rates import RATES
from citetrace.check.reporting.reliability import Reliability, reliability
from citetrace.check.result import Result
from citetrace.io.records import Failure, Frozen, Record
from citetrace.io.terminal import count
from citetrace.stats import Estimate

_WORST = 10


class Rates(Frozen):
    """The rates of some results. One that cannot be computed from them is None."""

    answers: int
    errors: int
    citations: int
    claims: int
    rates: dict[str, Estimate | None]


class Worst(Excerpt):
    """One of the answers with most faults."""

    expected_faults: float
    flagged: int
    sentences: int


class Report(Rates):
    """What `report` gives. The JSON form is described in docs/formats.md."""

    format_version: Literal[1] = 1
    name: str
    detectors: list[Reliability]
    by: str | None
    groups: dict[str, Rates] | None
    blame: Blame
    worst: list[Worst]
    notes: list[str]


class ReportTally:
    """Gathers a report as results come, and keeps only some numbers of each."""

    def __init__(self, name: str, by: str | None = None, detector: Detector | None = None) -> None:
        self.run, self._detector = Run(name, by), detector
        self._blame = BlameTally()
        self._worst: list[Worst] = []

    def add(self, outcome: Result | Failure, record: Record | None) -> None:
        """Count one record's outcome."""
        self._blame.add(outcome)
        if not self.run.add(outcome).flagged or isinstance(outcome, Failure):
            return
        faults = expected_faults(outcome)
        if len(self._worst) < _WORST or faults > self._worst[-1].expected_faults:
            told = dict(excerpt(len(self.run.ids), outcome, record))
            flagged = len(flagged_risks(outcome))
            one = Worst(**told, expected_faults=faults, flagged=flagged, sentences=len(outcome.claims))
            self._worst = sorted([*self._worst, one], key=lambda one: -one.expected_faults)[:_WORST]

    def report(self) -> Report:
        """Compute the rates of all that was added."""
        run, table = self.run, self.run.table()
        require_key(run)
        groups = (
            None
            if run.by is None
            else {name: _rates(take(table, rows), run) for name, rows in members(run.groups).items()}
        )
        return Report(
            **dict(_rates(table, run)),
            name=run.name,
            detectors=reliability(run.detectors.values(), self._detector),
            by=run.by,
            groups=groups,
            blame=self._blame.summary(),
            worst=self._worst,
            notes=_notes(run),
        )


def _rates(table: Table, run: Run) -> Rates:
    answers = int(table.read.sum())
    return Rates(
        answers=answers,
        errors=len(table) - answers,
        citations=int(table.citations.sum()),
        claims=int(table.claims.sum()),
        rates={name: estimate(one.share(table, table)) if one.is_known(run) else None for name, one in RATES.items()},
    )


def limits_of(*runs: Run) -> list[str]:
    """Say which rates these runs cannot give, and why."""
    notes = []
    if not all(run.judges_claims for run in runs):
        notes.append("Claims were not judged, so there is no recall, and precision rests on the citations' verdicts.")
    if not all(run.tells_abstentions for run in runs):
        notes.append("Some results were stored by an earlier citetrace, which did not tell abstentions apart.")
    return notes


def _notes(run: Run) -> list[str]:
    notes = limits_of(run)
    if len(run.detectors) > 1:
        notes.append(f"These results mix {len(run.detectors)} detectors or thresholds, and so do the rates.")
    if repeated := [name for name, times in Counter(run.ids).items() if name is not None and times > 1]:
        notes.append(
            f"{count(len(repeated), 'id')}, such as {repeated[0][:80]!r}, came more than once. Each result counts, "
            "so the intervals are too narrow if they are copies."
        )
    if run.escalated:
        notes.append("An endpoint decided some claims, and the detector's error rates do not cover those.")
    return notes
