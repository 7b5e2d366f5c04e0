"""Each cluster's genes: how they differ from the other samples, and how surely."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from spikefast._clusters.kmeans import indicators
from spikefast._clusters.study import Study
from spikefast._matrix.kinds import LARGEST_LOGGED
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.threads import run_tasks

FALSE_DISCOVERY_RATE = 0.05
SHOWN_GENES, SHOWN_SAMPLES = 20, 800  # for each cluster, and in all: what a heatmap can hold


class MarkerTests(NamedTuple):
    """Tested genes x clusters."""

    genes: Ints
    statistics: Floats
    log2_folds: Floats
    pvalues: Floats
    qvalues: Floats

    def table(self, names: Any) -> Records:
        """The discoveries by cluster, from the most surely raised to the most surely lowered."""
        rows, clusters = np.nonzero(self.qvalues <= FALSE_DISCOVERY_RATE)
        order = np.lexsort((-self.statistics[rows, clusters], clusters))
        values, genes = (rows[order], clusters[order]), self.genes[rows[order]]
        columns = {
            "gene": genes if names is None else np.asarray(names, object)[genes],
            "cluster": values[1],
            "log2_fold": self.log2_folds[values],
            "pvalue": self.pvalues[values],
            "qvalue": self.qvalues[values],
            "direction": np.where(self.statistics[values] > 0, "up", "down"),
        }
        return records(columns)


class Heatmap(NamedTuple):
    """The best raised markers in some samples, both in the order of their clusters."""

    genes: Ints
    gene_clusters: Ints
    sample_clusters: Ints
    values: Floats
    """Genes x samples, in standard deviations from each gene's mean."""


def find_markers(study: Study, labels: Ints, n_clusters: int) -> MarkerTests:
    """A gene must pass both on these clusters and on their likenesses in its own fold."""
    tests, theirs = study.tests, study.folds(n_clusters) if labels.any() else []
    likenesses = [_likenesses(fold.labels, labels)[fold.labels] for fold in theirs]
    projections = tests.project([indicators(labels), *likenesses])
    owns: list[Ints | slice] = [slice(None), *(fold.own for fold in theirs)]
    pairs = zip(projections, owns, strict=True)
    final, *others = run_tasks(
        lambda pair: tests.one_against_rest(*pair), pairs, study.view.context.workers
    )
    pvalues = np.ones(final.pvalues.shape)
    for (own, _), found in zip(theirs, others, strict=True):
        agrees = found.statistics * final.statistics[own] > 0
        pvalues[own] = np.where(agrees, np.maximum(found.pvalues, final.pvalues[own]), 1)
    folds = _log2_folds(study, final.differences, labels)
    return MarkerTests(study.genes, final.statistics, folds, pvalues, _qvalues(pvalues))


def heatmap(study: Study, tests: MarkerTests, labels: Ints) -> Heatmap:
    best = tests.statistics.argmax(axis=1)
    is_marker = (tests.qvalues <= FALSE_DISCOVERY_RATE) & (tests.statistics > 0)
    strengths = (tests.statistics * is_marker)[np.arange(len(best)), best]
    order = np.lexsort((-strengths, best))
    order = order[strengths[order] > 0]
    order = order[np.arange(len(order)) - np.searchsorted(best[order], best[order]) < SHOWN_GENES]
    n = len(labels)
    samples = np.argsort(labels, kind="stable")[
        np.linspace(0, n - 1, min(n, SHOWN_SAMPLES)).astype(int)
    ]
    values = np.empty((0, len(samples)))
    if len(order):
        chosen = study.view.select(tests.genes[order])
        is_shown = np.isin(np.arange(n), samples)
        blocks = [
            chosen.transformed(rows).toarray()[is_shown[rows]] for rows in chosen.tiling.bands
        ]
        shown = np.concatenate(blocks)[np.searchsorted(np.flatnonzero(is_shown), samples)]
        design = np.ones((len(samples), 1)) if chosen.design is None else chosen.design[samples]
        values = (shown - design @ np.linalg.lstsq(design, shown, rcond=None)[0]).T
        values /= values.std(axis=1, keepdims=True).clip(1e-9 * abs(shown).max() + 1e-300)
    return Heatmap(tests.genes[order], best[order], labels[samples], values)


def _likenesses(theirs: Ints, ours: Ints) -> Floats:
    """Their clusters x ours: 1 for those that lie mostly in ours, and for the one most like it."""
    shared = np.zeros((theirs.max() + 1, ours.max() + 1))
    np.add.at(shared, (theirs, ours), 1)
    jaccard = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    return (
        (2 * shared > shared.sum(axis=1, keepdims=True)) | (jaccard == jaccard.max(axis=0))
    ) * 1.0


def _qvalues(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's, in each column."""
    order, result = np.argsort(pvalues, axis=0), np.empty(pvalues.shape)
    raised = (
        np.take_along_axis(pvalues, order, 0) * (len(order) / np.arange(1, len(order) + 1))[:, None]
    )
    np.put_along_axis(result, order, np.minimum.accumulate(raised[::-1])[::-1], 0)
    return result


def _log2_folds(study: Study, differences: Floats, labels: Ints) -> Floats:
    """Data that were not logged here are taken to be on a log2 scale, if they could be."""
    name, view, sizes = study.prepared.transform.name, study.view, np.bincount(labels)
    if name != "log-normalize":
        differences = differences / view.feature_scales[study.genes, None]
    means = view.moments.means[study.genes, None]
    rest = means - differences * sizes / len(labels)
    if name == "log10":
        return differences * np.log2(10)
    if name != "log-normalize":
        if view.extent[0] < 0 or view.extent[1] <= LARGEST_LOGGED:
            return differences
        least = means / (2 * len(labels))  # so that an absent gene has a finite fold
        return np.log2(np.maximum(rest + differences, least) / np.maximum(rest, least))
    # Half a read is added to each side, so that an absent gene has a finite fold.
    inside = _mean_count(rest + differences) + 0.5 / sizes
    outside = _mean_count(rest) + 0.5 / np.maximum(len(labels) - sizes, 1)
    ratios = np.log2(inside / outside)
    return np.where(ratios * differences > 0, ratios, differences / np.log(2))


def _mean_count(logs: Floats) -> Floats:
    """The Poisson mean m whose expected harmonic number, log m + E1(m) + gamma, is this."""
    means = np.geomspace(1e-6, 40, 400)
    small = np.interp(logs, np.log(means) + special.exp1(means) + np.euler_gamma, means, left=0)
    return np.maximum(small, np.where(logs > 4, np.exp(logs - np.euler_gamma), 0))
