"""The eigenvalues of a sample covariance: all that a count needs to know of a matrix."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats, frozen, real_vector
from spikefast._runtime.checks import check_count, check_positive

SINGLE_PRECISION_ROUNDING = 2e-6  # of the largest eigenvalue; the user's PCA may have used float32
FEWEST_GIVEN = 0.9  # of the rank: empty or duplicated samples explain a few missing zeros


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenvalues as in `PCA.explained_variance_`: divisor n - 1 if `centered`, and else n.

    They may come in any order, with or without the zeros; they are held largest first. To give only
    the leading ones, add the sum of the others and the sum of their squares.
    """

    eigenvalues: Floats = field(repr=False)
    _: KW_ONLY
    n_samples: int
    n_features: int
    centered: bool = True
    rest_sum: float | None = None
    rest_square_sum: float | None = None
    # What `spectrum()` noticed in the matrix. Samples go by name, or else by position.
    empty_samples: tuple[Any, ...] = ()
    duplicated_samples: tuple[tuple[Any, ...], ...] = ()
    n_constant_features: int = 0

    def __post_init__(self) -> None:
        check_count("n_samples", self.n_samples, least=2)
        check_count("n_features", self.n_features)
        values = self._without_rounding(as_descending(self.eigenvalues))
        if self.is_whole:
            values = self._padded(values)
        else:
            self._check_rest(values)
        object.__setattr__(self, "eigenvalues", frozen(values))

    @property
    def degrees_of_freedom(self) -> int:
        """The divisor of the covariance."""
        return self.n_samples - bool(self.centered)

    @property
    def order(self) -> int:
        """How many eigenvalues a matrix of this shape can have over zero."""
        return min(self.degrees_of_freedom, self.n_features)

    @property
    def is_whole(self) -> bool:
        return self.rest_sum is None and self.rest_square_sum is None

    @property
    def rank(self) -> int:
        """The numerical rank. The eigenvalues that were left out are taken to be positive."""
        return self.order if self.rest_sum else int(np.count_nonzero(self.eigenvalues))

    @property
    def resolution(self) -> float:
        """The share of the largest eigenvalue that double precision cannot tell from zero."""
        return 8 * float(np.finfo(float).eps) * max(self.order, 32)

    def require_whole(self, purpose: str) -> None:
        if not self.is_whole:
            raise ValueError(f"{purpose} needs every eigenvalue, but this spectrum is truncated")

    def _without_rounding(self, values: Floats) -> Floats:
        slack = SINGLE_PRECISION_ROUNDING * max(values[0], 0)
        if values[-1] < -slack:
            raise ValueError(f"a covariance has no negative eigenvalues, but got {values[-1]:g}")
        excess = values[self.order :]
        if len(values) > max(self.n_samples, self.n_features) or (excess > slack).any():
            raise ValueError(
                f"too many eigenvalues: {self.n_samples} samples of {self.n_features} features, "
                f"{'centred' if self.centered else 'uncentred'}, have at most {self.order} positive"
            )
        # A negative value shows how large the rounding errors are.
        floor = max(self.resolution * values[0], -2 * values[-1])
        return np.where(values > floor, values, 0.0)[: self.order]

    def _padded(self, values: Floats) -> Floats:
        if len(values) < FEWEST_GIVEN * self.order and values[-1] > 0:
            raise ValueError(
                f"the spectrum looks truncated: it has {len(values)} of {self.order} eigenvalues. "
                "Give them all, with any zeros, or add rest_sum and rest_square_sum"
            )
        return np.r_[values, np.zeros(self.order - len(values))]

    def _check_rest(self, values: Floats) -> None:
        if self.rest_sum is None or self.rest_square_sum is None:
            raise ValueError("a truncated spectrum needs both rest_sum and rest_square_sum")
        if self.rest_sum == self.rest_square_sum == 0:
            return
        total = check_positive("rest_sum", self.rest_sum)
        typical = check_positive("rest_square_sum", self.rest_square_sum) / total
        n_rest = self.order - len(values)
        if not (total <= 1.01 * typical * n_rest and typical <= 1.01 * values[-1]):
            raise ValueError(
                f"rest_sum and rest_square_sum do not fit {n_rest} eigenvalues "
                f"between 0 and the last one given, {values[-1]:g}"
            )


def as_descending(eigenvalues: Any) -> Floats:
    values = real_vector("eigenvalues", eigenvalues)
    if not np.isfinite(values).all():
        raise ValueError("eigenvalues must be finite, with no NaN or infinity")
    return np.sort(values)[::-1]
