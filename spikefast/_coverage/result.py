"""What `shape_outliers` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.text import plural

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class ShapeOutliers:
    """The result of `shape_outliers`. Print it for a summary.

    Attributes
    ----------
    outliers : numpy.recarray
        A row for each flagged sample's strongest change, strongest first. It has the `sample` (its
        row) and its `name`; the `start` and `stop` columns; `log2_fold`, which is negative for a
        loss; `score`; `pvalue`, for the whole gene; the `first` and `last` base in the genome, or
        0; and the `feature`, such as "exon 3", numbered in the order of the columns.
    scores : ndarray
        Each sample's score, which is a z value. It is 0 if the sample has no change of a quarter
        or more, or was not tested.
    threshold : float
        The score above which a sample is flagged.
    n_components : int
        How many shared shapes were taken out.
    too_shallow : ndarray
        The rows of the samples that had too few reads to test.
    samples, notes : tuple
        The samples' names, and the sentences that the summary prints.
    depths, exons, gene, chromosome
        What was given, or None.

    Examples
    --------
    >>> import spikefast as sf
    >>> result = sf.shape_outliers(*sf.simulate.gene_coverage(40, rng=0))
    >>> len(result.outliers), result.scores.shape
    (0, (40,))
    """

    outliers: Records
    scores: Floats
    threshold: float
    n_components: int
    too_shallow: Ints
    samples: tuple[Any, ...]
    notes: tuple[str, ...]
    depths: NDArray[Any]
    exons: Ints | None
    gene: str | None
    chromosome: str | None

    def plot(self, sample: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """A sample against the cohort, by default the strongest: see `plot.outlier`."""
        from spikefast.plot import outlier

        return outlier(self, sample, ax=ax)

    def describe(self, row: Any) -> str:
        """Put a row of `outliers` into words."""
        size = f"{2 ** abs(row.log2_fold):.1f} times too {'low' if row.log2_fold < 0 else 'high'}"
        place = f"columns {row.start:,} to {row.stop:,}"
        if row.first:
            prefix = f"{self.chromosome}:" if self.chromosome else "bases "
            place = f"{prefix}{row.first:,}-{row.last:,}"
        return f"{size} in {row.feature} ({place})" if row.feature else f"{size} in {place}"

    def __repr__(self) -> str:
        n_tested = len(self.samples) - len(self.too_shallow)
        lines = [
            f"{plural(len(self.outliers), 'shape outlier')} among {plural(n_tested, 'sample')}"
            + (f" in {self.gene}" if self.gene else "")
            + f", after {plural(self.n_components, 'shared shape')}"
        ]
        for row in self.outliers[:MOST_SHOWN]:
            lines.append(f"  {row['name']}: {self.describe(row)}, score {row.score:.1f}")
        if len(self.outliers) > MOST_SHOWN:
            lines.append(f"  and {len(self.outliers) - MOST_SHOWN:,} more")
        return "\n".join([*lines, *self.notes])


def describe_changes(
    found: dict[str, Any], names: tuple[Any, ...], exons: Ints | None, positions: Any
) -> Records:
    """The table of outliers, with each one's name and its place in the gene and the genome."""
    ends = np.array([found["start"], found["stop"] - 1])
    bases = 0 * ends if positions is None else np.sort(np.asarray(positions)[ends], axis=0)
    features = ["" if exons is None else _feature(exons, *pair) for pair in ends.T]
    return records(
        {
            "sample": found["sample"],
            "name": np.array([str(names[i]) for i in found["sample"]], str),
            **{key: found[key] for key in ("start", "stop", "log2_fold", "score", "pvalue")},
            "first": bases[0],
            "last": bases[1],
            "feature": np.array(features, str),
        }
    )


def _feature(exons: Ints, first: int, last: int) -> str:
    low, high = np.searchsorted(exons[:, 0], [first, last], side="right")
    if low == 0 or first >= exons[-1, 1]:
        return "upstream" if low == 0 else "downstream"
    if first >= exons[low - 1, 1]:
        return f"intron {low}"
    return f"exon {low}" if low == high else f"exons {low}-{high}"
