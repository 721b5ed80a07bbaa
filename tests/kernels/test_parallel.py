import itertools
import threading

import pytest

from mklkernels.parallel import stop_if_abandoned, thread_map


def test_results_keep_their_order_and_items_are_read_lazily():
    source = itertools.count()
    assert list(itertools.islice(thread_map(lambda x: x * x, source, 3), 5)) == [0, 1, 4, 9, 16]
    assert next(source) < 20


def test_a_failure_stops_the_other_tasks():
    running = threading.Event()

    def task(number):
        if number == 0:
            running.wait()
            raise KeyError("first")
        running.set()
        while True:
            stop_if_abandoned()

    with pytest.raises(KeyError, match="first"):
        list(thread_map(task, range(2), 2))
