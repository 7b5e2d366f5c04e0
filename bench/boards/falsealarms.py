"""How often the count finds a spike in two kinds of noise that make gaps of their own."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy.signal import lfilter

from boards.counting import Case, Drawn, Rng, is_counted_right
from boards.markdown import print_table

TRIALS = 100
BURN_IN = 500


def rare_events(n: int, d: int, rng: Rng) -> Drawn:
    """Poisson counts of mean 0.01."""
    return Drawn(rng.poisson(0.01, (n, d)), 0)


def smooth_noise(n: int, d: int, rng: Rng) -> Drawn:
    """Neighbouring features have autocorrelation 0.99."""
    series = lfilter([1], [1, -0.99], rng.standard_normal((n, BURN_IN + d)))
    return Drawn(series[:, BURN_IN:], 0)


CASES: Mapping[str, Case] = {
    "rare events, 80 x 700": partial(rare_events, 80, 700),
    "smooth noise, 80 x 700": partial(smooth_noise, 80, 700),
    "rare events, 500 x 200": partial(rare_events, 500, 200),
    "smooth noise, 500 x 200": partial(smooth_noise, 500, 200),
}


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows = {}
    for name, case in CASES.items():
        n_alarms = sum(not is_counted_right(case(rng)) for _ in range(trials))
        rows[name] = [f"{n_alarms} of {trials}"]
    print_table(["noise", "false alarms"], rows)
