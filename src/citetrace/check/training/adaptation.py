"""Start from a detector, try what a few labels can change, and take only what does better on held-out ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from citetrace import stats
from citetrace.check.classifiers import Linear
from citetrace.check.heads import FlaggingHead, Heads, ceiling, either
from citetrace.check.training.calibration import quantile_levels, weighted_quantiles
from citetrace.check.training.dataset import UNKNOWN, Dataset, Rows
from citetrace.check.training.outcome import Change, Lesson, Trial
from citetrace.check.training.records import LEAST_GOOD, LEAST_QUESTIONS
from citetrace.check.training.updating import recalibrated, reranked
from citetrace.defaults import FALSE_ALARMS
from citetrace.stats import Bootstrap, Flags, Values

_FOLDS = 5
_LEAST_GAIN = 0.001  # in AUC
_STANDARD_ERRORS = 1.0
_MOST_SMOOTHING, _SMOOTHING_ROWS = 0.5, 50


@dataclass(frozen=True)
class _Measured:
    """Held-out figures, each [bootstrap samples]."""

    auc: Values
    false_alarms: Values
    recall: Values

    @classmethod
    def of(cls, data: Dataset, weights: Values, scores: Values, flagged: Flags) -> Self:
        bad = data.unsupported
        return cls(
            stats.auc(weights, bad, scores), stats.rate(weights, flagged, ~bad), stats.rate(weights, flagged, bad)
        )

    def trial(self) -> Trial:
        return Trial(**{name: Bootstrap.estimate(samples) for name, samples in vars(self).items()})


def adapt(old: Heads, data: Dataset) -> tuple[Heads, Lesson, Lesson | None]:
    """Give the heads to use from now on, and what the labels taught that for citations and that for claims."""
    citations, of_citations = _adapt(old, old.citations, labelled(data, data.citation))
    claims, of_claims = _adapt(old, old.claims, labelled(data, data.claim)) if old.claims else (None, None)
    return Heads(citations=citations, claims=claims, contradiction=old.contradiction), of_citations, of_claims


def labelled(data: Dataset, labels: Rows) -> Dataset:
    """Keep the rows that have these labels."""
    return data.labelled_by(labels).take(labels != UNKNOWN)


def _adapt(old: Heads, head: FlaggingHead, data: Dataset) -> tuple[FlaggingHead, Lesson]:
    bad = data.unsupported
    counts = {"good": int((~bad).sum()), "faulty": int(bad.sum())}
    if counts["good"] < LEAST_GOOD or len(set(data.groups[~bad])) < LEAST_QUESTIONS:
        return head, Lesson(**counts, trials={}, chosen="none")
    changes: list[Change] = ["none", "threshold"]
    if (
        isinstance(head.classifier, Linear)
        and head.calibration.slope > 0
        and len(set(data.groups[bad])) >= LEAST_QUESTIONS
    ):
        changes.append("ranking")
    weights = Bootstrap(data.groups).weights * data.weights
    measured = {change: _Measured.of(data, weights, *_held_out(old, head, data, change)) for change in changes}
    chosen = _choose(measured)
    trials = {change: one.trial() for change, one in measured.items()}
    return changed(old, head, data, chosen), Lesson(**counts, trials=trials, chosen=chosen)


def _choose(measured: dict[Change, _Measured]) -> Change:
    """Take a ranking that is better; or a threshold, if the old one breaks the budget or misses faults within it."""
    before, after = measured["none"], measured["threshold"]
    if "ranking" in measured and measured["ranking"].auc[0] >= before.auc[0] + _LEAST_GAIN:
        return "ranking"
    excess, noise = before.false_alarms[0] - FALSE_ALARMS, _STANDARD_ERRORS * np.nanstd(before.false_alarms)
    calmer = excess > noise and after.false_alarms[0] < before.false_alarms[0]
    keener = -excess > noise and after.recall[0] > before.recall[0]
    return "threshold" if calmer or keener else "none"


def changed(old: Heads, head: FlaggingHead, data: Dataset, change: Change) -> FlaggingHead:
    """Fit one of the `old` heads to the labels. A new ranking's threshold is read from held-out scores."""
    if change == "none":
        return head
    classifier, scores = head.classifier, head.classifier.score(data.signals)
    calibration = recalibrated(head.calibration, scores, data)
    if change == "ranking" and isinstance(classifier, Linear):
        for seen, unseen in _folds(data):
            scores[unseen] = reranked(classifier, calibration, data.take(seen)).score(data.take(unseen).signals)
        classifier = reranked(classifier, calibration, data)
    fitted = head.model_copy(update={"classifier": classifier, "calibration": calibration})
    risks, good = _risks(old, fitted, scores, data), ~data.unsupported
    # A few labels near the threshold would decide it, so in part each row counts as good by its chance of being so.
    smoothing = min(_MOST_SMOOTHING, _SMOOTHING_ROWS / len(data))
    as_good = data.weights * (smoothing * (1 - risks) + (1 - smoothing) * good)
    quantiles = weighted_quantiles(risks[as_good > 0], as_good[as_good > 0], quantile_levels(good.sum()))
    # So few faults cannot show that none lies just above the good cases, so the whole budget is spent.
    update = {"good_risks": quantiles.round(4).tolist(), "good_cases": int(good.sum()), "lowest_bad_risk": 0.0}
    return fitted.model_copy(update=update)


def _held_out(old: Heads, head: FlaggingHead, data: Dataset, change: Change) -> tuple[Values, Flags]:
    """Give each row's risk and flag from a head that never saw its question."""
    risks, flagged = np.zeros(len(data)), np.zeros(len(data), dtype=bool)
    for seen, unseen in _folds(data):
        fitted, test = changed(old, head, data.take(seen), change), data.take(unseen)
        scores = fitted.classifier.score(test.signals)
        flagged[unseen] = _risks(old, fitted, scores, test) >= fitted.threshold(FALSE_ALARMS)
        # On the old scale, since the folds' own scales differ, which would lower the AUC over all of them.
        risks[unseen] = _risks(old, head, scores, test)
    return risks, flagged


def _risks(old: Heads, head: FlaggingHead, scores: Values, data: Dataset) -> Values:
    own = np.minimum(head.calibration.probability(scores), ceiling(data.signals, head.capped_by))
    return either(own, old.contradiction.probability(data.signals)) if old.contradiction else own


def _folds(data: Dataset) -> list[tuple[Flags, Flags]]:
    """Deal out the questions in turn: those with good cases alone, with both kinds, then with faults alone."""
    good, faulty = (set(data.groups[data.unsupported == label]) for label in (False, True))
    groups = sorted(good | faulty, key=lambda group: (group not in good, group in faulty, group))
    places = {group: place % _FOLDS for place, group in enumerate(groups)}
    fold_of = np.array([places[group] for group in data.groups])
    return [(fold_of != fold, fold_of == fold) for fold in set(fold_of)]
