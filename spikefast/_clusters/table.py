"""The table that is clustered: its distinct samples, their depths, and the genes worth testing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters.options import ClusterOptions
from spikefast._data.annotations import match_rows
from spikefast._data.dataset import Dataset
from spikefast._data.redundancy import are_true_groups, identical_samples
from spikefast._prepare.choice import choose_transform
from spikefast._prepare.covariates import Covariates
from spikefast._prepare.kinds import check_counts
from spikefast._prepare.log_normalize import LogNormalize, as_reads
from spikefast._prepare.missing import Gaps
from spikefast._prepare.transforms import Transform
from spikefast._runtime.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Table:
    data: Dataset
    """It may have left out copies of a sample."""
    transform: Transform
    covariates: Covariates | None
    is_tested: Mask
    """The genes that vary, and have enough reads."""
    depths: Floats
    """The samples' relative depths: all 1 for continuous data."""
    originals: Ints
    """For each of the user's samples, the row of `data` that is the first copy of it."""

    @cached_property
    def genes(self) -> Ints:
        """The positions of the tested genes."""
        return np.flatnonzero(self.is_tested)

    @property
    def has_every_sample(self) -> bool:
        return len(self.originals) == self.data.shape[0]

    @property
    def row_originals(self) -> Ints:
        """For each row of `data`, the first row that is the same."""
        return self.originals if self.has_every_sample else np.arange(self.data.shape[0])

    @property
    def rows(self) -> Ints:
        """Where each of the user's samples is in `data`."""
        return np.arange(len(self.originals)) if self.has_every_sample else self.originals


def make_table(data: Dataset, options: ClusterOptions) -> Table:
    """Check the data for the screen, and leave out what cannot be tested."""
    n = data.shape[0]
    if options.n_clusters is not None and options.n_clusters > n:
        raise ValueError(
            f"more clusters than samples: n_clusters is {options.n_clusters}, for {n} samples"
        )
    transform = _choose_transform(data, options)
    if transform.takes_counts:
        any_unit = options.screen == "auto" and options.size_factors is None
        check_counts(data, 'use screen="auto" and transform="auto"', any_unit)
    # A transform may find missing values of its own, such as intensities of zero.
    values = as_reads(data) if transform.takes_counts else transform.fit(data)
    moments = values.moments
    is_tested = ~moments.is_constant
    if values.has_nan:
        if options.screen != "auto" or options.embedding != "pca":
            raise ValueError(
                "the papers' screens and embeddings cannot take missing values (NaN): "
                "use the default ones"
            )
        is_tested &= Gaps.of(values, None).is_seen_enough
    depths = np.ones(n)
    if transform.takes_counts:
        depths = _relative_depths(data, options.size_factors)
        is_tested &= moments.means * n >= options.min_reads - 1e-6
        if not is_tested.any():
            raise ValueError(
                f"no gene varies between samples and has min_reads={options.min_reads} reads"
            )
    elif options.size_factors is not None or options.embedding == "log":
        raise ValueError('size_factors and embedding="log" are for counts, not continuous data')
    elif not is_tested.any():
        raise ValueError("no feature varies between samples")
    covariates = None
    if options.covariates is not None:
        covariates = Covariates.fit(options.covariates, data, center=True)
    table = Table(data, transform, covariates, is_tested, depths, np.arange(n))
    table = _without_copies(table, options.n_clusters or 1)
    if options.size_factors is not None:
        table = replace(table, transform=LogNormalize(table.depths))
    return table


def _choose_transform(data: Dataset, options: ClusterOptions) -> Transform:
    """The papers' screens imply the kind of data, and so do size factors."""
    name = options.transform
    if options.screen != "auto":
        implied = LogNormalize.name if options.screen == "nb" else None
        if name not in ("auto", implied):
            raise ValueError(
                f'screen="{options.screen}" takes the values as they are, with no transform'
            )
        name = implied
    elif name == "auto" and options.size_factors is not None:
        name = LogNormalize.name
    return choose_transform(data, name)


def _relative_depths(data: Dataset, size_factors: ArrayLike | None) -> Floats:
    """Each sample's depth over the mean depth: from the library sizes, or the user's own."""
    totals = data.with_all_features.totals
    data.refuse_empty_samples()
    if size_factors is None:
        return totals / totals.mean()
    if hasattr(size_factors, "iloc"):
        size_factors = match_rows(size_factors, data.sample_names, "size_factors")
    factors = np.asarray(size_factors, dtype=float)
    if factors.shape != totals.shape or not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(
            f"size_factors must be {len(totals)} positive numbers, one for each sample"
        )
    return factors / factors.mean()


def _without_copies(table: Table, n_clusters: int) -> Table:
    """A sample and its copy agree in every gene, which would make them a cluster with markers."""
    sets = identical_samples(table.data)
    if not sets:
        return table
    n = table.data.shape[0]
    keys = np.arange(n)
    for members in sets:
        keys[members] = members[0]
    columns = np.empty((n, 0))
    if table.covariates is not None:  # copies that differ in these differ once they are removed
        columns = table.covariates.columns
    _, firsts, set_of, sizes = np.unique(
        np.column_stack([keys, columns]),
        axis=0,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    originals = firsts[set_of.ravel()]
    kept = np.sort(firsts)
    if len(kept) < n_clusters or are_true_groups(sizes.tolist(), n):
        return replace(table, originals=originals)
    return replace(
        table,
        data=table.data.select_samples(kept),
        covariates=None if table.covariates is None else table.covariates.select_samples(kept),
        depths=table.depths[kept],
        originals=np.searchsorted(kept, originals),
    )
