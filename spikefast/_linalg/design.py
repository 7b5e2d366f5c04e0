"""The samples' side of the operator: their weights W, and the projection P off a design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spikefast._data.tiling import TILE_VALUES
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.threads import spans


@dataclass(frozen=True, eq=False)
class Design:
    """P = I - QQ', where Q is an orthonormal basis of W times the columns."""

    columns: Floats
    """Samples x independent columns: ones if the mean is removed, the covariates, and last any
    combinations of the samples that were found to be zero."""
    given_weights: Floats | None = None

    @classmethod
    def of_mean(cls, n_samples: int, center: bool = True) -> "Design":
        """The design that removes the mean, or nothing."""
        return cls(np.ones((n_samples, int(center))))

    @property
    def is_weighted(self) -> bool:
        return self.given_weights is not None

    @property
    def rank(self) -> int:
        return self.columns.shape[1]

    @cached_property
    def weights(self) -> Floats:
        """The diagonal of W."""
        return np.ones(len(self.columns)) if self.given_weights is None else self.given_weights

    @cached_property
    def basis(self) -> Floats:
        """Q."""
        return np.linalg.qr(self.weigh(self.columns))[0]

    def weigh(self, vectors: Floats) -> Floats:
        """W times columns over the samples."""
        return vectors * self.weights[:, None] if self.is_weighted else vectors

    def residuals(self, vectors: Floats) -> Floats:
        """P times columns over the samples."""
        return vectors - self.basis @ (self.basis.T @ vectors)

    def coordinates_of(self, groups: Ints) -> Floats:
        """Q'WI, for the groups' indicators I."""
        n_groups = groups.max() + 1
        sums = [np.bincount(groups, column, n_groups) for column in self.weigh(self.basis).T]
        return np.reshape(sums, (self.rank, n_groups))

    @cached_property
    def patterns(self) -> Ints:
        """For each sample, a number that it shares with those that have the same columns."""
        patterns = np.zeros(len(self.columns), np.intp)
        for column in self.columns.T:
            levels, own = np.unique(column, return_inverse=True)
            patterns = np.unique(patterns * len(levels) + own, return_inverse=True)[1]
        return patterns

    def project_gram(self, gram: Floats) -> Floats:
        """P G P = G - QH' - HQ', for H = GQ - Q Q'GQ/2. It is done in place."""
        half = gram @ self.basis
        half -= self.basis @ (self.basis.T @ half) / 2
        left = np.hstack([self.basis, half])
        right = np.hstack([half, self.basis])
        return subtract_product(gram, left, right)


def subtract_product(target: Floats, left: Floats, right: Floats) -> Floats:
    """target -= left right', with no second matrix of that size."""
    if right.any():
        for rows in spans(len(target), TILE_VALUES // len(right)):
            target[rows] -= left[rows] @ right.T
    return target
