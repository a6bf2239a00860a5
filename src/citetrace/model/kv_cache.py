"""A sequence that grows as a model writes it, and can be asked afterwards what the model saw on the way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from citetrace.model.runs import Output, Past, Run, States, Watch, Weigh
from citetrace.model.transformer import Transformer

_SPARE_TOKENS = 256
_ROWS_AT_ONCE = 32


class _Strip:
    """A tensor that grows in place along its second last axis."""

    def __init__(self) -> None:
        self.room = torch.empty(0, 0)

    def write(self, start: int, item: Tensor) -> Tensor:
        """Returns everything up to the item's end."""
        end = start + item.shape[-2]
        if end > self.room.shape[-2]:
            larger = item.new_empty(*item.shape[:-2], end + _SPARE_TOKENS, item.shape[-1])
            if start:
                larger[..., :start, :] = self.room[..., :start, :]
            self.room = larger
        self.room[..., start:end, :] = item
        return self.room[..., :end, :]


class KVCache:
    """Holds every token's keys, values and final state, and the queries of those after the prompt.

    Which attention rows matter is known only once a sentence has cited its source. A query is far smaller than
    its row, and gives that row exactly.
    """

    def __init__(self, prompt_length: int) -> None:
        self.ids: list[int] = []
        self._prompt_length = prompt_length
        self._keys: dict[int, _Strip] = defaultdict(_Strip)
        self._values: dict[int, _Strip] = defaultdict(_Strip)
        self._queries: dict[int, _Strip] = defaultdict(_Strip)
        self._weigh: dict[int, Weigh] = {}
        self._final = _Strip()
        self._states: dict[int, States] = {}

    @property
    def final(self) -> Tensor:
        return self._final.room[: len(self.ids)]

    def write(
        self, layer: int, start: int, query: Tensor, key: Tensor, value: Tensor, weigh: Weigh
    ) -> tuple[Tensor, Tensor]:
        in_prompt = max(0, self._prompt_length - start)
        if in_prompt < query.shape[1]:
            self._queries[layer].write(start + in_prompt - self._prompt_length, query[:, in_prompt:])
        self._weigh[layer] = weigh
        return self._keys[layer].write(start, key), self._values[layer].write(start, value)

    def recall(self, run: Run) -> Output:
        """What this run would give, without running it. Its tokens must be those on the tape."""
        keys, values = (
            [strip.room[:, : run.end] for strip in strips.values()] for strips in (self._keys, self._values)
        )
        kept = [self._states[position] for position in run.states_at]
        return Output(
            final=self.final[: run.end],
            states=States(*(torch.cat([getattr(one, point) for one in kept], dim=1) for point in vars(kept[0]))),
            watched=[
                torch.stack([self._watch(watch, layer, key) for layer, key in enumerate(keys)]) for watch in run.watches
            ],
            past=Past(keys, values),
        )

    def _watch(self, watch: Watch, layer: int, key: Tensor) -> Tensor:
        queries, weigh = self._queries[layer].room, self._weigh[layer]
        chunks = torch.tensor(list(watch.positions), device=key.device).split(_ROWS_AT_ONCE)
        return torch.cat(
            [watch.reduce(weigh(queries[:, rows - self._prompt_length], key, rows), rows) for rows in chunks], dim=1
        )

    def rewind_to(self, ids: Sequence[int], *, keep_states: bool) -> Run | None:
        """Drop what differs from `ids`; returns the run that brings the tape up to them, if any is needed."""
        start = shared_length(self.ids, ids)
        del self.ids[start:]
        if start == len(ids):
            return None
        states_at = range(max(start, self._prompt_length), len(ids)) if keep_states else ()
        return Run(ids[start:], start=start, memory=self, states_at=states_at)

    def commit(self, run: Run, output: Output) -> None:
        self.ids += run.tokens
        self._final.write(run.start, output.final)
        for row, position in enumerate(run.states_at):
            self._states[position] = States(*(point[:, row : row + 1] for point in vars(output.states).values()))


@dataclass(frozen=True)
class Feed:
    kv_cache: KVCache
    ids: Sequence[int]  # the whole sequence
    keep_states: bool = False  # the residual stream of the new tokens, which `recall` may then be asked for


def advance(model: Transformer, feeds: Sequence[Feed]) -> Tensor:
    """Bring each tape up to its sequence, together. Returns the next token's logits, [feeds, vocabulary]."""
    behind = [(f.kv_cache, run) for f in feeds if (run := f.kv_cache.rewind_to(f.ids, keep_states=f.keep_states))]
    for (kv_cache, run), output in zip(behind, model.run(run for _, run in behind), strict=True):
        kv_cache.commit(run, output)
    return model.logits(torch.stack([feed.kv_cache.final[-1] for feed in feeds]))


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    shortest = min(len(first), len(second))
    if first[:shortest] == second[:shortest]:
        return shortest
    return next(index for index in range(shortest) if first[index] != second[index])
