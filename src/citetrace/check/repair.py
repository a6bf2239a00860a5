"""Choose a better source for a flagged citation or claim."""

from collections.abc import Iterable

from citetrace.check.heads import Thresholds
from citetrace.check.scorers.scorer import Assessment

# A replacement's risk must be under this share of the cited source's: a near tie is no reason to change an answer.
_MOST_RISK = 0.5
# Changing an answer takes more doubt than flagging it: this share of the way from the threshold to certainty.
_MARGIN = 0.07


def better_for_citation(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    """Choose the other source with a clearly lower risk. One that is cited alone must support the whole claim."""
    if risk < thresholds.citation + (1 - thresholds.citation) * _MARGIN:
        return None
    sound = [
        one
        for one in read
        if one.citation_risk < min(thresholds.citation, risk * _MOST_RISK)
        and (one.query.co_cited or thresholds.claim is None or (one.claim_risk or 0) < thresholds.claim)
    ]
    return min(sound, key=lambda one: one.claim_risk or one.citation_risk, default=None)


def better_for_claim(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    """Choose the other source that clearly lowers a claim's risk."""
    return better_for_citation(1.0, (one for one in read if (one.claim_risk or 0) < risk * _MOST_RISK), thresholds)
