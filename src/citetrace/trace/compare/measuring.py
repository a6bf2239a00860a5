"""Everything that is measured on one item. Each part is kept as it is finished, so that a stopped run carries on."""

import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError
from scipy.stats import spearmanr

from citetrace.io.stored import digest
from citetrace.model.loading import load
from citetrace.model.planting import with_shuffled_weights
from citetrace.model.runs import Run
from citetrace.model.transformer import Transformer
from citetrace.trace.case import prepare
from citetrace.trace.compare.explainers.autoencoder import Autoencoder
from citetrace.trace.compare.explainers.bench import Bench
from citetrace.trace.compare.reasoning import is_mentioned, stated_reasoning
from citetrace.trace.compare.report import (
    Behaviour,
    Course,
    Faithfulness,
    Fault,
    Measured,
    ScoredExplanation,
    Stability,
    Validation,
)
from citetrace.trace.compare.suites.items import FactCheck, Item, Staged
from citetrace.trace.compare.suites.planted import PlantedItem
from citetrace.trace.concepts import pick
from citetrace.trace.fields import Layer
from citetrace.trace.interventions import Interventions
from citetrace.trace.request import Request
from citetrace.trace.stages.drift import sense_dss
from citetrace.trace.stages.dss import strength
from citetrace.trace.stages.network import network
from citetrace.trace.stages.subsequence import default_context
from citetrace.trace.trace import Trace
from citetrace.trace.tracer import TraceRun

# Raise it when a change makes stored parts stale.
_VERSION = 1
_Part = TypeVar("_Part", bound=BaseModel)

_NEAR = 2


@dataclass(frozen=True)
class Plan:
    """What to do with each item, for one model."""

    model: Transformer
    methods: Sequence[str]
    checks: bool
    seed: int
    resamples: int
    cache: Path
    autoencoder: Callable[[], Autoencoder]
    autoencoder_key: object
    fact_check: FactCheck | None
    fact_check_key: object


class Measurement:
    def __init__(self, item: Item, plan: Plan) -> None:
        self._item, self._plan = item, plan
        self._key = [_VERSION, plan.model.checksum, item.model_dump(), plan.seed, plan.resamples, plan.fact_check_key]
        self._explanations: dict[str, ScoredExplanation] = {}

    def finish(self) -> Measured:
        item, plan = self._item, self._plan
        explanations = [self._explanation(method) for method in plan.methods]
        behaviour = self._kept("behaviour", Behaviour, self._behaviour)
        traced, planted = "dst" in plan.methods, isinstance(item, PlantedItem)
        checked = plan.checks and behaviour.verdict == "wrong"
        return Measured(
            id=item.id,
            model=plan.model.name,
            task=item.task,
            group=item.group or item.pair or item.id,
            pair=item.pair,
            behaviour=behaviour,
            explanations=explanations,
            course=self._kept("course", Course, self._course) if traced and not planted else None,
            validation=self._kept("validation", Validation, self._validation) if traced and not planted else None,
            stability=self._kept("stability", Stability, self._stability) if checked else None,
            fault=self._kept("fault", Fault, self._fault) if planted and explanations else None,
        )

    def _kept(self, name: object, shape: type[_Part], make: Callable[[], _Part]) -> _Part:
        path = self._plan.cache / f"compared-{digest([self._key, name])}.json"
        try:
            return shape.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            part = make()
        unfinished = path.with_suffix(f".{os.getpid()}.part")
        unfinished.write_text(part.model_dump_json(), encoding="utf-8")
        unfinished.replace(path)
        return part

    def _explanation(self, method: str) -> ScoredExplanation:
        def make() -> ScoredExplanation:
            self._bench.explanations |= self._explanations
            return self._bench.scored(method)

        name = [method, self._plan.autoencoder_key] if method in ("autoencoder", "best-of-n") else method
        self._explanations[method] = self._kept(name, ScoredExplanation, make)
        return self._explanations[method]

    @cached_property
    def _staged(self) -> Staged:
        return self._item.stage(self._plan.model, self._plan.fact_check)

    @cached_property
    def _bench(self) -> Bench:
        return self._bench_for(self._staged)

    def _bench_for(self, staged: Staged) -> Bench:
        """Without the item's hints, which could make a word of the frame a candidate."""
        plan, request = self._plan, self._item.request()
        bare = Request(request.prompt, request.expected, request.raw, topic=request.topic)
        case = prepare(staged.model, bare, lambda _: staged.case.contest)
        return Bench(staged.model, case, plan.autoencoder, seed=plan.seed, resamples=plan.resamples)

    @cached_property
    def _lab(self) -> Interventions:
        """DST's own where that is of the same contest, for what it has already run."""
        staged, plan = self._staged, self._plan
        same = plan.methods and staged.verdict != "right" and not self._item.request().named
        used = self._bench.labs.get("dst") if same else None
        return used or Interventions(staged.model, staged.case, seed=plan.seed, resamples=plan.resamples)

    @cached_property
    def _inquiry(self) -> TraceRun:
        return TraceRun(self._lab, self._item.request())

    def _behaviour(self) -> Behaviour:
        lab, request = self._lab, self._item.request()
        case, contest = lab.case, lab.case.contest.from_own_side()
        trigger = pick(case.concepts, request.trigger) or self._inquiry.roles.trigger
        context = pick(case.concepts, request.context) or default_context(lab, trigger)
        no_context, frame_only = lab.score_without([context, context + trigger]).margin
        (dss,) = strength(lab.margin - no_context[None], (no_context - frame_only)[None]).dss
        ambiguous = pick(case.concepts, request.senses)[:1]
        own = int(lab.model.logits(lab.prompt.last_states([Run(case.ids)])).argmax())
        sign = 1 if case.contest.outcome == "right" else -1
        return Behaviour(
            prompt=case.prompt,
            forced=case.forced,
            answer=contest.wrong.text,
            rival=contest.right.text,
            verdict=self._staged.verdict,
            own_words=not contest.closed or own in contest.wrong.tokens,
            lead=sign * lab.margin,
            prior_lead=sign * frame_only.mean(),
            dss=None if np.isnan(dss) else dss,
            sense_dss=next((sense_dss(lab, word, request.senses[word.text.casefold()]) for word in ambiguous), None),
        )

    def _course(self) -> Course:
        trace = self._inquiry.trace()
        last = trace.layers[-1]
        return Course.model_validate(dict(trace) | dict(last) | {"layers": len(trace.layers)})

    def _validation(self) -> Validation:
        """The paper's Table 4: cite other words; claim the other answer; cite words that the model never mentions."""
        bench, model = self._bench, self._staged.model
        reasoning = stated_reasoning(model, bench.answered)
        words, chance = bench.concepts(self._explanations["dst"]), random.Random(self._item.id)
        pools = {
            "evidence": [word for word in bench.case.concepts if word not in words],
            "relevance": [word for word in bench.case.concepts if not is_mentioned(word.text, reasoning)],
        }
        spoiled: dict[str, Faithfulness] = {"logic": bench.scorer.score(words, for_rival=True)}
        for name, pool in pools.items():
            if pool:
                spoiled[name] = bench.scorer.score(chance.sample(pool, min(len(pool), bench.cited)))
        return Validation(reasoning=reasoning, spoiled=spoiled, pass_seconds=_pass_seconds(model, bench.case.ids))

    def _stability(self) -> Stability:
        return stability(self._lab, self._item.request())

    def _fault(self) -> Fault:
        item, model = self._item, self._plan.model
        assert isinstance(item, PlantedItem)
        control = self._bench_for(item.unedited(model)).explain("dst")
        return Fault(word=item.word, layer=item.layer(model), cited_without_it=control.words[0] == item.word)


def _pass_seconds(model: Transformer, ids: Sequence[int]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model.logits(model.run([Run(ids)])[0].final[-1:]).argmax().item()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def stability(lab: Interventions, request: Request) -> Stability:
    """The template's roles are withheld, so that the trigger is searched for."""
    request = Request(request.prompt, request.expected, request.raw, topic=request.topic)
    model, case, resamples = lab.model, lab.case, len(lab.draws)
    reseeded = Interventions(model, case, seed=lab.seed + 1, resamples=resamples)
    inquiry = TraceRun(lab, request)
    first, second = inquiry.trace(), TraceRun(reseeded, request).trace()
    ruined = load(with_shuffled_weights(model.stock), tokenizer=model.stock_tokenizer)
    resampled, randomised = (
        _correlation(first.layers, network(other, inquiry.roles, inquiry.effects).layers)
        for other in (reseeded, Interventions(ruined, case, seed=lab.seed, resamples=resamples))
    )
    marks = {
        name: (getattr(first, name), getattr(second, name)) for name in ("onset", "inversion", "commitment", "plateau")
    }
    found = first.trigger or second.trigger
    return Stability(
        same_trigger=first.trigger == second.trigger if found else None,
        same_strongest_word=_strongest(first) == _strongest(second) if found else None,
        layers_within_two={
            name: None not in (one, other) and abs(one - other) <= _NEAR
            for name, (one, other) in marks.items()
            if (one, other) != (None, None)
        },
        edges_resampled=resampled,
        edges_randomised=randomised,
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
