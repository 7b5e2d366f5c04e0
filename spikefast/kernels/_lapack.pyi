from spikefast._runtime.arrays import Floats

def add_gram_tile(
    block: Floats, by_rows: bool, gram: Floats, top: int, bottom: int, left: int, right: int
) -> None: ...

class Eigensystem:
    values: Floats
    def __init__(self, matrix: Floats) -> None: ...
    def vectors(self, count: int) -> Floats: ...
