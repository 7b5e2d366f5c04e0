"""Parses the command line, and turns what happens into an exit status."""

import argparse
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from spikefast import __version__
from spikefast._cli import outputs
from spikefast._cli.needs import check_packages
from spikefast._prepare.choice import transform_names
from spikefast._runtime.checks import check_between, check_count

FAILED, INTERRUPTED = 1, 130  # argparse gives 2 for a bad command line


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        succeeded = _run(options)
    except KeyboardInterrupt:
        print("\nspikefast: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as with `| head`; keeps Python quiet on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        print(f"spikefast: {error}", file=sys.stderr)
        return FAILED
    return 0 if succeeded else FAILED


def _run(options: argparse.Namespace) -> bool:
    check_packages(options)
    run = import_module(f"spikefast._cli.{options.command}").run
    resumes = options.command in ("count", "outliers")  # these save each gene as it finishes
    with warnings.catch_warnings(), nullcontext() if resumes else outputs.all_or_none():
        # The commands say this themselves, in one line for many files.
        warnings.filterwarnings("ignore", r"(?s).*: (left out the|some names are dates)")
        succeeded = run(options)
        sys.stdout.flush()
    return succeeded


def _checked(kind: type, check: Callable[..., Any], *limits: float) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return check("it", kind(text), *limits)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def _add_reading_options(sub: argparse.ArgumentParser) -> None:
    group = sub.add_argument_group("reading files")
    layout = group.add_mutually_exclusive_group()
    for flag, value in ("--samples-in-rows", False), ("--features-in-rows", True):
        layout.add_argument(
            flag,
            dest="features_in_rows",
            action="store_const",
            const=value,
            help="the default for tables" if value else "the default for .npy",
        )
    add = group.add_argument
    add("--name-column", metavar="NAME", help="the column that names the rows")
    add(
        "--sample-columns",
        type=_names,
        metavar="A,B",
        help="the columns that are samples, by name or by a pattern such as 'LFQ *'",
    )
    for part in "columns", "rows":
        for verb, role in ("drop", "are not data"), ("keep", "are data, whatever they look like"):
            add(f"--{verb}-{part}", type=_names, metavar="A,B", help=f"{part} that {role}")
    add("--missing-values", type=_names, metavar="A,B", help="other marks of a gap, such as '<LOD'")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the table has a header")
    add("--sheet", metavar="NAME", help="the sheet of a workbook that holds the matrix")
    add("--samples-sheet", metavar="NAME", help="the one that holds the table of samples")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--encoding", metavar="NAME", help="of text that is not UTF-8, such as cp1252")
    add("--layer", help="the layer of an AnnData, or raw")
    add("--feature-type", help="of single cells: Gene Expression, another, or all")


def _names(text: str) -> list[str]:
    return text.split(",")


def _add_gene_options(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="a table for each gene; a BAM, CRAM or bigWig file for each sample; or their folders",
    )
    sub.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the files"
    )
    add = sub.add_argument_group("alignment and bigWig files").add_argument
    add("--annotation", type=Path, metavar="GTF", help="the genes, as GTF or GFF3")
    add(
        "--genes",
        action="append",
        metavar="A,B",
        help="names or ids, or a file of them. By default, every gene",
    )
    add("--region", metavar="CHR:FIRST-LAST", help="instead of an annotation")
    add("--reference", type=Path, metavar="FASTA", help="for CRAM files")
    add("--stranded", choices=["forward", "reverse"], help="dUTP libraries are reverse")
    add("--min-mapq", type=int, metavar="Q", help="the least mapping quality (0)")
    add("--exclude-flags", type=_flags, metavar="FLAGS", help="reads that do not count (0x704)")
    add("--intron-ends", type=int, metavar="BASES", help="columns at each end of an intron (100)")


def _flags(text: str) -> int:
    return int(text, 0)


def _cuts(text: str) -> list[int]:
    count = _checked(int, check_count)
    return list(dict.fromkeys(map(count, text.split(","))))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="spikefast",
        description="Count the components that are signal, cluster samples, and find outliers.",
    )
    parser.add_argument("--version", action="version", version=f"spikefast {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.add_argument("--out", type=Path, help="a .tsv or .csv file, instead of standard output")
        sub.add_argument("--plot", type=Path, help="a .png, .pdf or .svg file")
        sub.add_argument(
            "--force", action="store_true", help="replace existing output, and start afresh"
        )
        _add_reading_options(sub)
        sub.add_argument("--seed", type=_checked(int, check_count, 0, 2**128), default=0)
        sub.add_argument(
            "--workers",
            type=_checked(int, check_count, 1, 1024),
            help="by default, as many as BLAS may use",
        )
        return sub

    count = command(
        "count", "Count the spikes of each file. With --out, an interrupted run resumes."
    )
    count.add_argument("--noise", choices=["gamma", "white"], default="gamma")
    count.add_argument("--rule", choices=["calibrated", "paper"], default="calibrated")
    count.add_argument(
        "--alpha",
        type=_checked(float, check_between, 1e-6, 1),
        default=0.01,
        help="about the chance of counting one spike too many (0.01)",
    )

    outliers = command(
        "outliers",
        "Find the samples whose coverage of a gene has the wrong shape. With --out, it resumes.",
    )
    outliers.add_argument(
        "--alpha",
        type=_checked(float, check_between, 1e-6, 1),
        default=0.05,
        help="roughly the highest chance of any flag in one gene with no change (0.05)",
    )
    outliers.add_argument(
        "-n",
        "--components",
        type=_checked(int, check_count, 0),
        help="how many shared shapes to take out, instead of the count",
    )
    outliers.add_argument(
        "--summary", type=Path, metavar="FILE", help="also write how often each sample is flagged"
    )
    outliers.add_argument("--plots", type=Path, metavar="FOLDER", help="draw every outlier")
    outliers.add_argument("--plot-format", choices=["png", "pdf", "svg"], default="png")
    for sub in count, outliers:
        _add_gene_options(sub)

    compare = command("compare", "Count the spikes of one file by every method.")
    compare.add_argument("file", type=Path, metavar="FILE")

    pca = command("pca", "Write the scores of the components that are signal in one file.")
    pca.add_argument("file", type=Path, metavar="FILE")
    pca.add_argument(
        "-n", "--components", type=_checked(int, check_count), help="how many, instead of the count"
    )
    pca.add_argument("--aligned", type=Path, help="also write scores with the batches aligned")
    pca.add_argument("--loadings", type=Path, help="also write the components to this file")
    pca.add_argument("--color", metavar="COLUMN", help="colour the plot by this column")
    pca.add_argument("--shape", metavar="COLUMN", help="choose the plot's markers by this column")
    pca.add_argument(
        "--associations",
        type=Path,
        metavar="FILE",
        help="also write how much of each component each column of the samples explains",
    )
    pca.add_argument("--heatmap", type=Path, help="draw those shares: a .png, .pdf or .svg file")
    pca.add_argument(
        "--top-features",
        type=Path,
        metavar="FILE",
        help="also write the features that each component moves most",
    )
    pca.add_argument(
        "--n-top",
        type=_checked(int, check_count),
        default=20,
        metavar="N",
        help="how many of those for each component (20)",
    )

    cluster = command("cluster", "Cluster the samples of one file, and find each cluster's genes.")
    cluster.add_argument("file", type=Path, metavar="FILE")
    cluster.add_argument("-k", "--clusters", type=int, metavar="K", help="chosen, by default")
    cluster.add_argument(
        "--screen", choices=["auto", "nb", "ks"], default="auto", help="nb and ks are the papers'"
    )
    cluster.add_argument("--n-genes", type=int, help="keep this many, instead of a threshold")
    cluster.add_argument("--genes", type=Path, help="also write each gene's p-value to this file")
    cluster.add_argument(
        "--markers", type=Path, help="also write each cluster's genes to this file"
    )
    cluster.add_argument("--heatmap", type=Path, help="draw those genes: a .png, .pdf or .svg file")
    cluster.add_argument(
        "--tree", type=Path, help="draw the tree (.png, .pdf or .svg), or write it as a table"
    )
    cluster.add_argument(
        "--cuts",
        type=_cuts,
        default=[],
        metavar="K,K",
        help="also give the labels at these numbers of clusters, such as 5,12",
    )

    for sub in compare, pca, cluster:
        uses = ", for --color, --shape and --associations" if sub is pca else ""
        sub.add_argument(
            "--samples", type=Path, help=f"a table of samples{uses}. Unlisted columns are left out"
        )

    for sub in count, compare, pca, cluster:
        sub.add_argument(
            "--transform",
            choices=[name or "none" for name in transform_names()],
            default="auto",
            help="what is done to the values first. By default gene counts and proportions get "
            "log-normalize, intensities of proteins or metabolites get log-intensity, coverage "
            "gets log10, and other values are left as they are (none). The summary says which",
        )
        sub.add_argument(
            "--covariates", type=Path, help="a table of samples, whose columns are to be removed"
        )
        sub.add_argument(
            "--no-equalize",
            dest="equalize",
            action="store_false",
            help="do not weight the samples by their noise",
        )

    demo = commands.add_parser("demo", help="Count, cluster and find outliers in simulated data.")
    demo.add_argument("--plots", type=Path, metavar="FOLDER", help="save a plot of each job")
    demo.add_argument("--force", action="store_true", help="replace existing plots")
    return parser
