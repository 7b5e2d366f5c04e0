"""Runs one job on many genes into one table: resuming, with progress, here or on Dask."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from spikefast._batch.many import run_batch
from spikefast._cli import outputs
from spikefast._cli.inputs import say
from spikefast._cli.journal import Journal, Row, is_failure, locked
from spikefast._cli.sources import open_genes
from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of

Figures = dict[Path, Callable[[Any, Any], object]]


class Job(NamedTuple):
    analyse: Callable[..., Any]
    """From a gene's data and the settings to its result."""
    settings: dict[str, Any]
    columns: Sequence[str]
    rows: Callable[[str, Any], list[Row]]
    """From a gene's name and its result, or the cause of its failure."""
    draw: Callable[[list[Row], Any, Any], object]
    """From the good rows, a lone gene's result or None, and axes."""
    figures: Callable[[list[Row]], Figures] | None = None
    """From a gene's rows to its own figures, each drawn from its result and axes."""
    draws_many: bool = True


def run_genes(options: Namespace, job: Job) -> tuple[list[Row], bool]:
    """Write the table and any plot. Returns this run's good rows, and whether nothing failed."""
    require("pandas", extra="cli")
    with locked(options.out) if options.out else nullcontext(), open_genes(options) as inputs:
        (genes, sources, reading, files), journal = inputs, None
        if options.plot and len(genes) > 1 and not job.draws_many:
            raise ValueError("--plot draws one gene. For several, give a folder with --plots")
        if options.out:
            stored = {key: _storable(value) for key, value in (job.settings | reading).items()}
            journal = Journal(options.out, options.command, job.columns, stored, options.force)
        own_files = set(journal.own_files if journal else ())
        outputs.check_outputs(options, files=files, ours=own_files)

        def figures(rows: list[Row] | None) -> Figures:
            return job.figures(rows) if job.figures and rows else {}

        def save_plot(path: Path, draw: Callable[[Any], object]) -> None:
            image = outputs.render(draw, path)
            if journal:
                journal.add_plot(path, image)
            outputs.replace(path, image)

        done = {
            name
            for name in genes
            if journal
            and journal.is_finished(name, sources[name])
            and all(map(Path.exists, figures(journal.saved(name))))
        }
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
            for path, draw in figures(found[name]).items():
                path.parent.mkdir(exist_ok=True)
                outputs.check_replaceable(path, options.force or path.resolve() in own_files)
                save_plot(path, partial(draw, result))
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
            save_plot(options.plot, partial(job.draw, good, next(iter(lone), None)))
        return good, not failures


def _storable(value: Any) -> Any:
    """A table of covariates is known by its content."""
    return sha256(value.to_csv().encode()).hexdigest() if hasattr(value, "to_csv") else value


@contextmanager
def _executor(scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is None:
        yield None
        return
    with require("distributed", extra="dask").Client(scheduler, set_as_default=False) as client:
        yield client.get_executor()
