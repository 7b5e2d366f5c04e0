"""What is done to the values before anything else. Zeros stay zeros, so sparse stays sparse.

A transform is one subclass of `Transform`, listed in `choice.TRANSFORMS`.
"""

from math import prod
from typing import ClassVar, NamedTuple

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed
from spikefast._prepare.kinds import LARGEST_LOGGED
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import BLOCK_VALUES


class GroupMeans(NamedTuple):
    """Features x groups: the mean transformed value in each group, and in the other samples."""

    inside: Floats
    outside: Floats
    n_inside: Ints
    n_outside: Ints


class Transform:
    """The values as they are. A subclass overrides `apply`, and whatever else differs."""

    name: ClassVar[str | None] = None
    """The keyword that asks for it."""
    action: ClassVar[str] = ""
    """What it does, as a clause for the notes."""
    kind: ClassVar[str] = ""
    """The kind of data for which "auto" chooses it."""
    takes_counts: ClassVar[bool] = False
    """Whether the values are reads, so that samples have depths and genes can have too few."""
    measures_genes: ClassVar[bool] = False
    """Whether the features are genes, proteins or the like, each with noise of its own. Their noise
    is then always equalized, and whatever they share is signal."""

    def __init__(self) -> None:
        self.was_automatic = False
        self.scales: Floats | None = None
        """What each feature is then multiplied by, if `fit` found that."""

    def fit(self, data: Dataset) -> Transformed:
        """Learn what `apply` needs, and transform these samples."""
        return self.apply(data)

    def apply(self, data: Dataset) -> Transformed:
        """Transform samples as the fitted ones were."""
        return Transformed(data)

    def describe(self) -> str:
        """A sentence for the notes, or none if nothing was done."""
        if self.name is None:
            return ""
        opening = f"The data look like {self.kind}, so" if self.was_automatic else "First,"
        return f'{opening} {self.action} (transform="{self.name}").'

    def log2_fold(self, means: GroupMeans, data: Dataset) -> Floats:
        """Each group's log2 fold change over the other samples.

        Values that could be logs are taken to be on a log2 scale, so it is the means' difference.
        """
        low, high = data.extent
        if low < 0 or high <= LARGEST_LOGGED:
            return means.inside - means.outside
        n = data.shape[0]
        overall = (means.inside * means.n_inside + means.outside * means.n_outside) / n
        least = overall / (2 * n)  # so that an absent gene has a finite fold
        return np.log2(np.maximum(means.inside, least) / np.maximum(means.outside, least))


class Log10(Transform):
    """log10(x + 1), as Choi and Marron take it of coverage."""

    name = "log10"
    action = "log10(x + 1) was taken"
    kind = "coverage"

    def apply(self, data: Dataset) -> Transformed:
        data.refuse_negative("log10 needs counts, none negative")
        dtype = data.values.dtype
        n_levels = data.extent[1] + 1
        can_index = dtype.kind in "iu" and dtype != np.uint64
        if can_index and n_levels <= min(prod(data.shape) / 4, BLOCK_VALUES):
            logs = np.log10(np.arange(n_levels) + 1)  # a table is several times quicker
            return Transformed(data, lambda chunk, _: logs.take(chunk.values, mode="clip"))
        return Transformed(data, lambda chunk, _: np.log10(np.add(chunk.values, 1.0, dtype=float)))

    def log2_fold(self, means: GroupMeans, data: Dataset) -> Floats:
        return (means.inside - means.outside) * np.log2(10)


class Standardize(Transform):
    """Each feature over its standard deviation."""

    name = "standardize"
    action = "each feature was scaled to variance 1"

    def fit(self, data: Dataset) -> Transformed:
        transformed = self.apply(data)
        self.scales = unit_scales(transformed)
        return transformed


def unit_scales(transformed: Transformed) -> Floats:
    """One over each feature's standard deviation, or 0 for a constant feature."""
    _, variances, _, is_constant = transformed.moments
    underflowed = np.flatnonzero((variances < 1e-300) & ~is_constant)
    if len(underflowed):
        name = transformed.data.feature(underflowed[0])
        raise ValueError(f"the variance of feature {name!r} underflows: multiply it by a constant")
    return np.power(np.where(is_constant, np.inf, variances), -0.5)
