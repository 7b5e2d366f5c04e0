import numpy as np
from numpy.typing import NDArray

from spikefast._runtime.arrays import Ints

class Stretches:
    def tally(self) -> Ints: ...

class Pileup:
    junctions: Stretches
    between: Stretches
    def __init__(
        self, windows: Ints, excluded: int, least_quality: int, wrong_strand: int
    ) -> None: ...
    def add_reads(
        self, next_read: int, stream: int, iterator: int, read: int, file: int, most: int
    ) -> int: ...
    def depths(self) -> NDArray[np.int32]: ...
