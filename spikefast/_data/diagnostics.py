"""What was done to a matrix and noticed in it, for the user. No calculation reads any of it."""

from dataclasses import dataclass
from typing import Any

from spikefast._runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Samples go by name, or else by position."""

    settings: dict[str, Any]
    """The keywords that prepared the matrix."""
    notes: tuple[str, ...] = ()
    empty_samples: tuple[Any, ...] = ()
    duplicated_samples: tuple[tuple[Any, ...], ...] = ()
    noisy_samples: tuple[Any, ...] = ()
    sample_noise: Floats | None = None
    is_weighted: bool = False
    is_equalized: bool = False
    """Whether the samples were weighted, or the features scaled, by their noise."""
