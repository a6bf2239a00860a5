"""Put the explanation to the test: take the trigger away inside the model, beside controls."""

import random
from collections.abc import Iterator, Sequence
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
    """The commitment layer; or else where the pull toward the wrong answer grows most; or else the middle."""
    if commitment is not None:
        return commitment
    if onset is None:
        return (len(layers) - 1) // 2
    return int(np.diff([0, *(layer.harm for layer in layers[:-1])]).argmax())


def try_repairs(lab: Interventions, roles: Roles, effects: Effects, turn: int) -> list[Repair]:
    trials = [
        (method, attempt, run)
        for attempt in _attempts(lab, roles, effects, turn)
        for method, run in (("block", _blocked(lab, attempt)), ("steer", _steered(lab, attempt)))
        if run is not None
    ]
    if not trials:
        return []
    contest = lab.case.contest
    logits = lab.model.logits(lab.prompt.last_states(run for _, _, run in trials))
    margins = contest.margin(logits)
    said = logits.argmax(1).tolist()
    if contest.closed:
        said = [(contest.right if margin > 0 else contest.wrong).tokens[0] for margin in margins]
    return [
        Repair.model_validate(
            {
                "method": method,
                "target": attempt.target,
                "words": texts(attempt.words),
                "window": attempt.window,
                "first_layer": attempt.layers[0],
                "last_layer": attempt.layers[-1],
                "gain": margin - lab.margin,
                "token": lab.model.tokenizer.decode_continuation([token]),
                "changed": token not in contest.answer.tokens,
                "repaired": contest.outcome != "right" and token in contest.right.tokens,
            }
        )
        for (method, attempt, _), margin, token in zip(trials, margins.tolist(), said, strict=True)
    ]


def _attempts(lab: Interventions, roles: Roles, effects: Effects, turn: int) -> Iterator[_Attempt]:
    if not roles.trigger:
        return
    before = range(turn + 1)
    width = min(len(before), lab.model.layers - len(before))
    yield _Attempt("trigger", roles.trigger, "before", before)
    if 0 < width < len(before):
        yield _Attempt("trigger", roles.trigger, "just_before", before[-width:])
    if width:
        yield _Attempt("trigger", roles.trigger, "after", range(turn + 1, turn + 1 + width))
    others = [concept for concept in by_harm(effects) if concept not in roles.trigger]
    if others:
        yield _Attempt("runner_up", others[:1], "before", before)
    if others[1:]:
        yield _Attempt("random", [random.Random(f"{lab.seed} {lab.case.prompt}").choice(others[1:])], "before", before)


def _blocked(lab: Interventions, attempt: _Attempt) -> Run | None:
    """No other token may attend to the words. The last token cannot be hidden from itself."""
    if lab.case.ends_in(attempt.words):
        return None
    # The first token is the attention sink, and hiding it breaks the model whatever it says.
    positions = [position for word in attempt.words for position in word.positions if position]
    return Run(lab.case.ids, knockout=Knockout(positions, attempt.layers)) if positions else None


def _steered(lab: Interventions, attempt: _Attempt) -> Run:
    """Subtract what the words wrote into the last position during these layers."""
    clean, resampled = lab.states_without([[], attempt.words])
    first, last = attempt.layers[0], attempt.layers[-1]
    written = (clean.after[last] - resampled.after[last]) - (clean.before[first] - resampled.before[first])
    return Run(lab.case.ids, patches=[Patch(last, lab.case.last, clean.after[last, 0] - written.mean(0))])
