"""The interface that the verifier, reread and replay implement, and what comes back from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from citetrace.check.answers import Answer, Query
from citetrace.check.result import BY_DETECTOR, Evidence, Kind, Quote
from citetrace.check.scorers.features import AXES
from citetrace.io.arrays import Array
from citetrace.io.records import Span

# A word is shown as doubtful if it has this share of the doubt of the claim's most doubtful word.
_SHARE_OF_MOST_DOUBT = 0.6
_SAME_MATTER = 0.5  # of a claim's words
_PLAIN_CONTRADICTION = 2  # the entailment model's own log-odds
_FOR_PEOPLE = ("gain", "overlap", "entailment")
# Programs read these keys of the default detector's results, so the verifier lists them too, as not computed.
_ALWAYS_LISTED = ("cas", "bas", "pfs", "pas", "source_attention", "source_focus", "end_attention", "id_attention")


class Doubt(Span):
    """Words of the answer, and the probability that the sources do not back them."""

    doubt: float


@dataclass(frozen=True)
class Score:
    """What a scorer measured for one query."""

    signals: dict[str, Array]  # with no axis for queries; a detector's heads calibrate them into risks
    evidence: Evidence
    unsupported_words: list[Doubt]
    contradicted_words: list[Doubt]  # shown instead if the claim is contradicted
    kind: Kind | None = None  # to report if the claim is flagged; None leaves it to the heads

    def summary(self) -> dict[str, float | None]:
        """Reduce each signal that people can read to one number: its first value, or its mean over layers and heads."""
        shown = {
            name: round(float(values.flat[0] if name in _FOR_PEOPLE else values.mean()), 4)
            for name, values in self.signals.items()
            if name in _FOR_PEOPLE or (name in AXES and AXES[name][:1] in ((), ("layer",)))
        }
        return {**dict.fromkeys((*_ALWAYS_LISTED, "gain") if "verifier" in self.signals else ()), **shown}


@dataclass(frozen=True)
class Assessment:
    """A score with its calibrated risks and flags."""

    query: Query
    score: Score
    citation_risk: float
    claim_risk: float | None  # None if the detector does not judge claims
    flags_citation: bool
    flags_claim: bool
    kind: Kind  # to report if the claim is flagged
    decided_by: str = BY_DETECTOR

    @property
    def supports(self) -> bool:
        """Whether its sources back the whole claim."""
        return not (self.flags_claim or self.flags_citation or self.query.part)

    @property
    def contradicts(self) -> bool:
        """Whether its sources say otherwise, by more than `kind`, which may say so of a source on another matter."""
        overlap, entailment = (self.score.signals.get(name, (0, 0)) for name in ("overlap", "entailment"))
        is_borne_out = bool(overlap[0] >= _SAME_MATTER or entailment[1] >= _PLAIN_CONTRADICTION)
        return self.flags_citation and self.kind == "contradicted" and is_borne_out

    @property
    def doubted_words(self) -> list[Span]:
        """Runs of the most doubtful words."""
        doubts = self.score.contradicted_words if self.kind == "contradicted" else self.score.unsupported_words
        least = max((one.doubt for one in doubts), default=0) * _SHARE_OF_MOST_DOUBT
        runs: list[Span] = []
        for one in (one for one in doubts if one.doubt >= least):
            joins = runs and not self.query.answer.record.answer[runs[-1].end : one.start].strip(" -'’")
            runs.append(Span(start=runs.pop().start if joins else one.start, end=one.end))
        return runs


Assessed = dict[Query, Assessment | str]  # a string is the reason why a query could not be read


@dataclass(frozen=True)
class Findings:
    """What checking has found so far. A stream keeps it, so that no sentence is read twice."""

    assessed: Assessed = field(default_factory=dict)
    alternatives: dict[Query, list[Query]] = field(default_factory=dict)
    failures: dict[Answer, list[str]] = field(default_factory=dict)  # of second opinions
    # By claim: what else was read to find its cause, and what supports it in a corpus.
    follow_ups: dict[Query, list[Query]] = field(default_factory=dict)
    unretrieved: dict[Query, list[Quote]] = field(default_factory=dict)

    def read(self, queries: Iterable[Query]) -> list[Assessment]:
        """List the assessments of those queries that could be read."""
        return [one for query in queries if isinstance(one := self.assessed.get(query), Assessment)]

    def carried(self, earlier: Answer, answer: Answer) -> "Findings":
        """Keep what was found of a draft for the longer `answer`, where its sentences are unchanged."""
        same = answer.continue_from(earlier)
        asked = (*self.assessed, *self.alternatives, *self.follow_ups, *self.unretrieved)
        moved = {query: replace(query, answer=answer) for query in asked}
        assessed: Assessed = {
            moved[query]: one if isinstance(one, str) else replace(one, query=moved[query])
            for query, one in self.assessed.items()
            if query.claim < same
        }
        alternatives, follow_ups = (
            {moved[query]: [moved[one] for one in more] for query, more in asked.items() if query.claim < same}
            for asked in (self.alternatives, self.follow_ups)
        )
        unretrieved = {moved[query]: quotes for query, quotes in self.unretrieved.items() if query.claim < same}
        return Findings(assessed, alternatives, {answer: self.failures.get(earlier, [])}, follow_ups, unretrieved)


class Scorer(Protocol):
    """A way to score claims against sources. `loading.SCORERS` lists them.

    Of a detector's scorers, only the first supplies evidence, words in doubt and `alternatives`.
    """

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        """Score each claim, in its context, against its sources. A key of `REASONS` leaves it unchecked."""

    def alternatives(self, doubted: Query) -> list[Query]:
        """Put the same claim to the few other sources that are worth reading for a repair."""


def score_together(scorers: Sequence[Scorer], queries: Sequence[Query]) -> list[Score | str]:
    """Join the scorers' signals. The first scorer supplies all else, and wins where two name the same signal."""
    joined: list[Score | str] = []
    for scores in zip(*(scorer.score(queries) for scorer in scorers), strict=True):
        read = [score for score in scores if isinstance(score, Score)]
        signals = {name: values for score in reversed(read) for name, values in score.signals.items()}
        joined.append(next((one for one in scores if isinstance(one, str)), None) or replace(read[0], signals=signals))
    return joined
