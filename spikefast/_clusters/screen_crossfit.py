"""The default screen: each gene is tested against clusters that the other genes made.

One gene's histogram hardly shows a two-fold difference, but the other genes reveal the groups. A
gene never helps to make the clusters that it is tested on, so its p-value is valid, which that of
the usual test after clustering is not.
"""

import numpy as np

from spikefast._clusters.contrasts import GeneTests
from spikefast._clusters.kmeans import indicators
from spikefast._clusters.study import Screen, Study

# Two moments say nothing of a tail this far out. Such genes tie, and go by variance explained.
SMALLEST_PVALUE = 1e-10


def crossfit_screen(study: Study, n_clusters: int) -> Screen:
    pvalues, scores = np.ones(len(study.genes)), np.zeros(len(study.genes))
    if folds := study.folds(n_clusters):
        members = [indicators(labels) for _, labels in folds]
        for (own, _), clusters in zip(folds, study.tests.project(members), strict=True):
            pvalues[own] = study.tests.any_difference(clusters, own)
        # The genes are ordered by the plain share of their variance, with all samples alike.
        plain = GeneTests(study.view.view(weights=None), study.genes)
        for clusters in plain.project(members):
            scores += plain.explained(clusters, slice(None))[0]
    return Screen(pvalues.clip(SMALLEST_PVALUE), scores)
