"""Every gene against given clusters, by weighted least squares after the covariates.

Counts are far from Gaussian, and a cluster may be small. So each statistic's null law takes in the
gene's skewness and kurtosis, as its law under permutation of the samples would.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._linalg.operator import Operator
from spikefast._runtime.arrays import Floats, Ints

NOTHING_LEFT = 1e-10  # of a gene's variance: the covariates explain all of it, to rounding


class Projection(NamedTuple):
    """The genes' products with one set of clusters."""

    members: Floats
    """Samples x clusters: their indicators, weighted and less the design's fit."""
    products: Floats
    """Genes x clusters."""

    def orthonormalizer(self) -> Floats:
        """What turns the members into an orthonormal basis of their span."""
        squares, axes = np.linalg.eigh(self.members.T @ self.members)
        is_spanned = squares > 1e-6
        return axes[:, is_spanned] / np.sqrt(squares[is_spanned])


class Contrast(NamedTuple):
    """Genes x clusters, each against all the other samples."""

    differences: Floats
    statistics: Floats
    """Student's t."""
    pvalues: Floats


class GeneTests:
    """Tests of some genes of a prepared matrix. `places` picks from among those."""

    def __init__(self, operator: Operator, genes: Ints) -> None:
        self.operator = operator
        self.genes = genes
        n = operator.shape[0]
        self.df = n - operator.design.rank
        self.squares = operator.feature_squares[genes]
        is_left = self.squares > NOTHING_LEFT * n * operator.feature_variances[genes]
        self.squares[~is_left] = np.inf

    def project(self, indicators: list[Floats]) -> list[Projection]:
        """For several sets of clusters, in one pass."""
        design = self.operator.design
        members = design.residuals(design.weigh(np.hstack(indicators)))
        products = self.operator.transposed_times(members, float32=True)[self.genes]
        cuts = np.cumsum([part.shape[1] for part in indicators[:-1]], dtype=int)
        return list(map(Projection, np.hsplit(members, cuts), np.hsplit(products, cuts)))

    def explained_shares(self, clusters: Projection, places: Ints | slice) -> Floats:
        """The share of each gene's variance that the clusters explain."""
        coordinates = clusters.products[places] @ clusters.orthonormalizer()
        return (np.square(coordinates).sum(axis=1) / self.squares[places]).clip(0, 1)

    def any_difference(self, clusters: Projection, places: Ints) -> Floats:
        """The p-value of that share.

        For Gaussian data it is Beta(q/2, (df - q)/2), which is the F test. Otherwise it is the Beta
        law with the same mean, and the variance that kurtosis gives it (Box and Watson 1962).
        """
        shares = self.explained_shares(clusters, places)
        basis = clusters.members @ clusters.orthonormalizer()
        q, df = basis.shape[1], self.df
        if not 0 < q < df:
            return np.ones(len(shares))
        leverages = np.square(basis).sum(axis=1)
        unevenness = max(leverages @ leverages - q * (q + 2) / df, 0)
        _, kurtosis = self._skewness_and_kurtosis
        variance_ratio = 1 + kurtosis[places] * unevenness / (2 * q)
        concentration = np.maximum((df / 2 + 1) / variance_ratio - 1, 0.5)  # the parameters' sum
        return special.betainc(concentration * (1 - q / df), concentration * q / df, 1 - shares)

    def one_against_rest(self, clusters: Projection, places: Ints | slice) -> Contrast:
        """Two-sided t tests, whose long tail is that of a Gamma law with the right skewness."""
        products = clusters.products[places]
        lengths = np.linalg.norm(clusters.members, axis=0)
        lengths[lengths < 1e-3] = np.inf  # the cluster is all samples, or a covariate
        correlations = (products / lengths / np.sqrt(self.squares[places])[:, None]).clip(-1, 1)
        df = max(self.df - 1, 1)
        t = correlations * np.sqrt(df / np.maximum(1 - correlations**2, 1e-30))
        tails = special.stdtr(df, -abs(t))

        # The statistic's skewness is the gene's times the contrast's, here on the side that t lies.
        gene_skewness, _ = self._skewness_and_kurtosis
        contrast_skewness = ((clusters.members / lengths) ** 3).sum(axis=0)
        skewness = np.outer(gene_skewness[places], contrast_skewness) * np.sign(t)
        is_long = (skewness > 0.01) & (tails < 0.25)
        shape = 4 / skewness[is_long] ** 2
        z = abs(correlations[is_long]) * self.df**0.5
        gamma_tails = special.gammaincc(shape, shape + z * shape**0.5)
        tails[is_long] = np.maximum(tails[is_long], gamma_tails)
        return Contrast(products / lengths**2, t, np.minimum(2 * tails, 1))

    @cached_property
    def _skewness_and_kurtosis(self) -> tuple[Floats, Floats]:
        """Of each gene. The kurtosis is its excess over that of n Gaussian values, or else 0."""
        n = self.operator.shape[0]
        second, third, fourth = self.operator.transformed.standardized_moments()[self.genes].T
        second = np.where(second > 0, second, np.inf)
        gaussian = 3 * (n - 1) / (n + 1)
        return third / second**1.5, (fourth / second**2 - gaussian).clip(0)
