"""`spikefast outliers`"""

from argparse import Namespace
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any
from urllib.parse import quote

from spikefast import __version__
from spikefast._cli.genes import Figures, Job, run_genes
from spikefast._cli.inputs import say
from spikefast._cli.journal import Row
from spikefast._coverage.outliers import shape_outliers
from spikefast._runtime.extras import require
from spikefast._runtime.text import plural
from spikefast.io._coverage import located

COLUMNS = (
    "name",
    "sample",
    "feature",
    "chromosome",
    "first",
    "last",
    "start",
    "stop",
    "log2_fold",
    "score",
    "pvalue",
    "threshold",
    "n_components",
    "n_samples",
    "too_shallow",
    "error",
    "version",
)


def run(options: Namespace) -> bool:
    if options.plots:
        require("matplotlib", extra="cli")
        if not options.plots.parent.is_dir() or options.plots.is_file():
            raise ValueError(f"--plots must be a folder, or a new one in a folder: {options.plots}")
    settings = {"alpha": options.alpha, "n_components": options.components, "rng": options.seed}
    figures = partial(_figures, options.plots, options.plot_format) if options.plots else None
    job = Job(_analyse, settings, COLUMNS, _rows, _draw, figures, draws_many=False)
    rows, succeeded = run_genes(options, job)
    n_outliers = sum(row["sample"] is not None for row in rows)
    say(f"{plural(n_outliers, 'outlier')} in {plural(len({row['name'] for row in rows}), 'gene')}")
    return succeeded


def _analyse(data: Any, **settings: Any) -> Any:
    return shape_outliers(located(data, getattr(data, "attrs", {}).get("locus")), **settings)


def _rows(name: str, result: Any) -> list[Row]:
    """One for each outlier. A gene with none has one too, to show that it was done."""
    gene: Row = {**dict.fromkeys(COLUMNS), "name": name, "version": __version__}
    if isinstance(result, str):
        return [gene | {"error": result}]
    gene |= {
        "chromosome": result.chromosome or None,
        "threshold": _rounded(result.threshold),
        "n_components": int(result.n_components),
        "n_samples": len(result.samples),
        "too_shallow": ",".join(str(result.samples[row]) for row in result.too_shallow) or None,
    }
    return [
        gene
        | {"sample": str(found["name"]), "feature": str(found["feature"]) or None}
        | {key: int(found[key]) or None for key in ("first", "last")}
        | {key: int(found[key]) for key in ("start", "stop")}
        | {key: _rounded(found[key]) for key in ("log2_fold", "score", "pvalue")}
        for found in result.outliers
    ] or [gene]


def _rounded(number: float) -> float | None:
    return float(f"{number:.4g}") if isfinite(number) else None


def _draw(rows: list[Row], lone: Any, ax: Any) -> object:
    """The strongest outlier or, if there is none, the sample that came nearest."""
    return lone.plot(int(lone.scores.argmax()), ax=ax)


def _figures(folder: Path, suffix: str, rows: list[Row]) -> Figures:
    def path(row: Row) -> Path:
        """Quoted, since a name may hold a slash."""
        return folder / quote(f"{row['name']}_{row['sample']}.{suffix}", safe=" +@")

    return {path(row): partial(_draw_outlier, k) for k, row in enumerate(rows) if row["sample"]}


def _draw_outlier(rank: int, result: Any, ax: Any) -> object:
    return result.plot(int(result.outliers["sample"][rank]), ax=ax)
