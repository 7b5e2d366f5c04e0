"""BAM files of a simulated cohort, in which each gene has at most one change in splicing.

The reads have what makes real ones hard: an exon that every sample skips to its own degree,
unspliced RNA, degradation, stray junctions, and stacks of duplicates that are not marked.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

Exons = tuple[tuple[int, int], ...]
READ = 100
STRAY = 0.004  # of the spliced reads, whose gap is up to 30 bases too long or too short
MEAN_STACK = 1.25


class Event(NamedTuple):
    """A change at the fifth of eight exons, or in the intron after it."""

    kind: str
    share: float
    carriers: tuple[int, ...] = (0,)


NOTHING = Event("none", 0.0, ())


def changed(exons: Exons, kind: str) -> Exons:
    (start, stop), following = exons[4], exons[5]
    middle = (stop + following[0]) // 2
    instead = {
        "skipped": [following],
        "4 bases lost": [(start, stop - 4), following],
        "10 bases gained": [(start, stop + 10), following],
        "pseudo-exon": [exons[4], (middle, middle + 80), following],
        "intron kept": [(start, following[1])],
        "none": [exons[4], following],
    }
    return (*exons[:4], *instead[kind], *exons[6:])


@cache
def bases_of(exons: Exons) -> np.ndarray:
    return np.concatenate([np.arange(*exon) for exon in exons])


@cache
def alignment(exons: Exons, first: int, shift: int) -> tuple[int, str]:
    """The start and CIGAR of the read at a place in a transcript. Its first gap may be shifted."""
    covered = bases_of(exons)[first : first + READ]
    cuts = np.flatnonzero(np.diff(covered) > 1) + 1
    gaps = covered[cuts] - covered[cuts - 1] - 1
    gaps[:1] += shift
    lengths = np.diff([0, *cuts, READ])
    spliced = "".join(f"{length}M{gap}N" for length, gap in zip(lengths, gaps, strict=False))
    return int(covered[0]), f"{spliced}{lengths[-1]}M"


def draw_reads(exons: Exons, depth: float, decay: float, rng: np.random.Generator) -> list:
    n_starts = len(bases_of(exons)) - READ
    rates = depth / READ / MEAN_STACK * np.exp(decay * np.linspace(-0.5, 0.5, n_starts))
    firsts = np.repeat(np.arange(n_starts), rng.poisson(rates))
    shifts = rng.integers(-30, 30, len(firsts)) * (rng.random(len(firsts)) < STRAY)
    stacks = rng.geometric(1 / MEAN_STACK, len(firsts))
    firsts, shifts = firsts.repeat(stacks).tolist(), shifts.repeat(stacks).tolist()
    if len(exons) == 1:
        return [(exons[0][0] + first, f"{READ}M") for first in firsts]
    return [alignment(exons, first, shift) for first, shift in zip(firsts, shifts, strict=True)]


def write_cohort(
    folder: Path,
    events: Sequence[Event],
    n_samples: int,
    depth: float,
    rng: np.random.Generator,
    intron: int = 2500,
) -> list[Exons]:
    """Write S00.bam and so on, and genes.gtf, whose genes G0, G1, ... have these events."""
    room = 16 * intron
    genes = []
    for k in range(len(events)):
        lengths = np.array([250, *rng.integers(90, 180, 6), 400])
        stops = 1000 + room * k + np.cumsum(lengths + intron)
        genes.append(tuple(zip((stops - lengths).tolist(), stops.tolist(), strict=True)))
    line = 'chr1\tx\texon\t{}\t{}\t.\t+\t.\tgene_id "G{k}"; transcript_id "T{k}";\n'
    lines = [line.format(a + 1, b, k=k) for k, exons in enumerate(genes) for a, b in exons]
    (folder / "genes.gtf").write_text("".join(lines))

    for sample in range(n_samples):
        decay, unspliced = rng.exponential(0.5), rng.lognormal(np.log(0.015), 0.5)
        reads = []
        for exons, event in zip(genes, events, strict=True):
            own_depth = depth * rng.lognormal(0, 0.4)
            share = event.share * (sample in event.carriers)
            skipping = rng.beta(6, 14)  # of the third exon
            for isoform, part in (exons, 1 - share), (changed(exons, event.kind), share):
                shorter = isoform[:2] + isoform[3:]
                reads += draw_reads(isoform, own_depth * part * (1 - skipping), decay, rng)
                reads += draw_reads(shorter, own_depth * part * skipping, decay, rng)
            reads += draw_reads(((exons[0][0], exons[-1][1]),), own_depth * unspliced, 0, rng)
        write_bam(folder / f"S{sample:02}.bam", reads, room * (len(genes) + 1))
    alignment.cache_clear()
    bases_of.cache_clear()
    return genes


def write_bam(path: Path, reads: list[tuple[int, str]], length: int) -> None:
    header = f"@HD\tSO:coordinate\n@SQ\tSN:chr1\tLN:{length}\n"
    lines = [f"r\t0\tchr1\t{a + 1}\t255\t{cigar}\t*\t0\t0\t*\t*\n" for a, cigar in sorted(reads)]
    text = path.with_suffix(".sam")
    text.write_text(header + "".join(lines))
    pysam.view("-1", "-o", str(path), str(text), catch_stdout=False)
    pysam.index(str(path))
    text.unlink()
