"""Every gene against given clusters, by weighted least squares after the covariates.

Counts are far from Gaussian, and a cluster may be small. So each statistic's null law takes in the
gene's skewness and kurtosis, as its law under permutation of the samples would.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._data.tiling import TILE_VALUES
from spikefast._linalg.operator import Operator
from spikefast._prepare.missing import Gaps
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.threads import spans

NOTHING_LEFT = 1e-10  # of a gene's variance: the covariates explain all of it, to rounding


class Projection(NamedTuple):
    """The genes' products with one set of clusters."""

    members: Floats
    """Samples x clusters: their indicators, weighted and less the design's fit."""
    products: Floats
    """Genes x clusters."""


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
        self.df, self.squares = self._df_and_squares()
        n = operator.shape[0]
        is_left = self.squares > NOTHING_LEFT * n * operator.feature_variances[genes]
        self.squares[~is_left] = np.inf

    def project(self, indicators: list[Floats]) -> list[Projection]:
        """For several sets of clusters, in one pass."""
        design = self.operator.design
        members = design.residuals(design.weigh(np.hstack(indicators)))
        products = self._products(members)
        cuts = np.cumsum([part.shape[1] for part in indicators[:-1]], dtype=int)
        return list(map(Projection, np.hsplit(members, cuts), np.hsplit(products, cuts)))

    def explained_shares(self, clusters: Projection, places: Ints | slice) -> Floats:
        """The share of each gene's variance that the clusters explain."""
        return self._regress(clusters, places)[0]

    def any_difference(self, clusters: Projection, places: Ints) -> Floats:
        """The p-value of that share.

        For Gaussian data it is Beta(q/2, (df - q)/2), which is the F test. Otherwise it is the Beta
        law with the same mean, and the variance that kurtosis gives it (Box and Watson 1962).
        """
        shares, q, leverage_squares = self._regress(clusters, places)
        df = self.df[places]
        _, kurtosis = self._skewness_and_kurtosis
        is_testable = (q > 0) & (q < df)
        q, df = q[is_testable], df[is_testable]
        unevenness = np.maximum(leverage_squares[is_testable] - q * (q + 2) / df, 0)
        variance_ratio = 1 + kurtosis[places][is_testable] * unevenness / (2 * q)
        concentration = np.maximum((df / 2 + 1) / variance_ratio - 1, 0.5)  # the parameters' sum
        pvalues = np.ones(len(shares))
        pvalues[is_testable] = special.betainc(
            concentration * (1 - q / df), concentration * q / df, 1 - shares[is_testable]
        )
        return pvalues

    def one_against_rest(self, clusters: Projection, places: Ints | slice) -> Contrast:
        """Two-sided t tests, whose long tail is that of a Gamma law with the right skewness."""
        products = clusters.products[places]
        lengths, cubes = np.empty((2, *products.shape))
        for rows, members in self._members(clusters, places):
            lengths[rows] = np.linalg.norm(members, axis=-2)
            cubes[rows] = (members * members * members).sum(axis=-2)
        lengths[lengths < 1e-3] = np.inf  # the cluster is all samples, a covariate, or unobserved
        correlations = (products / lengths / np.sqrt(self.squares[places])[:, None]).clip(-1, 1)
        df = self.df[places, None]
        t_df = np.maximum(df - 1, 1)
        t = correlations * np.sqrt(t_df / np.maximum(1 - correlations**2, 1e-30))
        tails = special.stdtr(t_df, -abs(t))

        # The statistic's skewness is the gene's times the contrast's, here on the side that t lies.
        gene_skewness, _ = self._skewness_and_kurtosis
        skewness = gene_skewness[places, None] * cubes / lengths**3 * np.sign(t)
        is_long = (skewness > 0.01) & (tails < 0.25)
        shape = 4 / skewness[is_long] ** 2
        z = (abs(correlations) * df**0.5)[is_long]
        gamma_tails = special.gammaincc(shape, shape + z * shape**0.5)
        tails[is_long] = np.maximum(tails[is_long], gamma_tails)
        return Contrast(products / lengths**2, t, np.minimum(2 * tails, 1))

    def _regress(self, clusters: Projection, places: Ints | slice) -> Floats:
        """For each gene: the share explained, the clusters' rank, and sum(leverage^2)."""
        products = clusters.products[places]
        result = np.empty((3, len(products)))
        explained, ranks, leverage_squares = result
        for rows, members in self._members(clusters, places):
            orthonormalizer = _orthonormalizer(members)
            explained[rows] = np.square(products[rows, None] @ orthonormalizer).sum(axis=(1, 2))
            ranks[rows] = orthonormalizer.any(axis=-2).sum(axis=-1)
            leverages = np.square(members @ orthonormalizer).sum(axis=-1)
            leverage_squares[rows] = np.square(leverages).sum(axis=-1)
        np.clip(explained / self.squares[places], 0, 1, out=explained)
        return result

    @cached_property
    def _skewness_and_kurtosis(self) -> tuple[Floats, Floats]:
        """Of each gene. The kurtosis is its excess over that of n Gaussian values, or else 0."""
        n, (second, third, fourth) = self._central_moments()
        second = np.where(second > 0, second, np.inf)
        gaussian = 3 * (n - 1) / (n + 1)
        return third / second**1.5, (fourth / second**2 - gaussian).clip(0)

    def _df_and_squares(self) -> tuple[Ints, Floats]:
        """Of each gene's residuals from the design."""
        df = self.operator.shape[0] - self.operator.design.rank
        return np.full(len(self.genes), df), self.operator.feature_squares[self.genes]

    def _products(self, members: Floats) -> Floats:
        return self.operator.transposed_times(members, float32=True)[self.genes]

    def _members(
        self, clusters: Projection, places: Ints | slice
    ) -> Iterator[tuple[slice, Floats]]:
        """Runs of these genes, with the members as they see them. Here all see the same."""
        yield slice(None), clusters.members

    def _central_moments(self) -> tuple[Ints | int, Floats]:
        """The number of values, and 3 x genes: their moments of order 2, 3 and 4, in any unit."""
        moments = self.operator.transformed.standardized_moments()
        return self.operator.shape[0], moments[self.genes].T


class ObservedGeneTests(GeneTests):
    """Each gene is tested as if the samples in which it is missing were not there."""

    def __init__(self, operator: Operator, genes: Ints, gaps: Gaps) -> None:
        design = operator.design
        self._is_seen = gaps.is_seen.T[genes]
        deviations = gaps.values.T[genes] - gaps.observed.moments.means[genes, None]
        self._deviations = np.where(self._is_seen, deviations, 0) * operator.scales[genes, None]
        self._orthonormalizers = np.empty((len(genes), design.rank, design.rank))
        self._residuals = self._deviations * design.weights
        for rows in self._runs(len(genes), design.rank):
            seen_basis = self._is_seen[rows, :, None] * design.basis
            self._orthonormalizers[rows] = _orthonormalizer(seen_basis)
            residuals = self._less_design(self._residuals[rows, :, None], design.basis, rows)
            self._residuals[rows] = residuals[:, :, 0]
        super().__init__(operator, genes)

    def _df_and_squares(self) -> tuple[Ints, Floats]:
        df = self._is_seen.sum(axis=1) - self._orthonormalizers.any(axis=1).sum(axis=1)
        # A contrast takes one more degree of freedom, and must leave one for the noise.
        return df, np.square(self._residuals).sum(axis=1) * (df > 1)

    def _products(self, members: Floats) -> Floats:
        return self._residuals @ members

    def _members(
        self, clusters: Projection, places: Ints | slice
    ) -> Iterator[tuple[slice, Floats]]:
        """Genes x samples x clusters."""
        positions = np.arange(len(self.genes))[places]
        for rows in self._runs(len(positions), clusters.members.shape[1]):
            members = self._is_seen[positions[rows], :, None] * clusters.members
            yield rows, self._less_design(members, self.operator.design.basis, positions[rows])

    def _central_moments(self) -> tuple[Ints | int, Floats]:
        n = self._is_seen.sum(axis=1)
        sizes = abs(self._deviations).max(axis=1, keepdims=True)
        z = self._deviations / np.where(sizes > 0, sizes, 1)
        squares = z * z
        sums = [power.sum(axis=1) for power in (squares, squares * z, squares * squares)]
        return n, np.array(sums) / np.maximum(n, 1)

    def _less_design(self, vectors: Floats, basis: Floats, places: Ints | slice) -> Floats:
        """Genes x samples x columns that are 0 in the gaps, less their fit on the other samples."""
        orthonormalizers = self._orthonormalizers[places]
        coefficients = orthonormalizers @ (orthonormalizers.swapaxes(1, 2) @ (basis.T @ vectors))
        return vectors - self._is_seen[places, :, None] * (basis @ coefficients)

    def _runs(self, n_genes: int, n_columns: int) -> list[slice]:
        """Few enough genes at a time for genes x samples x columns to fill about a tile."""
        return list(spans(n_genes, max(TILE_VALUES // (self._is_seen.shape[1] * n_columns), 1)))


def gene_tests(operator: Operator, genes: Ints, gaps: Gaps | None) -> GeneTests:
    """The tests that use every observed value, and no filled one."""
    if gaps is None:
        return GeneTests(operator, genes)
    return ObservedGeneTests(operator, genes, gaps)


def _orthonormalizer(columns: Floats) -> Floats:
    """What turns columns into an orthonormal basis of their span, and zeros. It takes stacks."""
    squares, axes = np.linalg.eigh(columns.swapaxes(-1, -2) @ columns)
    return axes / np.sqrt(np.where(squares > 1e-6, squares, np.inf))[..., None, :]
