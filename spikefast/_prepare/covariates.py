"""Known causes of variation, as the columns of a design."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spikefast._data.annotations import named_columns
from spikefast._data.dataset import Dataset
from spikefast._runtime.arrays import Floats, Ints, Mask

MOST_LEVELS = 2000
DEPENDENT = 1e-7  # a column of length 1 that the others leave less of is one of theirs
CONFOUNDED = 0.9  # of a covariate's variance: its effect then has ten times the usual variance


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

    given: Any
    """As the user gave them."""
    codings: list[Number | Factor]
    kept: Ints
    """The columns that the mean and the other columns do not already span."""
    contrasts: Floats
    """All columns x those kept. It turns the kept columns' effects into those of all, with a
    factor's summing to 0, so that it does not matter which level was dropped."""
    columns: Floats
    """The fitted samples x the kept columns."""
    batches: list[Ints]
    """For each factor with several levels, the level of each fitted sample."""
    confounded: list[Any]
    """The names of the covariates of which the others explain nearly all of some effect."""

    @classmethod
    def fit(cls, given: Any, data: Dataset, center: bool) -> "Covariates":
        named = named_columns(given, data)
        codings = [_coding(name, values, center) for name, values in named.items()]
        blocks = [coding.encode(named[coding.name]) for coding in codings]
        columns = np.hstack(blocks)
        centred = columns - columns.mean(axis=0) if center else columns
        lengths = np.linalg.norm(columns, axis=0)
        kept = _independent_columns(centred / np.where(lengths > 0, lengths, 1))
        if len(kept) + center >= len(columns):
            raise ValueError(
                f"the covariates explain all {len(columns)} samples, and leave nothing to "
                "decompose. Is one of them a name or an id?"
            )
        gram = centred.T @ centred
        owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return cls(
            given,
            codings,
            kept,
            contrasts=np.linalg.pinv(gram, 1e-12, hermitian=True) @ gram[:, kept],
            columns=columns[:, kept],
            batches=[block.argmax(axis=1) for block in blocks if block.shape[1] > 1],
            confounded=[
                coding.name
                for k, coding in enumerate(codings)
                if center and _largest_r2(gram, owners == k) > CONFOUNDED
            ],
        )

    def select_samples(self, samples: Ints) -> "Covariates":
        """For a table without its copies of samples, which spans the same columns."""
        batches = [levels[samples] for levels in self.batches]
        return replace(self, columns=self.columns[samples], batches=batches)

    def apply(self, given: Any, data: Dataset) -> Floats:
        """The columns for new samples."""
        named = named_columns(given, data)
        names = [coding.name for coding in self.codings]
        if set(named) != set(names):
            raise ValueError(f"covariates must be {names} as before, not {list(named)}")
        blocks = [coding.encode(named[coding.name]) for coding in self.codings]
        return np.hstack(blocks)[:, self.kept]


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


def _independent_columns(columns: Floats) -> Ints:
    """By QR with column pivoting. The columns had length 1 before they were centred."""
    from scipy.linalg import qr

    triangle, order = qr(columns, mode="r", pivoting=True)
    rank = np.count_nonzero(abs(triangle.diagonal()) > DEPENDENT)
    return np.sort(order[:rank])


def _largest_r2(gram: Floats, is_own: Mask) -> float:
    """The largest squared canonical correlation of some columns with the others."""
    if is_own.all():
        return 0.0
    own, others = _whitener(gram[is_own][:, is_own]), _whitener(gram[~is_own][:, ~is_own])
    correlations = np.linalg.svd(own.T @ gram[is_own][:, ~is_own] @ others, compute_uv=False)
    return float(correlations.max(initial=0)) ** 2


def _whitener(gram: Floats) -> Floats:
    """What turns columns with this Gram matrix into an orthonormal basis of their span."""
    squares, axes = np.linalg.eigh(gram)
    is_spanned = squares > DEPENDENT * squares[-1]
    return axes[:, is_spanned] / np.sqrt(squares[is_spanned])
