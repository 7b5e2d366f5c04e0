"""The result of IF-PCA."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast.hc._statistics import HigherCriticism
from spikefast.hc._threshold import ThresholdSearch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STANDS_OUT = 0.01  # the level of the HC+ test for any gene at all


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """The clusters, and the genes behind them. Arrays over genes follow the input's columns."""

    labels: Ints
    embedding: Floats
    """The samples' coordinates, on which k-means ran."""
    selected: Mask
    """The genes at or under the threshold."""
    embedded: Mask
    """The genes in the embedding: those selected, and more of the ranking if they are few."""
    pvalues: Floats
    """1 for a gene that was not tested."""
    tested: Mask
    """False for a gene that is constant or has almost no reads."""
    ranking: Ints
    """The positions of the tested genes, the most promising first."""
    size_factors: Floats
    search: ThresholdSearch | None
    """Higher Criticism's search for a threshold; None if the number of genes was given."""
    evidence: HigherCriticism | None
    """HC+ over the tested genes, likewise."""
    sample_names: Any
    feature_names: Any
    settings: dict[str, Any]
    """Keywords that repeat the call: `ifpca(counts, **result.settings)`."""

    @property
    def selected_names(self) -> list[Any]:
        """The selected genes, the most promising first: by name, or else by position."""
        positions = self.ranking[self.selected[self.ranking]]
        return (positions if self.feature_names is None else self.feature_names[positions]).tolist()

    @property
    def nothing_stands_out(self) -> bool:
        """If so, the selection is mere chance, and the embedding uses all tested genes."""
        return self.evidence is not None and self.evidence.pvalue > STANDS_OUT

    @property
    def at_cap(self) -> bool:
        """Whether the threshold ran to its cap, half of the tested genes."""
        return self.search is not None and self.search.at_cap and not self.nothing_stands_out

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The embedding, coloured by cluster."""
        from spikefast.plot import embedding

        return embedding(self, ax=ax)

    def __repr__(self) -> str:
        sizes, n_tested = np.bincount(self.labels), len(self.ranking)
        listed = ", ".join(map(str, sizes))
        lines = [
            f"{len(sizes)} cluster{'s' * (len(sizes) != 1)} of {listed} samples",
            f"Selected {np.count_nonzero(self.selected):,} of {n_tested:,} genes"
            + (f", at p <= {self.search.threshold:.3g}." if self.search else "."),
        ]
        if n_tested < len(self.tested):
            lines.append(f"Left out {len(self.tested) - n_tested:,} constant or near-empty genes.")
        if self.nothing_stands_out:
            lines.append("No gene stands out from chance, so the clusters come from all the genes.")
        elif (n_embedded := np.count_nonzero(self.embedded)) > np.count_nonzero(self.selected):
            lines.append(f"The clusters come from the best {n_embedded:,} genes.")
        if self.at_cap:
            lines.append(
                "The threshold reached its cap: half of the genes or more misfit the model."
            )
        if len(self.labels) >= 10 * len(sizes) and sizes.min() == 1:
            lines.append("One cluster is a single sample, which may be an outlier.")
        if len(sizes) < self.settings["n_clusters"]:
            lines.append("There were fewer distinct samples than the clusters asked for.")
        return "\n  ".join(lines)
