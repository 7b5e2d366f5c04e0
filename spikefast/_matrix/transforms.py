"""What is done to the values before anything else. Zeros stay zeros, so sparse stays sparse."""

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Literal, TypeAlias

import numpy as np

from spikefast._matrix.kinds import check_counts, choose_transform, refuse_negative
from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_choice
from spikefast._runtime.chunk import BLOCK_VALUES, Chunk

Transform: TypeAlias = Literal["auto", "log10", "log-normalize", "standardize"] | None
TRANSFORMS = ("auto", None, "log10", "log-normalize", "standardize")
DESCRIPTIONS = {
    "log10": "log10(x + 1) was taken",
    "log-normalize": "the counts were log-normalized to one depth",
    "standardize": "each feature was scaled to variance 1",
}

# Samples are thinned to the 2% quantile of the depths, or further if the shallowest would have to
# be raised by over 1.3, which is noisy. A failed library takes the rest down at most fourfold.
SHALLOW, RAISED, FURTHEST = 0.02, 1.3, 4
FEWEST_SEEN = 3  # a gene with reads in fewer samples could only make those samples look noisy


@dataclass(frozen=True, eq=False)
class FittedTransform:
    """A transform with what it learnt from one matrix, so that it can be applied to another."""

    name: Transform
    scales: Floats | None = None
    level: float = 0.0
    """For "log-normalize": the sum to which each sample's logs are brought."""

    @classmethod
    def fit(cls, matrix: Matrix, transform: Transform) -> tuple["FittedTransform", Matrix]:
        """The fit, and the matrix under it. Depths come from all genes, masked or not."""
        whole = matrix.unmasked or matrix
        check_choice("transform", transform, TRANSFORMS)
        name = choose_transform(whole) if transform == "auto" else transform
        if name == "log-normalize":
            check_counts(whole)
            level, matrix = _log_normalized(matrix, None)
            scales = _gene_scales(matrix)
            return cls(name, scales, level), matrix.view(scales=scales)
        fitted = cls(name, _unit_scales(matrix) if name == "standardize" else None)
        return fitted, fitted.apply(matrix)

    def apply(self, matrix: Matrix) -> Matrix:
        if self.name == "log10":
            matrix = _log10(matrix)
        elif self.name == "log-normalize":
            check_counts(matrix)
            matrix = _log_normalized(matrix, self.level)[1]
        return matrix if self.scales is None else matrix.view(scales=self.scales)


def _log10(matrix: Matrix) -> Matrix:
    refuse_negative(matrix, "log10 needs counts, none negative")
    size, kind = matrix.extent[1] + 1, matrix.values.dtype
    if (
        kind.kind in "iu"
        and kind != np.uint64
        and size <= min(prod(matrix.shape) / 4, BLOCK_VALUES)
    ):
        logs = np.log10(np.arange(size) + 1)  # a table is several times quicker
        return matrix.view(value_map=lambda chunk, _: logs.take(chunk.values, mode="clip"))
    return matrix.view(value_map=lambda chunk, _: np.log10(np.add(chunk.values, 1.0, dtype=float)))


def _log_normalized(matrix: Matrix, level: float | None) -> tuple[float, Matrix]:
    """Each count becomes the expected log of what would be left of it at one common depth.

    A few large genes move a library's size. So each sample's share of reads kept is instead the
    one at which its logs add up to `level`, by default the median sample's sum.
    """
    whole, loops = matrix.unmasked or matrix, matrix.context.loops

    def logs(shares: Floats, chunk: Chunk, rows: slice) -> Floats:
        return loops.log_normalize(chunk, shares[rows])

    depths = whole.totals if matrix.depths is None else matrix.depths
    if not (is_filled := depths > 0).any():
        return 0.0, matrix
    least, shallow = np.quantile(depths[is_filled], [0, SHALLOW])
    guesses = np.clip(RAISED * least, shallow / FURTHEST, shallow) / np.where(
        is_filled, depths, depths.max()
    )
    if matrix.depths is not None:
        return 0.0, matrix.view(value_map=partial(logs, guesses))
    if level is None:
        sums = whole.tiling.map_bands(
            lambda chunk, rows: chunk.row_sums(logs(guesses, chunk, rows))
        )
        level = float(np.median(np.concatenate(sums)[is_filled]))
    shares = whole.tiling.map_bands(
        lambda chunk, rows: loops.solve_shares(_in_doubles(chunk), guesses[rows], level)
    )
    return level, matrix.view(value_map=partial(logs, np.concatenate(shares)))


def _in_doubles(chunk: Chunk) -> Chunk:
    return chunk.with_values(np.ascontiguousarray(chunk.values, float))


def _gene_scales(logged: Matrix) -> Floats:
    """Genes that vary more than the median gene are scaled down to it, lest a few be the noise."""
    _, variances, n_filled, is_constant = logged.moments
    is_kept = (n_filled >= min(FEWEST_SEEN, logged.shape[0] // 2)) & ~is_constant & (variances > 0)
    if not is_kept.any():
        return np.zeros(len(is_kept))
    typical = np.median(variances[is_kept])
    return np.where(is_kept, np.sqrt(typical / np.maximum(variances, typical)), 0)


def _unit_scales(matrix: Matrix) -> Floats:
    _, variances, _, is_constant = matrix.moments
    if len(lost := np.flatnonzero((variances < 1e-300) & ~is_constant)):
        raise ValueError(
            f"the variance of feature {matrix.feature(lost[0])!r} underflows: "
            "multiply it by a constant"
        )
    return np.power(np.where(is_constant, np.inf, variances), -0.5)
