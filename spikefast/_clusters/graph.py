"""A cohort's graph of shared neighbours, and its spectrum."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from spikefast._clusters.kmeans import indicators
from spikefast._clusters.neighbours import nearest
from spikefast._linalg.lanczos import WIDTH, leading_pairs
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import BLOCK_VALUES, Chunk
from spikefast._runtime.context import Context
from spikefast._runtime.threads import spans

OWN_SCALE, FADE = 3, 2
NEGLIGIBLE = 1e-8  # an edge three times as long as its ends' own scale
POWER = 12  # of the random walk, which spreads its top eigenvalues apart for Lanczos
STEPS = 6  # of Lanczos, which leave residuals under 0.004 even where clusters run into each other


class Graph:
    """Two samples are joined by the Jaccard index of their neighbourhoods (Jarvis and Patrick).

    A class smaller than a neighbourhood has neighbours in other classes. So an edge fades once it
    is longer than its ends' own distances to their third neighbours (Zelnik-Manor and Perona).
    """

    def __init__(self, points: Floats, n_neighbours: int, context: Context) -> None:
        n, size = len(points), min(n_neighbours + 1, len(points))
        neighbours = nearest(points, points, size, context)
        starts = np.arange(n + 1) * size
        members = sparse.csr_array((np.ones(n * size), neighbours.ravel(), starts), (n, n))
        self.edges = members @ members.T
        self.rows = np.repeat(np.arange(n), np.diff(self.edges.indptr))
        ends = self.rows, self.edges.indices
        near = points[neighbours[:, min(OWN_SCALE, size - 1)]]
        reach = np.linalg.norm(points - near, axis=1)
        # Copies of a sample have no scale of their own.
        reach = np.where(reach > 1e-6 * reach.mean(), reach, reach.mean() + 1e-12)
        lengths = 1 / (reach[ends[0]] * reach[ends[1]])
        for part in spans(len(lengths), BLOCK_VALUES // 16 // points.shape[1]):  # to stay in cache
            steps = points.take(ends[0][part], axis=0)
            steps -= points.take(ends[1][part], axis=0)
            lengths[part] *= np.einsum("ij,ij->i", steps, steps)
        self.edges.data /= 2 * size - self.edges.data
        self.edges.data *= np.exp(-FADE * (lengths - 1).clip(0, 15))
        self.degrees, self.context = self.edges.sum(axis=1), context

    def spectrum(self, count: int, added: float) -> tuple[Floats, Floats]:
        """The normalised Laplacian's smallest eigenvalues, and their vectors.

        A share of the mean degree is first `added` evenly between all samples, so that a few
        that stand apart do not each take a vector (Amini and others 2013).
        """
        n, extra, loops = len(self.degrees), added * self.degrees.mean(), self.context.loops
        roots, edges = (self.degrees + extra) ** -0.5, Chunk.of(self.edges)
        values = edges.values * roots[edges.columns] * roots[self.rows]
        edges, even = (
            edges.with_values(values.astype(np.float32)),
            (roots * (extra / n) ** 0.5).astype(np.float32),
        )

        def walk(vectors: Floats) -> Floats:
            result = np.empty(vectors.shape)
            for part in spans(vectors.shape[1], WIDTH):
                here, there = loops.empty_lanes(n), loops.empty_lanes(n)
                here[:] = np.pad(vectors[:, part], [(0, 0), (0, WIDTH - part.stop + part.start)])
                for _ in range(POWER):
                    np.multiply(even[:, None], even @ here, out=there)
                    loops.add_times(edges, here, there)
                    here, there = there, here
                result[:, part] = here[:, : part.stop - part.start]
            return result

        # Each cluster that stands quite apart adds a copy of one eigenvalue.
        width = WIDTH * -(-count // WIDTH)
        start = np.random.default_rng(0).standard_normal((n, width))
        values, vectors = leading_pairs(walk, start, count, STEPS * width)
        return 1 - values ** (1 / POWER), vectors

    def islands(self) -> Ints:
        """Labels of the parts that no edge worth the name joins."""
        edges = self.edges.copy()
        edges.data *= edges.data > NEGLIGIBLE
        edges.eliminate_zeros()
        return connected_components(edges, connection="strong")[1]  # needs no transpose

    def normalised_cut(self, labels: Ints) -> float:
        """The sum, over the clusters, of the share of their edges that leave them."""
        members = indicators(labels)
        leaving = ((self.edges @ (1 - members)) * members).sum(axis=0)
        volumes = np.bincount(labels, self.degrees)
        return float((leaving[volumes > 0] / volumes[volumes > 0]).sum())
