"""Algorithm 1: the leading eigenvalues of pure noise."""

import numpy as np

from spikefast._runtime.arrays import Floats
from spikefast._runtime.checks import check_flag
from spikefast._runtime.kernel_checks import check_draw, check_leading, check_shape, check_simulated
from spikefast._runtime.streams import Sampler
from spikefast._runtime.threads import run_tasks, spans
from spikefast._theory.law import NoiseLaw, check_law
from spikefast.kernels._lanczos import simulate_rows
from spikefast.kernels._reduction import ROUGH_TOLERANCE, TOLERANCE, reduce_law
from spikefast.kernels._simd import LANES

LARGEST_ORDER = 10**6  # beyond it, single precision blurs the top eigenvalue's scatter


def null_sampler(
    law: NoiseLaw, n_samples: int, n_features: int, n_leading: int = 1, *, rough: bool = False
) -> Sampler:
    """Prepare to draw the top eigenvalues of Z'TZ/n, with T from the law and Z Gaussian.

    Parameters
    ----------
    law
        The law of the features' noise variances.
    n_samples, n_features
        The shape of the matrix.
    n_leading
        How many of the top eigenvalues each replicate gives.
    rough
        Whether they may be shifted by a twentieth of their scatter. That hardly moves the gaps
        between them, and is up to twice as fast.

    Returns
    -------
    callable
        `sample(n_sim, key, workers=1)` gives `n_sim` x `n_leading` eigenvalues. The same whole
        number `key` gives the same draws.

    References
    ----------
    Choi and Marron, "Estimation of the number of spikes using a generalized spike population model
    and application to RNA-seq data".

    Examples
    --------
    >>> import spikefast as sf
    >>> sample = sf.kernels.null_sampler(sf.PointMass(1.0), 30, 60)
    >>> sample(100, key=1).shape
    (100, 1)
    """
    n_samples, n_features = check_shape(n_samples, n_features)
    n_leading = check_leading(n_leading)
    if min(n_samples, n_features) > LARGEST_ORDER:
        raise ValueError(f"n_samples or n_features must be at most {LARGEST_ORDER:,}")
    tolerance = ROUGH_TOLERANCE if check_flag("rough", rough) else TOLERANCE
    plan = reduce_law(check_law(law), n_samples, n_features, n_leading, tolerance)
    # In rows of lanes: long enough to dwarf Python's cost, short enough to heed Ctrl-C.
    longest_task = max(1, 4096 // (n_leading * (plan.most_singles + 16)))

    def sample(n_sim: int, key: int, workers: int = 1) -> Floats:
        n_sim, key, workers = check_draw(n_sim, key, workers, n_leading)
        n_rows = -(-n_sim // LANES)
        leading = np.zeros((n_rows * LANES, n_leading))

        def simulate(rows: slice) -> None:
            simulate_rows(plan, key, rows.start, leading[rows.start * LANES : rows.stop * LANES])

        task = min(longest_task, max(4, -(-n_rows // workers)))
        run_tasks(simulate, spans(n_rows, task), workers)
        return check_simulated(leading[:n_sim])

    return sample
