"""What the user knows of the samples, as checked columns in the order of the data's rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._data.dataset import Dataset
from spikefast._runtime.arrays import Mask
from spikefast._runtime.chunk import is_sparse
from spikefast._runtime.extras import require
from spikefast._runtime.text import some_of


def named_columns(given: Any, data: Dataset) -> dict[Any, NDArray[Any]]:
    """Each covariate's values in the samples' order: floats, or text for a factor."""
    if names := _names_in_obs(given, data):
        given = _from_obs(names, data)
    columns = columns_by_sample(given, data.shape[0], data.sample_names)
    return {name: _checked(name, column, data) for name, column in columns.items()}


def columns_by_sample(
    given: Any, n_samples: int, sample_names: Any, what: str = "covariates"
) -> dict[Any, Any]:
    """A table's columns in the samples' order, with their values as they were given."""
    columns = _split_into_columns(in_memory(given), sample_names, what)
    if not columns or any(len(column) != n_samples for column in columns.values()):
        raise ValueError(
            f"{what} must have a column, and one row for each of the {n_samples} samples"
        )
    return columns


def known_values(name: Any, column: Any) -> tuple[NDArray[Any], Mask]:
    """A column's values, as floats or text, and which samples they belong to.

    Missing values, infinities and blank text are left out.
    """
    is_known = ~_is_missing(name, column)
    values = _as_floats_or_text(name, column[is_known])
    is_text = values.dtype.kind == "U"
    is_valid = np.char.strip(values) != "" if is_text else np.isfinite(values)
    is_known[is_known] = is_valid
    return values[is_valid], is_known


def in_memory(table: Any) -> Any:
    """A DataFrame for the lazy `obs` of `anndata.experimental.read_lazy`. Others stay as given."""
    is_lazy_table = hasattr(table, "iloc") and hasattr(type(table), "to_memory")
    return table.to_memory() if is_lazy_table else table


def match_rows(frame: Any, sample_names: Any, what: str = "covariates") -> Any:
    """Rows go by name, in the index or else in the column that holds the samples' names.

    They go by position only if one side has no names but its row numbers.
    """
    if sample_names is None or np.array_equal(sample_names, frame.index):
        return frame
    pandas = require("pandas", extra="io")
    rows, wanted = frame.index.astype(str), pandas.Index(sample_names).astype(str)
    row_numbers = [str(i) for i in range(len(wanted))]
    is_numbered = row_numbers in (list(rows), list(wanted))
    missing = wanted[~wanted.isin(rows)]
    has_other_names = len(missing) > 0 and list(wanted) != row_numbers
    if has_other_names and (keys := _columns_of_names(frame, wanted, what, not is_numbered)):
        named = frame.drop(columns=keys).set_axis(frame[keys[0]].astype(str).array)
        return match_rows(named, sample_names, what)
    if len(missing) and is_numbered:
        return frame
    if len(missing):
        others = f", nor for {some_of(list(missing[1:]))}" if len(missing) > 1 else ""
        raise ValueError(
            f"{what} have no row for the sample {missing[0]!r}{others}. Their rows are "
            f"{some_of(list(rows), most=3)}. Columns of a file that are not samples can be left "
            "out with sample_columns= (--sample-columns)"
        )
    if is_numbered and len(rows) == len(wanted) and not rows.equals(wanted):
        raise ValueError(
            f"the data and the {what} have the same row numbers in different orders, so rows "
            f"could go by position or by number. Call .reset_index(drop=True) on both for the "
            "first, or .sort_index() on both for the second"
        )
    repeated = rows[rows.duplicated() & rows.isin(wanted)]
    if len(repeated):
        raise ValueError(f"{what} have several rows for the sample {repeated[0]!r}")
    return frame.set_axis(rows).loc[wanted]


def _columns_of_names(frame: Any, wanted: Any, what: str, takes_numbers: bool) -> list[Any]:
    """The columns that hold most of the samples' names, and more of them than the index does."""
    if frame.ndim != 2 or not frame.columns.is_unique:
        return []
    n_found = {
        name: wanted.isin(column.astype(str)).sum()
        for name, column in frame.items()
        if takes_numbers or column.dtype.kind not in "biuf"
    }
    most = max(n_found.values(), default=0)
    if 2 * most <= len(wanted) or most <= wanted.isin(frame.index.astype(str)).sum():
        return []
    keys = [name for name, count in n_found.items() if count == most]
    for other in keys[1:]:
        if not frame[other].astype(str).equals(frame[keys[0]].astype(str)):
            raise ValueError(
                f"{what} have the samples' names in both {keys[0]!r} and {other!r}. Make the "
                "right one the index, as name_column= of read_samples does"
            )
    return keys


def _names_in_obs(given: Any, data: Dataset) -> list[str]:
    """The columns of `obs` that are meant, if any. A text for each sample is otherwise a factor."""
    if isinstance(given, str):
        return [given]
    if not (isinstance(given, list | tuple) and all(isinstance(name, str) for name in given)):
        return []
    known = () if data.annotations is None else data.annotations.columns
    are_columns = len(set(given)) == len(given) and all(name in known for name in given)
    return list(given) if are_columns or len(given) != data.shape[0] else []


def _from_obs(names: list[str], data: Dataset) -> Any:
    if data.annotations is None:
        raise ValueError(
            f"covariates must have one row for each of the {data.shape[0]} samples. They can be "
            "names only for an AnnData"
        )
    if missing := [name for name in names if name not in data.annotations.columns]:
        raise ValueError(f"the covariate {missing[0]!r} is not a column of adata.obs")
    return in_memory(data.annotations[names])


def _split_into_columns(given: Any, sample_names: Any, what: str) -> dict[Any, Any]:
    """A DataFrame, Series, record array, Categorical, array or list, by name or by position."""
    if hasattr(given, "to_series") and hasattr(given, "dims"):  # a column of a lazy `obs`
        given = given.to_series()
    given = in_memory(given)
    if hasattr(given, "iloc"):
        frame = match_rows(given.to_frame() if given.ndim == 1 else given, sample_names, what)
        if not frame.columns.is_unique:
            raise ValueError(f"two {what} have the same name")
        return dict(frame.items())
    if isinstance(given, Mapping) or is_sparse(given):
        raise TypeError(f"{what} must be an array or a DataFrame, not a {type(given).__name__}")
    if hasattr(given, "categories"):
        return {0: given}
    table = np.asarray(given, dtype=None if hasattr(given, "dtype") else object)
    if table.dtype.names:
        return {name: np.atleast_1d(given[name]) for name in table.dtype.names}
    if table.ndim not in (1, 2):
        raise ValueError(f"{what} must be samples x {what}, not of shape {table.shape}")
    return dict(enumerate(table.T)) if table.ndim == 2 else {0: table}


def _checked(name: Any, column: Any, data: Dataset) -> NDArray[Any]:
    """One covariate, with no missing value."""
    values, is_known = known_values(name, column)
    if not is_known.all():
        sample = data.sample(int(np.argmin(is_known)))
        raise ValueError(f"the covariate {name!r} is missing or infinite for sample {sample!r}")
    return values


def _is_missing(name: Any, column: Any) -> NDArray[Any]:
    if column.dtype.kind in "mMc" or column.ndim != 1:
        raise _wrong_type(name, column.dtype)
    if hasattr(column, "isna"):
        return np.asarray(column.isna())
    is_missing = np.ma.getmaskarray(column) | (column != column)
    if column.dtype == object:
        is_missing |= [value is None for value in column]
    return is_missing


def _as_floats_or_text(name: Any, column: Any) -> NDArray[Any]:
    is_numeric = column.dtype.kind in "biuf"
    is_text = not is_numeric and any(isinstance(value, str | bytes) for value in column)
    is_factor = is_text or column.dtype.name == "category"
    try:
        values = np.asarray(column, None if is_numeric else object)
        return values.astype(str if is_factor else float)
    except (TypeError, ValueError):
        raise _wrong_type(name, "dates, lists or other objects") from None


def _wrong_type(name: Any, found: object) -> TypeError:
    return TypeError(
        f"the covariate {name!r} must hold real numbers or text, one for each sample, not {found}"
    )
