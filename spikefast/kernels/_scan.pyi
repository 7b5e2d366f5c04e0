from spikefast._runtime.arrays import Floats, Ints

def scan_windows(
    residuals: Floats,
    weights: Floats,
    links: Floats,
    windows: Ints,
    smallest: float,
    cut: float,
    kept: float,
) -> Floats: ...
