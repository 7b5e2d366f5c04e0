from spikefast._runtime.arrays import Floats
from spikefast.kernels._reduction import Reduction

def simulate_rows(plan: Reduction, key: int, first_unit: int, leading: Floats) -> float: ...
