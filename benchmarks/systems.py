"""The checkers that `accuracy.py` compares. Each gives a query's risks as a citation and as a claim."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from citetrace.check.answers import Query
from citetrace.check.detector import load_detector
from citetrace.check.heads import Heads
from citetrace.check.scorers.loading import load_models
from citetrace.check.scorers.probe import Probe
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Score
from citetrace.check.scorers.settings import Pinned
from citetrace.check.scorers.verifier import Entailment, Verification, Verifier, apply_probes
from citetrace.check.training.dataset import UNKNOWN
from citetrace.check.training.verifier import FOLDS, EncodedQuery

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


def verifier(heads: Heads, probes: dict[int, Probe], folds: Mapping[str, int] | None = None) -> System:
    """A question in `folds` is scored by the one network that was not trained on it."""

    def signals(read: Sequence[Read]) -> list[dict]:
        return [apply_probes(probes, one, (folds or {}).get(query.answer.record.group)).signals for query, one in read]

    return of_heads(heads, signals)


class HeldOutVerifier(Verifier):
    """The product's scorer, kept to the networks that were not trained on each question."""

    def __init__(self, entailment: Entailment, probes: dict[int, Probe], folds: Mapping[str, int]) -> None:
        super().__init__(entailment, probes)
        self._folds = folds

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        found = zip(
            self._entailment.read(queries), (self._folds.get(q.answer.record.group) for q in queries), strict=True
        )
        return [read if isinstance(read, str) else apply_probes(self._probes, read, fold) for read, fold in found]


def reread(runtime: Runtime) -> System:
    """The released default."""
    detector = load_detector("reread")
    scorer = cache(lambda: load_models(detector, runtime).internal)

    def signals(read: Sequence[Read]) -> list[dict]:
        batches = (read[start : start + 50] for start in range(0, len(read), 50))
        return [score.signals for batch in batches for score in scorer().score([query for query, _ in batch])]

    return of_heads(detector, signals)


def as_it_comes(log_odds: Callable[[Verification], float]) -> System:
    return System(lambda read: expit(-np.array([[log_odds(one[0]) for _, one in read]] * 2, dtype=float)), (0.5, 0.5))


def unprobed() -> System:
    """The detector's own entailment model."""
    return as_it_comes(lambda one: one.input.log_odds[0])


def base(runtime: Runtime) -> System:
    encoder = cache(lambda: runtime.cross_encoder(BASE))
    return as_it_comes(lambda one: encoder().encode([(one.pair.premise, one.pair.hypothesis)])[0].log_odds[0])


def word_overlap() -> System:
    return System(lambda read: 1 - np.array([[one[0].text_signals["overlap"][0] for _, one in read]] * 2))


def no_model(examples: Sequence[EncodedQuery], folds: Mapping[str, int]) -> System:
    """Fit the verifier's signals of words and numbers alone, and score out of fold as the verifier is."""
    columns = np.array([one.read[0].input.text for one in examples])
    datasets, fold_of = (
        np.array([one.dataset for one in examples]),
        np.array([folds[one.case.record.group] for one in examples]),
    )
    labels = np.array([[one.case.citation, one.case.claim] for one in examples]).T

    def fit(of_head: np.ndarray, fold: int | None) -> Pipeline:
        seen = (of_head != UNKNOWN) & (fold_of != fold)
        # Each dataset's two classes weigh the same, so that its share of faults gives nothing away.
        _, cell, sizes = np.unique(np.char.add(datasets[seen], of_head[seen].astype(str)), False, True, True)
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
        return model.fit(columns[seen], of_head[seen], logisticregression__sample_weight=sizes.mean() / sizes[cell])

    models = {fold: [fit(of_head, fold) for of_head in labels] for fold in (None, *range(FOLDS))}

    def risks(read: Sequence[Read]) -> np.ndarray:
        rows = [(models[folds.get(query.answer.record.group)], one[0].input.text) for query, one in read]
        return np.array([[model.predict_proba([text])[0, 1] for model in heads] for heads, text in rows]).T

    held_out = risks([(one.case.query, one.read) for one in examples])
    thresholds = tuple(np.quantile(held_out[head, labels[head] == 0], 0.9) for head in range(2))
    return System(risks, thresholds, judges_parts=True)
