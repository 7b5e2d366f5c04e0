"""Fold changes of values that no transform has logged, whose scale must be told from the data."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from spikefast._data.dataset import Dataset
from spikefast._prepare.kinds import (
    FAR,
    LARGEST_LOGGED,
    RARE,
    has_equal_totals,
    looks_logged,
    observed_preview,
)
from spikefast._runtime.arrays import Floats, Ints

USUAL_BASES = (np.e, 2, 10)
SCANPY_OFFSET = 1e-9  # what scanpy adds to each mean, so that an absent gene has a finite fold


class GroupMeans(NamedTuple):
    """Features x groups: the mean transformed value in each group, and in the other samples."""

    inside: Floats
    outside: Floats
    n_inside: Ints
    n_outside: Ints


class FoldRule(NamedTuple):
    log2_fold: Callable[[GroupMeans], Floats]
    note: str = ""
    """What had to be assumed, or why there is no fold."""


def fold_rule(data: Dataset) -> FoldRule:
    """How to get a log2 fold from the means of these values."""
    data = data.with_all_features
    values = observed_preview(data)
    low, high = data.extent
    if low < 0 and _is_centred(values):
        return FoldRule(
            lambda means: np.full(means.inside.shape, np.nan),
            "The values are centred or z-scored, so their scale is unknown and the markers' "
            "log2_fold is NaN. Use their difference instead.",
        )
    if low < 0 and max(high, -low) > LARGEST_LOGGED:
        return FoldRule(
            log2_ratio,
            "A marker's log2_fold is NaN where a mean is negative, since no ratio exists there.",
        )
    if low >= 0:
        # An AnnData keeps its record of a log beside layers of counts, so the values must agree.
        if data.log_base is not None and high <= LARGEST_LOGGED and (values % 1 > 0).any():
            return FoldRule(partial(_scanpy_fold, data.log_base))
        if high <= 1 or not looks_logged(data):  # fractions, such as methylation, or amounts
            return FoldRule(log2_ratio)
        for base in USUAL_BASES:
            if (values == 0).any() and has_equal_totals(base**values - 1):
                return FoldRule(partial(_scanpy_fold, base))
        if np.mean(values == 0) > 0.5:
            return FoldRule(
                partial(_scanpy_fold, np.e),
                "The markers' log2_fold assumes that the values are natural logs of 1 + x, as "
                "scanpy and Seurat take them. If they are not, use the markers' difference.",
            )
    return FoldRule(
        log2_difference,
        "The markers' log2_fold assumes that the values are logs to base 2. Multiply it by 1.44 "
        "for natural logs, or by 3.32 for base 10. If they are not logs, it is only a difference.",
    )


def log2_difference(means: GroupMeans) -> Floats:
    """The fold of values that are logs to base 2."""
    return means.inside - means.outside


def log2_ratio(means: GroupMeans) -> Floats:
    """The fold of values that are not logs. It is NaN where a mean is negative."""
    n = means.n_inside + means.n_outside
    overall = (abs(means.inside) * means.n_inside + abs(means.outside) * means.n_outside) / n
    least = overall / (2 * n)  # so that an absent gene has a finite fold
    with np.errstate(invalid="ignore"):
        folds = np.log2(np.maximum(means.inside, least) / np.maximum(means.outside, least))
    is_negative = np.minimum(means.inside, means.outside) < -RARE * least  # beyond rounding
    return np.where(is_negative, np.nan, folds)


def unlogged(means: GroupMeans, base: float) -> GroupMeans:
    """From means of log(1 + x) back to the scale of x."""
    return means._replace(
        inside=np.expm1(means.inside.clip(0) * np.log(base)),
        outside=np.expm1(means.outside.clip(0) * np.log(base)),
    )


def _scanpy_fold(base: float, means: GroupMeans) -> Floats:
    """The `logfoldchanges` of `scanpy.tl.rank_genes_groups`, for values that are log(1 + x)."""
    means = unlogged(means, base)
    return np.log2((means.inside + SCANPY_OFFSET) / (means.outside + SCANPY_OFFSET))


def _is_centred(values: Floats) -> bool:
    """Whether most features have a mean near 0, or all samples have one spread about 0."""
    if not values.size:
        return False
    if _lies_about_zero(values):
        return True
    spreads = np.nanstd(values, axis=1)
    return bool(_lies_about_zero(values.T) and spreads.std() < RARE * spreads.mean())


def _lies_about_zero(values: Floats) -> bool:
    """Whether most columns have a mean that is 0 to within their spread, or within chance."""
    allowed = np.nanstd(values, axis=0) * max(1 / FAR, len(values) ** -0.5)
    return bool(np.mean(abs(np.nanmean(values, axis=0)) <= allowed) > 0.5)
