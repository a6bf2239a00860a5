"""Test the explanation: remove the trigger's influence inside the model, with other words and layers as controls."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from citetrace.model.runs import Knockout, Patch, Run
from citetrace.trace.concepts import Concept, texts
from citetrace.trace.fields import Layer, Repair
from citetrace.trace.interventions import Interventions
from citetrace.trace.stages.importance import Effects, by_harm
from citetrace.trace.stages.subsequence import Roles


@dataclass(frozen=True)
class _Attempt:
    target: Literal["trigger", "runner_up", "random"]
    words: list[Concept]
    window: Literal["before", "just_before", "after"]
    layers: range


def turning_layer(layers: Sequence[Layer], commitment: int | None, onset: int | None) -> int:
    """Choose where repairs end: at commitment, else where the wrong pull grows most, else in the middle."""
    if commitment is not None:
        return commitment
    if onset is None:
        return (len(layers) - 1) // 2
    return int(np.diff([0, *(layer.harm for layer in layers[:-1])]).argmax())


def try_repairs(runner: Interventions, roles: Roles, effects: Effects, turn: int) -> list[Repair]:
    """Block and steer away the trigger before and after layer `turn`, and two control words before it."""
    methods: dict[Literal["block", "steer"], Callable[..., Run | None]] = {"block": _blocked, "steer": _steered}
    attempts = _attempts(runner, roles, effects, turn)
    trials = [(name, one, run) for one in attempts for name, make in methods.items() if (run := make(runner, one))]
    if not trials:
        return []
    answers = runner.case.answers
    logits = runner.model.logits(runner.prompt.last_states(run for _, _, run in trials))
    margins = answers.margin(logits)
    said = logits.argmax(1).tolist()
    if answers.closed:
        said = [(answers.right if margin > 0 else answers.wrong).tokens[0] for margin in margins]
    return [
        Repair(
            method=method,
            target=attempt.target,
            words=texts(attempt.words),
            window=attempt.window,
            first_layer=attempt.layers[0],
            last_layer=attempt.layers[-1],
            gain=margin - runner.margin,
            token=runner.model.tokenizer.decode_continuation([token]),
            changed=token not in answers.answer.tokens,
            repaired=answers.outcome != "right" and token in answers.right.tokens,
        )
        for (method, attempt, _), margin, token in zip(trials, margins.tolist(), said, strict=True)
    ]


def _attempts(runner: Interventions, roles: Roles, effects: Effects, turn: int) -> Iterator[_Attempt]:
    if not roles.trigger:
        return
    before = range(turn + 1)
    width = min(len(before), runner.model.layers - len(before))
    yield _Attempt("trigger", roles.trigger, "before", before)
    if 0 < width < len(before):
        yield _Attempt("trigger", roles.trigger, "just_before", before[-width:])
    if width:
        yield _Attempt("trigger", roles.trigger, "after", range(turn + 1, turn + 1 + width))
    others = [concept for concept in by_harm(effects) if concept not in roles.trigger]
    if others:
        yield _Attempt("runner_up", others[:1], "before", before)
    if others[1:]:
        rng = random.Random(f"{runner.seed} {runner.case.request.prompt}")
        yield _Attempt("random", [rng.choice(others[1:])], "before", before)


def _blocked(runner: Interventions, attempt: _Attempt) -> Run | None:
    """Keep other tokens from attending to the words. The last token cannot be hidden from itself."""
    if runner.case.ends_in(attempt.words):
        return None
    # The first token is the attention sink, and hiding it breaks the model whatever it says.
    positions = [position for word in attempt.words for position in word.positions if position]
    return Run(runner.case.ids, knockout=Knockout(positions, attempt.layers)) if positions else None


def _steered(runner: Interventions, attempt: _Attempt) -> Run:
    """Subtract what the words wrote into the last position during these layers."""
    clean, resampled = runner.states_without([[], attempt.words])
    first, last = attempt.layers[0], attempt.layers[-1]
    written = (clean.after[last] - resampled.after[last]) - (clean.before[first] - resampled.before[first])
    return Run(runner.case.ids, patches=[Patch(last, runner.case.last, clean.after[last, 0] - written.mean(0))])
