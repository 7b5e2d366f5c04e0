"""What `shape_outliers` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spikefast._coverage.change import Change
from spikefast._coverage.gene import Gene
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
        A row for each flagged sample's strongest change, strongest first. Its fields are:

        - `sample` and `name`: the sample's row, and its name.
        - `kind`: "skipped exon", "kept intron", "new splice site", "pseudo-exon", "gain" or "loss".
        - `feature`: such as "exon 3", numbered as in the main transcript if the gene has one, and
          otherwise in the order of the columns.
        - `first` and `last`: its bases in the genome, or 0.
        - `start` and `stop`: its columns. They are equal if it lies in the middle of an intron.
        - `evidence`: "coverage", "junctions" or "both".
        - `observed` and `expected`: the reads at the junction that rose or, on the evidence of the
          coverage alone, the mean depth.
        - `share`: of the sample's transcripts that have the change.
        - `log2_fold`: of the depth there, which is negative for a loss.
        - `score`, and the `pvalue` for the whole gene.
    scores : ndarray
        Each sample's score, which is a z value. It is 0 if the sample has no change that is large
        enough to count, or was not tested.
    threshold : float
        The score above which a sample is flagged.
    n_components : int
        How many shared shapes were taken out.
    n_tested : int
        How many samples were tested. It is 0 in a gene that is off.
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
    n_tested: int
    too_shallow: Ints
    notes: tuple[str, ...]
    settings: dict[str, Any]
    _gene: Gene

    @property
    def samples(self) -> tuple[Any, ...]:
        """The samples' names."""
        return self._gene.samples

    @property
    def depths(self) -> NDArray[Any]:
        """Samples x positions."""
        return self._gene.depths

    @property
    def exons(self) -> Ints | None:
        """Each exon's start and stop columns."""
        return self._gene.exon_columns

    @property
    def gene(self) -> str | None:
        """The gene's name."""
        return self._gene.name

    @property
    def chromosome(self) -> str | None:
        """The gene's chromosome."""
        return self._gene.chromosome

    def plot(self, sample: Any = None, *, zoom: bool = True, ax: "Axes | None" = None) -> "Axes":
        """A sample against the cohort, by default the strongest: see `plot.outlier`."""
        from spikefast.plot import outlier

        return outlier(self, sample, zoom=zoom, ax=ax)

    def describe(self, row: Any) -> str:
        """Put a row of `outliers` into words."""
        if not row.first:
            place = f"columns {row.start:,} to {row.stop:,}"
        elif self.chromosome:
            place = f"{self.chromosome}:{row.first:,}-{row.last:,}"
        else:
            place = f"bases {row.first:,}-{row.last:,}"
        if row.feature:
            place = f"{row.feature} ({place})"
        if row.evidence == "coverage":
            direction = "low" if row.log2_fold < 0 else "high"
            size = f"{2 ** abs(row.log2_fold):.1f} times too {direction}"
        else:
            size = f"{row.observed:,.0f} junction reads where {row.expected:,.1f} were expected"
        return f"{row.kind}, {place}: {size}, in {row.share:.0%} of transcripts"

    def __repr__(self) -> str:
        n_outliers = plural(len(self.outliers), "shape outlier")
        title = f"{n_outliers} among {plural(self.n_tested, 'sample')}"
        if self.gene:
            title += f" in {self.gene}"
        lines = [f"{title}, after {plural(self.n_components, 'shared shape')}"]
        for row in self.outliers[:MOST_SHOWN]:
            lines.append(f"  {row['name']}: {self.describe(row)}, score {row.score:.1f}")
        if len(self.outliers) > MOST_SHOWN:
            lines.append(f"  and {len(self.outliers) - MOST_SHOWN:,} more")
        return "\n".join([*lines, *self.notes])


def outlier_table(
    gene: Gene, changes: dict[int, Change], scores: Floats, pvalues: Floats
) -> Records:
    """A row for each flagged sample, with its name and its change's place in gene and genome."""
    samples = np.array(list(changes), np.intp)
    stretches = [(change.start, change.stop) for change in changes.values()]
    columns = np.array([gene.columns(*stretch) for stretch in stretches], np.intp).reshape(-1, 2)
    bases = np.array([gene.bases(*stretch) for stretch in stretches], np.intp).reshape(-1, 2)

    def field(name: str, kind: type) -> NDArray[Any]:
        return np.array([getattr(change, name) for change in changes.values()], kind)

    return records(
        {
            "sample": samples,
            "name": np.array([str(gene.samples[i]) for i in samples], str),
            "start": columns[:, 0],
            "stop": columns[:, 1],
            "log2_fold": field("log2_fold", float),
            "score": scores[samples],
            "pvalue": pvalues[samples],
            "first": bases[:, 0],
            "last": bases[:, 1],
            "feature": np.array([gene.feature_name(*stretch) for stretch in stretches], str),
            "kind": field("kind", str),
            "evidence": field("evidence", str),
            "observed": field("observed", float),
            "expected": field("expected", float),
            "share": field("share", float),
        }
    )
