"""What is done to the values before anything else.

A missing value stays NaN. Zeros stay zeros, so sparse stays sparse, except under "log-intensity".
A transform is one subclass of `Transform`, listed in `choice.TRANSFORMS`.
"""

from math import prod
from typing import ClassVar

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.tiling import Tile
from spikefast._data.transformed import Transformed
from spikefast._prepare.folds import FoldRule, GroupMeans, fold_rule, log2_ratio, unlogged
from spikefast._prepare.kinds import COVERAGE
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import BLOCK_VALUES


class Transform:
    """The values as they are. A subclass overrides `apply`, and whatever else differs."""

    name: ClassVar[str | None] = None
    """The keyword that asks for it."""
    action: ClassVar[str] = "the values were left as they are"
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
        self.doubt = ""
        """A sentence on what else "auto" could have taken the data for."""
        self.scales: Floats | None = None
        """What each feature is then multiplied by, if `fit` found that."""

    def fit(self, data: Dataset) -> Transformed:
        """Learn what `apply` needs, and transform these samples."""
        return self.apply(data)

    def apply(self, data: Dataset) -> Transformed:
        """Transform samples as the fitted ones were."""
        return Transformed(data)

    def describe(self) -> str:
        """What was done and why, for the notes."""
        keyword = "transform=None" if self.name is None else f'transform="{self.name}"'
        if not self.was_automatic:
            opening = "As asked,"
        elif self.kind:
            opening = f"The data look like {self.kind}, so"
        else:
            opening = "The data are not clearly counts, intensities or coverage, so"
        return f"{opening} {self.action} ({keyword}). {self.doubt}".strip()

    def fold_rule(self, data: Dataset) -> FoldRule:
        """How means of the transformed values give a fold, with a note on what that assumes."""
        return fold_rule(data)

    def log2_fold(self, means: GroupMeans, data: Dataset) -> Floats:
        """Each group's log2 fold change over the other samples, or NaN where there is none."""
        return self.fold_rule(data).log2_fold(means)

    def difference(self, means: GroupMeans, features: Ints) -> Floats:
        """Each group's mean less that of the other samples, in this transform's units."""
        return means.inside - means.outside


class Log10(Transform):
    """log10(x + 1), as Choi and Marron take it of coverage."""

    name = "log10"
    action = "log10(x + 1) was taken"
    kind = COVERAGE

    def apply(self, data: Dataset) -> Transformed:
        data.refuse_negative("log10 needs counts, none negative")
        dtype = data.values.dtype
        n_levels = data.extent[1] + 1
        can_index = dtype.kind in "iu" and dtype != np.uint64
        if can_index and n_levels <= min(prod(data.shape) / 4, BLOCK_VALUES):
            logs = np.log10(np.arange(n_levels) + 1)  # a table is several times quicker
            return Transformed(data, lambda chunk, _: logs.take(chunk.values, mode="clip"))
        return Transformed(data, lambda chunk, _: np.log10(np.add(chunk.values, 1.0, dtype=float)))

    def fold_rule(self, data: Dataset) -> FoldRule:
        return FoldRule(lambda means: log2_ratio(unlogged(means, base=10)))


class Standardize(Transform):
    """Each feature over its standard deviation."""

    name = "standardize"
    action = "each feature was scaled to variance 1"

    def fit(self, data: Dataset) -> Transformed:
        transformed = self.apply(data)
        self.scales = unit_scales(transformed)
        return transformed

    def difference(self, means: GroupMeans, features: Ints) -> Floats:
        assert self.scales is not None
        return (means.inside - means.outside) * self.scales[features, None]


def unit_scales(transformed: Transformed) -> Floats:
    """One over each feature's standard deviation, or 0 for a constant feature."""
    _, variances, _, is_constant = transformed.moments
    underflowed = np.flatnonzero((variances < 1e-300) & ~is_constant)
    if len(underflowed):
        name = transformed.data.feature(underflowed[0])
        raise ValueError(f"the variance of feature {name!r} underflows: multiply it by a constant")
    return np.power(np.where(is_constant, np.inf, variances), -0.5)


def observed_means(transformed: Transformed) -> tuple[Floats, Floats]:
    """Each feature's mean over its observed values, or NaN if it has none, and their number."""

    def add(tile: Tile, sums: Floats) -> None:
        chunk = transformed.read(*tile)
        is_missing = np.isnan(chunk.values)
        sums[:, 0] += chunk.column_sums(np.where(is_missing, 0, chunk.values))
        sums[:, 1] += chunk.height - chunk.column_sums(is_missing)

    sums, n_observed = transformed.data.tiling.sum(add, axis=1, width=2).T
    return sums / np.where(n_observed > 0, n_observed, np.nan), n_observed
