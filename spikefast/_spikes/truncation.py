"""What a truncated spectrum could hide from the default rule, and what it takes to rule that out.

Lanczos gives the leading eigenvalues to some accuracy, and an estimate of how the rest are spread.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikefast._decomposition.lanczos import WIDTH
from spikefast._decomposition.spectrum import Spectrum
from spikefast._runtime.arrays import Floats
from spikefast._spikes.calibrated import (
    CROWD,
    FAR_FACTOR,
    FOLLOWERS,
    FREE_REACH,
    LOOK_AHEAD,
    Crowd,
    find_crowd,
)
from spikefast._spikes.gap_null import gaps
from spikefast._spikes.result import SpikeCount
from spikefast._theory.tracy_widom import relative_scale

# Eigenvalues are first found to so many Tracy-Widom scales, which is under half of any threshold,
# or in a huge matrix to this share. Only those that are then in doubt are found better.
ROUGH, FINEST = 3, 0.004
UNSEEN_ERROR = 0.02  # of the unseen eigenvalues' variance, at about two standard errors
AFFORDABLE_ORDER = 10_000  # a whole spectrum then takes about a minute
# In a larger one, a sign of spikes is followed only this far. With far more cells than genes, the
# bulk takes the lumpy shape of the genes' own variances, and has dips that are no gaps.
DEEPEST_LEAD = 800
DEEPEST = 0.55  # of the rank: half is tested, and an unseen eigenvalue's place is only estimated
# A hidden gap shows after about two steps of Lanczos over the angle that it spans. With fewer steps
# than these, one in fifty runs of modest spikes was missed.
FEWEST_STEPS, SURE_GAP = 16, 0.4
# Under this share of the largest unseen eigenvalue, that would take too many steps. White noise
# keeps over twice as much at the deepest stage, even in a square matrix.
RESOLVED = 0.045


def first_slack(n: int, d: int) -> float:
    """The relative error to allow in the eigenvalues of an n x d matrix, until there is a doubt."""
    return max(ROUGH * relative_scale(n, d), FINEST)


def largest_doubt(result: SpikeCount, crowd: Crowd, errors: Floats) -> float:
    """The largest of the eigenvalues' relative errors that could change the count, or else 0.

    An eigenvalue can only be too low, which narrows its own gap and widens those above it.
    """
    count, values, stages = result.n_spikes, result.eigenvalues, result.stages
    if not (errors.any() and len(stages)):
        return 0.0
    blur = sliding_window_view(np.r_[errors, np.zeros(FOLLOWERS)], 1 + FOLLOWERS).max(axis=1)
    blur = blur[: len(stages)] * (np.arange(1, len(stages) + 1) >= count)
    is_close = abs(stages.eigenvalue - stages.threshold) < blur * stages.eigenvalue
    n_over, n_most = (np.count_nonzero(values * (1 + e) > crowd.edge) for e in (0, errors))
    may_crowd = n_over == count or n_most >= count + CROWD
    return float(np.r_[0, blur[is_close], errors[n_over : n_most * may_crowd]].max())


def n_needed(spectrum: Spectrum, count: int, n_over: int) -> int:
    """How many eigenvalues the spectrum must have, for the rest not to change the count."""
    if spectrum.n_exact_groups:
        return spectrum.n_exact_groups + LOOK_AHEAD
    if may_hide_a_gap(spectrum) and spectrum.order <= AFFORDABLE_ORDER:
        return spectrum.order
    # Where the estimate of the unseen is too rough to settle John's test, they must all be had.
    if n_over < count + CROWD <= find_crowd(spectrum, UNSEEN_ERROR).size:
        return spectrum.order if spectrum.order <= AFFORDABLE_ORDER else count + LOOK_AHEAD
    leads = n_over * (n_over >= count + CROWD), _unseen_gap(spectrum, count)
    furthest = max(
        [count, *(k for k in leads if spectrum.order <= AFFORDABLE_ORDER or k <= DEEPEST_LEAD)]
    )
    is_guess = furthest >= len(spectrum.eigenvalues)
    return furthest + LOOK_AHEAD + is_guess * furthest // 8


def _unseen_gap(spectrum: Spectrum, count: int) -> int:
    """About where the density of the unseen eigenvalues last dips, which that of noise never does.

    Lanczos resolves the density evenly in the angle whose cosine spans its nodes, to about pi over
    twice its steps. In that angle, noise grows steadily denser from its top to its middle.
    """
    if spectrum.unseen is None:
        return 0
    (nodes, weights), known = spectrum.unseen, len(spectrum.eigenvalues)
    steps = gaps(np.r_[spectrum.eigenvalues[count:], nodes[:FOLLOWERS]], FOLLOWERS)
    if len(steps) > FREE_REACH and steps[-FOLLOWERS:].max() > FAR_FACTOR * steps[:-FOLLOWERS].max():
        return known  # there is a gap just where the known ones end
    if not nodes[0] > nodes[-1]:
        return 0
    angles = np.arccos(2 * (nodes - nodes[-1]) / (nodes[0] - nodes[-1]) - 1)
    blur = np.pi / 2 * WIDTH / len(nodes)
    grid = np.arange(0, np.pi, blur / 2)
    density = np.exp(-0.5 * np.square((grid[:, None] - angles) / blur)) @ weights
    ranks = known + np.r_[0, np.cumsum(weights)][np.searchsorted(angles, grid)]
    peak = np.maximum.accumulate(density)
    is_dip = 0.9 * peak - density > 3 * np.sqrt((peak + density) * 2 / WIDTH)
    return round(ranks[is_dip & (ranks < DEEPEST * min(spectrum.size))].max(initial=0))


def steps_needed(spectrum: Spectrum) -> int:
    """Of Lanczos, for a SURE_GAP at the deepest stage to show among the unseen eigenvalues."""
    share = max(_deepest_share(spectrum), RESOLVED)
    return round(2 / SURE_GAP * (1 / share - 1) ** 0.5)


def may_hide_a_gap(spectrum: Spectrum) -> bool:
    """Whether the stages reach unseen eigenvalues too small for Lanczos to tell apart."""
    return _deepest_share(spectrum) < RESOLVED and not spectrum.has_no_noise


def _deepest_share(spectrum: Spectrum) -> float:
    """The last unseen eigenvalue that a stage tests, over the first. It is 1 if there is none."""
    if spectrum.unseen is None or not spectrum.rest_sum:
        return 1.0
    nodes, weights = spectrum.unseen
    ranks = len(spectrum.eigenvalues) + np.cumsum(weights) - weights
    tested = nodes[ranks < DEEPEST * min(spectrum.size)]
    return float(tested[-1] / tested[0]) if tested.any() else 1.0
