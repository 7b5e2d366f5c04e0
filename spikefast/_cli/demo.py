"""`spikefast demo`: count components, cluster samples and find shape outliers in simulated data."""

from argparse import Namespace

from spikefast import simulate
from spikefast._cli.outputs import SIZE, check_replaceable, write_plot
from spikefast._clusters.error import clustering_error
from spikefast._clusters.ifpca import ifpca
from spikefast._coverage.outliers import shape_outliers
from spikefast._spikes.count import count_spikes

PLOTS = {"demo-count.png": SIZE, "demo-clusters.png": SIZE, "demo-outlier.png": (8.0, 3.4)}


def run(options: Namespace) -> bool:
    if options.plots:
        for name in PLOTS:
            check_replaceable(options.plots / name, options.force)
        options.plots.mkdir(exist_ok=True)

    print("1. Count the components. These read depths along one gene have 5 planted spikes.\n")
    count = count_spikes(simulate.coverage(n_samples=522, n_positions=1978, n_spikes=5, rng=1))
    print(count)

    print("\n2. Cluster the samples. These counts of 4,000 genes have 3 planted groups.\n")
    counts, truth, _ = simulate.clustered_counts(n_samples=90, n_genes=4000, n_clusters=3, rng=1)
    clusters = ifpca(counts)
    print(clusters)
    print(f"Misplaced {clustering_error(clusters.labels, truth):.0%} of the samples.")

    print("\n3. Find shape outliers. In this gene, most transcripts of sample 8 skip exon 4.\n")
    depths, exons = simulate.gene_coverage(n_samples=60, n_exons=6, rng=0)
    depths[8, slice(*exons[3])] //= 5
    outliers = shape_outliers(depths, exons)
    print(outliers)

    if not options.plots:
        print("\nTo save a plot of each, add --plots FOLDER.")
        return True
    draws = count.plot, clusters.plot, lambda ax: outliers.plot(ax=ax)
    print()
    for draw, (name, size) in zip(draws, PLOTS.items(), strict=True):
        write_plot(draw, options.plots / name, size)
        print(f"Saved {options.plots / name}")
    return True
