"""Score the output of `citetrace check` against the labels of the file that it checked.

Usage: citetrace check expertqa.jsonl -o results.jsonl && python benchmarks/held_out.py expertqa.jsonl results.jsonl
"""

import argparse
from pathlib import Path

import numpy as np

from citetrace import Result
from citetrace.formats.jsonl import read_all
from citetrace.records import LabelledRecord
from citetrace.study.dataset import Dataset, group_of
from citetrace.study.metrics import measure
from citetrace.study.training import Predictions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path)
    parser.add_argument("results", type=Path)
    arguments = parser.parse_args()
    with arguments.results.open(encoding="utf-8") as lines:
        results = [Result.model_validate_json(line) for line in lines]
    rows = []
    for record, result in zip(read_all(arguments.labelled, LabelledRecord), results, strict=True):
        support = {label.start: label.support for label in record.labels}
        rows += [
            (citation, support[citation.start], group_of(record), record.generator or "")
            for citation in result.citations
            if citation.start in support and citation.risk is not None
        ]
    citations, supports, groups, generators = zip(*rows, strict=True)
    data = Dataset(
        {"overlap": np.array([[citation.signals["overlap"]] for citation in citations])},
        np.array(supports) == "none",
        np.array(supports) == "full",
        np.unique(groups, return_inverse=True)[1],
        np.unique(generators, return_inverse=True)[1],
    )
    predictions = Predictions(np.array([c.risk for c in citations]), np.array([c.verdict != "ok" for c in citations]))
    print(f"{len(data)} citations, {data.unsupported.sum()} unsupported, {len(set(groups))} questions")
    for name, estimate in measure(data, predictions).items():
        print(f"{name:<36} {estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})")


if __name__ == "__main__":
    main()
