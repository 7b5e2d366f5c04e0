"""The values that a heatmap of the markers shows, so that the result need not hold the data."""

from typing import NamedTuple

import numpy as np

from spikefast._clusters.markers import FALSE_DISCOVERY_RATE, MarkerTests
from spikefast._linalg.operator import Operator
from spikefast._runtime.arrays import Floats, Ints

SHOWN_GENES, SHOWN_SAMPLES = 20, 800  # for each cluster, and in all: what a heatmap can hold


class Heatmap(NamedTuple):
    """The best raised markers in some samples, both in the order of their clusters."""

    genes: Ints
    gene_clusters: Ints
    sample_clusters: Ints
    values: Floats
    """Genes x samples, in standard deviations from each gene's mean."""


def make_heatmap(operator: Operator, tests: MarkerTests, labels: Ints) -> Heatmap:
    rows, gene_clusters = _best_raised(tests)
    n = len(labels)
    evenly_spaced = np.linspace(0, n - 1, min(n, SHOWN_SAMPLES)).astype(int)
    samples = np.argsort(labels, kind="stable")[evenly_spaced]
    genes = tests.genes[rows]
    values = _standardized(operator, genes, samples) if len(genes) else np.empty((0, len(samples)))
    return Heatmap(genes, gene_clusters, labels[samples], values)


def _best_raised(tests: MarkerTests) -> tuple[Ints, Ints]:
    """The rows of each cluster's best raised markers, and their clusters. A gene is shown once."""
    clusters = tests.statistics.argmax(axis=1)
    at_best = np.arange(len(clusters)), clusters
    strengths = tests.statistics[at_best]
    is_raised = (tests.qvalues[at_best] <= FALSE_DISCOVERY_RATE) & (strengths > 0)
    rows = np.lexsort((-strengths, clusters))
    rows = rows[is_raised[rows]]
    ranks_in_cluster = np.arange(len(rows)) - np.searchsorted(clusters[rows], clusters[rows])
    rows = rows[ranks_in_cluster < SHOWN_GENES]
    return rows, clusters[rows]


def _standardized(operator: Operator, genes: Ints, samples: Ints) -> Floats:
    """Genes x samples: the transformed values less the design's fit, over their spread."""
    transformed = operator.transformed
    if len(samples) < operator.shape[0]:
        values = (
            transformed.select_samples(samples).select_features(genes).read(slice(None)).toarray()
        )
    else:
        values = transformed.select_features(genes).read(slice(None)).toarray()[samples]
    design = operator.design.columns[samples]
    residuals = (values - design @ np.linalg.lstsq(design, values, rcond=None)[0]).T
    rounding = 1e-9 * abs(values).max() + 1e-300
    return residuals / residuals.std(axis=1, keepdims=True).clip(rounding)
