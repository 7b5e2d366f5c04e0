"""Whether the scores of `pca(data, covariates=...)` are safe to use.

As hidden factors: real samples of one population get a made-up condition, which is passed as a
covariate. Every gene is then tested for the condition, by least squares beside the scores.

As a map of cells: "mixing" is the share of a cell's neighbours that come from other batches, over
what chance would give within its type, so 1 is ideal. "purity" is the share of its own type.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import spatial, stats

import spikefast as sf
from boards.counting import Rng
from boards.data import labelled
from boards.markdown import print_table

TRIALS = 20
CHANGED_GENES = 0.1
KEPT_READS = 2**-0.8  # of a changed gene, in the condition in which it is lower
N_NEIGHBOURS = 20
BATCHED_SETS = ("cells/stimulated", "cells/embryo", "cells/baron")
FACTOR_MEASURES = ("false hits", "runs with over 5", "false share", "power", "power, no factors")


class Experiment(NamedTuple):
    condition: np.ndarray  # 0 or 1 for each sample
    null: np.ndarray  # counts on which the condition has no effect
    planted: np.ndarray  # the same, with an effect on some genes
    is_changed: np.ndarray  # those genes


@cache
def cohort() -> np.ndarray:
    """The well-expressed genes of one population."""
    counts, populations, _ = labelled("counts/mont")
    counts = counts[populations == populations[-1]]
    return counts[:, counts.mean(axis=0) > 10]


def experiment(n: int, rng: Rng) -> Experiment:
    condition = np.arange(n) % 2
    null = cohort()[rng.choice(len(cohort()), n, replace=False)]
    is_changed = rng.random(null.shape[1]) < CHANGED_GENES
    lower_condition = rng.integers(2, size=null.shape[1])
    is_lowered = is_changed & (condition[:, None] == lower_condition)
    planted = rng.binomial(null, np.where(is_lowered, KEPT_READS, 1))
    return Experiment(condition, null, planted, is_changed)


CASES: Mapping[str, Callable[[Rng], Experiment]] = {
    f"{n} samples": partial(experiment, n) for n in (12, 24, 60)
}


def hidden_factors(counts: np.ndarray, condition: np.ndarray) -> np.ndarray:
    covariates = pd.DataFrame({"condition": condition.astype(str)})
    return sf.pca(counts, covariates=covariates).scores


def discoveries(counts: np.ndarray, condition: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The genes that a t test finds to follow the condition, at a false discovery rate of 5%."""
    logs = np.log(counts + 0.5)
    logs -= np.median(logs - logs.mean(axis=0), axis=1, keepdims=True)
    design = np.c_[condition, np.ones(len(counts)), factors]
    degrees = len(counts) - design.shape[1]
    inverse = np.linalg.pinv(design)
    effects = inverse @ logs
    variances = np.square(logs - design @ effects).sum(axis=0) / degrees
    standard_errors = np.sqrt(variances * (inverse[0] @ inverse[0]))
    pvalues = 2 * stats.t.sf(abs(effects[0]) / standard_errors, degrees)
    return stats.false_discovery_control(pvalues) <= 0.05


def score_factors(drawn: Experiment) -> list[float]:
    """The FACTOR_MEASURES: the first two with no effect, and the rest with the planted one."""
    condition, null, planted, is_changed = drawn
    n_false = discoveries(null, condition, hidden_factors(null, condition)).sum()
    hits = discoveries(planted, condition, hidden_factors(planted, condition))
    plain_hits = discoveries(planted, condition, np.empty((len(planted), 0)))
    false_share = np.sum(hits & ~is_changed) / max(hits.sum(), 1)
    return [
        n_false,
        n_false > 5,
        false_share,
        hits[is_changed].mean(),
        plain_hits[is_changed].mean(),
    ]


def score_map(points: np.ndarray, types: np.ndarray, batch: np.ndarray) -> list[float]:
    """Mixing and purity. Mixing leaves out cells whose type is nearly all in their own batch."""
    _, nearest = spatial.KDTree(points).query(points, N_NEIGHBOURS + 1)
    neighbours = nearest[:, 1:]
    from_other_batches = np.mean(batch[neighbours] != batch[:, None], axis=1)

    cells = pd.DataFrame({"type": types, "batch": batch})
    n_of_type = cells.groupby("type").transform("size").to_numpy()
    n_of_type_in_batch = cells.groupby(["type", "batch"]).transform("size").to_numpy()
    by_chance = 1 - n_of_type_in_batch / n_of_type
    can_mix = by_chance > 0.1

    mixing = from_other_batches[can_mix].sum() / by_chance[can_mix].sum()
    purity = np.mean(types[neighbours] == types[:, None])
    return [mixing, purity]


def made_up_batch(types: np.ndarray, share: float, rng: Rng) -> np.ndarray:
    """A batch with this share of the first type, as little of the second, and half of the rest."""
    first, second = np.unique(types)[:2]
    chances = np.select([types == first, types == second], [share, 1 - share], 0.5)
    return np.where(rng.random(len(types)) < chances, "x", "y")


def main(trials: int, seed: int) -> None:
    rows = {}
    for name, case in CASES.items():
        rng = np.random.default_rng(seed)
        rows[name] = np.mean([score_factors(case(rng)) for _ in range(trials)], axis=0)
    print_table(["hidden factors", *FACTOR_MEASURES], rows)

    rows = {}
    counts, types, _ = labelled("cells/pbmc")
    for share in 0.8, 1.0:
        batch = made_up_batch(types, share, np.random.default_rng(seed))
        result = sf.pca(counts, covariates=pd.DataFrame({"batch": batch}))
        rows[f"{share:.0%} of one type"] = score_map(result.scores, types, batch)
    print_table(["a batch that changes no count", "mixing", "purity"], rows)

    rows = {}
    for name in BATCHED_SETS:
        counts, types, batch = labelled(name)
        result = sf.pca(counts, covariates=pd.DataFrame({"batch": batch}))
        rows[name] = score_map(result.aligned(), types, batch)
    print_table(["real batches, aligned", "mixing", "purity"], rows)
