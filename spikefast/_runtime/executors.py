"""Sends tasks to the caller's executor, a few at a time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from queue import SimpleQueue
from typing import Any, TypeVar
from uuid import uuid4

_Key = TypeVar("_Key")

MOST_PENDING = 512
HEAVY = 32  # a task that carries its data counts as this many


class _Task:
    """A call that equals no other. Dask merges equal ones, though a file or loader may change."""

    def __init__(self, job: Callable[[Any], Any], argument: Any) -> None:
        self.job, self.argument, self.token = job, argument, uuid4().hex

    def __dask_tokenize__(self) -> str:
        return self.token  # which also saves it hashing the data

    def run(self) -> Any:
        return self.job(self.argument)


def _failed(error: Exception) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future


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
    A task that it refuses or cancels comes as a future with an exception.
    """
    pending: dict[Future[Any], tuple[_Key, int]] = {}
    # Not `concurrent.futures.wait`: it never hears of what a pool cancels as it shuts down.
    ended: SimpleQueue[Future[Any]] = SimpleQueue()

    def harvest(room_for: int) -> Iterator[tuple[_Key, Future[Any]]]:
        while pending and sum(weight for _, weight in pending.values()) + room_for > MOST_PENDING:
            future = ended.get()
            key, _ = pending.pop(future)
            if future.cancelled():
                future = _failed(RuntimeError("the executor cancelled a task before it finished"))
            yield key, future

    try:
        for key, argument, weight in tasks:
            try:
                future = executor.submit(_Task.run, _Task(job, argument))
            except Exception as error:  # a broken pool: what has finished must still be handed over
                future = _failed(error)
            pending[future] = key, weight
            future.add_done_callback(ended.put)
            yield from harvest(room_for=weight)
        yield from harvest(room_for=MOST_PENDING)
    finally:
        for future in pending:
            future.cancel()
