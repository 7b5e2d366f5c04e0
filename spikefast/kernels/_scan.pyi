from spikefast._runtime.arrays import Floats, Ints

def scan_windows(
    residuals: Floats,
    weights: Floats,
    links: Floats,
    windows: Ints,
    gains: Floats,
    smallest: Floats,
    cut: float,
    kept: float,
) -> Floats: ...
