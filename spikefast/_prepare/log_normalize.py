"""The transform for gene counts: the expected log of each count, were all samples equally deep.

If each read is kept with the chance p, a count x becomes t(x, p) = E H(Binomial(x, p)), where the
harmonic number H is a logarithm that is 0 at 0. Its mean is the same at every depth.
"""

from functools import partial

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed
from spikefast._prepare.folds import FoldRule, GroupMeans
from spikefast._prepare.kinds import COUNTS, check_counts, is_in_reads, one_read
from spikefast._prepare.transforms import Transform, observed_means
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import Chunk
from spikefast._runtime.context import Context
from spikefast._runtime.kernel_checks import LARGEST_COUNT

# Samples are thinned to the 2% quantile of the depths, or further if the shallowest would have to
# be raised by over 1.3, which is noisy. A failed library takes the rest down at most fourfold.
SHALLOW_QUANTILE, MOST_RAISED, MOST_LOWERED = 0.02, 1.3, 4
FEWEST_SEEN = 3  # a gene with reads in fewer samples could only make those samples look noisy


class LogNormalize(Transform):
    """t(x, p), with each sample's p the one at which its logs add up to the median sample's sum.

    That is steadier than the library's size, which a few large genes can move. Depths come from
    all genes, masked or not. A sample with missing values is held to the part of that sum which its
    observed genes usually have. Proportions and the like are first turned back into reads.
    """

    name = "log-normalize"
    action = "the counts were log-normalized to one depth"
    kind = COUNTS
    takes_counts = True
    measures_genes = True

    def __init__(self, depths: Floats | None = None) -> None:
        """Depths that the user gives are taken as they are."""
        super().__init__()
        self.depths = depths
        self.log_total = 0.0
        self.raised_shares = np.empty(0)
        """Those of the fitted samples that had to be raised by over MOST_RAISED."""
        self.unit: float | None = 1.0
        """The value of one read, or None if each sample has its own."""
        self.mean_logs = np.empty(0)
        """Each gene's mean over the fitted samples in which it was observed."""

    def fit(self, data: Dataset) -> Transformed:
        whole = data.with_all_features
        check_counts(whole, any_unit=self.depths is None)
        self.unit = 1.0 if self.depths is not None else _common_unit(whole)
        units = _units(whole, self.unit)
        if not whole.totals.any():
            shares = np.ones(data.shape[0])
        elif self.depths is not None:
            shares = _shares_by_depth(self.depths)
        else:
            shares = self._fit_shares(whole, units)
        self.raised_shares = shares[shares > MOST_RAISED]
        logs = _logs(data, units, shares)
        if not whole.has_nan:
            self.mean_logs = logs.moments.means
        self.scales = _gene_scales(logs)
        return logs

    def apply(self, data: Dataset) -> Transformed:
        """A sample that is too shallow to raise stays under the fitted depth.

        A fitted one is known by its share, and is raised as it was.
        """
        assert self.depths is None, "the user's depths are those of the fitted samples alone"
        check_counts(data, any_unit=self.unit != 1)
        data.refuse_empty_samples()
        units = _units(data, self.unit)
        shares = self._shares_at(data, units, self.log_total)
        is_fitted = np.zeros(len(shares), bool)
        for i in np.flatnonzero(shares > MOST_RAISED):
            is_fitted[i] = (abs(self.raised_shares / shares[i] - 1) < 1e-8).any()
        return _logs(data, units, np.where(is_fitted, shares, shares.clip(max=MOST_RAISED)))

    def at_log_total(self, data: Dataset, log_total: float) -> Transformed:
        """At another depth than the fitted one."""
        units = _units(data, self.unit)
        return _logs(data, units, self._shares_at(data, units, log_total))

    def log_totals(self, logs: Transformed) -> Floats:
        """Each sample's sum of logs, as it would be were no gene missing."""

        def add(chunk: Chunk, rows: slice) -> Floats:
            assert logs.value_map is not None
            return chunk.row_sums(logs.value_map(chunk, rows))

        if not logs.data.has_nan:
            return np.concatenate(logs.data.tiling.map_bands(add))
        sums = [np.nansum(logs.read(rows).toarray(), axis=1) for rows in logs.data.tiling.bands]
        return np.concatenate(sums) / _observed_parts(logs.data, self.mean_logs)

    def describe(self) -> str:
        if self.unit == 1:
            return super().describe()
        source = "each sample's" if self.unit is None else "the"
        unit = f"They are not whole numbers, so {source} smallest values were taken as one read."
        return f"{super().describe()} {unit}"

    def fold_rule(self, data: Dataset) -> FoldRule:
        return FoldRule(_log2_fold)

    def _fit_shares(self, data: Dataset, units: Floats) -> Floats:
        """Set the common depth from the libraries' sizes, and find each sample's share for it."""
        sizes = data.totals / units
        if data.has_nan:
            sizes = sizes / _observed_parts(data, observed_means(_reads(data, units))[0])
        by_library_size = _logs(data, units, _shares_by_depth(sizes))
        if data.has_nan:
            self.mean_logs, _ = observed_means(by_library_size)
        self.log_total = float(np.median(self.log_totals(by_library_size)[sizes > 0]))
        return self._shares_at(data, units, self.log_total)

    def _shares_at(self, data: Dataset, units: Floats, log_total: float) -> Floats:
        """The share of each sample's reads at which its logs have this sum."""
        if not (log_total and data.totals.any()):
            return np.ones(data.shape[0])
        guesses = _shares_by_depth(data.totals / units)
        has_nan = data.has_nan
        targets = log_total * _observed_parts(data, self.mean_logs)

        def solve(chunk: Chunk, rows: slice) -> Floats:
            solve_shares = data.context.loops.solve_shares
            reads = _in_reads(chunk, units[rows])
            reads = reads.with_values(np.ascontiguousarray(reads.values, float))
            if not has_nan:
                return solve_shares(reads, guesses[rows], log_total)
            samples = np.nan_to_num(reads.toarray())  # a zero adds nothing to a sum of logs
            shares = [
                solve_shares(Chunk.of(sample[None]), np.array([guess]), target)
                for sample, guess, target in zip(samples, guesses[rows], targets[rows], strict=True)
            ]
            return np.concatenate(shares)

        return np.concatenate(data.tiling.map_bands(solve))


def as_reads(data: Dataset) -> Transformed:
    """The counts in reads, even if they were given as proportions or per million."""
    whole = data.with_all_features
    unit = _common_unit(whole)
    return Transformed(data) if unit == 1 else _reads(data, _units(whole, unit))


def _common_unit(data: Dataset) -> float | None:
    """The value of one read, or None if each sample's smallest values are its own single reads.

    They are where some genes have no reads. Without zeros, the table's least value has to do.
    """
    if is_in_reads(data):
        return 1.0
    return None if (data.preview == 0).any() else float(np.nanmin(data.preview))


def _units(data: Dataset, common_unit: float | None) -> Floats:
    """The value of one read in each sample."""
    if common_unit is not None:
        return np.full(data.shape[0], common_unit)

    def find(chunk: Chunk, _: slice) -> list[float]:
        return [one_read(sample) for sample in np.split(chunk.values, chunk.starts[1:-1])]

    units = np.concatenate(data.tiling.map_bands(find))
    return np.maximum(units, data.totals / LARGEST_COUNT)


def _reads(data: Dataset, units: Floats) -> Transformed:
    return Transformed(data, lambda chunk, rows: _in_reads(chunk, units[rows]).values.astype(float))


def _in_reads(chunk: Chunk, units: Floats) -> Chunk:
    if (units == 1).all():
        return chunk
    return chunk.with_values(chunk.values / np.repeat(units, np.diff(chunk.starts)))


def _observed_parts(data: Dataset, means: Floats) -> Floats:
    """The part of the sum of the genes' means that lies in each sample's observed genes."""
    if not (data.has_nan and np.nansum(means)):
        return np.ones(data.shape[0])
    weights = np.nan_to_num(means) / np.nansum(means)

    def add(chunk: Chunk, _: slice) -> Floats:
        return np.where(np.isnan(chunk.toarray()), 0, weights).sum(axis=1)

    parts = np.concatenate(data.tiling.map_bands(add))
    return np.where(parts > 0, parts, 1)


def _shares_by_depth(depths: Floats) -> Floats:
    """The share of each sample's reads that brings it to a depth near the shallowest ones'."""
    has_reads = depths > 0
    least, shallow = np.quantile(depths[has_reads], [0, SHALLOW_QUANTILE])
    common_depth = np.clip(MOST_RAISED * least, shallow / MOST_LOWERED, shallow)
    return common_depth / np.where(has_reads, depths, depths.max())


def _logs(data: Dataset, units: Floats, shares: Floats) -> Transformed:
    return Transformed(data, partial(_expected_logs, data.context, data.has_nan, units, shares))


def _expected_logs(
    context: Context, has_nan: bool, units: Floats, shares: Floats, chunk: Chunk, rows: slice
) -> Floats:
    reads = _in_reads(chunk, units[rows])
    if not has_nan:
        return context.loops.log_normalize(reads, shares[rows])
    logs = context.loops.log_normalize(reads.with_values(np.nan_to_num(reads.values)), shares[rows])
    return np.where(np.isnan(reads.values), np.nan, logs)


def _gene_scales(logs: Transformed) -> Floats:
    """1 for each gene that is kept, and 0 for one that is seen too seldom."""
    fewest = min(FEWEST_SEEN, logs.data.shape[0] // 2)
    return (logs.moments.n_nonzero >= fewest).astype(float)


def _log2_fold(means: GroupMeans) -> Floats:
    """log2 of the ratio of the mean counts at the common depth."""
    # Half a read is added to each side, so that an absent gene has a finite fold.
    inside = _mean_count(means.inside) + 0.5 / means.n_inside
    outside = _mean_count(means.outside) + 0.5 / np.maximum(means.n_outside, 1)
    folds = np.log2(inside / outside)
    # That half read must not turn a fold's sign.
    differences = means.inside - means.outside
    return np.where(folds * differences > 0, folds, differences / np.log(2))


def _mean_count(logs: Floats) -> Floats:
    """The Poisson mean m whose expected harmonic number, log m + E1(m) + gamma, is this."""
    from scipy.special import exp1

    means = np.geomspace(1e-6, 40, 400)  # past these, E1 is under rounding
    expected_logs = np.log(means) + exp1(means) + np.euler_gamma
    from_table = np.interp(logs, expected_logs, means, left=0)
    return np.where(logs > expected_logs[-1], np.exp(logs - np.euler_gamma), from_table)
