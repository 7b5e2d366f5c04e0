"""What a gene with few samples borrows from the genes of about its mean: variance and skewness.

Smyth (2004), "Linear models and empirical Bayes methods for assessing differential expression in
microarray experiments", with a prior that follows the mean, as in limma-trend.
"""

import numpy as np
from scipy import optimize, special

from spikefast._runtime.arrays import Floats

# The other genes count for at most so many samples. The skewness of n values has a standard error
# of sqrt(6/n), so from about here on a gene's own says more than that of its neighbours.
BORROWED_SAMPLES = 30
GENES_IN_BIN = 200  # their average has a fourteenth of one gene's error
SMALLEST_VARIANCE = 1e-5  # of the median, as in limma: a variance of 0 has no log


def moderated_variances(squares: Floats, df: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Each gene's (squares + d0 s0^2) / (df + d0), and its degrees of freedom, df + d0.

    The true variances are taken to be s0^2 d0 / chi2(d0). The trend of the log variances gives
    s0^2, and their scatter about it, beyond what df explains, gives d0. A gene with no estimate of
    its noise has an infinite variance.
    """
    is_usable = np.isfinite(squares) & (df > 0)
    variances = np.full(len(squares), np.inf)
    own = squares[is_usable] / df[is_usable]
    if np.count_nonzero(own) < 2:
        variances[is_usable] = own
        return variances, np.maximum(df, 1)
    squares, own_df = squares[is_usable], df[is_usable]
    logs = np.log(own.clip(SMALLEST_VARIANCE * np.median(own[own > 0]))) - _log_bias(own_df)
    expected = trend(logs, means[is_usable])
    scatter = np.var(logs - expected, ddof=1) - _log_variance(own_df).mean()
    prior_df = _df_with_log_variance(scatter, most=min(BORROWED_SAMPLES, len(own) - 1))
    prior = np.exp(expected + _log_bias(prior_df))
    variances[is_usable] = (squares + prior_df * prior) / (own_df + prior_df)
    return variances, df + prior_df


def moderated_skewness(skewness: Floats, df: Floats, means: Floats) -> Floats:
    """The weighted mean of each gene's own and the trend's.

    Among few samples, a gene that is raised in one cluster looks skewed for that very reason.
    """
    return (df * skewness + BORROWED_SAMPLES * trend(skewness, means)) / (df + BORROWED_SAMPLES)


def trend(values: Floats, means: Floats) -> Floats:
    """At each gene's mean, the line through the average values of bins of genes by their mean."""
    if not len(values):
        return values
    bins = np.array_split(np.argsort(means), max(len(means) // GENES_IN_BIN, 1))
    centres = [means[genes].mean() for genes in bins]
    averages = [values[genes].mean() for genes in bins]
    return np.interp(means, centres, averages)


def _log_bias(df: Floats | float) -> Floats:
    """The mean of log(chi2(df) / df)."""
    return special.digamma(df / 2) - np.log(df / 2)


def _log_variance(df: Floats | float) -> Floats:
    """The variance of log(chi2(df))."""
    return special.polygamma(1, df / 2)


def _df_with_log_variance(variance: float, most: int) -> float:
    if variance <= _log_variance(most):
        return most
    fewest = 2 / np.sqrt(variance)  # since trigamma(x) > 1/x^2
    return optimize.brentq(lambda df: _log_variance(df) - variance, fewest, most)
