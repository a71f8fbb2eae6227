"""The one executor for per-sample work: this machine's cores, or a Dask cluster.

A task is a module-level function of one picklable argument. It may read and write the store's
files and caches, never its database, and running it twice must do no harm.
"""

import atexit
import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from flowqa.core import config
from flowqa.core.errors import FlowQAError, InputError
from flowqa.runtime.progress import Progress, silent

WORKERS_VARIABLE = config.variable("workers")
MOST_DEFAULT_WORKERS = 8  # Each worker holds a sample in memory.
SHORT_JOB_SECONDS = 2.0
"""A worker takes about a second to load its libraries, so two finish less work no sooner."""
_EVENTS_TOGETHER = 2**16
_MOST_TOGETHER = 16
_NICENESS = 5
"""Workers get about a third of the share of a core that others get, and all of an idle one."""
_WORKER_SETTINGS = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Else loky takes a sample in memory for a leak, and starts a new worker every few tasks.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",
}

Task = TypeVar("Task")
Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""A task's work as a generator, which yields between its steps and returns the result."""
_Submit = Callable[[Any], Future[Any]]


def imap(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    progress: Progress = silent,
    text: str = "Working",
    *,
    seconds: float = math.inf,
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order, holding only a few results at a time.

    `seconds` is a rough estimate of the whole job on one core. A short job is done in this process,
    unless the user has set a number of workers or a cluster.
    """
    return _reported(_results(function, tasks, seconds), len(tasks), progress, text)


def imap_in_step(
    function: Callable[[Task], Steps[Result]],
    tasks: Sequence[Task],
    events: Sequence[int],
    progress: Progress,
    text: str,
    *,
    seconds: float,
) -> Iterator[Result]:
    """`imap` for tasks on samples with those numbers of `events`. Small ones go to `in_step`."""
    batches: list[list[Task]] = []
    room = 0
    for task, size in zip(tasks, events, strict=True):
        if size > room or not batches or len(batches[-1]) == _MOST_TOGETHER:
            batches.append([])
            room = _EVENTS_TOGETHER
        batches[-1].append(task)
        room -= size
    results = _results(partial(in_step, function), batches, seconds)
    return _reported(chain.from_iterable(results), len(tasks), progress, text)


def in_step(function: Callable[[Task], Steps[Result]], tasks: Sequence[Task]) -> list[Result]:
    """Each task's result. All take their first step, then all their second, and so on.

    A step on a small sample is so short that most of its time goes on fetching its code into the
    processor's caches, unless the same step has just run.
    """
    running, results = dict(enumerate(map(function, tasks))), {}
    while running:
        for at, steps in list(running.items()):
            try:
                next(steps)
            except StopIteration as end:
                results[at] = end.value
                del running[at]
    return [results[at] for at in range(len(tasks))]


def _reported(
    results: Iterator[Result], total: int, progress: Progress, text: str
) -> Iterator[Result]:
    progress(0.0, text)
    for done, result in enumerate(results, 1):
        yield result
        progress(done / total, f"{text} ({done} of {total})")


def workers() -> int:
    """How many tasks this machine runs at once."""
    chosen = config.get("workers")
    if not chosen:
        return min(cpu_count(), MOST_DEFAULT_WORKERS)
    if not chosen.isdecimal() or int(chosen) < 1:
        raise InputError(f"{WORKERS_VARIABLE} is {chosen!r}. Set it to a whole number above 0.")
    return int(chosen)


def _results(
    function: Callable[[Task], Result], tasks: Sequence[Task], seconds: float
) -> Iterator[Result]:
    address = config.get("dask")
    short = seconds < SHORT_JOB_SECONDS and not config.get("workers")
    if not tasks or (not address and (short or len(tasks) == 1 or workers() == 1)):
        yield from map(function, tasks)
        return
    with _cluster(function, address) if address else _cores(function) as (submit, width):
        running: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                running.append(submit(task))
                if len(running) > 3 * width:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


@contextmanager
def _cores(function: Callable[[Any], Any]) -> Iterator[tuple[_Submit, int]]:
    """Give a function that submits a task to this machine's workers, and how many there are."""
    count = workers()
    try:
        yield (lambda task: _processes(count).submit(function, task)), count
    except BrokenProcessPool as error:
        _processes.cache_clear()
        raise FlowQAError(
            "A worker process was stopped, most likely for lack of memory. "
            f"Set {WORKERS_VARIABLE}=1 and try again."
        ) from error


@cache
def _processes(count: int) -> Executor:
    """The pool of workers, which start on first use and end after a minute without work.

    Unlike the standard library's, loky's workers do not run the user's script again.
    """
    pool: Executor = ProcessPoolExecutor(
        count, initializer=_begin_work, initargs=_pipe()[:1], timeout=60, env=_WORKER_SETTINGS
    )
    atexit.register(_processes.cache_clear)  # Else loky complains as the interpreter ends.
    return pool


@cache
def _pipe() -> tuple[Connection, Connection]:
    """A pipe that carries nothing. Workers see it close when this process ends."""
    return Pipe(duplex=False)


def _begin_work(parent: Connection) -> None:
    """Have a worker give way to a server's views, and end with the process that started it.

    That holds however that process is stopped.
    """
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(_NICENESS)

    def follow() -> None:
        with suppress(EOFError, OSError):
            parent.recv()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


@contextmanager
def _cluster(function: Callable[[Any], Any], address: str) -> Iterator[tuple[_Submit, int]]:
    """Give a function that submits a task to a Dask cluster, and how many threads that has."""
    try:
        from distributed import Client  # An optional dependency.
    except ImportError as error:
        raise InputError('Dask is not installed. Install FlowQA with its "dask" extra.') from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        executor = client.get_executor(pure=False)
        # Dask would read tuples and lists in a bare argument as part of its own task graph.
        yield (
            lambda task: executor.submit(_Bound(function, task)),
            max(1, sum(client.nthreads().values())),
        )


class _Bound:
    """A function with its argument, in a form that Dask does not look into."""

    def __init__(self, function: Callable[[Any], Any], task: Any) -> None:
        self.function, self.task = function, task

    def __call__(self) -> Any:
        return self.function(self.task)
