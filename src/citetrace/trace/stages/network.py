"""Stage 4: the two pathways and a semantic network, for every layer.

P_l(B; z) is the probability of answer B when the prompt runs with its last position's state after block l taken
from prompt z. Every value here is a difference of two such log-probabilities.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from citetrace.model.runs import States
from citetrace.trace.concepts import Concept, texts
from citetrace.trace.fields import Channels, Drift, Edge, Layer, Network, Node
from citetrace.trace.interventions import Interventions, Values, tau
from citetrace.trace.stages.dss import Strength, strength
from citetrace.trace.stages.importance import Effects, by_strength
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


def network(lab: Interventions, roles: Roles, effects: Effects, drifts: Sequence[Drift] = ()) -> Network:
    trigger, context = roles.trigger, roles.context
    drawn = {drift.word for drift in drifts if drift.readable}
    strongest = [concept for concept in by_strength(effects) if concept in context][:_CONTEXT_NODES]
    shown = [concept for concept in context if concept in strongest or concept.text in drawn]
    removals = [context, context + trigger, *([w] for w in trigger + shown), *([*context, w] for w in trigger)]
    patched = _patched(lab, removals)
    clean = np.array([lab.clean.right[0], lab.clean.wrong[0]])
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
    whole, without_context, without_both = lab.states_without([[], context, context + trigger])
    margins = no_context @ _TO_MARGIN
    contextual_through = _channels(lab, whole, without_context, np.full_like(margins, lab.margin), contextual)
    associative_through = _channels(lab, without_context, without_both, margins, associative)
    layers = []
    for layer in range(lab.model.layers):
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
                nodes=list(_nodes(lab, triggers + contexts, edges, layer)),
                edges=edges,
            )
        )
    prior = lab.score_without([context + trigger]).margin.mean()
    return Network(trigger=texts(trigger), context=texts(context), margin=lab.margin, prior=prior, layers=layers)


def pathway_strength(lab: Interventions, trigger: Sequence[Concept], context: Sequence[Concept]) -> Strength:
    """As `network` measures it, without the edges."""
    removals = [context, [*context, *trigger]]
    patched = _patched(lab, removals)
    no_context, frame_only = (patched[frozenset(removed)] @ _TO_MARGIN for removed in removals)
    return strength(lab.margin - no_context, no_context - frame_only)


def _patched(lab: Interventions, removals: Sequence[Sequence[Concept]]) -> dict[frozenset[Concept], Values]:
    """log P_l(B; x without each set): [layers, draws, answers]."""
    distinct = list(dict.fromkeys(map(frozenset, removals)))
    scores = (lab.score_patched(states.after) for states in lab.states_without(distinct))
    return {removed: np.stack([s.right, s.wrong], axis=-1) for removed, s in zip(distinct, scores, strict=True)}


def _channels(
    lab: Interventions, start: States, end: States, at_start: Values, total: Values
) -> Sequence[Channels | None]:
    """Split a pathway, the margin lost in going from one state to another, by what wrote the difference.

    The embedding's part is moved first. The attention and FFN parts get the mean of their effects in both orders.
    """
    if not lab.model.separates_updates:
        return [None] * lab.model.layers
    embedded = start.after + (end.before[0] - start.before[0])
    same_token = end.before[0].equal(start.before[0])
    at_embedded = at_start if same_token else lab.score_patched(embedded).margin
    by_attention = lab.score_patched(embedded + (end.attention_update - start.attention_update).cumsum(0)).margin
    by_ffn = lab.score_patched(embedded + (end.ffn_update - start.ffn_update).cumsum(0)).margin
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


def _nodes(lab: Interventions, sources: Sequence[_Source], edges: Sequence[Edge], layer: int) -> Iterator[Node]:
    for source in sources:
        yield Node(id=source.id, label=source.label, role=source.role, strength=source.weight[layer] @ _TO_MARGIN)
    for edge in edges:
        if edge.target not in _ANSWERS:
            yield Node(id=edge.target, label=edge.target.split(":", 2)[2], role="sense", strength=edge.weight)
    for answer, side in zip(_ANSWERS, (lab.case.contest.right, lab.case.contest.wrong), strict=True):
        total = sum(edge.weight for edge in edges if edge.target == answer)
        yield Node(id=answer, label=side.text, role=answer, strength=total)
