"""Rows and columns whose values show that they are not data."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.extras import require

AT_EACH_END = 12  # annotation stands before or after the samples, so only these are compared


def total_at_an_end(values: NDArray[Any]) -> int | None:
    """The place of a last or first row that sums up the others. A first takes more to show it."""
    if ends_in_total(values):
        return -1
    return 0 if values.shape[1] > 3 and ends_in_total(values[::-1]) else None


def ends_in_total(values: NDArray[Any], is_suspect: bool = False) -> bool:
    """Whether the last row is the others' sum or mean. It takes several to rule out chance."""
    if len(values) < 4:
        return False
    # A few columns clear most tables at once.
    for part in values[:, :4], values[:, :: 1 + values.shape[1] // 4], values:
        sums = np.nansum(part[:-1], axis=0)
        is_sum = np.allclose(sums, part[-1], rtol=1e-9, atol=0)
        is_mean = np.allclose(sums / (len(part) - 1), part[-1], rtol=1e-9, atol=0)
        if not (is_sum or is_mean):
            return False
    if not is_sum:  # one of several equal rows is their mean too
        return bool(np.count_nonzero(values[0] != values[-1]) >= 5)
    n_terms = np.nan_to_num(values[:-1]).any(axis=1).sum()
    return bool(n_terms >= (3 if values.shape[1] > 1 or is_suspect else 5))


def unlike_columns(
    values: NDArray[Any], names: list[str], doubtful: Collection[int], is_coverage: bool
) -> dict[int, str]:
    """The places of the columns that do not behave as samples do, and how each differs.

    Those with `doubtful` names are judged more strictly. In coverage only they are compared with
    the rest, since a sample of another shape is what the user is looking for.
    """
    some = values[:: 1 + len(values) // 300].astype(float)
    unlike = dict.fromkeys(_fractional_among_whole(some), "has fractions among whole numbers")
    places = range(len(names))
    compared = sorted({*places[:AT_EACH_END], *places[-AT_EACH_END:], *doubtful})
    are_named_alike = len({_first_word(names[k]) for k in compared}) == 1
    if not doubtful and (is_coverage or are_named_alike):
        return unlike

    ranks = require("pandas", extra="io").DataFrame(some[:, compared], columns=compared).rank()
    agreement = ranks.corr(min_periods=10).fillna(0)
    trusted = [k for k in compared if k not in doubtful]
    alike = _most_alike(some, agreement.loc[trusted, trusted])
    for k in doubtful if is_coverage else compared:
        others = [m for m in alike or trusted if m != k]
        if not others:
            continue
        is_among_them = min(others) < k < max(others)
        n_named_alike = sum(_first_word(names[m]) == _first_word(names[k]) for m in others)
        if k not in doubtful and (is_among_them or 4 * n_named_alike > len(others)):
            continue
        follows = not alike or agreement.loc[k, others].median() >= 0.5
        if cause := _how_unlike(some[:, k], some[:, others], follows, k in doubtful):
            unlike.setdefault(k, cause)
    return unlike


def _how_unlike(
    column: NDArray[Any], others: NDArray[Any], follows: bool, is_doubtful: bool
) -> str | None:
    column, others = np.nan_to_num(column), np.nan_to_num(others)
    if 2 * np.count_nonzero(column) <= len(column) or len(column) < (3 if is_doubtful else 10):
        return None
    if (np.diff(column) > 0).all() and not (np.diff(others.sum(axis=1)) >= 0).all():
        return "rises in every row, as a coordinate does"
    size = abs(column).mean() / (np.median(abs(others).mean(axis=0)) or 1)
    if max(size, 1 / size) > (50 if is_doubtful else 1000):
        return "is of another size"
    if not (column % 1).any() and 2 * np.count_nonzero(others % 1) > np.count_nonzero(others):
        return "has whole numbers among fractions"
    return None if follows else "does not follow the other columns"


def _fractional_among_whole(values: NDArray[Any]) -> list[int]:
    values = np.nan_to_num(values)
    n_fractions = np.count_nonzero(values != np.rint(values), axis=0)
    n_filled = np.count_nonzero(values, axis=0)
    is_whole = (n_fractions == 0) & (n_filled > 0)
    n_whole = np.count_nonzero(is_whole)  # counts may stand beside several other measures
    if len(values) < 3 or (5 if n_whole > 1 else 2) * n_whole < values.shape[1]:
        return []
    return np.flatnonzero(2 * n_fractions > n_filled).tolist()


def _most_alike(values: NDArray[Any], agreement: Any) -> list[int]:
    """The largest group of columns that agree on which features are high, as samples do."""
    if len(values) < 20 or agreement.empty:
        return []
    is_close = agreement > 0.7
    group = agreement.index[is_close.loc[is_close.sum().idxmax()]].tolist()
    is_large = len(group) >= 3 or (len(group) == 2 and len(agreement) <= 4)
    # Centred values have no high features, so there only the samples of one kind agree.
    return group if is_large and np.mean(values[:, group] < 0) < 0.25 else []


def _first_word(name: str) -> str:
    return re.split(r"[\W\d_]", name, maxsplit=1)[0]
