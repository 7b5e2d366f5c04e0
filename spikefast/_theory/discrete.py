"""Noise laws with finitely many variances."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats, frozen
from spikefast._runtime.checks import check_positive


@dataclass(frozen=True)
class PointMass:
    """White noise: every feature has the same variance. A variance of 0 means no noise.

    Parameters
    ----------
    variance
        That of every feature.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.PointMass(2.0).ppf([0.1, 0.9])
    array([2., 2.])
    """

    variance: float

    def __post_init__(self) -> None:
        checked = 0.0 if self.variance == 0 else check_positive("variance", self.variance)
        object.__setattr__(self, "variance", checked)

    @classmethod
    def from_moments(cls, mean: float, dispersion: float = 0.0) -> "PointMass":
        """The method-of-moments fit, which for white noise needs only the mean variance."""
        return cls(mean)

    @property
    def values(self) -> Floats:
        return np.array([self.variance])

    @property
    def weights(self) -> Floats:
        return np.ones(1)

    def ppf(self, q: ArrayLike, /) -> Floats:
        """The variance, in the shape of q."""
        return np.full(np.shape(q), self.variance)


class Discrete:
    """Each feature's variance is one of `values`, with chances in proportion to `weights`.

    Parameters
    ----------
    values
        The variances, none negative.
    weights
        One for each value. By default they are equal.

    Examples
    --------
    >>> import spikefast as sf
    >>> sf.Discrete([1, 5], [3, 1]).weights
    array([0.75, 0.25])
    """

    def __init__(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        levels = np.asarray(values, dtype=float)
        shares = np.ones_like(levels) if weights is None else np.asarray(weights, dtype=float)
        if levels.ndim != 1 or levels.shape != shares.shape:
            raise ValueError("values and weights must be one-dimensional and of the same length")
        for name, array in ("values", levels), ("weights", shares):
            if not (np.isfinite(array) & (array >= 0)).all():
                raise ValueError(f"{name} must be finite and not negative")
        if not ((levels > 0) & (shares > 0)).any():
            raise ValueError("values must hold a positive variance, with positive weights on it")
        distinct, position = np.unique(levels[shares > 0], return_inverse=True)
        merged = np.bincount(position, shares[shares > 0] / shares.max())
        self.values: Floats = frozen(distinct)
        self.weights: Floats = frozen(merged / merged.sum())

    @classmethod
    def from_moments(cls, moments: ArrayLike) -> "Discrete":
        """The k atoms that have these first 2k - 1 moments: a Gauss rule (Golub and Welsch).

        Estimated moments may fit no k positive atoms. Then the result has as many as they allow.
        """
        given = np.asarray(moments, dtype=float)
        if given.ndim != 1 or len(given) % 2 == 0 or not np.isfinite(given).all():
            raise ValueError("moments must be an odd number of finite values, from the first on")
        mean = check_positive("the first moment", given[0])
        scaled = np.append(1, given / mean ** np.arange(1, len(given) + 1))
        for size in range(len(scaled) // 2, 1, -1):
            index = np.add.outer(np.arange(size), np.arange(size))
            if np.linalg.eigvalsh(scaled[index])[0] > 1e-10:
                root = np.linalg.inv(np.linalg.cholesky(scaled[index]))
                values, vectors = np.linalg.eigh(root @ scaled[index + 1] @ root.T)
                if values[0] >= 0:
                    return cls(values * mean, vectors[0] ** 2)
        return cls([mean])

    def ppf(self, q: ArrayLike, /) -> Floats:
        """The variance under which a share q of the features lie."""
        return self.values[np.searchsorted(np.cumsum(self.weights)[:-1], q)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Discrete) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def __repr__(self) -> str:
        with np.printoptions(threshold=8):
            values, weights = (
                np.array2string(a, separator=", ") for a in (self.values, self.weights)
            )
        return f"Discrete(values={values}, weights={weights})"

    def _content(self) -> tuple[bytes, bytes]:
        return self.values.tobytes(), self.weights.tobytes()
