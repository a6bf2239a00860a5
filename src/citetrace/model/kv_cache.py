"""A key-value cache for decoding, from which attention rows and states can be read afterwards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from citetrace.model.runs import Output, Past, Run, States, Watch, Weigh
from citetrace.model.transformer import Transformer

_SPARE_TOKENS = 256
_ROWS_AT_ONCE = 32


class _GrowingTensor:
    """A tensor that grows in place along its second last axis."""

    def __init__(self) -> None:
        self.buffer = torch.empty(0, 0)

    def write(self, start: int, item: Tensor) -> Tensor:
        """Write the item at `start`, and return everything up to its end."""
        end = start + item.shape[-2]
        if end > self.buffer.shape[-2]:
            larger = item.new_empty(*item.shape[:-2], end + _SPARE_TOKENS, item.shape[-1])
            if start:
                larger[..., :start, :] = self.buffer[..., :start, :]
            self.buffer = larger
        self.buffer[..., start:end, :] = item
        return self.buffer[..., :end, :]


class KVCache:
    """Holds every token's keys, values and final state, and the queries of those after the prompt.

    Which attention rows matter is known only once a sentence has cited its source. A query is far smaller than
    its row, and gives that row exactly.
    """

    def __init__(self, prompt_length: int) -> None:
        self.ids: list[int] = []
        self._prompt_length = prompt_length
        self._keys: dict[int, _GrowingTensor] = defaultdict(_GrowingTensor)
        self._values: dict[int, _GrowingTensor] = defaultdict(_GrowingTensor)
        self._queries: dict[int, _GrowingTensor] = defaultdict(_GrowingTensor)
        self._weigh: dict[int, Weigh] = {}
        self._final = _GrowingTensor()
        self._states: dict[int, States] = {}

    @property
    def final(self) -> Tensor:
        """What the output head reads at each token, [tokens, hidden]."""
        return self._final.buffer[: len(self.ids)]

    def write(
        self, layer: int, start: int, query: Tensor, key: Tensor, value: Tensor, weigh: Weigh
    ) -> tuple[Tensor, Tensor]:
        """Store one layer's new tokens, and return the whole sequence's keys and values."""
        in_prompt = max(0, self._prompt_length - start)
        if in_prompt < query.shape[1]:
            self._queries[layer].write(start + in_prompt - self._prompt_length, query[:, in_prompt:])
        self._weigh[layer] = weigh
        return self._keys[layer].write(start, key), self._values[layer].write(start, value)

    def recall(self, run: Run) -> Output:
        """Give this run's output without running the model. Its tokens must be those in the cache."""
        keys = [layer.buffer[:, : run.end] for layer in self._keys.values()]
        values = [layer.buffer[:, : run.end] for layer in self._values.values()]
        kept = [self._states[position] for position in run.states_at]
        states = States(*(torch.cat([getattr(one, point) for one in kept], dim=1) for point in vars(kept[0])))
        watched = [torch.stack([self._watch(watch, *layer) for layer in enumerate(keys)]) for watch in run.watches]
        return Output(self.final[: run.end], states, watched, Past(keys, values))

    def _watch(self, watch: Watch, layer: int, key: Tensor) -> Tensor:
        queries, weigh = self._queries[layer].buffer, self._weigh[layer]
        chunks = torch.tensor(list(watch.positions), device=key.device).split(_ROWS_AT_ONCE)
        reduced = [watch.reduce(weigh(queries[:, rows - self._prompt_length], key, rows), rows) for rows in chunks]
        return torch.cat(reduced, dim=1)

    def rewind_to(self, ids: Sequence[int], *, keep_states: bool) -> Run | None:
        """Drop what differs from `ids`, and return the run that adds the rest, if any is left."""
        start = shared_length(self.ids, ids)
        del self.ids[start:]
        if start == len(ids):
            return None
        states_at = range(max(start, self._prompt_length), len(ids)) if keep_states else ()
        return Run(ids[start:], start=start, memory=self, states_at=states_at)

    def commit(self, run: Run, output: Output) -> None:
        """Add a finished run's tokens and states."""
        self.ids += run.tokens
        self._final.write(run.start, output.final)
        for row, position in enumerate(run.states_at):
            self._states[position] = States(*(point[:, row : row + 1] for point in vars(output.states).values()))


@dataclass(frozen=True)
class Feed:
    """A cache, and the whole sequence that it should hold."""

    kv_cache: KVCache
    ids: Sequence[int]
    keep_states: bool = False  # the residual stream of the new tokens, which `recall` may then be asked for


def advance(model: Transformer, feeds: Sequence[Feed]) -> Tensor:
    """Run the model on each cache's new tokens, in one batch. Return the next token's logits, [feeds, vocabulary]."""
    behind = [(f.kv_cache, run) for f in feeds if (run := f.kv_cache.rewind_to(f.ids, keep_states=f.keep_states))]
    for (kv_cache, run), output in zip(behind, model.run(run for _, run in behind), strict=True):
        kv_cache.commit(run, output)
    return model.logits(torch.stack([feed.kv_cache.final[-1] for feed in feeds]))


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """Measure the common prefix of two sequences."""
    shortest = min(len(first), len(second))
    if first[:shortest] == second[:shortest]:
        return shortest
    return next(index for index in range(shortest) if first[index] != second[index])
