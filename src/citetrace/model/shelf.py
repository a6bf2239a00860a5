"""Room for what a forward pass keeps from each layer."""

import torch
from torch import Tensor


class Shelf:
    """Allocated once for all layers.

    Many small tensors that outlive the large ones around them fragment the heap: at 8,000 tokens, by a gigabyte.
    """

    def __init__(self, layers: int) -> None:
        self.items: list[Tensor] = []
        self._layers = layers
        self._room: Tensor | None = None

    def add(self, item: Tensor) -> None:
        if self._room is None:
            self._room = item.new_empty(self._layers, *item.shape)
        fits = item.shape == self._room.shape[1:]  # a layer may have its own number of heads
        place = self._room[len(self.items)] if fits else item.new_empty(item.shape)
        self.items.append(place.copy_(item.detach()))

    def stacked(self) -> Tensor:
        """[layers, ...]."""
        if self._room is not None and all(item.shape == self._room.shape[1:] for item in self.items):
            return self._room
        return torch.stack(self.items)
