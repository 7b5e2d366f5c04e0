"""What `shape_outliers` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spikefast._coverage.locate import Change
from spikefast._runtime.arrays import Floats, Ints, Records, records
from spikefast._runtime.text import plural

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SHOWN = 10  # outliers in the summary, so that it fits a screen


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
        or so, or was not tested.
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
    settings : dict
        Keywords that repeat the call: `shape_outliers(data, **result.settings)`. Its `exons` and
        `n_components` are None unless they were passed.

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
    settings: dict[str, Any]

    def plot(self, sample: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """A sample against the cohort, by default the strongest: see `plot.outlier`."""
        from spikefast.plot import outlier

        return outlier(self, sample, ax=ax)

    def describe(self, row: Any) -> str:
        """Put a row of `outliers` into words."""
        direction = "low" if row.log2_fold < 0 else "high"
        size = f"{2 ** abs(row.log2_fold):.1f} times too {direction}"
        if not row.first:
            place = f"columns {row.start:,} to {row.stop:,}"
        elif self.chromosome:
            place = f"{self.chromosome}:{row.first:,}-{row.last:,}"
        else:
            place = f"bases {row.first:,}-{row.last:,}"
        if row.feature:
            return f"{size} in {row.feature} ({place})"
        return f"{size} in {place}"

    def __repr__(self) -> str:
        n_tested = len(self.samples) - len(self.too_shallow)
        title = f"{plural(len(self.outliers), 'shape outlier')} among {plural(n_tested, 'sample')}"
        if self.gene:
            title += f" in {self.gene}"
        lines = [f"{title}, after {plural(self.n_components, 'shared shape')}"]
        for row in self.outliers[:MOST_SHOWN]:
            lines.append(f"  {row['name']}: {self.describe(row)}, score {row.score:.1f}")
        if len(self.outliers) > MOST_SHOWN:
            lines.append(f"  and {len(self.outliers) - MOST_SHOWN:,} more")
        return "\n".join([*lines, *self.notes])


def outlier_table(
    changes: dict[int, Change],
    scores: Floats,
    pvalues: Floats,
    names: tuple[Any, ...],
    exons: Ints | None,
    positions: Any,
) -> Records:
    """A row for each flagged sample, with its name and its change's place in gene and genome."""
    samples = np.array(list(changes), np.intp)
    starts = np.array([change.start for change in changes.values()], np.intp)
    stops = np.array([change.stop for change in changes.values()], np.intp)
    if positions is None:
        start_bases = end_bases = np.zeros_like(starts)
    else:
        start_bases = np.asarray(positions)[starts]
        end_bases = np.asarray(positions)[stops - 1]
    features = [_feature_name(exons, change) for change in changes.values()]
    return records(
        {
            "sample": samples,
            "name": np.array([str(names[i]) for i in samples], str),
            "start": starts,
            "stop": stops,
            "log2_fold": np.array([change.log2_fold for change in changes.values()], float),
            "score": scores[samples],
            "pvalue": pvalues[samples],
            # On the minus strand, the columns run down the genome.
            "first": np.minimum(start_bases, end_bases),
            "last": np.maximum(start_bases, end_bases),
            "feature": np.array(features, str),
        }
    )


def _feature_name(exons: Ints | None, change: Change) -> str:
    """Such as "exon 3" or "intron 2", counted from 1 in the order of the columns."""
    if exons is None:
        return ""
    exon_starts, exon_stops = exons.T
    # The number of the last exon to start at or before each end of the change.
    first_exon = np.searchsorted(exon_starts, change.start, side="right")
    last_exon = np.searchsorted(exon_starts, change.stop - 1, side="right")
    if first_exon == 0:
        return "upstream"
    if change.start >= exon_stops[-1]:
        return "downstream"
    if change.start >= exon_stops[first_exon - 1]:
        return f"intron {first_exon}"
    if first_exon == last_exon:
        return f"exon {first_exon}"
    return f"exons {first_exon}-{last_exon}"
