"""Genes and their transcripts as an annotation lists them, and how copies are told apart."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter

Span = tuple[int, int]
"""A start and a stop, 0-based and half-open."""

# The tags that name a gene's main transcript, from the most trusted.
MAIN_TAGS = [
    b"MANE_Select",
    b"Ensembl_canonical",
    b"RefSeq_Select",
    b"appris_principal",
    *(b"appris_principal_%d" % rank for rank in range(1, 6)),
]
TAG_RANKS = {tag: rank for rank, tag in enumerate(MAIN_TAGS)}
UNTAGGED = len(MAIN_TAGS)
# Where nothing else tells, transcripts of one id with more bases between them are two genes.
LONGEST_GAP = 100_000
# UCSC calls a transcript's second copy NM_000344_2 or NM_000344_dup1.
UCSC_COPY = re.compile(rb"([NX][MR]_[\d.]+)_(?:dup)?\d+")


@dataclass(slots=True)
class Transcript:
    id: bytes
    rank: int = UNTAGGED
    """The place of its best tag in MAIN_TAGS."""
    spans: tuple[Span, ...] = ()
    """Of the transcript's own lines, if the file has any."""
    edges: "array[int]" = field(default_factory=partial(array, "q"))
    """Each exon's start and stop in turn. As tuples, a genome's exons take eight times the room."""
    first_exons: tuple[Span, ...] = ()
    """Those with the number 1."""

    def exons(self) -> list[Span]:
        return sorted(set(zip(self.edges[::2], self.edges[1::2], strict=True)))


@dataclass(slots=True)
class Gene:
    id: str
    chromosome: str
    strand: str
    name: str = ""
    alias: str = ""
    """Another id by which it can be found."""
    spans: tuple[Span, ...] = ()
    """Of the gene's own lines, if the file has any."""
    transcripts: list[Transcript] = field(default_factory=list)

    def start(self) -> int:
        return min(min(transcript.edges) for transcript in self.transcripts)

    def main_transcript(self) -> Transcript | None:
        """The one with the best tag, and the longest of equals. Or else the only one."""
        if len(self.transcripts) == 1:
            return self.transcripts[0]
        best = min(transcript.rank for transcript in self.transcripts)
        if best == UNTAGGED:
            return None
        tagged = [transcript for transcript in self.transcripts if transcript.rank == best]
        return max(tagged, key=_length)


def rank_of(tags: Iterable[bytes]) -> int:
    """RefSeq writes a space in a tag where Ensembl and GENCODE write an underscore."""
    ranks = [TAG_RANKS.get(tag.replace(b" ", b"_"), UNTAGGED) for tag in tags]
    return min(ranks, default=UNTAGGED)


def separate_copies(gene: Gene) -> list[Gene]:
    """One gene for each place at which this id has exons, in the order of the chromosome."""
    transcripts = [copy for whole in gene.transcripts for copy in _copies(whole, gene.strand)]
    loci: list[list[Transcript]] = []
    for group in _overlapping_groups(transcripts):
        if loci and _is_one_gene(loci[-1], group, gene.spans):
            loci[-1] += group
        else:
            loci.append(group)
    return [replace(gene, transcripts=locus) for locus in loci]


def _copies(transcript: Transcript, strand: str) -> list[Transcript]:
    """Split a transcript whose id is used at several places, and drop one that has no exons."""
    if not transcript.edges:
        return []
    if len(transcript.spans) < 2 and len(transcript.first_exons) < 2:
        return [transcript]
    exons = transcript.exons()
    if transcript.spans:
        starts = {start for start, _ in transcript.spans}
    else:
        starts = _starts_of_copies(exons, set(transcript.first_exons), strand)
    copies: list[Transcript] = []
    reach = 0
    for start, stop in exons:
        if not copies or any(reach <= cut <= start for cut in starts):
            copies.append(Transcript(transcript.id, transcript.rank))
        copies[-1].edges.extend((start, stop))
        reach = max(reach, stop)
    return copies


def _starts_of_copies(exons: list[Span], first_exons: set[Span], strand: str) -> set[int]:
    """Exon 1 is a copy's last on the minus strand, unless the file numbers from the left."""
    if strand == "-" and exons[-1] in first_exons:
        return {stop for _, stop in first_exons}
    return {start for start, _ in first_exons}


def _overlapping_groups(transcripts: list[Transcript]) -> list[list[Transcript]]:
    """Introns count towards an overlap, so that no intron, however long, parts a gene."""
    groups: list[list[Transcript]] = []
    reach = -1
    starts = [min(transcript.edges) for transcript in transcripts]
    for start, transcript in sorted(zip(starts, transcripts, strict=True), key=itemgetter(0)):
        if start >= reach:
            groups.append([])
        groups[-1].append(transcript)
        reach = max(reach, max(transcript.edges))
    return groups


def _is_one_gene(left: list[Transcript], right: list[Transcript], spans: tuple[Span, ...]) -> bool:
    """Whether two groups of transcripts that do not overlap are parts of one gene, not copies."""
    if _original_ids(left) & _original_ids(right):
        return False
    gap_start = max(max(transcript.edges) for transcript in left)
    gap_stop = min(right[0].edges)
    if spans:
        return any(start < gap_start and gap_stop < stop for start, stop in spans)
    return gap_stop - gap_start <= LONGEST_GAP


def _original_ids(transcripts: list[Transcript]) -> set[bytes]:
    return {UCSC_COPY.sub(rb"\1", transcript.id) for transcript in transcripts}


def _length(transcript: Transcript) -> int:
    return sum(stop - start for start, stop in transcript.exons())
