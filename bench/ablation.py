"""Print what each step of the default count earns, by switching it off. `make ablation` runs this.

Every variant sees the same matrices. A cell is the loss in the share of right counts, with its
standard error in brackets. It is 0 if no verdict changed, and blank if the step was not tried.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from boards import assayboard, experiments, noiseboard, rivals, scoreboard
from boards.counting import Case, Drawn
from boards.data import COVERAGE_GENES, coverage, has_real_data, print_source_of_margins, real_file
from boards.markdown import print_table

import spikefast as sf

SPIKES, PREPARE = "spikefast._spikes.", "spikefast._prepare."
# What to replace, and with what.
PREPARING_STEPS = {
    "samples weighted": (PREPARE + "sample_noise.FEWEST_FEATURES", np.inf),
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
    "noise floors": (PREPARE + "spectra.noise_floor", lambda _: 0.0),
}
RULE_STEPS = {
    "stricter later stages": (SPIKES + "search.LATER_STAGES", 0),
    "pull of close spikes": (SPIKES + "search.MOST_REPULSION", 0),
    "stricter far gaps": (SPIKES + "search.FREE_REACH", 10**6),
    "floor on the shape": (SPIKES + "calibrated.FEWEST_NOISY_FEATURES", 0.01),
    "crowds": (SPIKES + "crowd.FEWEST", 10**6),
    "never 0 for wide genes": (SPIKES + "crowd.FAR_WIDER", np.inf),
}
STEPS = PREPARING_STEPS | RULE_STEPS
SENSIBLE_COUNTS = range(2, 26)  # for real coverage, whose true count nobody knows


class Column(NamedTuple):
    name: str
    matrices: Iterable[Drawn]
    needs_preparing: bool = True
    """If not, only the rule's steps are tried, which leaves time for more matrices."""


def in_rounds(cases: Sequence[Case], n_rounds: int, seed: int) -> Iterator[Drawn]:
    rng = np.random.default_rng(seed)
    for _ in range(n_rounds):
        for case in cases:
            yield case(rng)


def with_and_without_groups(cases: Mapping[str, noiseboard.GroupedCase]) -> list[Case]:
    return [partial(case, grouped=grouped) for case in cases.values() for grouped in (False, True)]


def columns(trials: int, seed: int) -> Iterator[Column]:
    alike = list(scoreboard.CASES.values())
    yield Column("alike", in_rounds(alike, 4 * trials, seed), needs_preparing=False)
    others = [case for cell, case in rivals.CASES.items() if cell.group == "other"]
    yield Column("other noises", in_rounds(others, 2 * trials, seed), needs_preparing=False)
    yield Column("unlike", in_rounds(with_and_without_groups(noiseboard.CASES), trials, seed))
    yield Column("assays", in_rounds(with_and_without_groups(assayboard.CASES), trials, seed))
    yield Column("experiments", in_rounds(list(experiments.CASES.values()), 2 * trials, seed))

    if not has_real_data():
        print("Skipped the real genes and airway: SPIKEFAST_DATA is unset.\n")
        return
    yield Column("real genes", (Drawn(coverage(gene), SENSIBLE_COUNTS) for gene in COVERAGE_GENES))
    with np.load(real_file("designs/airway.npz")) as saved:
        yield Column("airway", [Drawn(saved["counts"], range(1, 8))])


def is_right(drawn: Drawn, spectrum: sf.Spectrum) -> bool:
    return drawn.accepts(sf.count_spikes(spectrum, n_sim=1024).n_spikes)


def verdicts(drawn: Drawn, steps: Iterable[str]) -> list[bool]:
    """Whether the count is right with every step, and then without each."""
    find_spectrum = partial(sf.spectrum, drawn.data, **drawn.options)
    spectrum = find_spectrum()
    found = [is_right(drawn, spectrum)]
    for step in steps:
        with patch(*STEPS[step]):
            found.append(is_right(drawn, spectrum if step in RULE_STEPS else find_spectrum()))
    return found


def describe_loss(losses: np.ndarray) -> str:
    """From each matrix's loss, which is 1, 0 or -1."""
    if not losses.any():
        return "0"
    return f"{losses.mean():+.3f} ({losses.std() / len(losses) ** 0.5:.3f})"


def cells(column: Column) -> dict[str, str]:
    """By the name of the row."""
    steps = STEPS if column.needs_preparing else RULE_STEPS
    found = np.array([verdicts(drawn, steps) for drawn in column.matrices], dtype=int)
    with_every_step, *without_each = found.T
    losses = dict.fromkeys(STEPS, "")
    for step, without in zip(steps, without_each, strict=True):
        losses[step] = describe_loss(with_every_step - without)
    share = f"{with_every_step.mean():.3f}"
    return {"matrices": str(len(found)), "share right with every step": share, **losses}


def main(trials: int, seed: int) -> None:
    print_source_of_margins()
    names, rows = [], defaultdict(list)
    for column in columns(trials, seed):
        names.append(column.name)
        for row, cell in cells(column).items():
            rows[row].append(cell)
    print_table(["step", *names], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    main(arguments.trials, arguments.seed)
