"""The eigenvalues of a sample covariance: all that a count needs to know of a matrix."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from spikefast._matrix.redundancy import are_groups
from spikefast._runtime.arrays import Floats, frozen, real_vector
from spikefast._runtime.checks import check_count, check_positive

SINGLE_PRECISION_ROUNDING = 2e-6  # of the largest eigenvalue; the user's PCA may have used float32
FEWEST_GIVEN = 0.9  # of the rank: empty or duplicated samples explain a few missing zeros
PRINTED_ROUNDING = 1e-7  # a fall to this share is to the rounding of a file with four decimals


class Bulk(NamedTuple):
    """What remains after k spikes: an n x d problem of its own. Each field has the shape of k."""

    n: Any
    d: Any
    scale: Any
    """What turns the remaining eigenvalues into that problem's."""
    mean: Any
    """Of the noise variances, by Lemma 3.1."""
    dispersion: Any
    """Their variance over their squared mean, likewise."""

    @property
    def moments(self) -> tuple[Any, Any]:
        return self.mean, self.dispersion


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues of a sample covariance, and the size of the matrix that they came from.

    `spectrum` computes one, and fills in what it noticed of the matrix. You can also build one
    from eigenvalues of your own.

    Parameters
    ----------
    eigenvalues
        As in scikit-learn's `explained_variance_`, in any order, with or without the zeros. They
        are held largest first.
    n_samples, n_features
        The shape of the matrix.
    centered, n_covariates
        Whether the mean was removed, and how many covariates. The divisor of the covariance is
        `n_samples` less these.
    rest_sum, rest_square_sum
        If only the leading eigenvalues are given, the sum of the others and of their squares.

    Examples
    --------
    >>> import spikefast as sf
    >>> print(sf.Spectrum([1.0, 5.0, 2.0], n_samples=10, n_features=3).eigenvalues)
    [5. 2. 1.]
    """

    eigenvalues: Floats = field(repr=False)
    _: KW_ONLY
    n_samples: int
    n_features: int
    centered: bool = True
    n_covariates: int = 0
    rest_sum: float | None = None
    rest_square_sum: float | None = None
    # What `spectrum()` noticed in the matrix. Samples go by name, or else by position.
    n_constant_features: int = 0
    empty_samples: tuple[Any, ...] = field(default=(), repr=False)
    duplicated_samples: tuple[tuple[Any, ...], ...] = field(default=(), repr=False)
    noisy_samples: tuple[Any, ...] = field(default=(), repr=False)
    sample_noise: Floats | None = field(default=None, repr=False)
    is_weighted: bool = field(default=False, repr=False)
    feature_variances: tuple[Floats, Floats] | None = field(default=None, repr=False)
    noise_floor: float = field(default=0.0, repr=False)
    unseen: tuple[Floats, Floats] | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    settings: dict[str, Any] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_count("n_samples", self.n_samples, least=2)
        check_count("n_features", self.n_features)
        check_count("n_covariates", self.n_covariates, 0, self.n_samples - bool(self.centered) - 1)
        plain = {"center": self.centered, "transform": None, "covariates": None, "equalize": False}
        object.__setattr__(self, "settings", self.settings or plain)
        values = self._without_rounding(as_descending(self.eigenvalues))
        if self.is_whole:
            values = self._padded(values)
        else:
            self._check_rest(values)
        object.__setattr__(self, "eigenvalues", frozen(values))

    @property
    def degrees_of_freedom(self) -> int:
        """The divisor of the covariance."""
        return self.n_samples - bool(self.centered) - self.n_covariates

    @property
    def order(self) -> int:
        """How many eigenvalues a matrix of this shape can have over zero."""
        return min(self.degrees_of_freedom, self.n_features)

    @property
    def is_whole(self) -> bool:
        return self.rest_sum is None and self.rest_square_sum is None

    @property
    def resolution(self) -> float:
        """The share of the largest eigenvalue that double precision cannot tell from zero."""
        return 8 * float(np.finfo(float).eps) * max(self.order, 32)

    @cached_property
    def rank(self) -> int:
        """The numerical rank. The eigenvalues that were left out are taken to be positive."""
        values = self.eigenvalues
        for rank in (np.flatnonzero(values[1:] < PRINTED_ROUNDING * values[:-1]) + 1).tolist():
            if 2 * rank > self.order or self._is_flat(rank):
                return rank
        return self.order if self.rest_sum else int(np.count_nonzero(values))

    @cached_property
    def n_missing(self) -> int:
        """How far the spectrum ends short of what the named samples and features allow.

        Covariates that were removed beforehand do that, and so do features that repeat others.
        One that only fades into rounding has lost nothing.
        """
        values, rank = self.eigenvalues, self.rank
        ends = 0 < rank <= len(values) and values[rank - 1] > 100 * self.resolution * values[0]
        return max(min(self._named_size) - rank, 0) if ends else 0

    @cached_property
    def n_exact_groups(self) -> int:
        """How many groups of identical samples there are, if they are what limits the rank."""
        sizes = self._copies
        n_distinct = self.n_samples - sum(sizes) + len(sizes)
        is_limit = n_distinct - self.centered <= self._named_size[1]
        return n_distinct if is_limit and are_groups(sizes, self.n_samples) else 0

    @cached_property
    def has_no_noise(self) -> bool:
        """Whether the rank is low because there is only signal, rather than residuals."""
        if self.n_exact_groups:
            return True
        is_low = self.n_missing > 0 and self.rank <= self.n_missing + 1
        return self.rank == 0 or (is_low and not self._is_flat(self.rank))

    @cached_property
    def size(self) -> tuple[int, int]:
        """The samples and features that count: those that are not empty, constant or dependent."""
        n, d = self._named_size
        if self.has_no_noise or not self.n_missing:
            return n, d
        return (self.rank, d) if n <= d else (n, self.rank)

    def bulk(self, n_spikes: Any = 0) -> Bulk:
        """What remains once so many spikes are set aside, and the noise's first two moments.

        It behaves as an (n - k) x (d - k) problem. With a_r = sum(l^r)/d and y = d/n, Lemma 3.1
        gives the moments b_1 = a_1 and b_2 = (a_2 - y a_1^2)/(1 + 1/n).
        """
        unit, sums, squares = self._sums_after
        n, d = (np.maximum(side - n_spikes, 1) for side in self.size)
        # A repeated sample adds to the sums as it does to their divisor. An empty one does not.
        scale = self.degrees_of_freedom / n * self.size[0] / (self.size[0] + self._n_repeats)
        total = sums[n_spikes]
        dispersion = noise_dispersion(total, squares[n_spikes], n, d)
        return Bulk(n, d, scale, total * unit * scale / d, dispersion)

    @property
    def total(self) -> float:
        """The sum of all the eigenvalues."""
        return float(self.eigenvalues.sum() + (self.rest_sum or 0))

    def after(self, n_spikes: int) -> tuple[Floats, Floats]:
        """The later eigenvalues, with estimates of any unseen, and how many each stands for."""
        nodes, weights = self.unseen or (np.empty(0), np.empty(0))
        known = self.eigenvalues[n_spikes : self.rank]
        return np.r_[known, nodes], np.r_[np.ones(len(known)), weights]

    def require_whole(self, purpose: str) -> None:
        if not self.is_whole:
            raise ValueError(f"{purpose} needs every eigenvalue, but this spectrum is truncated")

    @property
    def _copies(self) -> list[int]:
        """The size of each set of identical samples."""
        return [len(group) for group in (*self.duplicated_samples, self.empty_samples) if group]

    @cached_property
    def _n_repeats(self) -> int:
        """The samples that add nothing. The members of true groups all count."""
        if are_groups(self._copies, self.n_samples):
            return 0
        return sum(len(group) - 1 for group in self.duplicated_samples)

    @property
    def _named_size(self) -> tuple[int, int]:
        n_empty = max(len(self.empty_samples) - self.centered, 0)
        n = self.degrees_of_freedom - self._n_repeats - n_empty
        return max(n, 1), max(self.n_features - self.n_constant_features, 1)

    @cached_property
    def _sums_after(self) -> tuple[float, Floats, Floats]:
        """A unit, and in it the sums of the eigenvalues and their squares after each number."""
        unit = float(self.eigenvalues[0]) or 1.0
        ascending = self.eigenvalues[::-1] / unit
        with np.errstate(under="ignore"):
            sums = np.cumsum(np.r_[(self.rest_sum or 0) / unit, ascending])
            squares = np.cumsum(np.r_[(self.rest_square_sum or 0) / unit / unit, ascending**2])
        return unit, sums[::-1], squares[::-1]

    def _is_flat(self, rank: int) -> bool:
        """Whether the lower half of so many eigenvalues is too even to be signal.

        The scores of r true components are not orthogonal, so with m = min(n, d), the lower half's
        squared coefficient of variation is at least about (r/4m) chi^2/df. Residual noise fills
        its subspace, and is far more even, though never perfectly so.
        """
        lower = self.eigenvalues[rank // 2 : rank] / self.eigenvalues[rank // 2]
        df = len(lower) * (len(lower) + 1) / 2 - 1
        if df < 1:
            return False
        least = len(lower) / (2 * min(self._named_size)) * min(special.chdtri(df, 0.999) / df, 0.5)
        return bool(1e-14 < lower.var() / lower.mean() ** 2 < least)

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


def noise_dispersion(sums: Any, squares: Any, n: Any, d: Any) -> Any:
    """b_2/b_1^2 - 1, from the sums of n x d spectra and of their squares."""
    concentration = squares / np.where(sums > 0, sums, 1) ** 2
    return np.maximum(d * (concentration - 1 / n) / (1 + 1 / n) - 1, 0)


def as_descending(eigenvalues: Any) -> Floats:
    values = real_vector("eigenvalues", eigenvalues)
    if not np.isfinite(values).all():
        raise ValueError("eigenvalues must be finite, with no NaN or infinity")
    return np.sort(values)[::-1]
