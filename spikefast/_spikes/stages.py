"""What a counting rule hands back."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats, frozen
from spikefast._theory.law import NoiseLaw

Stages: TypeAlias = np.recarray[Any, Any]


class Verdict(NamedTuple):
    n_spikes: int
    stages: Stages
    noise: NoiseLaw
    at_limit: bool = False
    n_features: int | None = None
    """How many the law was fitted to, if not all."""


def stage_table(eigenvalues: Floats, threshold: ArrayLike, **columns: ArrayLike) -> Stages:
    """A record array with a row for each eigenvalue tested; `pandas.DataFrame` takes it."""
    size = len(eigenvalues)
    named = {
        "stage": np.arange(1, size + 1),
        "eigenvalue": eigenvalues,
        "threshold": threshold,
        **columns,
    }
    arrays = [np.broadcast_to(column, size) for column in named.values()]
    fields = [(name, array.dtype) for name, array in zip(named, arrays, strict=True)]
    return frozen(np.rec.fromarrays(arrays, dtype=fields))
