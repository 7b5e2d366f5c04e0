"""More and more eigenvalues and vectors of one `Matrix`. This alone chooses the solver."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spikefast._decomposition.lanczos import WIDTH, BlockLanczos, leading_pairs
from spikefast._matrix.inputs import as_matrix
from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.checks import check_count, check_dense_size, check_flag
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.threads import run_tasks

LARGEST_ORDER = 30_000  # its Gram matrix takes 7 GB
LARGEST_SPARSE_ORDER = 300_000
# Reducing the Gram matrix costs order^3. That beats Lanczos up to this order, and at any order
# once a twelfth of the eigenvalues are wanted.
DIRECT_ORDER, DIRECT_SHARE = 700, 12
SKETCH_ORDER, SKETCH_STEPS = 128, 4  # past this order, a few Lanczos steps make a cheaper sketch
TIGHT = 1e-5  # the residual of a vector that the user gets, as a share of its eigenvalue
SINGLE_RANGE = 1e5  # single precision then leaves the smallest eigenvalue wanted good to 1e-4

_Result = TypeVar("_Result")


class Components(NamedTuple):
    squares: Floats
    """The squared singular values."""
    left: Floats
    """Samples x components, of length 1 or, where the singular value is zero, 0."""
    right: Floats
    """Features x components, orthonormal, with the largest entry of each positive."""


class Decomposition:
    """Eigenvalues are those of the Gram matrix: the smaller of AA' and A'A, with no divisor."""

    def __init__(self, matrix: Matrix, gram: Floats | None = None) -> None:
        self.matrix, self.context = matrix, matrix.context
        n, d = matrix.shape
        self.is_wide, self.order = n <= d, min(n, d)
        self.max_rank = min(n - matrix.basis.shape[1], d)
        self._gram, self._direct, self._width = gram, None, WIDTH
        self._lanczos: BlockLanczos | None = None
        self._is_single = self.order > DIRECT_ORDER and self.context.backend == "fast"
        self._forms_gram = not self._is_single
        self._components: Components | None = None
        if not np.isfinite(4 * matrix.gross_total):
            raise ValueError("the data's variance overflows: divide the data by a constant")
        if matrix.gross_total < 1e-280 and not self.is_idle.all():
            raise ValueError("the data's variance underflows: multiply the data by a constant")

    @classmethod
    def of(cls, data: Any, center: bool, workers: int, backend: Backend) -> "Decomposition":
        """Of the data as they are, or centred."""
        matrix = as_matrix(data, Context.of(0, workers, backend), fewest_samples=1)
        refuse_too_large(matrix)
        if check_flag("center", center):
            matrix = matrix.view(design=np.ones((matrix.shape[0], 1)), centered=True)
        with matrix.context.active():
            return cls(matrix)

    def reweighted(self, weights: Floats | None, design: Floats | None) -> "Decomposition":
        """Under other weights, and a design that spans the present one."""
        matrix = self.matrix.view(weights=weights, design=design)
        if not (self.is_wide and self._gram is not None):
            return Decomposition(matrix)
        before, after = (m.weigh(np.ones((self.order, 1))) for m in (self.matrix, matrix))
        gram = self._gram * (after / before)
        gram *= (after / before).T
        return Decomposition(matrix, matrix.project_gram(gram))

    @cached_property
    def is_idle(self) -> Any:
        """The features that add nothing: constant ones, or if there is no centring, zero ones."""
        means, _, _, is_constant = self.matrix.moments
        is_flat = is_constant & (self.matrix.centered | (means == 0))
        return is_flat | (self.matrix.feature_scales == 0)

    @cached_property
    def sample_squares(self) -> Floats:
        with self.context.active():
            if self.is_wide and self._forms_gram:
                return self.gram.diagonal().clip(0)
            return self.matrix.sample_squares(self._is_single)

    @property
    def trace(self) -> float:
        return float(self.sample_squares.sum())

    @property
    def gram(self) -> Floats:
        if self._gram is None:
            refuse_too_large(self.matrix, LARGEST_ORDER)
            with self.context.active():
                self._gram = self.matrix.gram()
        return self._gram

    def eigenvalues(self) -> Floats:
        """All of them, largest first."""
        if self._direct is None:
            with self.context.active():
                self._direct = self.context.loops.Eigensystem(self.gram)
        return self._without_rounding(self._direct.values)

    def square_trace(self) -> float:
        """The sum of the squared eigenvalues: estimated, where the Gram matrix cannot be formed."""
        if self.order <= LARGEST_ORDER:
            return float(np.einsum("ij,ij", self.gram, self.gram))
        values = self.values(WIDTH)
        nodes, weights = self.remainder(len(values))
        return float(values @ values + weights @ nodes**2)

    def leading(self, count: int) -> tuple[Floats, Floats]:
        """The largest eigenvalues, and their eigenvectors in columns."""
        count = min(check_count("k", count), self.order)
        with self.context.active():
            values = self.values(count, TIGHT)
            return values[:count], (self._direct or self._solver).vectors(count)

    def loadings(self, count: int, features: Ints) -> Floats:
        """Some rows of the right singular vectors, for less than all of them would cost."""
        if self._components is not None or not self.is_wide or self.matrix.is_sparse:
            return self.components(count).right[features]
        squares, vectors = self.leading(count)
        return self.matrix.select(features).transposed_times(vectors) * _inverse_roots(squares)

    def values(
        self, count: int, tolerance: float = 1.0, slack: float = 0.0, n_steps: int = 0
    ) -> Floats:
        """At least so many of the largest eigenvalues, and any more that are known.

        Their estimated `errors` are at most the slack. Lanczos takes at least `n_steps`.
        """
        with self.context.active():
            while True:
                planned = max(count + 3 * self._width, n_steps * WIDTH)
                if self._goes_direct(count, planned):
                    return self.eigenvalues()
                solver = self._solver
                solver.run(planned)
                if self._needs_double(count):
                    continue
                found = solver.n_converged(tolerance, slack)
                if self._is_single:
                    ritz = solver.ritz()[0]
                    found = min(found, int(np.count_nonzero(SINGLE_RANGE * ritz > ritz[0])))
                if found < count:
                    solver.run(solver.n_vectors + max(solver.width, solver.n_vectors // 7))
                elif solver.is_too_narrow(count):
                    self._lanczos, self._width = None, 2 * self._width
                else:
                    return self._without_rounding(solver.ritz()[0][:found] * self._unit)

    def errors(self, count: int) -> Floats:
        """How far under the truth so many `values` may be, as shares: 0 if it cannot matter."""
        return np.zeros(count) if self._direct else self._solver.errors()[:count]

    def remainder(self, count: int) -> tuple[Floats, Floats]:
        """The eigenvalues after so many, as descending nodes and how many each stands for.

        This is what has not been seen. Under Lanczos it is an estimate, whose number and sum are
        exact.
        """
        if self._direct is not None:
            rest = self.eigenvalues()[count : self.max_rank]
            return rest, np.ones(len(rest))
        return self._estimated_remainder(count)

    def _estimated_remainder(self, count: int) -> tuple[Floats, Floats]:
        nodes, weights = self._solver.ritz()[0] * self._unit, self._solver.weights()[count:]
        total = max(self.trace - nodes[:count].sum(), 0)
        nodes, weights = nodes[count:], weights * ((self.max_rank - count) / weights.sum())
        # Tilt the weights to the right mean. Their chance error is mostly such a tilt.
        mean = weights @ nodes / weights.sum()
        steps = nodes - mean
        spread = (weights @ (steps / self._unit) ** 2) * self._unit
        tilt = (total - weights @ nodes) / spread if spread > 1e-12 * mean else 0
        return nodes, weights * (1 + (tilt * steps / self._unit).clip(-0.5, 0.5))

    def sketch(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Rough leading eigenvalues, their vectors over the samples, and the `remainder`.

        It depends on the matrix alone, and not on the solver that is used later.
        """
        if self.max_rank <= SKETCH_ORDER:
            count = min(max(self.max_rank // 2, 1), SKETCH_ORDER if self.is_wide else WIDTH)
            (values, vectors), rest = self.leading(count), self.remainder(count)
        else:
            self._solver.run(SKETCH_STEPS * WIDTH)
            if self._needs_double(WIDTH):
                self._solver.run(SKETCH_STEPS * WIDTH)
            values, vectors = (
                self._solver.ritz()[0][:WIDTH] * self._unit,
                self._solver.vectors(WIDTH),
            )
            rest = self._estimated_remainder(WIDTH)
        if not self.is_wide:
            vectors = self.matrix.times(vectors * _inverse_roots(values), self._is_single)
        return values, vectors, *rest

    def beside_eigenvalues(self, job: Callable[[], _Result]) -> _Result:
        """job(), which may ask for a sketch. Another thread reduces a wide Gram matrix."""
        if not (self.is_wide and self._forms_gram and self.max_rank > SKETCH_ORDER):
            return job()
        _ = self.gram
        tasks: list[Callable[[], Any]] = [self.eigenvalues, job]
        return run_tasks(lambda task: task(), tasks, self.context.workers)[1]

    def components(self, count: int) -> Components:
        """The leading singular triplets of A."""
        if self._components is None or len(self._components.squares) < count:
            with self.context.active():
                self._components = self._find_components(count)
        return Components(*(part[..., :count] for part in self._components))

    def design_effects(self, n_columns: int) -> tuple[Floats, Floats]:
        """The features' weighted means, and what the first columns of the design add to X C."""
        matrix, scales = self.matrix, self.matrix.feature_scales
        means = matrix.moments.means * matrix.centered
        if matrix.design is None or (n_columns == matrix.centered and matrix.weights is None):
            return means, (means * scales)[None][:n_columns]
        design = matrix.design[:, :n_columns]
        solver: Any = np.linalg.pinv(matrix.weigh(matrix.design))[:n_columns]
        effects = matrix.shifted_times(matrix.weigh(solver.T), 1, self._is_single).T
        if matrix.centered:
            effects[0] += matrix.origin * scales
            middle = np.average(design, 0, np.square(matrix.weigh(design[:, :1]))[:, 0])
            np.divide(middle @ effects, scales, out=means, where=scales > 0)
        return means, effects

    def _find_components(self, count: int) -> Components:
        n, d = self.matrix.shape
        if count == 0:
            return Components(np.empty(0), np.empty((n, 0)), np.empty((d, 0)))
        squares, vectors = self.leading(count)
        multiply = self.matrix.transposed_times if self.is_wide else self.matrix.times
        images = multiply(vectors, self._is_single and self._direct is None)
        images *= _inverse_roots(squares)
        left, right = (vectors * (squares > 0), images) if self.is_wide else (images, vectors)
        if self.is_wide and not squares.all():  # any directions will do that complete the others
            right[:, squares == 0] = np.linalg.qr(right)[0][:, squares == 0]
        signs = np.where(right.max(axis=0) >= -right.min(axis=0), 1.0, -1.0)
        return Components(squares, left * signs, right * signs)

    def _goes_direct(self, count: int, planned: int) -> bool:
        if self._direct is not None or self._forms_gram:
            return True
        spent = self._lanczos.n_vectors if self._lanczos else 0
        is_dear = DIRECT_SHARE * count > self.order and self.order <= LARGEST_ORDER
        return is_dear or 2 * max(spent, planned) > self.max_rank

    @property
    def _unit(self) -> float:
        return self.matrix.gross_total / self.order or 1.0

    @property
    def _solver(self) -> BlockLanczos:
        if self._lanczos is None:
            start = np.random.default_rng(0).standard_normal((self.order, self._width))
            start = self.matrix.residuals(start) if self.is_wide else start
            dtype = np.float32 if self._is_single else float
            # Were the operator to hold `self`, the matrix would outlive the call.
            unit, single = self._unit, self._is_single
            times = (
                partial(np.matmul, self.gram)
                if self._forms_gram
                else partial(self.matrix.gram_times, single=single)
            )
            self._lanczos = BlockLanczos(
                lambda vectors: times(vectors) / unit,
                start,
                self.max_rank,
                dtype,
                self.context.workers,
            )
        return self._lanczos

    def _needs_double(self, count: int) -> bool:
        """If single precision cannot hold the spectrum's range, start again in double."""
        if not self._is_single:
            return False
        values = self._solver.ritz()[0] * self._unit
        removed = self.matrix.gross_squares(True).sum() - self.trace
        if max(values[0], removed) < SINGLE_RANGE * values[count - 1]:
            return False
        self._is_single, self._lanczos = False, None
        del self.sample_squares
        return True

    def _without_rounding(self, values: Floats) -> Floats:
        """Centring and covariates leave an error in proportion to what they took."""
        floor = 32 * np.finfo(float).eps * max(self.matrix.gross_total, values[0])
        return np.where(values > floor, values, 0.0)


def rough_scores(matrix: Matrix, count: int) -> Floats:
    """The leading columns of A V from a few steps, whatever the order of the features."""
    (n, d), unit = matrix.shape, matrix.gross_total / matrix.shape[0] or 1.0
    start, n_vectors = np.random.default_rng(0).standard_normal((n, WIDTH)), 4 * WIDTH + 2 * count
    if n > d:  # that takes the first step
        start, n_vectors = matrix.transposed_times(start, True) / unit**0.5, n_vectors - WIDTH
    values, vectors = leading_pairs(
        lambda vectors: matrix.gram_times(vectors, True) / unit, start, count, n_vectors
    )
    return matrix.times(vectors, True) if n > d else vectors * np.sqrt(values * unit)


def refuse_too_large(matrix: Matrix, largest: int | None = None) -> None:
    is_lean = matrix.is_sparse and matrix.context.backend == "fast"
    largest = largest or (LARGEST_SPARSE_ORDER if is_lean else LARGEST_ORDER)
    if matrix.context.backend == "reference":
        check_dense_size(*matrix.shape)
    if min(matrix.shape) > largest:
        raise ValueError(
            f"a {matrix.shape[0]:,} x {matrix.shape[1]:,} matrix is too large for this: "
            f"its shorter side may be at most {largest:,}"
        )


def _inverse_roots(squares: Floats) -> Floats:
    return 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
