"""`spikefast outliers`"""

import re
from argparse import Namespace
from functools import partial
from hashlib import sha256
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from spikefast import __version__
from spikefast._cli import outputs
from spikefast._cli.genes import Figures, Job, run_genes
from spikefast._cli.inputs import say
from spikefast._cli.journal import Row
from spikefast._cli.ranking import SampleRecord, sample_records, tested_genes, with_qvalues
from spikefast._coverage.gene import TooShort
from spikefast._coverage.outliers import shape_outliers
from spikefast._runtime.text import plural, some_of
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
    "kind",
    "evidence",
    "observed",
    "expected",
    "share",
    "qvalue",
    "untested",
)
MOST_LISTED = 10
LONGEST_STEM = 200  # bytes, of the 255 that a file's name may have


class Untested(NamedTuple):
    """In the place of the result of a gene that is too short."""

    reason: str

    def __str__(self) -> str:
        return f"Nothing was tested, since {self.reason}."


def run(options: Namespace) -> bool:
    if options.plots and (not options.plots.parent.is_dir() or options.plots.is_file()):
        raise ValueError(f"--plots must be a folder, or a new one in a folder: {options.plots}")
    settings = {"alpha": options.alpha, "n_components": options.components, "rng": options.seed}
    samples: set[str] = set()

    def rows_of(name: str, result: Any) -> list[Row]:
        samples.update(map(str, getattr(result, "samples", ())))
        return _rows(name, result)

    def summary(rows: list[Row], known_samples: tuple[str, ...]) -> list[Any]:
        return [SampleRecord._fields, *sample_records(rows, samples.union(known_samples))]

    job = Job(
        _analyse,
        settings,
        COLUMNS,
        rows_of,
        _draw,
        figures=partial(_figures, options.plots, options.plot_format) if options.plots else None,
        draws_many=False,
        complete=with_qvalues,
        summary=summary,
        needs_processes=True,
    )
    rows, succeeded, (_, *records) = run_genes(options, job)
    _report(rows, records)
    if succeeded and not tested_genes(rows):
        raise ValueError(
            "no gene could be tested. Are the reads and the annotation from the same assembly, is "
            "--stranded right, and are the depths numbers of reads?"
        )
    return succeeded


def _analyse(data: Any, **settings: Any) -> Any:
    try:
        return shape_outliers(located(data, getattr(data, "attrs", {}).get("locus")), **settings)
    except TooShort as error:
        return Untested(str(error))


def _rows(name: str, result: Any) -> list[Row]:
    """One for each outlier. A gene with none has one too, to show that it was done."""
    gene: Row = {**dict.fromkeys(COLUMNS), "name": name, "version": __version__}
    if isinstance(result, str):
        return [gene | {"error": result}]
    if isinstance(result, Untested):
        return [gene | {"untested": "too short"}]
    gene |= {
        "chromosome": result.chromosome or None,
        "threshold": _rounded(result.threshold),
        "n_components": int(result.n_components),
        "n_samples": len(result.samples),
        "too_shallow": ",".join(str(result.samples[row]) for row in result.too_shallow) or None,
        "untested": None if result.n_tested else "too few reads",
    }
    numbers = "log2_fold", "score", "pvalue", "observed", "expected", "share"
    return [
        gene
        | {"sample": str(found["name"])}
        | {key: str(found[key]) or None for key in ("feature", "kind", "evidence")}
        | {key: int(found[key]) or None for key in ("first", "last")}
        | {key: int(found[key]) for key in ("start", "stop")}
        | {key: _rounded(found[key]) for key in numbers}
        for found in result.outliers
    ] or [gene]


def _rounded(number: float) -> object:
    return outputs.short(float(number)) if isfinite(number) else None


def _report(rows: list[Row], records: list[SampleRecord]) -> None:
    """Say what was found and what was not tested, and list the strongest flags."""
    flags = sorted((row for row in rows if row["sample"] is not None), key=lambda r: r["pvalue"])
    n_genes = len({row["name"] for row in rows})
    say(f"{plural(len(flags), 'outlier')} in {plural(n_genes, 'gene')}")
    if n_untested := n_genes - len(tested_genes(rows)):
        n_short = sum(row["untested"] == "too short" for row in rows)
        say(
            f"{plural(n_untested, 'gene')} could not be tested: {n_untested - n_short:,} with too "
            f"few reads, and {n_short:,} too short"
        )
    if len(versions := sorted({row["version"] for row in rows})) > 1:
        say(f"The rows are from releases {' and '.join(versions)}: --force does them all again.")

    everywhere = [record.sample for record in records if record.flagged_everywhere]
    if everywhere:
        say(
            f"Flagged everywhere, and so perhaps a poor library or another tissue: "
            f"{some_of(everywhere, most=MOST_LISTED)}"
        )
    flags = [row for row in flags if row["sample"] not in everywhere]
    if flags and n_genes > 1:
        say("The strongest in the other samples:" if everywhere else "The strongest:")
        for row in flags[:MOST_LISTED]:
            what = ", ".join(filter(None, (row["name"], row["kind"], row["feature"])))
            say(f"  {row['sample']}: {what}, q = {row['qvalue']:.2g}")


def _draw(rows: list[Row], lone: Any, ax: Any) -> object:
    """The strongest outlier or, if there is none, the sample that came nearest."""
    if isinstance(lone, Untested):
        raise ValueError(f"there is nothing to plot, since {lone.reason}")
    return lone.plot(int(lone.scores.argmax()), ax=ax)


def _figures(folder: Path, suffix: str, rows: list[Row]) -> Figures:
    return {
        folder / f"{_figure_stem(row['name'], row['sample'])}.{suffix}": partial(_draw_outlier, k)
        for k, row in enumerate(rows)
        if row["sample"]
    }


def _figure_stem(gene: str, sample: str) -> str:
    """GENE_SAMPLE, with % escapes for what a file's name cannot hold, and for a gene's own _."""

    def escaped(name: str) -> str:
        return re.sub(r"[^\w .+@~-]", lambda found: quote(found[0], "", errors="replace"), name)

    stem = f"{escaped(gene).replace('_', '%5F')}_{escaped(sample)}"
    encoded = stem.encode()
    if len(encoded) <= LONGEST_STEM:
        return stem
    digest = sha256(encoded).hexdigest()[:16]
    return f"{encoded[: LONGEST_STEM - len(digest)].decode(errors='ignore')}~{digest}"


def _draw_outlier(rank: int, result: Any, ax: Any) -> object:
    return result.plot(int(result.outliers["sample"][rank]), ax=ax)
