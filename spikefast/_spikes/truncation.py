"""What Lanczos's estimate of the unseen eigenvalues can show of a gap among them."""

import numpy as np

from spikefast._linalg.lanczos import WIDTH
from spikefast._linalg.spectrum import Spectrum

DEEPEST = 0.55  # of the rank: half is tested, and an unseen eigenvalue's place is only estimated
# A gap shows after about two steps of Lanczos over the angle that it spans. One of this size at
# the deepest stage must show.
SURE_GAP = 0.4
# Under this share of the largest unseen eigenvalue, that would take too many steps. White noise
# keeps over twice as much at the deepest stage, even in a square matrix.
RESOLVED = 0.045
DIP_SHARE, DIP_ERRORS = 0.9, 3  # a dip is under this share of the peak, by so many standard errors


def last_dip(spectrum: Spectrum) -> int:
    """The place at which the unseen eigenvalues' density last dips, or 0. That of noise never does.

    Lanczos resolves the density evenly in the angle whose cosine spans its nodes, to about pi over
    twice its steps. In that angle, noise grows steadily denser from its top to its middle.
    """
    if spectrum.unseen is None:
        return 0
    nodes, weights, _ = spectrum.unseen
    if not nodes[0] > nodes[-1]:
        return 0
    angles = np.arccos(2 * (nodes - nodes[-1]) / (nodes[0] - nodes[-1]) - 1)
    resolution = np.pi / 2 * WIDTH / len(nodes)
    grid = np.arange(0, np.pi, resolution / 2)
    density = np.exp(-0.5 * np.square((grid[:, None] - angles) / resolution)) @ weights
    peak = np.maximum.accumulate(density)
    standard_errors = np.sqrt((peak + density) * 2 / WIDTH)
    is_dip = DIP_SHARE * peak - density > DIP_ERRORS * standard_errors
    n_before = np.append(0, np.cumsum(weights))[np.searchsorted(angles, grid)]
    places = len(spectrum.eigenvalues) + n_before
    return round(places[is_dip & (places < DEEPEST * min(spectrum.size))].max(initial=0))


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
    nodes, weights, _ = spectrum.unseen
    places = len(spectrum.eigenvalues) + np.cumsum(weights) - weights
    tested = nodes[places < DEEPEST * min(spectrum.size)]
    return float(tested[-1] / tested[0]) if tested.any() else 1.0
