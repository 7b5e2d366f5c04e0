"""The user's matrix: checked, never altered, and read a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spikefast._base.arrays import Floats, Ints
from spikefast._base.checks import LARGEST_SIZE
from spikefast._base.threads import spans

BLOCK_CELLS = 2**19  # 4 MiB of doubles

# read(samples, features, out) writes that block of a matrix into `out`.
BlockReader: TypeAlias = Callable[[slice, slice, Floats], object]


@dataclass(frozen=True)
class Table:
    """A samples x features array of real numbers, with its names if it had any."""

    values: NDArray[Any]
    sample_names: Any = None
    feature_names: Any = None

    def sample(self, i: int) -> Any:
        """A sample's name, or else its position."""
        return int(i) if self.sample_names is None else self.sample_names[i]

    def feature(self, j: int) -> Any:
        return int(j) if self.feature_names is None else self.feature_names[j]

    def row_blocks(self) -> list[slice]:
        return spans(len(self.values), BLOCK_CELLS // self.values.shape[1])

    def column_blocks(self) -> list[slice]:
        n, d = self.values.shape
        return spans(d, BLOCK_CELLS // 4 // n)

    def columns(self, features: slice | Ints) -> Floats:
        """A new array with these features as its rows."""
        return np.array(self.values[:, features].T, dtype=float, order="C")

    def refuse_cells(self, is_bad: Callable[[NDArray[Any]], Any], complaint: str) -> None:
        """Raise an error that gives the place of the first bad cell, if there is one."""
        for rows in self.row_blocks():
            if (bad := is_bad(self.values[rows])).any():
                i, j = np.unravel_index(np.argmax(bad), bad.shape)
                i += rows.start
                raise ValueError(
                    f"{complaint}: found {self.values[i, j]} "
                    f"at sample {self.sample(int(i))!r}, feature {self.feature(int(j))!r}"
                )

    def refuse_non_finite(self) -> None:
        if self.values.dtype.kind == "f":
            self.refuse_cells(np.isnan, "the data must not hold NaN (missing values)")
            self.refuse_cells(np.isinf, "the data must not hold infinite values (infinity)")


def as_table(data: Any) -> Table:
    """Check the type and shape of an array or DataFrame. The cells are checked as they are read."""
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise TypeError("the data must be a matrix of numbers, not text or a file name")
    if np.ma.is_masked(data):
        raise ValueError("the data must not hold masked (missing) values")
    is_frame = hasattr(data, "columns") and hasattr(data, "iloc")
    try:
        values = _frame_values(data) if is_frame else np.asarray(data)
    except ValueError as error:
        raise ValueError(f"the data must be a rectangular matrix of numbers: {error}") from None
    if values.ndim != 2:
        raise ValueError(
            f"the data must have 2 dimensions, samples x features, not {values.ndim} "
            f"(got {type(data).__name__} of shape {values.shape})"
        )
    if values.dtype == object and not any(isinstance(v, str | bytes) for v in values.flat):
        values = values.astype(float)
    if values.dtype.kind not in "biuf":
        kind = "text" if values.dtype.kind in "OUST" else values.dtype.name
        raise TypeError(f"the data must be numeric, with real numbers only, not {kind}")
    if len(values) < 2:
        raise ValueError(f"the data must have at least 2 samples (rows), not {len(values)}")
    if values.shape[1] == 0:
        raise ValueError("the data have no features (columns)")
    if max(values.shape) > LARGEST_SIZE:
        raise ValueError(f"a matrix may have at most {LARGEST_SIZE:,} samples or features")
    return Table(values, data.index, data.columns) if is_frame else Table(values)


def _frame_values(frame: Any) -> NDArray[Any]:
    values = frame.to_numpy()
    if values.dtype != object:
        return values
    for name, column in frame.items():
        if any(isinstance(cell, str) for cell in column):
            raise TypeError(f"the data must be numeric, but column {name!r} holds text")
    return frame.to_numpy(dtype=float, na_value=np.nan)
