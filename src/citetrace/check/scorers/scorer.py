"""What the verifier, reread and replay have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from citetrace.check.answers import Query
from citetrace.check.readings import Array
from citetrace.records import Span
from citetrace.results import Evidence, Kind


class Doubt(Span):
    """Words of the answer, and the probability that the sources do not back them."""

    doubt: float


@dataclass(frozen=True)
class Score:
    signals: dict[str, Array]  # of support and contradiction; a detector's heads calibrate them into risks
    evidence: Evidence
    doubts: list[Doubt]
    at_odds: list[Doubt]  # the words to blame instead, should the claim be contradicted
    kind: Kind | None = None  # of the fault, should there be one; None leaves that to the heads


class Scorer(Protocol):
    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        """Score each claim, in its context, against its sources. A string is the reason why one cannot be read."""

    def alternatives(self, doubted: Query) -> list[Query]:
        """Put the same claim to the few other sources that are worth reading for a repair."""


def score_together(scorers: Sequence[Scorer], queries: Sequence[Query]) -> list[Score | str]:
    """Join the scorers' signals. The first scorer supplies all else, and wins where two name the same signal."""
    joined: list[Score | str] = []
    for scores in zip(*(scorer.score(queries) for scorer in scorers), strict=True):
        read = [score for score in scores if isinstance(score, Score)]
        if len(read) < len(scores):
            joined.append(next(score for score in scores if isinstance(score, str)))
        else:
            signals = {name: values for score in reversed(read) for name, values in score.signals.items()}
            joined.append(Score(signals, read[0].evidence, read[0].doubts, read[0].at_odds, read[0].kind))
    return joined
