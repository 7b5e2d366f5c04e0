"""Every stage's null distribution: first from a shared grid, then sharpened where it matters."""

from functools import lru_cache
from math import ceil, log2

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Context
from spikefast._runtime.threads import run_tasks
from spikefast._spikes.bulk import Bulk
from spikefast._spikes.gap import GapProblem, GapSimulation
from spikefast._spikes.tail import NullTail
from spikefast.kernels import instruction_set

BATCH = 256
GRID_STEP = 1.3
GRID_ERROR = 0.04  # of a threshold, from interpolating on the grid
_GRID, _STAGE = range(2)  # purposes of random streams


@lru_cache(maxsize=512)
def grid_tail(problem: GapProblem, size: int, alpha: float, loops: str) -> NullTail:
    """Genes of about one length share these. All that decides one is in its key."""
    return NullTail(GapSimulation(problem).grow(size, workers=1), alpha)


class GapNulls:
    """The grid is a few simulations at the full size, evenly spaced in log(1 + dispersion/knee).

    A stage's threshold is interpolated between them, and widened for the smaller problem it faces.
    """

    def __init__(
        self, bulk: Bulk, n_stages: int, followers: int, alpha: float, n_sim: int, context: Context
    ) -> None:
        self.alpha, self.most_replicates, self.workers = alpha, n_sim, context.workers
        self.own: dict[int, tuple[GapSimulation, NullTail]] = {}
        self.whole = GapProblem(
            bulk.family, 0, bulk.n, bulk.d, followers, context.backend, context.seed, (0, 0)
        )
        # Stage m is tested against the fit that leaves l_1 .. l_m out.
        self.dispersions = bulk.dispersions[1 : n_stages + 1]

        places, nodes, self.grid = self._simulate_grid()
        self.nearest = np.rint(np.interp(places, nodes, np.arange(len(nodes)))).astype(int)
        log_widening = -0.5 * np.log1p(-np.arange(n_stages) / min(bulk.n, bulk.d))
        log_thresholds = np.log([tail.threshold for tail in self.grid])
        self.thresholds = np.exp(np.interp(places, nodes, log_thresholds) + log_widening)
        scatter = np.interp(places, nodes, [tail.error / tail.threshold for tail in self.grid])
        self.errors = self.thresholds * np.hypot(scatter, GRID_ERROR + log_widening / 3)
        self.n_sim = np.full(n_stages, len(self.grid[0].draws))

    def _simulate_grid(self) -> tuple[Floats, Floats, list[NullTail]]:
        """The stages' places, the nodes that span them, and each node's null."""
        n, d = self.whole.n, self.whole.d
        # In wide data the gap hangs on d/(1 + dispersion), so a rounded d can stand in for d.
        rounded = round(2 ** (ceil(2 * log2(d)) / 2)) if d > 4 * n else d
        knee = min(1, d / n) / 2  # less dispersion than this hardly moves the gap
        places = np.log1p(((1 + self.dispersions) * (rounded / d) - 1) / knee) / GRID_STEP
        nodes = np.arange(np.floor(places.min()), np.ceil(places.max()) + 1)
        size, tails = min(BATCH, self.most_replicates), {}

        def simulate(node: int) -> None:
            dispersion = float(knee * np.expm1(node * GRID_STEP))
            problem = self.whole._replace(dispersion=dispersion, d=rounded, purpose=(_GRID, node))
            tails[node] = grid_tail(problem, size, self.alpha, instruction_set())

        run_tasks(simulate, map(int, nodes), self.workers)
        return places, nodes, [tails[node] for node in sorted(tails)]

    def can_sharpen(self, stage: int) -> bool:
        return stage not in self.own or self.n_sim[stage] < self.most_replicates

    def sharpen(self, stage: int) -> None:
        """Simulate a stage (counted from 0) at its own size and fit, or double its replicates."""
        if stage in self.own:
            simulation = self.own[stage][0]
        else:
            n, d = self.whole.n - stage, self.whole.d - stage
            dispersion = float(self.dispersions[stage])
            problem = self.whole._replace(dispersion=dispersion, n=n, d=d, purpose=(_STAGE, stage))
            simulation = GapSimulation(problem)
        total = min(2 * max(len(simulation.draws), BATCH), self.most_replicates)
        tail = NullTail(simulation.grow(total, self.workers), self.alpha)
        self.own[stage] = simulation, tail
        # A few replicates can understate their own error, and many need less of a margin.
        caution = 1.3 if total <= 4 * BATCH else 0.85
        self.thresholds[stage], self.errors[stage] = tail.threshold, caution * tail.error
        self.n_sim[stage] = total

    def pvalues(self, observed: Floats) -> Floats:
        """For the first stages. Those on the grid are read off its nearest point, rescaled."""
        shown = slice(len(observed))
        relative, result = observed / self.thresholds[shown], np.empty(len(observed))
        for index in set(self.nearest[shown].tolist()):
            here, tail = self.nearest[shown] == index, self.grid[index]
            result[here] = tail.pvalue(relative[here] * tail.threshold)
        for stage, (_, tail) in self.own.items():
            if stage < len(observed):
                result[stage] = tail.pvalue(observed[stage])
        return result
