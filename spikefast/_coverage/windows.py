"""A gene cut into bins, and the windows (runs of bins) in which a change is looked for."""

from functools import cached_property

import numpy as np

from spikefast._coverage.gene import FEWEST_POSITIONS, Gene
from spikefast._coverage.introns import IntronDepths, covers
from spikefast._runtime.arrays import Floats, Ints, Mask

EXON_BIN = 5  # positions in a bin: so few keep a change's edges sharp
INTRON_BIN = 25  # introns have too few reads to show an edge so sharply
RARELY_USED = 0.1  # of the well-covered depth: an exon that is lower is judged as an intron is
# In bins. A change whose length lies between two of these loses under a tenth of its z.
WINDOW_LENGTHS = (4, 6, 8, 11, 16, 23, 32, 45, 64)
LONGEST_EXON_RUN = 4  # exons skipped together; longer runs are tried if they reach an end
# Where the exons are not known, these stand in for them as broad windows:
SHORT_EXON_BINS = 23  # any window that is at least as long as a short exon,
N_PARTS = 5  # and the heads and tails that end at a fifth of the gene


def cut_evenly(segments: Ints, widths: Ints | int) -> tuple[Ints, Ints, Ints]:
    """Cut (start, stop) rows into pieces of about these widths: their rows, starts and stops.

    Piece k of m starts k/m of the way in, rounded. Where that could fall on a half, m is made odd,
    so that a segment is cut alike from either end.
    """
    lengths = segments[:, 1] - segments[:, 0]
    counts = np.rint(lengths / widths).astype(np.intp).clip(min=1)
    counts += (counts % 2 == 0) & (lengths % counts != 0)
    rows = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    width = (lengths / counts)[rows]
    starts = segments[rows, 0] + np.rint(ranks * width).astype(np.intp)
    stops = segments[rows, 0] + np.rint((ranks + 1) * width).astype(np.intp)
    return rows, starts, stops


class Bins:
    """Each segment of a gene cut into bins of near-equal width, and the mean depths in them.

    A segment is an exon, the columns of an intron or a flank, or an island: a stretch in the middle
    of an intron where some sample has reads. The exons' bins come first, joined as in the
    transcript, since reads span their junctions. The other bins follow, and all count as intronic.

    Attributes
    ----------
    n_exons, n_exonic, n_in_columns : int
        The number of exons, of their bins, and of the bins before the islands'.
    exonic, intronic : slice
        The two kinds of bin.
    starts, stops : ndarray
        Each bin's stretch.
    widths : ndarray
        How many bases it averages: fewer than its stretch has, if the columns leave some out.
    segments : ndarray
        The number of the segment that each bin lies in.
    depths : ndarray
        Bins x samples.
    """

    def __init__(self, gene: Gene) -> None:
        edges, is_exon = _segments(gene)
        segments, starts, stops = cut_evenly(
            np.column_stack([edges[:-1], edges[1:]]), np.where(is_exon, EXON_BIN, INTRON_BIN)
        )
        sums = np.add.reduceat(gene.depths, starts, axis=1, dtype=float)

        order = np.argsort(~is_exon[segments], kind="stable")
        self.n_exons = int(np.count_nonzero(is_exon))
        self.n_exonic = int(np.count_nonzero(is_exon[segments]))
        self.n_in_columns = len(order)
        self.exonic = slice(0, self.n_exonic)
        self.starts, self.stops = gene.stretches_of(starts[order], stops[order])
        self.segments = segments[order]
        self.widths = (stops - starts)[order]
        self.depths = sums.T[order] / self.widths[:, None]

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def intronic(self) -> slice:
        return slice(self.n_exonic, len(self))

    @cached_property
    def transcript_positions(self) -> Floats:
        """How far along the transcript each bin lies, from 0 to 1. An intron is at its junction."""
        n_before = np.searchsorted(self.starts[self.exonic], self.starts).astype(float)
        n_before[self.exonic] += 0.5
        return n_before / self.n_exonic

    def add_islands(self, introns: IntronDepths, smallest_rises: Floats) -> None:
        """Add the stretches of the introns' middles in which some sample rises by so much."""
        islands = introns.islands(smallest_rises, shore=2 * INTRON_BIN)
        segments, starts, stops = cut_evenly(islands, INTRON_BIN)
        self.segments = np.append(self.segments, self.segments.max() + 1 + segments)
        self.starts = np.append(self.starts, starts)
        self.stops = np.append(self.stops, stops)
        self.widths = np.append(self.widths, stops - starts)
        self.depths = np.vstack([self.depths, (introns.sums(starts, stops) / (stops - starts)).T])


def _segments(gene: Gene) -> tuple[Ints, Mask]:
    """The columns at which the segments meet, and whether each segment is an exon.

    Annotations list many kept introns as exons, which can outweigh the true ones. So what lies
    outside of the main transcript is an exon only if the cohort uses it. Without a main transcript,
    that goes for whatever some known junction splices out.
    """
    ends = np.array([0, len(gene.places)])
    if gene.exon_columns is None or gene.main_exons is None:
        return ends, np.array([True])
    exons = gene.exon_columns
    main = np.searchsorted(gene.places, gene.main_exons)
    optional = np.empty((0, 2), np.intp)
    if gene.main_exons is gene.exons and gene.junctions is not None:
        optional = np.searchsorted(gene.places, gene.gaps[gene.junctions.is_annotated])
    annotated_edges = np.union1d(ends, exons)
    edges = np.union1d(annotated_edges, np.vstack([main, optional]))
    starts, lengths = edges[:-1], np.diff(edges)
    is_exon = covers(exons, starts)
    is_main = is_exon & covers(main, starts) & ~covers(optional, starts)

    if lengths[is_main].sum() >= FEWEST_POSITIONS:
        sums = np.median(np.add.reduceat(gene.depths, starts, axis=1, dtype=float), axis=0)
        main_depth = sums[is_main].sum() / lengths[is_main].sum()
        is_exon &= is_main | (sums / lengths >= RARELY_USED * main_depth)
    is_first = np.isin(starts, annotated_edges) | np.diff(is_exon, prepend=False)
    return np.append(starts[is_first], ends[1]), is_exon[is_first]


class Windows:
    """The runs of bins to test. Each is a row: its first bin, and the one after its last.

    Attributes
    ----------
    broad_exonic : ndarray
        Whole exons, short runs of them, and the heads and tails of the transcript that end at a
        junction.
    broad_intronic : ndarray
        Whole introns and islands, and the shortest windows in the islands.
    every : ndarray
        Those, every other head and tail, and each unbroken run of `WINDOW_LENGTHS`.
    """

    def __init__(self, bins: Bins) -> None:
        shortest = WINDOW_LENGTHS[0]
        breaks = np.arange(shortest, bins.n_exonic - shortest + 1)
        sliding = [_sliding_windows(bins, length) for length in WINDOW_LENGTHS]
        broad = _broad_windows(bins)
        self.every = _distinct(bins, [_heads_and_tails(bins, breaks), *sliding, broad])
        is_exonic = broad[:, 0] < bins.n_exonic
        self.broad_exonic = broad[is_exonic]
        in_islands = sliding[0][sliding[0][:, 0] >= bins.n_in_columns]
        self.broad_intronic = _distinct(bins, [broad[~is_exonic], in_islands])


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
        breaks = np.rint(np.arange(1, N_PARTS) * bins.n_exonic / N_PARTS).astype(np.intp)
        groups.append(_heads_and_tails(bins, breaks))
    return _distinct(bins, groups)


def _sliding_windows(bins: Bins, length: int) -> Ints:
    """Every run of so many bins within one exon, or over intronic bases with none left out."""
    starts = np.arange(max(len(bins) - length + 1, 0))
    stops = starts + length
    is_in_one_segment = bins.segments[starts] == bins.segments[stops - 1]
    n_bases = np.concatenate([[0], np.cumsum(bins.widths)])
    is_unbroken = bins.stops[stops - 1] - bins.starts[starts] == n_bases[stops] - n_bases[starts]
    is_within = np.where(starts < bins.n_exonic, is_in_one_segment, is_unbroken)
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
