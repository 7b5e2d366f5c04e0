"""The depths in the middles of introns, which are long and nearly empty.

They are kept as the steps that the reads make, so their memory follows the reads.
"""

import numpy as np

from spikefast._runtime.arrays import Floats, Ints, Mask

# A sample's unspliced RNA is averaged over its introns and so many bases more, lest an exon in one
# short intron be taken for it.
LONGEST_PSEUDO_EXON = 1000
BACKGROUND_MARGIN = 2.0  # unspliced RNA is uneven, and often reaches twice its mean


class IntronDepths:
    """Each sample's depth in the middles of a gene's introns.

    Parameters
    ----------
    middles
        The (start, stop) of each middle, in order, as places along the gene: see `Gene`.
    n_samples, samples, blocks, heights
        The sample, the stretch and the height of each block. They add up to the depths.
    """

    def __init__(
        self, middles: Ints, n_samples: int, samples: Ints, blocks: Floats, heights: Floats
    ) -> None:
        self.middles = middles
        first, last = middles[0, 0], middles[-1, 1]
        # The samples are laid end to end on one axis, so that one sort and one sum serve all.
        self._stride = last - first + 1
        self._offsets = np.arange(n_samples) * self._stride - first
        blocks = blocks.clip(first, last) + self._offsets[samples, None]

        edges = np.concatenate([[0.0], blocks[:, 0], blocks[:, 1]])
        rises = np.concatenate([[0.0], heights, -heights])
        order = np.argsort(edges)
        self._edges = edges[order]
        self._heights = np.cumsum(rises[order])[:-1]  # between each edge and the next
        self._areas = np.concatenate([[0], np.cumsum(self._heights * np.diff(self._edges))])

    def sums(self, starts: Ints, stops: Ints) -> Floats:
        """Samples x stretches: the sum of the depths over each stretch of a middle."""
        before = np.interp(self._offsets[:, None] + starts, self._edges, self._areas)
        through = np.interp(self._offsets[:, None] + stops, self._edges, self._areas)
        return (through - before).clip(min=0)

    def islands(self, smallest_rises: Floats, shore: int) -> Ints:
        """The stretches in which some sample rises over its unspliced RNA by its smallest rise.

        No change can be found elsewhere. Each has `shore` bases on either side, to show its edges.
        """
        starts, stops = self.middles.T
        length = (stops - starts).sum() + LONGEST_PSEUDO_EXON
        backgrounds = self.sums(starts, stops).sum(axis=1) / length
        limits = BACKGROUND_MARGIN * backgrounds + smallest_rises

        samples = (self._edges[:-1] // self._stride).astype(np.intp)
        is_high = (self._heights >= limits[samples]) & (np.diff(self._edges) > 0)
        high = np.flatnonzero(is_high)
        runs = np.column_stack([self._edges[high], self._edges[high + 1]]).astype(np.intp)
        runs -= self._offsets[samples[high], None]
        with_shores = _intersection(runs, self.middles) + np.array([-shore, shore])
        return _intersection(with_shores, self.middles)


def _intersection(stretches: Ints, others: Ints) -> Ints:
    """The sorted stretches that lie in any of the first, which may overlap, and in the others."""
    edges = np.unique(np.concatenate([stretches.ravel(), others.ravel()]))
    is_inside = covers(stretches, edges) & covers(others, edges)
    return edges[np.diff(is_inside, prepend=False)].reshape(-1, 2)


def covers(stretches: Ints, places: Ints) -> Mask:
    """Whether each place lies in any of the stretches."""
    n_begun = np.searchsorted(np.sort(stretches[:, 0]), places, side="right")
    n_ended = np.searchsorted(np.sort(stretches[:, 1]), places, side="right")
    return n_begun > n_ended
