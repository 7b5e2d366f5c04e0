"""Hide a tenth of a real matrix at random: does the count hold, and how near is `denoised()`?

The count is of the matrix as a user would pass it, with no options. The filling is of its logs, so
that scikit-learn's KNNImputer, at its defaults, can be given the same values. Errors are root mean
squares at the hidden places, and times are of the processor, for `pca` and `denoised` together.
"""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.impute import KNNImputer

import spikefast as sf
from boards.counting import Rng
from boards.data import coverage, labelled, real_file
from boards.markdown import print_table

TRIALS = 5
HIDDEN = 0.1


def matrices() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each one's name, its values as they come, and those that are filled."""
    for name in "kidney1000", "mouse":
        counts = labelled(f"counts/{name}").values
        yield name, counts, np.log2(counts + 1.0)
    for name in "leukemia", "lymphoma", "lung1":
        values = labelled(f"microarray/{name}").values
        yield name, values, values
    for name in "mtbls79", "ubilength":
        with np.load(real_file(f"assays/{name}.npz")) as saved:
            intensities = saved["counts"].astype(float, order="C")
        yield name, intensities, np.log2(intensities)
    for gene in "CDKN2A", "KEAP1", "FTL":
        depths = coverage(gene)
        yield gene, depths, np.log10(depths + 1.0)


def with_gaps(whole: np.ndarray, rng: Rng) -> np.ndarray:
    return np.where(rng.random(whole.shape) < HIDDEN, np.nan, whole)


def print_counts(trials: int, rng: Rng) -> None:
    rows, shares = {}, []
    for name, whole, _ in matrices():
        complete = sf.count_spikes(whole)
        low, high = complete.n_spikes_range
        counts = [sf.count_spikes(with_gaps(whole, rng)).n_spikes for _ in range(trials)]
        shares.append(np.mean([low <= count <= high for count in counts]))
        rows[name] = [
            f"{complete.n_spikes} ({low} to {high})",
            f"{min(counts)} to {max(counts)}",
            shares[-1],
        ]
    print_table(["data", "count (range)", "with gaps", "in range"], rows)
    print(f"The share of counts in the range is {np.mean(shares):.2f}.\n")


def filling(whole: np.ndarray, rng: Rng) -> list[float]:
    """The two errors, and the two times."""
    data = with_gaps(whole, rng)
    start = time.process_time()
    ours = sf.pca(data, transform=None).denoised()
    middle = time.process_time()
    theirs = KNNImputer(keep_empty_features=True).fit_transform(data)
    end = time.process_time()
    is_hidden = np.isnan(data) & ~np.isnan(whole)
    errors = [np.sqrt(np.mean((filled - whole)[is_hidden] ** 2)) for filled in (ours, theirs)]
    return [*errors, middle - start, end - middle]


def print_fillings(trials: int, rng: Rng) -> None:
    rows = {
        name: np.mean([filling(logs, rng) for _ in range(trials)], axis=0)
        for name, _, logs in matrices()
    }
    print_table(["data", "error", "KNN's error", "seconds", "KNN's seconds"], rows, ".3f")


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    print_counts(trials, rng)
    print_fillings(trials, rng)
