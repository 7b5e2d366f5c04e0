from typing import Any

from numpy.typing import ArrayLike, NDArray

from spikefast._runtime.arrays import Floats

def nb_distances(
    counts: ArrayLike,
    means: Floats,
    dispersions: Floats,
    n_sim: int,
    key: int,
    genes: ArrayLike,
    enough: int = 0,
) -> NDArray[Any]: ...
def nb_replicates(
    n_samples: int, mean: float, dispersion: float, n_rows: int, key: int
) -> tuple[Floats, Floats]: ...
