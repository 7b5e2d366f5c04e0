"""The default rule's statistic, the gap, and its simulation under fitted noise."""

from typing import NamedTuple

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Sampler, stream_key
from spikefast._spikes.bulk import Family

FOLLOWERS = 3


def gaps(values: Floats, followers: int) -> Floats:
    """log of each eigenvalue over the geometric mean of the next few, along the last axis."""
    logs = np.log(np.maximum(values, np.finfo(float).tiny))
    size = logs.shape[-1] - followers
    after = sum(logs[..., k : k + size] for k in range(1, followers + 1))
    return logs[..., :size] - after / followers


class GapProblem(NamedTuple):
    """All that decides the simulated gaps at the top of n x d noise. The gap has no units."""

    family: Family
    dispersion: float
    n: int
    d: int
    followers: int
    backend: Backend
    seed: int
    purpose: tuple[int, int]


class GapSimulation:
    """Replicates of the gap, to which more can be added."""

    def __init__(self, problem: GapProblem) -> None:
        law = problem.family.law(1.0, problem.dispersion)
        kernels = Context.of(problem.seed, 1, problem.backend).kernels
        self.sampler: Sampler = kernels.null_sampler(
            law, problem.n, problem.d, 1 + problem.followers
        )
        self.problem, self.draws = problem, np.empty(0)

    def grow(self, size: int, workers: int) -> Floats:
        done, problem = len(self.draws), self.problem
        leading = self.sampler(
            size - done, stream_key(problem.seed, *problem.purpose, done), workers
        )
        self.draws = np.concatenate([self.draws, gaps(leading, problem.followers)[:, 0]])
        return self.draws
