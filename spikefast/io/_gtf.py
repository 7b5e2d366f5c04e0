"""The genes of a GTF file, in which every exon names its gene and its transcript."""

import re
from collections.abc import Iterable

from spikefast.io._features import damaged_line, read_features
from spikefast.io._genes import Gene, Transcript, rank_of

TYPES = frozenset([b"gene", b"transcript", b"exon"])
MAIN_TAG = re.compile(rb'tag "((?:MANE|Ensembl|RefSeq|appris)[^"]*)"')


def _pattern(key: bytes) -> re.Pattern[bytes]:
    """A whole key and its value. The key comes first, since re finds a fixed text much faster."""
    return re.compile(rb'%b(?<![^\s;]%b) +(?:"([^"]*)"|([^";]+))' % (key, key))


GENE_ID = _pattern(b"gene_id")
GENE_NAME = _pattern(b"gene_name")
REFSEQ_NAME = _pattern(b"gene")
TRANSCRIPT_ID = _pattern(b"transcript_id")
EXON_NUMBER = _pattern(b"exon_number")


def parse_gtf(lines: Iterable[bytes]) -> list[Gene]:
    """One gene for each id, chromosome and strand."""
    genes: dict[tuple[bytes, bytes, str], tuple[Gene, dict[bytes, Transcript]]] = {}
    features = read_features(lines, TYPES.__contains__)
    for number, chromosome, kind, start, stop, strand, attributes in features:
        gene_id = _value(GENE_ID, attributes)
        if kind == b"exon" and (gene_id is None or attributes.count(b'"') % 2):
            raise damaged_line(number)
        # RefSeq leaves some ids empty. With no name either, the exon is in no gene.
        gene_id = gene_id or _name(attributes)
        if not gene_id:
            continue

        key = gene_id, chromosome, strand
        if key not in genes:
            genes[key] = Gene(gene_id.decode(), chromosome.decode(), strand), {}
        gene, transcripts = genes[key]
        if not gene.name:
            gene.name = _name(attributes).decode()
        if kind == b"gene":
            gene.spans += ((start, stop),)
            continue

        transcript_id = _value(TRANSCRIPT_ID, attributes) or b""
        transcript = transcripts.get(transcript_id)
        if transcript is None:
            transcript = transcripts[transcript_id] = Transcript(transcript_id)
            gene.transcripts.append(transcript)
        # The tags are on a transcript's own line, on each of its exons, or on both.
        if kind == b"transcript" or not transcript.edges:
            transcript.rank = min(transcript.rank, rank_of(MAIN_TAG.findall(attributes)))
        if kind == b"transcript":
            transcript.spans += ((start, stop),)
            continue

        transcript.edges.append(start)
        transcript.edges.append(stop)
        if transcript_id and not transcript.spans and _value(EXON_NUMBER, attributes) == b"1":
            transcript.first_exons += ((start, stop),)
    return [gene for gene, _ in genes.values()]


def _name(attributes: bytes) -> bytes:
    return _value(GENE_NAME, attributes) or _value(REFSEQ_NAME, attributes) or b""


def _value(pattern: re.Pattern[bytes], attributes: bytes) -> bytes | None:
    """An attribute's value, or None. The key's word within another's quotes is passed over."""
    found = pattern.search(attributes)
    while found and attributes.count(b'"', 0, found.start()) % 2:
        found = pattern.search(attributes, found.start() + 1)
    if found is None:
        return None
    return found[1] if found[2] is None else found[2].strip()
