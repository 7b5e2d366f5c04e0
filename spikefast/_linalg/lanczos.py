"""Block Lanczos with full reorthogonalisation: more eigenvalues at any time, with no restart.

A block keeps as many copies of a repeated eigenvalue as it is wide, and reads the matrix once for
all its vectors. It starts at random, so its Ritz values, weighted by their share of the start,
are also a Gauss rule for the whole spectrum (Golub and Meurant): they show what it has not found.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import BLOCK_VALUES, LANES
from spikefast._runtime.threads import checkpoint, run_tasks, spans

WIDTH = LANES
# A Ritz value is off by about residual^2/reach, where reach is its distance to the value one block
# further down. This share of the reach makes that 2% of the gaps that noise itself has.
LOOSE = 0.07
RESOLVING_STEPS = 16  # with fewer, the estimate of the unseen eigenvalues can hide a run of spikes
MOST_PARTS = 4  # of the basis, each for one thread
TIED = 1e-4  # Ritz values within this share of each other are copies of one eigenvalue
SURPLUS_ERRORS = 5  # standard errors by which the weights must show unfound eigenvalues
LARGEST_TILT = 0.5  # of a weight, lest a poor estimate make it negative


class _Convergence(NamedTuple):
    """Of each Ritz value but those of the last block."""

    values: Floats
    residuals: Floats
    rounding: Floats
    """The residual that rounding alone would leave."""
    errors: Floats


class BlockLanczos:
    """For a positive semidefinite operator with `size` eigenvalues, near 1 on average."""

    def __init__(
        self,
        operator: Callable[[Floats], Floats],
        start: Floats,
        size: int,
        dtype: Any,
        workers: int = 1,
    ) -> None:
        self.operator = operator
        self.size = size
        self.workers = workers
        length, self.width = start.shape
        self._rng = np.random.default_rng(1)
        # Q, with a vector to a row. Memory that is never reached is never paged in.
        self._basis = np.empty((64 * self.width, length), dtype)
        self._columns: list[Floats] = []  # of Q'AQ, a block each, down to the diagonal
        self._coupling = self._extend(start.T.copy(), 0)
        self._ritz = np.empty(0), np.empty((0, 0))

    @property
    def n_vectors(self) -> int:
        return len(self._columns) * self.width

    def run(self, n_vectors: int) -> None:
        """Take steps until there are so many Ritz values."""
        while self.n_vectors < n_vectors:
            checkpoint()
            stop = self.n_vectors + self.width
            # The recurrence itself is in double precision, or a large eigenvalue would blur all.
            recent = self._basis[max(stop - 2 * self.width, 0) : stop].astype(float)
            image = np.ascontiguousarray(self.operator(recent[-self.width :].T).T)
            local = image @ recent.T
            image -= local @ recent
            column = self._remove_basis(image, stop)
            column[:, -len(recent) :] += local
            self._columns.append(column)
            self._coupling = self._extend(image, stop)

    def values(self) -> Floats:
        """The Ritz values, largest first."""
        return self._ritz_pairs()[0]

    def vectors(self, count: int) -> Floats:
        """The leading Ritz vectors, in columns."""
        mixes = self._ritz_pairs()[1][:, :count].astype(self._basis.dtype)
        return (mixes.T @ self._basis[: self.n_vectors]).T.astype(float)

    def weights(self) -> Floats:
        """About how many eigenvalues each Ritz value stands for: its share of the start."""
        start_coordinates = self._ritz_pairs()[1][: self.width]
        return np.square(start_coordinates).sum(axis=0) * (self.size / self.width)

    def remainder(self, count: int, trace: float) -> tuple[Floats, Floats]:
        """The eigenvalues after so many, as nodes and weights with the exact number and sum.

        The weights' chance error is mostly a tilt, so they are tilted to the sum that the
        operator's trace gives: w (1 + t (x - mean)), for t = (missing sum)/sum(w (x - mean)^2).
        """
        values = self.values()
        total = max(trace - values[:count].sum(), 0)
        nodes = values[count:]
        weights = self.weights()[count:]
        weights *= (self.size - count) / weights.sum()
        mean = np.average(nodes, weights=weights)
        spread = weights @ np.square(nodes - mean)
        if not spread > 1e-12 * mean:
            return nodes, weights
        tilts = (total - weights @ nodes) / spread * (nodes - mean)
        return nodes, weights * (1 + tilts.clip(-LARGEST_TILT, LARGEST_TILT))

    def errors(self) -> Floats:
        """How far each Ritz value may lie under its eigenvalue, as a share of itself.

        It is 0 where that is under what LOOSE allows, or under rounding.
        """
        return self._convergence().errors

    def n_converged(self, tolerance: float, slack: float = 0.0) -> int:
        """How many leading values have a residual under this share of them, and errors under slack.

        A converged value has a weight of 1, with a variance of 2/width. More than that means
        that eigenvalues lie among them which have not been found yet.
        """
        values, residuals, rounding, errors = self._convergence()
        is_done = (residuals <= np.maximum(tolerance * values, rounding)) & (errors <= slack)
        ranks = np.arange(1, len(values) + 1)
        surplus = np.cumsum(self.weights()[: len(values)]) - ranks
        by_chance = SURPLUS_ERRORS * np.sqrt(2 * ranks / self.width)
        is_done &= (ranks < self.width) | (surplus < by_chance)
        return len(values) if is_done.all() else int(np.argmin(is_done))

    def is_too_narrow(self, count: int) -> bool:
        """Whether a whole block of equal values comes before the last one wanted."""
        values = self.values()[:count]
        first, last = values[: 1 - self.width], values[self.width - 1 :]
        is_tied = first - last < TIED * first
        return bool((is_tied & (last > (1 + TIED) * values[-1])).any())

    def _ritz_pairs(self) -> tuple[Floats, Floats]:
        """The eigenvalues of Q'AQ, largest first, and its eigenvectors."""
        if len(self._ritz[0]) < self.n_vectors:
            projected = np.zeros((self.n_vectors, self.n_vectors))
            for column in self._columns:
                stop = column.shape[1]
                projected[stop - self.width : stop, :stop] = column
            values, vectors = np.linalg.eigh(projected)
            self._ritz = np.maximum(values[::-1], 0), vectors[:, ::-1]
        return self._ritz

    def _convergence(self) -> _Convergence:
        all_values, vectors = self._ritz_pairs()
        values = all_values[: -self.width]
        reach = values - all_values[self.width :]
        residuals = np.linalg.norm(self._coupling @ vectors[-self.width :, : -self.width], axis=0)
        rounding = float(np.finfo(self._basis.dtype).eps) * (20 * values + all_values[0] / 10)
        errors = residuals**2 / np.maximum(reach * values, residuals**2 + 1e-300)
        errors[residuals <= np.maximum(LOOSE * reach, rounding)] = 0
        return _Convergence(values, residuals, rounding, errors)

    def _remove_basis(self, rows: Floats, stop: int) -> Floats:
        """Subtract the rows' projection on the first vectors, and return their coordinates."""
        narrow = rows.astype(self._basis.dtype)

        def project(part: slice) -> tuple[Any, Any]:
            coordinates = narrow @ self._basis[part].T
            return coordinates, coordinates @ self._basis[part]

        n_blocks = stop * rows.shape[1] // BLOCK_VALUES
        n_parts = min(2 ** n_blocks.bit_length(), MOST_PARTS)
        parts = spans(stop, -(-stop // n_parts)) or [slice(0)]
        coordinates, projections = zip(*run_tasks(project, parts, self.workers), strict=True)
        rows -= sum(projections[1:], projections[0])
        return np.hstack(coordinates, dtype=float)

    def _extend(self, rows: Floats, stop: int) -> Floats:
        """Append an orthonormal block that spans the rows, and return their coordinates in it."""
        if stop + self.width > len(self._basis):
            self._basis = np.concatenate([self._basis, np.empty_like(self._basis)])
        block = rows
        for _ in range(4):
            squares, rotation = np.linalg.eigh(block @ block.T)
            is_lost = squares <= 1e-14 * squares[-1] + 1e-60  # the Krylov space has run out
            block = (rotation / np.sqrt(np.where(is_lost, np.inf, squares))).T @ block
            if squares[0] > 1e-4 * max(squares[-1], 1e-4):
                break
            # Scaling up a short vector scales up its rounding errors too.
            block[is_lost] = self._rng.standard_normal((is_lost.sum(), block.shape[1]))
            block[is_lost] /= block.shape[1] ** 0.5
            self._remove_basis(block, stop)
        self._basis[stop : stop + self.width] = block
        return block @ rows.T


def leading_pairs(
    operator: Callable[[Floats], Floats], start: Floats, count: int, n_vectors: int
) -> tuple[Floats, Floats]:
    """Eigenvalues and vectors from a fixed number of steps, where near enough will do."""
    size, width = start.shape
    if size <= n_vectors + 2 * width:
        values, vectors = np.linalg.eigh(operator(np.eye(size)))
        return values[::-1][:count].clip(0), vectors[:, ::-1][:, :count]
    solver = BlockLanczos(operator, start, size, np.float32)
    solver.run(n_vectors)
    return solver.values()[:count], solver.vectors(count)
