"""Finds empty and duplicated samples.

Each search sifts its suspects with a few values, then with more and more. Ordinary data are cleared
after a glance, so none costs a pass over the matrix.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Ints
from spikefast._runtime.chunk import BLOCK_VALUES, Chunk

FEWEST_IN_GROUP = 3  # a table that was appended to itself has every sample twice


def find_redundancy(matrix: Matrix) -> dict[str, Any]:
    """As keywords for a Spectrum."""
    rows = _comparable_rows(matrix)
    groups = [group for group in _equal_rows(rows) if rows[group[0]].any()]
    return {
        "empty_samples": tuple(map(matrix.sample, _empty_rows(rows))),
        "duplicated_samples": tuple(tuple(map(matrix.sample, group)) for group in groups),
    }


def are_groups(sizes: list[int], n_samples: int) -> bool:
    """Whether sets of identical samples are the data's structure, and not slips in making them."""
    n_distinct = n_samples - sum(sizes) + len(sizes)
    return 2 * sum(size >= FEWEST_IN_GROUP for size in sizes) > n_distinct


def identical_samples(matrix: Matrix) -> list[Ints]:
    return _equal_rows(_comparable_rows(matrix))


def _comparable_rows(matrix: Matrix) -> NDArray[Any]:
    if not (matrix.is_sparse or matrix.is_stored):
        return matrix.values
    # Two random sums stand for a row: equal rows give the same bits, and no others do.
    probes = np.random.default_rng(0).uniform(1, 2, (matrix.shape[1], 2))

    def sums(chunk: Chunk, _: slice) -> NDArray[Any]:
        if matrix.is_sparse:
            return chunk.as_matrix() @ probes
        return np.transpose([(chunk.toarray() * probe).sum(axis=1) for probe in probes.T])

    return matrix.once("fingerprints", lambda: np.concatenate(matrix.tiling.map_bands(sums)))


def _empty_rows(values: NDArray[Any]) -> Ints:
    suspects, probes = np.flatnonzero(values[:, -1] == 0), _Probes(values.shape[1])
    while columns := probes.next(len(suspects)):
        suspects = suspects[~values[suspects, columns].any(axis=1)]
    return suspects


def _equal_rows(values: NDArray[Any]) -> list[Ints]:
    """Groups of two or more identical rows, in order of their first."""
    # One column clears continuous data, and sorts far more quickly than rows do.
    _, labels, sizes = np.unique(values[:, -1], return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(sizes[labels] > 1)
    labels = labels[suspects]
    probes = _Probes(values.shape[1])
    while columns := probes.next(len(suspects)):
        block = np.ascontiguousarray(values[suspects, columns], dtype=float) + 0.0  # -0 becomes 0
        keys = np.column_stack([labels, block])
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
        widest = max(1, BLOCK_VALUES // 4 // n_suspects)
        if self.width == 0 and self.length > 64 and widest >= 8:
            self.width = 8
            return slice(self.length // 16, None, self.length // 8)
        self.width = min(max(32, 4 * self.width), widest)
        self.start += self.width
        return slice(self.start - self.width, self.start)
