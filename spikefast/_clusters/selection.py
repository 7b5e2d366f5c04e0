"""Steps 1 and 2 of IF-PCA: rank the genes by a screen, and cut the ranking by Higher Criticism."""

from typing import NamedTuple

import numpy as np

from spikefast._clusters.analysis import Analysis, Screen
from spikefast._clusters.result import STANDS_OUT
from spikefast._clusters.screen_crossfit import crossfit_screen
from spikefast._clusters.screen_ks import ks_screen
from spikefast._clusters.screen_nb import nb_screen
from spikefast._runtime.arrays import Floats, Ints
from spikefast.hc import higher_criticism, threshold_search
from spikefast.hc._statistics import HigherCriticism
from spikefast.hc._threshold import ThresholdSearch

SCREENS = {"auto": crossfit_screen, "nb": nb_screen, "ks": ks_screen}
# A gene can carry clusters and still pass unseen, so at least the best fifth are embedded. Fewer
# than FEW_GENES hold too little noise to hide clusters, and any one of them may be needed.
EMBEDDED_SHARE, FEW_GENES, ENOUGH_GENES = 1 / 5, 50, 2000
# The default screen's larger p-values are only approximate for sparse genes, so the test for any
# gene at all reads only so many of the smallest, or this share of them if that is more.
FEWEST_READ, SHARE_READ = 100, 0.02


class Selection(NamedTuple):
    pvalues: Floats
    """Of the tested genes."""
    ranking: Ints
    """The tested genes' positions in the table, the most promising first."""
    n_selected: int
    n_embedded: int
    search: ThresholdSearch | None = None
    evidence: HigherCriticism | None = None


def select_genes(analysis: Analysis, n_clusters: int) -> Selection:
    options, genes = analysis.options, analysis.table.genes
    if options.n_genes == "all":
        return Selection(np.ones(len(genes)), genes, len(genes), len(genes))
    screen = SCREENS[options.screen](analysis, n_clusters)
    ranking = genes[np.lexsort((-screen.scores, screen.pvalues))]
    if options.n_genes is not None:
        return Selection(screen.pvalues, ranking, options.n_genes, options.n_genes)

    n_samples = analysis.table.data.shape[0]
    search = threshold_search(screen.pvalues, n_samples, shared_draws=screen.shared_draws)
    evidence = _any_gene_stands_out(screen, is_default=options.screen == "auto")
    n_selected = search.n_kept if evidence.pvalue <= STANDS_OUT else 0
    if n_selected == 0:
        n_embedded = len(genes)
    elif options.embedding in ("pca", "log"):
        fewest = int(np.clip(EMBEDDED_SHARE * len(genes), FEW_GENES, ENOUGH_GENES))
        n_embedded = max(n_selected, fewest)
    else:
        n_embedded = n_selected
    return Selection(screen.pvalues, ranking, n_selected, n_embedded, search, evidence)


def _any_gene_stands_out(screen: Screen, is_default: bool) -> HigherCriticism:
    """HC+, with the p-values under 1/N raised to it: in a small panel they may be half of all."""
    n_genes = len(screen.pvalues)
    fraction = float(np.clip(FEWEST_READ / n_genes, SHARE_READ, 0.5)) if is_default else 0.5
    raised = screen.pvalues.clip(min(1.001 / n_genes, 1))
    return higher_criticism(raised, plus=True, fraction=fraction)
