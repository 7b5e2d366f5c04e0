"""The array types, and the ways into and out of them."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Complexes: TypeAlias = NDArray[Any]  # numpy's stubs lose the type in mixed arithmetic
Ints: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = np.recarray[Any, Any]

_Array = TypeVar("_Array", bound=NDArray[Any])


def real_vector(name: str, values: Any) -> Floats:
    """A copy in double precision of a list of real numbers that is not empty."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} must not be masked (missing)")
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be real numbers, not text or {array.dtype.name}")
    if array.ndim != 1 or len(array) == 0:
        raise ValueError(f"{name} must be one-dimensional and not empty: got {array.shape}")
    return array.astype(float)


def frozen(array: _Array) -> _Array:
    """Make an array of our own read-only."""
    array.flags.writeable = False
    return array


def records(columns: dict[str, Any]) -> Records:
    """A read-only table, which `pandas.DataFrame` takes."""
    arrays = [np.asarray(column) for column in columns.values()]
    fields = [(name, array.dtype) for name, array in zip(columns, arrays, strict=True)]
    return frozen(np.rec.fromarrays(arrays, dtype=fields))
