"""From labelled cases to the probes and heads of a detector with a verifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from citetrace.check.classifiers import Linear
from citetrace.check.heads import Calibration, FlaggingHead, Heads
from citetrace.check.scorers.probe import Probe, load_probes, save_probes
from citetrace.check.scorers.scorer import Score, Scorer, score_together
from citetrace.check.scorers.verifier import Entailment, Verification, apply_probes
from citetrace.check.training import ridge
from citetrace.check.training.calibration import quantile_levels, weighted_quantiles
from citetrace.check.training.dataset import UNKNOWN, Dataset, LabelledQuery
from citetrace.check.training.probes import TrainingRow, target_of, train_probe
from citetrace.check.training.records import LEAST_QUESTIONS, group_of, require_both_classes
from citetrace.io.arrays import Array
from citetrace.stats import Flags, Values

FOLDS = 5
# A dataset with fewer good cases than this cannot set a threshold by itself.
_LEAST_GOOD = 100
# What a language model's reading may add to the verifier's score. Each set is tried on held-out folds.
_ADDED = (("gain",), ("gain", "state_shift", "end_attention", "id_attention"), ("cas", "bas", "pfs", "pas"))


@dataclass(frozen=True)
class EncodedQuery:
    """A case as the entailment models read it."""

    case: LabelledQuery
    dataset: str
    read: Mapping[int, Verification]  # by entailment model
    internal: Mapping[str, Array]  # the signals of the scorers that the verifier is combined with


@dataclass(frozen=True)
class VerifierFit:
    """The trained parts of a detector with a verifier, and their held-out results."""

    probes: dict[int, Probe]
    heads: Heads
    held_out: Dataset  # each example's signals from the networks that never saw its question
    risks: Values  # [as a citation or as a claim, examples], held out likewise


def read_examples(
    cases: Sequence[LabelledQuery], dataset: str, entailment: Entailment, others: Sequence[Scorer] = ()
) -> list[EncodedQuery]:
    """Run the models on each case, and leave out those that cannot be read."""
    each = zip(cases, entailment.read([case.query for case in cases]), strict=True)
    found = [(case, read) for case, read in each if not isinstance(read, str)]
    if not others:
        return [EncodedQuery(case, dataset, read, {}) for case, read in found]
    scores = score_together(others, [case.query for case, _ in found])
    return [
        EncodedQuery(case, dataset, read, score.signals)
        for (case, read), score in zip(found, scores, strict=True)
        if isinstance(score, Score)
    ]


def fit_verifier(examples: Sequence[EncodedQuery], prevalence: float | None = None, folds: int = FOLDS) -> VerifierFit:
    """Train probes and heads. Risks are calibrated to `prevalence` in each dataset, if it is given."""
    require_both_classes((group_of(one.case.record), 1 in (one.case.citation, one.case.claim)) for one in examples)
    fold_of_group = assign_folds([one.case for one in examples], folds)
    fold_of = [fold_of_group[group_of(one.case.record)] for one in examples]
    probes = {}
    for model in sorted({model for one in examples for model in one.read}):
        rows = [
            TrainingRow(one.read[model].input, target_of(one.case, one.read[model]), one.dataset, fold)
            for one, fold in zip(examples, fold_of, strict=True)
            if model in one.read
        ]
        probes[model] = train_probe(rows, folds, prevalence)
    probes = load_probes(save_probes(probes))  # rounded, as users get them
    scores = (apply_probes(probes, one.read, fold) for one, fold in zip(examples, fold_of, strict=True))
    data = Dataset.of(
        (one.case, replace(score, signals={**one.internal, **score.signals}))
        for one, score in zip(examples, scores, strict=True)
    )
    datasets = np.array([one.dataset for one in examples])
    # With too few labels on whole sentences, a claim is judged as a citation of its sources together, and the reverse.
    heads = [_head(data, datasets, labels, at, prevalence) for at, labels in enumerate((data.citation, data.claim))]
    citations, claims = (head or next(filter(None, heads)) for head in heads)
    return VerifierFit(
        probes, Heads(citations=citations[0], claims=claims[0]), data, np.stack([citations[1], claims[1]])
    )


def assign_folds(cases: Sequence[LabelledQuery], folds: int = FOLDS) -> dict[str, int]:
    """Deal out the questions in turn, those with faults first, so that every fold has some."""
    faulty = {group_of(case.record) for case in cases if 1 in (case.citation, case.claim)}
    groups = sorted({group_of(case.record) for case in cases}, key=lambda group: (group not in faulty, group))
    return {group: place % folds for place, group in enumerate(groups)}


def _head(
    data: Dataset, datasets: NDArray[np.str_], labels: NDArray[np.int_], column: int, prevalence: float | None
) -> tuple[FlaggingHead, Values] | None:
    """Fit the head on one of the verifier's two scores; give it with every row's held-out risk."""
    known = labels != UNKNOWN
    if min(len(set(data.groups[labels == label])) for label in (0, 1)) < LEAST_QUESTIONS:
        return None
    classifier = Linear(log_odds=[], intercept=0, weights={"verifier": np.eye(2)[column].tolist()})
    scores = classifier.score(data.signals)
    if any(names[0] in data.signals for names in _ADDED):
        everyone = np.ones(known.sum())
        sets = [("verifier",), *(("verifier", *names) for names in _ADDED)]
        fitted = ridge.fit(data.take(known).labelled_by(labels[known]), sets, everyone, everyone.astype(bool))
        classifier, scores = fitted.classifier, fitted.classifier.score(data.signals)
        scores[known] = fitted.held_out
    calibration = _calibrate(scores[known], labels[known] == 1, data.weights[known], datasets[known], prevalence)
    risks = calibration.probability(scores)
    head = FlaggingHead(
        classifier=classifier,
        calibration=calibration,
        good_risks=_worst_quantiles(risks[labels == 0], data.weights[labels == 0], datasets[labels == 0]),
        good_cases=int((labels == 0).sum()),
        lowest_bad_risk=round(float(risks[labels == 1].min()), 4),
    )
    return head, risks


def _calibrate(
    scores: Values, bad: Flags, weights: Values, datasets: NDArray[np.str_], prevalence: float | None
) -> Calibration:
    weights, spread = weights.copy(), scores.std() or 1.0
    for own in (datasets == name for name in set(datasets) if prevalence):
        if prevalence and 0 < (share := bad[own].mean()) < 1:
            weights[own] = np.where(bad[own], prevalence / share, (1 - prevalence) / (1 - share))
    fitted = LogisticRegression().fit(scores[:, None] / spread, bad, weights)
    return Calibration(slope=fitted.coef_.item() / spread, intercept=fitted.intercept_.item())


def _worst_quantiles(good_risks: Values, weights: Values, datasets: NDArray[np.str_]) -> list[float]:
    """Take each quantile from the dataset where it is highest, so that a budget of false alarms holds in all."""
    levels, everyone = quantile_levels(len(good_risks)), np.ones(len(good_risks), dtype=bool)
    large = [own for name in set(datasets) if (own := datasets == name).sum() >= _LEAST_GOOD]
    each = [weighted_quantiles(good_risks[own], weights[own], levels) for own in [everyone, *large]]
    quantiles: list[float] = np.max(each, axis=0).round(4).tolist()
    return quantiles
