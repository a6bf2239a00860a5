"""How often does `diff --fail-if-worse` fail between equally good systems, and how often after a real fault?

Each trial draws 300 questions with replacement from stored results, and gives each run an answer to each.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import gate_results
import numpy as np
import sets
from scipy.stats import binomtest, ttest_1samp

from citetrace.check.reporting import gate
from citetrace.check.reporting.counts import Run, Table, members
from citetrace.check.reporting.diff import compare_runs, tolerances
from citetrace.check.reporting.inference import change
from citetrace.check.reporting.rates import COMPARED
from citetrace.check.result import Result
from citetrace.check.stored_results import read_results

PLANTED_SHARE = 0.1
Rows = list[int]


class Pool:
    """Stored results, with the rows of each answer's versions and of each question's two answers."""

    def __init__(self, results: list[Result]) -> None:
        self.results, run = results, Run("pool", "set")
        self.versions: dict[str, dict[str, int]] = defaultdict(dict)
        by_question = defaultdict(list)
        for row, result in enumerate(results):
            run.add(result)
            self.versions[result.meta["plant"]][result.id] = row
            by_question[result.meta["group"]] += [result.id] * (result.meta["plant"] == "none")
        self.table, self.sets = run.table(), run.groups
        self.other = {a: b for two in by_question.values() if len(two) == 2 for a, b in (two, two[::-1])}

    def draw(
        self, chance: random.Random, size: int, plant: str, planted: float, independent: bool
    ) -> tuple[Rows, Rows]:
        """Give two runs. A share of the new one's answers has the plant; the old one has them as they were written.

        Independent runs each get one of a question's two answers, by a coin's toss, so neither is the better.
        """
        changed = round(planted * size)
        able, everyone = ([one for one in self.versions[kind] if one in self.other] for kind in (plant, "none"))
        names = chance.choices(able, k=changed) + chance.choices(everyone, k=size - changed)
        old = [self.versions["none"][self.other[name] if independent else name] for name in names]
        return old, [self.versions[plant if n < changed else "none"][name] for n, name in enumerate(names)]

    def both_planted(self, chance: random.Random, size: int) -> tuple[Rows, Rows]:
        """Give two copies of a run, in each of which every answer has a wrong citation by the same chance."""
        names = chance.choices(list(self.versions["stranger"]), k=size)
        kinds = ([("none", "stranger")[chance.random() < PLANTED_SHARE] for _ in names] for _ in range(2))
        old, new = ([self.versions[kind][name] for kind, name in zip(one, names, strict=True)] for one in kinds)
        return old, new


def scenarios(pool: Pool) -> dict[str, Callable[[random.Random], tuple[Rows, Rows]]]:
    def drawn(size: int, plant: str, planted: float, independent: bool) -> Callable[[random.Random], tuple[Rows, Rows]]:
        return lambda chance: pool.draw(chance, size, plant, planted, independent)

    return {
        "Equal: copies, each with its own wrong citations": lambda chance: pool.both_planted(chance, 300),
        "Equal: independent answers": drawn(300, "none", 0, True),
        "Equal: independent answers, 30 questions": drawn(30, "none", 0, True),
        "Copies; a tenth cite a stranger": drawn(300, "stranger", PLANTED_SHARE, False),
        "Copies; a tenth cite a neighbour": drawn(300, "neighbour", PLANTED_SHARE, False),
        "Independent; a tenth cite a stranger": drawn(300, "stranger", PLANTED_SHARE, True),
        "Independent; a tenth cite a neighbour": drawn(300, "neighbour", PLANTED_SHARE, True),
        "Independent; a tenth cite a neighbour, 600 questions": drawn(600, "neighbour", PLANTED_SHARE, True),
        "Independent; all citations dropped": drawn(300, "dropped", 1, True),
        "Independent; abstains throughout": drawn(300, "abstained", 1, True),
    }


def rivals(old: Table, new: Table, groups: dict[str, np.ndarray]) -> list[bool]:
    """Run three gates that a team might write, from the simplest."""
    flagged = [(one.citations - one.precise) for one in (old, new)]
    shares = [part.sum() / max(1, one.citations.sum()) for part, one in zip(flagged, (old, new), strict=True)]
    more = flagged[1] - flagged[0]
    by_test = bool(more.std() and ttest_1samp(more, 0, alternative="greater").pvalue < 0.05)
    by_interval = False
    for rows in (slice(None), *groups.values()):
        for rate in COMPARED.values():
            found = change(rate.share(old[rows], new[rows]), rate.share(new[rows], old[rows]))
            by_interval |= bool(found and (found.low > 0 if rate.better == "lower" else found.high < 0))
    return [shares[1] > shares[0], by_test, by_interval]


def trial(pool: Pool, old: Rows, new: Rows, *, whole_way: bool) -> list[bool]:
    """Say which gates fail: ours, ours by set, and the rivals."""
    before, after, groups = pool.table[old], pool.table[new], members(pool.sets[row] for row in old)
    decision = gate.decide(before, after, groups, COMPARED, tolerances())
    overall = bool(decision.stopped) or any(one.finding == "worse" for one in decision.rates.values())
    if whole_way:  # the short cut must agree with the command's own path
        runs = (
            [pool.results[row].model_copy(update={"id": f"{n:04}"}) for n, row in enumerate(rows)]
            for rows in (old, new)
        )
        assert compare_runs(*runs, ("old", "new"), by="set").rates == decision.rates
    return [overall, decision.verdict == "worse", *rivals(before, after, groups)]


def cell(failed: np.ndarray) -> str:
    low, high = binomtest(int(failed.sum()), len(failed)).proportion_ci(method="wilson")
    return f"{failed.mean():.1%} ({100 * low:.0f} to {100 * high:.0f})".replace(".0%", "%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Check whatever --results lacks.")
    parser.add_argument("--results", type=Path, required=True, help="A file that keeps the checked answers.")
    parser.add_argument("--detector", default="fast")
    parser.add_argument("--questions", choices=["all", "open", "sealed"], default="all")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", default="", help="Run the rows whose names hold this.")
    given = parser.parse_args()
    if given.data:
        gate_results.check(given.data, given.detector, given.results)
    wanted = {"all": (True, False), "open": (False,), "sealed": (True,)}[given.questions]
    pool = Pool([one for one in read_results(given.results) if sets.is_sealed(one.meta["group"]) in wanted])
    for plant, rows in pool.versions.items():
        counts = pool.table[list(rows.values())]
        shares = f"{np.mean(counts.flagged > 0):.0%} flagged, {np.mean(counts.wrong > 0):.0%} clearly wrong"
        print(f"{plant}: {len(rows)} answers, {shares}")
    print("\n| Fails | `diff` | With `--by` | Any fall | t-test | Any interval |\n|---|---|---|---|---|---|")
    for name, draw in scenarios(pool).items():
        if given.only in name:
            seeds = range(given.trials)
            failed = np.array([trial(pool, *draw(random.Random(seed)), whole_way=seed < 2) for seed in seeds])
            print(f"| {name} | {' | '.join(map(cell, failed.T))} |", flush=True)


if __name__ == "__main__":
    main()
