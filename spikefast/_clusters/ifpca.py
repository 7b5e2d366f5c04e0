"""IF-PCA: screen the genes, set a threshold by Higher Criticism, embed, and partition."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from spikefast._clusters import markers
from spikefast._clusters.embedding import EMBEDDINGS, Embedding, embed
from spikefast._clusters.error import clustering_error
from spikefast._clusters.kmeans import in_order, kmeans
from spikefast._clusters.partition import Cloud, is_one_cloud
from spikefast._clusters.result import STANDS_OUT, Clustering
from spikefast._clusters.screen_crossfit import crossfit_screen
from spikefast._clusters.screen_ks import ks_screen
from spikefast._clusters.screen_nb import nb_screen
from spikefast._clusters.study import Screen, Study
from spikefast._matrix.covariates import Covariates, aligned
from spikefast._matrix.inputs import as_matrix
from spikefast._matrix.kinds import check_counts, choose_transform
from spikefast._matrix.matrix import Matrix
from spikefast._matrix.redundancy import are_groups, identical_samples
from spikefast._matrix.transforms import TRANSFORMS, Transform
from spikefast._runtime.arrays import Floats, Ints, Records, frozen
from spikefast._runtime.checks import check_choice, check_count
from spikefast._runtime.context import Backend, Context
from spikefast._runtime.streams import Seed
from spikefast.hc import higher_criticism, threshold_search

SCREENS = {"auto": crossfit_screen, "nb": nb_screen, "ks": ks_screen}
DEFAULT_EMBEDDINGS: dict[str, Embedding] = {"auto": "pca", "nb": "log", "ks": "standardized"}
ENOUGH_GENES = 2000
FEW_GENES = 50  # so few hold too little noise to hide clusters, and any one may be needed
MOST_CLUSTERS = 1000


def ifpca(
    counts: Any,
    n_clusters: int | None = None,
    screen: Literal["auto", "nb", "ks"] = "auto",
    *,
    transform: Transform = "auto",
    covariates: Any = None,
    equalize: bool = True,
    n_genes: int | Literal["all"] | None = None,
    embedding: Embedding | None = None,
    partition: Literal["graph", "kmeans"] | None = None,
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
    embedding = embedding or DEFAULT_EMBEDDINGS[check_choice("screen", screen, SCREENS)]
    check_choice("embedding", embedding, EMBEDDINGS)
    partition = partition or ("graph" if embedding == "pca" else "kmeans")
    context = Context.of(rng, workers, backend)
    settings = {
        "n_clusters": n_clusters,
        "screen": check_choice("screen", screen, SCREENS),
        "transform": check_choice("transform", transform, TRANSFORMS),
        "covariates": covariates,
        "equalize": equalize,
        "n_genes": n_genes if n_genes in (None, "all") else check_count("n_genes", n_genes),
        "embedding": embedding,
        "partition": check_choice("partition", partition, ("graph", "kmeans")),
        "size_factors": size_factors,
        "min_reads": check_count("min_reads", min_reads, least=0),
        "n_sim": n_sim,
        "n_restarts": check_count("n_restarts", n_restarts, most=10**5),
        **context.settings,
    }
    with context.active():
        matrix = as_matrix(counts, context)
        return _cluster(_study(matrix, settings, executor), settings, matrix.sample_names)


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
    with context.active():
        study = _study(matrix, result.settings, None)
        runs = [_cluster_on(study, ranking[:k], result.n_clusters, result.settings) for k in sizes]
    return sizes, [clustering_error(labels[study.rows], truth) for _, labels in runs]


def _study(matrix: Matrix, settings: dict[str, Any], executor: Executor | None) -> Study:
    """Check the data for the screen, and leave out the genes that cannot be tested."""
    screen, transform, n = settings["screen"], settings["transform"], matrix.shape[0]
    wanted = settings["n_clusters"]
    if wanted is not None and check_count("n_clusters", wanted, most=MOST_CLUSTERS) > n:
        raise ValueError(f"more clusters than samples: n_clusters is {wanted}, for {n} samples")
    if settings["covariates"] is not None and (screen, settings["embedding"]) != ("auto", "pca"):
        raise ValueError('covariates need screen="auto" and embedding="pca"')
    implied = {"nb": "log-normalize", "ks": None}.get(screen, transform)
    if transform not in ("auto", implied):
        raise ValueError(f'screen="{screen}" takes the values as they are, with no transform')
    if implied == "auto":
        has_depths = settings["size_factors"] is not None
        implied = "log-normalize" if has_depths else choose_transform(matrix)
    preparation = {"transform": implied, **{k: settings[k] for k in ("covariates", "equalize")}}

    means, _, _, is_constant = matrix.moments
    tested, depths = ~is_constant, np.ones(n)
    if implied == "log-normalize":
        check_counts(matrix, 'use screen="auto" and transform="auto"')
        depths = _relative_depths(matrix, settings["size_factors"])
        matrix = matrix if settings["size_factors"] is None else matrix.view(depths=depths)
        tested &= means * n >= settings["min_reads"] - 1e-6
        if not tested.any():
            raise ValueError(
                f"no gene varies between samples and has min_reads={settings['min_reads']} reads"
            )
    elif settings["size_factors"] is not None or settings["embedding"] == "log":
        raise ValueError('size_factors and embedding="log" are for counts, not continuous data')
    elif not tested.any():
        raise ValueError("no feature varies between samples")
    study = Study(matrix, tested, depths, preparation, np.arange(n), settings["n_sim"], executor)
    return _without_copies(study, wanted or 1)


def _without_copies(study: Study, n_clusters: int) -> Study:
    """A sample and its copy agree in every gene, which would make them a cluster with markers."""
    matrix, covariates = study.matrix, study.preparation["covariates"]
    if not (groups := identical_samples(matrix)):
        return study
    keys = study.firsts.copy()
    for copies in groups:
        keys[copies] = copies[0]
    if covariates is not None:  # copies that differ in these differ once they are removed
        covariates = Covariates.fit(covariates, matrix, True)[1]
        keys = np.c_[keys, covariates]
    _, starts, sets, sizes = np.unique(
        keys, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    firsts, kept = starts[sets.ravel()], np.sort(starts)
    if len(kept) < n_clusters or are_groups(sizes.tolist(), len(firsts)):
        return replace(study, firsts=firsts)
    covariates = covariates[kept] if covariates is not None and covariates.size else None
    return replace(
        study,
        matrix=matrix.select_samples(kept),
        depths=study.depths[kept],
        preparation=study.preparation | {"covariates": covariates},
        firsts=np.searchsorted(kept, firsts),
    )


def _relative_depths(matrix: Matrix, size_factors: ArrayLike | None) -> Floats:
    """Each sample's depth over the mean depth: from the library sizes, or the user's own."""
    depths = (matrix.unmasked or matrix).totals
    if len(empty := np.flatnonzero(depths == 0)):
        names = ", ".join(repr(matrix.sample(i)) for i in empty[:10])
        raise ValueError(f"drop the empty samples, which have no reads: {names}")
    if size_factors is None:
        return depths / depths.mean()
    if hasattr(size_factors, "iloc"):
        size_factors = aligned(size_factors, matrix, "size_factors")
    factors = np.asarray(size_factors, dtype=float)
    if factors.shape != depths.shape or not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(
            f"size_factors must be {len(depths)} positive numbers, one for each sample"
        )
    return factors / factors.mean()


def _cluster(study: Study, settings: dict[str, Any], sample_names: Any) -> Clustering:
    (n, p), genes, n_genes = study.matrix.shape, study.genes, settings["n_genes"]
    n_clusters, candidates = settings["n_clusters"], None
    if n_clusters is None:
        n_clusters, candidates = _choose_number(study)

    if n_genes == "all":
        found = Screen(np.ones(len(genes)), np.zeros(len(genes)))
    else:
        found = SCREENS[settings["screen"]](study, n_clusters)
    ranking = genes[np.lexsort((-found.scores, found.pvalues))]
    search = evidence = None
    if n_genes is None:
        search = threshold_search(found.pvalues, n, shared_draws=found.shared_draws)
        # HC+ would pass over the p-values under 1/N, which in a small panel may be half of them.
        # The default's larger p-values are only approximate for sparse genes, and are left out.
        searched = np.clip(100 / len(genes), 0.02, 0.5) if settings["screen"] == "auto" else 0.5
        raised = found.pvalues.clip(min(1.001 / len(genes), 1))
        evidence = higher_criticism(raised, plus=True, fraction=float(searched))
        n_kept = search.n_kept * (evidence.pvalue <= STANDS_OUT)
        # A gene can carry clusters and still pass unseen, so a short selection is not enough.
        fewest = int(np.clip(len(genes) // 5, FEW_GENES, ENOUGH_GENES))
        fewest *= settings["embedding"] in ("pca", "log")
        n_used = max(n_kept, fewest) if n_kept else len(genes)
    else:
        n_kept = n_used = len(genes) if n_genes == "all" else n_genes
    points, labels = _cluster_on(study, ranking[:n_used], n_clusters, settings)

    pvalues, tests, heatmap = np.ones(p), None, None
    pvalues[genes] = found.pvalues
    if settings["screen"] == "auto":
        tests = markers.find_markers(study, labels, n_clusters)
        heatmap = markers.heatmap(study, tests, labels)
    rows = study.rows
    return Clustering(
        labels=frozen(labels[rows]),
        embedding=frozen(points[rows]),
        selected=frozen(np.isin(np.arange(p), ranking[:n_kept])),
        embedded=frozen(np.isin(np.arange(p), ranking[:n_used])),
        pvalues=frozen(pvalues),
        tested=frozen(study.tested),
        ranking=frozen(ranking),
        size_factors=frozen(study.depths[rows]),
        candidates=candidates,
        count=vars(study).get("count"),
        search=search,
        evidence=evidence,
        sample_names=sample_names,
        feature_names=study.matrix.feature_names,
        settings=settings,
        _tests=tests,
        _heatmap=heatmap,
    )


def _choose_number(study: Study) -> tuple[int, Records]:
    """The number that scores best, or the next smaller whose clusters do not split by a covariate.

    It is 1 if no component stands out, or if the clusters are only slices of one cloud.
    """
    n_spikes = study.count.n_spikes
    cloud = Cloud(study.scores(None, n_spikes), study.matrix.context)
    ranked, best = cloud.rank_numbers(n_spikes), 1
    for number in range(ranked.n_clusters[0], 1, -1):
        labels = cloud.partition(number)
        if not study.follows_covariates(labels):
            best = 1 if is_one_cloud(cloud.points, labels) else number
            break
    order = np.argsort(ranked.n_clusters != best, kind="stable")
    return best, frozen(ranked[order].view(np.recarray))


def _cluster_on(
    study: Study, genes: Ints, n_clusters: int, settings: dict[str, Any]
) -> tuple[Floats, Ints]:
    """The embedding of these genes, and its labels."""
    matrix, context = study.matrix, study.matrix.context
    if settings["embedding"] == "pca":
        is_used = np.isin(np.arange(matrix.shape[1]), genes)
        points = study.scores(is_used, study.n_components(n_clusters))
    else:
        points = embed(matrix, np.sort(genes), study.depths, settings["embedding"], n_clusters)
    cloud = Cloud(points, context)
    if settings["partition"] == "graph":
        labels = cloud.partition(n_clusters)
    else:
        labels = kmeans(cloud.points, n_clusters, settings["n_restarts"], context)
    return points, in_order(labels[study.firsts] if len(labels) == len(study.firsts) else labels)
