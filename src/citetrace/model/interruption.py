"""Pause work for a shorter job, stop it if nobody waits for it any more, and name a lack of memory."""

import asyncio
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from citetrace.errors import DeviceMemoryError

_Done = TypeVar("_Done")
# A job falls behind the newer ones after this many seconds of work, and again each time that its total doubles.
_FIRST_SLICE = 0.25
_LEAST_PER_SENTENCE = 0.02
# Started only as needed. There are many, so that no job waits for a thread behind longer ones.
_THREADS = ThreadPoolExecutor(1024, thread_name_prefix="citetrace")

_unwanted: ContextVar[Callable[[], bool]] = ContextVar("citetrace_unwanted", default=lambda: False)
_give_way: ContextVar[Callable[[], None]] = ContextVar("citetrace_give_way", default=lambda: None)


class Turns:
    """Runs one thread's job at a time. At each `pause`, the job that has had the least time goes on."""

    def __init__(self) -> None:
        self._used: dict[object, float] = {}  # seconds by job, oldest job first
        self._running: object = None
        self._since = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def taken(self, size: int) -> Iterator[None]:
        """Run the block as one job. One of many sentences, its `size`, starts behind the small ones."""
        job = object()
        previous = _give_way.set(lambda: self._wait(job, size * _LEAST_PER_SENTENCE))
        try:
            pause()
            yield
        finally:
            _give_way.reset(previous)
            with self._changed:
                self._used.pop(job, None)
                self._running = None if self._running is job else self._running
                self._changed.notify_all()

    def _wait(self, job: object, handicap: float) -> None:
        with self._changed:
            self._used.setdefault(job, handicap)
            if self._running is job:
                self._used[job] += time.monotonic() - self._since
                self._running = None
                if self._next() is not job:
                    self._changed.notify_all()
            self._changed.wait_for(lambda: _unwanted.get()() or (self._running is None and self._next() is job))
            if _unwanted.get()():
                raise CancelledError
            self._running, self._since = job, time.monotonic()

    def _next(self) -> object:
        return min(self._used, key=lambda job: int(math.log2(1 + self._used[job] / _FIRST_SLICE)))


def pause() -> None:
    """Let other jobs go first if it is their turn. Raise `CancelledError` if nobody waits for this one."""
    if _unwanted.get()():
        raise CancelledError
    _give_way.get()()


async def in_thread(work: Callable[[], _Done], threads: Executor = _THREADS) -> _Done:
    """Do work off the event loop, in the task's context. If that is cancelled, the work stops at its next `pause`."""
    cancelled = threading.Event()

    def run() -> _Done:
        previous = _unwanted.set(cancelled.is_set)
        try:
            return work()
        finally:
            _unwanted.reset(previous)

    try:
        return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, run)
    finally:
        cancelled.set()


@contextmanager
def forward_pass() -> Iterator[None]:
    """Guard a forward pass: `pause` before it, and raise a short error if memory runs out."""
    pause()
    with within_memory():
        yield


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn a device's lack of memory into a short error."""
    try:
        yield
    except RuntimeError as error:
        # CUDA has an error type for this, but MPS and the CPU only a message.
        if not re.search(r"out of memory|can't allocate memory|_ALLOC_FAILED", str(error)):
            raise
        raise DeviceMemoryError("the device ran out of memory; try a smaller model, or another --device") from error
