"""A bounded queue with a thread of its own, which takes waiting jobs together."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from typing import Generic, TypeVar

from citetrace.model.interruption import stopping_when

Task = TypeVar("Task")
Done = TypeVar("Done")


class FullError(Exception):
    def __init__(self, retry_after: int) -> None:
        self.retry_after = retry_after


@dataclass(eq=False)
class _Job(Generic[Task, Done]):
    task: Task
    size: int
    future: Future[Done] = field(default_factory=Future)


class BatchQueue(Generic[Task, Done]):
    """Cancel a job's future to drop it. A batch under way stops once all of its jobs are dropped."""

    def __init__(self, work: Callable[[list[Task]], list[Done]], *, capacity: int, batch_size: int = 0) -> None:
        self._work, self._capacity, self._batch_size = work, capacity, batch_size
        self._waiting: deque[_Job[Task, Done]] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._seconds_per_batch = 1.0
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._waiting)

    def submit(self, task: Task, size: int = 1) -> Future[Done]:
        job: _Job[Task, Done] = _Job(task, size)
        with self._changed:
            if len(self._waiting) >= self._capacity:
                raise FullError(ceil(self._seconds_per_batch))
            self._waiting.append(job)
            self._changed.notify()
        job.future.add_done_callback(lambda _: self._forget(job))
        return job.future

    def close(self) -> None:
        """What was accepted is finished first."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()

    def _forget(self, job: _Job[Task, Done]) -> None:
        with self._changed, suppress(ValueError):
            self._waiting.remove(job)

    def _serve(self) -> None:
        while batch := self._next_batch():
            start = time.monotonic()
            self._run(batch)
            self._seconds_per_batch = (self._seconds_per_batch + time.monotonic() - start) / 2

    def _next_batch(self) -> list[_Job[Task, Done]]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            batch: list[_Job[Task, Done]] = []
            size = 0
            while self._waiting and (not batch or size + self._waiting[0].size <= self._batch_size):
                batch.append(self._waiting.popleft())
                size += batch[-1].size
            return batch

    def _run(self, batch: list[_Job[Task, Done]]) -> None:
        if not (batch := [job for job in batch if not job.future.cancelled()]):
            return
        try:
            with stopping_when(lambda: all(job.future.cancelled() for job in batch)):
                results = self._work([job.task for job in batch])
        except Exception as error:
            if len(batch) == 1:
                with suppress(InvalidStateError):
                    batch[0].future.set_exception(error)
                return
            for job in batch:  # alone, so that one job's fault fails no other
                self._run([job])
        else:
            for job, result in zip(batch, results, strict=True):
                with suppress(InvalidStateError):
                    job.future.set_result(result)
