"""`count_spikes_many`: one count for each of many genes."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from spikefast._batch.results import SpikeCounts
from spikefast._prepare.choice import TransformName
from spikefast._runtime.executors import HEAVY, check_executor, completed
from spikefast._runtime.progress import Progress
from spikefast._runtime.streams import Seed, root_seed
from spikefast._runtime.threads import resolve_workers, run_tasks
from spikefast._spikes.count import count_spikes
from spikefast._spikes.result import SpikeCount
from spikefast.io import read_matrix
from spikefast.io._report import describe_reading


def count_spikes_many(
    genes: Mapping[Any, Any],
    executor: Executor | None = None,
    *,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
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
        Any `concurrent.futures.Executor`, such as a Dask client's, which needs no `pure=False`. It
        is left open. By default, `workers` threads.
    transform, covariates, equalize
        As for `count_spikes`. A table of covariates is matched to each matrix by name.
    progress
        Whether to show it on standard error. By default, only on a terminal.
    rng, workers, **options
        As for `count_spikes`.

    Returns
    -------
    SpikeCounts
        A gene that fails or is cancelled does not stop the others: its cause is in `failures`.

    Examples
    --------
    >>> import spikefast as sf
    >>> genes = {f"gene{k}": sf.simulate.coverage(60, 600, k, rng=0) for k in (1, 2)}
    >>> sf.count_spikes_many(genes)["gene2"].n_spikes
    2
    """
    outcomes: dict[Any, SpikeCount | str] = {}
    options |= {"transform": transform, "covariates": covariates, "equalize": equalize, "rng": rng}
    run_batch(
        genes,
        count_spikes,
        checked_options(options),
        {},
        lambda name, outcome, _: outcomes.update({name: outcome}),
        executor,
        workers,
        progress,
    )
    return SpikeCounts({name: outcomes[name] for name in genes})


def run_batch(
    genes: Mapping[Any, Any],
    analyse: Callable[..., Any],
    options: dict[str, Any],
    reading: dict[str, Any],
    receive: Callable[[Any, Any, str], object],
    executor: Executor | None,
    workers: int | None,
    show_progress: bool | None,
) -> None:
    """Hand `receive` each gene's name, its result or cause of failure, and how it was read."""
    if not isinstance(genes, Mapping):
        raise TypeError(
            f"genes must map names to matrices, paths or loaders: got {type(genes).__name__}"
        )
    check_executor(executor)
    workers = resolve_workers(workers)
    # A few genes share the threads; many take one each.
    each = 1 if executor else max(1, workers // max(len(genes), 1))
    job = partial(
        _analyse_source, partial(analyse, **options, workers=each), reading | {"workers": each}
    )
    meter, lock = Progress(len(genes), show_progress), threading.Lock()

    def finish(name: Any, outcome: Any, reading: str = "") -> None:
        with lock:
            receive(name, outcome, reading)
            meter.advance(failed=isinstance(outcome, str))

    def tasks() -> Iterator[tuple[Any, Any, int]]:
        for name in genes:
            try:
                source = genes[name]
            except Exception as error:
                finish(name, _describe_failure(error))
            else:
                yield (
                    name,
                    source,
                    1 if isinstance(source, str | os.PathLike) or callable(source) else HEAVY,
                )

    def run_here(name: Any) -> None:
        def fetch() -> Any:
            source = genes[name]
            return source() if callable(source) else source

        finish(name, *job(fetch))

    if executor is None:
        run_tasks(run_here, genes, workers)
        return
    for name, future in completed(executor, job, tasks()):
        error = future.exception()
        finish(name, *([_describe_failure(error)] if error else future.result()))


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """Fail once for a bad option, not once for each gene; and draw the seed that all will share."""
    trial: dict[str, Any] = {**options, "covariates": None, "rng": 0}
    count_spikes(np.zeros((2, 1)), **trial)
    return {**options, "rng": root_seed(options["rng"])}


def _analyse_source(
    analyse: Callable[[Any], Any], reading: dict[str, Any], source: Any
) -> tuple[Any, str]:
    """The result or the cause of its failure, and how it was read. It may run elsewhere."""
    try:
        source = source() if callable(source) else source
        data = read_matrix(source, **reading) if isinstance(source, str | os.PathLike) else source
        return analyse(data), describe_reading(data)
    except Exception as error:
        return _describe_failure(error), ""


def _describe_failure(error: BaseException) -> str:
    is_plain = type(error) in (ValueError, TypeError) and str(error)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"
