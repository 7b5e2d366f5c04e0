"""Every gene against given clusters, by weighted least squares after the covariates.

Counts are far from Gaussian, and a cluster may be small. So each statistic's null law takes in the
gene's skewness and kurtosis, as its law under permutation of the samples would.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from spikefast._clusters.kmeans import indicators
from spikefast._clusters.moderation import BORROWED_SAMPLES, moderated_skewness, moderated_variances
from spikefast._data.tiling import TILE_VALUES
from spikefast._linalg.operator import Operator
from spikefast._prepare.missing import Gaps
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.threads import spans

NOTHING_LEFT = 1e-10  # of a gene's variance: the covariates explain all of it, to rounding
NO_LENGTH = 1e-6  # a contrast's sum of squares is about 1 for each sample in it, or else rounding
# A cluster is not left out of the rest if that would double a contrast's standard error. Otherwise
# one stray sample beside two large clusters would be all that either could be compared with.
LEAST_KEPT = 1 / 4
MANY_DEGREES = 500  # Hill's tails then have five digits down to 1e-50


class Projection(NamedTuple):
    """The genes' products with one set of clusters.

    A cluster's contrast is its indicator, less the design's fit, times the samples' weights. The
    samples of a *stratum* have the same cluster and covariates, and so differ only in weight. A
    million cells then need only a row for each cluster.
    """

    members: Floats
    """Strata x clusters: their indicators, less the design's fit."""
    weight_sums: Floats
    """3 x strata: the sums of the weights' squares, cubes and fourth powers."""
    products: Floats
    """Genes x clusters."""

    def joined(self, parts: Floats) -> "Projection":
        """For other clusters, which are sums of these: these x those."""
        return Projection(self.members @ parts, self.weight_sums, self.products @ parts)


class Contrast(NamedTuple):
    """Genes x clusters, each against all the other samples."""

    differences: Floats
    statistics: Floats
    """The moderated t."""
    pvalues: Floats


class Noise(NamedTuple):
    """Genes x 1: what is left within the clusters, moderated by the other genes."""

    variances: Floats
    own_df: Floats
    moderated_df: Floats
    skewness: Floats


class GeneTests:
    """Tests of some genes of a prepared matrix. `places` picks from among those."""

    def __init__(self, operator: Operator, genes: Ints) -> None:
        self.operator = operator
        self.genes = genes
        self.df, self.squares = self._df_and_squares()
        n = operator.shape[0]
        is_left = self.squares > NOTHING_LEFT * n * operator.feature_variances[genes]
        self.squares[~is_left] = np.inf

    def project(self, labels: Ints) -> Projection:
        design = self.operator.design
        keys = design.patterns * (labels.max() + 1) + labels
        _, firsts, strata = np.unique(keys, return_index=True, return_inverse=True)
        fits = design.basis[firsts] / design.weights[firsts, None] @ design.coordinates_of(labels)
        return Projection(
            members=indicators(labels[firsts]) - fits,
            weight_sums=np.array([np.bincount(strata, design.weights**k) for k in (2, 3, 4)]),
            products=self.operator.transposed_times_groups(labels)[self.genes],
        )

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
        """Moderated t tests of each cluster against the rest, with the noise within the clusters.

        The null is that a cluster's mean is that of the rest. But a gene that is raised in one
        cluster is thereby lower than the rest in every other. So those others must also differ,
        to the same side, from the rest without the gene's most extreme cluster. They get the larger
        of the two p-values.
        """
        noise = self._noise(clusters, places)
        products = clusters.products[places]
        with_all, without_one = np.empty((2, 3, *products.shape))
        for rows, members in self._members(clusters, places):
            with_all[:, rows], without_one[:, rows] = _contrast_sums(
                products[rows], members, clusters.weight_sums
            )
        sides = np.sign(products)
        t, tails = _t_test(with_all, sides, noise)
        _, tails_without_one = _t_test(without_one, sides, noise)
        pvalues = np.maximum(2 * tails, tails_without_one).clip(max=1)
        _, squares, _ = with_all
        return Contrast(products / squares, t, pvalues)

    def _noise(self, clusters: Projection, places: Ints | slice) -> Noise:
        shares, ranks, _ = self._regress(clusters, places)
        df = np.maximum(self.df[places] - ranks, 0)
        genes = self.genes[places]
        means = self.operator.transformed.moments.means[genes]
        within = self.squares[places] * np.maximum(1 - shares, NOTHING_LEFT)
        # Genes are alike on the transform's scale. The operator's scale has the signal in it.
        scales = self.operator.scales[genes]
        units = np.where(scales > 0, scales, 1) ** 2
        variances, moderated_df = moderated_variances(within / units, df, means)
        variances *= units
        skewness = moderated_skewness(self._skewness_and_kurtosis[0][places], df, means)
        return Noise(variances[:, None], df[:, None], moderated_df[:, None], skewness[:, None])

    def _regress(self, clusters: Projection, places: Ints | slice) -> Floats:
        """For each gene: the share explained, the clusters' rank, and sum(leverage^2)."""
        products = clusters.products[places]
        result = np.empty((3, len(products)))
        explained, ranks, leverage_squares = result
        weight_squares, _, weight_fourths = clusters.weight_sums
        for rows, members in self._members(clusters, places):
            orthonormalizer = _orthonormalizer(members * np.sqrt(weight_squares)[:, None])
            if members.ndim == 2:  # one product serves all the genes
                coordinates = products[rows] @ orthonormalizer
            else:
                coordinates = (products[rows, None] @ orthonormalizer)[:, 0]
            explained[rows] = np.square(coordinates).sum(axis=1)
            ranks[rows] = orthonormalizer.any(axis=-2).sum(axis=-1)
            leverages = np.square(members @ orthonormalizer).sum(axis=-1)
            leverage_squares[rows] = np.square(leverages) @ weight_fourths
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

    def project(self, labels: Ints) -> Projection:
        """Each sample is a stratum, with its weight in its row."""
        design = self.operator.design
        members = design.residuals(design.weigh(indicators(labels)))
        return Projection(members, np.ones((3, len(labels))), self._residuals @ members)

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


def _contrast_sums(products: Floats, members: Floats, weight_sums: Floats) -> tuple[Floats, Floats]:
    """For a contrast c and a gene y: c'y, sum(c^2) and sum(c^3), as 3 x genes x clusters.

    First c is a cluster's column of the members, m. Then it is m - b o, the residual of m on the
    column o of the gene's most extreme cluster, which leaves that cluster out of the rest. For that
    cluster itself, or if it is nearly all of the rest, c is m again.
    """
    n_genes, n_clusters = products.shape
    shape = n_genes, n_clusters, n_clusters
    transposed = members.swapaxes(-1, -2)
    pairs = np.broadcast_to(transposed * weight_sums[0] @ members, shape)  # sum(m o)
    triples = np.broadcast_to(np.square(transposed) * weight_sums[1] @ members, shape)  # sum(m^2 o)
    gene, own = np.ogrid[:n_genes, :n_clusters]
    squares, cubes = pairs[gene, own, own], triples[gene, own, own]
    squares[squares < NO_LENGTH] = np.inf  # the cluster is all samples, a covariate, or unobserved

    extreme = np.argmax(products**2 / squares, axis=1, keepdims=True)
    overlaps = pairs[gene, own, extreme]
    slopes = overlaps / squares[gene, extreme]
    slopes[squares - slopes * overlaps < LEAST_KEPT * squares] = 0
    residual_products = products - slopes * products[gene, extreme]
    residual_squares = squares - slopes * overlaps
    residual_cubes = (
        cubes
        - 3 * slopes * triples[gene, own, extreme]
        + 3 * slopes**2 * triples[gene, extreme, own]
        - slopes**3 * cubes[gene, extreme]
    )
    with_all = np.array([products, squares, cubes])
    return with_all, np.array([residual_products, residual_squares, residual_cubes])


def _t_test(sums: Floats, sides: Floats, noise: Noise) -> tuple[Floats, Floats]:
    """The t of some contrasts, and the chance of one as far to the given side.

    That is Student's tail, or the tail of a Gamma law with the statistic's skewness if it is
    longer. The Gamma law stands for the law under permutation, in which the contrast's own square
    is part of the variance. So it is read at z = t / sqrt(1 + t^2/df).
    """
    products, squares, cubes = sums
    t = products / np.sqrt(squares * noise.variances)
    tails = student_tails(sides * t, noise.moderated_df)

    skewness = sides * noise.skewness * cubes / squares**1.5  # the gene's times the contrast's
    is_long = (skewness > 0.01) & (tails < 0.25)
    z = abs(t) / np.sqrt(1 + t**2 / (noise.own_df + BORROWED_SAMPLES))
    shape = 4 / skewness[is_long] ** 2
    gamma_tails = special.gammaincc(shape, shape + z[is_long] * shape**0.5)
    tails[is_long] = np.maximum(tails[is_long], gamma_tails)
    return t, tails


def student_tails(t: Floats, df: Floats) -> Floats:
    """P(T > t). With many degrees of freedom, Hill's (1970) normal deviate is far quicker.

    With a = df - 1/2 and z^2 = a log(1 + t^2/df), it is z + (z^3 + 3z)/(48 a^2).
    """
    if not (np.isfinite(df) & (df >= MANY_DEGREES)).all():
        return special.stdtr(df, -t)
    squares = (df - 0.5) * np.log1p(t * t / df)
    z = np.copysign(np.sqrt(squares), t) * (1 + (squares + 3) / (48 * (df - 0.5) ** 2))
    return special.ndtr(-z)


def _orthonormalizer(columns: Floats) -> Floats:
    """What turns columns into an orthonormal basis of their span, and zeros. It takes stacks."""
    squares, axes = np.linalg.eigh(columns.swapaxes(-1, -2) @ columns)
    return axes / np.sqrt(np.where(squares > NO_LENGTH, squares, np.inf))[..., None, :]
