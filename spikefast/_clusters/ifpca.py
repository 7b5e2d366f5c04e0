"""IF-PCA: screen the genes, threshold, embed, and run k-means."""

from concurrent.futures import Executor
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters.counts import relative_depths, thinning
from spikefast._clusters.embedding import EMBEDDINGS, Embedding, embed
from spikefast._clusters.error import clustering_error
from spikefast._clusters.kmeans import kmeans
from spikefast._clusters.ks_test import ks_screen
from spikefast._clusters.nb_test import fit_and_test
from spikefast._clusters.result import STANDS_OUT, Clustering
from spikefast._clusters.screen import Screen
from spikefast._matrix.inputs import as_matrix
from spikefast._matrix.kinds import check_counts
from spikefast._matrix.matrix import Matrix
from spikefast._runtime.arrays import Floats, Ints, Mask, frozen
from spikefast._runtime.checks import check_choice, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed, stream_key
from spikefast._runtime.underflow import may_underflow
from spikefast.hc._statistics import HigherCriticism, higher_criticism
from spikefast.hc._threshold import threshold_search

ENOUGH_GENES = 2000


@may_underflow
def ifpca(
    counts: Any,
    n_clusters: int,
    screen: Literal["nb", "ks"] = "nb",
    *,
    n_genes: int | Literal["all"] | None = None,
    embedding: Embedding | None = None,
    size_factors: ArrayLike | None = None,
    min_reads: int = 50,
    n_sim: int | None = None,
    n_restarts: int = 30,
    executor: Executor | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Clustering:
    """Cluster the samples of a samples x genes table, on the genes that one law does not fit.

    Parameters
    ----------
    counts
        Raw read counts, unfiltered; or any continuous values, with `screen="ks"`.
    screen
        "nb" tests each gene against the negative binomial, and "ks" against the normal law.
    n_genes
        Keep this many genes, instead of letting Higher Criticism choose. "all" skips the screen,
        which gives classical PCA.
    embedding
        "log" (the default for "nb") is K + 2 scores of log(1 + calibrated counts). "standardized"
        (the default for "ks") is Jin and Wang's K - 1 singular vectors. "slides" is K - 1 of the
        uncentred counts, as Jin and Zhang print it; it clusters at chance.
    size_factors
        The samples' relative depths, if not their library sizes. Only for "nb".
    min_reads
        Genes with fewer reads in all are left out. Only for "nb".
    n_sim
        Replicates of the screen. The default is enough for the threshold.
    n_restarts
        Starts of k-means.
    executor
        Any `concurrent.futures.Executor`, to test the blocks of genes on. Only for "nb".
    rng, workers, backend
        As for `count_spikes`.
    """
    is_counts = check_choice("screen", screen, ("nb", "ks")) == "nb"
    embedding = embedding or ("log" if is_counts else "standardized")
    check_choice("embedding", embedding, EMBEDDINGS if is_counts else EMBEDDINGS[1:])
    if n_genes not in (None, "all"):
        check_count("n_genes", n_genes)
    check_count("min_reads", min_reads, least=0)
    check_count("n_restarts", n_restarts, most=10**5)
    context = Context.of(rng, workers, backend)
    matrix = as_matrix(counts, context)
    n, p = matrix.shape
    if check_count("n_clusters", n_clusters) > n:
        raise ValueError(f"more clusters than samples: n_clusters is {n_clusters}, for {n} samples")

    tested, depths = (
        _counts_worth_testing(matrix, size_factors, min_reads)
        if is_counts
        else _varying(matrix, size_factors)
    )
    genes = np.flatnonzero(tested)
    if n_genes == "all":
        found = Screen(np.ones(len(genes)), np.zeros(len(genes)))
    elif is_counts:
        fit = fit_and_test(matrix, genes, n_sim, context, executor, thinning(depths))
        found = Screen(fit.pvalues, fit.scores)
    else:
        found = ks_screen(matrix, genes, n_sim, context)
    ranking = genes[np.lexsort((-found.scores, found.pvalues))]

    search = evidence = None
    if n_genes is None:
        search = threshold_search(found.pvalues, n, shared_draws=found.shared_draws)
        # HC+ would pass over the p-values under 1/N, which in a small panel may be half of them.
        evidence = higher_criticism(found.pvalues.clip(min(1.001 / len(genes), 1)), plus=True)
        kept = ranking[: search.n_kept]
    else:
        kept = ranking if n_genes == "all" else ranking[:n_genes]
    settings = {
        "n_clusters": n_clusters,
        "screen": screen,
        "n_genes": n_genes,
        "embedding": embedding,
        "size_factors": size_factors,
        "min_reads": min_reads,
        "n_sim": n_sim,
        "n_restarts": n_restarts,
        "rng": context.seed,
        "backend": backend,
    }
    used = ranking[: _n_embedded(len(kept), len(ranking), evidence, embedding)]
    points, labels = cluster_on(matrix, used, depths, settings, context)

    pvalues = np.ones(p)
    pvalues[genes] = found.pvalues
    return Clustering(
        labels=frozen(labels),
        embedding=frozen(points),
        selected=frozen(np.isin(np.arange(p), kept)),
        embedded=frozen(np.isin(np.arange(p), used)),
        pvalues=frozen(pvalues),
        tested=frozen(tested),
        ranking=frozen(ranking),
        size_factors=frozen(depths),
        search=search,
        evidence=evidence,
        sample_names=matrix.sample_names,
        feature_names=matrix.feature_names,
        settings=settings,
    )


def _n_embedded(
    n_kept: int, n_tested: int, evidence: HigherCriticism | None, embedding: Embedding
) -> int:
    """A gene can carry clusters and still fit one law, so a short selection is not enough."""
    if evidence is None:
        return n_kept
    if evidence.pvalue > STANDS_OUT:
        return n_tested
    return max(n_kept, min(n_tested // 5, ENOUGH_GENES)) if embedding == "log" else n_kept


def cluster_on(
    matrix: Matrix, genes: Ints, depths: Floats, settings: dict[str, Any], context: Context
) -> tuple[Floats, Ints]:
    """The embedding of these genes, and its k-means labels."""
    n_clusters = settings["n_clusters"]
    with context.active():
        points = embed(matrix, np.sort(genes), depths, settings["embedding"], n_clusters)
    starts = np.random.default_rng(stream_key(context.seed))
    return points, kmeans(points, n_clusters, settings["n_restarts"], starts)


def errors_by_size(
    counts: Any, result: Clustering, truth: ArrayLike, n_genes: ArrayLike | None
) -> tuple[Ints, list[float]]:
    """Numbers of the result's best genes, and the clustering error with each."""
    context, ranking = Context.of(result.settings["rng"]), result.ranking
    matrix = as_matrix(counts, context)
    if matrix.shape != (len(result.labels), len(result.tested)):
        raise ValueError("counts must be the table that the result came from")
    if n_genes is None:
        n_genes = np.geomspace(min(5, len(ranking)), len(ranking), 20).round()
    sizes = np.unique(np.clip(n_genes, 1, len(ranking)).astype(int))
    runs = (
        cluster_on(matrix, ranking[:k], result.size_factors, result.settings, context)
        for k in sizes
    )
    return sizes, [clustering_error(labels, truth) for _, labels in runs]


def _counts_worth_testing(
    matrix: Matrix, size_factors: ArrayLike | None, min_reads: int
) -> tuple[Mask, Floats]:
    check_counts(matrix, 'use ifpca with screen="ks"')
    depths = relative_depths(matrix, size_factors)
    means, _, _, is_constant = matrix.moments
    tested = ~is_constant & (means * len(depths) >= min_reads - 1e-6)
    if not tested.any():
        raise ValueError(f"no gene varies between samples and has min_reads={min_reads} reads")
    return tested, depths


def _varying(matrix: Matrix, size_factors: ArrayLike | None) -> tuple[Mask, Floats]:
    if size_factors is not None:
        raise ValueError('size_factors are for counts, not for screen="ks"')
    varies = ~matrix.moments.is_constant
    if not varies.any():
        raise ValueError("no feature varies between samples")
    return varies, np.ones(matrix.shape[0])
