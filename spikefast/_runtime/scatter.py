"""The smaller of XX' and X'X, for a centred or uncentred X: what both backends make of a matrix."""

from abc import ABC, abstractmethod

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.blas import serial_blas
from spikefast._runtime.threads import checkpoint

LANCZOS_TOLERANCE = 1e-4  # of a residual; the eigenvalue is off by about its square


class Scatter(ABC):
    """XX' if X has no more rows than columns, and else X'X."""

    order: int
    trace: float
    """NaN or infinite if X is not finite or overflows, and then nothing else may be asked."""

    @abstractmethod
    def lower(self) -> Floats:
        """The matrix; only its lower triangle is to be read."""

    @abstractmethod
    def eigenvalues(self) -> Floats:
        """All of them, largest first. This must be the last use of the object."""

    @abstractmethod
    def square_trace(self) -> float:
        """The sum of the squared eigenvalues."""

    @abstractmethod
    def times(self, vector: Floats) -> Floats: ...

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """The largest eigenvalues, and their eigenvectors in columns."""
        with serial_blas():
            if self.order <= max(400, 6 * count):
                values, vectors = np.linalg.eigh(self.lower())
            elif self.trace == 0:
                values, vectors = np.zeros(count), np.eye(self.order, count)
            else:
                values, vectors = self._lanczos(count)
        top = np.argsort(values)[: -count - 1 : -1]
        return np.maximum(values[top], 0), vectors[:, top]

    def _lanczos(self, count: int) -> tuple[Floats, Floats]:
        from scipy.sparse.linalg import LinearOperator, eigsh

        def scaled(vector: Floats) -> Floats:  # ARPACK's test is absolute for small eigenvalues
            checkpoint()
            return self.times(np.ascontiguousarray(vector.ravel())) * (self.order / self.trace)

        operator = LinearOperator((self.order, self.order), scaled, dtype=float)
        start = np.random.default_rng(0).standard_normal(self.order)
        values, vectors = eigsh(
            operator, count, which="LA", v0=start, ncv=3 * count + 10, tol=LANCZOS_TOLERANCE
        )
        return values * (self.trace / self.order), vectors
