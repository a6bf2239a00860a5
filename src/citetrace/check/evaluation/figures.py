"""What the report draws beside its tables. These describe all the data, and choose nothing for any classifier."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from citetrace.check.evaluation.report import CaseStudy, Position
from citetrace.check.scorers.scorer import Score
from citetrace.check.training.dataset import Dataset, LabelledQuery
from citetrace.check.training.paper import METHODS
from citetrace.check.training.selection import correlation
from citetrace.stats import Bootstrap, Values, rate

_MAPPED = ("cas", "bas", "ecs", "source_attention", "id_attention", "pfs", "pas", "pks")
_FIRST_SENTENCES = (1, 2, 3, 4, 6, 8, 11, 16, 26)
_LEAST_AT_A_POSITION = 10

Examples = Sequence[tuple[LabelledQuery, Score]]


def component_maps(data: Dataset) -> dict[str, list[list[float]]]:
    """Correlate each head's or layer's score with a citation's being correct."""
    maps = {name: correlation(data.signals[name], ~data.unsupported) for name in _MAPPED if name in data.signals}
    return {name: values.reshape(len(values), -1).round(3).tolist() for name, values in maps.items()}


def drift(data: Dataset, examples: Examples) -> list[Position]:
    """Measure attributional drift: the share of unsupported citations by their sentence's place in the answer."""
    numbers = np.array([case.query.claim + 1 for case, _ in examples])
    firsts = [first for first in _FIRST_SENTENCES if first == 1 or (numbers >= first).sum() >= _LEAST_AT_A_POSITION]
    weights = Bootstrap(data.groups).weights * data.weights
    positions = []
    for first, following in pairwise([*firsts, int(numbers.max()) + 1]):
        among = (first <= numbers) & (numbers < following)
        if share := Bootstrap.estimate(rate(weights, data.unsupported, among)):
            positions.append(Position(first=first, last=following - 1, citations=int(among.sum()), unsupported=share))
    return positions


def case_study(data: Dataset, examples: Examples, risks: Values) -> list[CaseStudy]:
    """Pick a correct and a false citation, from one answer if possible.

    The pair whose risks differ by the median is shown, so that the case is typical and not the best.
    """
    by_answer = defaultdict(list)
    for row, (case, _) in enumerate(examples):
        by_answer[id(case.record)].append(row)
    bad = data.unsupported
    pairs = [(a, b) for rows in by_answer.values() for a in rows for b in rows if bad[b] and not bad[a]]
    pairs = pairs or list(zip(np.flatnonzero(~bad).tolist(), np.flatnonzero(bad).tolist(), strict=False))
    pairs.sort(key=lambda pair: risks[pair[1]] - risks[pair[0]])
    curves = {
        score: values.reshape(*values.shape[:2], -1).mean(axis=2)
        for score in METHODS["factum"]
        if (values := data.signals.get(score)) is not None
    }
    return [_case(*examples[row], row, curves, risks[row]) for row in pairs[len(pairs) // 2]]


def _case(case: LabelledQuery, scored: Score, row: int, curves: dict[str, Values], risk: float) -> CaseStudy:
    means = {score: curve.mean(axis=1) for score, curve in curves.items()}
    return CaseStudy(
        record=case.record.id,
        supported=not case.citation,
        claim=case.query.text,
        source=scored.evidence.source,
        evidence=scored.evidence.quote(case.record),
        risk=round(risk, 4),
        layers={
            score: ((curve[row] - curve.mean(axis=0)) / curve.std(axis=0).clip(min=1e-9)).round(2).tolist()
            for score, curve in curves.items()
        },
        means={score: round(values[row], 4) for score, values in means.items()},
        percentiles={score: round(100 * (values < values[row]).mean(), 1) for score, values in means.items()},
    )
