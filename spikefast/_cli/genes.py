"""Runs one job on many genes into one table: resuming, with progress, here or on Dask."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from spikefast._batch.many import run_batch
from spikefast._cli import outputs
from spikefast._cli.inputs import reading_options, say
from spikefast._cli.journal import Journal, Row, Source, is_failure, journal_path, locked
from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of
from spikefast.io import find_matrices, matrix_name


class Job(NamedTuple):
    analyse: Callable[..., Any]
    """From a gene's data and the settings to its result."""
    settings: dict[str, Any]
    columns: Sequence[str]
    rows: Callable[[str, Any], list[Row]]
    """From a gene's name and its result, or the cause of its failure."""
    draw: Callable[[list[Row], Any, Any], object]
    """From the good rows, a lone gene's result or None, and axes."""


def run_genes(options: Namespace, job: Job) -> tuple[list[Row], bool]:
    """Write the table and any plot. Returns this run's good rows, and whether nothing failed."""
    require("pandas", extra="cli")
    with locked(options.out) if options.out else nullcontext():
        reading, journal = reading_options(options), None
        if options.out:
            stored = {key: _storable(value) for key, value in (job.settings | reading).items()}
            journal = Journal(options.out, options.command, job.columns, stored, options.force)
        genes = _named_files(options.files)
        sources = {name: Source.of(file) for name, file in genes.items()}
        outputs.check_outputs(
            options, files=genes.values(), ours=journal.own_files if journal else []
        )

        done = {name for name in genes if journal and journal.is_finished(name, sources[name])}
        if done:
            say(f"Resuming: {len(done):,} of {len(genes):,} were already done")
        waiting = {
            name: gene for name, gene in genes.items() if name not in done or len(genes) == 1
        }
        found: dict[str, list[Row]] = {}
        readings: dict[str, list[str]] = {}
        lone = []  # one gene's result, for its summary and plot

        def receive(name: str, result: Any, how: str) -> None:
            readings.setdefault(how, []).append(name)
            found[name] = job.rows(name, result)
            if journal and name not in done:
                journal.add_gene(name, found[name], sources[name])
            if len(genes) == 1 and not isinstance(result, str):
                lone.append(result)

        with _executor(options.scheduler) as executor:
            if journal:
                journal.begin()
            run_batch(
                waiting,
                job.analyse,
                job.settings,
                reading,
                receive,
                executor,
                options.workers,
                len(genes) > 1,
            )

        saved = {name: journal.saved(name) for name in sorted(journal.genes)} if journal else {}
        ours = [
            r
            for name in genes
            for r in (found[name] if saved.get(name) is None else saved[name] or [])
        ]
        earlier = [row for name, rows in saved.items() if name not in genes for row in rows or []]
        outputs.write_table([job.columns, *(row.values() for row in ours + earlier)], options.out)
        failures = {name: rows[0]["error"] for name, rows in found.items() if is_failure(rows)}
        for how in filter(None, readings):
            say(f"{some_of(readings[how], most=3)}: {how}")
        for result in lone:
            say(result)
        for name, cause in failures.items():
            say(
                f"{name} failed: {cause}"
                + ". Its saved result is kept" * (saved.get(name) is not None)
            )
        good = [row for row in ours if row["error"] is None]
        if options.plot and (good or lone):
            image = outputs.render(
                lambda ax: job.draw(good, next(iter(lone), None), ax), options.plot
            )
            if journal:
                journal.add_plot(options.plot, image)
            outputs.replace(options.plot, image)
        return good, not failures


def _storable(value: Any) -> Any:
    """A table of covariates is known by its content."""
    return sha256(value.to_csv().encode()).hexdigest() if hasattr(value, "to_csv") else value


def _named_files(paths: list[Path]) -> dict[str, Path]:
    """Absolute paths by gene name. A table of ours in a folder of inputs is not one."""
    named: dict[str, Path] = {}
    for path in paths:
        found = [path]
        if path.is_dir():
            found = [file for file in find_matrices(path) if not journal_path(file).exists()]
        if not found:
            raise ValueError(f"there is no matrix in the folder {path}")
        for file in found:
            name = matrix_name(file)
            if named.setdefault(name, file.absolute()).resolve() != file.resolve():
                raise ValueError(
                    f"{named[name]} and {file} would both be called {name!r}: rename one"
                )
    return named


@contextmanager
def _executor(scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is None:
        yield None
        return
    with require("distributed", extra="dask").Client(scheduler, set_as_default=False) as client:
        yield client.get_executor()
