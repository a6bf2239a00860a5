"""Stage 4: the two pathways and a semantic network, for every layer.

P_l(B; z) is the probability of answer B when the prompt runs with its last position's state after block l taken
from prompt z. Every value here is a difference of two such log-probabilities.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from citetrace.model.runs import States
from citetrace.stats import Values
from citetrace.trace.concepts import Concept, texts
from citetrace.trace.fields import Channels, Drift, Edge, Layer, Network, Node
from citetrace.trace.interventions import Interventions, tau
from citetrace.trace.stages.dss import strength
from citetrace.trace.stages.importance import Effects
from citetrace.trace.stages.subsequence import Roles

_CONTEXT_NODES = 4
_ANSWERS: tuple[Literal["right", "wrong"], ...] = ("right", "wrong")
_TO_MARGIN = np.array([1, -1])


@dataclass(frozen=True)
class _Source:
    """A node with edges into both answers."""

    id: str
    label: str
    role: Literal["trigger", "context"]
    weight: Values  # [layers, answers]
    associative: Values


def build_network(runner: Interventions, roles: Roles, effects: Effects, drifts: Sequence[Drift] = ()) -> Network:
    """Measure each layer's two pathways, its DSS, and the edges from words to answers and senses.

    With m_l(z) = log P_l(right; z) - log P_l(wrong; z), trigger A and context C, averaged over draws: contextual = m(x)
    - m_l(x without C), and associative = m_l(x without C) - m_l(x without C and A).
    """
    trigger, context = roles.trigger, roles.context
    drawn = {drift.word for drift in drifts if drift.readable}
    strongest = sorted((w for w in effects if w in context), key=lambda w: -abs(effects[w].mean()))[:_CONTEXT_NODES]
    shown = [concept for concept in context if concept in strongest or concept.text in drawn]
    removals = [context, context + trigger, *([w] for w in trigger + shown), *([*context, w] for w in trigger)]
    patched = _patched(runner, removals)
    clean = np.array([runner.clean.right[0], runner.clean.wrong[0]])
    no_context, frame_only = patched[frozenset(context)], patched[frozenset(context + trigger)]
    to_contextual, to_associative = clean - no_context, no_context - frame_only  # [layers, draws, answers]

    def source(word: Concept, role: Literal["trigger", "context"]) -> _Source:
        weight = (clean - patched[frozenset([word])]).mean(1)
        alone = (no_context - patched[frozenset([*context, word])]).mean(1) if role == "trigger" else 0 * weight
        return _Source(f"word:{word.text}", word.text, role, weight, alone)

    # Words act together as well as apart; a last node of each role holds the remainder, so that the edges add up.
    triggers, contexts = [source(w, "trigger") for w in trigger], [source(w, "context") for w in shown]
    if len(trigger) > 1:
        joint = to_associative.mean(1) - sum(node.associative for node in triggers)
        triggers.append(_Source("trigger", "(trigger, jointly)", "trigger", joint, joint))
    if len(context) > 1:
        rest = to_contextual.mean(1) - sum(node.weight for node in contexts)
        contexts.append(_Source("context", "(rest of context)", "context", rest, 0 * rest))

    contextual, associative = to_contextual @ _TO_MARGIN, to_associative @ _TO_MARGIN
    measured = strength(contextual, associative)
    whole, without_context, without_both = runner.states_without([[], context, context + trigger])
    margins = no_context @ _TO_MARGIN
    contextual_through = _channels(runner, whole, without_context, np.full_like(margins, runner.margin), contextual)
    associative_through = _channels(runner, without_context, without_both, margins, associative)
    layers = []
    for layer in range(runner.model.layers):
        edges = list(_edges(triggers + contexts, drifts, layer))
        layers.append(
            Layer(
                layer=layer,
                contextual=contextual[layer].mean(),
                associative=associative[layer].mean(),
                dss=None if np.isnan(measured.dss[layer]) else measured.dss[layer],
                harm=measured.harm[layer],
                contextual_tau=float(tau(contextual[layer])),
                associative_tau=float(tau(associative[layer])),
                harm_tau=measured.harm_tau[layer],
                contextual_through=contextual_through[layer],
                associative_through=associative_through[layer],
                nodes=list(_nodes(runner, triggers + contexts, edges, layer)),
                edges=edges,
            )
        )
    prior = runner.score_without([context + trigger]).margin.mean()
    return Network(trigger=texts(trigger), context=texts(context), margin=runner.margin, prior=prior, layers=layers)


def final_dss(runner: Interventions, roles: Roles) -> float | None:
    """Measure the last layer's DSS alone. No patch is needed there, since its state decides the answer."""
    no_context, frame_only = runner.score_without([roles.context, roles.context + roles.trigger]).margin
    (dss,) = strength(runner.margin - no_context[None], (no_context - frame_only)[None]).dss
    return None if np.isnan(dss) else float(dss)


def _patched(runner: Interventions, removals: Sequence[Sequence[Concept]]) -> dict[frozenset[Concept], Values]:
    """log P_l(B; x without each set): [layers, draws, answers]."""
    distinct = list(dict.fromkeys(map(frozenset, removals)))
    scores = runner.score_patched(torch.cat([states.after for states in runner.states_without(distinct)], dim=1))
    return dict(zip(distinct, np.split(np.stack([scores.right, scores.wrong], axis=-1), len(distinct), 1), strict=True))


def _channels(
    runner: Interventions, start: States, end: States, at_start: Values, total: Values
) -> Sequence[Channels | None]:
    """Split a pathway, the margin lost in going from one state to another, by what wrote the difference.

    The embedding's part is moved first. The attention and FFN parts get the mean of their effects in both orders.
    """
    if not runner.model.adds_updates:
        return [None] * runner.model.layers
    embedded = start.after + (end.before[0] - start.before[0])
    same_token = end.before[0].equal(start.before[0])
    moved = [embedded + (end.at(site) - start.at(site)).cumsum(0) for site in ("attention", "ffn")]
    moved += [] if same_token else [embedded]
    by_attention, by_ffn, *rest = np.split(runner.score_patched(torch.cat(moved, dim=1)).margin, len(moved), axis=1)
    at_embedded = at_start if same_token else rest[0]
    embedding = at_start - at_embedded
    attention = (total - embedding + by_ffn - by_attention) / 2
    parts = (part.mean(-1) for part in (attention, total - embedding - attention, embedding))
    return [Channels(attention=a, ffn=f, embedding=e) for a, f, e in zip(*parts, strict=True)]


def _edges(sources: Sequence[_Source], drifts: Sequence[Drift], layer: int) -> Iterator[Edge]:
    for source in sources:
        for answer, weight, part in zip(_ANSWERS, source.weight[layer], source.associative[layer], strict=True):
            yield Edge(source=source.id, target=answer, weight=weight, associative=part, contextual=weight - part)
        for drift in drifts:
            if source.id == f"word:{drift.word}":
                for sense, link in zip(drift.senses, drift.layers[layer].links or (), strict=False):
                    yield Edge(source=source.id, target=f"sense:{drift.word}:{sense}", **link.model_dump())


def _nodes(runner: Interventions, sources: Sequence[_Source], edges: Sequence[Edge], layer: int) -> Iterator[Node]:
    for source in sources:
        yield Node(id=source.id, label=source.label, role=source.role, strength=source.weight[layer] @ _TO_MARGIN)
    for edge in edges:
        if edge.target not in _ANSWERS:
            yield Node(id=edge.target, label=edge.target.split(":", 2)[2], role="sense", strength=edge.weight)
    for answer, side in zip(_ANSWERS, (runner.case.answers.right, runner.case.answers.wrong), strict=True):
        total = sum(edge.weight for edge in edges if edge.target == answer)
        yield Node(id=answer, label=side.text, role=answer, strength=total)
