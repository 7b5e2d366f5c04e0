"""Each cluster's genes: how they differ from the other samples, and how surely."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spikefast._clusters.analysis import Analysis
from spikefast._clusters.kmeans import indicators
from spikefast._data.tiling import Tile
from spikefast._data.transformed import Transformed
from spikefast._prepare.folds import GroupMeans
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.threads import run_jobs

FALSE_DISCOVERY_RATE = 0.05


class MarkerTests(NamedTuple):
    """Tested genes x clusters."""

    genes: Ints
    statistics: Floats
    log2_folds: Floats
    pvalues: Floats
    qvalues: Floats
    differences: Floats
    fold_note: str
    """What the folds assume, or why there are none."""

    def table(self, names: Any) -> Records:
        """The discoveries by cluster, from the most surely raised to the most surely lowered."""
        rows, clusters = np.nonzero(self.qvalues <= FALSE_DISCOVERY_RATE)
        order = np.lexsort((-self.statistics[rows, clusters], clusters))
        rows, clusters = rows[order], clusters[order]
        genes = self.genes[rows]
        columns = {
            "gene": genes if names is None else np.asarray(names, object)[genes],
            "cluster": clusters,
            "log2_fold": self.log2_folds[rows, clusters],
            "pvalue": self.pvalues[rows, clusters],
            "qvalue": self.qvalues[rows, clusters],
            "direction": np.where(self.statistics[rows, clusters] > 0, "up", "down"),
            "difference": self.differences[rows, clusters],
        }
        return records(columns)


def find_markers(analysis: Analysis, labels: Ints, n_clusters: int) -> MarkerTests:
    """A gene must pass both on these clusters and on their counterparts in its own fold.

    Its p-value is the larger of the two, and its q-value is Benjamini and Hochberg's, by cluster.
    """
    tests = analysis.tests
    folds = analysis.folds(n_clusters) if labels.any() else []
    jobs = [partial(tests.one_against_rest, tests.project(labels), slice(None))]
    for fold in folds:
        counterparts = fold.projection.joined(_counterparts(fold.labels, labels))
        jobs.append(partial(tests.one_against_rest, counterparts, fold.places))
    final, *held_out = run_jobs(jobs, analysis.options.context.workers)

    pvalues = np.ones(final.pvalues.shape)
    for fold, contrast in zip(folds, held_out, strict=True):
        has_same_sign = contrast.statistics * final.statistics[fold.places] > 0
        larger = np.maximum(contrast.pvalues, final.pvalues[fold.places])
        pvalues[fold.places] = np.where(has_same_sign, larger, 1)
    transform, data = analysis.table.transform, analysis.table.data
    means = _group_means(analysis, final.differences, labels)
    return MarkerTests(
        genes=analysis.table.genes,
        statistics=final.statistics,
        log2_folds=transform.log2_fold(means, data),
        pvalues=pvalues,
        qvalues=qvalues_by_column(pvalues),
        differences=transform.difference(means, analysis.table.genes),
        fold_note=transform.fold_rule(data).note,
    )


def qvalues_by_column(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's. scipy.stats has them, but takes 0.4 s to import."""
    order = np.argsort(pvalues.T, axis=1)
    ratios = (
        np.take_along_axis(pvalues.T, order, axis=1) * len(pvalues) / np.arange(1, len(pvalues) + 1)
    )
    qvalues = np.empty_like(ratios)
    np.put_along_axis(
        qvalues, order, np.minimum.accumulate(ratios[:, ::-1], axis=1)[:, ::-1], axis=1
    )
    return qvalues.T


def _counterparts(theirs: Ints, ours: Ints) -> Floats:
    """Their clusters x ours: 1 for those that lie mostly in ours, and for the one most like it."""
    shared = np.zeros((theirs.max() + 1, ours.max() + 1))
    np.add.at(shared, (theirs, ours), 1)
    their_sizes = shared.sum(axis=1, keepdims=True)
    jaccard = shared / (shared.sum(axis=0) + their_sizes - shared)
    is_mostly_within = 2 * shared > their_sizes
    is_most_alike = jaccard == jaccard.max(axis=0)
    return (is_mostly_within | is_most_alike).astype(float)


def _group_means(analysis: Analysis, differences: Floats, labels: Ints) -> GroupMeans:
    """From each cluster's difference to the rest, in the operator's units.

    Values that are not counts have plain means, unless covariates must be removed from them. A
    ratio needs an absent gene's mean to be exactly 0.
    """
    operator, genes = analysis.operator, analysis.table.genes
    gaps = analysis.prepared.gaps
    if analysis.table.covariates is None and not analysis.table.transform.takes_counts:
        return _plain_means(operator.transformed if gaps is None else gaps.observed, genes, labels)
    scales = operator.scales[genes, None]
    differences = differences / np.where(scales > 0, scales, 1)
    n_inside = np.bincount(labels)
    outside = operator.transformed.moments.means[genes, None] - differences * n_inside / len(labels)
    return GroupMeans(outside + differences, outside, n_inside, len(labels) - n_inside)


def _plain_means(transformed: Transformed, genes: Ints, labels: Ints) -> GroupMeans:
    """Over the observed values."""
    members = indicators(labels)
    n_clusters = members.shape[1]

    def add(tile: Tile, out: Floats) -> None:
        chunk = transformed.read(*tile)
        is_missing = np.isnan(chunk.values)
        for values, part in (
            (np.where(is_missing, 0, chunk.values), out[:, :n_clusters]),
            (is_missing.astype(float), out[:, n_clusters:]),
        ):
            part += chunk.with_values(values).as_matrix().T @ members[tile.rows]

    totals = transformed.data.tiling.sum(add, axis=1, width=2 * n_clusters)[genes]
    sums, n_missing = np.hsplit(totals, 2)
    n_inside = np.bincount(labels)
    n_seen, others = n_inside - n_missing, 1 - np.eye(n_clusters)
    inside = sums / np.maximum(n_seen, 1)
    outside = sums @ others / np.maximum(n_seen @ others, 1)
    return GroupMeans(inside, outside, n_inside, len(labels) - n_inside)
