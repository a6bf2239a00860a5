"""Find where a claim departs from a sentence of its source that it otherwise matches."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from citetrace.text.details import Detail, find_details

_KINDS = ("quantity", "name", "opening", "word")
CONFLICT_SUMMARIES = (
    *(f"{kind}_{how}" for kind in _KINDS for how in ("missing", "replaced", "misplaced")),
    *("negation", "negation_anywhere", "negation_exact", "match", "clause_match"),
)
# Beside a detail, the nearest words count most.
_NEIGHBOURS = {-1: 0.3, 1: 0.3, -2: 0.12, 2: 0.12, -3: 0.08, 3: 0.08}
_NEAR_WORDS = 4
_SENTENCES_COMPARED = 4
_CLAUSE = re.compile(r"(?:(?!;| (?:and|but|while|whereas|which|who) ).)+", re.DOTALL)
_CLAUSE_WORDS = 3

_Sentence = Sequence[Detail]
_Place = tuple[int, int]  # a sentence, and a position in it


@dataclass(frozen=True)
class Conflict:
    """A span of the claim. `strength`, from 0 to 1, is how well the rest matches the place that it is compared with."""

    summary: str
    start: int
    end: int
    strength: float


class _Surroundings(NamedTuple):
    """The stems beside a detail."""

    in_order: tuple[str | None, ...]  # at each step of `_NEIGHBOURS`
    near: set[str]

    @classmethod
    def of(cls, sentence: _Sentence, place: int) -> Self:
        in_order = (sentence[place + step].stem if 0 <= place + step < len(sentence) else None for step in _NEIGHBOURS)
        near = [*sentence[max(0, place - _NEAR_WORDS) : place], *sentence[place + 1 : place + 1 + _NEAR_WORDS]]
        return cls(tuple(in_order), {detail.stem for detail in near if detail.kind != "function"})

    def likeness(self, other: Self) -> float:
        """Compare word for word, or in any order if the sentence was rephrased."""
        steps = zip(_NEIGHBOURS.values(), self.in_order, other.in_order, strict=True)
        in_order = sum(weight for weight, ours, theirs in steps if ours == theirs)
        return (in_order + max(in_order, len(self.near & other.near) / max(1, len(self.near)))) / 2


def find_conflicts(
    claim: str, sentences: Sequence[str], titles: str = "", beside: Sequence[str] = ()
) -> list[Conflict]:
    """Find the claim's details that the source lacks, replaces, misplaces or negates.

    A detail is missing if the source lacks it, replaced if another of its kind also stands in its place there, and
    misplaced if the source has it, but has another in the place that fits best. A detail that the sources cited
    `beside` this one hold is not missing, and only a close match replaces it.
    """
    said = find_details(claim)
    stated = [find_details(sentence) for sentence in sentences]
    agreeing = _locate(said, [*stated, find_details(titles)])
    located = {index: agreeing[_wording(one)] for index, one in enumerate(said) if one.kind != "function"}
    if not located or not stated:
        return []
    sharing: list[set[int]] = [set() for _ in range(len(stated) + 1)]
    holders = {wording: {sentence for sentence, _ in places} for wording, places in agreeing.items()}
    for index in located:
        for sentence in holders[_wording(said[index])]:
            sharing[sentence].add(index)
    ranked = sorted(range(len(stated)), key=lambda n: (-len(sharing[n]), len(stated[n])))[:_SENTENCES_COMPARED]
    taken = {place for places in agreeing.values() for place in places}
    untaken = [(n, place) for n in ranked for place in range(len(stated[n])) if (n, place) not in taken]
    with_titles = [shared | sharing[-1] for shared in sharing]

    def match(sentence: int, apart_from: int | None = None) -> float:
        shared = with_titles[sentence]
        return (len(shared) - (apart_from in shared)) / max(1, len(located) - (apart_from in located))

    @cache
    def around(sentence: int, place: int) -> _Surroundings:
        return _Surroundings.of(stated[sentence], place)

    def fit(index: int, places: Iterable[_Place], default: float) -> float:
        ours = _Surroundings.of(said, index)
        fits = (match(n, index) * (0.3 + 0.7 * ours.likeness(around(n, place))) for n, place in places)
        return max(fits, default=default)

    conflicts = [Conflict("match", 0, 0, match(ranked[0]))]
    starts = [one.start for one in said]
    for clause in _CLAUSE.finditer(claim):
        inside = {index for index in range(*(bisect_left(starts, at) for at in clause.span())) if index in located}
        share = max(len(inside & shared) for shared in sharing) / len(inside) if len(inside) >= _CLAUSE_WORDS else 0
        conflicts.append(Conflict("clause_match", 0, 0, max(share, conflicts[0].strength)))
    elsewhere = set(backed_details(claim, beside) if beside else ())
    for index, places in located.items():
        one = said[index]
        kind = _kind_of(one, index, said)
        rival = fit(index, ((n, at) for n, at in untaken if _could_replace(one, kind, stated[n][at], at)), 0.0)
        if places:
            own = fit(index, (place for place in places if place[0] < len(stated)), 1.0) if rival else 0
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
    """List the claim's content words and quantities that some sentence agrees with."""
    details = find_details(claim)
    agreeing = _locate(details, list(map(find_details, sentences)))
    return [one for one in details if agreeing.get(_wording(one))]


def conflict_summaries(conflicts: Sequence[Conflict]) -> NDArray[np.float32]:
    """Take the greatest strength of each kind of conflict, as [CONFLICT_SUMMARIES]."""
    strongest = dict.fromkeys(CONFLICT_SUMMARIES, 0.0)
    for conflict in conflicts:
        strongest[conflict.summary] = max(strongest[conflict.summary], conflict.strength)
    strongest["negation_exact"] = strongest["negation"] ** 4  # a weight on the match alone rises too slowly near 1
    return np.array(list(strongest.values()), dtype=np.float32)


def _locate(wanted: Sequence[Detail], sentences: Sequence[_Sentence]) -> dict[Detail, list[_Place]]:
    """Map the wording of each content word in `wanted` to the places of the details that agree with it."""
    by_key: dict[str, dict[Detail, list[_Place]]] = defaultdict(lambda: defaultdict(list))
    for sentence, details in enumerate(sentences):
        for place, detail in enumerate(details):
            for key in _keys(detail):
                by_key[key][_wording(detail)].append((sentence, place))
    return {
        one: [
            at for key in _keys(one) for other, found in by_key[key].items() if one.agrees_with(other) for at in found
        ]
        for one in {_wording(detail) for detail in wanted if detail.kind != "function"}
    }


def _wording(detail: Detail) -> Detail:
    """Drop a detail's place, so that its repeats are compared once."""
    quantity = detail.quantity and replace(detail.quantity, start=0, end=0)
    return Detail(0, 0, detail.kind, detail.word, detail.stem, quantity)


def _keys(detail: Detail) -> list[str]:
    return ["", detail.stem[:3]] if detail.quantity else [detail.stem[:3]]


def _kind_of(detail: Detail, index: int, sentence: _Sentence) -> str:
    """Classify a detail. A first word is capitalised anyway, so it is a name only if a name follows it."""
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


def _negations(said: _Sentence, stated: _Sentence, match: float) -> Iterator[Conflict]:
    """Find words that one side denies and the other affirms. If both deny something shared, they agree."""
    ours, theirs = ([detail for detail in side if detail.kind != "function"] for side in (said, stated))
    agreeing = {wording: [theirs[at] for _, at in places] for wording, places in _locate(ours, [theirs]).items()}
    for one in ours:
        if not agreeing[_wording(one)]:
            opposite = next((other for other in theirs if one.is_opposite_of(other)), None)
            if opposite:
                if bool(one.negation) == bool(opposite.negation):
                    yield Conflict("negation", one.start, one.end, match)
                return
    shared = [(one, same) for one in ours if (same := agreeing[_wording(one)])]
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
