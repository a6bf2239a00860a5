import threading

import pytest

from citetrace.model.interruption import forward_pass
from citetrace.server.queue import BatchQueue, FullError


@pytest.fixture
def held():
    """A queue whose first job blocks until it is released."""
    begun, go, batches = threading.Event(), threading.Event(), []

    def work(tasks):
        begun.set()
        go.wait()
        with forward_pass():
            pass
        batches.append(tasks)
        return [1 / task for task in tasks]

    queue = BatchQueue(work, capacity=4, batch_size=3)
    first = queue.submit(1)
    begun.wait()
    return queue, first, batches, lambda: (go.set(), queue.close())


def test_waiting_jobs_go_together_up_to_the_size_and_more_are_refused(held):
    queue, _, batches, finish = held
    jobs = [queue.submit(task) for task in (2, 4, 5, 8)]
    with pytest.raises(FullError):
        queue.submit(9)
    finish()
    assert (batches, [job.result() for job in jobs]) == ([[1], [2, 4, 5], [8]], [0.5, 0.25, 0.2, 0.125])


def test_dropped_jobs_are_not_finished_whether_waiting_or_under_way(held):
    queue, first, batches, finish = held
    first.cancel()
    queue.submit(2).cancel()
    queue.submit(4)
    finish()
    assert batches == [[4]]


def test_one_jobs_fault_fails_no_other(held):
    queue, _, _, finish = held
    bad, good = queue.submit(0), queue.submit(2)
    finish()
    assert (type(bad.exception()), good.result()) == (ZeroDivisionError, 0.5)
