import threading

import pytest

from citetrace.model.interruption import stop_if_unwanted
from citetrace.server.lane import FullError, Lane


@pytest.fixture
def held():
    """A lane whose first job waits to be let go."""
    begun, go, batches = threading.Event(), threading.Event(), []

    def work(tasks):
        begun.set()
        go.wait()
        stop_if_unwanted()
        batches.append(tasks)
        return [1 / task for task in tasks]

    lane = Lane(work, capacity=4, batch_size=3)
    first = lane.submit(1)
    begun.wait()
    return lane, first, batches, lambda: (go.set(), lane.close())


def test_waiting_jobs_go_together_up_to_the_size_and_more_are_refused(held):
    lane, _, batches, finish = held
    jobs = [lane.submit(task) for task in (2, 4, 5, 8)]
    with pytest.raises(FullError):
        lane.submit(9)
    finish()
    assert (batches, [job.result() for job in jobs]) == ([[1], [2, 4, 5], [8]], [0.5, 0.25, 0.2, 0.125])


def test_dropped_jobs_are_not_finished_whether_waiting_or_under_way(held):
    lane, first, batches, finish = held
    first.cancel()
    lane.submit(2).cancel()
    lane.submit(4)
    finish()
    assert batches == [[4]]


def test_one_jobs_fault_fails_no_other(held):
    lane, _, _, finish = held
    bad, good = lane.submit(0), lane.submit(2)
    finish()
    assert (type(bad.exception()), good.result()) == (ZeroDivisionError, 0.5)
