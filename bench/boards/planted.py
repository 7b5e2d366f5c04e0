"""How many changes of shape `shape_outliers` finds, when they are planted in real coverage.

Real genes hold real changes too, so the number of other samples flagged is not a rate of false
alarms. It keeps a method from buying recall by flagging everything.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

import spikefast as sf
from boards.counting import Rng
from boards.data import gene_with_introns
from boards.markdown import print_table

TRIALS = 10
GENES = ("A2M", "APP", "CALR", "COPG1", "CYBB", "EEF2", "HSP90B1", "MET")
KINDS = ("exon skipped", "intron retained", "short deletion", "end lost")
ENOUGH_READS = 30
SHORTEST_EXON = 80
DELETION_LENGTH = 40
N_TOY_OUTLIERS = 8  # the published ones, which are TOY's first samples


class Change(NamedTuple):
    kind: str
    sample: int
    start: int
    stop: int


class Planted(NamedTuple):
    depths: np.ndarray
    exons: np.ndarray
    changes: list[Change]


def plant(depths: np.ndarray, exons: np.ndarray, rng: Rng) -> Planted:
    """One change of each kind, each in its own sample, and in 40 to 90% of its transcripts."""
    # Samples x exons. A change goes in an inner exon that is long and well covered.
    levels = np.column_stack([np.median(depths[:, start:stop], axis=1) for start, stop in exons])
    is_usable = levels >= np.maximum(ENOUGH_READS, 0.3 * levels.max(axis=1, keepdims=True))
    is_usable &= exons[:, 1] - exons[:, 0] >= SHORTEST_EXON
    is_usable[:, [0, -1]] = False

    changed = depths.astype(float)
    changes = []
    for kind in KINDS:
        sample, exon = rng.choice(np.argwhere(is_usable))
        is_usable[sample] = False
        share = rng.uniform(0.4, 0.9)
        start, stop = place(kind, exons, exon, depths.shape[1], rng)
        if kind == "intron retained":
            changed[sample, start:stop] += share * levels[sample, exon]
        else:
            changed[sample, start:stop] *= 1 - share
        changes.append(Change(kind, int(sample), int(start), int(stop)))
    return Planted(np.rint(changed).astype(np.int32), exons, changes)


def place(kind: str, exons: np.ndarray, exon: int, length: int, rng: Rng) -> tuple[int, int]:
    """The columns that a change of this kind covers, at this exon of a gene of this length."""
    start, stop = exons[exon]
    if kind == "intron retained":
        return stop, exons[exon + 1, 0]
    if kind == "short deletion":
        start = rng.integers(start + 10, stop - 10 - DELETION_LENGTH, endpoint=True)
        return start, start + DELETION_LENGTH
    if kind == "end lost":
        return start, length
    return start, stop


def draw(gene: str, rng: Rng) -> Planted:
    depths, exons = gene_with_introns(f"genes/{gene}")
    return plant(depths, exons, rng)


CASES: Mapping[str, Callable[[Rng], Planted]] = {gene: partial(draw, gene) for gene in GENES}


def is_placed(change: Change, start: int, stop: int) -> bool:
    """Whether a reported stretch and the change overlap in half of the shorter one."""
    overlap = min(stop, change.stop) - max(start, change.start)
    return overlap >= 0.5 * min(stop - start, change.stop - change.start)


def score(cases: Mapping[str, Callable[[Rng], Planted]], trials: int, rng: Rng) -> dict[str, float]:
    found = {kind: [] for kind in KINDS}
    placed, n_others = [], []
    for case in cases.values():
        for _ in range(trials):
            depths, exons, changes = case(rng)
            outliers = sf.shape_outliers(depths, exons=exons).outliers
            flagged = {int(row["sample"]): (row["start"], row["stop"]) for row in outliers}
            n_others.append(len(flagged.keys() - {change.sample for change in changes}))
            for change in changes:
                found[change.kind].append(change.sample in flagged)
                if change.sample in flagged:
                    placed.append(is_placed(change, *flagged[change.sample]))
    return {
        **{f"flagged: {kind}": np.mean(hits) for kind, hits in found.items()},
        "flagged: all changes": np.mean(list(found.values())),
        "of those, in the right place": np.mean(placed),
        "other samples flagged in a gene": np.mean(n_others),
    }


def main(trials: int, seed: int) -> None:
    scores = score(CASES, trials, np.random.default_rng(seed))
    rows = {measure: [value] for measure, value in scores.items()}

    depths, exons = gene_with_introns("TOY_with_introns")
    strongest = sf.shape_outliers(depths, exons=exons).outliers["sample"][:N_TOY_OUTLIERS]
    n_published = np.sum(strongest < N_TOY_OUTLIERS)
    rows["TOY's strongest outliers that are published"] = [f"{n_published} of {N_TOY_OUTLIERS}"]
    print_table(["measure", "result"], rows)
