"""Runs short, GIL-free tasks on threads that do not outlive the call."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from spikefast._base.blas import host_threads
from spikefast._base.checks import check_count

_Task = TypeVar("_Task")


def resolve_workers(workers: int | None) -> int:
    """`None` means as many threads as BLAS is allowed now, so that a host's limit is obeyed."""
    return host_threads() if workers is None else check_count("workers", workers, most=1024)


def run_tasks(job: Callable[[_Task], object], tasks: Iterable[_Task], workers: int) -> None:
    """Call `job` on every task. The caller works too; an error or Ctrl-C drops what is pending."""
    pending = deque(tasks)

    def work() -> None:
        try:
            while True:
                try:
                    task = pending.popleft()
                except IndexError:
                    return
                job(task)
        finally:
            pending.clear()

    n_helpers = min(workers, len(pending)) - 1
    if n_helpers < 1:
        return work()
    with ThreadPoolExecutor(n_helpers, thread_name_prefix="spikefast") as pool:
        try:
            helpers = [pool.submit(work) for _ in range(n_helpers)]
            work()
        finally:
            pending.clear()
    for helper in helpers:
        helper.result()


def spans(size: int, most: int) -> list[slice]:
    """Cut range(size) into the fewest near-equal slices of at most `most`."""
    count = -(-size // max(most, 1))
    return [slice(size * i // count, size * (i + 1) // count) for i in range(count)]
