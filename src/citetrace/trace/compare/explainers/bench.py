"""Run any explainer on one answer, and score it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from citetrace.errors import CitetraceError, require
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.trace.case import Case, prepare
from citetrace.trace.compare.explainers import ADVANCED, EXPLAINERS
from citetrace.trace.compare.explainers.autoencoder import Autoencoder, autoencoder_for
from citetrace.trace.compare.explainers.faithfulness import FaithfulnessScorer
from citetrace.trace.compare.report import Answered, Explained, Explanation, Faithfulness, ScoredExplanation
from citetrace.trace.compare.suites.catalogue import shipped_items
from citetrace.trace.concepts import Concept, pick, texts
from citetrace.trace.interventions import Interventions
from citetrace.trace.request import Request

_CITED = 3
_FEW_WORDS = 5


def require_libraries(methods: Sequence[str]) -> None:
    """Raise an error if an optional library that these methods need is missing."""
    if any(EXPLAINERS[method].needs_captum for method in methods):
        require("captum.attr", "comparing with LIME or GradientSHAP", extra="compare")


class Bench:
    """One answer to explain. Each method gets fresh `Interventions`, so that none saves time by another's work."""

    def __init__(
        self, model: Transformer, case: Case, autoencoder: Callable[[], Autoencoder], *, seed: int, resamples: int
    ) -> None:
        if len(case.concepts) < _CITED:
            raise CitetraceError(f"the prompt has fewer than {_CITED} content words to choose among")
        if len(case.ids) > PASS_TOKENS:
            raise CitetraceError(f"the prompt has over {PASS_TOKENS:,} tokens, too many to keep gradients for")
        self.case = replace(case, answers=case.answers.from_own_side())
        self.cited = _CITED - (len(case.concepts) <= _FEW_WORDS)
        self.explanations: dict[str, Explanation] = {}
        self._new_runner = partial(Interventions, model, self.case, seed=seed, resamples=resamples)
        self._autoencoder = autoencoder
        self._scorer: FaithfulnessScorer | None = None

    def explain(self, method: str) -> Explanation:
        """Run a method, unless its explanation is already known."""
        if method not in self.explanations:
            self.explanations[method] = self._best_of_n() if method == "best-of-n" else self._run(method)
        return self.explanations[method]

    def score(self, words: Sequence[Concept], *, for_rival: bool = False) -> Faithfulness:
        """Score the words' faithfulness, on resamples that no method has seen."""
        self._scorer = self._scorer or FaithfulnessScorer(self._new_runner(), self.cited)
        return self._scorer.score(words, for_rival=for_rival)

    def explain_and_score(self, method: str) -> ScoredExplanation:
        """Run a method, and score the words that it cites."""
        explanation = self.explain(method)
        return ScoredExplanation(**dict(explanation) | dict(self.score(self.concepts(explanation))))

    def concepts(self, explanation: Explanation) -> list[Concept]:
        """Find the concepts that an explanation cites."""
        return pick(self.case.concepts, map(str.casefold, explanation.words))

    def _run(self, method: str) -> Explanation:
        rank = resolve_name(f"{__package__}.{EXPLAINERS[method].function}")
        if method == "autoencoder":
            rank = partial(rank, coder=self._autoencoder())  # its training is no part of an item's cost
        start = time.perf_counter()
        ranking = rank(self._new_runner())
        ranked = sorted(ranking.scores, key=lambda word: (word not in ranking.first, -ranking.scores[word]))
        return Explanation(
            method=method,
            words=texts(ranked[: self.cited]),
            layer=ranking.layer,
            scores={word.text: round(score, 5) for word, score in ranking.scores.items()},
            unexplained_variance=ranking.unexplained_variance,
            seconds=time.perf_counter() - start,
        )

    def _best_of_n(self) -> Explanation:
        """Take the advanced method with the best F on the explainers' own resamples, not on those that score it."""
        candidates = [self.explain(method) for method in ADVANCED]
        start, runner = time.perf_counter(), self._new_runner()
        scorer = FaithfulnessScorer(runner, self.cited, runner.draws)
        best = max(candidates, key=lambda one: scorer.score(self.concepts(one)).faithfulness)
        seconds = time.perf_counter() - start + sum(one.seconds for one in candidates)
        taken = best.model_dump(include={"words", "layer", "scores"})
        return Explanation(method="best-of-n", chosen=best.method, seconds=seconds, **taken)


def answered(case: Case) -> Answered:
    """Summarise what the model answers in a case."""
    own = case.answers.from_own_side()
    return Answered(prompt=case.request.prompt, forced=case.forced, answer=own.wrong.text, rival=own.right.text)


def explain_by(
    method: str, model: Transformer, request: Request, seed: int, resamples: int, autoencoder: Path | None, cache: Path
) -> Explained:
    """Run and score one method on one prompt, for `explain --method`."""
    coder = autoencoder_for(model, [(item.prompt, item.raw) for item in shipped_items()], autoencoder, cache)
    bench = Bench(model, prepare(model, request), coder, seed=seed, resamples=resamples)
    found, said = bench.explain_and_score(method), answered(bench.case)
    return Explained(model=model.name, revision=model.revision, seed=seed, explanation=found, **dict(said))
