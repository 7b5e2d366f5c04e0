"""The support of the limiting spectrum, by Lemma 2.1: it is what psi skips where psi rises."""

from collections.abc import Callable

import numpy as np

from spikefast._runtime.arrays import Floats, Mask
from spikefast._theory.psi import Psi


def turning_points(psi: Psi, has_gaps: bool, starts_at_zero: bool) -> Floats:
    """The zeros of psi', in order. Pair k maps to the two ends of the k-th interval of the support.

    psi's variances are positive. They are the law itself if it `has_gaps`, and else a quadrature.
    """
    lowest = _lowest_turn(psi, starts_at_zero)
    inner = _inner_turns(psi) if has_gaps else np.empty(0)
    return np.hstack([lowest, inner, psi.pole])


def _lowest_turn(psi: Psi, starts_at_zero: bool) -> Floats:
    """The zero under the law. psi'(0) = 1 - sum(mass) gives its sign."""
    total, least = psi.masses.sum(), psi.variances[:1]
    if total > 1 + 1e-12:
        ends = np.log(least * 1e-13), np.log(psi.variances[-1:] * total**0.5)
        return -np.exp(_bisect(lambda x: psi.slope(-np.exp(x)) > 0, *ends))
    if total > 1 - 1e-12 or starts_at_zero:
        return np.zeros(1)
    return _bisect(lambda a: psi.slope(a) < 0, np.zeros(1), least)


def _inner_turns(psi: Psi) -> Floats:
    """psi' is concave between two atoms, so it has two zeros there or none."""
    t = psi.variances
    pull = np.cbrt(psi.masses) * np.cbrt(t) ** 2
    is_wide = np.diff(t) > (pull[:-1] + pull[1:]) ** 1.5  # else those two alone close the gap
    left, right = t[:-1][is_wide], t[1:][is_wide]
    bend = Psi(t, psi.masses / t)  # its sum of cubes is psi''/2
    peak = _bisect(lambda a: bend.ratio_sums(a, 3) < 0, left, right)
    is_open = psi.slope(peak) > 0
    left, peak, right = left[is_open], peak[is_open], right[is_open]
    opens = _bisect(lambda a: psi.slope(a) > 0, left, peak)
    closes = _bisect(lambda a: psi.slope(a) < 0, peak, right)
    return np.column_stack([opens, closes]).ravel()


def _bisect(is_past: Callable[[Floats], Mask], low: Floats, high: Floats) -> Floats:
    """psi is flat at a turn, so 40 halvings give its value to full precision."""
    for _ in range(40):
        middle = (low + high) / 2
        past = is_past(middle)
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return (low + high) / 2
