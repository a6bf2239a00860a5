"""One system of `speed.py`, in a process of its own, for its peak memory. It may run under an earlier release.

The first line of standard input says what to load. Each further line is a turn, and is answered by a line.
"""

import json
import sys
import time

import machine

import citetrace


def checker(options: dict, folds: dict[str, int] | None = None):
    loaded = citetrace.Checker(device="cpu", **options)

    def risks(turn: dict) -> list[float | None]:
        record = turn["record"]
        if folds:
            hold_out(loaded, folds.get(record["group"]))
        by_start = {one.start: one.risk for one in loaded.check(record).citations}
        return [by_start[start] for start in turn["starts"]]

    return risks


def hold_out(loaded, fold: int | None) -> None:
    """Keep a verifier to the networks that were not trained on a question."""
    for probe in loaded._models.scorers[0]._probes.values():
        probe.predict = lambda one, _, probe=probe: type(probe).predict(probe, one, fold)


def peer(model: str):
    from citetrace.model.entailer import Entailer

    entailer = Entailer(model, device="cpu")
    return lambda turn: [one and 1 - one for one in entailer.probabilities(turn["pairs"])]


def main() -> None:
    settings = json.loads(input())
    risks = peer(**settings) if "model" in settings else checker(**settings)
    for turn in map(json.loads, sys.stdin):
        start = time.perf_counter()
        found = risks(turn)
        print(json.dumps({"risks": found, "seconds": time.perf_counter() - start, "gb": machine.peak_gb()}), flush=True)


if __name__ == "__main__":
    main()
