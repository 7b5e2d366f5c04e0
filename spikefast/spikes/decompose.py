"""From a matrix to its Spectrum."""

from typing import Any

import numpy as np

from spikefast._base.arrays import Floats
from spikefast._base.table import BLOCK_CELLS, Table, as_table
from spikefast._base.threads import spans
from spikefast._engine import Backend, Engine
from spikefast.spikes.redundancy import equal_rows, flat_rows
from spikefast.spikes.spectrum import Spectrum
from spikefast.spikes.transforms import Transform, block_reader

LARGEST_ORDER = 30_000  # its Gram matrix takes 7 GB


def spectrum(
    data: Any,
    *,
    center: bool = True,
    transform: Transform = None,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Spectrum:
    """The eigenvalues of the covariance of a samples x features array or DataFrame.

    `transform="log10"` takes log10(x + 1) first. `"log-normalize"` scales each sample to the median
    depth and takes log(x + 1). The data are read in blocks, and never copied whole or changed.
    """
    return as_spectrum(data, center, transform, Engine(0, workers, backend))


def as_spectrum(data: Any, center: bool, transform: Transform, engine: Engine) -> Spectrum:
    """Pass a Spectrum through, or compute one."""
    if not isinstance(data, Spectrum):
        return _decompose(as_table(data), bool(center), transform, engine)
    if transform is not None:
        raise ValueError("a Spectrum cannot be transformed: pass the transform to spectrum()")
    if data.centered and not center:
        raise ValueError("center=False does not fit a Spectrum with centered=True")
    return data


def feature_variances(table: Table, center: bool, transform: Transform) -> Floats:
    """The diagonal of the covariance."""
    n, d = table.values.shape
    read, result = block_reader(table, transform), np.empty(d)
    for features in spans(d, BLOCK_CELLS // n):
        block = np.empty((n, features.stop - features.start))
        read(slice(0, n), features, block)
        result[features] = block.var(axis=0, ddof=1) if center else np.square(block).mean(axis=0)
    return result


def _decompose(table: Table, center: bool, transform: Transform, engine: Engine) -> Spectrum:
    values = table.values
    n, d = values.shape
    if min(n, d) > LARGEST_ORDER:
        raise ValueError(f"a {n:,} x {d:,} matrix is too large: one side may be {LARGEST_ORDER:,}")
    read = block_reader(table, transform)
    scatter = engine.kernels.scatter_eigenvalues(read, (n, d), center, engine.workers)
    if not np.isfinite(scatter).all():
        table.refuse_non_finite()
        raise ValueError("the data's variance overflows: divide the data by a constant")
    # Scaling by depth leaves only the zero features constant.
    has_levels = center and transform != "log-normalize"
    n_constant = len(flat_rows(values.T, values[0] if has_levels else 0))
    if scatter[0] < 1e-280 and n_constant < d and transform != "log-normalize":
        raise ValueError("the data's variance underflows: multiply the data by a constant")

    empty = flat_rows(values)
    groups = [group for group in equal_rows(values) if values[group[0]].any()]
    return Spectrum(
        scatter[: n - center] / (n - center),
        n_samples=n,
        n_features=d,
        centered=center,
        empty_samples=tuple(map(table.sample, empty)),
        duplicated_samples=tuple(tuple(map(table.sample, group)) for group in groups),
        n_constant_features=n_constant,
    )
