"""`spikefast cluster`"""

from argparse import Namespace

from spikefast import plot
from spikefast._cli import outputs
from spikefast._cli.inputs import preparation, read_one, say
from spikefast._clusters.ifpca import ifpca


def run(options: Namespace) -> bool:
    if options.screen != "auto" and (options.markers or options.heatmap):
        raise ValueError("--markers and --heatmap need the default screen")
    outputs.check_outputs(options, options.genes, options.markers, options.heatmap)
    matrix = read_one(options)
    result = ifpca(
        matrix,
        options.clusters,
        options.screen,
        **preparation(options),
        n_genes=options.n_genes,
        rng=options.seed,
        workers=options.workers,
    )
    say(result)
    header = ["sample", "cluster", *(f"PC{i + 1}" for i in range(result.embedding.shape[1]))]
    rows = enumerate(zip(result.labels.tolist(), result.embedding.round(6).tolist(), strict=True))
    samples = [[matrix.sample(i), label, *point] for i, (label, point) in rows]
    outputs.write_table([header, *samples], options.out)
    if options.genes:
        genes = [
            [matrix.feature(j), outputs.short(result.pvalues[j]), bool(result.selected[j])]
            for j in result.ranking
        ]
        outputs.write_table([["gene", "pvalue", "selected"], *genes], options.genes)
    if options.markers:
        outputs.write_records(result.markers, options.markers)
    outputs.write_plot(result.plot, options.plot)
    if options.heatmap and not (result.markers.direction == "up").any():
        say("No gene is surely raised in any cluster, so there is no heatmap.")
    else:
        outputs.write_plot(lambda ax: plot.markers(result, ax=ax), options.heatmap, (7, 7))
    return True
