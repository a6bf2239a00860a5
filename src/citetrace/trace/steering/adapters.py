"""Learn an adapter: a direction that depends on each token's state, and acts on the prompt as well as on the answer.

A fixed direction can only push every answer the same way. An adapter can change how the prompt is read, but it is free
enough to harm any other text. So it is held to text that the model writes itself, and a probe keeps it off the rest.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from citetrace.model.edits import Edit, Gate
from citetrace.model.kv_cache import Feed, KVCache, advance
from citetrace.model.transformer import Transformer
from citetrace.trace.steering.baselines import Baseline, read_baselines
from citetrace.trace.steering.gating import fit_topic_gate, shifted
from citetrace.trace.steering.targets import passage
from citetrace.trace.steering.training import Batches, Lessons, descend, divergence, feature_sizes

_RANK = 4
_SPAN = 32  # the tokens that a step runs before an answer, and of a passage
_OPENING = 3  # the tokens of a passage that the model writes on from
_WRITTEN_AT_ONCE = 64
_PASSAGES = 2  # in a step
_KEEP_RIGHT, _KEEP_TEXT = 4.0, 10.0
_READ_STEP, _WRITE_STEP = 0.3, 0.02
_HIGHEST_THRESHOLD = 1.0  # each step draws its own, so that the adapter does not rely on one token's being let in


def learn_adapter(model: Transformer, lessons: Lessons, layers: Sequence[int], steps: int, seed: int) -> Edit:
    """Learn an adapter at each layer, with the probe that says which tokens they act on."""
    generator, chance = torch.Generator().manual_seed(seed), random.Random(seed)
    lessons = replace(lessons, text=[*lessons.text, *_own_text(model, lessons.text, steps, generator)])
    gate, batches = fit_topic_gate(lessons, seed), Batches(model, lessons, chance)
    shape = (len(layers), _RANK, model.hidden_size)
    reads = torch.randn(shape, generator=generator).to(model.device).requires_grad_()
    writes = torch.zeros(shape, device=model.device, requires_grad=True)
    units = feature_sizes(model, batches.errors())[list(layers), None, None] / _RANK**0.5

    def edit(behind: Gate) -> Edit:
        return Edit(adapters=dict(zip(layers, torch.stack([reads, units * writes], dim=1), strict=True)), gate=behind)

    def loss() -> Tensor:
        now = edit(shifted(gate, chance.uniform(0, _HIGHEST_THRESHOLD)))
        errors, right, text = batches.errors(), batches.right(), chance.choices(lessons.text, k=_PASSAGES)
        runs = [one.run(now, max(0, one.target.start - _SPAN)) for one in errors + right]
        with model.edited(now):
            outputs = model.differentiable([*runs, *(one.run(now, 0, _SPAN) for one in text)])
        before = torch.cat([one.final[:_SPAN] for one in text])
        after = torch.cat([output.final for output in outputs[len(runs) :]])
        places = chance.sample(range(len(before)), min(_SPAN, len(before)))
        answers = batches.loss(errors, right, [output.final for output in outputs[: len(runs)]], _KEEP_RIGHT)
        return answers + _KEEP_TEXT * divergence(model, before[places], after[places])

    descend(loss, [(reads, _READ_STEP), (writes, _WRITE_STEP / len(layers) ** 0.5)], steps, longest_gradient=1.0)
    with torch.no_grad():
        return edit(gate)


def weakened(edit: Edit, strength: float) -> Edit:
    """Scale what the adapters write."""
    return replace(edit, adapters={n: torch.stack([one[0], strength * one[1]]) for n, one in edit.adapters.items()})


def _own_text(model: Transformer, text: Sequence[Baseline], count: int, generator: torch.Generator) -> list[Baseline]:
    """Sample passages from the model. An adapter would learn a few dozen given ones by heart, and spare only those."""
    length = min(_SPAN, model.window)
    opening = min(_OPENING, *(len(one.target.ids) for one in text))
    written = [text[number % len(text)].target.ids[:opening] for number in range(count)]
    for first in range(0, count, _WRITTEN_AT_ONCE):
        some = [(KVCache(length), ids) for ids in written[first : first + _WRITTEN_AT_ONCE]]
        for _ in range(length - opening):
            chances = advance(model, [Feed(cache, list(ids)) for cache, ids in some]).softmax(-1).cpu()
            for (_, ids), token in zip(some, torch.multinomial(chances, 1, generator=generator), strict=True):
                ids.append(int(token))
    return read_baselines(model, list(map(passage, written)), text[0].floor)
