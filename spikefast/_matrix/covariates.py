"""Known causes of variation, as the columns of a design."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats, Ints
from spikefast._runtime.chunk import is_sparse
from spikefast._runtime.text import some_of

MOST_COLUMNS = 2000
DEPENDENT = 1e-7  # a column of length 1 that the others leave less of is one of theirs


@dataclass(frozen=True, eq=False)
class Covariates:
    """How each covariate becomes columns, so that new samples can be treated alike."""

    codings: dict[Any, Any]
    """By name: a factor's levels, or a number's (offset, unit)."""
    kept: Ints
    """The columns that the mean and the other columns do not already span."""

    @classmethod
    def fit(cls, given: Any, matrix: Matrix, center: bool) -> tuple["Covariates", Floats]:
        """The coding, and its columns for these samples."""
        from scipy.linalg import qr

        named = _named_columns(given, matrix)
        codings = {name: _coding(name, column, center) for name, column in named.items()}
        columns = _encoded(codings, named)
        free = columns - center * columns.mean(axis=0)
        lengths = np.linalg.norm(columns, axis=0)
        triangle, order = qr(free / np.where(lengths > 0, lengths, 1), mode="r", pivoting=True)
        kept = np.sort(order[: np.count_nonzero(abs(triangle.diagonal()) > DEPENDENT)])
        if len(kept) + center >= len(columns):
            raise ValueError(
                f"the covariates explain all {len(columns)} samples, and leave nothing to "
                "decompose. Is one of them a name or an id?"
            )
        return cls(codings, kept), columns[:, kept]

    def apply(self, given: Any, matrix: Matrix) -> Floats:
        named = _named_columns(given, matrix)
        if named.keys() != self.codings.keys():
            raise ValueError(
                f"covariates must be {list(self.codings)} as before, not {list(named)}"
            )
        return _encoded(self.codings, named)[:, self.kept]


def _named_columns(given: Any, matrix: Matrix) -> dict[Any, Any]:
    """Each covariate's values in the samples' order: floats, or text for a factor."""
    n = matrix.shape[0]
    if names := _as_names(given, matrix):
        if matrix.annotations is None:
            raise ValueError(
                f"covariates must have one row for each of the {n} samples. They can be names "
                "only for an AnnData"
            )
        if missing := [name for name in names if name not in matrix.annotations]:
            raise ValueError(f"the covariate {missing[0]!r} is not a column of adata.obs")
        given = matrix.annotations[names]
    if hasattr(given, "iloc"):
        frame = aligned(given.to_frame() if given.ndim == 1 else given, matrix)
        if not frame.columns.is_unique:
            raise ValueError("two covariates have the same name")
        columns = dict(frame.items())
    elif isinstance(given, Mapping) or is_sparse(given):
        raise TypeError(f"covariates must be an array or a DataFrame, not a {type(given).__name__}")
    elif fields := getattr(getattr(given, "dtype", None), "names", None):
        columns = {name: np.atleast_1d(given[name]) for name in fields}
    else:
        table = np.asarray(given, dtype=None if hasattr(given, "dtype") else object)
        if table.ndim not in (1, 2):
            raise ValueError(f"covariates must be samples x covariates, not of shape {table.shape}")
        columns = dict(
            enumerate(
                table.T if table.ndim == 2 else [given if hasattr(given, "categories") else table]
            )
        )
    if not columns or any(len(column) != n for column in columns.values()):
        raise ValueError(f"covariates must have a column, and one row for each of the {n} samples")
    return {name: _checked(name, column, matrix) for name, column in columns.items()}


def _as_names(given: Any, matrix: Matrix) -> list[str]:
    """The columns of `obs` that are meant, if any. A text for each sample is otherwise a factor."""
    if isinstance(given, str):
        return [given]
    if not (isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)):
        return []
    known = () if matrix.annotations is None else matrix.annotations
    are_columns = len(set(given)) == len(given) and all(name in known for name in given)
    return list(given) if are_columns or len(given) != matrix.shape[0] else []


def aligned(frame: Any, matrix: Matrix, what: str = "covariates") -> Any:
    """Rows go by name. They go by position only if one side has no names but its row numbers."""
    samples = matrix.sample_names
    if samples is None or samples.equals(frame.index):
        return frame
    rows, wanted = frame.index.astype(str), samples.astype(str)
    is_numbered = [str(i) for i in range(len(samples))] in (list(rows), list(wanted))
    if len(missing := wanted[~wanted.isin(rows)]):
        if is_numbered:
            return frame
        raise ValueError(
            f"{what} have no row for the sample {missing[0]!r}. "
            f"Their rows are {some_of(list(rows), most=3)}"
        )
    if is_numbered and len(rows) == len(wanted) and not rows.equals(wanted):
        raise ValueError(
            f"the data and the {what} have the same row numbers in different orders, so rows "
            f"could go by position or by number. Call .reset_index(drop=True) on both for the "
            "first, or .sort_index() on both for the second"
        )
    if len(repeated := rows[rows.duplicated() & rows.isin(wanted)]):
        raise ValueError(f"{what} have several rows for the sample {repeated[0]!r}")
    return frame.set_axis(rows).loc[wanted]


def _checked(name: Any, column: Any, matrix: Matrix) -> NDArray[Any]:
    complaint = f"the covariate {name!r} must hold real numbers or text, one for each sample"
    if column.dtype.kind in "mMc" or column.ndim != 1:
        raise TypeError(f"{complaint}, not {column.dtype}")
    boxed = column.dtype.kind not in "biuf"
    is_text = boxed and any(isinstance(value, str | bytes) for value in column)
    is_factor = is_text or column.dtype.name == "category"
    if hasattr(column, "isna"):
        is_missing = np.asarray(column.isna())
    else:
        is_missing = np.ma.getmaskarray(column) | (column != column)
        is_missing |= [value is None for value in column] if boxed else False
    if not is_missing.any():
        try:
            values = np.asarray(column, object if boxed else None)
            result = values.astype(str if is_factor else float)
        except (TypeError, ValueError):
            raise TypeError(f"{complaint}, not dates, lists or other objects") from None
        is_missing = np.char.strip(result) == "" if is_factor else ~np.isfinite(result)
    if is_missing.any():
        sample = matrix.sample(int(np.argmax(is_missing)))
        raise ValueError(f"the covariate {name!r} is missing or infinite for sample {sample!r}")
    return result


def _coding(name: Any, values: NDArray[Any], center: bool) -> Any:
    if values.dtype.kind == "f":
        offset = float(np.median(values)) * center
        return offset, float(abs(values - offset).max()) or 1.0
    if len(levels := np.unique(values)) > MOST_COLUMNS:
        raise ValueError(
            f"the covariate {name!r} has {len(levels):,} levels, and at most {MOST_COLUMNS:,} "
            "can be removed. Is it a name or an id?"
        )
    return levels


def _as_before(name: Any, values: NDArray[Any], coding: Any) -> NDArray[Any]:
    """Numbers may stand for a factor's levels, and the reverse."""
    if isinstance(coding, tuple):
        try:
            return values.astype(float)
        except ValueError:
            raise TypeError(f"the covariate {name!r} must hold numbers as before") from None
    if values.dtype.kind != "f":
        return values
    flags = {"False": "0", "True": "1"}
    spelt = {flags.get(level, level).removesuffix(".0"): level for level in coding.tolist()}
    texts = (str(value).removesuffix(".0") for value in values.tolist())
    return np.array([spelt.get(text, text) for text in texts])


def _encoded(codings: dict[Any, Any], named: dict[Any, Any]) -> Floats:
    columns = []
    for name, coding in codings.items():
        values = _as_before(name, named[name], coding)
        if isinstance(coding, tuple):
            columns.append((values - coding[0]) / coding[1])
        elif len(new := np.setdiff1d(values, coding)):
            raise ValueError(f"the covariate {name!r} has the new level {str(new[0])!r}")
        else:
            columns.append(values[:, None] == coding)
    return np.column_stack(columns).astype(float)
