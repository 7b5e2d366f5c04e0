"""Finds empty and duplicated samples, and constant features.

Each search sifts its suspects with a few cells, then with more and more. Ordinary data are cleared
after a glance, so none costs a pass over the matrix.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._matrix.matrix import Table
from spikefast._runtime.arrays import Ints
from spikefast._runtime.blocks import BLOCK_CELLS, is_sparse


def find_redundancy(table: Table, center: bool) -> dict[str, Any]:
    """As keywords for a Spectrum. Without centring, only a zero feature counts as constant."""
    values = table.values
    if is_sparse(values):
        # Two random sums stand for a row: equal rows give the same bits, and no others do.
        rows = values @ np.random.default_rng(0).uniform(1, 2, (values.shape[1], 2))
        low, high = table.column_ranges()
        n_constant = int(np.count_nonzero((low == high) & (center | (high == 0))))
    else:
        rows, n_constant = values, len(flat_rows(values.T, values[0] if center else 0))
    groups = [group for group in equal_rows(rows) if rows[group[0]].any()]
    return {
        "empty_samples": tuple(map(table.sample, flat_rows(rows))),
        "duplicated_samples": tuple(tuple(map(table.sample, group)) for group in groups),
        "n_constant_features": n_constant,
    }


def flat_rows(values: NDArray[Any], levels: NDArray[Any] | int = 0) -> Ints:
    """The rows whose every cell equals the row's level."""
    levels = np.broadcast_to(levels, len(values))
    suspects = np.flatnonzero(values[:, -1] == levels)
    probes = _Probes(values.shape[1])
    while columns := probes.next(len(suspects)):
        suspects = suspects[(values[suspects, columns] == levels[suspects, None]).all(axis=1)]
    return suspects


def equal_rows(values: NDArray[Any]) -> list[Ints]:
    """Groups of two or more identical rows, in order of their first."""
    suspects, labels = np.arange(len(values)), np.zeros(len(values), np.intp)
    probes = _Probes(values.shape[1])
    while columns := probes.next(len(suspects)):
        cells = np.ascontiguousarray(values[suspects, columns], dtype=float) + 0.0  # -0 becomes 0
        keys = np.column_stack([labels, cells])
        _, labels, sizes = np.unique(
            keys.view(f"V{keys[0].nbytes}").ravel(), return_inverse=True, return_counts=True
        )
        shared = sizes[labels] > 1
        suspects, labels = suspects[shared], labels[shared]
    order = np.argsort(labels, kind="stable")
    groups = np.split(suspects[order], np.flatnonzero(np.diff(labels[order])) + 1)
    return sorted((group for group in groups if len(group)), key=lambda group: group[0])


class _Probes:
    """Slices that cover range(length): a thin spread first, then wider and wider stretches."""

    def __init__(self, length: int) -> None:
        self.length, self.start, self.width = length, 0, 0

    def next(self, n_suspects: int) -> slice | None:
        if n_suspects == 0 or self.start >= self.length:
            return None
        widest = max(1, BLOCK_CELLS // 4 // n_suspects)
        if self.width == 0 and self.length > 64 and widest >= 8:
            self.width = 8
            return slice(self.length // 16, None, self.length // 8)
        self.width = min(max(32, 4 * self.width), widest)
        self.start += self.width
        return slice(self.start - self.width, self.start)
