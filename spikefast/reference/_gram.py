"""The smaller of XX' and X'X and its eigensystem, from a dense copy of X."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_dense_size


def smaller_gram(data: Floats) -> Floats:
    return data @ data.T if data.shape[0] <= data.shape[1] else data.T @ data


def dense_gram(
    read: Callable[[slice, slice, Floats], object], shape: tuple[int, int], workers: int
) -> Floats:
    data = np.empty(check_dense_size(*shape))
    read(slice(0, shape[0]), slice(0, shape[1]), data)
    return smaller_gram(data)


def sparse_gram(matrix: Any, workers: int) -> Floats:
    check_dense_size(*matrix.shape)
    return smaller_gram(matrix.toarray())


class Eigensystem:
    def __init__(self, matrix: Floats) -> None:
        values, vectors = np.linalg.eigh(matrix)
        self.values, self._vectors = values[::-1], vectors[:, ::-1]

    def vectors(self, count: int) -> Floats:
        return self._vectors[:, :count].copy()
