"""`spikefast count`"""

from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spikefast._batch.many import run_batch
from spikefast._batch.results import COLUMNS, gene_row
from spikefast._cli import outputs
from spikefast._cli.inputs import chosen_transform, describe_read, reading_options, say
from spikefast._cli.journal import Journal, journal_path, stamp
from spikefast._runtime.extras import require
from spikefast._spikes.result import SpikeCount
from spikefast.io import find_matrices, matrix_name
from spikefast.plot._spectra import count_histogram


def run(options: Namespace) -> bool:
    require("pandas", extra="cli")
    settings = {"noise": options.noise, "rule": options.rule, "alpha": options.alpha}
    settings |= {"transform": chosen_transform(options), "rng": options.seed}
    reading = reading_options(options)
    journal = Journal(options.out, settings | reading, options.force) if options.out else None
    files = _named_files(options.files)
    outputs.check_plot(options.plot)
    ours = journal.own_files if journal else []
    outputs.check_targets([options.out, options.plot], files.values(), options.force, ours)
    if journal:
        journal.refuse_namesakes(files)

    rows: dict[str, dict[str, Any]] = {}
    results = []  # a lone gene's, for its summary and plot
    if journal and len(files) > 1:
        rows = {name: row for name, file in files.items() if (row := journal.finished(name, file))}
    if rows:
        say(f"Resuming: {len(rows):,} of {len(files):,} files were already counted")
    waiting = {name: file for name, file in files.items() if name not in rows}
    stamps = {name: stamp(file) for name, file in waiting.items()}

    def receive(name: str, outcome: SpikeCount | str) -> None:
        rows[name] = gene_row(name, outcome)
        if journal:
            journal.add_gene(rows[name], files[name], stamps[name])
        if len(files) == 1 and isinstance(outcome, SpikeCount):
            results.append(outcome)

    with _executor(options.scheduler) as executor:
        if journal:
            journal.begin()
        run_batch(waiting, receive, settings, reading, executor, options.workers, len(files) > 1)

    table = [rows[name] for name in files]
    earlier = journal.other_rows(files) if journal else []
    outputs.write_table([COLUMNS, *(row.values() for row in table + earlier)], options.out)
    counted = [row for row in table if row["error"] is None]
    _report(table, counted, results)
    if counted and options.plot:
        if journal:
            journal.add_plot(options.plot)
        counts = [row["n_spikes"] for row in counted]
        draw = results[0].plot if results else lambda ax: count_histogram(counts, ax=ax)
        outputs.write_plot(draw, options.plot)
    return len(counted) == len(table)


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
        yield client.get_executor(pure=False)


def _report(
    table: list[dict[str, Any]], counted: list[dict[str, Any]], results: list[SpikeCount]
) -> None:
    for row in counted[:10]:
        say(describe_read(row["name"], row["n_samples"], row["n_features"], row["transform"]))
    if len(counted) > 10:
        say(f"The table gives the samples and features of the other {len(counted) - 10:,}.")
    for result in results:
        say(result)
    for row in table:
        if row["error"] is not None:
            say(f"{row['name']} failed: {row['error']}")
