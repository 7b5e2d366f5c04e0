"""Runs short, GIL-free tasks on threads that do not outlive the call."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from spikefast._runtime.blas import host_threads, serial_blas
from spikefast._runtime.checks import check_count

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_team: ContextVar[ThreadPoolExecutor | None] = ContextVar("team", default=None)
_watched: ContextVar[tuple[threading.Event, ...]] = ContextVar("watched", default=())


def resolve_workers(workers: int | None) -> int:
    """`None` means as many threads as BLAS is allowed now, so that a host's limit is obeyed."""
    return host_threads() if workers is None else check_count("workers", workers, most=1024)


@contextmanager
def team(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Let the `run_tasks` inside share helper threads, which start when needed and end with it."""
    if (shared := _team.get()) is not None:
        yield shared
        return
    with ThreadPoolExecutor(max(workers - 1, 1), thread_name_prefix="spikefast") as pool:
        token = _team.set(pool)
        try:
            yield pool
        finally:
            _team.reset(token)


def run_tasks(
    job: Callable[[_Task], _Result], tasks: Iterable[_Task], workers: int
) -> list[_Result]:
    """Each task's result, in order. The caller works too; an error or Ctrl-C drops the rest.

    BLAS is held to one thread in every task, so that it does not matter who runs which.
    """
    pending = deque(enumerate(tasks))
    results: list[Any] = [None] * len(pending)
    n_helpers = min(workers, len(pending)) - 1
    stop = threading.Event()

    def work() -> None:
        while not stop.is_set():
            try:
                place, task = pending.popleft()
            except IndexError:
                return
            checkpoint()
            results[place] = job(task)

    def help_out(pool: ThreadPoolExecutor, watched: tuple[threading.Event, ...]) -> None:
        _team.set(pool)  # tasks within tasks go to any thread of the same team that is free
        _watched.set((*watched, stop))
        try:
            with serial_blas():
                work()
        except CancelledError:
            pass
        except BaseException:
            stop.set()
            raise

    if n_helpers < 1:
        with serial_blas():
            work()
        return results
    with serial_blas(), team(workers) as pool:
        helpers = []
        try:
            for _ in range(n_helpers):
                helpers.append(pool.submit(help_out, pool, _watched.get()))
            work()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        finally:
            stop.set()
    checkpoint()
    # A helper that was cancelled may stay in a busy pool's queue, and must not keep the results.
    found, results[:] = results[:], []
    return found


def run_jobs(jobs: Iterable[Callable[[], Any]], workers: int) -> list[Any]:
    """`run_tasks` for jobs that differ, and take no argument."""
    return run_tasks(lambda job: job(), jobs, workers)


def checkpoint() -> None:
    """For long tasks to call now and then: ends one that has been given up.

    Only the main thread sees Ctrl-C, which it does on any call into Python such as this.
    """
    if any(stop.is_set() for stop in _watched.get()):
        raise CancelledError


def spans(size: int, most: int) -> list[slice]:
    """Cut range(size) into the fewest near-equal slices of at most `most`."""
    count = -(-size // max(most, 1))
    return [slice(size * i // count, size * (i + 1) // count) for i in range(count)]
