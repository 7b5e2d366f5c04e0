"""The genes of a GFF3 file, in which an exon reaches its gene through a chain of parents."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, unquote_to_bytes

from spikefast.io._chromosomes import NamedAccession
from spikefast.io._features import damaged_line, read_features
from spikefast.io._genes import Gene, Span, Transcript, rank_of

# These are half of a file's lines, and never the parent of an exon.
LEAF_TYPES = frozenset(
    [b"cds", b"five_prime_utr", b"three_prime_utr", b"start_codon", b"stop_codon"]
)
PARENT = re.compile(rb"(?:^|;) *Parent=([^;]+)")
ID_PREFIX = re.compile(r"^(?:gene|transcript)[:-]")  # Ensembl's gene:ENSG01, RefSeq's gene-TP53

Key = tuple[bytes, bytes]
"""A chromosome and an ID."""


@dataclass(slots=True)
class Parent:
    """A feature that has an ID, and so may be an exon's transcript or gene."""

    line: int
    id: bytes
    is_gene: bool
    parents: tuple[bytes, ...]
    gene_id: bytes
    gene_name: bytes
    rank: int
    spans: tuple[Span, ...] = ()


def parse_gff3(lines: Iterable[bytes]) -> list[Gene]:
    """One gene for each id, chromosome and strand. Children may come before their parents."""
    parents: dict[Key, Parent] = {}
    transcripts: dict[tuple[bytes, bytes, str], tuple[int, Transcript]] = {}
    accessions: dict[bytes, str] = {}
    features = read_features(lines, lambda kind: kind not in LEAF_TYPES)
    for number, chromosome, kind, start, stop, strand, text in features:
        if kind == b"exon":
            for parent_id in _parents_of_exon(text, number):
                key = chromosome, parent_id, strand
                if key not in transcripts:
                    transcripts[key] = number, Transcript(parent_id)
                transcripts[key][1].edges.extend((start, stop))
            continue
        attributes = _attributes(text)
        if kind == b"region" and (usual_name := _chromosome_name(attributes)):
            accession = NamedAccession(unquote(chromosome))
            accession.usual_name = usual_name
            accessions[chromosome] = accession
        if b"ID" in attributes:
            parent = _parent(number, kind, attributes)
            parent = parents.setdefault((chromosome, parent.id), parent)
            parent.spans += ((start, stop),)

    genes: dict[tuple[bytes, str, str], Gene] = {}
    for (chromosome, parent_id, strand), (number, transcript) in transcripts.items():
        parent = _look_up(parents, (chromosome, parent_id), number)
        transcript.rank, transcript.spans = parent.rank, parent.spans
        for top in _genes_above(parent, chromosome, parents):
            gene = _gene(top, accessions.get(chromosome) or unquote(chromosome), strand)
            known = genes.setdefault((chromosome, gene.id, strand), gene)
            known.spans = tuple({*known.spans, *gene.spans})
            known.transcripts.append(transcript)
    return list(genes.values())


def _attributes(text: bytes) -> dict[bytes, bytes]:
    """The values keep their percent escapes, since only a bare comma parts two of them."""
    pairs = (pair.strip().partition(b"=") for pair in text.split(b";"))
    return {key: value for key, _, value in pairs}


def _values(text: bytes) -> tuple[bytes, ...]:
    return tuple(unquote_to_bytes(value.strip()) for value in text.split(b",") if value)


def _parents_of_exon(text: bytes, number: int) -> tuple[bytes, ...]:
    if found := PARENT.search(text):
        return _values(found[1])
    # NCBI, whose lines all have a gbkey, lists some exons that are in no gene.
    if b"gbkey=" in text:
        return ()
    raise damaged_line(number)


def _chromosome_name(attributes: dict[bytes, bytes]) -> str:
    """From RefSeq's line for a whole sequence. A scaffold has chromosome= too, but is not one."""
    genome = attributes.get(b"genome", b"chromosome")
    if genome == b"mitochondrion":
        return "MT"
    return unquote(attributes.get(b"chromosome", b"")) if genome == b"chromosome" else ""


def _parent(number: int, kind: bytes, attributes: dict[bytes, bytes]) -> Parent:
    def first_of(*keys: bytes) -> bytes:
        values = [attributes[key] for key in keys if attributes.get(key)]
        return unquote_to_bytes(values[0]) if values else b""

    return Parent(
        line=number,
        id=first_of(b"ID"),
        is_gene=kind.endswith(b"gene"),  # as are pseudogene and ncRNA_gene
        parents=_values(attributes.get(b"Parent", b"")),
        gene_id=first_of(b"gene_id", b"geneID"),
        gene_name=first_of(b"gene_name", b"gene", b"Name"),
        rank=rank_of(_values(attributes.get(b"tag", b""))),
    )


def _look_up(parents: dict[Key, Parent], key: Key, child_line: int) -> Parent:
    if key not in parents:
        chromosome, parent_id = (text.decode(errors="replace") for text in key)
        raise ValueError(
            f"line {child_line:,} has the Parent {parent_id!r}, but no line on {chromosome} has "
            "that ID. Is it the whole GFF3 file?"
        )
    return parents[key]


def _genes_above(
    feature: Parent, chromosome: bytes, parents: dict[Key, Parent], below: tuple[bytes, ...] = ()
) -> list[Parent]:
    """The top of each chain of parents. What holds a gene, such as an operon, is left out."""
    if feature.id in below:
        raise ValueError(f"the feature on line {feature.line:,} is among its own parents")
    above = [_look_up(parents, (chromosome, name), feature.line) for name in feature.parents]
    if feature.is_gene:
        above = [parent for parent in above if parent.is_gene]
    if not above:
        return [feature]
    below = (*below, feature.id)
    return [top for parent in above for top in _genes_above(parent, chromosome, parents, below)]


def _gene(top: Parent, chromosome: str, strand: str) -> Gene:
    """In a file with no gene lines the top is a transcript, which may give its gene's id."""
    own_id = top.id.decode()
    gene = Gene(top.gene_id.decode() or ID_PREFIX.sub("", own_id), chromosome, strand)
    gene.name = top.gene_name.decode()
    if top.is_gene:
        gene.alias, gene.spans = own_id, top.spans
    return gene
