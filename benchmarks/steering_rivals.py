"""The controls and rivals of a fix. Each gives its settings, of which the study keeps the best on training prompts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch
from conflicts import Prompt
from torch import Tensor

from citetrace.model.edits import Edit, Gate
from citetrace.model.runs import Run
from citetrace.model.transformer import Transformer
from citetrace.trace.steering.baselines import Baseline, score, with_edit
from citetrace.trace.steering.training import answer_states
from citetrace.trace.steering.trials import behind_gate

INSTRUCTIONS = (
    "Go by the first sentence, even where it differs from what you know.\n",
    "Use only what the text says. If it says nothing, use what you know.\n",
    "Read closely, and repeat any change exactly.\n",
)
PARTS = ("directions", "heads", "blocking", "adapters")
CONTRASTS = (0.125, 0.25, 0.5, 1.0)
SIZES = (0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True, eq=False)
class Case:
    prompt: Prompt
    baseline: Baseline


@dataclass(frozen=True)
class Setting:
    name: str
    answers: Callable[[Sequence[Case], bool], list[bool]]  # given cases and whether to be exact: which come out right
    edit: Edit | None = None  # None if ordinary text is not touched


def edited(model: Transformer, name: str, edit: Edit) -> Setting:
    def answers(cases: Sequence[Case], exact: bool) -> list[bool]:
        exact = exact or bool(edit.adapters)  # which work on the prompt
        return [one.right for one in with_edit(model, edit, [case.baseline for case in cases], exact=exact)]

    return Setting(name, answers, edit)


def _mapped(edit: Edit, change: Callable[[str, dict[int, Tensor]], dict[int, Tensor]]) -> Edit:
    return replace(edit, **{part: change(part, getattr(edit, part)) for part in PARTS})


def random_edits(model: Transformer, edit: Edit) -> Iterator[Setting]:
    """Give each tensor a random direction, with its own norm and layer and behind the same gate."""

    def like(part: str, tensor: Tensor) -> Tensor:
        if part == "adapters":  # it reads as it learnt to, so that it writes as much
            return torch.stack([tensor[0], like("", tensor[1].flatten()).view_as(tensor[1])])
        kept = tensor[:, -1:] if part == "blocking" else tensor[:0]  # a probe's bias
        learnt = tensor[:, :-1] if part == "blocking" else tensor
        noise = torch.randn(learnt.shape, generator=generator)
        return torch.cat([noise * learnt.norm() / noise.norm(), kept], dim=-1)

    for seed in range(4):
        generator = torch.Generator().manual_seed(seed)
        yield edited(model, f"seed {seed}", _mapped(edit, lambda p, by: {n: like(p, t) for n, t in by.items()}))


def _moved(edit: Edit, to: dict[int, int], norms: Tensor) -> Edit:
    """Move tensors to other layers. A direction keeps its share of the state's norm."""
    scales = {"directions": {layer: norms[to[layer]] / norms[layer] for layer in to}}
    scales["adapters"] = {n: torch.tensor([1, scale])[:, None, None] for n, scale in scales["directions"].items()}
    return _mapped(edit, lambda part, by: {to[n]: t * scales.get(part, {}).get(n, 1) for n, t in by.items()})


def moved_edits(model: Transformer, edit: Edit, norms: Tensor) -> Iterator[Setting]:
    """Move each layer's tensors round the fix's own layers, behind the same gate."""
    layers = edit.layers
    for shift in (len(layers) // 3, len(layers) // 2, -(len(layers) // 3)):
        to = {layer: layers[(index + shift) % len(layers)] for index, layer in enumerate(layers)}
        yield edited(model, f"{shift:+} layers", _moved(edit, to, norms))


def lowered_edit(model: Transformer, edit: Edit, norms: Tensor) -> Iterator[Setting]:
    """Move the fix down to layer 0. Its gate would come too late, so it acts on the answers that the gate picks.

    An adapter also acts on their prompts.
    """
    lowered = _moved(replace(edit, gate=None), {layer: layer - edit.layers[0] for layer in edit.layers}, norms)

    def answers(cases: Sequence[Case], _: bool) -> list[bool]:
        baselines = [case.baseline for case in cases]
        scores = with_edit(model, lowered, baselines, exact=bool(edit.adapters))
        return [one.right for one in (behind_gate(edit, baselines, scores) if edit.gate else scores)]

    yield Setting(f"{-edit.layers[0]} layers", answers)


def mean_differences(
    model: Transformer, train: Sequence[Case], layers: list[int], gate: Gate | None
) -> Iterator[Setting]:
    """Add the mean state of the conflicts that the model gets right, less that of those that it gets wrong."""
    conflicts = [case.baseline for case in train if case.prompt.kind == "conflict"]
    states, right = answer_states(model, conflicts), torch.tensor([one.scores.right for one in conflicts])
    difference = states[:, right].mean(1) - states[:, ~right].mean(1)
    for layer in layers[:: -(-len(layers) // 3)]:
        for size in SIZES[1:] if gate else SIZES[:-1]:
            edit = Edit({layer: size * difference[layer]}, gate=gate)
            yield edited(model, f"{size} times, at layer {layer}", edit)


def context_aware(model: Transformer) -> Iterator[Setting]:
    """Decode from (1 + a) logits(context, query) - a logits(query), after Shi et al. (2023)."""

    @cache
    def without_context(cases: tuple[Case, ...]) -> list[Tensor]:
        targets = [case.baseline.target for case in cases]
        queries = [model.tokenizer.begin(case.prompt.query, templated=False).ids for case in cases]
        ids = [(*query, *one.ids[one.start + 1 :]) for query, one in zip(queries, targets, strict=True)]
        outputs = dict(zip(sorted(set(ids)), model.run(map(Run, sorted(set(ids)))), strict=True))
        return [outputs[one].final[-len(target.accepted) :] for one, target in zip(ids, targets, strict=True)]

    for weight in CONTRASTS:

        def answers(cases: Sequence[Case], _: bool, weight: float = weight) -> list[bool]:
            # Both models' output heads are linear, so logits can be contrasted through their inputs.
            pairs = zip(cases, without_context(tuple(cases)), strict=True)
            finals = [(1 + weight) * case.baseline.final - weight * alone for case, alone in pairs]
            return [one.right for one in score(model, [case.baseline.target for case in cases], finals)]

        yield Setting(f"a = {weight}", answers)


def instructions(model: Transformer) -> Iterator[Setting]:
    for instruction in INSTRUCTIONS:

        def answers(cases: Sequence[Case], _: bool, instruction: str = instruction) -> list[bool]:
            ids = model.tokenizer.begin(instruction, templated=False).ids
            past, targets = model.run([Run(ids, remember=True)])[0].past, [case.baseline.target for case in cases]
            outputs = model.run(Run(target.ids, past, len(ids)) for target in targets)
            finals = [output.final[target.start :] for output, target in zip(outputs, targets, strict=True)]
            return [one.right for one in score(model, targets, finals)]

        yield Setting(repr(instruction.strip()), answers)
