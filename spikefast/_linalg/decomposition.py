"""More and more eigenvalues and vectors of one `Operator`. This alone chooses the solver.

The direct solver forms the Gram matrix and finds every eigenvalue. Lanczos only multiplies, in
single precision where it can, and finds the leading ones.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._linalg.design import Design
from spikefast._linalg.gram import gram_matrix
from spikefast._linalg.lanczos import WIDTH, BlockLanczos, leading_pairs
from spikefast._linalg.operator import Operator
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.checks import check_dense_size
from spikefast._runtime.matrix_checks import (
    LARGEST_ORDER,
    SMALLEST_SUM_OF_SQUARES,
    check_shorter_side,
)
from spikefast._runtime.threads import run_jobs

LARGEST_SPARSE_ORDER = 300_000
# Reducing the Gram matrix costs order^3. That beats Lanczos up to this order, and at any order
# once a twelfth of the eigenvalues are wanted.
DIRECT_ORDER, DIRECT_SHARE = 700, 12
SKETCH_ORDER, SKETCH_STEPS = 128, 4  # past this order, a few Lanczos steps make a cheaper sketch
TIGHT = 1e-5  # the residual of a vector that the user gets, as a share of its eigenvalue
FLOAT32_RANGE = 1e5  # single precision then leaves the smallest eigenvalue wanted good to 1e-4

_Result = TypeVar("_Result")


class Components(NamedTuple):
    """Singular triplets of A."""

    squares: Floats
    """The squared singular values."""
    left: Floats
    """Samples x components, of length 1 or, where the singular value is zero, 0."""
    right: Floats
    """Features x components, orthonormal, with the largest entry of each positive."""


class Sketch(NamedTuple):
    """A rough picture of the whole spectrum."""

    leading: Floats
    vectors: Callable[[int], Floats]
    """From a count to samples x so many leading eigenvectors. In a tall matrix that is a pass."""
    nodes: Floats
    """The other eigenvalues, largest first, each of which stands for `weights` of them."""
    weights: Floats


class Decomposition:
    """Eigenvalues are those of the Gram matrix: the smaller of AA' and A'A, with no divisor.

    Whatever is computed is kept, so asking again, or for more, repeats no work.
    """

    def __init__(self, operator: Operator, gram: Floats | None = None) -> None:
        self.operator = operator
        self.context = operator.data.context
        n, d = operator.shape
        self.order = min(n, d)
        self.max_rank = min(n - operator.design.rank, d)
        self._is_small = self.order <= DIRECT_ORDER or self.context.backend == "reference"
        self.float32 = not self._is_small
        """Whether Lanczos multiplies in single precision."""
        self._gram = gram
        self._eigensystem: Any = None
        self._lanczos: BlockLanczos | None = None
        self._block_width = WIDTH
        self._components: Components | None = None
        total = operator.scaled.sum_of_squares
        if not np.isfinite(4 * total):
            raise ValueError("the data's variance overflows: divide the data by a constant")
        if total < SMALLEST_SUM_OF_SQUARES and not operator.is_zero.all():
            raise ValueError("the data's variance underflows: multiply the data by a constant")

    def with_design(self, design: Design) -> "Decomposition":
        """Under other weights, and columns that span the present ones."""
        operator = self.operator.with_design(design)
        if self._gram is None or not operator.is_wide:
            return Decomposition(operator)
        ratios = design.weights / self.operator.design.weights
        gram = self._gram * ratios[:, None]
        gram *= ratios
        return Decomposition(operator, design.project_gram(gram))

    @cached_property
    def sample_squares(self) -> Floats:
        """The diagonal of AA'."""
        if self._is_small and self.operator.is_wide:
            return self.gram.diagonal().clip(0)
        return self.operator.sample_squares(self.float32)

    @property
    def trace(self) -> float:
        return float(self.sample_squares.sum())

    @property
    def gram(self) -> Floats:
        if self._gram is None:
            check_shorter_side(self.operator.shape)
            self._gram = gram_matrix(self.operator)
        return self._gram

    def all_eigenvalues(self) -> Floats:
        """Largest first, from the direct solver."""
        if self._eigensystem is None:
            self._eigensystem = self.context.loops.Eigensystem(self.gram)
        return self._without_rounding(self._eigensystem.values)

    def eigenvalues(
        self, count: int, tolerance: float = 1.0, slack: float = 0.0, n_steps: int = 0
    ) -> Floats:
        """At least `count` of the largest eigenvalues, and any more that are known.

        Each one's residual is at most `tolerance` of it, and its estimated error at most `slack`
        of it. Lanczos takes at least `n_steps`.
        """
        while True:
            n_vectors = max(count + 3 * self._block_width, n_steps * WIDTH)
            if self._is_direct_cheaper(count, n_vectors):
                return self.all_eigenvalues()
            lanczos = self._run_lanczos(n_vectors)
            if self._is_too_wide_for_float32(count):
                self._switch_to_float64()
                continue
            values = lanczos.values()
            n_found = lanczos.n_converged(tolerance, slack)
            if self.float32:
                n_found = min(n_found, int(np.count_nonzero(FLOAT32_RANGE * values > values[0])))
            if n_found < count:
                lanczos.run(lanczos.n_vectors + max(lanczos.width, lanczos.n_vectors // 7))
            elif lanczos.is_too_narrow(count):
                self._lanczos = None
                self._block_width *= 2
            else:
                return self._without_rounding(values[:n_found] * self._unit)

    def errors(self, count: int) -> Floats:
        """How far under the truth so many `eigenvalues` may be, as shares of themselves."""
        if self._eigensystem is not None:
            return np.zeros(count)
        return self._run_lanczos().errors()[:count]

    def remainder(self, count: int) -> tuple[Floats, Floats]:
        """The eigenvalues after so many, as descending nodes and how many each stands for.

        Under Lanczos it is an estimate, whose number and sum are exact.
        """
        if self._eigensystem is None:
            return self._estimated_remainder(count)
        rest = self.all_eigenvalues()[count : self.max_rank]
        return rest, np.ones(len(rest))

    def eigenpairs(self, count: int) -> tuple[Floats, Floats]:
        """The largest eigenvalues, and the Gram matrix's eigenvectors in columns."""
        count = min(count, self.order)
        values = self.eigenvalues(count, TIGHT)
        solver = self._eigensystem or self._run_lanczos()
        return values[:count], solver.vectors(count)

    def rough_eigenpairs(self, count: int) -> tuple[Floats, Floats]:
        """Likewise, as far as the solver has come with them."""
        if self._eigensystem is not None:
            return self.eigenpairs(count)
        lanczos = self._run_lanczos(2 * count)
        return lanczos.values()[:count] * self._unit, lanczos.vectors(count)

    def components(self, count: int) -> Components:
        """The leading singular triplets of A."""
        if self._components is None or len(self._components.squares) < count:
            self._components = self._find_components(count)
        squares, left, right = self._components
        return Components(squares[:count], left[:, :count], right[:, :count])

    def loadings(self, count: int, features: Ints) -> Floats:
        """Some rows of the right singular vectors, for less than all of them would cost."""
        operator = self.operator
        if self._components is not None or not operator.is_wide or operator.data.is_sparse:
            return self.components(count).right[features]
        squares, left = self.eigenpairs(count)
        return operator.select_features(features).transposed_times(left) * _inverse_roots(squares)

    def sketch(self) -> Sketch:
        """It depends on the matrix alone, and not on the solver that is used later."""
        if self.max_rank <= SKETCH_ORDER:
            most = SKETCH_ORDER if self.operator.is_wide else WIDTH
            count = min(max(self.max_rank // 2, 1), most)
            values, vectors = self.eigenpairs(count)
            nodes, weights = self.remainder(count)
        else:
            self._run_lanczos(SKETCH_STEPS * WIDTH)
            if self._is_too_wide_for_float32(WIDTH):
                self._switch_to_float64()
            lanczos = self._run_lanczos(SKETCH_STEPS * WIDTH)
            values = lanczos.values()[:WIDTH] * self._unit
            vectors = lanczos.vectors(WIDTH)
            nodes, weights = self._estimated_remainder(WIDTH)

        def over_samples(count: int) -> Floats:
            if self.operator.is_wide:
                return vectors[:, :count]
            if self.max_rank <= SKETCH_ORDER or count == 0:  # `pca` may want the very same
                return self.components(count).left
            return self.operator.times((vectors * _inverse_roots(values))[:, :count], self.float32)

        return Sketch(values, over_samples, nodes, weights)

    def while_reducing(self, job: Callable[[], _Result]) -> _Result:
        """job(), which may ask for a sketch, while another thread reduces a wide Gram matrix."""
        if not (self._is_small and self.operator.is_wide and self.max_rank > SKETCH_ORDER):
            return job()
        _ = self.gram  # both threads read it
        return run_jobs([self.all_eigenvalues, job], self.context.workers)[1]

    def _find_components(self, count: int) -> Components:
        """One side is the Gram matrix's eigenvectors, and A or A' gives the other."""
        n, d = self.operator.shape
        if count == 0:
            return Components(np.empty(0), np.empty((n, 0)), np.empty((d, 0)))
        squares, vectors = self.eigenpairs(count)
        float32 = self.float32 and self._eigensystem is None
        if self.operator.is_wide:
            left = vectors * (squares > 0)
            right = self.operator.transposed_times(vectors, float32) * _inverse_roots(squares)
            if not squares.all():  # any directions will do that complete the others
                right[:, squares == 0] = np.linalg.qr(right)[0][:, squares == 0]
        else:
            left = self.operator.times(vectors, float32)
            left *= _inverse_roots(squares)
            right = vectors
        signs = np.where(right.max(axis=0) >= -right.min(axis=0), 1.0, -1.0)
        return Components(squares, left * signs, right * signs)

    def _is_direct_cheaper(self, count: int, n_vectors: int) -> bool:
        """Than Lanczos with so many vectors, for so many eigenvalues."""
        if self._eigensystem is not None or self._is_small:
            return True
        if DIRECT_SHARE * count > self.order and self.order <= LARGEST_ORDER:
            return True
        if self._lanczos is not None:
            n_vectors = max(n_vectors, self._lanczos.n_vectors)
        return 2 * n_vectors > self.max_rank

    @property
    def _unit(self) -> float:
        """Lanczos sees the Gram matrix in this unit, about its mean eigenvalue."""
        return self.operator.scaled.sum_of_squares / self.order or 1.0

    def _run_lanczos(self, n_vectors: int = 0) -> BlockLanczos:
        """The solver, started if need be, with at least so many Ritz values."""
        if self._lanczos is None:
            start = np.random.default_rng(0).standard_normal((self.order, self._block_width))
            if self.operator.is_wide:
                start[self._sample_order()] = start.copy()
                start = self.operator.design.residuals(start)
            # Were the product to hold `self`, the matrix would outlive the call.
            times: Callable[[Floats], Floats]
            if self._is_small:
                times = partial(np.matmul, self.gram)
            else:
                times = partial(self.operator.gram_times, float32=self.float32)
            unit = self._unit
            self._lanczos = BlockLanczos(
                lambda vectors: times(vectors) / unit,
                start,
                self.max_rank,
                np.float32 if self.float32 else float,
                self.context.workers,
            )
        self._lanczos.run(n_vectors)
        return self._lanczos

    def _sample_order(self) -> Ints:
        if self._is_small:  # the Gram matrix is at hand
            return np.argsort(self.sample_squares, kind="stable")
        return sample_order(self.operator, self.float32)

    def _estimated_remainder(self, count: int) -> tuple[Floats, Floats]:
        nodes, weights = self._run_lanczos().remainder(count, self.trace / self._unit)
        return nodes * self._unit, weights

    def _is_too_wide_for_float32(self, count: int) -> bool:
        """Whether eigenvalue `count` is lost beside the first, or beside what the design took."""
        if not self.float32:
            return False
        values = self._run_lanczos().values() * self._unit
        removed = self.operator.weighted_row_squares(float32=True).sum() - self.trace
        return not max(values[0], removed) < FLOAT32_RANGE * values[count - 1]

    def _switch_to_float64(self) -> None:
        """Discard what was computed in single precision."""
        self.float32 = False
        self._lanczos = None
        del self.sample_squares

    def _without_rounding(self, values: Floats) -> Floats:
        """Centring and covariates leave an error in proportion to what they took."""
        floor = 32 * np.finfo(float).eps * max(self.operator.scaled.sum_of_squares, values[0])
        return np.where(values > floor, values, 0.0)


def sample_order(operator: Operator, float32: bool = True) -> Ints:
    """The samples by their sums of squares. Random starts follow it, and so any shuffle."""
    return np.argsort(operator.scaled.row_squares(float32), kind="stable")


def rough_scores(operator: Operator, count: int) -> Floats:
    """The leading columns of A V from a few Lanczos steps, whatever the order of the features."""
    n = operator.shape[0]
    unit = operator.scaled.sum_of_squares / n or 1.0
    start = np.empty((n, WIDTH))
    start[sample_order(operator)] = np.random.default_rng(0).standard_normal((n, WIDTH))
    n_vectors = SKETCH_STEPS * WIDTH + 2 * count

    def times(vectors: Floats) -> Floats:
        return operator.gram_times(vectors, float32=True) / unit

    if operator.is_wide:
        values, left = leading_pairs(times, start, count, n_vectors)
        return left * np.sqrt(values * unit)
    # Carrying the start over to the features is the first step.
    start = operator.transposed_times(start, float32=True) / unit**0.5
    _, right = leading_pairs(times, start, count, n_vectors - WIDTH)
    return operator.times(right, float32=True)


def refuse_too_large(data: Dataset) -> None:
    """Refuse a matrix that no solver could take."""
    if data.context.backend == "reference":
        check_dense_size(*data.shape)
    stays_sparse = data.is_sparse and data.context.backend == "fast"
    check_shorter_side(data.shape, LARGEST_SPARSE_ORDER if stays_sparse else LARGEST_ORDER)


def _inverse_roots(squares: Floats) -> Floats:
    return 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
