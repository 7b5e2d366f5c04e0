"""Every gene against given clusters, by weighted least squares after the covariates.

Counts are far from Gaussian, and a cluster may be small. So each statistic's null law takes in the
gene's skewness and kurtosis, as its law under permutation of the samples would.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats, Ints


class Projection(NamedTuple):
    members: Floats
    """Samples x clusters: their indicators, as the view sees them."""
    products: Floats
    """Genes x clusters."""


class Contrast(NamedTuple):
    """Genes x clusters, each against all the other samples."""

    differences: Floats
    statistics: Floats
    """Student's t."""
    pvalues: Floats


class GeneTests:
    def __init__(self, view: Matrix, genes: Ints) -> None:
        self.view, self.genes = view, genes
        self.dof = view.shape[0] - view.basis.shape[1]
        self.squares = view.feature_squares[genes]
        # What the covariates explain wholly has nothing left to test.
        is_left = self.squares > 1e-10 * view.shape[0] * view.feature_variances[genes]
        self.squares[~is_left] = np.inf

    @cached_property
    def _shapes(self) -> tuple[Floats, Floats]:
        """Each gene's skewness and excess kurtosis."""
        n, view = self.view.shape[0], self.view
        second, third, fourth = view.central_moments()[self.genes].T
        second = np.where(second > 0, second, np.inf)
        return third / second**1.5, (fourth / second**2 - 3 * (n - 1) / (n + 1)).clip(0)

    def project(self, indicators: list[Floats]) -> list[Projection]:
        """For several sets of clusters, in one pass."""
        members = self.view.residuals(self.view.weigh(np.hstack(indicators)))
        products = self.view.transposed_times(members, single=True)[self.genes]
        cuts = np.cumsum([part.shape[1] for part in indicators[:-1]], dtype=int)
        return list(map(Projection, np.hsplit(members, cuts), np.hsplit(products, cuts)))

    def explained(self, clusters: Projection, own: Ints | slice) -> tuple[Floats, Floats]:
        """The share of each gene's variance that the clusters explain, and a basis for them."""
        members, products = clusters.members, clusters.products[own]
        sizes, axes = np.linalg.eigh(members.T @ members)
        turn = axes[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        return (np.square(products @ turn).sum(axis=1) / self.squares[own]).clip(
            0, 1
        ), members @ turn

    def any_difference(self, clusters: Projection, own: Ints) -> Floats:
        """The p-value of that share.

        For Gaussian data it is Beta, which is the F test. Otherwise it is the Beta law with the
        same mean, and the variance that kurtosis gives it (Box and Watson 1962).
        """
        shares, basis = self.explained(clusters, own)
        q, m, leverages = basis.shape[1], self.dof, np.square(basis).sum(axis=1)
        if not 0 < q < m:
            return np.ones(len(shares))
        unevenness = max(leverages @ leverages - q * (q + 2) / m, 0)
        widening = 1 + self._shapes[1][own] * unevenness / (2 * q)
        total = np.maximum((m / 2 + 1) / widening - 1, 0.5)
        return special.betainc(total * (1 - q / m), total * q / m, 1 - shares)

    def one_against_rest(self, clusters: Projection, own: Ints | slice) -> Contrast:
        """Two-sided tests, whose long tail is that of a Gamma law with the right skewness."""
        members, products = clusters.members, clusters.products[own]
        lengths = np.linalg.norm(members, axis=0)
        lengths[lengths < 1e-3] = np.inf  # the cluster is all samples, or a covariate
        cosines = (products / lengths / np.sqrt(self.squares[own])[:, None]).clip(-1, 1)
        df = max(self.dof - 1, 1)
        t = cosines * np.sqrt(df / np.maximum(1 - cosines**2, 1e-30))
        tails = special.stdtr(df, -abs(t))
        skews = np.outer(self._shapes[0][own], ((members / lengths) ** 3).sum(axis=0)) * np.sign(t)
        is_long = (skews > 0.01) & (tails < 0.25)
        shape, z = 4 / skews[is_long] ** 2, abs(cosines[is_long]) * self.dof**0.5
        tails[is_long] = np.maximum(
            tails[is_long], special.gammaincc(shape, shape + z * shape**0.5)
        )
        return Contrast(products / lengths**2, t, np.minimum(2 * tails, 1))
