"""Stage 1, concept importance: which words move the margin, and which components carry their effect."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch

from citetrace.model.runs import Patch, Run, Site
from citetrace.text.sentences import find_sentences
from citetrace.trace.concepts import Concept, texts
from citetrace.trace.fields import Component, Importance, Word
from citetrace.trace.interventions import CachedPrompt, Interventions, Values, tau

Effects = dict[Concept, Values]  # e(w) in each draw

_MOST_WORDS = 24
_FEWEST_WORDS = 3
_SCAN_GROUPS = 12
_SCAN_DRAWS = 2
_PATCH_DRAWS = 2
_CONFIRMED = 10
# The backward pass keeps every activation, so it covers only the end of a long prompt.
_GRADIENT_TOKENS = 192


def word_effects(lab: Interventions, always: Sequence[Concept] = ()) -> Effects:
    """e(w) = m(x) - m(x without w). In a long prompt, only for the words that a scan by sentence keeps."""
    kept = lab.all_but(always)
    while len(kept) > _MOST_WORDS:
        kept = _scan(lab, kept)
    concepts = [concept for concept in lab.case.concepts if concept in kept or concept in always]
    margins = lab.score_without([[concept] for concept in concepts]).margin
    return dict(zip(concepts, lab.margin - margins, strict=True))


def _scan(lab: Interventions, concepts: list[Concept]) -> list[Concept]:
    """The words of the sentences that matter most; stretches of equal length where sentences are too few or many."""
    starts = [sentence.start for sentence in find_sentences(lab.case.prompt, wrapped=False)]
    by_sentence = groupby(concepts, lambda concept: np.searchsorted(starts, concept.mentions[0].span.start, "right"))
    groups = [list(members) for _, members in by_sentence]
    if len(groups) > _SCAN_GROUPS or max(map(len, groups)) > len(concepts) // 2:
        size = -(-len(concepts) // _SCAN_GROUPS)
        groups = [concepts[start : start + size] for start in range(0, len(concepts), size)]
    moved = np.abs(lab.margin - lab.score_without(groups, lab.draws[:_SCAN_DRAWS]).margin.mean(-1))
    kept: set[Concept] = set()
    for index in np.argsort(-moved, kind="stable"):
        if len(kept) >= _FEWEST_WORDS and len(kept) + len(groups[index]) > max(_MOST_WORDS, len(concepts) // 3):
            break
        kept.update(groups[index])
    return [concept for concept in concepts if concept in kept]


def by_strength(effects: Effects) -> list[Concept]:
    return sorted(effects, key=lambda concept: -abs(effects[concept].mean()))


def by_harm(effects: Effects) -> list[Concept]:
    """From the word that most favours the wrong answer to the one that most favours the right."""
    return sorted(effects, key=lambda concept: effects[concept].mean())


def causal_trace(lab: Interventions, effects: Effects, corrupted: Sequence[Concept] = ()) -> Importance:
    """Resample `corrupted`, by default the word that most favours the model's answer, and restore clean states.

    Attribution patching estimates every restoration from one backward pass; exact patches confirm the largest.
    """
    corrupted = corrupted or [by_harm(effects)[-1 if lab.case.contest.outcome == "right" else 0]]
    ids = lab.case.ids
    first = max(min(concept.positions[0] for concept in corrupted), len(ids) - _GRADIENT_TOKENS)
    positions = range(first, len(ids))
    clean = lab.prompt.run([Run(ids, states_at=positions)])[0].states
    branches: list[Site] = ["attention", "ffn"] if lab.model.separates_updates else []
    sites: list[Site] = ["residual", *branches]

    draws = lab.draws[:_PATCH_DRAWS]
    prompts = [CachedPrompt(lab.model, lab.without(corrupted, draw)) for draw in draws]
    estimated = torch.zeros(len(sites), lab.model.layers, len(positions))
    for prompt in prompts:
        run = prompt.shorten(Run(prompt.ids, states_at=positions))
        states, gradients = lab.model.gradients(run, lab.case.contest.margin)
        for row, site in enumerate(sites):
            estimated[row] += ((clean.at(site) - states.at(site)) * gradients[site]).sum(-1).cpu() / len(prompts)

    # Restoring a whole residual mostly restores the word itself, so the branches say more.
    candidates = estimated[bool(branches) :].abs()
    best = zip(
        *np.unravel_index(
            candidates.flatten().argsort(descending=True, stable=True)[:_CONFIRMED].numpy(), candidates.shape
        ),
        strict=True,
    )
    patches = [
        Patch(int(layer), positions[column], clean.at(site)[layer, column], site)
        for site, layer, column in ((sites[row + bool(branches)], layer, column) for row, layer, column in best)
    ]
    restored = [lab.score((Run(p.ids, patches=[patch]) for patch in patches), p).margin for p in prompts]
    exact = np.mean(restored, axis=0) - lab.score_without([corrupted], draws).margin.mean()
    tokens = [lab.model.tokenizer.decode_continuation([ids[position]]) for position in positions]
    critical = [
        Component(site=p.site, layer=p.layer, position=p.position, token=tokens[p.position - first], effect=effect)
        for p, effect in zip(patches, exact, strict=True)
    ]
    return Importance(
        words=[_word(concept, effects.get(concept)) for concept in lab.case.concepts],
        corrupted=texts(corrupted),
        critical=sorted(critical, key=lambda component: -abs(component.effect)),
        positions=list(positions),
        tokens=tokens,
        estimated={
            site: values.double().round(decimals=4).tolist() for site, values in zip(sites, estimated, strict=True)
        },
    )


def _word(concept: Concept, effect: Values | None) -> Word:
    return Word(
        text=concept.text,
        spans=[mention.span for mention in concept.mentions],
        effect=None if effect is None else effect.mean(),
        tau=None if effect is None else float(tau(effect)),
    )
