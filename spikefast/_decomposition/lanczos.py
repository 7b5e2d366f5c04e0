"""Block Lanczos with full reorthogonalisation: more eigenvalues at any time, with no restart.

A block keeps as many copies of a repeated eigenvalue as it is wide, and reads the matrix once for
all its vectors. It starts at random, so its Ritz values, weighted by their share of the start,
are also a Gauss rule for the whole spectrum (Golub and Meurant): they show what it has not found.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import BLOCK_VALUES, LANES
from spikefast._runtime.threads import checkpoint, run_tasks, spans

WIDTH = LANES
# A Ritz value is off by about residual^2/reach, where reach is its distance to the value one block
# further down. This share of the reach makes that 2% of the gaps that noise itself has.
LOOSE = 0.07
MOST_PARTS = 4  # of the basis, each for one thread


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
        self.operator, self.size, self.width = operator, size, start.shape[1]
        self.workers = workers
        self.rounding = float(np.finfo(dtype).eps)
        self._rng = np.random.default_rng(1)
        self._basis = np.empty(
            (64 * self.width, len(start)), dtype
        )  # a vector to a row; paged in lazily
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

    def ritz(self) -> tuple[Floats, Floats]:
        """The Ritz values, largest first, and their vectors in terms of the basis."""
        if len(self._ritz[0]) < self.n_vectors:
            projected = np.zeros((self.n_vectors, self.n_vectors))
            for column in self._columns:
                stop = column.shape[1]
                projected[stop - self.width : stop, :stop] = column
            values, vectors = np.linalg.eigh(projected)
            self._ritz = np.maximum(values[::-1], 0), vectors[:, ::-1]
        return self._ritz

    def vectors(self, count: int) -> Floats:
        mixes = self.ritz()[1][:, :count].astype(self._basis.dtype)
        return (mixes.T @ self._basis[: self.n_vectors]).T.astype(float)

    def weights(self) -> Floats:
        """About how many eigenvalues each Ritz value stands for."""
        return np.square(self.ritz()[1][: self.width]).sum(axis=0) * (self.size / self.width)

    def errors(self) -> Floats:
        """How far each Ritz value may lie under its eigenvalue, as a share of itself.

        It is 0 where that is under what LOOSE allows, or under rounding.
        """
        top, residuals, reach, rounding = self._progress()
        is_done = residuals <= np.maximum(LOOSE * reach, rounding)
        return np.where(is_done, 0, residuals**2 / np.maximum(reach * top, residuals**2 + 1e-300))

    def n_converged(self, tolerance: float, slack: float = 0.0) -> int:
        """How many leading values have a residual under this share of them, and errors under slack.

        A converged value has a weight of 1, with a variance of 2/width. More than that means
        that eigenvalues lie among them which have not been found yet.
        """
        top, residuals, _, rounding = self._progress()
        is_done = (residuals <= np.maximum(tolerance * top, rounding)) & (self.errors() <= slack)
        ranks = np.arange(1, len(top) + 1)
        surplus = np.cumsum(self.weights()[: -self.width]) - ranks
        is_done &= (ranks < self.width) | (surplus < 5 * np.sqrt(2 * ranks / self.width))
        return int(np.argmin(np.r_[is_done, False]))

    def is_too_narrow(self, count: int) -> bool:
        """Whether a whole block of equal values comes before the last one wanted."""
        values = self.ritz()[0][:count]
        first, last = values[: 1 - self.width], values[self.width - 1 :]
        return bool(((first - last < 1e-4 * first) & (last > (1 + 1e-4) * values[-1])).any())

    def _progress(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Of all but the last block: the values, residuals, reaches, and residuals of rounding."""
        values, vectors = self.ritz()
        top, width = values[: -self.width], self.width
        residuals = np.linalg.norm(self._coupling @ vectors[-width:, :-width], axis=0)
        return top, residuals, top - values[width:], self.rounding * (20 * top + values[0] / 10)

    def _remove_basis(self, rows: Floats, stop: int) -> Floats:
        narrow, length = rows.astype(self._basis.dtype), rows.shape[1]

        def project(part: slice) -> tuple[Any, Any]:
            overlaps = narrow @ self._basis[part].T
            return overlaps, overlaps @ self._basis[part]

        n_parts = min(2 ** (stop * length // BLOCK_VALUES).bit_length(), MOST_PARTS)
        parts = spans(stop, -(-stop // n_parts)) or [slice(0)]
        found = run_tasks(project, parts, self.workers)
        overlaps, shadows = zip(*found, strict=True)
        rows -= sum(shadows[1:], shadows[0])
        return np.hstack(overlaps, dtype=float)

    def _extend(self, rows: Floats, stop: int) -> Floats:
        """Append an orthonormal block that spans the rows, and return their coordinates in it."""
        if stop + self.width > len(self._basis):
            self._basis = np.concatenate([self._basis, np.empty_like(self._basis)])
        block = rows
        for _ in range(4):
            squares, turn = np.linalg.eigh(block @ block.T)
            is_lost = squares <= 1e-14 * squares[-1] + 1e-60  # the Krylov space has run out
            block = (turn / np.sqrt(np.where(is_lost, np.inf, squares))).T @ block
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
    return solver.ritz()[0][:count], solver.vectors(count)
