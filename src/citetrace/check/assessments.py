"""A detector's risks for queries, and what follows from them at its thresholds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from citetrace.check.answers import Query
from citetrace.check.detector import Heads, Thresholds
from citetrace.check.scorers.scorer import Score, Scorer, score_together
from citetrace.records import Span
from citetrace.results import LOCAL, Kind

# A word is shown as doubtful if it has this share of the doubt of the claim's most doubtful word.
_SHARE_OF_MOST_DOUBT = 0.6


@dataclass(frozen=True)
class Assessment:
    query: Query
    score: Score
    citation_risk: float
    claim_risk: float | None  # None if the detector does not judge claims
    flags_citation: bool
    flags_claim: bool
    kind: Kind  # of the fault, should there be one
    decided_by: str = LOCAL

    @property
    def doubted_words(self) -> list[Span]:
        """Runs of the most doubtful words."""
        doubts = self.score.at_odds if self.kind == "contradicted" else self.score.doubts
        least = max((one.doubt for one in doubts), default=0) * _SHARE_OF_MOST_DOUBT
        runs: list[Span] = []
        for one in (one for one in doubts if one.doubt >= least):
            joins = runs and not self.query.answer.record.answer[runs[-1].end : one.start].strip(" -'’")
            runs.append(Span(start=runs.pop().start if joins else one.start, end=one.end))
        return runs


class Assessor:
    """Keeps what it has assessed, so make one for each batch."""

    def __init__(self, heads: Heads, thresholds: Thresholds, scorers: Sequence[Scorer]) -> None:
        self._heads, self._thresholds, self._scorers = heads, thresholds, scorers
        self._made: dict[Query, Assessment | str] = {}

    def read(self, queries: Iterable[Query]) -> None:
        """Score queries together, so that they share passes and passages."""
        if fresh := [query for query in dict.fromkeys(queries) if query not in self._made]:
            for query, score in zip(fresh, score_together(self._scorers, fresh), strict=True):
                self._made[query] = score if isinstance(score, str) else self._assess(query, score)

    def overrule(self, query: Query, fault: Kind | None, judge: str) -> None:
        """Take a judge's word on a claim, which is also its word on a citation that stands alone. Risks stay."""
        answer = query.answer
        cited = (answer.about_citation(m) for m in answer.citing.get(query.claim, ()) if not answer.obstacle(m))
        for same in {query, *(one for one in cited if not one.beside)}:
            if isinstance(one := self._made[same], Assessment):
                flags = one.flags_citation if fault == "partly_supported" else fault is not None
                self._made[same] = replace(
                    one, flags_citation=flags, flags_claim=fault is not None, kind=fault or one.kind, decided_by=judge
                )

    def __getitem__(self, query: Query) -> Assessment | str:
        """A string is the reason why it could not be read."""
        return self._made[query]

    def _assess(self, query: Query, score: Score) -> Assessment:
        risks = self._heads.all_risks({name: values[None] for name, values in score.signals.items()})
        citation = round(risks.citation.item(), 4)
        claim = None if risks.claim is None else round(risks.claim.item(), 4)
        flags_citation = citation >= self._thresholds.citation
        kind: Kind = "unsupported" if flags_citation else "partly_supported"
        if risks.contradiction.item() * 2 > (claim or citation):
            kind = "contradicted"
        flags_claim = (claim or 0) >= (self._thresholds.claim or 0)
        return Assessment(query, score, citation, claim, flags_citation, flags_claim, score.kind or kind)
