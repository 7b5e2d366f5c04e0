"""Known causes of variation, as the columns of a design."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._data.annotations import named_columns
from spikefast._data.dataset import Dataset
from spikefast._runtime.arrays import Floats, Ints

MOST_LEVELS = 2000
DEPENDENT = 1e-7  # a column of length 1 that the others leave less of is one of theirs


class Number(NamedTuple):
    """A covariate with one straight-line effect. Its column is (x - offset)/unit."""

    name: Any
    offset: float
    unit: float

    def encode(self, values: NDArray[Any]) -> Floats:
        try:
            numbers = values.astype(float)
        except ValueError:
            raise TypeError(f"the covariate {self.name!r} must hold numbers as before") from None
        return ((numbers - self.offset) / self.unit)[:, None]


class Factor(NamedTuple):
    """A covariate with an effect for each level, and a column of zeros and ones for each."""

    name: Any
    levels: NDArray[Any]

    def encode(self, values: NDArray[Any]) -> Floats:
        if values.dtype.kind == "f":
            values = self._spell(values)
        new = np.setdiff1d(values, self.levels)
        if len(new):
            raise ValueError(f"the covariate {self.name!r} has the new level {str(new[0])!r}")
        return (values[:, None] == self.levels).astype(float)

    def _spell(self, numbers: Floats) -> NDArray[Any]:
        """New samples may give 1.0 for the level "1" or "True"."""
        flags = {"False": "0", "True": "1"}
        levels = {flags.get(text, text).removesuffix(".0"): text for text in self.levels.tolist()}
        texts = [str(number).removesuffix(".0") for number in numbers.tolist()]
        return np.array([levels.get(text, text) for text in texts])


@dataclass(frozen=True, eq=False)
class Covariates:
    """How each covariate becomes columns, so that new samples can be treated alike."""

    codings: list[Number | Factor]
    kept: Ints
    """The columns that the mean and the other columns do not already span."""

    @classmethod
    def fit(cls, given: Any, data: Dataset, center: bool) -> tuple["Covariates", Floats]:
        """The coding, and its columns for these samples."""
        named = named_columns(given, data)
        codings = [_coding(name, values, center) for name, values in named.items()]
        columns = _encode(codings, named)
        kept = _independent_columns(columns, center)
        if len(kept) + center >= len(columns):
            raise ValueError(
                f"the covariates explain all {len(columns)} samples, and leave nothing to "
                "decompose. Is one of them a name or an id?"
            )
        return cls(codings, kept), columns[:, kept]

    def apply(self, given: Any, data: Dataset) -> Floats:
        """The columns for new samples."""
        named = named_columns(given, data)
        names = [coding.name for coding in self.codings]
        if set(named) != set(names):
            raise ValueError(f"covariates must be {names} as before, not {list(named)}")
        return _encode(self.codings, named)[:, self.kept]


def _coding(name: Any, values: NDArray[Any], center: bool) -> Number | Factor:
    if values.dtype.kind == "f":
        offset = float(np.median(values)) if center else 0.0
        return Number(name, offset, float(abs(values - offset).max()) or 1.0)
    levels = np.unique(values)
    if len(levels) > MOST_LEVELS:
        raise ValueError(
            f"the covariate {name!r} has {len(levels):,} levels, and at most {MOST_LEVELS:,} "
            "can be removed. Is it a name or an id?"
        )
    return Factor(name, levels)


def _encode(codings: list[Number | Factor], named: dict[Any, NDArray[Any]]) -> Floats:
    return np.hstack([coding.encode(named[coding.name]) for coding in codings])


def _independent_columns(columns: Floats, center: bool) -> Ints:
    """By QR with column pivoting, after any centring."""
    from scipy.linalg import qr

    lengths = np.linalg.norm(columns, axis=0)
    if center:
        columns = columns - columns.mean(axis=0)
    triangle, order = qr(columns / np.where(lengths > 0, lengths, 1), mode="r", pivoting=True)
    rank = np.count_nonzero(abs(triangle.diagonal()) > DEPENDENT)
    return np.sort(order[:rank])
