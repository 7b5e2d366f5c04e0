"""How well `ifpca` finds clusters and their genes: on simulated counts, then on public data.

error  the share of samples misplaced, when told the number of classes
ARI    the adjusted Rand index, when not told it
genes  the share of the 50 best genes that are among the 50 best by an F test on the true classes

The trials and the seed apply only to the simulated counts.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

import spikefast as sf
from boards.agreement import adjusted_rand
from boards.counting import Rng
from boards.data import Labelled, labelled
from boards.markdown import print_table, with_mean

TRIALS = 10
N_BEST_GENES = 50
LEVEL = 0.05
COUNT_SETS = (
    "counts/mont",
    "counts/kidney1000",
    "counts/mouse",
    "counts/cellbench",
    "cells/pbmc",
    "cells/baron",
    "cells/deng",
    "cells/worm",
    "cells/rnamix",
)
MICROARRAYS = ("microarray/leukemia", "microarray/lymphoma", "microarray/lung1")
MICROARRAY_OPTIONS = {
    "classical PCA": {"screen": "ks", "n_genes": "all"},
    '`screen="ks"`': {"screen": "ks"},
    "the default": {},
}

Case = Callable[[Rng], sf.simulate.ClusteredCounts]


def simulated(kept_reads: list[float], depth_range: float, rng: Rng) -> sf.simulate.ClusteredCounts:
    """One group for each share of reads to keep. If there are two, 250 genes differ twofold."""
    n_groups = len(kept_reads)
    n_informative = 250 if n_groups > 1 else 0
    table = sf.simulate.clustered_counts(
        100,
        5000,
        n_groups,
        n_informative=n_informative,
        fold_change=2,
        depth_range=depth_range,
        rng=rng,
    )
    kept = np.array(kept_reads)[table.labels]
    return table._replace(counts=rng.binomial(table.counts, kept[:, None]))


CASES: Mapping[str, Case] = {
    "pure noise": partial(simulated, [1], 3),
    "pure noise, shallow and uneven": partial(simulated, [0.005], 30),
    "two groups, uneven depths": partial(simulated, [1, 1], 20),
    "two groups, tenfold apart in depth": partial(simulated, [1, 0.1], 3),
}


def error_rates(case: Case, trials: int, rng: Rng) -> list[float | str]:
    """Size, power and the share of false markers when K is given as 2; and the choice of K."""
    unchanged, changed, is_false_marker = [], [], []
    n_right = 0
    for _ in range(trials):
        counts, truth, is_informative = case(rng)
        result = sf.ifpca(counts, 2)
        unchanged.extend(result.pvalues[result.tested & ~is_informative] <= LEVEL)
        changed.extend(result.pvalues[is_informative] <= LEVEL)
        is_false_marker.extend(~is_informative[result.markers.gene])
        n_right += sf.ifpca(counts).n_clusters == len(set(truth))
    right_k = f"{n_right} of {trials}"
    if not changed:
        return [np.mean(unchanged), "", "", right_k]
    return [np.mean(unchanged), np.mean(changed), np.mean(is_false_marker), right_k]


def best_genes(data: Labelled) -> np.ndarray:
    """The genes with the largest share of their variance between the true classes."""
    depths = data.values.sum(axis=1, keepdims=True)
    scales = (np.median(depths) / depths).astype(np.float32)
    logs = np.log1p(data.values * scales, dtype=np.float32)
    logs -= logs.mean(axis=0)
    between = np.zeros(logs.shape[1])
    for name in np.unique(data.labels):
        members = logs[data.labels == name]
        between += np.square(members.sum(axis=0)) / len(members)
    total = np.square(logs).sum(axis=0) + 1e-9
    return np.argsort(-between / total)[:N_BEST_GENES]


def score_counts(data: Labelled) -> list[float]:
    """Error, ARI and genes."""
    told = sf.ifpca(data.values, len(set(data.labels)))
    not_told = sf.ifpca(data.values)
    shared_genes = np.intersect1d(best_genes(data), told.ranking[:N_BEST_GENES])
    return [
        sf.clustering_error(told.labels, data.labels),
        adjusted_rand(not_told.labels, data.labels),
        len(shared_genes) / N_BEST_GENES,
    ]


def score_microarray(data: Labelled) -> list[float]:
    """The error under each of MICROARRAY_OPTIONS."""
    errors = []
    for options in MICROARRAY_OPTIONS.values():
        result = sf.ifpca(data.values, len(set(data.labels)), **options)
        errors.append(sf.clustering_error(result.labels, data.labels))
    return errors


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rates = {name: error_rates(case, trials, rng) for name, case in CASES.items()}
    measures = [f"unchanged, p <= {LEVEL}", f"two-fold, p <= {LEVEL}", "false markers", "right K"]
    print_table(["simulated counts", *measures], rates, ".3f")

    scores = {name: score_counts(labelled(name)) for name in COUNT_SETS}
    print_table(["data", "error", "ARI", "genes"], with_mean(scores), ".3f")

    errors = {name: score_microarray(labelled(name)) for name in MICROARRAYS}
    print_table(["data", *MICROARRAY_OPTIONS], errors, ".3f")
