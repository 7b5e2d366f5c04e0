"""How steady the count of real coverage is.

"in the range" is the share of counts that stay in the whole table's range when a random twentieth
of the samples is dropped. "two seeds agree" is the share of pairs of seeds that give one count.
"""

import numpy as np

import spikefast as sf
from boards.counting import Rng
from boards.data import COVERAGE_GENES, coverage
from boards.markdown import print_table, with_mean

TRIALS = 20
KEPT_SAMPLES = 0.95


def share_in_range(data: np.ndarray, trials: int, rng: Rng) -> float:
    low, high = sf.count_spikes(data).n_spikes_range
    n_kept = round(KEPT_SAMPLES * len(data))
    is_inside = []
    for _ in range(trials):
        kept = rng.choice(len(data), n_kept, replace=False)
        is_inside.append(low <= sf.count_spikes(data[kept]).n_spikes <= high)
    return float(np.mean(is_inside))


def share_agreeing(data: np.ndarray, trials: int, rng: Rng) -> float:
    spectrum = sf.spectrum(data)
    agrees = []
    for seeds in rng.integers(2**32, size=(trials, 2)).tolist():
        first, second = (sf.count_spikes(spectrum, rng=seed).n_spikes for seed in seeds)
        agrees.append(first == second)
    return float(np.mean(agrees))


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows = {}
    for gene in COVERAGE_GENES:
        depths = coverage(gene)
        rows[gene] = [share_in_range(depths, trials, rng), share_agreeing(depths, trials, rng)]
    print_table(["gene", "in the range", "two seeds agree"], with_mean(rows))
