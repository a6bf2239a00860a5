"""From a corpus to the three heads of one of citetrace's own detectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from citetrace.check.classifiers import Linear
from citetrace.check.detector import FlaggingHead, Head, Heads, Match, ceiling
from citetrace.check.scorers.signals.source import WEAKEST_SUMMARIES
from citetrace.check.training import ridge
from citetrace.check.training.calibration import calibrate, platt
from citetrace.check.training.dataset import LEAST_QUESTIONS, OUTER_FOLDS, UNKNOWN, Corpus, Rows
from citetrace.check.training.faults import EDITS, SWAPS
from citetrace.errors import CitetraceError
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


def train(corpus: Corpus) -> Heads:
    contradiction, at_odds = _contradiction(corpus)
    citations = _support(corpus, citation_labels(corpus), corpus.citation, ridge.FOR_CITATIONS, "clause_match", at_odds)
    if citations is None:
        raise CitetraceError(
            f"too few cases: {LEAST_QUESTIONS} questions must have a good citation, and as many a fault"
        )
    claims = _support(corpus, corpus.claim, corpus.claim, ridge.FOR_CLAIMS, "match", at_odds)
    # With no labels on whole sentences, a claim is judged as a citation of its sources together.
    return Heads(
        citations=citations,
        claims=claims or citations.model_copy(update={"capped_by": "match"}),
        contradiction=contradiction,
    )


def recalibrate(heads: Heads, corpus: Corpus) -> Heads:
    """Keep the classifiers, and set risks and thresholds from labels that they have not seen."""

    def again(head: FlaggingHead | None, labels: Rows) -> FlaggingHead | None:
        if head is None or not _has_both_classes(corpus, labels, labels != UNKNOWN):
            return head
        known = corpus.take(labels != UNKNOWN)
        scores, at_odds = head.classifier.score(known.signals), heads.all_risks(known.signals).contradiction
        # People who reject what one sentence nearly repeats have another standard, which the cap must not overrule.
        capped = ceiling(known.signals, head.capped_by) < _CAP_BINDS
        rejected = labels[labels != UNKNOWN][capped]
        capped_by = None if len(rejected) and rejected.mean() > _CAP_BINDS else head.capped_by
        return calibrate(
            head.classifier,
            scores,
            labels[labels != UNKNOWN] == 1,
            at_odds,
            prior=head.calibration,
            capped_by=capped_by,
            ceilings=ceiling(known.signals, capped_by),
        )

    citations, claims = again(heads.citations, corpus.citation), again(heads.claims, corpus.claim)
    assert citations is not None
    return Heads(citations=citations, claims=claims, contradiction=heads.contradiction)


class OutOfFold(NamedTuple):
    risks: Values  # [as a citation or as a claim, rows]
    flagged: Flags
    heads: dict[str, Heads]  # by group, those that never saw it


def cross_validate(corpus: Corpus, fit: Callable[[Corpus], Heads]) -> OutOfFold:
    found = OutOfFold(np.zeros((2, len(corpus))), np.zeros((2, len(corpus)), dtype=bool), {})
    labels = citation_labels(corpus)
    judged, _ = judged_rows(corpus, labels, corpus.citation)
    for seen, test in corpus.dataset(labels * judged).folds(OUTER_FOLDS):
        heads = fit(corpus.take(seen))
        risks, thresholds = heads.all_risks(corpus.take(test).signals), heads.thresholds()
        found.risks[:, test] = risks.citation, risks.citation if risks.claim is None else risks.claim
        found.flagged[:, test] = found.risks[:, test] >= [[thresholds.citation], [thresholds.claim or 1]]
        found.heads.update(dict.fromkeys(corpus.groups[test].tolist(), heads))
    return found


def citation_labels(corpus: Corpus) -> Rows:
    """A supported sentence is also a good citation of its sources."""
    return np.where(corpus.claim == 0, 0, corpus.citation)


def judged_rows(corpus: Corpus, labels: Rows, own_labels: Rows) -> tuple[Flags, bool]:
    """The rows that choose settings and calibrate, and whether they are real: planted ones stand in for too few."""
    real = corpus.of_kind("labelled") & (own_labels != UNKNOWN)
    if _has_both_classes(corpus, labels, real):
        return real, True
    return (labels == 0) | corpus.of_kind(*SWAPS, "invention"), False


def _support(
    corpus: Corpus, labels: Rows, own_labels: Rows, signal_sets: ridge.SignalSets, match: Match, at_odds: Values
) -> FlaggingHead | None:
    judged, real = judged_rows(corpus, labels, own_labels)
    if not _has_both_classes(corpus, labels, judged):
        return None
    if real:
        used = judged | (labels == 0) | corpus.of_kind(*SWAPS, "invention")
        weights = np.select([judged, corpus.of_kind("labelled", "assumed")], [1, _SENTENCE_WEIGHT], _PLANTED_WEIGHT)[
            used
        ]
    else:
        used, signal_sets = judged, ridge.FOR_PLANTED
        _, kinds, counts = np.unique(
            corpus.of_kind("invention")[used] * 2 + labels[used], return_inverse=True, return_counts=True
        )
        weights = _PLANTED_KIND_WEIGHT / counts[kinds]
    fitted = ridge.fit(corpus.take(used).dataset(labels[used]), signal_sets, weights, judged[used])
    held_out, prevalence = fitted.held_out[judged[used]], None if real else _UNSUPPORTED
    return calibrate(
        fitted.classifier,
        held_out,
        labels[judged] == 1,
        at_odds[judged],
        prevalence,
        capped_by=match,
        ceilings=ceiling(corpus.signals, match)[judged],
    )


def _has_both_classes(corpus: Corpus, labels: Rows, among: Flags) -> bool:
    return all(len(set(corpus.groups[among & (labels == label)])) >= LEAST_QUESTIONS for label in (0, 1))


def _contradiction(corpus: Corpus) -> tuple[Head | None, Values]:
    """Planted edits against everything that is supported; and each row's held-out probability."""
    edited = corpus.of_kind(*EDITS)
    used = edited | (citation_labels(corpus) == 0)
    if not _has_both_classes(corpus, edited.astype(np.intp), used):
        return None, np.zeros(len(corpus))
    blocks = {"conflict": corpus.signals["conflict"]}
    if "weakest" in corpus.signals:
        blocks["weakest"] = corpus.signals["weakest"] * np.isin(WEAKEST_SUMMARIES, _TELLING)
    columns = np.hstack(list(blocks.values())).astype(np.float64)
    held_out = np.zeros(len(corpus))
    for training, test in GroupKFold(_CONTRADICTION_FOLDS).split(columns, groups=corpus.groups):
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
