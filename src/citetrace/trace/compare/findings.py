"""Test the DST paper's other claims on the measured items, and run the checks that do not depend on F."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
from scipy.stats import pearsonr
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from citetrace.stats import Values, auc
from citetrace.trace.compare.figures import Named, bootstrap, correlation, mean, share
from citetrace.trace.compare.report import Measured, Section, Statistic, TaskRow, relevance
from citetrace.trace.fields import LANDMARKS, Channels, FailureClass, Repair

_FOLDS = 5


def dss_correlations(rows: Sequence[TaskRow], items: Sequence[Measured]) -> Named:
    """Correlate DSS with errors: over models and tasks, as the paper's Figure 5 does, and over items."""
    for field, name in {"dss": "final-layer DSS", "sense_dss": "sense DSS"}.items():
        points = [(x.value, row.wrong.value) for row in rows if (x := getattr(row, field)) and row.wrong]
        if len(points) > 2 and np.ptp(points, axis=0).all():
            fit = pearsonr(*np.array(points).T)
            r, (low, high) = fit.statistic, fit.confidence_interval()
            figure = Statistic(value=r, low=low, high=high, n=len(points))
            yield f"r of {name} and error rate, over models and tasks", figure
            least, most = sorted([low**2, high**2])
            yield "R² of the same", Statistic(value=r**2, low=least * (low * high > 0), high=most, n=len(points))
        each = [(item.group, getattr(item.behaviour, field), item.behaviour.is_wrong) for item in items]
        known = [(group, dss, wrong) for group, dss, wrong in each if dss is not None and wrong is not None]
        yield f"r of {name} and error, over items", correlation(known)


def _each(parts: Sequence[object | None], field: str) -> list[Any]:
    return [None if part is None else getattr(part, field) for part in parts]


def _errors(items: Sequence[Measured]) -> list[Measured]:
    return [item for item in items if item.course and item.behaviour.is_wrong]


def _layers(items: Sequence[Measured]) -> Named:
    errors = _errors(items)
    for name in LANDMARKS:
        depths = [item.course.depth(name) if item.course else None for item in errors]
        yield f"Errors that have their {name}", share(errors, (depth is not None for depth in depths))
        yield f"Depth of the {name}, from 0 to 1", mean(errors, depths)


def _classes(items: Sequence[Measured]) -> Named:
    errors = _errors(items)
    for name in (name for name in get_args(FailureClass) if name != "not_reproduced"):  # only a citation has that
        matches = (item.course is not None and item.course.failure_class == name for item in errors)
        yield name.replace("_", " ").capitalize(), share(errors, matches)


def _pathways(items: Sequence[Measured]) -> Named:
    """Report the FFNs' share of each pathway, taken in the pathway's own direction and pooled over items."""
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


def _repairs(items: Sequence[Measured]) -> Named:
    """Report gains in nats, on the errors that have a commitment layer."""
    errors = [item for item in _errors(items) if item.course and item.course.commitment is not None]
    right = [item for item in items if item.behaviour.verdict == "right"]
    for method, verb in {"block": "Blocking", "steer": "Steering"}.items():
        before, after = (_tried(errors, method, "trigger", window) for window in ("before", "after"))
        yield f"{verb} before commitment: gain", mean(errors, _each(before, "gain"))
        for name, (ours, controls) in {
            "the runner-up word": (before, _tried(errors, method, "runner_up", "before")),
            "a random word": (before, _tried(errors, method, "random", "before")),
            "an equal window after": (_tried(errors, method, "trigger", "just_before"), after),
        }.items():
            leads = (a.gain - b.gain if a and b else None for a, b in zip(ours, controls, strict=True))
            yield f"{verb}: gain over {name}", mean(errors, leads)
        yield f"{verb} before commitment: errors mended", share(errors, _each(before, "repaired"))
        yield f"{verb} after commitment: errors mended", share(errors, _each(after, "repaired"))
        spoiled = _each(_tried(right, method, "trigger", "before"), "changed")
        yield f"{verb}: right answers spoiled", share(right, spoiled)


def _tried(items: Sequence[Measured], method: str, target: str, window: str) -> list[Repair | None]:
    """Find each item's repair. If "before" has no more layers than "after", it serves as "just_before" too."""
    found = []
    for item in items:
        repairs = item.course.repairs if item.course else []
        tried = {str(one.window): one for one in repairs if (one.method, one.target) == (method, target)}
        found.append(tried.get(window) or (tried.get("before") if window == "just_before" else None))
    return found


def _foresight(items: Sequence[Measured]) -> Named:
    """Test if sense DSS predicts errors. Each score's direction was fixed beforehand; only their mix is fitted."""
    known = [item for item in items if None not in (item.behaviour.sense_dss, item.behaviour.is_wrong)]
    groups, wrong = [item.group for item in known], np.array([item.behaviour.is_wrong for item in known], dtype=bool)
    sense, confidence = np.array([(i.behaviour.sense_dss, i.behaviour.lead) for i in known]).reshape(-1, 2).T
    yield "AUC of a low sense DSS for errors", bootstrap(groups, lambda w: auc(w, wrong, -sense))
    yield "AUC of the model's own low confidence", bootstrap(groups, lambda w: auc(w, wrong, -confidence))
    if min(len({group for group, one in zip(groups, wrong, strict=True) if one == side}) for side in (0, 1)) >= _FOLDS:
        pipeline, folds = make_pipeline(StandardScaler(), LogisticRegression()), StratifiedGroupKFold(_FOLDS)
        both, alone = (
            cross_val_predict(pipeline, features, wrong, groups=groups, cv=folds, method="predict_proba")[:, 1]
            for features in (np.column_stack([sense, confidence]), confidence[:, None])
        )
        gain = bootstrap(groups, lambda w: auc(w, wrong, both) - auc(w, wrong, alone))
        yield "AUC that sense DSS adds to confidence, on unseen groups", gain


def _stability(items: Sequence[Measured]) -> Named:
    checks = [item.stability for item in items]
    yield "Another seed: the same trigger", share(items, _each(checks, "same_trigger"))
    yield "Another seed: the same strongest word in it", share(items, _each(checks, "same_strongest_word"))
    for name in LANDMARKS:
        near = (check.layers_within_two.get(name) if check else None for check in checks)
        yield f"Another seed: the {name} within two layers", share(items, near)
    yield "Rank correlation of edges, with other resamples", mean(items, _each(checks, "edges_resampled"))
    yield "Rank correlation of edges, with shuffled weights", mean(items, _each(checks, "edges_randomised"))
    control = share(items, (item.fault.cited_without_it if item.fault else None for item in items))
    yield "DST puts the planted word first with the edit off", control


def _validation(items: Sequence[Measured]) -> Named:
    for name in ("evidence", "logic", "relevance"):
        spoiled = ((item, item.validation and item.validation.spoiled.get(name)) for item in items)
        falls = (item.by("dst").faithfulness - one.faithfulness if one else None for item, one in spoiled)
        yield f"Fall in DST's F with its {name} spoiled", mean(items, falls)
    points = [
        (item.group, one.faithfulness, relevance(one.words, item.validation.reasoning))
        for item in items
        if item.validation
        for one in item.explanations
    ]
    yield "r of F and relevance to the model's stated reasoning", correlation(points)


SECTIONS: dict[Section, Callable[[Sequence[Measured]], Named]] = {
    "layers": _layers,
    "classes": _classes,
    "pathways": _pathways,
    "repair": _repairs,
    "prediction": _foresight,
    "stability": _stability,
    "validation": _validation,
}
