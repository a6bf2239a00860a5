"""Group errors by what they share. Causes are found on about half of the errors, and the rest are only sorted in."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median_low

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, fcluster, linkage
from scipy.spatial.distance import squareform

from citetrace.stats import Values, wilson
from citetrace.trace.causes.fields import Carrier, Cause, Group, Share
from citetrace.trace.fields import HELD_OUT_GROUP, TraceFields
from citetrace.trace.places import gains_of, leading

# With fewer errors, half of them would show no cause.
FEWEST_TO_HOLD_OUT = 8
_MOST_WORDS = 3
# A word of one template may join some triggers by chance, and must not name their cause.
_NAMING_SHARE = 0.8
# So like carriers join errors whose words differ, but one word does not join errors whose carriers differ.
_WORDS_WEIGHT, _ALIKE = 0.3, 0.4


def share(errors: int, total: int) -> Share:
    """Give a count's share with Wilson's interval."""
    return Share(errors=errors, **dict(wilson(errors / total, total)))


def trigger_of(trace: TraceFields) -> list[str]:
    """List a trace's trigger words, case-folded."""
    return [word.casefold() for word in trace.trigger]


def groups(errors: Sequence[TraceFields], names: Callable[[TraceFields], Iterable[str]]) -> list[Group]:
    """Count the errors under each name, the commonest first. The example is the one with the median margin."""
    members = defaultdict(list)
    for index, error in enumerate(errors):
        for name in dict.fromkeys(names(error)):
            members[name].append(index)
    ranked = sorted(members.items(), key=lambda one: (-len(one[1]), one[0]))
    by_margin = ((name, sorted(indices, key=lambda index: errors[index].margin)) for name, indices in ranked)
    return [Group(name=name, share=share(len(one), len(errors)), example=one[len(one) // 2]) for name, one in by_margin]


def hold_out(errors: Sequence[TraceFields], seed: int) -> list[bool]:
    """Hold out the group so named, or else half of the prompts within each trigger. No prompt or group is split."""
    units = _units(sorted(errors, key=lambda error: error.forced))
    named = [unit for unit in units if any(error.group == HELD_OUT_GROUP for error in unit)]
    if 0 < len(named) < len(units):
        held = {error.prompt for error in named[0]}
        return [error.prompt in held for error in errors]
    if len(errors) < FEWEST_TO_HOLD_OUT:
        return [False] * len(errors)

    def place(unit: Sequence[TraceFields]) -> tuple[list[str], float]:
        first = min(unit, key=lambda error: error.prompt)
        return _strongest_words([first], trigger_of(first))[:1], random.Random(f"{seed} {first.prompt}").random()

    used, held = set[str](), set[str]()
    for unit in sorted(units, key=place):
        min(used, held, key=len).update(error.prompt for error in unit)
    return [error.prompt in held for error in errors]


def _units(errors: Sequence[TraceFields]) -> list[list[TraceFields]]:
    """Join the errors that share a prompt or a group."""
    joined, first_of_group = DisjointSet(error.prompt for error in errors), dict[str, str]()
    for error in errors:
        if error.group:
            joined.merge(error.prompt, first_of_group.setdefault(error.group, error.prompt))
    units = defaultdict(list)
    for error in errors:
        units[joined[error.prompt]].append(error)
    return list(units.values())


def find_causes(errors: Sequence[TraceFields], held_out: Sequence[bool]) -> tuple[list[Cause], list[int | None]]:
    """Cluster the errors that are not held out, and sort the others in. Give the causes, and each error's."""
    signatures = _signatures(errors)
    likeness, used = signatures @ signatures.T, np.flatnonzero(~np.array(held_out))
    clusters = _clusters(likeness[np.ix_(used, used)])
    founders = [used[cluster] for cluster in clusters]
    members = [list(cluster) for cluster in founders]
    for index in np.flatnonzero(held_out) if founders else ():
        closeness = [likeness[index, cluster].mean() for cluster in founders]
        if max(closeness) >= _ALIKE:
            members[int(np.argmax(closeness))].append(index)
    causes: list[Cause] = []
    belongs: list[int | None] = [None] * len(errors)
    for found, everyone in sorted(zip(founders, members, strict=True), key=lambda one: (-len(one[1]), one[0][0])):
        typical = int(found[likeness[np.ix_(found, found)].sum(1).argmax()])
        for index in everyone:
            belongs[index] = len(causes)
        causes.append(_describe([errors[index] for index in found], share(len(everyone), len(errors)), typical))
    return causes, belongs


def _signatures(errors: Sequence[TraceFields]) -> Values:
    """Make a unit vector of each error's leading gains and trigger words: [errors, features]."""
    rows: list[dict[object, float]] = []
    for error in errors:
        gains, words = leading(gains_of(error), None), trigger_of(error)
        length = np.linalg.norm(list(gains.values())) / (1 - _WORDS_WEIGHT) ** 0.5
        # A swapped carrier and a silenced one are different measurements.
        row: dict[object, float] = {(place, bool(words)): float(gain / length) for place, gain in gains.items()}
        rows.append(row | {word: (_WORDS_WEIGHT / len(words)) ** 0.5 for word in words})
    columns = {feature: index for index, feature in enumerate(dict.fromkeys(name for row in rows for name in row))}
    table = np.zeros((len(rows), len(columns)))
    for line, row in zip(table, rows, strict=True):
        line[[columns[feature] for feature in row]] = list(row.values())
    return np.asarray(table / np.linalg.norm(table, axis=1, keepdims=True).clip(min=1e-9))


def _clusters(likeness: Values) -> list[list[int]]:
    """Join errors by average linkage for as long as they are alike. One error alone shares nothing."""
    if len(likeness) < 2:
        return []
    distances = squareform((1 - likeness).clip(min=0), checks=False)
    labels = fcluster(linkage(distances, "average"), 1 - _ALIKE, "distance")
    return [np.flatnonzero(labels == label).tolist() for label, size in Counter(labels).items() if size > 1]


def _describe(found: Sequence[TraceFields], size: Share, example: int) -> Cause:
    half = len(found) / 2
    measured = [gains for error in found if (gains := gains_of(error))]
    means = {place: float(np.mean([gains.get(place, 0) for gains in measured])) for place in next(iter(measured), ())}
    carriers = [Carrier(layer=layer, head=head, gain=round(gain, 3)) for (layer, head), gain in leading(means).items()]
    counts = Counter(word for error in found for word in trigger_of(error))
    failure_class, in_class = Counter(error.failure_class for error in found).most_common(1)[0]
    common = [word for word, count in counts.items() if count >= _NAMING_SHARE * len(found)]
    onsets = [error.onset for error in found if error.onset is not None]
    return Cause(
        share=size,
        failure_class=failure_class if in_class >= half else None,
        words=_strongest_words(found, common)[:_MOST_WORDS],
        triggered=bool(counts),
        layer=carriers[0].layer if carriers else None,
        onset=median_low(onsets) if len(onsets) >= half else None,
        carriers=carriers if measured else None,
        example=example,
    )


def _strongest_words(errors: Sequence[TraceFields], words: Iterable[str]) -> list[str]:
    effects: dict[str, float] = defaultdict(float)
    for word in (word for error in errors for word in error.importance.words):
        effects[word.text.casefold()] += word.effect or 0
    return sorted(words, key=effects.__getitem__)
