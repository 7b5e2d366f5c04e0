"""The limiting spectrum of a sample covariance, for any noise law."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Complexes, Floats, Mask
from spikefast._runtime.checks import check_count, check_positive
from spikefast._runtime.underflow import may_underflow
from spikefast._theory.contour import fine_atoms
from spikefast._theory.law import NoiseLaw, atoms, check_law, quadrature, upper_bound
from spikefast._theory.moments import law_moments, spectral_moments
from spikefast._theory.psi import Psi
from spikefast._theory.silverstein import Silverstein
from spikefast._theory.support import turning_points

TABLE_SIZE = 96  # solutions kept as starting points


class MarchenkoPastur:
    """The law of the d sample eigenvalues of pure noise, as n and d grow with d/n = `ratio`.

    Methods take scalars or arrays. Results are good to about 1e-12 for a discrete noise law and
    1e-8 for a smooth one.

    Parameters
    ----------
    law
        The law of the features' noise variances.
    ratio
        The number of features over the number of samples.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import numpy as np
    >>> import spikefast as sf
    >>> limit = sf.MarchenkoPastur(sf.PointMass(1.0), ratio=0.25)
    >>> np.round(limit.support, 6)
    array([[0.25, 2.25]])
    """

    @may_underflow
    def __init__(self, law: NoiseLaw, ratio: float) -> None:
        self.law, self.ratio = check_law(law), check_positive("ratio", ratio)
        self._unit = float(quadrature(law)[0][-1])
        if self._unit == 0:
            raise ValueError("the noise law has no positive variance")
        places, weights, real_places, real_weights = fine_atoms(law, self._unit)
        self._equation = Silverstein(places, self.ratio * weights)
        self._psi = Psi(real_places, self.ratio * real_weights)
        self._least = max(1e-300, real_places[0] * (1e-30 if atoms(law) else 1e-16))

    def __repr__(self) -> str:
        return f"MarchenkoPastur({self.law!r}, ratio={self.ratio:g})"

    def psi(self, alpha: ArrayLike) -> Floats:
        """alpha + ratio alpha E[t/(alpha - t)], for alpha outside the noise law's support."""
        return self._psi(self._outside(alpha)) * self._unit

    def psi_derivative(self, alpha: ArrayLike) -> Floats:
        """The slope of `psi`, for alpha outside the noise law's support."""
        return self._psi.slope(self._outside(alpha))

    def is_defined(self, alpha: ArrayLike) -> Mask:
        """Whether alpha lies outside the noise law's support, where psi has a meaning."""
        if (levels := atoms(self.law)) is not None:
            return ~np.isin(alpha, levels[0])
        low, high = self.law.ppf(np.array([0.0, 1.0]))
        return np.less(alpha, low) | np.greater(alpha, high)

    @property
    def mass_at_zero(self) -> float:
        """The share of the eigenvalues that are 0. The density holds the others."""
        levels = atoms(self.law)
        return max(1 - 1 / self.ratio, float(levels[1][levels[0] == 0].sum()) if levels else 0.0)

    @property
    def support(self) -> list[tuple[float, float]]:
        """The intervals (low, high) on which the density is positive, from the left."""
        edges = self._edges * self._unit
        if upper_bound(self.law) == np.inf:
            edges[-1] = np.inf
        return [(float(low), float(high)) for low, high in edges.reshape(-1, 2)]

    @property
    def branches(self) -> list[tuple[float, float]]:
        """The intervals of alpha on which psi rises. psi maps them onto the support's gaps."""
        ends = np.concatenate([[-np.inf], self._turns * self._unit, [np.inf]]).reshape(-1, 2)
        if upper_bound(self.law) == np.inf:  # no gap lies above the support
            ends = ends[:-1]
        return [(float(low), float(high)) for low, high in ends]

    @may_underflow
    def stieltjes(self, z: ArrayLike, *, companion: bool = False) -> Complexes:
        """E[1/(x - z)]. On the real axis it is the limit from above.

        The `companion` transform is that of the n eigenvalues of the other Gram matrix.
        """
        points = np.asarray(z, dtype=complex)
        if not np.isfinite(points).all() or (points == 0).any():
            raise ValueError("z must be finite and not 0")
        flat = points.ravel() / self._unit
        above = flat.real + 1j * abs(flat.imag)
        result = -1 / self._equation.solve(above, self._guess(abs(above)))
        if not companion:
            result = (result + (1 - self.ratio) / above) / self.ratio
        np.conjugate(result, out=result, where=flat.imag < 0)
        return (result / self._unit).reshape(points.shape)[()]

    @may_underflow
    def pdf(self, x: ArrayLike) -> Floats:
        """The density, which integrates to 1 - `mass_at_zero`."""
        scaled = _real("x", x) / self._unit
        inside = self._is_inside(scaled)
        density = np.zeros(scaled.shape)
        density[inside] = self._density(self._solve(scaled[inside])) / self._unit
        return density[()]

    @may_underflow
    def cdf(self, x: ArrayLike) -> Floats:
        """The distribution function, the mass at zero included."""
        scaled = _real("x", x) / self._unit
        inside = self._is_inside(scaled)
        result = np.array(self._levels[np.searchsorted(self._edges[1::2], scaled, side="right")])
        result[scaled < 0] = 0
        result[inside] = self._distribution(scaled[inside], self._solve(scaled[inside]))
        return result[()]

    @may_underflow
    def ppf(self, q: ArrayLike) -> Floats:
        """The quantiles: the least x whose `cdf` is at least q."""
        shares = _real("q", q)
        if ((shares < 0) | (shares > 1)).any():
            raise ValueError("q must be from 0 to 1")
        x, levels = self._level_table
        targets = np.clip(shares.ravel(), levels[0], 1)
        upper = np.searchsorted(levels, targets).clip(1, len(x) - 1)
        low, high = np.log(x[upper - 1]), np.log(x[upper])
        rise = np.maximum(levels[upper] - levels[upper - 1], 1e-300)
        guess = low + (high - low) * ((targets - levels[upper - 1]) / rise).clip(0, 1)
        active = np.flatnonzero((guess > low) & (guess < high))
        alpha = self._guess(np.exp(guess))
        for _ in range(60):  # Newton's method in log x, inside a bracket
            if not len(active):
                break
            here = np.exp(guess[active])
            alpha[active] = self._equation.solve(here + 0j, alpha[active])
            miss = self._distribution(here, alpha[active]) - targets[active]
            low[active[miss < 0]], high[active[miss > 0]] = (
                np.log(here[miss < 0]),
                np.log(here[miss > 0]),
            )
            step = -miss / np.maximum(here * self._density(alpha[active]), 1e-300)
            moved = guess[active] + step
            strays = (moved < low[active]) | (moved > high[active])
            guess[active] = np.where(strays, (low[active] + high[active]) / 2, moved)
            active = active[(abs(step) > 1e-7) & (high[active] - low[active] > 1e-12)]
        result = (np.exp(guess) * self._unit).reshape(shares.shape)
        lowest = 0.0 if self.mass_at_zero else self.support[0][0]
        result = np.where(shares <= self.mass_at_zero, lowest, result)
        return np.where(shares == 1, self.support[-1][1], result)[()]

    def moment(self, order: int) -> float:
        """The mean of x**order, by Lemma 3.1."""
        if check_count("order", order, least=0, most=200) == 0:
            return 1.0
        return float(spectral_moments(law_moments(self.law, order), self.ratio)[-1])

    # From here on, everything is in units of the largest variance.

    def _outside(self, alpha: ArrayLike) -> Floats:
        points = _real("alpha", alpha)
        if not (self.is_defined(points) | (points == 0)).all():
            raise ValueError("psi is not defined for an alpha inside the noise law's support")
        return points / self._unit

    @cached_property
    @may_underflow
    def _turns(self) -> Floats:
        is_discrete = atoms(self.law) is not None
        starts_at_zero = not is_discrete and self.law.ppf(np.zeros(1))[0] == 0
        return turning_points(self._psi, is_discrete, starts_at_zero)

    @cached_property
    def _edges(self) -> Floats:
        return np.maximum(self._psi(self._turns), 0)

    @cached_property
    def _levels(self) -> Floats:
        """The distribution function before each interval, and after the last."""
        variances, masses = self._psi.variances, self._psi.masses
        mass_from = np.append(np.cumsum(masses[::-1])[::-1], 0) / self.ratio
        above = mass_from[np.searchsorted(variances, self._turns[1::2])]
        return np.append(self.mass_at_zero, 1 - above)

    @cached_property
    def _table(self) -> tuple[Floats, Complexes]:
        """Solutions across the support, crowded toward its edges on both linear and log scales."""
        size = max(4, TABLE_SIZE // len(self._edges))
        place = (1 - np.cos(np.pi * (np.arange(size) + 0.5) / size)) / 2
        points = []
        for low, high in np.maximum(self._edges, self._least).reshape(-1, 2):
            points += [low + (high - low) * place, low * (high / low) ** place]
        x = np.unique(points)
        return x, self._equation.solve(x + 0j)

    @cached_property
    def _level_table(self) -> tuple[Floats, Floats]:
        x, alpha = self._table
        edge_levels = np.ravel(list(pairwise(self._levels)))
        levels = np.concatenate([self._distribution(x, alpha), edge_levels])
        x = np.concatenate([x, np.maximum(self._edges, self._least)])
        order = np.argsort(x)
        return x[order], np.maximum.accumulate(levels[order])

    def _guess(self, x: Floats) -> Complexes:
        known, alpha = self._table
        log_factors = np.log((alpha.real + 1j * abs(alpha.imag)) / known)
        return x * np.exp(np.interp(np.log(x), np.log(known), log_factors), dtype=complex)

    def _solve(self, x: Floats) -> Complexes:
        return self._equation.solve(x + 0j, self._guess(x))

    def _is_inside(self, x: Floats) -> Mask:
        return (
            (np.searchsorted(self._edges, x) % 2 == 1)
            & ~np.isin(x, self._edges)
            & (x > self._least)
        )

    def _density(self, alpha: Complexes) -> Floats:
        return np.maximum((-1 / alpha).imag, 0) / (np.pi * self.ratio)

    def _distribution(self, x: Floats, alpha: Complexes) -> Floats:
        return (1 - self._equation.share_above(x, alpha) / self.ratio).clip(self.mass_at_zero, 1)


def _real(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float)
    if np.isnan(array).any():
        raise ValueError(f"{name} must not be NaN")
    return array
