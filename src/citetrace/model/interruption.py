"""Stop work that nobody waits for any more, between forward passes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_unwanted: ContextVar[Callable[[], bool] | None] = ContextVar("citetrace_unwanted", default=None)


class UnwantedError(Exception):
    pass


@contextmanager
def stopping_when(unwanted: Callable[[], bool]) -> Iterator[None]:
    previous = _unwanted.set(unwanted)
    try:
        yield
    finally:
        _unwanted.reset(previous)


def stop_if_unwanted() -> None:
    if (unwanted := _unwanted.get()) and unwanted():
        raise UnwantedError
