"""Measure one item of a suite. Each part is cached as it is finished, so that a stopped run can resume."""

import random
import timeit
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from scipy.stats import spearmanr

from citetrace.io.stored import digest, write_atomically
from citetrace.judges.judge import Pair, consult
from citetrace.model.loading import load
from citetrace.model.planting import with_shuffled_weights
from citetrace.model.runs import Run
from citetrace.model.transformer import Transformer
from citetrace.trace.answers import full_reply
from citetrace.trace.case import Case, encode_prompt, prepare
from citetrace.trace.compare import report
from citetrace.trace.compare.explainers import ADVANCED
from citetrace.trace.compare.explainers.autoencoder import autoencoder_for
from citetrace.trace.compare.explainers.bench import Bench, answered
from citetrace.trace.compare.setup import Setup
from citetrace.trace.compare.suites.items import Item, Staged
from citetrace.trace.compare.suites.planted import PlantedItem
from citetrace.trace.concepts import pick
from citetrace.trace.fields import LANDMARKS, Layer
from citetrace.trace.interventions import Interventions
from citetrace.trace.stages.drift import sense_dss
from citetrace.trace.stages.importance import word_effects
from citetrace.trace.stages.network import build_network, final_dss
from citetrace.trace.stages.subsequence import find_roles
from citetrace.trace.trace import Trace
from citetrace.trace.tracer import run_dst

# Raise it when a change makes every stored part stale. To make only some stale, list them with a new revision.
_VERSION = 3
_REVISIONS = {"dst": 2, "validation": 2, "fault": 2}
_Part = TypeVar("_Part", bound=BaseModel)

_NEAR = 2
_QUESTION = 'Text: {prompt}\n\nYou went on with "{answer}". In one sentence, which words of the text led you to that?'
_LONGEST_REASONING = 32


class Measurer:
    """Measures items on one model."""

    def __init__(self, model: Transformer, setup: Setup) -> None:
        self._model, self._setup = model, setup
        self.unanswered: list[str] = []  # the cause of each fact check that got no answer
        prompts = [(item.prompt, item.raw) for item in setup.items]
        self.autoencoder = coder = autoencoder_for(model, prompts, setup.autoencoder, setup.cache)
        self._autoencoder_key = [zlib.crc32(repr(prompts).encode())]
        if setup.autoencoder:
            self._autoencoder_key = [zlib.crc32(setup.autoencoder.read_bytes()), coder().layer, coder().active]

    def measure(self, item: Item) -> report.Measured:
        """Measure whatever parts of an item the cache lacks. The model does not run if it has them all."""
        setup, unchecked = self._setup, list[str]()
        stage = cache(lambda: item.stage(self._model, partial(self._fact_check, unchecked) if setup.verifier else None))

        def stored(name: str, shape: type[_Part], make: Callable[[], _Part]) -> _Part:
            """Keep a part that rests on unanswered fact checks under those, so that a later run asks them again."""
            if part := _read(self._path(item, name, []), shape):
                return part
            stage()
            path = self._path(item, name, unchecked)
            if not (part := _read(path, shape)):
                write_atomically(path, (part := make()).model_dump_json().encode())
            return part

        bench = cache(lambda: self._bench(stage()))
        runner = cache(lambda: Interventions(stage().model, stage().case, seed=setup.seed, resamples=setup.resamples))
        explanations: dict[str, report.ScoredExplanation] = {}

        def explain(method: str) -> report.ScoredExplanation:
            bench().explanations |= explanations
            return bench().explain_and_score(method)

        for method in setup.methods:
            explanations[method] = stored(method, report.ScoredExplanation, partial(explain, method))
        behaviour = stored("behaviour", report.Behaviour, lambda: _behaviour(runner(), stage().verdict))
        course = validation = stability = fault = None
        if isinstance(item, PlantedItem):
            fault = stored("fault", report.Fault, lambda: self._fault(item)) if explanations else None
        elif dst := explanations.get("dst"):
            course = stored("course", report.Course, lambda: _course(run_dst(runner())))
            validation = stored("validation", report.Validation, lambda: _validation(self._model, bench(), dst, item))
        if setup.checks and behaviour.verdict == "wrong":
            stability = stored("stability", report.Stability, lambda: _stability(stage().model, stage().case, setup))
        return report.Measured(
            id=item.id,
            model=self._model.name,
            task=item.task,
            group=item.group or item.pair or item.id,
            pair=item.pair,
            behaviour=behaviour,
            explanations=list(explanations.values()),
            course=course,
            validation=validation,
            stability=stability,
            fault=fault,
        )

    def _path(self, item: Item, name: str, unchecked: Sequence[str]) -> Path:
        setup = self._setup
        verifier = setup.verifier and [setup.verifier.name, setup.verifier.identity, unchecked]
        key = [_VERSION, self._model.checksum, item.model_dump(), setup.seed, setup.resamples, verifier]
        made_of = [name, *ADVANCED] if name == "best-of-n" else [name]
        variant = [{one: _REVISIONS.get(one) for one in made_of}, "autoencoder" in made_of and self._autoencoder_key]
        return setup.cache / f"compared-{digest([key, variant])}.json"

    def _fact_check(self, unchecked: list[str], statement: str) -> bool | None:
        assert self._setup.verifier
        (yes,) = consult(self._setup.verifier, [Pair("", statement)], self._setup.cache, None, self.unanswered.append)
        if yes is None:
            unchecked.append(statement)
        return None if yes is None else yes >= 0.5

    def _bench(self, staged: Staged) -> Bench:
        """Leave out the item's hints, which could make a word of the frame a candidate."""
        case = prepare(staged.model, staged.case.request.without_hints(), lambda _: staged.case.answers)
        return Bench(staged.model, case, self.autoencoder, seed=self._setup.seed, resamples=self._setup.resamples)

    def _fault(self, item: PlantedItem) -> report.Fault:
        first = self._bench(item.unedited(self._model)).explain("dst").words[0]
        return report.Fault(word=item.word, layer=item.layer(self._model), cited_without_it=first == item.word)


def _read(path: Path, shape: type[_Part]) -> _Part | None:
    try:
        return shape.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _behaviour(runner: Interventions, verdict: report.Verdict) -> report.Behaviour:
    case, senses, roles = runner.case, runner.case.request.senses, find_roles(runner)
    greedy = int(runner.model.logits(runner.prompt.last_states([Run(case.ids)])).argmax())
    sign = 1 if case.answers.outcome == "right" else -1
    return report.Behaviour(
        **dict(answered(case)),
        verdict=verdict,
        own_words=not case.answers.closed or greedy in case.answers.answer.tokens,
        lead=sign * runner.margin,
        dss=final_dss(runner, roles),
        prior_lead=sign * runner.score_without([roles.context + roles.trigger]).margin.mean(),
        sense_dss=next((sense_dss(runner, w, senses[w.text.casefold()]) for w in pick(case.concepts, senses)), None),
    )


def _course(trace: Trace) -> report.Course:
    return report.Course.model_validate(dict(trace) | dict(trace.layers[-1]) | {"layers": len(trace.layers)})


def _validation(model: Transformer, bench: Bench, dst: report.Explanation, item: Item) -> report.Validation:
    """Spoil DST's explanation as the paper's Table 4 does: other words, the other answer, or words never mentioned."""
    said, words, rng = answered(bench.case), bench.concepts(dst), random.Random(item.id)
    question = encode_prompt(model, _QUESTION.format(prompt=said.prompt, answer=(said.forced + said.answer).strip()))
    reasoning = full_reply(model, question.tokens.ids, _LONGEST_REASONING).text
    pools = {
        "evidence": [word for word in bench.case.concepts if word not in words],
        "relevance": [word for word in bench.case.concepts if not report.relevance([word.text], reasoning)],
    }
    spoiled = {"logic": bench.score(words, for_rival=True)}
    for name, pool in pools.items():
        if pool:
            spoiled[name] = bench.score(rng.sample(pool, min(len(pool), bench.cited)))

    def one_pass() -> None:
        model.logits(model.run([Run(bench.case.ids)])[0].final[-1:]).argmax().item()

    seconds = float(np.median(timeit.repeat(one_pass, number=1, repeat=3)))
    return report.Validation(reasoning=reasoning, spoiled=spoiled, pass_seconds=seconds)


def _stability(model: Transformer, case: Case, setup: Setup) -> report.Stability:
    """Withhold the item's hints, so that the trigger is searched for."""
    case = replace(case, request=case.request.without_hints())
    shuffled = load(with_shuffled_weights(model.stock), tokenizer=model.stock_tokenizer)
    runner, reseeded, randomised = (
        Interventions(one, case, seed=seed, resamples=setup.resamples)
        for one, seed in ((model, setup.seed), (model, setup.seed + 1), (shuffled, setup.seed))
    )
    first, second = run_dst(runner), run_dst(reseeded)
    roles, effects, found = find_roles(runner), word_effects(runner), first.trigger or second.trigger
    marks = {name: (getattr(first, name), getattr(second, name)) for name in LANDMARKS}
    return report.Stability(
        same_trigger=first.trigger == second.trigger if found else None,
        same_strongest_word=_strongest(first) == _strongest(second) if found else None,
        layers_within_two={
            name: None not in (one, other) and abs(one - other) <= _NEAR
            for name, (one, other) in marks.items()
            if (one, other) != (None, None)
        },
        edges_resampled=_correlation(first.layers, build_network(reseeded, roles, effects).layers),
        edges_randomised=_correlation(first.layers, build_network(randomised, roles, effects).layers),
    )


def _strongest(trace: Trace) -> str | None:
    effects = {word.text: word.effect or 0 for word in trace.importance.words}
    return min(trace.trigger, key=effects.__getitem__, default=None)


def _correlation(first: list[Layer], second: list[Layer]) -> float | None:
    one, other = (
        {(x.layer, e.source, e.target): e.weight for x in layers for e in x.edges} for layers in (first, second)
    )
    pairs = np.array([(one[key], other[key]) for key in one if key in other]).reshape(-1, 2)
    return float(spearmanr(pairs).statistic) if len(pairs) > 2 and np.ptp(pairs, axis=0).all() else None
