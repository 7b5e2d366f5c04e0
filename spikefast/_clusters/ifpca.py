"""IF-PCA: screen the genes, set a threshold by Higher Criticism, embed, and partition."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters.analysis import Analysis
from spikefast._clusters.embedding import embed
from spikefast._clusters.error import clustering_error
from spikefast._clusters.heatmap import make_heatmap
from spikefast._clusters.markers import find_markers
from spikefast._clusters.options import (
    ClusterOptions,
    Embedding,
    Partition,
    ScreenName,
    default_embedding,
)
from spikefast._clusters.partition import Choice, Clusters
from spikefast._clusters.result import Clustering
from spikefast._clusters.selection import select_genes
from spikefast._clusters.table import make_table
from spikefast._data.inputs import as_dataset
from spikefast._prepare.choice import TransformName
from spikefast._runtime.arrays import Ints, Mask, Records, frozen
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed


def ifpca(
    counts: Any,
    n_clusters: int | None = None,
    screen: ScreenName = "auto",
    *,
    transform: TransformName = "auto",
    covariates: Any = None,
    equalize: bool = True,
    n_genes: int | Literal["all"] | None = None,
    embedding: Embedding | None = None,
    partition: Partition | None = None,
    size_factors: ArrayLike | None = None,
    min_reads: int = 50,
    n_sim: int | None = None,
    n_restarts: int = 30,
    executor: Executor | None = None,
    rng: Seed = 0,
    workers: int | None = None,
    backend: Backend = "fast",
) -> Clustering:
    """Cluster the samples, and find the genes that carry the clusters.

    Parameters
    ----------
    counts
        Samples x genes: raw read counts, unfiltered, or continuous values such as log CPM.
    n_clusters
        How many. By default it is chosen, and may be 1.
    screen
        "auto" tests each gene against clusters that the other genes make. The papers' screens
        test how a gene fits one law: "nb" the negative binomial, and "ks" the normal.
    transform, covariates, equalize
        As for `count_spikes`. The papers' screens take no transform and no covariates.
    n_genes
        Keep this many genes, instead of letting Higher Criticism choose. "all" skips the screen.
    embedding
        "pca" (the default for "auto") is scores as `pca` prepares them. "log" (for "nb") is K + 2
        scores of log(1 + calibrated counts). "standardized" (for "ks") is Jin and Wang's K - 1
        singular vectors. "slides" is K - 1 of the uncentred counts; it clusters at chance.
    partition
        "graph", the default for the embedding "pca", or "kmeans", the default for the others.
    size_factors
        For counts, the samples' relative depths, if they are not to be estimated.
    min_reads
        For counts, genes with fewer reads in all are not tested.
    n_sim
        Replicates of the papers' screens. The default is enough for the threshold.
    n_restarts
        Starts of `partition="kmeans"`.
    executor
        Any `concurrent.futures.Executor`, on which "nb" tests its blocks of genes.
    rng, workers, backend
        As for `count_spikes`.

    Returns
    -------
    Clustering

    References
    ----------
    Jin and Wang (2016), for IF-PCA and its threshold.

    Jin and Zhang, "Clustering by IF-PCA for sequencing data".

    Examples
    --------
    >>> import spikefast as sf
    >>> counts, truth, _ = sf.simulate.clustered_counts(40, 400, rng=0)
    >>> sf.ifpca(counts).n_clusters
    2
    """
    usual_embedding = default_embedding(screen)
    embedding = embedding or usual_embedding
    options = ClusterOptions(
        n_clusters=n_clusters,
        screen=screen,
        transform=transform,
        covariates=covariates,
        equalize=equalize,
        n_genes=n_genes,
        embedding=embedding,
        partition=partition or ("graph" if embedding == "pca" else "kmeans"),
        size_factors=size_factors,
        min_reads=min_reads,
        n_sim=n_sim,
        n_restarts=n_restarts,
        context=Context.of(rng, workers, backend),
        executor=executor,
    )
    with options.context.active():
        data = as_dataset(counts, options.context)
        return _cluster(Analysis(make_table(data, options), options), data.sample_names)


def errors_by_size(
    counts: Any, result: Clustering, truth: ArrayLike, n_genes: ArrayLike | None
) -> tuple[Ints, list[float]]:
    """Numbers of the result's best genes, and the clustering error with each."""
    options, ranking = ClusterOptions.from_settings(result.settings), result.ranking
    data = as_dataset(counts, options.context)
    if data.shape != (len(result.labels), len(result.tested)):
        raise ValueError("counts must be the table that the result came from")
    if n_genes is None:
        n_genes = np.geomspace(min(5, len(ranking)), len(ranking), 20).round()
    sizes = np.unique(np.clip(n_genes, 1, len(ranking)).astype(int))
    errors = []
    with options.context.active():
        analysis = Analysis(make_table(data, options), replace(options, n_genes=len(ranking)))
        for size in sizes:
            labels = _embed_and_partition(analysis, ranking[:size], result.n_clusters).labels
            errors.append(clustering_error(labels[analysis.table.rows], truth))
    return sizes, errors


def _cluster(analysis: Analysis, sample_names: Any) -> Clustering:
    table, options = analysis.table, analysis.options
    n_clusters, candidates = options.n_clusters, None
    if n_clusters is None:
        choice = analysis.partitioner.choose_number()
        n_clusters, candidates = choice.n_clusters, _best_first(choice)
    selection = select_genes(analysis, n_clusters)
    embedded = selection.ranking[: selection.n_embedded]
    if analysis.partitioner.uses_every_gene:
        embedded = selection.ranking
    points, labels, tree = _embed_and_partition(analysis, embedded, n_clusters)

    tests = heatmap = None
    if options.screen == "auto":
        tests = find_markers(analysis, labels, n_clusters)
        heatmap = make_heatmap(analysis.operator, tests, labels)
    was_counted = options.screen == "auto" or options.embedding == "pca" or candidates is not None
    n_genes = table.data.shape[1]
    pvalues = np.ones(n_genes)
    pvalues[table.genes] = selection.pvalues
    return Clustering(
        labels=frozen(labels[table.rows]),
        embedding=frozen(points[table.rows]),
        selected=frozen(_as_mask(selection.ranking[: selection.n_selected], n_genes)),
        embedded=frozen(_as_mask(embedded, n_genes)),
        pvalues=frozen(pvalues),
        tested=frozen(table.is_tested),
        ranking=frozen(selection.ranking),
        size_factors=frozen(table.depths[table.rows]),
        tree=tree.linkage,  # not frozen: scipy 1.13's `fcluster` refuses a read-only array
        leaves=frozen(tree.leaves[table.rows]),
        candidates=candidates,
        count=analysis.scorer.count if was_counted else None,
        search=selection.search,
        evidence=selection.evidence,
        sample_names=sample_names,
        feature_names=table.data.feature_names,
        settings=options.settings,
        _tests=tests,
        _heatmap=heatmap,
    )


def _best_first(choice: Choice) -> Records:
    """The candidates, with the chosen number at their head."""
    order = np.argsort(choice.candidates.n_clusters != choice.n_clusters, kind="stable")
    return frozen(choice.candidates[order].view(np.recarray))


def _embed_and_partition(analysis: Analysis, genes: Ints, n_clusters: int) -> Clusters:
    """Steps 3 and 4: the samples' coordinates on these genes, their labels, and their tree."""
    table, embedding = analysis.table, analysis.options.embedding
    if embedding == "pca":
        points = analysis.partitioner.embed(_as_mask(genes, table.data.shape[1]), n_clusters)
    else:
        points = embed(table.data, np.sort(genes), table.depths, embedding, n_clusters)
    return analysis.partitioner.clusters(points, n_clusters, table.row_originals)


def _as_mask(positions: Ints, length: int) -> Mask:
    mask = np.zeros(length, bool)
    mask[positions] = True
    return mask
