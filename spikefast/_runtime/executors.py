"""Sends tasks to the caller's executor, a few at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, TypeVar

_Key = TypeVar("_Key")

MOST_PENDING = 512
HEAVY = 32  # a task that carries its data counts as this many


def check_executor(executor: Any) -> None:
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor, such as a Dask client's "
            f"get_executor(), not {type(executor).__name__}"
        )


def completed(
    executor: Executor, job: Callable[[Any], Any], tasks: Iterable[tuple[_Key, Any, int]]
) -> Generator[tuple[_Key, Future[Any]], None, None]:
    """Run job(argument) for each (key, argument, weight), and yield keys and futures as they end.

    Tasks are made only as there is room for them. The executor is the caller's, and is left open.
    """
    pending: dict[Future[Any], tuple[_Key, int]] = {}

    def harvest(room_for: int) -> Iterator[tuple[_Key, Future[Any]]]:
        while pending and sum(weight for _, weight in pending.values()) + room_for > MOST_PENDING:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                yield pending.pop(future)[0], future

    try:
        for key, argument, weight in tasks:
            try:
                future = executor.submit(job, argument)
            except Exception as error:  # a broken pool: what has finished must still be handed over
                future = Future()
                future.set_exception(error)
            pending[future] = key, weight
            yield from harvest(room_for=weight)
        yield from harvest(room_for=MOST_PENDING)
    finally:
        for future in pending:
            future.cancel()
