"""One entry of a batch: a matrix, a path or a loader."""

import os
from typing import Any, Literal

import numpy as np

from spikefast._matrix.matrix import as_table
from spikefast._matrix.transforms import Transform
from spikefast._spikes.count import count_spikes
from spikefast._spikes.result import SpikeCount


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def load(
    source: Any, transform: Transform | Literal["auto"], reading: dict[str, Any]
) -> tuple[Any, Transform]:
    """The data and their transform. "auto" is log10 for a file of counts, none for a matrix."""
    if callable(source):
        source = source()
    if not is_path(source):
        return source, None if transform == "auto" else transform
    from spikefast.io import read_matrix

    data = read_matrix(source, **reading)
    if transform != "auto":
        return data, transform
    table = as_table(data)
    table.refuse_non_finite()
    if table.stored.dtype.kind == "f" or table.stored.min(initial=0) < 0:
        table.refuse_cells(
            lambda cells: (cells < 0) | (cells != np.rint(cells)),
            'say which transform this file needs ("log10", "log-normalize" or none), '
            "since it does not hold whole read counts",
        )
    return data, "log10"


def count_source(source: Any, options: dict[str, Any], reading: dict[str, Any]) -> SpikeCount | str:
    """The count, or the cause of its failure. It may run in another process."""
    try:
        data, transform = load(source, options["transform"], reading)
        return count_spikes(data, **{**options, "transform": transform})
    except Exception as error:
        return describe_failure(error)


def describe_failure(error: BaseException) -> str:
    is_plain = type(error) in (ValueError, TypeError) and str(error)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"
