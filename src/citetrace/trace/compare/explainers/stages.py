"""DST, and two of its stages on their own."""

import numpy as np

from citetrace.model.runs import Patch, Run
from citetrace.trace.compare.explainers import Ranking
from citetrace.trace.interventions import CachedPrompt, Interventions
from citetrace.trace.stages.importance import causal_trace
from citetrace.trace.stages.subsequence import find_trigger
from citetrace.trace.tracer import run_dst

_SCREENING_DRAWS = 2


def dst(runner: Interventions) -> Ranking:
    """Trace the answer as `explain` does; cite the trigger, then the other words by effect, and name the onset."""
    trace, concepts = run_dst(runner), runner.case.concepts
    words = zip(concepts, trace.importance.words, strict=True)
    scores = {concept: -word.effect for concept, word in words if word.effect is not None}
    return Ranking(scores, [concept for concept in concepts if concept.text in trace.trigger], trace.onset)


def subsequence_analysis(runner: Interventions) -> Ranking:
    """Run stage 3 alone. With no stage 1 to shortlist the words, each is first tried on its own."""
    removals = [runner.all_but([]), *(runner.all_but([word]) for word in runner.case.concepts)]
    frame, *alone = runner.score_without(removals, runner.draws[:_SCREENING_DRAWS]).margin
    shifts = {word: margins - frame for word, margins in zip(runner.case.concepts, alone, strict=True)}
    return Ranking({word: -shift.mean() for word, shift in shifts.items()}, find_trigger(runner, shifts))


def causal_path(runner: Interventions) -> Ranking:
    """Run stage 1's patching alone: with every word resampled, restore one word's states.

    They are restored where the gradient expects most, and in the first layer, since a gradient misses a closed gate.
    """
    words = runner.case.concepts
    positions = [position for word in words for position in word.positions]
    clean = runner.prompt.states(positions).after
    draws, restored = runner.draws[:_SCREENING_DRAWS], []
    for draw in draws:
        prompt = CachedPrompt(runner.model, runner.without(words, draw))
        states, gradients = prompt.gradients(positions, runner.case.answers)
        estimated = ((clean - states.after) * gradients["residual"]).sum(-1)  # [layers, positions]
        runs = []
        for word in words:
            columns = [positions.index(position) for position in word.positions]
            for layer in (0, int(estimated[:, columns].sum(1).argmin())):
                runs.append(Run(prompt.ids, patches=[Patch(layer, positions[c], clean[layer, c]) for c in columns]))
        restored.append(runner.score(runs, prompt).margin)
    best = np.mean(restored, axis=0).reshape(len(words), -1).min(1)
    effects = runner.score_without([words], draws).margin.mean() - best
    critical = causal_trace(runner, {}, [words[effects.argmax()]]).critical
    layer = min(critical, key=lambda component: component.effect).layer
    return Ranking(dict(zip(words, effects.tolist(), strict=True)), layer=layer)
