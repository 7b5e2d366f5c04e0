"""Finds empty and duplicated samples, which add no dimension to the data.

Each search sifts its candidates with a few columns, then with more and more. Ordinary data are
cleared by the first few, so no search costs a pass over the matrix.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._data.dataset import Dataset
from spikefast._runtime.arrays import Ints
from spikefast._runtime.chunk import BLOCK_VALUES

FEWEST_IN_GROUP = 3  # a table that was appended to itself has every sample twice
FIRST_COLUMNS = 8  # spread over the matrix, since its first columns may all be empty


class Redundancy(NamedTuple):
    """How much of a matrix is constant, empty or repeated."""

    n_constant_features: int = 0
    n_empty_samples: int = 0
    duplicate_sizes: tuple[int, ...] = ()
    """The size of each set of identical samples, other than the empty ones."""

    @property
    def set_sizes(self) -> tuple[int, ...]:
        """The size of each set of identical samples, the empty ones included."""
        if self.n_empty_samples:
            return *self.duplicate_sizes, self.n_empty_samples
        return self.duplicate_sizes


def n_distinct_samples(set_sizes: Sequence[int], n_samples: int) -> int:
    return n_samples - sum(set_sizes) + len(set_sizes)


def are_true_groups(set_sizes: Sequence[int], n_samples: int) -> bool:
    """Whether sets of identical samples are the data's structure, and not slips in making them.

    They are if most of the distinct samples occur at least FEWEST_IN_GROUP times.
    """
    n_groups = sum(size >= FEWEST_IN_GROUP for size in set_sizes)
    return 2 * n_groups > n_distinct_samples(set_sizes, n_samples)


def empty_samples(data: Dataset) -> Ints:
    """The samples that are all zeros."""
    rows = data.fingerprints
    candidates = np.flatnonzero(rows[:, -1] == 0)
    sieve = _ColumnSieve(rows.shape[1])
    while columns := sieve.next(len(candidates)):
        candidates = candidates[~rows[candidates, columns].any(axis=1)]
    return candidates


def identical_samples(data: Dataset) -> list[Ints]:
    """Sets of two or more identical samples, in order of their first. Their gaps must match."""
    rows = data.fingerprints
    # One column clears continuous data, and sorts far more quickly than rows do.
    candidates, labels = _repeated(rows[:, -1])
    sieve = _ColumnSieve(rows.shape[1])
    while columns := sieve.next(len(candidates)):
        block = np.ascontiguousarray(rows[candidates, columns], dtype=float) + 0.0  # -0 becomes 0
        block[np.isnan(block)] = np.nan  # NaN has many patterns of bits
        keys = np.column_stack([labels, block])
        kept, labels = _repeated(keys.view(f"V{keys[0].nbytes}").ravel())
        candidates = candidates[kept]
    order = np.argsort(labels, kind="stable")
    sets = np.split(candidates[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted((members for members in sets if len(members)), key=lambda members: members[0])


def _repeated(keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """The places of the keys that occur more than once, and a label for each such key."""
    _, labels, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    places = np.flatnonzero(sizes[labels] > 1)
    return places, labels[places]


class _ColumnSieve:
    """Slices that cover range(length): a thin spread first, then wider and wider stretches."""

    def __init__(self, length: int) -> None:
        self.length, self.start, self.width = length, 0, 0

    def next(self, n_candidates: int) -> slice | None:
        if n_candidates == 0 or self.start >= self.length:
            return None
        widest = max(1, BLOCK_VALUES // 4 // n_candidates)
        if self.width == 0 and self.length > FIRST_COLUMNS**2 and widest >= FIRST_COLUMNS:
            self.width = FIRST_COLUMNS
            stride = self.length // FIRST_COLUMNS
            return slice(stride // 2, None, stride)
        self.width = min(4 * max(self.width, FIRST_COLUMNS), widest)
        self.start += self.width
        return slice(self.start - self.width, self.start)
