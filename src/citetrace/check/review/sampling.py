"""Order claims for review, so that however early it stops, those decided are a stratified random sample."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple, get_args

from citetrace.check.result import Result
from citetrace.check.review.decisions import Draw, Stratum

# Flags are few and set the threshold, so they get more than their share.
_TURNS: tuple[Stratum, ...] = ("flagged", "passed", "doubtful", "flagged", "passed", "flagged")
# Of the claims that passed, this share is doubtful: those nearest to a threshold.
_DOUBTFUL = 0.25
_SMALLEST_RISK = 1e-4


class Candidate(NamedTuple):
    """A claim that the detector judged."""

    margin: float  # the log-odds by which its highest risk exceeds that risk's threshold
    flagged: bool
    result: int  # counted through the file
    claim: int


class Drawn(NamedTuple):
    """A claim's place in the queue."""

    candidate: Candidate
    draw: Draw


def candidates(result: Result, number: int) -> Iterator[Candidate]:
    """Yield the claims that have a risk, or whose citations have one. A flag on a citation flags its claim."""
    stamp = result.detector
    judged: dict[int | None, list[tuple[float, bool]]] = {}
    for one in result.citations:
        if one.risk is not None:
            judged.setdefault(one.claim, []).append((_margin(one.risk, stamp.threshold), one.verdict != "ok"))
    for index, claim in enumerate(result.claims):
        own = judged.get(index, [])
        if claim.risk is not None:
            own.append((_margin(claim.risk, stamp.claim_threshold or stamp.threshold), claim.verdict != "ok"))
        if own and claim.verdict != "unchecked":
            yield Candidate(max(margin for margin, _ in own), any(flag for _, flag in own), number, index)


def _margin(risk: float, threshold: float) -> float:
    risk, threshold = (min(max(one, _SMALLEST_RISK), 1 - _SMALLEST_RISK) for one in (risk, threshold))
    return math.log(risk / (1 - risk)) - math.log(threshold / (1 - threshold))


def queue(claims: Sequence[Candidate], pool: str) -> Iterator[Drawn]:
    """Draw every claim once, from the strata in turn. The order follows from `pool`, and never from a decision."""
    ranked = sorted(claims)
    passes = [one for one in ranked if not one.flagged]
    clear = len(passes) - int(len(passes) * _DOUBTFUL)
    members = ([one for one in ranked if one.flagged], passes[clear:], passes[:clear])
    strata: dict[Stratum, list[Candidate]] = dict(zip(get_args(Stratum), members, strict=True))
    sizes = {name: len(own) for name, own in strata.items()}
    orders = {name: enumerate(_spread(size, random.Random(f"{pool} {name}")), 1) for name, size in sizes.items()}
    turns, position = cycle(_TURNS), 0
    while position < len(claims):
        name = next(turns)
        if found := next(orders[name], None):
            drawn, rank = found
            draw = Draw(pool=pool, position=position, stratum=name, sizes=sizes, probability=drawn / sizes[name])
            yield Drawn(strata[name][rank], draw)
            position += 1


def _spread(size: int, chance: random.Random) -> Iterator[int]:
    """Yield each rank once, in steps of the golden section from a random start.

    Every rank is among the first n with probability n / size, and those n cover low and high risks evenly.
    """
    ideal = size * (math.sqrt(5) - 1) / 2
    steps = sorted(range(max(1, int(ideal) - 50), int(ideal) + 50), key=lambda step: abs(step - ideal))
    step, start = next(one for one in steps if math.gcd(one, size) == 1), chance.randrange(size or 1)
    return ((start + step * turn) % size for turn in range(size))
