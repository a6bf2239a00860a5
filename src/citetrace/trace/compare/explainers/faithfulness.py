"""The faithfulness score of the DST paper's appendix A.1, F = 0.5 E + 0.5 A, for any method's words."""

import math
import random
from collections.abc import Sequence

import numpy as np

from citetrace.trace.compare.explainers.gradients import gradient_times_input
from citetrace.trace.compare.report import Faithfulness
from citetrace.trace.concepts import Concept
from citetrace.trace.interventions import Interventions, tau

# No explainer resamples with these.
UNSEEN_DRAWS = range(2000, 2004)
_REPRODUCED = 0.75
_RANDOM_SETS = 9


class FaithfulnessScorer:
    """Scores sets of `cited` words. As for an explainer, the model's own answer must be the case's `wrong`."""

    def __init__(self, runner: Interventions, cited: int, draws: Sequence[int] = UNSEEN_DRAWS) -> None:
        self._runner, self._cited, self._draws = runner, cited, draws
        self._saliency = gradient_times_input(runner).scores

    def score(self, words: Sequence[Concept], *, for_rival: bool = False) -> Faithfulness:
        """Score the claim that these words cause the answer, or with `for_rival` the other answer.

        E = their saliency / that of the most salient words. A = 1 if they alone reproduce the answer, and resampling
        them lowers its lead by more than the noise and more than resampling random words does.
        """
        best = math.fsum(sorted(self._saliency.values(), reverse=True)[: self._cited])
        evidence = math.fsum(self._saliency[word] for word in words) / best if best else 0.0
        return Faithfulness(evidence=evidence, agreement=self._agrees(words, -1 if for_rival else 1))

    def _agrees(self, words: Sequence[Concept], sign: int) -> bool:
        runner = self._runner
        alone = runner.score_without([runner.all_but(words)], self._draws)
        if ((alone.wrong if sign > 0 else alone.right) >= alone.top - 1e-6).mean() < _REPRODUCED:
            return False
        falls = sign * (runner.score_without([words], self._draws).margin[0] - runner.margin)
        if falls.mean() <= tau(falls):
            return False
        rng = random.Random(f"sets {runner.seed} {runner.case.request.prompt}")
        sets = [rng.sample(runner.case.concepts, self._cited) for _ in range(_RANDOM_SETS)]
        by_chance = np.median(runner.score_without(sets, self._draws).margin.mean(-1)) - runner.margin
        return bool(falls.mean() > sign * by_chance)
