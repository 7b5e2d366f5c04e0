"""Where a run's genes are done: on Dask, in processes of our own, or on this one's threads."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from spikefast._runtime.extras import require


@contextmanager
def open_executor(scheduler: str | None, n_processes: int) -> Iterator[Executor | None]:
    """None stands for threads."""
    if scheduler is not None:
        with require("distributed", extra="dask").Client(scheduler, set_as_default=False) as client:
            yield client.get_executor()
    elif n_processes > 1:
        pool = ProcessPoolExecutor(n_processes, initializer=_follow_the_command)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield None


def _follow_the_command() -> None:
    """In a worker: leave Ctrl-C to the command, and end with it even if it is killed."""

    def watch() -> None:
        if command := multiprocessing.parent_process():
            command.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
