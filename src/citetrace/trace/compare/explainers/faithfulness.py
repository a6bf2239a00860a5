"""The faithfulness score of the DST paper's appendix A.1, F = 0.5 E + 0.5 A, for any method's words."""

import math
import random
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from citetrace.trace.compare.report import Faithfulness
from citetrace.trace.concepts import Concept
from citetrace.trace.interventions import Interventions, tau

# No explainer resamples with these.
UNSEEN_DRAWS = range(2000, 2004)
_REPRODUCED = 0.75
_RANDOM_SETS = 9


class FaithfulnessScorer:
    """In its lab, as in a subject's, the model's own answer is `wrong`."""

    def __init__(self, lab: Interventions, saliency: Mapping[Concept, float], cited: int, draws: Sequence[int]) -> None:
        self._lab, self._saliency, self._cited, self._draws = lab, saliency, cited, draws

    def score(self, words: Sequence[Concept], *, for_rival: bool = False) -> Faithfulness:
        """With `for_rival`, the claim is that these words bring the other answer."""
        return Faithfulness(evidence=self._evidence(words), agreement=self._agrees(words, -1 if for_rival else 1))

    def _evidence(self, words: Sequence[Concept]) -> float:
        """E: their saliency, as a share of that of the best words."""
        best = math.fsum(sorted(self._saliency.values(), reverse=True)[: self._cited])
        return math.fsum(self._saliency[word] for word in words) / best if best else 0.0

    def _agrees(self, words: Sequence[Concept], sign: int) -> bool:
        """A: they are enough for the answer, and taking them away costs it more than noise and than random words."""
        lab = self._lab
        alone = lab.score_without([lab.all_but(words)], self._draws)
        if ((alone.wrong if sign > 0 else alone.right) >= alone.top - 1e-6).mean() < _REPRODUCED:
            return False
        falls = sign * (lab.score_without([words], self._draws).margin[0] - lab.margin)
        return bool(falls.mean() > tau(falls) and falls.mean() > sign * self._fall_by_chance)

    @cached_property
    def _fall_by_chance(self) -> float:
        lab, chance = self._lab, random.Random(f"sets {self._lab.seed} {self._lab.case.prompt}")
        sets = [chance.sample(lab.case.concepts, self._cited) for _ in range(_RANDOM_SETS)]
        return float(np.median(lab.score_without(sets, self._draws).margin.mean(-1)) - lab.margin)
