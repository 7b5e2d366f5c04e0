"""Measures of how well clusters agree with known classes."""

from collections.abc import Iterable

import numpy as np
from scipy import special
from scipy.stats.contingency import crosstab

SMALLEST_CLASS = 8


def adjusted_rand(labels: np.ndarray, truth: np.ndarray) -> float:
    """The adjusted Rand index (ARI): 1 is full agreement, and 0 is chance."""
    table = crosstab(labels, truth).count
    pairs_in_both = special.comb(table, 2).sum()
    pairs_in_clusters = special.comb(table.sum(axis=1), 2).sum()
    pairs_in_classes = special.comb(table.sum(axis=0), 2).sum()
    by_chance = pairs_in_clusters * pairs_in_classes / special.comb(len(truth), 2)
    at_most = (pairs_in_clusters + pairs_in_classes) / 2
    return float((pairs_in_both - by_chance) / (at_most - by_chance))


def best_f1(partitions: Iterable[np.ndarray], truth: np.ndarray) -> float:
    """Each class's F1 with its best match in any of the partitions, averaged over the classes.

    It punishes a lost rare class as ARI does not. Classes under SMALLEST_CLASS are left out,
    unless they are as large as the median class.
    """
    table = np.vstack([crosstab(labels, truth).count for labels in partitions])
    class_sizes = np.unique(truth, return_counts=True)[1]
    cluster_sizes = table.sum(axis=1, keepdims=True)
    f1 = 2 * table / (class_sizes + cluster_sizes)
    is_scored = class_sizes >= min(SMALLEST_CLASS, np.median(class_sizes))
    return float(f1.max(axis=0)[is_scored].mean())
