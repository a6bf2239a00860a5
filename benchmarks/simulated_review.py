"""Simulate reviews on a set that the detector was not fitted on, and measure `fit --from` on other questions.

Each draw halves the questions. The review's own queue draws claims from one half, the set's labels decide them, and
the other half is the test. Where half holds too few claims, the pool takes more questions.
Figures are the mean over draws, with the range that holds nine draws in ten.

Usage: python benchmarks/simulated_review.py --data FOLDER [--set workplace_test] [--detector fast]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import sets
from scipy.special import logit

from citetrace import defaults, stats
from citetrace.check.detector import Detector, load_detector
from citetrace.check.heads import FlaggingHead
from citetrace.check.review.decisions import Decision, weigh
from citetrace.check.review.sampling import Candidate, queue
from citetrace.check.scorers.loading import load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Score
from citetrace.check.training import adaptation
from citetrace.check.training.calibration import weighted_quantiles
from citetrace.check.training.dataset import UNKNOWN, Dataset, cases_of, score_cases
from citetrace.io.records import LabelledRecord, Span

SIZES = (30, 100, 300)
NEAR = 0.04
HEADS = {"citations": "citation", "claims": "claim"}


@dataclass(frozen=True)
class World:
    """A set's scored cases, and the claim that each belongs to."""

    detector: Detector
    data: Dataset
    claims: np.ndarray

    def review(self, pool: np.ndarray, size: int, seed: int) -> Dataset:
        """Give the cases of the first claims in the queue, with the weights of their draws."""
        risks, thresholds = self.detector.all_risks(self.data.signals), self.detector.thresholds()
        margins = np.maximum(
            np.where(self.data.citation == UNKNOWN, -np.inf, logit(risks.citation) - logit(thresholds.citation)),
            np.where(self.data.claim == UNKNOWN, -np.inf, logit(risks.claim) - logit(thresholds.claim)),
        )
        highest = {claim: margins[self.claims == claim].max() for claim in np.unique(self.claims[pool])}
        claims = [Candidate(margin, margin >= 0, claim, 0) for claim, margin in highest.items()]
        about = {"claim": Span(start=0, end=0), "verdict": "supported", "citations": {}}  # the labels are in `data`
        drawn = islice(queue(claims, str(seed)), size)
        weights = np.zeros(len(self.data))
        for one in weigh([Decision(key=str(one.candidate.result), draw=one.draw, **about) for one in drawn]):
            weights[self.claims == int(one.decision.key)] = one.weight
        return replace(self.data, weights=weights).take(weights > 0)


def read_world(arguments: argparse.Namespace) -> World:
    detector = load_detector(arguments.detector)
    scorers = load_models(detector, Runtime(cache=arguments.cache)).scorers
    records = [one for one in sets.read(arguments.data)[arguments.set] if wanted(one["group"], arguments.questions)]
    left_out = sorted({one["group"] for one in records})[slice(*arguments.leave_out)]
    records = [one for one in records if one["group"] not in left_out]
    cases = cases_of(list(map(LabelledRecord.model_validate, records)), planted=False)
    scored = [(case, score) for case, score in score_cases(cases, scorers) if isinstance(score, Score)]
    # In ExpertQA, a sentence's only source may back just a part of it. A reviewer would say "partly".
    scored = [
        (replace(case, claim=1) if case.claim == UNKNOWN and not case.query.co_cited else case, score)
        for case, score in scored
    ]
    claims = np.unique([f"{case.record.id} {case.query.claim}" for case, _ in scored], return_inverse=True)[1]
    return World(detector, Dataset.of(scored), claims)


def wanted(group: str, questions: str) -> bool:
    return questions == "all" or sets.is_sealed(group) == (questions == "sealed")


def measure(test: Dataset, scores: np.ndarray, threshold: float) -> tuple[float, float, float]:
    bad, flagged = test.unsupported, scores >= threshold
    return stats.plain_auc(bad, scores), flagged[~bad].mean(), flagged[bad].mean()


def of_head(test: Dataset, head: FlaggingHead) -> tuple[float, float, float]:
    return measure(test, head.probability(test.signals), head.threshold(defaults.FALSE_ALARMS))


def word_overlap(seen: Dataset, test: Dataset) -> tuple[float, float, float]:
    good = seen.take(~seen.unsupported)
    level = (1 - defaults.FALSE_ALARMS) * (len(good) + 1) / len(good)
    threshold = weighted_quantiles(-good.signals["overlap"][:, 0], good.weights, np.array(level))
    return measure(test, -test.signals["overlap"][:, 0], threshold + 1e-9)


def one_draw(world: World, seed: int, taken: Counter) -> Iterator[tuple[tuple[str, object, str], tuple]]:
    """Yield each system's AUC, false alarms and recall, by head, decisions and name."""
    old, data = world.detector, world.data
    groups = np.random.default_rng(seed).permutation(np.unique(data.groups))
    claims_so_far = np.cumsum([len(set(world.claims[data.groups == group])) for group in groups])

    def part(rows: Dataset, head: str) -> Dataset:
        return adaptation.labelled(rows, getattr(rows, HEADS[head]))

    for size in SIZES:
        pool = np.isin(data.groups, groups[: max(len(groups) // 2, np.searchsorted(claims_so_far, size) + 1)])
        tests, reviewed = {head: part(data.take(~pool), head) for head in HEADS}, world.review(pool, size, seed)
        new, *lessons = adaptation.adapt(old, reviewed)
        for head, lesson in zip(HEADS, lessons, strict=True):
            seen, test, before = part(reviewed, head), tests[head], getattr(old, head)
            taken[head, size, lesson.chosen] += 1
            yield (head, size, "no decisions"), of_head(test, before)
            yield (head, size, "fit --from"), of_head(test, getattr(new, head))
            yield (head, size, "threshold only"), of_head(test, adaptation.changed(old, before, seen, "threshold"))
            unweighted = adaptation.changed(old, before, replace(seen, weights=np.ones(len(seen))), "threshold")
            yield (head, size, "that, without weights"), of_head(test, unweighted)
            yield (head, size, "word overlap"), word_overlap(seen, test)
            # What is left of this one's spread is the difference between the two sets of questions.
            whole = adaptation.changed(old, before, part(data.take(pool), head), "threshold")
            yield (head, size, "threshold from the whole pool"), of_head(test, whole)


def spread(values: np.ndarray, form: str) -> str:
    low, high = np.percentile(values, [5, 95])
    return f"{values.mean():{form}} ({low:{form}} to {high:{form}})"


def report(world: World, draws: int) -> None:
    figures, taken = defaultdict(list), Counter()
    for seed in range(draws):
        for key, values in one_draw(world, seed, taken):
            figures[key].append(values)
    for head, labels in HEADS.items():
        data = adaptation.labelled(world.data, getattr(world.data, labels))
        risks = getattr(world.detector, head).probability(data.signals)
        auc = stats.Bootstrap.estimate(stats.auc(stats.Bootstrap(data.groups).weights, data.unsupported, risks))
        print(f"\n{len(data)} {head}, {data.unsupported.sum()} faulty, {len(set(data.groups))} questions; AUC {auc}")
        print(
            "| Decisions | | AUC | Change | Worst | Good flagged | Worst | Near the budget | Faulty flagged | Taken |"
        )
        for (_, size, name), rows in ((key, rows) for key, rows in figures.items() if key[0] == head):
            auc, alarms, recall = np.array(rows).T
            before = np.array(figures[head, size, "no decisions"])[:, 0]
            near = (abs(alarms - defaults.FALSE_ALARMS) <= NEAR).mean()
            cells = [size, name, spread(auc, ".3f"), spread(auc - before, "+.3f"), f"{(auc - before).min():+.3f}"]
            cells += [spread(alarms, ".1%"), f"{alarms.max():.1%}", f"{near:.0%}", spread(recall, ".0%")]
            counts = {key[2]: count for key, count in taken.items() if key[:2] == (head, size) and name == "fit --from"}
            print("|", " | ".join(map(str, [*cells, counts or ""])), "|")


def parser() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--data", type=Path, required=True, help="the folder of expertqa.jsonl and the others")
    options.add_argument("--cache", type=Path, default=defaults.cache_folder())
    options.add_argument("--set", choices=["expertqa", "workplace_test"], default="expertqa")
    options.add_argument("--detector", choices=["default", "fast"], default="default")
    options.add_argument("--questions", choices=["all", "sealed", "unsealed"], default="all")
    options.add_argument("--leave-out", type=int, nargs=2, default=(0, 0), help="a slice of the sorted questions")
    options.add_argument("--draws", type=int, default=200)
    return options


if __name__ == "__main__":
    arguments = parser().parse_args()
    report(read_world(arguments), arguments.draws)
