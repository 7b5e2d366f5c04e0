"""A gene cut into bins, and the windows (runs of bins) in which a change is looked for."""

from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats, Ints

EXON_BIN = 5  # positions in a bin: so few keep a change's edges sharp
INTRON_BIN = 25  # introns have too few reads to show an edge so sharply
# In bins. A change whose length lies between two of these loses under a tenth of its z.
WINDOW_LENGTHS = (4, 6, 8, 11, 16, 23, 32, 45, 64)
FEWEST_POSITIONS = 50  # ten bins, in which the shortest window is under half of the gene
LONGEST_EXON_RUN = 4  # exons skipped together; longer runs are tried if they reach an end
# Where the exons are not known, these stand in for them as broad windows:
SHORT_EXON_BINS = 23  # any window that is at least as long as a short exon,
N_QUARTERS = 4  # and the heads and tails that end at a quarter of the gene


def checked_exons(exons: Any, n_positions: int) -> Ints:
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
        raise ValueError(f"the exons need {FEWEST_POSITIONS} positions in all, to have a shape")
    return pairs


class Bins:
    """Each segment of a gene (an exon, an intron or a flank) cut into bins of near-equal width.

    The exons' bins come first, joined as in the transcript, since reads span their junctions.
    The other bins follow, and all count as intronic.

    Attributes
    ----------
    n_exons, n_exonic : int
        The number of exons, and of their bins.
    exonic, intronic : slice
        The two kinds of bin.
    starts, stops : ndarray
        Each bin's first column, and the one after its last.
    segments : ndarray
        The number of the segment that each bin lies in.
    transcript_positions : ndarray
        How far along the transcript each bin lies, from 0 to 1. An intron is at its junction.
    """

    def __init__(self, exons: Ints, n_positions: int) -> None:
        segment_edges = np.unique(np.concatenate([[0], exons.ravel(), [n_positions]]))
        segment_starts = segment_edges[:-1]
        lengths = np.diff(segment_edges)
        is_exon = np.isin(segment_starts, exons[:, 0])
        widths = np.where(is_exon, EXON_BIN, INTRON_BIN)
        bin_counts = np.rint(lengths / widths).astype(np.intp).clip(min=1)

        # The bins in the order of the columns. Bin k of a segment's m starts k/m of the way in.
        segments = np.repeat(np.arange(len(bin_counts)), bin_counts)
        first_bins = np.cumsum(bin_counts) - bin_counts
        ranks = np.arange(len(segments)) - first_bins[segments]
        starts = segment_starts[segments] + lengths[segments] * ranks // bin_counts[segments]
        stops = np.append(starts[1:], n_positions)
        is_exonic = is_exon[segments]

        order = np.argsort(~is_exonic, kind="stable")
        self._order = order
        self._ascending_starts = starts
        self.n_exons = len(exons)
        self.n_exonic = int(np.count_nonzero(is_exonic))
        self.exonic = slice(0, self.n_exonic)
        self.intronic = slice(self.n_exonic, len(order))
        self.starts = starts[order]
        self.stops = stops[order]
        self.segments = segments[order]
        self.transcript_positions = np.cumsum(is_exonic)[order] / self.n_exonic

    def __len__(self) -> int:
        return len(self.starts)

    def mean_depths(self, depths: Any) -> Floats:
        """From samples x positions, the mean depth in each bin, as bins x samples."""
        sums = np.add.reduceat(depths, self._ascending_starts, axis=1, dtype=float)
        widths = self.stops - self.starts
        return sums.T[self._order] / widths[:, None]


class Windows:
    """The runs of bins to test. Each is a row: its first bin, and the one after its last.

    Attributes
    ----------
    broad_exonic : ndarray
        Whole exons, short runs of them, and the heads and tails of the transcript that end at a
        junction.
    broad_intronic : ndarray
        Whole introns.
    every : ndarray
        Those, every other head and tail, and each run of `WINDOW_LENGTHS` within one segment.
    """

    def __init__(self, bins: Bins) -> None:
        shortest = WINDOW_LENGTHS[0]
        breaks = np.arange(shortest, bins.n_exonic - shortest + 1)
        sliding = [_sliding_windows(bins, length) for length in WINDOW_LENGTHS]
        broad = _broad_windows(bins)
        self.every = _distinct(bins, [_heads_and_tails(bins, breaks), *sliding, broad])
        is_exonic = broad[:, 0] < bins.n_exonic
        self.broad_exonic = broad[is_exonic]
        self.broad_intronic = broad[~is_exonic]


def _broad_windows(bins: Bins) -> Ints:
    """The windows that follow the gene's structure."""
    inner_edges = np.flatnonzero(np.diff(bins.segments)) + 1
    segment_edges = np.concatenate([[0], inner_edges, [len(bins)]])
    exon_edges = segment_edges[: bins.n_exons + 1]

    whole_segments = np.column_stack([segment_edges[:-1], segment_edges[1:]])
    groups = [whole_segments, _heads_and_tails(bins, exon_edges[1:-1])]
    for n_in_run in range(2, LONGEST_EXON_RUN + 1):
        groups.append(np.column_stack([exon_edges[:-n_in_run], exon_edges[n_in_run:]]))
    if bins.n_exons == 1:  # the exons are not known
        for length in WINDOW_LENGTHS:
            if length >= SHORT_EXON_BINS:
                groups.append(_sliding_windows(bins, length))
        quarters = np.arange(1, N_QUARTERS) * bins.n_exonic // N_QUARTERS
        groups.append(_heads_and_tails(bins, quarters))
    return _distinct(bins, groups)


def _sliding_windows(bins: Bins, length: int) -> Ints:
    """Every run of so many bins that lies within one segment."""
    starts = np.arange(max(len(bins) - length + 1, 0))
    stops = starts + length
    is_within = bins.segments[starts] == bins.segments[stops - 1]
    return np.column_stack([starts[is_within], stops[is_within]])


def _heads_and_tails(bins: Bins, breaks: Ints) -> Ints:
    """The transcript before each of these bins, and from each of them on."""
    heads = np.column_stack([np.zeros_like(breaks), breaks])
    tails = np.column_stack([breaks, np.full_like(breaks, bins.n_exonic)])
    return np.concatenate([heads, tails])


def _distinct(bins: Bins, groups: list[Ints]) -> Ints:
    """Each window once, in order, but for the whole transcript: a change in that is depth."""
    starts, stops = np.concatenate(groups).T
    is_whole = (starts == 0) & (stops == bins.n_exonic)
    # One number for each window sorts much faster than the rows do.
    base = len(bins) + 1
    keys = starts * base + stops
    distinct_keys = np.unique(keys[~is_whole])
    return np.column_stack(np.divmod(distinct_keys, base))
