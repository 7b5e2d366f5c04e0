"""t(x, p) = E H(Binomial(x, p)) = sum over j = 1 .. x of (1 - (1 - p)^j)/j, term by term."""

import numpy as np
from scipy import special

from spikefast._runtime.arrays import Floats
from spikefast._runtime.chunk import Chunk
from spikefast._theory.thinning import LARGEST_SHARE


def _expected_logs(counts: Floats, share: float) -> Floats:
    p = min(share, LARGEST_SHARE)
    j = np.arange(1, min(counts.max(initial=0), 50 / p, 1e7) + 2)
    # Past the last term (1 - p)^j is nothing, and t rises as the harmonic number does.
    beyond = special.digamma(np.maximum(counts, j[-1]) + 1) - special.digamma(j[-1] + 1)
    terms = (1 - (1 - p) ** j) / j
    partial_sums = np.append(0, np.cumsum(terms))
    within = np.interp(counts, np.append(0, j), partial_sums)
    return (within + beyond) * (share / p)


def log_normalize(chunk: Chunk, shares: Floats) -> Floats:
    rows = np.split(chunk.values.astype(float), chunk.starts[1:-1])
    return np.concatenate(list(map(_expected_logs, rows, shares)))


def solve_shares(chunk: Chunk, guesses: Floats, target: float) -> Floats:
    from scipy.optimize import brentq

    def solve(row: Floats, guess: float) -> float:
        if not row.any():
            return guess
        return guess * np.exp(
            brentq(lambda x: _expected_logs(row, guess * np.exp(x)).sum() - target, -40, 40)
        )

    return np.array(
        list(map(solve, np.split(chunk.values.astype(float), chunk.starts[1:-1]), guesses))
    )
