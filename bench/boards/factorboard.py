"""Whether the scores of `pca(data, covariates=...)` are safe to use.

As hidden factors: real samples of one population get a made-up condition, which is passed as a
covariate. Every gene is then tested for the condition, by least squares beside the scores.
PyDESeq2 repeats this on fewer trials and genes, with the design `~ factors + condition`.

As in a search for eQTLs: each gene has a made-up genotype of its own, which `pca` never sees. The
covariate is a made-up sex. Every gene is tested for its genotype, beside the sex and the scores.

As a map of cells: "mixing" is the share of a cell's neighbours that come from other batches, over
what chance would give within its type, so 1 is ideal. "purity" is the share of its own type.
harmonypy starts from the scores of `pca` with no covariates. The times leave out the PCA.
"""

import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.util import find_spec
from time import perf_counter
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
FALSE_DISCOVERY_RATE = 0.05
DESEQ_TRIALS = 3  # at most, since each takes four fits
DESEQ_SAMPLES = 24
DESEQ_GENES = 1000
N_NEIGHBOURS = 20
BATCHED_SETS = ("cells/stimulated", "cells/embryo", "cells/baron")
HARMONY_SETS = ("cells/stimulated", "cells/embryo")
PLANTED_MEASURES = ("false share", "power")
FACTOR_MEASURES = ("false hits", "runs with over 5", *PLANTED_MEASURES)

# From counts, a condition and hidden factors to whether each gene is a discovery.
GeneTest = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Experiment(NamedTuple):
    condition: np.ndarray  # 0 or 1 for each sample
    null: np.ndarray  # counts on which the condition has no effect
    planted: np.ndarray  # the same, with an effect on some genes
    is_changed: np.ndarray  # those genes


class EqtlStudy(NamedTuple):
    sex: np.ndarray  # 0 or 1 for each sample
    genotypes: np.ndarray  # samples x genes: 0, 1 or 2 copies of an allele
    counts: np.ndarray
    is_changed: np.ndarray  # the genes that follow their genotype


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


def eqtl_study(n: int, rng: Rng) -> EqtlStudy:
    """The sex changes some genes, as a condition does. Each allele has a frequency of one half."""
    sex, _, counts, _ = experiment(n, rng)
    n_genes = counts.shape[1]
    copies = np.resize([0, 1, 1, 2], n)
    genotypes = rng.permuted(np.tile(copies[:, None], n_genes), axis=0)
    is_changed = rng.random(n_genes) < CHANGED_GENES
    kept_reads = np.where(is_changed, KEPT_READS ** (genotypes / 2), 1)
    return EqtlStudy(sex, genotypes, rng.binomial(counts, kept_reads), is_changed)


CASES: Mapping[str, Callable[[Rng], Experiment]] = {
    f"{n} samples": partial(experiment, n) for n in (12, 24, 60)
}


def hidden_factors(counts: np.ndarray, condition: np.ndarray) -> np.ndarray:
    covariates = pd.DataFrame({"condition": condition.astype(str)})
    return sf.pca(counts, covariates=covariates).scores


def no_factors(counts: np.ndarray, condition: np.ndarray) -> np.ndarray:
    return np.empty((len(counts), 0))


ADJUSTMENTS = {"with factors": hidden_factors, "no factors": no_factors}


def discoveries(counts: np.ndarray, tested: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The genes that a t test finds to follow `tested`, beside the columns of `known`.

    `tested` is one variable for all genes, or has a column for each.
    """
    n = len(counts)
    logs = np.log(counts + 0.5)
    logs -= np.median(logs - logs.mean(axis=0), axis=1, keepdims=True)
    design = np.column_stack([np.ones(n), known])
    residual_maker = np.eye(n) - design @ np.linalg.pinv(design)
    responses = residual_maker @ logs
    predictors = residual_maker @ tested.reshape(n, -1)

    degrees = n - design.shape[1] - 1
    squares = np.square(predictors).sum(axis=0)
    effects = (predictors * responses).sum(axis=0) / squares
    variances = np.square(responses - predictors * effects).sum(axis=0) / degrees
    standard_errors = np.sqrt(variances / squares)
    pvalues = 2 * stats.t.sf(abs(effects) / standard_errors, degrees)
    return stats.false_discovery_control(pvalues) <= FALSE_DISCOVERY_RATE


def deseq_discoveries(counts: np.ndarray, condition: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The genes that PyDESeq2's Wald test finds to follow the condition."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    samples = pd.DataFrame(factors / factors.std(axis=0)).add_prefix("factor").rename(index=str)
    samples["condition"] = condition.astype(str)
    table = pd.DataFrame(counts, index=samples.index).rename(columns=str)
    design = "~ " + " + ".join(samples.columns)
    with warnings.catch_warnings(action="ignore"):
        fit = DeseqDataSet(counts=table, metadata=samples, design=design, n_cpus=1, quiet=True)
        fit.deseq2()
        contrast = ["condition", "1", "0"]
        test = DeseqStats(fit, contrast, alpha=FALSE_DISCOVERY_RATE, n_cpus=1, quiet=True)
        test.summary()
    return test.results_df["padj"].to_numpy() <= FALSE_DISCOVERY_RATE


def score_hits(hits: np.ndarray, is_changed: np.ndarray) -> list[float]:
    """The PLANTED_MEASURES."""
    false_share = np.sum(hits & ~is_changed) / max(hits.sum(), 1)
    return [false_share, hits[is_changed].mean()]


def score_factors(
    drawn: Experiment, test: GeneTest = discoveries, n_genes: int | None = None
) -> list[list[float]]:
    """For each adjustment, the FACTOR_MEASURES: two with no effect, and two with the planted one.

    The factors come from all the genes, even if only `n_genes`, evenly spaced, are tested.
    """
    condition, null, planted, is_changed = drawn
    genes = np.linspace(0, len(is_changed) - 1, n_genes or len(is_changed)).round().astype(int)
    rows = []
    for factors_of in ADJUSTMENTS.values():
        n_false = test(null[:, genes], condition, factors_of(null, condition)).sum()
        hits = test(planted[:, genes], condition, factors_of(planted, condition))
        rows.append([n_false, n_false > 5, *score_hits(hits, is_changed[genes])])
    return rows


def score_eqtls(study: EqtlStudy) -> list[list[float]]:
    """For each adjustment, the PLANTED_MEASURES."""
    rows = []
    for factors_of in ADJUSTMENTS.values():
        known = np.column_stack([study.sex, factors_of(study.counts, study.sex)])
        hits = discoveries(study.counts, study.genotypes, known)
        rows.append(score_hits(hits, study.is_changed))
    return rows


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


def timed(make_map: Callable[[], np.ndarray]) -> tuple[np.ndarray, float]:
    """The map, and the seconds that it took."""
    start = perf_counter()
    points = make_map()
    return points, perf_counter() - start


def harmony_call(scores: np.ndarray, batch: np.ndarray, seed: int) -> Callable[[], np.ndarray]:
    """A call of harmonypy at its defaults, with the import already done."""
    from harmonypy import run_harmony

    cells = pd.DataFrame({"batch": batch})
    return lambda: run_harmony(scores, cells, "batch", verbose=False, random_state=seed).Z_corr


def mean_rows(name: str, trials: list[list[list[float]]]) -> dict[str, np.ndarray]:
    """A row for each adjustment, with its mean over the trials."""
    means = np.mean(trials, axis=0)
    return {f"{name}, {kind}": row for kind, row in zip(ADJUSTMENTS, means, strict=True)}


def is_installed(package: str) -> bool:
    """If it is not, say that its part is skipped."""
    if find_spec(package) is None:
        print(f'Skipped what needs {package}: pip install ".[bench]"\n')
        return False
    return True


def print_hidden_factors(trials: int, seed: int) -> None:
    rows = {}
    for name, case in CASES.items():
        rng = np.random.default_rng(seed)
        rows |= mean_rows(name, [score_factors(case(rng)) for _ in range(trials)])
    print_table(["hidden factors", *FACTOR_MEASURES], rows)


def print_deseq(trials: int, seed: int) -> None:
    if not is_installed("pydeseq2"):
        return
    rng = np.random.default_rng(seed)
    experiments = [experiment(DESEQ_SAMPLES, rng) for _ in range(min(trials, DESEQ_TRIALS))]
    scores = [score_factors(drawn, deseq_discoveries, DESEQ_GENES) for drawn in experiments]
    rows = mean_rows(f"{DESEQ_SAMPLES} samples", scores)
    print_table([f"PyDESeq2 on {DESEQ_GENES} genes", *FACTOR_MEASURES], rows)


def print_eqtls(trials: int, seed: int) -> None:
    rows = {}
    for n in 24, 60:
        rng = np.random.default_rng(seed)
        scores = [score_eqtls(eqtl_study(n, rng)) for _ in range(trials)]
        rows |= mean_rows(f"{n} samples", scores)
    print_table(["a genotype for each gene", *PLANTED_MEASURES], rows, ".3f")


def print_made_up_batches(seed: int) -> None:
    rows = {}
    counts, types, _ = labelled("cells/pbmc")
    for share in 0.8, 1.0:
        batch = made_up_batch(types, share, np.random.default_rng(seed))
        result = sf.pca(counts, covariates=pd.DataFrame({"batch": batch}))
        rows[f"{share:.0%} of one type"] = score_map(result.scores, types, batch)
    print_table(["a batch that changes no count", "mixing", "purity"], rows)


def print_real_batches(seed: int) -> None:
    has_harmony = is_installed("harmonypy")
    rows = {}
    for name in BATCHED_SETS:
        counts, types, batch = labelled(name)
        plain_scores = sf.pca(counts).scores
        rows[f"{name}, plain scores"] = [*score_map(plain_scores, types, batch), ""]
        result = sf.pca(counts, covariates=pd.DataFrame({"batch": batch}))
        methods = {"aligned": result.aligned}
        if has_harmony and name in HARMONY_SETS:
            methods["harmonypy"] = harmony_call(plain_scores, batch, seed)
        for method, make_map in methods.items():
            points, seconds = timed(make_map)
            rows[f"{name}, {method}"] = [*score_map(points, types, batch), seconds]
    print_table(["real batches", "mixing", "purity", "seconds"], rows, ".3f")


def main(trials: int, seed: int) -> None:
    print_hidden_factors(trials, seed)
    print_deseq(trials, seed)
    print_eqtls(trials, seed)
    print_made_up_batches(seed)
    print_real_batches(seed)
