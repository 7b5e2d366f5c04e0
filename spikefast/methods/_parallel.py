"""Deterministic parallel analysis (Dobriban and Owen)."""

from typing import Any

import numpy as np

from spikefast._matrix.matrix import Table, as_table
from spikefast._matrix.transforms import Transform, transformed
from spikefast._pca.decomposition import spectrum
from spikefast._pca.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._runtime.blocks import BLOCK_CELLS, as_blocks
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans
from spikefast._spikes.result import SpikeCount
from spikefast._theory.discrete import Discrete, PointMass
from spikefast._theory.psi import Psi
from spikefast.methods._call import Call


def parallel_analysis(data: Any, *, center: bool = True, transform: Transform = None) -> SpikeCount:
    """Count the eigenvalues over the edge of noise with the features' own variances.

    It needs the matrix, not just its spectrum.
    """
    return parallel_analysis_of(data, spectrum(data, center=center, transform=transform), transform)


def parallel_analysis_of(data: Any, known: Spectrum, transform: Transform) -> SpikeCount:
    """The same, for a caller that already has the data's spectrum."""
    if isinstance(data, Spectrum):
        raise TypeError("parallel analysis needs the matrix itself, for its features' variances")
    call = Call("Parallel analysis", known, known.centered, None, Context.of())
    call.settings["transform"] = transform
    if call.spectrum.rank == 0:
        return call.count_over(0.0, PointMass(0.0))
    law = Discrete(_feature_variances(as_table(data), known.centered, transform))
    return call.count_over(Psi.of_size(law, call.n, call.d).edge, law)


def _feature_variances(table: Table, center: bool, transform: Transform) -> Floats:
    """The diagonal of the covariance."""
    read, (n, d) = as_blocks(transformed(table.by_columns(), transform))
    result = np.empty(d)
    for features in spans(d, BLOCK_CELLS // n):
        block = np.empty((n, features.stop - features.start))
        read(slice(0, n), features, block)
        result[features] = block.var(axis=0, ddof=1) if center else np.square(block).mean(axis=0)
    return result
