"""From the command line to data."""

import sys
from argparse import Namespace
from typing import Any

from spikefast._data.annotations import in_memory, match_rows
from spikefast._data.dataset import Dataset
from spikefast._data.inputs import as_dataset
from spikefast._runtime.context import Context
from spikefast.io import read_matrix, read_samples
from spikefast.io._read import describe_reading


def reading_options(options: Namespace) -> dict[str, Any]:
    """Only what was given, so that a journal need not know of the rest."""
    names = "name_column", "drop_columns", "keep_columns", "decimal", "feature_type"
    given = {name: getattr(options, name) for name in names if getattr(options, name)}
    given |= {"feature_type": None} if options.feature_type == "all" else {}
    return {"features_in_rows": options.features_in_rows, "layer": options.layer, **given}


def preparation(options: Namespace) -> dict[str, Any]:
    """The three keywords that prepare a matrix."""
    covariates = (
        None
        if options.covariates is None
        else read_samples(options.covariates, decimal=options.decimal)
    )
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


def read_one(options: Namespace) -> Dataset:
    data = read_matrix(options.file, **reading_options(options))
    matrix = as_dataset(data, Context.of(options.seed, options.workers))
    say(describe_read(options.file.name, *matrix.shape))
    if reading := describe_reading(data):
        say(f"{options.file.name}: {reading}")
    return matrix


def read_sample_table(options: Namespace, matrix: Dataset) -> Any:
    """What is known of the samples, in their order, or None.

    It is the table of --samples. Without that, it is the covariates and an AnnData's obs.
    """
    path = options.samples or options.covariates
    obs = None if options.samples else in_memory(matrix.annotations)
    if path is None:
        return obs
    table = read_samples(path, decimal=options.decimal)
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
