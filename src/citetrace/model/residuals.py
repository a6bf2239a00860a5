"""Read and patch the residual stream during one forward pass."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from citetrace.model.anatomy import first_tensor
from citetrace.model.blocks import Block
from citetrace.model.runs import LayerBuffer, Run, Site, States

SITES: tuple[Site, ...] = ("residual", "attention", "ffn")


class ResidualTap:
    """Hooks for runs that were laid end to end at `offsets`.

    Where blocks only add their two updates, those are differences of the stream itself, so they include whatever norm
    or scale a family applies to a branch. Where blocks also norm or scale the stream, or add more to it, the updates
    are read `at_branches`. `probes`, [sites, layers, recorded positions, hidden], are added at each of `SITES`: they
    are zeros, and exist to receive a gradient.
    """

    def __init__(
        self, runs: Sequence[Run], offsets: Sequence[int], layers: int, probes: Tensor | None, *, at_branches: bool
    ) -> None:
        self._at_branches = at_branches
        self._probes = probes
        self._counts = [len(run.states_at) for run in runs]
        self._rows: list[int] = []
        self._patches: dict[tuple[int, Site], dict[int, Tensor]] = defaultdict(dict)
        for run, offset in zip(runs, offsets, strict=False):
            self._rows += [offset + position - run.start for position in run.states_at]
            for patch in run.patches:
                self._patches[patch.layer, patch.site][offset + patch.position - run.start] = patch.value
        self._kept = {point: LayerBuffer(layers) for point in ("before", "middle", "after", "attention", "ffn")}
        self._live: dict[str, Tensor] = {}
        self._streamed = {run.stream_after for run in runs if run.stream_after is not None}
        self.streams: dict[int | None, Tensor] = {}  # by layer, for all the tokens

    @contextmanager
    def attached(self, blocks: Sequence[Block]) -> Iterator[None]:
        """Hook the blocks for the length of a `with` statement."""
        with ExitStack() as hooks:
            for layer, block in enumerate(blocks if self._rows or self._patches else ()):
                hooks.enter_context(block.module.register_forward_pre_hook(self._before_block, with_kwargs=True))
                if block.ffn_entry is not None:
                    before_ffn = partial(self._before_ffn, layer)
                    hooks.enter_context(block.ffn_entry.register_forward_pre_hook(before_ffn, with_kwargs=True))
                if self._at_branches and block.branches:
                    for site, branch in zip(SITES[1:], block.branches, strict=True):
                        hooks.enter_context(branch.register_forward_hook(partial(self._after_branch, layer, site)))
                hooks.enter_context(block.module.register_forward_hook(partial(self._after_block, layer)))
            for layer in self._streamed:
                hooks.enter_context(blocks[layer].module.register_forward_hook(partial(self._stream, layer)))
            yield

    def states(self) -> list[States]:
        """Give each run's recorded states. The middle is NaN where attention and FFN run in parallel."""
        if not self._rows:
            nothing = torch.empty(0, 0, 0)
            return [States(nothing, nothing, nothing, nothing[:, :, None])] * len(self._counts)
        before, middle, after = (self._kept[point].stacked() for point in ("before", "middle", "after"))
        branches = before[:, :, None][:, :, :0]
        if self._at_branches:
            branches = torch.stack([self._kept[site].stacked() for site in SITES[1:]], dim=2)
        by_run = (point.split(self._counts, dim=1) for point in (before, middle, after, branches))
        return [States(*parts) for parts in zip(*by_run, strict=True)]

    def _before_block(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._live = {}
        self._keep("before", _tokens((*args, *kwargs.values())))

    def _before_ffn(self, layer: int, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        stream = _tokens((*args, *kwargs.values()))
        if not self._at_branches:
            self._change(stream, layer, "attention", self._live["before"])
        self._keep("middle", stream)

    def _after_branch(self, layer: int, site: Site, _module: nn.Module, _args: tuple[Any, ...], output: Any) -> None:
        update = _tokens(output)
        self._change(update, layer, site, None)
        self._keep(site, update)

    def _after_block(self, layer: int, _module: nn.Module, _args: tuple[Any, ...], output: Any) -> None:
        stream = _tokens(output)
        if "middle" not in self._live:
            self._keep("middle", torch.full_like(stream, torch.nan))
        if not self._at_branches:
            self._change(stream, layer, "ffn", self._live["middle"])
        self._change(stream, layer, "residual", None)
        self._keep("after", stream)

    def _stream(self, layer: int, _module: nn.Module, _args: tuple[Any, ...], output: Any) -> None:
        self.streams[layer] = _tokens(output).to(torch.float32, copy=True)

    def _change(self, stream: Tensor, layer: int, site: Site, base: Tensor | None) -> None:
        if patches := self._patches.get((layer, site)):
            rows, values = list(patches), torch.stack(list(patches.values())).to(stream)
            # In place, because the block has already set this tensor aside as its skip connection.
            stream[rows] = values if base is None else base[rows] + values
        if self._probes is not None:
            stream[self._rows] += self._probes[SITES.index(site), layer].to(stream)

    def _keep(self, point: str, stream: Tensor) -> None:
        self._live[point] = stream
        self._kept[point].add(stream[self._rows].float())


def _tokens(value: Any) -> Tensor:
    stream: Tensor = first_tensor(value)
    return stream.view(-1, stream.shape[-1])
