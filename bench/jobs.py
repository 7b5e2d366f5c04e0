"""Print whole jobs beside the peers', on each instruction set. `make jobs` runs this."""

import warnings
from collections.abc import Callable
from functools import partial

import anndata
import numpy as np
import scanpy as sc
from cases import cell, peer_seconds, seconds, spiked_matrix
from scipy import sparse
from sklearn.decomposition import PCA

import spikefast as sf

N_GENES, N_TYPES, READS = 16_000, 10, 1800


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


def with_scanpy(counts: sparse.csr_matrix, to_markers: bool) -> None:
    """Fifty components of all genes, or else of 2000 genes and then clusters and markers."""
    cells = anndata.AnnData(counts.copy())
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    if to_markers:
        sc.pp.highly_variable_genes(cells, n_top_genes=2000)
    sc.pp.pca(cells, 50)
    if to_markers:
        sc.pp.neighbors(cells, transformer="sklearn")
        sc.tl.leiden(cells, flavor="igraph", n_iterations=2)
        sc.tl.rank_genes_groups(cells, "leiden", method="t-test")


def row(name: str, job: Callable[[], object], peer: str, theirs: float, repeats: int) -> None:
    times = []
    for loops in sf.kernels.instruction_sets():
        sf.kernels.use_instruction_set(loops)
        times.insert(0, seconds(job, repeats))
    ours = " | ".join(map(cell, times))
    print(f"| {name} | {ours} | {peer} | {cell(theirs)} | {times[0] / theirs:.2f} |", flush=True)


def main() -> None:
    columns = ["job", *sf.kernels.instruction_sets()[::-1], "peer", "its time", "ratio"]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for case in "CDKN2A", "FAT1", "LARGE", "LONG":
        data = spiked_matrix(case)
        fits = (PCA(11, svd_solver=solver).fit_transform for solver in ("auto", "arpack"))
        theirs = min(peer_seconds(partial(fit, data)) for fit in fits)
        row(
            "`pca` of {:,} x {:,}".format(*data.shape),
            partial(sf.pca, data),
            "scikit-learn",
            theirs,
            3,
        )
    for n_cells, repeats in (2500, 3), (20_000, 1):
        counts = droplets(n_cells)
        for job, peer in (sf.pca, "scanpy, all genes"), (sf.ifpca, "scanpy, on to markers"):
            theirs = seconds(partial(with_scanpy, counts, job is sf.ifpca), repeats)
            row(
                f"`{job.__name__}` of {n_cells:,} cells",
                partial(job, counts),
                peer,
                theirs,
                repeats,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
