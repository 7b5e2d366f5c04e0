"""The default rule's statistic, the gap, and its distribution under fitted noise."""

from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._base.arrays import Floats
from spikefast._engine import Engine
from spikefast.spikes.bulk import Bulk
from spikefast.spikes.tail import NullTail

FOLLOWERS = 3
BATCH = 256
GRID_STEP = 1.3
GRID_ERROR = 0.04  # of a threshold, from interpolating on the grid
_GRID, _STAGE = range(2)  # purposes of random streams


def gaps(values: Floats, followers: int) -> Floats:
    """log of each eigenvalue over the geometric mean of the next few, along the last axis."""
    logs = np.log(np.maximum(values, np.finfo(float).tiny))
    windows = sliding_window_view(logs[..., 1:], followers, axis=-1)
    return logs[..., :-followers] - windows.mean(axis=-1)


class StageNull:
    """The gap at the top of n x d noise of one dispersion. More replicates can be added."""

    def __init__(
        self,
        bulk: Bulk,
        removed: int,
        dispersion: float,
        followers: int,
        engine: Engine,
        purpose: tuple[int, int],
    ) -> None:
        law = bulk.family.law(1.0, dispersion)  # the gap has no units
        n, d = bulk.n - removed, bulk.d - removed
        self.sampler = engine.kernels.null_sampler(law, n, d, 1 + followers)
        self.followers, self.engine, self.purpose = followers, engine, purpose
        self.draws = np.empty(0)

    def grow(self, size: int) -> Floats:
        done = len(self.draws)
        leading = self.engine.draw(self.sampler, size - done, *self.purpose, done)
        self.draws = np.r_[self.draws, gaps(leading, self.followers)[:, 0]]
        return self.draws


class GapNulls:
    """Every stage's null distribution: first from a shared grid, then sharpened where it matters.

    The grid is a few simulations at the full size, evenly spaced in log(1 + dispersion/knee). A
    stage's threshold is interpolated between them, and widened for the smaller problem it faces.
    """

    def __init__(
        self, bulk: Bulk, n_stages: int, followers: int, alpha: float, n_sim: int, engine: Engine
    ) -> None:
        self.bulk, self.followers, self.engine = bulk, followers, engine
        self.alpha, self.most_replicates = alpha, n_sim
        self.own: dict[int, tuple[StageNull, NullTail]] = {}

        # Stage m is tested against the fit that leaves l_1 .. l_m out.
        self.dispersions = bulk.dispersions[1 : n_stages + 1]
        knee = min(1, bulk.d / bulk.n) / 2  # less dispersion than this hardly moves the gap
        places = np.log1p(self.dispersions / knee)
        low, high = places.min(), places.max()
        nodes = np.linspace(low, high, 1 + ceil((high - low) / GRID_STEP))
        self.grid = [self._grid_tail(i, knee * np.expm1(node)) for i, node in enumerate(nodes)]
        self.nearest = np.rint(np.interp(places, nodes, np.arange(len(nodes)))).astype(int)

        log_widening = -0.5 * np.log1p(-np.arange(n_stages) / min(bulk.n, bulk.d))
        log_thresholds = np.log([tail.threshold for tail in self.grid])
        self.thresholds = np.exp(np.interp(places, nodes, log_thresholds) + log_widening)
        scatter = np.interp(places, nodes, [tail.error / tail.threshold for tail in self.grid])
        self.errors = self.thresholds * np.hypot(scatter, GRID_ERROR + log_widening / 3)
        self.n_sim = np.full(n_stages, len(self.grid[0].draws))

    def _grid_tail(self, index: int, dispersion: float) -> NullTail:
        null = StageNull(self.bulk, 0, dispersion, self.followers, self.engine, (_GRID, index))
        return NullTail(null.grow(min(BATCH, self.most_replicates)), self.alpha)

    def can_sharpen(self, stage: int) -> bool:
        return stage not in self.own or self.n_sim[stage] < self.most_replicates

    def sharpen(self, stage: int) -> None:
        """Simulate a stage (counted from 0) at its own size and fit, or double its replicates."""
        if stage in self.own:
            null = self.own[stage][0]
        else:
            dispersion, purpose = float(self.dispersions[stage]), (_STAGE, stage)
            null = StageNull(self.bulk, stage, dispersion, self.followers, self.engine, purpose)
        size = min(2 * max(len(null.draws), BATCH), self.most_replicates)
        tail = NullTail(null.grow(size), self.alpha)
        self.own[stage] = null, tail
        self.thresholds[stage], self.errors[stage] = tail.threshold, tail.error
        self.n_sim[stage] = size

    def pvalues(self, observed: Floats) -> Floats:
        """For the first stages. Those on the grid are read off its nearest point, rescaled."""
        shown = slice(len(observed))
        relative, result = observed / self.thresholds[shown], np.empty(len(observed))
        for index, tail in enumerate(self.grid):
            here = self.nearest[shown] == index
            result[here] = tail.pvalue(relative[here] * tail.threshold)
        for stage, (_, tail) in self.own.items():
            if stage < len(observed):
                result[stage] = tail.pvalue(observed[stage])
        return result
