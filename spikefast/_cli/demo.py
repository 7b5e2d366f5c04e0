"""`spikefast demo`: count the spikes of a simulated gene, and cluster simulated samples."""

from argparse import Namespace
from time import perf_counter

from spikefast import kernels, simulate
from spikefast._clusters.error import clustering_error
from spikefast._clusters.ifpca import ifpca
from spikefast._spikes.count import count_spikes


def run(options: Namespace) -> bool:
    depths = simulate.coverage(n_samples=522, n_positions=1978, n_spikes=5, rng=1)
    print("Simulated read depths along one gene, with 5 spikes.\n")

    start = perf_counter()
    result = count_spikes(depths, transform="log10")
    seconds = perf_counter() - start

    print(result)
    print("\nstage  eigenvalue  threshold  p-value")
    for row in result.stages[: result.n_spikes + 3]:
        print(f"{row.stage:5} {row.eigenvalue:11.4g} {row.threshold:10.4g} {row.pvalue:8.2g}")
    print(f"\nCounted in {seconds * 1e3:.0f} ms, on the {kernels.instruction_set()} kernels.")

    counts, truth, _ = simulate.clustered_counts(n_samples=90, n_genes=4000, n_clusters=3, rng=1)
    print("\nSimulated counts of 4,000 genes in 3 groups of samples.\n")

    start = perf_counter()
    clusters = ifpca(counts, 3)
    seconds = perf_counter() - start

    print(clusters)
    print(f"\nMisplaced {clustering_error(clusters.labels, truth):.0%}, in {seconds:.1f} s.")
    return True
