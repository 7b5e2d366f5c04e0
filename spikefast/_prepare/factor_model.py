"""Factor analysis of a matrix with gaps, which says what each missing value may have been.

    X = D effects + scores loadings + noise

D holds ones and the covariates, the scores have variance 1, and each feature has its own noise.
The fit is the regularized iterative PCA of Josse and Husson, in units of each feature's noise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from spikefast._prepare.detection import DetectionCurve
from spikefast._runtime.arrays import Floats, Ints, Mask
from spikefast._runtime.threads import checkpoint

N_ROUNDS = 8  # each leaves about the missing share of the last one's error
FIRST_WIDTH, MOST_FACTORS = 16, 64  # the subspace doubles whenever factors fill most of it
PRIOR_DF = 2  # a feature that was seldom seen borrows so many samples' worth of the usual noise
LEAST_NOISE = 1e-6  # of a feature's variance: single precision can tell no less
TOO_MANY_LOST = 0.01  # a feature whose gaps are less likely than this to be chance starts low
SCORE_TOLERANCE = 1e-3  # of the scores' equations, far under the scores' own error


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a matrix has gaps."""

    is_missing: Mask

    @cached_property
    def places(self) -> Ints:
        """Of the gaps, in the flattened matrix."""
        return np.flatnonzero(self.is_missing)

    @cached_property
    def features(self) -> Ints:
        """Each gap's column."""
        return self.places % self.is_missing.shape[1]

    @cached_property
    def is_seen(self) -> Mask:
        return ~self.is_missing

    @cached_property
    def n_seen(self) -> Ints:
        """For each feature."""
        return len(self.is_missing) - np.bincount(self.features, minlength=self.is_missing.shape[1])

    def feature_sums(self, at_gaps: Floats) -> Floats:
        return np.bincount(self.features, at_gaps, self.is_missing.shape[1])


@dataclass(frozen=True, eq=False)
class FactorModel:
    effects: Floats
    """Columns of D x features."""
    loadings: Floats
    """Factors x features."""
    noise: Floats
    """Each feature's standard deviation. One of 0 takes no part in the scores."""
    curve: DetectionCurve | None = None
    """None if values are lost at random."""

    def predict(self, values: Floats, pattern: Pattern, design: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation of each missing value, given its sample's other ones."""
        levels = design @ self.effects
        if len(self.loadings):
            weights = 1 / np.where(self.noise > 0, self.noise, np.inf)
            residuals = _standardized(values, levels, weights, pattern)
            scores = _scores(residuals, pattern.is_seen, self.loadings * weights)
            terms = np.hstack([design, scores])
            np.matmul(terms, np.vstack([self.effects, self.loadings]), out=levels)
        means, noise = levels.take(pattern.places), self.noise.take(pattern.features)
        if self.curve is None:
            return means, noise
        shifts, variances = self.curve.given_missing(means, self.noise, pattern.features)
        return means + noise * shifts, noise * np.sqrt(variances)


def fit_factors(
    values: Floats,
    pattern: Pattern,
    design: Floats,
    means: Floats,
    spreads: Floats,
    is_faint: bool,
    sample_ranks: Ints,
) -> FactorModel:
    """Alternate between a shrunken low-rank fit and filling the gaps from it.

    `means` and `spreads` are those of each feature's observed values, and a feature with a spread
    of 0 is left out. Each round takes one step of subspace iteration, in single precision.
    """
    n, d = values.shape
    is_kept = spreads > 0
    units = np.where(is_kept, spreads, 1)
    observed = _standardized(values, means, is_kept / units, pattern)
    shares = 1 - pattern.n_seen[is_kept] / n

    basis = _orthonormal_span(design)
    most = min(n - basis.shape[1], np.count_nonzero(is_kept), MOST_FACTORS)
    starts = np.random.default_rng(0).standard_normal((n, most), np.float32)[sample_ranks]
    left = starts[:, :FIRST_WIDTH]
    # Unit noise in the observed places has its singular values between |a - b| and a + b.
    a = np.sqrt(np.count_nonzero(pattern.is_seen & is_kept, axis=1).max())
    b = np.sqrt(pattern.n_seen.max())

    filled, fit = observed.copy(), np.empty_like(observed)
    noise = np.ones(d)  # as a share of the spread
    curve = None
    if is_faint:
        curve = DetectionCurve.guess(means[is_kept], shares)
        curve = curve.refit(means[is_kept], spreads[is_kept], shares)
        is_absent = special.bdtr(pattern.n_seen, n, 1 - curve.lost) < TOO_MANY_LOST
        lows = np.minimum(curve.limit - means, 0) / units * (is_absent & is_kept)
        filled.ravel()[pattern.places] = lows.take(pattern.features)
        noise = np.maximum(filled.std(axis=0), 1).astype(float)
    precisions = (noise**-2).astype(np.float32)
    products = left.T @ filled

    for _ in range(N_ROUNDS):
        checkpoint()
        left = np.hstack([filled @ (products * precisions).T, left[:, len(products) :]])
        left = np.linalg.qr(np.hstack([basis, left]))[0][:, basis.shape[1] :]
        effects, products = np.vsplit(np.hstack([basis, left]).T @ filled, [basis.shape[1]])
        in_noise_units = products / noise
        squares, axes = np.linalg.eigh(in_noise_units @ in_noise_units.T)
        squares, axes = squares[::-1], axes[:, ::-1].astype(np.float32)
        left, products = left @ axes, axes.T @ products

        # The shrinker of Gavish and Donoho (2017), for the squared error.
        squares = squares[squares > (a + b) ** 2][: min(n - basis.shape[1], d) // 2]
        rank = len(squares)
        factors = np.sqrt((squares - (a + b) ** 2) * (squares - (a - b) ** 2)) / squares
        loadings = products[:rank] * factors[:, None].astype(np.float32)
        np.dot(np.hstack([basis, left[:, :rank]]), np.vstack([effects, loadings]), out=fit)

        residuals = np.subtract(observed, fit, out=filled)
        residuals *= pattern.is_seen
        leverages = (factors / squares) @ np.square(products[:rank] / noise)
        df = (pattern.n_seen - basis.shape[1] - factors.sum()).clip(0) * (1 - leverages).clip(0)
        sums = np.einsum("ij,ij->j", residuals, residuals).astype(float)
        if curve is not None:
            levels = means + units * (basis.mean(axis=0) @ effects)
            signal = np.square(loadings).sum(axis=0) / n
            totals = units * np.sqrt(noise**2 + signal)
            curve = curve.refit(levels[is_kept], totals[is_kept], shares)
            at_gaps = fit.take(pattern.places) * units.take(pattern.features)
            at_gaps += means.take(pattern.features)
            shifts, variances = curve.given_missing(at_gaps, noise * spreads, pattern.features)
            shifts *= noise.astype(np.float32).take(pattern.features)
            residuals.ravel()[pattern.places] = shifts
            # That a value is missing tells something of it, and so counts as part of a sample.
            sums += pattern.feature_sums(shifts * shifts)
            df += pattern.feature_sums(1 - variances).clip(0)
        filled += fit

        noise = _moderated_noise(sums, df, units, is_kept)
        precisions = (noise**-2).astype(np.float32)
        if 4 * rank > 3 * left.shape[1]:
            left = np.hstack([left, starts[:, left.shape[1] : 2 * left.shape[1]]])

    coefficients = np.linalg.lstsq(design, basis, rcond=None)[0] @ effects * spreads
    coefficients[0] += means
    return FactorModel(coefficients, loadings * (spreads / n**0.5), noise * spreads, curve)


def _moderated_noise(sums: Floats, df: Floats, units: Floats, is_kept: Mask) -> Floats:
    """Each feature's noise in its unit, drawn towards the median's but never over its own total."""
    usual = np.median((units * np.sqrt(sums / np.maximum(df, 1)))[is_kept])
    priors = np.square(np.minimum(usual, units) / units)
    return np.sqrt(np.maximum((sums + PRIOR_DF * priors) / (df + PRIOR_DF), LEAST_NOISE))


def _standardized(values: Floats, centres: Floats, factors: Floats, pattern: Pattern) -> Any:
    """(values - centres) factors in single precision, with 0 in the gaps."""
    result = np.empty(values.shape, np.float32)
    np.multiply(values - centres, factors, out=result)
    result.ravel()[pattern.places] = 0
    return result


def _orthonormal_span(columns: Floats) -> Any:
    vectors, sizes, _ = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), False)
    return vectors[:, sizes > 1e-8].astype(np.float32)


def _scores(residuals: Floats, is_seen: Mask, loadings: Floats) -> Floats:
    """Each sample's expected scores s, from (L M L' + I) s = L r, for M its observed features.

    All samples take conjugate gradients together, so that each step is two matrix products.
    """
    single = loadings.astype(np.float32)
    diagonal = 1 + np.outer(is_seen.mean(axis=1), np.square(loadings).sum(axis=1))
    errors = (residuals @ single.T).astype(float)
    scores = np.zeros(errors.shape)
    directions = errors / diagonal
    sizes = (errors * directions).sum(axis=1)
    goals = SCORE_TOLERANCE**2 * np.minimum(sizes, diagonal.min(axis=1))
    for _ in range(2 * len(loadings)):
        is_active = sizes > goals
        if not is_active.any():
            break
        fit = np.dot(directions.astype(np.float32), single, out=residuals)  # type: ignore[arg-type]
        fit *= is_seen
        images = fit @ single.T + directions
        steps = sizes / np.where(is_active, (directions * images).sum(axis=1), np.inf)
        scores += steps[:, None] * directions
        errors -= steps[:, None] * images
        last_sizes = np.where(is_active, sizes, np.inf)
        sizes = (errors * errors / diagonal).sum(axis=1)
        directions = errors / diagonal + (sizes / last_sizes)[:, None] * directions
    return scores
