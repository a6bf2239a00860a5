"""Stop work that nobody waits for any more, between forward passes."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

_unwanted: ContextVar[Callable[[], bool]] = ContextVar("citetrace_unwanted", default=lambda: False)


@contextmanager
def stopping_when(unwanted: Callable[[], bool]) -> Iterator[None]:
    """Make `stop_if_unwanted` ask this function, within the block."""
    previous = _unwanted.set(unwanted)
    try:
        yield
    finally:
        _unwanted.reset(previous)


def stop_if_unwanted() -> None:
    """Raise `CancelledError` if nobody waits for the current work."""
    if _unwanted.get()():
        raise CancelledError
