"""Test the explanation: remove the trigger's influence inside the model, with other words and layers as controls."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from citetrace.io.batching import batched
from citetrace.model.runs import Knockout, Patch, Run
from citetrace.model.transformer import Transformer
from citetrace.text.words import FUNCTION_WORDS, words
from citetrace.trace.answers import find_expected
from citetrace.trace.case import Case
from citetrace.trace.concepts import Concept, texts
from citetrace.trace.fields import Layer, Repair
from citetrace.trace.interventions import Interventions
from citetrace.trace.phrases import whole_answer
from citetrace.trace.stages.importance import Effects, by_harm
from citetrace.trace.stages.subsequence import Roles

# Enough for a word before the answer, and to see that the answer has ended.
_SPARE_TOKENS = 3
_REMEMBERED_TOKENS = 4096
_ID = re.compile(r"\w*(?:[-./:]\w+)*")


@dataclass(frozen=True)
class _Attempt:
    target: Literal["trigger", "runner_up", "random"]
    words: list[Concept]
    window: Literal["before", "just_before", "after"]
    layers: range


@dataclass(frozen=True)
class _Result:
    gain: float
    token: str
    changed: bool
    repaired: bool
    answer: str | None


def turning_layer(layers: Sequence[Layer], commitment: int | None, onset: int | None) -> int:
    """Choose where repairs end: at commitment, else where the wrong pull grows most, else in the middle."""
    if commitment is not None:
        return commitment
    if onset is None:
        return (len(layers) - 1) // 2
    return int(np.diff([0, *(layer.harm for layer in layers[:-1])]).argmax())


def try_repairs(runner: Interventions, roles: Roles, effects: Effects, turn: int) -> list[Repair]:
    """Block and steer away the trigger before and after layer `turn`, and two sets of other words before it."""
    methods: dict[Literal["block", "steer"], Callable[..., Run | None]] = {"block": _blocked, "steer": _steered}
    attempts = _attempts(runner, roles, effects, turn)
    trials = [(name, one, run) for one in attempts for name, make in methods.items() if (run := make(runner, one))]
    results = _results(runner, [run for _, _, run in trials]) if trials else ()
    return [
        Repair(
            method=method,
            target=attempt.target,
            words=texts(attempt.words),
            window=attempt.window,
            first_layer=attempt.layers[0],
            last_layer=attempt.layers[-1],
            **vars(result),
        )
        for (method, attempt, _), result in zip(trials, results, strict=True)
    ]


def _results(runner: Interventions, runs: Sequence[Run]) -> Iterator[_Result]:
    """Run each repair; where it changes the next token, let the model write on with the repair in force."""
    answers, model = runner.case.answers, runner.model
    own = int(model.logits(runner.prompt.last_states([Run(runner.case.ids)]))[0].argmax())
    usual = answers.answer.tokens if answers.closed or own in answers.answer.tokens else [own]
    for batch in batched(runs, lambda run: run.end, _REMEMBERED_TOKENS):
        outputs = runner.prompt.run(replace(run, remember=True) for run in batch)
        logits = model.logits(torch.stack([output.final[-1] for output in outputs]))
        margins, said = answers.margin(logits).tolist(), logits.argmax(1).tolist()
        if answers.closed:
            said = [(answers.right if margin > 0 else answers.wrong).tokens[0] for margin in margins]
        going = {
            index: Run([said[index]], output.past, run.end, remember=True, knockout=run.knockout)
            for index, (run, output) in enumerate(zip(batch, outputs, strict=True))
            if said[index] not in usual and not answers.closed
        }
        written = _write_on(model, going, len(model.tokenizer.continuation(answers.right.text)) + _SPARE_TOKENS)
        for index, token in enumerate(said):
            answer, is_right = None, token in answers.right.tokens and token not in usual
            if index in written:
                answer, is_right = _judge(runner.case, answers.shared + written[index])
            text, gain = model.tokenizer.decode_continuation([token]), margins[index] - runner.margin
            yield _Result(gain, text, token not in usual, is_right and answers.outcome != "right", answer)


def _write_on(model: Transformer, runs: dict[int, Run], most: int) -> dict[int, str]:
    """Continue each run of one token greedily, all in step, to `most` tokens or the end of the reply."""
    written = {index: list(run.tokens) for index, run in runs.items()}
    for _ in range(most - 1):
        runs = {i: run for i, run in runs.items() if run.tokens[0] not in model.stop_tokens and run.end <= model.window}
        if not runs:
            break
        outputs = model.run(runs.values())
        tokens = model.logits(torch.cat([output.final for output in outputs])).argmax(1).tolist()
        for (index, run), output, token in zip(list(runs.items()), outputs, tokens, strict=True):
            written[index].append(token)
            runs[index] = replace(run, tokens=[token], past=output.past, start=run.end)
    spoken = {i: [token for token in ids if token not in model.stop_tokens] or ids for i, ids in written.items()}
    return {index: model.tokenizer.decode_continuation(ids) for index, ids in spoken.items()}


def _judge(case: Case, text: str) -> tuple[str, bool]:
    """Cut out the answer that was written, and say if it is the whole right one, after a function word at most."""
    right = case.answers.right.text.strip()
    if case.sources:
        cited = _ID.match(text.strip(), len(right) * text.strip().startswith(right))
        answer = text.strip()[: cited.end() if cited else 0] or text[:1]
        return answer, answer == right
    start = find_expected(text, right, chat=False) if right else None
    lead = words(text[:start])
    if start is not None and len(lead) <= 1 and FUNCTION_WORDS.issuperset(lead):
        as_given = text[start:].casefold().startswith(right.casefold())  # or else "ten" for 10
        return whole_answer(text, start + (len(right) if as_given else 1), 1), True
    least = max(len(case.answers.shared), len(text) - len(text.lstrip())) + 1
    return whole_answer(text, least, len(words(right))), False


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
    # Taking more words away does more, so a control has as many as the trigger.
    others, size = [concept for concept in by_harm(effects) if concept not in roles.trigger], len(roles.trigger)
    if others:
        yield _Attempt("runner_up", others[:size], "before", before)
    if others[1:]:
        rng = random.Random(f"{runner.seed} {runner.case.request.prompt}")
        yield _Attempt("random", rng.sample(others[1:], min(size, len(others) - 1)), "before", before)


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
