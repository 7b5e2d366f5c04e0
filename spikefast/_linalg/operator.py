"""The prepared matrix, as a linear operator that solvers multiply.

With X the transformed data, C the features' scales, W the samples' weights, and P the projection
that removes the weighted design (the mean and any covariates), it is

    A = P W S,    S = (X - origin) C

Nothing of A is stored. With Q the design's basis and B = S'WQ, it is also A = WS - QB'.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._data.tiling import Tile
from spikefast._data.transformed import Transformed
from spikefast._linalg.design import Design, subtract_product
from spikefast._linalg.scaled import Scaled, Shifted
from spikefast._runtime.arrays import Floats, Ints, Mask

ROUNDED_MEAN = 1e-8  # a feature that varies by less than this share of its mean is centred twice


@dataclass(frozen=True, eq=False)
class Operator:
    """A product takes `float32=True` to be done in single precision, which is far quicker."""

    scaled: Scaled
    design: Design
    _unscaled_fits: dict[bool, Floats] = field(default_factory=dict, repr=False)
    """B for C = I, in each precision. Operators that differ only in C share it."""

    @classmethod
    def of(
        cls,
        transformed: Transformed,
        centered: bool,
        scales: Floats | None = None,
        design: Design | None = None,
    ) -> "Operator":
        """By default no feature is scaled, and the design is the mean if `centered`."""
        n, d = transformed.data.shape
        scaled = Scaled(Shifted(transformed, centered), np.ones(d) if scales is None else scales)
        return cls(scaled, design or Design.of_mean(n, centered))

    def with_scales(self, scales: Floats) -> "Operator":
        return Operator(Scaled(self.scaled.shifted, scales), self.design, self._unscaled_fits)

    def with_design(self, design: Design) -> "Operator":
        return Operator(self.scaled, design)

    def select_features(self, features: Ints | Mask) -> "Operator":
        selected = self.transformed.select_features(features)
        return Operator.of(selected, self.centered, self.scales[features], self.design)

    @property
    def transformed(self) -> Transformed:
        return self.scaled.shifted.transformed

    @property
    def data(self) -> Dataset:
        return self.transformed.data

    @property
    def shape(self) -> tuple[int, int]:
        return self.data.shape

    @property
    def is_wide(self) -> bool:
        """Whether the smaller Gram matrix is the samples', AA'."""
        return self.shape[0] <= self.shape[1]

    @property
    def centered(self) -> bool:
        return self.scaled.shifted.centered

    @property
    def scales(self) -> Floats:
        """The diagonal of C."""
        return self.scaled.scales

    @cached_property
    def is_zero(self) -> Mask:
        """The features that are 0 in S: constant once centred, all zeros, or scaled by 0."""
        moments = self.transformed.moments
        return (moments.is_constant & (self.centered | (moments.means == 0))) | (self.scales == 0)

    def times(self, vectors: Floats, float32: bool = False) -> Floats:
        """A times columns over the features."""
        product = self.scaled.times(vectors, float32)
        if self.design.is_weighted:
            product *= self.design.weights[:, None]
        return subtract_product(product, self.design.basis, product.T @ self.design.basis)

    def transposed_times(self, vectors: Floats, float32: bool = False) -> Floats:
        """A' times columns over the samples."""
        weighted = self.design.weigh(self.design.residuals(vectors))
        return self.scaled.transposed_times(weighted, float32)

    def transposed_times_groups(self, groups: Ints) -> Floats:
        """A'WI = S'WWI - BQ'WI, for the groups' indicators I, from single precision.

        It takes one pass, however many groups there are.
        """
        squared_weights = np.square(self.design.weights)
        sums = self.scaled.shifted.float32.group_sums(groups, squared_weights, self.scaled.gains)
        return sums - self._float32_fit @ self.design.coordinates_of(groups)

    def gram_times(self, vectors: Floats, float32: bool = False) -> Floats:
        """The smaller of AA' and A'A, times columns."""
        if not float32 and self.is_wide:
            return self.times(self.transposed_times(vectors))
        if not float32:
            return self.transposed_times(self.times(vectors))
        design, matrix, gains = self.design, self.scaled.shifted.float32, self.scaled.gains
        if self.is_wide:
            product = matrix.outer_times(design.weigh(design.residuals(vectors)), gains)
            return design.residuals(design.weigh(product))
        # A'A = S'WWS - BB' reads S once, but cancels digits that double precision would want.
        product = matrix.inner_times(vectors, gains, np.square(design.weights))
        return subtract_product(product, self._float32_fit, vectors.T @ self._float32_fit)

    def fit(self, float32: bool = False) -> Floats:
        """B = S'WQ: each feature's coordinates on the design's basis."""
        if float32 not in self._unscaled_fits:
            self._unscaled_fits[float32] = self._unscaled_fit(float32)
        return self._unscaled_fits[float32] * self.scales[:, None]

    @property
    def feature_variances(self) -> Floats:
        """Of X C: before the weights and the covariates."""
        return self.transformed.moments.variances * self.scales * self.scales

    @cached_property
    def feature_squares(self) -> Floats:
        """The diagonal of A'A = S'WWS - BB'."""
        n, design = self.shape[0], self.design
        if not design.is_weighted and design.rank == self.centered:
            moments = self.transformed.moments
            squares = (n - 1) * moments.variances
            if not self.centered:
                squares += n * np.square(moments.means)
            return squares * self.scales * self.scales
        weighted_basis = design.weigh(design.basis)
        squared_weights = np.square(design.weights)[:, None]

        def add(tile: Tile, out: Floats) -> None:
            chunk = self.scaled.read(tile)
            multiply = self.data.context.loops.add_transposed_times
            multiply(chunk, weighted_basis[tile.rows], out[:, 1:])
            np.square(chunk.values, out=chunk.values)
            multiply(chunk, squared_weights[tile.rows], out[:, :1])

        sums = self.data.tiling.sum(add, axis=1, width=1 + design.rank)
        weighted_squares, fit = sums[:, 0], sums[:, 1:]
        return np.maximum(weighted_squares - np.square(fit).sum(axis=1), 0)

    def weighted_row_squares(self, float32: bool = False) -> Floats:
        """The diagonal of WSS'W: before P has taken its share."""
        return self.scaled.row_squares(float32) * np.square(self.design.weights)

    def sample_squares(self, float32: bool = False) -> Floats:
        """The diagonal of AA' = WSS'W - 2 (WSB) Q' + Q B'B Q'."""
        squares, fit = self.weighted_row_squares(float32), self.fit(float32)
        if not fit.any():
            return squares
        basis = self.design.basis
        crossed = self.design.weigh(self.scaled.times(fit, float32))
        removed = (basis * (2 * crossed - basis @ (fit.T @ fit))).sum(axis=1)
        return np.maximum(squares - removed, 0)

    @cached_property
    def _float32_fit(self) -> Floats:
        return self.fit(float32=True)

    def _unscaled_fit(self, float32: bool) -> Floats:
        design, d = self.design, self.shape[1]
        if design.rank == 0 or self._origin_does_the_centring():
            return np.zeros((d, design.rank))
        unscaled = Scaled(self.scaled.shifted, np.ones(d))
        return unscaled.transposed_times(design.weigh(design.basis), float32)

    def _origin_does_the_centring(self) -> bool:
        """Whether subtracting the origin is all that P has to do, so that B = 0."""
        is_plain_mean = self.centered and self.design.rank == 1 and not self.design.is_weighted
        if not is_plain_mean or self.data.is_sparse:
            return False
        moments = self.transformed.moments
        is_exact = ROUNDED_MEAN * abs(moments.means) < np.sqrt(moments.variances)
        return bool((moments.is_constant | is_exact).all())
