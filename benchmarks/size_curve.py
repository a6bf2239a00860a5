"""Accuracy against speed for three sizes of reader, each cross-validated within spectrum's sample of 400 citations.

Time is measured only on what is not cached, so give an empty cache.

Usage: python benchmarks/size_curve.py --data spectrum.jsonl --cache FOLDER [--precision bfloat16]
"""

import argparse
import time
from pathlib import Path

import machine
import numpy as np
import samples

from citetrace.check.reader import Reader
from citetrace.check.settings import PRESETS
from citetrace.formats.files import read_all
from citetrace.model.loading import load
from citetrace.records import LabelledRecord
from citetrace.study import metrics, ridge
from citetrace.study.dataset import Dataset
from citetrace.study.fit import out_of_fold
from citetrace.study.labelled import Study

# At its whole depth, 1.7B does several times the work of bart-large-mnli, which `default` must keep up with.
READERS = [("135M", "fast"), ("135M", "citetrace"), ("360M", "fast"), ("360M", "citetrace"), ("1.7B", "fast")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--precision", default="float32")
    arguments = parser.parse_args()
    study = Study([], samples.sample(read_all(arguments.data, LabelledRecord)), arguments.cache)
    print(f"{study.labels} citations in {arguments.precision}; {machine.describe()}")
    smallest: dict[str, np.ndarray] = {}
    for size, method in READERS:
        reader = Reader(load(f"HuggingFaceTB/SmolLM2-{size}-Instruct", precision=arguments.precision), PRESETS[method])
        start = time.perf_counter()
        data = Dataset.of(study.examples(reader))
        rate = len(data) / (time.perf_counter() - start)
        resamples = metrics.Bootstrap(data.groups)
        aucs = metrics.auc(resamples.weights, data.unsupported, out_of_fold(data, ridge.train)[0])
        auc, more = resamples.estimate(aucs), resamples.estimate(aucs - smallest.setdefault(method, aucs))
        print(
            f"{size} {method}: {rate:.1f} citations/s, AUC {auc.value:.3f} ({auc.low:.2f} to {auc.high:.2f}), "
            f"over 135M {more.value:+.3f} ({more.low:+.2f} to {more.high:+.2f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
