from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats

def nb_fit(counts: ArrayLike) -> tuple[Floats, Floats]: ...
