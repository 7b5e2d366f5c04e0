"""From the command line to data."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from spikefast._data.annotations import in_memory, match_rows
from spikefast._data.dataset import Dataset
from spikefast._data.inputs import as_dataset
from spikefast._runtime.context import Context
from spikefast.io import read_matrix, read_samples
from spikefast.io._files import WORKBOOK, has_suffix
from spikefast.io._report import describe_reading
from spikefast.io._single_cell import GENES
from spikefast.io._stored import open_cells

READING = (
    "name_column",
    "sample_columns",
    "drop_columns",
    "keep_columns",
    "drop_rows",
    "keep_rows",
    "missing_values",
    "header",
    "sheet",
    "decimal",
    "encoding",
    "feature_type",
)


def reading_options(options: Namespace) -> dict[str, Any]:
    """Only what was given, so that a journal need not know of the rest."""
    given = {name: value for name in READING if (value := getattr(options, name)) not in (None, "")}
    given |= {"feature_type": None} if options.feature_type == "all" else {}
    return {"features_in_rows": options.features_in_rows, "layer": options.layer, **given}


def preparation(options: Namespace) -> dict[str, Any]:
    """The three keywords that prepare a matrix."""
    covariates = None if options.covariates is None else read_sheet(options.covariates, options)
    if covariates is not None:
        kinds = [
            f"{name} ({'a number' if column.dtype.kind in 'iuf' else f'{column.nunique()} levels'})"
            for name, column in covariates.items()
        ]
        say(f"Covariates: {', '.join(kinds)}")
    return {
        "transform": None if options.transform == "none" else options.transform,
        "covariates": covariates,
        "equalize": options.equalize,
    }


def read_sheet(path: Path, options: Namespace, quietly: bool = False) -> Any:
    """A table of samples. It always has a header, so --no-header is not about it."""
    table = read_samples(
        path,
        header=options.header or None,
        sheet=options.samples_sheet if has_suffix(path, WORKBOOK) else None,
        decimal=options.decimal,
        encoding=options.encoding,
    )
    if (reading := describe_reading(table)) and not quietly:
        say(f"{path.name}: {reading}")
    return table


@contextmanager
def open_one(options: Namespace) -> Iterator[Dataset]:
    """The command's matrix. That of a large file of single cells stays on disk."""
    samples = None if options.samples is None else read_sheet(options.samples, options)
    reading, context = reading_options(options), Context.of(options.seed, options.workers)
    is_plain = not (options.features_in_rows or options.sample_columns or options.drop_rows)
    kind = reading.get("feature_type", GENES)
    with open_cells(options.file, options.layer, kind) if is_plain else nullcontext() as data:
        matrix = None if data is None else as_dataset(data, context)
        # Only a matrix in memory may have missing values.
        if matrix is None or (not matrix.is_sparse and matrix.has_nan):
            data = read_matrix(options.file, samples=samples, **reading)
            matrix = as_dataset(data, context)
        say(describe_read(options.file.name, *matrix.shape))
        if description := describe_reading(data):
            say(f"{options.file.name}: {description}")
        yield matrix


def read_sample_table(options: Namespace, matrix: Dataset) -> Any:
    """What is known of the samples, in their order, or None.

    It is the table of --samples. Without that, it is the covariates and an AnnData's obs.
    """
    path = options.samples or options.covariates
    obs = None if options.samples else in_memory(matrix.annotations)
    if path is None:
        return obs
    table = read_sheet(path, options, quietly=True)  # it has been described before
    table = match_rows(table, matrix.sample_names, f"the columns of {path.name}")
    if len(table) != matrix.shape[0]:
        raise ValueError(f"{path.name} must have one row for each of the {matrix.shape[0]} samples")
    return table if obs is None else obs.assign(**table.set_axis(obs.index))


def choose_groupings(options: Namespace, table: Any) -> list[Any]:
    """The columns that --color and --shape name."""
    names = options.color, options.shape
    for name in filter(None, names):
        if table is None or name not in table:
            raise ValueError(f"no table of samples has a column {name!r}: give one with --samples")
    return [name and table[name] for name in names]


def describe_read(name: str, n_samples: int, n_features: int, transform: str = "none") -> str:
    ending = "" if transform == "none" else f", and applied {transform}"
    return f"{name}: read {n_samples} samples and {n_features} features{ending}"


def say(message: object) -> None:
    print(message, file=sys.stderr)
