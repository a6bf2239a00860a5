"""Stage 1, concept importance: which words move the margin, and which components carry their effect."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch

from citetrace.model.runs import Patch, Run, Site
from citetrace.stats import Values
from citetrace.text.sentences import find_sentences
from citetrace.trace.concepts import Concept, pick, texts
from citetrace.trace.fields import Component, Importance, Word
from citetrace.trace.interventions import CachedPrompt, Interventions, tau

Effects = dict[Concept, Values]  # e(w) in each draw

_MOST_WORDS = 24
_FEWEST_WORDS = 3
_SCAN_GROUPS = 12
_SCAN_DRAWS = 2
_PATCH_DRAWS = 2
_CONFIRMED = 10
# The backward pass keeps every activation, so it covers only the end of a long prompt.
_GRADIENT_TOKENS = 192


def word_effects(runner: Interventions) -> Effects:
    """Measure e(w) = m(x) - m(x without w): [draws] for each word. A long prompt is first cut down by sentence."""
    always = [*runner.case.sources, *pick(runner.case.concepts, runner.case.request.named)]
    kept = runner.all_but(always)
    while len(kept) > _MOST_WORDS:
        kept = _scan(runner, kept)
    concepts = [concept for concept in runner.case.concepts if concept in kept or concept in always]
    removals = [[concept] for concept in concepts]
    runner.states_without(removals)  # the same passes give the scores, and stage 4 needs the states
    margins = runner.score_without(removals).margin
    return dict(zip(concepts, runner.margin - margins, strict=True))


def _scan(runner: Interventions, concepts: list[Concept]) -> list[Concept]:
    """Keep the words of the sentences that matter most, or of equal stretches if sentences are too few or too many."""
    starts = [sentence.start for sentence in find_sentences(runner.case.request.prompt, wrapped=False)]
    by_sentence = groupby(concepts, lambda concept: np.searchsorted(starts, concept.mentions[0].span.start, "right"))
    groups = [list(members) for _, members in by_sentence]
    if len(groups) > _SCAN_GROUPS or max(map(len, groups)) > len(concepts) // 2:
        size = -(-len(concepts) // _SCAN_GROUPS)
        groups = [concepts[start : start + size] for start in range(0, len(concepts), size)]
    moved = np.abs(runner.margin - runner.score_without(groups, runner.draws[:_SCAN_DRAWS]).margin.mean(-1))
    kept: set[Concept] = set()
    for index in np.argsort(-moved, kind="stable"):
        if len(kept) >= _FEWEST_WORDS and len(kept) + len(groups[index]) > max(_MOST_WORDS, len(concepts) // 3):
            break
        kept.update(groups[index])
    return [concept for concept in concepts if concept in kept]


def by_harm(effects: Effects) -> list[Concept]:
    """Sort the words from the one that most favours the wrong answer to the one that most favours the right."""
    return sorted(effects, key=lambda concept: effects[concept].mean())


def significant_harm(effects: Effects, among: Sequence[Concept]) -> list[Concept]:
    """List the one of `among` that most favours the wrong answer, or none if its effect is within the noise."""
    worst = [concept for concept in by_harm(effects) if concept in among][:1]
    return [concept for concept in worst if effects[concept].mean() < -tau(effects[concept])]


def causal_trace(runner: Interventions, effects: Effects, corrupted: Sequence[Concept] = ()) -> Importance:
    """Resample `corrupted`, by default the word that most favours the model's answer, and restore clean states.

    Attribution patching estimates every restoration from one backward pass; exact patches confirm the largest.
    """
    corrupted = corrupted or [by_harm(effects)[-1 if runner.case.answers.outcome == "right" else 0]]
    ids = runner.case.ids
    first = max(min(concept.positions[0] for concept in corrupted), len(ids) - _GRADIENT_TOKENS)
    positions = range(first, len(ids))
    clean = runner.prompt.states(positions)
    branches: list[Site] = ["attention", "ffn"] if runner.model.separates_updates else []
    sites: list[Site] = ["residual", *branches]

    draws = runner.draws[:_PATCH_DRAWS]
    prompts = [CachedPrompt(runner.model, runner.without(corrupted, draw)) for draw in draws]
    estimated = torch.zeros(len(sites), runner.model.layers, len(positions))
    for prompt in prompts:
        states, gradients = prompt.gradients(positions, runner.case.answers)
        for row, site in enumerate(sites):
            estimated[row] += ((clean.at(site) - states.at(site)) * gradients[site]).sum(-1).cpu() / len(prompts)

    # Restoring a whole residual mostly restores the word itself, so the branches say more.
    candidates = estimated[bool(branches) :].abs()
    best = candidates.flatten().argsort(descending=True, stable=True)[:_CONFIRMED]
    patches = []
    for row, layer, column in np.transpose(np.unravel_index(best.numpy(), candidates.shape)).tolist():
        site = (branches or sites)[row]
        patches.append(Patch(layer, positions[column], clean.at(site)[layer, column], site))
    restored = [runner.score((Run(p.ids, patches=[patch]) for patch in patches), p).margin for p in prompts]
    exact = np.mean(restored, axis=0) - runner.score_without([corrupted], draws).margin.mean()
    tokens = [runner.model.tokenizer.decode_continuation([ids[position]]) for position in positions]
    critical = [
        Component(site=p.site, layer=p.layer, position=p.position, token=tokens[p.position - first], effect=effect)
        for p, effect in zip(patches, exact, strict=True)
    ]
    words = []
    for concept in runner.case.concepts:
        effect, noise = (effects[concept].mean(), float(tau(effects[concept]))) if concept in effects else (None, None)
        words.append(Word(text=concept.text, spans=[m.span for m in concept.mentions], effect=effect, tau=noise))
    return Importance(
        words=words,
        corrupted=texts(corrupted),
        critical=sorted(critical, key=lambda component: -abs(component.effect)),
        positions=list(positions),
        tokens=tokens,
        estimated=dict(zip(sites, estimated.double().round(decimals=4).tolist(), strict=True)),
    )
