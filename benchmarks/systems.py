"""The checkers that `accuracy.py` compares. Each gives a query's risks as a citation and as a claim."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from citetrace.check.answers import Query
from citetrace.check.detector import Heads, load_detector
from citetrace.check.matching import load_models
from citetrace.check.scorers.probe import Probe
from citetrace.check.scorers.verifier import Verification, apply_probes
from citetrace.check.settings import Pinned
from citetrace.study.cache import cached_scorer
from citetrace.study.corpus import UNKNOWN
from citetrace.study.encodings import CachedLoader
from citetrace.study.verifier.fit import FOLDS, Example

BASE = Pinned(name="MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", revision="6f5cf0a2b59cabb106aca4c287eed12e357e90eb")

# A query with what the verifier's models made of it. Peers get the same premise and hypothesis.
Read = tuple[Query, dict[int, Verification]]


@dataclass(frozen=True)
class System:
    risks: Callable[[Sequence[Read]], np.ndarray]  # [citation or claim, queries]
    thresholds: tuple[float, float] | None = None
    # An entailment model as it comes cannot tell a source that backs its part of a sentence from a bad one.
    judges_parts: bool = False


def of_heads(heads: Heads, signals: Callable[[Sequence[Read]], list[dict]]) -> System:
    def risks(read: Sequence[Read]) -> np.ndarray:
        rows = signals(read)
        found = heads.all_risks({name: np.array([row[name] for row in rows]) for name in heads.signals})
        return np.stack([found.citation, found.claim])

    return System(risks, (heads.thresholds().citation, heads.thresholds().claim), judges_parts=True)


def verifier(heads: Heads, probes: dict[int, Probe]) -> System:
    return of_heads(heads, lambda read: [apply_probes(probes, one).signals for _, one in read])


def reread(loader: CachedLoader) -> System:
    """The released default."""
    detector = load_detector("reread")
    scorer = cache(lambda: cached_scorer(load_models("reread", detector).reader, loader.folder))

    def signals(read: Sequence[Read]) -> list[dict]:
        batches = (read[start : start + 50] for start in range(0, len(read), 50))
        return [score.signals for batch in batches for score in scorer().score([query for query, _ in batch])]

    return of_heads(detector, signals)


def as_it_comes(log_odds: Callable[[Verification], float]) -> System:
    return System(lambda read: expit(-np.array([[log_odds(one[0]) for _, one in read]] * 2, dtype=float)), (0.5, 0.5))


def large() -> System:
    return as_it_comes(lambda one: one.input.log_odds[0])


def base(loader: CachedLoader) -> System:
    encoder = cache(lambda: loader.cross_encoder(BASE))
    return as_it_comes(lambda one: encoder().encode(one.pair.premise, one.pair.hypothesis).log_odds[0])


def word_overlap() -> System:
    return System(lambda read: 1 - np.array([[one[0].text_signals["overlap"][0] for _, one in read]] * 2))


def no_model(examples: Sequence[Example]) -> tuple[System, np.ndarray]:
    """Fit the recipe to the verifier's signals of words and numbers alone. Also give its held-out risks."""
    columns = np.array([one.read[0].input.text for one in examples])
    groups, datasets = np.array([[one.case.record.group, one.dataset] for one in examples]).T
    held_out, fitted, thresholds = np.zeros((2, len(examples))), [], []
    for head, labels in enumerate(np.array([[one.case.citation, one.case.claim] for one in examples]).T):
        known = np.flatnonzero(labels != UNKNOWN)
        # Each dataset's two classes weigh the same, so that its share of faults gives nothing away.
        _, cell, sizes = np.unique(np.char.add(datasets[known], labels[known].astype(str)), False, True, True)
        weights = {"logisticregression__sample_weight": sizes.mean() / sizes[cell]}
        model, rows = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)), (columns[known], labels[known])
        held_out[head, known] = cross_val_predict(
            model, *rows, groups=groups[known], cv=GroupKFold(FOLDS), params=weights, method="predict_proba"
        )[:, 1]
        fitted.append(model.fit(*rows, **weights))
        thresholds.append(np.quantile(held_out[head, labels == 0], 0.9))

    def risks(read: Sequence[Read]) -> np.ndarray:
        return np.array([model.predict_proba([one[0].input.text for _, one in read])[:, 1] for model in fitted])

    return System(risks, tuple(thresholds), judges_parts=True), held_out
