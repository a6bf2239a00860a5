"""Train, recalibrate and cross-validate the heads of a detector."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from citetrace.check.classifiers import Linear
from citetrace.check.heads import FlaggingHead, Head, Heads, Match, ceiling
from citetrace.check.scorers.signals.source import WEAKEST_SUMMARIES
from citetrace.check.training import ridge
from citetrace.check.training.calibration import calibrate, platt
from citetrace.check.training.dataset import OUTER_FOLDS, UNKNOWN, Dataset, Rows
from citetrace.check.training.faults import EDITS, SWAPS
from citetrace.check.training.records import LEAST_QUESTIONS
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.stats import Flags, Values

# How common each fault is taken to be, where only planted ones are known.
_UNSUPPORTED = 0.14
_CONTRADICTED = 0.03
# Beside real labels. Planted faults are easier than real ones, and must not drown them.
_PLANTED_WEIGHT = 0.07
# Supported sentences, as good citations. They are many, and teach only that a short claim is no fault.
_SENTENCE_WEIGHT = 0.05
# With no real labels, of all good cases, all swaps and all inventions alike. So little, against the ridge's penalty,
# keeps it from learning what only planted faults have.
_PLANTED_KIND_WEIGHT = 10
# With the other summaries it learns that planted names are odd, and then misses a plain "not".
_TELLING = ("content_helped", "novel_contested")
_CONTRADICTION_FOLDS = 4
_CAP_BINDS = 0.25


def train(data: Dataset) -> Heads:
    """Train the heads for citations, claims and contradictions of a detector that rereads."""
    contradiction, at_odds = _contradiction(data)
    citations = _support(data, citation_labels(data), data.citation, ridge.FOR_CITATIONS, "clause_match", at_odds)
    if citations is None:
        raise CitetraceError(
            f"too few cases: {LEAST_QUESTIONS} questions must have a good citation, and as many a fault"
        )
    claims = _support(data, data.claim, data.claim, ridge.FOR_CLAIMS, "match", at_odds)
    # With no labels on whole sentences, a claim is judged as a citation of its sources together.
    return Heads(
        citations=citations,
        claims=claims or citations.model_copy(update={"capped_by": "match"}),
        contradiction=contradiction,
    )


def recalibrate(heads: Heads, data: Dataset) -> Heads:
    """Keep the classifiers, and set risks and thresholds from labels that they have not seen."""

    def again(head: FlaggingHead | None, labels: Rows) -> FlaggingHead | None:
        if head is None or not _has_both_classes(data, labels, labels != UNKNOWN):
            return head
        known = data.labelled_by(labels).take(labels != UNKNOWN)
        scores, at_odds = head.classifier.score(known.signals), heads.all_risks(known.signals).contradiction
        # People who reject what one sentence nearly repeats have another standard, which the cap must not overrule.
        capped = ceiling(known.signals, head.capped_by) < _CAP_BINDS
        rejected = known.unsupported[capped]
        capped_by = None if len(rejected) and rejected.mean() > _CAP_BINDS else head.capped_by
        cap = ceiling(known.signals, capped_by)
        bad, weights = known.unsupported, known.weights
        return calibrate(head.classifier, scores, bad, weights, at_odds, None, head.calibration, capped_by, cap)

    citations, claims = again(heads.citations, data.citation), again(heads.claims, data.claim)
    assert citations is not None
    return Heads(citations=citations, claims=claims, contradiction=heads.contradiction)


def cross_validate(data: Dataset, fit: Callable[[Dataset], Heads], progress: Progress) -> tuple[Values, Flags]:
    """Give risks and flags, [as a citation or as a claim, rows], from heads that never saw the row's question."""
    risks, flagged = np.zeros((2, len(data))), np.zeros((2, len(data)), dtype=bool)
    labels = citation_labels(data)
    judged, _ = judged_rows(data, labels, data.citation)
    folds = data.labelled_by(labels * judged).folds(OUTER_FOLDS)
    for seen, test in progress(folds, len(folds), "Cross-validating"):
        heads = fit(data.take(seen))
        found, thresholds = heads.all_risks(data.take(test).signals), heads.thresholds()
        risks[:, test] = found.citation, found.citation if found.claim is None else found.claim
        flagged[:, test] = risks[:, test] >= [[thresholds.citation], [thresholds.claim or 1]]
    return risks, flagged


def citation_labels(data: Dataset) -> Rows:
    """Give the labels of citations, counting a supported sentence as a good citation of its sources."""
    return np.where(data.claim == 0, 0, data.citation)


def judged_rows(data: Dataset, labels: Rows, own_labels: Rows) -> tuple[Flags, bool]:
    """Mark the rows that choose settings, and say whether they are real. Planted ones stand in for too few."""
    real = data.of_kind("labelled") & (own_labels != UNKNOWN)
    if _has_both_classes(data, labels, real):
        return real, True
    return (labels == 0) | data.of_kind(*SWAPS, "invention"), False


def _support(
    data: Dataset, labels: Rows, own_labels: Rows, signal_sets: ridge.SignalSets, match: Match, at_odds: Values
) -> FlaggingHead | None:
    judged, real = judged_rows(data, labels, own_labels)
    if not _has_both_classes(data, labels, judged):
        return None
    if real:
        used = judged | (labels == 0) | data.of_kind(*SWAPS, "invention")
        real_rows = [judged[used], data.of_kind("labelled", "assumed")[used]]
        weights = np.select(real_rows, [1, _SENTENCE_WEIGHT], _PLANTED_WEIGHT)
    else:
        used, signal_sets = judged, ridge.FOR_PLANTED
        _, kinds, counts = np.unique(
            data.of_kind("invention")[used] * 2 + labels[used], return_inverse=True, return_counts=True
        )
        weights = _PLANTED_KIND_WEIGHT / counts[kinds]
    fitted = ridge.fit(data.take(used).labelled_by(labels[used]), signal_sets, weights, judged[used])
    held_out, prevalence = fitted.held_out[judged[used]], None if real else _UNSUPPORTED
    ceilings, bad = ceiling(data.signals, match)[judged], labels[judged] == 1
    return calibrate(
        fitted.classifier,
        held_out,
        bad,
        data.weights[judged],
        at_odds[judged],
        prevalence,
        capped_by=match,
        ceilings=ceilings,
    )


def _has_both_classes(data: Dataset, labels: Rows, among: Flags) -> bool:
    return all(len(set(data.groups[among & (labels == label)])) >= LEAST_QUESTIONS for label in (0, 1))


def _contradiction(data: Dataset) -> tuple[Head | None, Values]:
    """Train planted edits against all that is supported. Also give each row's held-out probability."""
    edited = data.of_kind(*EDITS)
    used = edited | (citation_labels(data) == 0)
    if not _has_both_classes(data, edited.astype(np.intp), used):
        return None, np.zeros(len(data))
    blocks = {"conflict": data.signals["conflict"]}
    if "weakest" in data.signals:
        blocks["weakest"] = data.signals["weakest"] * np.isin(WEAKEST_SUMMARIES, _TELLING)
    columns = np.hstack(list(blocks.values())).astype(np.float64)
    held_out = np.zeros(len(data))
    for training, test in GroupKFold(_CONTRADICTION_FOLDS).split(columns, groups=data.groups):
        training = training[used[training]]
        if edited[training].any():
            held_out[test] = _logistic(columns[training], edited[training]).decision_function(columns[test])
    fitted = _logistic(columns[used], edited[used])
    parts = np.split(fitted.coef_[0], [blocks["conflict"].shape[1]])
    weights = {name: part.tolist() for name, part in zip(blocks, parts, strict=False)}
    calibration = platt(held_out[used], edited[used], _CONTRADICTED)
    classifier = Linear(log_odds=[], intercept=fitted.intercept_.item(), weights=weights)
    return Head(classifier=classifier, calibration=calibration), calibration.probability(held_out)


def _logistic(columns: Values, edited: Flags) -> LogisticRegression:
    return LogisticRegression(C=3, solver="newton-cholesky").fit(columns, edited)
