import os
import time

import pytest

from flowqa.core.errors import InputError
from flowqa.runtime import parallel


def slow_square(number):
    time.sleep(0.05)
    if number < 0:
        raise InputError("negative")
    return number**2, os.getpid()


def test_results_come_from_other_processes_in_order(monkeypatch):
    monkeypatch.setenv("FLOWQA_WORKERS", "2")
    shares = []
    results = parallel.imap(slow_square, range(12), lambda share, text: shares.append(share))
    squares, processes = zip(*results, strict=True)
    assert list(squares) == [number**2 for number in range(12)]
    assert os.getpid() not in processes
    assert shares == sorted(shares) and shares[-1] == 1


@pytest.mark.parametrize(
    ("workers", "seconds", "here"), [("", 0.5, True), ("", 60, False), ("2", 0.5, False)]
)
def test_a_short_job_starts_no_workers_unless_the_user_set_them(
    monkeypatch, workers, seconds, here
):
    monkeypatch.setenv("FLOWQA_WORKERS", workers)
    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    results = parallel.imap(slow_square, [1, 2], seconds=seconds)
    assert [process == os.getpid() for _, process in results] == [here, here]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_task_s_error_reaches_the_caller(monkeypatch, workers):
    monkeypatch.setenv("FLOWQA_WORKERS", workers)
    with pytest.raises(InputError, match="negative"):
        list(parallel.imap(slow_square, [1, -1, 2]))


def test_a_bad_worker_count_is_named(monkeypatch):
    monkeypatch.setenv("FLOWQA_WORKERS", "many")
    with pytest.raises(InputError, match="FLOWQA_WORKERS"):
        list(parallel.imap(slow_square, [1, 2]))


@pytest.mark.skipif(not hasattr(os, "nice") or os.nice(0) == 19, reason="no lower priority here")
def test_workers_give_way_to_the_process_that_started_them(monkeypatch):
    monkeypatch.setenv("FLOWQA_WORKERS", "2")
    assert min(parallel.imap(os.nice, [0, 0])) > os.nice(0)


def counting(number):
    for _ in range(number % 4):
        yield
    return number


@pytest.mark.parametrize("workers", ["1", "2"])
def test_tasks_in_step_end_in_order_and_are_counted_singly(monkeypatch, workers):
    monkeypatch.setenv("FLOWQA_WORKERS", workers)
    events, texts = [0] * 20 + [5_000, 10**6, 10**6] * 7, []
    results = parallel.imap_in_step(
        counting, range(41), events, lambda _, text: texts.append(text), "Counting", seconds=9
    )
    assert list(results) == list(range(41))
    assert texts[1:] == [f"Counting ({done} of 41)" for done in range(1, 42)]
