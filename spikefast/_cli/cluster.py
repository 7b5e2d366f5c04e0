"""`spikefast cluster`"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spikefast import plot
from spikefast._cli import outputs
from spikefast._cli.inputs import open_one, preparation, say
from spikefast._clusters.ifpca import ifpca
from spikefast._clusters.result import Clustering
from spikefast._data.dataset import Dataset
from spikefast.plot._tree import tree_size

# Those that cannot be drawn are refused, so that no table is written under the name of a picture.
IMAGE_SUFFIXES = (*outputs.PLOT_FORMATS, ".jpg", ".jpeg", ".tif", ".tiff", ".eps")


def run(options: Namespace) -> bool:
    if options.screen != "auto" and (options.markers or options.heatmap):
        raise ValueError("--markers and --heatmap need the default screen")
    outputs.check_outputs(options, options.genes, options.markers, options.heatmap, options.tree)
    if options.tree and options.tree.suffix.lower() in IMAGE_SUFFIXES:
        outputs.check_plot("tree", options.tree)
    with open_one(options) as matrix:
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
    outputs.write_table(_sample_table(result, matrix, options.cuts), options.out)
    if options.genes:
        genes = [
            [matrix.feature(j), outputs.short(result.pvalues[j]), bool(result.selected[j])]
            for j in result.ranking
        ]
        outputs.write_table([["gene", "pvalue", "selected"], *genes], options.genes)
    if options.markers:
        outputs.write_records(result.markers, options.markers)
    if options.tree:
        _write_tree(result, options.tree)
    outputs.write_plot(result.plot, options.plot)
    if options.heatmap and not (result.markers.direction == "up").any():
        say("No gene is surely raised in any cluster, so there is no heatmap.")
    else:
        outputs.write_plot(lambda ax: plot.markers(result, ax=ax), options.heatmap, (7, 7))
    return True


def _sample_table(result: Clustering, matrix: Dataset, cuts: list[int]) -> list[Sequence[Any]]:
    """A header, and a row for each sample."""
    columns: dict[str, list[Any]] = {
        "sample": [matrix.sample(i) for i in range(len(result.labels))],
        "cluster": result.labels.tolist(),
    }
    for number, scores in enumerate(result.embedding.T, 1):
        columns[f"PC{number}"] = scores.round(6).tolist()
    n_leaves = len(result.tree) + 1
    for n_clusters in cuts:
        if n_clusters > n_leaves:  # this is not known until the work is done, so it is no error
            say(f"The tree ends at {n_leaves} clusters, so cut_{n_clusters} has only so many.")
        columns[f"cut_{n_clusters}"] = result.cut(min(n_clusters, n_leaves)).tolist()
    columns["leaf"] = result.leaves.tolist()
    return [list(columns), *zip(*columns.values(), strict=True)]


def _write_tree(result: Clustering, path: Path) -> None:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        outputs.write_plot(lambda ax: plot.tree(result, ax=ax), path, tree_size(result))
        return
    merges = [
        [int(left), int(right), height, int(n_leaves)]
        for left, right, height, n_leaves in result.tree.tolist()
    ]
    outputs.write_table([["left", "right", "height", "n_leaves"], *merges], path)
