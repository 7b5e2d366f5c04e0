"""What each sample's coverage should look like, given its depth and the shapes of the cohort."""

import numpy as np

from spikefast._coverage.windows import Windows
from spikefast._data.inputs import as_dataset
from spikefast._data.transformed import Transformed
from spikefast._linalg.decomposition import Decomposition
from spikefast._linalg.operator import Operator
from spikefast._linalg.spectrum import Spectrum
from spikefast._runtime.arrays import Floats, Mask
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans
from spikefast._spikes.driver import count_spectrum
from spikefast._spikes.options import CountOptions

# Added before the logarithm. Duplicates make reads come in stacks of about this size, so that a
# smaller difference says little.
PSEUDOCOUNT = 15.0
# An intron is judged against the transcripts, or else a rise from 2% to 6% would be threefold.
INTRON_SHARE = 0.2
CUT, KEPT = 2.5, 0.9776  # Huber's cap on |z|, and the share of a normal variance that it keeps
MOST_SHAPES, SAMPLES_PER_SHAPE = 10, 5
REPLICATES = 128  # one shape more or less changes little, so close calls need not be settled
N_BLOCKS = 12  # for the trend: each has many reads
# A sample may have twice as much of a shape as a tenth of the cohort has. More is its own change.
COMMON, REACH = 0.9, 2.0


class Cohort:
    """Arrays are bins x samples. `logs` is what depth, the typical curve and a trend leave."""

    def __init__(self, depths: Floats, windows: Windows, context: Context) -> None:
        self.windows, self.context, exonic = windows, context, slice(windows.n_exonic)
        means = depths[exonic].mean(axis=0)
        curve = _median(depths / means) + 1e-6
        trend = _trend(depths[exonic], np.outer(curve[exonic], means), windows.places)
        flat = depths / trend
        curve = _median(flat / means) + 1e-6
        # A median of ratios is not moved by the change that is being looked for.
        high = np.flatnonzero(curve[exonic] >= curve[exonic].mean() / 2)
        levels = np.maximum(_median((flat[high] / curve[high, None]).T), means / 4)
        self.curve, self.levels = curve / curve[high].mean(), levels * curve[high].mean()
        self.pseudocounts = np.full(depths.shape, PSEUDOCOUNT)
        self.pseudocounts[exonic.stop :] += INTRON_SHARE * self.levels * trend[exonic.stop :]
        self.typical = np.outer(curve, levels) * trend + self.pseudocounts
        self.logs = np.log((depths + self.pseudocounts) / self.typical)
        self._by_sample = spread(self.logs, axis=0)
        self._by_bin = np.maximum(spread(self.logs / self._by_sample, axis=1), 0.5)
        self._standard = self.logs / (self._by_bin * self._by_sample)
        self._capped = self._standard.clip(-CUT, CUT)

    def shapes(self, is_ordinary: Mask, count: int | None) -> Floats:
        """The leading components of the ordinary samples, by default as many as are spikes."""
        data = self._capped.T[is_ordinary]
        if count == 0 or not np.ptp(data, axis=0).any():
            return np.empty((len(self.logs), 0))
        decomposition, (n, d) = (
            Decomposition(Operator.of(Transformed(as_dataset(data, self.context)), centered=False)),
            data.shape,
        )
        if count is None:
            spectrum = Spectrum(
                decomposition.all_eigenvalues() / n, n_samples=n, n_features=d, centered=False
            )
            most = min(MOST_SHAPES, max(n // SAMPLES_PER_SHAPE, 1))
            rule = CountOptions(self.context, max_spikes=most, n_sim=REPLICATES)
            count = count_spectrum(spectrum, rule).n_spikes
        return decomposition.components(min(count, n, d)).right

    def fit(self, shapes: Floats) -> Floats:
        """Each sample's mix of the shapes, with far bins pulled back to a first fit."""
        amounts = shapes.T @ self._capped
        left = self._standard - shapes @ amounts
        reach = CUT * spread(left, axis=0)
        amounts += shapes.T @ left.clip(-reach, reach)
        return (shapes * self._by_bin) @ _within_reach(amounts * self._by_sample)

    def variances(self, fitted: Floats) -> Floats:
        """Of the logs, if reads were Poisson."""
        shifted = np.maximum(self.typical * np.exp(fitted), self.pseudocounts)
        return (shifted - self.pseudocounts + 1) / shifted**2


def spread(values: Floats, axis: int) -> Floats:
    """Huber's standard deviation about 0, in two steps from the mean absolute value."""
    sizes = abs(values.astype(np.float32))
    variance = np.pi / 2 * sizes.mean(axis, keepdims=True) ** 2
    sizes *= sizes
    for _ in range(2):
        variance = np.minimum(sizes, CUT**2 * variance).mean(axis, keepdims=True) / KEPT
    return np.sqrt(variance, dtype=float) + 1e-4


def _trend(depths: Floats, typical: Floats, places: Floats) -> Floats:
    """Degradation: a factor whose log is a line along the transcript.

    It can be so large that, behind a pseudocount, it is another shape at each depth. So it is
    fitted first, as a factor.
    """
    starts = [block.start for block in spans(len(depths), len(depths) // N_BLOCKS)]
    seen, usual = (np.add.reduceat(part, starts) + PSEUDOCOUNT for part in (depths, typical))
    middles = np.add.reduceat(places[: len(depths)], starts) / np.diff(starts, append=len(depths))
    weights = np.minimum(usual[:, 0], usual[:, 0].mean())
    middles -= (middle := np.average(middles, weights=weights))
    slopes = (weights * middles) @ np.log(seen / usual) / (weights @ middles**2)
    return np.exp((places - middle)[:, None] * _within_reach(slopes[None] - np.median(slopes)))


def _within_reach(amounts: Floats) -> Floats:
    reach = REACH * np.quantile(abs(amounts), COMMON, axis=1, keepdims=True, method="lower")
    return amounts.clip(-reach, reach)


def _median(rows: Floats) -> Floats:
    ordered = np.sort(rows, axis=1)  # a vector sort, and several times as fast as numpy's median
    return (ordered[:, rows.shape[1] // 2] + ordered[:, (rows.shape[1] - 1) // 2]) / 2
