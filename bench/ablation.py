"""Print what each step of the default count earns, by switching it off. `make ablation` runs this.

    python bench/ablation.py [TRIALS [SEED]]

If SPIKEFAST_DATA names the folder of real data, the two boards in the folder "checks" beside it are
scored too. Every variant sees the same matrices.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from accuracy import NOISES, STRENGTHS
from scipy.signal import lfilter

import spikefast as sf

Case = tuple[np.ndarray, Any, dict[str, Any]]  # the data, the right count or counts, and options
RULE, PREPARE = "spikefast._spikes.calibrated.", "spikefast._decomposition.prepare."
NOISE, LOGS = "spikefast._decomposition.equalize.", "spikefast._matrix.transforms."
# What to replace, and with what. The rule's steps need only the spectrum.
STEPS = {
    "equal noise": (NOISE + "FEWEST_FEATURES", np.inf),
    "signal taken out of the noise levels": (NOISE + "_without_signal", lambda top, *_: top),
    "a sample's own component is its noise": (NOISE + "OWN_SHARE", 2),
    "depths from the logs": ("spikefast.kernels._loops.solve_shares", lambda _, guess, __: guess),
    "genes scaled down": (LOGS + "_gene_scales", lambda logged: np.ones(logged.shape[1])),
    "noise floors": (PREPARE + "noise_floor", lambda _: 0.0),
    "stricter later stages": (RULE + "LATER_STAGES", 0),
    "pull of close spikes": (RULE + "LARGEST_PULL", 0),
    "stricter far gaps": (RULE + "FREE_REACH", 10**6),
    "floor on the shape": (RULE + "FEWEST_NOISY_FEATURES", 0.01),
    "crowds": (RULE + "CROWD", 10**6),
}


def other_noises(rng: np.random.Generator) -> Iterator[Case]:
    for n, d, law in NOISES["other"]:
        for strengths in STRENGTHS.values():
            spikes = sf.simulate.spikes_of_strength(n, d, strengths, law)
            yield sf.simulate.spiked_gaussian(n, d, spikes, law, rng=rng), len(spikes), {}


def experiments(rng: np.random.Generator) -> Iterator[Case]:
    for k in 0, 3, 8:
        yield sf.simulate.coverage(522, 1978, k, rng=rng), k, {}
        yield sf.simulate.coverage(60, 700, k, rng=rng), k, {}
    for n, k in (6, 2), (12, 1), (30, 3), (90, 1):
        options = {"n_informative": 300 * (k > 1), "fold_change": 4, "depth_range": 30}
        yield sf.simulate.clustered_counts(n, 3000, k, **options, rng=rng).counts, k - 1, {}
    for sizes in (8, 4, 4, 4, 4), (6, 3, 3):
        centres = np.repeat(rng.standard_normal((len(sizes), 3000)), sizes, axis=0)
        noise = rng.standard_normal(centres.shape) * rng.lognormal(0, 0.1, (len(centres), 1))
        yield centres + noise, len(sizes) - 1, {}
    for n, d in (80, 700), (500, 200):
        yield rng.poisson(0.01, (n, d)), 0, {}
        yield lfilter([1], [1, -0.99], rng.standard_normal((n, d + 500)))[:, 500:], 0, {}


def boards(trials: int, seed: int) -> Iterator[tuple[str, list[list[bool]]]]:
    rng = np.random.default_rng(seed)
    if "SPIKEFAST_DATA" in os.environ:
        sys.path.append(str(Path(os.environ["SPIKEFAST_DATA"]).parent / "checks"))
        import noiseboard
        import scoreboard

        noises, rows = scoreboard.NOISES, []
        truths = (
            len(s) for _ in noises for s in scoreboard.STRENGTHS.values() for _ in range(4 * trials)
        )
        scoreboard.score(
            {"": lambda x: rows.append(verdicts(x, next(truths), {}))}, 4 * trials, seed
        )
        yield "scoreboard", rows
        cases = [(case, grouped) for case in noiseboard.CASES.values() for grouped in (False, True)]
        yield "noiseboard", [verdicts(*case(rng, grouped)) for case, grouped in cases * trials]
        genes = sorted(Path(os.environ["SPIKEFAST_DATA"]).glob("coverage/*.tsv.gz"))
        yield "real genes", [verdicts(sf.io.read_matrix(gene), range(2, 26), {}) for gene in genes]
    for name, draw, repeats in ("other noises", other_noises, 1), ("experiments", experiments, 2):
        yield name, [verdicts(*case) for _ in range(repeats * trials) for case in draw(rng)]


def verdicts(data: np.ndarray, truth: Any, options: dict[str, Any]) -> list[bool]:
    """Whether the count is right with every step, and then without each."""
    spectrum, right = sf.spectrum(data, **options), []
    is_plain = not (spectrum.notes or spectrum.noise_floor)  # then no step of preparing did a thing
    for step in None, *STEPS.values():
        with patch(*step) if step else nullcontext():
            is_same = is_plain or not step or step[0].startswith(RULE)
            found = spectrum if is_same else sf.spectrum(data, **options)
            right.append(sf.count_spikes(found, n_sim=1024).n_spikes in np.atleast_1d(truth))
    return right


def main(trials: int = 4, seed: int = 0) -> None:
    shares = {name: np.mean(rows, axis=0) for name, rows in boards(trials, seed)}
    print(f"| step | {' | '.join(shares)} |\n|{' --- |' * (1 + len(shares))}")
    print(f"| share right with every step | {' | '.join(f'{s[0]:.3f}' for s in shares.values())} |")
    for i, step in enumerate(STEPS, 1):
        print(f"| {step} | {' | '.join(f'{s[0] - s[i]:+.3f}' for s in shares.values())} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
