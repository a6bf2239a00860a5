"""One answer, on which any method can be run and scored."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from citetrace.errors import CitetraceError, require
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.trace.case import Case
from citetrace.trace.compare.explainers import gradients, perturbations, readouts, stages
from citetrace.trace.compare.explainers import readouts as features
from citetrace.trace.compare.explainers.autoencoder import Autoencoder
from citetrace.trace.compare.explainers.faithfulness import UNSEEN_DRAWS, FaithfulnessScorer
from citetrace.trace.compare.explainers.subject import Explainer, Subject
from citetrace.trace.compare.report import ADVANCED, Answered, Explanation, ScoredExplanation
from citetrace.trace.concepts import Concept, pick, texts
from citetrace.trace.interventions import Interventions

EXPLAINERS: dict[str, Explainer] = {
    "dst": stages.dst,
    "attention": readouts.attention,
    "lime": perturbations.lime,
    "gradient-shap": gradients.gradient_shap,
    "reagent": perturbations.reagent,
    "logit-lens": readouts.token_evolution,
    "patchscopes": readouts.patchscopes,
    "autoencoder": features.autoencoder_features,
    "subsequence": stages.subsequence_analysis,
    "causal-path": stages.causal_path,
    "random": perturbations.random_words,
    "gradient-x-input": gradients.gradient_times_input,
    "leave-one-out": perturbations.leave_one_out,
}

_CITED = 3
_FEW_WORDS = 5


def require_libraries(methods: Sequence[str]) -> None:
    if {"lime", "gradient-shap"} & set(methods):
        require("captum.attr", "comparing with LIME or GradientSHAP", extra="compare")


class Bench:
    """Each method has a lab of its own, so that none saves time by another's work."""

    def __init__(
        self, model: Transformer, case: Case, autoencoder: Callable[[], Autoencoder], *, seed: int, resamples: int
    ) -> None:
        if len(case.concepts) < _CITED:
            raise CitetraceError(f"the prompt has fewer than {_CITED} content words to choose among")
        if len(case.ids) > PASS_TOKENS:
            raise CitetraceError(f"the prompt has over {PASS_TOKENS:,} tokens, too many to keep gradients for")
        self.case = replace(case, contest=case.contest.from_own_side())
        self.cited = _CITED - (len(case.concepts) <= _FEW_WORDS)
        self.explanations: dict[str, Explanation] = {}
        self.labs: dict[str, Interventions] = {}
        self._new_lab = partial(Interventions, model, self.case, seed=seed, resamples=resamples)
        self._autoencoder = autoencoder

    @property
    def answered(self) -> Answered:
        case = self.case
        return Answered(
            prompt=case.prompt, forced=case.forced, answer=case.contest.wrong.text, rival=case.contest.right.text
        )

    @cached_property
    def scorer(self) -> FaithfulnessScorer:
        return self._scorer(UNSEEN_DRAWS)

    def scored(self, method: str) -> ScoredExplanation:
        explanation = self.explain(method)
        score = self.scorer.score(self.concepts(explanation))
        return ScoredExplanation(**(explanation.model_dump() | score.model_dump()))

    def concepts(self, explanation: Explanation) -> list[Concept]:
        return pick(self.case.concepts, map(str.casefold, explanation.words))

    def explain(self, method: str) -> Explanation:
        if method not in self.explanations:
            self.explanations[method] = self._best_of_n() if method == "best-of-n" else self._run(method)
        return self.explanations[method]

    def _run(self, method: str) -> Explanation:
        if method == "autoencoder":
            self._autoencoder()  # its training is no part of an item's cost
        start = time.perf_counter()
        self.labs[method] = lab = self._new_lab()
        ranking = EXPLAINERS[method](Subject(lab, self.cited, self._autoencoder))
        return Explanation(
            method=method,
            words=texts(ranking.top(self.cited)),
            layer=ranking.layer,
            scores={word.text: round(score, 5) for word, score in ranking.scores.items()},
            unexplained_variance=ranking.unexplained_variance,
            seconds=time.perf_counter() - start,
        )

    def _best_of_n(self) -> Explanation:
        """The advanced method with the best F on the explainers' own resamples, which are not those that score it."""
        candidates = [self.explain(method) for method in ADVANCED]
        start = time.perf_counter()
        scorer = self._scorer(None)
        best = max(candidates, key=lambda one: scorer.score(self.concepts(one)).faithfulness)
        seconds = time.perf_counter() - start + sum(one.seconds for one in candidates)
        return Explanation(
            method="best-of-n",
            words=best.words,
            layer=best.layer,
            scores=best.scores,
            chosen=best.method,
            seconds=seconds,
        )

    def _scorer(self, draws: Sequence[int] | None) -> FaithfulnessScorer:
        lab = self._new_lab()
        saliency = gradients.gradient_times_input(Subject(lab, self.cited, self._autoencoder)).scores
        return FaithfulnessScorer(lab, saliency, self.cited, draws or lab.draws)
