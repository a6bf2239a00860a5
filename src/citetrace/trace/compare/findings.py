"""What one model's traces say of the DST paper's other claims, and the checks that do not depend on F."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

import numpy as np

from citetrace.stats import Values
from citetrace.trace.compare.figures import bootstrap, correlation, mean, share
from citetrace.trace.compare.prediction import Named, foresight
from citetrace.trace.compare.reasoning import relevance
from citetrace.trace.compare.report import Measured, Section
from citetrace.trace.fields import Channels, FailureClass, Repair

_LANDMARKS = ("onset", "inversion", "commitment", "plateau")
_CONTROLS = {
    "the runner-up word": ("runner_up", "before"),
    "a random word": ("random", "before"),
}


def _errors(items: Sequence[Measured]) -> list[Measured]:
    return [item for item in items if item.course and item.behaviour.verdict == "wrong"]


def layers(items: Sequence[Measured]) -> Named:
    errors = _errors(items)
    for name in _LANDMARKS:
        yield f"Errors that have their {name}", share(errors, partial(_has, name))
        yield f"Depth of the {name}, from 0 to 1", mean(errors, partial(_depth, name))


def _has(name: str, item: Measured) -> bool:
    return _depth(name, item) is not None


def _depth(name: str, item: Measured) -> float | None:
    return item.course.depth(name) if item.course else None


def classes(items: Sequence[Measured]) -> Named:
    for name in get_args(FailureClass):
        yield name.replace("_", " ").capitalize(), share(_errors(items), partial(_is_of_class, name))


def _is_of_class(name: str, item: Measured) -> bool:
    return item.course is not None and item.course.failure_class == name


def pathways(items: Sequence[Measured]) -> Named:
    """The FFNs' part of each pathway, taken in the pathway's own direction and pooled over items."""
    split = [
        (item.group, course.associative_through, course.contextual_through)
        for item in items
        if (course := item.course) and course.associative_through and course.contextual_through
    ]
    groups = [group for group, *_ in split]

    def by_ffn(channels: Sequence[Channels], weights: Values) -> Values:
        ffn, total = np.array([(one.ffn, one.ffn + one.attention) for one in channels]).T
        size = weights @ np.abs(total)
        return np.asarray(weights @ (ffn * np.sign(total)) / np.where(size > 0, size, np.nan))

    associative, contextual = partial(by_ffn, [s[1] for s in split]), partial(by_ffn, [s[2] for s in split])
    yield "Share of the associative pathway that FFNs write", bootstrap(groups, associative)
    yield "Share of the contextual pathway that FFNs write", bootstrap(groups, contextual)
    yield "The first less the second", bootstrap(groups, lambda weights: associative(weights) - contextual(weights))


def repairs(items: Sequence[Measured]) -> Named:
    """Gains in nats, on the errors that have a commitment layer."""
    committed = [item for item in _errors(items) if _has("commitment", item)]
    right = [item for item in items if item.behaviour.verdict == "right"]
    for method, verb in {"block": "Blocking", "steer": "Steering"}.items():
        before, after = (partial(_repair, method, "trigger", window) for window in ("before", "after"))
        yield f"{verb} before commitment: gain", mean(committed, _field(before, "gain"))
        for name, control in _CONTROLS.items():
            yield f"{verb}: gain over {name}", mean(committed, _lead(before, partial(_repair, method, *control)))
        just_before = partial(_repair, method, "trigger", "just_before")
        yield f"{verb}: gain over an equal window after", mean(committed, _lead(just_before, after))
        yield f"{verb} before commitment: errors mended", share(committed, _field(before, "repaired"))
        yield f"{verb} after commitment: errors mended", share(committed, _field(after, "repaired"))
        yield f"{verb}: right answers spoiled", share(right, _field(before, "changed"))


def _repair(method: str, target: str, window: str, item: Measured) -> Repair | None:
    """Where the layers before the turn are no more than those after it, they all count as just before."""
    tried: dict[str, Repair] = {
        one.window: one
        for one in (item.course.repairs if item.course else [])
        if one.method == method and one.target == target
    }
    return tried.get(window) or (tried.get("before") if window == "just_before" else None)


def _field(repair: Callable[[Measured], Repair | None], name: str) -> Callable[[Measured], bool | None]:
    return lambda item: getattr(repair(item), name, None)


def _lead(*two: Callable[[Measured], Repair | None]) -> Callable[[Measured], float | None]:
    def lead(item: Measured) -> float | None:
        first, second = (repair(item) for repair in two)
        return first.gain - second.gain if first and second else None

    return lead


def stability(items: Sequence[Measured]) -> Named:
    def of(name: str) -> Callable[[Measured], bool | None]:
        return lambda item: getattr(item.stability, name, None)

    def near(name: str) -> Callable[[Measured], bool | None]:
        return lambda item: item.stability.layers_within_two.get(name) if item.stability else None

    yield "Another seed: the same trigger", share(items, of("same_trigger"))
    yield "Another seed: the same strongest word in it", share(items, of("same_strongest_word"))
    for name in _LANDMARKS:
        yield f"Another seed: the {name} within two layers", share(items, near(name))
    yield "Rank correlation of edges, with other resamples", mean(items, of("edges_resampled"))
    yield "Rank correlation of edges, with shuffled weights", mean(items, of("edges_randomised"))
    control = share(items, lambda item: item.fault.cited_without_it if item.fault else None)
    yield "DST puts the planted word first with the edit off", control


def validation(items: Sequence[Measured]) -> Named:
    def fall(name: str, item: Measured) -> float | None:
        spoiled = item.validation.spoiled.get(name) if item.validation else None
        return item.by("dst").faithfulness - spoiled.faithfulness if spoiled else None

    for name in ("evidence", "logic", "relevance"):
        yield f"Fall in DST's F with its {name} spoiled", mean(items, partial(fall, name))
    points = [
        (item.group, one.faithfulness, relevance(one.words, item.validation.reasoning))
        for item in items
        if item.validation
        for one in item.explanations
    ]
    yield "r of F and relevance to the model's stated reasoning", correlation(points)


SECTIONS: dict[Section, Callable[[Sequence[Measured]], Named]] = {
    "layers": layers,
    "classes": classes,
    "pathways": pathways,
    "repair": repairs,
    "prediction": foresight,
    "stability": stability,
    "validation": validation,
}
