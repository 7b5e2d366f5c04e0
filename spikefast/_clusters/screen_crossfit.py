"""The default screen: each gene is tested against clusters that the other genes made.

One gene's histogram hardly shows a two-fold difference, but the other genes reveal the groups. A
gene never helps to make the clusters that it is tested on, so its p-value is valid, which that of
the usual test after clustering is not.
"""

import numpy as np

from spikefast._clusters.analysis import Analysis, Screen
from spikefast._clusters.contrasts import gene_tests
from spikefast._linalg.design import Design

# Two moments say nothing of a tail this far out. Such genes tie, and go by variance explained.
SMALLEST_PVALUE = 1e-10


def crossfit_screen(analysis: Analysis, n_clusters: int) -> Screen:
    genes, tests = analysis.table.genes, analysis.tests
    pvalues, scores = np.ones(len(genes)), np.zeros(len(genes))
    folds = analysis.folds(n_clusters)
    if not folds:
        return Screen(pvalues, scores)
    for fold in folds:
        pvalues[fold.places] = tests.any_difference(fold.projection, fold.places)

    # The genes are ordered by the plain share of their variance, with all samples alike.
    operator = analysis.operator
    plain = operator.with_design(Design(operator.design.columns))
    unweighted = gene_tests(plain, genes, analysis.prepared.gaps)
    for fold in folds:
        scores += unweighted.explained_shares(unweighted.project(fold.labels), slice(None))
    return Screen(pvalues.clip(SMALLEST_PVALUE), scores)
