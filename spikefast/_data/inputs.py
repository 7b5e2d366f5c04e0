"""From whatever the user passes to a `Dataset`. Types and shapes are checked here, values later."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._data.dataset import Dataset
from spikefast._data.stores import Store, as_store
from spikefast._runtime.checks import LARGEST_SIZE
from spikefast._runtime.chunk import Chunk, canonical_rows, is_sparse
from spikefast._runtime.context import Context

SPARSE_SHARE = 0.15  # with fewer values that are not 0, even the Gram matrix is quicker from CSR
FEWEST_VALUES = 2**21  # a smaller array would not repay the conversion


def as_dataset(data: Any, context: Context, fewest_samples: int = 2) -> Dataset:
    """An array, sparse matrix, DataFrame, AnnData or Coverage. A Dataset changes only context."""
    if isinstance(data, Dataset):
        return data if data.context == context else replace(data, context=context)
    if hasattr(data, "obs_names") and hasattr(data, "X"):
        return annotated_dataset(data, data.X, context, fewest_samples)
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        values, samples, features = _frame_values(data), data.index, data.columns
    elif hasattr(data, "depths") and hasattr(data, "positions"):
        values, samples, features = data.depths, np.array(data.samples, object), data.positions
    else:
        values, samples, features = data, None, None
    values = checked_values(values, fewest_samples)
    return _sparse_if_quicker(Dataset(values, context, samples, features))


def annotated_dataset(adata: Any, layer: Any, context: Context, fewest_samples: int = 2) -> Dataset:
    """`X` or a layer of an AnnData."""
    values = checked_values(layer, fewest_samples)
    return _sparse_if_quicker(Dataset(values, context, adata.obs_names, adata.var_names, adata.obs))


def _sparse_if_quicker(data: Dataset) -> Dataset:
    """A large array that is nearly all zeros, as droplets are, is several times quicker as CSR."""
    n, d = data.shape
    is_large_array = isinstance(data.values, np.ndarray) and n * d >= FEWEST_VALUES
    if not is_large_array or data.context.backend != "fast":
        return data
    if np.count_nonzero(data.preview) > SPARSE_SHARE * data.preview.size:
        return data
    dtype = np.promote_types(data.values.dtype, np.float32)

    def compress(chunk: Chunk, _: slice) -> tuple[NDArray[Any], ...]:
        places = np.flatnonzero(chunk.values != 0)
        row_sizes = np.diff(np.searchsorted(places, chunk.starts))
        return chunk.values[places].astype(dtype), (places % d).astype(np.intc), row_sizes

    bands = data.tiling.map_bands(compress)
    values, columns, row_sizes = map(np.concatenate, zip(*bands, strict=True))
    starts = np.concatenate([[0], np.cumsum(row_sizes)])
    return replace(data, values=Chunk(values, starts, columns, d).as_matrix())


def checked_values(matrix: Any, fewest_samples: int = 2) -> Any:
    """A real array of two dimensions, a canonical CSR matrix, or a Store."""
    if isinstance(matrix, str | bytes) or hasattr(matrix, "__fspath__"):
        raise TypeError(
            "the data must be a matrix of numbers, not text or a file name: see io.read_matrix"
        )
    matrix = as_store(matrix)
    values = matrix if is_sparse(matrix) or isinstance(matrix, Store) else _dense_values(matrix)
    if values.ndim == 0 and values.dtype == object:
        raise TypeError(f"the data must be a matrix of numbers, not {type(matrix).__name__}")
    if values.ndim != 2:
        raise ValueError(
            f"the data must have 2 dimensions, samples x features, not {values.ndim} "
            f"(got {type(matrix).__name__} of shape {values.shape})"
        )
    if values.dtype.kind not in "biuf":
        kind = "text" if values.dtype.kind in "OUST" else values.dtype.name
        raise TypeError(f"the data must be numeric, with real numbers only, not {kind}")
    n, d = values.shape
    if n < fewest_samples:
        raise ValueError(f"the data must have at least {fewest_samples} samples (rows), not {n}")
    if d == 0:
        raise ValueError("the data have no features (columns)")
    if max(n, d) > LARGEST_SIZE:
        raise ValueError(f"a matrix may have at most {LARGEST_SIZE:,} samples or features")
    return canonical_rows(values) if is_sparse(values) else values


def _dense_values(matrix: Any) -> NDArray[Any]:
    if np.ma.is_masked(matrix):
        raise ValueError("the data must not hold masked (missing) values")
    try:
        values = np.asarray(matrix)
    except ValueError as error:
        raise ValueError(f"the data must be a rectangular matrix of numbers: {error}") from None
    if values.dtype != object or values.ndim != 2:
        return values
    if any(isinstance(value, np.datetime64 | np.timedelta64) for value in values.flat):
        raise TypeError("the data must be numeric, not dates or times")
    is_text = any(isinstance(value, str | bytes) for value in values.flat)
    return values if is_text else values.astype(float)


def refuse_non_numbers(frame: Any) -> None:
    for position, dtype in enumerate(frame.dtypes.to_numpy()):
        if dtype.kind not in "biufc":
            held = frame.iloc[:, position].dropna().astype(object)
            if kinds := {type(value) for value in held if not _is_number(value)}:
                kind = "text" if str in kinds else "dates or other things that are not numbers"
                name = frame.columns[position]
                raise TypeError(f"the data must be numeric, but column {name!r} holds {kind}")


def _frame_values(frame: Any) -> NDArray[Any]:
    values = frame.to_numpy()
    if values.dtype.kind not in "biuf":
        refuse_non_numbers(frame)
    return frame.to_numpy(dtype=float, na_value=np.nan) if values.dtype == object else values


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(
        value, str | np.datetime64 | np.timedelta64
    )
