"""A gene cut into bins, and the runs of bins in which a change is looked for."""

from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats, Ints

# Narrow bins keep a change's edges sharp. Introns have too few reads to show them.
EXON_BIN, INTRON_BIN = 5, 25
LENGTHS = (4, 6, 8, 11, 16, 23, 32, 45, 64)  # in bins; between two, a fit loses under a tenth of z
BROAD = 23  # bins, about a short exon
LONGEST_RUN = 4  # of whole exons, besides the runs that reach an end of the gene


def checked_exons(exons: Any, n_positions: int) -> Ints:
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
    if (pairs[:, 1] <= pairs[:, 0]).any() or (pairs[1:, 0] < pairs[:-1, 1]).any():
        raise ValueError("each exon must stop after it starts, and none may overlap another")
    return pairs


class Windows:
    """The exons' bins come first, joined as in the transcript, since reads span their junctions.

    `bounds` holds each window's first bin and the one after its last. `broad` holds those that
    are whole exons or introns.
    """

    def __init__(self, exons: Ints, n_positions: int) -> None:
        cuts = np.unique(np.r_[0, exons.ravel(), n_positions])
        lengths, is_exon = np.diff(cuts), np.isin(cuts[:-1], exons[:, 0])
        sizes = np.rint(lengths / np.where(is_exon, EXON_BIN, INTRON_BIN)).astype(np.intp).clip(1)
        parts = np.repeat(np.arange(len(sizes)), sizes)
        places = np.arange(len(parts)) - (np.cumsum(sizes) - sizes)[parts]
        self._edges = np.r_[cuts[parts] + lengths[parts] * places // sizes[parts], n_positions]
        self._order = np.argsort(~is_exon[parts], kind="stable")
        self.starts, self.stops = self._edges[self._order], self._edges[self._order + 1]
        self.n_exonic = int(sizes[is_exon].sum())
        # Each bin's place along the transcript, from 0 to 1. An intron is at its junction.
        self.places = (np.cumsum(is_exon[parts]) / self.n_exonic)[self._order]
        parts = parts[self._order]
        self.is_joined = np.r_[False, np.diff(parts) == 0, False]  # to the bin before
        self.is_joined[1 : self.n_exonic] = True
        self.bounds, self.broad = self._bounds(parts, len(exons))

    def averages(self, depths: Any) -> Floats:
        """Bins x samples."""
        sums = np.add.reduceat(depths, self._edges[:-1], axis=1, dtype=float)
        return sums.T[self._order] / (self.stops - self.starts)[:, None]

    def _bounds(self, parts: Ints, n_exons: int) -> tuple[Ints, Ints]:
        edges = np.flatnonzero(np.r_[1, np.diff(parts), 1])
        junctions = edges[: n_exons + 1]
        broad = [(edges[:-1], edges[1:]), *self._ends(junctions[1:-1])]
        broad += [(junctions[:-k], junctions[k:]) for k in range(2, LONGEST_RUN + 1)]
        sharp = self._ends(np.arange(LENGTHS[0], self.n_exonic - LENGTHS[0] + 1))
        for length in LENGTHS:
            first = np.arange(max(len(parts) - length + 1, 0))
            first = first[parts[first] == parts[first + length - 1]]
            sharp.append((first, first + length))
            if n_exons == 1 and length >= BROAD:  # the exons are not known
                broad.append(sharp[-1])
        return self._distinct(sharp + broad), self._distinct(broad)

    def _ends(self, breaks: Ints) -> list[tuple[Ints, Ints]]:
        return [(0 * breaks, breaks), (breaks, 0 * breaks + self.n_exonic)]

    def _distinct(self, pairs: list[tuple[Ints, Ints]]) -> Ints:
        starts, stops = map(np.concatenate, zip(*pairs, strict=True))
        is_part = (starts > 0) | (stops != self.n_exonic)  # the whole transcript is depth
        size = len(self.is_joined)
        return np.stack(np.divmod(np.unique((starts * size + stops)[is_part]), size), axis=1)
