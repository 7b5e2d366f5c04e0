"""One table on its way to clusters: what every screen is given, and what it gives back."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, log
from typing import Any, NamedTuple

import numpy as np

from spikefast._clusters.contrasts import GeneTests
from spikefast._clusters.kmeans import indicators
from spikefast._clusters.partition import THREADED, Cloud
from spikefast._decomposition.decomposition import rough_scores
from spikefast._decomposition.prepare import Prepared
from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.threads import run_tasks
from spikefast._spikes.count import Rule
from spikefast._spikes.result import SpikeCount
from spikefast._spikes.suspects import with_suspects

# A cluster that fills only a line or a plane falls apart in a graph of neighbours. A few
# components of noise round it off.
FEWEST_COMPONENTS = 6
N_FOLDS = 4


class Screen(NamedTuple):
    """Of the tested genes. Every screen makes one from a `Study` and a number of clusters."""

    pvalues: Floats
    scores: Floats
    """Larger for a more promising gene, on one scale for all. They order equal p-values."""
    shared_draws: int | None = None
    """How many simulated values there were, if all genes were read against the same ones."""


class Fold(NamedTuple):
    own: Ints
    """Its places among the tested genes."""
    labels: Ints
    """The clusters that were made without it."""


@dataclass(eq=False)
class Study:
    """Each part is worked out when it is first needed, since the papers' screens need few."""

    matrix: Matrix
    tested: Mask
    depths: Floats
    """The samples' relative depths: all 1 for continuous data."""
    preparation: dict[str, Any]
    firsts: Ints
    """For each of the user's samples, the row of `matrix` that is the first copy of it."""
    n_sim: int | None = None
    executor: Executor | None = None
    _folds: dict[int, list[Fold]] = field(default_factory=dict)

    @property
    def rows(self) -> Ints:
        """Where each of the user's samples is in `matrix`, which may have left copies out."""
        n = len(self.firsts)
        return np.arange(n) if n == self.matrix.shape[0] else self.firsts

    @cached_property
    def genes(self) -> Ints:
        return np.flatnonzero(self.tested)

    @cached_property
    def prepared(self) -> Prepared:
        return Prepared(self.matrix, self.matrix.context, True, **self.preparation)

    @cached_property
    def count(self) -> SpikeCount:
        return with_suspects(Rule(self.matrix.context).count(self.prepared), self.prepared)

    @cached_property
    def view(self) -> Matrix:
        """The prepared matrix, with genes on their own scale: the most variable tell the most."""
        matrix = self.prepared.matrix
        if self.prepared.transform.name != "log-normalize":
            return matrix
        return matrix.view(scales=(matrix.feature_scales > 0).astype(float))

    def n_components(self, n_clusters: int) -> int:
        """K clusters need K - 1 components, but the first may tell of other things.

        Far more than that only describe the differences within the clusters.
        """
        return int(np.clip(self.count.n_spikes, n_clusters, 2 * n_clusters + 4))

    def scores(self, genes: Mask | None, size: int) -> Floats:
        """About so many principal components of these genes alone, each sample on its own scale."""
        view, n = self.view, self.matrix.shape[0]
        n_genes = len(self.genes) if genes is None else int(np.count_nonzero(genes))
        size = min(max(size, FEWEST_COMPONENTS), n - 1, max(n_genes, 1))
        if genes is not None:
            view = view.view(scales=view.feature_scales * genes)
        return rough_scores(view, size) / view.weigh(np.ones((n, 1)))

    @cached_property
    def tests(self) -> GeneTests:
        return GeneTests(self.view, self.genes)

    def follows_covariates(self, labels: Ints) -> bool:
        """Whether the clusters explain over half of some covariate, beyond chance.

        Removing a batch's mean leaves what it does to each value type alone, which splits a type.
        """
        if self.prepared.covariates is None or self.view.design is None:
            return False
        given = self.view.design[:, 1 : 1 + len(self.prepared.covariates.kept)]
        basis = np.linalg.qr(given - given.mean(axis=0))[0]
        members = indicators(labels)
        explained = np.linalg.norm(basis.T @ (members / np.sqrt(members.sum(axis=0))), 2) ** 2
        chance = (labels.max() ** 0.5 + basis.shape[1] ** 0.5) ** 2 / len(labels)
        return bool(explained > 0.5 + chance)

    def folds(self, n_clusters: int) -> list[Fold]:
        """Genes are dealt out by their variance, so neither a seed nor their order matters."""
        if n_clusters > 1 and n_clusters not in self._folds:
            n, context, size = (
                self.matrix.shape[0],
                self.matrix.context,
                self.n_components(n_clusters),
            )
            probe = np.random.default_rng(0).standard_normal((n, 1))
            keys = self.view.transposed_times(probe, True)[:, 0], self.view.moments.variances
            order = np.lexsort(
                [(k / (abs(k).max() or 1)).astype(np.float32)[self.genes] for k in keys]
            )

            def cluster(own: Ints) -> Fold:
                others = np.ones(len(self.tested), bool)
                others[self.genes[own]] = False
                points = self.scores(others, size)
                return Fold(own, Cloud(points, context).partition(n_clusters))

            owns = [order[k::N_FOLDS] for k in range(N_FOLDS)]
            self._folds[n_clusters] = run_tasks(
                cluster, owns, context.workers if n > THREADED else 1
            )
        return self._folds.get(n_clusters, [])


def fewest_replicates(n_genes: int) -> int:
    """Enough for the smallest p-value to lie under the threshold's guard, log(p)/p."""
    return max(999, ceil(n_genes / log(n_genes + 1)))
