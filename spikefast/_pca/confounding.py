"""Gives the scores back their true share of the covariates.

Let X C = D B + Z V' + noise, where the factors Z = D A + W are correlated with the design D, as
true factors always are. The residuals give W and the loadings V, but least squares takes all of
B + A V' for the design's effects. Scores that were only W would be exactly orthogonal to D. As
hidden factors they would then make false discoveries, and a batch with its own mix of cell types
would split every type.

A covariate's own effects B are sparse, or unrelated to the loadings. So a robust regression of its
fitted effects on the loadings gives A (CATE: Wang, Zhao, Hastie and Owen 2017).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spikefast._linalg.operator import Operator
from spikefast._prepare.covariates import Covariates
from spikefast._runtime.arrays import Floats
from spikefast._runtime.text import some_of
from spikefast._runtime.threads import run_tasks

BIWEIGHT = 4.685  # Tukey's, in standard deviations: 95% efficient for Gaussian errors
MAD_TO_SD = 1.4826
MAX_ITER, TOLERANCE = 30, 0.1  # of a change in the slopes, in their own standard errors


class CovariateShare(NamedTuple):
    """The part of the scores that goes with the covariates: (columns - middle) slopes."""

    middle: Floats
    """The mean of each of the covariates' columns."""
    slopes: Floats
    """A: columns x components."""

    def of(self, columns: Floats) -> Floats:
        return (columns - self.middle) @ self.slopes


def covariate_share(
    operator: Operator,
    covariates: Covariates,
    effects: Floats,
    squares: Floats,
    right: Floats,
    inflation: Floats,
) -> CovariateShare:
    """From the least-squares effects of the covariates' columns, and the residuals' components.

    Those are given as their squared singular values and right singular vectors.
    The loadings did not fit the effects' noise, so the slopes come out shrunken just as new
    samples' scores do. `inflation` undoes that.
    """
    middle = np.zeros(len(effects))
    if operator.centered:
        middle = np.average(covariates.columns, axis=0, weights=np.square(operator.design.weights))
    n_components = len(squares)
    noise = _feature_noise(operator, squares, right)
    is_used = (noise > 0) & right.any(axis=1)
    # A robust fit rests on half of the features, so with too few it cannot tell B from A V'.
    if not (len(effects) and 0 < 2 * n_components < np.count_nonzero(is_used)):
        return CovariateShare(middle, np.zeros((len(effects), n_components)))

    loadings = right[is_used] / noise[is_used, None]
    level_effects = covariates.contrasts @ effects[:, is_used] / noise[is_used]
    workers = operator.data.context.workers
    slopes = np.array(run_tasks(partial(_robust_slopes, loadings), level_effects, workers))
    return CovariateShare(middle, np.linalg.pinv(covariates.contrasts) @ slopes * inflation)


def uneven_note(scores: Floats, shared: Floats) -> str:
    """Names the components of which the covariates' share is over half of the variance."""
    is_mostly_shared = 2 * shared.var(axis=0) > scores.var(axis=0)
    names = [f"PC{k + 1}" for k in np.flatnonzero(is_mostly_shared)]
    if not names:
        return ""
    return (
        f"These components largely coincide with the covariates: {some_of(names)}. They were kept, "
        "since samples with the same covariates differ along them too."
    )


def _feature_noise(operator: Operator, squares: Floats, right: Floats) -> Floats:
    """The root of what the components leave of each feature's sum of squares, or 0 for none."""
    left = operator.feature_squares - np.square(right) @ squares
    is_noisy = ~operator.is_zero & (left > 1e-6 * operator.feature_squares)
    return np.sqrt(np.where(is_noisy, left, 0))


def _robust_slopes(x: Floats, y: Floats) -> Floats:
    """Regression with Tukey's biweight, by iteratively reweighted least squares."""
    root_weights = np.ones(len(y))
    fitted = np.zeros(len(y))
    for _ in range(MAX_ITER):
        weighted = x * root_weights[:, None]
        gram, products = weighted.T @ weighted, (y * root_weights) @ weighted
        slopes: Any = np.linalg.lstsq(gram, products, rcond=None)[0]
        before, fitted = fitted, x @ slopes
        scale = MAD_TO_SD * np.median(abs(y - fitted))
        if scale == 0 or np.linalg.norm(fitted - before) < TOLERANCE * scale:
            break
        root_weights = 1 - np.square((y - fitted) / (BIWEIGHT * scale)).clip(max=1)
    return slopes
