"""DST, and two of its stages on their own."""

from itertools import combinations

import numpy as np

from citetrace.model.runs import Patch, Run
from citetrace.trace.compare.explainers.subject import Ranking, Subject
from citetrace.trace.interventions import CachedPrompt
from citetrace.trace.stages.importance import by_harm, causal_trace, word_effects
from citetrace.trace.stages.landmarks import onset_of
from citetrace.trace.stages.network import pathway_strength
from citetrace.trace.stages.subsequence import default_context, find_trigger

_SCREENING_DRAWS = 2
_SPARE_WORDS = 2


def dst(subject: Subject) -> Ranking:
    """Of stage 1's strongest words, those that do most together, alone and by their absence; and the onset."""
    lab = subject.lab
    effects = word_effects(lab)
    sets = list(combinations(by_harm(effects)[: subject.cited + _SPARE_WORDS], subject.cited))
    gaps = lab.score_without(sets).margin - lab.score_without([lab.all_but(words) for words in sets]).margin
    trigger, layer = find_trigger(lab, effects), None
    if not lab.case.ends_in(trigger):
        strength = pathway_strength(lab, trigger, default_context(lab, trigger))
        layer = onset_of(strength.harm, strength.harm_tau).layer
    return Ranking({word: -effect.mean() for word, effect in effects.items()}, sets[gaps.mean(-1).argmax()], layer)


def subsequence_analysis(subject: Subject) -> Ranking:
    """Stage 3 alone. With no stage 1 to shortlist the words, each is first tried on its own."""
    lab = subject.lab
    kept = [[], *([word] for word in subject.words)]
    frame, *alone = lab.score_without([lab.all_but(words) for words in kept], lab.draws[:_SCREENING_DRAWS]).margin
    shifts = {word: margins - frame for word, margins in zip(subject.words, alone, strict=True)}
    return Ranking({word: -shift.mean() for word, shift in shifts.items()}, find_trigger(lab, shifts))


def causal_path(subject: Subject) -> Ranking:
    """Stage 1's patching alone: with every word resampled, restore one word's states.

    That is tried where the gradient expects most of it, and in the first layer, since a gradient misses a shut gate.
    """
    lab, words = subject.lab, subject.words
    positions = [position for word in words for position in word.positions]
    clean = lab.prompt.run([Run(lab.case.ids, states_at=positions)])[0].states.after
    draws, restored = lab.draws[:_SCREENING_DRAWS], []
    for draw in draws:
        prompt = CachedPrompt(lab.model, lab.without(words, draw))
        run = prompt.shorten(Run(prompt.ids, states_at=positions))
        states, gradients = lab.model.gradients(run, lab.case.contest.margin)
        estimated = ((clean - states.after) * gradients["residual"]).sum(-1)  # [layers, positions]
        runs = []
        for word in words:
            columns = [positions.index(position) for position in word.positions]
            for layer in (0, int(estimated[:, columns].sum(1).argmin())):
                runs.append(Run(prompt.ids, patches=[Patch(layer, positions[c], clean[layer, c]) for c in columns]))
        restored.append(lab.score(runs, prompt).margin)
    effects = lab.score_without([words], draws).margin.mean() - np.mean(restored, axis=0).reshape(len(words), -1).min(1)
    critical = causal_trace(lab, {}, [words[effects.argmax()]]).critical
    layer = min(critical, key=lambda component: component.effect).layer
    return Ranking(dict(zip(words, effects.tolist(), strict=True)), layer=layer)
