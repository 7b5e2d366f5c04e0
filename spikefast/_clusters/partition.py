"""Steps 3 and 4 of IF-PCA: from genes to the samples' scores, and from those to a tree.

A cohort of a few hundred samples and an atlas of cells each need their own way, and nothing else
in `ifpca` knows which it has.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spikefast._clusters import replicates
from spikefast._clusters.cohort import Cohort, is_one_cloud
from spikefast._clusters.communities import Communities
from spikefast._clusters.kmeans import in_order, kmeans
from spikefast._clusters.options import ClusterOptions
from spikefast._clusters.rare import rare_loadings, unusual_samples
from spikefast._clusters.scores import Scorer
from spikefast._clusters.tree import Tree, ward_tree
from spikefast._linalg.decomposition import sample_order
from spikefast._linalg.operator import Operator
from spikefast._runtime.arrays import Floats, Ints, Mask, Records

# With more samples, the pieces of a fine cut are small beside the classes. With fewer, the cohort's
# way misplaces about half as many samples.
LARGEST_COHORT = 500
# A cluster that fills only a line or a plane falls apart in a graph of neighbours. A few
# components of noise round it off.
FEWEST_COMPONENTS = 6
FEW_SAMPLES = 24  # real experiments this small have factors all the way down, and few gaps
RARE_GAIN = 2  # a type smaller than a neighbourhood must lie far out, to hold together
SPARE_COMPONENTS = 10  # past the count: they hold what tells the finest types apart


class Clusters(NamedTuple):
    points: Floats
    """The samples' coordinates."""
    labels: Ints
    tree: Tree


class Choice(NamedTuple):
    n_clusters: int
    candidates: Records


class Partitioner(ABC):
    """`is_used` is a mask of genes, or None for all."""

    def __init__(self, scorer: Scorer, options: ClusterOptions) -> None:
        self.scorer = scorer
        self.options = options
        self.context = options.context

    @abstractmethod
    def choose_number(self) -> Choice:
        """The number of clusters, from all the genes."""

    @abstractmethod
    def embed(self, is_used: Mask, n_clusters: int, is_fold: bool = False) -> Floats:
        """The samples' scores. For a fold, no other gene may have any part in them."""

    @abstractmethod
    def _by_graph(self, points: Floats, n_clusters: int) -> tuple[Ints, Tree | None]:
        """The labels, and their tree if they came from one."""

    @property
    def uses_every_gene(self) -> bool:
        """Whether the final embedding passes over the screen's choice."""
        return False

    def warm_up(self) -> None:
        """Work out what the folds share, before their threads start."""
        _ = self.scorer.count

    def labels(self, points: Floats, n_clusters: int) -> Ints:
        return self._partition(points, n_clusters)[0]

    def clusters(self, points: Floats, n_clusters: int, originals: Ints) -> Clusters:
        """Each sample gets the cluster of its original, if it is a copy."""
        labels, tree = self._partition(points, n_clusters)
        if tree is not None and np.array_equal(labels, labels[originals]):
            return Clusters(points, labels, tree)
        labels = in_order(labels[originals])
        return Clusters(points, labels, ward_tree(points, labels, LARGEST_COHORT))

    def _partition(self, points: Floats, n_clusters: int) -> tuple[Ints, Tree | None]:
        if self.options.partition == "graph":
            return self._by_graph(points, n_clusters)
        scaled = points / (abs(points).max() or 1)
        return kmeans(scaled, n_clusters, self.options.n_restarts, self.context), None


class CohortPartitioner(Partitioner):
    """Genes stay on their own scale, on which the most variable tell the most of broad classes."""

    def choose_number(self) -> Choice:
        """That of tight replicates, or else by the graph's spectrum. It is 1 for one cloud."""
        n_spikes = self.scorer.count.n_spikes
        n = self.scorer.operator.shape[0]
        cohort = Cohort(self._scores(None, n_spikes), self.context)
        ranked = cohort.rank_numbers(n_spikes)
        if n_spikes == 0:
            return Choice(1, ranked)
        # K groups make K - 1 spikes, or fewer if they lie along a line.
        most = min(max(n_spikes + 1, min(FEWEST_COMPONENTS, n // 2)), n - 1)
        tightness = replicates.tightness(cohort.points[:, :n_spikes], most, self.context)
        if n_groups := tightness.last_collapse():
            return Choice(n_groups, tightness.candidates())
        if n_spikes + 2 <= n // 2 and n <= FEW_SAMPLES:
            # The count may have missed the last spike. A weak one gives a smaller collapse.
            wider = replicates.tightness(
                cohort.points[:, : n_spikes + 1], n_spikes + 2, self.context
            )
            if wider.last_collapse(factor=2) == n_spikes + 2:
                return Choice(n_spikes + 2, wider.candidates())
        best = int(ranked.n_clusters[0])
        if tightness.is_one_cloud or is_one_cloud(cohort.points, cohort.partition(best)):
            best = 1
        return Choice(best, ranked)

    def embed(self, is_used: Mask, n_clusters: int, is_fold: bool = False) -> Floats:
        """As many components as there are spikes, held between K and 2K + 4.

        K clusters need K - 1, but the first may tell of other things. Far more than that only
        describe the differences within the clusters.
        """
        size = int(np.clip(self.scorer.count.n_spikes, n_clusters, 2 * n_clusters + 4))
        return self._scores(is_used, size, is_fold)

    def _scores(self, is_used: Mask | None, size: int, is_fold: bool = False) -> Floats:
        operator = self.scorer.restricted(is_used, is_fold, own_scale=True)
        return self.scorer.rough(operator, max(size, FEWEST_COMPONENTS))

    def _by_graph(self, points: Floats, n_clusters: int) -> tuple[Ints, None]:
        return Cohort(points, self.context).partition(n_clusters), None


class AtlasPartitioner(Partitioner):
    """The scores are those of `pca`, with spare components and those of rare types."""

    def choose_number(self) -> Choice:
        communities = self._all_communities
        n_clusters = (
            communities.choose_number() if self.scorer.count.n_spikes or self._n_rare else 1
        )
        return Choice(n_clusters, communities.candidates())

    def embed(self, is_used: Mask, n_clusters: int, is_fold: bool = False) -> Floats:
        if not is_fold and self.uses_every_gene:
            return self._all_scores
        operator = self.scorer.restricted(is_used, is_fold)
        scores = self.scorer.rough(operator, self._n_components, is_aligned=False)
        if self._n_rare:
            scores = np.hstack([scores, self._rare_scores(operator, scores)])
        return self.scorer.aligned(scores)

    @property
    def uses_every_gene(self) -> bool:
        """With many samples, the genes that the screen keeps place them no better than all do."""
        options = self.options
        return options.n_genes is None and (options.screen, options.embedding) == ("auto", "pca")

    def warm_up(self) -> None:
        _ = self._n_rare, self._order

    @property
    def _n_components(self) -> int:
        return self.scorer.count.n_spikes + SPARE_COMPONENTS

    @cached_property
    def _common_and_rare(self) -> tuple[Floats, Floats]:
        common = self.scorer.leading(self._n_components)
        return common, self._rare_scores(self.scorer.operator, common)

    @property
    def _n_rare(self) -> int:
        return self._common_and_rare[1].shape[1]

    @cached_property
    def _all_scores(self) -> Floats:
        return self.scorer.aligned(np.hstack(self._common_and_rare))

    @cached_property
    def _unusual(self) -> Ints:
        return unusual_samples(self.scorer.prepared.sample_noise, self.scorer.table.depths)

    def _rare_scores(self, operator: Operator, scores: Floats) -> Floats:
        loadings = rare_loadings(operator, self._unusual, scores[:, : self.scorer.count.n_spikes])
        if loadings.shape[1] == 0:
            return np.empty((len(scores), 0))
        rare = operator.times(loadings, float32=True) / operator.design.weights[:, None]
        known = np.linalg.qr(scores)[0]
        return RARE_GAIN * (rare - known @ (known.T @ rare))

    def _communities(self, points: Floats, fewest_leaves: int) -> Communities:
        if points is not self.__dict__.get("_all_scores"):
            return Communities(points, self._order, fewest_leaves, self.context)
        return self._all_communities

    @cached_property
    def _all_communities(self) -> Communities:
        fewest_leaves = self.options.n_clusters or 1
        return Communities(self._all_scores, self._order, fewest_leaves, self.context)

    @cached_property
    def _order(self) -> Ints:
        return sample_order(self.scorer.operator)

    def _by_graph(self, points: Floats, n_clusters: int) -> tuple[Ints, Tree]:
        tree = self._communities(points, n_clusters).tree
        return tree.cut(min(n_clusters, tree.n_leaves)), tree


def make_partitioner(scorer: Scorer, options: ClusterOptions) -> Partitioner:
    if scorer.table.data.shape[0] <= LARGEST_COHORT:
        return CohortPartitioner(scorer, options)
    return AtlasPartitioner(scorer, options)
