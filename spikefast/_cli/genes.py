"""Runs one job on many genes into one table: resuming, with progress, here or on Dask."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from spikefast._batch.many import run_batch
from spikefast._cli import outputs
from spikefast._cli.inputs import say
from spikefast._cli.journal import Journal, Row, is_failure, locked
from spikefast._cli.sources import open_genes
from spikefast._cli.workers import open_executor
from spikefast._runtime.text import some_of
from spikefast._runtime.threads import resolve_workers

GENES_PER_PROCESS = 8  # fewer would not repay its start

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
    complete: Callable[[list[Row]], list[Row]] = list
    """Fills the columns that depend on all the genes, in the rows of the whole table."""
    summary: Callable[[list[Row], tuple[str, ...]], list[Any]] | None = None
    """From the table's good rows and any samples' names to the lines of --summary."""
    needs_processes: bool = False
    """Whether a gene holds the GIL for most of its time, so that threads would take turns."""


def run_genes(options: Namespace, job: Job) -> tuple[list[Row], bool, list[Any]]:
    """Write the outputs. Returns this run's good rows, whether nothing failed, and the summary."""
    with locked(options.out) if options.out else nullcontext(), open_genes(options) as inputs:
        (genes, sources, reading, files, samples), journal = inputs, None
        if options.plot and len(genes) > 1 and not job.draws_many:
            raise ValueError("--plot draws one gene. For several, give a folder with --plots")
        if options.out:
            stored = {key: _storable(value) for key, value in (job.settings | reading).items()}
            journal = Journal(
                options.out, options.command, job.columns, stored, options.force, job.complete
            )
        own_files = set(journal.own_files if journal else ())
        summary_path = options.summary if job.summary else None
        outputs.check_outputs(options, summary_path, files=files, ours=own_files)

        def figures(rows: list[Row] | None) -> Figures:
            return job.figures(rows) if job.figures and rows else {}

        def save(path: Path, content: bytes) -> None:
            if journal:
                journal.add_plot(path, content)
            outputs.replace(path, content)

        done = {
            name
            for name in genes
            if journal
            and journal.is_finished(name, sources[name])
            and all(map(Path.exists, figures(journal.saved(name))))
        }
        if done:
            say(f"Resuming: {len(done):,} of {len(genes):,} were already done")
        again = done if len(genes) == 1 else set()
        if journal and done and summary_path and not samples:
            again = {_with_most_samples(journal, done)}  # only a table knows its samples' names
        waiting = {name: gene for name, gene in genes.items() if name not in done or name in again}
        found: dict[str, list[Row]] = {}
        readings: dict[str, list[str]] = {}
        lone = []  # one gene's result, for its summary and plot

        def receive(name: str, result: Any, how: str) -> None:
            readings.setdefault(how, []).append(name)
            found[name] = job.rows(name, result)
            for path, draw in figures(found[name]).items():
                path.parent.mkdir(exist_ok=True)
                outputs.check_replaceable(path, options.force or path.resolve() in own_files)
                save(path, outputs.render(partial(draw, result), path))
            if journal and name not in done:
                journal.add_gene(name, found[name], sources[name])
            if len(genes) == 1 and not isinstance(result, str):
                lone.append(result)

        n_processes = min(resolve_workers(options.workers), len(waiting) // GENES_PER_PROCESS)
        with open_executor(
            options.scheduler, n_processes if job.needs_processes else 1
        ) as executor:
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
        table = job.complete(ours + earlier)
        outputs.write_table([job.columns, *(row.values() for row in table)], options.out)
        summary = job.summary(table, samples) if job.summary else []
        if summary_path:
            save(summary_path, outputs.format_rows(summary, summary_path).encode())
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
        good = [row for row in table[: len(ours)] if row["error"] is None]
        if options.plot and (good or lone):
            draw = partial(job.draw, good, next(iter(lone), None))
            save(options.plot, outputs.render(draw, options.plot))
        return good, not failures, summary


def _with_most_samples(journal: Journal, names: set[str]) -> str:
    return max(sorted(names), key=lambda name: journal.genes[name]["rows"][0]["n_samples"] or 0)


def _storable(value: Any) -> Any:
    """A table of covariates is known by its content."""
    return sha256(value.to_csv().encode()).hexdigest() if hasattr(value, "to_csv") else value
