"""Where a flagged sample's change lies, and how large it is."""

from typing import NamedTuple

import numpy as np

from spikefast._coverage.cohort import Cohort
from spikefast._coverage.scan import Scan
from spikefast._coverage.windows import Windows
from spikefast._runtime.arrays import Floats, Ints

# Of neighbouring bins. It is less than the noise has, so that the level counts beside the edges.
REFIT_CORRELATION = 0.7
EDGE_SHIFTS = (-1, 0, 1)  # in bins: a change that starts inside a bin may be put on either side
HALF_READ = 0.5  # keeps a fold change finite where there are no reads


class Change(NamedTuple):
    """A run of one sample's columns, and the log2 of its observed over its expected depth."""

    start: int
    stop: int
    log2_fold: float


def locate_change(
    cohort: Cohort, windows: Windows, scan: Scan, sample: int, depths: Floats
) -> Change:
    """The change behind a sample's score. `depths` are that sample's, in bins."""
    bins = cohort.bins
    start, stop = scan.best_windows[sample]
    if start < bins.n_exonic:
        candidates = _windows_sharing_an_edge(windows.every, start, stop, bins.n_exonic)
        start, stop = _best_refit(cohort, candidates, sample, scan.weights[:, sample])
    log2_fold = _log2_fold(cohort, sample, depths, start, stop)
    return Change(int(bins.starts[start]), int(bins.stops[stop - 1]), log2_fold)


def _windows_sharing_an_edge(windows: Ints, start: int, stop: int, n_exonic: int) -> Ints:
    """The exonic windows with an edge at or beside one of these. The gene's ends are no edges."""
    inner_edges = {start, stop} - {0, n_exonic}
    nearby = [edge + shift for edge in inner_edges for shift in EDGE_SHIFTS]
    shares_an_edge = np.isin(windows, nearby).any(axis=1)
    is_exonic = windows[:, 1] <= n_exonic
    return windows[shares_an_edge & is_exonic]


def _best_refit(cohort: Cohort, candidates: Ints, sample: int, weights: Floats) -> tuple[int, int]:
    """The candidate window whose step, beside a straight line, best fits the sample's log ratios.

    One edge of the scan's window is sure, but the trend and the components may have taken up the
    rest of a long change. So the log ratios y are fitted again, by generalised least squares. With
    y and a step s both whitened, and the line projected out of each, z is y's / |s|.
    """
    bins = cohort.bins
    end = bins.n_exonic
    index = np.arange(end)[:, None]
    steps = (index >= candidates[:, 0]) & (index < candidates[:, 1])
    line = np.column_stack([np.ones(end), bins.transcript_positions[:end]])
    line_basis = np.linalg.qr(_whiten(line, weights[:end]))[0]

    def without_line(columns: Floats) -> Floats:
        whitened = _whiten(columns, weights[:end])
        return whitened - line_basis @ (line_basis.T @ whitened)

    response = without_line(cohort.log_ratios[:end, [sample]])[:, 0]
    predictors = without_line(steps.astype(float))
    z = response @ predictors / np.linalg.norm(predictors, axis=0)
    best = abs(z).argmax()
    start, stop = candidates[best]

    # A high head is a low tail, as depth is unknown. Reads are more often lost than gained.
    is_gain = z[best] > 0
    if is_gain and start == 0:
        return stop, end
    if is_gain and stop == end:
        return 0, start
    return start, stop


def _whiten(columns: Floats, weights: Floats) -> Floats:
    """Weight the bins, and take from each the part that the one before it predicts."""
    whitened = columns * weights[:, None]
    whitened[1:] -= REFIT_CORRELATION * whitened[:-1]
    return whitened


def _log2_fold(cohort: Cohort, sample: int, depths: Floats, start: int, stop: int) -> float:
    """log2(observed / expected) in these bins, at the depth that the other exonic bins show."""
    n_exonic = cohort.bins.n_exonic
    if start == 0 or stop == n_exonic:  # the trend may be a part of the change, so it is left out
        expected = cohort.curve * cohort.levels[sample]
    else:
        expected = cohort.expected_depths(sample)
    index = np.arange(len(depths))
    is_inside = (index >= start) & (index < stop)
    is_outside = ~is_inside & (index < n_exonic)
    level = (depths[is_outside].mean() + HALF_READ) / (expected[is_outside].mean() + HALF_READ)
    observed_inside = depths[is_inside].mean() + HALF_READ
    expected_inside = level * expected[is_inside].mean() + HALF_READ
    return float(np.log2(observed_inside / expected_inside))
