"""Stop work between forward passes if nobody waits for it any more, and within one if memory runs out."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar

from citetrace.errors import DeviceMemoryError

_unwanted: ContextVar[Callable[[], bool]] = ContextVar("citetrace_unwanted", default=lambda: False)


@contextmanager
def stopping_when(unwanted: Callable[[], bool]) -> Iterator[None]:
    """Make `forward_pass` ask this function, within the block."""
    previous = _unwanted.set(unwanted)
    try:
        yield
    finally:
        _unwanted.reset(previous)


@contextmanager
def forward_pass() -> Iterator[None]:
    """Guard a forward pass: raise `CancelledError` if nobody waits for it, and a short error if memory runs out."""
    if _unwanted.get()():
        raise CancelledError
    with within_memory():
        yield


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn a device's lack of memory into a short error."""
    try:
        yield
    except RuntimeError as error:
        # CUDA has an error type for this, but MPS and the CPU only a message.
        if not re.search(r"out of memory|can't allocate memory", str(error)):
            raise
        raise DeviceMemoryError("the device ran out of memory; try a smaller model, or another --device") from error
