"""The gap under each eigenvalue, and its law in fitted noise.

All stages are first read from a few shared simulations, and then sharpened where it matters.
"""

from dataclasses import replace
from functools import lru_cache
from math import ceil, log, log2
from typing import NamedTuple

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Context
from spikefast._runtime.threads import run_tasks
from spikefast._theory.family import Family
from spikefast.kernels import instruction_set

BATCH = 256
GRID_STEP = 1.3
GRID_ERROR = 0.04  # of a threshold, from interpolating on the grid
SMALLEST_PVALUE = 1e-16
_GRID, _STAGE = range(2)  # purposes of random streams


def gaps(values: Floats, n_followers: int) -> Floats:
    """log of each eigenvalue over the geometric mean of the next few, along the last axis."""
    logs = np.log(np.maximum(values, np.finfo(float).tiny))
    size = logs.shape[-1] - n_followers
    after = sum(logs[..., k : k + size] for k in range(1, n_followers + 1))
    return logs[..., :size] - after / n_followers


class GapProblem(NamedTuple):
    """All that decides the simulated gaps at the top of n x d noise. The gap has no units."""

    family: Family
    n: int
    d: int
    n_followers: int
    context: Context
    dispersion: float = 0.0
    purpose: tuple[int, ...] = ()
    """Which random stream it draws from."""


class GapSimulation:
    """Replicates of the gap, to which more can be added."""

    def __init__(self, problem: GapProblem) -> None:
        self.problem = problem
        self.draws = np.empty(0)
        law = problem.family.law(1.0, problem.dispersion)
        self.sampler = problem.context.kernels.null_sampler(
            law, problem.n, problem.d, 1 + problem.n_followers, rough=True
        )

    def grow(self, size: int) -> Floats:
        """Draw until there are so many replicates, and return them all."""
        n_done, context = len(self.draws), self.problem.context
        key = context.key(*self.problem.purpose, n_done)
        leading = self.sampler(size - n_done, key, context.workers)
        self.draws = np.append(self.draws, gaps(leading, self.problem.n_followers)[:, 0])
        return self.draws


class NullTail:
    """The draws as they are, but with an exponential tail fitted to the largest.

    It gives steadier thresholds than an order statistic, and reaches levels under 1/n_sim. The
    true tails here are exponential or lighter, so far out it errs on the safe side.

    P(gap > x) = tail_share exp(-(x - start)/scale). The `threshold` is where that is alpha, and
    `error` is its standard error.
    """

    def __init__(self, draws: Floats, alpha: float) -> None:
        self.draws = np.sort(draws)
        size = len(draws)
        n_tail = max(1, min(size // 10, max(25, round(4 * alpha * size))))
        self.tail_share = n_tail / (size + 1)
        self.start = float(self.draws[-n_tail - 1 : size - n_tail + 1].mean())
        self.scale = float(self.draws[-n_tail:].mean()) - self.start
        reach = log(self.tail_share / alpha)
        if reach > 0:
            self.threshold = self.start + self.scale * reach
            self.error = self.scale * ((1 + reach**2) / n_tail) ** 0.5
        else:
            self.threshold = float(np.quantile(self.draws, 1 - alpha, method="weibull"))
            self.error = 2 * float(self.draws.std()) / size**0.5

    def pvalue(self, observed: Floats | float) -> Floats:
        size = len(self.draws)
        body = np.interp(observed, self.draws, np.arange(size, 0, -1) / (size + 1), left=1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore", under="ignore"):
            tail = self.tail_share * np.exp(np.subtract(self.start, observed) / self.scale)
        return np.where(np.greater(observed, self.start), np.maximum(tail, SMALLEST_PVALUE), body)


@lru_cache(maxsize=512)
def grid_tail(problem: GapProblem, size: int, alpha: float, instruction_set: str) -> NullTail:
    """Genes of about one length share these. All that decides one is in its key."""
    return NullTail(GapSimulation(problem).grow(size), alpha)


class GapNulls:
    """For each stage: the gap's threshold, that threshold's standard error, and its replicates.

    The grid is a few simulations at the full size, evenly spaced in log(1 + dispersion/knee).
    A stage's threshold is interpolated between them, and widened for the smaller problem it faces.
    """

    def __init__(self, whole: GapProblem, dispersions: Floats, alpha: float, n_sim: int) -> None:
        self.whole = whole
        self.dispersions = dispersions
        self.alpha = alpha
        self.most_replicates = n_sim
        self.own: dict[int, tuple[GapSimulation, NullTail]] = {}
        """The stages that have been simulated at their own size and fit."""
        n_stages = len(dispersions)

        places, nodes, self.grid = self._simulate_grid()
        self.nearest = np.rint(np.interp(places, nodes, np.arange(len(nodes)))).astype(int)
        log_widening = -0.5 * np.log1p(-np.arange(n_stages) / min(whole.n, whole.d))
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
        size = min(BATCH, self.most_replicates)
        shared = self.whole._replace(d=rounded, context=replace(self.whole.context, workers=1))

        def simulate(node: int) -> NullTail:
            dispersion = float(knee * np.expm1(node * GRID_STEP))
            problem = shared._replace(dispersion=dispersion, purpose=(_GRID, node))
            return grid_tail(problem, size, self.alpha, instruction_set())

        return places, nodes, run_tasks(simulate, map(int, nodes), self.whole.context.workers)

    @property
    def n_sharpened(self) -> int:
        """How many stages it takes to include every one that has a simulation of its own."""
        return max(self.own, default=-1) + 1

    def can_sharpen(self, stage: int) -> bool:
        return stage not in self.own or self.n_sim[stage] < self.most_replicates

    def sharpen(self, stage: int) -> None:
        """Simulate a stage (counted from 0) at its own size and fit, or double its replicates."""
        if stage in self.own:
            simulation = self.own[stage][0]
        else:
            n, d = self.whole.n - stage, self.whole.d - stage
            dispersion = float(self.dispersions[stage])
            # One stream serves every seed, as a table would, so that no seed can turn a close call.
            context = replace(self.whole.context, seed=0)
            problem = self.whole._replace(
                dispersion=dispersion, n=n, d=d, context=context, purpose=(_STAGE, stage)
            )
            simulation = GapSimulation(problem)
        total = min(2 * max(len(simulation.draws), BATCH), self.most_replicates)
        tail = NullTail(simulation.grow(total), self.alpha)
        self.own[stage] = simulation, tail
        # A few replicates can understate their own error, and many need less of a margin.
        caution = 1.3 if total <= 4 * BATCH else 0.85
        self.thresholds[stage], self.errors[stage] = tail.threshold, caution * tail.error
        self.n_sim[stage] = total

    def pvalues(self, observed: Floats) -> Floats:
        """For the first stages. Those on the grid are read off its nearest point, rescaled."""
        nearest = self.nearest[: len(observed)]
        relative = observed / self.thresholds[: len(observed)]
        result = np.empty(len(observed))
        for node in set(nearest.tolist()):
            tail = self.grid[node]
            result[nearest == node] = tail.pvalue(relative[nearest == node] * tail.threshold)
        for stage, (_, tail) in self.own.items():
            if stage < len(observed):
                result[stage] = tail.pvalue(observed[stage])
        return result
