"""What can be asked of a model, and what comes back.

Positions always count from the start of the whole sequence, its cached past included.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from torch import Tensor

from citetrace.errors import CitetraceError

Site = Literal["residual", "attention", "ffn"]
# One layer's rule: from queries, all keys and the queries' positions to attention rows, [heads, rows, keys].
Weigh = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Past:
    """The keys and values of tokens already read. Any number of runs may continue from it."""

    keys: Sequence[Tensor]  # per layer: [key heads, tokens, head size]
    values: Sequence[Tensor]

    def __len__(self) -> int:
        return self.keys[0].shape[1]


class Memory(Protocol):
    """A past that belongs to one sequence, and that its runs extend in place."""

    def write(
        self, layer: int, start: int, query: Tensor, key: Tensor, value: Tensor, weigh: Weigh
    ) -> tuple[Tensor, Tensor]:
        """Store one layer's new tokens, and return the whole sequence's keys and values."""


@dataclass(frozen=True)
class Watch:
    """Attention rows to capture.

    `reduce` is given a few rows of one layer, [heads, rows, keys] in float32, and their positions. Only its
    result, [any, rows, any], is kept.
    """

    positions: Sequence[int]
    reduce: Callable[[Tensor, Tensor], Tensor] = lambda rows, positions: rows


@dataclass(frozen=True)
class Patch:
    """Replace the state after a block, or one of the block's two updates, at one position."""

    layer: int
    position: int
    value: Tensor  # [hidden]
    site: Site = "residual"


@dataclass(frozen=True)
class Knockout:
    """Keep every other token of a run from attending to these positions in these layers."""

    positions: Sequence[int]
    layers: range


@dataclass(frozen=True)
class Run:
    """One sequence to read, and what to record or change on the way."""

    tokens: Sequence[int]
    past: Past | None = None
    start: int = 0  # how many of the past's tokens come before `tokens`
    remember: bool = False
    states_at: Sequence[int] = ()
    watches: Sequence[Watch] = ()
    patches: Sequence[Patch] = ()
    knockout: Knockout | None = None
    stream_after: int | None = None  # the layer after which to record every token's state
    memory: Memory | None = None  # in place of `past`, `remember` and `watches`
    # Is given each layer's number and its heads' outputs at the last token, [heads, size], to read or change in place.
    at_heads: Callable[[int, Tensor], None] | None = None

    def __post_init__(self) -> None:
        if not self.tokens or (self.memory is None and self.start > (len(self.past) if self.past else 0)):
            raise ValueError("a run needs tokens, and a past that reaches its start")
        watched = (position for watch in self.watches for position in watch.positions)
        patched = (patch.position for patch in self.patches)
        if any(not self.start <= position < self.end for position in (*self.states_at, *watched, *patched)):
            raise ValueError("a run can only record or patch its own tokens")

    @property
    def first_layer(self) -> int:
        """The first block that matters. A run whose every state is replaced needs none up to there."""
        records = self.remember or self.states_at or self.watches or self.memory or self.stream_after is not None
        if records:
            return 0
        replaced = {(patch.layer, patch.position) for patch in self.patches if patch.site == "residual"}
        counts = Counter(layer for layer, _ in replaced)
        return max((layer + 1 for layer, count in counts.items() if count == len(self.tokens)), default=0)

    @property
    def end(self) -> int:
        """The position after the last token."""
        return self.start + len(self.tokens)


@dataclass(frozen=True)
class States:
    """The residual stream around each block, [layers, positions, hidden] in float32."""

    before: Tensor
    middle: Tensor  # after the attention update, before the FFN's
    after: Tensor
    # [layers, positions, 2, hidden]: the two updates. The third axis is empty if they are differences of states.
    branches: Tensor

    @property
    def attention_update(self) -> Tensor:
        """What attention added to the stream."""
        return self.branches[:, :, 0] if self.branches.numel() else self.middle - self.before

    @property
    def ffn_update(self) -> Tensor:
        """What the FFN added to the stream."""
        return self.branches[:, :, 1] if self.branches.numel() else self.after - self.middle

    @property
    def after_ffn(self) -> Tensor:
        """The stream with the FFN's update added, before anything else that the block does to it."""
        return self.middle + self.ffn_update if self.branches.numel() else self.after

    def at(self, site: Site) -> Tensor:
        """Give the values that a `Patch` at this site replaces."""
        if site == "residual":
            return self.after
        return self.attention_update if site == "attention" else self.ffn_update


@dataclass(frozen=True)
class Output:
    """What one `Run` produced."""

    final: Tensor  # [the run's tokens, hidden], normalised: what the output head reads
    states: States  # at `Run.states_at`
    watched: Sequence[Tensor]  # per watch, what it reduced its rows to: [layers, any, rows, any]
    past: Past | None  # the whole sequence, if the run was to be remembered
    stream: Tensor | None = None  # [the run's tokens, hidden] in float32, after `Run.stream_after`


class LayerBuffer:
    """One allocation for a tensor per layer: separate ones fragment the heap, by a gigabyte at 8,000 tokens."""

    def __init__(self, layers: int) -> None:
        self.items: list[Tensor] = []
        self._layers = layers
        self._buffer: Tensor | None = None

    def add(self, item: Tensor) -> None:
        """Copy in the next layer's tensor."""
        if self._buffer is None:
            self._buffer = item.new_empty(self._layers, *item.shape)
        fits = item.shape == self._buffer.shape[1:]  # a layer may have its own number of heads
        place = self._buffer[len(self.items)] if fits else item.new_empty(item.shape)
        self.items.append(place.copy_(item.detach()))

    def stacked(self) -> Tensor:
        """Give all the tensors as one, [layers, ...]."""
        if self._buffer is None or any(item.shape != self._buffer.shape[1:] for item in self.items):
            raise CitetraceError("the model's layers differ in their number of heads, so it has no signals by head")
        return self._buffer
