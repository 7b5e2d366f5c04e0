"""What a junction that rose means for the transcript: the change's kind, place and size."""

import numpy as np

from spikefast._coverage import change
from spikefast._coverage.change import Change
from spikefast._coverage.gene import Gene
from spikefast._coverage.introns import LONGEST_PSEUDO_EXON
from spikefast._coverage.junctions import SMALLEST_SHARE, Finding
from spikefast._runtime.arrays import Floats, Ints, Mask


class _Reads:
    """Each junction's reads in one sample, beside those of its reference samples together."""

    def __init__(self, gene: Gene, sample: int, is_reference: Mask) -> None:
        assert gene.junctions is not None
        self.gaps = gene.gaps
        self.own = gene.junctions.reads[sample].astype(float)
        self.usual = gene.junctions.reads[is_reference].sum(axis=0, dtype=float)

    def sharing(self, junction: int, end: int) -> Ints:
        """The junctions, this one among them, that have its start (end 0) or its stop (end 1)."""
        return np.flatnonzero(self.gaps[:, end] == self.gaps[junction, end])

    def excesses(self, group: Ints) -> Floats:
        """The sample's reads, less those that the reference's proportions would give."""
        own, usual = self.own[group], self.usual[group]
        return own - usual * own.sum() / max(usual.sum(), 1)

    def replaced(self, junction: int, end: int) -> int | None:
        """The common junction that lost most reads to this one, at one of its ends."""
        group = self.sharing(junction, end)
        is_common = self.usual[group] > SMALLEST_SHARE * self.usual[group].sum()
        is_rival = is_common & (group != junction)
        if not is_rival.any():
            return None
        return int(group[is_rival][self.excesses(group)[is_rival].argmin()])


def describe_junction(gene: Gene, sample: int, finding: Finding) -> Change:
    """The change behind a sample's least likely junction."""
    reads = _Reads(gene, sample, finding.is_reference)
    risen = finding.junction
    if not finding.is_rise:
        group = np.union1d(reads.sharing(risen, 0), reads.sharing(risen, 1))
        risen = int(group[reads.excesses(group).argmax()])

    # All transcripts pass the end at which the reference has more reads.
    site = max((reads.sharing(risen, end) for end in (0, 1)), key=lambda g: reads.usual[g].sum())
    n_own, n_usual = reads.own[site].sum(), max(reads.usual[site].sum(), 1)
    observed = reads.own[risen]
    expected = reads.usual[risen] * n_own / n_usual
    kind, start, stop = _classify(gene, sample, reads, risen)

    depths = gene.depths_at(gene.some_places(start, stop)).mean(axis=1)
    expected_depth = depths[finding.is_reference].sum() * n_own / n_usual
    return Change(
        kind=kind,
        evidence="junctions",
        start=start,
        stop=stop,
        log2_fold=change.log2_fold(depths[sample], expected_depth),
        observed=observed,
        expected=expected,
        share=abs(observed - expected) / max(n_own, 1),
    )


def _classify(gene: Gene, sample: int, reads: _Reads, risen: int) -> tuple[str, int, int]:
    """The kind of change, and the stretch that the transcript gains or loses."""
    gaps = gene.gaps
    at_start, at_stop = reads.replaced(risen, 0), reads.replaced(risen, 1)
    if at_start is not None and at_stop is not None and gaps[at_start, 1] < gaps[at_stop, 0]:
        return change.SKIPPED_EXON, int(gaps[at_start, 1]), int(gaps[at_stop, 0])
    rivals = [rival for rival in (at_start, at_stop) if rival is not None]
    if not rivals:
        return change.NEW_SPLICE_SITE, int(gaps[risen, 0]), int(gaps[risen, 1])

    usual = max(rivals, key=lambda rival: reads.usual[rival])
    moved = 1 if usual == at_start else 0  # the end that differs
    new_site, old_site = int(gaps[risen, moved]), int(gaps[usual, moved])
    if gaps[usual, 0] < new_site < gaps[usual, 1]:
        far_site = _far_site(reads, new_site, usual, moved)
        far_edge = _end_of_reads(gene, sample, new_site, old_site) if far_site is None else far_site
        if far_edge != old_site:
            start, stop = sorted([new_site, far_edge])
            # An exon is known by its splice sites. Its bases may be those of any rare transcript.
            known = gene.known_sites()
            is_known = new_site in known[moved] and far_site in (None, *known[1 - moved])
            return change.GAIN if is_known else change.PSEUDO_EXON, start, stop
    return change.NEW_SPLICE_SITE, min(new_site, old_site), max(new_site, old_site)


def _far_site(reads: _Reads, new_site: int, usual: int, moved: int) -> int | None:
    """Where a second junction, if one rose, leaves the new sequence for the old site."""
    old_site = reads.gaps[usual, moved]
    onward = reads.sharing(usual, moved)
    far_sites = reads.gaps[onward, 1 - moved]
    is_beyond = np.sign(far_sites - new_site) == np.sign(old_site - new_site)
    excesses = reads.excesses(onward) * is_beyond
    return int(far_sites[excesses.argmax()]) if excesses.max() > 0 else None


def _end_of_reads(gene: Gene, sample: int, new_site: int, old_site: int) -> int:
    """Where the reads run out, on the way from a new site inside an intron to the old one."""
    step = 1 if old_site > new_site else -1
    length = min(abs(old_site - new_site), LONGEST_PSEUDO_EXON)
    first_base = new_site if step > 0 else new_site - 1
    depths = gene.depths_at(first_base + step * np.arange(length))[sample]
    is_low = depths < depths[0] / 3
    return new_site + step * int(is_low.argmax() if is_low.any() else length)
