"""What the steps of IF-PCA share: the table, its scores and tests, and the folds of its genes."""

from functools import cached_property
from math import ceil, log
from typing import NamedTuple

import numpy as np

from spikefast._clusters.contrasts import GeneTests, Projection, gene_tests
from spikefast._clusters.options import ClusterOptions
from spikefast._clusters.partition import LARGEST_COHORT, make_partitioner
from spikefast._clusters.scores import Scorer
from spikefast._clusters.table import Table
from spikefast._linalg.decomposition import sample_order
from spikefast._linalg.operator import Operator
from spikefast._prepare.prepare import Prepared
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.threads import run_tasks

N_FOLDS = 4
MOST_AT_ONCE = 10**6  # samples, in the folds that are clustered together. Each takes about 2 kB.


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
    projection: Projection
    """Of every tested gene on those."""


class Analysis:
    """Each part is worked out when it is first needed, since the papers' screens need few."""

    def __init__(self, table: Table, options: ClusterOptions) -> None:
        self.table = table
        self.options = options
        self.scorer = Scorer(table, options)
        self.partitioner = make_partitioner(self.scorer, options)
        self._folds: dict[int, list[Fold]] = {}

    @property
    def prepared(self) -> Prepared:
        return self.scorer.prepared

    @property
    def operator(self) -> Operator:
        return self.scorer.operator

    @cached_property
    def tests(self) -> GeneTests:
        return gene_tests(self.operator, self.table.genes, self.prepared.gaps)

    def folds(self, n_clusters: int) -> list[Fold]:
        """The tested genes in N_FOLDS parts, each with the clusters that the other genes make."""
        if n_clusters == 1:
            return []
        if n_clusters not in self._folds:
            self.partitioner.warm_up()
            tests = self.tests

            def cluster_without(places: Ints) -> Fold:
                is_used = np.ones(len(self.table.is_tested), bool)
                is_used[self.table.genes[places]] = False
                points = self.partitioner.embed(is_used, n_clusters, is_fold=True)
                labels = self.partitioner.labels(points, n_clusters)
                return Fold(places, labels, tests.project(labels))

            order = self._gene_order()
            parts = [order[k::N_FOLDS] for k in range(N_FOLDS)]
            # Threads that partition a cohort would only wait for the interpreter.
            n = self.operator.shape[0]
            at_once = MOST_AT_ONCE // n if n > LARGEST_COHORT else 1
            workers = int(np.clip(at_once, 1, self.options.context.workers))
            self._folds[n_clusters] = run_tasks(cluster_without, parts, workers)
        return self._folds[n_clusters]

    def _gene_order(self) -> Ints:
        """By variance and then by a fixed projection, whatever the seed or the input's order."""
        probe = np.empty((self.operator.shape[0], 1))
        probe[sample_order(self.operator)] = np.random.default_rng(0).standard_normal(probe.shape)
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
