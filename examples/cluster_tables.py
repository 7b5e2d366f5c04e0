"""Print the two tables of Jin and Zhang's slides, and draw their figures.

    python examples/cluster_tables.py [--out FOLDER] [COUNTS_FILE ...]

Each file NAME.tsv.gz holds counts with genes in rows. NAME.labels.tsv beside it has a header, and
then each sample's name and class. The figures use the first file. With none, counts are simulated.
The screen is the slides' negative-binomial one, and not the default. Its embedding is "log".
"""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import spikefast as sf


def load(path: Path) -> tuple[Any, Any]:
    counts = pd.read_csv(path, sep="\t", index_col=0).T
    labels = path.with_name(path.name.partition(".")[0] + ".labels.tsv")
    classes = pd.read_csv(labels, sep="\t", dtype=str)
    return counts, classes.set_index(classes.columns[0]).iloc[:, 0][counts.index]


def draw(counts: Any, truth: Any, result: sf.Clustering, folder: Path) -> None:
    _, axes = plt.subplots(2, 2, figsize=(10, 7.4), layout="constrained")
    result.plot(axes[0, 0])
    sf.plot.hc_curve(result, ax=axes[0, 1])
    best = np.asarray(counts)[:, result.ranking[0]] / result.size_factors
    sf.plot.residuals(best.round(), ax=axes[1, 0])
    sf.plot.error_curve(counts, result, truth, ax=axes[1, 1])
    folder.mkdir(parents=True, exist_ok=True)
    plt.savefig(folder / "clusters.png", dpi=110)
    plt.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--out", type=Path, default=Path("figures"))
    arguments = parser.parse_args()
    sets = {path.name.partition(".")[0]: load(path) for path in arguments.files} or {
        "simulated": sf.simulate.clustered_counts(
            90, 4000, 3, n_informative=100, fold_change=12, rng=0
        )[:2]
    }
    sizes, errors = {}, {}
    for name, (counts, truth) in sets.items():
        k = len(np.unique(truth))
        result = sf.ifpca(counts, k, screen="nb")
        classical = sf.ifpca(counts, k, screen="nb", n_genes="all")
        if not sizes:
            draw(counts, truth, result, arguments.out)
        sizes[name] = result.tested.sum(), len(truth), result.selected.sum(), k
        errors[name] = [sf.clustering_error(run.labels, truth) for run in (classical, result)]
    print(pd.DataFrame(sizes, index=["p", "n", "selected", "K"]).T, end="\n\n")
    print(pd.DataFrame(errors, index=["classical", "IF-PCA"]).T.round(3))


if __name__ == "__main__":
    main()
