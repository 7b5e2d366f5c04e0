"""One gene's checked input: its depths, its structure, and the names of its parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._coverage.introns import IntronDepths
from spikefast._data.inputs import as_dataset
from spikefast._runtime.arrays import Floats, Ints, frozen
from spikefast._runtime.checks import check_dense_size
from spikefast._runtime.context import Context

FEWEST_SAMPLES = 5  # the median of so many is still an ordinary sample's if two have a change
FEWEST_POSITIONS = 50  # ten bins, in which the shortest window is under half of the gene
ENOUGH_PLACES = 500
MOST_READS = 1e12  # far over any real depth, and far under what would overflow when squared
LARGEST_LOGARITHM = 32  # no depth is 2^32
# Counts of reads have a variance of at least their mean. Their logarithms have under a tenth of it.
SMALLEST_DISPERSION = 0.2


class TooShort(ValueError):
    """A gene has too few bases to have a shape."""


@dataclass(frozen=True, eq=False)
class Junctions:
    """The spliced gaps in a gene's reads, in the order of the chromosome.

    Attributes
    ----------
    first, last : ndarray
        The first and last base of each gap, counted from 1, as in STAR's SJ.out.tab.
    reads : ndarray
        Samples x junctions: the reads that have the gap.
    fragments : ndarray
        The same, with two mates or a stack of identical reads counted as one.
    is_annotated : ndarray
        Whether the gap is an intron of one of the gene's transcripts.
    """

    first: Ints
    last: Ints
    reads: NDArray[np.int32]
    fragments: NDArray[np.int32]
    is_annotated: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.first)


class Gene:
    """The depths of a gene from `io.read_coverage`, or of a matrix, with all that came with them.

    Everything is located by its *place*, which ascends with the columns. That is the position in
    the genome, negated on the minus strand, or else the column. A stretch is a (start, stop) pair
    of places, without the stop.

    Attributes
    ----------
    depths : ndarray
        Samples x columns, in an array of our own.
    places : ndarray
        Each column's place.
    exon_columns, exons : ndarray or None
        The columns and the stretches of the exons of all transcripts, merged.
    main_exons : ndarray or None
        The stretches by which exons are numbered: the main transcript's, or else the merged ones.
    junctions, gaps : Junctions and ndarray, or None
        The junctions, and their stretches.
    introns : IntronDepths or None
        The depths of what the columns leave out.
    """

    def __init__(self, data: Any, exons: Any, context: Context) -> None:
        coverage = data if hasattr(data, "exons") and hasattr(data, "depths") else None
        matrix = as_dataset(data if coverage is None else coverage.depths, context, FEWEST_SAMPLES)
        n, d = check_dense_size(*matrix.shape)
        if d < FEWEST_POSITIONS:
            raise TooShort(f"a gene needs {FEWEST_POSITIONS} positions (columns), but this has {d}")
        self.depths = frozen(matrix.rows(np.arange(n)))
        if not 0 <= self.depths.min() <= self.depths.max() <= MOST_READS:
            matrix.refuse_non_finite()
            raise ValueError(
                f"depths are numbers of reads, from 0 to {MOST_READS:g}, but these run from "
                f"{self.depths.min():g} to {self.depths.max():g}. "
                "Pass them without a logarithm or centring"
            )

        names = matrix.sample_names if coverage is None else coverage.samples
        self.samples = tuple(range(n) if names is None else names)
        self.name: str | None = getattr(coverage, "gene", None)
        self.chromosome: str | None = getattr(coverage, "chromosome", None)
        self._positions = getattr(coverage, "positions", None)
        self._direction = _direction(self._positions)
        self.places = np.arange(d)
        if self._direction:
            self.places = self._direction * np.asarray(self._positions)

        self._set_exons(coverage, exons)
        self.introns: IntronDepths | None = getattr(coverage, "introns", None)
        self.junctions: Junctions | None = getattr(coverage, "junctions", None)
        self.gaps = np.empty((0, 2), np.intp)
        if self.junctions is not None:
            if len(self.junctions.reads) != n:
                raise ValueError("the gene's junctions and its depths have different samples")
            pairs = np.column_stack([self.junctions.first - 1, self.junctions.last])
            self.gaps = oriented(pairs, self._direction)
        _refuse_logarithms(self.depths, self.exon_columns)

    def _set_exons(self, coverage: Any, given: Any) -> None:
        columns = getattr(coverage, "exons", None) if given is None else given
        self.exon_columns = self.exons = self.main_exons = None
        if columns is None:
            return
        self.exon_columns = frozen(_checked_exons(columns, len(self.places)))
        self.exons = self.main_exons = np.column_stack(self.stretches_of(*self.exon_columns.T))
        main = getattr(coverage, "main_exons", None)
        if given is None and main is not None:
            pairs = np.column_stack([main[:, 0] - 1, main[:, 1]])
            self.main_exons = np.sort(oriented(pairs, self._direction), axis=0)

    def stretches_of(self, start_columns: Ints, stop_columns: Ints) -> tuple[Ints, Ints]:
        """The starts and stops of the stretches that runs of columns span."""
        return self.places[start_columns], self.places[stop_columns - 1] + 1

    def stretch_of(self, row: Any) -> tuple[int, int]:
        """The stretch of a row of `ShapeOutliers.outliers`."""
        if not self._direction:
            return int(row["start"]), int(row["stop"])
        start, stop = oriented(np.array([[row["first"] - 1, row["last"]]]), self._direction)[0]
        return int(start), int(stop)

    def columns(self, start: int, stop: int) -> tuple[int, int]:
        """The run of columns in a stretch. It is empty if that lies in the middle of an intron."""
        first, last = np.searchsorted(self.places, [start, stop])
        return int(first), int(last)

    def bases(self, start: int, stop: int) -> tuple[int, int]:
        """A stretch's first and last base in the genome, or zeros if those are not known."""
        if self._positions is None:
            return 0, 0
        if self._direction:
            ends = abs(start), abs(stop - 1)
        else:
            ends = self._positions[start], self._positions[stop - 1]
        return int(min(ends)), int(max(ends))

    def some_places(self, start: int, stop: int) -> Ints:
        """Evenly spread over a stretch, and enough for its mean depth. Their depths are known."""
        if self.introns is None:
            known = self.places[slice(*self.columns(start, stop))]
            return known if len(known) else np.array([start])
        return np.linspace(start, stop - 1, min(stop - start, ENOUGH_PLACES)).astype(np.intp)

    def depths_at(self, places: Ints) -> Floats:
        """Samples x places. It is 0 outside of the gene."""
        depths = np.zeros((len(self.depths), len(places)))
        columns = np.searchsorted(self.places, places).clip(max=len(self.places) - 1)
        is_column = self.places[columns] == places
        depths[:, is_column] = self.depths[:, columns[is_column]]
        if self.introns is not None:
            is_between = ~is_column & (places > self.places[0]) & (places < self.places[-1])
            between = places[is_between]
            depths[:, is_between] = self.introns.sums(between, between + 1)
        return depths

    def known_sites(self) -> tuple[Ints, Ints]:
        """The places at which the annotation's introns start, and those at which they stop."""
        if self.exons is None or self.junctions is None:
            return np.empty(0, np.intp), np.empty(0, np.intp)
        known = self.gaps[self.junctions.is_annotated]
        return np.append(known[:, 0], self.exons[:, 1]), np.append(known[:, 1], self.exons[:, 0])

    def feature_name(self, start: int, stop: int) -> str:
        """Such as "exon 3" or "intron 2", counted from 1 in the order of the columns."""
        if self.main_exons is None or self.exons is None:
            return ""
        overlaps = overlap(self.main_exons, start, stop)
        numbers = np.flatnonzero(overlaps) + 1
        if len(numbers) > 1 and 2 * overlaps.sum() > overlap(self.exons, start, stop).sum():
            return f"exons {numbers[0]}-{numbers[-1]}"
        if len(numbers) == 1 and 2 * overlaps.sum() > overlap(self.exons, start, stop).sum():
            return f"exon {numbers[0]}"

        n_before = np.searchsorted(self.main_exons.mean(axis=1), (start + stop) / 2)
        if n_before == 0:
            return "upstream"
        if n_before == len(self.main_exons):
            return "downstream"
        return f"intron {n_before}"


def oriented(pairs: NDArray[Any], direction: int) -> NDArray[Any]:
    """From 0-based, half-open pairs in the genome to stretches. The rows keep their order."""
    return -pairs[:, ::-1] if direction < 0 else pairs + 1


def overlap(stretches: Ints, start: int, stop: int) -> Ints:
    """How many places each of the stretches shares with one more."""
    return (np.minimum(stretches[:, 1], stop) - np.maximum(stretches[:, 0], start)).clip(min=0)


def _direction(positions: Any) -> int:
    """1 if the positions ascend, -1 if they descend, and 0 if there are none or they do neither."""
    if positions is None:
        return 0
    signs = np.sign(np.diff(positions))
    return int(signs[0]) if (signs == signs[0]).all() else 0


def _checked_exons(exons: Any, n_positions: int) -> Ints:
    """A new array of the (start, stop) columns of each exon, in order."""
    pairs = np.asarray(exons)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not pairs.size or pairs.dtype.kind not in "iuf":
        raise ValueError("exons must be one or more (start, stop) pairs of columns")
    if not (np.isfinite(pairs).all() and (pairs == np.rint(pairs)).all()):
        raise ValueError("exons must be whole numbers of columns")
    pairs = pairs[np.argsort(pairs[:, 0])].astype(np.intp)
    if pairs.min() < 0 or pairs.max() > n_positions:
        raise ValueError(
            f"exons must be columns from 0 to {n_positions:,}, not positions in the genome: "
            f"these run from {pairs.min():,} to {pairs.max():,}"
        )
    starts, stops = pairs.T
    if (stops <= starts).any() or (starts[1:] < stops[:-1]).any():
        raise ValueError("each exon must stop after it starts, and none may overlap another")
    if (stops - starts).sum() < FEWEST_POSITIONS:
        raise TooShort(f"the exons need {FEWEST_POSITIONS} positions in all, to have a shape")
    return pairs


def _refuse_logarithms(depths: NDArray[Any], exons: Ints | None) -> None:
    """Small fractions that vary far less than counts would, about a sample's and a base's means."""
    if depths.max() >= LARGEST_LOGARITHM or (depths == np.rint(depths)).all():
        return
    values = depths if exons is None else np.hstack([depths[:, a:b] for a, b in exons])
    residuals = values - values.mean(axis=0)
    residuals -= residuals.mean(axis=1, keepdims=True)
    if residuals.var() < SMALLEST_DISPERSION * values.mean():
        raise ValueError(
            "these depths seem to be logged or scaled: they are small fractions that vary far less "
            "than numbers of reads do. Pass the reads, with no logarithm or normalisation"
        )
