"""`spikefast cluster`"""

from argparse import Namespace

from spikefast._cli import outputs
from spikefast._cli.inputs import read_one, say
from spikefast._clusters.ifpca import ifpca


def run(options: Namespace) -> bool:
    outputs.check_outputs(options, options.genes)
    table = read_one(options)
    result = ifpca(
        table,
        options.clusters,
        options.screen,
        n_genes=options.n_genes,
        rng=options.seed,
        workers=options.workers,
    )
    say(result)
    header = ["sample", "cluster", *(f"PC{i + 1}" for i in range(result.embedding.shape[1]))]
    rows = enumerate(zip(result.labels.tolist(), result.embedding.round(6).tolist(), strict=True))
    samples = [[table.sample(i), label, *point] for i, (label, point) in rows]
    outputs.write_table([header, *samples], options.out)
    if options.genes:
        genes = [
            [table.feature(j), float(f"{result.pvalues[j]:.4g}"), bool(result.selected[j])]
            for j in result.ranking
        ]
        outputs.write_table([["gene", "pvalue", "selected"], *genes], options.genes)
    outputs.write_plot(result.plot, options.plot)
    return True
