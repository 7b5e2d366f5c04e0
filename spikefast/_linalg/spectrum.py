"""The eigenvalues of a sample covariance: all that a count needs to know of a matrix."""

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from spikefast._data.diagnostics import Diagnostics
from spikefast._data.redundancy import Redundancy, are_true_groups, n_distinct_samples
from spikefast._runtime.arrays import Floats, frozen, real_vector
from spikefast._runtime.checks import check_count, check_positive

SINGLE_PRECISION_ROUNDING = 2e-6  # of the largest eigenvalue; the user's PCA may have used float32
FEWEST_GIVEN = 0.9  # of the rank: empty or duplicated samples explain a few missing zeros
N_VARIANCE_BINS = 32
CLEAR_END = 100  # times the resolution: a spectrum that stops above this has not merely faded
PRINTED_ROUNDING = 1e-7  # a fall to this share is to the rounding of a file with four decimals


class Bulk(NamedTuple):
    """What remains after k spikes: an n x d problem of its own. Each field has the shape of k."""

    n: Any
    d: Any
    scale: Any
    """What turns the remaining eigenvalues into that problem's."""
    mean: Any
    """Of the noise variances, by Choi and Marron's Lemma 3.1."""
    dispersion: Any
    """Their variance over their squared mean, likewise."""

    @property
    def moments(self) -> tuple[Any, Any]:
        return self.mean, self.dispersion


class NoiseProfile(NamedTuple):
    """The features' noise variances, over their mean: ascending levels, and the share at each."""

    levels: Floats
    shares: Floats

    @classmethod
    def white(cls) -> "NoiseProfile":
        return cls(np.ones(1), np.ones(1))

    @classmethod
    def of(cls, variances: Floats) -> "NoiseProfile":
        """The largest stand alone, and the others are in bins. Zeros are left out."""
        descending = np.sort(variances[variances > 0])[::-1]
        if not len(descending):
            return cls.white()
        descending /= descending[0]
        widening = np.geomspace(1, len(descending) + 1, N_VARIANCE_BINS).astype(int) - 1
        even = np.linspace(0, len(descending), N_VARIANCE_BINS).astype(int)
        starts = np.union1d(widening, even)[:-1]
        counts = np.diff(starts, append=len(descending))
        levels = np.add.reduceat(descending, starts) / counts / descending.mean()
        return cls(levels[::-1], counts[::-1] / len(descending))

    @property
    def second_moment(self) -> float:
        return float(self.shares @ self.levels**2)


class Unseen(NamedTuple):
    """What Lanczos knows of a truncated spectrum, beyond its leading eigenvalues."""

    nodes: Floats
    """An estimate of the later eigenvalues, largest first."""
    weights: Floats
    """How many eigenvalues each node stands for."""
    errors: Floats
    """How far under the truth each leading eigenvalue may be, as a share of itself."""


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
    # The rest is known only to `spectrum()`, which has the matrix.
    redundancy: Redundancy = field(default=Redundancy(), repr=False)
    profile: NoiseProfile | None = field(default=None, repr=False)
    gene_profile: NoiseProfile | None = field(default=None, repr=False)
    noise_floor: float = field(default=0.0, repr=False)
    unseen: Unseen | None = field(default=None, repr=False)
    diagnostics: Diagnostics = field(default=Diagnostics({}), repr=False)

    def __post_init__(self) -> None:
        check_count("n_samples", self.n_samples, least=2)
        check_count("n_features", self.n_features)
        check_count("n_covariates", self.n_covariates, 0, self.n_samples - bool(self.centered) - 1)
        values = self._without_rounding(as_descending(self.eigenvalues))
        if self.is_whole:
            values = self._padded(values)
        else:
            self._check_rest(values)
        object.__setattr__(self, "eigenvalues", frozen(values))

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that prepared the matrix."""
        plain = {"center": self.centered, "transform": None, "covariates": None, "equalize": False}
        return self.diagnostics.settings or plain

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on how the matrix was prepared."""
        return self.diagnostics.notes

    @property
    def degrees_of_freedom(self) -> int:
        """The divisor of the covariance."""
        return self.n_samples - bool(self.centered) - self.n_covariates

    @property
    def max_rank(self) -> int:
        """How many eigenvalues a matrix of this shape can have over zero."""
        return min(self.degrees_of_freedom, self.n_features)

    @property
    def is_whole(self) -> bool:
        return self.rest_sum is None and self.rest_square_sum is None

    @property
    def resolution(self) -> float:
        """The share of the largest eigenvalue that double precision cannot tell from zero."""
        return 8 * float(np.finfo(float).eps) * max(self.max_rank, 32)

    @cached_property
    def rank(self) -> int:
        """The numerical rank. The eigenvalues that were left out are taken to be positive."""
        values = self.eigenvalues
        steep_falls = np.flatnonzero(values[1:] < PRINTED_ROUNDING * values[:-1]) + 1
        for rank in steep_falls.tolist():
            if 2 * rank > self.max_rank or self._is_flat(rank):
                return rank
        return self.max_rank if self.rest_sum else int(np.count_nonzero(values))

    @cached_property
    def rank_deficit(self) -> int:
        """How far the rank falls short of what the distinct samples and features allow.

        Covariates that were removed beforehand do that, and so do features that repeat others.
        A spectrum that only fades into rounding has lost nothing.
        """
        values = self.eigenvalues
        if not 0 < self.rank <= len(values):
            return 0
        if not values[self.rank - 1] > CLEAR_END * self.resolution * values[0]:
            return 0
        return max(min(self._distinct_size) - self.rank, 0)

    @cached_property
    def n_exact_groups(self) -> int:
        """How many groups of identical samples there are, if they are what limits the rank."""
        sizes = self.redundancy.set_sizes
        n_distinct = n_distinct_samples(sizes, self.n_samples)
        _, d = self._distinct_size
        if n_distinct - self.centered <= d and are_true_groups(sizes, self.n_samples):
            return n_distinct
        return 0

    @cached_property
    def has_no_noise(self) -> bool:
        """Whether the rank is low because there is only signal, rather than residuals."""
        if self.n_exact_groups or self.rank == 0:
            return True
        is_under_half = self.rank_deficit > 0 and self.rank <= self.rank_deficit + 1
        return is_under_half and not self._is_flat(self.rank)

    @cached_property
    def size(self) -> tuple[int, int]:
        """The samples and features that count: those that are not empty, constant or dependent."""
        n, d = self._distinct_size
        if self.has_no_noise or not self.rank_deficit:
            return n, d
        return (self.rank, d) if n <= d else (n, self.rank)

    def bulk(self, n_spikes: Any = 0) -> Bulk:
        """What remains once so many spikes are set aside, and the noise's first two moments.

        It behaves as an (n - k) x (d - k) problem. With a_r = sum(l^r)/d and y = d/n, Choi and
        Marron's Lemma 3.1 gives the moments b_1 = a_1 and b_2 = (a_2 - y a_1^2)/(1 + 1/n).
        """
        unit, sums, squares = self._sums_after
        whole_n, whole_d = self.size
        n = np.maximum(whole_n - n_spikes, 1)
        d = np.maximum(whole_d - n_spikes, 1)
        # A repeated sample adds to the sums as it does to their divisor. An empty one does not.
        distinct_share = whole_n / (whole_n + self._n_repeats)
        to_own_divisor = self.degrees_of_freedom / n
        scale = to_own_divisor * distinct_share
        mean = sums[n_spikes] * unit * scale / d
        dispersion = noise_dispersion(sums[n_spikes], squares[n_spikes], n, d)
        return Bulk(n, d, scale, mean, dispersion)

    @property
    def total(self) -> float:
        """The sum of all the eigenvalues."""
        return float(self.eigenvalues.sum() + (self.rest_sum or 0))

    def after(self, n_spikes: int) -> tuple[Floats, Floats]:
        """The later eigenvalues, with estimates of any unseen, and how many each stands for."""
        values = self.eigenvalues[n_spikes : self.rank]
        weights = np.ones(len(values))
        if self.unseen is None:
            return values, weights
        return np.append(values, self.unseen.nodes), np.append(weights, self.unseen.weights)

    def require_whole(self, purpose: str) -> None:
        if not self.is_whole:
            raise ValueError(f"{purpose} needs every eigenvalue, but this spectrum is truncated")

    @cached_property
    def _n_repeats(self) -> int:
        """The samples that add nothing. The members of true groups all count."""
        if are_true_groups(self.redundancy.set_sizes, self.n_samples):
            return 0
        return sum(size - 1 for size in self.redundancy.duplicate_sizes)

    @property
    def _distinct_size(self) -> tuple[int, int]:
        """The degrees of freedom less empty and repeated samples, and the features that vary."""
        n_empty = max(self.redundancy.n_empty_samples - self.centered, 0)
        n = self.degrees_of_freedom - self._n_repeats - n_empty
        d = self.n_features - self.redundancy.n_constant_features
        return max(n, 1), max(d, 1)

    @cached_property
    def _sums_after(self) -> tuple[float, Floats, Floats]:
        """A unit, and in it the sums of the eigenvalues and their squares after each number."""
        unit = float(self.eigenvalues[0]) or 1.0
        with np.errstate(under="ignore"):
            values = self.eigenvalues / unit
            sums = tail_sums(np.append(values, (self.rest_sum or 0) / unit))
            squares = tail_sums(np.append(values**2, (self.rest_square_sum or 0) / unit / unit))
        return unit, sums, squares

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
        low_quantile = min(special.chdtri(df, 0.999) / df, 0.5)  # of chi^2/df
        least_for_signal = len(lower) / (2 * min(self._distinct_size)) * low_quantile
        squared_variation = lower.var() / lower.mean() ** 2
        return bool(1e-14 < squared_variation < least_for_signal)

    def _without_rounding(self, values: Floats) -> Floats:
        slack = SINGLE_PRECISION_ROUNDING * max(values[0], 0)
        if values[-1] < -slack:
            raise ValueError(f"a covariance has no negative eigenvalues, but got {values[-1]:g}")
        excess = values[self.max_rank :]
        if len(values) > max(self.n_samples, self.n_features) or (excess > slack).any():
            raise ValueError(
                f"too many eigenvalues: {self.n_samples} samples of {self.n_features} features, "
                f"{'centred' if self.centered else 'uncentred'}, "
                f"have at most {self.max_rank} positive"
            )
        # A negative value shows how large the rounding errors are.
        floor = max(self.resolution * values[0], -2 * values[-1])
        return np.where(values > floor, values, 0.0)[: self.max_rank]

    def _padded(self, values: Floats) -> Floats:
        if len(values) < FEWEST_GIVEN * self.max_rank and values[-1] > 0:
            raise ValueError(
                f"the spectrum looks truncated: it has {len(values)} of {self.max_rank} "
                "eigenvalues. Give them all, with any zeros, or add rest_sum and rest_square_sum"
            )
        return np.pad(values, (0, self.max_rank - len(values)))

    def _check_rest(self, values: Floats) -> None:
        if self.rest_sum is None or self.rest_square_sum is None:
            raise ValueError("a truncated spectrum needs both rest_sum and rest_square_sum")
        if self.rest_sum == self.rest_square_sum == 0:
            return
        total = check_positive("rest_sum", self.rest_sum)
        typical = check_positive("rest_square_sum", self.rest_square_sum) / total
        n_rest = self.max_rank - len(values)
        if not (total <= 1.01 * typical * n_rest and typical <= 1.01 * values[-1]):
            raise ValueError(
                f"rest_sum and rest_square_sum do not fit {n_rest} eigenvalues "
                f"between 0 and the last one given, {values[-1]:g}"
            )


def noise_dispersion(sums: Any, squares: Any, n: Any, d: Any) -> Any:
    """b_2/b_1^2 - 1, from the sums of n x d spectra and of their squares."""
    concentration = squares / np.where(sums > 0, sums, 1) ** 2
    return np.maximum(d * (concentration - 1 / n) / (1 + 1 / n) - 1, 0)


def tail_sums(values: Floats) -> Floats:
    """Entry k is the sum of values[k:]."""
    return np.cumsum(values[::-1])[::-1]


def as_descending(eigenvalues: Any) -> Floats:
    values = real_vector("eigenvalues", eigenvalues)
    if not np.isfinite(values).all():
        raise ValueError("eigenvalues must be finite, with no NaN or infinity")
    return np.sort(values)[::-1]
