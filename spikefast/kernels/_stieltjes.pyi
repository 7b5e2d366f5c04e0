from numpy.typing import ArrayLike

from spikefast._runtime.arrays import Floats

def sample_stieltjes(eigenvalues: ArrayLike, n_samples: int, points: ArrayLike) -> Floats: ...
def sample_psi(
    eigenvalues: ArrayLike, n_samples: int, alphas: ArrayLike, upper: bool = True
) -> Floats: ...
