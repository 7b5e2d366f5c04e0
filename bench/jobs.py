"""Print whole jobs beside the peers', as users run them. `make jobs` runs this."""

import warnings
from collections.abc import Callable
from functools import partial

import anndata
import numpy as np
import scanpy as sc
from boards.data import COVERAGE_GENES, coverage, has_real_data, real_file
from cases import cell, peer_seconds, seconds, spiked_matrix
from scipy import sparse
from sklearn.decomposition import PCA

import spikefast as sf

N_GENES, N_TYPES, READS = 16_000, 10, 1800
N_TOLD = 11
EVERYDAY = ((24, 20_000), (100, 1000), (100, 20_000), (200, 2000), (100_000, 50), (50_000, 300))


def droplets(n_cells: int) -> sparse.csr_matrix:
    """Each cell is mostly of one type, and has reads in about 5% of the genes."""
    rng = np.random.default_rng(0)
    types = rng.lognormal(0, 2.2, N_GENES) * rng.lognormal(0, 0.6, (N_TYPES, N_GENES))
    types /= types.sum(axis=1, keepdims=True)
    parts = []
    for _ in range(n_cells // 500):
        depths = READS * rng.lognormal(0, 0.4, (500, 1))
        means = depths * (rng.dirichlet(np.full(N_TYPES, 0.1), 500) @ types)
        parts.append(sparse.csr_matrix(rng.poisson(means).astype(np.float32)))
    return sparse.vstack(parts, format="csr")


def real_cells(name: str) -> sparse.csr_matrix:
    with np.load(real_file(f"cells/{name}.npz")) as saved:
        return sparse.csr_matrix(saved["counts"].astype(np.float32))


def five_factors(n: int, d: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.standard_normal((n, d)) + 0.6 * rng.standard_normal((n, 5)) @ rng.normal(size=(5, d))


def with_scanpy(counts: sparse.csr_matrix, to_markers: bool) -> None:
    """Fifty components of the 2000 most variable genes, and perhaps clusters and markers."""
    cells = anndata.AnnData(counts.copy())
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells, 50)
    if to_markers:
        sc.pp.neighbors(cells, transformer="sklearn")
        sc.tl.leiden(cells, flavor="igraph", n_iterations=2)
        sc.tl.rank_genes_groups(cells, "leiden", method="t-test")


def print_header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def beside(job: Callable[[], object], theirs: float, repeats: int = 5) -> str:
    """The cells for our time, and for its ratio to the peer's."""
    ours = seconds(job, repeats)
    return f"{cell(ours)} | {ours / theirs:.2f}"


def dense_jobs() -> None:
    print_header("samples x features", "scikit-learn", "`pca`", "ratio", "told", "ratio")
    skewed = [partial(spiked_matrix, case) for case in ("CDKN2A", "FAT1", "LARGE", "LONG")]
    for draw in *skewed, *(partial(five_factors, *shape) for shape in EVERYDAY):
        data = draw()
        fits = (PCA(N_TOLD, svd_solver=solver).fit_transform for solver in ("auto", "arpack"))
        theirs = min(peer_seconds(partial(fit, data)) for fit in fits)
        whole = beside(partial(sf.pca, data), theirs)
        told = beside(partial(sf.pca, data, N_TOLD, transform=None, equalize=False), theirs)
        print(f"| {len(data):,} x {data.shape[1]:,} | {cell(theirs)} | {whole} | {told} |")


def cell_jobs() -> None:
    print_header("cells", "scanpy", "`pca`", "ratio", "scanpy, to markers", "`ifpca`", "ratio")
    cases = {f"{n:,} simulated": partial(droplets, n) for n in (2500, 20_000)}
    if has_real_data():
        cases |= {name: partial(real_cells, name) for name in ("pbmc", "stimulated", "cbmc")}
    for name, draw in cases.items():
        counts, cells = draw(), []
        for job in sf.pca, sf.ifpca:
            theirs = seconds(partial(with_scanpy, counts, job is sf.ifpca), 3)
            cells += [cell(theirs), beside(partial(job, counts), theirs, 3)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def gene_jobs() -> None:
    print_header("real coverage", "SVD", "`count_spikes`", "ratio")
    genes = [coverage(gene) for gene in COVERAGE_GENES]
    logs = [np.log10(depths + 1) for depths in genes]
    decompose = partial(np.linalg.svd, compute_uv=False)
    theirs = peer_seconds(lambda: [decompose((x - x.mean(axis=0)).T) for x in logs])
    ours = beside(lambda: [sf.count_spikes(depths) for depths in genes], theirs)
    print(f"| {len(genes)} genes | {cell(theirs)} | {ours} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    dense_jobs()
    cell_jobs()
    if has_real_data():
        gene_jobs()
