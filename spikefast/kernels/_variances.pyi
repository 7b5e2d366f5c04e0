from spikefast.kernels.reduction import Reduction

class Variances:
    def __init__(self, plan: Reduction) -> None: ...
