"""`count_spikes_many`: one count for each of many genes."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal

import numpy as np

from spikefast._batch.progress import Progress
from spikefast._batch.results import SpikeCounts
from spikefast._batch.sources import count_source, describe_failure, is_path
from spikefast._matrix.transforms import TRANSFORMS, Transform
from spikefast._runtime.checks import check_choice
from spikefast._runtime.executors import HEAVY, check_executor, completed
from spikefast._runtime.streams import Seed, root_seed
from spikefast._runtime.threads import resolve_workers, run_tasks
from spikefast._spikes.count import count_spikes
from spikefast._spikes.result import SpikeCount


def count_spikes_many(
    genes: Mapping[Any, Any],
    executor: Executor | None = None,
    *,
    transform: Transform | Literal["auto"] = "auto",
    progress: bool | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    **options: Any,
) -> SpikeCounts:
    """Count each matrix just as `count_spikes` would, several at a time.

    Parameters
    ----------
    genes
        From names to matrices, paths, or functions that return either. Each is read in its turn.
    executor
        Any `concurrent.futures.Executor`, such as a Dask client's. By default, `workers` threads.
    transform
        "auto" takes log10(r + 1) of a file of whole numbers, refuses any other file, and leaves a
        matrix as it is.
    progress
        Whether to show it on standard error. By default, only on a terminal.
    options
        As for `count_spikes`.

    A gene that fails does not stop the others: its cause is in the result's `failures`.
    """
    outcomes: dict[Any, SpikeCount | str] = {}
    options = {**options, "transform": transform, "rng": rng}
    run_batch(genes, outcomes.__setitem__, options, {}, executor, workers, progress)
    return SpikeCounts({name: outcomes[name] for name in genes})


def run_batch(
    genes: Mapping[Any, Any],
    receive: Callable[[Any, SpikeCount | str], object],
    options: dict[str, Any],
    reading: dict[str, Any],
    executor: Executor | None,
    workers: int | None,
    show_progress: bool | None,
) -> None:
    """Hand each gene's outcome to `receive` as it finishes, one at a time."""
    if not isinstance(genes, Mapping):
        raise TypeError(
            f"genes must map names to matrices, paths or loaders: got {type(genes).__name__}"
        )
    check_executor(executor)
    workers = resolve_workers(workers)
    # A few genes share the threads; many take one each.
    each = 1 if executor else max(1, workers // max(len(genes), 1))
    job = partial(
        count_source, options={**_check_options(options), "workers": each}, reading=reading
    )
    meter, lock = Progress(len(genes), show_progress), threading.Lock()

    def finish(name: Any, outcome: SpikeCount | str) -> None:
        with lock:
            receive(name, outcome)
            meter.advance(failed=isinstance(outcome, str))

    def tasks() -> Iterator[tuple[Any, Any, int]]:
        for name in genes:
            try:
                source = genes[name]
            except Exception as error:
                finish(name, describe_failure(error))
            else:
                yield name, source, 1 if is_path(source) or callable(source) else HEAVY

    def count_here(name: Any) -> None:
        def fetch() -> Any:
            source = genes[name]
            return source() if callable(source) else source

        finish(name, job(fetch))

    if executor is None:
        return run_tasks(count_here, genes, workers)
    for name, future in completed(executor, job, tasks()):
        error = future.exception()
        finish(name, describe_failure(error) if error else future.result())


def _check_options(options: dict[str, Any]) -> dict[str, Any]:
    """Fail once for a bad option, not once for each gene; and draw the seed that all will share."""
    check_choice("transform", options["transform"], ("auto", *TRANSFORMS))
    trial: dict[str, Any] = {**options, "transform": None, "rng": 0}
    count_spikes(np.zeros((2, 1)), **trial)
    return {**options, "rng": root_seed(options["rng"])}
