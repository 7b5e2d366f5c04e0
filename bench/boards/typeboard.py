"""Whether `ifpca` finds the groups when it is not told how many there are.

A simulated design is right if ARI and F1 are both at least 0.9, or, for one cloud, if there is one
cluster. Real sets have their authors' labels, which are only one of several fair answers, and no
batch is passed. "F1 in the tree" lets each type take its best match at any level.
"""

from collections.abc import Callable, Mapping

import numpy as np

import spikefast as sf
from boards.agreement import adjusted_rand, best_f1
from boards.counting import Rng
from boards.data import Labelled, labelled
from boards.markdown import print_table, with_mean

TRIALS = 10
GOOD_ENOUGH = 0.9
MOST_CLUSTERS = 100
BULK_DEPTH = 1e6
CELL_DEPTH = 4000
ATLASES = ("pbmc", "worm", "stimulated", "gut", "pdac", "starmap", "cbmc", "embryo")

Design = Callable[[Rng], Labelled]


def groups(
    sizes: list[int], fold: float, depth: float, drift: float = 0.0, n_genes: int = 2500
) -> Design:
    """Each group changes 4% of the genes. The first has a gradient, of sd `drift` in logs."""

    def draw(rng: Rng) -> Labelled:
        truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
        shape = (len(sizes) + 1, n_genes)  # a row for each group, and the last for the gradient
        is_changed = rng.random(shape) < 0.04
        directions = is_changed * rng.choice([-1.0, 1.0], shape)
        logs = rng.normal(0, 1.3, n_genes) + np.log(fold) * directions[truth]
        positions = drift * rng.standard_normal(len(truth)) * (truth == 0)
        logs += np.outer(positions, directions[-1])
        means = np.exp(logs)
        depths = depth * rng.lognormal(0, 0.3, (len(truth), 1))
        means *= depths / means.sum(axis=1, keepdims=True)
        return Labelled(rng.poisson(means * rng.gamma(12, 1 / 12, means.shape)), truth)

    return draw


CASES: Mapping[str, Design] = {
    "2 groups of 3": groups([3] * 2, 4, BULK_DEPTH),
    "3 groups of 3": groups([3] * 3, 4, BULK_DEPTH),
    "4 groups of 3": groups([3] * 4, 3, BULK_DEPTH),
    "6 groups of 2": groups([2] * 6, 4, BULK_DEPTH),
    "10 groups of 3": groups([3] * 10, 4, BULK_DEPTH),
    "groups of 30, 6 and 3": groups([30, 6, 3], 3, BULK_DEPTH),
    "one gradient, 16 samples": groups([16], 1, BULK_DEPTH, drift=0.5),
    "one gradient, 60 samples": groups([60], 1, BULK_DEPTH, drift=0.5),
    "one gradient, 2000 cells": groups([2000], 1, CELL_DEPTH, drift=0.5),
    "a gradient beside 3 types": groups([1500, 300, 300, 300], 4, CELL_DEPTH, drift=0.6),
    "70 types of 40": groups([40] * 70, 6, CELL_DEPTH),
    "12 cells among 15,000": groups([5000] * 3 + [12], 4, CELL_DEPTH, n_genes=1500),
}


def is_clustered_right(data: Labelled) -> bool:
    result = sf.ifpca(data.values)
    if len(set(data.labels)) == 1:
        return result.n_clusters == 1
    ari = adjusted_rand(result.labels, data.labels)
    f1 = best_f1([result.labels], data.labels)
    return min(ari, f1) >= GOOD_ENOUGH


def score_atlas(data: Labelled) -> list[float]:
    """ARI, F1 and F1 in the tree."""
    result = sf.ifpca(data.values)
    most = min(len(result.tree) + 1, MOST_CLUSTERS)
    levels = [result.cut(k) for k in range(1, most + 1)]
    return [
        adjusted_rand(result.labels, data.labels),
        best_f1([result.labels], data.labels),
        best_f1(levels, data.labels),
    ]


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    shares = {
        name: [np.mean([is_clustered_right(design(rng)) for _ in range(trials)])]
        for name, design in CASES.items()
    }
    print_table(["design", "right"], with_mean(shares))

    scores = {name: score_atlas(labelled(f"cells/{name}")) for name in ATLASES}
    print_table(["data", "ARI", "F1", "F1 in the tree"], with_mean(scores))
