"""Random keys. A stream belongs to a unit of work, so no result depends on who runs it."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np

from spikefast._runtime.arrays import Floats

Seed: TypeAlias = (
    int
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | None
)


class Sampler(Protocol):
    def __call__(self, n_sim: int, key: int, workers: int = 1) -> Floats:
        """Draw replicates, one to a row. They depend on the 64-bit key, and not on the workers."""


class SpectrumSampler(Protocol):
    def __call__(self, n_sim: int, key: int, workers: int = 1) -> list[tuple[Floats, float]]:
        """Draw spectra: descending eigenvalues, to be padded to n, and a shift of all n."""


def root_seed(rng: Seed) -> int:
    """A whole number that, passed as `rng`, repeats the call. Other seeds are drawn from once."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**63))
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a seed that numpy.random accepts: {error}") from None


def stream_key(seed: int, *purpose: int) -> int:
    """The 64-bit key of one purpose, such as a stage."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1, np.uint64)[0])
