"""Group and cut work by size without changing its order."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")

_OVERLAP = 0.2

# Wraps items in a progress bar, given their number and a description.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


def batched(items: Iterable[Item], size: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Group items into batches whose total size is within `limit`; a larger item goes alone."""
    batch: list[Item] = []
    total = 0
    for item in items:
        if batch and total + size(item) > limit:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size(item)
    if batch:
        yield batch


def overlapping_starts(length: int, size: int) -> list[int]:
    """Return evenly spaced starts for windows of `size` that overlap by a fifth or more and cover `length`."""
    if length <= size:
        return [0]
    steps = -(-(length - size) // max(1, int(size * (1 - _OVERLAP))))
    return [(length - size) * step // steps for step in range(steps + 1)]
