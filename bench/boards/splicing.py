"""How many changes in splicing `shape_outliers` finds in BAM files, and whether its level holds."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import spikefast as sf
from boards.counting import Rng
from boards.data import gene_with_introns
from boards.markdown import print_table
from boards.planted import GENES
from boards.reads import NOTHING, Event, write_cohort

TRIALS = 25
# At the shares that one faulty allele gives, before and after its transcripts decay.
EVENTS = (
    Event("skipped", 0.5),
    Event("skipped", 0.2),
    Event("4 bases lost", 0.3),
    Event("10 bases gained", 0.3),
    Event("pseudo-exon", 0.5),
    Event("pseudo-exon", 0.2),
    Event("intron kept", 0.3),
)
KINDS = {"skipped": "skipped exon", "pseudo-exon": "pseudo-exon", "intron kept": "kept intron"}
COHORTS = {"30 samples at depth 80": (30, 80), "12 samples at depth 15": (12, 15)}
SMALL_COHORTS = (5, 10, 20)


def outliers(events: Sequence[Event], n_samples: int, depth: float, rng: Rng) -> list[np.recarray]:
    """The flags in each event's gene."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_cohort(folder, events, n_samples, depth, rng)
        genes = (
            sf.io.read_coverage(folder, f"G{k}", folder / "genes.gtf") for k in range(len(events))
        )
        return [sf.shape_outliers(gene).outliers for gene in genes]


def recalls(n_samples: int, depth: float, trials: int, rng: Rng) -> dict[str, float]:
    events = [e._replace(carriers=(int(rng.integers(n_samples)),)) for e in EVENTS * trials]
    hits: dict[str, list[bool]] = {}
    is_named, n_others = [], []
    for event, found in zip(events, outliers(events, n_samples, depth, rng), strict=True):
        own = found[found["sample"] == event.carriers[0]]
        hits.setdefault(f"{event.kind}, in {event.share:.0%}", []).append(len(own) > 0)
        is_named += list(own["kind"] == KINDS.get(event.kind, "new splice site"))
        n_others.append(len(found) - len(own))
    return {
        **{event: np.mean(found) for event, found in hits.items()},
        "all changes": np.mean(list(hits.values())),
        "of those, of the right kind": np.mean(is_named),
        "other samples flagged in a gene": np.mean(n_others),
    }


def level(n_samples: int, n_genes: int, rng: Rng) -> float:
    """The share of genes with no change that have a flag, at depths of 15 and 80."""
    halves = [outliers([NOTHING] * (n_genes // 2), n_samples, depth, rng) for depth in (15, 80)]
    return np.mean([len(found) > 0 for half in halves for found in half])


def real_subsets(n_samples: int, trials: int, rng: Rng) -> list[float]:
    """The share of subsets with a flag, and the share of their flags that the whole cohort has."""
    has_flag, is_confirmed = [], []
    for gene in GENES:
        depths, exons = gene_with_introns(f"genes/{gene}")
        whole = sf.shape_outliers(depths, exons).outliers["sample"]
        for _ in range(trials):
            rows = rng.choice(len(depths), n_samples, replace=False)
            flagged = rows[sf.shape_outliers(depths[rows], exons).outliers["sample"]]
            has_flag.append(len(flagged) > 0)
            is_confirmed += list(np.isin(flagged, whole))
    return [np.mean(has_flag), np.mean(is_confirmed)]


def main(trials: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    columns = [recalls(*cohort, trials, rng) for cohort in COHORTS.values()]
    print_table(["flagged", *COHORTS], {row: [c[row] for c in columns] for row in columns[0]})

    levels = {f"{n} samples": [level(n, 16 * trials, rng)] for n in SMALL_COHORTS}
    print_table(["simulated, with no change", "genes with a flag"], levels)
    subsets = {f"{n} samples": real_subsets(n, trials, rng) for n in SMALL_COHORTS}
    print_table(["real subsets", "genes with a flag", "flags that all 111 confirm"], subsets)
