"""The result of IF-PCA."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._clusters.heatmap import Heatmap
from spikefast._clusters.markers import FALSE_DISCOVERY_RATE, MarkerTests
from spikefast._clusters.tree import Tree
from spikefast._runtime.arrays import Floats, Ints, Mask, Records
from spikefast._runtime.checks import check_count
from spikefast._runtime.text import plural, some_of
from spikefast._spikes.result import SpikeCount
from spikefast.hc._statistics import HigherCriticism
from spikefast.hc._threshold import ThresholdSearch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW_SAMPLES = 12  # fewer are seldom surely tighter than one Gaussian cloud could be
MOST_SIZES = 30  # that the summary lists
STANDS_OUT = 0.01  # the level of the HC+ test for any gene at all


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """The result of `ifpca`. Print it for a summary. Arrays over genes follow the input's columns.

    Attributes
    ----------
    labels : ndarray
        Each sample's cluster, numbered from 0 as they first appear.
    embedding : ndarray
        The samples' coordinates, which were partitioned.
    pvalues : ndarray
        Each gene's p-value in the screen, or 1 if it was not tested.
    ranking : ndarray
        The positions of the tested genes, the most promising first.
    tested, selected, embedded : ndarray
        Masks of the genes that vary and have enough reads; that pass the threshold; and that made
        the embedding, which are those selected and more of the ranking if they are few.
    tree, leaves : ndarray
        A linkage matrix for scipy's `dendrogram`, and each sample's leaf in it. The leaves are the
        finest groups: single samples, if there are at most 500.
    candidates : recarray or None
        If the number of clusters was chosen, each `n_clusters` with its `score`: that one, and then
        the others from the best down.
    count : SpikeCount or None
        The count of the components, with notes on how the data were prepared. Like the screen and
        the markers, it leaves out stray copies of a sample.
    size_factors : ndarray
        The samples' relative depths.
    search, evidence
        Higher Criticism's search for a threshold, and HC+ over the tested genes. Both are None if
        `n_genes` was given.
    sample_names, feature_names
        Those of the input, or None.
    settings : dict
        Keywords that repeat the call: `ifpca(counts, **result.settings)`.

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> result = sf.ifpca(counts, 2)
    >>> print(sf.clustering_error(result.labels, truth))
    0.0
    >>> result.markers.dtype.names
    ('gene', 'cluster', 'log2_fold', 'pvalue', 'qvalue', 'direction', 'difference')
    """

    labels: Ints
    embedding: Floats
    selected: Mask
    embedded: Mask
    pvalues: Floats
    tested: Mask
    ranking: Ints
    size_factors: Floats
    tree: Floats
    leaves: Ints
    candidates: Records | None
    count: SpikeCount | None
    search: ThresholdSearch | None
    evidence: HigherCriticism | None
    sample_names: Any
    feature_names: Any
    settings: dict[str, Any]
    _tests: MarkerTests | None
    _heatmap: Heatmap | None

    @property
    def n_clusters(self) -> int:
        """How many clusters there are."""
        return int(self.labels.max()) + 1

    def cut(self, n_clusters: int) -> Ints:
        """Give the labels at another level of the tree, with no new decomposition.

        Parameters
        ----------
        n_clusters
            From 1 to the number of leaves, `len(tree) + 1`.

        Returns
        -------
        ndarray
            Each sample's cluster, numbered from 0 as they first appear.
        """
        check_count("n_clusters", n_clusters, most=len(self.tree) + 1)
        return Tree(self.leaves, self.tree).cut(n_clusters)

    @cached_property
    def markers(self) -> Records:
        """Each cluster's genes at a false discovery rate of 5%, the most surely raised first.

        A record has the `gene` (by name, or else by position), its `cluster`, the `log2_fold` over
        the other samples, a `pvalue`, a `qvalue`, the `direction`, and the `difference` of the two
        means in the transform's units. The fold is NaN where the values have none, as when they
        are z-scored. The notes say so, and say when the base of a log had to be assumed.
        """
        if self._tests is None:
            raise AttributeError(
                'markers need screen="auto": no other gives valid p-values for them'
            )
        return self._tests.table(self.feature_names)

    @property
    def selected_names(self) -> list[Any]:
        """The selected genes, the most promising first: by name, or else by position."""
        positions = self.ranking[self.selected[self.ranking]]
        return (positions if self.feature_names is None else self.feature_names[positions]).tolist()

    @property
    def nothing_stands_out(self) -> bool:
        """If so, no gene is selected, and the embedding uses all tested genes."""
        return self.evidence is not None and self.evidence.pvalue > STANDS_OUT

    @property
    def at_cap(self) -> bool:
        """Whether the threshold ran to its cap, half of the tested genes."""
        return self.search is not None and self.search.at_cap and not self.nothing_stands_out

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The embedding, coloured by cluster."""
        from spikefast.plot import embedding

        return embedding(self, ax=ax)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was done to the data and what to beware of, as in the summary."""
        sizes, n_tested = np.bincount(self.labels), len(self.ranking)
        lines = []
        if self.candidates is not None:
            others = self.candidates.n_clusters[1:4].tolist()
            if len(sizes) > 1:
                ranked = [f"{k} ({score:.2f})" for k, score in self.candidates[1:4].tolist()]
                next_best = (
                    f" Others to try, with their scores: {', '.join(ranked)}." if ranked else ""
                )
                lines.append(f"The number was chosen.{next_best}")
            elif others:
                lines.append("The samples differ by degrees, with no clear clusters.")
                if len(self.labels) < FEW_SAMPLES:
                    lines.append(
                        "With so few samples, groups can look like that. If you expect some, give "
                        f"n_clusters: {others[0]} suits the data best."
                    )
        if n_tested < len(self.tested):
            lines.append(f"Left out {len(self.tested) - n_tested:,} constant or near-empty genes.")
        if self.nothing_stands_out:
            lines.append("No gene stands out from chance, so the clusters come from all the genes.")
        elif (n_embedded := np.count_nonzero(self.embedded)) > np.count_nonzero(self.selected):
            lines.append(f"The clusters come from the best {n_embedded:,} genes.")
        if self.at_cap and 2 * np.count_nonzero(self.selected) <= n_tested + 1:  # ties can pass it
            lines.append("The threshold reached its cap, which is half of the genes.")
        if len(self.labels) >= 10 * len(sizes) and sizes.min() == 1:
            lines.append("One cluster is a single sample, which may be an outlier.")
        if len(sizes) < (self.settings["n_clusters"] or 1):
            lines.append("There were fewer distinct samples than the clusters asked for.")
        if self._tests is not None and self._tests.fold_note and len(sizes) > 1:
            lines.append(self._tests.fold_note)
        if self.count is not None:
            lines.extend([*self.count.spectrum.notes, *self.count.remarks])
        return tuple(lines)

    def __repr__(self) -> str:
        sizes = np.bincount(self.labels)
        selected = f"Selected {np.count_nonzero(self.selected):,} of {len(self.ranking):,} genes"
        if self.search is not None and self.selected.any():
            selected += f", at p <= {self.search.threshold:.3g}"
        listed = some_of(sizes.tolist(), most=MOST_SIZES)
        lines = [
            f"{plural(len(sizes), 'cluster')} of {listed} samples",
            f"{selected}.",
        ]
        if self._tests is not None and len(sizes) > 1:
            is_marker = (self._tests.qvalues <= FALSE_DISCOVERY_RATE).any(axis=1)
            markers = plural(int(np.count_nonzero(is_marker)), "marker gene")
            lines.append(f"Found {markers} at a false discovery rate of 5%.")
        return "\n  ".join([*lines, *self.notes])
