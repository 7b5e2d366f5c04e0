"""The transform for gene counts: the expected log of each count, were all samples equally deep.

If each read is kept with the chance p, a count x becomes t(x, p) = E H(Binomial(x, p)), where the
harmonic number H is a logarithm that is 0 at 0. Its mean is the same at every depth.
"""

from functools import partial

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.transformed import Transformed
from spikefast._prepare.kinds import check_counts
from spikefast._prepare.transforms import GroupMeans, Transform
from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import Chunk
from spikefast._runtime.context import Context

# Samples are thinned to the 2% quantile of the depths, or further if the shallowest would have to
# be raised by over 1.3, which is noisy. A failed library takes the rest down at most fourfold.
SHALLOW_QUANTILE, MOST_RAISED, MOST_LOWERED = 0.02, 1.3, 4
FEWEST_SEEN = 3  # a gene with reads in fewer samples could only make those samples look noisy


class LogNormalize(Transform):
    """t(x, p), with each sample's p the one at which its logs add up to the median sample's sum.

    That is steadier than the library's size, which a few large genes can move. Depths come from
    all genes, masked or not.
    """

    name = "log-normalize"
    action = "the counts were log-normalized to one depth"
    kind = "gene counts"
    takes_counts = True
    measures_genes = True

    def __init__(self, depths: Floats | None = None) -> None:
        """Depths that the user gives are taken as they are."""
        super().__init__()
        self.depths = depths
        self.log_total = 0.0
        self.raised_shares = np.empty(0)
        """Those of the fitted samples that had to be raised by over MOST_RAISED."""

    def fit(self, data: Dataset) -> Transformed:
        whole = data.with_all_features
        check_counts(whole)
        if not whole.totals.any():
            shares = np.ones(data.shape[0])
        elif self.depths is not None:
            shares = _shares_by_depth(self.depths)
        else:
            by_library_size = log_totals(_logs(whole, _shares_by_depth(whole.totals)))
            self.log_total = float(np.median(by_library_size[whole.totals > 0]))
            shares = _shares_at(whole, self.log_total)
        self.raised_shares = shares[shares > MOST_RAISED]
        logs = _logs(data, shares)
        self.scales = _gene_scales(logs)
        return logs

    def apply(self, data: Dataset) -> Transformed:
        """A sample that is too shallow to raise stays under the fitted depth.

        A fitted one is known by its share, and is raised as it was.
        """
        assert self.depths is None, "the user's depths are those of the fitted samples alone"
        check_counts(data)
        data.refuse_empty_samples()
        shares = _shares_at(data, self.log_total)
        is_fitted = np.zeros(len(shares), bool)
        for i in np.flatnonzero(shares > MOST_RAISED):
            is_fitted[i] = (abs(self.raised_shares / shares[i] - 1) < 1e-8).any()
        return _logs(data, np.where(is_fitted, shares, shares.clip(max=MOST_RAISED)))

    def at_log_total(self, data: Dataset, log_total: float) -> Transformed:
        """At another depth than the fitted one."""
        return _logs(data, _shares_at(data, log_total))

    def log2_fold(self, means: GroupMeans, data: Dataset) -> Floats:
        """log2 of the ratio of the mean counts at the common depth."""
        # Half a read is added to each side, so that an absent gene has a finite fold.
        inside = _mean_count(means.inside) + 0.5 / means.n_inside
        outside = _mean_count(means.outside) + 0.5 / np.maximum(means.n_outside, 1)
        folds = np.log2(inside / outside)
        # That half read must not turn a fold's sign.
        differences = means.inside - means.outside
        return np.where(folds * differences > 0, folds, differences / np.log(2))


def log_totals(logs: Transformed) -> Floats:
    """Each sample's sum."""

    def add(chunk: Chunk, rows: slice) -> Floats:
        assert logs.value_map is not None
        return chunk.row_sums(logs.value_map(chunk, rows))

    return np.concatenate(logs.data.tiling.map_bands(add))


def _shares_at(data: Dataset, log_total: float) -> Floats:
    """The share of each sample's reads at which its logs have this sum."""
    if not (log_total and data.totals.any()):
        return np.ones(data.shape[0])
    guesses = _shares_by_depth(data.totals)

    def solve(chunk: Chunk, rows: slice) -> Floats:
        doubles = chunk.with_values(np.ascontiguousarray(chunk.values, float))
        return data.context.loops.solve_shares(doubles, guesses[rows], log_total)

    return np.concatenate(data.tiling.map_bands(solve))


def _shares_by_depth(depths: Floats) -> Floats:
    """The share of each sample's reads that brings it to a depth near the shallowest ones'."""
    has_reads = depths > 0
    least, shallow = np.quantile(depths[has_reads], [0, SHALLOW_QUANTILE])
    common_depth = np.clip(MOST_RAISED * least, shallow / MOST_LOWERED, shallow)
    return common_depth / np.where(has_reads, depths, depths.max())


def _logs(data: Dataset, shares: Floats) -> Transformed:
    return Transformed(data, partial(_expected_logs, data.context, shares))


def _expected_logs(context: Context, shares: Floats, chunk: Chunk, rows: slice) -> Floats:
    return context.loops.log_normalize(chunk, shares[rows])


def _gene_scales(logs: Transformed) -> Floats:
    """1 for each gene that is kept, and 0 for one that is seen too seldom."""
    fewest = min(FEWEST_SEEN, logs.data.shape[0] // 2)
    return (logs.moments.n_nonzero >= fewest).astype(float)


def _mean_count(logs: Floats) -> Floats:
    """The Poisson mean m whose expected harmonic number, log m + E1(m) + gamma, is this."""
    from scipy.special import exp1

    means = np.geomspace(1e-6, 40, 400)  # past these, E1 is under rounding
    expected_logs = np.log(means) + exp1(means) + np.euler_gamma
    from_table = np.interp(logs, expected_logs, means, left=0)
    return np.where(logs > expected_logs[-1], np.exp(logs - np.euler_gamma), from_table)
