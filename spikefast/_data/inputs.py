"""From whatever the user passes to a `Dataset`. Types and shapes are checked here, values later."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spikefast._data.dataset import Dataset
from spikefast._data.stores import Store, as_store
from spikefast._runtime.chunk import Chunk
from spikefast._runtime.context import Context
from spikefast._runtime.matrix_checks import check_type_and_shape, checked_matrix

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
    data = Dataset(values, context, adata.obs_names, adata.var_names, adata.obs)
    return _sparse_if_quicker(replace(data, log_base=_log_base(adata)))


def _log_base(adata: Any) -> float | None:
    """The base that `scanpy.pp.log1p` recorded. It does not record which layer it logged."""
    record = getattr(adata, "uns", {}).get("log1p")
    if not isinstance(record, Mapping):
        return None
    return float(record.get("base") or np.e)


def _sparse_if_quicker(data: Dataset) -> Dataset:
    """A large array that is nearly all zeros, as droplets are, is several times quicker as CSR."""
    n, d = data.shape
    is_large_array = isinstance(data.values, np.ndarray) and n * d >= FEWEST_VALUES
    if not is_large_array or data.context.backend != "fast":
        return data
    if np.count_nonzero(data.preview) > SPARSE_SHARE * data.preview.size:
        return data
    if data.has_nan:  # only dense data may have missing values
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
    matrix = as_store(matrix)
    if not isinstance(matrix, Store):
        return checked_matrix(matrix, fewest_samples)
    check_type_and_shape(matrix, fewest_samples, given_as=type(matrix))
    return matrix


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
    if values.dtype == object:
        return frame.to_numpy(dtype=object, na_value=np.nan).astype(float)
    return values


def _is_number(value: Any) -> bool:
    return hasattr(value, "__float__") and not isinstance(
        value, str | np.datetime64 | np.timedelta64
    )
