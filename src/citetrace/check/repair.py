"""Look among an answer's other sources for one that supports a doubtful claim."""

import math
from collections.abc import Iterable
from dataclasses import replace

from citetrace.check.answers import Answer, Query
from citetrace.check.assessments import Assessment
from citetrace.check.detector import Thresholds
from citetrace.text.words import stems

_SHORTLISTED = 8
_READ = 2
_LEAST_MERIT = 0.3
# Of the doubted source's risk. A near tie is no reason to change an answer.
_MOST_RISK = 0.5
# Changing an answer takes more doubt than flagging it: this share of the way from the threshold to certainty.
_MARGIN = 0.07


def candidates(doubted: Query) -> list[Query]:
    """The same query of the few other sources whose words fit the claim better. Only these are read."""
    answer, taken = doubted.answer, (*doubted.sources, *doubted.beside)
    texts = {answer.sources[source].source.text.strip() for source in taken}
    shares = _shares(answer, doubted.text)
    others = [source for source, one in answer.sources.items() if one.source.text.strip() not in texts]
    shortlist = sorted(others, key=shares.__getitem__, reverse=True)[:_SHORTLISTED]
    merits = {query: _merit(query) for query in (replace(doubted, sources=(source,)) for source in shortlist)}
    to_beat = max(_LEAST_MERIT, _merit(doubted) if doubted.sources else 0)
    return sorted((query for query in merits if merits[query] > to_beat), key=merits.__getitem__, reverse=True)[:_READ]


def better_for_citation(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    """A source that would be cited alone must support the whole claim."""
    if risk < thresholds.citation + (1 - thresholds.citation) * _MARGIN:
        return None
    sound = [
        one
        for one in read
        if one.citation_risk < min(thresholds.citation, risk * _MOST_RISK)
        and (one.query.beside or thresholds.claim is None or (one.claim_risk or 0) < thresholds.claim)
    ]
    return min(sound, key=lambda one: one.claim_risk or one.citation_risk, default=None)


def better_for_claim(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    return better_for_citation(1.0, (one for one in read if (one.claim_risk or 0) < risk * _MOST_RISK), thresholds)


def _shares(answer: Answer, claim: str) -> dict[str, float]:
    """How much of the claim each source holds; a word that few sources have counts most."""
    shares = dict.fromkeys(answer.sources, 0.0)
    for stem in dict.fromkeys(stems(claim)):
        holders = [source for source, one in answer.sources.items() if stem in one.places]
        for source in holders:
            shares[source] += math.log(1 + len(shares) / len(holders))
    return shares


def _merit(query: Query) -> float:
    """The share of the claim in the source and in its best sentence, less for a detail at odds."""
    wanted = set(stems(query.text))
    share = len(wanted.intersection(stems(query.compared.text))) / max(1, len(wanted))
    match = max((one.strength for one in query.conflicts if one.summary == "match"), default=0)
    firm = ("quantity_replaced", "quantity_misplaced", "name_replaced", "negation")
    return (share + match - max((one.strength for one in query.conflicts if one.summary in firm), default=0)) / 2
