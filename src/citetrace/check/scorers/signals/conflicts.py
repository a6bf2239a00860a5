"""Find where a claim departs from a sentence of its source that it otherwise matches."""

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
    *("negation", "negation_anywhere", "negation_exact", "match", "clause_match"),
)
# Beside a detail, the nearest words count most.
_NEIGHBOURS = {-1: 0.3, 1: 0.3, -2: 0.12, 2: 0.12, -3: 0.08, 3: 0.08}
_NEAR_WORDS = 4
_SENTENCES_COMPARED = 4
_CLAUSE = re.compile(r"(?:(?!;| (?:and|but|while|whereas|which|who) ).)+", re.DOTALL)
_CLAUSE_WORDS = 3

_Sentence = Sequence[Detail]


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
    """Find the claim's details that the source lacks, replaces, misplaces or negates.

    A detail is missing if the source lacks it, replaced if another of its kind also stands in its place there, and
    misplaced if the source has it, but has another in the place that fits best. A detail that the sources cited
    `beside` this one hold is not missing, and only a close match replaces it.
    """
    said = find_details(claim)
    stated = [find_details(sentence) for sentence in sentences]
    located = _locate(said, [*stated, find_details(titles)])
    if not located or not stated:
        return []
    sharing: list[set[int]] = [set() for _ in range(len(stated) + 1)]
    for index, places in located.items():
        for sentence, _ in places:
            sharing[sentence].add(index)
    ranked = sorted(range(len(stated)), key=lambda n: (-len(sharing[n]), len(stated[n])))[:_SENTENCES_COMPARED]
    taken = {place for places in located.values() for place in places}

    def match(sentence: int, apart_from: int | None = None) -> float:
        others = located.keys() - {apart_from}
        return len((sharing[sentence] | sharing[-1]) & others) / max(1, len(others))

    conflicts = [Conflict("match", 0, 0, match(ranked[0]))]
    for clause in _CLAUSE.finditer(claim):
        inside = {index for index in located if clause.start() <= said[index].start < clause.end()}
        share = max(len(inside & shared) for shared in sharing) / len(inside) if len(inside) >= _CLAUSE_WORDS else 0
        conflicts.append(Conflict("clause_match", 0, 0, max(share, conflicts[0].strength)))
    elsewhere = backed_details(claim, beside) if beside else []
    for index, places in located.items():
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
    """List the claim's content words and quantities that some sentence agrees with."""
    details = find_details(claim)
    return [details[index] for index, places in _locate(details, list(map(find_details, sentences))).items() if places]


def conflict_summaries(conflicts: Sequence[Conflict]) -> NDArray[np.float32]:
    """Take the greatest strength of each kind of conflict, as [CONFLICT_SUMMARIES]."""
    strongest = dict.fromkeys(CONFLICT_SUMMARIES, 0.0)
    for conflict in conflicts:
        strongest[conflict.summary] = max(strongest[conflict.summary], conflict.strength)
    strongest["negation_exact"] = strongest["negation"] ** 4  # a weight on the match alone rises too slowly near 1
    return np.array(list(strongest.values()), dtype=np.float32)


def _locate(wanted: Sequence[Detail], sentences: Sequence[_Sentence]) -> dict[int, list[tuple[int, int]]]:
    """Map the index of each content word in `wanted` to the (sentence, position) of the details that agree with it."""
    by_key = defaultdict(list)
    for sentence, details in enumerate(sentences):
        for place, detail in enumerate(details):
            for key in _keys(detail):
                by_key[key].append((sentence, place))
    return {
        index: [(n, place) for key in _keys(one) for n, place in by_key[key] if one.agrees_with(sentences[n][place])]
        for index, one in enumerate(wanted)
        if one.kind != "function"
    }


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


def _surroundings(said: _Sentence, index: int, stated: _Sentence, place: int) -> float:
    """Score how alike two details' neighbours are: word for word, or in any order if the sentence was rephrased."""

    def at(sentence: _Sentence, position: int) -> str | None:
        return sentence[position].stem if 0 <= position < len(sentence) else None

    def near(sentence: _Sentence, position: int) -> set[str]:
        around = [*sentence[max(0, position - _NEAR_WORDS) : position], *sentence[position + 1 :][:_NEAR_WORDS]]
        return {detail.stem for detail in around if detail.kind != "function"}

    in_order = sum(weight for step, weight in _NEIGHBOURS.items() if at(said, index + step) == at(stated, place + step))
    ours = near(said, index)
    return (in_order + max(in_order, len(ours & near(stated, place)) / max(1, len(ours)))) / 2


def _negations(said: _Sentence, stated: _Sentence, match: float) -> Iterator[Conflict]:
    """Find words that one side denies and the other affirms. If both deny something shared, they agree."""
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
