"""A detector's risks for queries."""

from collections.abc import Iterable
from dataclasses import dataclass

from citetrace.check.answers import Query
from citetrace.check.detector import Detector
from citetrace.check.features import features
from citetrace.check.readings import Array, Reading
from citetrace.check.reread import Rereader


@dataclass(frozen=True)
class Assessment:
    query: Query
    reading: Reading
    signals: dict[str, Array]
    citation_risk: float
    claim_risk: float | None  # None if the detector does not judge claims
    contradicted: bool  # whether a contradiction accounts for half of the risk or more


class Assessor:
    """Keeps what it has assessed, so make one for each batch."""

    def __init__(self, detector: Detector, rereader: Rereader | None) -> None:
        self._detector, self._rereader = detector, rereader
        self._made: dict[Query, Assessment | str] = {}

    def read(self, queries: Iterable[Query]) -> None:
        """Together, so that they share passes and passages."""
        fresh = [query for query in dict.fromkeys(queries) if query not in self._made]
        if fresh:
            assert self._rereader is not None
            for query, reading in zip(fresh, self._rereader.ask(fresh), strict=True):
                self.add(query, reading)

    def add(self, query: Query, reading: Reading) -> Assessment | str:
        self._made[query] = reading.reason or self._assess(query, reading)
        return self._made[query]

    def __getitem__(self, query: Query) -> Assessment | str:
        """A string is the reason why it could not be read."""
        return self._made[query]

    def _assess(self, query: Query, reading: Reading) -> Assessment:
        signals = features(query, reading)
        row = {name: values[None] for name, values in signals.items()}
        risks = self._detector.all_risks(row)
        citation = round(risks.citation.item(), 4)
        claim = None if risks.claim is None else round(risks.claim.item(), 4)
        contradicted = risks.contradiction.item() * 2 > (claim or citation)
        return Assessment(query, reading, signals, citation, claim, contradicted)
