"""What a language model measures for one citation, in reread or in replay, and a cache of it."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn.functional import pad

from citetrace.check.detector import SIGNALS_VERSION
from citetrace.check.scorers.signals import baselines, factum
from citetrace.check.scorers.signals.source import source_attention
from citetrace.io.arrays import Array, save_arrays
from citetrace.io.stored import digest
from citetrace.model.runs import States, Watch
from citetrace.model.transformer import Transformer

_FORMAT_VERSION = 1
_Item = TypeVar("_Item")
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Reading:
    """Raw measurements by name, or the reason why there are none.

    cas, bas, ecs, source_attention, source_focus, end_attention, id_attention: [layers, heads]
    pfs, pas, pks: [layers]
    perplexity, ln_entropy, energy: scalars
    state, novel_state, state_shift: [hidden]
    with_source, without_source, likeliest: [claim tokens], log-probabilities
    token_ends: [claim tokens], offsets into the claim's text
    sentence_attention: [the passage's sentences]
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    reason: str | None = None

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> Self:
        """Copy measurements to NumPy, unless one has overflowed."""
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            return cls(reason="not_finite")
        return cls({name: tensor.float().cpu().numpy().copy() for name, tensor in tensors.items()})


class ReadingFiles:
    """A folder of readings. A file is named by all that its readings depend on, so none is ever stale."""

    def __init__(self, folder: Path, model: Transformer) -> None:
        self._folder, self._model = folder, model

    def get(self, key: str) -> list[Reading] | None:
        """Read what was stored under a key; None if the file is missing or damaged."""
        try:
            with safe_open(self._path(key), "numpy") as stored:
                readings = [Reading(reason=reason) for reason in json.loads(stored.metadata()["reasons"])]
                for index, name in (one.split("/") for one in stored.offset_keys()):
                    readings[int(index)].arrays[name] = stored.get_tensor(f"{index}/{name}")
        except (OSError, KeyError, SafetensorError, TypeError, ValueError):
            return None
        return readings

    def __setitem__(self, key: str, readings: list[Reading]) -> None:
        arrays = {f"{i}/{name}": array for i, reading in enumerate(readings) for name, array in reading.arrays.items()}
        save_arrays(self._path(key), arrays, {"reasons": json.dumps([reading.reason for reading in readings])})

    def _path(self, key: str) -> Path:
        return self._folder / f"{digest([_FORMAT_VERSION, SIGNALS_VERSION, self._model.checksum, key])}.safetensors"


Store = ReadingFiles | dict[str, list[Reading]]


def cached(
    store: Store | None, items: dict[str, _Item], measure: Callable[[list[_Item]], Iterable[list[Reading]]]
) -> dict[str, list[Reading]]:
    """Give each item's readings by its key, and measure only those that the store lacks."""
    store = {} if store is None else store
    found = {key: readings for key in items if (readings := store.get(key)) is not None}
    missing = [key for key in items if key not in found]
    for key, readings in zip(missing, measure([items[key] for key in missing]), strict=True):
        found[key] = store[key] = readings
    return found


def watch_source(positions: Sequence[int], source: range, sentences: Sequence[range]) -> Watch:
    """Reduce each row to every head's `source_attention`, followed by the mean weight on each sentence."""
    bounds = torch.tensor([[span.start, span.stop] for span in sentences], dtype=torch.long).view(-1, 2)
    bounds = bounds.clamp(source.start, source.stop) - source.start

    def reduce(rows: Tensor, _: Tensor) -> Tensor:
        running = pad(rows[..., source.start : source.stop].mean(dim=0).cumsum(-1), (1, 0))
        by_sentence = running[:, bounds[:, 1]] - running[:, bounds[:, 0]]
        by_head = source_attention(rows, source).transpose(0, 1).flatten(1)
        return torch.cat([by_head, by_sentence], dim=-1)[None]

    return Watch(positions, reduce)


def source_signals(watched: Tensor, heads: int) -> dict[str, Tensor]:
    """Summarise what `watch_source` saw at a claim's tokens, at the token after them, and at its id token."""
    by_head = watched[:, 0, :, : 2 * heads].unflatten(-1, (heads, 2))  # [layers, rows, heads, 2]
    return {
        "source_attention": by_head[:, :-2, :, 0].mean(dim=1),
        "source_focus": by_head[:, :-2, :, 1].mean(dim=1),
        "end_attention": by_head[:, -2, :, 0],
        "id_attention": by_head[:, -1, :, 0],
        "sentence_attention": watched[:, 0, :-2, 2 * heads :].mean(dim=(0, 1)),
    }


def attention_scores(
    context: Sequence[int], final_at: Callable[[Tensor], Tensor], prompt: Tensor | None = None
) -> Callable[..., Tensor]:
    """Make a function from id tokens' attention to [heads, rows, scores]: CAS, BAS and, given a `prompt`, ECS."""
    columns = torch.tensor(list(context), dtype=torch.long)
    context_states = final_at(columns)

    def reduce(rows: Tensor, positions: Tensor) -> Tensor:
        state = final_at(positions)
        scores = [factum.context_alignment(rows[..., columns], context_states, state), factum.sink_attention(rows)]
        if prompt is not None:
            scores.append(baselines.external_context(rows[..., : len(prompt)], prompt, state))
        return torch.stack(scores, dim=-1)

    return reduce


def factum_signals(scores: Tensor, states: States, *, updates: bool) -> list[dict[str, Tensor]]:
    """List FACTUM's scores for each id token. PFS and PAS need a model with separate `updates`."""
    signals = dict(zip(("cas", "bas", "ecs"), scores.unbind(-1), strict=False))
    if updates:
        signals["pfs"] = factum.parametric_force(states.ffn_update)
        signals["pas"] = factum.pathway_alignment(states.attention_update, states.ffn_update)
    return [{name: values[..., row] for name, values in signals.items()} for row in range(scores.shape[2])]
