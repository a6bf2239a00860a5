"""Where a claim says something else than a sentence of its source that it otherwise matches."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from citetrace.text.details import Detail, find_details

_KINDS = ("quantity", "name", "opening", "word")
CONFLICT_SUMMARIES = (
    *(f"{kind}_{how}" for kind in _KINDS for how in ("missing", "replaced", "misplaced")),
    "negation",
    "negation_anywhere",
    "negation_exact",
    "match",
    "clause_match",
)
# Beside a detail, the nearest words count most.
_NEIGHBOURS = {-1: 0.3, 1: 0.3, -2: 0.12, 2: 0.12, -3: 0.08, 3: 0.08}
_NEAR_WORDS = 4
_SENTENCES_COMPARED = 4
_CLAUSE = re.compile(r"(?:(?!;| (?:and|but|while|whereas|which|who) ).)+", re.DOTALL)
_CLAUSE_WORDS = 3

Sentence = Sequence[Detail]


@dataclass(frozen=True)
class Conflict:
    """A span of the claim. `strength`, from 0 to 1, is how well the rest matches the place that it is compared with."""

    summary: str
    start: int
    end: int
    strength: float


def find_conflicts(
    claim: str, sentences: Sequence[str], titles: str = "", beside: Sequence[str] = ()
) -> list[Conflict]:
    """A detail is missing if the source lacks it, replaced if another of its kind also stands in its place there,
    and misplaced if the source has it, but has another in the place that fits best.

    What the sentences of other sources cited `beside` it hold is not missing, and only a close match replaces it.
    """
    said = find_details(claim)
    stated = [find_details(sentence) for sentence in sentences]
    lookup = _Lookup([*stated, find_details(titles)])
    holders = {index: lookup.holders(one) for index, one in enumerate(said) if one.kind != "function"}
    if not holders or not stated:
        return []
    sharing: list[set[int]] = [set() for _ in range(len(stated) + 1)]
    for index, places in holders.items():
        for sentence, _ in places:
            sharing[sentence].add(index)
    ranked = sorted(range(len(stated)), key=lambda n: (-len(sharing[n]), len(stated[n])))[:_SENTENCES_COMPARED]
    taken = {place for places in holders.values() for place in places}

    def match(sentence: int, apart_from: int | None = None) -> float:
        others = holders.keys() - {apart_from}
        return len((sharing[sentence] | sharing[-1]) & others) / max(1, len(others))

    conflicts = [Conflict("match", 0, 0, match(ranked[0]))]
    for clause in _CLAUSE.finditer(claim):
        inside = {index for index in holders if clause.start() <= said[index].start < clause.end()}
        share = max(len(inside & shared) for shared in sharing) / len(inside) if len(inside) >= _CLAUSE_WORDS else 0
        conflicts.append(Conflict("clause_match", 0, 0, max(share, conflicts[0].strength)))
    elsewhere = backed_details(claim, beside) if beside else []
    for index, places in holders.items():
        one = said[index]
        kind = _kind_of(one, index, said)

        def fit(sentence: int, place: int, index: int = index) -> float:
            return match(sentence, index) * (0.3 + 0.7 * _surroundings(said, index, stated[sentence], place))

        rival = max(
            (
                fit(sentence, place)
                for sentence in ranked
                for place, other in enumerate(stated[sentence])
                if (sentence, place) not in taken and _could_replace(one, kind, other, place)
            ),
            default=0.0,
        )
        if places:
            own = max((fit(*place) for place in places if place[0] < len(stated)), default=1.0)
            conflicts.append(Conflict(f"{kind}_misplaced", one.start, one.end, max(0.0, rival - own) ** 0.5 * rival))
        elif one in elsewhere:
            conflicts.append(Conflict(f"{kind}_replaced", one.start, one.end, rival**3))
        else:
            conflicts.append(Conflict(f"{kind}_missing", one.start, one.end, match(ranked[0], index)))
            conflicts.append(Conflict(f"{kind}_replaced", one.start, one.end, rival))
    best = [n for n in ranked if len(sharing[n]) == len(sharing[ranked[0]])]
    by_sentence = [list(_negations(said, stated[n], match(n))) for n in best]
    return conflicts + min(by_sentence, key=lambda found: sum(conflict.strength for conflict in found))


def backed_details(claim: str, sentences: Sequence[str]) -> list[Detail]:
    lookup = _Lookup([find_details(sentence) for sentence in sentences])
    return [one for one in find_details(claim) if one.kind != "function" and lookup.holders(one)]


def conflict_summaries(conflicts: Sequence[Conflict]) -> NDArray[np.float32]:
    """The strongest of each kind, in the order of CONFLICT_SUMMARIES."""
    strongest = dict.fromkeys(CONFLICT_SUMMARIES, 0.0)
    for conflict in conflicts:
        strongest[conflict.summary] = max(strongest[conflict.summary], conflict.strength)
    strongest["negation_exact"] = strongest["negation"] ** 4  # a line in the match alone is too flat near 1
    return np.array(list(strongest.values()), dtype=np.float32)


class _Lookup:
    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._by_start = defaultdict(list)
        for sentence, details in enumerate(sentences):
            for place, detail in enumerate(details):
                for key in self._keys(detail):
                    self._by_start[key].append((sentence, place, detail))

    def holders(self, wanted: Detail) -> list[tuple[int, int]]:
        near = (entry for key in self._keys(wanted) for entry in self._by_start.get(key, ()))
        return [(sentence, place) for sentence, place, detail in near if wanted.agrees_with(detail)]

    @staticmethod
    def _keys(detail: Detail) -> list[str]:
        return ["", detail.stem[:3]] if detail.quantity else [detail.stem[:3]]


def _kind_of(detail: Detail, index: int, sentence: Sentence) -> str:
    """A first word is capitalised anyway, so it is known for a name only by the name that follows it."""
    if index or detail.kind != "word":
        return detail.kind
    joined = len(sentence) > 1 and sentence[1].kind == "name" and sentence[1].start == detail.end + 1
    return "name" if joined else "opening"


def _could_replace(detail: Detail, kind: str, other: Detail, place: int) -> bool:
    if kind == "quantity" and detail.quantity and other.quantity:
        calendar = {"month", "weekday", "clock"}
        return detail.quantity.kind == other.quantity.kind or not calendar & {detail.quantity.kind, other.quantity.kind}
    if kind in ("name", "opening"):
        return other.kind == "name" or (place == 0 and other.kind == "word")
    return other.kind == kind


def _surroundings(said: Sentence, index: int, stated: Sentence, place: int) -> float:
    """How alike the neighbours of two details are: word for word, or in any order if the sentence was rephrased."""

    def at(sentence: Sentence, position: int) -> str | None:
        return sentence[position].stem if 0 <= position < len(sentence) else None

    def near(sentence: Sentence, position: int) -> set[str]:
        around = [*sentence[max(0, position - _NEAR_WORDS) : position], *sentence[position + 1 :][:_NEAR_WORDS]]
        return {detail.stem for detail in around if detail.kind != "function"}

    in_order = sum(weight for step, weight in _NEIGHBOURS.items() if at(said, index + step) == at(stated, place + step))
    ours = near(said, index)
    return (in_order + max(in_order, len(ours & near(stated, place)) / max(1, len(ours)))) / 2


def _negations(said: Sentence, stated: Sentence, match: float) -> Iterator[Conflict]:
    """Words that one side denies and the other affirms. If both sides deny something shared, they agree."""
    ours, theirs = ([detail for detail in side if detail.kind != "function"] for side in (said, stated))
    for one in ours:
        if not any(map(one.agrees_with, theirs)):
            opposite = next((other for other in theirs if one.is_opposite_of(other)), None)
            if opposite:
                if bool(one.negation) == bool(opposite.negation):
                    yield Conflict("negation", one.start, one.end, match)
                return
    shared = [(one, same) for one in ours if (same := list(filter(one.agrees_with, theirs)))]
    we_deny = [one for one, _ in shared if one.negation]
    they_deny = [one for one, same in shared if all(other.negation for other in same)]
    agreed = any(one.negation and any(other.negation for other in same) for one, same in shared)
    if bool(we_deny) != bool(they_deny) and not agreed:
        one = (we_deny or they_deny)[0]
        firm = one.firmly_denied or any(other.firmly_denied for other in theirs if one.agrees_with(other))
        if firm or any(word.word == "with" for word in (stated if we_deny else said)):
            yield Conflict("negation", *(one.negation or (one.start, one.end)), match)
    denials = [[one for one in side if one.negation] for side in (ours, theirs)]
    if not all(denials) and any(one.firmly_denied for side in denials for one in side):
        span = next((one.negation for one in ours if one.negation), (0, 0))
        yield Conflict("negation_anywhere", *span, match)
