"""Print what each step of the default count earns, by switching it off. `make ablation` runs this.

Every variant sees the same matrices. A cell is the loss in the share of right counts.
"""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from unittest.mock import patch

import numpy as np
from boards import experiments, noiseboard, rivals, scoreboard
from boards.counting import Case, Drawn, Rng
from boards.data import COVERAGE_GENES, coverage, has_real_data, print_source_of_margins
from boards.markdown import print_table

import spikefast as sf

SPIKES, PREPARE = "spikefast._spikes.", "spikefast._prepare."
# What to replace, and with what.
STEPS = {
    "equal noise": (PREPARE + "sample_noise.FEWEST_FEATURES", np.inf),
    "signal taken out of the noise levels": (
        PREPARE + "sample_noise._without_signal",
        lambda sketch, *_: sketch.leading,
    ),
    "a sample's own component is its noise": (PREPARE + "sample_noise.OWN_SHARE", 2),
    "depths from the logs": ("spikefast.kernels._loops.solve_shares", lambda _, guess, __: guess),
    "features scaled": (
        PREPARE + "equalize._equalizing_factors",
        lambda noise, n, d: np.ones(d),
    ),
    "features' noise from the residuals": (PREPARE + "equalize.MAX_ITER", 1),
    "never 0 for wide genes": (SPIKES + "crowd.FAR_WIDER", np.inf),
    "noise floors": (PREPARE + "spectra.noise_floor", lambda _: 0.0),
    "stricter later stages": (SPIKES + "search.LATER_STAGES", 0),
    "pull of close spikes": (SPIKES + "search.MOST_REPULSION", 0),
    "stricter far gaps": (SPIKES + "search.FREE_REACH", 10**6),
    "floor on the shape": (SPIKES + "calibrated.FEWEST_NOISY_FEATURES", 0.01),
    "crowds": (SPIKES + "crowd.FEWEST", 10**6),
}
SENSIBLE_COUNTS = range(2, 26)  # for real coverage, whose true count nobody knows


def in_rounds(cases: Sequence[Case], n_rounds: int, rng: Rng) -> Iterator[Drawn]:
    for _ in range(n_rounds):
        for case in cases:
            yield case(rng)


def columns(trials: int, seed: int) -> Iterator[tuple[str, Iterable[Drawn]]]:
    """Each column's name and matrices."""
    rng = np.random.default_rng(seed)
    yield "alike", (case(rng) for case in scoreboard.CASES.values() for _ in range(4 * trials))

    rng = np.random.default_rng(seed)
    unlike = [
        partial(case, grouped=grouped)
        for case in noiseboard.CASES.values()
        for grouped in (False, True)
    ]
    yield "unlike", in_rounds(unlike, trials, rng)

    if has_real_data():
        yield "real genes", (Drawn(coverage(gene), SENSIBLE_COUNTS) for gene in COVERAGE_GENES)
    else:
        print("Skipped the real genes: SPIKEFAST_DATA is unset.\n")

    other_noises = [case for cell, case in rivals.CASES.items() if cell.group == "other"]
    yield "other noises", in_rounds(other_noises, trials, rng)
    yield "experiments", in_rounds(list(experiments.CASES.values()), 2 * trials, rng)


def is_right(drawn: Drawn) -> bool:
    spectrum = sf.spectrum(drawn.data, **drawn.options)
    return drawn.accepts(sf.count_spikes(spectrum, n_sim=1024).n_spikes)


def verdicts(drawn: Drawn) -> list[bool]:
    """Whether the count is right with every step, and then without each."""
    found = [is_right(drawn)]
    for target, replacement in STEPS.values():
        with patch(target, replacement):
            found.append(is_right(drawn))
    return found


def main(trials: int, seed: int) -> None:
    print_source_of_margins()
    shares = {}
    for name, matrices in columns(trials, seed):
        shares[name] = np.mean([verdicts(drawn) for drawn in matrices], axis=0)

    with_every_step, *without_each = np.column_stack(list(shares.values()))
    rows = {"share right with every step": with_every_step}
    for step, without in zip(STEPS, without_each, strict=True):
        rows[step] = [f"{loss:+.3f}" for loss in with_every_step - without]
    print_table(["step", *shares], rows, ".3f")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    main(arguments.trials, arguments.seed)
