"""Checks of scalar arguments. Each returns the value, or raises an error that names it."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any, TypeVar

LARGEST_SIZE = 2**31 - 2  # LAPACK and the kernels count in 32 bits
MOST_VALUES = 10**9  # 8 GB
MOST_REPLICATES = 10**8

_Choice = TypeVar("_Choice")


def check_count(name: str, value: Any, least: int = 1, most: int = LARGEST_SIZE) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {value:,}")
    return int(value)


def check_dense_size(n_samples: int, n_features: int) -> tuple[int, int]:
    """The shape of a matrix that we are to form whole."""
    n, d = check_count("n_samples", n_samples), check_count("n_features", n_features)
    if n * d > MOST_VALUES:
        raise ValueError(
            f"a {n:,} x {d:,} matrix is too large to form: the limit is {MOST_VALUES:,} values"
        )
    return n, d


def check_between(name: str, value: Any, low: float, high: float, *, closed: bool = False) -> float:
    """A number in (low, high), or in (low, high] if `closed`."""
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (low < number < high or (closed and number == high)):
        limit = "finite" if high == inf else f"{'at most' if closed else 'under'} {high:g}"
        raise ValueError(f"{name} must be over {low:g} and {limit}, not {value}")
    return number


def check_positive(name: str, value: Any) -> float:
    return check_between(name, value, 0, inf)


def check_flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: _Choice, choices: Collection[object]) -> _Choice:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
