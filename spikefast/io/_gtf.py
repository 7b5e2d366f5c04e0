"""The genes of a GTF file, in which every exon names its gene and its transcript."""

import re
from collections.abc import Iterable

from spikefast.io._features import Feature, damaged_line, read_features
from spikefast.io._genes import Gene, Transcript, rank_of

TYPES = frozenset([b"gene", b"transcript", b"exon"])
LEADING_IDS = re.compile(rb'gene_id "[^"]+"; (?:gene_version "\d+"; )?transcript_id "[^"]+";')
MAIN_TAG = re.compile(rb'tag "((?:MANE|Ensembl|RefSeq|appris)[^"]*)"')

GeneKey = tuple[bytes, bytes, str]
"""An id, a chromosome and a strand."""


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
    genes = _Genes()
    transcript, last_ids, last_place = None, b"", None
    for feature in read_features(lines, TYPES.__contains__):
        number, chromosome, kind, start, stop, strand, attributes = feature
        # An open quote shows a line cut short. Counting is slow, so a proper end is trusted.
        if kind == b"exon" and not attributes.endswith(b'";') and attributes.count(b'"') % 2:
            raise damaged_line(number)
        # Most exons begin with the same ids as the exon before, and need not be parsed.
        place = chromosome, strand
        is_same = last_ids and attributes.startswith(last_ids) and place == last_place
        if not is_same or kind != b"exon":
            transcript = genes.add(feature)
            last_ids = _leading_ids(attributes) if kind == b"exon" else b""
            last_place = place
        if transcript is None or kind != b"exon":
            continue
        transcript.edges.append(start)
        transcript.edges.append(stop)
        if transcript.id and not transcript.spans and _value(EXON_NUMBER, attributes) == b"1":
            transcript.first_exons += ((start, stop),)
    return list(genes.by_key.values())


class _Genes:
    """The genes and transcripts that have been met so far."""

    def __init__(self) -> None:
        self.by_key: dict[GeneKey, Gene] = {}
        self._transcripts: dict[GeneKey, dict[bytes, Transcript]] = {}

    def add(self, feature: Feature) -> Transcript | None:
        """Note what a line says of its gene and transcript, and return the transcript."""
        number, chromosome, kind, start, stop, strand, attributes = feature
        gene_id = _value(GENE_ID, attributes)
        if gene_id is None and kind == b"exon":
            raise damaged_line(number)
        # RefSeq leaves some ids empty. With no name either, the exon is in no gene.
        gene_id = gene_id or _name(attributes)
        if not gene_id:
            return None

        key = gene_id, chromosome, strand
        if key not in self.by_key:
            self.by_key[key] = Gene(gene_id.decode(), chromosome.decode(), strand)
            self._transcripts[key] = {}
        gene, transcripts = self.by_key[key], self._transcripts[key]
        gene.name = gene.name or _name(attributes).decode()
        if kind == b"gene":
            gene.spans += ((start, stop),)
            return None

        transcript_id = _value(TRANSCRIPT_ID, attributes) or b""
        transcript = transcripts.get(transcript_id)
        if transcript is None:
            transcript = transcripts[transcript_id] = Transcript(transcript_id)
            gene.transcripts.append(transcript)
        if tags := MAIN_TAG.findall(attributes):
            transcript.rank = min(transcript.rank, rank_of(tags))
        if kind == b"transcript":
            transcript.spans += ((start, stop),)
        return transcript


def _leading_ids(attributes: bytes) -> bytes:
    """The attributes as far as the end of both ids, if they are in the usual order."""
    found = LEADING_IDS.match(attributes)
    return found[0] if found else b""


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
