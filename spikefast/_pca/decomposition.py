"""From a matrix to its Spectrum."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikefast._matrix.matrix import Table, as_table
from spikefast._matrix.redundancy import find_redundancy
from spikefast._matrix.transforms import Transform, transformed
from spikefast._pca.spectrum import Spectrum, as_descending
from spikefast._runtime.arrays import Floats
from spikefast._runtime.blocks import is_sparse
from spikefast._runtime.checks import check_count, check_flag
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.underflow import may_underflow

LARGEST_ORDER = 30_000  # its Gram matrix takes 7 GB
LARGEST_SPARSE_ORDER = 300_000


@may_underflow
def spectrum(
    data: Any,
    *,
    center: bool = True,
    transform: Transform = None,
    leading: int | ArrayLike | None = None,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Spectrum:
    """The eigenvalues of the covariance of a samples x features matrix, dense or sparse.

    `transform="log10"` takes log10(x + 1) first. `"log-normalize"` scales each sample to the median
    depth and takes log(x + 1). The data are read in blocks, and never changed.

    `leading=k` computes only the k largest eigenvalues, and two sums over the rest. If you already
    have them, as `explained_variance_` of a truncated PCA, pass them instead of k.
    """
    context = Context.of(0, workers, backend)
    if leading is None:
        return as_spectrum(data, center, transform, context)
    parts = Decomposition(as_table(data), center, transform, context)
    if np.ndim(leading) == 0:
        return parts.leading(check_count("leading", leading))
    return parts.truncated(as_descending(leading))


def as_spectrum(data: Any, center: bool, transform: Transform, context: Context) -> Spectrum:
    """Pass a Spectrum through, or compute a whole one."""
    if not isinstance(data, Spectrum):
        return Decomposition(as_table(data), center, transform, context).whole()
    if transform is not None:
        raise ValueError("a Spectrum cannot be transformed: pass the transform to spectrum()")
    if data.centered and not center:
        raise ValueError("center=False does not fit a Spectrum with centered=True")
    return data


class Decomposition:
    """A checked matrix, from which more and more of the spectrum can be had."""

    def __init__(self, table: Table, center: bool, transform: Transform, context: Context) -> None:
        self.shape = n, d = table.values.shape
        self.center = check_flag("center", center)
        self.divisor = n - self.center
        self.order = min(self.divisor, d)
        is_lean = is_sparse(table.values) and context.backend == "fast"
        self._refuse_over(LARGEST_SPARSE_ORDER if is_lean else LARGEST_ORDER)
        self.scatter = context.kernels.scatter(
            transformed(table, transform), self.center, context.workers
        )
        if not np.isfinite(self.scatter.trace):
            table.refuse_non_finite()
            raise ValueError("the data's variance overflows: divide the data by a constant")
        # Scaling by depth leaves only the zero features constant.
        is_scaled = transform == "log-normalize"
        self.redundancy = find_redundancy(table, self.center and not is_scaled)
        if (
            self.scatter.trace < 1e-280
            and self.redundancy["n_constant_features"] < d
            and not is_scaled
        ):
            raise ValueError("the data's variance underflows: multiply the data by a constant")

    def whole(self) -> Spectrum:
        """This must come last."""
        self._refuse_over(LARGEST_ORDER)
        return self._spectrum(self.scatter.eigenvalues()[: self.order] / self.divisor)

    def leading(self, count: int) -> Spectrum:
        return self.truncated(self.scatter.leading(min(count, self.order))[0] / self.divisor)

    def truncated(self, values: Floats) -> Spectrum:
        """Complete the leading eigenvalues with the sums of the others, and of their squares."""
        total = self.scatter.trace / self.divisor
        if total and not 1e-140 < total < 1e140:
            raise ValueError(
                "the data's variance is too large or small to square: change its units"
            )
        rest, n_rest = total - values.sum(), self.order - len(values)
        if rest < -1e-4 * total:
            raise ValueError(
                "the leading eigenvalues add up to more than the data's total variance"
            )
        if n_rest <= 0 or rest <= 1e-12 * total:
            return self._spectrum(values, rest_sum=0.0, rest_square_sum=0.0)
        # Under dominant spikes the difference is mostly rounding, so hold it to what is possible.
        squares = max(
            min(self._squares - np.square(values).sum(), rest * values[-1]), rest**2 / n_rest
        )
        return self._spectrum(values, rest_sum=float(rest), rest_square_sum=float(squares))

    @cached_property
    def _squares(self) -> float:
        return self.scatter.square_trace() / self.divisor**2

    def _spectrum(self, values: Floats, **rest: Any) -> Spectrum:
        n, d = self.shape
        return Spectrum(
            values, n_samples=n, n_features=d, centered=self.center, **rest, **self.redundancy
        )

    def _refuse_over(self, largest: int) -> None:
        if min(self.shape) > largest:
            raise ValueError(
                f"a {self.shape[0]:,} x {self.shape[1]:,} matrix is too large for this: "
                f"its shorter side may be at most {largest:,}"
            )
