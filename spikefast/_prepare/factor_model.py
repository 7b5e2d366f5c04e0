"""Factor analysis of a matrix with gaps, which says what each missing value may have been.

    X = D effects + scores loadings + noise

D holds ones and the covariates, the scores have variance 1, and each feature has its own noise.
The fit is the regularized iterative PCA of Josse and Husson, in units of each feature's noise.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from spikefast._data.transformed import with_gaps_from
from spikefast._prepare.detection import DetectionCurve
from spikefast._runtime.arrays import Ints, Mask
from spikefast._runtime.threads import run_tasks, spans

FEWEST_ROUNDS, MOST_ROUNDS = 4, 8  # each leaves about the missing share of the last one's error
MOMENTUM = 0.7  # for faint values, of which a feature may miss nine in ten, and so settle slowly
FIRST_WIDTH, MOST_FACTORS = 16, 64  # the subspace doubles whenever factors fill most of it
# Noise passes its edge by so many scales once in a hundred times. A factor of mere noise would fill
# the gaps in its own image, and grow.
EDGE_SCALES = 2
PRIOR_DF = 2  # a feature that was seldom seen borrows so many samples' worth of the usual noise
LEAST_NOISE = 1e-6  # of a feature's variance: single precision can tell no less
TOO_MANY_LOST = 0.01  # a feature whose gaps are less likely than this to be chance starts low
SCORE_TOLERANCE = 1e-2  # of the scores' equations, as a share of the scores' own error
BAND_VALUES = 2**16  # so many stay in cache through all the steps that are taken on them

Reals: TypeAlias = NDArray[Any]
"""In single or double precision."""


@dataclass(frozen=True, eq=False)
class FactorModel:
    effects: Reals
    """Columns of D x features."""
    loadings: Reals
    """Factors x features."""
    noise: Reals
    """Each feature's standard deviation. One of 0 takes no part in the scores."""
    curve: DetectionCurve | None = None
    """None if values are lost at random."""

    def fill(self, values: Reals, design: Reals, workers: int) -> Reals:
        """With each NaN's expectation, given its sample's other values and that it is missing."""
        result = np.empty(values.shape)
        weights = 1 / np.where(self.noise > 0, self.noise, np.inf)
        loadings = (self.loadings * weights).astype(np.float32)
        coefficients = np.vstack([self.effects, self.loadings])

        def fill_band(rows: slice) -> None:
            is_missing = np.isnan(values[rows])
            residuals = _standardized(values[rows], np.dot(design[rows], self.effects), weights)
            scores = _scores(residuals, (~is_missing).astype(np.float32), loadings)
            levels = np.dot(np.hstack([design[rows], scores]), coefficients)
            if self.curve is not None:
                offsets = self.curve.sample_offsets(_missing_shares(~is_missing, self.noise > 0))
                shifts, _ = self.curve.given_missing(levels - offsets, self.noise)
                levels += shifts * self.noise
            with_gaps_from(values[rows], levels, out=result[rows])

        run_tasks(fill_band, bands(values), workers)
        return result


class FactorFit:
    """Alternates between a shrunken low-rank fit and filling the gaps from it.

    It works in single precision, on each feature's distances from its observed mean over its
    observed spread. A feature with a spread of 0 is left out.
    """

    def __init__(
        self,
        values: Reals,
        is_seen: Mask,
        design: Reals,
        means: Reals,
        spreads: Reals,
        workers: int,
    ) -> None:
        self.design, self.means, self.spreads, self.workers = design, means, spreads, workers
        self.is_seen = is_seen
        self.is_kept = spreads > 0
        self.units = np.where(self.is_kept, spreads, 1)
        self.n_seen = is_seen.sum(axis=0, dtype=np.int32)
        self.missing_shares = 1 - self.n_seen[self.is_kept] / len(values)
        self.basis = _orthonormal_span(design)
        self.observed = np.empty(values.shape, np.float32)
        for rows in bands(values):
            self.observed[rows] = _standardized(values[rows], means, self.is_kept / self.units)
        self.filled = self.observed.copy()
        self.noise: Reals = np.ones(len(means))
        self.curve: DetectionCurve | None = None
        self.sample_shares = _missing_shares(is_seen, self.is_kept)
        self.edges = self._noise_edges(0)

    def run(self, is_faint: bool, sample_ranks: Ints) -> FactorModel:
        """The ranks order the random start, so that it follows a sample that moves."""
        n, n_columns = self.basis.shape
        order = min(n - n_columns, int(np.count_nonzero(self.is_kept)))
        shape = n, min(order, MOST_FACTORS)
        starts = np.random.default_rng(0).standard_normal(shape, np.float32)[sample_ranks]
        if is_faint:
            self._start_low()
        width = FIRST_WIDTH
        products = starts[:, :width].T @ self.filled
        ranks = []
        for _ in range(MOST_ROUNDS):
            left, effects, products, squares = self._step(
                products, starts[:, len(products) : width]
            )
            squares = squares[: order // 2]
            rank = len(squares)
            # The shrinker of Gavish and Donoho (2017), for the squared error.
            factors = np.sqrt((squares - self.edges[0]) * (squares - self.edges[1])) / squares
            loadings = products[:rank] * factors[:, None].astype(np.float32)
            self._refit_curve(effects, loadings)
            sums, gap_df = self._refill(
                np.hstack([self.basis, left[:, :rank]]), np.vstack([effects, loadings])
            )

            leverages = (factors / squares) @ np.square(products[:rank] / self.noise)
            df = (self.n_seen - n_columns - factors.sum()).clip(0) * (1 - leverages).clip(0)
            self.noise = _moderated_noise(sums, df + gap_df.clip(0), self.units, self.is_kept)
            self.edges = self._noise_edges(gap_df.sum() / len(self.filled))
            if 4 * rank > 3 * width:
                width *= 2
            ranks.append(rank)
            if not is_faint and ranks[-FEWEST_ROUNDS:] == [rank] * FEWEST_ROUNDS:
                break

        coefficients = (
            np.linalg.lstsq(self.design, self.basis, rcond=None)[0] @ effects * self.spreads
        )
        coefficients[0] += self.means
        loadings = loadings * (self.spreads / n**0.5)
        return FactorModel(coefficients, loadings, self.noise * self.spreads, self.curve)

    def _noise_edges(self, gap_worth: float) -> tuple[float, float]:
        """The least and greatest squared singular value of unit noise in the observed places.

        They are Marchenko and Pastur's, for the fullest sample and feature. A sample's gaps add as
        much noise as `gap_worth` observed values.
        """
        most_seen = (1 - self.sample_shares.min()) * len(self.missing_shares)
        a = np.sqrt(most_seen + max(gap_worth, 0))
        b = np.sqrt(self.n_seen.max())
        scatter = (a + b) * (1 / a + 1 / b) ** (1 / 3)  # Tracy and Widom's scale
        return (a - b) ** 2, (a + b) ** 2 + EDGE_SCALES * scatter

    def _start_low(self) -> None:
        """A feature with more gaps than chance would lose starts with them at the limit."""
        means, spreads = self.means[self.is_kept], self.spreads[self.is_kept]
        curve = DetectionCurve.guess(means, self.missing_shares)
        self.curve = curve = curve.refit(means, spreads, self.missing_shares)
        n = len(self.filled)
        is_absent = special.bdtr(self.n_seen, n, 1 - curve.lost) < TOO_MANY_LOST
        lows = np.minimum(curve.limit - self.means, 0) / self.units * (is_absent & self.is_kept)
        self.filled += ~self.is_seen * lows.astype(np.float32)
        self.noise = np.sqrt(1 + lows**2 * (1 - self.n_seen / n))
        self.last_filled = self.filled.copy()

    def _step(self, products: Reals, new_vectors: Reals) -> tuple[Reals, Reals, Reals, Reals]:
        """One step of subspace iteration on the filled matrix F, in units of the noise.

        It gives vectors U that are orthogonal to the design's basis Q, then Q'F and U'F, and the
        squared singular values that are over the noise's edge.
        """
        weights = (1 / self.noise).astype(np.float32)
        images = self.filled @ (products * weights * weights).T
        vectors = np.linalg.qr(np.hstack([self.basis, images, new_vectors]))[0]
        left = vectors[:, self.basis.shape[1] :]
        both = np.hstack([self.basis, left]).T @ self.filled
        effects, products = np.vsplit(both, [self.basis.shape[1]])
        weighted = (products * weights).astype(float)
        squares, axes = np.linalg.eigh(weighted @ weighted.T)
        left, products = left @ axes.astype(np.float32), axes.T.astype(np.float32) @ products
        if self.curve is not None:
            # A factor that lies mostly in the gaps only fits its own guesses, and would live on.
            is_over = squares > self.edges[1]
            on_seen = np.square(left[:, is_over]).T @ self.is_seen.astype(np.float32)
            seen_shares = (on_seen * np.square(products[is_over] * weights)).sum(axis=1) / squares[
                is_over
            ]
            squares[is_over] *= np.minimum(seen_shares / (1 - self.missing_shares.mean()), 1) ** 2
        order = np.argsort(-squares)
        squares = squares[order]
        return left[:, order], effects, products[order], squares[squares > self.edges[1]]

    def _refit_curve(self, effects: Reals, loadings: Reals) -> None:
        if self.curve is None:
            return
        levels = self.means + self.units * (self.basis.mean(axis=0) @ effects)
        signal = np.square(loadings).sum(axis=0) / len(self.filled)
        spreads = self.units * np.sqrt(self.noise**2 + signal)
        self.curve = self.curve.refit(
            levels[self.is_kept], spreads[self.is_kept], self.missing_shares
        )

    def _refill(self, left: Reals, right: Reals) -> Reals:
        """Fill the gaps from the fit, left times right.

        It gives each feature's sum of squared residuals, and how many samples its gaps are worth:
        that a value was too faint to see tells something of it.
        """
        noise: Reals = (self.noise * self.is_kept).astype(np.float32)
        curve = self.curve
        if curve is not None:  # in its own unit, so that single precision has the range
            unit = curve.width
            units = (self.units / unit).astype(np.float32)
            heights = ((self.means - curve.limit) / unit).astype(np.float32)
            offsets = (curve.sample_offsets(self.sample_shares) / unit).astype(np.float32)
            curve = DetectionCurve(0, 1, curve.lost)

        def refill_band(rows: slice) -> Reals:
            sums = np.zeros((2, len(noise)), np.float32)
            fit = np.dot(left[rows], right)
            residuals = np.subtract(self.observed[rows], fit, out=self.filled[rows])
            residuals *= self.is_seen[rows]
            if curve is not None:
                is_missing = (~self.is_seen[rows]).astype(np.float32)
                levels = fit * units + heights - offsets[rows]
                shifts, narrowings = curve.given_missing(levels, noise * units)
                shifts *= is_missing
                residuals += shifts * noise
                sums[1] = np.einsum("ij,ij->j", narrowings, is_missing)
            sums[0] = np.einsum("ij,ij->j", residuals, residuals)
            self.filled[rows] += fit
            if curve is not None:
                change = self.filled[rows] - self.last_filled[rows]
                self.last_filled[rows] = self.filled[rows]
                self.filled[rows] += MOMENTUM * change
            return sums

        return np.sum(run_tasks(refill_band, bands(self.filled), self.workers), axis=0, dtype=float)


def bands(matrix: Reals) -> list[slice]:
    """Runs of rows. They depend on the shape alone, so no sum depends on the workers."""
    return spans(len(matrix), max(BAND_VALUES // matrix.shape[1], FIRST_WIDTH))


def _missing_shares(is_seen: Mask, is_kept: Mask) -> Reals:
    """Of each sample, among the features that are kept."""
    return 1 - (is_seen & is_kept).sum(axis=1, dtype=np.int32) / np.count_nonzero(is_kept)


def _moderated_noise(sums: Reals, df: Reals, units: Reals, is_kept: Mask) -> Reals:
    """Each feature's noise in its unit, drawn towards the median's but never over its own total."""
    usual = np.median((units * np.sqrt(sums / np.maximum(df, 1)))[is_kept])
    priors = np.square(np.minimum(usual, units) / units)
    return np.sqrt(np.maximum((sums + PRIOR_DF * priors) / (df + PRIOR_DF), LEAST_NOISE))


def _standardized(values: Reals, centres: Reals, factors: Reals) -> Reals:
    """(values - centres) factors in single precision, with 0 in the gaps."""
    result: Reals = ((values - centres) * factors).astype(np.float32)
    return with_gaps_from(result, np.zeros_like(result))


def _orthonormal_span(columns: Reals) -> Reals:
    vectors, sizes, _ = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), False)
    return vectors[:, sizes > 1e-8].astype(np.float32)


def _scores(residuals: Reals, is_seen: Reals, loadings: Reals) -> Reals:
    """Each sample's expected scores s, from (L M L' + I) s = L r, for M its observed features.

    All samples take conjugate gradients together, so that each step is two matrix products.
    """
    diagonal = 1 + np.outer(is_seen.mean(axis=1), np.square(loadings).sum(axis=1))
    errors = (residuals @ loadings.T).astype(float)
    scores = np.zeros(errors.shape)
    directions = errors / diagonal
    sizes = (errors * directions).sum(axis=1)
    for _ in range(2 * len(loadings)):
        is_active = sizes > SCORE_TOLERANCE**2
        if not is_active.any():
            break
        fit = np.dot(directions.astype(np.float32), loadings)
        fit *= is_seen
        images = fit @ loadings.T + directions
        steps = sizes / np.where(is_active, (directions * images).sum(axis=1), np.inf)
        scores += steps[:, None] * directions
        errors -= steps[:, None] * images
        last_sizes = np.where(is_active, sizes, np.inf)
        sizes = (errors * errors / diagonal).sum(axis=1)
        directions = errors / diagonal + (sizes / last_sizes)[:, None] * directions
    return scores
