"""The real data under SPIKEFAST_DATA, and stand-ins for the simulations that borrow from them.

docs/internals/contributing.md gives the folder's layout and the source of each data set.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import spikefast as sf

COVERAGE_GENES = ("CDKN2A", "EGFR", "FAT1", "FTL", "GAPDH", "KEAP1", "MET", "TOY")


class NoRealData(Exception):
    """A board needs real data that are not at hand. The message says why."""


class Labelled(NamedTuple):
    values: np.ndarray  # samples x features
    labels: np.ndarray  # each sample's class, as the study's authors gave it
    batch: np.ndarray | None = None


class Margins(NamedTuple):
    """All that a simulation borrows from a table of counts."""

    shares: np.ndarray  # each expressed gene's share of all reads
    depths: np.ndarray  # each sample's reads


class StandIn(NamedTuple):
    """A summary of a real table, from which margins like its own can be drawn."""

    n_samples: int
    n_genes: int
    median_depth: float
    log_depth_sd: float
    evenness: float  # a Gamma shape for the genes' shares, set to give about as many zeros


STAND_INS = {
    "counts/mouse": StandIn(21, 13_900, 4.4e6, 0.32, 0.28),
    "counts/mont": StandIn(129, 13_000, 2.0e6, 0.42, 0.18),
    "counts/kidney1000": StandIn(138, 1000, 4.0e6, 0.28, 0.35),
    "counts/cellbench": StandIn(240, 27_700, 37_000, 0.49, 0.3),
    "cells/deng": StandIn(133, 17_700, 9.3e6, 0.66, 0.4),
    "cells/pbmc": StandIn(2500, 16_000, 1500, 0.54, 0.12),
    "cells/baron": StandIn(328, 11_900, 4200, 0.54, 0.2),
}


def has_real_data() -> bool:
    return bool(os.environ.get("SPIKEFAST_DATA"))


def real_file(name: str) -> Path:
    """The path of a file under SPIKEFAST_DATA."""
    if not has_real_data():
        raise NoRealData("SPIKEFAST_DATA does not name the folder of real data")
    path = Path(os.environ["SPIKEFAST_DATA"], name)
    if not path.exists():
        raise NoRealData(f"{path} does not exist")
    return path


def labelled(name: str) -> Labelled:
    """A data set with known classes, such as "cells/pbmc" or "counts/mont"."""
    if name.startswith("cells/"):
        with np.load(real_file(f"{name}.npz")) as saved:
            counts = saved["counts"].astype(np.int32, order="C")
            return Labelled(counts, saved["labels"], saved.get("batch"))
    table = pd.read_csv(real_file(f"{name}.tsv.gz"), sep="\t", index_col=0).T
    classes = pd.read_csv(real_file(f"{name}.labels.tsv"), sep="\t", index_col=0)
    labels = classes.loc[table.index].iloc[:, 0].to_numpy().astype(str)
    return Labelled(np.ascontiguousarray(table.to_numpy()), labels)


def coverage(gene: str) -> np.ndarray:
    """Samples x positions read depths of one of COVERAGE_GENES."""
    return np.asarray(sf.io.read_matrix(real_file(f"coverage/{gene}.tsv.gz")))


def gene_with_introns(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Samples x positions read depths, and the (start, stop) columns of each exon."""
    with np.load(real_file(f"{name}.npz")) as saved:
        return saved["depths"], saved["exons"]


def margins(name: str) -> Margins:
    """The margins of a real table if SPIKEFAST_DATA is set, and otherwise of its stand-in."""
    if has_real_data():
        return _real_margins(name)
    return _simulated_margins(STAND_INS[name])


def print_source_of_margins() -> None:
    if has_real_data():
        print("Gene means and depths come from the real tables in SPIKEFAST_DATA.\n")
    else:
        print("Gene means and depths come from simulated stand-ins: SPIKEFAST_DATA is unset.\n")


@cache
def _real_margins(name: str) -> Margins:
    counts = labelled(name).values
    totals = counts.sum(axis=0)
    return Margins(totals[totals > 0] / totals.sum(), counts.sum(axis=1))


def _simulated_margins(table: StandIn) -> Margins:
    """The Gamma gives the many faint genes, and the lognormal the few that take most reads."""
    rng = np.random.default_rng(0)
    levels = rng.gamma(table.evenness, size=table.n_genes) * rng.lognormal(0, 1, table.n_genes)
    depths = table.median_depth * rng.lognormal(0, table.log_depth_sd, table.n_samples)
    return Margins(levels / levels.sum(), depths)
