"""A bounded queue with a thread of its own, which takes waiting jobs together."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from math import ceil
from typing import Generic, TypeVar

from citetrace.io.batching import batched
from citetrace.model.interruption import stopping_when

Task = TypeVar("Task")
Done = TypeVar("Done")


class FullError(Exception):
    """The queue is full; try again in `retry_after` seconds."""

    def __init__(self, retry_after: int) -> None:
        self.retry_after = retry_after


class BatchQueue(Generic[Task, Done]):
    """Runs `work` on batches of waiting tasks, whose sizes add up to at most `batch_size`."""

    def __init__(self, work: Callable[[list[Task]], list[Done]], *, capacity: int, batch_size: int = 0) -> None:
        self._work, self._capacity, self._batch_size = work, capacity, batch_size
        self._waiting: dict[Future[Done], tuple[Task, int]] = {}  # each task and its size, oldest first
        self._changed = threading.Condition()
        self._closed = False
        self._seconds_per_batch = 1.0
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._waiting)

    def submit(self, task: Task, size: int = 1) -> Future[Done]:
        """Queue a task. Cancel its future to drop it; a running batch stops once all of its tasks are dropped."""
        future: Future[Done] = Future()
        with self._changed:
            if len(self._waiting) >= self._capacity:
                raise FullError(ceil(self._seconds_per_batch))
            self._waiting[future] = task, size
            self._changed.notify()
        future.add_done_callback(self._forget)
        return future

    def close(self) -> None:
        """Finish the accepted tasks, and stop the thread."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _forget(self, future: Future[Done]) -> None:
        with self._changed:
            self._waiting.pop(future, None)

    def _serve(self) -> None:
        while batch := self._next_batch():
            start = time.monotonic()
            self._run(batch)
            self._seconds_per_batch = (self._seconds_per_batch + time.monotonic() - start) / 2

    def _next_batch(self) -> dict[Future[Done], Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            first = next(batched(self._waiting, lambda future: self._waiting[future][1], self._batch_size), [])
            return {future: self._waiting.pop(future)[0] for future in first}

    def _run(self, batch: dict[Future[Done], Task]) -> None:
        if not (batch := {future: task for future, task in batch.items() if not future.cancelled()}):
            return
        try:
            with stopping_when(lambda: all(future.cancelled() for future in batch)):
                results = self._work(list(batch.values()))
        except Exception as error:
            for future, task in batch.items():
                if len(batch) > 1:
                    self._run({future: task})  # alone, so that one job's fault fails no other
                else:
                    with suppress(InvalidStateError):
                        future.set_exception(error)
        else:
            for future, result in zip(batch, results, strict=True):
                with suppress(InvalidStateError):
                    future.set_result(result)
