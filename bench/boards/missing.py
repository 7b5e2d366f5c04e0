"""Hide a tenth of a real matrix at random: does the count hold, and how near is `denoised()`?

The rival is scikit-learn's KNNImputer at its defaults. Errors are root mean squares at the hidden
places, and times are of the processor, for `pca` and `denoised` together.
"""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.impute import KNNImputer

import spikefast as sf
from boards.data import coverage, labelled, real_file
from boards.markdown import print_table

TRIALS = 5
HIDDEN = 0.1


def matrices() -> Iterator[tuple[str, np.ndarray]]:
    yield "kidney1000", np.log2(labelled("counts/kidney1000").values + 1.0)
    for name in "leukemia", "lymphoma", "lung1":
        yield name, labelled(f"microarray/{name}").values.astype(float)
    with np.load(real_file("assays/mtbls79.npz")) as saved:
        yield "mtbls79", np.log2(saved["counts"].astype(float, order="C"))
    for gene in "CDKN2A", "KEAP1", "FTL":
        yield gene, np.log10(coverage(gene) + 1.0)


def trial(whole: np.ndarray, rng: np.random.Generator) -> list[float]:
    """The count, the two errors, and the two times."""
    is_hidden = (rng.random(whole.shape) < HIDDEN) & ~np.isnan(whole)
    data = np.where(is_hidden, np.nan, whole)
    start = time.process_time()
    result = sf.pca(data, transform=None)
    ours = result.denoised()
    middle = time.process_time()
    theirs = KNNImputer(keep_empty_features=True).fit_transform(data)
    end = time.process_time()
    errors = [np.sqrt(np.mean((filled - whole)[is_hidden] ** 2)) for filled in (ours, theirs)]
    return [result.count.n_spikes, *errors, middle - start, end - middle]


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows = {}
    for name, whole in matrices():
        count = sf.count_spikes(whole, transform=None)
        low, high = count.n_spikes_range
        counts, *figures = np.transpose([trial(whole, rng) for _ in range(trials)])
        rows[name] = [
            f"{count.n_spikes} ({low} to {high})",
            f"{counts.min():.0f} to {counts.max():.0f}",
            np.mean((low <= counts) & (counts <= high)),
            *np.mean(figures, axis=1),
        ]
    header = ["count", "with gaps", "in range", "error", "KNN's error", "seconds", "KNN's seconds"]
    print_table(["data", *header], rows, ".3f")
