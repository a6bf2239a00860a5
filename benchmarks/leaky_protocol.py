"""How much AUC two shortcuts add: splitting by citation, and choosing features on the rows that are later tested.

Usage: python benchmarks/leaky_protocol.py labelled.jsonl
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from citetrace import defaults
from citetrace.check.evaluation.crossval import cross_validate
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.settings import Replay
from citetrace.check.training.dataset import OUTER_FOLDS, Dataset
from citetrace.check.training.labelled import Study
from citetrace.check.training.learners import LEARNERS
from citetrace.check.training.paper import METHODS, PERCENTS, FeatureBank
from citetrace.check.training.records import read_labelled
from citetrace.stats import Bootstrap, auc, plain_auc


def selected_in_folds(data: Dataset) -> np.ndarray:
    (row,) = cross_validate(data, ["logistic"], data.folds(OUTER_FOLDS), skip=[m for m in METHODS if m != "factum"])
    return row.scores


def selected_on_everything(data: Dataset) -> np.ndarray:
    """Only the classifier is cross-validated; the components, the features and k have seen every label."""
    bank, by_percent = FeatureBank(data), []
    for percent in PERCENTS:
        columns = np.stack([bank.select(score, percent).seen for score in METHODS["factum"]], axis=1)
        by_percent.append(scores := np.zeros(len(data)))
        for training, test in data.folds(OUTER_FOLDS):
            model = LEARNERS["logistic"].fit(columns[training], data.unsupported[training])
            scores[test] = model.predict_proba(columns[test])[:, 1]
    return max(by_percent, key=lambda scores: plain_auc(data.unsupported, scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--cache", type=Path, default=defaults.cache_folder())
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    runtime = Runtime(precision=arguments.precision, cache=arguments.cache)
    study = Study([arguments.file], read_labelled([arguments.file]), runtime)
    data = Dataset.of(study.citations([study.scorer(Replay())]).values())
    ungrouped = replace(data, groups=np.arange(len(data)))
    protocols = {
        "split by group, selected in the folds": selected_in_folds(data),
        "split by citation": selected_in_folds(ungrouped),
        "selected on all rows": selected_on_everything(data),
        "both": selected_on_everything(ungrouped),
    }
    weights = Bootstrap(data.groups).weights
    samples = {name: auc(weights, data.unsupported, scores) for name, scores in protocols.items()}
    print(f"FACTUM with logistic regression, {len(data)} citations")
    for name, values in samples.items():
        added = Bootstrap.estimate(values - next(iter(samples.values())))
        print(f"{name:<40} AUC {values[0]:.3f}  {added.value:+.3f} ({added.low:+.3f} to {added.high:+.3f})")


if __name__ == "__main__":
    main()
