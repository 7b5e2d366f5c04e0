"""What the steps of IF-PCA share: the prepared table, its scores, and the folds of its genes."""

from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, log
from typing import NamedTuple

import numpy as np

from spikefast._clusters.contrasts import GeneTests, gene_tests
from spikefast._clusters.kmeans import kmeans
from spikefast._clusters.options import ClusterOptions
from spikefast._clusters.partition import THREADED, Cloud
from spikefast._clusters.table import Table
from spikefast._linalg.decomposition import rough_scores
from spikefast._linalg.operator import Operator
from spikefast._pca.alignment import align
from spikefast._pca.confounding import covariate_share
from spikefast._pca.shrinkage import shrinkage
from spikefast._prepare.prepare import Preparation, Prepared, prepare
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.threads import run_tasks
from spikefast._spikes.artefacts import with_artefact_notes
from spikefast._spikes.driver import count_prepared
from spikefast._spikes.options import CountOptions
from spikefast._spikes.result import SpikeCount

# A cluster that fills only a line or a plane falls apart in a graph of neighbours. A few
# components of noise round it off.
FEWEST_COMPONENTS = 6
N_FOLDS = 4
FEWEST_ALIGNED = (
    100  # with fewer samples, a type has too few in each batch to show a shift of its own
)


class Screen(NamedTuple):
    """Of the tested genes. Every screen makes one from an `Analysis` and a number of clusters."""

    pvalues: Floats
    scores: Floats
    """Larger for a more promising gene, on one scale for all. They order equal p-values."""
    shared_draws: int | None = None
    """How many simulated values there were, if all genes were read against the same ones."""


class Fold(NamedTuple):
    """A part of the tested genes."""

    places: Ints
    """Its places among the tested genes."""
    labels: Ints
    """The clusters that were made without it."""


@dataclass(eq=False)
class Analysis:
    """Each part is worked out when it is first needed, since the papers' screens need few."""

    table: Table
    options: ClusterOptions
    _folds: dict[int, list[Fold]] = field(default_factory=dict)

    @cached_property
    def prepared(self) -> Prepared:
        table = self.table
        preparation = Preparation(True, table.transform, table.covariates, self.options.equalize)
        return prepare(table.data, preparation)

    @cached_property
    def count(self) -> SpikeCount:
        count = count_prepared(self.prepared, CountOptions(self.options.context))
        return with_artefact_notes(count, self.prepared)

    @cached_property
    def operator(self) -> Operator:
        """The prepared matrix, with genes on their own scale: the most variable tell the most."""
        operator = self.prepared.without_draws.operator
        if self.prepared.profile is None:
            return operator
        return operator.with_scales((operator.scales > 0).astype(float))

    @cached_property
    def tests(self) -> GeneTests:
        return gene_tests(self.operator, self.table.genes, self.prepared.gaps)

    def n_components(self, n_clusters: int) -> int:
        """The count of spikes, held between K and 2K + 4.

        K clusters need K - 1 components, but the first may tell of other things. Far more than
        that only describe the differences within the clusters.
        """
        return int(np.clip(self.count.n_spikes, n_clusters, 2 * n_clusters + 4))

    def scores(self, is_used: Mask | None, n_components: int, refill: bool = False) -> Floats:
        """About so many principal components of these genes alone, each sample on its own scale.

        With `refill`, the other genes do not even help to fill missing values.
        """
        operator, n_genes, gaps = self.operator, len(self.table.genes), self.prepared.gaps
        if refill and gaps is not None and is_used is not None:
            expected = gaps.using(is_used).expected
            operator = Operator.of(expected, operator.centered, operator.scales, operator.design)
        if is_used is not None:
            operator = operator.with_scales(operator.scales * is_used)
            n_genes = max(int(np.count_nonzero(is_used)), 1)
        size = min(max(n_components, FEWEST_COMPONENTS), operator.shape[0] - 1, n_genes)
        return self._with_covariates(operator, rough_scores(operator, size))

    def partition(self, points: Floats, n_clusters: int) -> Ints:
        cloud = Cloud(points, self.options.context)
        if self.options.partition == "graph":
            return cloud.partition(n_clusters)
        return kmeans(cloud.points, n_clusters, self.options.n_restarts, self.options.context)

    def _with_covariates(self, operator: Operator, weighted_scores: Floats) -> Floats:
        """The scores with their share of the covariates, and aligned if there are enough."""
        prepared, covariates = self.prepared.without_draws, self.table.covariates
        scores = weighted_scores / operator.design.weights[:, None]
        if covariates is None:
            return scores
        squares = np.square(weighted_scores).sum(axis=0)
        right = operator.transposed_times(weighted_scores, float32=True)
        right /= np.where(squares > 0, squares, np.inf)
        fitted_scales = np.where(prepared.operator.scales > 0, prepared.operator.scales, np.inf)
        effects = prepared.covariate_effects * (operator.scales / fitted_scales)
        inflation = shrinkage(self.count.spectrum, self.count.n_spikes, len(squares)).inflation
        share = covariate_share(self.operator, covariates, effects, squares, right, inflation)
        scores += share.of(covariates.columns)
        if len(scores) < FEWEST_ALIGNED:
            return scores
        return align(scores, covariates.batches, self.options.context)

    def folds(self, n_clusters: int) -> list[Fold]:
        """The tested genes in N_FOLDS parts, each with the clusters that the other genes make."""
        if n_clusters == 1:
            return []
        if n_clusters not in self._folds:
            n_components = self.n_components(n_clusters)

            def cluster_without(places: Ints) -> Fold:
                is_used = np.ones(len(self.table.is_tested), bool)
                is_used[self.table.genes[places]] = False
                scores = self.scores(is_used, n_components, refill=True)
                return Fold(places, self.partition(scores, n_clusters))

            order = self._gene_order()
            parts = [order[k::N_FOLDS] for k in range(N_FOLDS)]
            workers = self.options.context.workers if self.operator.shape[0] > THREADED else 1
            self._folds[n_clusters] = run_tasks(cluster_without, parts, workers)
        return self._folds[n_clusters]

    def _gene_order(self) -> Ints:
        """By variance and then by a fixed projection, whatever the seed or the input's order."""
        probe = np.random.default_rng(0).standard_normal((self.operator.shape[0], 1))
        projections = self.operator.transposed_times(probe, float32=True)[:, 0]
        variances = self.operator.transformed.moments.variances
        # Rounding to single precision lets equal genes tie, however their sums were added up.
        keys = [
            (key / (abs(key).max() or 1)).astype(np.float32) for key in (projections, variances)
        ]
        return np.lexsort([key[self.table.genes] for key in keys])


def fewest_replicates(n_genes: int) -> int:
    """Enough for the smallest p-value to lie under the threshold's guard, log(p)/p."""
    return max(999, ceil(n_genes / log(n_genes + 1)))
